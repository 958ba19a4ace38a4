from copy import deepcopy
from math import isfinite, sin
from statistics import pstdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from sild.control.bearing_correction import ErrorHistory
from sild.control.host_factory import create_host
from sild.control.registry import ControllerRegistry
from sild.control.signals import Signals
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.state import State
from sild.navigation.guidance import Guidance
from sild.runtime.requests import FollowRoute, SetTargets
from tests.support.plugins import write_speed_law
from tests.support.routes import build_route, filter_events, load_registry, start_flight

HEADING_LAWS = load_registry().list_names("heading")
LOOPS = load_aircraft().loops
STATE = State(heading_deg=90, track_deg=90, tas_kt=300, ground_speed_kt=300, roll_deg=0)


def create_heading_host(name):
    return create_host(load_registry().find_law("heading", name), LOOPS)


def step_on_route(host, error_deg, is_dialed=True):
    route = Guidance(1, -1e3 * error_deg, 5e4, 0, error_deg, 0, 40, 5e4, is_dialed, 1.5, 8)
    signals = Signals(speed_kt=250, altitude_ft=9000, heading_deg=error_deg, route=route)
    host.step(STATE, signals, 10)
    return signals.heading_deg


def start_law(name, **values):
    info = load_registry().find_law("heading", name)
    law = info.plugin_class()
    vars(law).update(info.default_values | values)
    law.reset(STATE, None, 90)
    return law


def build_history(*errors_deg):
    errors = ErrorHistory()
    for error_deg in errors_deg:
        errors.add_error(error_deg)
    return errors


@pytest.mark.parametrize("name", HEADING_LAWS)
def test_with_no_route_the_target_heading_is_held(name):
    signals = Signals(speed_kt=250, altitude_ft=9000, heading_deg=123.4)
    create_heading_host(name).step(STATE, signals, 0.02)
    assert signals.heading_deg == 123.4


@settings(max_examples=60)
@given(
    st.lists(
        st.floats(-180, 180) | st.sampled_from([0.0, 1e-300, 2e-9, -2e-9, 1.0, -1.0, 1e300]), max_size=30
    ),
    st.booleans(),
)
def test_any_finite_history_gives_a_finite_heading(history, is_dialed):
    hosts = [create_heading_host(name) for name in (*HEADING_LAWS, "atc-nn-pid")]
    hosts[-1].update_values({"absolute_ratios": 0, "reciprocal_trigger": 0})
    assert all(isfinite(step_on_route(host, error_deg, is_dialed)) for host in hosts for error_deg in history)


def test_the_error_history_of_a_long_leg_is_bounded():
    errors = build_history(*(sin(step) for step in range(5000)))
    assert len(errors.recent) == 64 and errors.total == approx(sum(map(sin, range(5000))))


def test_the_pid_is_the_papers_equation():
    host = create_heading_host("pid")
    step_on_route(host, 2)
    assert step_on_route(host, 5) == approx(5 + 0.76 * 5 + 0.25 * 7 + 0.09 * 3)


def test_the_ratio_gains_and_the_trigger_filter_worked_by_hand():
    errors = build_history(1, 2, 6)  # weights 1, 2 and 3; cut-offs 1, 1 and 5
    assert errors.compute_ratio_gains(False) == approx((2 / 6, 6 / 23, 4 / 6))
    assert start_law("atc-nn-pid").sum_selected_errors(errors) == 6  # exp(-18) < 5
    errors = build_history(3, 2, -1, -0.5)  # the newest two give exp(0.25) > 5/6, then exp(0.75) < 4
    assert start_law("atc-nn-pid").sum_selected_errors(errors) == -1.5
    assert (
        start_law("atc-nn-pid", reciprocal_trigger=0).sum_selected_errors(errors) == -0.5
    )  # 1 - exp(0.25) < 5/6


def test_atc_nn_pid_worked_by_hand():
    law = start_law("atc-nn-pid")
    law.network.forward = lambda *_: (0.5, 0.5, 0.5)
    kp, ki, kd = (0.5 + 2 / 6) * 2 / 6, (0.5 + 6 / 23) * 6 / 6, (0.5 + 4 / 6) * 4 / 2
    expected = (kp * 6 + ki * 6 + kd * 4) / (kp**2 + ki**2 + kd**2) ** 0.5
    assert law.compute_correction_deg(build_history(1, 2, 6)) == approx(expected)


