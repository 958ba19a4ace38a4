"""Opening, describing and validating a gain schedule."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from sild.control.registry import ControllerRegistry
from sild.control.schedule import SHIPPED_SCHEDULES, Schedule, load_schedule
from sild.control.schedule_table import (
    ScheduleOutput,
    ScheduleTable,
)
from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT, Aircraft, list_shipped_aircraft, load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio
from sild.flight.condition import FlightCondition
from sild.flight.units import (
    parse_altitude_ft,
    parse_weight_lb,
    parse_wind,
    wrap_180,
)

_MAX_LISTED_ENTRIES = 5


def list_shipped_schedules() -> list[str]:
    """Return the names of the shipped schedules."""
    return sorted(path.stem for path in SHIPPED_SCHEDULES.glob("*.json"))


def open_schedule(name_or_path: str | Path | None) -> Schedule:
    """Load a file or a shipped schedule. None gives the default aircraft's."""
    return load_schedule(name_or_path or DEFAULT_AIRCRAFT)


def load_schedule_aircraft(schedule: Schedule, name_or_path: str | None) -> Aircraft:
    """Load the named aircraft, or else the schedule's own, and check that the schedule fits it."""
    if name_or_path is None and schedule.header.aircraft not in list_shipped_aircraft():
        raise InputError(
            f"schedule {schedule.origin} is for aircraft {schedule.header.aircraft!r:.60}, "
            "which is not shipped; give its profile with --aircraft"
        )
    aircraft = load_aircraft(name_or_path or schedule.header.aircraft)
    schedule.check_aircraft(aircraft)
    return aircraft


def _list_tables(
    schedule: Schedule, excluded_controllers: Sequence[str] = ()
) -> list[tuple[list[str], ScheduleTable]]:
    """Return each table with the names that its columns have in the file."""
    gains = (
        [(list(ScheduleOutput._fields[: 3 + schedule.has_speeds]), schedule.gains)] if schedule.gains else []
    )
    return gains + [
        ([f"{controller}.{name}" for name in table.columns], table)
        for controller, table in schedule.controllers.items()
        if controller not in excluded_controllers
    ]


def list_entries(schedule: Schedule, excluded_controllers: Sequence[str] = ()) -> list[dict[str, float]]:
    """Return the entries as they are written in a schedule file, one table after another."""
    return [
        condition._asdict() | dict(zip(columns, values, strict=False))
        for columns, table in _list_tables(schedule, excluded_controllers)
        for condition, values in zip(table.conditions, table.values, strict=True)
    ]


def compute_largest_steps(schedule: Schedule) -> dict[str, float]:
    """Return each column's largest change between two entries that are adjacent along one axis."""
    max_steps: dict[str, float] = {}
    for columns, table in _list_tables(schedule):
        max_steps |= dict.fromkeys(columns, 0.0)
        entries = sorted(zip(table.points, table.values, strict=True))
        for axis in range(len(FlightCondition._fields)):
            lines = defaultdict(list)
            for point, values in entries:
                lines[point[:axis] + point[axis + 1 :]].append(values)
            for first, second in (pair for line in lines.values() for pair in pairwise(line)):
                for index, name in enumerate(columns):
                    max_steps[name] = max(max_steps[name], round(abs(first[index] - second[index]), 9))
    return max_steps


def describe_schedule(schedule: Schedule) -> dict[str, Any]:
    """Return the schedule's summary, for a command's result."""
    source = schedule.header.source
    return {
        **schedule.describe(),
        "aircraft": schedule.header.aircraft,
        "source": {key: value for key, value in source.items() if key != "model"}
        if isinstance(source, dict)
        else source,
        "ranges": schedule.ranges,
        "has_speeds": schedule.has_speeds,
        "has_fuel_model": schedule.header.fuel is not None,
        "controllers": {name: table.columns for name, table in schedule.controllers.items()},
    }


def show_schedule(
    name_or_path: str | Path | None,
    *,
    altitude: str | None = None,
    weight: str | None = None,
    wind: str | None = None,
) -> dict[str, Any]:
    """Return the summary and entries. With a condition, the one entry is the look-up there."""
    schedule = open_schedule(name_or_path)
    if not (altitude or weight or wind):
        return describe_schedule(schedule) | {"entries": list_entries(schedule)}
    if not (altitude and weight):
        raise InputError("a look-up needs both --altitude and --weight; add the missing one")
    angle_deg, wind_kt = parse_wind(wind or "0/0")
    condition = FlightCondition(
        parse_altitude_ft(altitude), parse_weight_lb(weight), wind_kt, abs(wrap_180(angle_deg))
    )
    gains = schedule.look_up(condition)._asdict() if schedule.gains else {}
    entry = condition._asdict() | gains | schedule.look_up_parameters(condition)
    return describe_schedule(schedule) | {
        "outside": schedule.find_outside_axes(condition, controllers=schedule.controllers),
        "entries": [entry],
    }


def check_schedule(
    name_or_path: str | Path | None, aircraft: str | None = None, plugins: Sequence[Path | str] = ()
) -> dict[str, Any]:
    """Validate the schedule as the daemon does. `warnings` lists entries that load but would fly badly."""
    schedule = open_schedule(name_or_path)
    limits = load_schedule_aircraft(schedule, aircraft).limits
    entries_by_warning = defaultdict(list)
    for number, (condition, output) in enumerate(zip(schedule.conditions, schedule.outputs, strict=True), 1):
        min_speed_kt = limits.min_ias_kt(condition.weight_lb)
        max_speed_kt = limits.max_ias_kt(compute_pressure_ratio(condition.altitude_ft))
        checks = {
            "the speed is outside the aircraft's limits, and is clamped to them in flight": (
                output.speed_kt < min_speed_kt or output.speed_kt > max_speed_kt
            ),
            "the altitude or weight is beyond the aircraft's limits": (
                condition.altitude_ft > limits.ceiling_ft
                or not limits.empty_weight_lb <= condition.weight_lb <= limits.max_weight_lb
            ),
            "kp is 0, so nothing damps the speed": output.kp == 0,
        }
        for warning in filter(checks.__getitem__, checks):
            entries_by_warning[warning].append(number)
    warnings = [
        f"entries {', '.join(map(str, entry_numbers[:_MAX_LISTED_ENTRIES]))} "
        f"({len(entry_numbers)} in all): {warning}"
        for warning, entry_numbers in entries_by_warning.items()
    ]
    warnings += _check_controllers(schedule, plugins)
    return {
        "valid": True,
        **describe_schedule(schedule),
        "largest_steps": compute_largest_steps(schedule),
        "warnings": warnings,
    }


def _check_controllers(schedule: Schedule, plugins: Sequence[Path | str]) -> list[str]:
    """Raise InputError for parameters that do not fit. Return a warning for each unknown controller."""
    registry = ControllerRegistry(map(Path, plugins))
    warnings = []
    for name in schedule.controllers:
        try:
            info = registry.find_controller(name)
        except InputError:
            warnings.append(f"the parameters of {name!r} were not checked; give its directory with --plugins")
        else:
            schedule.check_controller(info)
    return warnings
