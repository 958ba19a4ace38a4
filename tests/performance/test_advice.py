"""The shipped schedule and its advice, against trimmed flight in the simulator."""

from math import inf, nan

import pytest

from sild.control.schedule import Schedule, format_schedule, load_schedule_or_default
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.flight.state import State
from sild.flight.units import Speed
from sild.performance.advice import compute_fuel_advice
from sild.performance.samples import SampleAverager
from sild.runtime.requests import SetTargets
from sild.sims.air_mass import AirMass
from sild.sims.embedded import EmbeddedSim
from sild.studies.baselines import compute_trimmed_lb_per_nm
from sild.studies.campaign.definition import build_campaign_start
from tests.support.performance import record_samples, start_flight

B738 = load_aircraft()
SHIPPED = load_schedule_or_default(B738)
BETWEEN_ENTRIES = [
    FlightCondition(21_000, 150_000, 50, 30),
    FlightCondition(31_000, 111_000, 110, 160),
    FlightCondition(34_000, 147_000, 0, 0),
    FlightCondition(38_000, 124_000, 45, 90),
]


def get_trimmed_state(condition, speed_kt):
    return EmbeddedSim(B738, build_campaign_start(condition, speed_kt)).read()


def compute_econ_lb_per_nm(condition):
    return compute_trimmed_lb_per_nm(B738, condition, SHIPPED.look_up(condition).speed_kt)


@pytest.mark.parametrize("condition", BETWEEN_ENTRIES)
def test_econ_is_within_0_3_percent_of_brute_force(condition):
    min_lb_per_nm = min(
        compute_trimmed_lb_per_nm(B738, condition, speed_kt) for speed_kt in range(190, 310, 3)
    )
    assert compute_econ_lb_per_nm(condition) < 1.003 * min_lb_per_nm


@pytest.mark.parametrize("condition", BETWEEN_ENTRIES)
@pytest.mark.parametrize("speed_kt", [225, 255])
def test_the_predicted_flow_is_for_the_speed_flown(condition, speed_kt):
    state = get_trimmed_state(condition, speed_kt)
    assert compute_fuel_advice(SHIPPED, B738, state)["predicted_flow_pph"] == pytest.approx(
        state.fuel_flow_pph, rel=0.005
    )


@pytest.mark.parametrize("condition", BETWEEN_ENTRIES)
def test_the_best_level_is_the_simulators(condition):
    advice = compute_fuel_advice(SHIPPED, B738, get_trimmed_state(condition, 250))
    levels_ft = [condition.altitude_ft + change_ft for change_ft in range(-4000, 4001, 2000)]
    costs = {
        level_ft: compute_econ_lb_per_nm(condition._replace(altitude_ft=level_ft)) for level_ft in levels_ft
    }
    assert costs[advice["best_level_ft"]] < 1.002 * min(costs.values()) < inf
    saving_pct = 100 * (1 - costs[advice["best_level_ft"]] / costs[condition.altitude_ft])
    assert advice["best_level_saving_pct"] == pytest.approx(saving_pct, abs=0.3)


def test_unknown_advice_is_none():
    entry = BETWEEN_ENTRIES[0]._asdict() | {"kp": 0.1, "ki": 0.0, "kd": 0.0}
    minimal, cruise = (
        Schedule(format_schedule({"aircraft": "b738"}, [entry]), "test"),
        get_trimmed_state(BETWEEN_ENTRIES[2], 250),
    )
    cases = [
        (None, cruise),
        (minimal, cruise),
        (SHIPPED, State()),
        (SHIPPED, cruise._replace(altitude_ft=0.0)),
    ]
    for schedule, sample in [*cases, (SHIPPED, cruise._replace(weight_lb=nan))]:
        assert set(compute_fuel_advice(schedule, B738, sample).values()) == {None}


@pytest.mark.parametrize(("target_ft", "climb_fpm"), [(35_000, 0), (35_000, 1800), (nan, 1800), (nan, -1800)])
def test_there_is_no_level_advice_in_a_climb_or_descent(target_ft, climb_fpm):
    level = get_trimmed_state(BETWEEN_ENTRIES[0], 250)
    assert compute_fuel_advice(SHIPPED, B738, level, level.altitude_ft)["best_level_ft"]
    advice = compute_fuel_advice(SHIPPED, B738, level._replace(vertical_speed_fpm=climb_fpm), target_ft)
    assert (advice["best_level_ft"], advice["best_level_saving_pct"]) == (None, None)


def test_the_predicted_flow_follows_temperature():
    start = build_campaign_start(BETWEEN_ENTRIES[0], 250)
    state = EmbeddedSim(B738, start, air_mass=AirMass(isa_deviation_c=20)).read()
    predicted_pph = compute_fuel_advice(SHIPPED, B738, state)["predicted_flow_pph"]
    assert predicted_pph == pytest.approx(state.fuel_flow_pph, rel=0.005)


def test_the_shipped_model_predicts_a_climb_an_idle_descent_and_a_turn():
    flight = start_flight(B738, FlightCondition(24_000, 125_000, 60, 40), 250, turbulence="none")
    averager = SampleAverager()
    for targets in (
        SetTargets(altitude_ft=27_000),
        SetTargets(altitude_ft=20_000, speed=Speed("kt", 205)),
        SetTargets(heading_deg=20),
    ):
        samples = record_samples(flight.apply_request(targets), 80, averager)
        predicted_pph = sum(SHIPPED.performance_model.predict_flow_pph(sample.point) for sample in samples)
        assert predicted_pph == pytest.approx(sum(sample.flow_pph for sample in samples), rel=0.03)
