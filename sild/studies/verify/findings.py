"""Reading the result of a verification, without importing the simulator."""

from collections.abc import Mapping, Sequence
from typing import Any

from sild.flight.condition import FlightCondition


def describe_duration(settings: Mapping[str, Any]) -> str:
    """Describe the length of each flight. The `settings` of 0.1.0 have no `flown_s`."""
    duration_s = settings["duration_s"]
    flown_s = settings.get("flown_s", duration_s)
    return f"{duration_s:g} s" if flown_s == duration_s else f"the middle {flown_s:g} s of {duration_s:g} s"


def describe_rejection(result: Mapping[str, Any]) -> str | None:
    """Return the warning for a `verify` result that has a worse condition, or None."""
    if not result["worse"]:
        return None
    return (
        f"Do not use this schedule as it is: it is worse than the baseline at {result['worse']:,} of the "
        "verified conditions. `sild tune` replaces such entries with the baseline's setting."
    )


def find_enclosing_entries(
    entries: Sequence[FlightCondition], condition: FlightCondition, axis: int = 0
) -> list[FlightCondition]:
    """Return `condition` if it is an entry, and otherwise the corners of the grid cell that contains it."""
    if axis == len(condition):
        return list(entries)
    values = {entry[axis] for entry in entries}
    lower = max((value for value in values if value <= condition[axis]), default=min(values))
    upper = min((value for value in values if value >= condition[axis]), default=max(values))
    return [
        corner
        for value in sorted({lower, upper})
        for corner in find_enclosing_entries(
            [entry for entry in entries if entry[axis] == value], condition, axis + 1
        )
    ]
