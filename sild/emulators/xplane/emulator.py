"""sild's JSBSim aircraft behind X-Plane's UDP protocol, as version 11 or 12."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from math import isfinite
from struct import error as StructError
from struct import iter_unpack

from sild.emulators.network import Packet
from sild.emulators.xplane import outputs
from sild.emulators.xplane.controls import AUTOTHROTTLE, ELEVATOR_TRIM
from sild.emulators.xplane.simulation import XPlaneSimulation
from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.sims.link import Address
from sild.sims.xplane import protocol

DEFAULT_GROUPS = (1, 3, 4, 8, 11, 13, 16, 17, 18, 20, 25, 26, 41, 45, 63)

_MAX_REQUESTS_PER_FRAME = 140
_MAX_VALUES_PER_REPLY = 183
_MAX_SUBSCRIPTIONS = 4096
_TANKS_GROUP = 62


@dataclass(slots=True)
class _Subscription:
    get_value: Callable[[], float]
    period_s: float
    due_s: float = 0.0


def _decode_text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("latin-1").strip()


def _decode_name(field: bytes) -> str:
    return protocol.parse_name(_decode_text(field))


def _find_dataref[Accessor](accessors: dict[str, Accessor], name: str) -> Accessor | None:
    """A scalar may also be addressed as element 0."""
    return accessors.get(name) or accessors.get(name.removesuffix("[0]"))


class XPlaneEmulator(XPlaneSimulation):
    """As in X-Plane, overrides and subscriptions outlive their client."""

    def __init__(
        self,
        aircraft: Aircraft,
        start: Condition,
        send: Address,
        fps: float = 60.0,
        speed_up: int = 1,
        version: int = 12,
        data_only: bool = False,
        groups: Iterable[int] = DEFAULT_GROUPS,
        silent_pause: bool = False,
    ) -> None:
        super().__init__(aircraft, start, send, fps, speed_up, version)
        self.data_only = data_only
        self.silent_pause = silent_pause
        self.groups = set(groups)
        if self.groups and self.engine_kind != "jet":
            self.groups.add(_TANKS_GROUP)  # a client needs it to convert a flow in gallons
        self.sends_data = self.accepts_incoming = True
        self.absent_engine_flow = 0.0  # X-Plane may leave a default value in the slots of absent engines
        self.subscriptions: dict[tuple[Address, int, str], _Subscription] = {}
        self._frame_request_count = 0

    def reload(self) -> None:
        super().reload()
        self.subscriptions.clear()

    def handle_datagram(self, datagram: bytes, sender: Address) -> None:
        label = datagram[:4]
        if self.accepts_incoming and (label == b"DATA" or not self.data_only):
            with suppress(StructError):  # the wrong length for its label
                self._dispatch_message(label, datagram, sender)

    def _dispatch_message(self, label: bytes, datagram: bytes, sender: Address) -> None:
        body = datagram[protocol.HEADER_BYTES :]
        if label == b"DATA":
            self.controls.write_data(protocol.decode_data(datagram))
        elif label == b"DREF":
            _, value, name = protocol.DREF.unpack(datagram)
            if isfinite(value) and (set_value := _find_dataref(self.setters, _decode_name(name))):
                set_value(value)
        elif label == b"RREF":
            _, rate_hz, subscription_id, name = protocol.RREF_REQUEST.unpack(datagram)
            self._update_subscription((sender, subscription_id, _decode_name(name)), rate_hz)
        elif label in (b"DSEL", b"USEL"):
            indices = {index for (index,) in iter_unpack("<i", body) if 0 <= index < 200}
            self.groups = self.groups | indices if label == b"DSEL" else self.groups - indices
        elif label == b"ISE4":
            _, target, host, port, is_enabled = protocol.ISE4.unpack(datagram)
            # Data goes only to the host that asks for it.
            if target == protocol.DATA_OUTPUT_TARGET and _decode_text(host) == sender[0]:
                self._set_data_target(sender[0], _decode_text(port), bool(is_enabled))
        elif label == b"CMND":
            if run_command := self.commands.get(_decode_name(body)):
                run_command()
        elif label == b"PREL":
            _, start_type, aircraft_index, _, _, _, *start = protocol.PREL.unpack(datagram)
            if start_type == protocol.START_BY_COORDINATES and aircraft_index == 0:
                self._start_flight(*start)

    def _set_data_target(self, host: str, port: str, is_enabled: bool) -> None:
        if port.isdecimal() and 0 < int(port) < 65536:
            self.send = host, int(port)
            self.sends_data = is_enabled

    def _update_subscription(self, key: tuple[Address, int, str], rate_hz: int) -> None:
        self._frame_request_count += 1
        if self._frame_request_count > _MAX_REQUESTS_PER_FRAME:
            return
        get_value = _find_dataref(self.getters, key[2])
        if rate_hz <= 0:
            self.subscriptions.pop(key, None)
        elif get_value is not None and len(self.subscriptions) < _MAX_SUBSCRIPTIONS:
            self.subscriptions[key] = _Subscription(get_value, 1.0 / rate_hz)

    def step_frame(self) -> list[Packet]:
        self._frame_request_count = 0
        self._advance_simulation()
        return self._encode_data() + self._encode_replies()

    def _encode_data(self) -> list[Packet]:
        if not self.sends_data or (self.paused and self.silent_pause):
            return []
        inputs = self.controls.inputs
        if "throttle" in self.aircraft.xplane_datarefs:  # an add-on may copy its own lever to the stock one
            inputs = inputs._replace(throttle=self.controls.applied.throttle)
        snapshot = outputs.Snapshot(
            version=self.version,
            aircraft=self.aircraft,
            engine_kind=self.engine_kind,
            origin=self.condition,
            state=self.state._replace(time_s=self.time_s),
            inputs=inputs,
            applied=self.controls.applied,
            elevator_trim=self.controls.datarefs[ELEVATOR_TRIM],
            is_autothrottle_on=self.controls.datarefs[AUTOTHROTTLE] > 0,
            fps=self.fps,
            speed_up=self.speed_up,
            wall_time_s=self.wall_time_s,
            running_s=self._running_s,
            distance_m=self._distance_m,
            vvi_fpm=self._vvi_fpm,
            absent_engine_flow=self.absent_engine_flow,
        )
        groups = outputs.build_groups(snapshot)
        selected = [(index, groups[index]) for index in sorted(self.groups & groups.keys())]
        return [(protocol.encode_data(selected, b"DATA*"), self.send)] if selected else []

    def _encode_replies(self) -> list[Packet]:
        records_by_client: dict[Address, list[bytes]] = {}
        now_s = self.wall_time_s + 1e-6
        for (client, subscription_id, _), subscription in self.subscriptions.items():
            if now_s >= subscription.due_s:
                # Aligned to multiples of the period, so that one reply holds all the values of a rate.
                subscription.due_s = (now_s // subscription.period_s + 1) * subscription.period_s
                record = protocol.RREF_RECORD.pack(subscription_id, subscription.get_value())
                records_by_client.setdefault(client, []).append(record)
        return [
            (b"RREF," + b"".join(batch), client)
            for client, records in records_by_client.items()
            for batch in batched(records, _MAX_VALUES_PER_REPLY, strict=False)
        ]
