"""The built-in controllers, linearized about level flight and closed around a `LinearModel`."""

from dataclasses import dataclass, replace
from math import degrees

import numpy as np

from sild.control.fallback import GUST_FILTER_S
from sild.control.pid import DERIVATIVE_FILTER_S
from sild.flight.aircraft import Loops
from sild.flight.kinematics import TURN_RATE_DPS_KT
from sild.flight.units import FPS_PER_KT, clamp
from sild.studies.linearization.linear_model import LinearModel, Matrix
from sild.studies.linearization.margins import ClosedLoop

# Each loop is named after the signal at which it is broken.
LONGITUDINAL_LOOPS = ("throttle", "elevator", "pitch_deg", "vertical_speed_fpm")
LATERAL_LOOPS = ("aileron", "rudder", "bank_deg")

STEP_S = 0.02  # the daemon's default tick
DESIGN_DELAY_S = 0.06


@dataclass(frozen=True)
class OperatingPoint:
    """The scales are those of `Signals` at this speed and delay. The delay is rounded to whole steps.

    If sild does not fly pitch, `longitudinal` has no elevator. If it does not fly roll, `lateral` is None.
    """

    longitudinal: LinearModel
    lateral: LinearModel | None
    tas_kt: float
    delay_s: float
    gain_scale: float = 1.0
    bandwidth_scale: float = 1.0


def compute_gain_scale(cruise_speed_kt: float, ias_kt: float) -> float:
    """Return the autopilot's factor on the surface gains at `ias_kt`, with no delay."""
    return clamp((cruise_speed_kt / ias_kt) ** 2, 0.3, 2.0)


def scale_for_delay(point: OperatingPoint, delay_s: float) -> OperatingPoint:
    """Return a point that has no delay with `delay_s`, and with the scales that the autopilot then uses."""
    lag_s = delay_s + point.longitudinal.step_s
    return replace(
        point,
        delay_s=delay_s,
        gain_scale=point.gain_scale * min(0.06 / lag_s, 1.0) ** 0.7,
        bandwidth_scale=min(0.2 / lag_s, 1.0) ** 1.5,
    )


class _SystemBuilder:
    """A signal is a row of coefficients on the loops' test inputs, then on the states."""

    _MAX_CONTROLLER_STATES = 5

    def __init__(self, model: LinearModel, loops: tuple[str, ...], delay_s: float) -> None:
        self._model, self._loops = model, loops
        self._delay_steps = round(delay_s / model.step_s)
        self._size = len(loops) + len(model.states)
        added_count = self._MAX_CONTROLLER_STATES + self._delay_steps * len(model.inputs)
        self._basis = np.eye(self._size + added_count)
        self._next_values = np.zeros_like(self._basis)
        self._outputs: dict[str, Matrix] = {}

    def get_state(self, name: str) -> Matrix:
        row: Matrix = self._basis[len(self._loops) + self._model.states.index(name)]
        return row

    def add_state(self, pole: float, increment: Matrix) -> Matrix:
        """Return a state whose next value is `pole` times itself plus `increment`."""
        state: Matrix = self._basis[self._size]
        self._next_values[self._size] = pole * state + increment
        self._size += 1
        return state

    def add_integrator(self, gain: float, signal: Matrix) -> Matrix:
        return self.add_state(1.0, gain * self._model.step_s * signal) if gain else 0.0 * signal

    def add_lag(self, time_constant_s: float, signal: Matrix) -> Matrix:
        weight = self._model.step_s / (time_constant_s + self._model.step_s)
        return (1.0 - weight) * self.add_state(1.0 - weight, weight * signal) + weight * signal

    def add_loop(self, name: str, signal: Matrix) -> Matrix:
        """Return `signal` plus the loop's test input."""
        self._outputs[name] = signal + self._basis[self._loops.index(name)]
        return self._outputs[name]

    def build_system(self) -> ClosedLoop:
        model, loop_count = self._model, len(self._loops)
        commands = [self._outputs[name] for name in model.inputs]
        for _ in range(self._delay_steps):
            commands = [self.add_state(0.0, command) for command in commands]
        plant = slice(loop_count, loop_count + len(model.states))
        self._next_values[plant] = model.a @ self._basis[plant] + model.b @ np.array(commands)
        inputs, states = slice(loop_count), slice(loop_count, self._size)
        rows, outputs = self._next_values[states], np.array([self._outputs[name] for name in self._loops])
        return ClosedLoop(
            rows[:, states],
            rows[:, inputs],
            outputs[:, states],
            outputs[:, inputs],
            self._loops,
            model.step_s,
        )


