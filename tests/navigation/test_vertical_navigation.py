"""Climbs, descents, constraints and plans, flown on embedded JSBSim."""

from functools import cache
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import sild
from sild.errors import InputError
from sild.flight.units import Speed, clamp
from sild.flight.weather import CALM_WEATHER
from sild.navigation.profile_update import ProfileUpdate
from sild.performance.planning.strategy import SpeedSchedule, StartPoint
from sild.record.reader import Run
from sild.record.replay import replay_run
from sild.runtime.requests import Release, SetTargets
from sild.runtime.snapshot import build_snapshot
from tests.support.whole_flights import B738, WholeFlight, build_jet, build_straight_route, load_schedule

AIRPORTS = {"start_altitude_ft": 1500.0, "end_altitude_ft": 1500.0}
SHORT_TRIP = build_straight_route((0, {}), (110, {}), course_deg=270, **AIRPORTS)


@cache
def plan_trip(**options):
    return sild.plan(SHORT_TRIP, weight="64t", **options).flight_plan


def build_descent(length_nm, start_ft=20_000, end_ft=4000):
    return build_straight_route((0, {"altitude_ft": start_ft}), (length_nm, {"altitude_ft": end_ft}))


def get_route_status(flight):
    return build_snapshot(flight.loop)["route"]


def test_a_plan_is_flown_with_its_fuel_and_time():
    plan = plan_trip(cost_index=30, weather=build_jet(270, 100))
    flight = WholeFlight(plan).fly_until(lambda state: state.time_s > 60)
    early = get_route_status(flight)
    result = flight.fly_to_end().get_result()
    assert result.fuel_lb == approx(plan.trajectory.fuel_lb, rel=0.005)
    assert result.duration_s == approx(plan.trajectory.duration_s, abs=10)
    assert flight.state.altitude_ft == approx(1500, abs=100) and flight.list_warnings() == []
    assert max(state.ias_kt for state in flight.states if state.altitude_ft < 9900) < 255
    assert (early["phase"], early["arrival_time_s"]) == ("climb", approx(result.duration_s, abs=10))
    assert early["fuel_on_arrival_lb"] == approx(flight.state.fuel_lb, abs=20)
    assert early["distance_nm"] + early["top_of_descent_nm"] == approx(
        plan.trajectory.top_of_descent_nm, abs=1
    )


@pytest.mark.parametrize("wind", ["270/20", "90/20"])
def test_a_required_time_is_met_in_an_unforecast_wind(wind, tmp_path):
    with WholeFlight(
        plan_trip(flight_time=1300), wind=wind, out=tmp_path / "run" if wind == "90/20" else None
    ) as flight:
        assert flight.fly_to_end().get_result().duration_s == approx(1300, abs=10)
    assert flight.find_events("use_profile")[0]["reason"] == "weather" and flight.list_warnings() == []
    if wind == "90/20":
        assert replay_run(Run(tmp_path / "run")).get_failure() is None


def test_a_required_time_that_the_wind_makes_impossible_is_reported_at_once():
    flight = WholeFlight(plan_trip(flight_time=1300), wind="270/120").fly(10)
    (miss,) = flight.find_events("constraint_missed")
    assert miss["expected_time_s"] == 1300 and miss["predicted_time_s"] > 1400


def test_a_new_cost_index_remakes_the_plan():
    flight = WholeFlight(plan_trip(cost_index=0)).fly(10)
    slow = get_route_status(flight)
    fast = get_route_status(flight.apply_request(SetTargets(cost_index=200)).fly(10))
    assert fast["cost_index"] == 200 and fast["arrival_time_s"] < slow["arrival_time_s"] - 30
    assert fast["fuel_on_arrival_lb"] < slow["fuel_on_arrival_lb"]
    with pytest.raises(InputError, match="cost index -1"):
        flight.apply_request(SetTargets(cost_index=-1))


def test_a_cost_index_raises_the_economy_speed_with_no_route():
    options = {"altitude": "FL250", "duration": 120, "tick_hz": 5}
    assert sild.fly(cost_index=100, **options).mean_mach > sild.fly(cost_index=0, **options).mean_mach + 0.02


def test_each_kind_of_constraint_is_met():
    route = build_straight_route(
        (0, {}),
        (10, {"max_altitude_ft": 5000, "speed": Speed("kt", 220)}),
        (40, {"min_altitude_ft": 14_000}),
        (75, {"altitude_ft": 11_000, "speed": Speed("kt", 240)}),
        (95, {"min_altitude_ft": 6000, "max_altitude_ft": 7000}),
        (112, {"altitude_ft": 3000, "speed": Speed("kt", 210)}),
        cruise_altitude_ft=17_000,
        start_altitude_ft=1500,
    )
    flight = WholeFlight(route, wind="240/30").fly_to_end()
    for waypoint in route.waypoints[1:]:
        state, (low_ft, high_ft) = flight.find_state_abeam(waypoint), waypoint.altitude_range_ft
        assert low_ft - 100 < state.altitude_ft < high_ft + 100
        assert waypoint.speed is None or state.ias_kt == approx(waypoint.speed.value, abs=5)
    assert max(state.altitude_ft for state in flight.states) == approx(17_000, abs=30)
    assert flight.list_warnings() == []


