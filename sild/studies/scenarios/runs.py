"""Flying one run of a scenario, and judging it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from sild.errors import InputError
from sild.record.reader import Run
from sild.runtime.events import Event
from sild.runtime.verdict import Verdict
from sild.studies.scenarios.checks import CheckResult, ColumnSampler, evaluate_check, needs_recording
from sild.studies.scenarios.definition import Scenario
from sild.studies.scenarios.dispersion import Variation, draw_variation
from sild.studies.scenarios.setup import ScenarioSetup
from sild.studies.scenarios.simulation import ScenarioFlight
from sild.studies.simulation.flight import FlightError


class FlightLog(NamedTuple):
    """What checks need of a flight, besides its columns."""

    warnings: list[Event]
    start_tick: int = 0
    end_tick: float = inf  # a live recording has ticks before and after the scenario
    start_s: float = 0.0  # simulator time
    end_s: float | None = None  # after the start; None unless a fault ended it


class RunResult(NamedTuple):
    """`errors` are the flight's own failures, such as a loss of control or a controller's exception."""

    seed: int
    checks: list[CheckResult]
    errors: list[str]
    warnings: dict[str, int]
    dispersion: dict[str, Any] | None = None

    def describe_failed_checks(self) -> list[str]:
        """Return each one's name and message."""
        return [f"{check['name']}: {check['message']}" for check in self.checks if not check["passed"]]


@contextmanager
def _open_run_directory(scenario: Scenario, out: Path | None) -> Iterator[Path | None]:
    if out or not needs_recording(scenario.checks):
        yield out
    else:
        with TemporaryDirectory() as directory:
            yield Path(directory)


def judge_flight(
    scenario: Scenario, seed: int, out: Path | None, fly: Callable[[ColumnSampler, Path | None], FlightLog]
) -> RunResult:
    """`fly` must attach the sampler at the scenario's start, and record a run in the directory, if any."""
    sampler = ColumnSampler(scenario.checks)
    with _open_run_directory(scenario, out) as directory:
        log = fly(sampler, directory)
        columns = sampler.get_columns()
        if directory and needs_recording(scenario.checks) and columns["time_s"].size:
            frame = Run(directory).frame()
            frame = frame.filter(frame["tick"].is_between(log.start_tick, log.end_tick, closed="left"))
            names = {"time_s", *(name for check in scenario.checks for name in check.columns)}
            columns = {name: frame[name].to_numpy() for name in names if name in frame}
    checks = [
        evaluate_check(check, columns, log.warnings, log.start_s, log.end_s) for check in scenario.checks
    ]
    verdict = Verdict(log.warnings)
    return RunResult(seed, checks, verdict.failures, dict(verdict.warning_counts))


def fly_offline(
    setup: ScenarioSetup, seed: int, out: Path | None = None, variation: Variation | None = None
) -> RunResult:
    """Fly on embedded JSBSim. A `variation` that cannot be trimmed is a failed run, not an error."""

    def fly(sampler: ColumnSampler, directory: Path | None) -> FlightLog:
        try:
            flight = ScenarioFlight(setup, seed, variation, out=directory, observers=[sampler])
        except InputError as error:
            if variation is None:
                raise
            event = {"event": "flight_failed", "level": "error", "sim_time_s": 0.0, "reason": str(error)}
            return FlightLog([event], end_s=0.0)
        with flight:
            try:
                flight.fly(setup.scenario.duration)
            except FlightError:
                return FlightLog(flight.metrics.warnings, end_s=flight.state.time_s)
        return FlightLog(flight.metrics.warnings)

    result = judge_flight(setup.scenario, seed, out, fly)
    return result._replace(dispersion=variation.describe() if variation else None)


def fly_dispersed(
    batch: Sequence[tuple[int, Path | None]], *, scenario: Scenario, plugins: list[Path]
) -> list[RunResult]:
    """Fly each seed, recorded in its directory if it has one. A worker loads the setup once for a batch."""
    setup = ScenarioSetup(scenario, plugins)
    starts = [replace(setup.start, seed=seed) for seed, _ in batch]
    variations = [
        draw_variation(scenario.dispersion, setup.aircraft, start, setup.tick_hz) for start in starts
    ]
    return [
        fly_offline(setup, seed, out, variation)
        for (seed, out), variation in zip(batch, variations, strict=True)
    ]
