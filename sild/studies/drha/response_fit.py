"""`sild fit` on a controller's campaign."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, ValidationError

from sild.errors import InputError, build_validation_error
from sild.flight.aircraft import StrictModel
from sild.studies.campaign.controller_set import load_controller_set
from sild.studies.campaign.definition import Grid
from sild.studies.campaign.layout import HEADER_FILE, TABLE_FILE
from sild.studies.campaign.parameter_space import ParameterSpace
from sild.studies.drha.flights import (
    TABLE_LIMITS,
    Flights,
    TooFewFlightsError,
    build_default_grid,
    load_campaign,
    select_flights,
)
from sild.studies.drha.objective_terms import compute_terms
from sild.studies.drha.regression import TEST_FRACTION, compute_scores
from sild.studies.drha.response_model import (
    CONDITION_INPUTS,
    ResponseModel,
    compute_log_measure,
    select_paired_flights,
    subtract_group_means,
)
from sild.studies.results import build_result, load_result
from sild.tables import Column
from sild.tables.frames import read_frame

_MAX_PLOTTED_FLIGHTS = 2000


class FittedResponse(StrictModel):
    """The model and the metadata that `optimize` reads. `selections` narrows its search."""

    aircraft: str
    origins: list[dict[str, Any]]
    flights: int
    schedule: list[Grid] = Field(min_length=1)
    selections: list[str]
    model: ResponseModel


def find_controller_campaign(source: Path) -> Path | None:
    """Return the directory of a controller's campaign, if `source` is one or is a file of one."""
    directory = source.parent if source.name in (HEADER_FILE, TABLE_FILE) else source
    header = directory / HEADER_FILE
    return directory if header.exists() and "parameter_space" in load_result(header, "campaign") else None


def check_controllers(
    space: ParameterSpace | None, specs: Sequence[str], plugins: Sequence[Path | str]
) -> None:
    """Raise InputError unless `specs` and `plugins`, which are optional, are those that were flown."""
    if space is None:
        if specs or plugins:
            raise InputError("these flights are of the stock PID; fly `sild campaign --controller` first")
        return
    flown = space.controllers
    if unknown := set(specs) - {*flown.specs, *flown.names}:
        raise InputError(f"the campaign flew {', '.join(flown.specs)}, not {min(unknown):.80}; fly another")
    if plugins and load_controller_set(flown.specs, plugins).digest != flown.digest:
        raise InputError(f"the code of {', '.join(flown.names)} has changed since the campaign; fly another")


def fit_response(
    directory: Path, specs: Sequence[str], plugins: Sequence[Path | str], selections: Sequence[str], seed: int
) -> dict[str, Any]:
    """Score the model on a fifth of the conditions, and then fit it to all flights."""
    from threadpoolctl import threadpool_limits

    definition, header = load_campaign(directory)
    try:
        space = ParameterSpace.model_validate(header["parameter_space"])
    except ValidationError as error:
        raise build_validation_error(str(directory / HEADER_FILE), error) from None
    check_controllers(space, specs, plugins)
    space.narrow_ranges(selections)
    flights, infeasible_count = _read_flights(directory / TABLE_FILE, space)
    seeds = np.random.default_rng(seed).permutation(np.unique(flights["seed"]))
    is_test = np.isin(flights["seed"], seeds[: round(TEST_FRACTION * len(seeds))])
    with threadpool_limits(1):  # results must not depend on the core count
        model = ResponseModel.fit(space, flights, seed)
        scores = _score_model(
            space, select_flights(flights, ~is_test), select_flights(flights, is_test), seed
        )
    failed_count = int(np.isnan(flights[space.measures[0]]).sum())
    fitted = FittedResponse(
        aircraft=header["aircraft"],
        origins=[
            {"campaign": definition.description} | {name: header[name] for name in ("sim", "aircraft_digest")}
        ],
        flights=len(is_test),
        schedule=definition.schedule or [build_default_grid(flights)],
        selections=list(selections),
        model=model,
    )
    return build_result(
        "fit",
        controllers=space.controllers.names,
        flights={
            "train": (~is_test).sum(),
            "test": is_test.sum(),
            "failed": failed_count,
            "left_out": infeasible_count,
        },
        seed=seed,
        measures=scores,
        flown_improvement_pct=_compute_flown_improvements_pct(space, flights),
        notes=[f"{failed_count:,} flights failed, and `optimize` avoids their parameters"]
        if failed_count
        else [],
        response=fitted.model_dump(),
    )


def _read_flights(path: Path, space: ParameterSpace) -> tuple[Flights, int]:
    """Return the flown and failed cases, and the number of infeasible ones."""
    inputs = (*space.ranges, *CONDITION_INPUTS, "speed_step_kt", "seed")
    columns = [
        Column("status", "text", required=True),
        *(Column(name, is_exact=True, required=True) for name in inputs),
        *(Column(name, is_exact=True, required=True, nullable=True) for name in space.measures),
    ]
    frame = read_frame(path, "flight table", columns, TABLE_LIMITS)
    feasible = frame.filter(frame["status"] != "infeasible")
    flights = {name: feasible[name].to_numpy() for name in (*inputs, *space.measures)}
    return flights, len(frame) - len(feasible)


def _score_model(space: ParameterSpace, train: Flights, test: Flights, seed: int) -> dict[str, Any]:
    """Score each measure on its differences between flights with the same seed. Too few flights give none."""
    test = select_paired_flights(test, space.measures[0])
    try:
        predictions = (
            ResponseModel.fit(space, train, seed).predict_log_ratios(test) if len(test["seed"]) else {}
        )
    except TooFewFlightsError:
        return {}
    scores = {}
    for measure, predicted in predictions.items():
        actual = subtract_group_means(compute_log_measure(test, measure), test["seed"])
        score = compute_scores(np.exp(actual), np.exp(subtract_group_means(predicted, test["seed"])))
        scores[measure] = {"spread_pct": 100 * actual.std(), "mape_pct": score["mape_pct"], "r2": score["r2"]}
    return scores


def _compute_flown_improvements_pct(space: ParameterSpace, flights: Flights) -> dict[str, Any]:
    """Compare each flight's terms with those of the untuned flight that has its seed."""
    flown = select_paired_flights(flights, space.measures[0])
    is_untuned = np.all([flown[name] == value for name, value in space.untuned_values.items()], axis=0)
    untuned_rows = dict(zip(flown["seed"][is_untuned], np.flatnonzero(is_untuned), strict=True))
    rows = np.flatnonzero(~is_untuned & np.isin(flown["seed"], list(untuned_rows)))[:_MAX_PLOTTED_FLIGHTS]
    references = np.array([untuned_rows[seed] for seed in flown["seed"][rows]], int)
    logs = {measure: compute_log_measure(flown, measure) for measure in space.measures}
    changes = {measure: np.expm1(values[rows] - values[references]) for measure, values in logs.items()}
    return {term: (-100 * change).round(3) for term, change in compute_terms(changes).items()}
