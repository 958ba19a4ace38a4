"""A PID block for laws to build on."""

from sild.flight.units import clamp

DERIVATIVE_FILTER_S = 2.0


class PID:
    """u = kp e + ki ∫e dt + kd de/dt, with anti-windup and no bump at the start or when gains change.

    The derivative is taken of the measurement, through a first-order filter, so a new target gives no kick.
    `p`, `i` and `d` are the terms of the last step.
    """

    __slots__ = ("_filter_s", "_filtered", "_kd", "_kp", "_rate", "d", "i", "p")

    def __init__(self, output: float, measured: float, filter_s: float = DERIVATIVE_FILTER_S) -> None:
        self.p, self.i, self.d = 0.0, output, 0.0
        self._kp = self._kd = self._rate = 0.0
        self._filtered = measured
        self._filter_s = filter_s

    def step(
        self,
        target: float,
        measured: float,
        dt_s: float,
        kp: float,
        ki: float,
        kd: float,
        low: float = 0.0,
        high: float = 1.0,
    ) -> float:
        """Return the output, limited to the range `low` to `high`."""
        error = target - measured
        if kp != self._kp or kd != self._kd:
            # The integral absorbs what the new gains would add at once.
            self.i += (self._kp - kp) * error - (self._kd - kd) * self._rate
            self._kp, self._kd = kp, kd
        self._rate = rate = (measured - self._filtered) / (self._filter_s + dt_s)
        self._filtered += rate * dt_s
        self.p = p = kp * error
        self.d = d = -kd * rate
        if low == high:  # something else sets the output, and this will continue from it
            self.i = low - p - d
        output = p + self.i + d
        if not ((output >= high and error > 0.0) or (output <= low and error < 0.0)):
            self.i += ki * error * dt_s
        return clamp(output, low, high)
