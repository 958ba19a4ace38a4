"""The throttle and the speedbrake through a change of level or along a descent path."""

from math import nan, sqrt

from sild.control.signals import Signals
from sild.control.speed_on_pitch import SpeedOnPitch
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio
from sild.flight.kinematics import compute_height_per_knot_ft
from sild.flight.state import State
from sild.flight.units import clamp

SPEED_FILTER_S = 1.5

_MIN_LEVEL_CHANGE_FT = 600.0
_CAPTURE_FT = 50.0
_SETTLE_S = 25.0
_INTEGRAL_TIME_S = 25.0
_THROTTLE_PER_FPM = 0.0003  # at the cruise altitude
_ACCELERATION_FILTER_S = 2.0
_SPEEDBRAKE_DEADBAND = 0.2  # in units of throttle below idle, as is the next
_SPEEDBRAKE_RANGE = 0.5
_PATH_SPEED_TOLERANCE_KT = 3.0  # of overspeed, before a path yields to the speed


class ThrustMode:
    """A speed law is tuned for cruise, and would lose or gain 10 kt over a change of level.

    So from the start of one until the altitude is captured, this sets the throttle, from the commanded energy
    rate and a PI on the speed. At full throttle or idle, `speed_on_pitch` holds the speed instead. On a
    descent path, a demand below idle first extends the speedbrake.
    """

    def __init__(self, aircraft: Aircraft, speed_on_pitch: SpeedOnPitch) -> None:
        self._speed_on_pitch = speed_on_pitch
        self._cruise_gain = aircraft.loops.speed_kp
        self._cruise_pressure = compute_pressure_ratio(aircraft.cruise.altitude_ft)
        self.reset()

    def reset(self) -> None:
        """Return the throttle to the speed law."""
        self.is_active = False
        self.throttle = self.speedbrake = 0.0
        self._integral = self._settled_s = self._acceleration_kt_per_s = 0.0
        self._last_setpoint_kt = nan

    def update(
        self,
        state: State,
        signals: Signals,
        speed_error_kt: float,
        dt_s: float,
        *,
        may_start: bool,
        max_speedbrake: float | None,
    ) -> None:
        """`speed_error_kt` is the setpoint minus the filtered IAS. `max_speedbrake` is None off a path."""
        speed_on_pitch, is_on_path = self._speed_on_pitch, max_speedbrake is not None
        ft_per_kt = compute_height_per_knot_ft(state.ias_kt, state.tas_kt, state.mach)
        acceleration_fpm = 60.0 * ft_per_kt * self._update_acceleration(signals.speed_kt, dt_s)
        speed_error_kt -= SPEED_FILTER_S * self._acceleration_kt_per_s  # the filtered airspeed lags a ramp
        altitude_error_ft = abs(signals.altitude_ft - state.altitude_ft)
        # Thrust per unit of throttle grows as the air gets denser.
        scale = min(sqrt(self._cruise_pressure / compute_pressure_ratio(state.altitude_ft)), 1.0)
        correction = scale * self._cruise_gain * speed_error_kt
        demand = correction + scale * _THROTTLE_PER_FPM * (signals.vertical_speed_fpm + acceleration_fpm)
        # After a small change at a throttle stop, the speed law's integral would take minutes to unwind.
        is_needed = is_on_path or altitude_error_ft > _MIN_LEVEL_CHANGE_FT or speed_on_pitch.is_active
        if not self.is_active and may_start and is_needed:
            self.is_active, self._integral = True, signals.throttle - demand
        if self.is_active:
            self._update_controls(demand, correction * dt_s / _INTEGRAL_TIME_S, max_speedbrake or 0.0)
            self._settled_s = 0.0 if is_on_path or altitude_error_ft > _CAPTURE_FT else self._settled_s + dt_s
            if self._settled_s >= _SETTLE_S or not may_start:
                self.reset()
        else:
            speed_on_pitch.arm_on_saturation(signals.throttle, dt_s)
        if is_on_path and speed_on_pitch.direction < 0:
            speed_error_kt += _PATH_SPEED_TOLERANCE_KT
        speed_on_pitch.set_speed_error(speed_error_kt * ft_per_kt, acceleration_fpm)

    def _update_acceleration(self, setpoint_kt: float, dt_s: float) -> float:
        change_kt = setpoint_kt - self._last_setpoint_kt
        if abs(change_kt) < 3.0 * dt_s:  # neither the first sample nor a step
            lag_kt = change_kt - self._acceleration_kt_per_s * dt_s
            self._acceleration_kt_per_s += lag_kt / (_ACCELERATION_FILTER_S + dt_s)
        self._last_setpoint_kt = setpoint_kt
        return self._acceleration_kt_per_s

    def _update_controls(self, demand: float, integral_change: float, max_speedbrake: float) -> None:
        speed_on_pitch = self._speed_on_pitch
        min_effort = -_SPEEDBRAKE_DEADBAND - _SPEEDBRAKE_RANGE * max_speedbrake if max_speedbrake else 0.0
        if speed_on_pitch.is_active:
            effort = 1.0 if speed_on_pitch.direction > 0 else min_effort
        else:
            effort = clamp(self._integral + integral_change + demand, min_effort, 1.0)
            speed_on_pitch.is_armed = effort in (min_effort, 1.0)
            speed_on_pitch.direction = 1.0 if effort > 0.5 else -1.0
        self._integral = effort - demand
        self.throttle = max(effort, 0.0)
        self.speedbrake = clamp((-effort - _SPEEDBRAKE_DEADBAND) / _SPEEDBRAKE_RANGE, 0.0, 1.0)
