"""Each kind of report, made from real results and opened in Chromium."""

import json
import re
import shutil

import numpy as np
import pytest
from matplotlib.image import imread

from sild.paths import SHIPPED_DIRECTORY
from sild.report.build import report
from tests.support.commands import run_sild
from tests.support.daemons import wait_until
from tests.support.recordings import INJECTION_STRINGS, build_cruise_columns, write_run
from tests.support.tuning import copy_tiny_tuning

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]


def get_x_range(browser, index):
    return browser.run(f"figures[{index}].element.layout.xaxis.range")


def get_plot_area(index):
    return f"figure[data-plot='{index}'] .nsewdrag"


def open_report(browser, path):
    browser.open(path)
    browser.run("allDrawn.then(() => figures.forEach(({element}, index) => element.dataset.plot = index))")


def open_and_check_report(browser, tmp_path, *sources):
    """Check that every plot renders, with no console output and no network request."""
    result = report(*sources, out=tmp_path / "report.html")
    open_report(browser, result["out"])
    assert (
        len(browser.get_texts("figure:has(.trace path)")) == len(result["plots"]) == len(set(result["plots"]))
    )
    assert len(browser.get_texts("#conclusion li")) == len(result["conclusion"]) > 0
    assert browser.get_texts("img, b, i, text a, tspan[style*=italic], tspan[style*=bold]") == []
    assert len(browser.get_texts("script")) == 3
    assert not [text for text in browser.get_texts("li, td, text") if "NaN" in text or "undefined" in text]
    assert browser.errors == []
    return result


