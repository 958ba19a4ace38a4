"""`sild budget`: fuel budgets for routes, flown or new."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from cyclopts import App, Parameter

from sild.cli.output import print_error, print_json, print_line, print_result, print_table, show_progress
from sild.errors import InputError
from sild.files import write_atomically
from sild.formatting import split_names

command = App(
    name="budget",
    help="""Estimate fuel for routes, flown or new.

    Example: sild budget fit flights.csv --out model.json
    """,
)

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]
Force = Annotated[
    bool, Parameter(help="Replace a file that sild budget did not write, and keep it as NAME.~1~.")
]
Mapping = Annotated[
    str | None, Parameter(help="A TOML file that names the table's columns and units, or `anac`.")
]
Where = Annotated[
    list[str] | None, Parameter(help="Use only rows with COLUMN=VALUE or COLUMN=A,B. May be repeated.")
]
CostIndex = Annotated[
    float | None, Parameter(help="For an aircraft, in Boeing's units. The default is 20 for a 737-800.")
]
IgnoreColumn = Annotated[
    list[str] | None,
    Parameter(
        name="--ignore-column", help="A heading that is not an input, whatever it resembles. May be repeated."
    ),
]


def _parse_where(conditions: list[str] | None) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = {}
    for condition in conditions or []:
        name, _, values = condition.partition("=")
        if not (name.strip() and split_names(values)):
            raise InputError(f"--where {condition!r} is not understood: write it like airline=GLO")
        filters.setdefault(name.strip(), []).extend(split_names(values))
    return filters


def _parse_position(text: str | None) -> str | tuple[float, float] | None:
    if text is None or "," not in text:
        return text
    try:
        lat, lon = map(float, text.split(","))
    except ValueError:
        raise InputError(f"position {text!r} is not understood: write it like GRU or 47.45,8.56") from None
    return lat, lon


@contextmanager
def _protect_output(out: Path | None, force: bool, *inputs: Path | str | None) -> Iterator[None]:
    """An earlier result needs no --force. Its backup is kept only if the result has changed."""
    from sild.budget.results import is_result
    from sild.record.outputs import check_output

    backup = check_output(out, inputs, force or is_result(out)) if out else None
    try:
        yield
    finally:
        if out and backup and backup.read_bytes() == out.read_bytes():
            backup.unlink()
        elif backup:
            print_error(f"the earlier {out} is kept as {backup}")


def _print_fields(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    print_result({name: value for name, value in result.items() if value != [] and name != "left_out"}, False)
    for reason, rows in result.get("left_out", {}).items():
        print_line(f"{rows:,} left out: {reason}")


@command.command
def fit(
    flights: Path,
    *,
    out: Path,
    model: str = "auto",
    mapping: Mapping = None,
    where: Where = None,
    ignore_columns: IgnoreColumn = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit a model to flown flights.

    Example: sild budget fit flights.csv --out model.json

    Parameters
    ----------
    flights
        CSV, TSV, xlsx or Parquet, with origin, destination and fuel_kg.
    out
        The model file to write.
    model
        auto, mixed, global, sector, haul, pca-hdbscan, global-simplified or pca-hdbscan-simplified.
    """
    from sild import budget

    with _protect_output(out, force, flights, mapping):
        table = budget.read_flights(flights, mapping, _parse_where(where), ignore_columns or ())
        fitted = budget.fit(table, model.lower())
        fitted.save(out)
    assert fitted.training is not None
    choice = fitted.choices[0]
    result: dict[str, Any] = {
        "model": fitted.name,
        "chosen": choice.predictor,
        "held_out_error_pct": {name: round(error, 2) for name, error in choice.held_out_error_pct.items()},
        "aircraft": list(fitted.predictors.domain.input_ranges),
    }
    result |= fitted.training.model_dump() | {"ignored_columns": table.ignored_columns, "out": out}
    _print_fields(result, as_json)


