"""A stand-in for a simulator's own autopilot. It shares no control law with sild's."""

from math import degrees, isnan, nan, radians, sin

from sild.flight.axes import AXIS_NAMES, Axes
from sild.flight.state import Commands, State
from sild.flight.units import FPS_PER_KT, GRAVITY_MPS2, MPS_PER_KT, clamp, wrap_180

_MAX_BANK_DEG = 20.0
_BANK_PER_HEADING_DEG = 2.0
_AILERON_PER_DEG = 0.03
_AILERON_PER_DPS = 0.015
_RUDDER_PER_DPS = 0.05

_MAX_VERTICAL_SPEED_FPM = 500.0
_VERTICAL_SPEED_FPM_PER_FT = 4.0
_ELEVATOR_PER_PATH_DEG = 0.04
_ELEVATOR_PER_PATH_DEG_S = 0.008
_ELEVATOR_PER_DPS = 0.08

_THROTTLE_PER_KT = 0.05
_THROTTLE_PER_KT_S = 0.002


class StandInAutopilot:
    """Speed, altitude and heading holds. Assign a setpoint to engage its axis, and NaN to disengage it."""

    def __init__(self) -> None:
        self.disengage()

    def disengage(self) -> None:
        """Disengage all three holds."""
        self.speed_kt = nan
        self.altitude_ft = nan  # pressure altitude
        self.heading_deg = nan  # true
        self._throttle_integral = self._elevator_integral = nan

    def get_engaged_axes(self) -> Axes:
        """Return the axes that have a setpoint."""
        setpoints = self.speed_kt, self.altitude_ft, self.heading_deg
        return frozenset(axis for axis, value in zip(AXIS_NAMES, setpoints, strict=True) if not isnan(value))

    def step(self, state: State, inputs: Commands, dt_s: float) -> Commands:
        """Return `inputs` with the controls of the engaged axes replaced. `dt_s` is simulator time."""
        if isnan(self.speed_kt):
            self._throttle_integral = nan
        else:
            inputs = inputs._replace(throttle=self._hold_speed(state, dt_s))
        if isnan(self.altitude_ft):
            self._elevator_integral = nan
        else:
            inputs = inputs._replace(elevator=self._hold_altitude(state, dt_s))
        if not isnan(self.heading_deg):
            aileron, rudder = compute_heading_hold(state, self.heading_deg)
            inputs = inputs._replace(aileron=aileron, rudder=rudder)
        return inputs

    def _hold_speed(self, state: State, dt_s: float) -> float:
        if isnan(self._throttle_integral):
            self._throttle_integral = state.throttle
        error_kt = self.speed_kt - state.ias_kt
        integral = self._throttle_integral + _THROTTLE_PER_KT_S * error_kt * dt_s
        self._throttle_integral = clamp(integral, 0.0, 1.0)
        return clamp(self._throttle_integral + _THROTTLE_PER_KT * error_kt, 0.0, 1.0)

    def _hold_altitude(self, state: State, dt_s: float) -> float:
        if isnan(self._elevator_integral):
            self._elevator_integral = state.elevator
        target_fpm = _VERTICAL_SPEED_FPM_PER_FT * (self.altitude_ft - state.altitude_ft)
        target_fpm = clamp(target_fpm, -_MAX_VERTICAL_SPEED_FPM, _MAX_VERTICAL_SPEED_FPM)
        tas_fpm = max(state.tas_kt, 1.0) * FPS_PER_KT * 60.0
        path_error_deg = degrees((target_fpm - state.vertical_speed_fpm) / tas_fpm)
        integral = self._elevator_integral + _ELEVATOR_PER_PATH_DEG_S * path_error_deg * dt_s
        self._elevator_integral = clamp(integral, -1.0, 1.0)
        elevator = self._elevator_integral + _ELEVATOR_PER_PATH_DEG * path_error_deg
        return clamp(elevator - _ELEVATOR_PER_DPS * state.pitch_rate_dps, -1.0, 1.0)


def compute_heading_hold(state: State, heading_deg: float) -> tuple[float, float]:
    """Return the aileron and rudder for a coordinated turn to the true heading `heading_deg`."""
    bank_deg = _BANK_PER_HEADING_DEG * wrap_180(heading_deg - state.heading_deg)
    bank_deg = clamp(bank_deg, -_MAX_BANK_DEG, _MAX_BANK_DEG)
    aileron = _AILERON_PER_DEG * (bank_deg - state.roll_deg) - _AILERON_PER_DPS * state.roll_rate_dps
    tas_mps = max(state.tas_kt, 1.0) * MPS_PER_KT
    coordinated_yaw_dps = degrees(GRAVITY_MPS2 * sin(radians(state.roll_deg)) / tas_mps)
    rudder = _RUDDER_PER_DPS * (coordinated_yaw_dps - state.yaw_rate_dps)
    return clamp(aileron, -1.0, 1.0), clamp(rudder, -1.0, 1.0)
