"""The link to FlightGear. Its other end is the bridge, a Nasal script that runs inside FlightGear."""

import secrets
from math import inf, isnan, nan

from sild.errors import SildError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import COMMAND_AXES, Axes, Axis
from sild.flight.condition import Condition
from sild.flight.faults import Fault, FaultCode
from sild.flight.state import REQUIRED_FIELDS, Commands, State
from sild.sims.description import AircraftDescription
from sild.sims.flightgear.description import decode_description
from sild.sims.flightgear.faults import (
    build_autopilot_fault,
    build_layout_fault,
    build_no_data_fault,
    build_overwrite_fault,
    find_aircraft_mismatch,
    find_bridge_fault,
    find_ended_claims_fault,
    find_missing_properties,
    find_telemetry_fault,
)
from sild.sims.flightgear.filters import ReleaseElevatorFilter, VerticalSpeedFilter
from sild.sims.flightgear.properties import resolve_paths
from sild.sims.flightgear.protocol import (
    ANY_CLAIM,
    UNSET,
    V1_RELEASE_DATAGRAM,
    CommandMessage,
    MessageType,
    Status,
    build_generic_options,
    encode_command,
)
from sild.sims.flightgear.readback import ReadbackMonitor
from sild.sims.flightgear.start_condition import build_reposition_message
from sild.sims.flightgear.telemetry import Telemetry, decode_telemetry
from sild.sims.link import DEFAULT_ADDRESSES, Address, ReleaseDatagrams
from sild.sims.udp import UdpPort, format_address, resolve_address

DEFAULT_LISTEN, DEFAULT_SEND = DEFAULT_ADDRESSES["flightgear"]

_RELEASE_COPY_COUNT = 3
_RETRY_PERIOD_S = 0.2
_DATA_TIMEOUT_S = 1.0
_MAX_REORDER_DELAY_S = 0.5  # after this long, older data is accepted and no longer taken for a late packet
_VERTICAL_SPEED_INDEX = State._fields.index("vertical_speed_fpm")


def build_release(aircraft: Aircraft, send: Address) -> ReleaseDatagrams:
    """Return datagrams that end any claim on any aircraft. They move no control that the pilot has."""
    message = CommandMessage(MessageType.RELEASE, 0.0, 0.0, ANY_CLAIM, ANY_CLAIM, ANY_CLAIM)
    datagrams = [encode_command(message)] * _RELEASE_COPY_COUNT
    return ReleaseDatagrams(resolve_address(send, "send"), [*datagrams, V1_RELEASE_DATAGRAM])


def _encode_release(claims: dict[Axis, int]) -> bytes:
    message = CommandMessage(MessageType.RELEASE)
    return encode_command(message._replace(**{f"{axis}_claim": claim for axis, claim in claims.items()}))


