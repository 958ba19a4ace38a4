import subprocess
import sys
from math import exp, log, pi, sqrt
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from sild.control.registry import ControllerRegistry
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.faults import Fault, FaultCode
from sild.record.downsampling import select_extreme_rows
from sild.record.reader import Run
from sild.report.build import build_report, report
from sild.report.content import MARK_COLORS, RED
from sild.report.flight_metrics import FlightMetrics
from sild.report.map_projection import MapProjection
from sild.report.step_response import measure_step
from sild.runtime.requests import Release, UseController
from sild.studies.simulation.flight import Flight, FlightError
from sild.studies.simulation.fly import fly
from tests.support.commands import run_sild, run_sild_json
from tests.support.recordings import INJECTION_STRINGS, build_cruise_columns, write_run
from tests.support.tuning import write_unstable_aircraft

TRIM_CONTROLLER = """
from sild import Controller

class Trim(Controller):
    name = "trim"
    inputs = ()
    outputs = ("elevator",)

    def reset(self, state, signals):
        self.elevator = signals.elevator

    def step(self, state, signals, dt_s):
        signals.elevator = self.elevator
"""


def get_plot(content, name):
    return next(plot for plot in content.plots if plot.name == name)


@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=1, max_size=200), st.integers(1, 20))
def test_downsampling_preserves_extremes_endpoints_and_nan(values, buckets):
    values = np.array(values)
    rows = select_extreme_rows(values, buckets)
    selected = values[rows]
    assert (rows[0], rows[-1]) == (0, len(values) - 1)
    assert len(rows) <= 3 * buckets + 2
    assert np.isnan(selected).any() == np.isnan(values).any()
    for reducer in (np.fmin, np.fmax):
        np.testing.assert_equal(reducer.reduce(selected), reducer.reduce(values))


def test_step_measures_match_the_closed_forms():
    time_s = np.arange(0, 100, 0.01)
    first_order = measure_step(0, time_s, -10 * np.exp(-time_s / 4))
    assert first_order.size == 10
    assert first_order.rise_s == pytest.approx(4 * log(9), abs=0.02)
    assert first_order.settling_s == pytest.approx(4 * log(20), abs=0.02)
    assert first_order.overshoot_pct == 0
    damping, rate = 0.3, sqrt(1 - 0.3**2)
    second_order = np.exp(-damping * time_s) * (
        np.cos(rate * time_s) + damping / rate * np.sin(rate * time_s)
    )
    assert measure_step(0, time_s, 5 * second_order).overshoot_pct == pytest.approx(
        100 * exp(-pi * damping / rate), abs=0.01
    )
    assert np.isnan(measure_step(0, time_s[:300], np.exp(-time_s[:300] / 4)).settling_s)


def test_turn_through_north_is_one_step(tmp_path):
    columns = build_cruise_columns(60)
    elapsed_s = (columns["time_s"] - 10).clip(0)
    columns["heading_deg"] = (10 - 20 * np.exp(-elapsed_s / 3)) % 360
    columns["target_heading_deg"] = np.where(columns["time_s"] < 10, 350.0, 10.0)
    run = write_run(tmp_path / "run", columns)
    [(name, step)] = FlightMetrics(Run(run), "").steps
    assert (name, step.row, step.size) == ("heading", 500, pytest.approx(20))
    assert step.rise_s == pytest.approx(3 * log(9), abs=0.04)
    assert np.ptp(get_plot(build_report(run), "heading").layers[0].y) == pytest.approx(20, abs=0.01)


def test_totals_match_flight_result(hostile_flight):
    totals = FlightMetrics(Run(hostile_flight.run_dir), "").totals
    assert totals["fuel_lb"] == pytest.approx(hostile_flight.fuel_lb, rel=0.002)
    assert totals["speed_rms"] == pytest.approx(hostile_flight.speed_rms_kt, rel=0.01)
    assert totals["throttle_travel"] == pytest.approx(hostile_flight.throttle_travel, rel=0.01)


