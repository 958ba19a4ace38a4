"""Converting a gain schedule to and from a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sild.control.schedule import Schedule, format_schedule
from sild.control.schedule_table import (
    CONDITION_ENTRY,
    GAIN_ENTRY,
    MAX_ENTRIES,
    PARAMETER_COLUMN,
    ScheduleOutput,
)
from sild.errors import InputError, build_validation_error
from sild.flight.aircraft import DEFAULT_AIRCRAFT, Aircraft, list_shipped_aircraft, load_aircraft
from sild.flight.condition import FlightCondition
from sild.navigation.route import MIN_ALTITUDE_FT
from sild.record.outputs import check_output
from sild.studies.condition_columns import CONDITION_COLUMNS, GAIN_COLUMNS, SPEED_COLUMNS
from sild.studies.results import save_bytes
from sild.studies.schedules import describe_schedule, list_entries, load_schedule_aircraft, open_schedule
from sild.tables import Column, Dialect, Limits, Rows

_COLUMNS = [*CONDITION_COLUMNS, *(replace(column, required=True) for column in GAIN_COLUMNS), *SPEED_COLUMNS]
_TABLE_LIMITS = Limits(16 << 20, MAX_ENTRIES, cells=10_000_000)


def read_entries(
    path: Path, role: str, columns: list[Column], max_rows: int, ignore_columns: Sequence[str] = ()
) -> Rows:
    """Read a table's rows as validated entries. A row with no wind is in calm air."""
    from sild.studies.condition_table import read_condition_table

    limits = replace(_TABLE_LIMITS, rows=max_rows)
    table = read_condition_table(path, role, columns, limits, ignore_columns)
    rows = table.frame.to_dicts()
    entries = []
    lines: dict[tuple[Any, ...], int] = {}
    has_speeds = any(row.get("speed_kt") is not None for row in rows)
    for row in rows:
        location = f"{role} {path}, line {row['line']}"
        values = {name: value for name, value in row.items() if value is not None and name != "line"}
        calm = {} if values.get("wind_kt") else {"wind_kt": 0.0, "wind_angle_deg": 0.0}
        named = {name: values.pop(name) for name in list(values) if "." in name}
        has_gains = not values.keys().isdisjoint(ScheduleOutput._fields)
        try:
            validator = GAIN_ENTRY if has_gains else CONDITION_ENTRY
            entry: dict[str, Any] = dict(validator.validate_python(calm | values)) | named
        except ValidationError as error:
            raise build_validation_error(location, error) from None
        if has_speeds and has_gains and "speed_kt" not in entry:
            raise InputError(f"{location}: speed_kt is empty; give it on every line or on none")
        # Two lines may share a condition if they are for different controllers.
        condition = (*(entry[name] for name in FlightCondition._fields), has_gains, *named)
        if condition in lines:
            raise InputError(f"{location} has the same condition as line {lines[condition]}; keep one")
        lines[condition] = row["line"]
        entries.append(entry)
    return Rows(entries, table.ignored_columns, table.layout)


def _check_units(schedule: Schedule, aircraft: Aircraft | None, source: str) -> None:
    """Reject an axis in flight levels, tonnes or kilograms: every look-up would clamp to its last entry."""
    min_weight_lb = aircraft.limits.empty_weight_lb if aircraft else 0.0
    axes = {
        "altitude_ft": (MIN_ALTITUDE_FT, "flight_level"),
        "weight_lb": (min_weight_lb, "weight_kg or weight_t"),
    }
    for name, (minimum, alternatives) in axes.items():
        low, high = schedule.ranges[name]
        if low < high < minimum:
            raise InputError(
                f"{source}: {name} runs from {low:g} to {high:g}, and the aircraft flies from {minimum:,g}; "
                f"correct the numbers, or name the column {alternatives}"
            )


def _find_columns(table: Path, ignore_columns: Sequence[str]) -> list[Column]:
    """A table with a heading like `lqr.scales[0]` needs no kp, ki and kd."""
    from sild.tables.formats import read_layout

    dialect = Dialect(ignore_columns=tuple(ignore_columns))
    layout = read_layout(table, "schedule table", _COLUMNS, dialect, _TABLE_LIMITS)
    headings = dict.fromkeys(layout.headings[index] for index in layout.unmatched_indices)
    named = [
        Column(name, is_exact=True)
        for name in headings
        if PARAMETER_COLUMN.fullmatch(name) and name not in ignore_columns
    ]
    return [*CONDITION_COLUMNS, *GAIN_COLUMNS, *SPEED_COLUMNS, *named] if named else _COLUMNS


def import_schedule(
    table: Path | str,
    out: Path | str,
    *,
    aircraft: str | None = None,
    like: str | None = None,
    ignore_columns: Sequence[str] = (),
    force: bool = False,
) -> dict[str, Any]:
    """Convert a table of entries to a schedule. `like` names one whose aircraft and fuel model to keep."""
    table, out = Path(table), Path(out)
    header: dict[str, Any] = {"source": {"imported": table.name}}
    name, profile = DEFAULT_AIRCRAFT, None
    if like and (original := open_schedule(like)):
        header["fuel"] = original.header.fuel and original.header.fuel.model_dump()
        name = original.header.aircraft
        if aircraft or name in list_shipped_aircraft():
            profile = load_schedule_aircraft(original, aircraft)
    else:
        profile = load_aircraft(aircraft or name)
        name = profile.name
    entries = read_entries(
        table, "schedule table", _find_columns(table, ignore_columns), MAX_ENTRIES, ignore_columns
    )
    schedule = Schedule(format_schedule({"aircraft": name, **header}, entries), str(out))
    _check_units(schedule, profile, f"schedule table {table}")
    save_bytes(out, schedule.text.encode(), force, [table])
    return describe_schedule(schedule) | {"ignored_columns": entries.ignored_columns}


def export_schedule(
    name_or_path: str | Path | None, out: Path | str, *, force: bool = False
) -> dict[str, Any]:
    """Write the entries as a header row and numbers, for a spreadsheet or MATLAB's `readtable`."""
    import polars as pl

    from sild.tables.writer import write_table

    schedule, out = open_schedule(name_or_path), Path(out)
    check_output(out, [name_or_path], force)
    entries = list_entries(schedule)
    write_table(pl.DataFrame(entries, infer_schema_length=None), out)
    return {"file": out, "entries": len(entries)}
