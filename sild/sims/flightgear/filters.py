"""Two low-pass filters that the link runs on simulator time."""

from math import isnan, nan

from sild.flight.atmosphere import ZERO_CELSIUS_K, compute_standard_temperature_k
from sild.flight.state import State


class VerticalSpeedFilter:
    """Converts FlightGear's vertical speed to the rate of pressure altitude.

    FlightGear 2020 measures climb from the Earth's center and altitude from the ellipsoid, so level flight
    to the south reads 150 ft/min. The bias is estimated from the change of true altitude, and is therefore
    zero on a version that does not have it.
    """

    _TIME_CONSTANT_S = 1.0
    _MAX_BIAS_FPM = 400.0  # a larger difference is a jump in altitude

    def __init__(self) -> None:
        self._previous = State()
        self._bias_fpm = 0.0
        self._window_s = 0.0

    def update(self, state: State) -> float:
        """Return the corrected vertical speed for `state`."""
        previous, self._previous = self._previous, state
        dt_s = state.time_s - previous.time_s
        if 0.0 < dt_s <= self._TIME_CONSTANT_S:
            climb_fpm = 60.0 * (state.true_altitude_ft - previous.true_altitude_ft) / dt_s
            bias_fpm = 0.5 * (state.vertical_speed_fpm + previous.vertical_speed_fpm) - climb_fpm
            if abs(bias_fpm) < self._MAX_BIAS_FPM:
                self._window_s = min(self._window_s + dt_s, self._TIME_CONSTANT_S)
                self._bias_fpm += (bias_fpm - self._bias_fpm) * dt_s / self._window_s
        true_climb_fpm = state.vertical_speed_fpm - self._bias_fpm
        temperature_k = state.temperature_c + ZERO_CELSIUS_K
        if not temperature_k > 100.0:
            return true_climb_fpm
        # Pressure levels are further apart in warm air.
        return true_climb_fpm * compute_standard_temperature_k(state.altitude_ft) / temperature_k


class ReleaseElevatorFilter:
    """The average elevator of recent straight flight, which is where a release leaves the elevator."""

    _TIME_CONSTANT_S = 10.0
    _MAX_ROLL_DEG = 5.0
    _MAX_PITCH_RATE_DPS = 0.5

    def __init__(self) -> None:
        self._time_s = nan
        self._elevator = 0.0

    def update(self, state: State, elevator: float) -> float:
        """Add the command `elevator` if `state` is straight flight, and return the average."""
        if abs(state.roll_deg) < self._MAX_ROLL_DEG and abs(state.pitch_rate_dps) < self._MAX_PITCH_RATE_DPS:
            dt_s = state.time_s - self._time_s
            if isnan(dt_s):
                self._elevator = elevator
            elif dt_s > 0.0:
                self._elevator += (elevator - self._elevator) * dt_s / (dt_s + self._TIME_CONSTANT_S)
        self._time_s = state.time_s
        return self._elevator
