"""Changes of level and speed schedules, with no route."""

import pytest
from pytest import approx

from sild.errors import InputError
from sild.flight.units import Speed, parse_speed
from sild.runtime.requests import SetTargets
from sild.runtime.start import build_start_condition
from sild.sims.coarse import CoarseSim
from sild.studies.simulation.flight import Flight
from tests.support.routes import load_registry
from tests.support.whole_flights import B738, load_schedule


def fly_to_level(start_ft, end_ft, speed, duration_s):
    start = build_start_condition(B738, altitude=start_ft, speed=speed)
    flight = Flight(B738, start, registry=load_registry(), schedule=load_schedule(), tick_hz=5, sim=CoarseSim)
    states = []
    flight.apply_request(SetTargets(parse_speed(speed), altitude_ft=end_ft))
    flight.fly(duration_s, lambda state, _: states.append(state))
    assert states[-1].altitude_ft == approx(end_ft, abs=10)
    assert max(abs(state.altitude_ft - start_ft) for state in states) < abs(end_ft - start_ft) + 30
    assert max(abs(state.load_factor_g - 1) for state in states) < 0.16
    return states


def select_states(states, low_ft, high_ft):
    return [state for state in states if low_ft < state.altitude_ft < high_ft]


def test_a_climb_is_at_full_thrust_and_accelerates_above_fl100():
    states = fly_to_level(7000, 17_000, "290/M0.78", 330)
    assert max(state.ias_kt for state in select_states(states, 0, 9900)) < 254
    for state in select_states(states, 14_500, 15_500):
        assert (state.throttle, state.ias_kt) == (1, approx(290, abs=4))
    assert states[-1].ias_kt == approx(290, abs=1)


def test_a_mach_descent_changes_over_to_knots_at_idle():
    states = fly_to_level(34_000, 27_000, "M0.78", 300)
    assert max(state.ias_kt for state in states) < 285
    assert {state.throttle for state in select_states(states, 28_000, 33_000)} == {0}
    assert states[-1].ias_kt == approx(280, abs=1)


def test_a_descent_slows_to_250_kt_before_fl100():
    states = fly_to_level(13_000, 9000, "M0.78", 290)
    assert states[0].ias_kt == approx(280, abs=1)
    assert max(state.ias_kt for state in select_states(states, 0, 10_000)) < 254


def test_a_mach_number_is_kept_at_the_level_for_which_it_is_set():
    assert fly_to_level(26_000, 26_000, "M0.78", 30)[-1].mach == approx(0.78, abs=0.002)


@pytest.mark.parametrize("text", ["280/M0.78", "M.78/280", "280kt / .78", "0.78/280"])
def test_a_speed_schedule_is_parsed_in_either_order(text):
    assert parse_speed(text) == parse_speed(str(parse_speed(text))) == Speed("mach", 0.78, 280)


@pytest.mark.parametrize("text", ["280/290", "250/280/M0.78", "econ/280", "280/"])
def test_an_invalid_speed_schedule_is_refused(text):
    with pytest.raises(InputError, match="not understood"):
        parse_speed(text)
