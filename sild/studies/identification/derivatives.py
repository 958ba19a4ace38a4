"""Stability and control derivatives, estimated from closed-loop flight in turbulence.

The method is equation error in the frequency domain. Gusts act through the measured airspeed and flow
angles, so they are regressors and not noise. Feedback would turn any other disturbance into a bias,
which the weight on the frequencies of the test inputs keeps small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sild.flight.kinematics import TURN_RATE_DPS_KT
from sild.flight.state import State
from sild.studies.identification.excitation import FUNDAMENTAL_RPS, PERIOD_S, list_harmonics
from sild.studies.identification.response import GRAVITY_KT_PER_S_DEG, Response
from sild.studies.linearization.linear_cascade import STEP_S
from sild.studies.linearization.linear_model import Matrix, filter_first_order

type Spectrum = NDArray[np.complex128]

JACKKNIFE_BLOCK_COUNT = 5
TRACE_STEP_S = 0.1  # of the traces that `describe_derivatives` returns

_MAX_FREQUENCY_RPS = 10.0
_MAX_NYQUIST_FRACTION = 0.55
# The weight of the other frequencies falls with the square of the residual that the first fit leaves.
_MAX_UNEXCITED_WEIGHT, _FULL_WEIGHT_RESIDUAL = 0.2, 0.2
_MIN_LAG_INTERVALS = 0.06  # the samples cannot show that a lag is shorter
_RIDGE = 1e-3  # of each regressor's norm
_SURFACE_LAGS_S = (0.01, 0.02, 0.035, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3, 0.45)
_ENGINE_LAGS_S = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.5)


class _Equation(NamedTuple):
    """`control` is the one whose lags this equation determines."""

    regressors: tuple[str, ...]
    control: str | None = None


_SYMMETRIC = ("ias_kt", "alpha_deg", "pitch_rate_dps", "elevator", "throttle")
_ASYMMETRIC = ("beta_deg", "roll_rate_dps", "yaw_rate_dps", "aileron", "rudder")
# By the quantity whose rate of change each explains. The rates that gravity causes are removed first.
_EQUATIONS = {
    "forward_speed_kt": _Equation(("ias_kt", "alpha_deg", "elevator", "throttle"), "throttle"),
    "pitch_rate_dps": _Equation(_SYMMETRIC, "elevator"),
    "vertical_speed_fpm": _Equation(_SYMMETRIC),
    "roll_rate_dps": _Equation(_ASYMMETRIC, "aileron"),
    "yaw_rate_dps": _Equation(_ASYMMETRIC, "rudder"),
    "course_deg": _Equation(("beta_deg", "aileron", "rudder")),
}
_REQUIRED_CONTROLS = {"vertical_speed_fpm": "elevator", "course_deg": "aileron"}

type Coefficients = dict[str, dict[str, float]]  # by equation, then by regressor


@dataclass(frozen=True)
class Derivatives:
    """Each control acts through two first-order lags in series, whose time constants are `lags_s`.

    Each of `jackknife` is `coefficients` fitted without one block of the record. `traces` has each equation's
    measured and fitted rate of change, band-limited, for every STEP_S. `gust_rates_dps` has the standard
    deviation that gusts give each body rate. The rest is as in `Response`.
    """

    coefficients: Coefficients
    lags_s: dict[str, tuple[float, ...]]
    jackknife: list[Coefficients]
    traces: dict[str, tuple[Matrix, Matrix]]
    mean_state: State
    gust_rates_dps: dict[str, float]
    ias_per_tas: float
    sample_interval_s: float
    delay_s: float


class _Fit(NamedTuple):
    """`measured` and `fitted` are spectra of the rate of change. `output_error` compares choices of lags."""

    coefficients: dict[str, float]
    output_error: float
    measured: Spectrum
    fitted: Spectrum


class _Regression:
    """The spectra of one response, with the steps where `mask` is 0 left out.

    `unexcited_weights` has each equation's weight for the frequencies that have no test input.
    """

    def __init__(self, response: Response, mask: Matrix, unexcited_weights: dict[str, float]) -> None:
        self._response, self._mask, self._unexcited_weights = response, mask, unexcited_weights
        frequencies_rps = 2.0 * np.pi * np.fft.rfftfreq(len(mask), STEP_S)
        max_rps = min(_MAX_FREQUENCY_RPS, _MAX_NYQUIST_FRACTION * np.pi / response.sample_interval_s)
        self._frequencies_rps = frequencies_rps[frequencies_rps <= max(max_rps, 8.0 * FUNDAMENTAL_RPS)]
        # The trim and its drift are projected out of every signal.
        self._trend, _ = np.linalg.qr(np.vander(np.linspace(-1.0, 1.0, len(mask)), 2) * mask[:, None])
        self._spectra: dict[tuple[str, tuple[float, ...]], Spectrum] = {}

    def _compute_spectrum(self, values: Matrix) -> Spectrum:
        masked = values * self._mask
        return np.fft.rfft(masked - self._trend @ (self._trend.T @ masked))[: len(self._frequencies_rps)]

    def _get_spectrum(self, name: str, lags_s: tuple[float, ...]) -> Spectrum:
        if (name, lags_s) not in self._spectra:
            values = self._response.signals[name]
            for lag_s in lags_s:
                ratio = 2.0 * lag_s / STEP_S  # Tustin's method
                inputs = (values + np.r_[0.0, values[:-1]]) / (ratio + 1.0)
                values = filter_first_order(inputs, (ratio - 1.0) / (ratio + 1.0))
            self._spectra[name, lags_s] = self._compute_spectrum(values)
        return self._spectra[name, lags_s]

    def _compute_rate(self, name: str) -> Matrix:
        response = self._response
        if name == "forward_speed_kt":
            return response.rates[name] + GRAVITY_KT_PER_S_DEG * response.signals["pitch_deg"]
        if name == "course_deg":
            turn_dps = (
                np.radians(response.signals["roll_deg"]) * TURN_RATE_DPS_KT / response.mean_state.tas_kt
            )
            return np.asarray(response.rates[name] - turn_dps)
        return response.rates[name]

    def _compute_weights(self, controls: list[str], floor: float) -> Matrix:
        interval_s = self._response.sample_interval_s
        harmonics = [harmonic for control in controls for harmonic in list_harmonics(control, interval_s)]
        distances_rps = np.abs(self._frequencies_rps[:, None] - FUNDAMENTAL_RPS * np.array(harmonics))
        return np.maximum(1.0 - distances_rps.min(axis=1) / self._frequencies_rps[1], floor)

    def measure_gust_response(self, name: str) -> float:
        """Return the standard deviation of a state, judged by the frequencies that have no test input."""
        controls = [each for each in _EQUATIONS[name].regressors if each in self._response.controls]
        is_unexcited = self._compute_weights(controls, 0.0) == 0.0
        power = np.abs(self._get_spectrum(name, ())[is_unexcited]) ** 2
        return float(np.sqrt(2.0 * power.sum() / is_unexcited.mean()) / len(self._mask))

    def fit_equation(self, name: str, lags_s: dict[str, tuple[float, ...]]) -> _Fit:
        names = [each for each in _EQUATIONS[name].regressors if each in self._response.signals]
        weights = self._compute_weights(
            [each for each in names if each in lags_s], self._unexcited_weights[name]
        )
        spectra = np.column_stack([self._get_spectrum(each, lags_s.get(each, ())) for each in names])
        measured = self._compute_spectrum(self._compute_rate(name))
        weighted = spectra * weights[:, None]
        scales = np.linalg.norm(weighted, axis=0) + 1e-12
        weighted /= scales
        normal = (weighted.conj().T @ weighted).real + _RIDGE**2 * np.eye(len(names))
        values = np.linalg.solve(normal, (weighted.conj().T @ (measured * weights)).real) / scales
        coefficients, fitted = dict(zip(names, values.tolist(), strict=True)), spectra @ values
        errors = (measured - fitted) * weights
        if name in coefficients:
            # An equation's own error would favor too little damping, with a longer lag in its place.
            errors /= np.hypot(np.maximum(self._frequencies_rps, FUNDAMENTAL_RPS), coefficients[name])
        return _Fit(coefficients, float(np.linalg.norm(errors)), measured, fitted)


def _search_lags(
    regression: _Regression, response: Response, poll: Callable[[], None]
) -> dict[str, tuple[float, ...]]:
    """Coordinate descent, since the equations are linear in everything but the lags."""
    lags_s: dict[str, tuple[float, ...]] = dict.fromkeys(response.controls, ())
    equations = {equation.control: name for name, equation in _EQUATIONS.items()}
    min_lag_s = _MIN_LAG_INTERVALS * response.sample_interval_s

    def rank_lags(control: str, candidate_s: tuple[float, ...]) -> tuple[bool, float]:
        """A long lag with a reversed control and negative damping can mimic the true response."""
        poll()
        fit = regression.fit_equation(equations[control], lags_s | {control: candidate_s})
        return fit.coefficients[control] < 0.0, fit.output_error

    for _ in range(3):
        for control in response.controls:
            grid_s = _ENGINE_LAGS_S if control == "throttle" else _SURFACE_LAGS_S
            # Both lags move together at first, and then each in turn.
            fixed_s = lags_s[control][1:]
            candidates_s = [(*(fixed_s or [lag_s]), lag_s) for lag_s in grid_s if lag_s >= min_lag_s]
            lags_s[control] = min(candidates_s, key=partial(rank_lags, control))
    return lags_s


def estimate_derivatives(response: Response, poll: Callable[[], None] = lambda: None) -> Derivatives:
    """Fit the equations of the controls in `response`. `poll` is called every few milliseconds."""
    names = [
        name
        for name, equation in _EQUATIONS.items()
        if (equation.control or _REQUIRED_CONTROLS[name]) in response.controls
    ]
    weights, step_count = dict.fromkeys(names, _MAX_UNEXCITED_WEIGHT), len(response.is_valid)
    regression = _Regression(response, response.is_valid, weights)
    lags_s = _search_lags(regression, response, poll)
    for name in names:
        *_, measured, fitted = regression.fit_equation(name, lags_s)
        residual = float(np.linalg.norm(measured - fitted) / (np.linalg.norm(measured) + 1e-30))
        weights[name] *= (_FULL_WEIGHT_RESIDUAL / max(residual, _FULL_WEIGHT_RESIDUAL)) ** 2
    lags_s = _search_lags(regression, response, poll)
    coefficients, traces = {}, {}
    for name in names:
        poll()
        coefficients[name], _, measured, fitted = regression.fit_equation(name, lags_s)
        traces[name] = np.fft.irfft(measured, step_count), np.fft.irfft(fitted, step_count)
    gust_rates_dps = {name: regression.measure_gust_response(name) for name in names if name.endswith("_dps")}
    jackknife = []
    for block in range(JACKKNIFE_BLOCK_COUNT):
        poll()
        is_kept = np.arange(step_count) * JACKKNIFE_BLOCK_COUNT // step_count != block
        regression = _Regression(response, response.is_valid * is_kept, weights)
        jackknife.append({name: regression.fit_equation(name, lags_s).coefficients for name in names})
    return Derivatives(
        coefficients,
        lags_s,
        jackknife,
        traces,
        response.mean_state,
        gust_rates_dps,
        response.ias_per_tas,
        response.sample_interval_s,
        response.delay_s,
    )


def describe_derivatives(derivatives: Derivatives) -> dict[str, Any]:
    """Return each equation's coefficients, their standard errors, and its fit over one period."""
    equations = {}
    for name, (measured, fitted) in derivatives.traces.items():
        replicates = np.array([list(coefficients[name].values()) for coefficients in derivatives.jackknife])
        errors = np.sqrt(JACKKNIFE_BLOCK_COUNT - 1) * replicates.std(axis=0)
        start = max(len(measured) // 2 - round(PERIOD_S / STEP_S) // 2, 0)
        steps = slice(start, start + round(PERIOD_S / STEP_S), round(TRACE_STEP_S / STEP_S))
        equations[name] = {
            "coefficients": derivatives.coefficients[name],
            "standard_errors": dict(zip(derivatives.coefficients[name], errors.tolist(), strict=True)),
            "explained_variance": float(1.0 - np.var(measured - fitted) / (np.var(measured) + 1e-30)),
            "measured": measured[steps].round(4).tolist(),
            "fitted": fitted[steps].round(4).tolist(),
        }
    return {"speed_kt": derivatives.mean_state.ias_kt, "lags_s": derivatives.lags_s, "equations": equations}