class FlightGearLink:
    """Implements `LiveLink`, which documents the methods."""

    def __init__(
        self, aircraft: Aircraft | None, listen: Address = DEFAULT_LISTEN, send: Address = DEFAULT_SEND
    ) -> None:
        self.aircraft = aircraft
        self._paths = resolve_paths(aircraft)
        self.port = UdpPort(listen, send)
        self.telemetry = Telemetry(Status(), State(), (), False)
        self._telemetry_datagram = b""
        self.rejection: Fault | None = None  # why the newest datagram gave no state
        # A random first counter keeps this link's claims distinct from those of an earlier link.
        self._readback = ReadbackMonitor(first_counter=(1 + secrets.randbits(20)) << 30)
        self._vertical_speed_filter = VerticalSpeedFilter()
        self._release_elevator_filter = ReleaseElevatorFilter()
        self._previous_flight_id = nan
        self._claims: dict[Axis, int] = {}
        self._released_claims: dict[Axis, int] = {}
        self._claimed_flight_id = 0.0
        self._emergency_release: ReleaseDatagrams | None = None
        self._pending_reposition: CommandMessage | None = None
        self._last_datagram_s = self._last_sample_s = self._last_retry_s = -inf

    @property
    def status(self) -> Status:
        """The bridge's latest status."""
        return self.telemetry.status

    def receive_state(self, now_s: float) -> State | None:
        newest = None
        for datagram in self.port.receive_datagrams():
            self._last_datagram_s = now_s
            if state := self._process_datagram(datagram, now_s):
                newest = state
                self._last_sample_s = now_s
        if newest is None:
            return None
        self._readback.update(self.telemetry.status, newest, now_s)
        if now_s - self._last_retry_s >= _RETRY_PERIOD_S:
            self._send_retries(now_s)
        return newest if self._pending_reposition is None else None

    def _process_datagram(self, datagram: bytes, now_s: float) -> State | None:
        telemetry = decode_telemetry(datagram)
        if telemetry is None:
            self.rejection = build_layout_fault(datagram, self.format_options())
            return None
        self.rejection = find_telemetry_fault(self.aircraft, telemetry)
        if self.rejection:
            return None
        status, state, _, _ = telemetry
        is_same_flight = status.flight_id == self.telemetry.status.flight_id
        if is_same_flight:
            is_late = state.time_s < self.telemetry.state.time_s
        else:
            is_late = status.flight_id == self._previous_flight_id
        if is_late and now_s - self._last_sample_s <= _MAX_REORDER_DELAY_S:
            return None
        if not is_same_flight:
            self._previous_flight_id = self.status.flight_id
            self._vertical_speed_filter = VerticalSpeedFilter()
            if self._pending_reposition and self._pending_reposition.flight_id:
                self._pending_reposition = None
        self.telemetry = telemetry
        self._telemetry_datagram = datagram
        fields = list(state)  # `_replace` takes three times as long
        fields[_VERTICAL_SPEED_INDEX] = self._vertical_speed_filter.update(state)
        return State._make(fields)

    def _send_retries(self, now_s: float) -> None:
        """Repeat each request that the bridge has not yet applied, and ping it while nothing is acquired."""
        self._last_retry_s = now_s
        released_claims = self._released_claims.items()
        if released_claims and any(self.status.get_claim(axis) == claim for axis, claim in released_claims):
            self.port.send(_encode_release(self._released_claims))
        if self._pending_reposition is not None:
            self._pending_reposition = self._pending_reposition._replace(flight_id=self.status.flight_id)
            self.port.send(encode_command(self._pending_reposition))
        if not self._claims:
            self._send_tracked(CommandMessage(MessageType.PING, self._readback.allocate_counter()), now_s)

    def _send_tracked(self, message: CommandMessage, now_s: float) -> None:
        self._readback.record_sent(message, now_s)
        self.port.send(encode_command(message))

    def describe_aircraft(self, now_s: float) -> AircraftDescription | None:
        if now_s - self._last_sample_s > _DATA_TIMEOUT_S:
            return None
        return decode_description(self._telemetry_datagram, self.telemetry.count_engines())

    def reposition_aircraft(self, start: Condition, now_s: float) -> None:
        """Release all axes and restart trimmed at `start`, at standard temperature and pressure.

        `receive_state` returns None until the new flight begins.
        """
        if self.aircraft is None:
            raise SildError("the aircraft cannot be repositioned without its profile")
        self.aircraft.check(start)
        self.release_controls(frozenset(self._claims))
        self._pending_reposition = build_reposition_message(self.aircraft, start)
        if now_s - self._last_sample_s < _DATA_TIMEOUT_S:
            self._send_retries(now_s)

    place = reposition_aircraft  # its name in 0.1.0

    def acquire_controls(self, axes: Axes, initial: Commands, now_s: float) -> None:
        if not self._claims:
            self._claimed_flight_id = self.status.flight_id
        for axis in axes - self._claims.keys():
            self._claims[axis] = self._readback.allocate_counter()
            if axis == "pitch":
                self._release_elevator_filter = ReleaseElevatorFilter()
        self._update_emergency_release()
        self.send_commands(initial, now_s)

    def get_confirmed_axes(self) -> Axes:
        confirmed_claims = self._readback.confirmed_claims
        return frozenset(axis for axis, claim in self._claims.items() if confirmed_claims.get(axis) == claim)

    def send_commands(self, commands: Commands, now_s: float) -> None:
        claims = self._claims
        if not claims or not commands.is_safe():
            return
        message = CommandMessage(
            MessageType.HOLD,
            self._readback.allocate_counter(),
            self._claimed_flight_id,
            claims.get("thrust", 0),
            claims.get("pitch", 0),
            claims.get("roll", 0),
            commands.throttle,
            commands.elevator,
            commands.aileron,
            commands.rudder,
            UNSET if isnan(commands.heading_bug_deg) else commands.heading_bug_deg,
            UNSET if isnan(commands.speedbrake) else commands.speedbrake,
            self._release_elevator_filter.update(self.telemetry.state, commands.elevator),
        )
        self._send_tracked(message, now_s)

    def release_controls(self, axes: Axes) -> None:
        claims = {axis: self._claims.pop(axis) for axis in axes if axis in self._claims}
        if claims:
            self._released_claims |= claims
            self._update_emergency_release()
            for _ in range(_RELEASE_COPY_COUNT):
                self.port.send(_encode_release(claims))

    def _update_emergency_release(self) -> None:
        datagrams = [_encode_release(self._claims)] * _RELEASE_COPY_COUNT
        self._emergency_release = ReleaseDatagrams(self.port.peer, datagrams) if self._claims else None

    def get_emergency_release(self) -> ReleaseDatagrams | None:
        return self._emergency_release

    def get_fault(self, now_s: float) -> Fault | None:
        if not self._claims:
            return None
        status = self.telemetry.status
        if status.flight_id != self._claimed_flight_id:
            return Fault(FaultCode.FLIGHT_CHANGED, "FlightGear was reset, repositioned or restarted")
        if status.fault and (fault := find_bridge_fault(status)):
            return fault
        if fault := find_ended_claims_fault(status, self._claims):
            return fault
        if self._readback.mismatches and (control := self._readback.find_overwritten_control(self._claims)):
            return build_overwrite_fault(control, self._paths[control])
        return self._find_ack_timeout_fault()

    def _find_ack_timeout_fault(self) -> Fault | None:
        return self.build_ack_timeout_fault() if self._readback.has_timed_out() else None

    def get_engage_inhibit(self, axes: Axes, now_s: float) -> Fault | None:
        if self.aircraft and (fault := self.aircraft.find_unsupported_axes(axes)):
            return fault
        if now_s - self._last_datagram_s > _DATA_TIMEOUT_S:
            return build_no_data_fault(self.port, self.format_options())
        if self.rejection and now_s - self._last_sample_s > _RETRY_PERIOD_S:
            return self.rejection
        if fault := find_bridge_fault(self.status) or self._find_ack_timeout_fault():
            return fault
        if self._pending_reposition is not None:
            return Fault(FaultCode.NOT_FLYING, "FlightGear has not yet repositioned the aircraft")
        controls = [name for name in ("elevator", "aileron", "rudder") if COMMAND_AXES[name] in axes]
        autopilot_axes = axes & self.status.get_autopilot_axes()
        return (
            find_aircraft_mismatch(self.aircraft, self.telemetry)
            or find_missing_properties(self.aircraft, self.telemetry.state, [*REQUIRED_FIELDS, *controls])
            or (build_autopilot_fault(autopilot_axes) if autopilot_axes else None)
        )

    def is_acknowledged(self) -> bool:
        """Return whether the bridge is acknowledging messages."""
        return self._readback.has_acknowledgment and not self._readback.has_timed_out()

    def build_ack_timeout_fault(self) -> Fault:
        """Return the fault for commands that do not reach the bridge."""
        _, input_option = build_generic_options(self.aircraft, self.port.listen, self.port.peer)
        return Fault(
            FaultCode.COMMANDS_NOT_ACKNOWLEDGED,
            f"commands sent to {format_address(self.port.peer)} are not arriving; "
            f"start FlightGear with {input_option}, and keep that port free",
        )

    def format_options(self) -> str:
        """Return the command-line options that FlightGear needs to reach this link."""
        listen = self.port.get_local_host(), self.port.listen[1]
        return " ".join(build_generic_options(self.aircraft, listen, self.port.peer))

    def close(self) -> None:
        self.release_controls(frozenset(self._claims))
        self.port.close()
