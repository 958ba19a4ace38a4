"""Fitting. Cross-validation over airport pairs selects the predictor of `auto` and sets the intervals."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from sild.budget.arrays import assign_pair_folds, draw_balanced_sample, to_array
from sild.budget.flights import Flights
from sild.budget.intervals import Interval, aggregate_routes
from sild.budget.linear import Linear, Rule
from sild.budget.mixed import Mixed, VarianceCache
from sild.budget.model import INPUT_KINDS, SIMPLIFIED, Model, PredictorChoice, Predictors, TrainingSummary
from sild.budget.training_domain import UNSPECIFIED, TrainingDomain
from sild.errors import InputError

PAPER_MODELS = ("global", "sector", "haul", "pca-hdbscan", "global-simplified", "pca-hdbscan-simplified")
MODELS = ("auto", "mixed", *PAPER_MODELS)
MIN_ROWS = 12
MIN_PAIRS = 3

_CANDIDATES = ("mixed", "pca-hdbscan", "haul", "global")
_MIXED_ERROR_DISCOUNT = 0.85  # held-out errors are noisy, and `mixed` also learns flown routes
_OUTLIER_LOG_ERROR = 0.5
_FOLD_COUNT = 5
_MAX_ROWS = 250_000
_MAX_VALIDATION_ROWS = 5000
_MAX_HELD_OUT_ROWS = 2500


def check_model_names(names: Sequence[str]) -> None:
    """Raise InputError for a name that is not in MODELS."""
    for name in names:
        if name not in MODELS:
            raise InputError(f"model {name!r:.40} is not known; use one of {', '.join(MODELS)}")


def check_sample_size(flights: Flights, min_pairs: int = MIN_PAIRS, min_rows: int = MIN_ROWS) -> None:
    """Raise InputError if `flights` has fewer than `min_rows` rows or `min_pairs` airport pairs."""
    frame = flights.frame
    if frame.height < min_rows or frame["pair"].n_unique() < min_pairs:
        reasons = "".join(f"; {count:,} left out: {reason}" for reason, count in flights.left_out.items())
        raise InputError(
            f"{flights.source} has too little data: {frame.height} usable rows on {frame['pair'].n_unique()} "
            f"airport pairs{reasons}. Give at least {min_rows} rows on {min_pairs} pairs, "
            "or predict with the model `paper`"
        )


def _fit_predictors(
    frame: pl.DataFrame,
    names: Sequence[str],
    variance_cache: VarianceCache,
    template: Predictors | None = None,
) -> Predictors:
    domain = TrainingDomain.fit(frame)
    frame = domain.impute_inputs(frame)
    rules = sorted({name.removesuffix(SIMPLIFIED) for name in names} - {"mixed"})
    return Predictors(
        domain=domain,
        mixed=Mixed.fit(frame, variance_cache) if "mixed" in names else None,
        linear={
            rule: Linear.fit(cast(Rule, rule), frame, template.linear[rule] if template else None)
            for rule in rules
        },
    )


def mask_columns(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return the frame with `columns` set to null."""
    return frame.with_columns(pl.lit(None, frame.schema[column]).alias(column) for column in columns)


