"""`sild doctor` for X-Plane. It moves no control."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from sild.flight.aircraft import Aircraft
from sild.flight.state import State
from sild.sims.diagnosis import (
    Finding,
    Observation,
    build_fault_finding,
    check_clock,
    check_rate,
    observe_link,
    run_diagnosis,
)
from sild.sims.link import Address
from sild.sims.settings import XPlaneSettings
from sild.sims.udp import format_address
from sild.sims.xplane import checks, protocol
from sild.sims.xplane.channels import FUEL_FLOW_GROUP, GROUP_NAMES, VERSION_11_GROUPS, WEIGHTS_GROUP
from sild.sims.xplane.consistency import check_consistency
from sild.sims.xplane.link import XPlaneLink
from sild.sims.xplane.release_journal import read_journal_entries

# Groups whose layout on version 12 is poorly documented. They are printed, and included in a capture.
SURVEYED_GROUPS = (0, 1, 5, 11, 13, 17, 18, 20, 25, 26, 35, 41, 45, 62, 63, 118, 151, 152)

_MAX_SUBSCRIBE_DURATION_S = 1.5


def _check_commands(link: XPlaneLink, now_s: float) -> Finding:
    peer = format_address(link.port.peer)
    if link.decoder.has_replies(now_s):
        return Finding("commands", True, f"X-Plane replies to requests sent to {peer}")
    if not link.settings.subscribe:
        return Finding("commands", True, "not tested with DATA only: engaging checks the echo of a command")
    remedy = (
        f"{checks.ACCEPT_CONNECTIONS} and check that {peer} is its receiving port; "
        "to fly by DATA alone, set xplane.subscribe = false"
    )
    return Finding("commands", False, "commands are not arriving: X-Plane replies to no request", remedy)


def _check_overrides(link: XPlaneLink) -> Finding:
    """An add-on may hold an override as part of its normal operation, so only sild's own is a failure."""
    table = link.decoder.table
    set_flags = [flag for flag in table.flag_paths if link.decoder.values[flag] == 1.0]
    orphaned_releases = {
        datagram
        for entry in read_journal_entries()
        if entry.is_orphaned and entry.release.address == link.port.peer
        for datagram in entry.release.datagrams
    }
    if orphaned_flags := [flag for flag in set_flags if table.flag_releases[flag] in orphaned_releases]:
        detail = f"a killed sild left {', '.join(orphaned_flags)} set, so the pilot is locked out"
        return Finding("overrides", False, detail, "run `sild release`")
    if set_flags:
        detail = (
            f"another program has set {', '.join(set_flags)}, so sild will not engage there; "
            "`sild release --all` would clear it"
        )
        return Finding("overrides", True, detail)
    return Finding("overrides", True, "no override flag reads as set")


def _check_fuel_groups(link: XPlaneLink, state: State) -> Finding:
    if state.fuel_flow_pph >= 0 and state.weight_lb > 0:
        return Finding("fuel", True, f"{state.fuel_flow_pph:,.0f} lb/h at {state.weight_lb:,.0f} lb")
    finding = checks.check_groups(link.decoder, (FUEL_FLOW_GROUP, WEIGHTS_GROUP))
    if finding.ok:
        return Finding("fuel", False, "groups 45 and 63 hold no valid flow and weight", "check the version")
    return finding._replace(check="fuel")


def _describe_groups(observation: Observation) -> list[Finding]:
    """Report the framing and raw slots, for comparison with X-Plane's on-screen values."""
    packets = [groups for _, datagram in observation.datagrams if (groups := protocol.decode_data(datagram))]
    latest_slots = {index: slots for groups in packets for index, slots in groups.items()}
    max_group_count = max(map(len, packets), default=0)
    sequences = {tuple(groups) for groups in packets[-10:]}
    order = "ascending" if all(list(indices) == sorted(indices) for indices in sequences) else "unsorted"
    splitting = "split over several" if len(sequences) > 1 else "not split"
    findings = [Finding("framing", True, f"up to {max_group_count} groups a datagram, {order}, {splitting}")]
    for index in SURVEYED_GROUPS:
        if index in latest_slots:
            texts = ["-" if value == protocol.UNUSED else f"{value:.6g}" for value in latest_slots[index]]
            findings.append(Finding(f"group {index}", True, " ".join(texts)))
    return findings


def _check_pause(link: XPlaneLink, observation: Observation) -> Finding:
    if link.decoder.values["paused"] != 1.0:
        return check_clock(observation)
    behavior = "continues" if link.decoder.has_data(observation.end_s) else "has stopped"
    return Finding("clock", False, f"X-Plane is paused, and its DATA {behavior}", "unpause it")


def run_checks(link: XPlaneLink, observation: Observation) -> list[Finding]:
    """Return the findings of every check that `observation` has the data for."""
    decoder, now_s = link.decoder, observation.end_s
    data_finding = checks.check_data(link.port, decoder, link.settings, now_s)
    findings = [Finding("port", True, f"listening on {format_address(link.port.listen)}"), data_finding]
    if not data_finding.ok:
        return findings
    state = observation.samples[-1][1] if observation.samples else State()
    return [
        *findings,
        checks.check_version(decoder, link.settings),
        checks.check_groups(decoder),
        _check_commands(link, now_s),
        check_rate(
            observation, "raise the UDP rate in Settings > Data Output, and the frame rate, to 20 or more"
        ),
        _check_pause(link, observation),
        build_fault_finding("flight", checks.find_flight_fault(decoder), "no replay or crash"),
        _check_overrides(link),
        *([_check_fuel_groups(link, state)] if decoder.version else []),
        checks.check_aircraft(decoder, link.aircraft, state.weight_lb),
        *([checks.check_replacements(decoder)] if decoder.table.replacements else []),
        *check_consistency(decoder, observation),
        *_describe_groups(observation),
    ]


def observe_with_survey(
    link: XPlaneLink, observe: Callable[[float], Observation], duration_s: float
) -> Observation:
    """Let the link subscribe, then observe with SURVEYED_GROUPS selected, and deselect those added."""
    if not link.settings.subscribe:
        return observe(duration_s)
    subscribe_duration_s = min(duration_s / 2, _MAX_SUBSCRIBE_DURATION_S)
    observe(subscribe_duration_s)
    selected_groups = link.decoder.get_groups() | (GROUP_NAMES.keys() - VERSION_11_GROUPS)
    added_groups = [group for group in SURVEYED_GROUPS if group not in selected_groups]
    if not added_groups or not link.decoder.get_groups():
        return observe(duration_s - subscribe_duration_s)
    link.port.send(protocol.encode_group_selection(added_groups))
    try:
        return observe(duration_s - subscribe_duration_s)
    finally:
        link.port.send(protocol.encode_group_selection(added_groups, b"USEL"))


def diagnose_link(
    aircraft: Aircraft,
    listen: Address,
    send: Address,
    settings: XPlaneSettings,
    duration_s: float,
    capture: Path | None = None,
) -> list[Finding]:
    """Open a link, observe it for `duration_s` and check it. `capture` receives the datagrams."""

    def inspect_link(link: XPlaneLink) -> tuple[Observation, list[Finding]]:
        observation = observe_with_survey(link, partial(observe_link, link, link.port), duration_s)
        return observation, run_checks(link, observation)

    return run_diagnosis(
        "xplane", lambda: XPlaneLink(aircraft, listen, send, settings), inspect_link, capture
    )
