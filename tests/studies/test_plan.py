"""`sild plan`: weights, fuel, files and messages."""

import json
import shutil
from statistics import fmean

import pytest

import sild
from sild.cli.main import build_parser
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.units import KG_PER_LB
from sild.navigation.plan import FlightPlan, is_plan_file
from sild.navigation.route import Route, Waypoint
from tests.support.planning import (
    WEATHERS,
    build_trip,
    compute_descent_errors_pct,
    compute_trip_errors_pct,
)


@pytest.fixture(scope="module")
def result():
    return sild.plan("EHAM", "MAD", payload="16t", cost_index=20)


def test_trip_fuel_and_descent_distance_match_boeings_tables():
    assert fmean(map(abs, compute_trip_errors_pct().values())) < 3.0
    assert max(map(abs, compute_descent_errors_pct().values())) < 5.0


def test_two_airport_codes_give_a_plan_between_their_elevations(result):
    first, *_, last = result.navigation_log
    assert [row["name"] for row in result.navigation_log] == [
        "EHAM",
        "top of climb",
        "top of descent",
        "LEMD",
    ]
    assert (first["altitude_ft"], last["altitude_ft"]) == pytest.approx((1489, 3500), abs=5)
    assert result.distance_nm == pytest.approx(788, abs=2)
    assert (last["time_s"], last["fuel_used_lb"]) == (result.enroute_time_s, result.enroute_fuel_lb)
    assert not result.warnings


def test_the_weights_and_fuels_add_up(result):
    assert result.payload_lb == pytest.approx(16_000 / KG_PER_LB, abs=5)
    assert result.landing_weight_lb == pytest.approx(91_300 + result.payload_lb + result.reserve_fuel_lb)
    assert result.trip_fuel_lb == result.takeoff_fuel_lb + result.enroute_fuel_lb + result.approach_fuel_lb
    assert result.block_fuel_lb == result.taxi_fuel_lb + result.trip_fuel_lb + result.reserve_fuel_lb
    holding_lb = 0.95 * 2260 / KG_PER_LB / 2  # Boeing's flow at 60 t, flown straight for 30 minutes
    assert result.reserve_fuel_lb == pytest.approx(0.05 * result.trip_fuel_lb + holding_lb, rel=0.05)


@pytest.mark.parametrize("name", ["weight", "landing_weight"])
def test_each_weight_option_gives_the_same_flight(result, name):
    other = sild.plan("EHAM", "LEMD", cost_index=20, **{name: getattr(result, f"{name}_lb")})
    assert (other.weight_lb, other.payload_lb) == pytest.approx((result.weight_lb, result.payload_lb), abs=10)


def test_a_flight_time_is_met_with_a_payload(result):
    other = sild.plan("EHAM", "LEMD", payload="16t", flight_time=result.enroute_time_s + 120)
    assert other.enroute_time_s == pytest.approx(result.enroute_time_s + 120, abs=1)
    assert other.payload_lb == pytest.approx(result.payload_lb, abs=10)
    assert other.cost_index < 20 and other.enroute_fuel_lb < result.enroute_fuel_lb


def test_fixed_and_maximum_levels_are_kept():
    fixed = sild.plan(build_trip(400), level="FL300", cruise_speed="M0.74", descent_speed=300)
    assert (fixed.cruise_levels_ft, fixed.cruise_mach) == ([30_000], [0.74, 0.74])
    assert fixed.flight_plan.trajectory.get_point(350).ias_kt == pytest.approx(300, abs=1)
    capped = sild.plan(build_trip(400), max_level="FL260")
    assert capped.cruise_levels_ft == capped.baseline["cruise_levels_ft"] == [25_000]


@pytest.mark.parametrize(
    ("distance_nm", "options", "expected"),
    [
        (300, {"weight": "78t", "level": "FL410"}, "level 41,000 ft is not flown"),
        (300, {"weight": "78t"}, "above the maximum of 146,300 lb"),
        (3700, {"payload": "10t"}, "of reserves do not fit"),
    ],
)
def test_warnings(distance_nm, options, expected):
    assert any(expected in warning for warning in sild.plan(build_trip(distance_nm), **options).warnings)


def test_an_unmet_constraint_is_listed():
    result = sild.plan(build_trip(300, waypoints=[(15, {"name": "HIGH", "min_altitude_ft": 30_000})]))
    assert [unmet["name"] for unmet in result.unmet_constraints] == ["HIGH"]
    assert "HIGH" in result.warnings[0]