def test_projection_is_valid_across_date_line_and_pole():
    assert MapProjection(0, 179.5).project(0, -179.5) == pytest.approx((60, 0), abs=0.1)
    assert MapProjection(89, 0).project(89, 180) == pytest.approx((0, 120), abs=0.1)


def test_lost_records_break_series_and_are_marked(tmp_path):
    content = build_report(write_run(tmp_path / "run", build_cruise_columns(60), lost=range(1000, 1500)))
    [gap] = [mark for mark in content.marks if mark.name == "gap"]
    assert (gap.start_s, gap.end_s, gap.color) == (pytest.approx(19.98), pytest.approx(30), RED)
    assert any("500 records missing" in line for line in content.conclusion)
    flown = get_plot(content, "speed").layers[0]
    assert flown.x[np.isnan(flown.y)] == pytest.approx([30])


@pytest.mark.parametrize("fraction", [0.3, 0.6, 0.85])
def test_truncated_recording_is_reported_up_to_truncation(tmp_path, fraction):
    run = write_run(tmp_path / "run", build_cruise_columns(200), stop=False)
    [file] = run.glob("*.mcap")
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * fraction)])
    content = build_report(run)
    [gap] = [mark for mark in content.marks if mark.name == "gap"]
    assert 200 * fraction - 40 < gap.start_s < 200 * fraction + 20
    assert any("truncated" in line for line in content.conclusion)


def test_corruption_loses_only_its_chunk(tmp_path):
    columns = build_cruise_columns(200)
    columns["ias_kt"] += np.random.default_rng(0).normal(size=10_001)
    [file] = write_run(tmp_path / "run", columns).glob("*.mcap")
    with file.open("r+b") as stream:
        stream.seek(int(file.stat().st_size * 0.45))
        stream.write(b"damage")
    content = build_report(file.parent)
    [gap] = [mark for mark in content.marks if mark.name == "gap"]
    assert gap.end_s - gap.start_s == pytest.approx(20.02)
    assert content.conclusion[0].startswith("0:03:20")


def test_never_engaged_run_with_missing_columns(tmp_path):
    columns = {
        name: cells if name in ("tick", "time_s", "dt_s", "ias_kt") else cells * np.nan
        for name, cells in build_cruise_columns(5).items()
    }
    result = report(write_run(tmp_path / "run", columns), out=tmp_path / "a.html", figures=tmp_path)
    assert result["plots"] == ["speed"]
    assert "Fuel was not measured" in result["conclusion"][0]
    assert "never engaged" in result["conclusion"][1]


def test_run_with_only_thrust_engaged(tmp_path):
    columns = build_cruise_columns(20)
    columns["ias_kt"] += 2
    columns["target_altitude_ft"][:] = columns["target_heading_deg"][:] = np.nan
    content = build_report(write_run(tmp_path / "run", columns))
    assert content.conclusion[1:] == [
        "Time engaged: thrust 0:00:20, pitch never, roll never.",
        "RMS errors, steps included: speed 2 kt.",
        "Verdict: ok.",
    ]
    assert [layer.name for layer in get_plot(content, "altitude").layers] == ["flown"]


def test_run_with_only_roll_engaged_has_no_throttle_travel(tmp_path):
    columns = build_cruise_columns(20)
    for name in ("target_altitude_ft", "target_speed_kt", "command_throttle"):
        columns[name][:] = np.nan
    run = write_run(tmp_path / "run", columns)
    assert build_report(run).conclusion[2] == "RMS errors, steps included: heading 0°."
    assert np.isnan(FlightMetrics(Run(run), "").totals["throttle_travel"])


