"""Test inputs in the cascade, read back from the recording."""

import numpy as np
import pytest
from scipy.signal import chirp

from sild import Controller, InputError, Run
from sild.control.controller_info import ControllerInfo
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.record.replay import replay_run
from sild.runtime.requests import Excite, Release, SetTargets, build_use_request
from tests.benchmarks.handling import record_states, start_flight

START = Condition(30000, 130000, 270)


def start(**options):
    return start_flight(load_aircraft(), START, tick_hz=20, **options)


def test_a_chirp_is_recorded_replays_and_is_no_oscillation(tmp_path):
    with start(out=tmp_path) as flight:
        flight.apply_request(Excite("elevator", "chirp", 0.08, 20.0, 0.3, 1.5))
        flight.apply_request(Excite("heading_deg", "step", 5.0, 3.0)).fly(22)
    added = Run(tmp_path).frame()["excitation.elevator"].to_numpy()[1:]
    expected = 0.08 * chirp(np.arange(400) / 20, 0.3, 20, 1.5, method="logarithmic", phi=-90)
    assert added[:400] == pytest.approx(expected, abs=1e-9) and not added[400:].any()
    assert not flight.metrics.warnings and not flight.autopilot.cascade.shapers.exciters
    assert replay_run(Run(tmp_path)).get_failure() is None


def test_a_doublet_does_not_accumulate_in_a_controller_that_reads_its_output():
    class Incremental(Controller):
        name, outputs = "incremental", ("rudder",)

        def step(self, state, signals, dt_s):
            signals.rudder += 0.0

    flight, rudder = start(), []
    flight.apply_request(build_use_request(ControllerInfo.from_class(Incremental))).fly(2)
    flight.apply_request(Excite("rudder", "doublet", 0.1, 1.0))
    flight.fly(1.5, lambda _, commands: rudder.append(commands.rudder))
    assert rudder == pytest.approx([0.1] * 10 + [-0.1] * 10 + [0.0] * 10)


@pytest.mark.parametrize(
    ("signal", "amplitude", "field", "expected"),
    [
        ("speed_kt", -3, "ias_kt", 267),
        ("altitude_ft", 50, "altitude_ft", 30050),
        ("heading_deg", 5, "heading_deg", 95),
    ],
)
def test_a_step_moves_a_target(signal, amplitude, field, expected):
    state = start().fly(1).apply_request(Excite(signal, "step", amplitude)).fly(45).state
    assert getattr(state, field) == pytest.approx(expected, abs=0.1 * abs(amplitude))


def test_a_constant_is_limited_and_lasts_until_a_target_is_set():
    flight = start().apply_request(Excite("bank_deg", "constant", 80.0))
    assert 22 < max(state.roll_deg for state in record_states(flight, 20)) < 26
    heading_deg = flight.state.heading_deg + 10
    state = flight.apply_request(SetTargets(heading_deg=heading_deg)).fly(40).state
    assert state.heading_deg == pytest.approx(heading_deg, abs=0.5)


def test_a_release_ends_it_and_a_released_axis_is_refused():
    flight = start().apply_request(Excite("speedbrake", "step", 0.5)).fly(0.1)
    assert flight.loop.last_commands.speedbrake == 0.5
    assert not flight.apply_request(Release(frozenset({"thrust"}))).autopilot.cascade.shapers.exciters
    with pytest.raises(InputError, match="thrust axis is released"):
        flight.apply_request(Excite("throttle", "step", 0.1))
