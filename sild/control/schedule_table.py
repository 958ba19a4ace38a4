"""A schedule's entries, as one table for the speed law's gains and one for each named controller."""

import re
from collections import defaultdict
from functools import lru_cache
from math import isfinite, nan
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from sild.control.fallback import GAIN_RANGES
from sild.control.interpolation import Interpolator, Point, build_interpolator
from sild.control.packed_rows import PackedRows
from sild.control.parameters import flatten_value, to_parameter_value
from sild.errors import InputError, build_validation_error
from sild.flight.condition import FlightCondition

MAX_ENTRIES = 200_000
MAX_CONTROLLERS = 32
_SHARD_COUNT = 61
# A controller's name, and a parameter or one element of it: `lqr.scales[0]`.
PARAMETER_COLUMN = re.compile(r"([^\x00-\x1f,]{1,64})\.([^\W\d]\w{0,99}(?:\[\d{1,4}\]){0,2})")


class ScheduleOutput(NamedTuple):
    """The speed law's gains and the economy speed at one flight condition."""

    kp: float
    ki: float
    kd: float
    speed_kt: float  # NaN when the schedule gives no speeds


@with_config(ConfigDict(extra="forbid", strict=True))
class ConditionEntry(TypedDict):
    """The fields of every element of the file's `entries`."""

    altitude_ft: Annotated[float, Field(ge=-2000, le=100_000)]
    weight_lb: Annotated[float, Field(gt=0, le=2e6)]
    wind_kt: Annotated[float, Field(ge=0, le=300)]
    wind_angle_deg: Annotated[float, Field(ge=0, le=180)]


@with_config(ConfigDict(extra="forbid", strict=True))
class GainEntry(ConditionEntry):
    """An entry that has the speed law's gains."""

    kp: Annotated[float, Field(ge=0, le=GAIN_RANGES["kp"][1])]
    ki: Annotated[float, Field(ge=0, le=GAIN_RANGES["ki"][1])]
    kd: Annotated[float, Field(ge=0, le=GAIN_RANGES["kd"][1])]
    speed_kt: NotRequired[Annotated[float, Field(ge=20, le=1000)]]


CONDITION_ENTRY, GAIN_ENTRY = TypeAdapter(ConditionEntry), TypeAdapter(GainEntry)


class ScheduleTable:
    """Named values by flight condition. Rows are appended only while the file is parsed."""

    def __init__(self, columns: tuple[str, ...]) -> None:
        self.columns = columns
        self.points = PackedRows(len(FlightCondition._fields))
        self.values = PackedRows(len(columns))

    def build_index(self) -> None:
        """Prepare the look-up, after the last row."""
        self.interpolate: Interpolator = build_interpolator(self.points, self.values)
        self.ranges = dict(zip(FlightCondition._fields, self.points.compute_ranges(), strict=True))
        self.value_ranges = dict(zip(self.columns, self.values.compute_ranges(), strict=True))
        self.integer_columns = {
            name
            for index, name in enumerate(self.columns)
            if all(value.is_integer() for value in self.values.get_column(index))
        }

    @property
    def conditions(self) -> list[FlightCondition]:
        return list(map(FlightCondition._make, self.points))

    def look_up(self, condition: FlightCondition) -> dict[str, float]:
        """Return the interpolated value of each column."""
        return dict(zip(self.columns, self.interpolate(condition), strict=True))

    def find_outside_axes(self, condition: FlightCondition, tolerance: float = 0.0) -> list[str]:
        """Return the axes whose range is exceeded by `tolerance` of its span. A single value covers any."""
        return [
            name
            for (name, (low, high)), value in zip(self.ranges.items(), condition, strict=True)
            if high > low and not low - tolerance * (high - low) <= value <= high + tolerance * (high - low)
        ]


@lru_cache(1024)
def split_column(column: str) -> tuple[str, str]:
    """Split `lqr.scales[0]` into `lqr` and `scales[0]`. Raises ValueError for any other form."""
    if not (match := PARAMETER_COLUMN.fullmatch(column)):
        raise ValueError(f"{column!r:.80} must be written like CONTROLLER.PARAMETER or lqr.scales[0]")
    return match[1], match[2]


