"""`sild optimize`: the best gains and speed for each condition, as a schedule."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sild.control.schedule import Schedule, format_schedule
from sild.errors import InputError, build_validation_error
from sild.flight.aircraft import Aircraft, load_aircraft
from sild.performance.model import PerformanceModel
from sild.studies.baselines import DEFAULT_BASELINE, parse_baseline
from sild.studies.campaign.definition import expand_grids
from sild.studies.drha.conditions import ConditionList, load_conditions
from sild.studies.drha.entries import describe_entries, select_campaign_entry, select_log_entry
from sild.studies.drha.fit import FittedModels, load_fitted_models
from sild.studies.drha.handling import HandlingLimits, build_handling_limits
from sild.studies.drha.model_schedule import build_default_conditions, optimize_model
from sild.studies.drha.objective_terms import parse_weights
from sild.studies.drha.objectives import CruiseModels, CruiseObjective, PaperObjective
from sild.studies.drha.response_fit import FittedResponse, check_controllers
from sild.studies.drha.response_search import build_response_schedule
from sild.studies.drha.search import Method, find_optima
from sild.studies.results import check_seed, load_result, save_bytes
from sild.version import __version__
from sild.workers import Progress

MAX_COST_INDEX = 1000.0
_MAX_WEIGHT_MISMATCH = 1.25  # the factor by which a log's weight may be outside the profile's range


def check_options(method: Method, cost_index: float, seed: int) -> None:
    """Raise InputError for an invalid option of `optimize`."""
    check_seed(seed)
    if not 0 <= cost_index <= MAX_COST_INDEX:
        raise InputError(f"cost-index {cost_index:g} must be from 0 to {MAX_COST_INDEX:g}")
    if cost_index and method == "drha-paper":
        raise InputError("the paper's objective has no cost index; omit --cost-index or use --method drha")


def check_controller_options(
    method: Method, cost_index: float, limits: Mapping[str, float] | None = None
) -> None:
    """Raise InputError for an option that only applies to the stock PID and the speed."""
    options = {"--method": method != "drha", "--cost-index": cost_index, "--limit": limits}
    if flag := next(filter(options.get, options), None):
        raise InputError(
            f"{flag} is for the stock PID and the speed; tune those first, and give that schedule with --like"
        )


def check_stock_options(like: str | Path | None) -> None:
    """Raise InputError for an option that only applies to a controller."""
    if like:
        raise InputError(
            "--like names the schedule that a controller's entries are added to; add --controller"
        )


def optimize(
    model: str | Path,
    out: str | Path | None = None,
    *,
    method: Method = "drha",
    conditions: str | None = None,
    cost_index: float = 0.0,
    baseline: str = DEFAULT_BASELINE,
    limits: Mapping[str, float] | None = None,
    seed: int = 0,
    aircraft: str | None = None,
    weights: Mapping[str, float] | None = None,
    controllers: Sequence[str] = (),
    plugins: Sequence[str | Path] = (),
    parameters: Sequence[str] = (),
    like: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Optimize the gains and speed at each condition, and write the schedule to `out`.

    `conditions` defaults to the campaign's. The keys of `limits` are fields of `HandlingLimits`.
    An entry takes the values of `baseline` where the data cannot show that the optimum is better.
    A model fitted to logs needs the profile `aircraft`; a campaign's names its own. The keys of `weights` are
    the terms of `Weights`.

    With a controller's model it optimizes `parameters` (by default all), and the result has the other
    entries of the schedule `like` (by default the aircraft's). `controllers` and `plugins` are only checked.
    """
    model = Path(model)
    schedule, result = build_schedule(
        model,
        method=method,
        conditions=conditions,
        cost_index=cost_index,
        baseline=baseline,
        limits=limits,
        seed=seed,
        aircraft=aircraft,
        weights=weights,
        controllers=controllers,
        plugins=plugins,
        parameters=parameters,
        like=like,
        progress=progress,
    )
    if not out:
        return result
    save_bytes(
        Path(out),
        schedule.text.encode(),
        force,
        (model, model / "model.json", conditions, baseline, aircraft, like),
    )
    return result | {"file": str(Path(out))}


