import io
import subprocess
import sys
from datetime import date, datetime, timedelta

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from sild.errors import InputError
from sild.tables import Column, Dialect, Limits, read_rows
from sild.tables.frames import read_frame, read_table

COLUMNS = [
    Column("name", "text"),
    Column("fuel_kg", aliases=("burn",), other_units={"fuel_t": 1000}, units={"#kg": 1}, required=True),
    Column("day", "date"),
]
CLEAN = "name,fuel_kg,day\nNAN,1234.5,2024-01-02\nb,7,2024-03-15\n"
EXPECTED = [("NAN", 1234.5, date(2024, 1, 2)), ("b", 7.0, date(2024, 3, 15))]


def read_frame_rows(path, what, columns):
    return read_frame(path, what, columns).to_dicts()


@pytest.fixture(params=[read_rows, read_frame_rows], scope="module")
def read(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.csv"

    def read(text, columns=COLUMNS):
        path.write_bytes(text.encode())
        return [tuple(row.get(c.name) for c in columns) for row in request.param(path, "table", columns)]

    return read


def replace_dates(first, second):
    return CLEAN.replace("2024-01-02", first).replace("2024-03-15", second)


SEMICOLONS = CLEAN.replace(",", ";")
VARIANTS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": SEMICOLONS.replace("1234.5", "1234,5"),
    "thousands points": SEMICOLONS.replace("1234.5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234.5", "1\xa0234,5"),
    "thousands commas": CLEAN.replace(",1234.5", ', "1,234.5"'),
    "titles": 'sep=,\n"Fuel; by day\n\n,,\n' + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\nb", "\n\n  \n,,\nb") + ",,\n\n",
    "total": CLEAN + "Total,1241.5,\n",
    "units": CLEAN.replace("day\n", "day\n,kg,-\n").replace(",7,", ",7 kg,"),
    "headings": CLEAN.replace("name,fuel_kg", " NAME ,Fuel (kg)"),
    "alias": CLEAN.replace("fuel_kg", "Burn"),
    "other unit": "name,fuel_t,day\nNAN,1.2345,2024-01-02\nb,0.007,2024-03-15",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "day first": replace_dates("02/01/2024", "15/03/2024"),
    "month first": replace_dates("1/2/24", "3/15/24"),
    "month names": replace_dates("2 Jan 2024", '"March 15th, 2024"'),
    "compact and serial": replace_dates("20240102", "45366"),
    "times": replace_dates("2024-01-02T10:00:00Z", "15.03.2024 9:30"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_reads_like_the_clean_file(read, name):
    assert read(VARIANTS[name]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("name,fuel_kg\n", "no rows"),
        ("name,petrol\na,1\n", "no column fuel_kg.*petrol"),
        ("fuel_kg,Fuel KG\n1,2\n", "two columns"),
        ("fuel_kg\n\n1\nabout 2\n", "line 4, column fuel_kg: 'about 2' is not a number"),
        ("fuel_kg\ninf\n", "line 2.*not a number"),
        ("fuel_kg\nlb\n1\n", "line 2.*'lb'"),
        ("name,fuel_kg\na,(null)\n", "line 2.*no value"),
        ("name;fuel_kg\na;1.234\n", "line 2.*could be 1234 or 1.234"),
        ('name,fuel_kg\na,"1,234"\n', "line 2.*could be 1234 or 1.234"),
        ("name;fuel_kg\na;1.5\nb;2,5\n", "line 3.*'2,5'"),
        ("name,fuel_kg\na,1,5\n", "line 2 has more cells"),
        ('name,fuel_kg\n"a,1\nb,2\n', "quote"),
        (replace_dates("01/02/2024", "03/04/2024"), "line 2.*day or the month"),
        (replace_dates("2024-01-02", "2024-02-30"), "line 3.*not a date"),
    ],
)
def test_error_names_the_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_other_columns_and_known_ranges_determine_the_decimal_mark(read):
    assert read("a;b\n1.234;2,5\n", [Column("a"), Column("b")]) == [(1234, 2.5)]
    assert read("a;b\n47.123;1\n", [Column("a", below_1000=True), Column("b")]) == [(47.123, 1)]


def test_clock_times_are_minutes_whatever_the_heading(read):
    assert read("hours\n1:30\n2\n", [Column("t", "minutes", other_units={"hours": 60})]) == [(90,), (120,)]


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5), st.sampled_from([".,", ",.", ", "]))
def test_grouped_numbers_round_trip(read, numbers, marks):
    cells = [f"{number:,.2f}".translate(str.maketrans(".,", marks)) for number in numbers]
    text = "name;fuel_kg\n" + "".join(f"a;{cell}\n" for cell in cells)
    assert [row[1] for row in read(text)] == [float(f"{number:.2f}") for number in numbers]


@given(st.text('0123456789,;."/-e: \n\rjan\x00', max_size=40))
def test_any_text_gives_rows_or_an_input_error(read, body):
    try:
        assert read("name,fuel_kg,day\n" + body)
    except InputError as error:
        assert "table.csv" in str(error)


@given(st.lists(st.sampled_from(["1", "a", "# ", ",", ",", '"', '""', " ", "\t", "\n", "\n"]), max_size=25))
def test_list_and_frame_readers_agree_on_any_text(tmp_path_factory, fragments):
    path = tmp_path_factory.getbasetemp() / "agree.csv"
    path.write_text("a,b\n" + "".join(fragments))
    results = []
    for reader in (read_rows, read_frame_rows):
        try:
            results.append(list(reader(path, "table", [Column("a", "text"), Column("b", "text")])))
        except InputError as error:
            results.append(str(error))
    assert results[0] == results[1]


