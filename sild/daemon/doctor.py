"""`sild doctor`: runs the checks of the selected simulator's link."""

from pathlib import Path
from typing import Any, Literal

from sild.daemon.config import load_config
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.units import parse_duration_s
from sild.sims.diagnosis import Finding
from sild.sims.flightgear import doctor as flightgear
from sild.sims.xplane import doctor as xplane

MIN_DURATION_S, MAX_DURATION_S = 1.0, 600.0


def diagnose_simulator(
    sim: Literal["jsbsim", "xplane", "flightgear"] | None = None,
    *,
    config: Path | str | None = None,
    listen: str | None = None,
    send: str | None = None,
    aircraft: str | None = None,
    xplane_version: Literal[11, 12] | None = None,
    duration: str | float = 4.0,
    capture: Path | str | None = None,
) -> dict[str, Any]:
    """Observe the link for `duration`, and return `sim`, `ok` and `findings`. It moves no control.

    The arguments are the options of `sild doctor`.
    """
    flags = {"listen": listen, "send": send, "aircraft": aircraft, "xplane": {"version": xplane_version}}
    settings = load_config(config, sim=sim, **flags)
    if sim is None and settings.sim == "jsbsim":
        settings = load_config(config, sim="xplane", **flags)
    profile, duration_s = load_aircraft(settings.aircraft), parse_duration_s(duration)
    if not MIN_DURATION_S <= duration_s <= MAX_DURATION_S:
        raise InputError(f"duration {duration_s:g} s must be from {MIN_DURATION_S:g} to {MAX_DURATION_S:g} s")
    if settings.sim == "jsbsim":
        findings = [Finding("link", True, "JSBSim runs inside sild, so there is no link to check")]
    else:
        addresses = settings.listen_address, settings.send_address
        capture_path = Path(capture) if capture else None
        if settings.sim == "flightgear":
            findings = flightgear.diagnose_link(profile, *addresses, duration_s, capture_path)
        else:
            findings = xplane.diagnose_link(profile, *addresses, settings.xplane, duration_s, capture_path)
    return {
        "sim": settings.sim,
        "ok": all(finding.ok for finding in findings),
        "findings": [finding._asdict() for finding in findings],
    }
