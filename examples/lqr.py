"""An LQR with integral action on the elevator and the throttle, designed on the model of `sild.linearize`.

sild fly --plugins examples --controller lqr:speed_weight=4 --turbulence light
"""

from functools import cache

import numpy as np
from scipy.linalg import solve_continuous_are

from sild import Controller, clamp, linearize, parameter

AIRCRAFT = "b738"
INPUTS = ("elevator", "throttle")
MEASURED_STATES = ("ias_kt", "altitude_ft", "vertical_speed_fpm", "pitch_deg", "pitch_rate_dps")
LAG_STATES = ("elevator_actuator", "engine_spool")

# Bryson's rule: with a weight of 1, each of these sizes costs the same. The last two are the integrals of
# the speed error (kt s) and of the altitude error (ft s).
STATE_SIZES = np.array([3.0, 150.0, 800.0, 5.0, 2.0, np.inf, np.inf, 150.0, 4000.0])
INPUT_SIZES = np.array([0.1, 0.2])
MAX_ERRORS = np.array([8.0, 120.0])  # kt and ft: a larger step of a target is flown at a steady rate


@cache
def build_design_model():
    """Return A and B of the longitudinal motion at the typical cruise, with the two integrals added."""
    model = linearize(aircraft=AIRCRAFT, margins=False)
    rows = [model.states.index(name) for name in MEASURED_STATES + LAG_STATES]
    columns = [model.inputs.index(name) for name in INPUTS]
    a = np.pad(model.a[np.ix_(rows, rows)], (0, 2))
    a[-2:, :2] = np.eye(2)
    return a, np.pad(model.b[np.ix_(rows, columns)], ((0, 2), (0, 0)))


class LQR(Controller):
    """Holds speed and altitude. A change of a weight, as by a schedule, redesigns the gains in flight."""

    name = "lqr"
    inputs = ("speed_kt", "altitude_ft")
    outputs = INPUTS
    speed_weight = parameter(1.0, 0.05, 20.0, "cost of the speed error and its integral")
    altitude_weight = parameter(1.0, 0.05, 20.0, "cost of the altitude error and its integral")
    motion_weight = parameter(1.0, 0.05, 20.0, "cost of vertical speed, pitch and pitch rate")
    throttle_weight = parameter(1.0, 0.05, 20.0, "cost of throttle, relative to elevator")

    def reset(self, state, signals):
        self.a, self.b = build_design_model()
        self.initial_commands = np.array([signals.elevator, signals.throttle])
        self.initial_pitch_deg = state.pitch_deg
        self.trim = self.initial_commands.copy()  # it integrates, so new gains do not rescale its history
        self.lags = np.zeros(2)  # the actuator and the engine are not measured, so they are simulated
        self.weights = self.gains = None

    def design_gains(self, weights):
        """Return the state-feedback matrix."""
        speed, altitude, motion, throttle = weights
        q = np.diag([speed, altitude, motion, motion, motion, 0.0, 0.0, speed, altitude] / STATE_SIZES**2)
        r = np.diag([1.0, throttle] / INPUT_SIZES**2)
        return np.linalg.solve(r, self.b.T @ solve_continuous_are(self.a, self.b, q, r))

    def step(self, state, signals, dt_s):
        errors = np.array([state.ias_kt - signals.speed_kt, state.altitude_ft - signals.altitude_ft])
        limited_errors = errors.clip(-MAX_ERRORS, MAX_ERRORS)
        motion = [state.vertical_speed_fpm, state.pitch_deg - self.initial_pitch_deg, state.pitch_rate_dps]
        commands = np.array([signals.elevator, signals.throttle])  # as limited on the last tick
        self.lags += (commands - self.initial_commands - self.lags) * -np.expm1(
            -self.b[5:7].diagonal() * dt_s
        )
        x = np.concatenate([limited_errors, motion, self.lags])

        weights = (self.speed_weight, self.altitude_weight, self.motion_weight, self.throttle_weight)
        if weights != self.weights:
            previous_gains, self.gains, self.weights = self.gains, self.design_gains(weights), weights
            if previous_gains is not None:  # bumpless
                self.trim += (self.gains - previous_gains)[:, :-2] @ x

        elevator, throttle = self.trim - self.gains[:, :-2] @ x
        signals.elevator = elevator
        signals.throttle = clamp(throttle, signals.throttle_min, signals.throttle_max)
        # Anti-windup: a limited error is not integrated, and the trim sheds the excess over a throttle limit.
        self.trim -= self.gains[:, -2:] @ (errors * (errors == limited_errors)) * dt_s
        self.trim[1] += signals.throttle - throttle