def test_quote_inside_a_cell_does_not_merge_rows(read):
    assert [row[0] for row in read('name,fuel_kg\n5" a,1\nb,2\n6" c,3\n')] == ['5" a', "b", '6" c']


def test_line_numbers_count_the_lines_of_a_multiline_cell(read):
    with pytest.raises(InputError, match="line 4"):
        read('name,fuel_kg\n"a\nb",1\nc,x\n')


def test_surplus_cell_far_to_the_right_is_rejected(read):
    with pytest.raises(InputError, match="line 3 has more cells"):
        read("name,fuel_kg\na,1\nb,2,,,,,,3\n")


def test_unread_columns_are_returned(tmp_path):
    (tmp_path / "t.csv").write_text(",fuel_kg,Burn,Remark,\n0,1,2,,\n")
    expected = ["column_1", "Burn", "Remark"]
    assert read_rows(tmp_path / "t.csv", "table", COLUMNS).ignored_columns == expected
    assert read_table(tmp_path / "t.csv", "table", COLUMNS).ignored_columns == expected


def test_data_on_two_sheets_is_rejected_unless_one_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        for name, fuel_kg in (("Jan", 1), ("Feb", 2)):
            book.add_worksheet(name).write_column(0, 0, ["fuel_kg", fuel_kg])
    with pytest.raises(InputError, match=r"several sheets \(Jan, Feb\)"):
        read_table(tmp_path / "t.xlsx", "table", COLUMNS)
    assert (
        read_table(tmp_path / "t.xlsx", "table", COLUMNS, Dialect(sheet="Feb")).frame["fuel_kg"].item() == 2
    )


def test_typed_durations_are_minutes(tmp_path):
    duration = timedelta(hours=3, minutes=40)
    columns = [Column("time_min", "minutes", ("time",), units={"#min": 1, "#h": 60, "#s": 1 / 60})]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Time (h)")
        for row, number_format in enumerate(("h:mm", "[h]:mm"), 1):
            sheet.write(row, 0, duration / timedelta(days=1), book.add_format({"num_format": number_format}))
    pl.DataFrame({"Time (h)": [duration] * 2}).write_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        assert read_frame(tmp_path / name, "table", columns)["time_min"].to_list() == pytest.approx(
            [220, 220]
        )


def test_workbooks_and_parquet_read_like_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet().write(0, 0, "Cover")
        sheet = book.add_worksheet()
        for line, row in enumerate([["Title"], [], ["Name", "Fuel kg", "Day"], *EXPECTED], 1):
            sheet.write_row(line, 1, row)
    days = [datetime(2024, 1, 2, 9), datetime(2024, 3, 15)]
    pl.DataFrame({"name": ["NAN", "b"], "burn": [1234.5, 7], "day": days}).write_parquet(
        tmp_path / "[t].parquet"
    )
    assert read_frame(tmp_path / "[t].parquet", "table", COLUMNS).drop("line").rows() == EXPECTED
    assert read_frame(tmp_path / "t.xlsx", "table", COLUMNS).rows() == [(5, *EXPECTED[0]), (6, *EXPECTED[1])]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.xls", "t.csv"])
def test_the_content_selects_the_format(tmp_path, name):
    (clean_path := tmp_path / "clean.csv").write_text(CLEAN)
    frame = pl.DataFrame(EXPECTED, ["name", "fuel_kg", "day"], orient="row")
    for write in (frame.write_csv, frame.write_parquet, frame.write_excel):
        write(buffer := io.BytesIO())
        (tmp_path / name).write_bytes(buffer.getvalue())
        assert (
            read_frame(tmp_path / name, "table", COLUMNS)
            .drop("line")
            .equals(read_frame(clean_path, "table", COLUMNS).drop("line"))
        )


def test_dialect_resolves_ambiguities(tmp_path):
    (tmp_path / "t.csv").write_bytes("name;fuel_kg;day;Note\nSão;1.234;01/02/2024;007\n".encode("latin-1"))
    table = read_table(tmp_path / "t.csv", "table", COLUMNS, Dialect("latin-1", ",", day_first=True))
    assert table.frame.rows() == [(2, "São", 1234, date(2024, 2, 1))]
    assert table.original.to_dicts() == [{"name": "São", "fuel_kg": 1234, "day": "01/02/2024", "Note": "007"}]


@pytest.mark.parametrize("limits", [Limits(size_bytes=10), Limits(rows=1), Limits(cells=5)])
@pytest.mark.parametrize("reader", [read_rows, read_frame])
def test_limits_are_enforced(tmp_path, reader, limits):
    (tmp_path / "t.csv").write_text(CLEAN)
    with pytest.raises(InputError, match="limit"):
        reader(tmp_path / "t.csv", "table", COLUMNS, limits)


@pytest.mark.parametrize("reader", [read_rows, read_frame])
def test_empty_rows_at_the_end_do_not_count(tmp_path, reader):
    (tmp_path / "t.csv").write_text(CLEAN + ",,\n" * 9)
    assert len(reader(tmp_path / "t.csv", "table", COLUMNS, Limits(rows=2))) == 2


def test_outlying_sheet_cell_is_rejected(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "fuel_kg")
        sheet.write("XFD2000", "x")
    with pytest.raises(InputError, match="XFD2000"):
        read_frame(tmp_path / "t.xlsx", "table", COLUMNS)


def test_read_rows_imports_no_array_library():
    check = "import sys, sild.tables; assert not {'polars', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
