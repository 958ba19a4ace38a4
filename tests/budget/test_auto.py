import json
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from sild import budget
from sild.budget.intervals import Interval
from sild.errors import InputError
from tests.support.simulated_flights import simulate_network

ENDS = ["origin", "destination"]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """A model, and flights on pairs that it has not seen."""
    rows = simulate_network(3000, 120, seed=1)
    held_out = pl.min_horizontal(ENDS).add(pl.max_horizontal(ENDS)).rank("dense") % 2 == 0
    path = tmp_path_factory.mktemp("split") / "flights.csv"
    rows.filter(~held_out).write_csv(path)
    return budget.fit(budget.read_flights(path)), rows.filter(held_out)


@pytest.mark.parametrize(
    ("dropped", "max_error"),
    [([], 0.03), (["flight_time_min", "distance_km", "payload_kg", "wind_kt", "isa_dev_c", "date"], 0.045)],
)
def test_new_routes_are_accurate_and_the_interval_is_calibrated(split, write_csv, dropped, max_error):
    model, held_out = split
    rows = budget.predict(model, write_csv(held_out.drop(dropped))).table.with_columns(held_out["fuel_kg"])
    assert (rows["predicted_fuel_kg"] / rows["fuel_kg"] - 1).abs().median() < max_error
    assert abs(rows["predicted_fuel_kg"].sum() / rows["fuel_kg"].sum() - 1) < 0.01
    assert 0.85 <= rows["fuel_kg"].is_between(rows["low_kg"], rows["high_kg"]).mean() <= 0.95


def test_two_codes_are_enough_and_direction_matters(model):
    west, east = (
        budget.predict_route(model, origin=start, destination=end, aircraft="A320")
        for start, end in (("ewr", "SJC"), ("KSJC", "KEWR"))
    )
    assert 1.08 < west.predicted_fuel_kg / east.predicted_fuel_kg < 1.25  # 35 kt of wind on 450
    assert west.extrapolation is None
    assert west.distance_km == pytest.approx(4092 * 1.03 + 40, rel=0.01)


def test_extrapolation_is_flagged_and_widens_the_interval(model):
    near, far = (
        budget.predict_route(model, origin="JFK", destination=to, aircraft="A320") for to in ("DEN", "SIN")
    )
    assert far.extrapolation == "distance_km high"
    assert (
        budget.predict_route(model, 900, origin="JFK", destination="QQQQ").extrapolation
        == "place unknown: QQQQ"
    )
    assert far.high_kg / far.low_kg > 1.15 * near.high_kg / near.low_kg


def test_errors_due_to_extrapolation_do_not_widen_every_interval():
    """A fifth of the held-out routes lie far beyond the rest, and are 20% off; the others are 2% off."""
    far = np.arange(500) % 5 == 0
    error = np.random.default_rng(0).normal(0, 0.02, 500) + 0.2 * far
    rows = pl.DataFrame({"pair": range(500), "predicted_kg": np.exp(error), "log_extrapolation": 1.0 * far})
    rows = rows.with_columns(
        fuel_kg=1.0, distance_km=1000.0, flights=1.0, new_airport_count=0.0, is_unlocated=0.0
    )
    half_width = Interval.fit(rows, rows).compute_log_half_width(rows)
    assert 0.85 <= (abs(error) <= half_width).mean() <= 0.95


def test_timetable_values_are_per_flight_unless_the_mapping_lists_sums(model, write_csv, tmp_path):
    header = "origin,destination,aircraft,flights,distance_km,flight_time_min,payload_kg,note\n"
    single = budget.predict_route(
        model, 1270, origin="JFK", destination="ORD", aircraft="A320", flight_time_min=130, payload_kg=12_000
    )
    (tmp_path / "sums.toml").write_text('summed = ["distance_km", "flight_time_min", "payload_kg"]')
    for cells, mapping in (("1270,130,12000", None), ("38100,3900,360000", tmp_path / "sums.toml")):
        routes = write_csv(f"{header}JFK,ORD,A320,30,{cells},007\nJFK,ORD,A320,0,,,,\n")
        result = budget.predict(model, routes, price_per_kg=2, mapping=mapping)
        assert result.table["predicted_fuel_kg"].to_list() == pytest.approx(
            [30 * single.predicted_fuel_kg, 0], abs=1
        )
        assert result.table["note"][0] == "007"
        assert result.totals["cost"] == pytest.approx(2 * result.totals["predicted_fuel_kg"])
    with pytest.raises(InputError, match=r"line 2: impossible distance_km.*`summed`"):
        budget.predict(model, routes)


@pytest.mark.parametrize(
    ("column", "value", "expected_note"),
    [
        ("payload_kg", 37_000, None),
        ("payload_kg", 70_000, "payload_kg high"),
        ("distance_km", 2540, "distance_km far above the direct distance"),
    ],
)
def test_value_that_looks_like_a_sum_is_flagged_and_not_divided(
    model, write_csv, column, value, expected_note
):
    result = budget.predict(model, write_csv(f"from,to,aircraft,flights,{column}\nJFK,ORD,B763,2,{value}\n"))
    assert result.totals["summed_columns"] == []
    assert result.table["extrapolation"][0] == expected_note


