"""Budgets for a table of routes, or for one route."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sild.budget.flights import RowFilters, prepare_single_flights, read_routes
from sild.budget.input_columns import COORDINATES
from sild.budget.model import Model, read_model
from sild.budget.published import PUBLISHED_NAMES, build_published_model
from sild.budget.summary import CO2_KG_PER_FUEL_KG, FUEL_COLUMNS, select_budget_keys
from sild.budget.validation import check_rows
from sild.errors import InputError
from sild.flight.aircraft import list_shipped_aircraft

if TYPE_CHECKING:
    from sild.budget.planned import AircraftModel


@dataclass(frozen=True)
class RouteBudget:
    """The prediction for one flight."""

    predicted_fuel_kg: float
    low_kg: float  # of the 90% interval
    high_kg: float
    distance_km: float
    extrapolation: str | None
    interval_basis: str = ""  # where the interval comes from


@dataclass(frozen=True)
class Budget:
    """The predictions for a route table."""

    table: pl.DataFrame  # the input rows, then FUEL_COLUMNS, `extrapolation` and, with a price, `fuel_cost`
    totals: dict[str, Any]


def load(name_or_path: str | Path, cost_index: float | None = None) -> Model | AircraftModel:
    """Load a saved model, the published equations (`paper` or `paper-simplified`), or an aircraft.

    An aircraft is a shipped name, a directory or a profile. Its flights are planned at `cost_index`.
    """
    name, path = str(name_or_path), Path(name_or_path)
    is_published = name in PUBLISHED_NAMES and not path.is_file()
    is_shipped = name in list_shipped_aircraft() and not path.is_file()
    if not is_published and (is_shipped or path.is_dir() or path.suffix == ".toml"):
        from sild.budget.planned import load_aircraft_model  # the planner is slow to import

        return load_aircraft_model(name_or_path, cost_index)
    if cost_index is not None:
        raise InputError(f"a cost index applies only to an aircraft, and {name} is not one; omit it")
    if not (is_published or path.exists()):
        names = ", ".join([*PUBLISHED_NAMES, *list_shipped_aircraft()])
        raise InputError(f"budget model {path}: no such file; give a model, an aircraft, or one of {names}")
    return build_published_model(name) if is_published else read_model(path)


@contextmanager
def translate_model_errors() -> Iterator[None]:
    """An edited model file can be well formed and still be inconsistent."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, StopIteration) as error:
        raise InputError(f"the budget model is corrupt ({error!s:.80}); fit it again") from None


def _predict_fitted_rows(model: Model, frame: pl.DataFrame, source: str) -> pl.DataFrame:
    domain = model.predictors.domain
    with translate_model_errors():
        rows = model.predict_rows(domain.normalize_aircraft(frame, source))
        log_half_width = model.compute_log_half_width(rows)
        notes = domain.list_extrapolation_notes() + model.list_unmodeled_notes(rows)
    if not domain.has_aircraft_types:
        notes.append(pl.when(frame["aircraft"].is_not_null()).then(pl.lit("aircraft not in model")))
    return rows.with_columns(
        log_half_width=log_half_width, extrapolation=pl.concat_str(notes, separator="; ", ignore_nulls=True)
    )


def _compute_budgets(model: Model | AircraftModel, frame: pl.DataFrame, source: str) -> pl.DataFrame:
    rows = (
        _predict_fitted_rows(model, frame, source)
        if isinstance(model, Model)
        else model.predict_rows(frame, source)
    )
    total_kg, interval_factor = rows["predicted_kg"] * frame["flights"], rows["log_half_width"].exp()
    return rows.select(
        "distance_km",
        flights=frame["flights"],
        predicted_fuel_kg=total_kg,
        low_kg=total_kg / interval_factor,
        high_kg=total_kg * interval_factor,
        extrapolation=pl.col("extrapolation").replace("", None),
    ).with_columns(pl.col(FUEL_COLUMNS).round(2))


