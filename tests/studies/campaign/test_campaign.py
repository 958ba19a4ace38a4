import csv
import fcntl

import numpy as np
import pytest

from sild.errors import InputError, SildError
from sild.flight.aircraft import load_aircraft
from sild.sims.embedded import EmbeddedSim
from sild.studies.campaign.definition import Case, expand_grids, load_definition
from sild.studies.campaign.embedded import fly_case, load_registry
from sild.studies.campaign.run import run_campaign
from sild.studies.drha.conditions import PAPER_TESTS
from sild.workers import Workers
from tests.support.commands import run_sild
from tests.support.tuning import IN_PROCESS, limit_file_size, write_definition, write_unstable_aircraft

B738 = load_aircraft()
GAINS = {"kp": 0.1, "ki": 0.001, "kd": 0.0}
MIXED_SETTINGS = {"turbulence": {"none": 1, "moderate": 1}, "step_directions": ["up", "down"]}


def read_table(directory):
    return (directory / "flights.csv").read_text()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    spec = write_definition(directory, **MIXED_SETTINGS)
    run_campaign(spec, directory / "out", workers=IN_PROCESS)
    return spec, read_table(directory / "out")


def test_paper_campaign_samples_published_ranges():
    paper = load_definition("paper")
    cases = paper.generate_cases(B738)
    assert (len(cases), paper.duration_s, paper.fuel_lb) == (1032, 100, 8700)
    bounds = {
        "altitude_ft": (32e3, 38e3),
        "speed_kt": (260, 300),
        "weight_lb": (1e5, 16e4),
        "wind_kt": (0, 80),
    }
    for name, (low, high) in bounds.items():
        values = [getattr(case, name) for case in cases]
        assert (
            low <= min(values) < low + 0.05 * (high - low) < high - 0.2 * (high - low) < max(values) <= high
        )
    conditions = expand_grids(paper.schedule)
    assert (len(conditions), len(PAPER_TESTS)) == (188, 28)
    assert set(PAPER_TESTS) < set(conditions)


def test_table_is_independent_of_worker_count(reference, tmp_path):
    run_campaign(reference[0], tmp_path, workers=Workers(3))
    assert read_table(tmp_path) == reference[1]


