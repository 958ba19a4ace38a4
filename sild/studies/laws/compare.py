"""Compares laws and controllers on identical wind, turbulence and virtual-pilot delays."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sild.control.law import LawAxis
from sild.control.parameters import parse_controller_spec
from sild.errors import InputError
from sild.studies.laws.aggregation import CONFIDENCE, merge_verdicts, summarize_outcomes
from sild.studies.laws.bench import CONTROLLER_TICK_HZ
from sild.studies.laws.trial import Contender, Setting, Trial, fly_trial
from sild.studies.results import build_result
from sild.workers import ALL_CORES, Progress, Workers

DEFAULT_RUNS = 10
MAX_RUNS = 10_000
MAX_LAWS = 100


@dataclass(frozen=True)
class Comparison:
    """`laws` maps each law's spec string to its measures. The first is the `baseline`."""

    axis: LawAxis
    baseline: str
    runs: int
    conditions: dict[str, Any]
    route: dict[str, Any] | None
    laws: dict[str, dict[str, Any]]
    verdict: dict[str, Any]  # on all flights; each law has its own too
    has_controllers: bool = False
    confidence: float = CONFIDENCE

    def result(self) -> dict[str, Any]:
        """Return the object that `sild compare --json` prints."""
        return build_result("compare", **vars(self))


def infer_axis(laws: Sequence[str], setting: Setting) -> LawAxis:
    """Return the axis that has more of these law names. In a tie (both have `pid`), a route means heading."""
    names = [parse_controller_spec(law)[0] for law in laws]
    speed_count, heading_count = (
        sum((axis, name) in setting.registry.controllers for name in names) for axis in ("speed", "heading")
    )
    return (
        "heading"
        if heading_count > speed_count or (heading_count == speed_count and setting.route)
        else "speed"
    )


def _split_specs(text: str) -> list[str]:
    """Split at commas, except those inside a vector value such as `gains=[0.1,0.2]`."""
    specs: list[str] = []
    bracket_depth = 0
    for part in text.split(","):
        if bracket_depth > 0:
            specs[-1] += f",{part}"
        else:
            specs.append(part)
        values = specs[-1].partition("=")[2]
        bracket_depth = values.count("[") - values.count("]")
    return specs


def parse_contenders(
    laws: str | Sequence[str], setting: Setting, axis: LawAxis | None
) -> dict[str, Contender]:
    """Parse and validate `laws`, a comma-separated string or a sequence, before any flight."""
    labels = [law.strip() for law in (_split_specs(laws) if isinstance(laws, str) else laws) if law.strip()]
    if not 0 < len(labels) <= MAX_LAWS or len(set(labels)) < len(labels):
        raise InputError(f"laws {laws!r:.80} must be 1 to {MAX_LAWS} different names, like lookahead,bearing")
    axis = axis or infer_axis(labels, setting)
    contenders = {label: Contender.parse(label, axis, setting.registry) for label in labels}
    if axis == "heading" and setting.route is None:
        raise InputError("heading laws are compared on a route; specify one, like --route paper-even")
    for contender in contenders.values():
        with Trial(setting, contender, 0).build_flight():  # raises if it is incompatible with the pilot mode
            pass
    return contenders


def check_runs(runs: int) -> None:
    """Raise InputError unless `runs` is from 1 to MAX_RUNS."""
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"runs {runs} must be from 1 to {MAX_RUNS:,}")


def compare(
    laws: str | Sequence[str],
    setting: Setting,
    *,
    runs: int = DEFAULT_RUNS,
    axis: LawAxis | None = None,
    workers: Workers = ALL_CORES,
    progress: Progress | None = None,
) -> Comparison:
    """Fly each law or controller `runs` times, and aggregate its measures.

    Example: `compare("lookahead,pid:kp=2", Setting.of(route="paper-even", wind="270/40"))`.
    """
    check_runs(runs)
    contenders = parse_contenders(laws, setting, axis)
    has_controllers = any(contender.is_controller for contender in contenders.values())
    if has_controllers and setting.is_tick_rate_default:
        setting = replace(setting, tick_hz=CONTROLLER_TICK_HZ)
    trials = [
        Trial(setting, contender, run, records_history=run == 0)
        for run in range(runs)
        for contender in contenders.values()
    ]
    outcomes = workers.map(fly_trial, trials, progress)
    by_law = {label: outcomes[index :: len(contenders)] for index, label in enumerate(contenders)}
    baseline = next(iter(contenders))
    route = setting.route
    return Comparison(
        axis=contenders[baseline].axis,
        baseline=baseline,
        runs=runs,
        conditions={
            "sim": "jsbsim",
            "aircraft": setting.aircraft.name,
            "pilot": setting.pilot if route else None,
            "duration_s": None if route else setting.duration_s,
            "tick_hz": setting.tick_hz,
            **asdict(setting.start),
        },
        has_controllers=has_controllers,
        route={**route.to_record(), "distance_km": route.length_m / 1000} if route else None,
        laws={
            label: summarize_outcomes(law_outcomes, by_law[baseline])
            for label, law_outcomes in by_law.items()
        },
        verdict=merge_verdicts(outcomes),
    )
