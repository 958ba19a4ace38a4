"""The faults that FlightGear's telemetry shows, each with its remedy."""

from math import isnan

from sild.flight.aircraft import Aircraft
from sild.flight.axes import COMMAND_AXES, Axes, Axis, sort_axes
from sild.flight.faults import Fault, FaultCode
from sild.flight.state import State, find_missing_fields
from sild.sims.flightgear.properties import (
    UNSET_PROPERTY,
    compute_properties_checksum,
    expand_engines,
    resolve_paths,
)
from sild.sims.flightgear.protocol import BRIDGE_VERSION, BridgeFault, EndReason, Status
from sild.sims.flightgear.telemetry import TELEMETRY_BYTES, Telemetry, read_bridge_version
from sild.sims.udp import UdpPort, format_address

_SETUP_REMEDY = (
    "run `sild setup flightgear` again, and restart FlightGear with the whole command that it prints"
)
_START_REMEDY = "start FlightGear with the whole command that `sild setup flightgear` prints"

_WEIGHT_MARGIN = 0.1
_BRIDGE_FAULTS: dict[float, Fault] = {
    BridgeFault.REPLAY: Fault(FaultCode.REPLAY_ACTIVE, "FlightGear is showing a replay; end it"),
    BridgeFault.CRASHED: Fault(FaultCode.AIRCRAFT_CRASHED, "the aircraft has crashed; reset FlightGear"),
}


def build_no_data_fault(port: UdpPort, options: str) -> Fault:
    """`options` are those that FlightGear needs to reach `port`."""
    cause = f"no data from FlightGear on {format_address(port.listen)}"
    if port.rejected_count:
        cause += f" (data from {port.last_rejected_host} is ignored: see --send)"
    return Fault(FaultCode.NO_DATA, f"{cause}; {_START_REMEDY}, with {options}")


def build_layout_fault(datagram: bytes, options: str) -> Fault:
    """Return the fault for a datagram that is not this version's telemetry."""
    version = read_bridge_version(datagram)
    if version not in (None, BRIDGE_VERSION):
        message = (
            f"FlightGear was set up by another version of sild (bridge version {version}, "
            f"not {BRIDGE_VERSION}); {_SETUP_REMEDY}"
        )
    else:
        message = (
            f"a datagram of {len(datagram)} bytes is not in sild's {TELEMETRY_BYTES}-byte layout; "
            f"{_SETUP_REMEDY}, with {options}"
        )
    return Fault(FaultCode.INVALID_DATA, message)


def find_telemetry_fault(aircraft: Aircraft | None, telemetry: Telemetry) -> Fault | None:
    """Return the reason why `telemetry` gives no usable state."""
    if not telemetry.status.bridge_version:
        message = f"sild's bridge (--config) is not loaded in FlightGear; {_START_REMEDY}"
        return Fault(FaultCode.INVALID_DATA, message)
    if telemetry.has_invalid_values and find_missing_fields(telemetry.state):
        return Fault(FaultCode.INVALID_DATA, "FlightGear sends values that are not finite; reset it")
    if not telemetry.status.flight_id:
        return Fault(FaultCode.NOT_FLYING, "FlightGear is still starting; wait until the aircraft flies")
    if isnan(telemetry.state.time_s):
        return find_missing_properties(aircraft, telemetry.state, ["time_s"])
    return None


def build_overwrite_fault(control: str, path: str) -> Fault:
    """Return the fault for a control whose property `path` does not read back as sent."""
    message = (
        f"the {control} ({expand_engines(path, 1)[0]}) does not keep the commanded value; "
        f"switch off the aircraft's autopilot, or set flightgear_properties.{control} in the aircraft profile"
    )
    return Fault(FaultCode.CONTROL_CONFLICT, message, frozenset([COMMAND_AXES[control]]))


def find_bridge_fault(status: Status) -> Fault | None:
    """Return a fault if FlightGear is in a replay or has crashed."""
    return _BRIDGE_FAULTS.get(status.fault)


def build_autopilot_fault(axes: Axes) -> Fault:
    """Return the conflict with FlightGear's own autopilot on `axes`."""
    message = f"FlightGear's own autopilot holds {_format_axes(axes)}; switch that mode off"
    return Fault(FaultCode.CONTROL_CONFLICT, message, axes)


def find_ended_claims_fault(status: Status, claims: dict[Axis, int]) -> Fault | None:
    """Return a fault for those of `claims` that the bridge has ended, for one reason at a time."""
    ended_claims = status.thrust_ended_claim, status.pitch_ended_claim, status.roll_ended_claim
    for claim in claims.values():
        if claim in ended_claims:
            return _build_ended_claims_fault(status, claims)
    return None


def _build_ended_claims_fault(status: Status, claims: dict[Axis, int]) -> Fault | None:
    reasons = {axis: status.get_end_reason(axis, claim) for axis, claim in claims.items()}
    reason = next(filter(None, reasons.values()), None)
    if reason is None:
        return None
    axes = frozenset(axis for axis in reasons if reasons[axis] == reason)
    if reason == EndReason.PILOT_INPUT:
        return Fault(FaultCode.PILOT_OVERRIDE, f"the pilot moved the {_format_axes(axes)} controls", axes)
    if reason == EndReason.DISCONNECT:
        return Fault(FaultCode.PILOT_OVERRIDE, f"the pilot disconnected {_format_axes(axes)}", axes)
    if reason == EndReason.AUTOPILOT:
        return build_autopilot_fault(axes)
    message = "the controls were released from outside, as by `sild release`"
    return Fault(FaultCode.RELEASED_EXTERNALLY, message, axes)


def find_aircraft_mismatch(aircraft: Aircraft | None, telemetry: Telemetry) -> Fault | None:
    """Return a fault if FlightGear is not flying, or was not set up for, the profile `aircraft`."""
    if aircraft is None:
        return None
    limits, weight_lb = aircraft.limits, telemetry.state.weight_lb
    profile = f"the profile {aircraft.name}"
    remedy = "give `sild setup flightgear` and this command the same --aircraft, and restart FlightGear"
    engine_count = telemetry.count_engines()
    if engine_count not in (0, aircraft.engines):
        cause = f"FlightGear's aircraft has {engine_count} engines, but {profile} has {aircraft.engines}"
    elif telemetry.status.properties_checksum != compute_properties_checksum(aircraft):
        cause = f"FlightGear was set up with other flightgear_properties than {profile} has"
    elif (
        weight_lb < (1 - _WEIGHT_MARGIN) * limits.empty_weight_lb
        or weight_lb > (1 + _WEIGHT_MARGIN) * limits.max_weight_lb
    ):
        cause = f"a weight of {weight_lb:,.0f} lb does not fit {profile}"
    else:
        return None
    return Fault(FaultCode.WRONG_AIRCRAFT, f"{cause}; {remedy}")


def find_missing_properties(aircraft: Aircraft | None, state: State, fields: list[str]) -> Fault | None:
    """Return a fault that names the properties of those `fields` that are NaN in `state`."""
    paths = resolve_paths(aircraft)
    names = [name for name in fields if isnan(getattr(state, name))]
    names = ["static_pressure_hpa" if paths[name] == UNSET_PROPERTY else name for name in names]
    if not names:
        return None
    missing_paths = ", ".join(expand_engines(paths[name], 1)[0] for name in names)
    return Fault(
        FaultCode.INVALID_DATA,
        f"FlightGear has no property {missing_paths}; "
        f"set flightgear_properties.{names[0]} in the profile, and run `sild setup flightgear` again",
    )


def _format_axes(axes: Axes) -> str:
    return " and ".join(sort_axes(axes))
