from pathlib import Path
from typing import Literal

from sild.cli.output import print_json, show_progress
from sild.cli.tuning_output import print_campaign


def command(
    spec: str | None = None,
    /,
    *,
    out: Path,
    controller: list[str] | None = None,
    plugins: list[Path] | None = None,
    parameter: list[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    sim: Literal["jsbsim", "xplane", "flightgear"] = "jsbsim",
    listen: str | None = None,
    send: str | None = None,
    json: bool = False,
) -> None:
    """Fly many short flights over gains, speeds and conditions, into one table. A rerun resumes.

    Example: `sild campaign paper --out paper`

    Parameters
    ----------
    spec
        A definition file, or a shipped one: tiny, paper or envelope. With --controller the default
        is controller, which covers the 737-800's envelope.
    out
        The output directory.
    controller
        Tune this controller or law, like lqr or lqr:gain=2, in place of the stock PID. May be repeated.
    plugins
        A directory of your controllers. May be repeated.
    parameter
        Tune only this parameter, like gain, scales[0] or gain=0.02,0.3 with a range. May be repeated.
    workers
        Local processes. The default is one for each core.
    scheduler
        A Dask scheduler to use instead, like tcp://HOST:8786.
    sim
        Fly the campaign on a running simulator, one case at a time. This moves its aircraft.
    listen
        Where sild listens for that simulator, as HOST:PORT.
    send
        Where that simulator listens, as HOST:PORT.
    json
        Print one JSON object.
    """
    from sild.studies.campaign.definition import select_definition
    from sild.studies.campaign.live import select_live_simulator
    from sild.studies.campaign.run import run_campaign
    from sild.workers import Workers

    live = select_live_simulator(sim, listen, send)
    with show_progress("Flying") as progress:
        result = run_campaign(
            select_definition(spec, controller),
            out,
            controllers=controller or (),
            plugins=plugins or (),
            parameters=parameter or (),
            workers=Workers(workers, scheduler),
            live=live,
            progress=progress,
        )
    (print_json if json else print_campaign)(result)
