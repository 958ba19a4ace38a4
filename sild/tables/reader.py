"""The rules that turn a grid of cells into typed columns, for every file format and every caller."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from sild.errors import InputError
from sild.tables.cells import Cells, detect_decimal_marks, parse_dates, parse_numbers, parse_texts
from sild.tables.columns import ColumnMatch, Dialect
from sild.tables.headings import normalize_unit
from sild.tables.layout import Layout
from sild.tables.timestamps import TIMESTAMP_MARKER, parse_seconds

type CellParser = Callable[[Cells], Mapping[str, Any]]

# `re` and polars both understand these patterns.
_COMMENT = r"^(```|#( |$))"
_NOT_EMPTY = r"[\s\S]"
_HAS_MARK = r"[.,]"

_TOTAL_LABEL = re.compile(r"(grand |sub-?)?(totals?|sum):?", re.IGNORECASE)
_MAX_SAMPLED_CELLS = 1000


class Grid(Protocol):
    """Storage for the non-empty rows below a header. It holds no rule about their meaning.

    Column `index` has the stripped cells under heading `index`. One more column has any surplus text.
    """

    def __len__(self) -> int: ...

    def get_row(self, position: int) -> list[str]:
        """Return the text of one row's cells."""

    def remove_row(self, position: int) -> None:
        """Remove the row at `position`, which is 0 or -1."""

    def remove_matching_rows(self, index: int, pattern: str) -> None:
        """Remove each row whose text in column `index` contains `pattern`."""

    def find_cells(self, index: int, pattern: str, max_count: int) -> Cells:
        """Return the first `max_count` distinct texts of column `index` that contain `pattern`."""

    def convert_column(self, match: ColumnMatch, parse: CellParser, decimal_mark: str) -> None:
        """Store the column's values under its name: those that `parse` gives, times `match.factor`."""

    def remove_null_rows(self) -> None:
        """Remove each row that has no value in any converted column."""

    def find_null_line(self, name: str) -> int | None:
        """Return the first line with no value in the converted column `name`."""


def _is_total_row(row: list[str], layout: Layout) -> bool:
    """SUM and TOTAL are also waypoints, so a row with such a name and all of its values is data."""
    index, label = next(((index, cell) for index, cell in enumerate(row) if cell), (0, ""))
    is_name = any(match.index == index and match.column.kind == "text" for match in layout.matches)
    is_complete = all(row[match.index] for match in layout.matches if not match.column.nullable)
    return bool(_TOTAL_LABEL.fullmatch(label)) and not (is_name and is_complete and "Total" not in label)


def _apply_unit_row(grid: Grid, layout: Layout) -> Layout:
    """If the first row holds units, remove it, and apply them to the headings that have none."""
    row = grid.get_row(0)
    if any(character.isdigit() for match in layout.matches for character in row[match.index]):
        return layout
    matches = []
    is_unit_row = False
    for match in layout.matches:
        factor = match.column.unit_factors.get(normalize_unit(row[match.index]))
        if factor is None:
            if match.column.units and any(character.isalpha() for character in row[match.index]):
                return layout  # an unknown unit, which fails when it is parsed as a number
            matches.append(match)
        elif match.has_unit and factor != match.factor:
            return layout
        else:
            is_unit_row = True
            matches.append(replace(match, factor=factor, has_unit=True, requires_cell_unit=False))
    if is_unit_row:
        grid.remove_row(0)
    return replace(layout, matches=matches)


def _build_exact_pattern(text: str) -> str:
    return "^" + re.sub(r"[\\.^$*+?()[\]{}|]", r"\\\g<0>", text) + "$"


def _remove_non_data_rows(grid: Grid, layout: Layout) -> Layout:
    grid.remove_matching_rows(0, _COMMENT)
    if first_number := next((match for match in layout.matches if match.column.numeric), None):
        # Joined files and X-Plane's Data.txt repeat the header.
        grid.remove_matching_rows(first_number.index, _build_exact_pattern(first_number.heading))
    for line in grid.find_cells(len(layout.headings), _NOT_EMPTY, 1).values():
        raise InputError(
            f"{layout.source}, line {line} has more cells than the header's {len(layout.headings)}; "
            f"put quotes around any value that contains {layout.separator!r}"
        )
    if len(grid) and _is_total_row(grid.get_row(-1), layout):
        grid.remove_row(-1)
    return _apply_unit_row(grid, layout) if len(grid) else layout


def _mark_timestamps(grid: Grid, layout: Layout) -> Layout:
    matches = [
        replace(match, has_timestamps=True)
        if match.column.kind == "seconds" and grid.find_cells(match.index, TIMESTAMP_MARKER, 1)
        else match
        for match in layout.matches
    ]
    return replace(layout, matches=matches)


def _convert_columns(grid: Grid, layout: Layout, dialect: Dialect) -> None:
    samples = {
        match.column.name: grid.find_cells(match.index, _HAS_MARK, _MAX_SAMPLED_CELLS)
        for match in layout.matches
        if match.column.numeric
    }
    decimal_marks = detect_decimal_marks(layout, samples, dialect)
    for match in layout.matches:
        decimal_mark = decimal_marks.get(match.column.name, ".")
        parse: CellParser = parse_texts
        if match.column.kind == "seconds":
            parse = partial(parse_seconds, layout, match, decimal_mark, dialect)
        elif match.column.numeric:
            parse = partial(parse_numbers, layout, match, decimal_mark)
        elif match.column.kind == "date":
            parse = partial(parse_dates, layout, match, dialect)
        grid.convert_column(match, parse, decimal_mark)


def _check_required_values(grid: Grid, layout: Layout) -> None:
    if not len(grid):
        raise InputError(f"{layout.source} has no rows below its header; add some")
    for match in layout.matches:
        if (
            match.column.required
            and not match.column.nullable
            and (line := grid.find_null_line(match.column.name))
        ):
            raise InputError(
                f"{layout.format_location(line, match)}: there is no value; fill it in or remove the row"
            )


def parse_grid(grid: Grid, layout: Layout, dialect: Dialect) -> Layout:
    """Convert the grid's matched columns in place. Return the layout, with the units of any unit row."""
    layout = _mark_timestamps(grid, _remove_non_data_rows(grid, layout))
    _convert_columns(grid, layout, dialect)
    grid.remove_null_rows()
    _check_required_values(grid, layout)
    return layout


def list_ignored_columns(grid: Grid, layout: Layout) -> list[str]:
    """Return the headings that were not read. A column with data and no heading is named by its number."""
    return [
        layout.headings[index] or f"column_{index + 1}"
        for index in layout.unmatched_indices
        if layout.headings[index] or grid.find_cells(index, _NOT_EMPTY, 1)
    ]
