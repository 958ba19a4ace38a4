"""The gain schedule: reading its file, and looking up a flight condition."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from math import isfinite, nan
from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import ValidationError

from sild.control.controller_info import ControllerInfo
from sild.control.parameters import flatten_values, replace_elements, validate_updates
from sild.control.registry import get_unique_name
from sild.control.schedule_parser import parse_schedule_json
from sild.control.schedule_table import MAX_ENTRIES, ScheduleOutput, TableBuilder
from sild.errors import InputError, build_validation_error
from sild.files import build_nesting_error, check_nesting, read_text, resolve_user_or_shipped
from sild.flight.aircraft import PROFILE_FILE, Aircraft, StrictModel
from sild.flight.condition import FlightCondition
from sild.paths import SHIPPED_DIRECTORY
from sild.performance.cruise import limit_speed_to_thrust
from sild.performance.migration import StoredPerformanceModel
from sild.performance.model import MAX_ALTITUDE_FT, PerformanceModel

SHIPPED_SCHEDULES = SHIPPED_DIRECTORY / "config" / "schedules"
FORMAT = 2  # format 1 has no named parameters
MAX_BYTES = 64 << 20
MAX_VALUES = 10 * MAX_ENTRIES
_BLOCK_CHARACTERS = 1 << 20


class Header(StrictModel):
    """The file's other fields."""

    format: Literal[1, 2]
    aircraft: str
    source: dict[str, Any] | str | None = None  # provenance
    fuel: StoredPerformanceModel | None = None


class Schedule:
    """Validated and immutable. `text` is the file, kept whole for the recording."""

    def __init__(self, text: str, origin: str) -> None:
        self.text, self.origin = text, origin
        self.digest = _compute_digest(text)
        self.header, builder = _parse_schedule(text, f"schedule {origin}")
        self.has_speeds, self._entry_count = builder.has_speeds, builder.entry_count
        for table in builder.tables.values():
            table.build_index()
        self.gains = builder.tables.get(None)  # the table of kp, ki, kd and speed_kt
        self.controllers = {name: table for name, table in builder.tables.items() if name}
        self.ranges = {
            axis: (
                min(table.ranges[axis][0] for table in builder.tables.values()),
                max(table.ranges[axis][1] for table in builder.tables.values()),
            )
            for axis in FlightCondition._fields
        }

    @property
    def performance_model(self) -> PerformanceModel | None:
        return self.header.fuel

    @property
    def conditions(self) -> list[FlightCondition]:
        """Those of the entries with the speed law's gains, in the order of `outputs`."""
        return self.gains.conditions if self.gains else []

    @property
    def outputs(self) -> list[ScheduleOutput]:
        return list(map(ScheduleOutput._make, self.gains.values if self.gains else ()))

    def get_cost_index(self) -> float:
        """Return the cost index that `optimize` recorded in the schedule, or 0."""
        source = self.header.source
        cost_index = source.get("cost_index", 0.0) if isinstance(source, dict) else 0.0
        if not (isinstance(cost_index, int | float) and isfinite(cost_index) and cost_index >= 0):
            raise InputError(
                f"schedule {self.origin}: source.cost_index = {cost_index!r:.40} must be a number from 0"
            )
        return float(cost_index)

    def check_aircraft(self, aircraft: Aircraft) -> None:
        """Raise InputError if it is for another aircraft."""
        if self.header.aircraft != aircraft.name:
            raise InputError(
                f"schedule {self.origin} is for aircraft {self.header.aircraft!r:.60}, "
                f"not {aircraft.name!r}; use one made for this aircraft"
            )

    def check_controller(self, info: ControllerInfo) -> None:
        """Raise InputError unless the controller declares each of its columns, and accepts their values."""
        ranges = self.controllers[get_unique_name(info)].value_ranges
        defaults = info.default_values
        elements = flatten_values(defaults)
        try:
            if unknown := ranges.keys() - elements.keys():
                raise InputError(f"it has no {min(unknown)}; it has {', '.join(elements) or 'none':.200}")
            for bounds in zip(*ranges.values(), strict=True):
                values = replace_elements(defaults, dict(zip(ranges, bounds, strict=True)))
                validate_updates(info.label, info.parameters, defaults, values)
        except InputError as error:
            raise InputError(f"schedule {self.origin} does not fit {info.label}: {error}") from None

    def look_up_parameters(self, condition: FlightCondition) -> dict[str, float]:
        """Interpolate the named parameters, by column: `lqr.scales[0]`."""
        return {
            f"{controller}.{name}": value
            for controller, table in self.controllers.items()
            for name, value in table.look_up(condition).items()
        }

    def look_up(self, condition: FlightCondition) -> ScheduleOutput:
        """Interpolate the entries. With a fuel model, the speed is limited to the available thrust."""
        if self.gains is None:
            return ScheduleOutput(nan, nan, nan, nan)
        kp, ki, kd, speed_kt = self.gains.interpolate(condition)
        if self.header.fuel and 0 < condition.altitude_ft < MAX_ALTITUDE_FT:
            with suppress(ArithmeticError, ValueError):  # coefficients edited by hand must not stop a flight
                speed_kt = limit_speed_to_thrust(self.header.fuel, condition, speed_kt)
        return ScheduleOutput(kp, ki, kd, speed_kt)

    def look_up_speed_kt(self, condition: FlightCondition) -> float:
        """Return the economy speed."""
        return self.look_up(condition).speed_kt

    def find_outside_axes(
        self, condition: FlightCondition, tolerance: float = 0.0, controllers: Iterable[str] = ()
    ) -> list[str]:
        """Return the axes on which `condition` is outside the entries of the gains or of `controllers`."""
        tables = filter(None, (self.gains, *(self.controllers[name] for name in controllers)))
        axes = {axis for table in tables for axis in table.find_outside_axes(condition, tolerance)}
        return [axis for axis in FlightCondition._fields if axis in axes]

    def describe(self) -> dict[str, Any]:
        """Return its fields in `status` and in events."""
        return {"file": self.origin, "digest": self.digest, "entries": self._entry_count}


