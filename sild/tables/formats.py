"""Each file format as a frame of cells: `line`, a column named by each heading's index, and surplus text."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, pairwise
from pathlib import Path

import polars as pl

from sild.errors import InputError
from sild.files import BinaryFormat, detect_binary_format, read_text
from sild.tables.cells import PADDING
from sild.tables.columns import Column, Dialect, Limits
from sild.tables.delimited import find_text_layout, parse_records, read_delimited
from sild.tables.errors import AmbiguousSheetError
from sild.tables.layout import MAX_TITLE_ROWS, Layout, find_layout, validate_layout

MAX_SHEET_CELLS = 30_000_000
_BATCH_ROWS = 20_000
# A cell that has content: its column, its row, and its index among the workbook's shared strings.
_SHEET_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"(?:(?: s="\d+")? t="s"[^/<>]*><v>(\d{1,9})<|[^/<>]*+>)')


def _list_cell_columns(layout: Layout) -> list[str]:
    return [str(index) for index in range(len(layout.headings) + 1)]


def _normalize_cells(cells: pl.DataFrame, layout: Layout, has_multiline_cells: bool = False) -> pl.DataFrame:
    """Number and strip the rows below the header, and drop the empty ones."""
    text = pl.exclude("line")
    cells = cells.with_row_index("line", layout.header_line + 1)
    if has_multiline_cells:
        newline_counts = pl.sum_horizontal(text.str.count_matches("\n", literal=True))
        cells = cells.with_columns(pl.col("line") + newline_counts.cum_sum() - newline_counts)
    cells = cells.with_columns(text.str.strip_chars(PADDING).fill_null(""))
    return cells.filter(pl.any_horizontal(text != ""))


def _split_regular_text(body: str, layout: Layout) -> pl.DataFrame | None:
    """The fast path for `parse_records`. Return None for text that polars might split differently.

    Text is regular if each record has at most one surplus cell, and quotes enclose whole cells.
    """
    if '"' in body:
        separator = rf"\x{ord(layout.separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
        if not pl.Series([body]).str.contains(rf"\A{cell}(?:[\n{separator}]{cell})*\z").item():
            return None
    text = f"{layout.separator.join(_list_cell_columns(layout))}\n{body}".encode()
    try:
        cells = pl.read_csv(text, separator=layout.separator, infer_schema=False)
    except pl.exceptions.ComputeError:  # more surplus cells
        return None
    del text
    return _normalize_cells(cells, layout, has_multiline_cells=cells.height <= body.count("\n"))


def _read_text_cells(
    path: Path, role: str, columns: Sequence[Column], dialect: Dialect, limits: Limits
) -> tuple[Layout, pl.DataFrame]:
    layout, body = read_delimited(path, role, columns, dialect, limits)
    names = _list_cell_columns(layout)
    limits.check_shape(layout.source, body.count("\n") + 1, len(names))
    cells = _split_regular_text(body, layout)
    if cells is None:
        schema = pl.Schema({"line": pl.UInt32()} | dict.fromkeys(names, pl.String()))
        rows = ((line, *record) for line, record in parse_records(body, layout, limits))
        batches = [
            pl.DataFrame(batch, schema, orient="row") for batch in batched(rows, _BATCH_ROWS, strict=False)
        ]
        cells = pl.concat([schema.to_frame(), *batches], rechunk=True)
    return layout, cells


def _check_sheet_size(sheet_xml: bytes, string_sizes: list[int], source: str, limits: Limits) -> None:
    """A sheet is loaded as a full rectangle with its shared strings copied, and need not declare its size."""
    column_letters, row_numbers = {b"A"}, {b"1"}
    string_bytes = 0
    for cell in _SHEET_CELL.finditer(sheet_xml):
        letters, row_number, string_index = cell.groups()
        column_letters.add(letters)
        row_numbers.add(row_number)
        if string_index:
            string_bytes += string_sizes[int(string_index)]
    last_column = max(column_letters, key=lambda letters: (len(letters), letters))
    row_count = max(map(int, row_numbers))
    column_count = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(last_column[::-1]))
    max_cells = min(limits.cells, MAX_SHEET_CELLS)
    if column_count * row_count > max_cells:
        raise InputError(
            f"{source} has a sheet reaching {last_column.decode()}{row_count}, which exceeds the limit of "
            f"{max_cells:,} cells; delete the outlying cells, or save it as CSV"
        )
    limits.check_uncompressed_size(source, string_bytes)


def _check_workbook_size(path: Path, source: str, limits: Limits) -> None:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():  # no other layout's size is checked
            raise zipfile.BadZipFile("it is another kind of ZIP archive")
        limits.check_uncompressed_size(source, sum(member.file_size for member in archive.infolist()))

        def read_members(pattern: str) -> Iterator[bytes]:
            for member in archive.infolist():
                if re.fullmatch(pattern, member.filename, re.IGNORECASE):
                    with archive.open(member) as file:
                        yield file.read(member.file_size)

        shared_strings = b"".join(read_members(r"xl/sharedStrings\.xml"))
        offsets = (tag.start() for tag in re.finditer(rb"<(?:\w+:)?si\b|\Z", shared_strings))
        string_sizes = [end - start for start, end in pairwise(offsets)]
        for sheet_xml in read_members(r"xl/worksheets/[^/]+"):
            _check_sheet_size(sheet_xml, string_sizes, source, limits)


def _load_sheets(
    path: Path, source: str, dialect: Dialect, limits: Limits
) -> Iterator[tuple[str, pl.DataFrame]]:
    import fastexcel

    try:
        _check_workbook_size(path, source, limits)
        workbook = fastexcel.read_excel(path.read_bytes())  # given a path, it would trust the suffix
        if dialect.sheet is not None and dialect.sheet not in workbook.sheet_names:
            raise InputError(
                f"{source} has no sheet {dialect.sheet!r:.40}; it has {', '.join(workbook.sheet_names):.200}"
            )
        for name in workbook.sheet_names if dialect.sheet is None else [dialect.sheet]:
            yield name, workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    except (zipfile.BadZipFile, zlib.error, IndexError, fastexcel.FastExcelError) as error:
        raise InputError(
            f"{source} is not an xlsx workbook ({error!s:.100}); save it as xlsx or CSV"
        ) from None


def _find_sheet_layout(
    cells: pl.DataFrame, source: str, columns: Sequence[Column], dialect: Dialect
) -> Layout:
    head = enumerate(cells.head(MAX_TITLE_ROWS + 1).fill_null("").rows(), 1)
    return find_layout(source, [(line, row, ",") for line, row in head], columns, dialect)


def _read_workbook_cells(
    path: Path, source: str, columns: Sequence[Column], dialect: Dialect, limits: Limits
) -> tuple[Layout, pl.DataFrame]:
    """Read the sheet that has the required columns and matches the most columns."""
    required_names = {column.name for column in columns if column.required}
    best_layout, best_cells = Layout(source, 0, [], []), pl.DataFrame()
    best_score = (False, False, 0, False)
    best_sheets: list[str] = []
    for name, cells in _load_sheets(path, source, dialect, limits):
        layout = _find_sheet_layout(cells, source, columns, dialect)
        is_usable = bool(layout.matches) and required_names <= layout.column_names
        has_rows = is_usable and cells.height > layout.header_line
        score = (has_rows, is_usable, len(layout.matches), bool(layout.headings))
        if score > best_score:
            best_layout, best_cells, best_score, best_sheets = layout, cells, score, [name]
        elif score == best_score and has_rows:
            best_sheets.append(name)
    if len(best_sheets) > 1:
        raise AmbiguousSheetError(
            f"{source} has the expected columns on several sheets ({', '.join(best_sheets):.200}); "
            "combine them, or save one as its own file"
        )
    validate_layout(best_layout, columns, dialect)
    limits.check_shape(source, best_cells.height - best_layout.header_line, best_cells.width)
    *names, surplus_column = _list_cell_columns(best_layout)
    best_cells.columns = names
    cells = best_cells[best_layout.header_line :].with_columns(pl.lit("").alias(surplus_column))
    return best_layout, _normalize_cells(cells, best_layout)


def _read_parquet_cells(
    path: Path, source: str, columns: Sequence[Column], dialect: Dialect, limits: Limits
) -> tuple[Layout, pl.DataFrame]:
    scan = pl.scan_parquet(path.resolve(), glob=False)
    schema = scan.collect_schema()
    layout = find_layout(source, [(0, schema.names(), ",")], columns, dialect)
    validate_layout(layout, columns, dialect)
    limits.check_shape(source, scan.select(pl.len()).collect().item(), len(schema))
    # A repeated value is stored once, so the uncompressed size is known only after reading.
    batches = [schema.to_frame()]
    size_bytes = 0
    for batch in scan.collect_batches():
        string_sizes = batch.select(
            pl.col(pl.String).str.len_bytes(), pl.col(pl.Categorical, pl.Enum).cat.len_bytes()
        )
        size_bytes += int(batch.estimated_size())
        size_bytes += sum(int(sizes.cast(pl.Int64).sum()) for sizes in string_sizes)
        limits.check_uncompressed_size(source, size_bytes)
        batches.append(batch)
    cells = pl.concat(batches)
    *names, surplus_column = _list_cell_columns(layout)
    cells.columns = names
    cells = cells.with_columns(pl.col(pl.String).str.strip_chars(PADDING), pl.lit(None).alias(surplus_column))
    return layout, cells.with_row_index("line", 1)


@contextmanager
def _open_source(path: Path, role: str, limits: Limits) -> Iterator[tuple[str, BinaryFormat | None]]:
    """Check the file, yield its name for messages and its binary format, and convert polars' errors."""
    source = f"{role} {path}"
    try:
        yield source, detect_binary_format(path, role, limits.size_bytes)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{source} is corrupt: {reason:.200}") from None


