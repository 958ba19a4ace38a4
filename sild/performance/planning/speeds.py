"""Choosing the speeds of a climb or descent."""

from collections.abc import Callable
from functools import cache
from math import inf

from sild.flight.aircraft import Limits
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach, mach_from_ias
from sild.flight.speed_schedule import SPEED_LIMIT_ALTITUDE_FT
from sild.performance.planning.strategy import SpeedSchedule
from sild.performance.planning.targets import compute_speed_range_kt

_STEP_FRACTION = 0.04  # of the speed, between trials
_MAX_MOVE_COUNT = 20


def _find_parabolic_minimum(
    compute_cost: Callable[[float], float], initial: float, step: float, low: float, high: float
) -> float:
    """Move three points downhill within `low` to `high`, then return the vertex of their parabola."""
    step = min(step, (high - low) / 2)
    if step <= 0.0:
        return high
    origin = min(max(initial, low + step), high - step)

    @cache
    def get_cost(index: float) -> float:
        return compute_cost(origin + index * step)

    center, min_index, max_index = 0.0, (low - origin) / step + 1.0, (high - origin) / step - 1.0
    for _ in range(_MAX_MOVE_COUNT):
        lower, middle, upper = get_cost(center - 1), get_cost(center), get_cost(center + 1)
        curvature = lower - 2 * middle + upper
        offset = min((0.0, -1.0, 1.0), key=lambda offset: get_cost(center + offset))
        if 0.0 < curvature < inf:
            offset = min(max((lower - upper) / (2 * curvature), -1.0), 1.0)
        next_center = min(max(center + offset, min_index), max_index)
        if abs(offset) < 1.0 or abs(next_center - center) < 1e-6:
            return origin + (center + offset) * step
        center = next_center
    return origin + center * step


def choose_schedule(
    compute_cost: Callable[[SpeedSchedule], float],
    limits: Limits,
    initial: SpeedSchedule,
    altitudes_ft: tuple[float, float],
    weight_lb: float,
    min_ias_kt: float,
) -> SpeedSchedule:
    """Minimize over the indicated speed and the Mach number in turn, between a low and a high altitude."""
    low_ft, high_ft = altitudes_ft
    min_kt, high_max_kt = compute_speed_range_kt(limits, high_ft, weight_lb)
    fastest_ft = max(low_ft, min(high_ft, SPEED_LIMIT_ALTITUDE_FT))
    max_kt = max(compute_speed_range_kt(limits, fastest_ft, weight_lb)[1], high_max_kt)
    pressure = compute_pressure_ratio(high_ft)

    def choose_ias_kt(initial_kt: float, mach: float) -> float:
        def compute_trial_cost(ias_kt: float) -> float:
            return compute_cost(SpeedSchedule(ias_kt, mach))

        low_kt = min(max(min_kt, min_ias_kt), max_kt)
        return _find_parabolic_minimum(
            compute_trial_cost, initial_kt, _STEP_FRACTION * initial_kt, low_kt, max_kt
        )

    # At a low level, a Mach number would limit most of the range and hide the effect of the indicated speed.
    is_high = high_max_kt < max_kt and initial.ias_kt > ias_from_mach(initial.mach, pressure)
    ias_kt = choose_ias_kt(initial.ias_kt, initial.mach if is_high else limits.mmo)
    max_mach = mach_from_ias(min(ias_kt, high_max_kt), pressure)
    mach = _find_parabolic_minimum(
        lambda mach: compute_cost(SpeedSchedule(ias_kt, mach)),
        initial.mach,
        _STEP_FRACTION / 2 * max_mach,
        mach_from_ias(min_kt, pressure),
        max_mach,
    )
    if mach < (1.0 - _STEP_FRACTION) * min(initial.mach, max_mach):
        ias_kt = choose_ias_kt(ias_kt, mach)
    return SpeedSchedule(ias_kt, mach)
