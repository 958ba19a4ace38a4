from pathlib import Path
from typing import Literal

from sild.cli.output import print_json, show_progress
from sild.cli.tuning_output import print_optimize


def command(
    model: Path,
    /,
    *,
    out: Path,
    method: Literal["drha", "drha-paper"] = "drha",
    cost_index: float = 0.0,
    baseline: str = "M0.78",
    conditions: str | None = None,
    limit: dict[str, float] | None = None,
    weights: dict[str, float] | None = None,
    controller: list[str] | None = None,
    plugins: list[Path] | None = None,
    parameter: list[str] | None = None,
    like: str | None = None,
    seed: int = 0,
    aircraft: str | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Find the gains and speed for each flight condition, and write them as a schedule.

    Example: `sild optimize model.json --cost-index 20 --out schedule.json`

    Parameters
    ----------
    model
        The file that `sild fit` saved.
    out
        The schedule's file.
    method
        drha minimizes fuel per ground mile; drha-paper, as published, fuel for a fixed time.
    cost_index
        The cost of an hour, in hundreds of pounds of fuel. 0 minimizes fuel; airlines use about 30.
    baseline
        Used where the data cannot show a better setting: a speed like M0.78 or 280, lrc, or a schedule.
    conditions
        paper (its 188), paper-tests (its 28), envelope, a definition or a CSV file. The default is the
        campaign's own, or for logs a grid over the aircraft's envelope.
    limit
        A handling limit, like --limit.overshoot_kt 1. The others are recovery_s, throttle_rms, delay_s
        and phase_margin_deg.
    weights
        The weight of a term of the objective, like --weights.comfort 3. The others are fuel, tracking and
        activity.
    controller
        For a controller's campaign: checked against the one that it flew.
    plugins
        For a controller's campaign: checked against the code that it flew.
    parameter
        Optimize only this one of that campaign's parameters, like gain or gain=0.05,0.1. May be repeated.
    like
        The schedule that a controller's entries are added to. The default is the aircraft's.
    seed
        Seeds the search.
    aircraft
        The profile, which a model fitted to logs needs. A campaign's model names its own.
    force
        Replace a different file at --out, and keep it as NAME.~1~.
    json
        Print one JSON object.
    """
    from sild.studies.drha.optimize import optimize

    with show_progress("Optimizing") as progress:
        result = optimize(
            model,
            out,
            method=method,
            conditions=conditions,
            cost_index=cost_index,
            baseline=baseline,
            limits=limit,
            controllers=controller or (),
            plugins=plugins or (),
            parameters=parameter or (),
            weights=weights,
            like=like,
            seed=seed,
            aircraft=aircraft,
            force=force,
            progress=progress,
        )
    (print_json if json else print_optimize)(result)
