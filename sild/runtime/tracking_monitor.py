"""Detecting a user's controller that does not hold its target, or that never runs."""

from math import inf

from sild.flight.axes import Axis
from sild.flight.units import wrap_180
from sild.runtime.control_loop import ControlLoop
from sild.runtime.observer import TickRecord

_TIMEOUT_S = 90.0
_MIN_PROGRESS = 0.2  # of the tolerance
_TOLERANCES: dict[Axis, tuple[str, float]] = {
    "thrust": ("ias_kt", 10.0),
    "pitch": ("altitude_ft", 300.0),
    "roll": ("heading_deg", 15.0),
}


class TrackingMonitor:
    """Each condition is reported once, and again only after it has cleared."""

    def __init__(self, loop: ControlLoop) -> None:
        self._loop = loop
        self._min_errors: dict[Axis, tuple[float, float]] = {}  # the smallest error, and its time
        self._reported_axes: set[Axis] = set()
        self._unused_names: set[str] = set()

    def reset_errors(self) -> None:
        """Start timing again, after a change of target or controller."""
        self._min_errors.clear()

    def update(self, record: TickRecord) -> None:
        """Take one sample."""
        cascade, state = self._loop.autopilot.cascade, record.state
        errors: dict[Axis, float] = {
            "thrust": state.ias_kt - record.target_speed_kt,
            "pitch": state.altitude_ft - record.target_altitude_ft,
            "roll": wrap_180(state.heading_deg - record.target_heading_deg),
        }
        infos = [host.info for host in cascade.wiring.hosts if not host.info.is_shipped]
        for axis, error in errors.items():
            is_monitored = any(axis in info.required_axes for info in infos)
            self._check_error(axis, error if is_monitored else 0.0, state.time_s)
        if not self._loop.autopilot.supervisor.recovery_axes:
            self._check_unused(record)

    def _check_error(self, axis: Axis, error: float, time_s: float) -> None:
        quantity, tolerance = _TOLERANCES[axis]
        min_error, since_s = self._min_errors.get(axis, (inf, time_s))
        if not abs(error) > tolerance:
            self._min_errors.pop(axis, None)
            self._reported_axes.discard(axis)
        elif abs(error) < min_error - _MIN_PROGRESS * tolerance:
            self._min_errors[axis] = abs(error), time_s
        elif time_s - since_s >= _TIMEOUT_S and axis not in self._reported_axes:
            self._reported_axes.add(axis)
            self._loop.log.warning("target_not_held", axis=axis, quantity=quantity, error=error)

    def _check_unused(self, record: TickRecord) -> None:
        cascade = self._loop.autopilot.cascade
        unused_names = {
            host.info.name
            for slot, host in cascade.selection.selected.items()
            if not (host.info.is_shipped or host in cascade.wiring.hosts or slot in cascade.setups.pending)
            and host.info.required_axes <= record.axes
        }
        for name in sorted(unused_names - self._unused_names):
            self._loop.log.warning(
                "controller_unused", controller=name, detail="no active controller reads its outputs"
            )
        self._unused_names = unused_names
