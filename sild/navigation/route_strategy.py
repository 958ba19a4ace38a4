"""The track and the strategy of a route that has no plan: its own levels, at the user's speed."""

from collections.abc import Iterable
from functools import lru_cache
from math import inf

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, mach_from_ias
from sild.flight.speed_schedule import (
    SPEED_LIMIT_ALTITUDE_FT,
    get_cruise_speed,
    get_default_changeover_kt,
)
from sild.flight.state import State
from sild.flight.units import Speed, clamp
from sild.navigation.route import Route
from sild.navigation.vertical_profile import RouteEnds
from sild.performance.model import OperatingPoint
from sild.performance.planning.strategy import CruiseSegment, Level, SpeedSchedule, StartPoint, Strategy
from sild.performance.planning.targets import Corridor
from sild.performance.planning.track import Track

_LEVEL_FT_PER_NM = 100.0  # the usual level of a short flight
_DEPARTURE_HEIGHT_FT = 400.0
_MIN_LEVEL_CHANGE_FT = 1000.0


class GeometricModel:
    """Stands in for a performance model: a descent of about 3°, and a climb at the profile's limit."""

    _IDLE_GRADIENT, _SPEEDBRAKE_GRADIENT, _CLIMB_GRADIENT = -0.052, -0.03, 0.15

    def predict_gradient_and_flow(self, point: OperatingPoint, throttle: float) -> tuple[float, float]:
        """Return the energy height gained over the distance flown, at idle or full throttle, and no flow."""
        if throttle:
            return self._CLIMB_GRADIENT, 0.0
        return self._IDLE_GRADIENT + self._SPEEDBRAKE_GRADIENT * point.speedbrake, 0.0

    def predict_flow_pph(self, point: OperatingPoint) -> float:
        """It knows no fuel flow."""
        return 0.0


def select_cruise_altitude_ft(route: Route, aircraft: Aircraft, altitude_ft: float) -> float | None:
    """Return the route's own, or a usual level if it has no altitudes and is joined over its origin."""
    if route.list_altitudes_ft() or altitude_ft > (route.start_altitude_ft or -inf) + _DEPARTURE_HEIGHT_FT:
        return route.cruise_altitude_ft
    level_ft = aircraft.cruise.altitude_ft
    if route.end_altitude_ft is not None:
        level_ft = min(level_ft, round(_LEVEL_FT_PER_NM * route.distances_nm[-1], -3))
    return max(level_ft, altitude_ft, route.end_altitude_ft or 0.0)


def select_default_speed(route: Route, aircraft: Aircraft, state: State, held: Speed) -> Speed:
    """Return the speed for `route` when the user has set none, and `held` was captured at engagement."""
    other_altitudes_ft = select_cruise_altitude_ft(route, aircraft, state.altitude_ft), route.end_altitude_ft
    altitudes_ft = [state.altitude_ft, *route.list_altitudes_ft(), *filter(None, other_altitudes_ft)]
    speeds = [point.speed for point in route.waypoints if point.speed]
    speed_kt = max([held.value, *(speed.value for speed in speeds if speed.kind == "kt")])
    machs = [speed.value for speed in speeds if speed.kind == "mach"]
    is_level = max(altitudes_ft) - min(altitudes_ft) < _MIN_LEVEL_CHANGE_FT
    if machs:
        return Speed("mach", max(machs), max(speed_kt, get_default_changeover_kt(aircraft)))
    if is_level or max(altitudes_ft) < SPEED_LIMIT_ALTITUDE_FT:
        return Speed("kt", speed_kt)
    if state.altitude_ft < SPEED_LIMIT_ALTITUDE_FT:
        speed_kt = max(speed_kt, aircraft.cruise.speed_kt)
    mach = max(get_cruise_speed(aircraft).value, state.mach)
    # Near its cruise altitude a slower aircraft's Mach number would take knots away for no reason.
    is_compressible = mach > 0.5
    return Speed("mach", mach if is_compressible else aircraft.limits.mmo, speed_kt)


@lru_cache(maxsize=2)
def build_route_track(route: Route, ends: RouteEnds) -> Track:
    """Return the track, with only the constraints after `ends.start_nm`."""
    constraints = route.list_constraints(ends.start_nm)
    positions = [point.position for point in route.waypoints]
    return Track(positions, ends.start_altitude_ft, ends.end_altitude_ft, constraints)


def list_route_levels(
    route: Route, start: StartPoint, aircraft: Aircraft
) -> tuple[RouteEnds, tuple[Level, ...]]:
    """Return the levels from `start` on. With no cruise level, each altitude holds until the next."""
    cruise_ft, level_ft = select_cruise_altitude_ft(route, aircraft, start.altitude_ft), start.altitude_ft
    passed_count = sum(distance_nm <= start.distance_nm for distance_nm in route.distances_nm[:-1])
    for point in route.waypoints[:passed_count]:
        cruise_ft, level_ft = point.level_ft or cruise_ft, point.altitude_ft or level_ft
    ends = RouteEnds(start.distance_nm, level_ft, -inf)
    corridor = Corridor(build_route_track(route, ends), start)
    levels: list[Level] = []
    start_nm = start.distance_nm
    for distance_nm, point in list(zip(route.distances_nm, route.waypoints, strict=True))[passed_count:]:
        level_ft = min(cruise_ft or level_ft, aircraft.limits.ceiling_ft)
        level_ft = corridor.get_window(start_nm + 1e-3).clamp_altitude_ft(level_ft)
        if not levels or level_ft != levels[-1].altitude_ft:
            levels.append(Level(start_nm, level_ft))
        start_nm, cruise_ft = distance_nm, point.level_ft or cruise_ft
        level_ft = clamp(level_ft, *point.altitude_range_ft)
    end_ft = clamp(route.end_altitude_ft or level_ft, *route.waypoints[-1].altitude_range_ft)
    return ends._replace(end_altitude_ft=end_ft), tuple(levels)


def build_strategy(levels: Iterable[Level], schedule: SpeedSchedule) -> Strategy:
    """Return the strategy that flies `levels` at `schedule` in every phase."""

    def compute_mach(altitude_ft: float) -> float:
        return min(schedule.mach, mach_from_ias(schedule.ias_kt, compute_pressure_ratio(altitude_ft)))

    cruise = tuple(CruiseSegment(*level, compute_mach(level.altitude_ft)) for level in levels)
    return Strategy(schedule, cruise, schedule)
