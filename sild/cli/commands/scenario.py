import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Literal

from sild.cli.output import format_value, print_json, print_line, print_table, show_progress
from sild.errors import InputError, SildError
from sild.flight.condition import Turbulence


def _parse_variables(assignments: list[str]) -> dict[str, str]:
    if invalid := [assignment for assignment in assignments if "=" not in assignment]:
        raise InputError(f"variable {invalid[0]!r:.60} is not understood: write it like step_kt=10")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in assignments)}


def _print_summary(result: dict[str, Any]) -> None:
    if result["checks"]:
        print_table(
            ("check", "lowest", "highest", "result"),
            (
                (check["name"], check["lowest"], check["highest"], "passed" if check["passed"] else "FAILED")
                for check in result["checks"]
            ),
        )
    for failure in result["failures"]:
        prefix = f"seed {failure['seed']}: " if failure["dispersion"] else ""
        for reason in (*failure["errors"], *failure["checks"]):
            print_line(f"{prefix}{reason}")
    if result["warnings"]:
        print_line(f"warnings: {format_value(result['warnings'])}")
    passed_count = result["runs"] - len(result["failures"])
    print_line(
        f"{result['name']}: {passed_count:,} of {result['runs']:,} passed, at {result['tick_hz']:g} Hz"
    )


def command(
    file: str,
    /,
    *,
    runs: int | None = None,
    seed: int | None = None,
    sim: Literal["jsbsim", "xplane", "flightgear"] = "jsbsim",
    listen: str | None = None,
    send: str | None = None,
    aircraft: str | None = None,
    altitude: str | None = None,
    weight: str | None = None,
    speed: str | None = None,
    heading: str | None = None,
    wind: str | None = None,
    turbulence: Turbulence | None = None,
    speed_law: str | None = None,
    heading_law: str | None = None,
    controller: list[str] | None = None,
    plugins: list[Path] | None = None,
    schedule: Path | None = None,
    tick_hz: float | None = None,
    variable: list[str] | None = None,
    junit: Path | None = None,
    out: Path | None = None,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> None:
    """Fly a scripted test, with timed setpoints, test inputs and faults, and check the result.

    It exits with 1 if a check or the flight fails. A flag replaces the file's key of the same name.

    Example: `sild scenario engine-failure --runs 100 --junit results.xml`

    Parameters
    ----------
    file
        A scenario file, or the name of a shipped one.
    runs
        Fly this many runs, with dispersed weight, center of gravity, aerodynamics, wind and delay.
    seed
        Of the turbulence, the faults and the first dispersed run. `--runs 1 --seed N` repeats run N.
    sim
        The simulator. A live one is moved to the scenario's start, if it has one.
    listen
        Where sild listens for a live simulator, as HOST:PORT.
    send
        Where that simulator listens, as HOST:PORT.
    aircraft
        A shipped aircraft's name, or a profile's path.
    altitude
        At the start: feet, or like FL350.
    weight
        At the start: pounds, or like 65t.
    speed
        At the start: indicated knots, or like M0.78.
    heading
        At the start, in degrees true.
    wind
        Like 270/40: from 270° at 40 kt.
    turbulence
        Its strength.
    speed_law
        A speed law's name.
    heading_law
        A heading law's name.
    controller
        A controller, as NAME or NAME:KEY=VALUE. May be repeated.
    plugins
        A directory of plugins. May be repeated.
    schedule
        A gain schedule. The default is the one shipped for the aircraft.
    tick_hz
        Control steps per second offline. The default is 50, or 10 for --runs of the shipped controllers.
    variable
        NAME=VALUE, for one of the file's variables. May be repeated.
    junit
        Write the result to this file as JUnit XML.
    out
        Record the flight as a run in this new directory. Several runs get a subdirectory each.
    force
        Replace a --junit file that sild did not write, keeping a backup.
    workers
        Local processes for --runs. The default is one for each core.
    scheduler
        A Dask scheduler to use instead, like tcp://HOST:8786.
    json
        Print one JSON object.
    """
    from sild.studies.scenarios.run import scenario

    with redirect_stdout(sys.stderr), show_progress("Flying") as progress:  # a plugin may print
        result = scenario(
            file,
            runs=runs,
            seed=seed,
            sim=sim,
            listen=listen,
            send=send,
            aircraft=aircraft,
            altitude=altitude,
            weight=weight,
            speed=speed,
            heading=heading,
            wind=wind,
            turbulence=turbulence,
            speed_law=speed_law,
            heading_law=heading_law,
            controllers=controller,
            plugins=plugins or (),
            schedule=schedule,
            tick_hz=tick_hz,
            variables=_parse_variables(variable or []),
            junit=junit,
            out=out,
            force=force,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    (print_json if json else _print_summary)(result)
    if seeds := result["failed_seeds"]:
        advice = f"; to record a failed run, use --runs 1 --seed {seeds[0]} --out DIRECTORY"
        raise SildError(f"scenario {result['name']} failed{advice if result['runs'] > 1 else ''}")