def build_schedule(
    model: Path,
    *,
    method: Method,
    conditions: str | None = None,
    cost_index: float,
    baseline: str,
    limits: Mapping[str, float] | None = None,
    seed: int,
    aircraft: str | None = None,
    weights: Mapping[str, float] | None = None,
    controllers: Sequence[str] = (),
    plugins: Sequence[str | Path] = (),
    parameters: Sequence[str] = (),
    like: str | Path | None = None,
    progress: Progress | None,
) -> tuple[Schedule, dict[str, Any]]:
    """Return the schedule and the result of `optimize`, without writing a file."""
    check_options(method, cost_index, seed)
    selected = load_conditions(conditions) if conditions else None
    term_weights = parse_weights(weights)
    stored = load_result(model / "model.json" if model.is_dir() else model, "fit")
    if "response" in stored:
        check_controller_options(method, cost_index, limits)
        response = _validate_model(FittedResponse, stored["response"], model)
        check_controllers(response.model.space, controllers, plugins)
        profile = load_aircraft(aircraft or response.aircraft)
        return build_response_schedule(
            response, profile, selected, term_weights, parameters, like, seed, progress
        )
    check_controllers(None, (*controllers, *parameters), plugins)
    check_stock_options(like)
    if "fitted" not in stored and "performance" in stored:
        performance = _validate_model(PerformanceModel, stored["performance"], model)
        profile = _load_log_aircraft(model, performance, aircraft, method)
        selected = selected or ConditionList(build_default_conditions(performance, profile))
        select_entry = partial(
            select_log_entry, performance, profile, cost_index, parse_baseline(baseline, profile)
        )
        optimized, optima = optimize_model(
            performance,
            profile,
            conditions=selected,
            cost_index=cost_index,
            limits=limits,
            seed=seed,
            progress=progress,
        )
        header = optimized.header.model_dump()
    else:
        fitted = load_fitted_models(model)
        profile = load_aircraft(aircraft or fitted.aircraft)
        handling = build_handling_limits(profile, limits)
        selected = selected or ConditionList(expand_grids(fitted.schedule))
        select_entry = partial(
            select_campaign_entry, fitted, profile, method, parse_baseline(baseline, profile)
        )
        if method == "drha":
            models = CruiseModels.from_campaign(fitted)
            build_objective = partial(
                CruiseObjective,
                models,
                profile,
                cost_index=cost_index,
                handling=handling,
                weights=term_weights,
            )
            optima = find_optima(build_objective, selected, seed, progress)
        else:
            optima = find_optima(partial(PaperObjective, fitted, profile), selected, seed, progress)
        header = _build_header(fitted, profile, method, cost_index, handling, seed)
    entries = list(map(select_entry, selected, optima, strict=True))
    schedule = Schedule(format_schedule(header, [entry.to_row() for entry in entries]), "from the optimizer")
    return schedule, describe_entries(schedule, entries, selected, method, cost_index)


def _validate_model[Model: BaseModel](model_class: type[Model], fields: Any, path: Path) -> Model:
    try:
        return model_class.model_validate(fields)
    except ValidationError as error:
        raise build_validation_error(f"model {path}", error) from None


def _load_log_aircraft(path: Path, model: PerformanceModel, aircraft: str | None, method: Method) -> Aircraft:
    if method == "drha-paper":
        raise InputError(
            f"model {path} was fitted to logs, and drha-paper needs a campaign; use --method drha"
        )
    if not aircraft:
        raise InputError(
            f"model {path} was fitted to logs, and has no speed limits; give a profile with --aircraft"
        )
    profile = load_aircraft(aircraft)
    weight_lb, min_lb, max_lb = (
        model.reference.weight_lb,
        profile.limits.empty_weight_lb,
        profile.limits.max_weight_lb,
    )
    if not min_lb / _MAX_WEIGHT_MISMATCH <= weight_lb <= max_lb * _MAX_WEIGHT_MISMATCH:
        raise InputError(
            f"model {path} was fitted at {weight_lb:,.0f} lb, and aircraft {profile.name} weighs "
            f"{min_lb:,.0f} to {max_lb:,.0f} lb; give the profile of the aircraft in the logs"
        )
    return profile


def _build_header(
    fitted: FittedModels,
    aircraft: Aircraft,
    method: Method,
    cost_index: float,
    handling: HandlingLimits,
    seed: int,
) -> dict[str, Any]:
    source = {
        "method": method,
        "sild": __version__,
        "data": fitted.origins,
        "flights": fitted.flights,
        "seed": seed,
    }
    if method == "drha-paper":
        return {"aircraft": aircraft.name, "source": source | {"model": fitted.paper.model_dump()}}
    source |= {"cost_index": cost_index, "handling": handling.model_dump() if fitted.physical.loop else None}
    return {"aircraft": aircraft.name, "source": source, "fuel": fitted.physical.level.model_dump()}
