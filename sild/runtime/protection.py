"""Deciding when the aircraft has left the envelope, and when it has been recovered."""

from collections import deque
from math import inf

from structlog.typing import FilteringBoundLogger

from sild.control.envelope import Envelope, Exceedance
from sild.control.estimators import TurbulenceEstimator
from sild.flight.axes import NO_AXES, Axes, sort_axes
from sild.flight.state import State

RECOVERY_TIMEOUT_S = 120.0

_ROLL_AXIS: Axes = frozenset({"roll"})
_SETTLE_S = 3.0
_SETTLED_CLIMB_FACTOR = 1.2  # of the profile's max_hold_climb_fpm
_SETTLED_PITCH_RATE_DPS = 2.0
_MAX_EXCEEDANCE_COUNT = 3
_EXCEEDANCE_WINDOW_S = 300.0


class RecoverySupervisor:
    """The recovery controllers fly `recovery_axes`, from an exceedance until the aircraft settles."""

    def __init__(self, envelope: Envelope, log: FilteringBoundLogger) -> None:
        self._envelope, self._log = envelope, log
        self.exceedance: Exceedance | None = None  # the one that began the present recovery
        self.recovery_axes = NO_AXES
        self.turbulence = TurbulenceEstimator()
        self._elapsed_s = self._settled_s = self._recovery_s = 0.0
        self._exceedance_times_s: deque[float] = deque(maxlen=_MAX_EXCEEDANCE_COUNT)

    @property
    def is_recurring(self) -> bool:
        """Whether the present exceedance is the third in five minutes."""
        times_s = self._exceedance_times_s
        return len(times_s) == _MAX_EXCEEDANCE_COUNT and times_s[-1] - times_s[0] < _EXCEEDANCE_WINDOW_S

    def reset(self) -> None:
        """Forget the present recovery and the earlier ones."""
        self.exceedance, self.recovery_axes = None, NO_AXES
        self.turbulence = TurbulenceEstimator()
        self.forget_exceedances()

    def forget_exceedances(self) -> None:
        """Start counting towards `is_recurring` again."""
        self._exceedance_times_s.clear()

    def update(self, state: State, filtered_ias_kt: float, axes: Axes, dt_s: float) -> None:
        """`axes` are the engaged ones, and `dt_s` is the time since the last call."""
        self._elapsed_s += dt_s
        self.turbulence.update(state, dt_s)
        exceedance = self._envelope.find_exceedance(state, filtered_ias_kt, self.turbulence.rms_kt, axes)
        if exceedance is not None:
            self._settled_s = 0.0
            if self.exceedance is None:
                self.exceedance, self._recovery_s = exceedance, 0.0
                self._exceedance_times_s.append(self._elapsed_s)
                self._log.warning("envelope_exceeded", **exceedance._asdict(), axes=sort_axes(axes))
        if self.exceedance is None:
            return
        # An excess of bank alone is no reason to leave the altitude.
        is_bank_only = exceedance is None or exceedance.quantity == "roll_deg"
        self.recovery_axes = (self.recovery_axes | (_ROLL_AXIS if is_bank_only else axes)) & axes
        if exceedance is None:
            self._settled_s = self._settled_s + dt_s if self._is_settled(state, axes) else 0.0
        if "pitch" in axes and self._recovery_s < RECOVERY_TIMEOUT_S <= self._recovery_s + dt_s:
            self._log.error(
                "recovery_failed",
                reason=f"{self.exceedance.quantity} was not recovered in {RECOVERY_TIMEOUT_S:g} s",
            )
        self._recovery_s += dt_s
        if self._settled_s >= _SETTLE_S:
            self.exceedance, self.recovery_axes = None, NO_AXES
            self._log.info("envelope_recovered", duration_s=self._recovery_s)

    def _is_settled(self, state: State, axes: Axes) -> bool:
        limits = self._envelope.limits
        if "roll" in self.recovery_axes and abs(state.roll_deg) > limits.max_bank_deg:
            return False
        # With thrust released, holding the speed can take any vertical speed.
        is_holding_speed = "thrust" not in axes and self.exceedance and self.exceedance.quantity == "ias_kt"
        max_climb_fpm = inf if is_holding_speed else _SETTLED_CLIMB_FACTOR * limits.max_hold_climb_fpm
        return "pitch" not in self.recovery_axes or (
            abs(state.vertical_speed_fpm) < max_climb_fpm
            and abs(state.pitch_rate_dps) < _SETTLED_PITCH_RATE_DPS
        )
