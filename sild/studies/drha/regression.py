"""DRHA's three stages (Eq. 10 to 13): a decision tree, a Huber regression, and an offset for each leaf."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from sild.flight.aircraft import StrictModel
from sild.studies.campaign.trace_metrics import Array
from sild.studies.drha.hho import minimize

TEST_FRACTION = 0.2
_MAX_LEAVES = 32  # the paper gives no size for its tree
_MIN_LEAF_SIZE = 20
_LEAF = -1


def stack_terms(terms: Sequence[Any]) -> Array:
    """Broadcast `terms` and stack them along the last axis."""
    return np.stack(np.broadcast_arrays(*terms), axis=-1).astype(float)


def fit_huber(terms: Array, target: Array, weights: Array | None = None) -> Array:
    """Return Huber regression coefficients, the intercept first. Collinear directions get zero.

    The solver receives orthogonalized terms and the least-squares residuals; otherwise it stops early.
    """
    from sklearn.linear_model import HuberRegressor

    mean, std = terms[:, 1:].mean(axis=0), terms[:, 1:].std(axis=0)
    std = np.where(std > 1e-9 * abs(mean) + 1e-15, std, np.inf)
    basis, singular_values, directions = np.linalg.svd((terms[:, 1:] - mean) / std, full_matrices=False)
    is_significant = singular_values > 1e-4 * singular_values[0]
    if not is_significant.any():
        return np.concatenate([[np.median(target)], np.zeros(len(mean))])
    root_count = np.sqrt(len(target))
    basis = basis[:, is_significant] * root_count
    least_squares = basis.T @ (target - target.mean()) / len(target)
    residuals = target - target.mean() - basis @ least_squares
    scale = residuals.std() + 1e-300
    with warnings.catch_warnings(action="ignore"):  # an exact fit raises a ConvergenceWarning
        robust = HuberRegressor(alpha=0.0, max_iter=500).fit(basis, residuals / scale, weights)
    slopes = (
        directions[is_significant].T
        @ ((least_squares + scale * robust.coef_) * root_count / singular_values[is_significant])
        / std
    )
    return np.concatenate([[target.mean() + scale * robust.intercept_ - slopes @ mean], slopes])


def fit_leaf_offsets(leaves: Any, residuals: Array, seed: int) -> Array:
    """Solve Eq. 13 by HHO, for leaves indexed from 0. The exact solution is each leaf's mean residual."""
    count, total, squares = (np.bincount(leaves, residuals**power)[:, None] for power in range(3))
    low, span = residuals.min(), np.ptp(residuals)

    def compute_squared_error(positions: Array) -> Array:
        offset = low + span * positions[..., 0]
        return np.asarray(squares - 2 * offset * total + count * offset**2)

    return np.asarray(
        low + span * minimize(compute_squared_error, len(count), 1, iterations=100, seed=seed).position[:, 0]
    )


class Tree(StrictModel):
    """A regression tree as parallel lists, indexed by node. At a leaf, `below` and `above` are -1."""

    column: list[int]
    threshold: list[float]
    below: list[int]
    above: list[int]
    offset: list[float]

    @model_validator(mode="after")
    def _check_structure(self) -> Self:
        count = len(self.offset)
        if not count or any(len(values) != count for _, values in self):
            raise ValueError("the tree's lists must have equal lengths")
        for node, children in enumerate(zip(self.below, self.above, strict=True)):
            if children != (_LEAF, _LEAF) and not node < min(children) <= max(children) < count:
                raise ValueError(f"node {node} of the tree has invalid child indexes {children}")
        return self

    @classmethod
    def fit(cls, inputs: Array, split_target: Array, residuals: Array, seed: int) -> Self:
        """Grow a tree that predicts `split_target`, and fit each leaf's offset to `residuals`."""
        from sklearn.tree import DecisionTreeRegressor

        regressor = DecisionTreeRegressor(
            max_leaf_nodes=_MAX_LEAVES, min_samples_leaf=_MIN_LEAF_SIZE, random_state=seed
        ).fit(inputs, split_target)
        nodes, leaves = np.unique(regressor.apply(inputs), return_inverse=True)
        offset = np.zeros(regressor.tree_.node_count)
        offset[nodes] = fit_leaf_offsets(leaves, residuals, seed)
        return cls(
            column=regressor.tree_.feature.clip(min=0).tolist(),
            threshold=regressor.tree_.threshold.tolist(),
            below=regressor.tree_.children_left.tolist(),
            above=regressor.tree_.children_right.tolist(),
            offset=offset.tolist(),
        )

    def predict_offsets(self, inputs: Array) -> Array:
        """Return the offset of the leaf that each row of `inputs` reaches."""
        column, threshold, below, above, offset = (np.array(values) for _, values in self)
        rows = inputs.reshape(-1, inputs.shape[-1]).astype(np.float32)  # as scikit-learn compares them
        node = np.zeros(len(rows), int)
        while len(active_rows := np.flatnonzero(below[node] != _LEAF)):
            active_nodes = node[active_rows]
            values = rows[active_rows, column[active_nodes] % rows.shape[1]]
            node[active_rows] = np.where(
                values <= threshold[active_nodes], below[active_nodes], above[active_nodes]
            )
        return np.asarray(offset[node].reshape(inputs.shape[:-1]))


def compute_scores(actual: Array, predicted: Array) -> dict[str, float]:
    """Compute Eq. 27 to 29 and the mean absolute percentage error."""
    errors = predicted - actual
    mse = np.mean(errors**2)
    return {
        "mae": abs(errors).mean(),
        "mse": mse,
        "r2": 1 - mse / actual.var() if actual.var() else np.nan,
        "mape_pct": 100 * abs(errors / actual).mean(),
    }
