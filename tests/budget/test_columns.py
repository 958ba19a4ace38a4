"""Each column of a flight table is read, rejected by name, or listed as ignored."""

from pathlib import Path

import polars as pl
import pytest

from sild import budget
from sild.budget.flights import read_routes
from sild.errors import InputError
from sild.paths import SHIPPED_DIRECTORY
from tests.support.commands import run_sild, run_sild_json
from tests.support.simulated_flights import simulate_network
from tests.support.table_cases import CASES

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v0_1_0"
# AMS to ATH is 2,183 km on the great circle.
SPELLINGS = {
    ("flights", 30): [
        *("Number of flights", "Frequency", "No. of Flights", "# flights", "FlightCount", "n_flights"),
        *("Flights per week", "Total departures", "Sectors", "Count"),
    ],
    ("aircraft", "B738"): ["Type", "A/C Type", "Equipment", "AircraftType", "Aircraft type (ICAO)", "Fleet"],
    ("payload_kg", 20_000): [
        *("Payload", "Payload (kgs)", "PAYLOADKG", "payload in kilograms", "Avg payload per flight [kg]"),
        *(("Payload (tonnes)", 20), ("PayloadLbs", 44_092.45), ("Payload", "20 t"), ("Load", "20000 kg")),
    ],
    ("flight_time_min", 210): [
        *("Flight time (mins)", "Scheduled block time [min]", "Block minutes", "Duration", "Flight time"),
        *(("Block time (h)", 3.5), ("block_time_h", 3.5), ("Flight hours", 3.5), ("Block time", 3.5)),
        *(("Air time (hh:mm)", "3:30"), ("Duration", "3h 30m"), ("Block", "03:30"), ("ETE (sec)", 12_600)),
    ],
    ("distance_km", 2315): [
        *("Distance", "Dist (km)", "Stage length, kilometres", "km"),
        *(
            ("Dist [NM]", 1250),
            ("Dist", 1250),
            ("Distance (nautical miles)", 1250),
            ("Distance (sm)", 1438.47),
        ),
    ],
    ("wind_kt", -60): [
        *("Wind (kts)", "Wind", "Avg Wind", "Tailwind component (knots)"),
        *(("Headwind (kt)", 60), ("Wind (m/s)", -30.8667), ("wind_km_h", -111.12)),
    ],
    ("zfw_kg", 60_000): ["Zero-fuel weight (kg)", ("ZFW [t]", 60)],
    ("isa_dev_c", 10): ["ISA deviation (°C)", ("ISA dev (°F)", 18)],
    ("perf_pct", 2): ["Perf (%)", ("Perf", "2%")],
    ("seats", 180): ["Number of seats", "Seats available"],
}
SIMILAR_HEADINGS = [
    *("Payload (stone)", "Payload (tons)", "Payload %", "Paylod", "Cargo (kg)", "Weight", "Rotations"),
    *("Fligths", "Days of operation", "Block time (days)", "Time", "Flugzeit (min)", "Great circle distance"),
    *("Strecke (km)", "Distance (furlongs)", "Wind speed (kt)", "Wind (Bft)", "Aircraft family", "ZFW (st)"),
]
UNRELATED_HEADINGS = [
    *("Flight", "Flight number", "Flight No", "Flight ID", "Flight type", "Airline", "Registration", "Tail"),
    *(
        "Aircraft registration",
        "Departure time",
        "Arrival time (UTC)",
        "STD",
        "Taxi time (min)",
        "Delay (min)",
    ),
    *(
        "Origin city",
        "Country",
        "Gate",
        "Notes",
        "Crew",
        "Fuel price",
        "Block fuel (kg)",
        "Load factor",
        "Pax",
    ),
    *(
        "Take-off weight (kg)",
        "Cost per km",
        "Year built",
        "Service type",
        "Day of week",
        "Revenue",
        "Window",
    ),
    *("fuel_kg", "predicted_fuel_kg", "low_kg", "high_kg", "extrapolation", "fuel_cost", "Route"),
]


