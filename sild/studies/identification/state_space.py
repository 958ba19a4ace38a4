"""From estimated derivatives to the linear models of calm, level flight."""

from math import cos, degrees, radians, tan

import numpy as np
from scipy.linalg import expm

from sild.flight.kinematics import TURN_RATE_DPS_KT
from sild.flight.units import FPS_PER_KT
from sild.studies.identification.derivatives import Derivatives
from sild.studies.identification.response import GRAVITY_KT_PER_S_DEG
from sild.studies.linearization.linear_cascade import STEP_S, OperatingPoint, compute_gain_scale
from sild.studies.linearization.linear_model import LATERAL, LONGITUDINAL, LinearModel, Matrix

_LAG_SEPARATION = 1.01  # the margin analysis needs distinct eigenvalues


class _ModelBuilder:
    """A signal is a row of coefficients on the states, then on the inputs."""

    def __init__(self, derivatives: Derivatives, states: tuple[str, ...], inputs: tuple[str, ...]) -> None:
        self._coefficients, self._inputs = derivatives.coefficients, inputs
        lags = [(name, lag_s) for name in inputs for lag_s in derivatives.lags_s[name]]
        lag_states = tuple(f"{name}_lag_{index}" for index, (name, _) in enumerate(lags))
        self._states = states + lag_states
        self.signals = dict(zip(self._states + inputs, np.eye(len(self._states) + len(inputs)), strict=True))
        self.rates: dict[str, Matrix] = {}
        for index, (state, (name, lag_s)) in enumerate(zip(lag_states, lags, strict=True)):
            self.rates[state] = (self.signals[name] - self.signals[state]) / (lag_s * _LAG_SEPARATION**index)
            self.signals[name] = self.signals[state]

    def evaluate_equation(self, name: str) -> Matrix:
        terms = [value * self.signals[regressor] for regressor, value in self._coefficients[name].items()]
        return np.asarray(np.sum(terms, axis=0))

    def discretize_model(self, step_s: float) -> LinearModel:
        rows = np.array([self.rates[name] for name in self._states])
        state_count = len(rows)
        transition = expm(np.pad(rows, ((0, len(self._inputs)), (0, 0))) * step_s)[:state_count]
        return LinearModel(
            transition[:, :state_count], transition[:, state_count:], self._states, self._inputs, step_s
        )


def _build_speed_model(derivatives: Derivatives, step_s: float) -> LinearModel:
    """Whoever holds the altitude changes the speed's own stability, so it is taken to be neutral."""
    builder = _ModelBuilder(derivatives, ("ias_kt",), ("throttle",))
    gain = derivatives.ias_per_tas * derivatives.coefficients["forward_speed_kt"]["throttle"]
    builder.rates["ias_kt"] = gain * builder.signals["throttle"]
    return builder.discretize_model(step_s)


def _build_longitudinal_model(derivatives: Derivatives, step_s: float) -> LinearModel:
    states = (LONGITUDINAL.integral, *LONGITUDINAL.states)
    builder = _ModelBuilder(derivatives, states, ("elevator", "throttle"))
    signals = builder.signals
    path_deg_per_fpm = degrees(1.0 / (60.0 * FPS_PER_KT * derivatives.mean_state.tas_kt))
    signals["alpha_deg"] = signals["pitch_deg"] - path_deg_per_fpm * signals["vertical_speed_fpm"]
    acceleration = builder.evaluate_equation("forward_speed_kt") - GRAVITY_KT_PER_S_DEG * signals["pitch_deg"]
    builder.rates |= {
        "altitude_ft": signals["vertical_speed_fpm"] / 60.0,
        "ias_kt": derivatives.ias_per_tas * acceleration,
        "vertical_speed_fpm": builder.evaluate_equation("vertical_speed_fpm"),
        "pitch_rate_dps": builder.evaluate_equation("pitch_rate_dps"),
        "pitch_deg": signals["pitch_rate_dps"],
    }
    return builder.discretize_model(step_s)


def _build_lateral_model(derivatives: Derivatives, step_s: float) -> LinearModel:
    builder = _ModelBuilder(derivatives, (LATERAL.integral, *LATERAL.states), ("aileron", "rudder"))
    signals, state = builder.signals, derivatives.mean_state
    pitch_rad = radians(state.pitch_deg)  # in level flight, also the angle of attack
    heading_rate = signals["yaw_rate_dps"] / cos(pitch_rad)
    roll_rate = signals["roll_rate_dps"] + tan(pitch_rad) * signals["yaw_rate_dps"]
    turn_rate = radians(1.0) * TURN_RATE_DPS_KT / state.tas_kt * signals["roll_deg"]
    course_rate = builder.evaluate_equation("course_deg") + turn_rate
    builder.rates |= {
        "heading_deg": heading_rate,
        "beta_deg": course_rate - heading_rate + pitch_rad * roll_rate,
        "roll_rate_dps": builder.evaluate_equation("roll_rate_dps"),
        "yaw_rate_dps": builder.evaluate_equation("yaw_rate_dps"),
        "roll_deg": roll_rate,
    }
    return builder.discretize_model(step_s)


def build_operating_point(
    derivatives: Derivatives, cruise_speed_kt: float, step_s: float = STEP_S
) -> OperatingPoint:
    """Return the point with no delay, for a profile whose cruise is at `cruise_speed_kt`."""
    controls, state = derivatives.lags_s, derivatives.mean_state
    build_longitudinal = _build_longitudinal_model if "elevator" in controls else _build_speed_model
    return OperatingPoint(
        build_longitudinal(derivatives, step_s),
        _build_lateral_model(derivatives, step_s) if "aileron" in controls else None,
        state.tas_kt,
        delay_s=0.0,
        gain_scale=compute_gain_scale(cruise_speed_kt, state.ias_kt),
    )
