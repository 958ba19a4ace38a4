"""The sections of a tuning's report that weigh fuel, tracking, control activity and ride comfort."""

from sild.report.charts import build_bar_chart, build_error_bars
from sild.report.content import BLACK, GRAY, MAX_TABLE_ROWS, RED, Axis, Plot, Result, Series, Table, get_color
from sild.studies.drha.objective_terms import TERM_MEASURES

_LABEL = "improvement, %"


def _format_weights(weights: Result) -> str:
    return ", ".join(f"{term} {weight:g}" for term, weight in weights.items())


def build_improvement_section(verified: Result) -> list[Plot | Table | str]:
    """Show the flown improvement of each term and measure. A result of 0.1.0 has none."""
    if not (improvements := verified.get("improvement_pct")):
        return []
    names = ["objective", *TERM_MEASURES] if verified["controllers"] else list(TERM_MEASURES)
    means, lows, highs = ([improvements[name][key] for name in names] for key in ("mean", "low", "high"))
    intervals = build_error_bars("95% interval", lows, highs, BLACK)
    title = (
        f"Flown against {verified['baseline']}" if verified["controllers"] else "Flown against the baseline"
    )
    measures = [
        [term, name, *(round(value, 2) for value in improvements[name].values())]
        for term, term_measures in TERM_MEASURES.items()
        for name in term_measures
        if name in improvements
    ]
    return [
        build_bar_chart("improvements", title, _LABEL, names, {"": means}, overlays=[intervals]),
        Table(["Term", "Measure", "Improvement, %", "95% interval from", "to"], measures),
    ]


def build_condition_table(verified: Result) -> Table:
    """List a controller's verified flights, worst first."""
    names = ["objective", *TERM_MEASURES]
    rows = sorted(verified["conditions"], key=lambda row: row["improvement_pct"]["objective"]["mean"])
    cells = [
        [
            f"{row['altitude_ft']:,.0f} ft, {row['weight_lb']:,.0f} lb, {row['optimum']['speed_kt']:.0f} kt",
            *(round(row["improvement_pct"][name]["mean"], 2) for name in names),
            row["outcome"],
        ]
        for row in rows[:MAX_TABLE_ROWS]
    ]
    return Table(["Condition, worst first", *(f"{name.capitalize()}, %" for name in names), ""], cells)


def build_trade_off_section(fit: Result | None, optimized: Result | None) -> list[Plot | Table | str]:
    """Plot tracking against each other term: as the campaign flew, and as predicted for other weights."""
    flown = fit and fit.get("flown_improvement_pct")
    trade_off = optimized and optimized.get("trade_off")
    parts: list[Plot | Table | str] = []
    for term in (term for term in TERM_MEASURES if term != "tracking" and (flown or trade_off)):
        layers = [Series("campaign flights", flown[term], flown["tracking"], GRAY, "dots")] if flown else []
        if trade_off:
            layers += _build_optimum_series(trade_off["points"], term)
        layers.append(Series("untuned", [0.0], [0.0], BLACK, "dots"))
        axes = Axis(f"{term}: {_LABEL}"), Axis(f"tracking: {_LABEL}")
        parts.append(Plot(f"trade-off-{term}", f"Tracking against {term}", *axes, layers))
    if trade_off:
        cells = [
            [
                _format_weights(point["weights"]),
                *(round(point["improvement_pct"][term], 2) for term in TERM_MEASURES),
            ]
            for point in trade_off["points"]
        ]
        parts += [
            "The optima are the model's predictions at {altitude_ft:,.0f} ft and {weight_lb:,.0f} lb. "
            "The first row has this schedule's weights.".format(**trade_off["condition"]),
            Table(["Weights", *(f"{term.capitalize()}, %" for term in TERM_MEASURES)], cells),
        ]
    return parts


def _build_optimum_series(points: list[Result], term: str) -> list[Series]:
    def build_series(name: str, selected: list[Result], color: str) -> Series:
        x, y = ([point["improvement_pct"][axis] for point in selected] for axis in (term, "tracking"))
        return Series(name, x, y, color, "dots", [_format_weights(point["weights"]) for point in selected])

    return [
        build_series("optima for other weights", points[1:], get_color(0)),
        build_series("optimum for these weights", points[:1], RED),
    ]


def build_response_table(fit: Result) -> Table:
    """List the response model's scores on held-out flights."""
    rows = [[name, *scores.values()] for name, scores in fit["measures"].items()]
    return Table(["Measure", "Spread from the parameters, %", "Mean error, %", "R²"], rows)