def _compute_digest(text: str) -> str:
    """It encodes `text` in blocks, so that no single call holds the GIL for long."""
    digest = sha256()
    for start in range(0, len(text), _BLOCK_CHARACTERS):
        digest.update(text[start : start + _BLOCK_CHARACTERS].encode())
    return digest.hexdigest()[:12]


def _exceeds_max_values(text: str) -> bool:
    """Parsed, a file of tiny values would be forty times its size. Each value follows one of these marks."""
    starts = range(0, len(text), _BLOCK_CHARACTERS)
    counts = (text.count(mark, start, start + _BLOCK_CHARACTERS) for start in starts for mark in ",[{")
    return sum(counts) > MAX_VALUES


def _parse_schedule(text: str, source: str) -> tuple[Header, TableBuilder]:
    if _exceeds_max_values(text):
        raise InputError(f"{source} is past the limit of {MAX_ENTRIES:,} entries or {MAX_VALUES:,} values")
    with closing(TableBuilder(source)) as table:
        try:
            fields = parse_schedule_json(text, table.add_entry)
        except RecursionError:
            raise build_nesting_error(source) from None
        except ValueError as error:
            raise InputError(f"{source} is not complete JSON: {error}") from None
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise InputError(f"{source} has format {version}, and this sild reads up to {FORMAT}; upgrade sild")
    if not 1 <= table.entry_count <= MAX_ENTRIES:
        raise InputError(f'{source} needs an "entries" list with 1 to {MAX_ENTRIES:,} entries')
    check_nesting(fields, source)
    try:
        header = Header.model_validate(fields)
    except ValidationError as error:
        raise build_validation_error(source, error) from None
    if table.error:
        raise table.error
    if header.format == 1 and any(table.tables):
        raise InputError(f'{source} has named parameters, so it needs "format": 2')
    return header, table


def load_schedule(path: Path | str, aircraft: Aircraft | None = None) -> Schedule:
    """Load a file, or a shipped schedule by name."""
    path = resolve_user_or_shipped(path, SHIPPED_SCHEDULES, ".json")
    schedule = Schedule(read_text(path, "schedule", MAX_BYTES), str(path))
    if aircraft:
        schedule.check_aircraft(aircraft)
    return schedule


def find_default_schedule(aircraft: Aircraft) -> Path | None:
    """Return the aircraft directory's schedule.json, or else the schedule shipped for its name, or None."""
    own_paths = [aircraft.directory / "schedule.json"] if aircraft.file_name == PROFILE_FILE else []
    paths = [*own_paths, SHIPPED_SCHEDULES / f"{aircraft.name}.json"]
    return next((path for path in paths if path.exists()), None)


def format_schedule(header: dict[str, Any], entries: Sequence[Mapping[str, Any]]) -> str:
    """Return the file's text, with one entry per line, in the earliest format that can hold it."""
    version = FORMAT if any("." in name for entry in entries for name in entry) else 1
    fields = {name: value for name, value in header.items() if name != "format"}
    opening = orjson.dumps({"format": version, **fields}).decode().removesuffix("}")
    lines = ",\n".join(orjson.dumps(entry).decode() for entry in entries)
    return f'{opening},"entries":[\n{lines}\n]}}\n'


def load_schedule_or_default(aircraft: Aircraft, path: Path | None = None) -> Schedule | None:
    """Load `path`, or else the aircraft's default schedule, if there is one."""
    path = path or find_default_schedule(aircraft)
    return load_schedule(path, aircraft) if path else None
