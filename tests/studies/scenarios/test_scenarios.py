"""Scenario files: their checks, results and dispersed runs, offline and on the emulators."""

import json
import shutil
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sild import InputError, Run, SildError, Simulation, scenario
from sild.cli.commands.scenario import command
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.record.replay import replay_run
from sild.sims.embedded import EmbeddedSim
from sild.sims.varied_sim import VariedSim
from sild.studies.scenarios.checks import EXPORT_COLUMNS, Check, evaluate_check
from sild.studies.scenarios.definition import SHIPPED_SCENARIOS, load_scenario
from sild.studies.scenarios.live import LiveScenario
from sild.studies.scenarios.runs import judge_flight
from sild.studies.scenarios.setup import ScenarioSetup
from tests.support.loopback import LoopbackHarness

PORTABLE = """
duration = "12s"
start = { altitude = "FL300", speed = 270, weight = 130000, heading = 358 }
events = [
  { at = 0, doublet = { signal = "elevator", amplitude = 0.03, duration = 2 } },
  { at = "2s", change = { heading_deg = 30 }, use = "tecs" },
  { at = "3s", fault = { kind = "sensor_bias", signal = "altitude_ft", value = 300, duration = 1 } },
  { at = "4s", fault = { kind = "actuator_slow", signal = "aileron", time_constant = 0.2 } },
]
checks = [
  { signal = "heading_deg", to = "2s", min = 357, max = 1 },
  { signal = "roll_deg", from = "11s", min = 15 },
  { signal = "altitude_ft", relative_to = "actual.altitude_ft", from = 3.2, to = 3.8, min = 299, max = 301 },
  { signal = "excitation.elevator", statistic = "max", equals = 0.03 },
  { signal = "command_aileron", from = 2, to = 4, statistic = "mean", min = 0.05 },
  { signal = "speed_law", from = "3s", equals = "tecs" },
  { signal = "engaged", from = "1s", equals = true },
  { event = "any", equals = 0 },
]
"""
MARGINAL = """
duration = 2
checks = [{ name = "light <\\u0001>", signal = "weight_lb", max = 130000 }, { signal = "mach", max = 1 }]
start = { weight = 130000 }
"""


@pytest.fixture
def write_file(tmp_path):
    def write(text):
        path = tmp_path / "card.toml"
        path.write_text(text, encoding="utf-8")
        return path

    return write


def test_a_scenario_passes_and_replays(write_file, tmp_path):
    result = scenario(write_file(PORTABLE), out=tmp_path / "run")
    assert result["failures"] == [] and result["passed"] and len(result["checks"]) == 8
    run = Run(tmp_path / "run")
    assert replay_run(run).get_failure() is None
    assert {name for name in run.frame().columns if "." not in name} == set(EXPORT_COLUMNS)


@pytest.mark.parametrize("simulator", ["xplane12", "flightgear"])
def test_the_same_file_passes_on_a_live_simulator(simulator, write_file, tmp_path):
    definition = load_scenario(write_file(PORTABLE))
    with closing(LoopbackHarness(simulator)) as harness:
        setup = ScenarioSetup(definition, sim_name=simulator)
        live = LiveScenario(setup, harness.link, harness.watchdog, harness.wait_for_tick)
        result = judge_flight(definition, 0, tmp_path / "run", live.fly)
        assert (result.describe_failed_checks(), result.errors) == ([], [])
        assert not harness.is_overridden()
    assert replay_run(Run(tmp_path / "run")).get_failure() is None


def test_a_live_simulator_refuses_a_fault_by_name_before_it_connects(monkeypatch):
    monkeypatch.setattr("sild.studies.scenarios.run.open_live_link", lambda *_: pytest.fail("it connected"))
    with pytest.raises(InputError, match="xplane cannot inject the fault engine_failure"):
        scenario("engine-failure", sim="xplane")
    with pytest.raises(InputError, match="flightgear cannot inject the dispersions"):
        scenario("hold", sim="flightgear", runs=2)


