"""The report of a tuning: its fit, schedule and verification, each of which is optional."""

from collections.abc import Mapping, Sequence

import numpy as np

from sild.control.schedule import Schedule, format_schedule
from sild.formatting import format_compact, format_count
from sild.report.charts import (
    build_bar_chart,
    build_error_bars,
    build_parity_plot,
    build_record_table,
    get_columns,
)
from sild.report.content import (
    BLACK,
    MAX_TABLE_ROWS,
    Axis,
    Plot,
    Report,
    Result,
    Section,
    Series,
    Table,
    get_color,
)
from sild.report.log_fit import build_log_sections, describe_log_fit
from sild.report.schedule_maps import compute_even_indexes, plot_schedule_maps
from sild.report.trade_off import (
    build_condition_table,
    build_improvement_section,
    build_response_table,
    build_trade_off_section,
)
from sild.studies.schedules import list_entries
from sild.studies.verify.findings import describe_duration, describe_rejection

_MAX_BARS = 40
_SAVING_LABEL = "fuel per mile saved, %"


def build_tuning_report(results: Mapping[str, Result]) -> Report:
    """`results` is keyed by kind. A stage's own file takes precedence over the copy in a `tune` result."""
    stages = {**results.get("tune", {}), **results}
    fit, optimized, verified = (stages.get(kind) for kind in ("fit", "optimize", "verify"))
    log_fit = fit if fit and "logs" in fit else None
    response_fit = fit if fit and "measures" in fit else None
    if fit and "models" not in fit:
        fit = None
    has_controllers = bool(verified and verified.get("controllers"))
    schedule_result = stages.get("schedule") or optimized or (verified and verified["schedule"])
    schedule = _build_schedule(schedule_result["entries"]) if schedule_result else None
    conclusion = []
    if verified:
        conclusion += _describe_verification(verified)
        if schedule and list_entries(_build_schedule(verified["schedule"]["entries"])) != list_entries(
            schedule
        ):
            conclusion.insert(
                0, "The schedule mapped here is not the one that was verified; run `sild verify` again."
            )
    elif schedule:
        conclusion.append(
            f"The schedule has {format_count(schedule.describe()['entries'], 'condition')}. "
            "No saving is claimed without a verification; `sild verify` flies it against a baseline."
        )
    if fit:
        conclusion.append(_describe_fit(fit))
    if log_fit:
        conclusion += describe_log_fit(log_fit)
    conclusion += [f"Note: {note}." for note in (optimized["notes"] if optimized else ())]
    sections = [
        Section(
            "Savings by condition",
            _build_savings_section(verified) if verified and not has_controllers else [],
        ),
        Section("Improvement by term", build_improvement_section(verified) if verified else []),
        Section("Trade-off", build_trade_off_section(response_fit, optimized)),
        Section(
            "Improvement by condition",
            [build_condition_table(verified)] if verified and has_controllers else [],
        ),
        Section(
            "Response model on held-out flights", [build_response_table(response_fit)] if response_fit else []
        ),
        Section(
            "Predicted against flown", [*(_plot_held_out(fit) if fit else []), *_plot_predictions(verified)]
        ),
        Section("Fuel models on held-out flights", [_build_model_table(fit)] if fit else []),
        *(build_log_sections(log_fit) if log_fit else []),
        Section("Maps of the schedule", plot_schedule_maps(schedule) if schedule else []),
    ]
    return Report(
        "tuning", "Tuning" if fit or schedule or not log_fit else "Fit to logs", conclusion, sections
    )


def _build_schedule(entries: list[dict[str, float]]) -> Schedule:
    return Schedule(format_schedule({"aircraft": ""}, entries), "in the result")


def _describe_verification(verified: Result) -> list[str]:
    settings = verified["settings"]
    worse_count = sum(row["outcome"] == "worse" for row in verified["conditions"])
    flown = (
        f"Simulated on JSBSim: {format_count(len(verified['conditions']), 'condition')}, each for "
        f"{describe_duration(settings)} (turbulence: {settings['turbulence']}). "
        f"{worse_count or 'None'} of them measured worse than the baseline."
    )
    skipped = f" {len(verified['skipped']):,} more could not be flown." if verified["skipped"] else ""
    lines = [verified["verdict"], flown + skipped]
    if rejection := describe_rejection(verified):
        lines.insert(0, rejection)
    if prediction := verified["prediction"]:
        lines.append(
            f"The fuel predicted for these settings is off by "
            f"a mean {prediction['mean_deviation_pct']:.2f}% of that flown, "
            f"and by {prediction['max_deviation_pct']:.2f}% at most."
        )
    return lines


def _rank_models(fit: Result) -> list[tuple[str, Result]]:
    return sorted(
        fit["models"].items(), key=lambda pair: np.inf if pair[1]["mae"] is None else pair[1]["mae"]
    )


