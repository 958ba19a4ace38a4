"""Level cruise on a performance model: its cost, its best speed and its thrust limit."""

import math
from collections.abc import Callable
from math import nan, sqrt
from typing import Any

from sild.errors import InputError
from sild.flight.aircraft import Limits
from sild.flight.atmosphere import SEA_LEVEL_SOUND_KT, compute_pressure_ratio, ias_from_mach, mach_from_ias
from sild.flight.condition import FlightCondition
from sild.performance.model import OperatingPoint, PerformanceModel, get_temperature_ratio

LB_PER_HOUR_PER_COST_INDEX = 100.0  # Boeing's unit
MAX_COST_INDEX = 9999.0
MAX_CRUISE_THROTTLE = 0.992  # the margin covers the error of the fit
_MACH_STEP = 0.005
_MAX_MACH_STEP_COUNT = 16
_GRID_INTERVALS = 16
_SPEED_TOLERANCE_KT = 0.05


def check_cost_index(cost_index: float) -> None:
    """Raise InputError unless it is from 0 to `MAX_COST_INDEX`."""
    if not 0 <= cost_index <= MAX_COST_INDEX:
        raise InputError(f"cost index {cost_index:g} must be from 0 to {MAX_COST_INDEX:,.0f}; 1 is 100 lb/h")


def compute_ground_speed_kt(tas_kt: Any, wind_kt: Any, wind_angle_deg: Any, math_module: Any = math) -> Any:
    """The angle is from the nose, so 0 is a headwind. For arrays, pass NumPy as `math_module`."""
    headwind_kt = wind_kt * math_module.cos(math_module.radians(wind_angle_deg))
    return abs(tas_kt * tas_kt + wind_kt * wind_kt - 2.0 * tas_kt * headwind_kt) ** 0.5


def build_level_point(
    condition: FlightCondition, speed_kt: float, temperature_c: float = nan
) -> OperatingPoint:
    """Return steady level flight at the indicated airspeed `speed_kt`."""
    mach = mach_from_ias(speed_kt, compute_pressure_ratio(condition.altitude_ft))
    return OperatingPoint(condition.altitude_ft, mach, condition.weight_lb, temperature_c)


def compute_cost_lb_per_nm(
    model: PerformanceModel,
    condition: FlightCondition,
    speed_kt: float,
    temperature_c: float = nan,
    cost_index: float = 0.0,
) -> float:
    """Return the fuel per ground mile in level flight at `speed_kt`, plus the time at `cost_index`.

    It is infinite where the headwind is at least the true airspeed.
    """
    point = build_level_point(condition, speed_kt, temperature_c)
    tas_kt = point.mach * SEA_LEVEL_SOUND_KT * sqrt(get_temperature_ratio(point.altitude_ft, temperature_c))
    if tas_kt <= condition.wind_kt * math.cos(math.radians(condition.wind_angle_deg)):
        return math.inf
    ground_speed_kt: float = compute_ground_speed_kt(tas_kt, condition.wind_kt, condition.wind_angle_deg)
    return (model.predict_flow_pph(point) + LB_PER_HOUR_PER_COST_INDEX * cost_index) / ground_speed_kt


def find_best_speed_kt(
    model: PerformanceModel,
    limits: Limits,
    condition: FlightCondition,
    temperature_c: float = nan,
    cost_index: float = 0.0,
) -> float:
    """Return the indicated airspeed of least cost per ground mile, inside `limits` and the available thrust.

    If no speed has enough thrust, return the one that needs the least throttle. The result may be outside
    the model's data: `compute_ratio_sd` tells how well it is known.
    """

    def rank_speed(speed_kt: float) -> tuple[float, ...]:
        point = build_level_point(condition, speed_kt, temperature_c)
        throttle = model.predict_throttle(point) if model.has_throttle_data else 0.0
        cost = compute_cost_lb_per_nm(model, condition, speed_kt, temperature_c, cost_index)
        return max(throttle, MAX_CRUISE_THROTTLE), cost, -speed_kt

    max_kt = limits.max_ias_kt(compute_pressure_ratio(condition.altitude_ft))
    return _find_minimum(rank_speed, min(limits.min_ias_kt(condition.weight_lb), max_kt), max_kt)


def _find_minimum(rank: Callable[[float], tuple[float, ...]], low: float, high: float) -> float:
    """Search a grid, then halve the step around its best point."""
    step = (high - low) / _GRID_INTERVALS
    grid = [min(low + index * step, high) for index in range(_GRID_INTERVALS + 1)]
    best = min((rank(value), value) for value in grid)
    while step > _SPEED_TOLERANCE_KT:
        step /= 2
        neighbors = max(best[1] - step, low), min(best[1] + step, high)
        best = min(best, *((rank(value), value) for value in neighbors))
    return best[1]


def limit_speed_to_thrust(model: PerformanceModel, condition: FlightCondition, speed_kt: float) -> float:
    """Return `speed_kt`, lowered while it needs over MAX_CRUISE_THROTTLE and a lower speed needs less.

    It matters in the last 2% of weight below the ceiling: too narrow a band for a schedule's entries.
    """
    point = build_level_point(condition, speed_kt)
    if not (model.has_throttle_data and model.covers_point(point)):
        return speed_kt
    mach, throttle = point.mach, model.predict_throttle(point)
    if throttle <= MAX_CRUISE_THROTTLE:
        return speed_kt
    for _ in range(_MAX_MACH_STEP_COUNT):
        slower = point._replace(mach=mach - _MACH_STEP)
        next_throttle = model.predict_throttle(slower) if model.covers_point(slower) else math.inf
        if next_throttle >= throttle:
            break
        mach -= _MACH_STEP * min((throttle - MAX_CRUISE_THROTTLE) / (throttle - next_throttle), 1.0)
        throttle = next_throttle
        if throttle <= MAX_CRUISE_THROTTLE:
            break
    return float(ias_from_mach(mach, compute_pressure_ratio(condition.altitude_ft)))
