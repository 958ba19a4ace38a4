"""Prediction errors on held-out flights: whole airport pairs, or a later period."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sild.budget.arrays import assign_pair_folds, draw_balanced_sample, to_array
from sild.budget.features import INPUT_TRANSFORMS
from sild.budget.fitting import (
    MIN_PAIRS,
    MIN_ROWS,
    MODELS,
    check_model_names,
    check_sample_size,
    fit_models,
    mask_columns,
)
from sild.budget.flights import Flights
from sild.budget.intervals import aggregate_routes
from sild.budget.model import Model
from sild.errors import InputError
from sild.workers import ALL_CORES, Progress, Workers

DEFAULT_MODELS = tuple(name for name in MODELS if name != "mixed")
MASKABLE_INPUTS = (*INPUT_TRANSFORMS, "distance_km", "aircraft", "month")
_INPUT_GROUPS = {"time": ("flight_time_min",), "load": ("payload_kg", "zfw_kg"), "all": MASKABLE_INPUTS}
_MAX_SCORED_ROWS = 100_000  # of one fold
_HELD_OUT_DATE_FRACTION = 0.25


def _resolve_masked_columns(without: Sequence[str]) -> list[str]:
    masked = [column for name in without for column in _INPUT_GROUPS.get(name, (name,))]
    for column in masked:
        if column not in MASKABLE_INPUTS:
            raise InputError(
                f"without {column!r:.40} is not an input; use {', '.join([*_INPUT_GROUPS, *MASKABLE_INPUTS])}"
            )
    return masked


def _select_held_out_period(flights: Flights, start: date | None) -> tuple[NDArray[np.bool_], date]:
    dates = flights.frame["date"]
    if dates.has_nulls():
        raise InputError(
            f"{flights.source}: holding out a period needs a date column with no empty cells, and "
            f"{dates.null_count():,} rows have no date; add dates, or hold out routes"
        )
    days = dates.unique().sort()
    start = start or days[min(int(len(days) * (1 - _HELD_OUT_DATE_FRACTION)), len(days) - 1)]
    if not days[0] < start <= days[-1]:
        raise InputError(
            f"{flights.source} runs from {days[0]} to {days[-1]}, so a period from {start} leaves "
            "no rows on one side; choose a date between them, or hold out routes"
        )
    return (dates >= start).to_numpy(), start


def _score_routes(model: Model, held_out: pl.DataFrame) -> pl.DataFrame:
    """Return each route's errors."""
    rows = model.predict_rows(model.predictors.domain.normalize_aircraft(held_out))
    error_kg = pl.col("predicted_kg") - pl.col("fuel_kg")
    log_error = (pl.col("predicted_kg") / pl.col("fuel_kg")).log()
    rows = rows.with_columns(
        squared_kg=error_kg**2, inside=log_error.abs() <= pl.Series(model.compute_log_half_width(rows))
    )
    counts = rows.group_by("route").agg(pl.max("choice"), rows=pl.len(), rows_inside=pl.sum("inside"))
    totals = aggregate_routes(rows, "squared_kg").join(counts, on="route", maintain_order="left")
    interval_factor = pl.Series(np.exp(model.compute_log_half_width(totals)))
    predicted_kg = pl.col("predicted_kg") * pl.col("flights")
    return totals.select(
        "route",
        "rows",
        "rows_inside",
        "flights",
        "distance_km",
        actual_kg=pl.col("fuel_kg") * pl.col("flights"),
        predicted_kg=predicted_kg,
        low_kg=predicted_kg / interval_factor,
        high_kg=predicted_kg * interval_factor,
        rmse_kg=pl.col("squared_kg").sqrt(),
        rmse_pct=100 * pl.col("squared_kg").sqrt() / pl.col("fuel_kg"),
        aggregate_error_pct=100 * error_kg / pl.col("fuel_kg"),
    )