def _describe_fit(fit: Result) -> str:
    ranked = _rank_models(fit)
    named = [pair for rank, pair in enumerate(ranked) if rank < 2 or pair[0].startswith("drha")]
    errors = ", ".join(f"{name} {format_compact(scores['mae'])} lb" for name, scores in named)
    return (
        f"Of {format_count(len(ranked), 'fuel model')}, {ranked[0][0]} is the closest on "
        f"{format_count(fit['flights']['test'], 'held-out flight')}. Mean errors: {errors}."
    )


def _build_model_table(fit: Result) -> Table:
    scores = {"mae": "MAE, lb", "mse": "MSE, lb²", "r2": "R²", "mape_pct": "Mean error, %"}
    return build_record_table("Model", dict(_rank_models(fit)), scores, digits=5)


def _plot_held_out(fit: Result) -> list[Plot]:
    predicted = {name: np.array(lb, float) for name, lb in fit["held_out_lb"].items()}
    flown_lb = predicted.pop("flown")
    colors = {name: get_color(len(predicted) - index - 1) for index, name in enumerate(predicted)}
    pairs = [Series(name, flown_lb, lb, colors[name], "dots") for name, lb in predicted.items()]
    errors = [Series(name, flown_lb, lb - flown_lb, colors[name], "dots") for name, lb in predicted.items()]
    flown = f"flown, lb in {fit['duration_s']:g} s"
    return [
        build_parity_plot("held-out", "Held-out flights", flown, "predicted, lb", pairs),
        Plot("held-out-errors", "Their errors", Axis(flown), Axis("predicted minus flown, lb"), errors),
    ]


def _plot_predictions(verified: Result | None) -> list[Plot]:
    if not (verified and verified["prediction"]):
        return []
    rows = verified["conditions"]
    flown_lb, predicted_lb = get_columns(rows, "flown_lb", "predicted_lb")
    names = list(map(_format_condition, rows))
    flown = f"flown, lb in {verified['settings']['predicted_s']:g} s"
    pairs = Series("", flown_lb, predicted_lb, get_color(0), "dots", names)
    errors = Series("", flown_lb, 100 * (predicted_lb / flown_lb - 1), get_color(0), "dots", names)
    return [
        build_parity_plot("optima", "The schedule's settings, flown", flown, "predicted, lb", [pairs]),
        Plot("optima-errors", "Their errors", Axis(flown), Axis("predicted minus flown, %"), [errors]),
    ]


def _format_condition(row: Result) -> str:
    wind = f"{row['wind_kt']:.0f} kt at {row['wind_angle_deg']:.0f}°" if row["wind_kt"] else "calm"
    return f"FL{row['altitude_ft'] / 100:03.0f}, {row['weight_lb']:,.0f} lb, {wind}"


def _get_savings(rows: Sequence[Result], part: str, statistic: str = "mean") -> list[float | None]:
    return [row["saving_pct"][part][statistic] for row in rows]


def _build_savings_section(verified: Result) -> list[Plot | Table]:
    rows = sorted(verified["conditions"], key=lambda row: -row["saving_pct"]["total"]["mean"])
    plotted_rows = [rows[rank] for rank in compute_even_indexes(len(rows), _MAX_BARS)]
    sample = (
        f": {len(plotted_rows)} of {len(rows):,}, evenly from best to worst"
        if len(plotted_rows) < len(rows)
        else ""
    )
    parts = {f"by {part}": _get_savings(plotted_rows, part) for part in ("speed", "gains")}
    lows, highs = (_get_savings(plotted_rows, "total", end) for end in ("low", "high"))
    intervals = [build_error_bars("total, 95% interval", lows, highs, BLACK)]
    title, names = f"Saving over the baseline{sample}", list(map(_format_condition, plotted_rows))
    bars = build_bar_chart("savings", title, _SAVING_LABEL, names, parts, stacked=True, overlays=intervals)
    extra_time_pct = [row["extra_time_pct"] for row in rows]
    savings_pct, texts = np.array(_get_savings(rows, "total"), float), list(map(_format_condition, rows))
    points = [Series("", extra_time_pct, savings_pct, get_color(0), "dots", texts)]
    cells = [
        [
            _format_condition(row),
            *(row[side]["speed_kt"] for side in ("optimum", "baseline")),
            *(round(row["saving_pct"][part]["mean"], 2) for part in ("total", "speed", "gains")),
            round(row["extra_time_pct"], 1),
            row["outcome"],
        ]
        for row in rows[::-1][:MAX_TABLE_ROWS]
    ]
    header = ["Speed, kt", "Baseline, kt", "Saving, %", "By speed", "By gains", "Extra time, %", ""]
    return [
        bars,
        Plot(
            "time-cost", "What the saving costs in time", Axis("extra time, %"), Axis(_SAVING_LABEL), points
        ),
        Table(["Condition, worst first", *header], cells),
    ]
