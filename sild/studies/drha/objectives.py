"""Each method's objective over gains and speed in the unit cube, vectorized over flight conditions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from sild.control.fallback import GAIN_RANGES
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import ias_from_mach
from sild.flight.condition import FlightCondition
from sild.flight.units import FPS_PER_KT
from sild.performance.cruise import LB_PER_HOUR_PER_COST_INDEX, MAX_CRUISE_THROTTLE, compute_ground_speed_kt
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.sims.turbulence import GUST_RMS_FPS
from sild.studies.campaign.definition import Ranges
from sild.studies.campaign.embedded import get_speed_limits_kt
from sild.studies.campaign.trace_metrics import Array
from sild.studies.drha.air import Air, compute_tas_kt, predict_array
from sild.studies.drha.fit import FittedModels
from sild.studies.drha.handling import HandlingLimits, get_speed_scale
from sild.studies.drha.objective_terms import DEFAULT_WEIGHTS, Weights
from sild.studies.drha.speed_loop import (
    Gains,
    Plant,
    SpeedLoop,
    compute_phase_margin_deg,
    compute_throttle_rms,
    simulate_speed_loop,
)

_STEP_KT = 15.0
_STEP_DURATION_S = 160.0
_STEP_SAMPLE_S = 2.0
_MAX_FINAL_ERROR_KT = 0.1
_DESIGN_GUST_FPS = GUST_RMS_FPS["light"]
# Fuel barely depends on the gains, so tracking error and throttle activity break the tie. At its nominal
# value, each costs this fraction of the fuel.
_TIE_BREAK_WEIGHT = 0.001
_NOMINAL_TRACKING_KT = 2.0
_NOMINAL_THROTTLE_RMS = 0.08
_VIOLATION_WEIGHT = 0.1
_MIN_LOG_SCALE_GAIN = 1e-5
_SPEED_INTERVALS = 64  # of the table of flows that the search interpolates
_JET_KT_PER_S = 2.0  # the plant gain that a campaign's default gain ranges suit


class CruiseModels(NamedTuple):
    """The models that `CruiseObjective` evaluates. The last two come from a campaign."""

    performance: PerformanceModel
    loop: SpeedLoop | None
    ramp_kt_per_s: float
    ranges: Mapping[str, tuple[float, float]] | None = None  # of the gains
    compute_flow_factor: Callable[[Mapping[str, Any]], Any] | None = None

    @classmethod
    def from_campaign(cls, fitted: FittedModels) -> CruiseModels:
        """Select the `drha` models."""
        physical = fitted.physical
        return cls(
            physical.level, physical.loop, physical.ramp_kt_per_s, fitted.ranges, physical.compute_flow_factor
        )


class _SearchSpace:
    """Maps the unit cube to kp, ki, kd and speed. Arrays have a row for each condition."""

    gain_ranges: list[Any]
    speed_range_kt: list[Array]

    def __init__(self, aircraft: Aircraft, conditions: Sequence[FlightCondition]) -> None:
        self.conditions = dict(
            zip(FlightCondition._fields, np.array(conditions, float).T[..., None], strict=True)
        )
        self.air = Air(self.conditions["altitude_ft"])
        limits = [get_speed_limits_kt(aircraft, *condition[:2]) for condition in conditions]
        self.min_ias_kt, self.max_ias_kt = np.array(limits).T[..., None]

    def clip_speeds(self, *speeds_kt: Any) -> list[Array]:
        """Clip each of `speeds_kt` to the aircraft's speed limits."""
        return [np.clip(speed_kt, self.min_ias_kt, self.max_ias_kt) for speed_kt in speeds_kt]

    def decode_positions(self, positions: Array) -> dict[str, Array]:
        """Convert unit-cube positions to gains and speeds. kp and ki are on a logarithmic scale."""
        fractions = np.moveaxis(positions, -1, 0)
        ranges: list[Any] = [*self.gain_ranges, self.speed_range_kt]
        return {
            name: low * (high / low) ** fraction
            if name in ("kp", "ki") and np.min(low) >= _MIN_LOG_SCALE_GAIN
            else low + (high - low) * fraction
            for name, (low, high), fraction in zip(
                (*Gains._fields, "speed_kt"), ranges, fractions, strict=True
            )
        }


def _clip_gain_ranges(ranges: Mapping[str, Any]) -> list[Any]:
    return [np.clip(ranges[name], *GAIN_RANGES[name]) for name in Gains._fields]


