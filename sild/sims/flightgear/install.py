"""`sild setup flightgear`: installs FlightGear's files, and builds the command that starts it with them."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT, Aircraft, get_aircraft_reference
from sild.flight.atmosphere import compute_standard_tas_kt
from sild.flight.condition import Condition
from sild.flight.units import FPS_PER_KT
from sild.paths import expand_user
from sild.sims.embedded import EmbeddedSim
from sild.sims.flightgear.protocol import build_generic_options, get_installed_name
from sild.sims.flightgear.start_condition import build_reposition_message
from sild.sims.flightgear.xml_files import write_aircraft, write_bridge
from sild.sims.link import Address
from sild.sims.udp import UdpPort, format_address

_BASE_OPTIONS = [
    "--disable-terrasync",
    "--disable-real-weather-fetch",
    "--disable-sentry",
    "--disable-fgcom",
    "--disable-ai-traffic",
    "--disable-save-on-exit",
    "--ignore-autosave",
    "--timeofday=noon",
    "--prop:/environment/config/enabled=false",
]
_CLEAN_START_OPTION = "--prop:bool:/sild/start/is-clean=true"
# Without a D-Bus session fgfs aborts. Software rendering costs least on one thread.
_HEADLESS_LAUNCHER = [
    *("env", "LP_NUM_THREADS=0"),
    *("xvfb-run", "-a", "-s", "-screen 0 320x240x24 -nolisten tcp"),
    *("dbus-run-session", "--"),
]
_HEADLESS_OPTIONS = [
    "--disable-ai-models",
    "--disable-sound",
    "--disable-splash-screen",
    "--disable-gui",
    "--geometry=64x48",
    "--max-fps=60",
    *(
        f"--prop:/sim/rendering/draw-mask/{part}=false"
        for part in ("terrain", "models", "aircraft", "clouds")
    ),
]


def find_fgfs() -> str | None:
    """Return FlightGear's executable. Debian omits /usr/games from the PATH of root and of services."""
    return shutil.which("fgfs") or shutil.which("fgfs", path="/usr/games")


def _build_position_options(start: Condition) -> list[str]:
    return [
        f"--lat={start.lat_deg:g}",
        f"--lon={start.lon_deg:g}",
        f"--altitude={start.altitude_ft:g}",
        f"--heading={start.heading_deg:g}",
        "--pitch=0",
        f"--uBody={compute_standard_tas_kt(start.ias_kt, start.altitude_ft) * FPS_PER_KT:.2f}",
    ]


def _build_start_options(aircraft: Aircraft, start: Condition, directory: Path) -> list[str]:
    message = build_reposition_message(aircraft, start)
    options = _build_position_options(start)
    if aircraft.jsbsim_model is None:  # one of FlightGear's own aircraft, with its own fuel and payload
        return [f"--aircraft={aircraft.name}", *options, _CLEAN_START_OPTION]
    return [
        f"--fg-aircraft={directory / 'Aircraft'}",
        f"--aircraft={get_installed_name(aircraft)}",
        *options,
        f"--prop:double:/sild/start/fuel-lb={message.fuel_lb:.1f}",
        f"--prop:double:/sild/start/payload-lb={message.payload_lb:.1f}",
    ]


def _format_command(name: str, listen: Address, send: Address, *options: str) -> str:
    addresses = "--listen", format_address(listen), "--send", format_address(send)
    return shlex.join(["sild", name, "--sim", "flightgear", *addresses, *options])


def _resolve_directory(directory: Path) -> Path:
    directory = expand_user(directory).resolve()
    if ":" in str(directory):
        raise InputError(f"dir {directory}: FlightGear splits a path at ':'; choose a directory without one")
    return directory


def _install_bridge(
    aircraft: Aircraft | None,
    start_options: list[str],
    directory: Path,
    addresses: tuple[Address, Address],
    headless: bool,
) -> dict[str, Any]:
    """Write the protocol and the bridge, and return FlightGear's command."""
    listen, send = addresses
    probe = UdpPort((listen[0], 0), send)
    sild_address = probe.get_local_host(), listen[1]
    probe.close()
    if sild_address == probe.peer:
        raise InputError(f"listen and send are both {format_address(send)}; give each its own port")

    name = get_installed_name(aircraft)
    protocol_path = directory / "Protocol" / f"{name}.xml"
    bridge_path = directory / f"{name}-bridge.xml"
    write_bridge(aircraft, protocol_path, bridge_path)

    argv = [find_fgfs() or "fgfs", *_BASE_OPTIONS, *start_options]
    argv += [
        f"--data={directory}",
        f"--config={bridge_path}",
        *build_generic_options(aircraft, sild_address, probe.peer),
    ]
    if headless:
        argv = [*_HEADLESS_LAUNCHER, *argv, *_HEADLESS_OPTIONS]
    return {"dir": directory, "protocol": protocol_path, "command": shlex.join(argv), "argv": argv}


def install_files(
    aircraft: Aircraft,
    start: Condition,
    directory: Path,
    listen: Address,
    send: Address,
    headless: bool = False,
) -> dict[str, Any]:
    """Write the protocol, the bridge and the model under `directory`, and return both programs' commands."""
    if aircraft.xplane_datarefs and aircraft.jsbsim_model is None and not aircraft.flightgear_properties:
        raise InputError(
            f"{aircraft.name} is a profile for X-Plane only; choose another --aircraft, or --model"
        )
    aircraft.check(start)
    directory = _resolve_directory(directory)
    if aircraft.jsbsim_model is not None:
        # This raises if the start cannot be trimmed, which FlightGear does not report.
        EmbeddedSim(aircraft, start)
    start_options = _build_start_options(aircraft, start, directory)
    result = _install_bridge(aircraft, start_options, directory, (listen, send), headless)
    if aircraft.jsbsim_model is not None:
        write_aircraft(aircraft, directory / "Aircraft" / get_installed_name(aircraft))
    reference = get_aircraft_reference(aircraft)
    run_options = () if reference == DEFAULT_AIRCRAFT else ("--aircraft", reference)
    return result | {"run": _format_command("run", listen, send, *run_options)}


def install_files_without_profile(
    model: str,
    start: Condition | None,
    directory: Path,
    listen: Address,
    send: Address,
    headless: bool = False,
) -> dict[str, Any]:
    """Like `install_files`, for FlightGear's own aircraft `model`. With no `start` it is on the ground."""
    if not re.fullmatch(r"[\w.+-]{1,80}", model, re.ASCII):
        raise InputError(f"model {model!r:.80} must be a name that `fgfs --show-aircraft` lists, like c172p")
    start_options = [f"--aircraft={model}"]
    if start is not None:
        start_options += [*_build_position_options(start), _CLEAN_START_OPTION]
    result = _install_bridge(None, start_options, _resolve_directory(directory), (listen, send), headless)
    return result | {"run": _format_command("identify", listen, send, "--out", f"my-{model}")}
