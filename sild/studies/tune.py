"""`sild tune`: campaign, fit, optimize and verify, into one output directory."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from sild.control.schedule import Schedule, format_schedule, load_schedule
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.record.outputs import Inputs, check_output
from sild.studies.baselines import DEFAULT_BASELINE, parse_baseline
from sild.studies.campaign.controller_set import load_controller_set
from sild.studies.campaign.definition import load_definition
from sild.studies.campaign.run import Simulator, run_campaign
from sild.studies.drha.fit import fit
from sild.studies.drha.objective_terms import parse_weights
from sild.studies.drha.optimize import (
    build_schedule,
    check_controller_options,
    check_options,
    check_stock_options,
)
from sild.studies.drha.search import Method
from sild.studies.hot_load import check_daemon, load_into_daemon
from sild.studies.results import build_result, load_result, save_bytes, save_result
from sild.studies.schedules import compute_largest_steps, list_entries, open_schedule
from sild.studies.verify.findings import find_enclosing_entries
from sild.studies.verify.run import DEFAULT_CONDITIONS, Verifier
from sild.studies.verify.trials import Comparison, select_conditions
from sild.workers import ALL_CORES, Progress, Workers

StageContext = Callable[[str], AbstractContextManager[Progress | None]]

FILES = {"fit": "model.json", "schedule": "schedule.json", "verify": "verify.json", "tune": "tune.json"}


def tune(
    spec: str | Path,
    out: str | Path,
    *,
    method: Method = "drha",
    cost_index: float = 0.0,
    baseline: str = DEFAULT_BASELINE,
    verify_at: str = DEFAULT_CONDITIONS,
    verify_duration_s: float | None = None,
    seed: int = 0,
    controllers: Sequence[str] = (),
    plugins: Sequence[str | Path] = (),
    parameters: Sequence[str] = (),
    weights: Mapping[str, float] | None = None,
    like: str | Path | None = None,
    load: bool = False,
    socket: str | Path | None = None,
    force: bool = False,
    workers: Workers = ALL_CORES,
    live: Simulator | None = None,
    stage: StageContext = lambda _: nullcontext(),
) -> dict[str, Any]:
    """Run all four stages, resuming an interrupted call. `stage(name)` may yield a progress callback.

    An entry that verification measures as worse than `baseline` takes the baseline's setting, and is listed
    in `replaced`. Verification uses embedded JSBSim only, so it is skipped after a live campaign.

    It tunes the stock PID and the speed, or `controllers` as `run_campaign` and `optimize` do. With `load`,
    the daemon at `socket` then flies them on the schedule, unless that is worse than the baseline.
    """
    out = Path(out)
    check_options(method, cost_index, seed)
    aircraft = load_aircraft(load_definition(spec).aircraft)
    controller_set = load_controller_set(controllers, plugins)
    if controllers:
        check_controller_options(method, cost_index)
    else:
        check_stock_options(like)
    comparison = Comparison(aircraft, parse_baseline(baseline, aircraft), controller_set)
    verifier = Verifier(
        comparison,
        parse_weights(weights),
        verify_at,
        duration_s=verify_duration_s,
        seed=seed,
        workers=workers,
    )
    select_conditions(verify_at, [])  # validates `verify_at` before any flight
    if load and live:
        raise InputError("a live campaign's schedule is not verified, so it cannot be loaded; omit --load")
    if socket and not load:
        raise InputError("--socket names the daemon for --load; add --load")
    if load:
        check_daemon(socket, aircraft, controller_set.names)
    options: dict[str, Any] = {
        "method": method,
        "cost_index": cost_index,
        "baseline": baseline,
        "verify_at": verify_at,
        "seed": seed,
    }
    if verify_duration_s is not None:  # 0.1.0's results have none of these three
        options["verify_duration_s"] = verify_duration_s
    if weights:
        options["weights"] = verifier.weights.model_dump()
    if like:
        options["like"] = load_schedule(like, aircraft).digest
    files = {name: out / file for name, file in FILES.items() if not (live and name == "verify")}
    stored_result = None if force else _load_stored_result(files, options)

    with stage("Flying the campaign") as progress:
        campaign = run_campaign(
            spec,
            out,
            controllers=controllers,
            plugins=plugins,
            parameters=parameters,
            workers=workers,
            live=live,
            progress=progress,
        )
    if stored_result and _is_complete(stored_result, files):
        result = stored_result | {"files": {name: str(file) for name, file in files.items()}}
    else:
        optimize = partial(
            build_schedule,
            method=method,
            cost_index=cost_index,
            baseline=baseline,
            seed=seed,
            weights=weights,
            like=like,
        )
        fields = {"options": options, "files": files, "campaign": campaign}
        result = _run_later_stages(
            out, fields, optimize, None if live else verifier, (baseline, like), force, stage
        )
    if load and not result["verify"]["worse"]:
        return result | {"loaded": load_into_daemon(socket, files["schedule"], controller_set.names)}
    return result


def _run_later_stages(
    out: Path,
    fields: dict[str, Any],
    optimize: Callable[..., tuple[Schedule, dict[str, Any]]],
    verifier: Verifier | None,
    inputs: Inputs,
    force: bool,
    stage: StageContext,
) -> dict[str, Any]:
    """Fit, optimize and verify. `fields` are the result's `options`, `files` and `campaign`."""
    files = fields["files"]
    with stage("Fitting"):
        fitted = fit([out], files["fit"], seed=fields["options"]["seed"], force=force)
    with stage("Optimizing") as progress:
        schedule, optimized = optimize(files["fit"], progress=progress)
    schedule = Schedule(schedule.text, str(files["schedule"]))
    # The output of `sild optimize` for the same model is superseded. Any other file requires `force`.
    is_superseded = files["schedule"].is_file() and files["schedule"].read_bytes() == schedule.text.encode()
    if not is_superseded:
        check_output(files["schedule"], inputs, force)

    verified = None
    replaced: list[FlightCondition] = []
    if verifier:
        with stage("Verifying") as progress:
            schedule, verified, replaced = _verify_and_replace(verifier, schedule, progress)
    optimized |= {
        "file": files["schedule"],
        "entries": list_entries(schedule),
        "largest_steps": compute_largest_steps(schedule),
    }
    if replaced:
        optimized["notes"].append(
            f"at {len(replaced):,} of {optimized['conditions']:,} conditions the optimum measured worse "
            "than the baseline, so the entry was replaced by the baseline's setting"
            + (", or by one halfway to it" if "controllers" in optimized else "")
        )
    result = build_result(
        "tune",
        **fields,
        fit={name: value for name, value in fitted.items() if name not in ("fitted", "response")},
        optimize=optimized,
        verify=verified,
        replaced=[condition._asdict() for condition in replaced],
    )
    save_result(files["tune"], result, force=True)
    if verified:
        save_result(files["verify"], verified, force)
    # Written last, so that an interrupted run leaves no schedule that was not verified.
    save_bytes(files["schedule"], schedule.text.encode(), force or is_superseded)
    return result


