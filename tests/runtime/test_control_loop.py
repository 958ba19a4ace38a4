"""The control loop's response to simulator and network faults, on every protocol."""

from itertools import pairwise

import pytest

from sild.emulators.network import NetworkFaults
from sild.flight.faults import FaultCode
from sild.flight.state import Commands
from sild.flight.units import Speed
from sild.record.reader import Run
from sild.record.replay import replay_run
from tests.benchmarks.fuzz import fuzz_link
from tests.support.loopback import LONG_FLIGHT_FPS, SIMULATORS, START, open_loopback

each_simulator = pytest.mark.parametrize("sim", SIMULATORS)


def get_max_step(states, control):
    return max(abs(getattr(after, control) - getattr(before, control)) for before, after in pairwise(states))


def get_link_and_mode(harness):
    return harness.loop.link_monitor.link_state, harness.get_snapshot()["mode"]


@each_simulator
def test_it_observes_until_engaged_flies_and_releases(sim, tmp_path):
    with open_loopback(sim, tmp_path / "run", axes=(), fps=LONG_FLIGHT_FPS) as harness:
        assert get_link_and_mode(harness) == ("live", "observing") and not harness.is_overridden()
        assert harness.engage() is None and harness.engage() is None
        harness.set_targets(speed=Speed("kt", 255), heading_deg=150, altitude_ft=34000)
        end = harness.run(150)[-1]
        assert harness.is_overridden() and harness.watchdog.release
        assert (end.ias_kt, end.heading_deg) == pytest.approx((255, 150), abs=0.6)
        assert end.altitude_ft == pytest.approx(34000, abs=20)
        assert harness.loop.fuel.used_lb == pytest.approx(START.weight_lb - end.weight_lb, rel=0.005)
        harness.release()
        harness.run(0.2)
        assert not harness.is_overridden() and not harness.watchdog.release
    assert replay_run(Run(tmp_path / "run")).get_failure() is None


@each_simulator
def test_a_pause_stops_fuel_and_integrators_and_resumes_without_a_bump(sim):
    with open_loopback(sim) as harness:
        harness.set_targets(speed=Speed("kt", 260))
        before = harness.run(5)
        harness.emulator.pause()
        harness.run(1)
        paused = harness.get_snapshot()
        harness.run(20)
        assert get_link_and_mode(harness) == ("paused", "engaged")
        later = harness.get_snapshot()
        assert (later["fuel"], later["terms"]) == (paused["fuel"], paused["terms"])
        harness.emulator.resume()
        # The throttle is on a ramp of 0.05 a second, and X-Plane reports a pause ten times a second.
        assert get_max_step(before[-1:] + harness.run(2), "throttle") < 0.006
        assert get_link_and_mode(harness) == ("live", "engaged")


@each_simulator
def test_a_short_dropout_resumes_without_a_bump(sim):
    with open_loopback(sim) as harness:
        states = harness.run(5)
        harness.delivers_data = harness.delivers_commands = False
        states += harness.run(0.9)
        assert harness.loop.link_monitor.link_state == "live"
        used_lb = harness.loop.fuel.used_lb
        states += harness.run(2)
        assert (harness.loop.link_monitor.link_state, harness.loop.fuel.used_lb) == ("lost", used_lb)
        harness.delivers_data = harness.delivers_commands = True
        states += harness.run(5)
        assert get_link_and_mode(harness) == ("live", "engaged")
        assert max(get_max_step(states, control) for control in ("throttle", "elevator", "aileron")) < 0.01


def drop_data(harness):
    harness.delivers_data = False
    harness.run(6)
    assert not harness.is_overridden()
    harness.delivers_data = True


def restart_emulator(harness):
    harness.emulator = harness.create_emulator()


def drop_commands(harness):
    harness.delivers_commands = False
    harness.set_targets(speed=Speed("kt", 250), heading_deg=120)
    harness.run(8)
    harness.delivers_commands = True


