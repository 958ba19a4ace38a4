"""The report of a budget's own totals."""

import pytest
from pytest import approx

from sild import InputError, budget
from sild.report.build import build_report
from sild.report.content import Table
from sild.tables.writer import write_table

TIMETABLES = {
    "plain": (
        "From,To,aircraft,date,flights\nHKG,FRA,B77W,2027-01-05,3\nHKG,FRA,B77W,2027-02-05,1\nHKG,SYD,A333,2027-02-09,2",
        None,
    ),
    "decimal commas": (
        "Route;Type;Month;Frequency;Block time (h)\n"
        "HKG-FRA;B77W;2027-01;3;12,5\nHKG-FRA;B77W;2027-02;1;12,5\nHKG-SYD;A333;2027-02;2;9,25",
        None,
    ),
    "mapped": (
        "Von,Nach,aircraft,Tag,Anzahl\nHKG,FRA,B77W,5.1.2027,3\nHKG,FRA,B77W,5.2.2027,1\nHKG,SYD,A333,9.2.2027,2",
        'day_first = true\n[columns]\norigin = "Von"\ndestination = "Nach"\ndate = "Tag"\nflights = "Anzahl"',
    ),
}


def write_budget(directory, timetable, mapping=None, name="budget.csv", price_per_kg=None):
    (directory / "timetable.csv").write_text(timetable)
    (directory / "mapping.toml").write_text(mapping or "")
    result = budget.predict(
        "paper", directory / "timetable.csv", price_per_kg, mapping and directory / "mapping.toml"
    )
    write_table(result.table, directory / name)
    return result


def get_rows(report, title):
    [section] = [section for section in report.sections if section.title == title]
    [table] = [part for part in section.parts if isinstance(part, Table)]
    return {row[0]: dict(zip(table.header, row, strict=True)) for row in table.rows}


@pytest.mark.parametrize("name", ["budget.csv", "budget.parquet"])
@pytest.mark.parametrize("inputs", TIMETABLES.values(), ids=TIMETABLES)
def test_fuel_cost_and_co2_are_summed_by_route_and_month(tmp_path, inputs, name):
    result = write_budget(tmp_path, *inputs, name, price_per_kg=0.8)
    fuels_t, highs_t = (result.table[column] / 1000 for column in ("predicted_fuel_kg", "high_kg"))
    report = build_report(tmp_path / name)
    [totals] = get_rows(report, "Totals").values()
    assert (totals["Flights"], totals["Cost"], totals["Low cost"]) == approx(
        (6, result.totals["cost"], result.totals["low_cost"])
    )
    assert totals["CO₂, t"] == approx(3.16 * fuels_t.sum()) == result.totals["co2_kg"] / 1000
    routes, months = get_rows(report, "By route"), get_rows(report, "By month")
    assert (list(routes), list(months)) == (["VHHH-EDDF", "VHHH-YSSY"], ["2027-01", "2027-02"])
    assert (routes["VHHH-EDDF"]["Flights"], routes["VHHH-EDDF"]["Fuel, t"]) == approx((4, fuels_t[:2].sum()))
    assert months["2027-02"]["High, t"] == approx(highs_t[1:].sum())


def test_a_budget_needs_no_date_price_or_airports(tmp_path):
    write_budget(tmp_path, "distance_km,aircraft\n5000,B77W")
    report = build_report(tmp_path / "budget.csv")
    assert [plot.name for plot in report.plots] == ["fuel-by-route"]
    assert "Cost" not in get_rows(report, "Totals")["All flights"]
    with pytest.raises(InputError, match="nothing that sild can report"):
        build_report(tmp_path / "timetable.csv")
