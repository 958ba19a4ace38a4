"""Overrides X-Plane's controls by DATA alone, where it does not reply to RREF."""

from collections import deque
from math import inf, isnan, nan

from sild.flight.axes import Axes
from sild.flight.state import Commands
from sild.sims.udp import UdpPort
from sild.sims.xplane import protocol
from sild.sims.xplane.channel_decoder import ChannelDecoder
from sild.sims.xplane.channels import FLAPS_GROUP, LEVER_CHANNELS, LEVERS_GROUP, YOKE_GROUP
from sild.sims.xplane.overrides import ECHO_TOLERANCE, GROUP_RELEASES, ControlOverride
from sild.sims.xplane.protocol import UNUSED

_PROBE_OFFSET = 0.004  # of full travel: distinct in a float32, and too small to feel
_ECHO_HISTORY_S = 2.0
_SPEEDBRAKE_HANDLE_SLOT = 6


class DataOverride(ControlOverride):
    """DATA writes. Their only acknowledgment is the echo of one written slot, offset until it is seen."""

    def __init__(self, port: UdpPort, decoder: ChannelDecoder, engine_count: int, now_s: float) -> None:
        super().__init__(port, decoder, engine_count, now_s)
        self._probe = nan  # replaces the command of the echoed control until the first confirmation
        self._sent_throttles: deque[tuple[float, float]] = deque()  # time and value
        self._lever_channels = LEVER_CHANNELS[:engine_count]
        self._last_echoes: dict[str, float] = {}
        self._pilot_levers: dict[str, float] = {}

    def _select_echo(self) -> tuple[str, str]:
        """Return the field of Commands whose echo is checked, and its channel."""
        if "thrust" in self.axes:
            return "throttle", LEVER_CHANNELS[0]
        return ("elevator", "elevator") if "pitch" in self.axes else ("aileron", "aileron")

    def add_axes(self, axes: Axes, initial: Commands) -> None:
        super().add_axes(axes, initial)
        if "thrust" in axes:
            self._last_echoes = {name: self._values[name] for name in self._lever_channels}
            self._pilot_levers = dict(self._last_echoes)
        self._update_probe()

    def remove_axes(self, axes: Axes) -> None:
        super().remove_axes(axes)
        self._update_probe()

    def _update_probe(self) -> None:
        field, channel = self._select_echo()
        command, echo = getattr(self.commands, field), self._values[channel]
        if self.confirmed_axes or isnan(echo):
            self.confirmed_axes = self.axes
            self._probe = nan
            return
        offset = _PROBE_OFFSET if command < 0.5 else -_PROBE_OFFSET
        is_ambiguous = abs(command + offset - echo) < _PROBE_OFFSET / 2
        self._probe = command + (2 * offset if is_ambiguous else offset)

    def write_commands(self, now_s: float) -> None:
        commands, axes = self.commands, self._get_written_axes()
        if not isnan(self._probe):
            commands = commands._replace(**{self._select_echo()[0]: self._probe})
        groups: list[tuple[int, list[float]]] = []
        if axes - {"thrust"}:
            yoke = [commands.elevator if "pitch" in axes else UNUSED]
            groups.append(
                (YOKE_GROUP, [*yoke, commands.aileron, commands.rudder] if "roll" in axes else yoke)
            )
        if "thrust" in axes:
            if not isnan(commands.speedbrake):
                groups.append((FLAPS_GROUP, [UNUSED] * _SPEEDBRAKE_HANDLE_SLOT + [commands.speedbrake]))
            groups.append((LEVERS_GROUP, [commands.throttle] * self._engine_count))
            self._sent_throttles.append((now_s, commands.throttle))
            while now_s - self._sent_throttles[0][0] > _ECHO_HISTORY_S:
                self._sent_throttles.popleft()
        if groups:
            self._port.send(protocol.encode_data(groups))

    def confirm_axes(self) -> None:
        if abs(self._values[self._select_echo()[1]] - self._probe) < _PROBE_OFFSET / 4:
            self.confirmed_axes = self.axes
            self._probe = nan

    def encode_release(self) -> list[bytes]:
        axes = self._get_written_axes()
        groups = [YOKE_GROUP] if axes - {"thrust"} else []
        if "thrust" in axes:
            groups += [LEVERS_GROUP] if isnan(self.commands.speedbrake) else [FLAPS_GROUP, LEVERS_GROUP]
        return [GROUP_RELEASES[group] for group in groups]

    def get_pilot_levers(self) -> dict[str, float]:
        """Group 25 echoes sild's commands, so only a new value that sild did not send is the pilot's."""
        if "thrust" not in self.axes:
            return {}
        for name in self._lever_channels:
            echo = self._values[name]
            if not isnan(echo) and echo != self._last_echoes[name] and self._is_outside_sent_range(echo):
                self._pilot_levers[name] = echo
            self._last_echoes[name] = echo
        return self._pilot_levers

    def _is_outside_sent_range(self, throttle: float) -> bool:
        """The newest commands come first, so that the echo of one ends each search at once."""
        return all(throttle < sent - _PROBE_OFFSET for _, sent in reversed(self._sent_throttles)) or all(
            throttle > sent + _PROBE_OFFSET for _, sent in reversed(self._sent_throttles)
        )

    def _get_ack_time_s(self, now_s: float) -> float:
        field, channel = self._select_echo()
        is_mismatched = abs(self._values[channel] - getattr(self.commands, field)) > ECHO_TOLERANCE
        return -inf if is_mismatched and self._get_written_axes() else now_s
