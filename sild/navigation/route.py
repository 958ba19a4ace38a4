"""A route: waypoints joined by geodesics."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from math import inf, isfinite
from typing import Any, NamedTuple, Self

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.geodesy import Leg, Position, Span, compute_span
from sild.flight.units import M_PER_NM, Speed, parse_speed
from sild.paths import SHIPPED_DIRECTORY
from sild.performance.planning.track import Constraint

SHIPPED_ROUTES = SHIPPED_DIRECTORY / "config" / "routes"
MAX_WAYPOINTS = 1000
MIN_ALTITUDE_FT = 500.0
_MAX_LEG_LENGTH_M = 19_000_000.0  # near the antipode, the shortest geodesic is ill-conditioned
_MIN_LEG_LENGTH_M = 1.0
_MAX_NAME_LENGTH = 64
_CONSTRAINT_FIELDS = ("altitude_ft", "min_altitude_ft", "max_altitude_ft", "speed", "level_ft")
_ALTITUDE_ATTRIBUTES = ("cruise_altitude_ft", "start_altitude_ft", "end_altitude_ft")


class Waypoint(NamedTuple):
    """A position, with optional constraints."""

    lat_deg: float
    lon_deg: float
    altitude_ft: float | None = None  # cross at it
    name: str = ""
    min_altitude_ft: float | None = None  # cross at or above it
    max_altitude_ft: float | None = None  # cross at or below it
    speed: Speed | None = None  # cross at or below it; knots or Mach
    level_ft: float | None = None  # the cruise level from here on, which is no constraint

    @property
    def position(self) -> Position:
        return self.lat_deg, self.lon_deg

    @property
    def altitude_range_ft(self) -> tuple[float, float]:
        """The lowest and highest altitudes that meet its constraints. An open end is infinite."""
        if self.altitude_ft is not None:
            return self.altitude_ft, self.altitude_ft
        return self.min_altitude_ft or -inf, inf if self.max_altitude_ft is None else self.max_altitude_ft

    def list_altitudes_ft(self) -> list[float]:
        """Return those of the minimum, "at" and maximum altitudes that are set, in that order."""
        altitudes_ft = self.min_altitude_ft, self.altitude_ft, self.max_altitude_ft
        return [altitude_ft for altitude_ft in altitudes_ft if altitude_ft is not None]

    def describe(self) -> dict[str, Any]:
        """Return it as JSON values. Of the fields after `name`, only those that are set."""
        fields = self._asdict() | {"speed": self.speed and str(self.speed)}
        return {name: value for name, value in fields.items() if value is not None or name == "altitude_ft"}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Deserialize the result of `describe`."""
        speed = record.get("speed")
        return cls(**{**record, "speed": speed and parse_speed(speed)})


