"""A flight plan: a route, its weather, the chosen strategy and its prediction, stored as JSON."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError

from sild.errors import InputError, build_validation_error
from sild.files import parse_json, read_text
from sild.flight.aircraft import Aircraft, StrictModel
from sild.flight.weather import Weather
from sild.navigation.airports import TERMINAL_HEIGHT_FT
from sild.navigation.route import Route, Waypoint
from sild.performance.model import MAX_ALTITUDE_FT
from sild.performance.planning.strategy import (
    NO_FIXED_CHOICES,
    CruiseSegment,
    FixedChoices,
    SpeedSchedule,
    StartPoint,
    Strategy,
)
from sild.performance.planning.track import Track
from sild.performance.planning.trajectory import Trajectory, TrajectoryPoint

FORMAT = 1
MAX_PLAN_BYTES = 16 << 20
MAX_PLAN_VALUES = 200_000
SIGNATURE = b'"kind":"plan"'  # at the start of a file that sild wrote
_KIND = "plan"
_KIND_PATTERN = re.compile(rb'"kind"\s*:\s*"plan"')
_HEAD_BYTES = 1 << 16  # `kind` is among the first keys, even if a tool has sorted them


def _get_terminal_altitude_ft(waypoint: Waypoint, airport_altitude_ft: float | None) -> float:
    if waypoint.altitude_ft is not None:
        return waypoint.altitude_ft
    min_ft, max_ft = waypoint.altitude_range_ft
    return min(max(airport_altitude_ft or TERMINAL_HEIGHT_FT, min_ft), max_ft)


def build_track(route: Route) -> Track:
    """Build the track. Each end is at its waypoint's altitude, or else 1,500 ft over its airport."""
    return Track(
        [waypoint.position for waypoint in route.waypoints],
        _get_terminal_altitude_ft(route.waypoints[0], route.start_altitude_ft),
        _get_terminal_altitude_ft(route.waypoints[-1], route.end_altitude_ft),
        route.list_constraints(0.0),
        max(route.start_altitude_ft or 0.0, route.end_altitude_ft or 0.0, TERMINAL_HEIGHT_FT),
    )


class _StoredPlan(StrictModel):
    """The file's fields."""

    kind: Literal["plan"]
    format: Literal[1]
    aircraft: str = Field(max_length=40)
    cost_index: float
    required_time_s: PositiveFloat | None = None
    fuel_lb: NonNegativeFloat | None = None
    start: StartPoint
    strategy: Strategy
    fixed: FixedChoices = NO_FIXED_CHOICES
    route: dict[str, Any]
    trajectory: Trajectory
    weather: dict[str, Any]

    def find_invalid_value(self) -> str | None:
        """Return the requirement that a value violates, if any."""
        climb, cruise, descent = self.strategy
        starts_nm = [segment.start_nm for segment in cruise]
        distances_nm = [point.distance_nm for point in self.trajectory.points]
        schedules = [item for item in (climb, descent, *self.fixed) if isinstance(item, SpeedSchedule)]
        points: list[CruiseSegment | TrajectoryPoint] = [*cruise, *self.trajectory.points]
        machs = [point.mach for point in points] + [schedule.mach for schedule in schedules]
        speeds_kt = [self.start.ias_kt, *(schedule.ias_kt for schedule in schedules)]
        altitudes_ft = [self.start.altitude_ft, *(point.altitude_ft for point in points)]
        altitudes_ft += (level.altitude_ft for level in self.fixed.levels or ())
        requirements = {
            "strategy.cruise needs segments in order of start_nm": starts_nm
            and starts_nm == sorted(starts_nm),
            "trajectory.points needs points in order of distance_nm": distances_nm
            and all(first <= second for first, second in pairwise(distances_nm)),
            "each mach must be between 0.01 and 1": all(0.01 < mach < 1 for mach in machs),
            "each ias_kt must be from 1 to 1000": all(1 <= speed_kt <= 1000 for speed_kt in speeds_kt),
            f"each altitude_ft must be from -2,000 to {MAX_ALTITUDE_FT:,.0f}": all(
                -2000 <= altitude_ft <= MAX_ALTITUDE_FT for altitude_ft in altitudes_ft
            ),
            "start.weight_lb must be positive": self.start.weight_lb > 0,
        }
        return next((text for text, is_met in requirements.items() if not is_met), None)


