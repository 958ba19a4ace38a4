"""Drawing one run's deviations from its seed."""

from dataclasses import dataclass, replace
from functools import partial
from math import cos, sin, sqrt, tau
from random import Random
from typing import Any

from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.flight.weather import compute_wind_components_kt, compute_wind_direction_and_speed
from sild.flight.weather_points import MAX_WIND_KT
from sild.sims.embedded_link import SimFactory
from sild.sims.varied_sim import AERODYNAMIC_AXES, VariedSim
from sild.studies.scenarios.definition import Dispersion

_DEFAULT_WIND_FRACTION = 0.1  # of the start's indicated airspeed


@dataclass(frozen=True)
class Variation:
    """One run's start and plant."""

    start: Condition
    cg_shift: float  # aft, in chords
    scales: dict[str, float]  # by aerodynamic axis
    delay_s: float  # added to the scenario's own

    def build_sim_factory(self) -> SimFactory:
        """Return what creates this plant."""
        return partial(VariedSim, scales=self.scales, cg_shift=self.cg_shift)

    def describe(self) -> dict[str, Any]:
        """Return the `dispersion` of a failure."""
        start = self.start
        return {
            "weight_lb": start.weight_lb,
            "cg_shift": self.cg_shift,
            **{f"{axis}_scale": scale for axis, scale in self.scales.items()},
            "wind_from_deg": start.wind_from_deg,
            "wind_kt": start.wind_kt,
            "delay_s": self.delay_s,
        }


def draw_variation(dispersion: Dispersion, aircraft: Aircraft, start: Condition, tick_hz: float) -> Variation:
    """The seed is `start.seed`. The weight stays inside the limits, and the delay is whole ticks."""
    random, limits = Random(f"dispersion {start.seed}"), aircraft.limits
    weight_lb = random.uniform(
        max(start.weight_lb * (1.0 - dispersion.weight), (start.weight_lb + limits.empty_weight_lb) / 2),
        min(
            start.weight_lb * (1.0 + dispersion.weight),
            limits.max_weight_lb * min((start.ias_kt / limits.min_speed_kt) ** 2, 1.0),
        ),
    )
    cg_shift = dispersion.cg * random.uniform(-1.0, 1.0)
    scales = {axis: 1.0 + dispersion.aerodynamics * random.uniform(-1.0, 1.0) for axis in AERODYNAMIC_AXES}
    max_wind_kt = _DEFAULT_WIND_FRACTION * start.ias_kt if dispersion.wind_kt is None else dispersion.wind_kt
    added_kt, direction_rad = max_wind_kt * sqrt(random.random()), tau * random.random()  # uniform on a disk
    north_kt, east_kt = compute_wind_components_kt(start.wind_from_deg, start.wind_kt)
    wind_from_deg, wind_kt = compute_wind_direction_and_speed(
        north_kt + added_kt * cos(direction_rad), east_kt + added_kt * sin(direction_rad)
    )
    delay_s = random.randint(0, round(dispersion.delay * tick_hz)) / tick_hz
    start = replace(
        start, weight_lb=weight_lb, wind_from_deg=wind_from_deg, wind_kt=min(wind_kt, MAX_WIND_KT)
    )
    return Variation(start, cg_shift, scales, delay_s)
