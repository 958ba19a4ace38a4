"""The paper's Table 4: the fuel that a schedule's model predicts, against that flown."""

from collections import defaultdict
from typing import Any

import numpy as np
from pydantic import ValidationError

from sild.control.schedule import Schedule
from sild.errors import build_validation_error
from sild.performance.cruise import build_level_point
from sild.performance.model import PerformanceModel
from sild.studies.drha.paper_model import PaperModel
from sild.studies.verify.legs import Trial

_MAX_WEIGHT_ROWS = 10


def load_fuel_model(schedule: Schedule) -> PaperModel | PerformanceModel | None:
    """Return the model by which `schedule` was optimized."""
    source = schedule.header.source
    if not (isinstance(source, dict) and source.get("method") == "drha-paper" and "model" in source):
        return schedule.header.fuel
    try:
        return PaperModel.model_validate(source["model"])
    except ValidationError as error:
        raise build_validation_error(f"schedule {schedule.origin}, source.model", error) from None


def predict_fuel_lb(
    trial: Trial, model: PaperModel | PerformanceModel | None, duration_s: float | None
) -> float | None:
    """Predict the fuel of the trial's flight in calm air."""
    if isinstance(model, PaperModel):
        return float(model.predict_fuel_lb(trial.condition._asdict() | trial.optimum.to_row()))
    if model is None or duration_s is None:
        return None
    point = build_level_point(trial.condition, trial.optimum.speed_kt)
    burned_lb = 0.0
    for _ in range(2):  # the second iteration uses the flight's mean weight
        mean_point = point._replace(weight_lb=point.weight_lb - burned_lb / 2)
        burned_lb = model.predict_flow_pph(mean_point) * duration_s / 3600
    return burned_lb


def _compute_prediction_errors(rows: list[dict[str, Any]]) -> dict[str, Any]:
    predicted_lb, flown_lb = np.array([(row["predicted_lb"], row["flown_lb"]) for row in rows]).T
    errors_lb = abs(predicted_lb - flown_lb)
    deviations = 100 * errors_lb / flown_lb
    return {
        "flights": len(rows),
        "mae": errors_lb.mean(),
        "mse": np.mean(errors_lb**2),
        "min_deviation_pct": deviations.min(),
        "max_deviation_pct": deviations.max(),
        "mean_deviation_pct": deviations.mean(),
    }


def summarize_predictions(rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Compute Table 4, by weight and overall. Return None if there are no predictions."""
    rows = [row for row in rows if row["predicted_lb"] is not None and row["flown_lb"] is not None]
    decimals = 0 if len({row["weight_lb"] for row in rows}) <= _MAX_WEIGHT_ROWS else -4
    groups = defaultdict(list)
    for row in rows:
        groups[round(row["weight_lb"], decimals)].append(row)
    by_weight = [
        {"weight_lb": weight_lb, **_compute_prediction_errors(groups[weight_lb])}
        for weight_lb in sorted(groups)
    ]
    return {**_compute_prediction_errors(rows), "by_weight": by_weight} if rows else None
