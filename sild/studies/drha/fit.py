"""`sild fit`. Logs give the performance model. Flights give every method's score, and both DRHA models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from sild.errors import InputError, build_validation_error
from sild.flight.aircraft import StrictModel, get_aircraft_reference, load_aircraft
from sild.paths import to_path_list
from sild.studies.campaign.definition import Grid
from sild.studies.campaign.layout import HEADER_FILE, JOURNAL_FILE, SWEEPS_FILE, TABLE_FILE
from sild.studies.drha.flights import (
    INPUTS,
    Dataset,
    TooFewFlightsError,
    build_default_grid,
    classify_source,
    load_dataset,
    select_flights,
)
from sild.studies.drha.paper_model import PaperModel, stack_inputs
from sild.studies.drha.physical_model import PhysicalModel
from sild.studies.drha.regression import TEST_FRACTION, compute_scores
from sild.studies.drha.response_fit import check_controllers, find_controller_campaign, fit_response
from sild.studies.logs.fitting import fit_logs
from sild.studies.logs.mapping import LogMapping, load_log_mapping
from sild.studies.results import build_result, check_seed, load_result, save_result

_MAX_HELD_OUT_POINTS = 2000


class FittedModels(StrictModel):
    """The fitted models and the metadata that `optimize` reads."""

    aircraft: str
    origins: list[dict[str, Any]]
    flights: int
    ranges: dict[str, tuple[float, float]]
    schedule: list[Grid]
    paper: PaperModel
    physical: PhysicalModel


def fit(
    sources: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    aircraft: str | None = None,
    duration_s: float | None = None,
    ignore_columns: Sequence[str] = (),
    seed: int = 0,
    force: bool = False,
    mapping: str | Path | None = None,
    zero_fuel_weight_lb: float | None = None,
    controllers: Sequence[str] = (),
    plugins: Sequence[str | Path] = (),
    parameters: Sequence[str] = (),
) -> dict[str, Any]:
    """Fit fuel models to `sources`: logs, campaigns, tables of flights, runs or directories of runs.

    A run is a log, and its cruise segments are flights too. `mapping` and `zero_fuel_weight_lb` are for logs.
    A controller's campaign gives its response model: `controllers` and `plugins` are then checked against the
    campaign's, and `parameters` narrows what `optimize` searches.
    """
    check_seed(seed)
    paths = to_path_list(sources)
    if directories := list(filter(None, map(find_controller_campaign, paths))):
        if len(paths) > 1:
            raise InputError(f"{directories[0]} is a controller's campaign; fit it alone")
        paths = directories
        result = fit_response(directories[0], controllers, plugins, parameters, seed)
    else:
        check_controllers(None, (*controllers, *parameters), plugins)
        log_mapping = load_log_mapping(mapping).apply_options(zero_fuel_weight_lb, ignore_columns)
        result = _fit_fuel_models(
            paths, aircraft, duration_s, ignore_columns, seed, log_mapping, bool(mapping)
        )
    if out:
        campaigns = [
            path / name for path in paths for name in (HEADER_FILE, JOURNAL_FILE, SWEEPS_FILE, TABLE_FILE)
        ]
        save_result(Path(out), result, force, (*paths, *campaigns, aircraft, mapping))
    return result


def _fit_fuel_models(
    paths: list[Path],
    aircraft: str | None,
    duration_s: float | None,
    ignore_columns: Sequence[str],
    seed: int,
    log_mapping: LogMapping,
    has_mapping: bool,
) -> dict[str, Any]:
    kinds = {classify_source(path, has_mapping, ignore_columns): path for path in paths}
    if "flights" in kinds and "log" in kinds:
        load_dataset([kinds["flights"]], duration_s, aircraft, ignore_columns)  # its own error has priority
        raise InputError(
            f"{kinds['log']} is a log, and {kinds['flights']} has a row for each flight; fit them separately"
        )
    result = build_result("fit", notes=[])
    if "log" not in kinds:
        try:
            result = _fit_flights(load_dataset(paths, duration_s, aircraft, ignore_columns), seed)
        except TooFewFlightsError as error:
            if "flights" in kinds or duration_s is not None:
                raise
            result["notes"] = [f"`sild optimize` will find speeds from this model, but no gains: {error}"]
    if "flights" not in kinds:
        try:
            log_result = fit_logs(paths, log_mapping, aircraft)
        except InputError as error:
            if "fitted" not in result:
                raise
            log_result = {"notes": [f"only the cruise segments were fitted: {error}"]}
        result |= log_result | {"notes": [*log_result["notes"], *result["notes"]]}
    return result


def _fit_flights(dataset: Dataset, seed: int) -> dict[str, Any]:
    """Score every method on one split, in lb per flight, then fit both DRHA models to all flights."""
    from threadpoolctl import threadpool_limits

    from sild.studies.drha.baseline_regressors import predict_with_baselines

    flights = dataset.flights
    profile = load_aircraft(dataset.aircraft)
    duration_s = round(float(np.median(flights["duration_s"])), 1)
    ramp_kt_per_s = profile.loops.speed_ramp_kt_per_s
    fuel_lb = flights["fuel_lb"] * duration_s / flights["duration_s"]
    order = np.random.default_rng(seed).permutation(len(fuel_lb))
    test_rows, train_rows = np.split(order, [round(TEST_FRACTION * len(order))])
    train, test = select_flights(flights, train_rows), select_flights(flights, test_rows)
    if not (np.ptp(fuel_lb[train_rows]) and np.ptp(stack_inputs(train), axis=0).any()):
        raise TooFewFlightsError("all flights have the same inputs or fuel; vary speed, weight and altitude")

    with threadpool_limits(1):  # results must not depend on the core count
        predictions = predict_with_baselines(
            stack_inputs(train), fuel_lb[train_rows], stack_inputs(test), seed
        )
        predictions["drha-paper"] = PaperModel.fit(train, duration_s, seed).predict_fuel_lb(test)
        predictions["drha"] = (
            PhysicalModel.fit(train, ramp_kt_per_s, seed).predict_flow_pph(test) * duration_s / 3600
        )
        fitted = FittedModels(
            aircraft=get_aircraft_reference(profile),
            origins=dataset.origins,
            flights=len(fuel_lb),
            ranges={name: (flights[name].min(), flights[name].max()) for name in INPUTS},
            schedule=(dataset.definition and dataset.definition.schedule) or [build_default_grid(flights)],
            paper=PaperModel.fit(flights, duration_s, seed),
            physical=PhysicalModel.fit(flights, ramp_kt_per_s, seed, dataset.sweeps),
        )
    held_out = {"flown": fuel_lb[test_rows], **{name: predictions[name] for name in ("drha-paper", "drha")}}
    notes = []
    if predictions["xgboost"] is None:
        notes.append("xgboost is not installed, so it is omitted; install it with: pip install xgboost-cpu")
    if dataset.ignored_columns:
        notes.append(f"these columns were ignored: {', '.join(dataset.ignored_columns)}")
    return build_result(
        "fit",
        flights={"train": len(train_rows), "test": len(test_rows), "left_out": dataset.left_out},
        ignored_columns=dataset.ignored_columns,
        duration_s=duration_s,
        seed=seed,
        models={
            name: compute_scores(fuel_lb[test_rows], predicted_lb)
            for name, predicted_lb in predictions.items()
            if predicted_lb is not None
        },
        notes=notes,
        held_out_lb={name: np.asarray(lb)[:_MAX_HELD_OUT_POINTS].round(4) for name, lb in held_out.items()},
        fitted=fitted.model_dump(),
    )


def load_fitted_models(path: Path) -> FittedModels:
    """Load the output file of `fit`, or model.json in the output directory of `tune`."""
    path = path / "model.json" if path.is_dir() else path
    result = load_result(path, "fit")
    try:
        fitted = FittedModels.model_validate(result.get("fitted"))
    except ValidationError as error:
        raise build_validation_error(f"model {path}", error) from None
    if set(INPUTS) - set(fitted.ranges) or not (fitted.physical.level.domain and fitted.schedule):
        raise InputError(f"model {path} is incomplete; run `sild fit` again")
    return fitted
