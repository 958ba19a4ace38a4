"""`sild optimize` on a controller's model: its best parameters at each altitude and weight."""

from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from sild.control.schedule import Schedule, format_schedule, load_schedule_or_default
from sild.flight.aircraft import Aircraft
from sild.flight.condition import FlightCondition
from sild.studies.campaign.definition import expand_grids
from sild.studies.campaign.embedded import get_speed_limits_kt
from sild.studies.campaign.parameter_space import ParameterSpace
from sild.studies.campaign.trace_metrics import Array
from sild.studies.drha.conditions import ConditionList
from sild.studies.drha.entries import is_covered
from sild.studies.drha.hho import Solution, minimize, search_locally, update_solution
from sild.studies.drha.objective_terms import TERM_MEASURES, Weights, compute_objective, compute_terms
from sild.studies.drha.response_fit import FittedResponse
from sild.studies.drha.response_model import ResponseModel
from sild.studies.results import build_result
from sild.studies.schedules import compute_largest_steps, list_entries
from sild.version import __version__
from sild.workers import Progress

_BATCH_SIZE = 32
_SPEED_FRACTIONS = np.array([0.1, 0.5, 0.9])
_FAILURE_COST = 3.0  # one failure in twenty costs more than tuning usually gains
# A parameter moves by half of its range only for a gain of 1%, so one with no effect keeps its value.
_OFFSET_COST = 0.04
# Entries stay near the optimum at the middle of the data. Two distant optima may have none between them.
_ANCHOR_COST = 0.1
_TRADE_OFF_FACTORS = (0.1, 0.3, 3.0, 10.0)
_BOUNDARY_FRACTION = 0.01


class ResponseObjective:
    """The weighted change from the untuned controller, for a condition and weights in each row.

    A schedule has no speed axis, so it is averaged over the speeds that the campaign flew there.
    """

    def __init__(
        self,
        model: ResponseModel,
        space: ParameterSpace,
        aircraft: Aircraft,
        problems: Sequence[tuple[FlightCondition, Weights]],
        anchor: Mapping[str, float] | None,
    ) -> None:
        self._model, self._space = model, space
        self._anchor_offsets = model.compute_offsets(anchor) if anchor else None
        conditions = np.array([condition for condition, _ in problems], float)
        limits_kt = np.array([get_speed_limits_kt(aircraft, *condition[:2]) for condition, _ in problems])
        low_kt, high_kt = limits_kt.clip(*model.condition_ranges["speed_kt"]).T[..., None]
        self._conditions = {  # problems by points by speeds
            "altitude_ft": conditions[:, 0, None, None],
            "weight_lb": conditions[:, 1, None, None],
            "speed_kt": (low_kt + (high_kt - low_kt) * _SPEED_FRACTIONS)[:, None],
        }
        factors = [weights.compute_factors() for _, weights in problems]
        self._factors = {term: np.array([[row[term]] for row in factors]) for term in TERM_MEASURES}

    def _build_flights(self, positions: Array) -> dict[str, Any]:
        return self._space.decode_positions(positions[:, :, None]) | self._conditions

    def predict_terms(self, positions: Array) -> dict[str, Array]:
        """Predict each term's relative change, and the objective's."""
        log_ratios = self._model.predict_log_ratios(self._build_flights(positions))
        terms = compute_terms({name: np.expm1(values).mean(axis=-1) for name, values in log_ratios.items()})
        return terms | {"objective": compute_objective(terms, self._factors)}

    def __call__(self, positions: Array) -> Array:
        flights = self._build_flights(positions)
        penalty = _FAILURE_COST * self._model.predict_failure_rate(flights)
        offsets = self._model.compute_offsets(flights)
        penalty += _OFFSET_COST * np.square(offsets).sum(axis=-1)
        if self._anchor_offsets is not None:
            penalty += _ANCHOR_COST * np.square(offsets - self._anchor_offsets).sum(axis=-1)
        return np.asarray(self.predict_terms(positions)["objective"] + penalty.max(axis=-1))


