"""A budget's totals, overall and by route and month, from the table that `predict` wrote."""

from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from sild.budget.flights import read_routes
from sild.errors import InputError
from sild.tables import Column
from sild.tables.frames import read_frame

FUEL_COLUMNS = ("predicted_fuel_kg", "low_kg", "high_kg")
CO2_KG_PER_FUEL_KG = 3.16  # ICAO's factor for Jet A and Jet A-1

_COLUMNS = [
    *(Column(name, required=True, unrelated_pattern=".") for name in FUEL_COLUMNS),
    *(Column(name, unrelated_pattern=".") for name in ("fuel_cost", "budget_flights")),
    *(Column(name, "text") for name in ("extrapolation", "budget_route", "budget_month")),
]


class BudgetSummary(NamedTuple):
    """Each has `flights`, FUEL_COLUMNS, `co2_kg`, `extrapolated_rows` and, with a price, `fuel_cost`."""

    totals: dict[str, Any]
    by_route: pl.DataFrame  # with `route`, in descending order of fuel
    by_month: pl.DataFrame  # with `month`, like 2025-01, or 01 with no year; null with no date


def select_budget_keys(routes: pl.DataFrame) -> pl.DataFrame:
    """Return the route, month and flight count of each row, under the names that `summarize_budget` reads."""
    month = pl.coalesce(
        pl.col("date").dt.strftime("%Y-%m"), pl.col("month").cast(pl.Int64).cast(pl.String).str.zfill(2)
    )
    return routes.select(budget_route="route", budget_month=month, budget_flights="flights")


def summarize_budget(path: str | Path) -> BudgetSummary:
    """Sum the rows of a budget table. Bounds are summed too, which puts every row at its own bound."""
    rows = read_frame(Path(path), "budget", _COLUMNS)
    if "budget_route" not in rows:
        keys = select_budget_keys(read_routes(Path(path)).frame)
        if keys.height != rows.height:
            raise InputError(f"budget {path} has rows with no prediction; run `sild budget predict` again")
        rows = rows.hstack(keys)
    if missing := [name for name in ("extrapolation", "budget_month", "budget_flights") if name not in rows]:
        raise InputError(f"budget {path} has no column {missing[0]}; run `sild budget predict` again")
    sums = [
        pl.sum("budget_flights").alias("flights"),
        pl.sum(*FUEL_COLUMNS, *(["fuel_cost"] if "fuel_cost" in rows else [])),
        (CO2_KG_PER_FUEL_KG * pl.sum("predicted_fuel_kg")).alias("co2_kg"),
        pl.count("extrapolation").alias("extrapolated_rows"),
    ]
    by_route = rows.group_by(route="budget_route").agg(sums)
    return BudgetSummary(
        rows.select(sums).row(0, named=True),
        by_route.sort("predicted_fuel_kg", "route", descending=[True, False]),
        rows.group_by(month="budget_month").agg(sums).sort("month", nulls_last=True),
    )