@pytest.fixture
def write_route(write_csv):
    return lambda cells: write_csv(pl.DataFrame([{"From": "AMS", "To": "ATH"} | cells]))


@pytest.fixture(scope="module")
def case_model():
    return budget.fit(budget.read_flights(CASES / "simulated-flights.csv"))


@pytest.mark.parametrize(
    ("name", "expected", "heading", "cell"),
    [
        (name, expected, *((spelling, expected) if isinstance(spelling, str) else spelling))
        for (name, expected), spellings in SPELLINGS.items()
        for spelling in spellings
    ],
)
def test_heading_spelling_gives_the_input(write_route, name, expected, heading, cell):
    routes = read_routes(write_route({heading: cell}))
    assert routes.frame[name].item() == (
        expected if name == "aircraft" else pytest.approx(expected, rel=1e-5)
    )
    assert routes.ignored_columns == []


@pytest.mark.parametrize("heading", SIMILAR_HEADINGS)
def test_similar_heading_is_rejected_unless_ignored(write_route, heading):
    path = write_route({heading: 12})
    with pytest.raises(InputError, match="--ignore-column") as error:
        read_routes(path)
    assert repr(heading) in str(error.value)
    assert read_routes(path, ignore_columns=[heading]).ignored_columns == [heading]


def test_unrelated_headings_are_listed(write_route):
    assert (
        read_routes(write_route(dict.fromkeys(UNRELATED_HEADINGS, 12))).ignored_columns == UNRELATED_HEADINGS
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"Distance": 1250}, "'Distance' has no unit, and disagrees"),
        ({"Dist": 2315}, "'Dist' has no unit, and disagrees"),
        ({"Distance": 2315, "To": "QQQQ"}, "'Distance' has no unit"),
        ({"Payload": 20}, "could be tonnes"),
        ({"Payload": 40_000, "Fuel (lb)": 15_000}, "other columns are in pounds"),
        ({"Load": 85}, "has no unit"),
        ({"Block time (hh:mm)": "3.30"}, "has no unit"),
        ({"Frequency": 1357}, "weekdays"),
        ({"Wind": 40, "Wind direction": 270}, "component along the route"),
        ({"Headwind": 40, "Tailwind": 0}, "both"),
        ({"flights": 2, "Total payload (kg)": 20_000}, "could be the sum"),
        ({"Month": "Q1"}, "line 2: month 'Q1'"),
    ],
)
def test_ambiguous_column_is_rejected(write_route, cells, message):
    with pytest.raises(InputError, match=message):
        read_routes(write_route(cells))


def test_empty_flight_count_is_not_one_flight(write_csv):
    path = write_csv("from,to,flights,fuel_kg\nAMS,ATH,30,210000\nAMS,LIS,#REF!,180000\n")
    with pytest.raises(InputError, match="line 3: no flight count"):
        read_routes(path)
    assert budget.read_flights(path).frame["line"].to_list() == [2]


def test_unit_row_gives_the_units(write_csv):
    flights = budget.read_flights(
        write_csv("From,To,Fuel,Payload,Block time\n,,lb,t,min\nAMS,ATH,10000,20,210\n")
    )
    assert flights.frame.select("fuel_kg", "payload_kg", "flight_time_min").row(0) == pytest.approx(
        (4535.9237, 20_000, 210)
    )


def test_mapping_assigns_and_ignores_headings(write_route, tmp_path):
    (tmp_path / "map.toml").write_text(
        'ignore = ["Type"]\n[columns]\npayload_kg = "Cargo (lb)"\nflights = "Rotations"\nseats = "Count"'
    )
    path = write_route({"Cargo (lb)": 1000, "Rotations": 3, "Type": "charter", "Count": 180})
    routes = read_routes(path, tmp_path / "map.toml")
    assert routes.frame.select("payload_kg", "flights", "aircraft", "seats").row(0) == (
        453.59237,
        3,
        None,
        180,
    )
    assert routes.ignored_columns == ["Type"]


