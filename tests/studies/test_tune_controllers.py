"""Tuning a user's controller, in flight."""

import csv
import shutil
from math import cos, radians

import pytest

from sild.cli.tuning_output import print_verify
from sild.control.schedule import Schedule, format_schedule, load_schedule
from sild.errors import InputError, SildError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition, FlightCondition
from sild.report.build import build_report
from sild.runtime.requests import SetTargets
from sild.studies.campaign.definition import Case
from sild.studies.campaign.embedded import fly_case
from sild.studies.campaign.maneuver import ManeuverMeter
from sild.studies.campaign.parameter_space import build_parameter_space
from sild.studies.campaign.run import run_campaign
from sild.studies.drha.fit import fit
from sild.studies.drha.optimize import optimize
from sild.studies.simulation.flight import Flight
from sild.studies.tune import tune
from sild.studies.verify.run import verify
from tests.support.commands import run_sild
from tests.support.daemons import start_daemon
from tests.support.plugins import PITCH_PD, read_manual_lqr, write_plugin
from tests.support.tuning import IN_PROCESS, write_definition

B738 = load_aircraft()
CONDITION = FlightCondition(32_000, 130_000, 0, 0)
ONE_ENTRY = "\n[[schedule]]\naltitude_ft = 32000\nweight_lb = 130000\n"
# It fails at any gain from 0.11, which includes its default.
FRAGILE = PITCH_PD.replace("0.08, 0.0", "0.12, 0.0") + "        assert self.gain < 0.11\n"


def write_one_entry_definition(directory, **settings):
    path = write_definition(directory, **settings)
    path.write_text(path.read_text() + ONE_ENTRY)
    return path


def test_the_manuals_lqr_is_tuned_verified_and_loaded_with_one_command(tmp_path):
    plugins, out = write_plugin(tmp_path / "plugins", "lqr.py", read_manual_lqr()), tmp_path / "out"
    spec = write_one_entry_definition(tmp_path, flights=60, duration_s=20)
    with start_daemon(tmp_path, "--plugins", plugins, "--tick-hz", 10) as daemon:
        daemon.client.engage()
        output = run_sild(
            *("tune", spec, "--controller", "lqr", "--plugins", plugins, "--out", out, "--workers", 1),
            *("--verify-duration", 120, "--weights.activity", 2, "--load", "--socket", daemon.socket),
        ).stdout
        status = daemon.wait_for_status(lambda status: status["controllers"]["lqr"]["mode"] == "active")
        schedule = load_schedule(out / "schedule.json")
        tuned = list(schedule.look_up_parameters(CONDITION).values())
        assert status["controllers"]["lqr"]["parameters"]["scales"] == tuned != [3, 150, 800, 5, 2, 100, 3000]
        assert status["schedule"]["controllers"] == {"lqr": "applied"} and "The daemon now uses" in output
        daemon.client.rollback()
        assert daemon.client.gains("lqr")["values"]["scales"] == [3, 150, 800, 5, 2, 100, 3000]
    assert schedule.outputs == load_schedule("b738").outputs and schedule.performance_model

    result = verify(out / "schedule.json", plugins=[plugins], duration_s=120, seed=1, workers=IN_PROCESS)
    assert (result["baseline"], result["weights"]["activity"], result["worse"]) == ("the untuned lqr", 2, 0)
    assert result["improvement_pct"]["objective"]["low"] > 3
    with pytest.raises(InputError, match="--plugins"):
        verify(out / "schedule.json")
    report = build_report(out)
    assert report.conclusion[0] in output
    assert {"improvements", "trade-off-activity", "trade-off-comfort"} <= {plot.name for plot in report.plots}


