"""Python controllers in a child process: offline, and on ticks that do not wait for them."""

import pickle
import select
from copy import deepcopy

import pytest

import sild
from sild.control import hang_detector
from sild.control.cascade import Setpoints
from sild.control.controller_info import ControllerInfo
from sild.control.registry import load_controller_file
from sild.flight.units import Speed
from sild.navigation.route import Route, Waypoint
from sild.record.replay import replay_run
from sild.runtime.requests import Engage, FollowRoute, Release, SetParameters, SetTargets
from sild.runtime.setup_poller import SetupPoller
from sild.studies.laws.check import run_check
from sild.workers import Workers
from tests.support.daemons import wait_until
from tests.support.plugins import (
    CONTROLLER_FAULTS,
    PITCH_PD,
    get_owners,
    record_commands,
    start_flight,
    write_isolated_controller,
    write_plugin,
    write_speed_law,
)
from tests.support.processes import is_running, wait_for_exit

ROUTE = Route("test", (Waypoint(45.3, -29.0), Waypoint(46.0, -29.0)))
NATIVE_HANG = "ctypes.PyDLL(None).sleep(600)"  # it holds the GIL
# Each body, with a part of its failure's reason.
FAULTS = {
    **{name: CONTROLLER_FAULTS[name] for name in ("raises", "nan")},
    "segfault": ("ctypes.string_at(0)", "killed by SIGSEGV"),
    "exits": ("os._exit(3)", "exited with status 3"),
    "native_hang": (NATIVE_HANG, "did not return within its deadline of 0.3 s"),
}

LAWS = """
from sild import HeadingLaw, ThrottlePID

class Speed(ThrottlePID):
    name = "my-speed"
    rate_hz = 5
    isolated = ISOLATED

class Heading(HeadingLaw):
    name = "my-heading"
    isolated = ISOLATED

    def step(self, state, goal, dt_s):
        print('{"outputs": {"heading_deg": 0}}')
        return goal.route.bearing_deg + goal.route.fly_by_turn_deg / 100
"""


def get_host(flight, name):
    return flight.autopilot.cascade.selection.get_host(name)


def start_live_flight(plugins, name, **options):
    """The ticks do not wait for the controller, as in the daemon. Returns once it has taken over."""
    flight, _ = start_flight(plugins, name, **options)
    flight.loop.add_observers(SetupPoller(flight.loop))
    assert get_owners(flight.fly(0.02))["elevator"] == "pitch-hold"
    wait_until(lambda: get_owners(flight.fly(0.02))["elevator"] == name)
    return flight


