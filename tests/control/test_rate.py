"""Controllers and laws that step more slowly than the tick."""

from itertools import pairwise

import pytest
from pytest import approx

import sild
from sild.control.controller_info import ControllerInfo
from sild.control.host import ControllerHost
from sild.control.signals import Signals
from sild.flight.aircraft import load_aircraft
from sild.flight.state import State
from sild.record.replay import replay_run
from tests.support.plugins import PITCH_PD, write_plugin


class Counter(sild.Controller):
    name = "counter"
    outputs = ("elevator",)
    rate_hz = sild.parameter(10.0, 0.1, 1000.0)

    def reset(self, state, signals):
        self.intervals_s = []

    def step(self, state, signals, dt_s):
        self.intervals_s.append(dt_s)
        signals.elevator = len(self.intervals_s)


def run_ticks(rate_hz, intervals_s):
    """Return the output on each tick, and the `dt_s` of each step."""
    host, outputs = ControllerHost(ControllerInfo.from_class(Counter), load_aircraft().loops), []
    host.update_values({"rate_hz": rate_hz})
    for dt_s in intervals_s:
        host.step(State(), signals := Signals(), dt_s)
        outputs.append(signals.elevator)
    return outputs, host.instance.intervals_s


def test_the_output_is_held_between_steps():
    outputs, intervals_s = run_ticks(10.0, [0.02] * 16)
    assert outputs == [1] * 5 + [2] * 5 + [3] * 5 + [4]
    assert intervals_s == approx([0.02, 0.1, 0.1, 0.1])


@pytest.mark.parametrize(("rate_hz", "step_count"), [(0.5, 5), (7, 70), (20, 200), (50, 500), (400, 500)])
def test_the_mean_rate_is_exact_on_uneven_ticks(rate_hz, step_count):
    _, intervals_s = run_ticks(rate_hz, [0.017, 0.023] * 250)
    assert len(intervals_s) == approx(step_count, abs=1)


def test_steps_missed_in_a_gap_are_not_made_up():
    assert run_ticks(10.0, [0.02, 30.0, *[0.02] * 5])[1] == approx([0.02, 30.0, 0.1])


@pytest.mark.parametrize("rate_hz", [0, -1, "10", True, float("nan"), sild.parameter(1, 0, 5)])
def test_a_bad_rate_is_refused(rate_hz):
    with pytest.raises(ValueError, match=r"Bad\.rate_hz must be a number above 0"):
        ControllerInfo.from_class(type("Bad", (Counter,), {"rate_hz": rate_hz}))


def test_a_slow_controller_and_a_slow_law_fly_and_replay(tmp_path):
    law = '\nfrom sild import ThrottlePID\nclass Slow(ThrottlePID):\n    name = "slow"\n    rate_hz = 2\n'
    plugins = write_plugin(tmp_path / "plugins", "slow.py", f"{PITCH_PD}    rate_hz = 10\n{law}")
    options = {"turbulence": "light", "duration": 10, "out": tmp_path / "run"}
    result = sild.fly(plugins=plugins, controllers=["pitch-pd", "slow"], **options)
    assert result.verdict["outcome"] == "ok"
    ticks = sild.Run(tmp_path / "run").frame().tail(401)  # after the crossfade
    for column, step_count in (("command_elevator", 80), ("p_term", 16)):
        assert sum(before != after for before, after in pairwise(ticks[column])) == step_count
    assert replay_run(sild.Run(tmp_path / "run")).get_failure() is None


def fly_through_target_changes(outer_loop_period_s, out=None):
    """Return the states and commands of a speed change, a turn and a climb in turbulence."""
    rows = []
    with sild.Simulation(altitude=30000, speed=270, turbulence="light", out=out) as flight:
        if outer_loop_period_s is not None:
            flight.autopilot.outer_loop_period_s = outer_loop_period_s
        flight.set(speed_kt=280, heading_deg=flight.state.heading_deg + 30, altitude_ft=30300)
        flight.fly(40, lambda *row: rows.append(row))
    return rows


def test_the_shipped_outer_loops_fly_the_same_at_10_hz_as_on_every_tick(tmp_path):
    rows, every_tick_rows = (
        fly_through_target_changes(None, tmp_path / "run"),
        fly_through_target_changes(0.0),
    )
    assert rows != every_tick_rows and replay_run(sild.Run(tmp_path / "run")).get_failure() is None
    for (state, _), (expected, _) in zip(rows, every_tick_rows, strict=True):
        assert state.ias_kt == approx(expected.ias_kt, abs=0.1)
        assert state.altitude_ft == approx(expected.altitude_ft, abs=2.0)
        assert state.roll_deg == approx(expected.roll_deg, abs=0.5)
    throttle_steps = [abs(after.throttle - before.throttle) for (_, before), (_, after) in pairwise(rows)]
    assert max(throttle_steps) <= 0.25 * 0.02 + 1e-12
