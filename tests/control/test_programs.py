"""Controllers in other languages, and the shipped examples of isolated controllers."""

import shutil
import subprocess
from contextlib import suppress
from copy import deepcopy

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import sild
from sild.control.cascade import Setpoints
from sild.control.isolation import protocol
from sild.control.registry import ControllerRegistry, load_controller_file
from sild.control.signals import Signals
from sild.flight.state import State
from sild.flight.units import Speed
from sild.paths import SHIPPED_DIRECTORY
from sild.record.replay import replay_run
from sild.runtime.requests import SetParameters, SetTargets
from tests.support.plugins import PITCH_PD, get_owners, record_commands, start_flight, write_plugin
from tests.support.processes import require_program, wait_for_exit

EXAMPLES = SHIPPED_DIRECTORY / "examples"

SPEED_PI = """\
from sild import Controller, clamp, parameter

class SpeedPI(Controller):
    name = "speed-pi"
    rate_hz = 5
    inputs = ("speed_kt",)
    outputs = ("throttle",)
    gains = parameter([0.08, 0.002], 0.0, 1.0)

    def reset(self, state, signals):
        self.integral = signals.throttle

    def step(self, state, signals, dt_s):
        error_kt = signals.speed_kt - state.ias_kt
        unlimited = self.integral + self.gains[0] * error_kt
        signals.throttle = clamp(unlimited, signals.throttle_min, signals.throttle_max)
        if signals.throttle == unlimited:
            self.integral += self.gains[1] * error_kt * dt_s
"""


def write_shell_controller(directory, script, program=("sh", "rudder.sh")):
    """`script` runs for each request, and its descriptor 9 is the pipe for replies."""
    source = (
        "from sild import Controller\nclass Shell(Controller):\n    name = 'shell'\n"
        f"    program = {program!r}\n    outputs = ('rudder',)\n    telemetry = ('x',)\n"
    )
    loop = (
        f'exec 9>"$CONTROLLER_REPLIES"\nwhile read -r request; do\n{script}\ndone <"$CONTROLLER_REQUESTS"\n'
    )
    return write_plugin(write_plugin(directory, "shell.py", source), "rudder.sh", loop)


def fly_steps(plugins, name, values, duration_s):
    """Return the flight, and its commands in a climb and acceleration with `values` set halfway."""
    flight, _ = start_flight(plugins, name, tick_hz=25)
    flight.apply_request(SetTargets(Speed("kt", 265), altitude_ft=20_200))
    commands = record_commands(flight, duration_s / 2)
    commands += record_commands(flight.apply_request(SetParameters(name, values)), duration_s / 2)
    assert not flight.metrics.warnings
    return flight, [value for row in commands for value in row[:4]]


def test_the_c_example_flies_as_the_same_law_in_python_and_can_be_copied(tmp_path):
    require_program("cc")
    plugins = write_plugin(shutil.copytree(EXAMPLES / "c", tmp_path / "c"), "pitch_pd.py", PITCH_PD)
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "-o", "pitch", "pitch.c"], cwd=plugins, check=True)
    flight, commands = fly_steps(plugins, "pitch-c", {"gain": 0.12}, 10)
    assert commands == approx(fly_steps(plugins, "pitch-pd", {"gain": 0.12}, 10)[1], abs=1e-9)
    with flight:
        cascade, inputs = flight.autopilot.cascade, (flight.state, Setpoints(265, 20_200, 90), 0.04)
        assert deepcopy(cascade).step(*inputs)[:4] == cascade.step(*inputs)[:4]
        assert cascade.selection.get_host("pitch-c").describe_state().keys() == {"trim"}


def test_the_octave_example_flies_as_the_same_law_in_python(tmp_path):
    require_program("octave-cli")
    values = {"gains": [0.1, 0.004]}
    flight, commands = fly_steps(EXAMPLES / "octave", "speed-octave", values, 40)
    _, expected = fly_steps(write_plugin(tmp_path, "pi.py", SPEED_PI), "speed-pi", values, 40)
    with flight:
        assert commands == approx(expected, abs=1e-7) and flight.state.ias_kt == approx(265, abs=1.5)


