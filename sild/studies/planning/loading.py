"""Solving for a flight's start weight from its payload or landing weight, inside the aircraft's limits."""

from typing import NamedTuple

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.speed_schedule import get_cruise_speed
from sild.flight.units import parse_speed
from sild.flight.weather import Weather
from sild.performance.model import PerformanceModel
from sild.performance.planning.optimizer import optimize_strategy
from sild.performance.planning.predictor import predict_trajectory
from sild.performance.planning.strategy import (
    NO_FIXED_CHOICES,
    CruiseSegment,
    FixedChoices,
    SpeedSchedule,
    StartPoint,
    Strategy,
)
from sild.performance.planning.targets import compute_speed_range_kt
from sild.performance.planning.track import Track
from sild.performance.planning.trajectory import Solution, Trajectory
from sild.studies.planning.fuel import FuelPlan, build_allowances, compute_reserve_lb

DEFAULT_PAYLOAD_FRACTION = 0.4  # of the maximum weight less the empty weight
_FUEL_WEIGHT_EXPONENT = 0.75  # trip fuel is about proportional to this power of the start weight
_WEIGHT_TOLERANCE = 2e-5
_REOPTIMIZE_FRACTION = 0.005  # after a smaller change of weight, the strategy is kept
_MAX_ITERATION_COUNT = 10
_LIMIT_TOLERANCE = 1.0001


class Loading(NamedTuple):
    """Give at most one of the first three. `reserve_lb` replaces the default reserves."""

    weight_lb: float | None = None  # at the plan's start
    landing_weight_lb: float | None = None
    payload_lb: float | None = None
    reserve_lb: float | None = None


class Flight(NamedTuple):
    """A solved flight. `fuel_on_board_lb`, at its start, lacks any reserves that do not fit."""

    start: StartPoint
    solution: Solution
    fuel: FuelPlan
    fuel_on_board_lb: float

    @property
    def landing_weight_lb(self) -> float:
        return self.start.weight_lb - self.fuel.enroute_lb - self.fuel.approach_lb


def get_baseline_speeds(aircraft: Aircraft) -> SpeedSchedule:
    """Return the profile's `baseline_speed`, or else the speed and Mach number of its typical cruise."""
    text = aircraft.planning.baseline_speed
    speed = parse_speed(text) if text else get_cruise_speed(aircraft)
    return SpeedSchedule(speed.changeover_kt or aircraft.limits.vmo_kt, speed.value)


class _LoadSolver(NamedTuple):
    aircraft: Aircraft
    model: PerformanceModel
    track: Track
    weather: Weather
    loading: Loading

    def build_start(self, weight_lb: float) -> StartPoint:
        """Every strategy starts at the baseline's speed, so that none has more energy than another."""
        altitude_ft, speeds = self.track.start_altitude_ft, get_baseline_speeds(self.aircraft)
        min_kt, max_kt = compute_speed_range_kt(self.aircraft.limits, altitude_ft, weight_lb)
        ias_kt = min(speeds.ias_kt, ias_from_mach(speeds.mach, compute_pressure_ratio(altitude_ft)), max_kt)
        return StartPoint(0.0, altitude_ft, weight_lb, 0.0, max(ias_kt, min_kt))

    def predict(self, weight_lb: float, strategy: Strategy, previous: Trajectory | None) -> Trajectory:
        estimates = []
        if previous:
            change_lb = weight_lb - previous.points[0].weight_lb
            ends = previous.points[0], previous.points[-1]
            estimates = [point._replace(weight_lb=point.weight_lb + change_lb) for point in ends]
        start = self.build_start(weight_lb)
        return predict_trajectory(
            self.model, self.aircraft.limits, self.track, self.weather, start, strategy, estimates
        )

    def build_fuel(self, trajectory: Trajectory) -> FuelPlan:
        fuel = build_allowances(self.aircraft)._replace(enroute_lb=trajectory.fuel_lb)
        reserve_lb = self.loading.reserve_lb
        if reserve_lb is None:
            end_ft, end_lb = self.track.end_altitude_ft, trajectory.points[-1].weight_lb
            reserve_lb = compute_reserve_lb(self.aircraft, self.model, fuel.trip_lb, end_ft, end_lb)
        return fuel._replace(reserve_lb=reserve_lb)

    def get_fuel_on_board_lb(self, fuel: FuelPlan) -> float:
        return min(fuel.start_lb, self.aircraft.limits.max_fuel_lb - fuel.takeoff_lb)

    def compute_required_weight_lb(self, fuel: FuelPlan) -> float:
        """Return the start weight that carries `fuel`. The default payload is reduced to fit."""
        weight_lb, landing_weight_lb, payload_lb, _ = self.loading
        limits = self.aircraft.limits
        if weight_lb is not None:
            return weight_lb
        if landing_weight_lb is not None:
            return landing_weight_lb + fuel.enroute_lb + fuel.approach_lb
        unloaded_lb = limits.empty_weight_lb + self.get_fuel_on_board_lb(fuel)
        if payload_lb is not None:
            return unloaded_lb + payload_lb
        payload_lb = DEFAULT_PAYLOAD_FRACTION * (limits.max_weight_lb - limits.empty_weight_lb)
        return min(unloaded_lb + payload_lb, limits.max_weight_lb - fuel.takeoff_lb)

    def correct_weight_lb(self, trajectory: Trajectory) -> float:
        """Take a Newton step toward the required weight, up to the maximum weight."""
        weight_lb, limits = trajectory.points[0].weight_lb, self.aircraft.limits
        fuel = self.build_fuel(trajectory)
        required_lb = self.compute_required_weight_lb(fuel)
        heavier_lb = self.compute_required_weight_lb(fuel._replace(enroute_lb=fuel.enroute_lb + 1.0))
        slope = (heavier_lb - required_lb) * min(_FUEL_WEIGHT_EXPONENT * fuel.enroute_lb / weight_lb, 0.5)
        return min(weight_lb + (required_lb - weight_lb) / (1.0 - slope), limits.max_weight_lb)

    def estimate_weight_lb(self) -> float:
        """Return a first start weight, from a flight at the baseline's speeds and the typical level."""
        if self.loading.weight_lb is not None:
            return self.loading.weight_lb
        speeds, cruise = get_baseline_speeds(self.aircraft), self.aircraft.cruise
        strategy = Strategy(speeds, (CruiseSegment(0.0, cruise.altitude_ft, speeds.mach),), speeds)
        return self.correct_weight_lb(self.predict(cruise.weight_lb, strategy, None))

    def check_limits(self, weight_lb: float, fuel: FuelPlan) -> None:
        limits, name = self.aircraft.limits, self.aircraft.name
        need = f"{name}: the trip of {self.track.length_nm:,.0f} nm needs {fuel.trip_lb:,.0f} lb of fuel"
        if fuel.trip_lb > limits.max_fuel_lb:
            raise InputError(
                f"{need}, and the tanks hold {limits.max_fuel_lb:,.0f} lb; fly a shorter route or lighter"
            )
        if (required_lb := self.compute_required_weight_lb(fuel)) > _LIMIT_TOLERANCE * limits.max_weight_lb:
            raise InputError(
                f"{need}, so it starts at {required_lb:,.0f} lb or more, above the maximum weight of "
                f"{limits.max_weight_lb:,.0f} lb; load less"
            )
        if weight_lb - fuel.enroute_lb - fuel.approach_lb < limits.empty_weight_lb:
            raise InputError(
                f"{need}, and weight {weight_lb:,.0f} lb is only {weight_lb - limits.empty_weight_lb:,.0f} "
                "lb above the empty weight; give a higher weight, or a payload"
            )


