"""What the route parsers share: numbers, airports, altitudes and the collection of warnings."""

from collections import defaultdict
from math import isfinite, nan
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sild.errors import InputError
from sild.flight.geodesy import Position
from sild.flight.units import Speed
from sild.navigation.airports import find_airport, is_at_airport
from sild.navigation.route import MAX_WAYPOINTS, MIN_ALTITUDE_FT, Route, Waypoint
from sild.navigation.route_altitudes import (
    compute_terminal_altitude_ft,
    convert_predictions,
    has_computed_points,
)

IGNORED_DATA = "ignored parts of the plan"
SKIPPED_PROCEDURES = "skipped procedures, which need a navigation database"
_LOW_ALTITUDES = f"ignored altitudes less than {MIN_ALTITUDE_FT:g} ft above sea level or a nearby airport"


def parse_number(text: str | None, context: str) -> float:
    """Parse a finite number. `context` starts the error message."""
    try:
        value = float(text or "")
    except ValueError:
        value = nan
    if not isfinite(value):
        raise InputError(f"{context} {text!r:.40} is not a number; write it like 12.5")
    return value


def to_optional_altitude_ft(altitude_ft: float) -> float | None:
    """Flight planners write 0 or -9999 for an absent altitude."""
    return altitude_ft if altitude_ft >= MIN_ALTITUDE_FT else None


class PointLimits(NamedTuple):
    """A waypoint's constraints other than an altitude to cross at."""

    min_altitude_ft: float | None = None
    max_altitude_ft: float | None = None
    speed: Speed | None = None


def to_speed(value: float, context: str) -> Speed | None:
    """Below 1 it is a Mach number. Flight planners write 0 or -1 for no speed."""
    if value > 1000:
        raise InputError(f"{context} {value:g} must be at most 1,000 kt")
    return Speed("mach" if value < 1 else "kt", value) if value > 0 else None


class RoutePoint(NamedTuple):
    """A waypoint as its file gives it. Without a `position`, `name` must be an airport's ICAO code."""

    name: str
    position: Position | None
    altitude_ft: float | None = None
    runway_airport: str = ""  # if the point is a runway, its airport's ICAO code
    limits: PointLimits = PointLimits()
    predicted_altitude_ft: float | None = None  # computed by a planner, for its own aircraft


