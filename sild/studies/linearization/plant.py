"""The continuous-time model of an aircraft about level flight, with engine and actuator states."""

from dataclasses import dataclass, replace
from math import exp, log
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.flight.units import clamp
from sild.studies.linearization.aircraft_fit import (
    PROPELLER_STATES,
    SURFACE_RATES,
    check_fit_errors,
    measure_control_powers,
    record_response,
)
from sild.studies.linearization.linear_cascade import STEP_S
from sild.studies.linearization.linear_model import (
    LATERAL,
    LONGITUDINAL,
    Columns,
    LinearModel,
    Matrix,
    ModelStructure,
    fit_linear_model,
)

if TYPE_CHECKING:
    from control import StateSpace

LAG_STATES = {
    "elevator": "elevator_actuator",
    "throttle": "engine_spool",
    "aileron": "aileron_actuator",
    "rudder": "rudder_actuator",
}

# The smallest is the most linear. The others are for a model with a deadband or a discontinuity at its trim.
_AMPLITUDE_SCALES = (0.01, 0.2, 1.0)
_THROTTLE_SCALE = 0.2  # so that what the engine's states omit does not bias the phugoid
_MIN_POWER_RATIO = 0.3
_MAX_EXACT_FIT_ERROR = 0.03
_LONGITUDINAL_INTERVAL_S, _LATERAL_INTERVAL_S = (2.0, 100.0), (2.0, 40.0)
# These represent the few steps of history that the simulator's integrators and filters keep.
_FAST_LAGS_S = (0.0, 0.005, 0.01)
_INITIAL_LAG_S, _MIN_LAG_S, _MAX_LAG_S = 0.2, 0.03, 10.0


@dataclass(frozen=True)
class Plant:
    """dx/dt = a x + b u, in deviations from `trim`, in the units of `State` and `Commands`.

    `fit_errors` has, for each measured state, the RMS residual of its rate as a fraction of that rate.
    """

    a: Matrix
    b: Matrix
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    trim: dict[str, float]
    fit_errors: dict[str, float]
    is_exact: bool  # False if small inputs fit no linear model, so that it is an average over larger ones

    @property
    def system(self) -> StateSpace:
        """The model as a python-control system whose outputs are its states. It needs the `control` extra."""
        try:
            import control
        except ModuleNotFoundError:
            raise InputError("python-control is not installed; run `pip install control`") from None
        states, inputs = list(self.states), list(self.inputs)
        return control.ss(
            self.a, self.b, np.eye(len(states)), 0, states=states, inputs=inputs, outputs=states
        )


def fit_plant(aircraft: Aircraft, start: Condition) -> Plant:
    """Return the model at `start`. Its longitudinal and lateral parts are not coupled."""
    powers = measure_control_powers(aircraft, start)
    # Altitude changes the air density, which shortens the phugoid by several percent.
    structure = replace(LONGITUDINAL, has_integral_feedback=True)
    longitudinal = _fit_part(aircraft, start, powers, structure, _LONGITUDINAL_INTERVAL_S)
    lateral = _fit_part(aircraft, start, powers, LATERAL, _LATERAL_INTERVAL_S)
    return Plant(
        block_diag(longitudinal.a, lateral.a),
        block_diag(longitudinal.b, lateral.b),
        longitudinal.states + lateral.states,
        longitudinal.inputs + lateral.inputs,
        longitudinal.trim | lateral.trim,
        longitudinal.fit_errors | lateral.fit_errors,
        longitudinal.is_exact and lateral.is_exact,
    )


def _fit_part(
    aircraft: Aircraft,
    start: Condition,
    powers: dict[str, float],
    structure: ModelStructure,
    interval_s: tuple[float, float],
) -> Plant:
    inputs, fits = tuple(structure.input_lags_s), []
    for scale in _AMPLITUDE_SCALES:
        deviations, trim = _record_deviations(aircraft, start, powers, inputs, scale, interval_s)
        engine_states = [
            name for name in PROPELLER_STATES if "throttle" in inputs and np.any(deviations.get(name, 0.0))
        ]
        model = _search_lags(deviations, replace(structure, states=(*structure.states, *engine_states)))
        error = max(model.fit_errors[name] for name in structure.states)
        fits.append((not _has_control_power(model, powers), error, model))
        if is_exact := fits[0][:2] < (False, _MAX_EXACT_FIT_ERROR):
            break
    *_, model = min(fits, key=lambda fit: fit[:2])
    check_fit_errors(model, start)
    states = (*model.fit_errors, *(LAG_STATES[name] for name in inputs))
    trim |= {LAG_STATES[name]: trim[name] for name in inputs}
    trim = {name: trim[name] for name in states + inputs}
    return Plant(*_reduce_model(model), states, inputs, trim, model.fit_errors, is_exact)


