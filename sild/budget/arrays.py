"""Array, sampling and serialization helpers for the budget predictors."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
# The keys of format 1 that differ from their fields' names.
_STORED_KEYS = {
    "domain": "experience",
    "input_ranges": "spans",
    "aliases": "other_names",
    "input_defaults": "stand_ins",
    "min_fuel_kg": "least_fuel_kg",
    "location_centers": "places",
    "location_width": "place_width",
    "mean_location_activations": "usual_place",
    "mean_elevation_ft": "usual_elevation_ft",
    "centers": "centres",
    "route_features": "route_terms",
    "flight_features": "flight_terms",
    "imputer": "estimates",
    "unlocated_rows": "unplaced_rows",
}


class StoredModel(BaseModel):
    """A part of a model file. A renamed field keeps its key through _STORED_KEYS."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        alias_generator=lambda name: _STORED_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )


def to_array(frame: pl.DataFrame, expression: pl.Expr | str) -> Floats:
    """Return one float for each row, with NaN for null."""
    column = frame[expression] if isinstance(expression, str) else frame.select(expression).to_series()
    numbers = column.cast(pl.Float64).to_numpy(writable=True)
    return numbers if len(numbers) == frame.height else np.repeat(numbers, frame.height)


def to_matrix(frame: pl.DataFrame, expressions: list[pl.Expr]) -> Floats:
    """Return a column for each expression. One query is used: on a small frame, its start-up dominates."""
    columns = {f"_{index}": expression.cast(pl.Float64) for index, expression in enumerate(expressions)}
    if not columns:
        return np.empty((frame.height, 0))
    return frame.with_columns(**columns)[list(columns)].to_numpy(order="c", writable=True)


def map_keys(keys: pl.Expr, table: Mapping[str, float], default: float | None = None) -> pl.Expr:
    """Return each key's value in `table`, or `default`."""
    old, new = pl.Series(list(table), dtype=pl.String), pl.Series(list(table.values()), dtype=pl.Float64)
    return keys.replace_strict(old, new, default=default, return_dtype=pl.Float64)


def find_nearest(points: Floats, centers: Floats) -> Indices:
    """Return the index of each point's nearest center. It works in blocks, to bound memory."""
    norms = (centers**2).sum(axis=1)
    blocks = np.array_split(points, 1 + len(points) * len(centers) // 4_000_000)
    return np.concatenate([(norms - 2 * block @ centers.T).argmin(axis=1) for block in blocks])


def draw_balanced_sample(frame: pl.DataFrame, max_rows: int, max_rows_per_route: int = 800) -> pl.DataFrame:
    """Draw equally many rows from each route, as far as it has them, so that no route dominates."""
    shuffled = frame.with_columns(_draw=np.random.default_rng(0).random(frame.height))
    rank = pl.col("_draw").rank("ordinal").over("route", "aircraft")
    ranked = shuffled.with_columns(_rank=rank).filter(pl.col("_rank") <= max_rows_per_route)
    return ranked.bottom_k(max_rows, by=["_rank", "_draw"]).sort("_draw").drop("_draw", "_rank")


def assign_pair_folds(frame: pl.DataFrame, fold_count: int, seed: int = 0) -> Indices:
    """Return each row's fold. Both directions of an airport pair are in the same fold."""
    rank = frame["pair"].rank("dense").to_numpy().astype(np.intp) - 1
    return np.asarray(np.random.default_rng(seed).permutation(int(rank.max()) + 1)[rank] % fold_count)
