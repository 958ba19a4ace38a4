"""Finding a table's header row, and checking its headings against the expected columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sild.errors import InputError
from sild.tables.columns import PART_SEPARATOR, Column, ColumnMatch, Dialect
from sild.tables.errors import MissingColumnError, UnrecognizedColumnError
from sild.tables.headings import normalize_heading

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 1000
_MAX_REPORTED_HEADINGS = 5
# Matching the cells of data rows would take most of the time of reading a wide table.
_NUMBER = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """A header row, and the expected columns that it has."""

    source: str  # the file's role and path, for messages
    header_line: int
    headings: list[str]
    matches: list[ColumnMatch]
    separator: str = ","

    @property
    def column_names(self) -> set[str]:
        """The names of the columns that are matched, whole or in parts."""
        return {match.column.name.partition(PART_SEPARATOR)[0] for match in self.matches}

    @property
    def unmatched_indices(self) -> list[int]:
        matched_indices = {match.index for match in self.matches}
        return [index for index in range(len(self.headings)) if index not in matched_indices]

    def get_match(self, name: str) -> ColumnMatch | None:
        """Return the match of the column `name`, if the table has it."""
        return next((match for match in self.matches if match.column.name == name), None)

    def format_location(self, line: int, match: ColumnMatch) -> str:
        """Return the prefix of a message about one cell."""
        return f"{self.source}, line {line}, column {match.heading}"


def _rank_match(match: ColumnMatch) -> tuple[int, bool]:
    return match.priority, not match.has_unit


def _match_parts(column: Column, candidates: list[tuple[int, str]]) -> list[ColumnMatch]:
    """Return one match for each part, all with the best spelling of the column."""
    matches = [match for index, heading in candidates if (match := column.match_part(heading, index))]
    best_rank = min(map(_rank_match, matches), default=None)
    parts = {match.column.name: match for match in reversed(matches) if _rank_match(match) == best_rank}
    return list(reversed(parts.values()))


def _match_columns(
    headings: list[str], columns: Sequence[Column], ignored_keys: set[str]
) -> list[ColumnMatch]:
    candidates = [
        (index, heading)
        for index, heading in enumerate(headings[:MAX_COLUMNS])
        if heading and normalize_heading(heading) not in ignored_keys and not _NUMBER.fullmatch(heading)
    ]
    matches = []
    for column in columns:
        column_matches = filter(None, (column.match_heading(heading, index) for index, heading in candidates))
        if best := min(column_matches, key=_rank_match, default=None):
            matches.append(best)
        elif column.part_pattern:
            matches += _match_parts(column, candidates)
    # A heading that the user assigned to one column must not also be taken for another by its spelling.
    assigned_indices = {
        match.index for match in matches if not match.column.by_name and match.column.other_units
    }
    return [match for match in matches if not (match.column.by_name and match.index in assigned_indices)]


def find_layout(
    source: str,
    candidates: Iterable[tuple[int, Sequence[str], str]],
    columns: Sequence[Column],
    dialect: Dialect,
) -> Layout:
    """Return the first of the (line, cells, separator) `candidates` that matches the most columns."""
    ignored_keys = set(map(normalize_heading, dialect.ignore_columns))
    layouts = []
    for line, cells, separator in candidates:
        headings = [cell.strip() for cell in cells]
        if any(headings):
            matches = _match_columns(headings, columns, ignored_keys)
            layouts.append(Layout(source, line, headings, matches, separator))
    return max(
        layouts,
        key=lambda layout: (len(layout.matches), -layout.header_line, len(layout.headings)),
        default=Layout(source, 0, [], []),
    )


def _check_required_columns(layout: Layout, columns: Sequence[Column]) -> None:
    names = layout.column_names | {match.column.name for match in layout.matches}
    missing = [column for column in columns if column.required and column.name not in names]
    if missing or not layout.matches:
        expected = ", ".join(column.display_name for column in missing or columns[:3])
        raise MissingColumnError(
            f"{layout.source} has no column {expected}; add or rename it. "
            f"Line {layout.header_line} has: {', '.join(filter(None, layout.headings)):.300}"
        )


def _check_similar_headings(layout: Layout, columns: Sequence[Column], dialect: Dialect) -> None:
    """`Payload (stone)` must not be read as a table with no payload."""
    ignored_keys = set(map(normalize_heading, dialect.ignore_columns))
    absent = [
        column for column in columns if layout.column_names.isdisjoint((column.name, *column.substitutes))
    ]
    problems = []
    for index in layout.unmatched_indices:
        heading = layout.headings[index]
        if not heading or normalize_heading(heading) in ignored_keys:
            continue
        if column := next((column for column in absent if column.resembles_heading(heading)), None):
            units = f" (units: {column.unit_names})" if len(column.unit_factors) > 1 else ""
            problems.append(
                f"column {heading!r:.60} is not understood; give it as {column.display_name}{units}"
            )
        if len(problems) == _MAX_REPORTED_HEADINGS:
            break
    if problems:
        raise UnrecognizedColumnError(
            f"{layout.source}: {'. Also, '.join(problems)}, or rename or remove it if it is not that input"
        )


def validate_layout(layout: Layout, columns: Sequence[Column], dialect: Dialect) -> None:
    """Raise InputError if a column is missing or duplicated, or a heading only resembles one."""
    if not layout.headings:
        raise InputError(f"{layout.source} is empty; it needs a header row and data")
    if len(layout.headings) > MAX_COLUMNS:
        raise InputError(f"{layout.source} has more columns than the limit of {MAX_COLUMNS}")
    _check_required_columns(layout, columns)
    _check_similar_headings(layout, columns, dialect)
    keys = [normalize_heading(heading) for heading in layout.headings]
    for match in layout.matches:
        names = layout.headings if match.column.is_exact else keys
        if names.count(names[match.index]) > 1:
            raise InputError(f"{layout.source} has two columns named {match.heading}; remove or rename one")