def _cross_validate(
    frame: pl.DataFrame,
    names: Sequence[str],
    cases: list[list[str]],
    variance_cache: VarianceCache,
    template: Predictors,
) -> pl.DataFrame:
    """Return held-out rows, repeated for each case of missing inputs, with a prediction for each name."""
    sample = draw_balanced_sample(frame, _MAX_VALIDATION_ROWS)
    folds = assign_pair_folds(sample, _FOLD_COUNT)
    parts = []
    for fold in np.unique(folds):
        predictors = _fit_predictors(sample.filter(folds != fold), names, variance_cache, template)
        held_out = predictors.domain.normalize_aircraft(
            sample.filter(folds == fold).head(_MAX_HELD_OUT_ROWS // _FOLD_COUNT)
        )
        # A type that is only in this fold does not measure the final model, which is fitted to it.
        if predictors.domain.has_aircraft_types and held_out["aircraft"].count():
            held_out = held_out.drop_nulls("aircraft")
        rows = predictors.prepare_rows(
            pl.concat(
                mask_columns(
                    held_out, [column for kind in lacking for column in INPUT_KINDS[kind]]
                ).with_columns(choice=index)
                for index, lacking in enumerate(cases)
            )
        )
        parts.append(rows.with_columns(**{name: predictors.predict(name, rows) for name in names}))
    return pl.concat(parts)


def _select_predictor(rows: pl.DataFrame, candidates: Sequence[str], lacking: list[str]) -> PredictorChoice:
    # A few mistyped fuel values would distort every total, and favor the candidate that they also biased.
    error = pl.min_horizontal((pl.col(candidates) / pl.col("fuel_kg")).log().abs())
    inliers = rows.filter((error < _OUTLIER_LOG_ERROR) | (error <= 10 * error.median()))
    totals = aggregate_routes(inliers.with_columns(predicted_kg=0.0), *candidates)
    weights = np.minimum(to_array(totals, "flights"), 10)
    errors = {
        name: 100
        * float(np.average(to_array(totals, (pl.col(name) / pl.col("fuel_kg")).log().abs()), weights=weights))
        for name in candidates
    }
    best = min(errors, key=lambda name: errors[name] * (_MIXED_ERROR_DISCOUNT if name == "mixed" else 1))
    interval = Interval.fit(*(part.with_columns(predicted_kg=best) for part in (rows, totals)))
    return PredictorChoice(lacking=lacking, predictor=best, interval=interval, held_out_error_pct=errors)


def _list_varying_kinds(frame: pl.DataFrame) -> list[str]:
    return [
        kind
        for kind, columns in INPUT_KINDS.items()
        if any(frame[column].drop_nulls().n_unique() > 1 for column in columns)
    ]


def fit_models(flights: Flights, names: Sequence[str]) -> dict[str, Model]:
    """Fit each named model. They share their predictors, so this is faster than fitting them separately."""
    check_model_names(names)
    candidates = {name: _CANDIDATES if name == "auto" else (name,) for name in names}
    predictor_names = sorted({candidate for group in candidates.values() for candidate in group})
    training = TrainingSummary(
        rows=flights.frame.height,
        flights=flights.frame["flights"].sum(),
        routes=flights.frame["route"].n_unique(),
        pairs=flights.frame["pair"].n_unique(),
        left_out=flights.left_out,
        summed_columns=flights.summed,
        unlocated_rows=flights.frame["great_circle_km"].null_count(),
    )
    frame = flights.frame.with_columns(pl.col("aircraft").fill_null(UNSPECIFIED))
    frame = draw_balanced_sample(frame, _MAX_ROWS, _MAX_ROWS)
    kinds = _list_varying_kinds(frame)
    cases = [[kind for bit, kind in enumerate(kinds) if index >> bit & 1] for index in range(1 << len(kinds))]
    variance_cache: VarianceCache = {}
    # The matrices are small: more threads only add contention, especially on a loaded machine.
    with threadpool_limits(1):
        predictors = _fit_predictors(frame, predictor_names, variance_cache)
        held_out = _cross_validate(frame, predictor_names, cases, variance_cache, predictors).partition_by(
            "choice"
        )
    return {
        name: Model(
            name=name,
            training=training,
            input_kinds=kinds,
            choices=[
                _select_predictor(rows, candidates[name], lacking)
                for rows, lacking in zip(held_out, cases, strict=True)
            ],
            predictors=predictors,
        )
        for name in names
    }


def fit(flights: Flights, model: str = "auto") -> Model:
    """Fit the model named `model`, one of MODELS, to `flights`."""
    check_model_names([model])
    check_sample_size(flights)
    return fit_models(flights, [model])[model]
