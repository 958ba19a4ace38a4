"""Envelope protection outranks targets and controllers, and recovers from what it agrees to engage in."""

from math import nan

import pytest
from pytest import approx

from sild import Controller
from sild.control.controller_info import ControllerInfo
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.faults import FaultCode
from sild.flight.kinematics import get_alpha_deg, get_load_factor_g
from sild.flight.state import Commands
from sild.flight.units import Speed
from sild.runtime.requests import Engage, Release, SetTargets, UseController
from sild.runtime.start import build_start_condition
from sild.studies.simulation.flight import FlightError
from tests.benchmarks import upsets
from tests.benchmarks.handling import record_states, start_flight

B738 = load_aircraft()
MACH_078 = Speed("mach", 0.78)


def start_at(tick_hz=10, **condition):
    return start_flight(B738, build_start_condition(B738, **condition), tick_hz=tick_hz)


def list_warnings(flight):
    return [event["event"] for event in flight.metrics.warnings]


def override_state(flight, **fields):
    step = flight.sim.step
    flight.sim.step = lambda commands: step(commands)._replace(**fields)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_upset_is_refused_or_recovered(seed):
    assert upsets.fly_case(seed).result in ("refused", "recovered")


@pytest.mark.parametrize("engage_kt", [205, 190, 170])
def test_a_slow_nose_high_climb_is_refused_or_recovered(engage_kt):
    flight = start_at(25, altitude="FL200", speed=210).apply_request(Release())
    flight.link.commands = Commands(0.0, 0.25, 0.0, 0.0)
    flight.fly(120, lambda state, _: state.ias_kt < engage_kt).apply_request(Engage())
    if not flight.autopilot.axes:
        assert engage_kt == 170 and flight.loop.last_refusal.fault.code is FaultCode.UNRECOVERABLE_ATTITUDE
        return
    target_ft, states = flight.state.altitude_ft, record_states(flight, 200)
    assert max(state.alpha_deg for state in states) < upsets.STALL_ALPHA_DEG
    assert states[-1].altitude_ft == approx(target_ft, abs=50) and states[-1].ias_kt > 195


@pytest.mark.parametrize(("axes", "is_engaged"), [({"thrust"}, True), ({"pitch"}, False), ({"roll"}, False)])
def test_a_steep_bank_is_refused_only_on_the_axes_that_would_have_to_recover(axes, is_engaged):
    flight = start_at().apply_request(Release())
    override_state(flight, roll_deg=70.0)
    flight.fly(0.1).apply_request(Engage(frozenset(axes)))
    assert bool(flight.autopilot.axes) == is_engaged
    assert list_warnings(flight.fly(2)) == ([] if is_engaged else ["engage_refused"])


@pytest.mark.parametrize(
    "commands",
    [{"elevator": 1.0}, {"elevator": -1.0}, {"elevator": 0.25}, {"aileron": 1.0}, {"elevator": -0.25}],
)
@pytest.mark.parametrize("altitude", [3000, "FL350"])
def test_a_controller_that_holds_a_surface_over_is_outranked_then_replaced(commands, altitude):
    class HardOver(Controller):
        name, outputs = "hard-over", ("throttle", *commands)

        def step(self, state, signals, dt_s):
            signals.throttle = 0.6
            for name, value in commands.items():
                setattr(signals, name, value)

    flight = start_at(25, altitude=altitude).apply_request(UseController(ControllerInfo.from_class(HardOver)))
    states = record_states(flight, 330)
    assert sum(state.alpha_deg > upsets.STALL_ALPHA_DEG for state in states) * flight.dt_s < 6  # in all three
    assert max(abs(state.roll_deg) for state in states) < 70
    assert min(state.altitude_ft for state in states) > 300
    assert min(state.ias_kt for state in states) > 165 and max(state.ias_kt for state in states) < 365
    assert list_warnings(flight).count("envelope_exceeded") >= 3
    assert (
        flight.verdict.failures[0].startswith("law_failed (hard-over): ")
        and len(flight.verdict.failures) == 1
    )


def test_an_unreachable_level_is_approached_at_the_target_speed_and_reported_once():
    flight = start_at(5, altitude="FL350", weight=165_000, speed="M0.78")
    states = record_states(flight.apply_request(SetTargets(MACH_078, altitude_ft=41_000)), 1800)
    assert min(state.mach for state in states) > 0.765 and states[-1].mach == approx(0.78, abs=0.001)
    assert states[-1].altitude_ft - states[-1500].altitude_ft > 40  # the weight is falling
    assert list_warnings(flight) == ["altitude_unreachable"]


def test_a_descent_at_the_speed_limit_keeps_its_rate_near_idle():
    flight = start_at(5, altitude="FL230", speed=325)
    flight.apply_request(SetTargets(Speed("mach", 0.78, 340), altitude_ft=10_000))
    states = [state for state in record_states(flight, 300) if 11_000 < state.altitude_ft < 18_000]
    assert max(state.vertical_speed_fpm for state in states) < -1300
    assert max(state.throttle for state in states) < 0.25 and max(state.ias_kt for state in states) < 340


@pytest.mark.parametrize(("wind_from_deg", "wind_kt"), [(90, 47), (270, 120)])
def test_a_wind_jump_past_a_speed_limit_is_reported_and_recovered(wind_from_deg, wind_kt):
    flight = start_at(speed="M0.78").fly(5)
    flight.sim.set_wind(wind_from_deg, wind_kt)
    assert flight.fly(0.1).state.mach > 0.855 or flight.state.ias_kt < 191
    assert flight.fly(400).state.altitude_ft == approx(35_000, abs=30)
    assert list_warnings(flight) == ["envelope_exceeded"]


def test_flaps_end_the_engagement_and_refuse_the_next():
    flight = start_at()
    override_state(flight, flaps=0.2)
    with pytest.raises(FlightError, match="flaps are 20% extended"):
        flight.fly(1)
    assert flight.loop.get_engage_inhibit().code is FaultCode.FLAPS_EXTENDED


def test_the_speedbrake_raises_the_minimum_speed():
    flight = start_at(altitude="FL200")
    clean_kt = flight.apply_request(SetTargets(Speed("kt", 100))).autopilot.targets.speed_target_kt
    override_state(flight, speedbrake=1.0)
    assert flight.fly(1).autopilot.targets.speed_target_kt - 3 == approx(1.07 * (clean_kt - 3), abs=0.1)


def test_the_estimates_match_jsbsim_in_a_climbing_turn():
    flight = start_flight(B738, Condition(15_000, 150_000, 230), tick_hz=10)
    for state in record_states(flight.apply_request(SetTargets(heading_deg=240, altitude_ft=15_500)), 60):
        hidden = state._replace(alpha_deg=nan, load_factor_g=nan)
        assert get_alpha_deg(hidden) == approx(state.alpha_deg, abs=0.5)
        assert get_load_factor_g(hidden) == approx(state.load_factor_g, abs=0.15)
