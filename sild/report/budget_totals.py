"""The report of a budget: fuel, cost and CO₂, in total and by route and month."""

import calendar
from collections.abc import Sequence

from sild.budget.summary import CO2_KG_PER_FUEL_KG, FUEL_COLUMNS, BudgetSummary
from sild.formatting import format_compact, format_count
from sild.report.charts import build_bar_chart, build_error_bars
from sild.report.content import BLACK, Plot, Report, Result, Section, Table

_MAX_BAR_COUNT = 36
_MAX_ROW_COUNT = 2000
_MONTH_NAMES = {f"{month:02d}": calendar.month_abbr[month] for month in range(1, 13)} | {None: "No date"}
_INTERVAL_NOTE = (
    "Each interval is the sum of its rows' 90% intervals, so it puts every row at its own bound at once. "
    "Those of a fitted model come from held-out flights; those of an aircraft or of `paper` are assumed. "
    f"CO₂ is {CO2_KG_PER_FUEL_KG} kg for each kg of fuel burned."
)


def build_budget_totals(summary: BudgetSummary) -> Report:
    """Build the report of the table that `sild budget predict` wrote."""
    routes, months = summary.by_route.to_dicts(), summary.by_month.to_dicts()
    route_names = [route["route"] or "?" for route in routes]
    month_names = [_MONTH_NAMES.get(month["month"], month["month"]) for month in months]
    month_parts = _build_parts("month", month_names, months) if months[0]["month"] else None
    sections = [
        Section("Totals", [_build_table("", ["All flights"], [summary.totals]), _INTERVAL_NOTE]),
        Section("By month", month_parts or ["Add a date or month column to the timetable, to see this."]),
        Section("By route", _build_parts("route", route_names, routes)),
    ]
    return Report("budget", "Fuel budget", _summarize_totals(summary.totals, route_names, routes), sections)


def _summarize_totals(totals: Result, names: Sequence[str], routes: Sequence[Result]) -> list[str]:
    fuel_t, low_t, high_t, co2_t = (
        format_compact(totals[name] / 1000, 4) for name in (*FUEL_COLUMNS, "co2_kg")
    )
    lines = [
        f"The budget for {format_count(totals['flights'], 'flight')} on {format_count(len(routes), 'route')} "
        f"is {fuel_t} t of fuel ({low_t} to {high_t} t), which emits {co2_t} t of CO₂."
    ]
    if "fuel_cost" in totals:
        lines.append("The fuel costs {:,.0f} ({:,.0f} to {:,.0f}).".format(*_compute_costs(totals)))
    if len(routes) > 1 and totals["predicted_fuel_kg"]:
        fraction = routes[0]["predicted_fuel_kg"] / totals["predicted_fuel_kg"]
        lines.append(f"The largest route is {names[0]}, with {fraction:.1%} of the fuel.")
    if row_count := totals["extrapolated_rows"]:
        lines.append(f"The `extrapolation` column flags {format_count(row_count, 'row')} as less certain.")
    return lines


def _compute_costs(group: Result) -> list[float]:
    price_per_kg = group["fuel_cost"] / (group["predicted_fuel_kg"] or 1.0)
    return [price_per_kg * group[name] for name in FUEL_COLUMNS]


def _build_table(label: str, names: Sequence[str], groups: Sequence[Result]) -> Table:
    has_cost = "fuel_cost" in groups[0]
    cost_header = ["Cost", "Low cost", "High cost"] if has_cost else []
    rows = [
        [
            name,
            group["flights"],
            *(group[column] / 1000 for column in (*FUEL_COLUMNS, "co2_kg")),
            *(_compute_costs(group) if has_cost else []),
            group["extrapolated_rows"],
        ]
        for name, group in zip(names, groups[:_MAX_ROW_COUNT], strict=False)
    ]
    header = [label, "Flights", "Fuel, t", "Low, t", "High, t", "CO₂, t", *cost_header, "Flagged rows"]
    return Table(header, rows, digits=4)


def _build_parts(key: str, names: Sequence[str], groups: Sequence[Result]) -> list[Plot | Table | str]:
    fuel_t, lows_t, highs_t = (
        [group[name] / 1000 for group in groups[:_MAX_BAR_COUNT]] for name in FUEL_COLUMNS
    )
    subset = f", the first {_MAX_BAR_COUNT} of {len(groups):,}" if len(groups) > _MAX_BAR_COUNT else ""
    chart = build_bar_chart(
        f"fuel-by-{key}",
        f"Fuel by {key}{subset}",
        "t",
        names[:_MAX_BAR_COUNT],
        {"predicted": fuel_t},
        overlays=[build_error_bars("90% interval", lows_t, highs_t, BLACK)],
        wide=True,
    )
    parts: list[Plot | Table | str] = [chart, _build_table(key.capitalize(), names, groups)]
    if len(groups) > _MAX_ROW_COUNT:
        parts.append(f"The table has the first {_MAX_ROW_COUNT:,} of {len(groups):,} rows.")
    return parts
