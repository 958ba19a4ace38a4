"""The search for the best gains and speed at each flight condition."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Literal, NamedTuple

import numpy as np

from sild.control.schedule_table import ScheduleOutput
from sild.flight.condition import FlightCondition
from sild.studies.drha.hho import Solution, minimize, search_locally, update_solution
from sild.studies.drha.objectives import CruiseObjective, PaperObjective
from sild.workers import Progress

Method = Literal["drha", "drha-paper"]

_BATCH_SIZE = 96  # conditions; the arrays of a batch fit in the CPU cache
_DIMENSIONS = len(ScheduleOutput._fields)
_GAIN_AXES = slice(3)
_SPEED_AXIS = slice(3, 4)
_GAIN_LATTICE = [(kp, ki, 0.0) for kp in np.linspace(0, 1, 12) for ki in np.linspace(0, 1, 12)]
_DECIMALS = {"kp": 4, "ki": 6, "kd": 3, "speed_kt": 1}
_VIOLATION_TOLERANCE = 0.02
_BOUNDARY_TOLERANCE_KT = 0.3
_AIRCRAFT_LIMIT_TOLERANCE_KT = 2.0


class Optimum(NamedTuple):
    """The best setting at one condition, among the speeds that the data covers."""

    setting: ScheduleOutput
    violated_constraints: list[str]
    is_at_min_speed: bool  # of the searched range, as is the next
    is_at_max_speed: bool
    is_at_aircraft_limit: bool


def find_optima(
    build_objective: Callable[[Sequence[FlightCondition]], PaperObjective | CruiseObjective],
    conditions: Sequence[FlightCondition],
    seed: int,
    progress: Progress | None,
) -> list[Optimum]:
    """Minimize the objective at each of `conditions`, for a batch of which `build_objective` builds it."""
    optima: list[Optimum] = []
    for batch in batched(conditions, _BATCH_SIZE, strict=False):
        objective = build_objective(batch)
        if isinstance(objective, CruiseObjective):
            best = minimize(objective, len(batch), _DIMENSIONS, hawks=12, iterations=40, seed=seed)
            best = _refine_solution(objective, best, seed)
        else:
            best = minimize(objective, len(batch), _DIMENSIONS, iterations=100, seed=seed)
        optima += _decode_solution(objective, best)
        if progress:
            progress(len(optima), len(conditions))
    return optima


def _refine_solution(objective: CruiseObjective, best: Solution, seed: int) -> Solution:
    """Speed dominates the cost, so HHO can leave the gains in a local minimum: also try a PI lattice."""
    best = search_locally(objective, best, _SPEED_AXIS, rounds=8, seed=seed)
    candidates = np.repeat(best.position[:, None], len(_GAIN_LATTICE), axis=1)
    candidates[..., _GAIN_AXES] = _GAIN_LATTICE
    best = update_solution(best, candidates, objective(candidates))
    return search_locally(objective, best, _GAIN_AXES, rounds=60, seed=seed)


def _decode_solution(objective: PaperObjective | CruiseObjective, best: Solution) -> list[Optimum]:
    settings = objective.decode_positions(best.position[:, None])
    violations = objective.compute_violations(settings)
    speed_kt = settings["speed_kt"]
    min_speed_kt, max_speed_kt = objective.speed_range_kt
    limit_margin_kt = np.minimum(speed_kt - objective.min_ias_kt, objective.max_ias_kt - speed_kt)
    return [
        Optimum(
            setting=ScheduleOutput(
                **{name: round(settings[name][row].item(), decimals) for name, decimals in _DECIMALS.items()}
            ),
            violated_constraints=[
                name for name, violation in violations.items() if violation[row].item() > _VIOLATION_TOLERANCE
            ],
            is_at_min_speed=(speed_kt[row] - min_speed_kt[row]).item() < _BOUNDARY_TOLERANCE_KT,
            is_at_max_speed=(max_speed_kt[row] - speed_kt[row]).item() < _BOUNDARY_TOLERANCE_KT,
            is_at_aircraft_limit=limit_margin_kt[row].item() < _AIRCRAFT_LIMIT_TOLERANCE_KT,
        )
        for row in range(len(speed_kt))
    ]
