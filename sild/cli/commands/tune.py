from pathlib import Path
from typing import Literal

from sild.cli.output import print_json, show_progress
from sild.cli.tuning_output import print_tune
from sild.errors import SildError


def command(
    spec: str | None = None,
    /,
    *,
    out: Path,
    controller: list[str] | None = None,
    plugins: list[Path] | None = None,
    parameter: list[str] | None = None,
    weights: dict[str, float] | None = None,
    like: str | None = None,
    load: bool = False,
    socket: Path | None = None,
    method: Literal["drha", "drha-paper"] = "drha",
    cost_index: float = 0.0,
    baseline: str = "M0.78",
    verify_at: str = "200",
    verify_duration: str | None = None,
    seed: int = 0,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    sim: Literal["jsbsim", "xplane", "flightgear"] = "jsbsim",
    listen: str | None = None,
    send: str | None = None,
    json: bool = False,
) -> None:
    """From a campaign to a verified schedule: campaign, fit, optimize and verify. A rerun resumes.

    Example: `sild tune tiny --out first-try`

    Parameters
    ----------
    spec
        A campaign's definition file, or a shipped one: tiny, paper or envelope. With --controller the default
        is controller, which covers the 737-800's envelope.
    out
        The output directory for the table, the model, the schedule and the results.
    controller
        Tune this controller or law, like lqr or lqr:gain=2, in place of the stock PID. May be repeated.
    plugins
        A directory of your controllers. May be repeated.
    parameter
        Tune only this parameter, like gain, scales[0] or gain=0.02,0.3 with a range. May be repeated.
    weights
        The weight of a term of the objective, like --weights.comfort 3. The others are fuel, tracking and
        activity.
    like
        The schedule that a controller's entries are added to. The default is the aircraft's.
    load
        Then load the schedule into the running daemon, and select the controller there.
    socket
        That daemon's socket. The default is the configured one.
    method
        drha minimizes fuel per ground mile; drha-paper, as published, fuel for a fixed time.
    cost_index
        The cost of an hour, in hundreds of pounds of fuel. 0 minimizes fuel; airlines use about 30.
    baseline
        A speed like M0.78 or 280, or lrc for long-range cruise, each with fixed gains; or a schedule.
    verify_at
        A number of the schedule's entries at most, all of them, paper-tests (its 28), or a CSV file.
    verify_duration
        Of each verification flight: seconds, or like 10min. The default is that of `sild verify`.
    seed
        Seeds the split, the search and the verification's gusts.
    force
        Replace the directory's earlier results, and keep each as NAME.~1~. Its flights are reused.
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
    from sild.flight.units import parse_duration_s
    from sild.studies.campaign.definition import select_definition
    from sild.studies.campaign.live import select_live_simulator
    from sild.studies.tune import tune
    from sild.workers import Workers

    result = tune(
        select_definition(spec, controller),
        out,
        controllers=controller or (),
        plugins=plugins or (),
        parameters=parameter or (),
        weights=weights,
        like=like,
        load=load,
        socket=socket,
        method=method,
        cost_index=cost_index,
        baseline=baseline,
        verify_at=verify_at,
        verify_duration_s=None if verify_duration is None else parse_duration_s(verify_duration),
        seed=seed,
        force=force,
        workers=Workers(workers, scheduler),
        live=select_live_simulator(sim, listen, send),
        stage=show_progress,
    )
    (print_json if json else print_tune)(result)
    if result["verify"] and result["verify"]["worse"]:
        raise SildError(
            f"the schedule in {out} is worse than the baseline between its entries; "
            "add the conditions of --verify-at to the campaign's [[schedule]]"
        )