@pytest.fixture(scope="module")
def fragile_campaign(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fragile")
    spec = write_one_entry_definition(directory, flights=72, duration_s=6)
    options = {
        "controllers": ["pitch-pd"],
        "plugins": [write_plugin(directory / "plugins", "pd.py", FRAGILE)],
    }
    run_campaign(spec, directory / "out", workers=IN_PROCESS, **options)
    return spec, directory / "out", options


def test_failing_parameters_are_survived_and_avoided(fragile_campaign, capsys):
    spec, out, options = fragile_campaign
    for row in csv.DictReader((out / "flights.csv").read_text().splitlines()):
        assert (row["status"] == "failed") == (float(row["pitch-pd.gain"]) >= 0.11)
    result = tune(spec, out, verify_duration_s=60, workers=IN_PROCESS, **options)
    assert load_schedule(out / "schedule.json").look_up_parameters(CONDITION)["pitch-pd.gain"] < 0.11
    assert result["verify"]["verdict"] == "It completes 2 flights in which the untuned pitch-pd fails."
    print_verify(result["verify"])
    assert "AssertionError" in capsys.readouterr().out
    assert build_report(out).conclusion[0] == result["verify"]["verdict"]


def test_options_that_do_not_match_the_campaign_are_refused(fragile_campaign, tmp_path):
    spec, out, options = fragile_campaign
    edited = [write_plugin(tmp_path / "edited", "pd.py", PITCH_PD)]
    fit(out, tmp_path / "model.json", **options)
    for call, message in [
        (lambda: run_campaign(spec, out), "different controller"),
        (lambda: run_campaign(spec, out, parameters=["gain=0.1,0.2"], **options), "different controller"),
        (
            lambda: run_campaign(write_definition(tmp_path), tmp_path / "few", **options),
            "at least 24 flights",
        ),
        (lambda: fit(out, controllers=["lqr"]), "flew pitch-pd, not lqr"),
        (lambda: fit(out, plugins=edited), "has changed since the campaign"),
        (lambda: optimize(tmp_path / "model.json", cost_index=30), "--cost-index is for the stock PID"),
        (lambda: optimize(tmp_path / "model.json", parameters=["gain=0.1,0.9"]), "the campaign's range"),
        (lambda: verify("b738", **options), "no parameters of pitch-pd"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(SildError, match="no daemon answers"):
        tune(spec, tmp_path / "unused", load=True, socket=tmp_path / "absent.sock", **options)
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize(("optimum", "expected"), [(0.13, 0.085), (0.5, 0.04)])
def test_entry_that_flies_worse_moves_halfway_and_then_to_the_baseline(
    fragile_campaign, tmp_path, monkeypatch, optimum, expected
):
    def build_schedule(gain):
        header = {"aircraft": "b738", "source": {"tuned": {"controllers": ["pitch-pd"]}}}
        return Schedule(format_schedule(header, [CONDITION._asdict() | {"pitch-pd.gain": gain}]), "test")

    spec, out, options = fragile_campaign
    out = shutil.copytree(out, tmp_path / "out")
    (tmp_path / "baseline.json").write_text(build_schedule(0.04).text)
    optimized = {"notes": [], "conditions": 1}
    monkeypatch.setattr(
        "sild.studies.tune.build_schedule", lambda *_, **__: (build_schedule(optimum), optimized)
    )
    baseline = str(tmp_path / "baseline.json")
    result = tune(
        spec, out, baseline=baseline, verify_duration_s=60, force=True, workers=IN_PROCESS, **options
    )
    assert load_schedule(out / "schedule.json").look_up_parameters(CONDITION) == {
        "pitch-pd.gain": pytest.approx(expected)
    }
    assert (result["verify"]["worse"], result["replaced"]) == (0, [CONDITION._asdict()])


@pytest.mark.parametrize(
    ("controller", "parameter", "weak", "strong", "error", "travel"),
    [
        ("pid", "kp", 0.03, 0.3, "speed_rms_kt", "throttle_travel"),
        ("altitude-hold", "climb_fpm_per_ft", 1.0, 6.0, "altitude_rms_ft", "elevator_travel"),
        ("roll-hold", "aileron_per_deg", 0.01, 0.08, "bank_rms_deg", "aileron_travel"),
        ("lookahead", "lookahead_s", 100.0, 10.0, "cross_track_rms_m", "aileron_travel"),
    ],
)
def test_maneuver_excites_the_axis_that_the_controller_drives(
    controller, parameter, weak, strong, error, travel
):
    space = build_parameter_space(B738, [controller], [], [parameter])
    weak_row, strong_row = (
        fly_case(
            Case(1, {f"{controller}.{parameter}": value}, 130_000, 0.0, 0.0, 260.0, 30_000, 5.0, "none", 0),
            aircraft="b738",
            duration_s=80,
            tick_hz=10,
            space=space,
        )
        for value in (weak, strong)
    )
    assert strong_row[error] < 0.95 * weak_row[error] and strong_row[travel] > 1.2 * weak_row[travel]


@pytest.mark.parametrize("turn_deg", [-170, 170])
def test_comfort_in_a_steady_turn_is_the_extra_load_factor(turn_deg):
    flight = Flight(B738, Condition(20_000, 130_000, 270), tick_hz=10)
    flight.apply_request(SetTargets(heading_deg=90 + turn_deg)).fly(50)
    flight.loop.add_observers(meter := ManeuverMeter(flight.loop))
    expected_g = 1 / cos(radians(flight.fly(10).state.roll_deg)) - 1
    assert meter.measure_interval()["acceleration_rms_g"] == pytest.approx(expected_g, rel=0.05)
