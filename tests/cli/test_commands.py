import subprocess
import sys

import pytest

from sild.cli.main import build_parser
from sild.paths import SHIPPED_DIRECTORY
from tests.support.commands import run_sild, run_sild_json
from tests.support.plugins import write_speed_law

COMMANDS = sorted(path.stem for path in (SHIPPED_DIRECTORY / "sild" / "cli" / "commands").glob("[!_]*.py"))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example(name):
    assert f"sild {name}" in run_sild(name, "--help", new_interpreter=True).stdout.partition("\n")[2]


def test_the_demo_flies_loads_a_schedule_and_replays(tmp_path):
    result = run_sild_json("demo", "--log-dir", tmp_path)
    assert result["fuel_lb"] / result["distance_nm"] == pytest.approx(10.5, rel=0.1)
    assert result["lb_per_nm_at_econ"] < result["lb_per_nm_at_mach_078"]
    assert run_sild_json("replay", tmp_path, "--check")["ticks_compared"] > 20000


def test_fly_gives_the_published_fuel_flow_and_a_headwind_costs_distance():
    """Long-range cruise at 60 t and FL350 is Mach 0.773 and 2,280 kg/h."""
    flags = ("--altitude", "FL350", "--weight", "60t", "--speed", "M0.773", "--duration", "1min")
    calm, windy = (
        run_sild_json("fly", *flags),
        run_sild_json("fly", *flags, "--heading", 270, "--wind", "270/60"),
    )
    assert calm["fuel_lb"] * 60 * 0.4536 == pytest.approx(2280, rel=0.02)
    assert calm["distance_nm"] - windy["distance_nm"] == pytest.approx(1.0, abs=0.01)
    assert calm["mean_mach"] == pytest.approx(0.773, abs=0.001)


def test_a_seed_repeats_a_flight():
    flags = "--turbulence", "moderate", "--duration", 20, "--seed"
    first = run_sild_json("fly", *flags, 1, new_interpreter=True)
    assert first == run_sild_json("fly", *flags, 1) != run_sild_json("fly", *flags, 2)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--altitude FL450", "ceiling"),
        ("--altitude FL380 --speed 300", "MMO"),
        ("--altitude FL410 --weight 174000 --speed M0.78", "thrust"),
        ("--weight 40t", "empty weight"),
        ("--wind 40", "270/40"),
        ("--speed-law nosuch", "pid"),
        ("--aircraft a380", "b738"),
        ("--schedule nosuch.json", "nosuch.json"),
    ],
)
def test_an_impossible_flight_names_its_limit(flags, expected):
    assert expected in run_sild("fly", *flags.split(), status=2).stderr


def test_a_printing_plugin_does_not_corrupt_the_json(tmp_path):
    plugins = write_speed_law(tmp_path, "chatty", "print('hello')\nreturn self.throttle")
    assert (
        run_sild_json("fly", "--duration", 1, "--plugins", plugins, "--speed-law", "chatty")["duration_s"]
        == 1
    )


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("sild.daemon.service", {"sklearn", "scipy", "polars", "matplotlib", "plotly", "numpy", "jsbsim"}),
        ("sild.cli.commands.ctl", {"pydantic", "asyncio", "cyclopts", "rich"}),
    ],
)
def test_latency_critical_modules_import_no_heavy_library(module, heavy):
    script = f"import sys, {module}; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_top_help_says_what_each_command_does():
    assert "Command a running daemon" in run_sild("--help").stdout


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("ca", "campaign"), ("fly --turb", "--turbulence"), ("fly --turbulence m", "moderate")],
)
def test_bash_completes_commands_flags_and_choices(typed, expected):
    query = f"COMP_WORDS=(sild {typed}); COMP_CWORD={len(typed.split())}; _sild; echo ${{COMPREPLY[@]}}"
    script = build_parser().generate_completion(shell="bash") + "\n" + query
    assert subprocess.check_output(["bash"], input=script, text=True).split() == [expected]
