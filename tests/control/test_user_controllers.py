"""A user's controller in offline flights: its signals, parameters, recording, failures and copies."""

import ast
import json
import pickle
import subprocess
import sys
from copy import deepcopy
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.io import loadmat

import sild
from sild.control import hang_detector
from sild.control.cascade import Setpoints
from sild.flight.units import Speed
from sild.paths import SHIPPED_DIRECTORY
from sild.record.export import export_run
from sild.record.replay import replay_run
from sild.runtime.requests import SetParameters, SetTargets, build_use_request
from tests.support.commands import run_sild, run_sild_json
from tests.support.plugins import (
    CONTROLLER_FAULTS,
    PITCH_PD,
    get_owners,
    record_commands,
    start_flight,
    write_pitch_controller,
    write_plugin,
)

FULL_AUTHORITY = """\
from sild import Controller, clamp, wrap_180

class FullAuthority(Controller):
    name = "full"
    inputs = ("speed_kt", "altitude_ft", "heading_deg")
    outputs = ("throttle", "elevator", "aileron", "rudder")

    def reset(self, state, signals):
        self.throttle, self.elevator, self.pitch_deg = signals.throttle, signals.elevator, state.pitch_deg

    def step(self, state, signals, dt_s):
        speed_error_kt = signals.speed_kt - state.ias_kt
        self.throttle += 0.002 * speed_error_kt * dt_s
        signals.throttle = self.throttle + 0.08 * speed_error_kt
        climb_deg = clamp(0.006 * (signals.altitude_ft - state.altitude_ft), -1.0, 1.0)
        pitch_error_deg = self.pitch_deg + climb_deg - state.pitch_deg
        self.elevator += 0.01 * pitch_error_deg * dt_s
        signals.elevator = self.elevator + 0.08 * pitch_error_deg - 0.06 * state.pitch_rate_dps
        bank_deg = clamp(1.5 * wrap_180(signals.heading_deg - state.heading_deg), -15.0, 15.0)
        signals.aileron = 0.02 * (bank_deg - state.roll_deg) - 0.015 * state.roll_rate_dps
        signals.rudder = 0.0
"""

SHAPED = """\
import numpy as np
from sild import Controller, parameter

class Shaped(Controller):
    name = "shaped"
    outputs = ("rudder",)
    telemetry = ("rates_dps", "product", "total")
    count = parameter(2, 1, 5)
    rudder_per_deg = parameter(0.5, 0.0, 1.0)
    vector = parameter([0.1, 0.2], 0.0, [1.0, 2.0])
    matrix = parameter([[1.0, 2.0], [3.0, 4.0]], -10.0, 10.0)
    array = parameter(np.eye(2), -10.0, 10.0)

    def step(self, state, signals, dt_s):
        self.rates_dps = [state.roll_rate_dps, state.pitch_rate_dps]
        self.product = self.array @ self.vector
        self.total = np.float32(sum(range(self.count)))
        signals.rudder = np.float64(0.0)
"""


def get_max_step(commands, name):
    return max(abs(getattr(after, name) - getattr(before, name)) for before, after in pairwise(commands))


def test_the_pitch_controller_flies_records_its_signal_and_replays(tmp_path):
    plugins, run = write_plugin(tmp_path / "plugins", "pitch_pd.py", PITCH_PD), tmp_path / "run"
    flags = ("--plugins", plugins, "--controller", "pitch-pd:gain=0.1", "--turbulence", "light")
    result = run_sild_json("fly", *flags, "--duration", 30, "--out", run)
    assert result["verdict"]["outcome"] == "ok" and result["altitude_rms_ft"] < 20
    ticks = sild.Run(run).frame().filter("engaged")
    error_deg = (ticks["target_pitch_deg"] - ticks["pitch_deg"]).to_numpy()
    assert ticks["pitch-pd.error_deg"].to_numpy() == approx(error_deg) and error_deg.std() > 0.01
    assert set(ticks["pitch-pd.gain"]) == {0.1}
    trim = ticks["command_elevator"] - (0.1 * ticks["pitch-pd.error_deg"] - 0.06 * ticks["pitch_rate_dps"])
    assert np.ptp(trim[60:].to_numpy()) < 1e-12  # after the transfer, the command is the controller's own
    assert run_sild_json("replay", run, "--check")["ticks_compared"] == 1500


