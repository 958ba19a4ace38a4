"""Tuning never writes an entry that is worse than its baseline."""

import json
import shutil
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sild.cli.tuning_output import print_tune
from sild.control.schedule import Schedule, format_schedule, load_schedule
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.report.build import build_report
from sild.studies.baselines import compute_trimmed_lb_per_nm, parse_baseline
from sild.studies.campaign.run import run_campaign
from sild.studies.drha.fit import fit
from sild.studies.drha.optimize import optimize
from sild.studies.tune import tune
from sild.studies.verify.findings import find_enclosing_entries
from tests.support.tuning import IN_PROCESS, get_tiny_campaign, write_definition

B738 = load_aircraft()
PROFILE_GAINS = B738.loops.speed_kp, B738.loops.speed_ki, B738.loops.speed_kd


def write_conditions(path, conditions):
    rows = [",".join(map(str, row)) for row in [FlightCondition._fields, *conditions]]
    path.write_text("\n".join(rows))
    return str(path)


@pytest.mark.parametrize(
    ("speed_range_kt", "has_saving"), [([205, 215], False), ([235, 245], True), ([275, 285], True)]
)
def test_narrow_campaign_gives_no_entry_worse_than_the_baseline(tmp_path, speed_range_kt, has_saving):
    ranges = {"altitude_ft": [31_000, 35_000], "weight_lb": [120_000, 135_000], "speed_kt": speed_range_kt}
    run_campaign(
        write_definition(tmp_path, ranges, flights=24, duration_s=40), tmp_path / "out", workers=IN_PROCESS
    )
    fit(tmp_path / "out", tmp_path / "model.json")
    grid = product((22_000, 31_000, 35_000), (120_000, 135_000, 155_000), (80,), (0, 180))
    result = optimize(tmp_path / "model.json", conditions=write_conditions(tmp_path / "grid.csv", grid))

    baseline = parse_baseline("M0.78", B738)
    cost_ratios = []
    for entry in result["entries"]:
        condition = FlightCondition(*map(entry.get, FlightCondition._fields))
        speeds_kt = entry["speed_kt"], baseline.look_up(condition).speed_kt
        cost, baseline_cost = (compute_trimmed_lb_per_nm(B738, condition, speed_kt) for speed_kt in speeds_kt)
        cost_ratios.append(cost / baseline_cost)
    assert max(cost_ratios) <= 1.0005
    assert (min(cost_ratios) < 0.995) == has_saving  # where the data supports an optimum, it is kept
    assert {row["outside_data"] for row in result["unsupported"]} == {"condition", "speed"}
    assert any("the entry has the baseline's speed" in note for note in result["notes"])


@pytest.fixture
def tiny_directory(tmp_path_factory, tmp_path):
    return shutil.copytree(get_tiny_campaign(tmp_path_factory)[0], tmp_path / "tiny")


def test_entry_measured_as_worse_is_replaced_by_the_baseline(tiny_directory, capsys):
    """The paper's objective selects the lowest speed, which burns more per mile than 270 kt when heavy."""
    conditions = [(32_000, 110_000, 0, 0), (32_000, 140_000, 0, 0)]
    verify_at = write_conditions(tiny_directory.parent / "verify_at.csv", conditions)
    options = {
        "method": "drha-paper",
        "baseline": "270",
        "verify_at": verify_at,
        "verify_duration_s": 120,
        "workers": IN_PROCESS,
    }
    candidate = optimize(tiny_directory, tiny_directory / "schedule.json", method="drha-paper")["entries"]
    candidate_cost, baseline_cost = (
        compute_trimmed_lb_per_nm(B738, FlightCondition(*conditions[1]), speed_kt)
        for speed_kt in (candidate[1]["speed_kt"], 270)
    )
    assert candidate_cost > 1.01 * baseline_cost

    result = tune("tiny", tiny_directory, **options)
    schedule = load_schedule(tiny_directory / "schedule.json")
    assert [tuple(condition.values()) for condition in result["replaced"]] == [conditions[1]]
    assert schedule.look_up(FlightCondition(*conditions[1])) == (*PROFILE_GAINS, 270)
    assert schedule.look_up(FlightCondition(*conditions[0])).speed_kt == candidate[0]["speed_kt"]
    assert [row["outcome"] for row in result["verify"]["conditions"]] == ["saves", "no saving"]
    assert json.loads((tiny_directory / "verify.json").read_text())["schedule"]["digest"] == schedule.digest
    print_tune(result)
    assert "at 1 of 4 conditions the optimum measured worse" in capsys.readouterr().out
    conclusion = build_report(tiny_directory).conclusion
    assert conclusion[0] == result["verify"]["verdict"] and "was replaced" in conclusion[-1]
    assert tune("tiny", tiny_directory, **options) == result

    result["verify"]["worse"] = 1
    print_tune(result)
    assert "Fly it" not in capsys.readouterr().out


def test_interrupted_verification_leaves_no_schedule(tiny_directory, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sild.studies.verify.run.fly_trial", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        tune("tiny", tiny_directory, workers=IN_PROCESS)
    assert not (tiny_directory / "schedule.json").exists()


def test_another_schedule_is_not_overwritten(tiny_directory):
    (tiny_directory / "schedule.json").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        tune("tiny", tiny_directory, workers=IN_PROCESS)
    assert (tiny_directory / "schedule.json").read_text() == "mine"


@given(st.tuples(*[st.integers(0, 8)] * 4))
def test_enclosing_entries_are_those_that_the_lookup_interpolates(coordinates):
    """Only the enclosing entries have kp = 1, so any other entry with a weight would lower the lookup."""
    entries = [FlightCondition(*point) for point in product((1, 3, 7), (2, 6), (1, 4, 6), (2, 5))][:-3]
    condition = FlightCondition(*coordinates)
    enclosing = find_enclosing_entries(entries, condition)

    def look_up_kp(selected):
        rows = [entry._asdict() | {"kp": float(entry in selected), "ki": 0, "kd": 0} for entry in entries]
        return Schedule(format_schedule({"aircraft": "b738"}, rows), "test").look_up(condition).kp

    assert look_up_kp(enclosing) == pytest.approx(1)
    assert look_up_kp(enclosing[1:]) < 0.999
