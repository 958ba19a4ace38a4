"""Trips, jet streams, Boeing's tables and a grid search, for the planner's tests and benchmarks."""

import tomllib
from functools import cache
from itertools import combinations_with_replacement, pairwise
from math import inf

import numpy as np

import sild
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import ZERO_CELSIUS_K, compute_standard_temperature_k
from sild.flight.geodesy import offset_position
from sild.flight.units import KG_PER_LB, M_PER_NM
from sild.flight.weather import CALM_WEATHER, Weather
from sild.flight.weather_points import WeatherPoint
from sild.navigation.route import Route, Waypoint
from sild.performance.model import OperatingPoint
from sild.performance.planning.cruise_table import compute_cruise_margin
from sild.performance.planning.levels import list_flight_levels_ft
from sild.performance.planning.predictor import predict_trajectory
from sild.performance.planning.strategy import CruiseSegment, SpeedSchedule, Strategy
from sild.performance.planning.trajectory import Solution
from sild.studies.planning.inputs import load_planning_model

# A simulated westerly jet stream, as altitude_ft and knots. It is the same along the whole route.
JET_PROFILE = ((0, 10), (10_000, 25), (25_000, 70), (35_000, 110), (39_000, 100), (45_000, 70))


def build_jet(tailwind_factor):
    """Return the jet stream for an eastbound trip. A factor of -1 makes it a headwind."""
    return Weather(WeatherPoint(0, 0, 0, ft, 0, tailwind_factor * kt, 0) for ft, kt in JET_PROFILE)


WEATHERS = {"calm": CALM_WEATHER, "head jet": build_jet(-1), "tail jet": build_jet(1)}


def build_trip(distance_nm, course_deg=90.0, waypoints=()):
    """Return a geodesic centered on 45 N 30 W. Each of `waypoints` is a distance and its constraints."""

    def build_waypoint(along_nm, **fields):
        position = offset_position((45.0, -30.0), course_deg, (along_nm - distance_nm / 2) * M_PER_NM)
        return Waypoint(*position, **fields)

    inner = [build_waypoint(along_nm, **fields) for along_nm, fields in waypoints]
    return Route(f"{distance_nm} nm", [build_waypoint(0), *inner, build_waypoint(distance_nm)])


@cache
def load_b738():
    aircraft = load_aircraft("b738")
    return aircraft, load_planning_model(aircraft)


def compute_min_margin(model, limits, trajectory):
    """Return the least margin of the level cruise, each step at its starting weight."""
    return min(
        (
            compute_cruise_margin(
                model,
                limits,
                OperatingPoint(
                    end.altitude_ft,
                    end.mach,
                    start.weight_lb,
                    compute_standard_temperature_k(end.altitude_ft) + end.isa_deviation_c - ZERO_CELSIUS_K,
                ),
            )
            for start, end in pairwise(trajectory.points)
            if (end.thrust, end.phase) == ("level", "cruise")
        ),
        default=-inf,
    )