def test_a_controller_takes_every_surface_and_the_throttle(tmp_path):
    flight, _ = start_flight(write_plugin(tmp_path, "full.py", FULL_AUTHORITY), "full", tick_hz=25)
    commands = dict.fromkeys(("throttle", "elevator", "aileron", "rudder"), "full")
    assert get_owners(flight) == {**commands, "heading_deg": "lookahead"}
    end = flight.apply_request(SetTargets(Speed("kt", 270), 120, 20_500)).fly(200).state
    assert (end.ias_kt, end.heading_deg) == approx((270, 120), abs=1.5)
    assert end.altitude_ft == approx(20_500, abs=80)
    assert not flight.get_result().warnings


@pytest.mark.parametrize(
    ("name", "source"), [("pitch-pd", PITCH_PD), ("full", FULL_AUTHORITY)], ids=["pd", "full"]
)
def test_switching_in_a_climbing_turn_and_back_has_no_bump_and_replays(tmp_path, name, source):
    flight, registry = start_flight(write_plugin(tmp_path / "plugins", "a.py", source), out=tmp_path / "run")
    with flight:
        shipped_owners = get_owners(flight)
        flight.apply_request(SetTargets(heading_deg=200, altitude_ft=22_000)).fly(20)
        commands = record_commands(flight, 1)
        for selected in (name, "pitch-hold"):
            flight.apply_request(build_use_request(registry.find_controller(selected)))
            switched = record_commands(flight, 5)
            assert get_owners(flight)["elevator"] == selected
            for surface in ("elevator", "aileron", "rudder"):
                assert get_max_step([commands[-1], switched[0]], surface) < 0.002
            commands += switched
        assert get_owners(flight) == shipped_owners
    assert max(get_max_step(commands, name) for name in ("throttle", "elevator", "aileron", "rudder")) < 0.015
    assert replay_run(sild.Run(tmp_path / "run")).get_failure() is None


@pytest.mark.parametrize("after_steps", [0, 10])
@pytest.mark.parametrize("fault", CONTROLLER_FAULTS)
def test_a_failing_controller_falls_back_within_the_tick_and_replays(
    tmp_path, monkeypatch, fault, after_steps
):
    monkeypatch.setattr(hang_detector, "OFFLINE_STEP_TIMEOUT_S", 0.3)
    body, expected = CONTROLLER_FAULTS[fault]
    plugins = write_pitch_controller(tmp_path / "plugins", "bad", body, after_steps)
    flight, _ = start_flight(plugins, "bad", out=tmp_path / "run")
    if fault == "hangs" and not after_steps:
        flight.loop.autopilot.cascade.setups.timeout_s, expected = 0.3, "took more than"
    with flight:
        commands = record_commands(flight, 3)
    (event,) = flight.get_result().warnings
    assert (event["event"], event["controller"], event["tick"]) == ("law_failed", "bad", after_steps + 1)
    assert expected in event["reason"] and flight.get_result().verdict["outcome"] == "failed"
    assert get_owners(flight)["elevator"] == "pitch-hold"
    assert max(get_max_step(commands, name) for name in ("throttle", "elevator")) < 0.001
    result = replay_run(sild.Run(tmp_path / "run"))
    assert (result.get_failure(), result.ticks_compared) == (None, 150)


