"""The estimator on simulated sweeps against brute-force trimming, and on a closed-form aircraft."""

from functools import cache
from math import inf, nan, sqrt

import numpy as np
import pytest

import sild
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio, compute_temperature_ratio
from sild.flight.condition import FlightCondition
from sild.performance.cruise import build_level_point, find_best_speed_kt
from sild.performance.estimator import fit_model
from sild.performance.model import OperatingPoint
from sild.performance.priors import build_prior
from sild.performance.samples import Sample
from sild.sims.embedded import steady_fuel_flow_pph
from sild.studies.campaign.definition import build_campaign_start
from tests.support.performance import (
    compute_speed_loss_pct,
    fly_speed_sweep,
    get_cruise_condition,
    write_altered_drag,
)

B738 = load_aircraft()
CRUISE = FlightCondition(31_000, 135_000, 0, 0)


@cache
def fly_b738_sweep():
    return fly_speed_sweep(B738, CRUISE, 260, duration_s=600, seed=5)


def fit_samples(aircraft, samples):
    return fit_model(build_prior(aircraft, samples), samples)


def compute_loss_pct(model, aircraft, condition):
    return compute_speed_loss_pct(aircraft, condition, find_best_speed_kt(model, aircraft.limits, condition))


@pytest.mark.parametrize(("change_ft", "max_loss_pct"), [(0, 1), (-4000, 2), (4000, 2)])
def test_sweep_finds_the_best_speed_at_nearby_levels(change_ft, max_loss_pct):
    condition = CRUISE._replace(altitude_ft=CRUISE.altitude_ft + change_ft)
    assert compute_loss_pct(fit_samples(B738, fly_b738_sweep()), B738, condition) < max_loss_pct


def test_sweep_finds_the_best_speed_of_a_turboprop_with_a_wrong_profile(tmp_path):
    aircraft = sild.import_aircraft("DHC6", out=tmp_path / "DHC6").aircraft
    condition = get_cruise_condition(aircraft)
    samples = fly_speed_sweep(aircraft, condition, aircraft.cruise.speed_kt, duration_s=600, seed=5)
    assert compute_loss_pct(fit_samples(B738, samples), aircraft, condition) < 1


def test_partial_sweep_points_past_its_slow_end(tmp_path):
    altered = write_altered_drag(B738, tmp_path / "altered", zero_lift=0.008)
    samples = fly_speed_sweep(altered, CRUISE, 270, duration_s=240, seed=5, speed_range_kt=(250, 280))
    best_kt = find_best_speed_kt(fit_samples(B738, samples), B738.limits, CRUISE)
    assert best_kt < 245 and compute_speed_loss_pct(altered, CRUISE, best_kt) < 1


def test_errors_are_within_three_standard_deviations_that_grow_away_from_the_data():
    model, sds = fit_samples(B738, fly_b738_sweep()), []
    for condition in CRUISE, FlightCondition(15_000, 105_000, 0, 0):
        point = build_level_point(condition, 250)
        actual_pph = steady_fuel_flow_pph(B738, build_campaign_start(condition, 250))
        sds.append(model.compute_flow_sd(point))
        assert abs(model.predict_flow_pph(point) / actual_pph - 1) < 3 * sds[-1]
    assert 3 * sds[0] < 0.03 and sds[1] > 2 * sds[0]


def test_biased_angle_of_attack_does_not_bias_the_flow():
    biased = [sample._replace(updraft_gradient=sample.updraft_gradient + 0.01) for sample in fly_b738_sweep()]
    point = build_level_point(CRUISE, 250)
    expected_pph = steady_fuel_flow_pph(B738, build_campaign_start(CRUISE, 250))
    assert fit_samples(B738, biased).predict_flow_pph(point) == pytest.approx(expected_pph, rel=0.015)


def test_best_speed_follows_wind_and_cost_index_and_stays_within_thrust():
    model = fit_samples(B738, fly_b738_sweep())
    tailwind_kt, calm_kt, headwind_kt = (
        find_best_speed_kt(model, B738.limits, CRUISE._replace(wind_kt=wind_kt, wind_angle_deg=angle_deg))
        for wind_kt, angle_deg in ((100, 180), (0, 0), (100, 0))
    )
    assert tailwind_kt + 5 < calm_kt < headwind_kt - 5
    heavy = FlightCondition(38_000, 155_000, 0, 0)
    speed_kt = find_best_speed_kt(model, B738.limits, heavy, cost_index=500)
    assert speed_kt > find_best_speed_kt(model, B738.limits, heavy)
    assert model.predict_throttle(build_level_point(heavy, speed_kt)) == pytest.approx(0.992, abs=0.002)


def compute_textbook_flow_pph(point):
    """A jet with a parabolic polar, 1,300 ft² of wing and an idle flow of 1,000 lb/h."""
    force_lb = 1481 * compute_pressure_ratio(point.altitude_ft) * point.mach**2 * 1300
    thrust_lb = (
        force_lb * (0.021 + 0.045 * (point.weight_lb / force_lb) ** 2)
        + point.weight_lb * point.energy_gradient
    )
    return max(
        (0.4 + 0.4 * point.mach) * sqrt(compute_temperature_ratio(point.altitude_ft)) * thrust_lb, 1000
    )


def draw_textbook_samples(count, seed):
    rng = np.random.default_rng(seed)
    rows = rng.uniform((20_000, 0.55, 110_000, -0.08), (35_000, 0.75, 140_000, 0.03), (count, 4)).tolist()
    points = [OperatingPoint(*row[:3], energy_gradient=row[3]) for row in rows]
    return [
        Sample(point, compute_textbook_flow_pph(point) * rng.normal(1, 0.01), nan, 10) for point in points
    ]


def compute_mean_error(model):
    points = [sample.point for sample in draw_textbook_samples(100, seed=99)]
    return np.mean(
        [abs(model.predict_flow_pph(point) / compute_textbook_flow_pph(point) - 1) for point in points]
    )


def test_outliers_and_invalid_samples_do_not_move_the_fit():
    samples = draw_textbook_samples(150, seed=0)
    samples[::10] = [sample._replace(flow_pph=3 * sample.flow_pph) for sample in samples[::10]]
    point = samples[1].point
    invalid = [
        Sample(point, nan, nan, 10),
        Sample(point, inf, nan, 10),
        Sample(point._replace(mach=0), 1, 0, 10),
    ]
    model = fit_samples(None, samples + invalid)
    assert compute_mean_error(model) < 0.01
    assert (model.sample_count, model.has_throttle_data) == (150, False)
    assert fit_model(model, invalid) is model


def test_posterior_is_a_prior_for_later_samples():
    first = fit_samples(None, draw_textbook_samples(40, seed=1))
    second = fit_model(first, draw_textbook_samples(150, seed=2))
    assert compute_mean_error(second) < min(compute_mean_error(first), 0.01)
    assert second.sample_count == 190


@pytest.mark.parametrize("count", [1, 2, 50])
def test_one_steady_condition_gives_its_flow_and_little_about_others(count):
    point = OperatingPoint(30_000, 0.7, 130_000)
    model = fit_samples(None, [Sample(point, 4321.0, 0.6, 10)] * count)
    assert model.predict_flow_pph(point) == pytest.approx(4321, rel=0.005)
    assert model.compute_ratio_sd(point, point._replace(mach=0.6)) > 0.03
