"""Overrides X-Plane's controls axis by axis, and verifies that commands arrive."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf, isnan, nan

from sild.flight.axes import COMMAND_AXES, NO_AXES, Axes, Axis, sort_axes
from sild.flight.faults import Fault, FaultCode
from sild.flight.state import Commands
from sild.sims.udp import UdpPort
from sild.sims.xplane import protocol
from sild.sims.xplane.channel_decoder import ChannelDecoder
from sild.sims.xplane.channels import FLAPS_GROUP, LEVERS_GROUP, THROTTLE_CHANNELS, YOKE_GROUP
from sild.sims.xplane.protocol import encode_write

GROUP_RELEASES = {
    group: protocol.encode_data([(group, ())]) for group in (YOKE_GROUP, FLAPS_GROUP, LEVERS_GROUP)
}

_ACK_TIMEOUT_MESSAGE = (
    "commands are not arriving in X-Plane; turn on Settings > Network > Accept incoming connections, "
    "and check that --send is its receiving port"
)
_ACK_TIMEOUT_S = 2.0
_MAX_REPLY_DELAY_S = 0.25
ECHO_TOLERANCE = 0.05


class ControlOverride(ABC):
    """The acquired axes, from the first acquisition until the last release."""

    def __init__(self, port: UdpPort, decoder: ChannelDecoder, engine_count: int, now_s: float) -> None:
        self.axes = NO_AXES
        self.confirmed_axes = NO_AXES
        self.commands = Commands(0.0, 0.0, 0.0, 0.0)
        self._port = port
        self._decoder = decoder
        self._values = decoder.values
        self._engine_count = engine_count
        self._last_ack_s = now_s

    def add_axes(self, axes: Axes, initial: Commands) -> None:
        """Acquire `axes` at the values in `initial`. Nothing is sent before the next `write_commands`."""
        fields = {field: getattr(initial, field) for field, axis in COMMAND_AXES.items() if axis in axes}
        self.commands = self.commands._replace(**fields)
        self.axes |= axes

    def remove_axes(self, axes: Axes) -> None:
        """Stop writing `axes`. The caller sends the datagrams that `encode_release` no longer returns."""
        self.axes -= axes
        self.confirmed_axes -= axes
        if "roll" in axes:
            self.commands = self.commands._replace(heading_bug_deg=nan)

    def is_roll_delegated(self) -> bool:
        """Return whether X-Plane's autopilot steers in place of the aileron and rudder commands."""
        return "roll" in self.axes and not isnan(self.commands.heading_bug_deg)

    def _get_written_axes(self) -> Axes:
        return self.axes - {"roll"} if self.is_roll_delegated() else self.axes

    def find_faults(self, now_s: float, is_running: bool) -> list[Fault]:
        """Return the faults of the acquired axes. The timeout is suspended unless `is_running`."""
        is_confirmed = self.confirmed_axes == self.axes
        if is_confirmed:
            self._last_ack_s = max(self._last_ack_s, self._get_ack_time_s(now_s) if is_running else now_s)
        if now_s - self._last_ack_s > _ACK_TIMEOUT_S:
            return [Fault(FaultCode.COMMANDS_NOT_ACKNOWLEDGED, _ACK_TIMEOUT_MESSAGE, self.axes)]
        return []

    def get_pilot_levers(self) -> dict[str, float]:
        """Return the pilot's lever positions for the channels in which sild's commands mask them."""
        return {}

    @abstractmethod
    def write_commands(self, now_s: float) -> None:
        """Send the fields of `commands` that belong to the acquired axes."""

    @abstractmethod
    def confirm_axes(self) -> None:
        """Update `confirmed_axes` from the values read back."""

    @abstractmethod
    def encode_release(self) -> list[bytes]:
        """Return the datagrams that undo everything that is now overridden."""

    @abstractmethod
    def _get_ack_time_s(self, now_s: float) -> float:
        """Return the latest time at which the values read back show that commands arrive, or -inf."""


@dataclass(slots=True)
class _FlagStatus:
    axis: Axis
    first_write_s: float
    last_read_as_set_s: float = inf  # inf until it is known to be set