def test_flight_count_multiplies_the_budget(case_model):
    totals = budget.predict(case_model, CASES / "timetable-flight-count.csv").totals
    assert (totals["flights"], totals["predicted_fuel_kg"]) == pytest.approx((30, 211_000), rel=0.005)


def test_unit_spellings_give_the_result_of_the_documented_headings(case_model, write_route):
    documented = write_route(
        {"aircraft": "B738", "payload_kg": 20_000, "flight_time_min": 220, "wind_kt": -60}
    )
    expected = budget.predict(case_model, documented).totals
    assert budget.predict(case_model, CASES / "timetable-unit-spellings.csv").totals == expected


def test_type_heading_gives_the_same_model(case_model, write_csv):
    path = write_csv((CASES / "simulated-flights.csv").read_text().replace("aircraft", "Type"))
    assert budget.fit(budget.read_flights(path)) == case_model


def test_distance_of_a_row_of_two_flights_is_per_flight(case_model):
    totals = budget.predict(case_model, CASES / "timetable-distance-only.csv").totals
    assert totals["predicted_fuel_kg"] == pytest.approx(18_090, rel=0.001)


def test_payload_raises_the_fuel_in_a_model_of_the_shipped_example():
    flights = budget.read_flights(SHIPPED_DIRECTORY / "config" / "budget" / "simulated-flights.csv")
    assert flights.ignored_columns == ["mean_altitude_ft", "mean_mach", "source", "run"]
    model = budget.fit(flights)
    light, heavy = (
        budget.predict_route(model, origin="LHR", destination="MAD", payload_kg=payload_kg)
        for payload_kg in (8000, 16_000)
    )
    assert (light.extrapolation, heavy.extrapolation) == (None, None)
    assert 1.06 < heavy.predicted_fuel_kg / light.predicted_fuel_kg < 1.15  # the aircraft is 15% heavier


def test_aircraft_and_date_are_flagged_by_a_model_fitted_without_them(write_csv):
    model = budget.fit(
        budget.read_flights(write_csv(simulate_network(60, 10).drop("aircraft", "date"))), "global"
    )
    rows = simulate_network(60, 10).head(1)
    notes = budget.predict(model, write_csv(rows)).table["extrapolation"].item()
    assert notes == "month not in model; aircraft not in model"


def test_simplified_equations_flag_the_inputs_that_they_fix(write_csv):
    routes = write_csv("Sector,AC Code,Flight time,Avg Wind\nHKG FRA,B77W,12,-30\n")
    for name, expected in (("paper", None), ("paper-simplified", "wind_kt not in model")):
        assert budget.predict(budget.load(name), routes).table["extrapolation"].item() == expected


def test_stored_model_predicts_as_it_did():
    result = budget.predict(budget.load(FIXTURES / "budget-model.json"), FIXTURES / "timetable.csv")
    assert result.table.equals(pl.read_csv(FIXTURES / "expected" / "budget.csv"))


def test_commands_report_ignored_columns(write_csv, tmp_path):
    path = write_csv(simulate_network(60, 10).with_columns(Rotations=1, Gate=pl.lit("D7")))
    model = tmp_path / "model.json"
    assert "'Rotations' is not understood" in run_sild("budget", "fit", path, "--out", model, status=2).stderr
    for command, expected in (
        (("fit", path, "--out", model, "--model", "global"), ["Rotations", "Gate"]),
        (("predict", model, path), ["fuel_kg", "Rotations", "Gate"]),
        (("evaluate", path, "--models", "global", "--folds", 2, "--workers", 1), ["Rotations", "Gate"]),
    ):
        assert (
            run_sild_json("budget", *command, "--ignore-column", "Rotations")["ignored_columns"] == expected
        )