class GridSearch:
    """Minimizes the cost of the 737-800's `plan` with the predictor alone, from the baseline's speeds.

    For a pair of a first and a last level, it tries every grid value of each variable in turn until
    none improves. The variables are the four climb and descent speeds, each step's position, and the Mach
    numbers at the start and at the end of the cruise.
    """

    SPEEDS_KT, MACHS, STEP_SPACING_NM = range(210, 340, 5), np.arange(0.62, 0.81, 0.005).tolist(), 25

    def __init__(self, plan):
        self._plan, self.evaluation_count = plan, 0
        self._estimates = plan.trajectory.points
        self.compute_cost_lb = cache(self._compute_cost_lb)

    def _build_strategy(self, levels_ft, values):
        climb_kt, climb_mach, descent_kt, descent_mach, first_mach, last_mach, *steps_nm = values
        length_nm = self._plan.track.length_nm
        starts_nm = sorted({0.0, *steps_nm, *np.arange(400.0, length_nm - 200.0, 400.0).tolist()})
        segments = tuple(
            CruiseSegment(
                start_nm,
                levels_ft[sum(step_nm <= start_nm for step_nm in steps_nm)],
                first_mach + (last_mach - first_mach) * start_nm / max(starts_nm[-1], 1.0),
            )
            for start_nm in starts_nm
        )
        return Strategy(
            SpeedSchedule(climb_kt, climb_mach), segments, SpeedSchedule(descent_kt, descent_mach)
        )

    def _compute_cost_lb(self, levels_ft, values):
        (aircraft, model), plan = load_b738(), self._plan
        strategy = self._build_strategy(levels_ft, values)
        arguments = model, aircraft.limits, plan.track, plan.weather, plan.start, strategy, self._estimates
        trajectory = predict_trajectory(*arguments)
        self.evaluation_count += 1
        cruise_ft = {point.altitude_ft for point in trajectory.points[2:] if point.thrust == "level"}
        if trajectory.unmet_constraints or not cruise_ft or not cruise_ft <= set(levels_ft):
            return inf
        shortfall = max(-compute_min_margin(model, aircraft.limits, trajectory), 0.0)
        return Solution(strategy, trajectory, plan.cost_index).cost_lb * (1.0 + 100.0 * shortfall)

    def _sweep_variables(self, levels_ft, values, grids):
        for index, grid in grids.items():
            trials = [(*values[:index], value, *values[index + 1 :]) for value in grid]
            values = min([values, *trials], key=lambda trial: self.compute_cost_lb(levels_ft, trial))
        return values

    def _list_grids(self, step_count):
        steps_nm = range(self.STEP_SPACING_NM, round(self._plan.track.length_nm) - 100, self.STEP_SPACING_NM)
        speeds = {
            4: self.MACHS,
            5: self.MACHS,
            0: self.SPEEDS_KT,
            1: self.MACHS,
            2: self.SPEEDS_KT,
            3: self.MACHS,
        }
        return dict.fromkeys(range(6, 6 + step_count), steps_nm) | speeds

    def _iter_initial_trials(self, min_level_ft):
        """Yield, for each pair of levels, the best of a few speeds with evenly spaced steps."""
        track, limits = self._plan.track, load_b738()[0].limits
        all_ft = [
            level_ft
            for level_ft in list_flight_levels_ft(track, limits.ceiling_ft)
            if level_ft >= min_level_ft
        ]
        for low, high in combinations_with_replacement(range(len(all_ft)), 2):
            if (step_count := high - low) <= track.length_nm / 400:
                levels_ft = tuple(all_ft[low : high + 1])
                steps_nm = [track.length_nm * (index + 1) / (step_count + 1) for index in range(step_count)]
                trials = [(280, mach, 265, mach, mach, mach, *steps_nm) for mach in (0.66, 0.72, 0.75, 0.78)]
                yield min((self.compute_cost_lb(levels_ft, values), levels_ft, values) for values in trials)

    def find_min_cost_lb(self, min_level_ft=21_000, max_pair_count=4):
        """Search the `max_pair_count` pairs of levels that are best at the initial speeds."""
        costs_lb = []
        for _, levels_ft, values in sorted(self._iter_initial_trials(min_level_ft))[:max_pair_count]:
            grids = self._list_grids(len(levels_ft) - 1)
            while (improved := self._sweep_variables(levels_ft, values, grids)) != values:
                values = improved
            costs_lb.append(self.compute_cost_lb(levels_ft, values))
        return min(costs_lb)


def _read_boeing_table(name):
    """Return a table of the 737-800's manual, and its rows with whether the calibration held each out."""
    table = tomllib.loads((load_b738()[0].directory / "below-cruise.toml").read_text())[name]
    return table, [(*row, key == "held_out") for key in ("fitted", "held_out") for row in table[key]]


def _plan_table_row(distance_nm, landing_t, flight_level, cruise_speed):
    """The course is north, on which the Earth's rotation has no effect."""
    return sild.plan(
        build_trip(distance_nm, 0.0),
        landing_weight=f"{landing_t}t",
        level=f"FL{flight_level}",
        speed="280/M0.78",
        cruise_speed=cruise_speed,
    )


def compute_trip_errors_pct():
    """Return the error in trip fuel by landing tonnes, flight level, distance and whether it is held out."""
    errors_pct = {}
    for landing_t, flight_level, distance_nm, fuel_kg, _, is_held_out in _read_boeing_table("trip")[1]:
        trip_kg = KG_PER_LB * _plan_table_row(distance_nm, landing_t, flight_level, "lrc").trip_fuel_lb
        errors_pct[landing_t, flight_level, distance_nm, is_held_out] = 100 * (trip_kg / fuel_kg - 1)
    return errors_pct


def compute_descent_errors_pct():
    """Likewise for the distance from leaving the level to 1,500 ft."""
    table, rows = _read_boeing_table("descent")
    errors_pct = {}
    for landing_t, flight_level, _, _, distance_nm, is_held_out in rows:
        result = _plan_table_row(400, landing_t, flight_level, None)
        points = result.flight_plan.trajectory.points
        top_nm = max(point.distance_nm for point in points if point.altitude_ft == 100 * flight_level)
        ratio = (result.distance_nm - top_nm) / (distance_nm - table["approach"][2])
        errors_pct[landing_t, flight_level, is_held_out] = 100 * (ratio - 1)
    return errors_pct
