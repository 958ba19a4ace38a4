"""The optimizer: the strategy of least cost for a cost index, or of least fuel for an arrival time."""

from collections.abc import Callable, Sequence
from math import atan, copysign, tan

from sild.flight.aircraft import Limits
from sild.flight.weather import Weather
from sild.performance.cruise import LB_PER_HOUR_PER_COST_INDEX
from sild.performance.model import PerformanceModel
from sild.performance.planning.cost_search import CostSearch
from sild.performance.planning.dynamics import Dynamics
from sild.performance.planning.predictor import predict_trajectory
from sild.performance.planning.refinement import rank_solution
from sild.performance.planning.strategy import (
    NO_FIXED_CHOICES,
    FixedChoices,
    Level,
    SpeedSchedule,
    StartPoint,
    Strategy,
)
from sild.performance.planning.track import Track
from sild.performance.planning.trajectory import Solution

TIME_TOLERANCE_S = 0.5
_TYPICAL_FLOW_PER_WEIGHT = 0.035  # per hour
_FIRST_ANGLE_STEP, _MAX_ANGLE, _ANGLE_TOLERANCE = 0.25, 1.55, 0.02
_MAX_ITERATION_COUNT = 8
_BRACKET_FRACTION = 0.003  # of the duration; strategies this close to the arrival time are interpolated

type _Bracket = tuple[Solution, Solution]  # late and early; both are the nearest if the time is infeasible


def _get_arrival_s(solution: Solution) -> float:
    return solution.trajectory.points[-1].time_s


def _get_cost_index_scale(start: StartPoint) -> float:
    """Return the cost index at which time costs about as much as fuel."""
    return _TYPICAL_FLOW_PER_WEIGHT * start.weight_lb / LB_PER_HOUR_PER_COST_INDEX


def _blend_strategies(first: Strategy, second: Strategy, fraction: float) -> Strategy:
    """Interpolate the speeds of two strategies that have the same levels."""

    def blend_values(first_value: float, second_value: float) -> float:
        return first_value + fraction * (second_value - first_value)

    starts_nm = sorted({segment.start_nm for segment in (*first.cruise, *second.cruise)})
    pairs = [(first.get_segment(start_nm), second.get_segment(start_nm)) for start_nm in starts_nm]
    return Strategy(
        SpeedSchedule(*map(blend_values, first.climb, second.climb, strict=True)),
        tuple(
            segment._replace(start_nm=start_nm, mach=blend_values(segment.mach, other.mach))
            for start_nm, (segment, other) in zip(starts_nm, pairs, strict=True)
        ),
        SpeedSchedule(*map(blend_values, first.descent, second.descent, strict=True)),
    )