@each_simulator
@pytest.mark.parametrize(
    "fault", ["reset", "reposition", "reload", "replay", drop_data, restart_emulator, drop_commands]
)
def test_a_fault_releases_every_axis_with_its_reason_until_the_next_engage(sim, fault):
    if sim == "data-only" and fault in ("reload", "replay"):
        pytest.skip("DATA has no flag for it; it shows only if the clock or the position jumps")
    with open_loopback(sim) as harness:
        harness.run(3)
        if isinstance(fault, str):
            harness.emulator.get_actions()[fault]()
        else:
            fault(harness)
        harness.run(3)
        (event,) = harness.find_events("let_go")
        assert (event["reason"], event["code"]) == (harness.get_fault().message, harness.get_fault().code)
        harness.run(10)
        assert not harness.axes and not harness.is_overridden()
        assert harness.loop.fuel.used_lb < 60
        if fault == "replay":
            harness.emulator.get_actions()["replay"]()
            harness.run(2)
        assert harness.engage() is None


@each_simulator
def test_engage_is_refused_when_commands_do_not_arrive(sim):
    with open_loopback(sim, axes=()) as harness:
        harness.delivers_commands = False
        remedy = "--generic" if sim == "flightgear" else "Accept incoming connections"
        assert remedy in harness.engage().message
        assert not harness.axes and not harness.watchdog.release


def test_engage_is_refused_with_no_simulator_and_nothing_is_recorded(tmp_path):
    with open_loopback("xplane12", tmp_path / "run", axes=()) as harness:
        harness.delivers_data = False
        harness.run(2)
        assert harness.loop.is_idle and harness.engage().code is FaultCode.NO_DATA
        event_count, last_tick = len(harness.events), harness.loop.tick_index
        harness.run(30)
        assert len(harness.events) == event_count
    assert Run(tmp_path / "run").read_samples().columns["tick"].max() < last_tick


@each_simulator
def test_it_holds_through_loss_jitter_and_duplicates(sim):
    faults = NetworkFaults(loss=0.2, jitter_s=0.05, duplication=0.05, reordering=0.05, seed=3)
    with open_loopback(sim, faults=faults) as harness:
        harness.set_targets(heading_deg=150)
        states = harness.run(75)
        assert states[-1].heading_deg == pytest.approx(150, abs=2)
        assert harness.get_snapshot()["engaged_axes"] == ["thrust", "pitch", "roll"]
        assert max(abs(state.ias_kt - START.ias_kt) for state in states) < 2
        assert max(abs(state.altitude_ft - START.altitude_ft) for state in states) < 50


@each_simulator
@pytest.mark.parametrize(("fps", "speed_up"), [(8, 1), (60, 16)])
def test_a_low_frame_rate_or_time_acceleration(sim, fps, speed_up):
    with open_loopback(sim, fps=fps, speed_up=speed_up) as harness:
        harness.set_targets(heading_deg=130)
        end = harness.run(120 / speed_up)[-1]
        assert end.heading_deg == pytest.approx(130, abs=0.5)
        assert end.altitude_ft == pytest.approx(START.altitude_ft, abs=20)
        assert harness.loop.fuel.used_lb == pytest.approx(START.weight_lb - end.weight_lb, rel=0.01)


def test_it_releases_when_time_acceleration_is_too_high():
    with open_loopback("xplane12") as harness:
        harness.emulator.speed_up = 64
        harness.run(1)
        assert "time acceleration" in harness.get_fault().message


def test_after_a_process_stall_it_does_not_undo_the_watchdogs_release():
    with open_loopback("xplane12") as harness:
        harness.now_s += 0.8
        harness.run(0.1)
        assert harness.get_fault().code is FaultCode.WATCHDOG_TIMEOUT


def test_a_non_finite_command_is_never_sent():
    with open_loopback("xplane12") as harness:
        sent = []
        harness.link.send_commands = lambda commands, now_s: sent.append(commands)
        harness.loop.autopilot.step = lambda state, dt_s: Commands(float("nan"), 0, 0, 0)
        harness.run(0.2)
        assert all(commands.is_safe() for commands in sent)
        assert harness.get_fault().code is FaultCode.INVALID_COMMAND and not harness.is_overridden()


@each_simulator
def test_generated_datagrams_cause_no_crash_and_no_unsafe_command(sim, tmp_path):
    counts = fuzz_link(sim, tmp_path / "run", 2000)
    assert counts["unsafe"] == 0 and counts["commands"] > 20
