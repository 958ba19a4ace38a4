"""`sild scenario` and `sild.scenario`."""

from collections import Counter
from contextlib import closing
from functools import partial
from itertools import batched
from math import ceil
from pathlib import Path
from typing import Any, Literal, Unpack

from sild.errors import InputError
from sild.flight.aircraft import get_aircraft_reference
from sild.paths import to_path_list
from sild.record.outputs import check_output
from sild.runtime.watchdog import Watchdog
from sild.sims.live_links import check_simulator_options, open_live_link
from sild.studies.scenarios import junit as junit_format
from sild.studies.scenarios.checks import Check, CheckResult
from sild.studies.scenarios.definition import MAX_SEED, ScenarioOptions, find_scenario_file, load_scenario
from sild.studies.scenarios.live import LiveScenario
from sild.studies.scenarios.runs import RunResult, fly_dispersed, fly_offline, judge_flight
from sild.studies.scenarios.setup import DEFAULT_TICK_HZ, PluginPaths, ScenarioSetup
from sild.studies.scenarios.simulation import ScenarioFlight
from sild.studies.simulation.live import wait_for_wall_tick
from sild.workers import Progress, Workers

DISPERSED_TICK_HZ = 10.0
MAX_RUN_COUNT = 100_000
# These bound the memory: each tick's checked columns are kept, and so is each check's result in each run.
MAX_TICK_COUNT, MAX_RESULT_COUNT = 4_320_000, 1_000_000

_MAX_BATCH_SIZE, _MIN_BATCH_COUNT = 20, 16


def scenario(
    file: str | Path,
    *,
    runs: int | None = None,
    sim: Literal["jsbsim", "xplane", "flightgear"] = "jsbsim",
    listen: str | None = None,
    send: str | None = None,
    plugins: PluginPaths = (),
    junit: str | Path | None = None,
    out: str | Path | None = None,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ScenarioOptions],
) -> dict[str, Any]:
    """Fly a scenario file or a shipped scenario, and return `passed`, `checks` and `failures`.

    With `runs`, that many dispersed runs are flown, with consecutive seeds from the scenario's `seed`.
    A failed check or flight is a result, and raises nothing.
    """
    check_simulator_options(sim, listen, send)
    pool, definition = Workers(workers, scheduler), load_scenario(file, **options)
    if runs is not None and not 1 <= runs <= min(MAX_RUN_COUNT, MAX_SEED + 1 - definition.seed):
        raise InputError(f"runs {runs} must be from 1 to {MAX_RUN_COUNT:,}, with no seed above {MAX_SEED}")
    if sim != "jsbsim":
        if runs is not None or definition.delay:
            key = "a command delay" if runs is None else "the dispersions of --runs"
            raise InputError(f"{sim} cannot inject {key}; remove it, or use --sim jsbsim")
        definition = definition.model_copy(update={"tick_hz": DEFAULT_TICK_HZ})
    plugins, out = [path.resolve() for path in to_path_list(plugins)], Path(out) if out else None
    setup = ScenarioSetup(definition, plugins, sim)
    if runs is not None and definition.tick_hz is None and not setup.is_sensitive_to_tick_rate():
        setup.tick_hz = DISPERSED_TICK_HZ
    _check_size(setup, runs or 1)
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists; name a new directory for the run")
    if junit:
        check_output(Path(junit), [find_scenario_file(file)], force, junit_format.SIGNATURE)

    if sim != "jsbsim":
        with (
            closing(open_live_link(sim, setup.aircraft, listen, send)) as link,
            closing(Watchdog()) as watchdog,
        ):
            live = LiveScenario(setup, link, watchdog, wait_for_wall_tick)
            results = [judge_flight(definition, definition.seed, out, live.fly)]
    elif runs is None:
        results = [fly_offline(setup, definition.seed, out)]
    else:
        results = _fly_dispersed_runs(setup, runs, out, pool, progress)
    result = summarize_runs(setup, results) | {"run_dir": out}
    if junit:
        junit_format.write_junit(result, Path(junit))
    return result


def _check_size(setup: ScenarioSetup, run_count: int) -> None:
    definition = setup.scenario
    if definition.duration * setup.tick_hz > MAX_TICK_COUNT:
        raise InputError(
            f"scenario {definition.name}: {definition.duration:g} s at {setup.tick_hz:g} Hz exceeds the "
            f"limit of {MAX_TICK_COUNT:,} ticks; lower duration or tick_hz"
        )
    if run_count * len(definition.checks) > MAX_RESULT_COUNT:
        raise InputError(
            f"scenario {definition.name}: {run_count:,} runs of {len(definition.checks):,} checks exceed "
            f"the limit of {MAX_RESULT_COUNT:,} results; fly fewer runs at a time, with different seeds"
        )


def _fly_dispersed_runs(
    setup: ScenarioSetup, run_count: int, out: Path | None, pool: Workers, progress: Progress | None
) -> list[RunResult]:
    definition = setup.scenario
    ScenarioFlight(setup, definition.seed)  # a start that cannot be trimmed is an error, not many failed runs
    cases = [
        (seed, out and (out / f"seed-{seed}" if run_count > 1 else out).resolve())
        for seed in range(definition.seed, definition.seed + run_count)
    ]
    batch_size = min(ceil(run_count / (1 if pool.count == 1 else _MIN_BATCH_COUNT)), _MAX_BATCH_SIZE)
    # The paths are absolute, because a worker may have another working directory.
    update = {"tick_hz": setup.tick_hz, "aircraft": get_aircraft_reference(setup.aircraft)}
    update |= {"schedule": str(Path(definition.schedule).resolve())} if definition.schedule else {}
    fly = partial(
        fly_dispersed, scenario=definition.model_copy(update=update), plugins=setup.registry.directories
    )
    batches = pool.map(fly, list(batched(cases, batch_size, strict=False)), progress)
    return [result for batch in batches for result in batch]


def summarize_runs(setup: ScenarioSetup, results: list[RunResult]) -> dict[str, Any]:
    """Return the result of `sild scenario`."""
    failures = [
        {"seed": run.seed, "errors": run.errors, "checks": failed_checks, "dispersion": run.dispersion}
        for run in results
        if (failed_checks := run.describe_failed_checks()) or run.errors
    ]
    return {
        "name": setup.scenario.name,
        "passed": not failures,
        "checks": [_merge_checks(results, index, check) for index, check in enumerate(setup.scenario.checks)],
        "runs": len(results),
        "failed_seeds": [failure["seed"] for failure in failures],
        "failures": failures,
        "warnings": dict(sum((Counter(run.warnings) for run in results), Counter[str]())),
        "sim": setup.sim_name,
        "tick_hz": setup.tick_hz,
    }


def _merge_checks(results: list[RunResult], index: int, definition: Check) -> CheckResult:
    """The message is the first failure's, and the extremes are over all runs."""
    checks = [run.checks[index] for run in results]
    measured = [check for check in checks if check["lowest"] is not None]
    return {
        **definition.model_dump(),
        **next((check for check in checks if not check["passed"]), checks[0]),
        "lowest": min((check["lowest"] for check in measured), default=None),
        "highest": max((check["highest"] for check in measured), default=None),
        "failed_seeds": [run.seed for run in results if not run.checks[index]["passed"]],
    }
