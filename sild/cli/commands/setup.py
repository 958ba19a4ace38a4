from pathlib import Path

from cyclopts import App

from sild.cli.output import print_json, print_line, print_result

command = App(name="setup", help="Prepare FlightGear or systemd.\n\nExample: `sild setup flightgear`")


@command.command
def flightgear(
    *,
    dir: Path | None = None,
    aircraft: str | None = None,
    model: str | None = None,
    listen: str = "127.0.0.1:15500",
    send: str = "127.0.0.1:15501",
    altitude: str | None = None,
    weight: str | None = None,
    speed: str | None = None,
    heading: str = "90",
    headless: bool = False,
    json: bool = False,
) -> None:
    """Write FlightGear's protocol and aircraft, and print the command that starts it in trimmed flight.

    Example: sild setup flightgear --altitude FL350 --weight 65t --speed M0.78

    Parameters
    ----------
    dir
        Where the files go; by default ~/.local/share/sild/flightgear.
    aircraft
        A shipped aircraft, or the path of a profile; by default b738.
    model
        In place of --aircraft: one of FlightGear's own aircraft that has no profile, for `sild identify`.
        It starts on the ground, unless --altitude and --speed are given.
    listen
        Where sild listens, as HOST:PORT.
    send
        Where FlightGear listens, as HOST:PORT.
    altitude
        Like 35000 or FL350. With weight and speed, it defaults to the aircraft's typical cruise.
    weight
        Like 140000 or 65t.
    speed
        Indicated knots, or a Mach number like M0.78.
    heading
        Degrees true.
    headless
        Start it with no window, under Xvfb.
    json
        Print one JSON object, with the command also as a list.
    """
    from sild.daemon.flightgear_setup import install_flightgear_files

    result = install_flightgear_files(
        dir,
        aircraft=aircraft,
        model=model,
        listen=listen,
        send=send,
        altitude=altitude,
        weight=weight,
        speed=speed,
        heading=heading,
        headless=headless,
    )
    if json:
        print_json(result)
        return
    print_line(f"# The files are in {result['dir']}. Start FlightGear:")
    print_line(result["command"])
    print_line("# Then, in another terminal:")
    print_line(result["run"])


@command.command
def systemd(
    *, system: bool = False, config: Path | None = None, dir: Path | None = None, json: bool = False
) -> None:
    """Install a systemd unit that runs this copy of sild, and print the command that starts it.

    Example: sild setup systemd --config ~/.config/sild/sild.toml

    Parameters
    ----------
    system
        A system unit, which needs root, in place of a user unit.
    config
        The daemon's configuration file; by default the standard one, which is created if it is absent.
    dir
        Where the unit goes, if not in systemd's own directory.
    json
        Print one JSON object.
    """
    from sild.daemon.units import install_unit

    print_result(install_unit(system=system, config=config, directory=dir), json)