def test_dispersed_runs_name_their_seeds_and_repeat(write_file, tmp_path, capsys):
    path, junit = write_file(MARGINAL), tmp_path / "junit.xml"
    with pytest.raises(SildError, match="--runs 1 --seed") as error:
        command(str(path), runs=8, seed=100, workers=1, junit=junit, json=True)
    result = json.loads(capsys.readouterr().out)
    assert error.value.exit_status == 1 and not result["passed"] and 0 < len(result["failed_seeds"]) < 8
    assert all(failure["dispersion"]["weight_lb"] > 130_000 for failure in result["failures"])
    assert 123_500 < result["checks"][0]["lowest"] < result["checks"][0]["highest"] < 136_500

    suite = ElementTree.parse(junit).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase/failure").text.endswith(", ".join(map(str, result["failed_seeds"])))

    rerun = scenario(path, runs=1, seed=result["failed_seeds"][-1], out=tmp_path / "run", junit=junit)
    assert rerun["failures"] == result["failures"][-1:]
    assert replay_run(Run(tmp_path / "run")).get_failure() is None


def test_dispersed_runs_tick_slowly_only_with_the_shipped_controllers(write_file):
    path = write_file("duration = 1")
    assert scenario(path, runs=1)["tick_hz"] == 10
    assert scenario(path, runs=1, controllers="pitch-hold:elevator_per_deg=0.1")["tick_hz"] == 50
    assert ScenarioSetup(load_scenario("elevator-chirp")).is_sensitive_to_tick_rate()


def test_dispersions_change_the_physics():
    aircraft, start = load_aircraft(), Condition(30_000, 130_000, 270)
    nominal = EmbeddedSim(aircraft, start).fdm
    draggy = VariedSim(aircraft, start, 50, {"drag": 1.1}, 0).fdm
    assert draggy["forces/fbx-prop-lbs"] / nominal["forces/fbx-prop-lbs"] == pytest.approx(1.1, abs=0.003)
    lifting = VariedSim(aircraft, start, 50, {"lift": 1.1}, 0).fdm
    assert nominal["aero/lift-coefficient"] / lifting["aero/lift-coefficient"] == pytest.approx(
        1.1, abs=0.003
    )
    # The trim and the angle of attack, with b738.xml's derivatives, cancel the lift's new moment.
    before, after = (
        0.3 * fdm["fcs/pitch-trim-cmd-norm"] + 1.3 * fdm["aero/alpha-rad"]
        for fdm in (nominal, VariedSim(aircraft, start, 50, {}, 0.05).fdm)
    )
    assert after - before == pytest.approx(0.05 * nominal["aero/lift-coefficient"], rel=0.02)


def test_aerodynamics_in_a_separate_file_are_dispersed_too(tmp_path):
    shipped, start = load_aircraft(), Condition(30_000, 130_000, 270)
    shutil.copytree(shipped.directory, tmp_path, dirs_exist_ok=True)
    model = ElementTree.parse(tmp_path / "b738.xml")
    aerodynamics = model.find("aerodynamics")
    ElementTree.ElementTree(aerodynamics).write(tmp_path / "aero.xml")
    aerodynamics.clear()
    aerodynamics.set("file", "aero")
    model.write(tmp_path / "b738.xml")
    inline, separate = (
        VariedSim(aircraft, start, 50, {"drag": 1.1}, 0).read()
        for aircraft in (shipped, load_aircraft(tmp_path))
    )
    assert separate.throttle == inline.throttle


def test_a_lost_flight_fails_the_checks_that_it_did_not_finish(write_file, tmp_path):
    text = """
    duration = "3min"
    tick_hz = 10
    start = { altitude = 1000, speed = 250 }
    events = [{ at = 1, fault = { kind = "actuator_stuck", signal = "elevator", value = -0.3 } }]
    checks = [{ signal = "mach", to = 1, max = 1 }, { signal = "mach", max = 1 }]
    """
    result = scenario(write_file(text), junit=tmp_path / "junit.xml")
    assert [check["passed"] for check in result["checks"]] == [True, False]
    assert "hit the ground" in result["failures"][0]["errors"][0]
    assert ElementTree.parse(tmp_path / "junit.xml").find("*/testcase[@name='flight']/failure") is not None


def test_a_controller_s_telemetry_is_checked_and_its_failure_fails_the_scenario(write_file, tmp_path):
    (tmp_path / "counter.py").write_text(
        "from sild import Controller\n"
        "class Counter(Controller):\n"
        "    name, outputs, telemetry, count = 'counter', ('rudder',), ('count',), 0\n"
        "    def step(self, state, signals, dt_s):\n"
        "        self.count += 1\n"
        "        assert self.count <= 75\n"
    )
    text = """
    duration = 2
    checks = [
      { signal = "counter.count", to = 1, statistic = "final", equals = 50 },
      { signal = "counter.count", min = 0 },
      { signal = "counter.typo", min = 0 },
    ]
    """
    result = scenario(write_file(text), plugins=tmp_path, controllers="counter")
    messages = [check["message"] for check in result["checks"]]
    assert messages == [None, "it was unknown at 1.52 s", "the flight has no column counter.typo"]
    assert result["failures"][0]["errors"][0].startswith("law_failed (counter)")