def test_offline_it_flies_exactly_as_in_process_and_replays(tmp_path, capfd):
    commands, ticks = {}, {}
    for is_isolated in (False, True):
        source = f"ISOLATED = {is_isolated}\n{PITCH_PD}    isolated = ISOLATED\n{LAWS}"
        plugins, run = (
            write_plugin(tmp_path / str(is_isolated), "a.py", source),
            tmp_path / f"{is_isolated}.run",
        )
        flight, _ = start_flight(plugins, "pitch-pd:gain=0.1", "my-speed", "my-heading", out=run, tick_hz=25)
        with flight:
            flight.apply_request(FollowRoute(ROUTE))
            flight.apply_request(SetTargets(Speed("kt", 270), altitude_ft=21_000))
            commands[is_isolated] = record_commands(flight, 4)
            flight.apply_request(SetParameters("pitch-pd", {"gain": 0.05}))
            commands[is_isolated] += record_commands(flight, 4)
        assert not flight.get_result().warnings
        ticks[is_isolated] = sild.Run(run).frame().select("pitch-pd.error_deg", "pitch-pd.gain", "i_term")
        printed = capfd.readouterr()
    assert [row[:4] for row in commands[True]] == [row[:4] for row in commands[False]]
    assert ticks[True].equals(ticks[False])
    assert "heading_deg" in printed.err and not printed.out
    result = replay_run(sild.Run(run))
    assert (result.get_failure(), result.ticks_compared) == (None, 200)
    assert result.isolated_controllers == ["pitch-pd", "my-speed", "my-heading"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_falls_back_within_the_tick_and_replays(tmp_path, monkeypatch, fault):
    body, expected = FAULTS[fault]
    plugins = write_isolated_controller(tmp_path / "plugins", "bad", body, after_steps=10)
    flight, _ = start_flight(plugins, "bad", out=tmp_path / "run")
    with flight:
        pid = get_host(flight.fly(0.2), "bad").telemetry["pid_number"]
        if fault == "native_hang":
            monkeypatch.setattr(hang_detector, "OFFLINE_STEP_TIMEOUT_S", 0.3)
        flight.fly(0.8)
        wait_for_exit(pid)
    (event,) = flight.get_result().warnings
    assert (event["event"], event["controller"], event["tick"]) == ("law_failed", "bad", 11)
    assert expected in event["reason"] and get_owners(flight)["elevator"] == "pitch-hold"
    if fault in ("raises", "segfault", "native_hang"):
        assert 'bad.py", line 19' in event["traceback"]
    result = replay_run(sild.Run(tmp_path / "run"))
    assert (result.get_failure(), result.ticks_compared) == (None, 50)


def test_live_ticks_hold_the_output_while_a_step_runs_and_replay_exactly(tmp_path):
    gate = tmp_path / "gate"
    body = f"while not os.path.exists({str(gate)!r}): time.sleep(0.005)"
    plugins = write_isolated_controller(tmp_path / "plugins", "slow", body, 1, "deadline_s = 60")
    with start_live_flight(plugins, "slow", out=tmp_path / "run") as flight:
        flight.apply_request(SetTargets(altitude_ft=21_000))
        held = record_commands(flight, 3)[60:]  # after the crossfade
        assert len({row.elevator for row in held}) == 1 and len({row.throttle for row in held}) > 1
        gate.touch()
        wait_until(lambda: get_host(flight.fly(0.02), "slow").telemetry["error_deg"] > 0.1, period_s=0.005)
        assert flight.loop.last_commands.elevator > held[0].elevator + 0.002
    gate.unlink()  # a replay that ran the controller would block
    assert not flight.get_result().warnings and replay_run(sild.Run(tmp_path / "run")).get_failure() is None


def test_a_virtual_pilot_dials_the_advice_that_arrives_after_the_tick_that_asked(tmp_path):
    body = "return 100.0 + self.steps"
    path = write_speed_law(tmp_path / "plugins", "advisor", body, axis="Heading") / "advisor.py"
    path.write_text(f"{path.read_text()}    isolated = True\n    deadline_s = 60\n")
    flight, _ = start_flight(path.parent, "advisor", tick_hz=10, out=tmp_path / "run")
    flight.loop.add_observers(SetupPoller(flight.loop))
    with flight:
        flight.apply_request(FollowRoute(ROUTE, "virtual"))
        host, dialed_deg = get_host(flight, "heading"), []
        wait_until(lambda: flight.fly(0.1) and host.instance, period_s=0.01)
        flight.fly(90, lambda *_: host.instance.is_busy)
        assert select.select([host.instance._replies], [], [], 20)[0]  # the second step has ended
        flight.fly(5, lambda *_: dialed_deg.append(flight.autopilot.cascade.signals.heading_deg))
    assert dialed_deg[-1] == 102 and replay_run(sild.Run(tmp_path / "run")).get_failure() is None


@pytest.mark.parametrize("fault", ["segfault", "native_hang"])
def test_a_live_failure_is_replaced_while_the_ticks_go_on(tmp_path, fault):
    body, expected = FAULTS[fault]
    declarations = "deadline_s = 60" if fault == "segfault" else ""  # a slow crash must not count as a hang
    plugins = write_isolated_controller(tmp_path / "plugins", "bad", body, 1, declarations)
    with start_live_flight(plugins, "bad", out=tmp_path / "run") as flight:
        assert get_owners(flight.fly(0.02))["elevator"] == "bad"  # its step has begun, and the tick has ended
        (event,) = wait_until(lambda: flight.fly(0.02).metrics.warnings)
        assert expected in event["reason"] and get_owners(flight.fly(1))["elevator"] == "pitch-hold"
    assert replay_run(sild.Run(tmp_path / "run")).get_failure() is None


def test_a_step_that_outlasts_its_period_is_reported(tmp_path):
    write_isolated_controller(tmp_path, "late", "time.sleep(0.07)", declarations="rate_hz = 25")
    with start_flight(tmp_path, "late")[0] as flight:
        (event,) = flight.fly(0.2).metrics.warnings
    assert event["event"] == "controller_overrun" and event["step_ms"] > 40


def test_each_takeover_has_a_new_process_and_the_old_one_ends(tmp_path):
    with start_flight(write_isolated_controller(tmp_path, "pd"), "pd")[0] as flight:
        first_pid = get_host(flight.fly(1), "pd").telemetry["pid_number"]
        flight.apply_request(Release(frozenset({"pitch"})))
        wait_for_exit(first_pid)
        host = get_host(flight.apply_request(Engage()).fly(0.02), "pd")
        assert host.describe_state()["step_count"] == 1
        second_pid = host.telemetry["pid_number"]
        assert is_running(second_pid)
    wait_for_exit(second_pid)


def test_copies_of_a_cascade_continue_in_their_own_processes(tmp_path):
    write_isolated_controller(tmp_path, "pd", "signals.elevator += 1e-4 * self.step_count")
    with start_flight(tmp_path, "pd")[0] as flight:
        cascade = flight.fly(2).autopilot.cascade
        cascades = [cascade, deepcopy(cascade), pickle.loads(pickle.dumps(cascade))]
        commands = [
            [each.step(flight.state, Setpoints(260, 20_100, 90), 0.02)[:4] for _ in range(20)]
            for each in cascades
        ]
        assert commands[0] == commands[1] == commands[2]
        assert len({each.selection.get_host("pd").telemetry["pid_number"] for each in cascades}) == 3


def fly_isolated(plugins):
    with start_flight(plugins, "pd")[0] as flight:
        return flight.fly(1).state.pitch_deg, get_host(flight, "pd").telemetry["pid_number"]


def test_it_flies_in_a_campaigns_workers(tmp_path):
    write_isolated_controller(tmp_path, "pd")
    (first_deg, first_pid), (second_deg, second_pid) = Workers(2).map(fly_isolated, [tmp_path] * 2)
    assert first_deg == second_deg and first_pid != second_pid
    wait_for_exit(first_pid, second_pid)


def test_plugin_check_judges_the_deadline_and_names_the_line(tmp_path):
    def check_body(body, check):
        write_isolated_controller(tmp_path, "pd", body, after_steps=49, declarations="deadline_s = 0.05")
        return run_check(*load_controller_file(tmp_path / "pd.py"), check)

    assert check_body("pass", "picklable").passed
    assert "raise deadline_s from 0.05" in check_body("time.sleep(0.06)", "time_budget").detail
    assert check_body("1 / 0", "zero_error").detail.endswith("division by zero (line 19)")


@pytest.mark.parametrize(
    ("base", "members", "expected"),
    [
        (sild.Controller, {"isolated": "yes"}, "must be True or False"),
        (sild.Controller, {"isolated": True, "deadline_s": 0}, "deadline_s must be a number above 0"),
        (sild.Controller, {"isolated": True, "__module__": "__main__"}, "define it in a plugin file"),
        (sild.Controller, {"program": "./a.out"}, "must be a tuple of arguments"),
        (sild.SpeedLaw, {"program": ("./a.out",)}, "must be a Controller"),
    ],
)
def test_a_bad_declaration_is_refused(base, members, expected):
    with pytest.raises(ValueError, match=expected):
        ControllerInfo.from_class(type("Bad", (base,), {"name": "bad", "outputs": ("rudder",), **members}))
