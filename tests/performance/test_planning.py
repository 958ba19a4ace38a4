"""The trajectory predictor and the optimizer, on the shipped 737-800."""

from itertools import pairwise, product
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sild.flight.atmosphere import compute_sound_speed_kt
from sild.flight.units import FPS_PER_KT, Speed
from sild.flight.weather import CALM_WEATHER, Weather, build_uniform_weather
from sild.flight.weather_points import WeatherPoint
from sild.performance.model import OperatingPoint
from sild.performance.planning.levels import list_flight_levels_ft
from sild.performance.planning.optimizer import find_time_range_s, optimize_strategy
from sild.performance.planning.predictor import predict_trajectory
from sild.performance.planning.strategy import (
    NO_FIXED_CHOICES,
    CruiseSegment,
    FixedChoices,
    SpeedSchedule,
    StartPoint,
    Strategy,
)
from sild.performance.planning.track import Constraint, Track
from sild.performance.planning.trajectory import Solution
from tests.support.planning import WEATHERS, compute_min_margin, load_b738

SPEEDS = SpeedSchedule(280.0, 0.78)
BASELINE = FixedChoices(None, SPEEDS, SPEEDS, SPEEDS, is_single_level=True)
NM_PER_DEG = 42.574  # of longitude at 45 N


def build_track(length_nm, constraints=(), start_ft=1500.0, end_ft=1500.0):
    """A negative length is westbound."""
    return Track([(45.0, 0.0), (45.0, length_nm / NM_PER_DEG)], start_ft, end_ft, constraints)


def build_start(weight_lb=145_000.0):
    return StartPoint(0.0, 1500.0, weight_lb, 0.0, 250.0)


def build_strategy(level_ft=35_000.0):
    return Strategy(SPEEDS, (CruiseSegment(0.0, level_ft, 0.78),), SPEEDS)


def predict(track, strategy=None, start=None, weather=CALM_WEATHER):
    aircraft, model = load_b738()
    return predict_trajectory(
        model, aircraft.limits, track, weather, start or build_start(), strategy or build_strategy()
    )


def optimize(track, weather=CALM_WEATHER, start=None, **options):
    aircraft, model = load_b738()
    return optimize_strategy(model, aircraft.limits, track, weather, start or build_start(), **options)


def test_level_flight_matches_a_fine_integration_of_the_flow():
    track = build_track(500, start_ft=35_000.0, end_ft=35_000.0)
    trajectory = predict(track, start=StartPoint(0.0, 35_000.0, 145_000.0, 0.0, 264.42))
    duration_h = track.length_nm * (1 + 35_000 / 20.9e6) / (0.78 * compute_sound_speed_kt(35_000))
    weight_lb = 145_000.0
    for _ in range(500):
        weight_lb -= (
            load_b738()[1].predict_flow_pph(OperatingPoint(35_000, 0.78, weight_lb)) * duration_h / 500
        )
    assert trajectory.duration_s == pytest.approx(3600 * duration_h, abs=1.0)
    assert trajectory.fuel_lb == pytest.approx(145_000 - weight_lb, rel=5e-4)


def test_a_climb_at_constant_mach_above_the_tropopause_follows_the_excess_thrust():
    track = build_track(300, start_ft=36_500.0, end_ft=38_500.0)
    trajectory = predict(track, build_strategy(38_500.0), StartPoint(0.0, 36_500.0, 120_000.0, 1.0, 255.4))
    gradient = load_b738()[1].predict_energy_gradient(OperatingPoint(37_500, 0.78, 120_000), 1.0)
    expected_s = 2000 / (gradient * 0.78 * compute_sound_speed_kt(37_500) * FPS_PER_KT)
    assert trajectory.get_point(trajectory.top_of_climb_nm).time_s - 1.0 == pytest.approx(
        expected_s, rel=0.01
    )


def test_a_uniform_wind_is_equivalent_to_its_air_distance():
    windy = predict(build_track(400), weather=build_uniform_weather(90, 60))
    calm = predict(build_track(400 + 60 * windy.duration_s / 3600))
    assert windy.duration_s == pytest.approx(calm.duration_s, rel=0.003)
    assert windy.fuel_lb == pytest.approx(calm.fuel_lb, rel=0.003)


def test_climbing_into_a_growing_headwind_takes_less_time_than_into_a_tailwind():
    trajectories = (predict(build_track(600), weather=WEATHERS[name]) for name in ("head jet", "tail jet"))
    head_s, tail_s = (item.get_point(item.top_of_climb_nm).time_s for item in trajectories)
    assert head_s < 0.9 * tail_s


