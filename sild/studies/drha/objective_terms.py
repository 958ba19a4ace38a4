"""The four terms of the objective, and their weights."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from sild.errors import build_validation_error
from sild.flight.aircraft import StrictModel
from sild.studies.campaign.maneuver import ACTIVITY_MEASURES, COMFORT_MEASURE, FUEL_MEASURE, TRACKING_MEASURES

TERM_MEASURES = {
    "fuel": (FUEL_MEASURE,),
    "tracking": tuple(TRACKING_MEASURES.values()),
    "activity": tuple(ACTIVITY_MEASURES.values()),
    "comfort": (COMFORT_MEASURE,),
}
MEASURE_FLOOR = 1e-4  # added to a measure, so that the ratio of two that are near zero is near 1
_FUEL_SCALE = 20.0  # parameters move fuel far less than the other terms

type _Weight = Annotated[float, Field(ge=0, le=1000)]


class Weights(StrictModel):
    """Only their ratios matter. By default, tracking balances the two terms that favor low gains."""

    fuel: _Weight = 1.0
    tracking: _Weight = 2.0
    activity: _Weight = 1.0
    comfort: _Weight = 1.0

    @model_validator(mode="after")
    def _check_sum(self) -> Self:
        if not any(weight for _, weight in self):
            raise ValueError("at least one weight must be above 0")
        return self

    def compute_factors(self) -> dict[str, float]:
        """Return the factor on each term's relative change, in the weighted mean that is the objective."""
        total = sum(weight for _, weight in self)
        return {term: weight / total * (_FUEL_SCALE if term == "fuel" else 1.0) for term, weight in self}


DEFAULT_WEIGHTS = Weights()


def parse_weights(overrides: Mapping[str, float] | None) -> Weights:
    """Return the default weights with `overrides`. Raises InputError."""
    try:
        return Weights.model_validate(overrides or {})
    except ValidationError as error:
        raise build_validation_error("weights", error) from None


def compute_terms(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Average the relative changes of the measures within each term, so that their units do not matter."""
    terms = {}
    for term, measures in TERM_MEASURES.items():
        present = [changes[measure] for measure in measures if measure in changes]
        terms[term] = sum(present) / len(present)
    return terms


def compute_objective(terms: Mapping[str, Any], factors: Mapping[str, Any]) -> Any:
    """Combine the result of `compute_terms` with that of `Weights.compute_factors`."""
    return sum(factors[term] * change for term, change in terms.items())
