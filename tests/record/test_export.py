import csv
import json
import runpy

import numpy as np
import polars as pl
import pytest
from scipy.io import loadmat

from sild.budget import fit, predict_route, read_flights
from sild.errors import InputError
from sild.paths import SHIPPED_DIRECTORY
from sild.record import layout
from sild.record.export import export_flights, export_run
from sild.record.flight_table import build_flight_table
from sild.record.reader import Run
from sild.studies.simulation.fly import fly
from tests.support.commands import run_sild, run_sild_json
from tests.support.recordings import INJECTION_STRINGS, build_cruise_columns, write_run

EXAMPLE = SHIPPED_DIRECTORY / "config" / "budget" / "simulated-flights.csv"


def build_route_arguments(*points):
    return {
        "route": {
            "name": "r",
            "waypoints": [{"name": name, "lat_deg": lat, "lon_deg": 10} for name, lat in points],
        }
    }


@pytest.fixture(scope="module")
def flight_result(tmp_path_factory):
    return fly(duration=20, turbulence="light", out=tmp_path_factory.mktemp("runs") / "run")


def test_each_format_holds_the_recorded_values_exactly(flight_result, tmp_path):
    recorded = Run(flight_result.run_dir).read_samples().columns
    for suffix in ("csv", "parquet", "mat"):
        result = run_sild_json("export", flight_result.run_dir, "--out", tmp_path / f"a.{suffix}")
        assert result["rows"] == 1001
    matlab = loadmat(tmp_path / "a.mat", simplify_cells=True)
    for table in (
        pl.read_csv(tmp_path / "a.csv"),
        pl.read_parquet(tmp_path / "a.parquet"),
        Run(flight_result.run_dir).frame(),
        matlab,
    ):
        for name in layout.TICK_FIELDS:
            np.testing.assert_array_equal(np.array(list(table[name]), float), recorded[name])
    units = json.loads(pl.read_parquet_metadata(tmp_path / "a.parquet")["units"])
    assert units == result["units"]
    assert (units["fuel_flow_pph"], matlab["units"]["ias_kt"]) == ("lb/h", "kt")
    assert {name for name in layout.TICK_FIELDS if not units[name]} == {"tick"}
    assert np.trapezoid(matlab["fuel_flow_pph"], matlab["time_s"]) / 3600 == pytest.approx(
        flight_result.fuel_lb, rel=0.002
    )


def test_laws_and_gaps_are_columns_and_a_formula_stays_text(tmp_path):
    changes = [
        (row, "use_law", {"controller": {"axis": "speed", "name": name}})
        for row, name in ((0, "pid"), (60, INJECTION_STRINGS[2]))
    ]
    run = write_run(tmp_path / "run", build_cruise_columns(4), changes=changes, lost=range(110, 120))
    assert export_run(run, tmp_path / "a.csv", hz=1)["gaps"] == 1
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row["tick"] for row in rows] == ["0", "50", "100", "150", "200"]
    assert [row["speed_law"] for row in rows] == ["pid"] * 2 + [f"'{INJECTION_STRINGS[2]}"] * 3
    assert [row["after_gap"] for row in rows] == ["false"] * 3 + ["true", "false"]
    export_run(run, tmp_path / "a.mat")
    matlab = loadmat(tmp_path / "a.mat", simplify_cells=True)
    assert list(matlab["speed_law_names"][matlab["speed_law"][59:61] - 1]) == ["pid", INJECTION_STRINGS[2]]


def test_nothing_is_overwritten_without_force(flight_result, tmp_path):
    existing = tmp_path / "mine.csv"
    existing.write_text("user data")
    assert "--force" in run_sild("export", flight_result.run_dir, "--out", existing, status=2).stderr
    assert existing.read_text() == "user data"
    for name in ("run.json", "events.jsonl", "recording-0001.mcap"):
        with pytest.raises(InputError):
            export_run(flight_result.run_dir, flight_result.run_dir / name, force=True)
    assert (
        export_run(flight_result.run_dir, existing, force=True)["rows"]
        == len(existing.read_text().splitlines()) - 1
    )


def test_flights_split_at_routes_and_resets_and_no_fuel_is_lost(tmp_path):
    columns = build_cruise_columns(900, hz=2)
    columns["time_s"][1401:] -= 700.5
    columns["dt_s"][1401] = 0
    changes = [
        (21, "follow_route", build_route_arguments((INJECTION_STRINGS[2], 0.0), ("END", 0.5))),
        (801, "follow_route", build_route_arguments(("FAR", 5), ("OFF", 9))),
    ]
    write_run(
        tmp_path / "run", columns, changes=changes, events=[(600, "route_finished", {})], lost=range(100, 200)
    )
    assert export_flights([tmp_path, tmp_path / "run"], tmp_path / "f.csv")["left_out"] == {
        "under a minute, between routes or resets": 1
    }
    table = pl.read_csv(tmp_path / "f.csv")
    durations_s = np.array([290, 100, 300, 199.5])
    assert table["flight_time_min"].to_numpy() == pytest.approx(durations_s / 60, abs=0.001)
    assert table["fuel_kg"].to_numpy() == pytest.approx(durations_s * 0.45359237, abs=0.001)
    assert table["distance_km"].to_numpy() == pytest.approx(durations_s * 0.1852, abs=0.001)
    assert table["origin"].to_list()[:3] == [f"'{INJECTION_STRINGS[2]}", "0.5N10.0E", "0.7N10.0E"]
    assert table["destination"][0] == "END"
    assert table.select("zfw_kg", "wind_kt", "source").row(0) == (45359.237, 20, "simulated (jsbsim)")
    assert read_flights(tmp_path / "f.csv").frame.height == 4


def test_a_flight_with_unmeasured_fuel_is_left_out(tmp_path):
    columns = build_cruise_columns(100, hz=2)
    columns["fuel_flow_pph"][50:100] = np.nan
    with pytest.raises(InputError, match="fuel not measured"):
        build_flight_table([write_run(tmp_path / "run", columns)])


def test_the_example_table_is_labeled_and_gives_a_budget():
    assert set(pl.read_csv(EXAMPLE)["source"]) == {"simulated (jsbsim)"}
    flights = read_flights(EXAMPLE)
    assert not flights.left_out
    # Zurich to Madrid is 670 NM, and the 737 takes 9 to 14 lb a mile.
    assert 2700 < predict_route(fit(flights), origin="ZRH", destination="MAD").predicted_fuel_kg < 4300


def test_the_example_table_is_what_its_script_flies(tmp_path):
    script = runpy.run_path(str(EXAMPLE.with_name("simulate_flights.py")))
    script["simulate"](tmp_path / "f.csv", script["ROUTES"][:1])
    [flight] = pl.read_csv(tmp_path / "f.csv").to_dicts()
    [shipped] = pl.read_csv(EXAMPLE).filter(run=flight["run"]).to_dicts()
    assert (flight["origin"], flight["destination"]) == ("EHAM", "EGLL")
    assert flight["fuel_kg"] == pytest.approx(shipped["fuel_kg"], rel=0.01)