class Route:
    """`spans[n]` joins `waypoints[n]` to the next. A waypoint that repeats the previous one is merged.

    `warnings` names each part of the route's file that is not flown as written.
    `cruise_altitude_ft` is the level that its author chose. `start_altitude_ft` and `end_altitude_ft` are
    1,500 ft over the airports at its ends, if there are any. None of the three is a constraint.
    """

    def __init__(
        self,
        name: str,
        waypoints: Iterable[Waypoint],
        warnings: Iterable[str] = (),
        *,
        cruise_altitude_ft: float | None = None,
        start_altitude_ft: float | None = None,
        end_altitude_ft: float | None = None,
    ) -> None:
        self.name = name
        self.cruise_altitude_ft = cruise_altitude_ft
        self.start_altitude_ft, self.end_altitude_ft = start_altitude_ft, end_altitude_ft
        self.warnings = list(warnings)
        points = list(waypoints)
        if len(points) > MAX_WAYPOINTS:
            raise InputError(f"route {name} has {len(points):,} waypoints; the limit is {MAX_WAYPOINTS:,}")
        self.waypoints: list[Waypoint] = []
        self.spans: list[Span] = []
        merged_names = []
        for number, point in enumerate(points, 1):
            name = point.name[:_MAX_NAME_LENGTH] or f"WP{number}"
            previous = self._append_waypoint(point._replace(name=name))
            if previous is not None:
                has_two_altitudes = len({previous.altitude_ft, point.altitude_ft} - {None}) > 1
                if has_two_altitudes or (point.name and name != previous.name):
                    merged_names.append(name)
        if merged_names:
            names = ", ".join(merged_names)
            self.warnings.append(f"merged waypoints at the same position as the previous one: {names}")
        if not self.spans:
            raise InputError(f"route {name} needs at least two waypoints at different positions")
        self.length_m = sum(span.length_m for span in self.spans)
        self.distances_nm = list(accumulate((span.length_m / M_PER_NM for span in self.spans), initial=0.0))

    def _append_waypoint(self, point: Waypoint) -> Waypoint | None:
        """Validate and append `point`. If it is merged instead, return the waypoint that it repeats."""
        context = f"route {self.name}, waypoint {point.name}"
        if not abs(point.lat_deg) <= 90:
            raise InputError(f"{context}: lat {point.lat_deg:g} must be from -90 to 90; is it the longitude?")
        if not -180 <= point.lon_deg <= 360:
            raise InputError(f"{context}: lon {point.lon_deg:g} must be from -180 to 180, in decimal degrees")
        for altitude_ft in point.list_altitudes_ft():
            if not isfinite(altitude_ft):
                raise InputError(f"{context}: altitude {altitude_ft} must be a number of feet")
        if point.list_altitudes_ft() != sorted(point.list_altitudes_ft()):
            raise InputError(f"{context}: min_altitude_ft, altitude_ft and max_altitude_ft must not decrease")
        if point.lon_deg > 180:
            point = point._replace(lon_deg=point.lon_deg - 360)
        if self.waypoints:
            previous = self.waypoints[-1]
            span = compute_span(previous.position, point.position)
            if span.length_m > _MAX_LEG_LENGTH_M:
                raise InputError(
                    f"{context} is over {_MAX_LEG_LENGTH_M / 1000:,.0f} km from {previous.name}; "
                    "add a waypoint between them"
                )
            if span.length_m < _MIN_LEG_LENGTH_M:
                constraints = {name: value for name in _CONSTRAINT_FIELDS if (value := getattr(point, name))}
                self.waypoints[-1] = previous._replace(**constraints)
                return previous
            self.spans.append(span)
        self.waypoints.append(point)
        return None

    def build_legs(self) -> list[Leg]:
        """Build new `Leg` objects. They are not shared, because each caches its last station."""
        endpoints = pairwise(point.position for point in self.waypoints)
        return [Leg(start, end, span) for (start, end), span in zip(endpoints, self.spans, strict=True)]

    @property
    def first_altitude_ft(self) -> float | None:
        """The altitude of the first waypoint that has one, or else the cruise altitude."""
        return next(iter(self.list_altitudes_ft()), None)

    def list_altitudes_ft(self) -> list[float]:
        """Return the altitudes of the constraints in order, then the cruise altitude."""
        altitudes_ft = [altitude_ft for point in self.waypoints for altitude_ft in point.list_altitudes_ft()]
        return [*altitudes_ft, self.cruise_altitude_ft] if self.cruise_altitude_ft else altitudes_ft

    def list_constraints(self, start_nm: float) -> list[Constraint]:
        """Return the constraints of the waypoints after `start_nm`."""
        return [
            Constraint(distance_nm, *point.altitude_range_ft, point.speed, point.name)
            for distance_nm, point in zip(self.distances_nm, self.waypoints, strict=True)
            if distance_nm > start_nm and (point.list_altitudes_ft() or point.speed)
        ]

    def check_aircraft(self, aircraft: Aircraft) -> None:
        """Raise InputError if a waypoint's altitude is outside the aircraft's range."""
        ceiling_ft = aircraft.limits.ceiling_ft
        for point in self.waypoints:
            low_ft, high_ft = point.altitude_range_ft
            if low_ft > ceiling_ft or high_ft < MIN_ALTITUDE_FT:
                altitude_ft = low_ft if low_ft > ceiling_ft else high_ft
                raise InputError(
                    f"route {self.name}, waypoint {point.name}: altitude {altitude_ft:,.0f} ft must be "
                    f"from {MIN_ALTITUDE_FT:g} to the ceiling, {ceiling_ft:,.0f} ft, or be left empty"
                )

    def describe(self) -> dict[str, Any]:
        """Return the summary that the `route` method responds with."""
        return {
            "name": self.name,
            "waypoints": len(self.waypoints),
            "distance_km": self.length_m / 1000,
            "first": self.waypoints[0].describe(),
            "last": self.waypoints[-1].describe(),
            "warnings": self.warnings,
        }

    def to_record(self) -> dict[str, Any]:
        """Serialize the route for a recording."""
        waypoints = [point.describe() for point in self.waypoints]
        altitudes_ft = {name: getattr(self, name) for name in _ALTITUDE_ATTRIBUTES}
        return {"name": self.name, "waypoints": waypoints, "warnings": self.warnings, **altitudes_ft}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Deserialize the result of `to_record`."""
        waypoints = map(Waypoint.from_record, record["waypoints"])
        altitudes_ft = {name: record.get(name) for name in _ALTITUDE_ATTRIBUTES}
        return cls(record["name"], waypoints, record.get("warnings", ()), **altitudes_ft)
