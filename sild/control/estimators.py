"""Estimates that the controllers rely on, computed from the states and commands alone."""

from collections import deque
from itertools import pairwise
from math import isnan, nan, sqrt

from sild.flight.kinematics import get_energy_height_ft
from sild.flight.state import State
from sild.flight.units import clamp


class VerticalSpeedBiasEstimator:
    """A simulator's vertical speed can be biased or lag. The change of altitude is neither."""

    _FILTER_S = 10.0
    _MAX_INNOVATION_FT = 20.0

    def __init__(self, state: State) -> None:
        self.last_altitude_ft = state.altitude_ft
        self._bias_fpm = 0.0

    def update(self, state: State, dt_s: float) -> float:
        """Return what to add to `state.vertical_speed_fpm`, as estimated before this sample."""
        bias_fpm = self._bias_fpm
        predicted_rise_ft = (state.vertical_speed_fpm + bias_fpm) * dt_s / 60.0
        innovation_ft = state.altitude_ft - self.last_altitude_ft - predicted_rise_ft
        innovation_ft = clamp(innovation_ft, -self._MAX_INNOVATION_FT, self._MAX_INNOVATION_FT)
        self._bias_fpm += innovation_ft * 60.0 / (self._FILTER_S + dt_s)
        self.last_altitude_ft = state.altitude_ft
        return bias_fpm


class DelayEstimator:
    """Counts the samples from sending a surface command to seeing it in the state. The minimum is 1."""

    _HISTORY_LENGTH = 64
    _MATCH_TOLERANCE = 2e-7  # the wire may carry a float32
    _FILTER_WEIGHT = 0.3

    def __init__(self) -> None:
        self.sample_count = 1.0
        self.sent_commands: deque[float] = deque(maxlen=self._HISTORY_LENGTH)  # newest first

    def update(self, echo: float) -> None:
        """`echo` is the command in effect. One that was sent twice in a row says nothing about the delay."""
        tolerance = self._MATCH_TOLERANCE
        for age, (command, earlier) in enumerate(pairwise(self.sent_commands), 1):
            if abs(command - echo) <= tolerance:
                if abs(earlier - echo) > tolerance:
                    self.sample_count += (age - self.sample_count) * self._FILTER_WEIGHT
                return


class TurbulenceEstimator:
    """Estimates the RMS gust from the changes of the along-track wind, which no control input can cause."""

    _FILTER_S = 20.0
    _HALF_CORRELATION_TIME_S = 1.3  # of Dryden gusts at cruise speeds
    _OUTLIER_FACTOR, _MIN_OUTLIER_KT = 4.0, 3.0  # one jump of the wind is not turbulence

    def __init__(self) -> None:
        self.rms_kt = 0.0  # it stays 0 without a ground speed
        self._wind_kt = nan
        self._variance = self._averaged_s = 0.0

    def update(self, state: State, dt_s: float) -> None:
        """`dt_s` is the time since the last call."""
        previous_kt, self._wind_kt = self._wind_kt, state.tas_kt - state.ground_speed_kt
        if isnan(change_kt := abs(self._wind_kt - previous_kt)):
            return
        gust_kt = change_kt * sqrt(self._HALF_CORRELATION_TIME_S / dt_s)
        gust_kt = min(gust_kt, self._OUTLIER_FACTOR * self.rms_kt + self._MIN_OUTLIER_KT)
        self._averaged_s = min(self._averaged_s + dt_s, self._FILTER_S)
        self._variance += (gust_kt * gust_kt - self._variance) * dt_s / self._averaged_s
        self.rms_kt = sqrt(self._variance)


class EnergyRateEstimator:
    """`rate_fpm` is the vertical speed at which the present thrust would hold the true airspeed."""

    _FILTER_S = 15.0

    def __init__(self, state: State) -> None:
        self._filtered_ft = get_energy_height_ft(state)
        self.rate_fpm = 0.0

    def update(self, state: State, dt_s: float) -> None:
        """Take one sample."""
        rate_fps = (get_energy_height_ft(state) - self._filtered_ft) / (self._FILTER_S + dt_s)
        self._filtered_ft += rate_fps * dt_s
        self.rate_fpm = 60.0 * rate_fps
