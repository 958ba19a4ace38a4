"""sild's JSBSim aircraft behind FlightGear's protocol. It mirrors the bridge, with a joystick as input."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import nan
from time import time

from sild.emulators.autopilot import compute_heading_hold
from sild.emulators.base import Emulator
from sild.emulators.flightgear_joystick import PilotInputDetector
from sild.emulators.network import Packet
from sild.errors import SildError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import AXIS_NAMES, COMMAND_AXES, Axes, Axis
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.sims.air_mass import STANDARD_AIR_MASS
from sild.sims.description import AircraftDescription
from sild.sims.flightgear.description import encode_description
from sild.sims.flightgear.properties import AXIS_CONTROLS, CONTROLS, compute_properties_checksum
from sild.sims.flightgear.protocol import (
    ANY_CLAIM,
    BRIDGE_VERSION,
    COMMAND_TIMEOUT_S,
    OVERRIDE_DEBOUNCE_S,
    UNSET,
    BridgeFault,
    CommandMessage,
    EndReason,
    MessageType,
    Status,
    decode_command,
    get_installed_name,
)
from sild.sims.flightgear.start_condition import parse_reposition_message
from sild.sims.flightgear.telemetry import MISSING_BITS, encode_telemetry
from sild.sims.link import Address

_DISCONNECT_AXES: dict[str, tuple[Axis, ...]] = {"autopilot": ("pitch", "roll"), "autothrottle": ("thrust",)}


@dataclass(slots=True)
class _AxisState:
    claim: float = 0.0
    is_held: bool = False  # False after a command timeout, while the claim may still resume
    counter: float = 0.0
    command_age_s: float = 0.0
    ended_claim: float = 0.0
    end_reason: float = 0.0


class FlightGearEmulator(Emulator):
    """As in FlightGear, `controls` keeps the last value that sild, the pilot or the autopilot wrote."""

    def __init__(
        self, aircraft: Aircraft, start: Condition, send: Address, fps: float = 60.0, speed_up: int = 1
    ) -> None:
        super().__init__(aircraft, start, send, fps, speed_up)
        missing_names = ["altitude_ft", "yasim_weight_lb", "shared_throttle"]
        if self.engine_kind == "piston":
            missing_names.append("n1_pct")
        self._description = encode_description(
            AircraftDescription(
                name=get_installed_name(aircraft),
                engine_kind=self.engine_kind,
                empty_weight_lb=aircraft.limits.empty_weight_lb,
                max_weight_lb=aircraft.limits.max_weight_lb,
                max_fuel_lb=aircraft.limits.max_fuel_lb,
                never_exceed_speed_kt=aircraft.limits.vmo_kt,
            )
        )
        self.status = Status(
            bridge_version=BRIDGE_VERSION,
            missing_mask=sum(MISSING_BITS[name] for name in missing_names),
            engine_count=aircraft.engines,
            properties_checksum=compute_properties_checksum(aircraft),
        )
        self._begin_flight()

    def _begin_flight(self) -> None:
        self.controls = self.trimmed
        self.time_s = 0.0
        self._release_elevator = self.trimmed.elevator
        self._axes = {axis: _AxisState() for axis in AXIS_NAMES}
        self._detectors = {
            name: PilotInputDetector(self.pilot.positions[name], name == "throttle") for name in CONTROLS
        }
        self.status = self.status._replace(flight_id=max(time(), self.status.flight_id + 1))

    def reposition(self, start: Condition | None = None) -> None:
        super().reposition(start)
        self._begin_flight()

    def toggle_replay(self) -> None:
        self.status = self.status._replace(
            fault=BridgeFault.NONE if self.status.fault else BridgeFault.REPLAY
        )

    def _disconnect_system(self, system: str) -> None:
        if system == "autopilot":
            self.autopilot.altitude_ft = self.autopilot.heading_deg = nan
        else:
            self.autopilot.speed_kt = nan
        for axis in _DISCONNECT_AXES[system]:
            self._end_claim(axis, EndReason.DISCONNECT)

    def get_held_axes(self) -> Axes:
        return frozenset(axis for axis, axis_state in self._axes.items() if axis_state.is_held)

    def handle_datagram(self, datagram: bytes, sender: Address) -> None:
        message = decode_command(datagram)
        if message is None:
            return
        is_this_flight = message.flight_id == self.status.flight_id
        if message.type == MessageType.RELEASE:
            for axis, claim in message.get_claims().items():
                self._end_claim(axis, EndReason.RELEASED, None if claim == ANY_CLAIM else claim)
        elif message.type == MessageType.PING:
            self.status = self.status._replace(counter=message.counter)
        elif message.type == MessageType.HOLD and is_this_flight:
            self._handle_hold(message)
        elif message.type == MessageType.REPOSITION and is_this_flight:
            with suppress(SildError):  # the condition cannot be trimmed, so the old flight continues
                start = parse_reposition_message(self.aircraft, message)
                start = replace(start, seed=self.start.seed, weather=self.start.weather)
                self.set_air_mass(STANDARD_AIR_MASS)
                self.reposition(start)

    def _handle_hold(self, message: CommandMessage) -> None:
        commands = Commands(message.throttle, message.elevator, message.aileron, message.rudder)
        if not (commands.is_safe() and abs(message.release_elevator) <= 1.0):
            return
        claims = message.get_claims()
        for axis, claim in claims.items():
            if claim == self._axes[axis].claim and message.counter <= self._axes[axis].counter:
                return  # a late or duplicate datagram
        for axis, claim in claims.items():
            if claim > 0 and claim != self._axes[axis].ended_claim:
                self._hold_axis(axis, claim, message)
        self.status = self.status._replace(counter=message.counter)

    def _hold_axis(self, axis: Axis, claim: float, message: CommandMessage) -> None:
        axis_state = self._axes[axis]
        if claim != axis_state.claim:
            for name in AXIS_CONTROLS[axis]:
                self._detectors[name].set_reference()
        axis_state.claim = claim
        if axis in self.autopilot.get_engaged_axes():
            self._end_claim(axis, EndReason.AUTOPILOT)
            return
        axis_state.is_held = True
        axis_state.counter = message.counter
        axis_state.command_age_s = 0.0
        values = {name: getattr(message, name) for name in AXIS_CONTROLS[axis]}
        if axis == "thrust" and 0.0 <= message.speedbrake <= 1.0:
            values["speedbrake"] = message.speedbrake
        elif axis == "pitch":
            self._release_elevator = message.release_elevator
        elif axis == "roll":
            values["heading_bug_deg"] = nan if message.heading_bug_deg == UNSET else message.heading_bug_deg
        self.controls = self.controls._replace(**values)

    def _suspend_axis(self, axis: Axis) -> None:
        if not self._axes[axis].is_held:
            return
        self._axes[axis].is_held = False
        if axis == "pitch":
            self.controls = self.controls._replace(elevator=self._release_elevator)
        elif axis == "roll":
            self.controls = self.controls._replace(aileron=0.0, rudder=0.0, heading_bug_deg=nan)
        for name in AXIS_CONTROLS[axis]:
            if self._detectors[name].exceeded_s:
                self.controls = self.controls._replace(**{name: self._detectors[name].reading})

    def _end_claim(self, axis: Axis, reason: EndReason, claim: float | None = None) -> None:
        axis_state = self._axes[axis]
        claim = axis_state.claim if claim is None else claim
        if claim in (0.0, axis_state.ended_claim):
            return
        if claim == axis_state.claim:
            self._suspend_axis(axis)
            axis_state.claim = 0.0
        axis_state.ended_claim = claim
        axis_state.end_reason = reason

    def _apply_pilot_inputs(self) -> None:
        """A joystick axis writes its property only when its reading changes."""
        for name, reading in zip(CONTROLS, self.read_pilot_inputs(), strict=False):
            detector, axis = self._detectors[name], COMMAND_AXES[name]
            if reading != detector.reading and not self._axes[axis].is_held:
                self.controls = self.controls._replace(**{name: reading})
            detector.update(reading, 1.0 / self.fps)
            if detector.exceeded_s > OVERRIDE_DEBOUNCE_S:
                self._end_claim(axis, EndReason.PILOT_INPUT)

    def _update_axes(self) -> None:
        autopilot_axes = self.autopilot.get_engaged_axes()
        fields = {"autopilot_mask": float(sum(1 << AXIS_NAMES.index(axis) for axis in autopilot_axes))}
        for axis, axis_state in self._axes.items():
            if axis in autopilot_axes:
                self._end_claim(axis, EndReason.AUTOPILOT)
            if not self.paused:
                axis_state.command_age_s += 1.0 / self.fps
            if axis_state.command_age_s > COMMAND_TIMEOUT_S:
                self._suspend_axis(axis)
            fields[f"{axis}_claim"] = axis_state.claim if axis_state.is_held else 0.0
            fields[f"{axis}_ended_claim"] = axis_state.ended_claim
            fields[f"{axis}_end_reason"] = axis_state.end_reason
        self.status = self.status._replace(**fields)

    def step_frame(self) -> list[Packet]:
        self._apply_pilot_inputs()
        self._update_axes()
        controls = self.apply_autopilot(self.controls)
        if 0.0 <= controls.heading_bug_deg <= 360.0:
            # FlightGear's generic heading hold moves only the ailerons.
            aileron, _ = compute_heading_hold(self.state, controls.heading_bug_deg)
            controls = controls._replace(aileron=aileron)
        self.controls = controls
        self.advance_flight(controls)
        state = self.state._replace(
            time_s=self.time_s,
            # FlightGear reports the rate of true altitude.
            vertical_speed_fpm=self.state.vertical_speed_fpm * self.sim.get_expansion(),
            **{name: getattr(controls, name) for name in CONTROLS},
        )
        if self.engine_kind == "piston":
            state = state._replace(n1_pct=0.0)  # as for any property with no value
        return [(encode_telemetry(self.status, state, self.aircraft.engines, self._description), self.send)]
