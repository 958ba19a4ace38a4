"""Small delimited text as a list of rows, with the standard library only."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sild.tables.cells import Cells
from sild.tables.columns import Column, ColumnMatch, Dialect, Limits
from sild.tables.delimited import parse_records, read_delimited
from sild.tables.layout import Layout
from sild.tables.reader import CellParser, list_ignored_columns, parse_grid

DEFAULT_LIMITS = Limits(1 << 20, rows=10_000)


class Rows(list[dict[str, Any]]):
    """A table's rows, and the headings that were not read, which the caller must report."""

    def __init__(self, rows: Iterable[dict[str, Any]], ignored_columns: list[str], layout: Layout) -> None:
        super().__init__(rows)
        self.layout, self.ignored_columns = layout, ignored_columns


class _Record(NamedTuple):
    line: int
    cells: list[str]
    values: dict[str, Any]


class _ListGrid:
    """A `Grid` stored in Python lists."""

    def __init__(self, records: Iterable[tuple[int, list[str]]]) -> None:
        self.records = [_Record(line, cells, {}) for line, cells in records]

    def __len__(self) -> int:
        return len(self.records)

    def get_row(self, position: int) -> list[str]:
        return self.records[position].cells

    def remove_row(self, position: int) -> None:
        del self.records[position]

    def remove_matching_rows(self, index: int, pattern: str) -> None:
        self.records = [record for record in self.records if not re.search(pattern, record.cells[index])]

    def find_cells(self, index: int, pattern: str, max_count: int) -> Cells:
        first_lines: dict[str, int] = {}
        for record in self.records:
            if re.search(pattern, record.cells[index]):
                first_lines.setdefault(record.cells[index], record.line)
        return dict(islice(first_lines.items(), max_count))

    def convert_column(self, match: ColumnMatch, parse: CellParser, decimal_mark: str) -> None:
        values = parse(self.find_cells(match.index, "", len(self)))
        for record in self.records:
            value = values[record.cells[match.index]]
            record.values[match.column.name] = value * match.factor if isinstance(value, float) else value

    def remove_null_rows(self) -> None:
        self.records = [
            record for record in self.records if any(value is not None for value in record.values.values())
        ]

    def find_null_line(self, name: str) -> int | None:
        return next((record.line for record in self.records if record.values[name] is None), None)


def read_rows(path: Path, role: str, columns: Sequence[Column], limits: Limits = DEFAULT_LIMITS) -> Rows:
    """Return at least one row, each with `line` and every column: float, str, date, or None if absent.

    `role` names the kind of file in error messages.
    """
    dialect = Dialect()
    layout, body = read_delimited(path, role, columns, dialect, limits)
    grid = _ListGrid(parse_records(body, layout, limits))
    layout = parse_grid(grid, layout, dialect)
    null_row = dict.fromkeys(column.name for column in columns)
    rows = ({"line": record.line} | null_row | record.values for record in grid.records)
    return Rows(rows, list_ignored_columns(grid, layout), layout)
