"""`sild verify`: fly a schedule's settings and a baseline, with turbulence seeds that no campaign uses."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sild.control.schedule import Schedule
from sild.errors import InputError, SildError
from sild.flight.aircraft import get_aircraft_reference
from sild.flight.condition import FlightCondition, Turbulence
from sild.record.outputs import check_output
from sild.studies.baselines import DEFAULT_BASELINE, parse_baseline
from sild.studies.campaign.controller_set import load_controller_set
from sild.studies.campaign.maneuver import list_measures
from sild.studies.drha.objective_terms import DEFAULT_WEIGHTS, Weights, parse_weights
from sild.studies.drha.paper_model import PaperModel
from sild.studies.results import build_result, check_seed, save_result
from sild.studies.schedules import describe_schedule, list_entries, load_schedule_aircraft, open_schedule
from sild.studies.simulation.flight import check_tick_rate
from sild.studies.verify import improvements, savings
from sild.studies.verify.legs import (
    Plan,
    Trial,
    TrialFailure,
    TrialResult,
    TrialSetting,
    compute_static_tsfc,
    fly_trial,
)
from sild.studies.verify.prediction import load_fuel_model, predict_fuel_lb, summarize_predictions
from sild.studies.verify.trials import Comparison, add_minimum_fuel, read_tuning_record, select_conditions
from sild.workers import ALL_CORES, Progress, Workers

DEFAULT_CONDITIONS = "200"
DEFAULT_TURBULENCE: Turbulence = "light"
DEFAULT_TICK_HZ = 10.0
_DEFAULT_DURATION_S = 600.0
_DEFAULT_FLOWN_S = 150.0  # with control variates, a saving is more precise than from 600 s without
_DEFAULT_PREDICTED_S = 60.0  # of trimmed flight in calm air, whose fuel flow is constant
_MAX_SEEDS = 100
_MAX_CONDITIONS_FOR_TWO_SEEDS = 40


def verify(
    schedule_file: str | Path | None,
    out: str | Path | None = None,
    *,
    baseline: str = DEFAULT_BASELINE,
    conditions: str = DEFAULT_CONDITIONS,
    turbulence: Turbulence = DEFAULT_TURBULENCE,
    duration_s: float | None = None,
    seeds: int | None = None,
    seed: int = 0,
    tick_hz: float = DEFAULT_TICK_HZ,
    aircraft: str | None = None,
    controllers: Sequence[str] = (),
    plugins: Sequence[str | Path] = (),
    weights: Mapping[str, float] | None = None,
    force: bool = False,
    workers: Workers = ALL_CORES,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Measure the schedule's fuel saving over `baseline`. See `select_conditions` for `conditions`.

    Each flight lasts `duration_s`. By default the stock PID flies the middle 150 s of a 600 s cruise, or all
    of it where the gains may diverge slowly, and a controller flies 600 s.

    A schedule with named parameters is verified for `controllers` instead, by the objective with `weights`.
    Both default to those that it was tuned with.
    """
    out = Path(out) if out else None
    if out:
        check_output(out, (schedule_file, baseline, conditions, aircraft), force)
    schedule = open_schedule(schedule_file)
    profile = load_schedule_aircraft(schedule, aircraft)
    record = read_tuning_record(schedule)
    controller_set = load_controller_set(record.complete_specs(controllers), plugins)
    if controllers and schedule.controllers.keys().isdisjoint(controller_set.names):
        raise InputError(
            f"schedule {schedule.origin} has no parameters of {', '.join(controllers):.200}; "
            "run `sild tune --controller`"
        )
    verifier = Verifier(
        Comparison(profile, parse_baseline(baseline, profile), controller_set),
        parse_weights(record.weights.model_dump() | dict(weights or {})),
        conditions,
        turbulence,
        duration_s,
        seeds,
        seed,
        tick_hz,
        workers,
    )
    result = verifier.run(schedule, progress)
    if out:
        save_result(out, result, force)
    return result


