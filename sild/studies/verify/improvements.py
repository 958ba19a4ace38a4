"""The improvement of each term of the objective, with its 95% confidence interval."""

from collections.abc import Sequence
from typing import Any

from sild.formatting import format_count
from sild.studies.drha.objective_terms import (
    MEASURE_FLOOR,
    TERM_MEASURES,
    Weights,
    compute_objective,
    compute_terms,
)
from sild.studies.verify.legs import TrialFailure, TrialResult
from sild.studies.verify.savings import MIN_SIGNIFICANT_PCT, compute_intervals


def _compute_block_improvements_pct(trial_result: TrialResult, weights: Weights) -> dict[str, Any]:
    measures = {
        name: 100 * (baseline - trial_result.optimum.blocks[name]) / (baseline.mean() + MEASURE_FLOOR)
        for name, baseline in trial_result.baseline.blocks.items()
    }
    terms = compute_terms(measures)
    return {"objective": compute_objective(terms, weights.compute_factors()), **terms, **measures}


def compute_improvements_pct(
    conditions: Sequence[TrialResult], weights: Weights
) -> dict[str, dict[str, float]]:
    """Compute how much lower the objective, each term and each measure is than with the baseline."""
    return compute_intervals([_compute_block_improvements_pct(result, weights) for result in conditions])


def classify_improvement(improvement: dict[str, float]) -> str:
    """Return "better", "worse" or "no change". A loss counts even if the gusts could explain it."""
    if improvement["mean"] < -MIN_SIGNIFICANT_PCT:
        return "worse"
    return "better" if improvement["low"] > MIN_SIGNIFICANT_PCT else "no change"


def format_verdict(
    improvements: dict[str, dict[str, float]] | None, failures: Sequence[TrialFailure], baseline: str
) -> str:
    """Describe a controller's verification in a few sentences."""
    sentences = []
    if improvements:
        mean, low, high = improvements["objective"].values()
        terms = ", ".join(f"{term} {improvements[term]['mean']:+z.2f}%" for term in TERM_MEASURES)
        sentences += [
            f"Against {baseline}, the objective is {abs(mean):.1f}% {'worse' if mean < 0 else 'better'}",
            f"(95% interval {low:+z.1f} to {high:+z.1f}%). Improvement by term: {terms}.",
        ]
    if count := sum(failure.is_better for failure in failures):
        sentences.append(f"It completes {format_count(count, 'flight')} in which {baseline} fails.")
    if count := sum(failure.is_unstable for failure in failures):
        sentences.append(f"It fails in {format_count(count, 'flight')}, and so does {baseline}.")
    return " ".join(sentences)
