"""The altitude and speed targets along a track, from a strategy, the constraints and the envelope."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate, pairwise
from math import inf
from typing import NamedTuple

from sild.flight.aircraft import Limits
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach, mach_from_ias
from sild.flight.speed_schedule import SPEED_LIMIT_ALTITUDE_FT, SPEED_LIMIT_KT
from sild.flight.units import Speed
from sild.performance.planning.strategy import (
    KNOTS_ONLY_MACH,
    SpeedSchedule,
    StartPoint,
    Strategy,
)
from sild.performance.planning.track import Constraint, Track

SPEED_MARGIN_KT = 4.0  # inside the speed limits: 1 kt more than envelope protection keeps
MAX_STEP_FT = 4000.0  # a larger change of level is flown at the climb or descent speeds
_ARRIVAL_LEAD_NM = 2.0  # a waypoint is sequenced before it is reached
_NO_SPEED_LIMIT = SpeedSchedule(inf, inf)


class Window(NamedTuple):
    """The limits between two constraints."""

    floor_ft: float
    cap_ft: float
    max_speed: SpeedSchedule
    is_arrival: bool  # whether `cap_ft` comes from a constraint that has been passed

    def clamp_altitude_ft(self, altitude_ft: float) -> float:
        """Return the nearest altitude inside the window."""
        return max(min(altitude_ft, self.cap_ft), self.floor_ft)


def _to_schedule(speed: Speed) -> SpeedSchedule:
    return SpeedSchedule(inf, speed.value) if speed.kind == "mach" else SpeedSchedule(speed.value, inf)


def _find_departures(track: Track) -> list[bool]:
    """Return whether each constraint limits the flight before it, as in a climb, rather than after it."""
    floors_ft = [item.min_altitude_ft for item in track.constraints]
    before_ft = list(accumulate(floors_ft, max, initial=track.start_altitude_ft))
    after_ft = list(accumulate(reversed(floors_ft), max, initial=track.end_altitude_ft))[::-1]
    flags = []
    is_departure = True
    for index, item in enumerate(track.constraints):
        is_early = item.distance_nm < track.length_nm / 2
        is_below_later = after_ft[index + 1] > item.max_altitude_ft
        is_departure &= item.max_altitude_ft >= before_ft[index] and (is_early or is_below_later)
        flags.append(is_departure)
    return flags


class Corridor:
    """The `Window` at each distance. `constraints` ends with the track's end."""

    def __init__(self, track: Track, start: StartPoint) -> None:
        self.is_descending = start.is_descending
        self.constraints: list[Constraint] = []
        flags = _find_departures(track)
        self.departure_count = sum(flags)
        previous_nm = 0.0
        for item, is_departure in zip(track.constraints, flags, strict=True):
            lead_nm = item.distance_nm - _ARRIVAL_LEAD_NM
            has_maximum = item.speed is not None or item.max_altitude_ft < inf
            if (
                has_maximum
                and not is_departure
                and previous_nm < lead_nm < track.length_nm - _ARRIVAL_LEAD_NM
            ):
                self.constraints.append(item._replace(distance_nm=lead_nm))
            self.constraints.append(item)
            previous_nm = item.distance_nm
        self.constraints.append(Constraint(track.length_nm, track.end_altitude_ft, track.end_altitude_ft))
        self.distances_nm = [item.distance_nm for item in self.constraints]
        self._windows = self._build_windows()
        if start.is_descending:
            self._windows = [
                window._replace(cap_ft=min(window.cap_ft, start.altitude_ft), is_arrival=True)
                for window in self._windows
            ]

    def _build_windows(self) -> list[Window]:
        """Return the window that leads to each constraint."""
        windows = []
        floor_ft, cap_ft, max_speed = -inf, inf, _NO_SPEED_LIMIT
        for index, item in reversed(list(enumerate(self.constraints))):
            floor_ft = min(max(floor_ft, item.min_altitude_ft), item.max_altitude_ft)
            if index < self.departure_count:
                cap_ft = min(cap_ft, item.max_altitude_ft)
                max_speed = _to_schedule(item.speed) if item.speed else max_speed
            windows.append(Window(floor_ft, cap_ft, max_speed, False))
        windows.reverse()
        cap_ft, max_speed = inf, _NO_SPEED_LIMIT
        for index in range(self.departure_count + 1, len(windows)):
            passed, floor_ft = self.constraints[index - 1], windows[index].floor_ft
            cap_ft = max(min(cap_ft, passed.max_altitude_ft), floor_ft)
            max_speed = _to_schedule(passed.speed) if passed.speed else max_speed
            windows[index] = Window(floor_ft, cap_ft, max_speed, True)
        return windows

    def list_changes_nm(self) -> list[float]:
        """Return the distances at which a limit changes."""
        neighbors = zip(self.distances_nm, pairwise(self._windows), strict=False)
        return [distance_nm for distance_nm, (before, after) in neighbors if before[:3] != after[:3]]

    def get_window(self, distance_nm: float) -> Window:
        """Return the window at `distance_nm`; at a constraint, the one after it."""
        return self._windows[bisect_right(self.distances_nm, distance_nm, hi=len(self._windows) - 1)]


