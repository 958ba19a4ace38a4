"""Acquiring axes from the link, holding them under the watchdog, and releasing them."""

from collections.abc import Callable
from math import inf

from sild.control.signals import measure_signal
from sild.flight.axes import COMMAND_AXES, NO_AXES, Axes
from sild.flight.state import Commands, State
from sild.runtime.watchdog import HEARTBEAT_PERIOD_S, WATCHDOG_TIMEOUT_S, HeartbeatSink
from sild.sims.link import Link

ENGAGE_TIMEOUT_S = 3.0

_REQUIRED_COMMANDS = ("throttle", "elevator", "aileron", "rudder")
_STALL_MARGIN_S = 0.02


def _measure_controls(state: State, axes: Axes) -> dict[str, float]:
    return {name: measure_signal(name, state) for name in _REQUIRED_COMMANDS if COMMAND_AXES[name] in axes}


class Engagement:
    """An axis is `pending` from its request until the simulator confirms it or the request is refused."""

    def __init__(
        self, link: Link, watchdog: HeartbeatSink | None, before_send: Callable[[], None] | None
    ) -> None:
        self._link, self._watchdog, self._before_send = link, watchdog, before_send
        self.pending_axes = NO_AXES
        self.acquired_axes = NO_AXES  # the engaged ones, and the pending ones that the link already holds
        self.deadline_s = inf
        self._commands = Commands(0.0, 0.0, 0.0, 0.0)
        self._held_controls: dict[str, float] = {}  # of the axes that are acquired but still pending
        self._heartbeat_s = -inf
        self.heartbeat_due_s = inf  # while a watchdog is armed

    def request_axes(self, axes: Axes, now_s: float) -> None:
        """Make `axes` pending for up to ENGAGE_TIMEOUT_S."""
        if not axes <= self.pending_axes:
            self.deadline_s = now_s + ENGAGE_TIMEOUT_S
        self.pending_axes |= axes

    def acquire_axes(self, axes: Axes, state: State, now_s: float) -> None:
        """Take `axes` from the pilot, with the controls where they are in `state`."""
        self._held_controls |= _measure_controls(state, axes)
        self._commands = self._commands._replace(**self._held_controls)
        self.acquired_axes |= axes
        self._link.acquire_controls(axes, self._commands, now_s)
        self.send_heartbeat(now_s)

    def confirm_axes(self, axes: Axes) -> None:
        """End the wait for `axes`."""
        self.pending_axes -= axes
        self._held_controls = {
            name: x for name, x in self._held_controls.items() if COMMAND_AXES[name] not in axes
        }

    def release_axes(self, axes: Axes, now_s: float, disarms_watchdog: bool = True) -> None:
        """An armed watchdog repeats the release when this process ends."""
        self.confirm_axes(axes)
        if released := axes & self.acquired_axes:
            if "thrust" in released and self._commands.speedbrake > 0.0:  # nobody else knows that it is out
                self._link.send_commands(self._commands._replace(speedbrake=0.0), now_s)
            self.acquired_axes -= released
            self._link.release_controls(released)
            cleared = {
                name: Commands._field_defaults[name]
                for name, axis in (("speedbrake", "thrust"), ("heading_bug_deg", "roll"))
                if axis in released
            }
            self._commands = self._commands._replace(**cleared)
            if disarms_watchdog:
                self.send_heartbeat(now_s)
            else:
                self.heartbeat_due_s = inf

    def send_commands(self, commands: Commands | None, now_s: float) -> None:
        """With None, repeat the last commands."""
        if commands is not None:
            self._commands = commands._replace(**self._held_controls) if self._held_controls else commands
        if self._before_send:
            self._before_send()
        self._link.send_commands(self._commands, now_s)

    def get_stall_duration_s(self, now_s: float) -> float:
        """Return the time since the last heartbeat if the watchdog may have acted on it, and otherwise 0."""
        silent_s = now_s - self._heartbeat_s
        return silent_s if silent_s > WATCHDOG_TIMEOUT_S - _STALL_MARGIN_S else 0.0

    def send_heartbeat(self, now_s: float) -> None:
        """Call it once `heartbeat_due_s` has passed. With no axis acquired, it disarms the watchdog."""
        self._heartbeat_s = now_s
        if self._watchdog:
            self.heartbeat_due_s = now_s + HEARTBEAT_PERIOD_S if self.acquired_axes else inf
            self._watchdog.send_heartbeat(self._link.get_emergency_release() if self.acquired_axes else None)
