"""Fuel savings with their 95% confidence intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from sild.performance.cruise import LB_PER_HOUR_PER_COST_INDEX
from sild.studies.campaign.maneuver import FUEL_MEASURE
from sild.studies.verify.legs import TrialResult

PARTS = ("total", "speed", "gains")
MIN_SIGNIFICANT_PCT = 0.01


def _compute_block_savings_pct(trial_result: TrialResult, cost_index: float) -> dict[str, Any]:
    time_cost_pph = LB_PER_HOUR_PER_COST_INDEX * cost_index
    optimum, speed_only, baseline = (
        leg.blocks[FUEL_MEASURE] + time_cost_pph / leg.ground_speed_kt
        for leg in (trial_result.optimum, trial_result.speed_only, trial_result.baseline)
    )
    saved = baseline - optimum, baseline - speed_only, speed_only - optimum
    return {part: 100 * lb_per_nm / baseline.mean() for part, lb_per_nm in zip(PARTS, saved, strict=True)}


def _compute_savings_pct(conditions: Sequence[TrialResult], cost_index: float) -> dict[str, dict[str, float]]:
    return compute_intervals(
        [_compute_block_savings_pct(trial_result, cost_index) for trial_result in conditions]
    )


def compute_intervals(by_condition: Sequence[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """Compute each key's mean over all blocks. Its interval covers the gusts, not the conditions."""
    savings = {}
    for part in by_condition[0]:
        blocks = np.array([block_savings[part] for block_savings in by_condition])
        standard_error = np.sqrt(blocks.var(axis=1, ddof=1).mean() / blocks.size)
        mean = blocks.mean()
        margin = standard_error * stdtrit(blocks.size - len(blocks), 0.975)
        savings[part] = {"mean": mean, "low": mean - margin, "high": mean + margin}
    return savings


def summarize_savings(conditions: Sequence[TrialResult], cost_index: float) -> dict[str, Any]:
    """Compute the fuel saving, the cost saving and the extra time. `outcome` classifies the cost saving.

    The cost is the fuel plus the time priced at `cost_index`, which is what `optimize` minimizes.
    """
    cost_saving = _compute_savings_pct(conditions, cost_index)["total"]
    time_ratios = [
        trial_result.baseline.ground_speed_kt / trial_result.optimum.ground_speed_kt
        for trial_result in conditions
    ]
    return {
        "saving_pct": _compute_savings_pct(conditions, 0.0),
        "cost_saving_pct": cost_saving,
        "outcome": _classify_saving(cost_saving),
        "extra_time_pct": 100 * (np.mean(time_ratios) - 1),
    }


def _classify_saving(saving: dict[str, float]) -> str:
    """Return "saves", "worse" or "no saving", by which side of zero the confidence interval is on."""
    if saving["low"] > MIN_SIGNIFICANT_PCT:
        return "saves"
    return "worse" if saving["high"] < -MIN_SIGNIFICANT_PCT else "no saving"


def format_verdict(summary: dict[str, Any], baseline: str, cost_index: float) -> str:
    """Describe the result of `summarize_savings` in a few sentences."""
    cost = summary["cost_saving_pct"]
    total, speed, gains = (summary["saving_pct"][part] for part in PARTS)
    time_pct = summary["extra_time_pct"]
    quantity = f"cost per mile at cost index {cost_index:g}" if cost_index else "fuel per mile"
    difference = {
        "saves": f"It saves {cost['mean']:.2f}% of {quantity}",
        "no saving": f"There is no saving: the difference in {quantity} is {cost['mean']:z.2f}%",
        "worse": f"There is no saving: {quantity} is {-cost['mean']:.2f}% higher",
    }[summary["outcome"]]
    sentences = [
        f"{difference} (95% interval {cost['low']:z.2f} to {cost['high']:z.2f}%) against {baseline}."
    ]
    if cost_index:
        sentences.append(f"The saving in fuel alone is {total['mean']:z.2f}%.")
    noise = ", which is no measurable difference" if _classify_saving(gains) == "no saving" else ""
    sentences.append(f"Speed gives {speed['mean']:z.2f}% and the gains {gains['mean']:z.2f}%{noise}.")
    sentences.append(
        f"The same distance takes {abs(time_pct):.1f}% {'more' if time_pct >= 0 else 'less'} time."
    )
    return " ".join(sentences)
