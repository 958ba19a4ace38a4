"""Campaigns, models, schedules and results that 0.1.0 wrote must stay usable."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from sild.errors import InputError
from sild.flight.aircraft import Aircraft, Limits, load_aircraft
from sild.report.build import report
from sild.studies.campaign.definition import load_definition
from sild.studies.campaign.embedded import fly_case
from sild.studies.campaign.run import _compute_aircraft_digest, run_campaign
from sild.studies.drha.fit import fit
from sild.studies.drha.optimize import optimize
from sild.studies.tune import tune
from sild.studies.verify.run import verify
from tests.support.tuning import IN_PROCESS

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v0_1_0"
TUNED = FIXTURES / "tuned"
RELEASED_F900_DIGEST = "40a16ef95548"
RELEASED_B738_PARAMETERS = {
    "aero/drag/zero-lift": 0.020602,
    "aero/drag/reynolds-power": 0.18292,
    "aero/drag/camber": 0.0,
    "aero/drag/induced": 0.034022,
    "aero/drag/critical-mach": 0.73259,
    "aero/drag/lift-wave": 8.3826,
    "aero/drag/lift-wave-onset": 1.0113,
    "aero/drag/lift-wave-per-lift": 0.61068,
    "engines/tsfc-static": 0.38834,
    "engines/tsfc-per-mach": 0.41167,
    "engines/no-thrust-flow-pph": 400.0,
    "engines/no-thrust-flow-power": 1.0,
    "engines/idle-flow-pph": 600.0,
    "engines/idle-flow-power": 0.0,
    "engines/idle-thrust-norm": 0.03,
    "engines/rated-thrust-lbs": 18_200.0,
    "engines/thrust-density-power": 1.0,
}


class ExtendedLimits(Limits):
    future_limit_deg: float = 12.0


class ExtendedAircraft(Aircraft):
    limits: ExtendedLimits
    future_altitude_ft: float | None = None


def read_json(path):
    return json.loads(path.read_text())


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def tuned(tmp_path):
    return shutil.copytree(TUNED, tmp_path / "tuned")


@pytest.fixture(scope="module")
def released_b738(tmp_path_factory):
    """The directory of a 737-800 with the parameters of 0.1.0, which the stored results were flown on."""
    directory = shutil.copytree(load_aircraft().directory, tmp_path_factory.mktemp("released") / "b738")
    substitute_parameters = runpy.run_path(str(directory / "calibrate.py"))["substitute_parameters"]
    model_path = directory / "b738.xml"
    model_path.write_text(substitute_parameters(model_path.read_text(), RELEASED_B738_PARAMETERS))
    return str(directory)


def test_campaign_resumes_without_flying(tuned):
    (tuned / "flights.csv").unlink()
    result = run_campaign("tiny", tuned, workers=IN_PROCESS)
    assert (result["resumed"], result["flight_time_s"]) == (60, 0)
    assert read_files(tuned) == read_files(TUNED)


def test_interrupted_campaign_keeps_its_flights_and_is_not_mixed_with_the_recalibrated_737(tuned):
    *lines, _ = (tuned / "flights.jsonl").read_text().splitlines(keepends=True)
    (tuned / "flights.jsonl").write_text("".join(lines))
    (tuned / "flights.csv").unlink()
    with pytest.raises(InputError, match="use its 59 flights with `sild fit"):
        run_campaign("tiny", tuned, workers=IN_PROCESS)
    assert (tuned / "flights.csv").read_text().splitlines() == (
        (TUNED / "flights.csv").read_text().splitlines()[:-1]
    )


def test_the_campaigns_last_case_is_reproduced_on_its_aircraft(released_b738):
    expected = json.loads((TUNED / "flights.jsonl").read_text().splitlines()[-1])
    definition = load_definition("tiny")
    case = definition.generate_cases(load_aircraft())[-1]
    actual = fly_case(
        case, aircraft=released_b738, **definition.model_dump(include={"duration_s", "tick_hz", "fuel_lb"})
    )
    for name in ("case", "kp", "weight_lb", "altitude_ft", "speed_kt", "seed"):
        assert actual[name] == expected[name]
    assert actual["fuel_lb"] == pytest.approx(expected["fuel_lb"], rel=0.002)


def test_new_profile_fields_change_the_digest_only_when_set():
    def compute_digest(limits=None, **fields):
        profile = load_aircraft("f900").model_dump()
        profile["limits"] |= limits or {}
        return _compute_aircraft_digest(ExtendedAircraft.model_validate(profile | fields))

    assert compute_digest() == RELEASED_F900_DIGEST
    for changes in (
        {"limits": {"future_limit_deg": 9}},
        {"future_altitude_ft": 6000},
        {"limits": {"mmo": 0.8}},
    ):
        assert compute_digest(**changes) != RELEASED_F900_DIGEST


def test_finished_tuning_returns_its_stored_result(tuned):
    assert tune("tiny", tuned, workers=IN_PROCESS)["verify"] == read_json(TUNED / "verify.json")
    assert read_files(tuned) == read_files(TUNED)


def test_stored_tuning_with_a_worse_entry_requires_force(tuned):
    result = read_json(tuned / "tune.json")
    result["verify"]["worse"] = 1
    (tuned / "tune.json").write_text(json.dumps(result))
    with pytest.raises(InputError, match="worse than the baseline; add --force"):
        tune("tiny", tuned, workers=IN_PROCESS)


def test_campaign_fits_to_the_stored_scores():
    expected, actual = read_json(TUNED / "model.json")["models"], fit(TUNED)["models"]
    assert actual["drha-paper"] == pytest.approx(expected["drha-paper"], rel=1e-3)
    assert actual["drha"]["mae"] <= expected["drha"]["mae"]


def test_model_optimizes_to_the_stored_schedule():
    expected = read_json(TUNED / "schedule.json")["entries"]
    for entry, expected_entry in zip(optimize(TUNED / "model.json")["entries"], expected, strict=True):
        assert entry["speed_kt"] == pytest.approx(expected_entry["speed_kt"], abs=0.2)
        assert entry["kp"] == pytest.approx(expected_entry["kp"], rel=0.03)


def test_schedule_verifies_with_the_stored_savings(released_b738):
    result = verify(
        TUNED / "schedule.json", duration_s=120, seeds=1, aircraft=released_b738, workers=IN_PROCESS
    )
    expected, actual = (
        [row["saving_pct"]["total"]["mean"] for row in verification["conditions"]]
        for verification in (read_json(TUNED / "verify.json"), result)
    )
    assert actual == pytest.approx(expected, abs=0.4)


def test_run_reports_have_a_verdict(tmp_path):
    failed = report(FIXTURES / "live-run", out=tmp_path / "live.html")
    assert failed["conclusion"][0].startswith("Verdict: failed. law_failed (expires)")
    unmonitored = report(FIXTURES / "offline-run", out=tmp_path / "offline.html")
    assert "without monitors" in unmonitored["conclusion"][-1]


def test_results_are_reported(tmp_path):
    tuning = report(TUNED, out=tmp_path / "tuning.html")
    assert tuning["conclusion"][0] == read_json(TUNED / "verify.json")["verdict"]
    assert {"savings", "held-out", "optima", "speed-by-altitude"} <= set(tuning["plots"])
    comparison = report(FIXTURES / "comparison.json", out=tmp_path / "comparison.html")
    assert "lookahead (181 m), then bearing (920 m)" in comparison["conclusion"][0]