@pytest.mark.parametrize(
    ("suffix", "switch"), [("nf", "filtering"), ("ni", "initialisation"), ("nc", "compensation")]
)
def test_each_ablation_is_its_switch(suffix, switch):
    laws = start_law(f"atc-nn-pid-{suffix}"), start_law("atc-nn-pid", **{switch: 0}), start_law("atc-nn-pid")
    ablation, switched_off, complete = (law.compute_correction_deg(build_history(1, 2, 6)) for law in laws)
    assert ablation == switched_off != complete


@pytest.mark.parametrize("name", [name for name in HEADING_LAWS if "nn" in name])
def test_the_networks_gradient_matches_finite_differences(name):
    errors, law = build_history(0.4, -1.1, 0.7), start_law(name, learning_rate=0)
    law.compute_correction_deg(errors)
    gradient = law.network.compute_gradient(law.network.sensitivity)
    for layer, rows in enumerate(gradient):
        for node, row in enumerate(rows):
            for index, slope in enumerate(row):
                corrections = []
                for delta in (1e-5, -1e-5):
                    perturbed = deepcopy(law)
                    perturbed.network.weights[layer][node][index] += delta
                    corrections.append(perturbed.compute_correction_deg(errors))
                assert slope == approx((corrections[0] - corrections[1]) / 2e-5, rel=1e-5, abs=1e-9)


def test_learning_increases_the_correction_of_a_persistent_error():
    law, errors = start_law("nn-pid"), build_history(2, 2)
    corrections = [law.compute_correction_deg(errors) for _ in range(3)]
    assert corrections[0] < corrections[1] < corrections[2]


def test_tecs_lets_altitude_vary_in_turbulence_and_still_captures_a_new_one():
    def fly_in_turbulence(law):
        flight, altitudes_ft = start_flight(options={"speed_law": law}, turbulence="moderate"), []
        flight.fly(300, lambda state, _: altitudes_ft.append(state.altitude_ft))
        return flight, altitudes_ft

    (tecs, tecs_altitudes_ft), (pid, pid_altitudes_ft) = fly_in_turbulence("tecs"), fly_in_turbulence("pid")
    assert pstdev(pid_altitudes_ft) < pstdev(tecs_altitudes_ft) < 100
    assert tecs.get_result().throttle_travel < pid.get_result().throttle_travel / 2
    tecs.sim.set_turbulence("none")
    tecs.apply_request(SetTargets(altitude_ft=22_000))
    end = tecs.fly(400).state
    assert (end.altitude_ft, end.ias_kt) == (approx(22_000, abs=30), approx(250, abs=1))


@pytest.mark.parametrize(
    ("climb", "min_altitude_ft"), [("-1e9", 19_700), ("float('nan')", 20_000), ("None", 20_000)]
)
def test_a_laws_climb_is_bounded_around_the_target_altitude(tmp_path, climb, min_altitude_ft):
    body = f"self.climb_fpm = {climb}\nreturn self.throttle"
    path = write_speed_law(tmp_path, "diver", body) / "diver.py"
    path.write_text(path.read_text() + "    commands_climb = True\n")
    flight = start_flight(options={"registry": ControllerRegistry([tmp_path]), "speed_law": "diver"})
    assert flight.fly(120).state.altitude_ft == approx(min_altitude_ft, abs=15)
    assert bool(filter_events(flight.events, "law_failed")) == (min_altitude_ft == 20_000)


def test_a_pilot_cannot_dial_a_bank(tmp_path):
    path = write_speed_law(tmp_path, "banker", axis="Heading") / "banker.py"
    path.write_text(path.read_text() + "    commands_bank = True\n")
    flight = start_flight(options={"registry": ControllerRegistry([tmp_path]), "heading_law": "banker"})
    with pytest.raises(InputError, match="pilot direct"):
        flight.apply_request(FollowRoute(build_route((90, 50)), pilot="virtual"))
