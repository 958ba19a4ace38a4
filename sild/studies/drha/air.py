"""The standard atmosphere and the performance model on NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sild.flight.atmosphere import (
    SEA_LEVEL_SOUND_KT,
    SEA_LEVEL_TEMPERATURE_K,
    ZERO_CELSIUS_K,
    compute_pressure_ratio,
    compute_temperature_ratio,
    mach_from_ias,
)
from sild.performance.model import OperatingPoint
from sild.studies.campaign.trace_metrics import Array


class Air:
    """The pressure and temperature ratios at each of an array of altitudes."""

    def __init__(self, altitude_ft: Any, isa_deviation_c: Any = 0.0) -> None:
        self.altitude_ft = altitude_ft
        isa_deviation_c = np.nan_to_num(isa_deviation_c)
        self.pressure = np.vectorize(compute_pressure_ratio)(altitude_ft)
        self.temperature = np.vectorize(compute_temperature_ratio)(altitude_ft)
        self.temperature = self.temperature + isa_deviation_c / SEA_LEVEL_TEMPERATURE_K
        temperature_c = self.temperature * SEA_LEVEL_TEMPERATURE_K - ZERO_CELSIUS_K
        self.temperature_c = np.where(isa_deviation_c, temperature_c, np.nan)  # NaN on a standard day


def compute_tas_kt(air: Air, ias_kt: Any) -> Any:
    """Convert indicated to true airspeed."""
    return mach_from_ias(ias_kt, air.pressure) * SEA_LEVEL_SOUND_KT * air.temperature**0.5


def build_points(air: Air, weight_lb: Any, ias_kt: Any, energy_gradient: Any = 0.0) -> list[OperatingPoint]:
    """Broadcast the arguments, and return a point for each element."""
    mach = mach_from_ias(ias_kt, air.pressure)
    arrays = np.broadcast_arrays(air.altitude_ft, mach, weight_lb, air.temperature_c, energy_gradient)
    return [OperatingPoint(*row) for row in np.stack(arrays, axis=-1).reshape(-1, len(arrays)).tolist()]


def predict_array(
    predict: Callable[[OperatingPoint], float],
    air: Air,
    weight_lb: Any,
    ias_kt: Any,
    energy_gradient: Any = 0.0,
) -> Array:
    """Apply `predict`, a method of a performance model, once to each distinct broadcast point."""
    points = build_points(air, weight_lb, ias_kt, energy_gradient)
    # A NaN temperature would not equal itself as a key.
    keys = [(*point[:3], str(point.temperature_c), point.energy_gradient) for point in points]
    values = {key: predict(point) for key, point in dict(zip(keys, points, strict=True)).items()}
    shape = np.broadcast_shapes(*map(np.shape, (air.altitude_ft, weight_lb, ias_kt, energy_gradient)))
    return np.array([values[key] for key in keys]).reshape(shape)
