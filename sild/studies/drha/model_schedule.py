"""The DRHA optimization on a performance model that no campaign fitted: an identified one, or a log's."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sild.control.schedule import Schedule, format_schedule
from sild.flight.aircraft import Aircraft
from sild.flight.condition import FlightCondition
from sild.flight.units import clamp
from sild.performance.model import PerformanceModel
from sild.studies.campaign.definition import Grid, expand_grids
from sild.studies.drha.handling import build_handling_limits, get_speed_scale
from sild.studies.drha.objectives import CruiseModels, CruiseObjective
from sild.studies.drha.search import Optimum, find_optima
from sild.studies.drha.speed_loop import SpeedLoop
from sild.version import __version__
from sild.workers import Progress

_ALTITUDE_OFFSETS_FT = (-32_000, -24_000, -16_000, -8000, -4000, -2000, 0, 2000, 4000, 8000, 16_000, 24_000)
_MIN_ALTITUDE_FT, _MAX_ALTITUDE_FT = 500.0, 65_000.0
_JET_WINDS_KT = (0.0, 50.0, 120.0)
_WIND_ANGLES_DEG = [0.0, 90.0, 180.0]


def build_default_conditions(model: PerformanceModel, aircraft: Aircraft) -> list[FlightCondition]:
    """Return a grid over the aircraft's envelope, which is finest around the cruise of the model's data."""
    limits, reference = aircraft.limits, model.reference
    altitude_ft, weight_lb = reference.altitude_ft, reference.weight_lb
    if model.domain:
        altitude_ft, weight_lb = (
            clamp(altitude_ft, *model.domain.altitude_ft),
            clamp(weight_lb, *model.domain.weight_lb),
        )
    ceiling_ft = clamp(limits.ceiling_ft, _MIN_ALTITUDE_FT, _MAX_ALTITUDE_FT)
    min_lb, max_lb = limits.empty_weight_lb, limits.max_weight_lb
    altitude_ft, weight_lb = round(altitude_ft, -2), clamp(weight_lb, min_lb, max_lb)
    altitudes_ft = {
        clamp(altitude_ft + offset, _MIN_ALTITUDE_FT, ceiling_ft) for offset in _ALTITUDE_OFFSETS_FT
    }
    weights_lb = (min_lb, (min_lb + weight_lb) / 2, weight_lb, (weight_lb + max_lb) / 2, max_lb)
    grid = Grid(
        altitude_ft=sorted(altitudes_ft),
        weight_lb=sorted({round(value, 0) for value in weights_lb}),
        wind_kt=[round(wind_kt * get_speed_scale(aircraft), 0) for wind_kt in _JET_WINDS_KT],
        wind_angle_deg=_WIND_ANGLES_DEG,
    )
    return expand_grids([grid])


def optimize_model(
    model: PerformanceModel,
    aircraft: Aircraft,
    loop: SpeedLoop | None = None,
    *,
    conditions: Sequence[FlightCondition] | None = None,
    cost_index: float = 0.0,
    limits: Mapping[str, float] | None = None,
    seed: int = 0,
    source: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> tuple[Schedule, list[Optimum]]:
    """Return a schedule that carries `model`, and the optimum of each entry with its violated constraints.

    `loop` is the speed loop's plant, as from `SpeedLoop.from_measurement`; without it the gains are the
    profile's. The keys of `limits` are fields of `HandlingLimits`. `source` adds to the provenance.
    """
    conditions = conditions or build_default_conditions(model, aircraft)
    handling = build_handling_limits(aircraft, limits)
    models = CruiseModels(model, loop, aircraft.loops.speed_ramp_kt_per_s)
    build_objective = partial(CruiseObjective, models, aircraft, cost_index=cost_index, handling=handling)
    optima = find_optima(build_objective, conditions, seed, progress)
    provenance = {
        "method": "drha",
        "sild": __version__,
        **(source or {}),
        "seed": seed,
        "cost_index": cost_index,
        "handling": handling.model_dump() if loop else None,
    }
    header = {"aircraft": aircraft.name, "source": provenance, "fuel": model.model_dump()}
    pairs = zip(conditions, optima, strict=True)
    entries = [condition._asdict() | optimum.setting._asdict() for condition, optimum in pairs]
    return Schedule(format_schedule(header, entries), "from the optimizer"), optima
