"""Requests groups and datarefs until they arrive, at a limited rate, and cancels them on exit."""

from collections import deque
from itertools import batched
from math import inf, isnan

from sild.sims.description import AircraftDescription
from sild.sims.udp import UdpPort
from sild.sims.xplane import protocol
from sild.sims.xplane.channel_decoder import ChannelDecoder
from sild.sims.xplane.channels import (
    DESCRIPTION_DATAREFS,
    GROUP_NAMES,
    TIMES_GROUP,
    VERSION_11_GROUPS,
    Dataref,
)
from sild.sims.xplane.description import build_description

_MAX_DATAGRAMS_PER_TICK = 16  # X-Plane queues about 140 requests a frame
_RATE_HZ = 20  # several samples of a 0.4 s joystick pulse
_CLOCK_RATE_HZ = 60
_CLOCK_CHANNEL = "ref_flight_s"
_RETRY_INTERVAL_S = 0.5
_MAX_FAST_RETRY_COUNT = 6
_SLOW_RETRY_INTERVAL_S = 3.0
_DESCRIPTION_TIMEOUT_S = 3.0


class SendQueue:
    """Non-urgent datagrams, sent in batches of one a tick."""

    def __init__(self, port: UdpPort) -> None:
        self._port = port
        self.batches: deque[tuple[bytes, ...]] = deque()

    def add_datagrams(self, datagrams: list[bytes]) -> None:
        """Queue `datagrams` to start on a later tick than everything queued before."""
        self.batches.extend(batched(datagrams, _MAX_DATAGRAMS_PER_TICK, strict=False))

    def send_batch(self) -> None:
        """Send the first of `batches`."""
        for datagram in self.batches.popleft():
            self._port.send(datagram)


def _encode_request(subscription_id: int, dataref: Dataref) -> bytes:
    rate_hz = _CLOCK_RATE_HZ if dataref.channel.name == _CLOCK_CHANNEL else _RATE_HZ
    return protocol.encode_subscription(dataref.path, subscription_id, rate_hz)


def _encode_cancellations(datarefs: dict[int, Dataref]) -> list[bytes]:
    return [protocol.encode_subscription(dataref.path, key, 0) for key, dataref in datarefs.items()]


class Subscriptions:
    """`default_engine_count` applies while X-Plane's own count is unknown."""

    def __init__(
        self, port: UdpPort, decoder: ChannelDecoder, queue: SendQueue, default_engine_count: int
    ) -> None:
        self._port = port
        self._decoder = decoder
        self._queue = queue
        self._default_engine_count = default_engine_count
        self._last_request_s = -inf
        self._last_check_s = -inf
        self._last_missing: tuple[list[int], list[int]] = [], []
        self._retry_count = 0
        self._was_connected = self._had_replies = False
        self._description: AircraftDescription | None = None
        self._description_deadline_s = inf  # finite while the description's datarefs are subscribed to

    def request_description(self, now_s: float) -> AircraftDescription | None:
        """Subscribe to the description, and return it once it is complete or has timed out."""
        if self._description is None and self._description_deadline_s == inf:
            self._description_deadline_s = now_s + _DESCRIPTION_TIMEOUT_S
            self._decoder.discard_values(dataref.channel.name for dataref in DESCRIPTION_DATAREFS.values())
            self.schedule_check()
        return self._description

    def _complete_description(self, now_s: float) -> None:
        names = ["engine_count", *(dataref.channel.name for dataref in DESCRIPTION_DATAREFS.values())]
        is_complete = not any(isnan(self._decoder.values[name]) for name in names)
        if is_complete or now_s >= self._description_deadline_s:
            self._description = build_description(self._decoder)
            self._description_deadline_s = inf
            self._queue.add_datagrams(_encode_cancellations(DESCRIPTION_DATAREFS))

    def request_missing(self, now_s: float) -> None:
        """Request the groups and datarefs that are not arriving, if a retry is due."""
        if self._description_deadline_s < inf:
            self._complete_description(now_s)
        has_data = self._decoder.has_data(now_s)
        is_due = now_s - self._last_check_s >= _RETRY_INTERVAL_S or (has_data and not self._was_connected)
        if not is_due or self._queue.batches:
            return
        self._last_check_s = now_s
        is_first = self._last_request_s == -inf
        received_channels = self._decoder.get_received_channels(now_s - _RETRY_INTERVAL_S)
        is_connected = self._was_connected = has_data or bool(received_channels)
        if "build" not in received_channels and self._had_replies:
            self._description = None  # X-Plane drops its subscriptions when it loads an aircraft
        self._had_replies = "build" in received_channels
        groups = self._find_missing_groups()
        datarefs = self._find_missing_datarefs(received_channels, has_data)
        if not is_connected and not is_first:
            datarefs = dict(list(datarefs.items())[:1])  # only the version, until X-Plane replies
        missing = groups, list(datarefs)
        self._retry_count = self._retry_count + 1 if missing == self._last_missing and is_connected else 0
        self._last_missing = missing
        if (
            self._retry_count > _MAX_FAST_RETRY_COUNT
            and now_s - self._last_request_s < _SLOW_RETRY_INTERVAL_S
        ):
            return
        self._last_request_s = now_s
        if not has_data:
            self._port.send(protocol.encode_data_target((self._port.get_local_host(), self._port.listen[1])))
        if groups:
            self._port.send(protocol.encode_group_selection(groups))
        # X-Plane accumulates repeated subscriptions, and those of a killed run, unless they are canceled.
        canceled = self._decoder.table.all_datarefs if is_first else datarefs
        self._queue.add_datagrams(_encode_cancellations(canceled))
        self._queue.add_datagrams([_encode_request(key, dataref) for key, dataref in datarefs.items()])

    def _find_missing_groups(self) -> list[int]:
        excluded = self._decoder.get_groups()
        if self._decoder.version != 11:
            excluded.update(VERSION_11_GROUPS)
        return [group for group in GROUP_NAMES if group not in excluded]

    def _find_missing_datarefs(self, received_channels: set[str], has_data: bool) -> dict[int, Dataref]:
        decoder = self._decoder
        engine_count = decoder.count_engines() or self._default_engine_count
        # The clock costs a datagram a frame, so it is requested only if DATA has none.
        needs_clock = has_data and TIMES_GROUP not in decoder.get_groups()
        is_describing = self._description_deadline_s < inf
        datarefs = decoder.table.all_datarefs if is_describing else decoder.table.flight_datarefs
        return {
            key: dataref
            for key, dataref in datarefs.items()
            if dataref.version in (None, decoder.version)
            and dataref.engine_index < engine_count
            and dataref.channel.name not in received_channels
            and (needs_clock or dataref.channel.name != _CLOCK_CHANNEL)
        }

    def schedule_check(self) -> None:
        """Make the next `request_missing` check without waiting for the retry interval."""
        self._last_check_s = -inf

    def cancel_all(self) -> None:
        """Cancel every subscription, unless none was ever requested."""
        if self._last_request_s > -inf:
            for datagram in _encode_cancellations(self._decoder.table.all_datarefs):
                self._port.send(datagram)