def test_a_short_trip_turns_from_its_climb_to_its_descent():
    trajectory = predict(build_track(100))
    assert trajectory.top_of_climb_nm == trajectory.top_of_descent_nm
    assert 15_000 < max(point.altitude_ft for point in trajectory.points) < 25_000
    assert trajectory.points[-1].altitude_ft == 1500 and not trajectory.unmet_constraints


def test_feasible_constraints_are_met():
    constraints = [
        Constraint(20.0, -inf, 6000.0, Speed("kt", 220.0), "BELOW"),
        Constraint(300.0, 20_000.0, 20_000.0, Speed("kt", 260.0), "AT"),
        Constraint(370.0, 12_000.0, inf, None, "ABOVE"),
    ]
    trajectory = predict(build_track(400, constraints))
    below, at, above = (trajectory.get_point(item.distance_nm) for item in constraints)
    assert (below.altitude_ft, below.ias_kt) == pytest.approx((6000, 220))
    assert (at.altitude_ft, at.ias_kt) == pytest.approx((20_000, 260))
    assert above.altitude_ft == pytest.approx(12_000)
    assert trajectory.get_point(180.0).altitude_ft == 35_000
    assert trajectory.get_point(375.0).thrust == "speedbrake" and not trajectory.unmet_constraints


def test_an_infeasible_constraint_is_reported():
    (unmet,) = predict(build_track(400, [Constraint(20.0, 25_000.0, inf, None, "HIGH")])).unmet_constraints
    assert (unmet.name, unmet.quantity, unmet.limit) == ("HIGH", "altitude_ft", 25_000)
    assert 10_000 < unmet.predicted < 16_000


@pytest.mark.parametrize("distance_nm", [40.0, 200.0, 330.0])
def test_a_prediction_from_mid_flight_continues_the_whole_one(distance_nm):
    whole = predict(build_track(400))
    point = whole.get_point(distance_nm)
    start = StartPoint(
        distance_nm, point.altitude_ft, point.weight_lb, point.time_s, point.ias_kt, point.phase == "descent"
    )
    last = predict(build_track(400), start=start).points[-1]
    assert last.weight_lb == pytest.approx(whole.points[-1].weight_lb, abs=5.0)
    assert last.time_s == pytest.approx(whole.points[-1].time_s, abs=2.0)


CONSTRAINTS = st.builds(
    lambda fraction, altitude_ft, kind, speed_kt: (
        fraction,
        -inf if kind == "below" else altitude_ft,
        inf if kind == "above" else altitude_ft,
        speed_kt and Speed("kt", speed_kt),
    ),
    st.floats(0.01, 1.0),
    st.integers(2000, 41_000),
    st.sampled_from(["at", "above", "below"]),
    st.none() | st.integers(150, 340),
)


@settings(max_examples=25)
@given(st.floats(2.0, 600.0), st.lists(CONSTRAINTS, max_size=4), st.floats(0.0, 360.0), st.floats(0.0, 150.0))
def test_any_plan_is_ordered_within_the_limits_and_reports_each_miss(length_nm, rows, wind_from_deg, wind_kt):
    constraints = [Constraint(fraction * length_nm, *limits) for fraction, *limits in rows]
    track = build_track(length_nm, constraints)
    trajectory = optimize(track, build_uniform_weather(wind_from_deg, wind_kt)).trajectory
    assert trajectory.points[-1].distance_nm == track.length_nm
    for start, end in pairwise(trajectory.points):
        assert start.distance_nm <= end.distance_nm and start.time_s <= end.time_s
        assert start.weight_lb >= end.weight_lb
        assert end.ias_kt < (252 if end.altitude_ft < 9990 else 340) and end.mach < 0.82
    missed_nm = {unmet.distance_nm for unmet in trajectory.unmet_constraints}
    for distance_nm, min_ft, max_ft, *_ in track.constraints:
        is_met = min_ft - 100 <= trajectory.get_point(distance_nm).altitude_ft <= max_ft + 100
        assert is_met or distance_nm in missed_nm


def test_levels_follow_the_direction_of_flight():
    assert list_flight_levels_ft(build_track(300), 51_000)[-5:] == [37_000, 39_000, 41_000, 45_000, 49_000]
    assert list_flight_levels_ft(build_track(-300), 51_000)[-5:] == [38_000, 40_000, 43_000, 47_000, 51_000]
    assert optimize(build_track(-600)).strategy.cruise[0].altitude_ft % 2000 == 0


