"""Tables of any size and format as polars frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from sild.errors import InputError
from sild.tables.cells import TIME_OF_DAY, Cells
from sild.tables.columns import Column, ColumnMatch, Dialect, Limits
from sild.tables.formats import read_cells
from sild.tables.layout import Layout
from sild.tables.reader import CellParser, list_ignored_columns, parse_grid

DEFAULT_LIMITS = Limits()

_SAMPLE_ROWS = 20_000
_ISO_TIMESTAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(\.\d{1,9})?(Z|\+00:00)?$"


@dataclass(frozen=True)
class Table:
    """A table as it was read."""

    frame: pl.DataFrame  # `line`, and the expected columns that the file has, in their own units
    original: pl.DataFrame  # the same rows, with all of the file's columns, headings and units
    layout: Layout
    ignored_columns: list[str]  # the headings that were not read, which the caller must report


def _map_values(texts: pl.Series, values: Mapping[str, Any], dtype: type[pl.DataType]) -> pl.Series:
    old = pl.Series(list(values), dtype=pl.String)
    new = pl.Series(list(values.values()), dtype=dtype)
    return texts.replace_strict(old, new, default=None, return_dtype=dtype)


def _downcast_integers(numbers: pl.Series) -> pl.Series:
    integers = numbers.cast(pl.Int64, strict=False)
    return integers if integers.eq_missing(numbers).all() else numbers


def _parse_iso_timestamps(cells: pl.Series) -> pl.Series | None:
    """The fast path for `parse_seconds`. Return None unless each cell is empty or an ISO 8601 time in UTC."""
    if not (cells.str.contains(_ISO_TIMESTAMP) | (cells == "")).all():
        return None
    texts = cells.str.replace("T", " ", literal=True).str.replace(r"Z$|\+00:00$", "")
    times = texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    return times.dt.epoch("us") / 1e6 if times.count() == (cells != "").sum() else None


class _FrameGrid:
    """A `Grid` stored in polars frames. A Parquet file's columns keep their types."""

    def __init__(self, cells: pl.DataFrame, layout: Layout) -> None:
        self.cells = cells
        self.values = cells.select("line")
        self._layout = layout
        self._parsed_numbers: dict[str, pl.Series] = {}  # in the file's units, by column of `cells`

    def __len__(self) -> int:
        return self.cells.height

    def get_row(self, position: int) -> list[str]:
        return ["" if cell is None else str(cell) for cell in self.cells.drop("line").row(position)]

    def remove_row(self, position: int) -> None:
        self._keep_rows(self.cells["line"] != self.cells["line"][position])

    def remove_matching_rows(self, index: int, pattern: str) -> None:
        if (cells := self.cells[str(index)]).dtype == pl.String:
            self._keep_rows(~cells.str.contains(pattern).fill_null(False))

    def find_cells(self, index: int, pattern: str, max_count: int) -> Cells:
        cells = self.cells[str(index)]
        if cells.dtype in (pl.Date, pl.Datetime, pl.Time):
            cells = cells.cast(pl.String)
        if cells.dtype != pl.String:
            return {}
        # In a long column of measurements, the first rows have enough, and hashing all of them is slow.
        for texts in (cells.head(_SAMPLE_ROWS), cells) if len(cells) > _SAMPLE_ROWS else (cells,):
            if len(found := self._find_distinct(texts, texts.str.contains(pattern), max_count)) == max_count:
                break
        return found

    def convert_column(self, match: ColumnMatch, parse: CellParser, decimal_mark: str) -> None:
        cells = self._cast_typed_cells(match)
        if match.column.numeric:
            values = self._parse_numbers(match, cells, parse, decimal_mark)
            if cells.dtype == pl.String and not match.has_timestamps:
                self._parsed_numbers[str(match.index)] = values
            values = values * match.factor
        else:
            is_date = match.column.kind == "date"
            if is_date:
                cells = cells.str.replace(TIME_OF_DAY, "")  # far fewer distinct texts are then parsed
            distinct_cells = self._find_distinct(cells, cells.is_not_null())
            values = _map_values(cells, parse(distinct_cells), pl.Date if is_date else pl.String)
        self.values = self.values.with_columns(values.alias(match.column.name))

    def remove_null_rows(self) -> None:
        self.cells = self.cells.with_columns(
            _downcast_integers(numbers).alias(name) for name, numbers in self._parsed_numbers.items()
        )
        self._keep_rows(self.values.select(pl.any_horizontal(pl.exclude("line").is_not_null())).to_series())

    def find_null_line(self, name: str) -> int | None:
        lines = self.values["line"].filter(self.values[name].is_null())
        return lines[0] if len(lines) else None

    def build_original_frame(self) -> pl.DataFrame:
        """Return the cells under the file's own headings, made unique."""
        columns: dict[str, pl.Series] = {}
        for index, heading in enumerate(self._layout.headings):
            cells = self.cells[str(index)]
            if cells.dtype == pl.String:
                cells = cells.replace("", None)
            if heading and heading not in columns:
                columns[heading] = cells
            elif heading or cells.count():
                columns[f"{heading or 'column'}_{index + 1}"] = cells
        return pl.DataFrame(columns)

    def _keep_rows(self, mask: pl.Series) -> None:
        if not mask.all():
            self.cells = self.cells.filter(mask)
            self.values = self.values.filter(mask)

    def _find_distinct(self, texts: pl.Series, mask: pl.Series, max_count: int | None = None) -> Cells:
        texts = texts.filter(mask)
        lines = self.cells["line"].head(len(mask)).filter(mask)
        is_first = texts.is_first_distinct() & texts.is_not_null()
        return dict(zip(texts.filter(is_first)[:max_count], lines.filter(is_first)[:max_count], strict=True))

    def _cast_typed_cells(self, match: ColumnMatch) -> pl.Series:
        """Keep a Parquet file's numbers, and read its other scalar types as text."""
        cells = self.cells[str(match.index)]
        if match.column.numeric and cells.dtype.is_numeric():
            return cells
        if match.column.kind in ("minutes", "seconds") and cells.dtype == pl.Duration:
            return cells.dt.total_seconds(fractional=True).cast(pl.String) + " s"
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
            location = self._layout.format_location(1, match)
            raise InputError(f"{location}: its type is {cells.dtype}, and {match.column.kind} is required")
        return cells.cast(pl.String)

    def _parse_numbers(
        self, match: ColumnMatch, cells: pl.Series, parse: CellParser, decimal_mark: str
    ) -> pl.Series:
        """Cast bare numbers in polars, and pass only the other distinct texts to `parse`."""
        castable = cells
        if cells.dtype == pl.String and decimal_mark == ",":
            castable = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        if match.has_timestamps and (seconds := _parse_iso_timestamps(cells)) is not None:
            return seconds / match.factor
        numbers = castable.cast(pl.Float64, strict=False)
        needs_parsing = ~numbers.is_finite().fill_null(False) | match.requires_cell_unit
        if not needs_parsing.any():
            return numbers
        texts = cells.cast(pl.String)
        parsed = _map_values(texts, parse(self._find_distinct(texts, needs_parsing)), pl.Float64)
        return parsed.zip_with(needs_parsing, numbers)


def read_table(
    path: Path | str,
    role: str,
    columns: Sequence[Column],
    dialect: Dialect | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Table:
    """Read a CSV, TSV, xlsx or Parquet file. `role` names the kind of file in error messages."""
    dialect = dialect or Dialect()
    layout, cells = read_cells(Path(path), role, columns, dialect, limits)
    grid = _FrameGrid(cells, layout)
    del cells  # so that each text column is freed when its numbers replace it
    layout = parse_grid(grid, layout, dialect)
    return Table(grid.values, grid.build_original_frame(), layout, list_ignored_columns(grid, layout))


def read_frame(
    path: Path, role: str, columns: Sequence[Column], limits: Limits = DEFAULT_LIMITS
) -> pl.DataFrame:
    """Return at least one row: `line`, and each column that the file has, as Float64, String or Date."""
    return read_table(path, role, columns, limits=limits).frame