def test_parameters_and_telemetry_of_every_shape_are_exported_from_mid_run(tmp_path):
    plugins, run = write_plugin(tmp_path / "plugins", "shaped.py", SHAPED), tmp_path / "run"
    flight, registry = start_flight(plugins, out=run)
    with flight:
        flight.apply_request(SetTargets(heading_deg=100)).fly(90)  # past the writer's first batch
        flight.apply_request(build_use_request(registry.find_controller("shaped"))).fly(1)
        values = {"count": 4.0, "vector[1]": 1.5, "matrix": 7, "array": np.array([[0, 2], [3, 0]])}
        flight.apply_request(SetParameters("shaped", values)).fly(1)
    assert not flight.get_result().warnings
    expected = {
        "count": (2, 4),
        "vector[0]": (0.1, 0.1),
        "vector[1]": (0.2, 1.5),
        "matrix[1][0]": (3, 7),
        "array[0][1]": (0, 2),
        "product[0]": (0.1, 3.0),
        "product[1]": (0.2, 0.3),
        "total": (1, 6),
    }
    for suffix in ("csv", "parquet", "mat"):
        units = export_run(run, tmp_path / f"ticks.{suffix}")["units"]
    assert (units["shaped.rates_dps[0]"], units["shaped.rudder_per_deg"]) == ("deg/s", "")
    matlab = loadmat(tmp_path / "ticks.mat", simplify_cells=True)
    tables = [pl.read_csv(tmp_path / "ticks.csv", infer_schema_length=None)]
    tables.append(pl.read_parquet(tmp_path / "ticks.parquet"))
    for name, (first, second) in expected.items():
        matlab_name = "shaped_" + name.replace("[", "_").replace("]", "")
        for column in (matlab[matlab_name], *(table[f"shaped.{name}"].to_numpy() for table in tables)):
            np.testing.assert_allclose(column, [np.nan] * 4501 + [first] * 50 + [second] * 50)
    np.testing.assert_array_equal(matlab["shaped_rates_dps_1"][4501:], matlab["pitch_rate_dps"][4501:])
    assert replay_run(sild.Run(run)).get_failure() is None


@pytest.mark.parametrize(
    ("controllers", "expected"),
    [
        (["shaped:vector=[1,2,3]"], r"shaped like \[0.1,0.2\]"),
        (["shaped:vector=1.5"], r"vector\[0\] = 1.5 must be from 0 to 1"),
        (["shaped:matrix[2][0]=1"], "does not exist"),
        (["shaped:gain=1"], "no parameter 'gain'"),
        (["shaped", "full"], "both output rudder"),
        (["absent"], "no controller is named 'absent'"),
    ],
)
def test_a_bad_selection_is_refused_with_its_cause(tmp_path, controllers, expected):
    write_plugin(write_plugin(tmp_path, "shaped.py", SHAPED), "full.py", FULL_AUTHORITY)
    with pytest.raises(sild.InputError, match=expected):
        sild.fly(plugins=tmp_path, controllers=controllers, duration=1)


def test_a_failed_controller_makes_fly_exit_with_1(tmp_path):
    write_pitch_controller(tmp_path, "bad", "state.no_such_field")
    process = run_sild("fly", "--plugins", tmp_path, "--controller", "bad", "--duration", 1, status=1)
    assert "no_such_field" in process.stderr


def test_copies_of_a_cascade_in_flight_give_the_same_commands(tmp_path):
    write_plugin(tmp_path, "filters.py", "class Mean:\n    total = 0.0")
    body = (
        "import filters\nself.mean = getattr(self, 'mean', None) or filters.Mean()\n"
        "self.mean.total += self.error_deg * dt_s\nsignals.elevator += 0.01 * self.mean.total"
    )
    flight, _ = start_flight(write_pitch_controller(tmp_path, "integrating", body), "integrating")
    flight.apply_request(SetTargets(Speed("kt", 270), 150, 21_000)).fly(10)
    cascade = flight.loop.autopilot.cascade
    setpoints = Setpoints(270, 21_000, 150)
    inputs = [(flight.state._replace(pitch_deg=3 + step / 100), setpoints, 0.02) for step in range(100)]
    copies = [deepcopy(cascade), pickle.loads(pickle.dumps(cascade))]
    script = (
        "import json, pickle, sys\ncascade, inputs = pickle.load(sys.stdin.buffer)\n"
        "print(json.dumps([cascade.step(*arguments)[:4] for arguments in inputs]))"
    )
    pickled = pickle.dumps((cascade, inputs))
    expected = [list(cascade.step(*arguments)[:4]) for arguments in inputs]
    assert len({commands[1] for commands in expected}) == len(inputs) and not cascade.interruptions
    for copy in copies:
        assert [list(copy.step(*arguments)[:4]) for arguments in inputs] == expected
    (tmp_path / "filters.py").unlink()
    assert json.loads(subprocess.check_output([sys.executable, "-c", script], input=pickled)) == expected


@pytest.mark.parametrize(
    "path", sorted((SHIPPED_DIRECTORY / "plugins").glob("*.py")), ids=lambda path: path.stem
)
def test_a_shipped_plugin_imports_only_sild_and_the_standard_library(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names} == {"sild"}