def test_a_simulation_flies_a_scenario_s_events_in_any_steps(write_file):
    whole, stepped = (Simulation(write_file(PORTABLE), tick_hz=10) for _ in range(2))
    for _ in range(60):
        stepped.step()
    assert stepped.state == whole.step("6s") and stepped.state.roll_deg > 5


@given(st.integers(0, 359), st.integers(1, 170), st.integers(-180, 180))
def test_two_bounds_on_a_heading_are_an_arc(center_deg, half_width_deg, offset_deg):
    bounds = {"min": (center_deg - half_width_deg) % 360, "max": (center_deg + half_width_deg) % 360}
    columns = {"time_s": np.zeros(1), "heading_deg": np.array([(center_deg + offset_deg) % 360])}
    result = evaluate_check(Check(signal="heading_deg", **bounds), columns, [], 0.0, None)
    assert result["passed"] == (abs(offset_deg) <= half_width_deg)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "upgrade"),
        ("duration = '2days'", "duration"),
        ("duration = '25h'", "86400"),
        ("checks = [{ signal = 'heading', min = 1 }]", "try .*heading_deg"),
        ("checks = [{ signal = 'mach' }]", "give min, max"),
        ("checks = [{ signal = 'mach', min = 2, max = 1 }]", "above max"),
        ("checks = [{ signal = 'mach', min = nan }]", "finite"),
        ("checks = [{ signal = 'mach', from = 11, min = 0 }]", "checks.0.from = 11 s is after the end"),
        ("checks = [{ event = 'oscilation_detected', max = 0 }]", "oscillation_detected"),
        ("events = [{ at = 1 }]", "does nothing"),
        ("events = [{ at = -1, set = { mach = 0.7 } }]", "negative"),
        ("events = [{ at = 1, set = { heading = 1 } }]", "events.0.set.heading"),
        ("events = [{ at = 1, set = { altitude = 'FL600' } }]", "ceiling"),
        ("events = [{ at = 1, use = 'nothing' }]", "no controller is named"),
        ("events = [{ at = '$when', use = 'pid' }]", "define it in"),
        ("events = [{ at = 1, step = { signal = 'flaps', amplitude = 1 } }]", "is unknown"),
        (
            "[[events]]\nat = 1\n"
            "chirp = { signal = 'rudder', amplitude = 1, duration = 1, start_hz = 1, end_hz = 20 }",
            "tick_hz of at least 80",
        ),
        ("duration = '24h'\ntick_hz = 51", "limit of 4,320,000 ticks"),
        ("[checks]\nsignal = 'mach'\nmin = 0", r"start each item with \[\[checks]]"),
        ("start = 3", "start"),
        ("#" * 2**20, "larger than the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_is_refused_with_its_cause(text, message, write_file):
    with pytest.raises(InputError, match=message):
        scenario(write_file(text if text.startswith("duration") else f"duration = 10\n{text}"))


def test_the_count_of_results_is_limited(write_file):
    path = write_file("duration = 1\n" + "[[checks]]\nsignal = 'mach'\nmin = 0\n" * 11)
    with pytest.raises(InputError, match="limit of 1,000,000 results"):
        scenario(path, runs=100_000)


def test_other_files_are_not_overwritten(write_file, tmp_path):
    path, notes = write_file("\ufeffduration = 1\r\n"), tmp_path / "notes.xml"
    notes.write_text("mine")
    for options in ({"junit": notes}, {"junit": path, "force": True}, {"out": tmp_path}):
        with pytest.raises(InputError, match=r"exists|is an input"):
            scenario(path, **options)
    assert notes.read_text() == "mine" and scenario(path)["passed"]


@pytest.mark.parametrize("path", sorted(SHIPPED_SCENARIOS.glob("*.toml")), ids=lambda path: path.stem)
def test_each_shipped_scenario_is_valid(path):
    assert ScenarioSetup(load_scenario(path.stem)).scenario.checks