def group_by_controller(columns: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Return each controller's values by element. Raises ValueError unless all are finite numbers."""
    groups: dict[str, dict[str, float]] = {}
    for column, value in columns.items():
        controller, name = split_column(column)
        try:
            elements = dict(flatten_value(name, to_parameter_value(value)))
            is_valid = elements and all(map(isfinite, elements.values()))
        except TypeError, OverflowError:
            is_valid = False
        if not is_valid:
            raise ValueError(f"{column} = {value!r:.40} must be a finite number, or a list of them")
        groups.setdefault(controller, {}).update(elements)
    return groups


class TableBuilder:
    """Validates entries as they are parsed. The first `error` is deferred until the header is valid."""

    def __init__(self, source: str) -> None:
        self.tables: dict[str | None, ScheduleTable] = {}  # by controller; None has kp, ki, kd and the speed
        self.entry_count = 0
        self.has_speeds = False
        self.error: InputError | None = None
        self._source = source
        self._first_entry_numbers: dict[str | None, int] = {}
        # Sharded, since resizing or freeing one large dict would hold the GIL for a tick.
        self._entry_numbers: defaultdict[tuple[str | None, int], dict[Point, int]] = defaultdict(dict)

    def add_entry(self, raw: Any) -> None:
        """Add an element of the file's `entries` to each table whose values it has."""
        self.entry_count += 1
        if self.error is None and self.entry_count <= MAX_ENTRIES:
            try:
                self._append_entry(raw)
            except ValidationError as error:
                self.error = build_validation_error(f"{self._source}, entry {self.entry_count}", error)
            except InputError as error:
                self.error = error
            except ValueError as error:
                self.error = InputError(f"{self._source}, entry {self.entry_count}: {error}")

    def _append_entry(self, raw: Any) -> None:
        named = {key: raw.pop(key) for key in list(raw) if "." in key} if isinstance(raw, dict) else {}
        has_gains = not (named and raw.keys().isdisjoint(ScheduleOutput._fields))
        entry = (GAIN_ENTRY if has_gains else CONDITION_ENTRY).validator.validate_python(raw)
        point = entry["altitude_ft"], entry["weight_lb"], entry["wind_kt"], entry["wind_angle_deg"]
        if has_gains:
            if None not in self.tables:
                self.has_speeds = "speed_kt" in entry
            gains = {name: entry.get(name, nan) for name in ScheduleOutput._fields}
            self._append_row(None, point, gains)
            if ("speed_kt" in entry) != self.has_speeds:
                raise self._build_column_error(None, "speed_kt")
        for controller, values in group_by_controller(named).items():
            self._append_row(controller, point, values)

    def _append_row(self, controller: str | None, point: Point, values: dict[str, float]) -> None:
        number = self.entry_count
        if (table := self.tables.get(controller)) is None:
            if controller and len(self.tables.keys() - {None}) >= MAX_CONTROLLERS:
                raise InputError(f"{self._source} is past the limit of {MAX_CONTROLLERS} controllers")
            table = self.tables[controller] = ScheduleTable(tuple(values))
            self._first_entry_numbers[controller] = number
        shard = self._entry_numbers[controller, hash(point) % _SHARD_COUNT]
        if (earlier := shard.setdefault(point, number)) != number:
            raise InputError(f"{self._source}: entries {earlier} and {number} share a condition; keep one")
        if unshared := values.keys() ^ table.columns:
            raise self._build_column_error(controller, f"{controller}.{min(unshared)}")
        table.points.append_row(point)
        table.values.append_row([values[name] for name in table.columns])

    def _build_column_error(self, controller: str | None, column: str) -> InputError:
        first = self._first_entry_numbers[controller]
        return InputError(
            f"{self._source}: {column} is in one of entries {first} and {self.entry_count}; give it in all"
        )

    def close(self) -> None:
        """Free the index of conditions a shard at a time."""
        for shard in self._entry_numbers.values():
            shard.clear()