def _record_deviations(
    aircraft: Aircraft,
    start: Condition,
    powers: dict[str, float],
    inputs: tuple[str, ...],
    scale: float,
    interval_s: tuple[float, float],
) -> tuple[Columns, dict[str, float]]:
    """Return half the difference of two opposite flights, and the trim.

    That difference has no drift from fuel burn, and no quadratic terms.
    """
    scales = {name: scale * (_THROTTLE_SCALE if name == "throttle" else 1.0) for name in inputs}
    positive = record_response(aircraft, start, powers, scales, interval_s)
    negative = record_response(aircraft, start, powers, {name: -scales[name] for name in inputs}, interval_s)
    trim = {name: float(values[0]) for name, values in positive.items()}
    return {name: (positive[name] - negative[name]) / 2.0 for name in positive}, trim


def _has_control_power(model: LinearModel, powers: dict[str, float]) -> bool:
    """A surface that never left its deadband gives a good fit, but no response."""
    return all(
        abs(model.compute_step_response(name, rate, 1.0)).max() > _MIN_POWER_RATIO * abs(powers[name])
        for name, (rate, _) in SURFACE_RATES.items()
        if name in model.inputs
    )


def _search_lags(deviations: Columns, structure: ModelStructure) -> LinearModel:
    """Return the best fit, after a search for the time constant of each input in turn."""
    slow_lags_s = dict.fromkeys(structure.input_lags_s, _INITIAL_LAG_S)

    def fit_model() -> LinearModel:
        lags_s = {name: (*_FAST_LAGS_S, lag_s) for name, lag_s in slow_lags_s.items()}
        return fit_linear_model(deviations, replace(structure, input_lags_s=lags_s), STEP_S)

    def compute_error(log_lag: float, name: str) -> float:
        slow_lags_s[name] = exp(log_lag)
        return sum(error**2 for error in fit_model().fit_errors.values())

    for name in reversed(slow_lags_s):  # the engine first, since its lag is the longest
        bounds = (log(_MIN_LAG_S), log(_MAX_LAG_S))
        best = minimize_scalar(compute_error, bounds=bounds, args=(name,), options={"xatol": 0.003})
        slow_lags_s[name] = exp(best.x)
    return fit_model()


def _reduce_model(model: LinearModel) -> tuple[Matrix, Matrix]:
    """Return continuous-time A and B, in which one lag replaces each input's weighted sum of lags.

    That lag has the sum's static gain and mean delay.
    """
    state_count, input_count = len(model.fit_errors), len(model.inputs)
    measured, lags = slice(state_count), slice(state_count, None)
    transition, identity = model.a[measured, measured], np.eye(state_count)
    bilinear = 2.0 / model.step_s * np.linalg.inv(transition + identity)
    lag_sums = np.diag(1.0 / (1.0 - np.diag(model.a)[lags]))
    gains = bilinear @ (model.b[measured] + model.a[measured, lags] @ lag_sums @ model.b[lags])
    moments = bilinear @ model.a[measured, lags] @ lag_sums**2 @ model.b[lags] * model.step_s
    engine_state = next((name for name in PROPELLER_STATES if name in model.states), "ias_kt")
    lag_rates = np.zeros(input_count)
    for column, name in enumerate(model.inputs):
        row = model.states.index(SURFACE_RATES[name][0] if name in SURFACE_RATES else engine_state)
        lag_s = moments[row, column] / gains[row, column] if gains[row, column] else 0.0
        lag_rates[column] = 1.0 / clamp(lag_s, model.step_s, _MAX_LAG_S)
    a = np.block(
        [
            [bilinear @ (transition - identity), gains],
            [np.zeros((input_count, state_count)), -np.diag(lag_rates)],
        ]
    )
    return a, np.vstack([np.zeros_like(gains), np.diag(lag_rates)])
