"""DRHA's model for any controller: how each measure responds to its parameters.

The logarithm of a measure is a Huber regression on the parameters, their products, and their products with
the flight condition and the maneuver. Its ridge penalty is chosen by cross-validation. It is fitted to the
differences between flights that share a condition and gusts, which removes all that the parameters did not
cause. The decision tree finds the parameter sets that fail, and each leaf's offset is its failure rate.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from sild.flight.aircraft import StrictModel
from sild.studies.campaign.maneuver import is_climbing_case
from sild.studies.campaign.parameter_space import ParameterSpace
from sild.studies.campaign.trace_metrics import Array
from sild.studies.drha.flights import Flights, TooFewFlightsError, select_flights
from sild.studies.drha.objective_terms import MEASURE_FLOOR, TERM_MEASURES
from sild.studies.drha.paper_model import add_intercept
from sild.studies.drha.regression import Tree, fit_huber, stack_terms

CONDITION_INPUTS = ("altitude_ft", "weight_lb", "speed_kt")
_MAX_PARAMETERS_WITH_PRODUCTS = 32
_RIDGE_PENALTIES = np.geomspace(1e-5, 1e3, 17)
_FAILURE_MARGIN = 0.06  # of each range


def subtract_group_means(values: Array, groups: Array) -> Array:
    """Subtract from each row of `values` the mean of the rows with the same `groups` value."""
    _, indices, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), *values.shape[1:]))
    np.add.at(sums, indices, values)
    return np.asarray(values - (sums.T / counts).T[indices])


def select_paired_flights(flights: Flights, measure: str) -> Flights:
    """Return the flights that have `measure`, and share their seed with another that has it."""
    flown = select_flights(flights, np.isfinite(flights[measure]))
    _, indices, counts = np.unique(flown["seed"], return_inverse=True, return_counts=True)
    return select_flights(flown, counts[indices] > 1)


def compute_log_measure(flights: Flights, measure: str) -> Array:
    """Return the regression's target."""
    return np.log(flights[measure].clip(min=0.0) + MEASURE_FLOOR)


def _fit_ridge_huber(terms: Array, target: Array) -> Array:
    """Return the coefficients. The penalty enters as one row for each term, with a target of zero."""
    from sklearn.linear_model import RidgeCV

    penalty = RidgeCV(_RIDGE_PENALTIES, fit_intercept=False).fit(terms, target).alpha_
    rows = np.vstack([terms, np.sqrt(penalty) * np.eye(terms.shape[1])])
    return fit_huber(add_intercept(rows), np.pad(target, (0, terms.shape[1])))[1:]


def _scale_maneuvers(flights: Flights) -> list[Array]:
    """Return the size of each speed step, and whether the altitude step adds to its energy, about zero."""
    step_kt = flights["speed_step_kt"]
    adds_energy = (step_kt > 0) == is_climbing_case(flights["seed"])
    return [(abs(step_kt) - abs(step_kt).mean()) / (np.ptp(abs(step_kt)) or 1.0), adds_energy - 0.5]