@lru_cache(maxsize=256)
def _compute_mach_speed_kt(mach: float, altitude_ft: float) -> float:
    """The steps of an optimization visit the same few altitudes many times."""
    return ias_from_mach(mach, compute_pressure_ratio(altitude_ft))


def compute_speed_range_kt(limits: Limits, altitude_ft: float, weight_lb: float) -> tuple[float, float]:
    """Return the lowest and highest indicated airspeeds that a plan may use."""
    max_kt = min(limits.vmo_kt, _compute_mach_speed_kt(limits.mmo, altitude_ft)) - SPEED_MARGIN_KT
    min_kt = min(limits.min_ias_kt(max(weight_lb, 0.0)) + SPEED_MARGIN_KT, max_kt)
    if altitude_ft < SPEED_LIMIT_ALTITUDE_FT:
        max_kt = max(min(max_kt, SPEED_LIMIT_KT), min_kt)
    return min_kt, max_kt


class Targets:
    """What the aircraft aims for at each distance. With `holds_schedule`, it keeps the descent speeds."""

    def __init__(
        self, limits: Limits, corridor: Corridor, strategy: Strategy, holds_schedule: bool = False
    ) -> None:
        self.limits, self.corridor, self.strategy = limits, corridor, strategy
        self._holds_schedule = holds_schedule or corridor.is_descending
        self._is_knots_only = strategy.descent.mach == KNOTS_ONLY_MACH
        self.segment_starts_nm = [segment.start_nm for segment in strategy.cruise]
        self._first_step_nm = next((level.start_nm for level in strategy.list_levels()[1:]), inf)

    def get_level_ft(self, distance_nm: float) -> float:
        """Return the strategy's level, whatever the constraints."""
        return self.strategy.get_segment(distance_nm).altitude_ft

    def get_altitude_ft(self, distance_nm: float) -> float:
        """Return the strategy's level, limited by the constraints."""
        return self.corridor.get_window(distance_nm).clamp_altitude_ft(self.get_level_ft(distance_nm))

    def get_schedule(self, distance_nm: float, altitude_ft: float) -> SpeedSchedule:
        """Return the speeds at which to reach or hold the target altitude from `altitude_ft`."""
        if self._holds_schedule:
            return self.strategy.descent
        window = self.corridor.get_window(distance_nm)
        _, level_ft, mach = self.strategy.get_segment(distance_nm)
        target_ft = window.clamp_altitude_ft(level_ft)
        if altitude_ft > target_ft + MAX_STEP_FT or (target_ft < level_ft and window.is_arrival):
            return self.strategy.descent
        step_ft = MAX_STEP_FT if distance_nm >= self._first_step_nm else 0.0
        if altitude_ft < target_ft - step_ft or target_ft < level_ft:
            return self.strategy.climb
        return SpeedSchedule(inf, mach)

    def limit_schedule(self, schedule: SpeedSchedule, distance_nm: float) -> SpeedSchedule:
        """Apply the speed constraints."""
        max_speed = self.corridor.get_window(distance_nm).max_speed
        return SpeedSchedule(min(schedule.ias_kt, max_speed.ias_kt), min(schedule.mach, max_speed.mach))

    def compute_mach(self, schedule: SpeedSchedule, altitude_ft: float, weight_lb: float) -> float:
        """Return the Mach number of `schedule`, inside the envelope and the limit below FL100."""
        range_altitude_ft = max(altitude_ft, SPEED_LIMIT_ALTITUDE_FT) if self._is_knots_only else altitude_ft
        min_kt, max_kt = compute_speed_range_kt(self.limits, range_altitude_ft, weight_lb)
        mach_kt = _compute_mach_speed_kt(schedule.mach, altitude_ft)
        ias_kt = max(min(schedule.ias_kt, mach_kt, max_kt), min_kt)
        return (
            schedule.mach if ias_kt == mach_kt else mach_from_ias(ias_kt, compute_pressure_ratio(altitude_ft))
        )