def close_longitudinal_loops(point: OperatingPoint, gains: Loops) -> ClosedLoop:
    """Connect the speed PID, `altitude-hold`, `vertical-speed-hold` and `pitch-hold`."""
    has_elevator = "elevator" in point.longitudinal.inputs
    loops = LONGITUDINAL_LOOPS if has_elevator else ("throttle",)
    builder = _SystemBuilder(point.longitudinal, loops, point.delay_s)
    speed_error = -builder.add_lag(GUST_FILTER_S, builder.get_state("ias_kt"))
    throttle = gains.speed_kp * speed_error + builder.add_integrator(gains.speed_ki, speed_error)
    if gains.speed_kd:
        rate = (speed_error - builder.add_lag(DERIVATIVE_FILTER_S, speed_error)) / DERIVATIVE_FILTER_S
        throttle += gains.speed_kd * rate
    builder.add_loop("throttle", throttle)
    if not has_elevator:
        return builder.build_system()

    climb = -point.bandwidth_scale * gains.climb_fpm_per_ft * builder.get_state("altitude_ft")
    climb = builder.add_loop("vertical_speed_fpm", climb)
    path_deg_per_fpm = degrees(1.0 / (60.0 * FPS_PER_KT * point.tas_kt))
    path_error = path_deg_per_fpm * (climb - builder.get_state("vertical_speed_fpm"))
    pitch = path_deg_per_fpm * climb + gains.pitch_deg_per_path_deg * path_error
    pitch += builder.add_integrator(point.bandwidth_scale * gains.pitch_dps_per_path_deg, path_error)

    pitch_error = builder.add_loop("pitch_deg", pitch) - builder.get_state("pitch_deg")
    elevator = gains.elevator_per_deg * pitch_error
    elevator += builder.add_integrator(gains.elevator_per_deg_s, pitch_error)
    elevator -= gains.elevator_per_dps * builder.get_state("pitch_rate_dps")
    builder.add_loop("elevator", point.gain_scale * elevator)
    return builder.build_system()


def close_lateral_loops(point: OperatingPoint, gains: Loops) -> ClosedLoop:
    """Connect `heading-hold`, `roll-hold` and `yaw-damper`."""
    assert point.lateral is not None
    builder = _SystemBuilder(point.lateral, LATERAL_LOOPS, point.delay_s)
    turn_dps_per_deg = TURN_RATE_DPS_KT / point.tas_kt / degrees(1.0)
    roll = builder.get_state("roll_deg")
    bank = -builder.get_state("heading_deg") / (gains.heading_time_constant_s * turn_dps_per_deg)
    bank_error = builder.add_loop("bank_deg", bank) - roll
    aileron = gains.aileron_per_deg * bank_error + builder.add_integrator(gains.aileron_per_deg_s, bank_error)
    aileron -= gains.aileron_per_dps * builder.get_state("roll_rate_dps")
    builder.add_loop("aileron", point.gain_scale * aileron)
    yaw_rate_error = turn_dps_per_deg * roll - builder.get_state("yaw_rate_dps")
    builder.add_loop("rudder", point.gain_scale * gains.rudder_per_dps * yaw_rate_error)
    return builder.build_system()