def test_a_descent_starts_late_and_is_flown_at_idle():
    flight = WholeFlight(build_descent(75)).fly_to_end()
    descent = [state for state in flight.states if 4500 < state.altitude_ft < 19_500]
    assert descent[0].time_s > 150 and flight.state.altitude_ft == approx(4000, abs=100)
    assert sum(state.throttle + state.speedbrake for state in descent) / len(descent) < 0.08


def test_an_unforeseen_tailwind_takes_speedbrake_which_a_release_retracts():
    flight = WholeFlight(build_descent(60)).fly_until(lambda state: state.altitude_ft < 18_000)
    for wind_kt in range(2, 42, 2):
        flight.sim.set_wind(270, wind_kt)
        flight.fly(3)
    flight.fly_until(lambda state: state.speedbrake > 0.5)
    assert not flight.navigator.finished
    flight.apply_request(Release()).fly(10)
    assert flight.state.speedbrake == 0


def test_a_descent_that_is_too_steep_is_reported_before_it_starts():
    flight = WholeFlight(build_descent(20)).fly_to_end()
    predicted, actual = flight.find_events("constraint_missed")
    assert predicted["sim_time_s"] < 1 and predicted["expected_altitude_ft"] == 4000
    assert predicted["predicted_altitude_ft"] == approx(actual["actual_altitude_ft"], abs=600)
    assert (
        max(state.speedbrake for state in flight.states) > 0.99
        and "envelope_exceeded" not in flight.list_warnings()
    )


def test_with_no_performance_model_the_path_is_geometric():
    flight = WholeFlight(build_descent(45, 14_000), has_model=False).fly(5)
    assert get_route_status(flight)["top_of_descent_nm"] == approx(45 - 10_000 / 300, abs=5)
    assert flight.fly_to_end().state.altitude_ft == approx(4000, abs=100) and flight.list_warnings() == []


def test_with_thrust_alone_the_speeds_are_flown_and_the_levels_advised():
    route = build_straight_route(
        (0, {"altitude_ft": 12_000}), (12, {"speed": Speed("kt", 230)}), (35, {"altitude_ft": 8000})
    )
    flight = WholeFlight(route).apply_request(Release(frozenset({"pitch", "roll"}))).fly(1)
    trim_deg = flight.state.pitch_deg

    def follow_advice(state):
        error_ft = flight.navigator.get_status()["advised_altitude_ft"] - state.altitude_ft
        error_deg = trim_deg + clamp(0.01 * error_ft, -3, 3) - state.pitch_deg
        elevator = 0.1 * error_deg - 0.05 * state.pitch_rate_dps
        flight.link.commands = flight.link.commands._replace(elevator=elevator)

    flight.fly_until(follow_advice)
    assert [event["altitude_ft"] for event in flight.find_events("level_advice")] == [12_000, 8000]
    assert flight.find_state_abeam(route.waypoints[1]).ias_kt == approx(230, abs=5)
    assert flight.navigator.finished and flight.state.altitude_ft < 9000


def test_an_altitude_set_by_hand_cancels_the_descent():
    flight = (
        WholeFlight(build_descent(30, 12_000)).fly(5).apply_request(SetTargets(altitude_ft=12_000)).fly(120)
    )
    assert flight.state.altitude_ft == approx(12_000, abs=30) and get_route_status(flight)["phase"] is None


@st.composite
def generate_routes(draw):
    points, distance_nm = [], 0
    for _ in range(draw(st.integers(2, 7))):
        field = draw(st.sampled_from(["altitude_ft", "min_altitude_ft", "max_altitude_ft", "level_ft"]))
        fields = {field: draw(st.none() | st.integers(2, 40).map(lambda level: 1000.0 * level))}
        points.append(
            (distance_nm, fields | {"speed": draw(st.sampled_from([None, None, Speed("kt", 220)]))})
        )
        distance_nm += draw(st.integers(1, 150))
    return build_straight_route(*points, end_altitude_ft=draw(st.sampled_from([None, 1500.0])))


@settings(deadline=None, max_examples=30)
@given(generate_routes(), st.floats(-0.2, 1), st.integers(2000, 39_000), st.booleans())
def test_a_profile_meets_or_reports_every_altitude(route, joined_fraction, altitude_ft, has_model):
    start = StartPoint(joined_fraction * route.distances_nm[-1], altitude_ft, 140_000, 0.0, 240)
    model = load_schedule().performance_model if has_model else None
    update = ProfileUpdate(route, None, None, model, B738, CALM_WEATHER, start, SpeedSchedule(280, 0.78))
    profile = update.compute_profile()
    trajectory, unmet_names = profile.trajectory, {item.name for item in profile.trajectory.unmet_constraints}
    assert profile.has_model == has_model and 0 <= trajectory.duration_s < inf
    for distance_nm, waypoint in zip(route.distances_nm, route.waypoints, strict=True):
        low_ft, high_ft = waypoint.altitude_range_ft
        is_met = low_ft - 100 <= trajectory.get_point(distance_nm).altitude_ft <= high_ft + 100
        assert is_met or waypoint.name in unmet_names or distance_nm <= start.distance_nm + 1e-6


@pytest.mark.parametrize("seed", [1, 2])
def test_gusts_in_a_descent_near_the_maximum_speed_are_no_oscillation(seed):
    route = build_straight_route((0, {"altitude_ft": 24_000}), (40, {"altitude_ft": 11_000}), (42, {}))
    assert WholeFlight(route, speed="336", turbulence="light", seed=seed).fly_to_end().list_warnings() == []