class _TimeSearch:
    """Finds the cost index that arrives on time. It is searched as an angle, whose range is finite."""

    def __init__(self, dynamics: Dynamics, start: StartPoint, fixed: FixedChoices, arrival_s: float) -> None:
        self._dynamics, self._start, self._fixed, self._arrival_s = dynamics, start, fixed, arrival_s
        self._search = CostSearch(dynamics, start, fixed)
        self._scale = _get_cost_index_scale(start)

    def _get_delay_s(self, solution: Solution) -> float:
        return _get_arrival_s(solution) - self._arrival_s

    def _get_angle(self, solution: Solution) -> float:
        return atan(solution.cost_index / self._scale)

    def _find_bracket(self, cost_index: float, levels: Sequence[Level] | None) -> _Bracket:
        solution = self._search.find_solution(cost_index, levels)
        step = copysign(_FIRST_ANGLE_STEP, self._get_delay_s(solution))
        while (angle := self._get_angle(solution)) * copysign(1.0, step) < _MAX_ANGLE - 1e-6:
            angle = min(max(angle + step, -_MAX_ANGLE), _MAX_ANGLE)
            previous, solution = solution, self._search.find_solution(self._scale * tan(angle), levels)
            if self._get_delay_s(solution) * step <= 0.0:
                return (previous, solution) if step > 0.0 else (solution, previous)
            step *= 2.0
        return solution, solution

    def _narrow_bracket(
        self,
        bracket: _Bracket,
        solve_between: Callable[[Solution, Solution, float], Solution],
        is_done: Callable[[Solution, Solution], bool],
    ) -> _Bracket:
        """The Illinois variant of regula falsi."""
        ends, delays_s, last_side = list(bracket), list(map(self._get_delay_s, bracket)), None
        for _ in range(_MAX_ITERATION_COUNT):
            if delays_s[0] == delays_s[1] or is_done(*ends):
                break
            solution = solve_between(ends[0], ends[1], delays_s[0] / (delays_s[0] - delays_s[1]))
            side = 0 if self._get_delay_s(solution) > 0.0 else 1
            ends[side], delays_s[side] = solution, self._get_delay_s(solution)
            if side == last_side:
                delays_s[1 - side] /= 2.0
            last_side = side
        return ends[0], ends[1]

    def _search_cost_index(self, cost_index: float, levels: Sequence[Level] | None) -> _Bracket:
        tolerance_s = _BRACKET_FRACTION * (self._arrival_s - self._start.time_s)

        def solve_between(late: Solution, early: Solution, fraction: float) -> Solution:
            angle = self._get_angle(late) + fraction * (self._get_angle(early) - self._get_angle(late))
            return self._search.find_solution(self._scale * tan(angle), levels)

        def is_done(late: Solution, early: Solution) -> bool:
            # The late solution may have no speed to spare, so it suffices only at the early one's altitudes.
            altitudes_ft = {
                tuple(level.altitude_ft for level in end.strategy.list_levels()) for end in (late, early)
            }
            return (
                self._get_angle(early) - self._get_angle(late) < _ANGLE_TOLERANCE
                or -self._get_delay_s(early) < tolerance_s
                or (self._get_delay_s(late) < tolerance_s and len(altitudes_ft) == 1)
            )

        return self._narrow_bracket(self._find_bracket(cost_index, levels), solve_between, is_done)

    def _blend_solutions(self, late: Solution, early: Solution, fraction: float) -> Solution:
        strategy = _blend_strategies(late.strategy, early.strategy, fraction)
        trajectory = predict_trajectory(*self._dynamics, self._start, strategy, late.trajectory.points)
        return Solution(
            strategy, trajectory, late.cost_index + fraction * (early.cost_index - late.cost_index)
        )

    def _meet_time(self, bracket: _Bracket) -> Solution:
        def get_error_s(solution: Solution) -> float:
            return abs(self._get_delay_s(solution))

        def is_done(*ends: Solution) -> bool:
            return min(map(get_error_s, ends)) < TIME_TOLERANCE_S

        return min(self._narrow_bracket(bracket, self._blend_solutions, is_done), key=get_error_s)

    def find_solution(self, cost_index: float) -> Solution:
        """Levels change in jumps, so the time is met with those on each side of it, by speed alone."""
        late, early = self._search_cost_index(cost_index, None)
        if late is early or late.strategy.list_levels() == early.strategy.list_levels():
            return self._meet_time((late, early))
        solutions = [
            self._meet_time(self._search_cost_index(end.cost_index, end.strategy.list_levels()))
            for end in (late, early)
        ]
        return min(
            solutions,
            key=lambda item: (
                max(abs(self._get_delay_s(item)), TIME_TOLERANCE_S),
                rank_solution(item._replace(cost_index=0.0)),
            ),
        )


def optimize_strategy(
    model: PerformanceModel,
    limits: Limits,
    track: Track,
    weather: Weather,
    start: StartPoint,
    *,
    cost_index: float = 0.0,
    arrival_time_s: float | None = None,
    fixed: FixedChoices = NO_FIXED_CHOICES,
) -> Solution:
    """Choose the speeds and levels from `start` to the end of `track`.

    `arrival_time_s` counts from the start of the flight. With it, `cost_index` is only the first trial, and
    an infeasible time gives the solution that is nearest to it.
    """
    dynamics = Dynamics(model, limits, track, weather)
    if arrival_time_s is None:
        return CostSearch(dynamics, start, fixed).find_solution(cost_index)
    return _TimeSearch(dynamics, start, fixed, arrival_time_s).find_solution(cost_index)


def find_time_range_s(
    model: PerformanceModel,
    limits: Limits,
    track: Track,
    weather: Weather,
    start: StartPoint,
    fixed: FixedChoices,
) -> tuple[float, float]:
    """Return the earliest and the latest arrival time that `optimize_strategy` can meet."""
    max_cost_index = _get_cost_index_scale(start) * tan(_MAX_ANGLE)
    earliest_s, latest_s = (
        _get_arrival_s(
            optimize_strategy(model, limits, track, weather, start, cost_index=cost_index, fixed=fixed)
        )
        for cost_index in (max_cost_index, -max_cost_index)
    )
    return earliest_s, latest_s