def test_a_saved_model_gives_the_same_predictions(model, flights_csv, tmp_path):
    model.save(tmp_path / "model.json")
    reloaded = budget.load(tmp_path / "model.json")
    assert budget.predict(reloaded, flights_csv).table.equals(budget.predict(model, flights_csv).table)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 2}, "format 2"), ({"kind": "other"}, "not a budget model"), ({"choices": []}, "corrupt")],
)
def test_newer_or_corrupt_model_is_rejected(model, tmp_path, change, message):
    (tmp_path / "model.json").write_text(json.dumps(model.model_dump() | change))
    with pytest.raises(InputError, match=message):
        budget.predict_route(budget.load(tmp_path / "model.json"), 1000)


def test_flights_between_waypoints_need_only_their_distance(write_csv):
    km = np.linspace(200, 3000, 16)
    rows = pl.DataFrame({"origin": "START", "destination": "END", "distance_km": km, "fuel_kg": 500 + 3 * km})
    model = budget.fit(budget.read_flights(write_csv(rows)))
    result = budget.predict_route(model, 1234, origin=(47.0, 8.0), destination=(50.0, 20.0), aircraft="b738")
    assert result.predicted_fuel_kg == pytest.approx(500 + 3 * 1234, rel=0.005)


def test_a_model_of_one_season_is_unbiased_for_other_or_missing_dates(write_csv):
    rows = simulate_network(2400, 30, types=("A320",)).filter(pl.col("date").dt.month() <= 4)
    rows = rows.with_columns(pl.col("fuel_kg") * (1 + 0.02 * pl.col("date").dt.month()))
    model = budget.fit(budget.read_flights(write_csv(rows)), "mixed")
    for routes in (rows.drop("date"), rows.with_columns(date=date(2025, 9, 1))):
        fuel_kg = budget.predict(model, write_csv(routes)).totals["predicted_fuel_kg"]
        assert fuel_kg == pytest.approx(rows["fuel_kg"].sum(), rel=0.01)


def test_fit_is_robust_to_outliers_and_missing_values(model, flights_csv, write_csv):
    row = pl.int_range(pl.len())
    dirty = pl.read_csv(flights_csv).with_columns(
        pl.col("fuel_kg") * pl.when(row % 50 == 0).then(5).otherwise(1),
        pl.when(row % 7 > 0).then("flight_time_min"),
        pl.when(row % 5 > 0).then("payload_kg"),
    )
    dirty_model = budget.fit(budget.read_flights(write_csv(dirty)), "mixed")
    clean, fitted = (
        budget.predict(single, flights_csv).totals["predicted_fuel_kg"] for single in (model, dirty_model)
    )
    assert fitted == pytest.approx(clean, rel=0.012)


def test_mistyped_fuel_does_not_make_auto_choose_a_biased_model(write_csv):
    rows = simulate_network(900, 6, types=("A320",))
    dirty = rows.with_columns(
        pl.col("fuel_kg") * pl.when(pl.int_range(pl.len()) % 30 == 0).then(10).otherwise(1)
    )
    totals = budget.predict(budget.fit(budget.read_flights(write_csv(dirty))), write_csv(rows)).totals
    assert totals["predicted_fuel_kg"] == pytest.approx(rows["fuel_kg"].sum(), rel=0.02)
    assert totals["high_kg"] < 1.2 * totals["predicted_fuel_kg"]


def test_input_that_the_model_cannot_use_is_flagged_and_changes_nothing(model, write_csv):
    routes = write_csv("origin,destination,aircraft,zfw_kg,fuel_kg\nJFK,ORD,A320,55000,tbd\nJFK,ORD,A320,,\n")
    with_input, without_input = (
        budget.predict(model, routes).table.select("predicted_fuel_kg", "high_kg").rows()
    )
    assert with_input == without_input
    assert budget.predict(model, routes).table["extrapolation"].to_list() == ["zfw_kg not in model", None]


def test_evaluation_never_trains_on_a_held_out_pair(write_csv):
    """Each pair's fuel is off by its own factor, which only a leak could predict."""
    rows = simulate_network(400, 20, types=("A320",))
    pair = rows.select(pl.min_horizontal(ENDS).add(pl.max_horizontal(ENDS)).rank("dense")).to_series()
    rows = rows.with_columns(pl.col("fuel_kg") * np.random.default_rng(0).lognormal(0, 0.2, 21)[pair])
    flights = budget.read_flights(write_csv(rows))
    by_pair = budget.evaluate(flights, ["mixed"], folds=2)["models"]["mixed"]
    later = budget.evaluate(flights, ["mixed"], start=date(2024, 7, 1), min_flights=1)["models"]["mixed"]
    assert by_pair["median_route_error_pct"] > 8 > 3 > later["median_route_error_pct"]
    assert sum(route["actual_kg"] for route in by_pair["routes"]) == pytest.approx(rows["fuel_kg"].sum())
    assert sum(route["rows"] for route in later["routes"]) == (rows["date"] >= date(2024, 7, 1)).sum()


def test_auto_meets_its_targets_on_real_airline_data(shared_data):
    flights = budget.read_flights(
        shared_data / "anac" / "resumo_anual_2025.csv", "anac", {"airline": ["GLO"]}
    )
    assert flights.frame.height + sum(flights.left_out.values()) == 13_329
    auto = budget.evaluate(flights, ["auto"])["models"]["auto"]
    assert auto["median_route_error_pct"] <= 1.8
    assert auto["p90_route_error_pct"] <= 4.5
    assert 85 <= auto["route_coverage_pct"] <= 95


def test_a_model_of_the_last_release_is_saved_with_the_same_keys(tmp_path):
    released = Path(__file__).parents[1] / "fixtures" / "v0_1_0" / "budget-model.json"
    budget.load(released).save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text()) == json.loads(released.read_text())
