"""Level flight on a lazily filled grid of the performance model, and its best speed."""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, copysign, floor, inf, log, sqrt
from typing import Literal, NamedTuple

from sild.flight.aircraft import Limits
from sild.flight.atmosphere import (
    SEA_LEVEL_SOUND_KT,
    ZERO_CELSIUS_K,
    compute_pressure_ratio,
    compute_standard_temperature_k,
    mach_from_ias,
)
from sild.flight.units import FPS_PER_KT
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.performance.planning.dynamics import compute_tas_kt, compute_track_speed_kt
from sild.performance.planning.strategy import SpeedSchedule
from sild.performance.planning.targets import compute_speed_range_kt

MIN_CLIMB_GRADIENT = 0.004  # at a cruise level and its speed: 180 ft/min at 450 kt
BUFFET_LOAD_FACTOR_G = 1.3
_MIN_SPEED_PER_STALL_SPEED = 1.3
_BUFFET_MARGIN_SCALE = 0.05  # makes the margin in load factor comparable to that in gradient
_LONG_RANGE_FRACTION = 0.99
_MACH_STEP_COUNT = 80  # from 0 to MMO
_WEIGHT_RATIO = 1.025  # between nodes
_TEMPERATURE_STEP_C = 5.0
_MAX_CELL_COUNT = 30_000

type CruiseSpeed = SpeedSchedule | Literal["lrc"] | None  # None: the speed of least cost
type _Row = Callable[[int], tuple[float, float]]  # the flow and margin at a Mach index


class StageLevel(NamedTuple):
    """One level of a stage: its weather, in the track's axes, and its speed constraint."""

    altitude_ft: float
    isa_deviation_c: float
    tailwind_kt: float
    crosswind_kt: float
    max_speed: SpeedSchedule


class EnergyChange(NamedTuple):
    """Flight at full thrust or at idle."""

    gradient: float
    fuel_per_ft: float  # beyond that of level flight: per foot of energy height, as a fraction of the weight


class Cruise(NamedTuple):
    """Level flight at one speed, and the ways to leave it."""

    mach: float
    tas_kt: float
    ground_speed_kt: float
    flow_pph: float
    has_margin: bool  # of thrust and to buffet
    climb: EnergyChange
    descent: EnergyChange


def compute_buffet_load_factor_g(limits: Limits, point: OperatingPoint) -> float:
    """Estimate the load factor at buffet onset: the lift at the stall, reduced by the factor √(1 - M²)."""
    stall_mach = limits.min_speed_kt / _MIN_SPEED_PER_STALL_SPEED / SEA_LEVEL_SOUND_KT
    stall_loading_lb = limits.max_weight_lb / stall_mach**2
    return stall_loading_lb * sqrt(max(1.0 - point.mach**2, 0.0)) / point.compute_loading_lb()


def compute_cruise_margin(model: PerformanceModel, limits: Limits, point: OperatingPoint) -> float:
    """Return a gradient that is negative if `point` has too little thrust to spare or is too near buffet."""
    buffet_margin_g = compute_buffet_load_factor_g(limits, point) - BUFFET_LOAD_FACTOR_G
    return min(
        model.predict_energy_gradient(point, 1.0) - MIN_CLIMB_GRADIENT, _BUFFET_MARGIN_SCALE * buffet_margin_g
    )


def _find_best_index(rank: Callable[[int], tuple[float, float]], index: int, low: int, high: int) -> int:
    """Move `index` within `low` to `high` while that lowers `rank`."""
    best = rank(index)
    for direction in (1, -1):
        start_index = index
        while low <= index + direction <= high and (next_rank := rank(index + direction)) < best:
            index, best = index + direction, next_rank
        if index != start_index:
            break
    return index