def _load_stored_result(files: dict[str, Path], options: dict[str, Any]) -> dict[str, Any] | None:
    """Return the directory's result if it has these `options`. Raise InputError for other results."""
    result = load_result(files["tune"], "tune") if files["tune"].exists() else None
    if result and result.get("options") == options:
        if result.get("verify") and result["verify"]["worse"] and "replaced" not in result:
            raise InputError(
                f"{files['schedule']} has entries that were measured as worse than the baseline; "
                "add --force to replace them"
            )
        return result
    if "verify" in files and files["verify"].exists():
        raise InputError(
            f"{files['verify'].parent} contains other results; "
            "use a new --out directory, or add --force to replace them"
        )
    return None


def _is_complete(stored_result: dict[str, Any], files: dict[str, Path]) -> bool:
    """Whether every file exists, and the schedule is still the one that `stored_result` describes."""
    if not all(file.exists() for file in files.values()):
        return False
    return bool(list_entries(open_schedule(files["schedule"])) == stored_result["optimize"]["entries"])


def _verify_and_replace(
    verifier: Verifier, schedule: Schedule, progress: Progress | None
) -> tuple[Schedule, dict[str, Any], list[FlightCondition]]:
    """Give each worse entry the baseline's setting and verify again, until no further entry is replaced.

    A controller's entry first moves halfway. Return the final schedule, its verification, and the conditions
    of the replaced entries.
    """
    comparison = verifier.comparison
    names = comparison.controllers.names
    entries = schedule.controllers[names[0]].conditions if names else schedule.conditions
    rows, header = list_entries(schedule), schedule.header.model_dump(exclude_none=True)
    max_replacements = 2 if names else 1
    replacement_counts: Counter[FlightCondition] = Counter()
    while True:
        worse_entries = {
            entry
            for condition in verifier.list_worse_conditions(schedule, progress)
            for entry in find_enclosing_entries(entries, condition)
            if replacement_counts[entry] < max_replacements
        }
        if not worse_entries:
            return schedule, verifier.run(schedule), sorted(replacement_counts)
        replacement_counts.update(worse_entries)
        for row in rows:
            if (entry := FlightCondition(*map(row.__getitem__, FlightCondition._fields))) in worse_entries:
                is_final = replacement_counts[entry] == max_replacements
                fallback = comparison.look_up_fallback(schedule, entry)
                row |= {
                    name: value if is_final else _compute_midpoint(row[name], value)
                    for name, value in fallback.items()
                    if name in row
                }
        source = header["source"]["tuned"] if names else header["source"]
        source["replaced"] = {"baseline": comparison.describe_baseline(), "entries": len(replacement_counts)}
        schedule = Schedule(format_schedule(header, rows), schedule.origin)


def _compute_midpoint(first: float, second: float) -> float:
    """Two whole numbers give a whole number, since they may be a count."""
    midpoint = (first + second) / 2
    return round(midpoint, 0) if first.is_integer() and second.is_integer() else midpoint
