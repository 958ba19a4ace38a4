"""The report of `sild compare`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sild.formatting import format_compact, format_count
from sild.report.charts import build_bar_chart, build_error_bars, build_record_table, build_time_plots
from sild.report.content import (
    BANK_AXIS,
    BLACK,
    PITCH_AXIS,
    SURFACE_AXIS,
    THROTTLE_AXIS,
    Axis,
    Plot,
    Report,
    Result,
    Section,
    Series,
    get_color,
)
from sild.report.map_projection import MapProjection

_MIN_ERROR_M = 0.1  # the lower bound of the logarithmic axis
_ROUTE_MEASURES = {
    "aem_m": "Mean error (AEM), m",
    "aestd_m": "Error standard deviation (AEStd), m",
    "error_max_m": "Largest error, m",
    "aft_s": "Time (AFT), s",
    "afd_m": "Distance (AFD), m",
    "ahat": "Heading adjustments (AHAT)",
    "r": "Robustness (R)",
}
_FLIGHT_MEASURES = {
    "fuel_lb": "Fuel, lb",
    "lb_per_nm": "Fuel per mile, lb/NM",
    "speed_rms_kt": "RMS speed error, kt",
    "altitude_rms_ft": "RMS altitude error, ft",
    "heading_rms_deg": "RMS heading error, degrees",
    "throttle_travel": "Throttle travel",
    "elevator_travel": "Elevator travel",
    "aileron_travel": "Aileron travel",
    "energy_gained_ft": "Energy gained, ft",
    "failures": "Failed runs",
}
_HISTORY_PLOTS = {
    "ias_kt": ("speed", Axis("kt indicated", min_span=1)),
    "altitude_ft": ("altitude", Axis("ft", min_span=20)),
    "heading_deg": ("heading", Axis("degrees true", "compass", min_span=1)),
    "pitch_deg": ("pitch", PITCH_AXIS),
    "roll_deg": ("bank", BANK_AXIS),
    "throttle": ("throttle", THROTTLE_AXIS),
    **{name: (name, SURFACE_AXIS) for name in ("elevator", "aileron", "rudder")},
}
_RANKING_LABELS = {"aem_m": ("mean distance from the route", "m"), "lb_per_nm": ("fuel per mile", "lb/NM")}


def build_comparison_report(result: Result) -> Report:
    """Build the report of one comparison."""
    laws, route = result["laws"], result["route"]
    ranking_measure = "aem_m" if result["axis"] == "heading" else "lb_per_nm"
    plotted_measures = (
        [ranking_measure, "fuel_lb"]
        if ranking_measure == "aem_m"
        else [ranking_measure, "speed_rms_kt", "throttle_travel", "altitude_rms_ft"]
    )
    measures = (_ROUTE_MEASURES if route else {}) | _FLIGHT_MEASURES
    table = build_record_table("Law", laws, measures, digits=4)
    sections = [
        Section("Measures, as means over the runs", [table]),
        Section("Tracks of the first run", _plot_tracks(laws, route) if route else []),
        Section("Time histories of the first run", _plot_histories(laws)),
        Section(
            "Distributions",
            [
                *([_plot_error_distribution(laws)] if route else []),
                *(_plot_runs(laws, measure, measures[measure]) for measure in plotted_measures),
                _plot_paired_differences(result, ranking_measure, measures[ranking_measure]),
            ],
        ),
    ]
    subject = "controllers" if result.get("has_controllers") else f"{result['axis']} laws"
    title = f"Comparison of {subject}" + (f" on {route['name']}" if route else "")
    conclusion = _build_conclusion(result, ranking_measure)
    return Report("comparison", title, conclusion, sections, verdict=result.get("verdict"))


def build_missions_report(missions: Mapping[str, Result]) -> Report:
    """Build the report of `sild compare --paper`, which concatenates the missions' comparisons."""
    conclusion, sections = [], []
    for mission, result in missions.items():
        mission_report = build_comparison_report(result)
        conclusion += [f"{mission}: {line}" for line in mission_report.conclusion]
        for section in mission_report.sections:
            parts = [
                replace(part, name=f"{mission}-{part.name}") if isinstance(part, Plot) else part
                for part in section.parts
            ]
            sections.append(Section(f"{mission}: {section.title}", parts))
    return Report("comparison", "The paper's missions", conclusion, sections)