def _limit_to_margin(get_entry: _Row, index: int, offset: float) -> float:
    """Return `index + offset`, or the nearer position at which the margin is 0."""
    margin, next_margin = get_entry(index)[1], get_entry(index + (1 if offset > 0 else -1))[1]
    if next_margin < min(margin, 0.0):
        return index + copysign(min(abs(offset), max(margin, 0.0) / (margin - next_margin)), offset)
    return index + offset


class CruiseTable:
    """Nodes are in Mach, weight and ISA deviation, at any level."""

    def __init__(self, model: PerformanceModel, limits: Limits) -> None:
        self.model, self.limits = model, limits
        self._mach_step = limits.mmo / _MACH_STEP_COUNT
        self._get_cell = lru_cache(_MAX_CELL_COUNT)(self._compute_cell)
        self._get_changes = lru_cache(_MAX_CELL_COUNT)(self._compute_changes)

    def _build_point(
        self, altitude_ft: float, temperature_index: int, weight_index: int, mach_index: int
    ) -> OperatingPoint:
        temperature_k = compute_standard_temperature_k(altitude_ft) + temperature_index * _TEMPERATURE_STEP_C
        mach, weight_lb = mach_index * self._mach_step, _WEIGHT_RATIO**weight_index
        return OperatingPoint(altitude_ft, mach, weight_lb, temperature_k - ZERO_CELSIUS_K)

    def _compute_cell(self, altitude_ft: float, *indices: int) -> tuple[float, float]:
        point = self._build_point(altitude_ft, *indices)
        return self.model.predict_flow_pph(point), compute_cruise_margin(self.model, self.limits, point)

    def _compute_changes(self, altitude_ft: float, *indices: int) -> tuple[EnergyChange, ...]:
        point = self._build_point(altitude_ft, *indices)
        level_pph = self._get_cell(altitude_ft, *indices)[0]
        tas_kt = compute_tas_kt(point.mach, altitude_ft, indices[0] * _TEMPERATURE_STEP_C)
        max_gradient = self.limits.max_climb_fpm / 60.0 / (tas_kt * FPS_PER_KT)
        gradients = (
            min(max(self.model.predict_energy_gradient(point, 1.0), MIN_CLIMB_GRADIENT), max_gradient),
            max(min(self.model.predict_energy_gradient(point, 0.0), -MIN_CLIMB_GRADIENT), -max_gradient),
        )
        return tuple(
            EnergyChange(
                gradient,
                (self.model.predict_flow_pph(point._replace(energy_gradient=gradient)) - level_pph)
                / (gradient * tas_kt * FPS_PER_KT * 3600.0 * point.weight_lb),
            )
            for gradient in gradients
        )

    def find_cruise(
        self,
        level: StageLevel,
        weight_lb: float,
        time_cost_pph: float,
        speed: CruiseSpeed,
        initial_mach: float,
    ) -> Cruise:
        """Return the flight at `speed`, inside the envelope. The search starts at `initial_mach`."""
        altitude_ft, deviation_c, tailwind_kt, crosswind_kt, max_speed = level
        weight_lb = max(weight_lb, self.limits.empty_weight_lb / 2)
        weight_position = log(weight_lb) / log(_WEIGHT_RATIO)
        weight_index, temperature_index = floor(weight_position), round(deviation_c / _TEMPERATURE_STEP_C)
        fraction = (_WEIGHT_RATIO ** (weight_position - weight_index) - 1.0) / (_WEIGHT_RATIO - 1.0)
        sound_kt = compute_tas_kt(1.0, altitude_ft, deviation_c)
        flow_factor = sound_kt / compute_tas_kt(1.0, altitude_ft, temperature_index * _TEMPERATURE_STEP_C)
        get_cell, step = self._get_cell, self._mach_step
        cells: dict[int, tuple[float, float]] = {}

        def get_entry(index: int) -> tuple[float, float]:
            if index not in cells:
                light_pph, light_margin = get_cell(altitude_ft, temperature_index, weight_index, index)
                heavy_pph, heavy_margin = get_cell(altitude_ft, temperature_index, weight_index + 1, index)
                cells[index] = (
                    flow_factor * (light_pph + fraction * (heavy_pph - light_pph)),
                    light_margin + fraction * (heavy_margin - light_margin),
                )
            return cells[index]

        def compute_cost(index: int) -> float:
            if speed == "lrc":
                return get_entry(index)[0] / index
            speed_kt = compute_track_speed_kt(index * step * sound_kt, tailwind_kt, crosswind_kt, altitude_ft)
            return (get_entry(index)[0] + time_cost_pph) / speed_kt

        pressure = compute_pressure_ratio(altitude_ft)
        min_kt, max_kt = compute_speed_range_kt(self.limits, altitude_ft, weight_lb)
        low = mach_from_ias(min_kt, pressure) / step
        high = max(min(mach_from_ias(min(max_kt, max_speed.ias_kt), pressure), max_speed.mach) / step, low)
        if isinstance(speed, SpeedSchedule):
            position = min(speed.mach, mach_from_ias(min(speed.ias_kt, max_kt), pressure)) / step
        else:
            position = _search_row(
                get_entry, compute_cost, initial_mach / step, max(floor(low), 2), ceil(high)
            )
            if speed == "lrc":
                position = _find_long_range_position(get_entry, compute_cost, position, high)
        position = max(min(position, high), low, 2.0)
        index = round(position)
        offset = position - index
        (lower_pph, lower_margin), (flow_pph, margin), (upper_pph, upper_margin) = map(
            get_entry, range(index - 1, index + 2)
        )
        flow_pph += offset * (upper_pph - lower_pph + offset * (upper_pph - 2 * flow_pph + lower_pph)) / 2
        margin += abs(offset) * ((upper_margin if offset > 0 else lower_margin) - margin)
        climb, descent = self._get_changes(altitude_ft, temperature_index, weight_index, index)
        tas_kt = position * step * sound_kt
        return Cruise(
            position * step,
            tas_kt,
            compute_track_speed_kt(tas_kt, tailwind_kt, crosswind_kt, altitude_ft),
            flow_pph,
            margin > -1e-9,
            climb,
            descent,
        )


