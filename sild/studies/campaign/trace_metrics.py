"""Metrics of a segment of level flight, whether it was flown embedded, flown live or recorded."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sild.flight.atmosphere import SEA_LEVEL_SOUND_KT, compute_isa_deviation_c
from sild.flight.kinematics import FT_PER_KT_SQUARED
from sild.flight.state import State
from sild.flight.units import FPS_PER_KT
from sild.sims.turbulence import GUST_RMS_FPS

Array = NDArray[np.float64]
Trace = Mapping[str, Array]  # State's fields, sampled about every SAMPLE_S

SAMPLE_S = 0.5
FT_PER_KT2 = FT_PER_KT_SQUARED / 2  # energy height of a true airspeed
MEASURES = (
    "duration_s",
    "fuel_lb",
    "distance_nm",
    "mean_speed_kt",
    "speed_sd_kt",
    "energy_gain_ft",
    "speed_rms_kt",
    "overshoot_kt",
    "throttle_travel",
    "level_throttle",
    "throttle_kt_per_s",
    "throttle_lag_s",
    "isa_deviation_c",
)
_MIN_THROTTLE_SD = 0.003
_MIN_EXPLAINED_VARIANCE = 0.8
_CANDIDATE_LAGS_S = np.array([0.25, 0.5, 1.0, 1.5, 2.5, 4.0, 6.0])


def build_trace(states: Sequence[State]) -> Trace:
    """Transpose `states` into an array for each field."""
    return dict(zip(State._fields, np.array(states).T, strict=True))


def compute_energy_height_ft(trace: Trace) -> Array:
    """Compute the specific energy from the ground velocity minus the steady wind.

    True airspeed is only the fallback, because a gust changes it without storing energy.
    """
    ground_velocity = trace["ground_speed_kt"] * np.exp(1j * np.radians(trace["track_deg"]))
    speed_kt = abs(ground_velocity + trace["wind_kt"] * np.exp(1j * np.radians(trace["wind_from_deg"])))
    if not np.isfinite(speed_kt).all():
        speed_kt = trace["tas_kt"]
    return np.asarray(trace["altitude_ft"] + FT_PER_KT2 * speed_kt**2)


def _measure_isa_deviation_c(trace: Trace) -> float:
    """NaN if the temperature is unknown."""
    temperature_c = np.mean(trace.get("temperature_c", np.nan))
    return round(compute_isa_deviation_c(float(temperature_c), float(trace["altitude_ft"].mean())), 2) + 0.0


def classify_turbulence(trace: Trace) -> str:
    """Return the nearest turbulence level. At SAMPLE_S, a gust's second difference has about its RMS."""
    rms_fps = np.diff(trace["tas_kt"], 2).std() * FPS_PER_KT
    return min(GUST_RMS_FPS, key=lambda level: abs(GUST_RMS_FPS[level] ** 0.5 - rms_fps**0.5))


def measure_trace(trace: Trace, target_kt: float, fuel_lb: float, distance_nm: float) -> dict[str, Any]:
    """Compute each of MEASURES. The caller integrates `fuel_lb` and `distance_nm` at the full tick rate."""
    time_s = trace["time_s"] - trace["time_s"][0]
    ias_kt = trace["ias_kt"]
    energy_ft = compute_energy_height_ft(trace)
    mean_kt = np.trapezoid(ias_kt, time_s) / time_s[-1]
    overshoot_kt = (ias_kt - target_kt) * np.sign(target_kt - ias_kt[0])
    values = (
        time_s[-1],
        fuel_lb,
        distance_nm,
        mean_kt,
        ias_kt.std(),
        energy_ft[-1] - energy_ft[0],
        np.sqrt(np.mean(overshoot_kt**2)),
        max(overshoot_kt.max(), 0.0),
        abs(np.diff(trace["throttle"])).sum(),
        *_fit_throttle_response(trace, time_s, energy_ft, mean_kt),
        _measure_isa_deviation_c(trace),
    )
    return {
        name: float(f"{value:.7g}") if np.isfinite(value) else None
        for name, value in zip(MEASURES, values, strict=True)
    }


def _fit_throttle_response(
    trace: Trace, time_s: Array, energy_ft: Array, mean_kt: float
) -> tuple[float, ...]:
    """Fit speed' = gain (lagged throttle - level throttle) - drag (speed - mean) for each candidate lag.

    Return the best fit's level throttle, gain and lag, or NaNs. The fit requires throttle movement and no
    turbulence, in which the loop's feedback biases the estimate.
    """
    throttle, ias_kt, tas_kt = trace["throttle"], trace["ias_kt"], trace["tas_kt"]
    unknown = (np.nan,) * 3
    if len(time_s) < 20 or not np.isfinite(energy_ft + throttle).all():
        return unknown
    if classify_turbulence(trace) != "none" or throttle.std() < _MIN_THROTTLE_SD:
        return unknown
    # Convert the energy gain, altitude included, to an equivalent change in indicated airspeed.
    speed_kt = (energy_ft - energy_ft[0]) / (2 * FT_PER_KT2 * tas_kt.mean()) * _compute_ias_per_tas(trace)
    acceleration = np.diff(speed_kt) / np.diff(time_s)
    fits = []
    for lag_s in _CANDIDATE_LAGS_S:
        kernel = np.exp(-np.arange(0.0, 6 * lag_s, SAMPLE_S) / lag_s)
        lagged = throttle[0] + np.convolve(throttle - throttle[0], kernel / kernel.sum())[: len(throttle)]
        terms = np.column_stack([np.ones_like(acceleration), lagged[:-1], ias_kt[:-1] - mean_kt])
        coefficients = np.linalg.solve(terms.T @ terms + 1e-12 * np.eye(3), terms.T @ acceleration)
        fits.append((np.var(acceleration - terms @ coefficients), lag_s, *coefficients[:2]))
    residual_variance, lag_s, offset, gain = min(fits)
    is_good_fit = residual_variance < (1 - _MIN_EXPLAINED_VARIANCE) * acceleration.var()
    if is_good_fit and gain > 0 and 0 < -offset / gain < 1.2:
        return -offset / gain, gain, lag_s
    return unknown


def _compute_ias_per_tas(trace: Trace) -> float:
    """Compute d(IAS)/d(TAS) at constant altitude, to first order in compressibility."""
    mach, ias_kt = trace["mach"].mean(), trace["ias_kt"].mean()
    return float(ias_kt / trace["tas_kt"].mean() * (1 + (mach**2 - (ias_kt / SEA_LEVEL_SOUND_KT) ** 2) / 4))