def test_dask_cluster_produces_same_table(reference, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        run_campaign(reference[0], tmp_path, workers=Workers(scheduler=cluster.scheduler_address))
    assert read_table(tmp_path) == reference[1]


def test_resumes_after_truncated_journal_line(reference, tmp_path):
    def raise_interrupt(done, _):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_campaign(reference[0], tmp_path, workers=IN_PROCESS, progress=raise_interrupt)
    journal = tmp_path / "flights.jsonl"
    journal.write_bytes(journal.read_bytes()[:-40])
    assert run_campaign(reference[0], tmp_path, workers=IN_PROCESS)["resumed"] == 4
    assert read_table(tmp_path) == reference[1]
    assert run_campaign(reference[0], tmp_path, workers=IN_PROCESS)["resumed"] == 8


@pytest.mark.parametrize(
    ("ranges", "reason"),
    [
        ({"altitude_ft": 38_000, "speed_kt": [290, 300]}, "exceeds MMO"),
        ({"altitude_ft": 41_000, "weight_lb": 170_000, "speed_kt": 235}, "maximum thrust"),
        ({"weight_lb": 200_000}, "maximum weight"),
    ],
)
def test_infeasible_cases_are_recorded_with_reason(tmp_path, ranges, reason):
    result = run_campaign(write_definition(tmp_path, ranges, flights=2), tmp_path / "out", workers=IN_PROCESS)
    rows = list(csv.DictReader(read_table(tmp_path / "out").splitlines()))
    assert (result["infeasible"], len(rows)) == (2, 2)
    assert all(reason in row["reason"] and not row["fuel_lb"] for row in rows)


def test_flight_that_lost_control_is_not_data(tmp_path):
    aircraft = write_unstable_aircraft(tmp_path)
    spec = write_definition(tmp_path, aircraft=aircraft, flights=2, duration_s=60, turbulence={"light": 1})
    assert run_campaign(spec, tmp_path / "out", workers=IN_PROCESS)["failed"] == 2
    rows = csv.DictReader(read_table(tmp_path / "out").splitlines())
    assert all("oscillat" in row["reason"] and not row["fuel_lb"] for row in rows)


def test_flight_finished_by_the_fallback_law_is_not_data(monkeypatch):
    monkeypatch.setattr(load_registry().find_law("speed", "pid").plugin_class, "step", lambda *_: 1 / 0)
    case = Case(1, GAINS, 130_000, 0.0, 0.0, 255.0, 33_000, 5.0, "none", 0)
    row = fly_case(case, aircraft="b738", duration_s=10, tick_hz=10)
    assert row["status"] == "failed" and "ZeroDivisionError" in row["reason"] and "fuel_lb" not in row


def test_failed_journal_write_names_the_path_and_the_campaign_resumes(reference, tmp_path):
    arguments = "campaign", reference[0], "--out", tmp_path, "--workers", 1
    stderr = run_sild(*arguments, status=1, preexec_fn=limit_file_size(2000)).stderr
    assert f"{tmp_path / 'flights.jsonl'}: File too large" in stderr
    assert run_campaign(reference[0], tmp_path, workers=IN_PROCESS)["resumed"] == 3
    assert read_table(tmp_path) == reference[1]


def test_existing_output_is_never_overwritten(reference, tmp_path):
    (tmp_path / "flights.csv").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        run_campaign(reference[0], tmp_path)
    out = reference[0].parent / "out"
    with pytest.raises(InputError, match="different definition"):
        run_campaign(write_definition(tmp_path, seed=2), out)
    with (out / "flights.jsonl").open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        with pytest.raises(SildError, match="another campaign is writing"):
            run_campaign(reference[0], out)
    assert (read_table(tmp_path), read_table(out)) == ("mine", reference[1])


@pytest.mark.parametrize(
    ("ranges", "settings", "message"),
    [
        ({"wind_kt": [80, 0]}, {}, "minimum exceeds the maximum"),
        ({"kp": [0, 50]}, {}, "kp = .* must be from 0 to 2"),
        ({"speed": 3}, {}, "unknown key 'ranges.speed'"),
        ({}, {"flights": 10**9}, "flights = 1000000000"),
        ({}, {"format": 2}, "format 2"),
    ],
)
def test_invalid_definition_error_names_the_setting(tmp_path, ranges, settings, message):
    with pytest.raises(InputError, match=message):
        load_definition(write_definition(tmp_path, ranges, **settings))


def test_measures_match_trimmed_flight():
    case = Case(1, GAINS, 130_000, 50.0, 60.0, 255.0, 33_000, 8.0, "none", 0)
    row = fly_case(case, aircraft="b738", duration_s=100, tick_hz=10)
    before, mean, after = (
        EmbeddedSim(B738, case._replace(speed_kt=speed_kt, speed_step_kt=0).build_start()).read()
        for speed_kt in (247, row["mean_speed_kt"], 255)
    )
    assert row["level_throttle"] == pytest.approx(mean.throttle, abs=0.005)
    kinetic_ft = np.diff(np.square([before.tas_kt * 1.68781, after.tas_kt * 1.68781]))[0] / (2 * 32.174)
    assert row["energy_gain_ft"] == pytest.approx(kinetic_ft, rel=0.06)
    initial_sim = EmbeddedSim(B738, case.build_start())
    turbulent_row = fly_case(case._replace(turbulence="light"), aircraft="b738", duration_s=20, tick_hz=10)
    assert turbulent_row["throttle_kt_per_s"] is None
    thrust_lb = 2 * initial_sim.fdm["engines/max-thrust-lbs"]
    true_kt_per_s = 32.174 * thrust_lb / 130_000 / 1.68781
    slope = 8 / (after.tas_kt - before.tas_kt)
    assert row["throttle_kt_per_s"] == pytest.approx(true_kt_per_s * slope, rel=0.1)
