"""A fitted model's clusters, coefficients and Eq. 5 contributions, and the sensitivities of `mixed`."""

from typing import TYPE_CHECKING, Any

import polars as pl

from sild.budget.clusters import NOISE
from sild.budget.flights import prepare_single_flights
from sild.budget.linear import Fleet
from sild.budget.mixed import Mixed
from sild.budget.model import SIMPLIFIED, Model
from sild.budget.prediction import translate_model_errors
from sild.budget.published import PAPER_UNITS
from sild.errors import InputError

if TYPE_CHECKING:
    from sild.budget.planned import AircraftModel

_STEPS = {
    "flight_time_min": 10.0,
    "zfw_kg": 1000.0,
    "payload_kg": 1000.0,
    "seats": 10.0,
    "wind_kt": 10.0,
    "isa_dev_c": 1.0,
    "perf_pct": 1.0,
    "maclaw_pct": 1.0,
}


def _explain_fleet(fleet: Fleet) -> dict[str, Any]:
    terms = [*fleet.inputs, "bias"]
    paper_units = [PAPER_UNITS.get(term, (term, 1.0)) for term in terms]
    clusters = [
        {
            **equation.model_dump(include={"name", "rows", "distance_km", "routes"}),
            "coefficients": dict(zip(terms, equation.coefficients, strict=True)),
            "paper_coefficients": {
                term: float(f"{value * unit:.12g}")
                for (term, unit), value in zip(paper_units, equation.coefficients, strict=True)
            },
            "contributions_pct": dict(zip(terms, equation.contributions_pct, strict=True)),
        }
        for equation in fleet.equations
    ]
    if not (clustering := fleet.clusters):
        return {"clusters": clusters, "projection": None}
    index = {label: rank for rank, label in enumerate(sorted(set(clustering.labels) - {NOISE}))}
    projection = {
        "components": clustering.setting.components,
        "variance_shares": clustering.variance_shares,
        "x": [point[0] for point in clustering.points],
        "y": [point[1] if len(point) > 1 else 0.0 for point in clustering.points],
        # An index into `clusters`, or None for noise.
        "cluster": [index.get(label) for label in clustering.labels],
    }
    return {"clusters": clusters, "projection": projection}


def _compute_sensitivities(model: Model, mixed: Mixed) -> dict[str, Any]:
    """Return the change in fuel for a step in each input of each type's median flight."""
    result = {}
    for aircraft in mixed.route_features.aircraft:
        input_ranges = model.predictors.domain.input_ranges[aircraft]
        median = {name: span.median for name, span in input_ranges.items()}
        steps = {name: _STEPS[name] for name in mixed.imputer.regressions if name in median}
        rows = [median, *(median | {name: median[name] + step} for name, step in steps.items())]
        frame = prepare_single_flights(pl.DataFrame(rows), "model")
        fuel_kg, *stepped_kg = mixed.predict(
            frame.with_columns(aircraft=pl.lit(aircraft), route=pl.lit(""))
        ).tolist()
        changes = {
            name: {
                "step": step,
                "fuel_change_kg": changed_kg - fuel_kg,
                "fuel_change_pct": 100 * (changed_kg / fuel_kg - 1),
            }
            for (name, step), changed_kg in zip(steps.items(), stepped_kg, strict=True)
        }
        result[aircraft] = {"median_flight": median, "fuel_kg": fuel_kg, "inputs": changes}
    return result


def explain(model: Model | AircraftModel) -> dict[str, Any]:
    """Describe the model. Eq. 5 needs a linear one, so `auto` reports its `pca-hdbscan` candidate."""
    if not isinstance(model, Model):
        raise InputError(f"{model.name} is an aircraft, which has no equations; `sild plan` shows a flight")
    predictors = model.predictors
    equations_of = "pca-hdbscan" if model.name == "auto" else model.name.removesuffix(SIMPLIFIED)
    linear = predictors.linear.get(equations_of)
    with translate_model_errors():
        return {
            "kind": "budget-explanation",
            "format": 1,
            "model": model.name,
            "training": model.training.model_dump() if model.training else None,
            "choices": [choice.model_dump(exclude={"interval"}) for choice in model.choices],
            "equations_of": equations_of if linear else None,
            "aircraft": {name: _explain_fleet(fleet) for name, fleet in linear.fleets.items()}
            if linear
            else {},
            "sensitivities": _compute_sensitivities(model, predictors.mixed) if predictors.mixed else {},
        }