def _search_row(
    get_entry: _Row, compute_cost: Callable[[int], float], initial: float, low: int, high: int
) -> float:
    """Return the fractional index of least cost that has a margin, or else that of most margin."""

    def rank_index(index: int) -> tuple[float, float]:
        return max(-get_entry(index)[1], 0.0), compute_cost(index)

    index = _find_best_index(rank_index, min(max(round(initial), low), high), low, high)
    if get_entry(index)[1] < 0.0:
        return index
    lower, middle, upper = map(compute_cost, range(index - 1, index + 2))
    curvature = lower - 2 * middle + upper
    offset = (lower - upper) / (2 * curvature) if curvature > 0.0 else copysign(inf, lower - upper)
    return _limit_to_margin(get_entry, index, min(max(offset, -1.0), 1.0))


def _find_long_range_position(
    get_entry: _Row, compute_cost: Callable[[int], float], best_position: float, high: float
) -> float:
    index = round(best_position)
    max_cost = compute_cost(index) / _LONG_RANGE_FRACTION
    while index + 1 < high and compute_cost(index + 1) < max_cost and get_entry(index + 1)[1] >= 0.0:
        index += 1
    increase = compute_cost(index + 1) - compute_cost(index)
    offset = min((max_cost - compute_cost(index)) / increase, 1.0) if increase > 0.0 else 1.0
    return _limit_to_margin(get_entry, index, offset)


_last_table: list[CruiseTable] = []


def get_cruise_table(model: PerformanceModel, limits: Limits) -> CruiseTable:
    """Return a table, which is shared by consecutive plans on the same model."""
    for table in _last_table:
        if table.model is model and table.limits == limits:
            return table
    _last_table[:] = [table := CruiseTable(model, limits)]
    return table
