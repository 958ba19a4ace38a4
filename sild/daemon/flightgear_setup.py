"""`sild setup flightgear`: installs FlightGear's files for a start condition."""

from pathlib import Path
from typing import Any

from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT, load_aircraft
from sild.paths import get_data_directory
from sild.runtime.start import build_start_condition
from sild.sims.flightgear.install import install_files, install_files_without_profile
from sild.sims.flightgear.start_condition import parse_start_without_profile
from sild.sims.link import parse_address


def install_flightgear_files(
    directory: Path | str | None = None,
    *,
    aircraft: Path | str | None = None,
    model: str | None = None,
    listen: str = "127.0.0.1:15500",
    send: str = "127.0.0.1:15501",
    altitude: str | None = None,
    weight: str | None = None,
    speed: str | None = None,
    heading: str = "90",
    headless: bool = False,
) -> dict[str, Any]:
    """Write the protocol and the aircraft, and return the commands that start FlightGear and the daemon.

    The arguments are the options of `sild setup flightgear`.
    """
    directory = Path(directory or get_data_directory() / "flightgear")
    addresses = parse_address(listen, "listen"), parse_address(send, "send")
    if model is None:
        profile = load_aircraft(DEFAULT_AIRCRAFT if aircraft is None else aircraft)
        start = build_start_condition(profile, altitude=altitude, weight=weight, speed=speed, heading=heading)
        return install_files(profile, start, directory, *addresses, headless)
    if aircraft is not None or weight is not None:
        raise InputError("--model flies with no profile and with its own load; omit --aircraft and --weight")
    model_start = parse_start_without_profile(altitude, speed, heading)
    return install_files_without_profile(model, model_start, directory, *addresses, headless)
