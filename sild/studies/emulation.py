"""`sild emulate`: embedded JSBSim behind a simulator's UDP protocol, in real time."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Literal

from sild.emulators.base import Emulator
from sild.emulators.flightgear import FlightGearEmulator
from sild.emulators.network import NetworkFaults, parse_delay_s
from sild.emulators.server import run_emulator, run_until_signal
from sild.emulators.xplane.emulator import DEFAULT_GROUPS, XPlaneEmulator
from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT, load_aircraft
from sild.flight.condition import Turbulence
from sild.flight.units import parse_duration_s
from sild.navigation.weather_files import load_weather
from sild.runtime.start import build_start_condition
from sild.sims.air_mass import AirMass
from sild.sims.flightgear import link as flightgear_link
from sild.sims.link import parse_address
from sild.sims.udp import UdpPort, format_address
from sild.sims.xplane import link as xplane_link

_STATE_FIELDS = ("time_s", "altitude_ft", "ias_kt", "heading_deg", "weight_lb", "fuel_lb")


def emulate(
    sim: Literal["xplane", "flightgear"],
    *,
    listen: str | None = None,
    send: str | None = None,
    aircraft: Path | str = DEFAULT_AIRCRAFT,
    altitude: str | float | None = None,
    weight: str | float | None = None,
    speed: str | float | None = None,
    heading: str | float = 90.0,
    wind: str = "0/0",
    weather: Path | str | None = None,
    turbulence: Turbulence = "none",
    isa_deviation: float | None = None,
    qnh: float = 1013.25,
    seed: int = 0,
    fps: float = 60.0,
    speed_up: int = 1,
    loss: float = 0.0,
    jitter: str | float = 0.0,
    delay: str | float = 0.0,
    duplication: float = 0.0,
    reordering: float = 0.0,
    duration: str | float | None = None,
    version: Literal[11, 12] = 12,
    data_only: bool = False,
    unticked: bool = False,
    pause_mode: Literal["frozen", "silent"] = "frozen",
    should_stop: Callable[[], bool] = lambda: False,
    print_message: Callable[[str], None] | None = None,
) -> dict[str, Any]:
    """Emulate `sim` for `duration` or until `should_stop()`, and return the frame count and the last state.

    The arguments are the options of `sild emulate`; `version` to `pause_mode` apply to X-Plane. With
    `print_message` it is interactive instead: it reads actions from stdin, and stops at SIGINT or SIGTERM.
    """
    create_emulator: Callable[..., Emulator]
    if sim == "xplane":
        title, default_ports = f"X-Plane {version}", (xplane_link.DEFAULT_SEND, xplane_link.DEFAULT_LISTEN)
        create_emulator = partial(
            XPlaneEmulator,
            version=version,
            data_only=data_only,
            groups=() if unticked else DEFAULT_GROUPS,
            silent_pause=pause_mode == "silent",
        )
    elif sim == "flightgear":
        title, default_ports = "FlightGear", (flightgear_link.DEFAULT_SEND, flightgear_link.DEFAULT_LISTEN)
        create_emulator = FlightGearEmulator
    else:
        raise InputError(f"sim {sim!r:.40} must be xplane or flightgear")
    duration_s = inf if duration is None else parse_duration_s(duration)
    delays_s = parse_delay_s(str(jitter), "jitter"), parse_delay_s(str(delay), "delay")
    faults = NetworkFaults(loss, *delays_s, duplication, reordering, seed=seed)
    air_mass = AirMass(isa_deviation or 0.0, qnh)
    # The emulator adds the deviation to the weather's, and a client may change it.
    loaded_weather = load_weather(weather, 0.0 if weather and isa_deviation is not None else None)
    profile = load_aircraft(aircraft)
    start = build_start_condition(
        profile,
        altitude=altitude,
        weight=weight,
        speed=speed,
        heading=heading,
        wind=wind,
        weather=loaded_weather,
        turbulence=turbulence,
        seed=seed,
    )
    listen_address = parse_address(listen or str(default_ports[0][1]), "listen")
    with closing(UdpPort(listen_address, parse_address(send or str(default_ports[1][1]), "send"))) as port:
        emulator = create_emulator(profile, start, port.peer, fps, speed_up)
        if air_mass != emulator.air_mass:
            emulator.set_air_mass(air_mass)
            emulator.reset()  # trims at the requested pressure altitude
        if print_message:
            print_message(
                f"emulating {title}: listening on {format_address(port.listen)}, "
                f"sending to {format_address(port.peer)}. "
                f"Type {', '.join(emulator.get_actions())}; Ctrl-C ends it."
            )
            frame_count = run_until_signal(emulator, port, faults, duration_s, print_message)
        else:
            frame_count = run_emulator(emulator, port, faults, duration_s, None, should_stop)
    state = emulator.state._replace(time_s=emulator.time_s)._asdict()
    counts = {"frames": frame_count, "datagrams_received": port.received_count}
    return counts | {field: state[field] for field in _STATE_FIELDS}
