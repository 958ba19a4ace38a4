"""Parsing a time axis whose cells are numbers, timestamps or times of day."""

import re
import sys
from dataclasses import replace
from datetime import date

from sild.errors import InputError
from sild.tables.cells import Cells, parse_dates, parse_numbers
from sild.tables.columns import ColumnMatch, Dialect
from sild.tables.errors import AmbiguousDateError
from sild.tables.layout import Layout

SECONDS_PER_DAY = 86_400
# A time of day, or a date alone, as spreadsheets write midnight. `re` and polars both understand it.
TIMESTAMP_MARKER = r":|^\d+[-/.]\d\d?[-/.]\d+$"
SERIAL_DATE_RANGE = (20_000, 80_000)  # a spreadsheet's day numbers of 1955 to 2119

_EPOCH = date(1970, 1, 1)
_MAX_TIMESTAMP_LENGTH = 80
_MAX_EPOCH_S = 1e11  # the year 5138
_TIMESTAMP_MARKER = re.compile(TIMESTAMP_MARKER)
_TIMESTAMP = re.compile(
    r"(?:(?P<date>[^:]+?)[t ,]+)?"
    r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:[.,]\d+)?))?"
    r"\s?(?P<meridiem>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone_hours>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?",
    re.IGNORECASE,
)


def find_epoch_divisor(time: float) -> float:
    """Return the units per second of an epoch time, which may be in milliseconds or a smaller unit."""
    divisor = 1.0
    while time > _MAX_EPOCH_S * divisor:
        divisor *= 1000
    return divisor


def _compute_time_of_day_s(parts: re.Match[str]) -> float:
    hours, minutes = int(parts["hours"]), int(parts["minutes"])
    if parts["meridiem"]:
        hours = hours % 12 + (12 if parts["meridiem"].lower() == "pm" else 0)
    if parts["zone_hours"]:
        hours -= int(parts["zone_hours"])
        minutes -= int(parts["zone_hours"][0] + (parts["zone_minutes"] or "0"))
    return 3600 * hours + 60 * minutes + float((parts["seconds"] or "0").replace(",", "."))


def _parse_day_numbers(layout: Layout, match: ColumnMatch, dialect: Dialect, cells: Cells) -> dict[str, int]:
    """Only time differences matter, so an ambiguous order of day and month is the one of shorter span."""
    try:
        dates = parse_dates(layout, match, dialect, cells)
    except AmbiguousDateError:
        readings = [
            _parse_day_numbers(layout, match, replace(dialect, day_first=day_first), cells)
            for day_first in (True, False)
        ]
        return min(readings, key=lambda days: max(days.values()) - min(days.values()))
    return {cell: (day - _EPOCH).days for cell, day in dates.items() if day}


def parse_seconds(
    layout: Layout, match: ColumnMatch, decimal_mark: str, dialect: Dialect, cells: Cells
) -> dict[str, float | None]:
    """Return each cell's value in the heading's unit. Timestamps count from 1970, or else from midnight."""
    timestamps: dict[str, tuple[str, float]] = {}  # the date's text, and the time of day
    date_lines: dict[str, int] = {}
    for cell, line in cells.items():
        if not _TIMESTAMP_MARKER.search(cell):
            continue
        text = cell if ":" in cell else f"{cell} 0:00"
        parts = _TIMESTAMP.fullmatch(text) if len(text) <= _MAX_TIMESTAMP_LENGTH else None
        # 12:30 alone could be hours and minutes, or minutes and seconds.
        if not parts or not (parts["date"] or parts["seconds"]):
            raise InputError(
                f"{layout.format_location(line, match)}: {cell!r:.40} is not a time; write it in seconds, "
                "or like 13:05:30 or 2025-01-31 13:05:30"
            )
        timestamps[cell] = sys.intern(parts["date"] or ""), _compute_time_of_day_s(parts)
        if parts["date"]:
            date_lines.setdefault(parts["date"], line)
    if date_lines and (cell := next((cell for cell, (day, _) in timestamps.items() if not day), "")):
        raise InputError(
            f"{layout.format_location(cells[cell], match)}: {cell!r:.40} has no date, and other times have "
            "one; give each time its date"
        )
    days = _parse_day_numbers(layout, match, dialect, date_lines)
    numbers = {cell: line for cell, line in cells.items() if cell not in timestamps}
    return parse_numbers(layout, match, decimal_mark, numbers) | {
        cell: (days.get(day, 0) * SECONDS_PER_DAY + time_of_day_s) / match.factor
        for cell, (day, time_of_day_s) in timestamps.items()
    }