@dataclass(frozen=True)
class Verifier:
    """Flies schedules against one baseline. A later call flies only the settings that have changed."""

    comparison: Comparison
    weights: Weights = DEFAULT_WEIGHTS
    conditions: str = DEFAULT_CONDITIONS
    turbulence: Turbulence = DEFAULT_TURBULENCE
    duration_s: float | None = None
    seeds: int | None = None
    seed: int = 0
    tick_hz: float = DEFAULT_TICK_HZ
    workers: Workers = ALL_CORES
    _cache: dict[tuple[Plan, FlightCondition, TrialSetting], TrialResult | TrialFailure] = field(
        default_factory=dict, init=False
    )

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_tick_rate(self.tick_hz)
        if self.duration_s is not None and not 60 <= self.duration_s <= 7200:
            raise InputError(f"duration {self.duration_s:g} s must be from 60 to 7200")
        if self.seeds is not None and not 1 <= self.seeds <= _MAX_SEEDS:
            raise InputError(f"seeds {self.seeds} must be from 1 to {_MAX_SEEDS}")

    @property
    def _has_controllers(self) -> bool:
        return bool(self.comparison.controllers.specs)

    def list_worse_conditions(
        self, schedule: Schedule, progress: Progress | None = None
    ) -> list[FlightCondition]:
        """Return the conditions where the schedule costs more, or where only the baseline can be flown."""
        return [
            trial.condition
            for trial, outcome in self._fly_trials(schedule, progress)
            if self._is_worse(outcome, schedule.get_cost_index())
        ]

    def run(self, schedule: Schedule, progress: Progress | None = None) -> dict[str, Any]:
        """Return the result that `sild verify --json` prints."""
        cost_index, baseline = schedule.get_cost_index(), self.comparison.describe_baseline()
        outcomes = self._fly_trials(schedule, progress)
        flown = [(trial, outcome) for trial, outcome in outcomes if isinstance(outcome, TrialResult)]
        failures = [(trial, outcome) for trial, outcome in outcomes if isinstance(outcome, TrialFailure)]
        has_finding = any(failure.is_better or failure.is_worse for _, failure in failures)
        skipped = [self._build_skipped_row(trial, failure) for trial, failure in failures]
        if not (flown or (has_finding and self._has_controllers)):
            raise SildError(f"none of the {len(outcomes)} conditions could be flown; {skipped[0]['reason']}")
        summary = (
            self._summarize_results([result for _, result in flown], cost_index)
            if flown
            else {"improvement_pct": None}
        )
        if self._has_controllers:
            verdict = improvements.format_verdict(
                summary["improvement_pct"], [failure for _, failure in failures], baseline
            )
        else:
            verdict = savings.format_verdict(summary, baseline, cost_index)
        model = None if self._has_controllers else load_fuel_model(schedule)
        plan = self._build_plan(schedule)
        rows = [
            self._build_row(trial, result, cost_index)
            | {"predicted_lb": predict_fuel_lb(trial, model, plan.predicted_s)}
            for trial, result in flown
        ]
        settings = plan._asdict()
        return build_result(
            "verify",
            sim="jsbsim",
            verdict=verdict,
            baseline=baseline,
            controllers=settings.pop("controllers").names,
            weights=self.weights.model_dump(),
            cost_index=cost_index,
            **summary,
            worse=sum(self._is_worse(outcome, cost_index) for _, outcome in outcomes),
            prediction=summarize_predictions(rows),
            settings=settings | {"seeds": len(outcomes[0][0].seeds), "seed": self.seed},
            conditions=rows,
            ignored_columns=select_conditions(self.conditions, []).ignored_columns,
            skipped=skipped,
            skipped_causes=_count_by_cause(skipped),
            schedule=describe_schedule(schedule) | {"entries": list_entries(schedule)},
        )

    def _summarize_results(self, results: Sequence[TrialResult], cost_index: float) -> dict[str, Any]:
        """`outcome` is by the objective for a controller, and by the cost per mile for the stock PID."""
        improvements_pct = improvements.compute_improvements_pct(results, self.weights)
        summary = savings.summarize_savings(results, cost_index) | {"improvement_pct": improvements_pct}
        if self._has_controllers:
            summary["outcome"] = improvements.classify_improvement(improvements_pct["objective"])
        return summary

    def _is_worse(self, outcome: TrialResult | TrialFailure, cost_index: float) -> bool:
        if isinstance(outcome, TrialFailure):
            return outcome.is_worse
        return bool(self._summarize_results([outcome], cost_index)["outcome"] == "worse")

    def _build_row(self, trial: Trial, result: TrialResult, cost_index: float) -> dict[str, Any]:
        return {
            **trial.condition._asdict(),
            "optimum": trial.optimum.to_row() | result.optimum.summarize_measures(),
            "baseline": trial.baseline.to_row() | result.baseline.summarize_measures(),
            **self._summarize_results([result], cost_index),
            "flown_s": result.flown_s,
            "flown_lb": result.calm_fuel_lb,
        }

    def _build_skipped_row(self, trial: Trial, failure: TrialFailure) -> dict[str, Any]:
        row = trial.condition._asdict() | {"reason": failure.reason, "worse": failure.is_worse}
        if self._has_controllers:
            row |= {
                "speed_kt": trial.optimum.speed_kt,
                "better": failure.is_better,
                "unstable": failure.is_unstable,
            }
        return row

    def _fly_trials(
        self, schedule: Schedule, progress: Progress | None
    ) -> list[tuple[Trial, TrialResult | TrialFailure]]:
        plan = self._build_plan(schedule)
        trials = {
            (plan, trial.condition, trial.optimum): trial
            for trial in self._build_trials(schedule, plan.duration_s)
        }
        pending = {key: trial for key, trial in trials.items() if key not in self._cache}
        outcomes = self.workers.map(partial(fly_trial, plan), list(pending.values()), progress)
        self._cache.update(zip(pending, outcomes, strict=True))
        return [(trial, self._cache[key]) for key, trial in trials.items()]

    def _build_plan(self, schedule: Schedule) -> Plan:
        controllers = self.comparison.controllers
        model = None if self._has_controllers else load_fuel_model(schedule)
        if isinstance(model, PaperModel):
            prediction: tuple[float | None, float] = model.duration_s, model.speed_step_kt
        else:
            predicted_s = self.duration_s or _DEFAULT_PREDICTED_S
            prediction = (predicted_s if model and model.domain else None), 0.0
        return Plan(
            get_aircraft_reference(self.comparison.aircraft),
            controllers,
            tuple(
                list_measures(
                    controllers.load_controllers() or [controllers.load_registry().find_law("speed")]
                )
            ),
            self.duration_s or _DEFAULT_DURATION_S,
            self.duration_s or (_DEFAULT_DURATION_S if self._has_controllers else _DEFAULT_FLOWN_S),
            self.tick_hz,
            self.turbulence,
            compute_static_tsfc(schedule.performance_model),
            *prediction,
        )

    def _build_trials(self, schedule: Schedule, duration_s: float) -> list[Trial]:
        comparison = self.comparison
        conditions = [
            add_minimum_fuel(comparison.aircraft, condition, duration_s)
            for condition in select_conditions(self.conditions, comparison.list_conditions(schedule))
        ]
        pairs = [
            (condition, *pair)
            for condition in conditions
            for pair in comparison.list_settings(schedule, condition)
        ]
        uses_two_seeds = len(pairs) <= _MAX_CONDITIONS_FOR_TWO_SEEDS and self.turbulence != "none"
        seed_count = self.seeds or (2 if uses_two_seeds and not self._has_controllers else 1)
        all_seeds = np.random.default_rng(self.seed).integers(2**30, 2**31, (len(pairs), seed_count))
        return [Trial(*pair, seeds) for pair, seeds in zip(pairs, all_seeds.tolist(), strict=True)]


def _count_by_cause(skipped: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Group reasons that differ only in their numbers, most frequent first."""
    causes = defaultdict(list)
    for entry in skipped:
        causes[re.sub(r"[\d,.]", "", entry["reason"])].append(entry["reason"])
    return [
        {"count": len(reasons), "example": reasons[0]}
        for reasons in sorted(causes.values(), key=len, reverse=True)
    ]
