"""The report of a plan, alone and beside its flight."""

import numpy as np
import pytest
from pytest import approx

import sild
from sild.errors import InputError
from sild.report.build import build_report
from sild.report.page import render_page
from tests.support.recordings import build_cruise_columns, write_run

ROUTE = "name,lat,lon,altitude_ft\nA,45,-30,5000\n<b>B</b>,45,-29.6,8000\nC,45,-29.2,5000\n"


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plan")
    (directory / "route.csv").write_text(ROUTE)
    outputs = {"out": directory / "plan.json", "baseline_out": directory / "baseline.json"}
    return directory, sild.plan(directory / "route.csv", **outputs)


def get_series(report, plot_name):
    [plot] = [plot for plot in report.plots if plot.name == plot_name]
    return {series.name: series for series in plot.layers}


def test_plans_are_overlaid_with_their_constraints(planned):
    directory, result = planned
    report = build_report(directory / "plan.json", directory / "baseline.json")
    fuel = get_series(report, "plan-fuel")
    assert fuel["plan.json"].y[-1] == approx(result.enroute_fuel_lb)
    assert fuel["baseline.json"].y[-1] == approx(result.baseline["enroute_fuel_lb"])
    assert get_series(report, "plan-altitude")["constraint"].y == (8000, 5000)
    assert "<b>B" not in render_page(report)


def test_a_flight_is_shown_beside_the_plan_that_it_recorded(planned):
    directory, result = planned
    flight = sild.fly(plan=directory / "plan.json", tick_hz=5, out=directory / "run")
    report = build_report(directory / "run")
    altitude = get_series(report, "plan-altitude")
    flown, plan = altitude["flown"], altitude["plan"]
    assert np.interp(17, flown.x, flown.y) == approx(np.interp(17, plan.x, plan.y), abs=100)
    assert get_series(report, "plan-fuel")["flown"].y[-1] == approx(flight.fuel_lb, rel=0.005)
    assert f"against the planned {result.enroute_fuel_lb:,.0f} lb" in report.conclusion[-1]


def test_a_run_that_joins_a_named_plan_starts_at_its_distance_along_it(planned, tmp_path):
    directory, result = planned
    columns = build_cruise_columns(20)
    columns["lat_deg"], columns["lon_deg"] = (
        np.full_like(columns["time_s"], 45),
        np.full_like(columns["time_s"], -29.6),
    )
    run = write_run(tmp_path / "run", columns)
    assert "plan-altitude" not in [plot.name for plot in build_report(run).plots]
    flown = get_series(build_report(run, directory / "plan.json"), "plan-altitude")["flown"]
    assert flown.x[0] == approx(result.distance_nm / 2, abs=0.1)
    with pytest.raises(InputError, match="alone with runs"):
        build_report(run, directory / "plan.json", directory / "baseline.json")