def _build_conclusion(result: Result, ranking_measure: str) -> list[str]:
    laws, conditions = result["laws"], result["conditions"]
    label, unit = _RANKING_LABELS[ranking_measure]
    ranked = sorted(
        (name for name in laws if laws[name].get(ranking_measure) is not None),
        key=lambda name: laws[name][ranking_measure],
    )
    lines = ["No law finished a run."]
    if ranked:
        best, *rest = (
            f"{name} ({format_compact(laws[name][ranking_measure], 4 if unit != 'm' else 3)} {unit})"
            for name in ranked[:6]
        )
        lines = [f"The lowest {label} is by {best}" + (f", then {', '.join(rest)}." if rest else ".")]
    names_by_class: dict[str, list[str]] = {"better": [], "worse": [], "not significant": []}
    for name in ranked:
        paired = laws[name]["paired"][ranking_measure]
        if name != result["baseline"] and paired["low"] is not None:
            names_by_class[_classify_difference(paired)].append(name)
    if summary := "; ".join(
        f"{label}: {', '.join(names)}" for label, names in names_by_class.items() if names
    ):
        lines.append(
            f"Against {result['baseline']} on the same runs, "
            f"with {result['confidence']:.0%} confidence, {summary}."
        )
    elif len(ranked) > 1:
        lines.append("There are too few runs to say whether the differences are significant.")
    lines += [
        f"{name} failed {law['failures']} of {result['runs']} runs, which its measures exclude: "
        f"{next(iter(law['failure_reasons'])):.200}."
        for name, law in laws.items()
        if law["failures"]
    ]
    if verdict := result.get("verdict"):  # a result of 0.1.0 has none
        warnings = f" Warnings and faults: {', '.join(verdict['warnings'])}." if verdict["warnings"] else ""
        lines.insert(0 if verdict["failures"] else len(lines), f"Verdict: {verdict['outcome']}.{warnings}")
    wind = (
        f"wind {conditions['wind_from_deg']:03.0f}/{conditions['wind_kt']:.0f}"
        if conditions["wind_kt"]
        else "no wind"
    )
    pilot = f", pilot {conditions['pilot']}" if conditions["pilot"] else ""
    return [
        *lines,
        f"Simulated on JSBSim: {format_count(result['runs'], 'run')} for each law "
        f"by {conditions['aircraft']} at {format_compact(conditions['altitude_ft'])} ft, "
        f"{wind}, turbulence {conditions['turbulence']}{pilot}.",
    ]


def _classify_difference(interval: Result) -> str:
    if interval["high"] < 0:
        return "better"
    return "worse" if interval["low"] > 0 else "not significant"


def _plot_tracks(laws: Result, route: Result) -> list[Plot]:
    center = route["waypoints"][len(route["waypoints"]) // 2]
    projection = MapProjection(center["lat_deg"], center["lon_deg"])
    tracks = [
        (name, law["track"], get_color(index))
        for index, (name, law) in enumerate(laws.items())
        if "track" in law
    ]
    ground_tracks = [
        Series(name, *projection.project(track["lat_deg"], track["lon_deg"]), color)
        for name, track, color in tracks
    ]
    cross_tracks = [
        Series(name, track["time_s"], track["cross_track_m"], color) for name, track, color in tracks
    ]
    return [
        projection.build_plot([*projection.build_route_series("route", route["waypoints"]), *ground_tracks]),
        *build_time_plots(
            "cross-track", "Distance from the route", Axis("m to the right"), cross_tracks, 280
        ),
    ]


def _plot_histories(laws: Result) -> list[Plot]:
    plots = []
    for column, (name, y) in _HISTORY_PLOTS.items():
        layers = [
            Series(label, history["time_s"], history["values"], get_color(index))
            for index, (label, law) in enumerate(laws.items())
            if (history := law.get("history", {}).get(column))  # a result of 0.1.0 has none
        ]
        plots += build_time_plots(name, name.capitalize(), y, layers, 210)
    return plots


def _plot_error_distribution(laws: Result) -> Plot:
    layers = []
    for index, (name, law) in enumerate(laws.items()):
        if percentiles := law.get("error_percentiles_m"):
            errors_m = np.maximum(np.array(list(percentiles.values()), float), _MIN_ERROR_M)
            layers.append(Series(name, errors_m, list(map(float, percentiles)), get_color(index)))
    return Plot(
        "errors", "Time spent within a distance of the route", Axis("m", "log"), Axis("% of the time"), layers
    )


def _plot_runs(laws: Result, measure: str, label: str) -> Plot:
    layers = []
    for row, law in enumerate(laws.values()):
        values = np.array(law["by_run"].get(measure, []), float)
        layers.append(
            Series("", values, row + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1], get_color(row), "dots")
        )
    name = measure.replace("_", "-")
    return Plot(
        name, "Each run", Axis(label), Axis("", categories=list(laws)), layers, max(220, 100 + 30 * len(laws))
    )


def _plot_paired_differences(result: Result, measure: str, label: str) -> Plot | str:
    others = {
        name: law["paired"].get(measure, {})
        for name, law in result["laws"].items()
        if name != result["baseline"]
    }
    if not others:
        return "Compare two laws or more to see their paired differences."
    lows, highs, means = (
        [paired.get(part) for paired in others.values()] for part in ("low", "high", "mean")
    )
    error_bars = build_error_bars(f"{result['confidence']:.0%} interval", lows, highs, BLACK)
    title = f"Difference from {result['baseline']:.40}, run for run"
    return build_bar_chart("paired", title, label, list(others), {"mean": means}, overlays=[error_bars])