class PaperObjective(_SearchSpace):
    """Eq. 31: fuel for a fixed time, in the data's ranges. Departure: the speed limits also apply."""

    def __init__(
        self, fitted: FittedModels, aircraft: Aircraft, conditions: Sequence[FlightCondition]
    ) -> None:
        super().__init__(aircraft, conditions)
        self.fitted = fitted
        self.gain_ranges = _clip_gain_ranges(fitted.ranges)
        self.speed_range_kt = self.clip_speeds(*fitted.ranges["speed_kt"])

    def __call__(self, positions: Array) -> Array:
        return self.fitted.paper.predict_fuel_lb(self.conditions | self.decode_positions(positions))

    def compute_violations(self, settings: dict[str, Array]) -> dict[str, Array]:
        """The paper's objective has no constraints."""
        return {}


def _sample_range(low: Array, high: Array) -> Array:
    return low + (high - low) * np.linspace(0, 1, _SPEED_INTERVALS + 1)


class CruiseObjective(_SearchSpace):
    """Fuel per ground mile in steady level flight, so that no setting gains by ending slow or low.

    For a campaign, speed is bounded by the Mach numbers and lift coefficients in its data. Where the data
    covers a condition, the schedule's lookup applies the thrust limit, because an entry slowed by it would
    slow every condition interpolated from it.
    """

    def __init__(
        self,
        models: CruiseModels,
        aircraft: Aircraft,
        conditions: Sequence[FlightCondition],
        cost_index: float,
        handling: HandlingLimits,
        weights: Weights = DEFAULT_WEIGHTS,
    ) -> None:
        super().__init__(aircraft, conditions)
        self.models, self.handling = models, handling
        # In the speed loop, ride comfort is the fore-and-aft acceleration, which follows the throttle.
        total = weights.tracking + weights.activity + weights.comfort
        self._tracking_factor = 2 * weights.tracking / total if total else 1.0
        self.time_cost_pph = LB_PER_HOUR_PER_COST_INDEX * cost_index
        self.speed_range_kt = (
            self._find_data_speeds_kt() if models.ranges else self._find_feasible_speeds_kt()
        )
        flows_pph = self._predict(models.performance.predict_flow_pph, _sample_range(*self.speed_range_kt))
        self._flow_spline = CubicSpline(np.arange(_SPEED_INTERVALS + 1), flows_pph, axis=1).c
        mid_speed_kt = np.mean(self.speed_range_kt, axis=0)
        self._gust_kt = _DESIGN_GUST_FPS / FPS_PER_KT * mid_speed_kt / compute_tas_kt(self.air, mid_speed_kt)
        self._scale = get_speed_scale(aircraft)
        self._plant = self._build_plant(models.loop, aircraft) if models.loop else None
        self.gain_ranges = _clip_gain_ranges(self._get_gain_ranges(aircraft))
        times_s = np.arange(_STEP_SAMPLE_S, _STEP_DURATION_S, _STEP_SAMPLE_S, dtype=np.float32)
        self._step_kt = _STEP_KT * self._scale
        self._reference_kt = np.minimum(models.ramp_kt_per_s * times_s, self._step_kt)[:, None, None]

    def _predict(self, predict: Callable[[OperatingPoint], float], speeds_kt: Array) -> Array:
        return predict_array(predict, self.air, self.conditions["weight_lb"], speeds_kt)

    def _find_data_speeds_kt(self) -> list[Array]:
        domain, pressure = self.models.performance.domain, self.air.pressure
        assert domain
        machs = (
            np.sqrt(self.conditions["weight_lb"] / pressure / bound) for bound in reversed(domain.loading_lb)
        )
        return self.clip_speeds(*(ias_from_mach(mach.clip(*domain.mach), pressure) for mach in machs))

    def _find_feasible_speeds_kt(self) -> list[Array]:
        """Return the aircraft's limits, and the thrust limit where the lookup does not apply it."""
        model = self.models.performance
        min_kt, max_kt = self.clip_speeds(self.min_ias_kt, self.max_ias_kt)
        if not model.has_throttle_data:
            return [min_kt, max_kt]
        speeds_kt = _sample_range(min_kt, max_kt)
        throttle = self._predict(model.predict_throttle, speeds_kt)
        is_allowed = throttle <= np.maximum(throttle.min(axis=1, keepdims=True), MAX_CRUISE_THROTTLE)
        is_allowed |= self._predict(model.covers_point, speeds_kt).astype(bool)
        return [min_kt, np.where(is_allowed, speeds_kt, 0.0).max(axis=1, keepdims=True)]

    def _build_plant(self, loop: SpeedLoop, aircraft: Aircraft) -> Plant:
        """A slow aircraft's plant has the damping of its drag and propeller. A jet's is negligible."""
        plant = loop.build_plant(self.air, self.conditions["weight_lb"])
        model = self.models.performance
        if self._scale < 1.0 and model.has_throttle_data:
            speeds_kt = self.clip_speeds(aircraft.cruise.speed_kt)[0] + (-0.5, 0.5)
            slope = np.diff(self._predict(model.predict_throttle, speeds_kt)).clip(min=0.0)
            plant = plant._replace(throttle_per_kt=slope.astype(np.float32))
        return plant._replace(kt_per_s=plant.kt_per_s.astype(np.float32))

    def _get_gain_ranges(self, aircraft: Aircraft) -> Mapping[str, Any]:
        """With no plant, the gains are the profile's. With no campaign, their ranges suit the plant."""
        if self._plant is None:
            return {name: (getattr(aircraft.loops, f"speed_{name}"),) * 2 for name in Gains._fields}
        if self.models.ranges:
            return self.models.ranges
        factor = _JET_KT_PER_S / self._plant.kt_per_s.astype(float)
        factors = Gains(factor, factor / self._scale**2, factor)
        return {
            name: np.multiply.outer(Ranges.model_fields[name].default, factor)
            for name, factor in factors._asdict().items()
        }

    def _interpolate_flow_pph(self, speed_fractions: Array) -> Array:
        position = speed_fractions * _SPEED_INTERVALS
        interval = np.minimum(position.astype(int), _SPEED_INTERVALS - 1)
        coefficients = self._flow_spline[:, interval, np.arange(len(position))[:, None]]
        return np.asarray(np.polyval(coefficients, position - interval))

    def __call__(self, positions: Array) -> Array:
        settings = self.decode_positions(positions)
        flow_pph = self._interpolate_flow_pph(positions[..., -1])
        if compute_flow_factor := self.models.compute_flow_factor:
            flow_pph *= compute_flow_factor(self.conditions | settings | {"gust_fps": _DESIGN_GUST_FPS})
        tas_kt = compute_tas_kt(self.air, settings["speed_kt"])
        ground_kt = compute_ground_speed_kt(
            tas_kt, self.conditions["wind_kt"], self.conditions["wind_angle_deg"], np
        )
        cost = np.log((flow_pph + self.time_cost_pph) / np.maximum(ground_kt, 1.0))
        if self._plant:
            tie_break_cost, violations = self._evaluate_handling(self._plant, settings)
            cost += _TIE_BREAK_WEIGHT * tie_break_cost + _VIOLATION_WEIGHT * sum(
                np.maximum(violation, 0.0) for violation in violations.values()
            )
        return np.asarray(cost)

    def compute_violations(self, settings: dict[str, Array]) -> dict[str, Array]:
        """Return the fraction by which each constraint is exceeded, which is negative where it is met."""
        model = self.models.performance
        thrust = {}
        if model.has_throttle_data:
            thrust["thrust"] = self._predict(model.predict_throttle, settings["speed_kt"]) - 1
        return thrust | (self._evaluate_handling(self._plant, settings)[1] if self._plant else {})

    def _evaluate_handling(self, plant: Plant, settings: dict[str, Array]) -> tuple[Array, dict[str, Array]]:
        """Return the tie-break cost and the violations. An unsaturated throttle overshoots the most."""
        limits = self.handling
        gains = Gains(*(settings[name] for name in Gains._fields))
        gains_float32 = Gains(*(gain.astype(np.float32) for gain in gains))
        speeds_kt = simulate_speed_loop(plant, gains_float32, self._reference_kt, _STEP_SAMPLE_S)
        tracking_squared = np.mean((speeds_kt - self._reference_kt) ** 2, axis=0)
        activity = compute_throttle_rms(gains, self._gust_kt)
        tie_break_cost = (
            self._tracking_factor * tracking_squared / (_NOMINAL_TRACKING_KT * self._scale) ** 2
            + (2 - self._tracking_factor) * (activity / _NOMINAL_THROTTLE_RMS) ** 2
        )
        return tie_break_cost, {
            "overshoot": (speeds_kt.max(axis=0) - self._step_kt) / limits.overshoot_kt - 1,
            "tracking": (self._step_kt - speeds_kt[-1]) / _MAX_FINAL_ERROR_KT - 1,
            "recovery": np.log((gains.kp + 1e-9) / (gains.ki + 1e-9) / limits.recovery_s),
            "throttle activity": activity / limits.throttle_rms - 1,
            "phase margin": 1
            - compute_phase_margin_deg(plant, gains, limits.delay_s) / limits.phase_margin_deg,
        }