def read_cells(
    path: Path, role: str, columns: Sequence[Column], dialect: Dialect, limits: Limits
) -> tuple[Layout, pl.DataFrame]:
    """Return the file's validated layout and its cells. The content selects the format."""
    with _open_source(path, role, limits) as (source, binary_format):
        if binary_format is BinaryFormat.ZIP:
            return _read_workbook_cells(path, source, columns, dialect, limits)
        if binary_format is BinaryFormat.PARQUET:
            return _read_parquet_cells(path, source, columns, dialect, limits)
        return _read_text_cells(path, role, columns, dialect, limits)


def read_layout(path: Path, role: str, columns: Sequence[Column], dialect: Dialect, limits: Limits) -> Layout:
    """Return the header that matches the most `columns`, unvalidated, to find what kind of table it is."""
    with _open_source(path, role, limits) as (source, binary_format):
        if binary_format is BinaryFormat.ZIP:
            sheets = _load_sheets(path, source, dialect, limits)
            layouts = (_find_sheet_layout(cells, source, columns, dialect) for _, cells in sheets)
            return max(layouts, key=lambda layout: len(layout.matches), default=Layout(source, 0, [], []))
        if binary_format is BinaryFormat.PARQUET:
            headings = pl.scan_parquet(path.resolve(), glob=False).collect_schema().names()
            return find_layout(source, [(0, headings, ",")], columns, dialect)
        return find_text_layout(
            read_text(path, role, limits.size_bytes, dialect.encoding), source, columns, dialect
        )
