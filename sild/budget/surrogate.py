"""Estimating a costly, smooth function at many points from its values at a few of them."""

from collections.abc import Callable, Iterator
from itertools import batched

import numpy as np

from sild.budget.arrays import Floats

_BATCH_SIZE = 40
_MAX_BATCH_COUNT = 8


def _iter_farthest_rows(features: Floats) -> Iterator[int]:
    """Yield each time the row that is farthest from those already yielded."""
    distances = np.full(len(features), np.inf)
    while distances.max() > 0:
        yield (row := int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(features - features[row], axis=1))


def _compute_distances(features: Floats, centers: Floats) -> Floats:
    squares = (features**2).sum(axis=1)[:, None] + (centers**2).sum(axis=1) - 2 * features @ centers.T
    return np.asarray(np.sqrt(squares.clip(0)))


def _interpolate_values(centers: Floats, values: Floats, features: Floats) -> Floats:
    """Fit a cubic radial basis function with a linear term. A constant feature makes that singular."""

    def build_terms(points: Floats) -> Floats:
        return np.column_stack([_compute_distances(points, centers) ** 3, np.ones(len(points)), points])

    terms = build_terms(centers)
    linear_terms = terms[:, len(centers) :].T
    matrix = np.vstack([terms, np.pad(linear_terms, ((0, 0), (0, len(linear_terms))))])
    weights = np.linalg.lstsq(matrix, np.pad(values, (0, len(linear_terms))))[0]
    return np.asarray(build_terms(features) @ weights)


def estimate_values(
    features: Floats, evaluate_row: Callable[[int], float], tolerance: float
) -> tuple[Floats, list[int]]:
    """Return each row's estimate, and the nearest row that was evaluated.

    Batches of rows are evaluated until one was predicted with an RMS error below `tolerance`.
    """
    rows: list[int] = []
    values: list[float] = []
    estimates = np.full(len(features), np.inf)
    for batch in batched(_iter_farthest_rows(features), _BATCH_SIZE, strict=False):
        rows += batch
        values += map(evaluate_row, batch)
        error = np.sqrt(np.mean((estimates[list(batch)] - values[-len(batch) :]) ** 2))
        estimates = _interpolate_values(features[rows], np.array(values), features)
        if error < tolerance or len(rows) >= _BATCH_SIZE * _MAX_BATCH_COUNT:
            break
    return estimates, [rows[index] for index in _compute_distances(features, features[rows]).argmin(axis=1)]
