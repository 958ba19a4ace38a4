"""Figures for a paper: overlays, recorded columns, time ranges and PDF files."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from sild.errors import InputError
from sild.record.reader import Run
from sild.report.build import build_report, report
from sild.report.content import Axis, Plot, Report, Section
from sild.report.selection import crop_to_time_range, get_file_stem, select_plots
from sild.studies.simulation.fly import fly
from tests.support.plugins import PITCH_PD, write_plugin


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Three runs, of which the first has no user's controller."""
    directory = tmp_path_factory.mktemp("runs")
    options = {"plugins": write_plugin(directory / "plugins", "pd.py", PITCH_PD), "turbulence": "light"}
    return [
        fly(controllers=controllers, duration=8, tick_hz=20, out=directory / name, **options).run_dir
        for name, controllers in (
            ("shipped", ()),
            ("soft", "pitch-pd:gain=0.05"),
            ("stiff", "pitch-pd:gain=0.2"),
        )
    ]


def test_three_runs_are_overlaid_with_pitch_surfaces_and_any_column(runs):
    content = build_report(*runs, columns=["pitch-pd.error_deg", "elevator"])
    plots = {plot.name: plot for plot in content.plots}
    assert len(plots) == len(content.plots)
    for name in ("pitch", "elevator", "aileron", "rudder"):
        assert [layer.name for layer in plots[name].layers if layer.name] == [
            "A (shipped)",
            "B (soft)",
            "C (stiff)",
        ]
    column_plot = plots["pitch-pd.error_deg"]
    assert [layer.name for layer in column_plot.layers] == [
        "B (soft)",
        "C (stiff)",
    ] and column_plot.y.label == "deg"
    assert column_plot.layers[1].y[-1] == Run(runs[2]).frame()["pitch-pd.error_deg"][-1]
    assert content.conclusion[1].startswith("C against A")


def test_figure_has_labels_and_seconds(runs, tmp_path):
    options = {
        "plots": ["pitch"],
        "columns": ["alpha_deg"],
        "labels": ["x", "y", "z"],
        "time_range_s": (2, 6),
    }
    report(*runs, picture=tmp_path / "a.svg", **options)
    texts = [text.text for text in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert texts.count("time flown, s") == 1 and texts.count("z") == 2 and "alpha_deg" in texts
    assert "6.0" in texts and "7.0" not in texts and "Speed" not in texts


def test_a_plot_is_selected_in_any_case_and_its_file_stays_in_the_directory():
    plot = Plot("../LQR-Q", "", Axis(""), Axis(""), [])
    assert select_plots(Report("tuning", "", [], [Section("", [plot])]), ["../lqr-q"]) == [plot]
    assert "/" not in get_file_stem(plot)


def test_time_range_keeps_a_constant_line(runs):
    (plot,), marks = crop_to_time_range(
        build_report(runs[0]).plots[:1], build_report(runs[0]).marks, 2.01, 2.02
    )
    assert np.array(plot.layers[1].x) == pytest.approx([2.01, 2.02]) and not marks


def test_pdf_is_valid_and_replaces_only_its_own_file(runs, tmp_path):
    for _ in range(2):
        (path,) = report(runs[0], figures=tmp_path, figure_format="pdf", plots=["elevator"])["figures"]
    content = path.read_bytes()
    assert content[int(re.findall(rb"startxref\n(\d+)", content)[0]) :].startswith(b"xref")
    assert b"/Type3" not in content
    (tmp_path / "paper.pdf").write_bytes(b"%PDF-1.5\n/Creator (sild report)")
    with pytest.raises(InputError, match="already exists"):
        report(runs[0], picture=tmp_path / "paper.pdf")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["alpha"]}, "not recorded; use one like alpha_deg"),
        ({"columns": ["late_us"]}, "no value"),
        ({"labels": ["a", "b"]}, "each of the 3 runs"),
        ({"time_range_s": (5, 1)}, "must end after"),
        ({"time_range_s": (50, 60)}, "no selected plot has data"),
    ],
)
def test_invalid_selection_is_rejected(runs, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        report(*runs, picture=tmp_path / "a.pdf", **options)