@command.command
def predict(
    model: str,
    routes: Path,
    *,
    out: Path | None = None,
    fuel_price: Annotated[float | None, Parameter(alias="--price")] = None,
    cost_index: CostIndex = None,
    mapping: Mapping = None,
    where: Where = None,
    ignore_columns: IgnoreColumn = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Predict each row's fuel with a 90% interval, and total them into a budget.

    Example: sild budget predict model.json timetable.csv --out budget.csv --fuel-price 0.85

    Parameters
    ----------
    model
        A fitted model, an aircraft like b738, or `paper` for the published 777-300ER and A330-300 equations.
    routes
        A table with origin and destination, and `flights` for a row of several. Values are for one flight.
    out
        A .csv, .tsv or .parquet file for the rows and their predictions, which `sild report` can show.
    fuel_price
        Per kg, in any currency.
    """
    from sild import budget
    from sild.tables.writer import check_table_path, write_table

    with _protect_output(out, force, routes, model, mapping), show_progress("Predicting"):
        if out:
            check_table_path(out)
        result = budget.predict(
            budget.load(model, cost_index),
            routes,
            fuel_price,
            mapping,
            _parse_where(where),
            ignore_columns or (),
        )
        if out:
            write_table(result.table, out)
    if not (out or as_json):
        print_table(result.table.columns, result.table.iter_rows())
        print_line()
    _print_fields(result.totals | ({"out": out} if out else {}), as_json)


@command.command
def route(
    model: str,
    origin: str | None = None,
    destination: str | None = None,
    *,
    distance_km: float | None = None,
    flight_time_min: float | None = None,
    aircraft: str | None = None,
    payload_kg: float | None = None,
    zfw_kg: float | None = None,
    cost_index: CostIndex = None,
    as_json: Json = False,
) -> None:
    """Predict one flight's fuel, from its two ends, its distance or both.

    Example: sild budget route b738 AMS MAD --payload-kg 16000

    Parameters
    ----------
    model
        A fitted model, an aircraft like b738, or `paper`.
    origin
        An IATA or ICAO code, or LAT,LON (--origin=-23.4,-46.5).
    destination
        Likewise.
    """
    from sild import budget

    result = budget.predict_route(
        budget.load(model, cost_index),
        distance_km,
        origin=_parse_position(origin),
        destination=_parse_position(destination),
        flight_time_min=flight_time_min,
        aircraft=aircraft,
        payload_kg=payload_kg,
        zfw_kg=zfw_kg,
    )
    print_result(asdict(result), as_json)


@command.command
def evaluate(
    flights: Path,
    *,
    models: Annotated[str | None, Parameter(alias="--model")] = None,
    holdout: Literal["routes", "period"] = "routes",
    start: Annotated[date | None, Parameter(name="--from")] = None,
    folds: int = 5,
    without: str = "",
    min_flights: int = 10,
    seed: int = 0,
    workers: int | None = None,
    out: Path | None = None,
    mapping: Mapping = None,
    where: Where = None,
    ignore_columns: IgnoreColumn = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compare the models on held-out flights.

    Example: sild budget evaluate flights.csv --without time

    Parameters
    ----------
    models
        Names with commas between; by default auto and all of the paper's.
    holdout
        Hold out whole airport pairs, or the last quarter of the dates.
    start
        Hold out the period from this date, like 2025-04-01.
    without
        Inputs that the held-out flights do not give: time, load, all, or column names.
    min_flights
        Routes with fewer flights are left out of the median and the 90th percentile.
    workers
        Processes that share the folds. The default is one for each core.
    out
        Also save the result in this JSON file, for `sild report`.
    """
    from sild import budget
    from sild.budget.evaluation import DEFAULT_MODELS
    from sild.budget.tabulation import build_evaluation_tables
    from sild.workers import Workers

    with _protect_output(out, force, flights, mapping), show_progress("Evaluating") as report:
        result = budget.evaluate(
            budget.read_flights(flights, mapping, _parse_where(where), ignore_columns or ()),
            split_names(models.lower()) if models else DEFAULT_MODELS,
            period=holdout == "period",
            start=start,
            folds=folds,
            without=split_names(without),
            min_flights=min_flights,
            seed=seed,
            workers=Workers(workers),
            progress=report,
        )
        if out:
            write_atomically(out, orjson.dumps(result, option=orjson.OPT_APPEND_NEWLINE))
    if not as_json:
        _print_tables(build_evaluation_tables(result))
        names = ("holdout", "from", "without", "rows", "summed_columns", "ignored_columns", "left_out")
        result = {name: result[name] for name in names if result[name]}
    _print_fields(result, as_json)


@command.command
def explain(model: str, *, as_json: Json = False) -> None:
    """Show a model's clusters, coefficients and each input's mean contribution.

    Example: sild budget explain paper

    Parameters
    ----------
    model
        A fitted model, or `paper`.
    """
    from sild import budget
    from sild.budget.tabulation import build_explanation_tables

    result = budget.explain(budget.load(model))
    if as_json:
        print_json(result)
    else:
        _print_tables(build_explanation_tables(result))


def _print_tables(tables: list[tuple[str, list[str], list[list[Any]]]]) -> None:
    for title, header, rows in tables:
        print_line(title)
        print_table(header, rows)
        print_line()
