import re
from pathlib import Path

import pytest

from sild.control.registry import load_controller_file, load_shipped_controllers
from sild.errors import InputError
from sild.studies.laws.check import LAW_CHECKS, check_plugin, run_check
from sild.studies.laws.template import create_plugin
from tests.support.commands import run_sild, run_sild_json
from tests.support.plugins import write_pitch_controller, write_speed_law

FAULTS = {
    "north_crossing": ("Heading", "return state.heading_deg + 0.5 * (goal.heading_deg - state.heading_deg)"),
    "zero_error": ("Heading", "return goal.heading_deg + 0 / (goal.heading_deg - state.heading_deg)"),
    "saturation": ("Speed", "error = goal.speed_kt - state.ias_kt\nself.throttle += 0.001 * error * dt_s\n"
                            "return self.throttle + 0.1 * error"),
    "time_gap": ("Speed", "assert dt_s < 1\nreturn self.throttle"),
    "time_budget": ("Speed", "sum(range(self.steps))\nreturn self.throttle"),
    "repeatable": ("Speed", "return self.throttle + time.time() % 1e-3"),
}  # fmt: skip


@pytest.mark.parametrize("check", FAULTS)
def test_each_check_catches_its_fault(tmp_path, check):
    axis, body = FAULTS[check]
    (info,) = load_controller_file(write_speed_law(tmp_path, "faulty", body, axis=axis) / "faulty.py")
    finding = run_check(info, check)
    assert (finding.check, finding.passed) == (check, False)


@pytest.mark.parametrize(
    ("check", "body"),
    [
        ("zero_error", "signals.elevator = 0.5"),
        ("saturation", "signals.elevator = self.trim - self.gain * self.error_deg"),
        ("picklable", "self.schedule = lambda: 1"),
    ],
)
def test_each_check_catches_a_controllers_fault(tmp_path, check, body):
    (info,) = load_controller_file(write_pitch_controller(tmp_path, "faulty", body) / "faulty.py")
    assert not run_check(info, check).passed


@pytest.mark.parametrize("name", sorted({name for _, name in load_shipped_controllers()}))
def test_shipped_plugins_pass(name):
    findings = check_plugin(name)
    assert len(findings) >= len(LAW_CHECKS)
    assert [finding for finding in findings if not finding.passed] == []


@pytest.mark.parametrize(("axis", "check_count"), [("heading", 6), ("speed", 6), ("pitch", 7), ("roll", 7)])
def test_a_new_plugin_passes_and_is_never_overwritten(tmp_path, axis, check_count):
    path = run_sild_json("plugin", "new", "my-law", "--axis", axis, "--dir", tmp_path)["file"]
    assert [check["passed"] for check in run_sild_json("plugin", "check", path)["checks"]] == [
        True
    ] * check_count
    with pytest.raises(InputError, match="already exists"):
        create_plugin("my_law", axis, tmp_path)


@pytest.mark.parametrize("name", ["../up", 'a"b', "", "pid"])
def test_a_bad_name_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="name"):
        create_plugin(name, "heading", tmp_path)


def test_a_file_that_does_not_load_is_refused_with_its_line(tmp_path):
    (tmp_path / "typo.py").write_text("x = 1\ndef broken(:\n")
    assert (
        "line 2 does not load: SyntaxError"
        in run_sild("plugin", "check", tmp_path / "typo.py", status=2).stderr
    )


def test_the_manuals_law_and_its_commands_are_under_30_lines():
    """tests/docs runs them."""
    manual = (Path(__file__).parents[3] / "docs" / "laws.md").read_text()
    source, commands = re.findall(r"```(?:python|sh)\n(.*?)```", manual, re.DOTALL)[:2]
    assert len((source + commands).splitlines()) < 30