class RouteBuilder:
    """Collects one file's points and warnings."""

    def __init__(self, path: Path) -> None:
        self.source = f"route {path}"
        self.points: list[RoutePoint] = []
        self.departure_code = ""  # ICAO codes from the file's header
        self.destination_code = ""
        self.cruise_altitude_ft: float | None = None
        self.airport_positions: dict[str, Position] = {}  # by code; they override the database
        self.elevations_ft: dict[Position, float] = {}  # of airports
        self.may_have_predictions = True
        self._route_name = path.name
        self._subjects_by_problem: dict[str, list[str]] = defaultdict(list)

    def add_warning(self, problem: str, subject: str) -> None:
        """Subjects are grouped by `problem`, which bounds the number of warnings."""
        self._subjects_by_problem[problem].append(subject[:64] or "(unnamed)")

    def add_procedure_warning(self, name: str) -> None:
        """Report a procedure whose fixes the file may list. An empty `name` is ignored."""
        if name:
            self.add_warning("procedures are flown only through the waypoints that the file lists", name)

    def format_context(self, name: str, number: int) -> str:
        """Return the start of an error message about a waypoint."""
        return f"{self.source}, waypoint {name or number!s:.40}:"

    def check_point_count(self, point_count: int) -> None:
        """Raise InputError if `point_count` exceeds the limit."""
        if point_count > MAX_WAYPOINTS:
            raise InputError(f"{self.source} has {point_count:,} waypoints; the limit is {MAX_WAYPOINTS:,}")

    def select_route(self, root: Element, route_tag: str, point_tag: str) -> list[Element]:
        """Return the points of the first non-empty route in `root`, and report the other routes."""
        routes = [points for route in root.iterfind(route_tag) if (points := route.findall(point_tag))]
        if len(routes) > 1:
            self.add_warning(IGNORED_DATA, f"all but the first of {len(routes):,} routes")
        return routes[0] if routes else []

    def parse_altitude_ft(
        self, text: str | None, name: str, context: str, units_per_ft: float = 1.0
    ) -> float | None:
        """Parse the optional altitude of waypoint `name`, and report one that is too low to fly."""
        altitude_ft = parse_number(text or "0", context) / units_per_ft
        if 0 < altitude_ft < MIN_ALTITUDE_FT:
            self.add_warning(_LOW_ALTITUDES, name)
        return to_optional_altitude_ft(altitude_ft)

    def set_cruise_altitude(self, text: str | None, field_name: str) -> None:
        """Parse the optional cruise altitude, in feet."""
        self.cruise_altitude_ft = self.parse_altitude_ft(text, field_name, f"{self.source}: {field_name}")

    def build_route(self) -> Route:
        """Resolve the airports and validate the route."""
        self.check_point_count(len(self.points))
        waypoints, predictions_ft = self._resolve_waypoints()
        waypoints = [self._remove_ground_altitude(waypoint) for waypoint in waypoints]
        if self.may_have_predictions and has_computed_points(waypoints) and not any(predictions_ft):
            predictions_ft = [point.altitude_ft for point in waypoints]
            waypoints = [point._replace(altitude_ft=None) for point in waypoints]
        waypoints, cruise_ft = convert_predictions(waypoints, predictions_ft, self.cruise_altitude_ft)
        cruise_ft = self._get_cruise_altitude_ft(waypoints, cruise_ft)
        start_ft = end_ft = None
        if waypoints:
            codes = {
                self.departure_code,
                self.destination_code,
                *(point.runway_airport for point in self.points),
            }
            origin_ft, destination_ft = (
                self._find_elevation_ft(waypoints[index], *sorted(codes)) for index in (0, -1)
            )
            start_ft = compute_terminal_altitude_ft(waypoints, origin_ft, cruise_ft)
            end_ft = compute_terminal_altitude_ft(waypoints[::-1], destination_ft, cruise_ft)
        warnings = (
            f"{problem}: {', '.join(dict.fromkeys(subjects))}"
            for problem, subjects in self._subjects_by_problem.items()
        )
        return Route(
            self._route_name,
            waypoints,
            warnings,
            cruise_altitude_ft=cruise_ft,
            start_altitude_ft=start_ft,
            end_altitude_ft=end_ft,
        )

    def _resolve_waypoints(self) -> tuple[list[Waypoint], list[float | None]]:
        """Return the waypoints, and the predicted altitude at each."""
        unlisted = {}  # the header's airports that no point refers to, by the index of their end of the route
        for index, code, points in (
            (0, self.departure_code, self.points[:-1] or self.points),
            (-1, self.destination_code, self.points[1:]),
        ):
            if code and not any(code in (point.name, point.runway_airport) for point in points):
                unlisted[index] = code
        codes = [point.name for point in self.points if point.position is None]
        unresolved_codes = frozenset([*codes, *unlisted.values()]).difference(self.airport_positions)
        airports = {code: airport.position for code in unresolved_codes if (airport := find_airport(code))}
        airports |= self.airport_positions
        waypoints, predictions_ft = [], []
        for point in self.points:
            if position := point.position or airports.get(point.name):
                waypoints.append(Waypoint(*position, point.altitude_ft, point.name, **point.limits._asdict()))
                predictions_ft.append(point.predicted_altitude_ft)
            elif point.runway_airport:
                self.add_warning("skipped unknown airports", point.name)
            else:
                raise InputError(
                    f"{self.source}, waypoint {point.name or '(unnamed)':.40}: it has no coordinates and "
                    "is not a known airport's ICAO code; add its lat and lon, or remove it"
                )
        for index, code in unlisted.items():
            if code not in airports:
                self.add_warning("skipped unknown airports", code)
            elif not (waypoints and is_at_airport(waypoints[index].position, airports[code])):
                waypoints.insert(len(waypoints) if index else 0, Waypoint(*airports[code], None, code))
                predictions_ft.insert(len(predictions_ft) if index else 0, None)
        return waypoints, predictions_ft

    def _remove_ground_altitude(self, waypoint: Waypoint) -> Waypoint:
        """sild does not land, so it must not follow a profile down to a runway."""
        altitude_ft = waypoint.altitude_ft
        if altitude_ft is not None and any(
            altitude_ft < elevation_ft + MIN_ALTITUDE_FT and is_at_airport(waypoint.position, airport)
            for airport, elevation_ft in self.elevations_ft.items()
        ):
            self.add_warning(_LOW_ALTITUDES, waypoint.name)
            return waypoint._replace(altitude_ft=None)
        return waypoint

    def _get_cruise_altitude_ft(self, waypoints: list[Waypoint], cruise_ft: float | None) -> float | None:
        """Return None if the waypoints' own altitudes decide the level."""
        if cruise_ft is None or any(point.altitude_range_ft[0] >= cruise_ft for point in waypoints):
            return None
        if all(point.altitude_ft for point in waypoints[1:-1] or waypoints):
            problem = "the waypoints' altitudes are flown, and none reaches the cruise altitude"
            self.add_warning(problem, f"{cruise_ft:,.0f} ft")
            return None
        return cruise_ft

    def _find_elevation_ft(self, waypoint: Waypoint, *codes: str) -> float | None:
        """Return that of the airport at `waypoint`, if there is one. Many planners write 0 for unknown."""
        stated_ft = next(
            (
                feet
                for airport, feet in self.elevations_ft.items()
                if is_at_airport(waypoint.position, airport)
            ),
            None,
        )
        for airport in map(find_airport, () if stated_ft else (waypoint.name, *codes)):
            if airport and is_at_airport(waypoint.position, airport.position):
                return airport.elevation_ft
        return stated_ft