class ResponseModel(StrictModel):
    """It predicts for the mean maneuver, so `coefficients` omits the terms of the maneuver."""

    space: ParameterSpace
    condition_ranges: dict[str, tuple[float, float]]
    coefficients: dict[str, list[float]]  # by measure
    failure_tree: Tree | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.condition_ranges.keys() != set(CONDITION_INPUTS):
            raise ValueError(f"condition_ranges must have {', '.join(CONDITION_INPUTS)}")
        term_count = self._build_terms(self.space.untuned_values | dict.fromkeys(CONDITION_INPUTS, 0.0)).size
        has_terms = all(self.coefficients.keys() & measures for measures in TERM_MEASURES.values())
        if not (has_terms and all(len(values) == term_count for values in self.coefficients.values())):
            raise ValueError("the coefficients do not match the parameters and measures")
        return self

    @classmethod
    def fit(cls, space: ParameterSpace, flights: Flights, seed: int) -> Self:
        """Fit to the flown and the failed `flights`. A failed one has NaN for its measures."""
        paired = select_paired_flights(flights, space.measures[0])
        difference_count = len(paired["seed"]) - len(set(paired["seed"]))
        is_failed = np.isnan(flights[space.measures[0]]).astype(float)
        if difference_count <= 2 * len(space.ranges):
            raise TooFewFlightsError(
                f"{is_failed.sum():.0f} of {len(is_failed)} flights failed, and the rest are too few "
                "to fit; see `reason` in the campaign's table, then narrow --parameter or fly more"
            )
        ranges = {name: (float(flights[name].min()), float(flights[name].max())) for name in CONDITION_INPUTS}
        model = cls.model_construct(space=space, condition_ranges=ranges, coefficients={})
        terms, offsets = model._build_terms(paired), model.compute_offsets(paired)
        maneuver_terms = [offsets * maneuver[:, None] for maneuver in _scale_maneuvers(paired)]
        differences = subtract_group_means(np.hstack([terms, *maneuver_terms]), paired["seed"])
        coefficients = {}
        for measure in space.measures:
            target = subtract_group_means(compute_log_measure(paired, measure), paired["seed"])
            coefficients[measure] = _fit_ridge_huber(differences, target)[: terms.shape[1]].tolist()
        inputs = np.concatenate([space.encode_values(flights), model._scale_conditions(flights)], axis=-1)
        tree = Tree.fit(inputs, is_failed, is_failed, seed) if is_failed.any() else None
        return cls(space=space, condition_ranges=ranges, coefficients=coefficients, failure_tree=tree)

    def compute_offsets(self, values: Mapping[str, Any]) -> Array:
        """Return the parameters' distances from their untuned values, as fractions of their ranges."""
        return self.space.encode_values(values) - self.space.encode_values(self.space.untuned_values)

    def _scale_conditions(self, flights: Mapping[str, Any]) -> Array:
        """Map each range to ±0.5. The model is not extrapolated."""
        return stack_terms(
            [
                (np.clip(flights[name], low, high) - (low + high) / 2) / (high - low or 1.0)
                for name, (low, high) in self.condition_ranges.items()
            ]
        )

    def _build_terms(self, flights: Mapping[str, Any]) -> Array:
        """Every term is zero at the untuned values."""
        offsets = np.moveaxis(self.compute_offsets(flights), -1, 0)
        conditions = np.moveaxis(self._scale_conditions(flights), -1, 0)
        terms = [
            *offsets,
            *offsets**2,
            *(offset * condition for offset in offsets for condition in conditions),
        ]
        if len(offsets) <= _MAX_PARAMETERS_WITH_PRODUCTS:
            terms += [offset * other for index, offset in enumerate(offsets) for other in offsets[:index]]
        return stack_terms(terms)

    def predict_log_ratios(self, flights: Mapping[str, Any]) -> dict[str, Array]:
        """Predict the logarithm of each measure's ratio to its value with the untuned parameters."""
        coefficients = np.array(list(self.coefficients.values()))
        log_ratios = self._build_terms(flights) @ coefficients.T
        return dict(zip(self.coefficients, np.moveaxis(log_ratios, -1, 0), strict=True))

    def predict_failure_rate(self, flights: Mapping[str, Any]) -> Any:
        """Predict the highest rate within a margin, since an optimum often lies at the edge of stability."""
        if self.failure_tree is None:
            return 0.0
        positions, conditions = self.space.encode_values(flights), self._scale_conditions(flights)
        rates = []
        for margin in (-_FAILURE_MARGIN, 0.0, _FAILURE_MARGIN):
            inputs = stack_terms([*np.moveaxis(positions + margin, -1, 0), *np.moveaxis(conditions, -1, 0)])
            rates.append(self.failure_tree.predict_offsets(inputs))
        return np.max(rates, axis=0)
