"""The strategy of least cost at one cost index."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

from sild.flight.atmosphere import compute_pressure_ratio, mach_from_ias
from sild.performance.cruise import LB_PER_HOUR_PER_COST_INDEX
from sild.performance.planning.dynamics import Dynamics
from sild.performance.planning.integrator import ALTITUDE_STEP_FT
from sild.performance.planning.levels import LevelSearch, list_flight_levels_ft
from sild.performance.planning.predictor import build_first_point, estimate_last_point, predict_trajectory
from sild.performance.planning.refinement import rank_solution, refine_speed
from sild.performance.planning.speeds import choose_schedule
from sild.performance.planning.stages import MAX_STAGE_COUNT, Progress, StageFlight, StageModel
from sild.performance.planning.strategy import (
    CruiseSegment,
    FixedChoices,
    Level,
    SpeedSchedule,
    StartPoint,
    Strategy,
)
from sild.performance.planning.targets import MAX_STEP_FT, Corridor
from sild.performance.planning.trajectory import Solution

_COARSE_STEP_FT = 5000.0
_COARSE_STAGE_COUNT = 5
_INITIAL_SPEED_FACTOR = 1.35  # of the minimum speed
_INITIAL_MACH_FRACTION = 0.94  # of MMO
_MIN_CRUISE_NM = 5.0  # with less, the climb's and the descent's speeds depend on each other
_REFINEMENT_RANGE_FT = 4000.0  # around the levels of the first search


class CostSearch:
    """Chooses levels coarsely, then speeds, then levels finely. It starts from its last speeds."""

    def __init__(self, dynamics: Dynamics, start: StartPoint, fixed: FixedChoices) -> None:
        self._dynamics, self._start, self._fixed = dynamics, start, fixed
        self._cost_index = 0.0
        max_level_ft = min(fixed.max_level_ft or inf, dynamics.limits.ceiling_ft)
        self._levels_ft = list_flight_levels_ft(dynamics.track, max_level_ft)
        limits, first = dynamics.limits, build_first_point(dynamics, start)
        ias_kt = _INITIAL_SPEED_FACTOR * limits.min_ias_kt(start.weight_lb)
        initial = SpeedSchedule(ias_kt, _INITIAL_MACH_FRACTION * limits.mmo)
        self._climb, self._descent = fixed.climb or initial, fixed.descent or initial
        level_ft = 0.75 * limits.ceiling_ft
        mach = min(mach_from_ias(ias_kt, compute_pressure_ratio(level_ft)), initial.mach)
        last = estimate_last_point(dynamics, first, level_ft, mach)
        self._model = StageModel(dynamics, Corridor(dynamics.track, start), first, last, fixed.cruise)

    def _extend_schedule(self, speeds: SpeedSchedule) -> SpeedSchedule:
        """A Mach number that was chosen for a low level must not handicap the higher ones."""
        if speeds in (self._fixed.climb, self._fixed.descent):
            return speeds
        return speeds._replace(mach=max(speeds.mach, _INITIAL_MACH_FRACTION * self._dynamics.limits.mmo))

    def _rank_levels(self, levels_ft: Sequence[float], stage_count: int) -> list[tuple[Level, ...]]:
        model = self._model
        top_ft = max(0.0, *levels_ft, *(item.min_altitude_ft for item in model.corridor.constraints))
        climb = model.compute_climb(self._extend_schedule(self._climb), top_ft, ALTITUDE_STEP_FT)
        descent = model.compute_descent(self._extend_schedule(self._descent), top_ft, ALTITUDE_STEP_FT)
        search = LevelSearch(model, levels_ft or [top_ft], climb, descent, self._fixed.is_single_level)
        return search.rank_levels(stage_count)

    def _list_fallback_levels(self) -> list[tuple[Level, ...]]:
        """Return a few levels, from the lowest that needs no descent to the highest within reach."""
        start, track, levels_ft = self._start, self._dynamics.track, self._levels_ft
        min_ft = max(round(start.altitude_ft, -2), track.end_altitude_ft)
        max_ft = self._model.compute_climb(self._climb, max(0.0, *levels_ft), _COARSE_STEP_FT)[-1].altitude_ft
        higher_ft = [level_ft for level_ft in levels_ft if level_ft >= min_ft] or [min_ft]
        reached_ft = [level_ft for level_ft in higher_ft if level_ft <= max_ft] or higher_ft[:1]
        return [(Level(start.distance_nm, level_ft),) for level_ft in reached_ft[:: 1 + len(reached_ft) // 8]]

    def _fly_levels(self, levels: Sequence[Level]) -> list[tuple[StageFlight, Progress]]:
        """Return the flight of each stage from the climb's to the descent's, and update the estimated end."""
        model = self._model
        top_of_climb = model.compute_climb(self._climb, levels[0].altitude_ft, _COARSE_STEP_FT)[-1]
        descent = model.compute_descent(self._descent, levels[-1].altitude_ft, _COARSE_STEP_FT)
        flights = model.fly_levels(levels, Progress.from_point(top_of_climb))
        while len(flights) > 1 and flights[-1][0].stage.start_nm > max(
            descent[0].distance_nm, levels[-1].start_nm
        ):
            flights.pop()
        flight, progress = flights[-1]
        end = flight.fly_to_end(progress, descent[0], descent[-1])
        model.last = model.last._replace(weight_lb=end.weight_lb, time_s=end.time_s)
        return flights

    def _get_min_speed_kt(self, is_climb: bool) -> float:
        """Return the highest speed constraint, so that each one is crossed at its speed and not below it."""
        corridor = self._model.corridor
        count = corridor.departure_count
        return max(
            (
                item.speed.value
                for item in (corridor.constraints[:count] if is_climb else corridor.constraints[count:])
                if item.speed and item.speed.kind == "kt" and item.distance_nm > self._start.distance_nm
            ),
            default=0.0,
        )

    def _choose_climb(self, flight: StageFlight, entry: Progress) -> SpeedSchedule:
        model, level_ft = self._model, flight.altitude_ft
        initial = self._climb._replace(mach=flight.cruise.mach)
        if level_ft < model.first.altitude_ft + 500.0:
            return SpeedSchedule(self._dynamics.limits.vmo_kt, flight.cruise.mach)

        def compute_cost_lb(speeds: SpeedSchedule) -> float:
            top = model.compute_climb(speeds, level_ft, _COARSE_STEP_FT)[-1]
            progress = flight.fly_to(Progress.from_point(top), entry.distance_nm)
            return model.compute_cost_lb(progress, entry.weight_lb) if top.altitude_ft >= level_ft else inf

        altitudes_ft, min_kt = (model.first.altitude_ft, level_ft), self._get_min_speed_kt(True)
        return choose_schedule(
            compute_cost_lb, self._dynamics.limits, initial, altitudes_ft, entry.weight_lb, min_kt
        )

    def _choose_descent(self, flight: StageFlight, progress: Progress) -> SpeedSchedule:
        model, level_ft = self._model, flight.altitude_ft
        initial = self._descent._replace(mach=flight.cruise.mach)

        def compute_cost_lb(speeds: SpeedSchedule) -> float:
            points = model.compute_descent(speeds, level_ft, _COARSE_STEP_FT)
            return model.compute_cost_lb(flight.fly_to_end(progress, points[0], points[-1]), 0.0)

        end_ft, limits = self._dynamics.track.end_altitude_ft, self._dynamics.limits
        if level_ft <= end_ft + MAX_STEP_FT:  # a slow descent would only trade the final speed for fuel
            return SpeedSchedule(limits.vmo_kt, flight.cruise.mach)
        min_kt = self._get_min_speed_kt(False)
        return choose_schedule(
            compute_cost_lb, limits, initial, (end_ft, level_ft), model.last.weight_lb, min_kt
        )

    def _choose_schedules(self, levels: Sequence[Level], previous: Sequence[Level] = ()) -> None:
        """Choose the climb's and the descent's speeds, unless their level is the same as in `previous`."""
        is_first_new, is_last_new = (
            not previous or levels[index].altitude_ft != previous[index].altitude_ft for index in (0, -1)
        )
        if is_first_new or is_last_new:
            flights = self._fly_levels(levels)
            if is_first_new and not self._fixed.climb:
                self._climb = self._choose_climb(*flights[0])
            if is_last_new and not self._fixed.descent:
                self._descent = self._choose_descent(*flights[-1])

    def _build_solution(self, levels: Sequence[Level]) -> Solution:
        first, *others = (
            CruiseSegment(flight.stage.start_nm, flight.altitude_ft, flight.cruise.mach)
            for flight, _ in self._fly_levels(levels)
        )
        strategy = Strategy(
            self._climb, (first._replace(start_nm=self._start.distance_nm), *others), self._descent
        )
        return self._predict(strategy)

    def _predict(self, strategy: Strategy) -> Solution:
        estimates = self._model.first, self._model.last
        trajectory = predict_trajectory(*self._dynamics, self._start, strategy, estimates)
        return Solution(strategy, trajectory, self._cost_index)

    def _refine_speeds(self, solution: Solution) -> Solution:
        if not (self._fixed.climb or self._start.is_descending):
            solution = refine_speed(solution, "climb", self._dynamics.limits, self._predict)
        top_ft = max(point.altitude_ft for point in solution.trajectory.points)
        has_descent = top_ft > self._dynamics.track.end_altitude_ft + MAX_STEP_FT or self._start.is_descending
        if not self._fixed.descent and (has_descent or solution.trajectory.unmet_constraints):
            solution = refine_speed(solution, "descent", self._dynamics.limits, self._predict)
        return solution

    def _continue_descent(self) -> Solution:
        start, mach = self._start, self._model.first.mach
        speeds = self._extend_schedule(SpeedSchedule(start.ias_kt, mach))
        segment = CruiseSegment(start.distance_nm, start.altitude_ft, mach)
        return self._refine_speeds(self._predict(Strategy(speeds, (segment,), self._fixed.descent or speeds)))

    def _list_candidate_levels(self) -> list[tuple[Level, ...]]:
        """Return the sequences of levels that the predictor must compare, and choose speeds for the first."""
        if not (coarse_ranking := self._rank_levels(self._levels_ft, _COARSE_STAGE_COUNT)):
            return self._list_fallback_levels()
        coarse_levels = coarse_ranking[0]
        self._choose_schedules(coarse_levels)
        low_ft = min(level.altitude_ft for level in coarse_levels) - _REFINEMENT_RANGE_FT
        high_ft = max(level.altitude_ft for level in coarse_levels) + _REFINEMENT_RANGE_FT
        nearby_ft = [level_ft for level_ft in self._levels_ft if low_ft <= level_ft <= high_ft]
        ranking = self._rank_levels(nearby_ft, MAX_STAGE_COUNT) or coarse_ranking
        self._choose_schedules(ranking[0], coarse_levels)
        # The stages only approximate constraints, and the baseline must be the best single level exactly.
        return ranking[: 3 if self._fixed.is_single_level or self._dynamics.track.constraints else 1]

    def find_solution(self, cost_index: float, levels: Sequence[Level] | None = None) -> Solution:
        """Return the best strategy, at `levels` if they are given, and its prediction."""
        self._cost_index = cost_index
        self._model.time_cost_pph = LB_PER_HOUR_PER_COST_INDEX * cost_index
        if self._start.is_descending:
            return self._continue_descent()
        if levels := levels or self._fixed.levels:
            self._choose_schedules(levels)
        candidates = [levels] if levels else self._list_candidate_levels()
        solution = min(map(self._build_solution, candidates), key=rank_solution)
        if solution.trajectory.unmet_constraints and not levels:  # a step may have left too little room
            solution = min(
                solution, *map(self._build_solution, self._list_fallback_levels()), key=rank_solution
            )
        trajectory = solution.trajectory
        cruise_nm = trajectory.top_of_descent_nm - trajectory.top_of_climb_nm
        levels_ft = [level.altitude_ft for level in solution.strategy.list_levels()]
        has_long_step = any(abs(second - first) > MAX_STEP_FT for first, second in pairwise(levels_ft))
        if trajectory.unmet_constraints or has_long_step or cruise_nm < _MIN_CRUISE_NM:
            climb, cruise, descent = solution.strategy
            extended = Strategy(self._extend_schedule(climb), cruise, self._extend_schedule(descent))
            return min(solution, self._refine_speeds(self._predict(extended)), key=rank_solution)
        return solution
