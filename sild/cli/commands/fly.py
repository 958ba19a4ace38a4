import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from sild.cli.output import print_result, print_warning
from sild.errors import SildError
from sild.flight.condition import Turbulence


def command(
    *,
    altitude: str | None = None,
    weight: str | None = None,
    speed: str | None = None,
    heading: str | None = None,
    wind: str = "0/0",
    turbulence: Turbulence = "none",
    duration: str | None = None,
    route: Path | None = None,
    plan: Path | None = None,
    cost_index: float | None = None,
    weather: Path | None = None,
    isa_deviation: float | None = None,
    fuel: str | None = None,
    pilot: Literal["direct", "virtual"] = "direct",
    speed_law: str | None = None,
    heading_law: str | None = None,
    controller: list[str] | None = None,
    schedule: Path | None = None,
    aircraft: str = "b738",
    plugins: list[Path] | None = None,
    seed: int = 0,
    tick_hz: float = 50.0,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Fly on embedded JSBSim with no clock, as fast as it will go.

    It exits with 1 if the flight loses control, or if a requested law or controller fails.

    Example: `sild fly --altitude FL350 --weight 65t --speed M0.78 --wind 270/40 --duration 10min`

    Parameters
    ----------
    altitude
        Feet, or like FL350. The default is the aircraft's typical cruise, as for weight and speed.
    weight
        Pounds, or like 65t.
    speed
        Indicated knots, a Mach number like M0.78, both like 280/M0.78, or econ for the schedule's speed.
    heading
        Degrees true. The default is 90, or along the route.
    wind
        Like 270/40: from 270° at 40 kt.
    turbulence
        Its strength.
    duration
        Seconds, or like 10min. The default is 600 s, or to the route's end.
    route
        A route: CSV, .fms, FlightGear, SimBrief, .lnmpln, .pln, .fpl or GPX. The flight starts at its first
        waypoint and takes its altitudes.
    plan
        A file from `sild plan --out`. It gives the route, the start, the speeds, the levels and the weather.
    cost_index
        Fly the speeds of least cost, with time worth this many 100 lb of fuel an hour.
    weather
        The actual wind and temperature: a table or a SimBrief plan. `--wind` is added to it.
    isa_deviation
        Degrees Celsius above the standard atmosphere, at every altitude.
    fuel
        The part of the weight that is fuel: pounds, or like 8t.
    pilot
        With virtual, the law's headings are dialed in whole degrees, after random delays.
    speed_law
        A speed law's name.
    heading_law
        A heading law's name.
    controller
        A controller, as NAME or NAME:KEY=VALUE. May be repeated.
    schedule
        A gain schedule. The default is the one shipped for the aircraft.
    aircraft
        A shipped aircraft's name, or a profile's path.
    plugins
        A directory of plugins. May be repeated.
    seed
        Seeds the turbulence and the pilot's delays.
    tick_hz
        Control steps per second of flight.
    out
        Record the flight as a run in this new directory.
    json
        Print one JSON object.
    """
    from sild.studies.simulation.flight import FlightError
    from sild.studies.simulation.fly import fly

    try:
        with redirect_stdout(sys.stderr):  # a plugin may print
            result = fly(
                altitude=altitude,
                weight=weight,
                speed=speed,
                heading=heading,
                wind=wind,
                turbulence=turbulence,
                duration=duration,
                route=route,
                plan=plan,
                cost_index=cost_index,
                weather=weather,
                isa_deviation=isa_deviation,
                fuel=fuel,
                pilot=pilot,
                speed_law=speed_law,
                heading_law=heading_law,
                controllers=controller or (),
                schedule=schedule,
                aircraft=aircraft,
                plugins=plugins or (),
                seed=seed,
                tick_hz=tick_hz,
                out=out,
            )
    except FlightError as error:
        if error.result is None:
            raise
        result = error.result
    for warning in result.warnings:
        print_warning(warning)
    fields = asdict(result)
    if not json:
        fields = {name: value for name, value in fields.items() if value is not None and name != "warnings"}
        fields["verdict"] = result.verdict["outcome"]
    print_result(fields, json)
    if failures := result.verdict["failures"]:
        raise SildError(f"the flight failed: {failures[0]}")