def _describe_interval_basis(model: Model | AircraftModel) -> str:
    if not isinstance(model, Model):
        return "assumed uncertainties, not calibrated on flights"
    return "errors on held-out flights" if model.training else "the paper's RMSE, not calibrated on flights"


def _resolve_model(model: Model | AircraftModel | str | Path) -> Model | AircraftModel:
    return load(model) if isinstance(model, str | Path) else model


def predict(
    model: Model | AircraftModel | str | Path,
    routes: str | Path,
    price_per_kg: float | None = None,
    mapping: str | Path | None = None,
    where: RowFilters | None = None,
    ignore_columns: Sequence[str] = (),
) -> Budget:
    """Predict each row's fuel, for all of its `flights`. The total's bounds are the sums of the rows'."""
    if price_per_kg is not None and not (isfinite(price_per_kg) and price_per_kg >= 0):
        raise InputError(f"fuel price {price_per_kg} must be 0 or more, per kg")
    model = _resolve_model(model)
    flights = read_routes(Path(routes), mapping, where, ignore_columns)
    assert flights.original is not None
    budgets = _compute_budgets(model, flights.frame, flights.source)
    added = budgets.select(*FUEL_COLUMNS, "extrapolation")
    totals: dict[str, Any] = {
        "model": model.name,
        "rows": budgets.height,
        "flights": budgets["flights"].sum(),
    }
    totals |= {name: round(budgets[name].sum(), 2) for name in FUEL_COLUMNS}
    totals["co2_kg"] = round(CO2_KG_PER_FUEL_KG * totals["predicted_fuel_kg"], 2)
    if price_per_kg is not None:
        added = added.with_columns(fuel_cost=(pl.col("predicted_fuel_kg") * price_per_kg).round(2))
        costs = zip(("cost", "low_cost", "high_cost"), FUEL_COLUMNS, strict=True)
        totals |= {cost: round(totals[fuel] * price_per_kg, 2) for cost, fuel in costs}
    totals |= {
        "interval_basis": _describe_interval_basis(model),
        "extrapolated_rows": budgets["extrapolation"].count(),
        "summed_columns": flights.summed,
        "ignored_columns": flights.ignored_columns,
        "left_out": flights.left_out,
    }
    keys = select_budget_keys(flights.frame)
    if mapping or ignore_columns:  # `summarize_budget` could not read the input columns without these options
        added = added.hstack(keys)
    # A table that was predicted before has these columns already, and they are now out of date.
    original = flights.original.drop(*added.columns, *keys.columns, "fuel_cost", strict=False)
    return Budget(original.hstack(added), totals)


def predict_route(
    model: Model | AircraftModel | str | Path,
    distance_km: float | None = None,
    *,
    origin: str | tuple[float, float] | None = None,
    destination: str | tuple[float, float] | None = None,
    flight_time_min: float | None = None,
    aircraft: str | None = None,
    payload_kg: float | None = None,
    zfw_kg: float | None = None,
) -> RouteBudget:
    """Predict one flight from its ends, its distance or both. An end is an airport code or (lat, lon)."""
    model = _resolve_model(model)
    row: dict[str, Any] = {"line": 1, "aircraft": aircraft}
    numbers = {
        "distance_km": distance_km,
        "flight_time_min": flight_time_min,
        "payload_kg": payload_kg,
        "zfw_kg": zfw_kg,
    }
    for end, position in {"origin": origin, "destination": destination}.items():
        row[end] = position if isinstance(position, str) else None
        if position is not None and not isinstance(position, str):
            row[f"{end}_lat"], row[f"{end}_lon"] = position
    schema = {"line": int, "aircraft": str, "origin": str, "destination": str} | dict.fromkeys(
        [*numbers, *COORDINATES], float
    )
    frame = prepare_single_flights(pl.DataFrame([row | numbers], schema=schema), "route")
    try:
        check_rows(frame, "route")
        fields = _compute_budgets(model, frame, "route").drop("flights").row(0, named=True)
        return RouteBudget(**fields, interval_basis=_describe_interval_basis(model))
    except InputError as error:
        raise InputError(str(error).replace("route, line 1", "route")) from None
