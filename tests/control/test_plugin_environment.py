"""Plugins as researchers write them: with helper modules, slow set-up, lazy imports and threads."""

import shutil
import signal
import subprocess

import pytest

import sild
from sild.control.registry import ControllerRegistry
from sild.record.replay import replay_run
from tests.support.commands import SILD, run_sild, run_sild_json
from tests.support.plugins import SLOW_RESET, write_plugin, write_speed_law, write_threaded_law

COMPARE_FLAGS = ("--duration", 5, "--runs", 2)


def test_a_slow_reset_and_a_lazy_import_do_not_change_an_offline_result(tmp_path):
    write_plugin(tmp_path, "slow.py", SLOW_RESET)
    write_speed_law(tmp_path, "quick")
    write_speed_law(
        tmp_path, "lazy", "import scipy.signal\ntime.sleep(0.4 * (self.steps == 6))\nreturn self.throttle", 5
    )
    results = [
        run_sild_json(
            "fly", "--plugins", tmp_path, "--speed-law", name, "--duration", 2, "--turbulence", "light"
        )
        for name in ("quick", "slow-reset", "lazy")
    ]
    assert results[0] == results[1] == results[2]
    assert (results[0]["throttle_travel"], results[0]["warnings"]) == (0, [])


def test_helper_modules_and_packages_load_and_are_stored_with_the_run(tmp_path):
    plugins, run = tmp_path / "plugins", tmp_path / "run"
    write_plugin(plugins, "offsets.py", "from numerics.scale import FACTOR\nTHROTTLE = 0.35 * FACTOR")
    write_plugin(plugins, "numerics/__init__.py", "")
    write_plugin(plugins, "numerics/scale.py", "from .constants import TWO as FACTOR")
    write_plugin(plugins, "numerics/constants.py", "TWO = 2")
    write_speed_law(plugins, "helped", "import offsets\nreturn offsets.THROTTLE")
    assert not sild.fly(plugins=plugins, speed_law="helped", duration=3, out=run).warnings
    assert sild.Run(run).frame()["command_throttle"][-1] == 0.7
    assert replay_run(sild.Run(run)).get_failure() is None
    write_plugin(plugins, "numerics/constants.py", "TWO = 2.1")
    assert "edited since it was flown: helped" in replay_run(sild.Run(run)).get_failure()
    shutil.rmtree(plugins)
    assert run_sild_json("replay", run, "--check", "--recorded-laws")["ticks_compared"] == 150


def test_helpers_of_one_name_in_two_directories_stay_separate(tmp_path):
    for name, throttle in (("first", 0.6), ("second", 0.7)):
        write_plugin(tmp_path / name, "helper.py", f"THROTTLE = {throttle}")
        write_speed_law(tmp_path / name, name, "from helper import THROTTLE\nreturn THROTTLE")
    registry = ControllerRegistry([tmp_path / "first", tmp_path / "second"])
    laws = [registry.find_law("speed", name).plugin_class() for name in ("first", "second")]
    for law in laws:
        law.reset(None, None, 0.5)
    assert [law.step(None, None, 0.02) for law in laws] == [0.6, 0.7] and not registry.load_errors


@pytest.mark.parametrize(
    "arguments",
    [
        ("fly", "--speed-law", "threaded", "--duration", 1),
        ("compare", "--laws", "threaded", *COMPARE_FLAGS, "--workers", 1),
        ("compare", "--laws", "threaded", *COMPARE_FLAGS, "--workers", 2),
    ],
    ids=["fly", "compare", "compare-in-workers"],
)
def test_a_plugins_threads_do_not_block_the_end_of_a_command(tmp_path, arguments):
    assert run_sild_json(*arguments, "--plugins", write_threaded_law(tmp_path), new_interpreter=True)


def test_a_law_that_raises_makes_compare_exit_with_1(tmp_path):
    write_speed_law(tmp_path, "raises", "return state.no_such_field")
    process = run_sild(
        "compare", "--laws", "raises", "--plugins", tmp_path, *COMPARE_FLAGS, "--workers", 1, status=1
    )
    assert "no_such_field" in process.stdout + process.stderr


def test_compare_broadcasts_a_scalar_to_a_vector_parameter(tmp_path):
    path = (
        write_speed_law(tmp_path, "vector", "assert self.gains == (0.1, 0.1)\nreturn self.throttle")
        / "vector.py"
    )
    path.write_text(path.read_text() + "    gains = parameter([0.3, 0.2], [0.0, 0.0], [1.0, 1.0])\n")
    run_sild("compare", "--laws", "vector:gains=0.1", "--plugins", tmp_path, *COMPARE_FLAGS, "--workers", 1)


def test_a_30_ms_step_is_reported_as_an_overrun_and_keeps_flying(tmp_path):
    write_speed_law(tmp_path, "slow", "time.sleep(0.03)\nreturn self.throttle")
    result = sild.fly(plugins=tmp_path, speed_law="slow", duration=0.3)
    assert [event["event"] for event in result.warnings] == ["controller_overrun"]
    assert result.verdict["outcome"] == "warning"


def test_a_segmentation_fault_prints_the_plugins_line(tmp_path):
    body = "import ctypes, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\nctypes.string_at(0)"
    write_speed_law(tmp_path, "crashes", body, after_steps=2)
    command = [*SILD, "fly", "--plugins", tmp_path, "--speed-law", "crashes"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == -signal.SIGSEGV
    assert 'crashes.py", line 17 in step' in process.stderr