def _to_json_value(value: Any) -> Any:
    """Convert named tuples to objects, recursively."""
    if hasattr(value, "_asdict"):
        return {name: _to_json_value(item) for name, item in value._asdict().items()}
    return list(map(_to_json_value, value)) if isinstance(value, tuple) else value


@dataclass(frozen=True)
class FlightPlan:
    """`fuel_lb` is on board at `start`. `fixed` holds the choices that a remade plan must keep."""

    aircraft_name: str
    route: Route
    weather: Weather
    start: StartPoint
    strategy: Strategy
    trajectory: Trajectory
    cost_index: float
    required_time_s: float | None = None  # from the start of the flight to the route's end
    fuel_lb: float | None = None
    fixed: FixedChoices = NO_FIXED_CHOICES

    @cached_property
    def track(self) -> Track:
        return build_track(self.route)

    def check_aircraft(self, aircraft: Aircraft) -> None:
        """Raise InputError if it is for another aircraft."""
        if self.aircraft_name != aircraft.name:
            raise InputError(
                f"the plan is for aircraft {self.aircraft_name!r}, not {aircraft.name!r}; "
                "give that aircraft with --aircraft, or plan again for this one"
            )

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values."""
        return {
            "kind": _KIND,
            "format": FORMAT,
            "aircraft": self.aircraft_name,
            "cost_index": self.cost_index,
            "required_time_s": self.required_time_s,
            "fuel_lb": self.fuel_lb,
            "start": _to_json_value(self.start),
            "strategy": _to_json_value(self.strategy),
            "fixed": _to_json_value(self.fixed),
            "route": self.route.to_record(),
            "trajectory": _to_json_value(self.trajectory),
            "weather": self.weather.to_dict(),
        }

    @classmethod
    def from_dict(cls, fields: Any, source: str = "plan") -> Self:
        """Invert `to_dict`. `source` starts the message of an InputError."""
        if not (isinstance(fields, Mapping) and fields.get("kind") == _KIND):
            raise InputError(f"{source} is not a plan; give the file that `sild plan --out` wrote")
        if isinstance(version := fields.get("format"), int) and version > FORMAT:
            raise InputError(
                f"{source} has format {version}, and this sild reads up to {FORMAT}; upgrade sild"
            )
        try:
            stored = _StoredPlan.model_validate(fields)
            route, weather = Route.from_record(stored.route), Weather.from_dict(stored.weather)
        except ValidationError as error:
            raise build_validation_error(source, error) from None
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{source}: the route is malformed: {error!r:.80}") from None
        if requirement := stored.find_invalid_value():
            raise InputError(f"{source}: {requirement}")
        return cls(
            stored.aircraft,
            route,
            weather,
            stored.start,
            stored.strategy,
            stored.trajectory,
            stored.cost_index,
            stored.required_time_s,
            stored.fuel_lb,
            stored.fixed,
        )


def is_plan_file(path: Path | str) -> bool:
    """Return whether `path` is a readable file that declares itself a plan. It does not parse the file."""
    if not Path(path).is_file():
        return False
    try:
        with Path(path).open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False
    return bool(_KIND_PATTERN.search(head.replace(b"\0", b"")))  # so that UTF-16 is rejected as a plan


def load_plan(given: Path | str | FlightPlan) -> FlightPlan:
    """Read a file that `sild plan` wrote."""
    if isinstance(given, FlightPlan):
        return given
    text, source = read_text(given, "plan", MAX_PLAN_BYTES), f"plan {given}"
    if sum(map(text.count, ",[{")) > MAX_PLAN_VALUES:
        raise InputError(f"{source} has more values than the limit of {MAX_PLAN_VALUES:,}")
    return FlightPlan.from_dict(parse_json(text, source), source)
