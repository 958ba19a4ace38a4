"""Holding the speed with the climb rate while the throttle is at a stop, as a flight-level change does."""

from sild.flight.units import clamp

MIN_DEMAND_FPM = 600.0  # a smaller demand is altitude holding, which keeps its priority

_ARM_AFTER_S = 10.0  # of a speed law's saturation
_SATURATION_TOLERANCE = 0.01
_TIME_CONSTANT_S = 12.0
_INTEGRAL_TIME_S = 35.0


class SpeedOnPitch:
    """While active, the throttle stays at its stop and a PI on the speed error limits the climb or descent.

    Without it, a climb that the engines cannot sustain would be paid for with airspeed.
    """

    def __init__(self, max_climb_fpm: float) -> None:
        self._max_climb_fpm = max_climb_fpm
        self.reset()

    def reset(self) -> None:
        """Return to holding the speed with the throttle."""
        self.is_armed = self.is_active = False
        self.direction = 0.0  # 1 at full throttle and -1 at idle
        self._saturated_s = self._error_fpm = self._acceleration_fpm = self._sustainable_fpm = 0.0

    def arm_on_saturation(self, throttle: float, dt_s: float) -> None:
        """Arm once a speed law has kept `throttle` at a stop for 10 s."""
        if not self.is_active:
            direction = 1.0 if throttle > 0.5 else -1.0
            is_saturated = not _SATURATION_TOLERANCE < throttle < 1.0 - _SATURATION_TOLERANCE
            self._saturated_s = (
                self._saturated_s + dt_s if is_saturated and direction == self.direction else 0.0
            )
            self.direction = direction
            self.is_armed = self._saturated_s >= _ARM_AFTER_S

    def set_speed_error(self, error_ft: float, acceleration_fpm: float) -> None:
        """Both are in height of equal energy: the setpoint minus the airspeed, and the setpoint's rate."""
        self._error_fpm = self.direction * error_ft * 60.0 / _TIME_CONSTANT_S
        self._acceleration_fpm = self.direction * acceleration_fpm

    def limit_climb_fpm(self, demand_fpm: float, last_fpm: float, dt_s: float) -> float:
        """Return `demand_fpm`, or the smaller rate that holds the speed. Call it only while armed."""
        direction, error_fpm = self.direction, self._error_fpm
        rate_fpm = demand_fpm * direction
        if not self.is_active:
            if rate_fpm < MIN_DEMAND_FPM or error_fpm <= 0.0:
                return demand_fpm
            self.is_active = True
            self._sustainable_fpm = last_fpm * direction + max(self._acceleration_fpm, 0.0)
        limit_fpm = self._sustainable_fpm - self._acceleration_fpm - error_fpm
        if limit_fpm >= min(rate_fpm, self._max_climb_fpm):
            self.reset()
            return demand_fpm
        if limit_fpm > 0.0:
            self._sustainable_fpm -= error_fpm * dt_s / _INTEGRAL_TIME_S
        return clamp(limit_fpm, 0.0, self._max_climb_fpm) * direction
