"""The reasons for which the X-Plane link refuses to acquire the controls."""

from math import isnan

from sild.flight.aircraft import Aircraft
from sild.flight.axes import Axes, sort_axes
from sild.flight.faults import Fault, FaultCode
from sild.sims.diagnosis import Finding
from sild.sims.settings import XPlaneSettings
from sild.sims.udp import UdpPort
from sild.sims.xplane import checks
from sild.sims.xplane.channel_decoder import ChannelDecoder
from sild.sims.xplane.channels import JOYSTICK_FLAG
from sild.sims.xplane.releases import ReleaseTracker

_SUBSCRIPTION_TIMEOUT_S = 1.5
_ENGAGE_CHANNELS = (
    "engine_count",
    "flight_director",
    "lateral_mode",
    "vertical_mode",
    "autothrottle",
    "hardware_pitch",
)


def _build_fault(code: FaultCode, findings: list[Finding]) -> Fault | None:
    """Combine the failed `findings`, so that the user can fix them all at once."""
    failures = [finding for finding in findings if not finding.ok]
    if not failures:
        return None
    details = [finding.detail for finding in failures]
    remedies = [finding.remedy for finding in failures]
    return Fault(code, "; ".join(details + remedies))


def find_data_fault(
    port: UdpPort, decoder: ChannelDecoder, settings: XPlaneSettings, now_s: float
) -> Fault | None:
    """Return a fault if the data is missing, which hides every other failure, or is incomplete."""
    if fault := _build_fault(FaultCode.NO_DATA, [checks.check_data(port, decoder, settings, now_s)]):
        return fault
    findings = [checks.check_version(decoder, settings), checks.check_groups(decoder)]
    return _build_fault(FaultCode.INVALID_DATA, findings)


def find_aircraft_mismatch(
    decoder: ChannelDecoder, aircraft: Aircraft | None, weight_lb: float
) -> Fault | None:
    """Return a fault if X-Plane is not flying the profile `aircraft`."""
    return _build_fault(FaultCode.WRONG_AIRCRAFT, [checks.check_aircraft(decoder, aircraft, weight_lb)])


def find_foreign_overrides(decoder: ChannelDecoder, releases: ReleaseTracker, axes: Axes) -> Fault | None:
    """Return a fault for those of `axes` whose override flag another program has set."""
    values, table = decoder.values, decoder.table
    foreign_flags = {
        axis: flag
        for axis in sort_axes(axes)
        for flag in table.get_axis_flags(axis) + ([] if axis == "thrust" else [JOYSTICK_FLAG])
        if values[flag] == 1.0 and not releases.owns_override(table.flag_releases[flag])
    }
    if not foreign_flags:
        return None
    message = (
        f"another program has set {' and '.join(dict.fromkeys(foreign_flags.values()))}; "
        f"leave {' and '.join(foreign_flags)} to it, or run `sild release --all` if it has stopped"
    )
    return Fault(FaultCode.CONTROL_CONFLICT, message, frozenset(foreign_flags))


def find_missing_replies(decoder: ChannelDecoder, settings: XPlaneSettings, now_s: float) -> Fault | None:
    """DATA can arrive before the replies that the aircraft, conflict and pilot checks depend on."""
    is_connecting = settings.subscribe and now_s - decoder.first_data_s < _SUBSCRIPTION_TIMEOUT_S
    names = *_ENGAGE_CHANNELS, *decoder.table.flag_paths, *decoder.table.replaced_channels
    if is_connecting and any(isnan(decoder.values[name]) for name in names):
        return Fault(FaultCode.NO_DATA, "X-Plane has not yet replied to sild's requests; wait a second")
    return _build_fault(FaultCode.INVALID_DATA, [checks.check_replacements(decoder)])
