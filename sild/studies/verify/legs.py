"""The flights that verify one condition."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft, load_aircraft
from sild.flight.condition import FlightCondition, Turbulence
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.sims.embedded import steady_fuel_flow_pph
from sild.studies.campaign.controller_set import ControllerSet
from sild.studies.campaign.definition import Case, build_campaign_start
from sild.studies.campaign.embedded import fly_checked, start_flight
from sild.studies.campaign.maneuver import (
    ACTIVITY_MEASURES,
    FUEL_MEASURE,
    TRACKING_MEASURES,
    TYPICAL_TSFC,
    Maneuver,
    ManeuverMeter,
    compute_tsfc_scale,
)
from sild.studies.campaign.trace_metrics import Array
from sild.studies.drha.handling import get_speed_scale
from sild.studies.simulation.flight import Flight
from sild.studies.verify.control_variates import FuelNoiseEstimator

# A controller flies a maneuver in each block: its speed step, and whether it climbs. Each block is far longer
# than a gust, and their variance gives the confidence interval.
_MANEUVERS = ((4.0, True), (-7.0, True), (10.0, False), (-4.0, False), (7.0, True), (-10.0, True))
BLOCK_COUNT = len(_MANEUVERS)
_TSFC_GRADIENT_STEP = 0.001
_MAX_SPEED_ERROR_RATIO, _NEGLIGIBLE_SPEED_ERROR_KT = 1.25, 0.2
# For a throttle range worth 1 kt/s, these give a time constant of 50 s and a damping ratio of 0.7.
_MIN_SETTLING_KP, _MIN_KP_SQUARED_PER_KI = 0.02, 2.0


class Plan(NamedTuple):
    """The settings common to all conditions. The last two describe the flight whose fuel is predicted."""

    aircraft: str
    controllers: ControllerSet
    measures: tuple[str, ...]
    duration_s: float  # of the cruise that is measured
    flown_s: float  # the middle part of it that is flown
    tick_hz: float
    turbulence: Turbulence
    tsfc: float
    predicted_s: float | None
    predicted_step_kt: float


class TrialSetting(NamedTuple):
    """A speed, and parameter values by a schedule's columns."""

    speed_kt: float
    values: tuple[tuple[str, float], ...]

    @classmethod
    def from_row(cls, row: Mapping[str, float]) -> TrialSetting:
        """The inverse of `to_row`."""
        return cls(row["speed_kt"], tuple(item for item in row.items() if item[0] != "speed_kt"))

    def to_row(self) -> dict[str, float]:
        """Return it as a schedule's entry has it."""
        return dict(self.values) | {"speed_kt": self.speed_kt}


class Trial(NamedTuple):
    """The two settings to compare at one condition, and the turbulence seeds of each."""

    condition: FlightCondition
    optimum: TrialSetting
    baseline: TrialSetting
    seeds: list[int]


class Leg(NamedTuple):
    """The measurements of one setting, over all its seeds."""

    blocks: dict[str, Array]  # each measure's value in each block
    ground_speed_kt: float

    def summarize_measures(self) -> dict[str, float]:
        """Return each measure over the whole cruise."""
        summary = {"ground_speed_kt": self.ground_speed_kt}
        for name, values in self.blocks.items():
            if name in ACTIVITY_MEASURES.values():
                summary[name] = BLOCK_COUNT * values.mean()
            else:
                summary[name] = values.mean() if name == FUEL_MEASURE else np.sqrt(np.mean(values**2))
        return summary


class TrialResult(NamedTuple):
    """The three legs of a trial, and the fuel of the flight that is compared with the prediction."""

    optimum: Leg
    speed_only: Leg  # the optimum's speed with the baseline's gains
    baseline: Leg
    calm_fuel_lb: float | None
    flown_s: float


class TrialFailure(NamedTuple):
    """`is_worse` is set if the baseline could be flown and the schedule's setting could not.

    `is_better` is the reverse, and `is_unstable` is set if both lost control. Only a controller has those.
    """

    reason: str
    is_worse: bool = False
    is_better: bool = False
    is_unstable: bool = False


def compute_static_tsfc(model: PerformanceModel | None) -> float:
    """Return the lb/h for each further lb of thrust at the model's reference, divided by (1 + M) √θ."""
    if model is None:
        return TYPICAL_TSFC
    reference = model.reference
    level = OperatingPoint(reference.altitude_ft, reference.mach, reference.weight_lb)
    climb = level._replace(energy_gradient=_TSFC_GRADIENT_STEP)
    extra_pph = model.predict_flow_pph(climb) - model.predict_flow_pph(level)
    return extra_pph / (level.weight_lb * _TSFC_GRADIENT_STEP * compute_tsfc_scale(*level[:2]))


def _start_flight(
    aircraft: Aircraft, plan: Plan, condition: FlightCondition, setting: TrialSetting, **overrides: Any
) -> Flight:
    fields = {"speed_step_kt": 0.0, "turbulence": "none", "seed": 0, **overrides}
    case = Case(0, dict(setting.values), speed_kt=setting.speed_kt, **condition._asdict(), **fields)
    return start_flight(aircraft, case, plan.controllers, plan.tick_hz)


