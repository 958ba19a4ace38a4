import sys
from contextlib import redirect_stdout
from math import isfinite
from pathlib import Path

from sild.cli.output import print_json, print_line, print_table, print_warning, show_progress


def command(
    *,
    altitude: str | None = None,
    weight: str | None = None,
    speed: str | None = None,
    controller: list[str] | None = None,
    speed_law: str | None = None,
    heading_law: str | None = None,
    schedule: Path | None = None,
    aircraft: str = "b738",
    plugins: list[Path] | None = None,
    tick_hz: float = 50.0,
    delay_s: float = 0.0,
    pulse_scale: float = 1.0,
    no_margins: bool = False,
    out: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Find the aircraft's linear model and modes, and each loop's gain, phase and delay margins.

    Example: `sild linearize --altitude FL350 --speed M0.78 --out model.mat`

    Parameters
    ----------
    altitude
        Feet, or like FL350. The default is the aircraft's typical cruise, as for weight and speed.
    weight
        Pounds, or like 65t.
    speed
        Indicated knots, a Mach number like M0.78, or econ for the schedule's speed.
    controller
        A controller, as NAME or NAME:KEY=VALUE. May be repeated.
    speed_law
        A speed law's name.
    heading_law
        A heading law's name.
    schedule
        A gain schedule. The default is the one shipped for the aircraft.
    aircraft
        A shipped aircraft's name, or a profile's path.
    plugins
        A directory of plugins. May be repeated.
    tick_hz
        Control steps per second of flight.
    delay_s
        The link's delay, in seconds. The margins are what remains after it.
    pulse_scale
        Multiplies the test pulses. Raise it for a controller with a deadband or a coarse solver tolerance.
    no_margins
        Find only the model and its modes.
    out
        Write the result to this .mat or .json file, which `sild report` plots.
    force
        Replace a different file at --out, and keep it as NAME.~1~.
    json
        Print one JSON object.
    """
    from sild.studies.linearization.linearize import linearize

    with show_progress("Linearizing"), redirect_stdout(sys.stderr):  # a plugin may print
        result = linearize(
            altitude=altitude,
            weight=weight,
            speed=speed,
            controllers=controller or (),
            speed_law=speed_law,
            heading_law=heading_law,
            schedule=schedule,
            aircraft=aircraft,
            plugins=plugins or (),
            tick_hz=tick_hz,
            delay_s=delay_s,
            pulse_scale=pulse_scale,
            margins=not no_margins,
            out=out,
            force=force,
        )
    closed_loop = result.closed_loop
    for warning in result.warnings:
        print_warning(warning)
    if json:
        print_json(result.to_dict())
        return
    print_table(
        ["mode", "period_s", "damping", "real_per_s"],
        [
            [mode.name, mode.period_s if isfinite(mode.period_s) else None, mode.damping, mode.real_per_s]
            for mode in result.modes
        ],
    )
    if closed_loop and closed_loop.instability:
        print_line(f"\nThe closed loop is unstable, so it has no margins: {closed_loop.instability}.")
    elif closed_loop:
        print_line()
        rows = [[name, *vars(margins).values()] for name, margins in result.margins.items()]
        print_table(["loop", "gain_db", "phase_deg", "delay_s"], rows)
    if out:
        print_line(f"\nWrote {out}.")
