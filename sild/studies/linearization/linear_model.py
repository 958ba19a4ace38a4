"""A discrete-time linear model about level flight, and its least-squares fit to a recorded response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

type Matrix = NDArray[np.float64]
type ComplexVector = NDArray[np.complex128]
type Columns = Mapping[str, Matrix]  # time histories, by name


@dataclass(frozen=True)
class LinearModel:
    """x[k+1] = a x[k] + b u[k], in deviations from trim, with one step every `step_s`.

    `states` and `inputs` name the elements of x and u as `State` and `Commands` do, in their units.
    A state with any other name is internal, such as an actuator's. A fitted model has `fit_errors`:
    for each measured state, the RMS residual of its change in a step, as a fraction of that change.
    """

    a: Matrix
    b: Matrix
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    step_s: float
    fit_errors: dict[str, float] = field(default_factory=dict)

    def compute_step_response(self, input_name: str, state_name: str, duration_s: float) -> Matrix:
        """Return one state's samples after a unit step of one input."""
        column, state = self.b[:, self.inputs.index(input_name)], np.zeros(len(self.states))
        samples = []
        for _ in range(round(duration_s / self.step_s)):
            state = self.a @ state + column
            samples.append(state[self.states.index(state_name)])
        return np.array(samples)


@dataclass(frozen=True)
class ModelStructure:
    """`input_lags_s` has time constants for each input. `integral` is a state that affects no other,
    unless `has_integral_feedback`.
    """

    states: tuple[str, ...]
    integral: str
    input_lags_s: Mapping[str, tuple[float, ...]]
    has_integral_feedback: bool = False


# Weighted sums of the first-order lags approximate the actuators and the engines.
_SURFACE_LAGS_S = (0.0, 0.05, 0.2, 0.8)
LONGITUDINAL = ModelStructure(
    ("ias_kt", "vertical_speed_fpm", "pitch_rate_dps", "pitch_deg"),
    "altitude_ft",
    {"elevator": _SURFACE_LAGS_S, "throttle": (0.3, 1.0, 3.0)},
)
LATERAL = ModelStructure(
    ("beta_deg", "roll_rate_dps", "yaw_rate_dps", "roll_deg"),
    "heading_deg",
    {"aileron": _SURFACE_LAGS_S, "rudder": _SURFACE_LAGS_S},
)


def filter_first_order(inputs: Matrix, pole: float) -> Matrix:
    """Return y[k] = pole y[k-1] + inputs[k], as a banded solve: `scipy.signal` takes 0.5 s more to import."""
    from scipy.linalg import solve_banded

    bands = np.repeat([[1.0], [-pole]], len(inputs), axis=1)
    return np.asarray(solve_banded((1, 0), bands, inputs, check_finite=False))


def fit_linear_model(samples: Columns, structure: ModelStructure, step_s: float) -> LinearModel:
    """Fit by equation error, which needs calm air. The samples start in trim and are `step_s` apart.

    The commands of a sample are those that were held during the step that led to it.
    """

    def get_deviations(names: Sequence[str]) -> Matrix:
        values = np.column_stack([samples[name] for name in names])
        deviations: Matrix = values - values[0]
        return deviations

    inputs = tuple(structure.input_lags_s)
    states = get_deviations((structure.integral, *structure.states))
    commands, changes = get_deviations(inputs)[1:], np.diff(states, axis=0)
    changes[:, 0] = (changes[:, 0] + 180.0) % 360.0 - 180.0
    first = 0 if structure.has_integral_feedback else 1
    lags = [(name, lag_s) for name, lags_s in structure.input_lags_s.items() for lag_s in lags_s]
    lag_poles = np.array([np.exp(-step_s / lag_s) if lag_s else 0.0 for _, lag_s in lags])
    lag_gains = (1.0 - lag_poles)[:, None] * np.eye(len(inputs))[[inputs.index(name) for name, _ in lags]]
    filters = zip(lag_poles, lag_gains, strict=True)
    lagged = np.column_stack(
        [filter_first_order(np.r_[0.0, commands[:-1] @ gains], pole) for pole, gains in filters]
    )

    drift = np.vander(np.linspace(-1.0, 1.0, len(commands)), 2)  # of the trim, as the fuel burns
    regressors = np.hstack([states[:-1, first:], lagged, commands, drift])
    scales = np.linalg.norm(regressors, axis=0) + 1e-12
    coefficients = np.linalg.lstsq(regressors / scales, changes)[0].T / scales

    names = (structure.integral, *structure.states, *(f"{name}_lag_{lag_s:g}_s" for name, lag_s in lags))
    measured_count = 1 + len(structure.states)
    a = np.diag([*np.ones(measured_count), *lag_poles])
    a[:measured_count, first:] += coefficients[:, : len(names) - first]
    b = np.vstack([coefficients[:, len(names) - first : -drift.shape[1]], lag_gains])
    errors = np.std(changes - regressors @ coefficients.T, axis=0) / (np.std(changes, axis=0) + 1e-12)
    return LinearModel(a, b, names, inputs, step_s, dict(zip(names, errors.tolist(), strict=False)))