def _measure_blocks(flight: Flight, plan: Plan) -> dict[str, Array]:
    """The stock PID flies steadily, since it is judged by its fuel in cruise."""
    origin, block_s = flight.state, plan.flown_s / BLOCK_COUNT
    scale = get_speed_scale(flight.autopilot.aircraft)
    flight.loop.add_observers(meter := ManeuverMeter(flight.loop, plan.tsfc))
    noise_estimator = None
    if plan.turbulence != "none" and not plan.controllers.specs:
        flight.loop.add_observers(noise_estimator := FuelNoiseEstimator(flight, plan.tsfc))
    blocks = []
    for step_kt, is_climb in _MANEUVERS:
        if plan.controllers.specs:
            maneuver = Maneuver(plan.measures, origin, scale * step_kt, is_climb)
            maneuver.fly(flight.loop, partial(fly_checked, flight, plan.controllers), block_s)
        else:
            fly_checked(flight, plan.controllers, block_s)
        blocks.append(meter.measure_interval())
    measures = {name: np.array([block[name] for block in blocks]) for name in plan.measures}
    if noise_estimator:
        measures[FUEL_MEASURE] -= noise_estimator.estimate_noise_lb_per_nm(BLOCK_COUNT)
    for name in measures.keys() & ACTIVITY_MEASURES.values():
        measures[name] *= plan.duration_s / plan.flown_s
    return measures


def _skip_cruise_start(
    aircraft: Aircraft, plan: Plan, condition: FlightCondition, speed_kt: float
) -> FlightCondition:
    """Subtract the fuel of the cruise before its flown part. Raise InputError if its start is infeasible."""
    if plan.flown_s == plan.duration_s:
        return condition
    flow_pph = steady_fuel_flow_pph(aircraft, build_campaign_start(condition, speed_kt))
    skipped_s = (plan.duration_s - plan.flown_s) / 2
    return condition._replace(weight_lb=condition.weight_lb - flow_pph * skipped_s / 3600)


def _fly_leg(aircraft: Aircraft, trial: Trial, plan: Plan, setting: TrialSetting) -> Leg | SildError:
    flights, ground_speeds_kt = [], []
    try:
        condition = _skip_cruise_start(aircraft, plan, trial.condition, setting.speed_kt)
        for seed in trial.seeds:
            with _start_flight(
                aircraft, plan, condition, setting, turbulence=plan.turbulence, seed=seed
            ) as flight:
                flights.append(_measure_blocks(flight, plan))
            ground_speeds_kt.append(3600 * flight.fuel.distance_nm / flight.get_result().duration_s)
    except SildError as error:
        return error
    blocks = {name: np.concatenate([measures[name] for measures in flights]) for name in plan.measures}
    return Leg(blocks, float(np.mean(ground_speeds_kt)))


def fly_trial(plan: Plan, trial: Trial) -> TrialResult | TrialFailure:
    """Fly the three legs with the same turbulence. Identical settings are flown once.

    They fly the whole cruise if its middle part could hide a slow drift or oscillation.
    """
    if plan.flown_s < plan.duration_s and any(map(_settles_slowly, (trial.optimum, trial.baseline))):
        plan = plan._replace(flown_s=plan.duration_s)
    # The coarse step would raise the accelerations in turbulence by a tenth, and so bias the comfort.
    aircraft = load_aircraft(plan.aircraft).model_copy(update={"coarse_step": False})
    fly_leg = cache(partial(_fly_leg, aircraft, trial, plan))
    if isinstance(baseline := fly_leg(trial.baseline), SildError):
        if isinstance(baseline, InputError) or not plan.controllers.specs:
            return TrialFailure(f"the baseline: {baseline}")
        if isinstance(optimum := fly_leg(trial.optimum), SildError):
            return TrialFailure(f"both the baseline and the schedule's setting: {optimum}", is_unstable=True)
        return TrialFailure(f"only the baseline: {baseline}", is_better=True)
    if isinstance(optimum := fly_leg(trial.optimum), SildError):
        return TrialFailure(f"the schedule's setting: {optimum}", is_worse=True)
    if isinstance(speed_only := fly_leg(trial.baseline._replace(speed_kt=trial.optimum.speed_kt)), SildError):
        return TrialFailure(f"the schedule's speed with the baseline's gains: {speed_only}")
    if plan.flown_s < plan.duration_s and _have_unequal_speed_errors(optimum, speed_only):
        return fly_trial(plan._replace(flown_s=plan.duration_s), trial)
    calm_fuel_lb = _measure_calm_fuel_lb(aircraft, plan, trial)
    return TrialResult(optimum, speed_only, baseline, calm_fuel_lb, plan.flown_s)


def _settles_slowly(setting: TrialSetting) -> bool:
    gains = dict(setting.values)
    return gains["kp"] < _MIN_SETTLING_KP or gains["kp"] ** 2 < _MIN_KP_SQUARED_PER_KI * gains["ki"]


def _have_unequal_speed_errors(*legs: Leg) -> bool:
    errors_kt = [leg.summarize_measures()[TRACKING_MEASURES["speed_kt"]] for leg in legs]
    return max(errors_kt) > _MAX_SPEED_ERROR_RATIO * max(min(errors_kt), _NEGLIGIBLE_SPEED_ERROR_KT)


def _measure_calm_fuel_lb(aircraft: Aircraft, plan: Plan, trial: Trial) -> float | None:
    if plan.predicted_s is None:
        return None
    try:
        flight = _start_flight(
            aircraft, plan, trial.condition, trial.optimum, speed_step_kt=plan.predicted_step_kt
        )
        fly_checked(flight, plan.controllers, plan.predicted_s)
    except SildError:  # usually because the speed step would start outside the limits
        return None
    return flight.fuel.used_lb
