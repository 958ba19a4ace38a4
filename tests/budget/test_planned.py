"""Budgets from an aircraft's planner, with no flown data."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import sild
from sild import InputError, budget
from sild.budget import planned
from sild.budget.surrogate import estimate_values
from sild.flight.aircraft import SHIPPED_AIRCRAFT
from sild.flight.units import KG_PER_LB


@pytest.fixture(scope="module")
def b738():
    return budget.load("b738")


def predict_fuels_kg(model, path):
    return budget.predict(model, path).table["predicted_fuel_kg"].to_list()


@pytest.mark.parametrize("ends", [("AMS", "MAD"), ("BOG", "GRU")])
def test_a_budget_is_the_plans_trip_and_taxi_fuel(ends):
    plan = sild.plan(*ends, payload="14t", cost_index=35)
    model = budget.load("b738", cost_index=35)
    result = budget.predict_route(
        model, plan.distance_nm * 1.852, origin=ends[0], destination=ends[1], payload_kg=14_000
    )
    expected_kg = (plan.trip_fuel_lb + plan.taxi_fuel_lb) * KG_PER_LB
    assert result.predicted_fuel_kg == approx(expected_kg, rel=0.002)
    assert result.extrapolation is None and result.interval_basis.startswith("assumed")


def test_payload_wind_and_temperature_change_the_fuel(b738, write_csv):
    rows = ["15000,,0,0", "20000,,0,0", "15000,,-45,0", "15000,,0,20", ",56413,0,0"]
    table = write_csv("payload_kg,zfw_kg,wind_kt,isa_dev_c,distance_km\n" + ",2000\n".join([*rows, ""]))
    base_kg, heavy_kg, headwind_kg, warm_kg, by_zfw_kg = predict_fuels_kg(b738, table)
    assert 1.05 < heavy_kg / base_kg < 1.09  # Breguet: at most the 8% of added weight
    assert 1.08 < headwind_kg / base_kg < 1.13  # a tenth of the airspeed
    assert 1.0 < warm_kg / base_kg < 1.03
    assert by_zfw_kg == approx(base_kg, abs=0.1)


def test_each_given_input_narrows_the_interval(b738, write_csv):
    rows = ["AMS,MAD,,,", "AMS,MAD,15000,,", "AMS,MAD,15000,1560,", "AMS,MAD,15000,1560,0"]
    table = budget.predict(
        b738, write_csv("\n".join(["from,to,payload_kg,distance_km,wind_kt", *rows]))
    ).table
    ratios = (table["high_kg"] / table["predicted_fuel_kg"]).to_numpy()
    assert (np.diff(ratios) < 0).all() and 1.05 < ratios[-1] < ratios[0] < 1.2


def test_an_unused_input_is_flagged(b738):
    result = budget.predict_route(b738, 900, flight_time_min=80, aircraft="B737-800")
    assert result.extrapolation == "flight_time_min not in model"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("AMS,SYD,B738,", "line 3: b738: the trip of .* the tanks hold"),
        ("AMS,MAD,B738,36000", "line 3: .* above the maximum weight"),
        ("AMS,MAD,A320,", "line 3: aircraft 'A320' is not b738"),
    ],
)
def test_a_flight_that_the_aircraft_cannot_make_is_rejected(b738, write_csv, row, message):
    with pytest.raises(InputError, match=message):
        budget.predict(b738, write_csv(f"origin,destination,aircraft,payload_kg\nAMS,LHR,738,\n{row}"))


def test_an_aircraft_is_loaded_by_name_or_path_and_needs_a_performance_model(b738):
    assert budget.load(SHIPPED_AIRCRAFT / "b738").aircraft == b738.aircraft
    with pytest.raises(InputError, match="sild identify"):
        budget.load("flightgear-c172p")
    with pytest.raises(InputError, match="only to an aircraft"):
        budget.load("paper", cost_index=20)
    with pytest.raises(InputError, match="is an aircraft"):
        budget.explain(b738)


def test_the_surrogate_estimates_a_smooth_function_from_few_evaluations():
    features = np.column_stack([np.random.default_rng(0).uniform(0, 2, (2000, 3)), np.ones(2000)])
    values = np.sin(features[:, 0]) + features[:, 1] * features[:, 2] / 5
    evaluated_rows = []
    estimates, _ = estimate_values(features, lambda row: evaluated_rows.append(row) or values[row], 0.003)
    assert estimates == approx(values, abs=0.02)
    assert len(set(evaluated_rows)) == len(evaluated_rows) <= 200


def test_a_large_timetable_is_interpolated_and_an_overload_is_still_rejected(b738, write_csv, monkeypatch):
    monkeypatch.setattr(planned, "_MAX_EXACT_FLIGHTS", 5)
    monkeypatch.setattr("sild.budget.surrogate._BATCH_SIZE", 4)
    routes = pl.DataFrame({"distance_km": np.linspace(900, 1300, 300), "payload_kg": 15_000})
    fuels_kg = predict_fuels_kg(b738, write_csv(routes))
    exact_kg = budget.predict_route(b738, routes["distance_km"][111], payload_kg=15_000).predicted_fuel_kg
    assert fuels_kg[111] == approx(exact_kg, rel=0.003)
    routes[111, "payload_kg"] = 36_000
    with pytest.raises(InputError, match="line 113"):
        budget.predict(b738, write_csv(routes))
