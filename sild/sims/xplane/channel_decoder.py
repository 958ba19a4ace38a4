"""The latest valid value of every channel, merged from DATA and RREF datagrams."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import inf, isnan, nan
from struct import Struct

from sild.sims.xplane.channels import FLOW_CHANNELS, Channel, get_group_channels
from sild.sims.xplane.protocol import (
    DATA_RECORD,
    HEADER_BYTES,
    RREF_RECORD,
    SLOT_COUNT,
    UNUSED,
    count_records,
    decode_data,
)
from sild.sims.xplane.replacements import STOCK_DATAREFS, DatarefTable

type ChannelValues = defaultdict[str, float]

CHANNEL_TIMEOUT_S = 1.0
VERSION_9_LAYOUT = "X-Plane 9's layout"
_VERSION_9_SEPARATOR = ord("<")
_REORDER_WINDOW_S = 1.0  # a clock that is further back than this has restarted
_MAX_BACKLOG_COUNT = 3  # of each kind of datagram; more than one, since the last may be invalid or late


@dataclass(frozen=True, slots=True, eq=False)
class _Layout:
    """Unpacks all the channels of one sequence of groups or subscription ids in a single call."""

    groups: tuple[int, ...]  # empty for an RREF reply
    channels: tuple[Channel, ...]
    unpack: Callable[[bytes], tuple[float, ...]]
    names: frozenset[str]
    fields: tuple[tuple[int, str, float, float, float], ...]  # index, name, minimum, maximum and scale
    critical_ranges: tuple[tuple[int, float, float], ...]  # index, minimum and maximum
    clock_index: int | None


@lru_cache(maxsize=64)
def _compile_key_unpacker(label: bytes, datagram_bytes: int) -> Callable[[bytes], tuple[int, ...]] | None:
    record = DATA_RECORD if label == b"DATA" else RREF_RECORD
    record_count = count_records(datagram_bytes, record)
    if label not in (b"DATA", b"RREF") or not record_count:
        return None
    return Struct(f"<{HEADER_BYTES}x" + f"i{record.size - 4}x" * record_count).unpack


@lru_cache(maxsize=64)
def _compile_layout(
    label: bytes, keys: tuple[int, ...], version: int | None, engine_count: float, table: DatarefTable
) -> _Layout:
    if label == b"DATA":
        record = DATA_RECORD
        channels_by_key = {
            group: {
                slot: channel
                for slot, channel in slots.items()
                if channel.name not in table.replaced_channels and channel.engine_index < engine_count
            }
            for group, slots in get_group_channels(version).items()
        }
    else:
        record = RREF_RECORD
        channels_by_key = {key: {0: dataref.channel} for key, dataref in table.all_datarefs.items()}
    struct_format = "<"
    end_offset = 0
    channels = []
    for record_index, key in enumerate(keys):
        for slot, channel in sorted(channels_by_key.pop(key, {}).items()):
            offset = HEADER_BYTES + record_index * record.size + 4 + 4 * slot
            struct_format += f"{offset - end_offset}xf"
            end_offset = offset + 4
            channels.append(channel)
    names = tuple(channel.name for channel in channels)
    fields = tuple(
        (index, channel.name, float(channel.minimum), float(channel.maximum), channel.scale)
        for index, channel in enumerate(channels)
    )
    return _Layout(
        groups=keys if label == b"DATA" else (),
        channels=tuple(channels),
        unpack=Struct(struct_format).unpack_from,
        names=frozenset(names),
        fields=fields,
        critical_ranges=tuple(
            (index, minimum, maximum)
            for index, _, minimum, maximum, _ in fields
            if channels[index].is_critical
        ),
        clock_index=names.index("flight_s") if "flight_s" in names else None,
    )


def _is_version_9(datagram: bytes) -> bool:
    """In version 9, group 17 is three rates, and 18 is the attitude with a compass in slot 4."""
    groups = decode_data(datagram)
    has_rates_in_17 = 17 in groups and set(groups[17][3:]) == {UNUSED}
    return has_rates_in_17 or (18 in groups and groups[18][4] not in (UNUSED, 0.0))


def _trim_backlog(datagrams: list[bytes]) -> list[bytes]:
    counts: Counter[tuple[int, bytes]] = Counter()
    newest = []
    for datagram in reversed(datagrams):
        kind = len(datagram), datagram[: HEADER_BYTES + 4]
        counts[kind] += 1
        if counts[kind] <= _MAX_BACKLOG_COUNT:
            newest.append(datagram)
    return newest[::-1]


def _get_channel_names(version: int | None) -> set[str]:
    return {channel.name for slots in get_group_channels(version).values() for channel in slots.values()}


class ChannelDecoder:
    """`values` gives NaN for a channel that has not been received within CHANNEL_TIMEOUT_S."""

    def __init__(self, version: int | None, table: DatarefTable = STOCK_DATAREFS) -> None:
        self.version = version
        self.table = table
        self.values: ChannelValues = defaultdict(lambda: nan)
        self.first_data_s = -inf  # the first DATA since the last timeout
        self.last_data_s = -inf
        self.last_reply_s = -inf
        self.rejected_count = 0
        self.last_rejection = ""
        self.last_rejection_s = -inf
        # By layout and by the names of its invalid channels.
        self._received_s: dict[tuple[_Layout, tuple[str, ...]], float] = {}

    def decode_datagrams(self, datagrams: list[bytes], now_s: float) -> bool:
        """Update `values`, and return whether any DATA channel was among them."""
        if len(datagrams) > 2 * _MAX_BACKLOG_COUNT:
            datagrams = _trim_backlog(datagrams)
        has_data = False
        newest_clock_s = -inf
        for datagram in datagrams:
            layout = self._find_layout(datagram, now_s)
            if layout is None:
                continue
            raw_values = layout.unpack(datagram)
            clock_s = nan if layout.clock_index is None else raw_values[layout.clock_index]
            is_out_of_order = 0.0 < newest_clock_s - clock_s < _REORDER_WINDOW_S
            if is_out_of_order or not self._store_values(layout, raw_values, now_s):
                continue
            if layout.groups:
                if now_s - self.last_data_s >= CHANNEL_TIMEOUT_S:
                    self.first_data_s = now_s
                self.last_data_s = now_s
                has_data = has_data or bool(raw_values)
                newest_clock_s = clock_s
            elif raw_values:
                self.last_reply_s = now_s
        return has_data

    def _find_layout(self, datagram: bytes, now_s: float) -> _Layout | None:
        label = datagram[:4]
        unpack_keys = _compile_key_unpacker(label, len(datagram))
        if unpack_keys is None:
            self._reject_datagram(f"a datagram of {len(datagram)} bytes that starts with {label!r}", now_s)
            return None
        if datagram[4] == _VERSION_9_SEPARATOR and _is_version_9(datagram):
            self._reject_datagram(VERSION_9_LAYOUT, now_s)
            return None
        reported_count = self.values["engine_count"]
        engine_count = reported_count if reported_count >= 1.0 else SLOT_COUNT
        return _compile_layout(label, unpack_keys(datagram), self.version, engine_count, self.table)

    def _store_values(self, layout: _Layout, raw_values: tuple[float, ...], now_s: float) -> bool:
        for index, minimum, maximum in layout.critical_ranges:
            if not minimum <= raw_values[index] <= maximum and raw_values[index] != UNUSED:
                channel = layout.channels[index]
                value = raw_values[index] * channel.scale
                self._reject_datagram(f"DATA with an impossible {channel.name} of {value:g}", now_s)
                return False
        values = self.values
        invalid_names: tuple[str, ...] = ()
        for index, name, minimum, maximum, scale in layout.fields:
            value = raw_values[index]
            if minimum <= value <= maximum:
                values[name] = value * scale
            else:
                invalid_names += (name,)
        self._received_s[layout, invalid_names] = now_s
        return True

    def _reject_datagram(self, reason: str, now_s: float) -> None:
        self.rejected_count += 1
        self.last_rejection = reason
        self.last_rejection_s = now_s

    def has_data(self, now_s: float) -> bool:
        """Return whether DATA is arriving."""
        return now_s - self.last_data_s < CHANNEL_TIMEOUT_S

    def has_replies(self, now_s: float) -> bool:
        """Return whether RREF replies are arriving."""
        return now_s - self.last_reply_s < CHANNEL_TIMEOUT_S

    def get_received_channels(self, since_s: float) -> set[str]:
        """Return the names of the channels received after `since_s`."""
        received: set[str] = set()
        for (layout, invalid_names), received_s in self._received_s.items():
            if received_s > since_s:
                received.update(layout.names.difference(invalid_names))
        return received

    def get_groups(self) -> set[int]:
        """Return the indices of the DATA groups that are arriving."""
        return {group for layout, _ in self._received_s for group in layout.groups}

    def expire_channels(self, now_s: float) -> None:
        """Remove the values that were last received more than CHANNEL_TIMEOUT_S ago."""
        cutoff_s = now_s - CHANNEL_TIMEOUT_S
        if min(self._received_s.values(), default=inf) <= cutoff_s:
            self._received_s = {key: time_s for key, time_s in self._received_s.items() if time_s > cutoff_s}
            for name in self.values.keys() - self.get_received_channels(cutoff_s):
                del self.values[name]

    def set_version(self, version: int | None) -> None:
        """Switch layouts, and remove the values read from slots that differ between versions."""
        self.discard_values(_get_channel_names(self.version) - _get_channel_names(None))
        self.version = version

    def discard_values(self, names: Iterable[str]) -> None:
        """Make the channels `names` NaN until they are next received."""
        for name in names:
            self.values.pop(name, None)

    def get_reported_version(self) -> int | None:
        """Return the major version: 11.55 has build 115501, and older ones are shorter, such as 1051."""
        build = self.values["build"]
        if isnan(build):
            return None
        return int(build) // (10_000 if build >= 90_000 else 1000 if build >= 9000 else 100)

    def infer_version(self) -> int | None:
        """Return the version that the empty slots indicate. It checks a setting, and selects no layout."""
        magnetic_11_deg = self.values["magnetic_11_deg"]
        magnetic_12_deg = self.values["magnetic_12_deg"]
        if magnetic_11_deg == UNUSED and magnetic_12_deg > UNUSED:
            return 12
        has_variometer = abs(self.values["variometer_12_fpm"]) < abs(UNUSED)
        if magnetic_12_deg == UNUSED and magnetic_11_deg > UNUSED and not has_variometer:
            return 11
        return None

    def count_engines(self) -> int:
        """Return X-Plane's engine count, or else the count up to the last engine with fuel flow, or 0."""
        reported_count = self.values["engine_count"]
        if not isnan(reported_count):
            return int(reported_count)
        flows = [self.values[name] for name in FLOW_CHANNELS]
        # The slots of absent engines hold 0, or else all hold the same default value.
        default_flow = flows[-1] if flows[-1] == flows[-2] != flows[0] else 0.0
        while flows and (flows[-1] == default_flow or not flows[-1] > 0.0):
            flows.pop()
        return len(flows)