def _find_optima(
    model: ResponseModel,
    space: ParameterSpace,
    aircraft: Aircraft,
    problems: Sequence[tuple[FlightCondition, Weights]],
    seed: int,
    anchor: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> list[tuple[dict[str, float], dict[str, float]]]:
    """Return each problem's best values, and the predicted improvement of each term in percent."""
    optima = []
    dimensions = len(space.ranges)
    for batch in batched(problems, _BATCH_SIZE, strict=False):
        objective = ResponseObjective(model, space, aircraft, batch, anchor)
        best: Solution = minimize(objective, len(batch), dimensions, hawks=12, iterations=40, seed=seed)
        untuned = np.tile(space.get_untuned_position(), (len(batch), 1, 1))
        best = update_solution(best, untuned, objective(untuned))
        best = search_locally(objective, best, slice(None), rounds=40 + 10 * dimensions, seed=seed)
        terms = objective.predict_terms(best.position[:, None])
        for row, position in enumerate(best.position):
            improvements_pct = {term: round(-100 * changes[row].item(), 3) for term, changes in terms.items()}
            optima.append((space.round_position(position), improvements_pct))
        if progress:
            progress(len(optima), len(problems))
    return optima


def _compute_trade_off(
    model: ResponseModel, space: ParameterSpace, aircraft: Aircraft, weights: Weights, seed: int
) -> dict[str, Any]:
    """Optimize the middle of the data again with each weight scaled. A weight of 0 is scaled from 1."""
    altitude_ft, weight_lb = (
        round(np.mean(model.condition_ranges[name])) for name in ("altitude_ft", "weight_lb")
    )
    condition = FlightCondition(altitude_ft, weight_lb, 0.0, 0.0)
    variants: list[tuple[str | None, Weights]] = [(None, weights)]
    variants += [
        (term, weights.model_copy(update={term: round(factor * (weight or 1.0), 6)}))
        for term, weight in weights
        for factor in _TRADE_OFF_FACTORS
    ]
    optima = _find_optima(model, space, aircraft, [(condition, varied) for _, varied in variants], seed)
    points = [
        {
            "varied": term,
            "weights": varied.model_dump(),
            "improvement_pct": improvements_pct,
            "values": values,
        }
        for (term, varied), (values, improvements_pct) in zip(variants, optima, strict=True)
    ]
    return {"condition": condition._asdict(), "points": points}


def build_response_schedule(
    fitted: FittedResponse,
    aircraft: Aircraft,
    conditions: ConditionList | None,
    weights: Weights,
    selections: Sequence[str],
    like: str | Path | None,
    seed: int,
    progress: Progress | None,
) -> tuple[Schedule, dict[str, Any]]:
    """Return the schedule `like`, by default the aircraft's, with new entries for the model's controllers."""
    model = fitted.model
    space = model.space.narrow_ranges(selections or fitted.selections)
    base = load_schedule_or_default(aircraft, Path(like) if like else None)
    # A steady wind does not change the aircraft's response.
    grid = sorted(
        {FlightCondition(*point[:2], 0.0, 0.0) for point in conditions or expand_grids(fitted.schedule)}
    )
    covered = [condition for condition in grid if is_covered(model.condition_ranges, condition)]
    trade_off = _compute_trade_off(model, space, aircraft, weights, seed)
    problems = [(condition, weights) for condition in covered]
    optima = _find_optima(model, space, aircraft, problems, seed, trade_off["points"][0]["values"], progress)
    values = dict.fromkeys(grid, space.untuned_values) | dict(
        zip(covered, (row for row, _ in optima), strict=True)
    )

    names = space.controllers.names
    kept_entries = list_entries(base, excluded_controllers=names) if base else []
    header: dict[str, Any] = (
        base.header.model_dump(exclude_none=True) if base else {"aircraft": aircraft.name}
    )
    source: Any = header.get("source", {})
    header["source"] = (source if isinstance(source, dict) else {"like": source}) | {
        "tuned": {
            "controllers": space.controllers.specs,
            "weights": weights.model_dump(),
            "sild": __version__,
            "data": fitted.origins,
            "flights": fitted.flights,
            "seed": seed,
        }
    }
    entries = [condition._asdict() | row | space.held for condition, row in values.items()]
    schedule = Schedule(format_schedule(header, kept_entries + entries), "from the optimizer")
    unsupported = [condition for condition in grid if condition not in covered]
    return schedule, build_result(
        "optimize",
        method="drha",
        controllers=names,
        weights=weights.model_dump(),
        file=None,
        conditions=len(grid),
        ignored_columns=conditions.ignored_columns if conditions else [],
        parameters={name: bounds.model_dump() for name, bounds in space.ranges.items()},
        unsupported=[condition._asdict() | {"outside_data": "condition"} for condition in unsupported],
        trade_off=trade_off,
        largest_steps=compute_largest_steps(schedule),
        notes=_list_notes(space, [row for row, _ in optima], len(unsupported)),
        entries=list_entries(schedule),
    )


def _list_notes(space: ParameterSpace, optima: list[dict[str, float]], unsupported_count: int) -> list[str]:
    notes = []
    if unsupported_count:
        notes.append(
            f"at {unsupported_count:,} conditions the altitude or weight is outside the data, so the "
            "entry is untuned; widen the campaign's altitude_ft and weight_lb"
        )
    limited_names = [
        name
        for name, bounds in space.ranges.items()
        if bounds.low < bounds.high
        and any(
            row[name] != bounds.untuned
            and abs(bounds.encode_values(row[name]) - 0.5) > 0.5 - _BOUNDARY_FRACTION
            for row in optima
        )
    ]
    if limited_names:
        notes.append(
            f"{', '.join(limited_names)} reached the end of the range; a wider --parameter may gain more"
        )
    return notes