def _summarize_scores(routes: pl.DataFrame, min_flights: int) -> dict[str, Any]:
    flights, actual_kg = pl.col("flights"), pl.col("actual_kg")
    rmse_kg = ((pl.col("rmse_kg") ** 2 * flights).sum() / flights.sum()).sqrt()
    overall = routes.select(
        rmse_kg=rmse_kg,
        rmse_pct=100 * rmse_kg * flights.sum() / actual_kg.sum(),
        aggregate_error_pct=100 * (pl.sum("predicted_kg") / actual_kg.sum() - 1),
        row_coverage_pct=100 * pl.sum("rows_inside") / pl.sum("rows"),
    ).row(0, named=True)
    counted = routes.filter(flights >= min_flights)
    errors = np.abs(to_array(counted, "aggregate_error_pct"))
    return overall | {
        "route_coverage_pct": 100
        * float(to_array(counted, actual_kg.is_between("low_kg", "high_kg")).mean()),
        "median_route_error_pct": float(np.median(errors)),
        "p90_route_error_pct": float(np.quantile(errors, 0.9)),
        "counted_routes": counted.height,
        "routes": routes.drop("rows_inside").sort("distance_km", "route").to_dicts(),
    }


def _score_fold(
    flights: Flights, models: Sequence[str], masked: list[str], test_mask: NDArray[np.bool_]
) -> dict[str, pl.DataFrame]:
    held_out = draw_balanced_sample(flights.frame.filter(test_mask), _MAX_SCORED_ROWS, _MAX_SCORED_ROWS)
    # A route that is not between airports is identified only by its distance, which is kept.
    measured = pl.when(pl.col("great_circle_km").is_null()).then(held_out["distance_km"])
    held_out = mask_columns(held_out, sorted(set(masked))).with_columns(pl.coalesce("distance_km", measured))
    fitted = fit_models(replace(flights, frame=flights.frame.filter(~test_mask)), models)
    return {name: _score_routes(model, held_out) for name, model in fitted.items()}


def evaluate(
    flights: Flights,
    models: Sequence[str] = DEFAULT_MODELS,
    *,
    period: bool = False,
    start: date | None = None,
    folds: int = 5,
    without: Sequence[str] = (),
    min_flights: int = 10,
    seed: int = 0,
    workers: Workers = ALL_CORES,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Score `models` on held-out flights, with the inputs in `without` masked. `start` implies `period`."""
    check_model_names(models)
    if not models or folds < 2 or seed < 0:
        raise InputError(f"evaluate needs a model, 2 or more folds (not {folds}) and a seed of 0 or more")
    frame, masked = flights.frame, _resolve_masked_columns(without)
    if period or start:
        check_sample_size(flights)
        is_held_out, start = _select_held_out_period(flights, start)
        check_sample_size(
            replace(flights, frame=frame.filter(~is_held_out), source=f"{flights.source}, before {start},")
        )
        test_masks = [is_held_out]
    else:
        check_sample_size(flights, 2 * MIN_PAIRS - 2, 2 * MIN_ROWS)
        fold_of_row = assign_pair_folds(frame, folds, seed)
        test_masks = [fold_of_row == fold for fold in np.unique(fold_of_row)]

    scores = workers.map(partial(_score_fold, flights, models, masked), test_masks, progress)
    routes = {name: pl.concat(fold[name] for fold in scores) for name in models}
    if routes[models[0]].filter(pl.col("flights") >= min_flights).is_empty():
        min_flights = 1
    return {
        "kind": "budget-evaluation",
        "format": 1,
        "holdout": "period" if start else "routes",
        "from": start.isoformat() if start else None,
        "folds": len(test_masks),
        "without": masked,
        "min_flights": min_flights,
        "rows": frame.height,
        "left_out": flights.left_out,
        "summed_columns": flights.summed,
        "ignored_columns": flights.ignored_columns,
        "models": {name: _summarize_scores(table, min_flights) for name, table in routes.items()},
    }
