"""The dominant poles of a stable system, from its free responses."""

import numpy as np

from sild.studies.linearization.linear_model import ComplexVector, Matrix

_LAG_COUNTS, _SHIFTS_S = (40, 27), (0.1, 0.2)
_RANK_TOLERANCE = 2e-4
_AGREEMENT_TOLERANCE = 0.1


def estimate_poles(responses: Matrix, step_s: float) -> list[complex]:
    """Return the real poles and one of each pair. `responses` is indexed by experiment, state and tick.

    Noise and slowly sampled controllers add false poles, which differ between two choices of samples.
    """
    normalized = responses / np.abs(responses).max(axis=(0, 2), keepdims=True)
    poles, other_poles = (
        _realize_poles(normalized, step_s, lag_count, shift_s)
        for lag_count, shift_s in zip(_LAG_COUNTS, _SHIFTS_S, strict=True)
    )
    is_confirmed = np.abs(poles[:, None] - other_poles).min(axis=1) < _AGREEMENT_TOLERANCE * np.abs(poles)
    return sorted(map(complex, poles[is_confirmed & (poles.imag >= 0.0) & (poles.real < 0.0)]), key=abs)


def _realize_poles(responses: Matrix, step_s: float, lag_count: int, shift_s: float) -> ComplexVector:
    """The eigensystem realization algorithm. Its lags are spaced logarithmically, for slow and fast poles."""
    shift = max(round(shift_s / step_s), 1)
    max_lag = (responses.shape[2] - shift) // 2
    lags = np.unique(np.geomspace(shift, max_lag, lag_count).astype(int)) - shift
    hankel, shifted = (
        np.hstack([np.vstack(response[:, lags[:, None] + lags + offset]) for response in responses])
        for offset in (0, shift)
    )
    left, values, right = np.linalg.svd(hankel, full_matrices=False)
    order = np.count_nonzero(values > _RANK_TOLERANCE * values[0])
    transition = left[:, :order].T @ shifted @ right[:order].T / values[:order]
    return np.asarray(np.log(np.linalg.eigvals(transition).astype(complex)) / (shift * step_s))
