from math import sqrt

from sild import Controller, Signals, State, clamp, parameter

_CAPTURE_FPM_PER_S = 100.0  # 0.05 g
_MAX_LINEAR_FPM = 2000.0


class AltitudeHold(Controller):
    """Commands a vertical speed in proportion to the altitude error, plus the rate of a path."""

    name = "altitude-hold"
    inputs = ("altitude_ft",)
    outputs = ("vertical_speed_fpm",)
    uses_profile = True
    climb_fpm_per_ft: float = parameter(6.0, 0.0, 60.0, "vertical speed per foot of error")

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        error_ft = signals.altitude_ft - state.altitude_ft
        rate_fpm = signals.bandwidth_scale * self.climb_fpm_per_ft * error_ft
        if abs(rate_fpm) > _MAX_LINEAR_FPM:
            # A fast climb or descent must start to level off earlier.
            max_fpm = max(sqrt(120.0 * _CAPTURE_FPM_PER_S * abs(error_ft)), _MAX_LINEAR_FPM)
            rate_fpm = clamp(rate_fpm, -max_fpm, max_fpm)
        signals.vertical_speed_fpm = rate_fpm + signals.altitude_rate_fpm
