"""The ATC-NN-PID paper's measures over a law's runs, and confidence intervals."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, exp, isfinite, log, nan, sqrt
from statistics import fmean, stdev
from typing import Any

import numpy as np
from scipy.special import stdtrit

from sild.runtime.verdict import Verdict
from sild.studies.laws.trial import Outcome

CONFIDENCE = 0.95
NORMALIZED = {"nft": "aft_s", "nfd": "afd_m", "nhat": "ahat", "nem": "aem_m", "nestd": "aestd_m"}
_PERCENTILES = (0, 5, 10, 25, 50, 75, 90, 95, 99, 100)
_TRACK_FIELDS = ("time_s", "lat_deg", "lon_deg", "cross_track_m")


def compute_robustness(errors_m: Sequence[float]) -> float:
    """R, the mean of 1 / (2 - exp(-|EM - AEM| / EM)): 1 for identical runs, and at least 0.5."""
    mean_m = fmean(errors_m)
    return fmean(1.0 / (2.0 - exp(-abs(error_m - mean_m) / max(error_m, 1e-12))) for error_m in errors_m)


def normalize_measure(average: float, values: Sequence[float]) -> float:
    """Eq. 17, ln(average · (max - average) / (max - min)). It is NaN for identical runs."""
    high, low = max(values), min(values)
    return log(average * (high - average) / (high - low)) if low < high and 0 < average < high else nan


def compute_interval(values: Sequence[float]) -> dict[str, float]:
    """Compute the mean and its Student's t confidence interval."""
    count = len(values)
    mean = fmean(values) if values else nan
    half_width = nan
    if count > 1 and isfinite(mean):
        half_width = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * stdev(values) / sqrt(count)
    return {"mean": mean, "low": mean - half_width, "high": mean + half_width}


def merge_verdicts(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Return the verdict on all these runs together, in the form that `fly` and `status` give."""
    return Verdict(event for outcome in outcomes for event in outcome.warnings).describe()


def summarize_outcomes(outcomes: Sequence[Outcome], baseline: Sequence[Outcome]) -> dict[str, Any]:
    """Aggregate runs. A failed run counts only in `failures`. `paired` is `outcomes` minus `baseline`."""
    successes = [outcome for outcome in outcomes if not outcome.failure]
    pairs = [
        pair for pair in zip(outcomes, baseline, strict=True) if not (pair[0].failure or pair[1].failure)
    ]
    values = {name: [outcome.figures[name] for outcome in successes] for name in outcomes[0].figures}
    intervals = {name: compute_interval(runs) for name, runs in values.items()}
    summary: dict[str, Any] = {name: interval["mean"] for name, interval in intervals.items()}
    if "aem_m" in values:
        summary["ahat"] = ceil(summary["ahat"]) if isfinite(summary["ahat"]) else nan
        summary["r"] = compute_robustness(values["aem_m"]) if successes else nan
        summary |= {
            name: normalize_measure(summary[source_name], values[source_name]) if successes else nan
            for name, source_name in NORMALIZED.items()
        }
        pooled_m = [error_m for outcome in successes for error_m in outcome.errors_m] or [nan]
        summary["error_percentiles_m"] = dict(
            zip(map(str, _PERCENTILES), np.percentile(pooled_m, _PERCENTILES).tolist(), strict=True)
        )
        summary["track"] = {
            name: [round(point[index], 6) for point in outcomes[0].track]
            for index, name in enumerate(_TRACK_FIELDS)
        }
    return summary | {
        "verdict": merge_verdicts(outcomes),
        "failures": len(outcomes) - len(successes),
        "failure_reasons": dict(Counter(outcome.failure for outcome in outcomes if outcome.failure)),
        "history": outcomes[0].history,
        "intervals": intervals,
        "paired": {
            name: compute_interval(
                [
                    outcome.figures[name] - baseline_outcome.figures[name]
                    for outcome, baseline_outcome in pairs
                ]
            )
            for name in values
        },
        "by_run": {
            name: [nan if outcome.failure else outcome.figures[name] for outcome in outcomes]
            for name in values
        },
    }
