from pathlib import Path

from sild.cli.output import print_json, show_progress
from sild.cli.tuning_output import print_verify
from sild.flight.condition import Turbulence


def command(
    schedule: str,
    /,
    *,
    baseline: str = "M0.78",
    conditions: str = "200",
    turbulence: Turbulence = "light",
    duration: str | None = None,
    seeds: int | None = None,
    seed: int = 0,
    tick_hz: float = 10.0,
    aircraft: str | None = None,
    controller: list[str] | None = None,
    plugins: list[Path] | None = None,
    weights: dict[str, float] | None = None,
    out: Path | None = None,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> None:
    """Fly a schedule against a baseline, and split the saving into speed's part and the gains'.

    Example: `sild verify b738 --conditions paper-tests --baseline lrc`

    Parameters
    ----------
    schedule
        A schedule's file, or a shipped one's name.
    baseline
        A speed like M0.78 or 280, or lrc for long-range cruise, each with fixed gains; or a schedule.
    conditions
        A number of the schedule's entries at most, all of them, paper-tests (its 28), or a CSV file.
    turbulence
        The turbulence level. Gains have no effect in calm, steady flight.
    duration
        Of each flight: seconds, or like 10min. By default the stock PID flies the middle 150 s of a 600 s
        cruise, and a controller flies 600 s.
    seeds
        Flights of each setting. The default is 2 for up to 40 conditions, and 1 for more.
    seed
        Seeds the turbulence.
    tick_hz
        Control steps per second of flight.
    aircraft
        The profile's path, if the schedule's aircraft is not a shipped one.
    controller
        Compare this controller with its untuned self. The default is those that the schedule was tuned for.
    plugins
        A directory of your controllers. May be repeated.
    weights
        The weight of a term of the objective, like --weights.comfort 3. The others are fuel, tracking and
        activity.
    out
        Also save the result in this JSON file.
    force
        Replace the file at --out, and keep it as NAME.~1~.
    workers
        Local processes. The default is one for each core.
    scheduler
        A Dask scheduler to use instead, like tcp://HOST:8786.
    json
        Print one JSON object.
    """
    from sild.flight.units import parse_duration_s
    from sild.studies.verify.run import verify
    from sild.workers import Workers

    with show_progress("Verifying") as progress:
        result = verify(
            schedule,
            out,
            baseline=baseline,
            conditions=conditions,
            turbulence=turbulence,
            duration_s=None if duration is None else parse_duration_s(duration),
            seeds=seeds,
            seed=seed,
            tick_hz=tick_hz,
            aircraft=aircraft,
            controllers=controller or (),
            plugins=plugins or (),
            weights=weights,
            force=force,
            workers=Workers(workers, scheduler),
            progress=progress,
        )
    (print_json if json else print_verify)(result)