def test_browser_detects_requests_and_script_errors(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="missing.png"><script>nothing()</script>')
    browser.open(tmp_path / "bad.html")
    assert (tmp_path / "missing.png").as_uri() in browser.errors
    assert "nothing is not defined" in str(browser.errors)


def test_overlay_of_two_flights_escapes_user_names_and_marks_gap(browser, hostile_flight, tmp_path):
    run_with_gap = write_run(tmp_path / "torn", build_cruise_columns(60), lost=range(1000, 1500))
    result = open_and_check_report(browser, tmp_path, hostile_flight.run_dir, run_with_gap)
    assert {"speed", "throttle", "flow", "ground-track", "cross-track", "kp"} <= set(result["plots"])
    assert "<i>odd</i> for heading" in " ".join(browser.get_texts("#conclusion li"))
    assert "route <b>=1+1.csv" in browser.get_texts(".legendtext")
    assert INJECTION_STRINGS[0] in " ".join(browser.get_texts("td"))
    assert INJECTION_STRINGS[0] in browser.get_texts("text")
    assert b"\x1b" not in result["out"].read_bytes()
    assert browser.get_texts("[data-plot='0'] .legendtext") == ["A (hostile)", "B (torn)"]
    assert "B gap" in browser.get_texts("[data-plot='0'] .annotation-text")
    gap_fill = "figures[1].element.querySelector('.js-fill[style*=\"215, 25, 28\"]')"
    assert browser.run(f"{gap_fill}.getBBox().width") > 20


def test_one_tick_spike_is_visible_at_any_zoom_and_time_axes_are_linked(browser, tmp_path):
    columns = build_cruise_columns(1200)
    columns["ias_kt"] += np.random.default_rng(0).normal(0, 0.1, len(columns["tick"]))
    columns["ias_kt"][31_234] = 290
    open_report(browser, report(write_run(tmp_path / "run", columns), out=tmp_path / "a.html")["out"])
    top_kt = "figures[0].element._fullLayout.yaxis.p2d(document.querySelector('.xy .js-line').getBBox().y)"
    assert browser.run(top_kt) == pytest.approx(290, abs=0.1)
    browser.drag(get_plot_area(0), (0.5, 0.5), (0.54, 0.5))
    wait_until(lambda: get_x_range(browser, 1) == pytest.approx([600, 648], abs=3))
    assert browser.run(top_kt) == pytest.approx(290, abs=0.1)
    assert "0:10:20" in browser.get_texts("[data-plot='1'] .xtick")
    browser.dispatch_mouse_events(get_plot_area(0), ("Moved", 0.3, 0.5))
    wait_until(lambda: re.match(r"0:10:1.*target : 250", "".join(browser.get_texts(".hoverlayer"))))
    browser.drag(get_plot_area(0), (0.9, 0.5), (0.1, 0.5), modifiers=8)
    wait_until(lambda: get_x_range(browser, 1)[0] > 31_234 / 50)
    assert browser.run("figures[0].element.layout.yaxis.range[1]") < 251
    browser.run("document.querySelector('[data-title=Autoscale]').click()")
    wait_until(lambda: get_x_range(browser, 1) == pytest.approx([0, 1200]))

    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.run("document.querySelector('[data-title=\"Save as PNG\"]').click()")
    wait_until((tmp_path / "speed.png").exists)
    assert imread(tmp_path / "speed.png").std() > 0.02
    assert browser.errors == []


def test_tuning_report_from_directory_and_from_files(browser, tmp_path, tmp_path_factory):
    directory = tmp_path / "tuning"
    tuned = copy_tiny_tuning(tmp_path_factory, directory)
    result = open_and_check_report(browser, tmp_path, directory)
    assert result["conclusion"][0] == tuned["verify"]["verdict"]
    assert {"savings", "held-out", "optima", "speed-by-altitude", "kp-by-altitude"} <= set(result["plots"])
    assert set(tuned["fit"]["models"]) <= set(browser.get_texts("td"))
    assert {f"{entry['speed_kt']:.0f}" for entry in tuned["optimize"]["entries"]} <= set(
        browser.get_texts("text")
    )
    figure_result = report(directory / "tune.json", figures=tmp_path, plots=["savings", "speed-by-altitude"])
    assert figure_result["conclusion"] == result["conclusion"]
    assert "by gains" in (tmp_path / "savings.svg").read_text()
    page = tmp_path / "part.html"
    assert (
        "No saving is claimed"
        in report(directory / "model.json", directory / "schedule.json", out=page)["conclusion"][0]
    )
    shutil.copy(SHIPPED_DIRECTORY / "config" / "schedules" / "b738.json", directory / "schedule.json")
    assert "not the one that was verified" in report(directory, out=page)["conclusion"][0]


def test_heading_law_comparison_report(browser, hostile_files, tmp_path):
    route, plugins = hostile_files
    arguments = ("--route", route, "--plugins", plugins, "--laws", "<i>odd</i>,lookahead", "--wind", "0/40")
    run_sild("compare", *arguments, "--runs", 2, "--workers", 1, "--out", tmp_path / "result.json")
    laws = json.loads((tmp_path / "result.json").read_text())["laws"]
    result = open_and_check_report(browser, tmp_path, tmp_path / "result.json")
    assert f"is by {min(laws, key=lambda name: laws[name]['aem_m'])} " in result["conclusion"][0]
    assert {"ground-track", "errors", "paired"} <= set(result["plots"])
    assert "<i>odd</i>" in browser.get_texts(".legendtext")
    assert INJECTION_STRINGS[2] in browser.get_texts("text")
    full_range = get_x_range(browser, 0)
    browser.drag(get_plot_area(0), (0.5, 0.4), (0.6, 0.6))
    wait_until(lambda: np.ptp(get_x_range(browser, 0)) < 0.5 * np.ptp(full_range))
    report(tmp_path / "result.json", figures=tmp_path, plots=["errors", "paired"])
    assert "&lt;i&gt;odd" in (tmp_path / "errors.svg").read_text()
    missions = dict.fromkeys("ab", json.loads((tmp_path / "result.json").read_text()))
    (tmp_path / "paper.json").write_text(
        json.dumps({"kind": "compare-paper", "format": 1, "missions": missions})
    )
    both = report(tmp_path / "paper.json", out=tmp_path / "paper.html")
    assert {"a-errors", "b-errors"} <= set(both["plots"])
    assert "cannot share" in run_sild("report", tmp_path, "--out", tmp_path / "mixed.html", status=2).stderr


def test_speed_law_comparison_report_with_one_run(tmp_path):
    arguments = ("--laws", "pid,tecs", "--duration", 30, "--runs", 1, "--workers", 1)
    run_sild("compare", *arguments, "--out", tmp_path / "result.json")
    assert "too few runs" in report(tmp_path / "result.json", out=tmp_path / "report.html")["conclusion"][1]


def test_budget_report(browser, tmp_path):
    from sild import budget

    rng, rows = np.random.default_rng(0), []
    for route in range(24):
        distance_km = (600 if route % 2 else 6000) + 10 * route
        for time_min in distance_km / 13 + rng.normal(0, 2, 20):
            rows.append(
                f"{INJECTION_STRINGS[0]},B{route},{distance_km},{time_min},"
                f"{rng.normal(45 * time_min, 20)},<i>x</i>\n"
            )
    table, model, evaluation = (tmp_path / name for name in ("flights.csv", "model.json", "evaluation.json"))
    table.write_text("origin,destination,distance_km,flight_time_min,fuel_kg,aircraft\n" + "".join(rows))
    flights = budget.read_flights(table)
    budget.fit(flights, "pca-hdbscan").save(model)
    scores = budget.evaluate(flights, ["global", "pca-hdbscan"], folds=2)
    evaluation.write_text(json.dumps(scores))
    result = open_and_check_report(browser, tmp_path, model, evaluation)
    assert {"route-errors", "clusters-1", "contributions-1"} <= set(result["plots"])
    best_pct = min(model["median_route_error_pct"] for model in scores["models"].values())
    assert f"median {best_pct:.1f}%" in result["conclusion"][0]