def test_a_heavy_flight_steps_up_with_a_margin_at_each_level():
    aircraft, model = load_b738()
    strategy, trajectory, _ = optimize(build_track(2600), start=build_start(172_000.0))
    levels_ft = [level.altitude_ft for level in strategy.list_levels()]
    assert len(levels_ft) >= 3 and levels_ft == sorted(levels_ft)
    assert compute_min_margin(model, aircraft.limits, trajectory) > -5e-4


def test_a_plan_descends_under_a_jet_that_lies_across_part_of_the_route():
    weather = Weather(
        WeatherPoint(lat_deg, lon_deg, 0, altitude_ft, 0, -wind_kt * (lon_deg in (14, 26)), 0)
        for lat_deg, lon_deg in product((40, 50), (0, 12, 14, 26, 28, 40))
        for altitude_ft, wind_kt in ((29_000, 0), (35_000, 150))
    )
    trajectory = optimize(build_track(1700), weather).trajectory
    before_ft, inside_ft, after_ft = (trajectory.get_point(nm).altitude_ft for nm in (250, 850, 1500))
    assert inside_ft <= 31_000 and min(before_ft, after_ft) >= 35_000


def test_no_strategy_on_a_full_grid_is_cheaper():
    aircraft, model = load_b738()
    track, weather = build_track(250), WEATHERS["tail jet"]
    costs_lb = []
    for level_ft, mach, climb_kt, descent_kt in product(
        range(29_000, 40_000, 2000), (0.70, 0.73, 0.76, 0.78), (255, 275, 295), (240, 260, 280)
    ):
        segments = (CruiseSegment(0.0, level_ft, mach),)
        strategy = Strategy(SpeedSchedule(climb_kt, mach), segments, SpeedSchedule(descent_kt, mach))
        trajectory = predict(track, strategy, weather=weather)
        if compute_min_margin(model, aircraft.limits, trajectory) >= 0:
            costs_lb.append(Solution(strategy, trajectory, 15.0).cost_lb)
    assert optimize(track, weather, cost_index=15.0).cost_lb < 1.0005 * min(costs_lb)


def test_a_higher_cost_index_buys_time_with_fuel():
    trajectories = [optimize(build_track(600), cost_index=value).trajectory for value in (0, 30, 100)]
    for slow, fast in pairwise(trajectories):
        assert fast.duration_s < slow.duration_s and fast.fuel_lb > slow.fuel_lb


@pytest.mark.parametrize(("length_nm", "name"), [(300, "calm"), (800, "tail jet"), (2000, "head jet")])
def test_the_baselines_time_is_met_with_less_fuel(length_nm, name):
    arguments = build_track(length_nm), WEATHERS[name], build_start(160_000.0)
    baseline = optimize(*arguments, fixed=BASELINE).trajectory
    trajectory = optimize(*arguments, arrival_time_s=baseline.duration_s).trajectory
    assert trajectory.duration_s == pytest.approx(baseline.duration_s, abs=1.0)
    assert trajectory.fuel_lb < baseline.fuel_lb


def test_the_baseline_has_the_best_single_level():
    aircraft, model = load_b738()
    track, weather = build_track(500), WEATHERS["tail jet"]
    trajectories = (predict(track, build_strategy(ft), weather=weather) for ft in range(25_000, 42_000, 2000))
    feasible = [item for item in trajectories if compute_min_margin(model, aircraft.limits, item) >= 0]
    expected_lb = min(item.fuel_lb for item in feasible)
    assert optimize(track, weather, fixed=BASELINE).trajectory.fuel_lb == pytest.approx(expected_lb, rel=2e-4)


def test_times_across_the_feasible_range_are_met_and_others_give_its_end():
    aircraft, model = load_b738()
    track = build_track(300)
    min_s, max_s = find_time_range_s(
        model, aircraft.limits, track, CALM_WEATHER, build_start(), NO_FIXED_CHOICES
    )
    for time_s, expected_s in ((min_s - 100, min_s), (min_s + 10, min_s + 10), (max_s - 300, max_s - 300)):
        assert optimize(track, arrival_time_s=time_s).trajectory.duration_s == pytest.approx(
            expected_s, abs=2.0
        )


def test_the_climb_slows_to_meet_a_constraint():
    fast = optimize(build_track(400), cost_index=200.0).trajectory
    constraint = Constraint(40.0, fast.get_point(40.0).altitude_ft + 1500.0)
    assert not optimize(build_track(400, [constraint]), cost_index=200.0).trajectory.unmet_constraints