@pytest.mark.parametrize(
    ("distance_nm", "options", "expected"),
    [
        (6000, {}, "the tanks hold 46,063 lb"),
        (2500, {"payload": "25t"}, "above the maximum weight of 174,200 lb"),
        (1500, {"weight": "45t"}, "above the empty weight"),
        (300, {"weight": 65}, "weight 65 lb must be from 91,300"),
        (300, {"weight": "65t", "payload": "10t"}, "only one of"),
        (300, {"cost_index": 10, "flight_time": "1h"}, "not both"),
        (300, {"cost_index": float("nan")}, "cost index"),
        (300, {"flight_time": "10min"}, r"feasible range is 0:4\d:\d\d to 1:\d\d:\d\d"),
        (300, {"level": 350}, "like FL350"),
        (300, {"speed": "M0.9"}, "at most Mach 0.82"),
        (300, {"aircraft": "flightgear-c172p"}, "sild identify"),
    ],
)
def test_bad_input_is_refused(distance_nm, options, expected):
    with pytest.raises(InputError, match=expected):
        sild.plan(build_trip(distance_nm), **options)


def test_an_unknown_airport_is_refused():
    with pytest.raises(InputError, match=r"airport 'E\.AM' is unknown"):
        sild.plan("E.AM", "LEMD")


def test_the_profile_sets_the_baseline_and_the_allowances(tmp_path):
    profile = shutil.copy(load_aircraft().directory / "profile.toml", tmp_path)
    text = (tmp_path / "profile.toml").read_text()
    (tmp_path / "profile.toml").write_text(text.replace('baseline_speed = "280/M0.78"', "taxi_fuel_lb = 0"))
    result = sild.plan(build_trip(300), aircraft=profile)
    assert (result.baseline["speed"], result.taxi_fuel_lb) == ("260/M0.768", 0)


def test_a_simbrief_plan_gives_the_weather_and_cost_index(shared_data):
    path = shared_data / "routes" / "LEBL-LQSA-ofp.xml"
    result = sild.plan(path)
    assert result.cost_index == 46
    assert max(row["wind_kt"] for row in result.navigation_log) > 10
    assert any("ignored the SimBrief plan's weights" in warning for warning in result.warnings)


def test_saved_plans_load_unchanged_and_replace_only_plans(tmp_path):
    paths = {"out": tmp_path / "plan.json", "baseline_out": tmp_path / "baseline.json"}
    result = sild.plan(build_trip(200), weather=WEATHERS["head jet"], **paths)
    for path, expected in zip(paths.values(), (result.flight_plan, result.baseline_plan), strict=True):
        assert is_plan_file(path) and sild.load_plan(path).to_dict() == expected.to_dict()
    paths["baseline_out"].write_text("notes")
    before = paths["out"].read_bytes()
    with pytest.raises(InputError, match="already exists"):
        sild.plan(build_trip(100), **paths)
    assert paths["out"].read_bytes() == before
    sild.plan(build_trip(100), out=paths["out"])
    assert paths["out"].read_bytes() != before


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"format": 2}, "upgrade sild"),
        ({"kind": "fit"}, "is not a plan"),
        ({"route": {"waypoints": 1}}, "route is malformed"),
        ({"cost_index": "high"}, "cost_index"),
        ({"strategy": {"climb": [280, 0.78], "cruise": [], "descent": [280, 0.78]}}, "needs segments"),
        (
            {"strategy": {"climb": [280, 0], "cruise": [[0, 35_000, 0.78]], "descent": [280, 0.78]}},
            "each mach",
        ),
        ({"fixed": {"climb": [-280, 0.78]}}, "each ias_kt"),
    ],
)
def test_a_damaged_plan_is_refused(result, change, expected):
    with pytest.raises(InputError, match=expected):
        FlightPlan.from_dict(result.flight_plan.to_dict() | change)


def test_the_command_prints_a_log_or_json(capsys):
    def run_command(*arguments):
        build_parser("plan")(["plan", "EGLL", "EDDF", *arguments], result_action="return_none")
        return capsys.readouterr().out

    fields = json.loads(run_command("--isa-deviation", "-10", "--json"))
    assert fields["navigation_log"][1]["isa_deviation_c"] == -10
    assert fields["enroute_fuel_lb"] < fields["baseline"]["enroute_fuel_lb"]
    assert "top of descent" in run_command()


@pytest.mark.parametrize("wind_from_deg", [90, 270])
def test_the_flown_fuel_matches_the_plan_in_a_strong_crosswind(wind_from_deg):
    """The Coriolis force changes it by about 1% here, with the wind's side."""
    route = Route("north", [Waypoint(60.0, 0.0, 35_000), Waypoint(60.5, 0.0, 35_000)])
    weather = sild.build_uniform_weather(wind_from_deg, 100)
    result = sild.plan(route, weight="62t", level="FL350", speed="280/M0.76", weather=weather)
    flown = sild.fly(plan=result.flight_plan, tick_hz=5)
    assert flown.fuel_lb == pytest.approx(result.enroute_fuel_lb, rel=0.004)
