"""Adjusting the climb's and the descent's speeds on the predictor itself, where the stages do not apply."""

from collections.abc import Callable
from typing import Literal

from sild.flight.aircraft import Limits
from sild.performance.planning.strategy import SpeedSchedule, Strategy
from sild.performance.planning.trajectory import Solution

_FT_PER_UNIT = {"altitude_ft": 1.0, "ias_kt": 30.0, "mach": 20_000.0}  # about the same energy
_FIRST_STEP_FRACTION, _LAST_STEP_FRACTION = 0.1, 0.005  # of VMO


def rank_solution(solution: Solution) -> tuple[float, float]:
    """Return a sort key: how far the constraints are missed, to 100 ft, and then the cost."""
    unmet = solution.trajectory.unmet_constraints
    violation_ft = sum(abs(item.predicted - item.limit) * _FT_PER_UNIT[item.quantity] for item in unmet)
    return round(violation_ft, -2), solution.cost_lb


def refine_speed(
    solution: Solution,
    phase: Literal["climb", "descent"],
    limits: Limits,
    predict: Callable[[Strategy], Solution],
) -> Solution:
    """Return the best solution that a pattern search on the indicated speed of `phase` finds."""
    min_kt = limits.min_ias_kt(limits.empty_weight_lb)
    step_kt = _FIRST_STEP_FRACTION * limits.vmo_kt
    tried_kt = set()
    while step_kt > _LAST_STEP_FRACTION * limits.vmo_kt:
        climb, cruise, descent = solution.strategy
        center_kt, mach = climb if phase == "climb" else descent
        tried_kt.add(center_kt)
        for ias_kt in (min(center_kt + step_kt, limits.vmo_kt), max(center_kt - step_kt, min_kt)):
            if ias_kt in tried_kt:
                continue
            tried_kt.add(ias_kt)
            speeds = SpeedSchedule(ias_kt, mach)
            trial = predict(
                Strategy(speeds, cruise, descent) if phase == "climb" else Strategy(climb, cruise, speeds)
            )
            if rank_solution(trial) < rank_solution(solution):
                solution = trial
                break
        else:
            step_kt /= 2
    return solution
