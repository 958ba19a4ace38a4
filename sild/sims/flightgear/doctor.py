"""`sild doctor` for FlightGear. It moves no control."""

from math import isnan
from pathlib import Path

from sild.flight.aircraft import Aircraft
from sild.flight.axes import sort_axes
from sild.flight.state import State
from sild.sims.diagnosis import (
    Finding,
    Observation,
    build_fault_finding,
    check_arrival,
    check_clock,
    check_rate,
    observe_link,
    run_diagnosis,
)
from sild.sims.flightgear.faults import find_aircraft_mismatch, find_bridge_fault, find_missing_properties
from sild.sims.flightgear.link import FlightGearLink
from sild.sims.link import Address
from sild.sims.udp import format_address

# Without these, sild cannot navigate or account for fuel. A jet's N1, for example, is optional.
_EXPECTED_FIELDS = (*State._fields[: State._fields.index("alpha_deg")], "qnh_hpa")


def _check_properties(link: FlightGearLink) -> Finding:
    """A property that the profile names must exist, even if its field is optional."""
    state = link.telemetry.state
    replacements = link.aircraft.flightgear_properties if link.aircraft else {}
    fields = [name for name in State._fields if name in _EXPECTED_FIELDS or name in replacements]
    unknown_fields = [name for name, value in state._asdict().items() if isnan(value)]
    detail = "every property has a value"
    if unknown_fields:
        detail = f"every property has a value, except the optional {', '.join(unknown_fields)}"
    return build_fault_finding("properties", find_missing_properties(link.aircraft, state, fields), detail)


def evaluate_observation(link: FlightGearLink, observation: Observation) -> list[Finding]:
    """Return the findings for `link`, after `observe_link` has produced `observation`."""
    start_remedy = (
        f"start FlightGear with the command that `sild setup flightgear` prints, with {link.format_options()}"
    )
    findings = [
        Finding("port", True, f"listening on {format_address(link.port.listen)}"),
        check_arrival(link.port, start_remedy),
    ]
    if not link.port.received_count:
        return findings
    if not observation.samples:
        return [*findings, build_fault_finding("layout", link.rejection, "")]
    aircraft_fault = find_aircraft_mismatch(link.aircraft, link.telemetry)
    aircraft_detail = f"the engines and weight fit {link.aircraft.name}" if link.aircraft else "no profile"
    command_fault = None if link.is_acknowledged() else link.build_ack_timeout_fault()
    flight_detail = "no replay or crash"
    if autopilot_axes := link.status.get_autopilot_axes():
        flight_detail += f"; FlightGear's own autopilot holds {' and '.join(sort_axes(autopilot_axes))}"
    return [
        *findings,
        Finding("layout", True, "the data is in sild's layout"),
        build_fault_finding("aircraft", aircraft_fault, aircraft_detail),
        _check_properties(link),
        check_rate(
            observation, "raise FlightGear's frame rate: shrink its window, or set it up with --headless"
        ),
        check_clock(observation),
        build_fault_finding("commands", command_fault, "FlightGear echoes sild's counter"),
        build_fault_finding("flight", find_bridge_fault(link.status), flight_detail),
    ]


def diagnose_link(
    aircraft: Aircraft, listen: Address, send: Address, duration_s: float, capture: Path | None = None
) -> list[Finding]:
    """Observe FlightGear for `duration_s`, and return the findings. Save the datagrams to `capture`."""

    def inspect_link(link: FlightGearLink) -> tuple[Observation, list[Finding]]:
        observation = observe_link(link, link.port, duration_s)
        return observation, evaluate_observation(link, observation)

    return run_diagnosis("flightgear", lambda: FlightGearLink(aircraft, listen, send), inspect_link, capture)