def test_the_mpc_example_reaches_its_targets_inside_its_bound_and_replays(tmp_path):
    flight, _ = start_flight(EXAMPLES / "mpc", "mpc:max_climb_fpm=800", tick_hz=20, out=tmp_path / "run")
    with flight:
        end = flight.apply_request(SetTargets(Speed("kt", 270), altitude_ft=21_000)).fly(140).state
    assert not flight.metrics.warnings
    assert end.ias_kt == approx(270, abs=1) and end.altitude_ft == approx(21_000, abs=30)
    run = sild.Run(tmp_path / "run")
    assert run.frame()["mpc.outputs.vertical_speed_fpm"].max() == approx(800)
    assert replay_run(run).get_failure() is None


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo ready >&9", "is not a JSON object: 'ready'"),
        ("""echo '{"outputs": {"elevator": 0}}' >&9""", "the outputs ['elevator'], not ['rudder']"),
        ("""echo '{"outputs": {"rudder": null}}' >&9""", "set rudder to nan"),
        ("""echo '{"outputs": {"rudder": 0}, "telemetry": {"y": 1}}' >&9""", "not in its declared telemetry"),
        ("""echo '{"error": "the solver diverged"}' >&9""", "the solver diverged"),
        ("printf '{}\\n{}\\n' >&9", "more than one line"),
        ("head -c 2000000 /dev/zero >&9", "longer than 1,048,576 bytes"),
        ("kill -ABRT $$", "killed by SIGABRT"),
    ],
)
def test_a_bad_reply_is_a_failure_that_names_its_cause(tmp_path, script, expected):
    flight, _ = start_flight(write_shell_controller(tmp_path, script), "shell")
    (event,) = flight.fly(0.1).metrics.warnings
    assert expected in event["reason"] and get_owners(flight)["rudder"] == "yaw-damper"


def test_a_missing_program_is_named(tmp_path):
    flight, _ = start_flight(write_shell_controller(tmp_path, "", program=("./absent",)), "shell")
    assert f"cannot start ./absent in {tmp_path}" in flight.fly(0.1).metrics.warnings[0]["reason"]


def test_an_exit_reports_the_output_and_ends_what_the_program_started(tmp_path):
    write_shell_controller(tmp_path, "sleep 600 & echo $! >pid; echo no license >&2; exit 7")
    (event,) = start_flight(tmp_path, "shell")[0].fly(0.1).metrics.warnings
    assert "exited with status 7" in event["reason"] and "no license" in event["traceback"]
    wait_for_exit((tmp_path / "pid").read_text())


def test_an_edit_of_a_file_that_the_program_names_reloads_its_plugin(tmp_path):
    first = ControllerRegistry([write_shell_controller(tmp_path, "true")])
    assert tmp_path / "rudder.sh" in first.list_helper_files()
    second = ControllerRegistry([tmp_path], first)
    assert second.find_controller("shell") is first.find_controller("shell")
    write_plugin(tmp_path, "rudder.sh", "exit")
    assert ControllerRegistry([tmp_path], second).find_controller("shell") is not first.find_controller(
        "shell"
    )


FLOATS = st.floats(allow_infinity=False)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-9, 9) | st.just("1"),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(
            st.sampled_from(["outputs", "telemetry", "memory", "elevator", "error_deg"]), values
        )
    ),
    max_leaves=6,
)


@given(FLOATS, FLOATS)
def test_a_request_is_one_word_and_carries_its_numbers_exactly(pitch_deg, throttle):
    inputs = State(pitch_deg=pitch_deg), Signals(throttle=throttle)
    (word,) = protocol.encode_request(*inputs, 0.02, {}, False, "a b").split()
    request = orjson.loads(word)
    assert repr(protocol.decode_inputs(request)) == repr(inputs) and request["memory"] == "a b"


@pytest.fixture(scope="module")
def c_controller():
    return load_controller_file(EXAMPLES / "c" / "pitch_c.py")[0]


@given(elevator=JSON_VALUES, telemetry=JSON_VALUES)
def test_any_reply_is_refused_or_gives_floats(c_controller, elevator, telemetry):
    line = orjson.dumps({"outputs": {"elevator": elevator}, "telemetry": {"error_deg": telemetry}})
    with suppress(ValueError, TypeError):
        reply = protocol.validate_reply(protocol.parse_reply(line), c_controller)
        assert {type(value) for value in (*reply.outputs.values(), *reply.telemetry.values())} == {float}
