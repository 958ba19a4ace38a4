from pathlib import Path
from typing import Literal

from sild.cli.output import open_event_printer
from sild.flight.condition import Turbulence


def command(
    *,
    config: Path | None = None,
    sim: Literal["jsbsim", "xplane", "flightgear"] | None = None,
    listen: str | None = None,
    send: str | None = None,
    socket: Path | None = None,
    log_dir: Path | None = None,
    schedule: Path | None = None,
    route: Path | None = None,
    plugins: list[Path] | None = None,
    tick_hz: float | None = None,
    tick_on_frame: bool = False,
    aircraft: str | None = None,
    speed_law: str | None = None,
    heading_law: str | None = None,
    controller: list[str] | None = None,
    transition_altitude: str | None = None,
    xplane_version: Literal[11, 12] | None = None,
    altitude: str | None = None,
    weight: str | None = None,
    speed: str | None = None,
    heading: str | None = None,
    wind: str | None = None,
    weather: Path | None = None,
    isa_deviation: float | None = None,
    turbulence: Turbulence | None = None,
    seed: int | None = None,
    speed_up: int | None = None,
) -> None:
    """Run the daemon until it is stopped. On an outside simulator it only observes until `sild ctl engage`.

    Example: `sild run --sim xplane --schedule gains.json`

    Parameters
    ----------
    config
        A TOML file. The default is ~/.config/sild/sild.toml, if there is one.
    sim
        The simulator. The default is embedded JSBSim.
    listen
        HOST:PORT to which the simulator sends its data.
    send
        HOST:PORT at which the simulator takes commands. Datagrams from other hosts are ignored.
    socket
        The control socket's path.
    log_dir
        The directory under which each run is created.
    schedule
        A gain schedule, reloaded whenever it changes.
    route
        A route or a plan to follow. Embedded JSBSim starts where it does.
    plugins
        A directory of plugins, reloaded whenever one changes. May be repeated.
    tick_hz
        Ticks a second, 5 to 1000. The default is 50.
    tick_on_frame
        Step as each of the simulator's frames arrives, for the least latency.
    aircraft
        A shipped aircraft's name, or a profile's path.
    speed_law
        The speed law to start with.
    heading_law
        The heading law to start with.
    controller
        A controller to start with, as NAME or NAME:KEY=VALUE. May be repeated.
    transition_altitude
        An altitude target below it is held on the local QNH. The default is 18,000 ft.
    xplane_version
        Needed only if X-Plane does not report its version.
    altitude
        Where JSBSim starts: feet, or like FL350.
    weight
        JSBSim's starting weight: pounds, or like 65t.
    speed
        JSBSim's starting speed: knots, M0.78 or econ.
    heading
        JSBSim's starting heading, degrees true.
    wind
        JSBSim's wind, like 270/40.
    weather
        JSBSim's wind and temperature: a table or a SimBrief plan.
    isa_deviation
        JSBSim's temperature, in degrees Celsius above the standard atmosphere's.
    turbulence
        JSBSim's turbulence.
    seed
        Seeds that turbulence.
    speed_up
        Run JSBSim this many times faster than real time.
    """
    from sild.daemon.config import load_config
    from sild.daemon.service import run_daemon

    settings = load_config(
        config,
        sim=sim,
        listen=listen,
        send=send,
        socket=socket,
        log_dir=log_dir,
        schedule=schedule,
        route=route,
        plugins=plugins,
        tick_hz=tick_hz,
        tick_on_frame=tick_on_frame or None,
        aircraft=aircraft,
        speed_up=speed_up,
        weather=weather,
        isa_deviation=isa_deviation,
        controllers=controller,
        transition_altitude=transition_altitude,
        laws={"speed": speed_law, "heading": heading_law},
        xplane={"version": xplane_version},
        start={
            "altitude": altitude,
            "weight": weight,
            "speed": speed,
            "heading": heading,
            "wind": wind,
            "turbulence": turbulence,
            "seed": seed,
        },
    )
    with open_event_printer() as print_event:
        run_daemon(settings, print_event)
