"""Teaching-learning-based optimization (Rao, Savsani and Vakharia, 2011), and tuning a law with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from math import inf
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from sild.control.law import LawAxis
from sild.control.parameters import ParameterValue, flatten_values, validate_updates
from sild.errors import InputError, SildError
from sild.studies.laws.compare import check_runs, parse_contenders
from sild.studies.laws.trial import Setting, Trial, fly_trial
from sild.workers import ALL_CORES, Progress, Workers

Points = NDArray[np.float64]


def minimize_tlbo(
    evaluate_costs: Callable[[Points], Sequence[float]],
    initial_point: Points,
    learners: int,
    rounds: int,
    seed: int,
) -> tuple[Points, float]:
    """Return the best point of the unit cube and its cost. The first population includes `initial_point`.

    Departure: all learners move at once in each phase, so that their costs can be evaluated in parallel.
    """
    rng = np.random.default_rng(seed)
    points = np.vstack([initial_point, rng.random((learners - 1, len(initial_point)))])
    costs = np.array(evaluate_costs(points))

    def move_population(directions: Points) -> None:
        candidates = np.clip(points + rng.random(points.shape) * directions, 0.0, 1.0)
        candidate_costs = np.array(evaluate_costs(candidates))
        is_better = candidate_costs < costs
        points[is_better], costs[is_better] = candidates[is_better], candidate_costs[is_better]

    for _ in range(rounds):
        teaching_factors = rng.integers(1, 3, (learners, 1))
        move_population(points[costs.argmin()] - teaching_factors * points.mean(axis=0))
        partners = (np.arange(learners) + rng.integers(1, learners, learners)) % learners
        move_population(np.where(costs < costs[partners], 1.0, -1.0)[:, None] * (points - points[partners]))
    return points[costs.argmin()], float(costs.min())


@dataclass(frozen=True)
class TuningResult:
    """The tuned parameter values, and `measure` before and after tuning."""

    law: str  # a spec with the tuned values, for `sild compare --laws`
    values: dict[str, ParameterValue]
    measure: str
    before: float
    after: float  # on the runs that it was tuned on
    flights: int


def _to_vector(values: Mapping[str, ParameterValue]) -> tuple[list[str], Points]:
    """Return the name of each element, such as `gains[1]`, and the elements as one vector."""
    elements = flatten_values(values)
    return list(elements), np.array(list(elements.values()), float)


def _format_value(value: ParameterValue) -> str:
    return f"[{','.join(map(_format_value, value))}]" if isinstance(value, tuple) else f"{value:g}"


def tune_law(
    law: str,
    setting: Setting,
    *,
    parameters: Sequence[str] = ("kp", "ki", "kd"),
    axis: LawAxis | None = None,
    runs: int = 2,
    learners: int = 10,
    rounds: int = 10,
    workers: Workers = ALL_CORES,
    progress: Progress | None = None,
) -> TuningResult:
    """Minimize a heading law's AEM, or a speed law's RMS error, over the parameters' declared ranges."""
    check_runs(runs)
    if not (2 <= learners <= 1000 and 1 <= rounds <= 1000):
        raise InputError(f"learners {learners} must be from 2 to 1000, and rounds {rounds} from 1 to 1000")
    (contender,) = parse_contenders([law], setting, axis).values()
    if contender.is_controller:
        raise InputError(
            f"{contender.name} is a controller, not a law; tune it with `sild tune --controller`"
        )
    info = setting.registry.find_law(contender.axis, contender.name)
    if not parameters or not set(parameters) <= info.parameters.keys():
        available = ",".join(info.parameters) or "none"
        raise InputError(
            f"parameters {','.join(parameters)!r:.80} must be among {contender.name}'s: {available}"
        )
    initial_values = info.default_values | dict(contender.values)
    element_names, initial_point = _to_vector({name: initial_values[name] for name in parameters})
    _, lows = _to_vector({name: info.parameters[name].low for name in parameters})
    _, highs = _to_vector({name: info.parameters[name].high for name in parameters})
    measure = "aem_m" if contender.axis == "heading" else "speed_rms_kt"
    history: list[float] = []

    def decode_point(point: Points) -> dict[str, ParameterValue]:
        rounded = np.clip([float(f"{value:.4g}") for value in lows + point * (highs - lows)], lows, highs)
        updates = dict(zip(element_names, rounded.tolist(), strict=True))
        return {**contender.values, **validate_updates(info.label, info.parameters, initial_values, updates)}

    def evaluate_costs(points: Points) -> list[float]:
        candidates = [replace(contender, values=decode_point(point)) for point in points]
        outcomes = workers.map(
            fly_trial, [Trial(setting, candidate, run) for candidate in candidates for run in range(runs)]
        )
        run_costs = [inf if outcome.failure else outcome.figures[measure] for outcome in outcomes]
        history.extend(map(fmean, batched(run_costs, runs, strict=True)))
        if progress:
            progress(len(history), learners * (1 + 2 * rounds))
        return history[-learners:]

    widths = np.where(highs > lows, highs - lows, 1.0)
    best, cost = minimize_tlbo(
        evaluate_costs, (initial_point - lows) / widths, learners, rounds, setting.start.seed
    )
    if cost == inf:
        raise SildError(
            f"{contender.name} failed with every candidate; run `sild plugin check` for the cause"
        )
    values = decode_point(best)
    spec = contender.name + "".join(f":{name}={_format_value(value)}" for name, value in values.items())
    return TuningResult(spec, values, measure, history[0], cost, len(history) * runs)