class DatarefOverride(ControlOverride):
    """Override flags and DREF writes. The flags are read back, and an aircraft reload clears them."""

    def __init__(self, port: UdpPort, decoder: ChannelDecoder, engine_count: int, now_s: float) -> None:
        super().__init__(port, decoder, engine_count, now_s)
        self._table = decoder.table
        self._writes: list[tuple[int, bytes]] = []  # an index into Commands, and a dataref's full name
        self._flags: dict[str, _FlagStatus] = {}
        self._flagged_axes = NO_AXES
        self._last_echo = nan
        self._has_echo = False

    def remove_axes(self, axes: Axes) -> None:
        super().remove_axes(axes)
        self._keep_flags(self._flagged_axes - axes)

    def _keep_flags(self, axes: Axes) -> None:
        self._flagged_axes = axes
        self._writes = [
            (Commands._fields.index(control), protocol.format_name(path).encode())
            for control, axis in COMMAND_AXES.items()
            if axis in axes
            for path in self._table.get_control_paths(control, self._engine_count)
        ]
        self._flags = {flag: status for flag, status in self._flags.items() if status.axis in axes}

    def write_commands(self, now_s: float) -> None:
        commands = self.commands
        axes = self.axes if isnan(commands.heading_bug_deg) else self._get_written_axes()
        if axes != self._flagged_axes:
            self._update_flags(axes, now_s)
        pack = protocol.DREF.pack
        # The speedbrake is NaN unless a controller commands it.
        writes = [
            pack(b"DREF", commands[index], name) for index, name in self._writes if not isnan(commands[index])
        ]
        if writes:
            self._port.send_segments(b"".join(writes), protocol.DREF.size)

    def _update_flags(self, axes: Axes, now_s: float) -> None:
        for axis in sort_axes(axes - self._flagged_axes):
            for flag in self._table.get_axis_flags(axis):
                self._flags[flag] = _FlagStatus(axis, now_s)
                self._values[flag] = 0.0  # only a reply from now on confirms it
                self._port.send(encode_write(self._table.flag_paths[flag], 1.0))
        self._keep_flags(axes)

    def confirm_axes(self) -> None:
        unset_axes = {status.axis for flag, status in self._flags.items() if self._values[flag] != 1.0}
        self.confirmed_axes |= (self._flagged_axes - unset_axes) | (self.axes - self._get_written_axes())

    def encode_release(self) -> list[bytes]:
        table, axes = self._table, sort_axes(self._get_written_axes())
        return [table.flag_releases[flag] for axis in axes for flag in table.get_axis_flags(axis)]

    def find_faults(self, now_s: float, is_running: bool) -> list[Fault]:
        reply_s = self._decoder.last_reply_s
        cleared_axes = set()
        for flag, status in self._flags.items():
            # An early reply may still show the previous acquisition.
            if self._values[flag] == 1.0 and reply_s - status.first_write_s > _MAX_REPLY_DELAY_S:
                status.last_read_as_set_s = reply_s
            elif status.last_read_as_set_s == inf:
                # Never after it was read as set: that would mask a reload.
                self._port.send(encode_write(self._table.flag_paths[flag], 1.0))
            elif self._values[flag] == 0.0 and reply_s - status.last_read_as_set_s > _MAX_REPLY_DELAY_S:
                cleared_axes.add(status.axis)
        if cleared_axes:
            message = (
                "X-Plane cleared sild's override: the aircraft was reloaded, or another program cleared it"
            )
            return [Fault(FaultCode.RELEASED_EXTERNALLY, message, frozenset(cleared_axes))]
        return super().find_faults(now_s, is_running)

    def _get_ack_time_s(self, now_s: float) -> float:
        """Replies continue if only the writes are lost, so a throttle echo that has worked must match."""
        if "thrust" in self.axes:
            echo = self._values[THROTTLE_CHANNELS[0]]
            is_mismatched = abs(echo - self.commands.throttle) > ECHO_TOLERANCE
            self._has_echo |= abs(echo - self._last_echo) > 0.0 and not is_mismatched
            self._last_echo = echo
            if self._has_echo and is_mismatched:
                return -inf
        return self._decoder.last_reply_s