def _check_loading(aircraft: Aircraft, loading: Loading) -> None:
    limits = aircraft.limits
    weight_range_lb = limits.empty_weight_lb, limits.max_weight_lb
    ranges_lb = {
        "weight": weight_range_lb,
        "landing weight": weight_range_lb,
        "payload": (0.0, limits.max_weight_lb - limits.empty_weight_lb),
        "reserve": (0.0, limits.max_fuel_lb),
    }
    if sum(value is not None for value in loading[:3]) > 1:
        raise InputError("give only one of weight, landing weight and payload")
    for (label, (min_lb, max_lb)), value_lb in zip(ranges_lb.items(), loading, strict=True):
        if value_lb is not None and not min_lb <= value_lb <= max_lb:
            raise InputError(
                f"{aircraft.name}: {label} {value_lb:,.0f} lb must be from {min_lb:,.0f} to {max_lb:,.0f} lb"
            )


def solve_flight(
    aircraft: Aircraft,
    model: PerformanceModel,
    track: Track,
    weather: Weather,
    loading: Loading,
    *,
    cost_index: float = 0.0,
    flight_time_s: float | None = None,
    fixed: FixedChoices = NO_FIXED_CHOICES,
) -> Flight:
    """Optimize a whole flight at the weight that `loading` implies.

    Raise InputError if the trip exceeds the tanks or the weights. An infeasible `flight_time_s` gives the
    nearest flight, unchecked, so that the caller can report the time instead.
    """
    _check_loading(aircraft, loading)
    solver = _LoadSolver(aircraft, model, track, weather, loading)
    weight_lb, optimized_lb = solver.estimate_weight_lb(), 0.0
    solution: Solution | None = None
    for _ in range(_MAX_ITERATION_COUNT):
        start = solver.build_start(weight_lb)
        is_near = abs(weight_lb - optimized_lb) < _REOPTIMIZE_FRACTION * weight_lb
        if solution and is_near and flight_time_s is None:
            solution = solution._replace(
                trajectory=solver.predict(weight_lb, solution.strategy, solution.trajectory)
            )
        else:
            solution = optimize_strategy(
                *(model, aircraft.limits, track, weather, start),
                cost_index=solution.cost_index if solution else cost_index,
                arrival_time_s=flight_time_s,
                fixed=fixed._replace(levels=solution.strategy.list_levels())
                if solution and is_near
                else fixed,
            )
            optimized_lb = weight_lb
        weight_lb = solver.correct_weight_lb(solution.trajectory)
        if abs(weight_lb - start.weight_lb) < _WEIGHT_TOLERANCE * weight_lb:
            break
    assert solution is not None
    fuel = solver.build_fuel(solution.trajectory)
    if flight_time_s is None or is_on_time(solution.trajectory, flight_time_s):
        solver.check_limits(start.weight_lb, fuel)
    fuel_on_board_lb = min(
        solver.get_fuel_on_board_lb(fuel), start.weight_lb - aircraft.limits.empty_weight_lb
    )
    return Flight(start, solution, fuel, fuel_on_board_lb)


def is_on_time(trajectory: Trajectory, flight_time_s: float) -> bool:
    """Return whether the duration is within 2 s of `flight_time_s`."""
    return abs(trajectory.duration_s - flight_time_s) < 2.0