def test_controller_selection_and_pilot_override_are_reported(tmp_path):
    (tmp_path / "trim.py").write_text(TRIM_CONTROLLER)
    registry = ControllerRegistry([tmp_path])
    start = Condition(30_000, 130_000, 270)
    with Flight(load_aircraft(), start, registry=registry, tick_hz=10, out=tmp_path / "run") as flight:
        flight.fly(5).apply_request(UseController(registry.find_controller("trim"))).fly(5)
        fault = Fault(FaultCode.PILOT_OVERRIDE, "the yoke moved", frozenset({"pitch"}))
        flight.apply_request(Release.from_fault(fault))
        for tick in range(101, 151):
            flight.loop.tick(tick / 10)
    content = build_report(tmp_path / "run")
    assert content.conclusion[1] == "Time engaged: thrust 0:00:15, pitch 0:00:10, roll 0:00:15."
    assert content.conclusion[3].endswith("trim (elevator) at 0:00:05.")
    assert content.conclusion[4:] == [
        "The pilot overrode pitch at 0:00:10.",
        "Verdict: warning. Warnings and faults: pilot_override.",
    ]
    (mark,) = (mark for mark in content.marks if mark.name == "pilot_override")
    assert (mark.start_s, mark.color) == (pytest.approx(10, abs=0.2), MARK_COLORS["warning"])
    assert content.verdict == flight.verdict.describe()


def test_loss_of_control_has_the_verdict_of_fly_and_opens_the_report(tmp_path):
    with pytest.raises(FlightError) as error:
        fly(
            aircraft=write_unstable_aircraft(tmp_path), turbulence="light", duration=100, out=tmp_path / "run"
        )
    result = report(tmp_path / "run", out=tmp_path / "a.html")
    assert result["verdict"] == error.value.result.verdict
    assert result["conclusion"][0].startswith("Verdict: failed.") and "oscillat" in result["conclusion"][0]


def test_two_runs_are_compared(tmp_path):
    higher_fuel = build_cruise_columns(30)
    higher_fuel["fuel_used_lb"] *= 1.05
    content = build_report(
        write_run(tmp_path / "a", build_cruise_columns(30)), write_run(tmp_path / "b", higher_fuel)
    )
    assert "fuel per mile +5.0%" in content.conclusion[0]
    assert [layer.y[-1] for layer in get_plot(content, "fuel").layers] == pytest.approx([30, 31.5])


def test_figure_files_escape_user_names(hostile_flight, tmp_path):
    picture = tmp_path / "both.png"
    arguments = ("--figures", tmp_path, "--plots", "ground-track,speed", "--picture", picture)
    result = run_sild_json("report", hostile_flight.run_dir, *arguments)
    assert len(result["figures"]) == 3
    texts = list(ElementTree.parse(tmp_path / "ground-track.svg").getroot().itertext())
    assert INJECTION_STRINGS[0] in texts
    assert any(text.startswith(r"\x1b[2J") and text.endswith(r"$\frac$") for text in texts)
    assert imread(picture).std() > 0.02


def test_only_a_report_is_overwritten_without_force(tmp_path):
    run, page = write_run(tmp_path / "run", build_cruise_columns(5)), tmp_path / "page.html"
    for _ in range(2):
        report(run, out=page, picture=tmp_path / "a.png", figures=tmp_path, plots=["speed"])
    page.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        report(run, out=page)
    assert page.read_text() == "mine"
    report(run, out=page, force=True)
    (tmp_path / "link.html").symlink_to(run / "run.json")
    with pytest.raises(InputError, match="own files"):
        report(run, out=tmp_path / "link.html", force=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b", "nothing that sild can report"),
        ('{"kind": [], "format": 1}', "nothing that sild can report"),
        ('{"kind": "compare", "format": 2}', "format 2"),
        ('{"kind": "compare", "format": 1, "laws": 3}', "incomplete"),
    ],
)
def test_unsupported_source_is_rejected(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    assert message in run_sild("report", tmp_path / "a.json", "--out", tmp_path / "a.html", status=2).stderr
    assert not (tmp_path / "a.html").exists()


def test_page_imports_no_slow_library(tmp_path):
    run = write_run(tmp_path / "run", build_cruise_columns(5))
    script = (
        "import sys; from sild.report.build import report;"
        "report(sys.argv[1], out=sys.argv[2]); print(*sys.modules)"
    )
    modules = subprocess.check_output(
        [sys.executable, "-c", script, run, tmp_path / "a.html"], text=True
    ).split()
    assert "sild.report.page" in modules
    assert not {"matplotlib", "polars", "scipy"} & set(modules)
