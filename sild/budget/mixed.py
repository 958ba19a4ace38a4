"""The `mixed` model: log fuel on physical features, with random effects for airports and routes.

A missing input is imputed by a model of the same form, then conditioned on the residuals of the row's
other inputs: a heavy load implies a large aircraft.
"""

from typing import Self

import numpy as np
import polars as pl
from pydantic import Field

from sild.budget.arrays import (
    Floats,
    Indices,
    StoredModel,
    draw_balanced_sample,
    map_keys,
    to_array,
    to_matrix,
)
from sild.budget.features import (
    INPUT_TRANSFORMS,
    FeatureGroup,
    FlightFeatures,
    RouteFeatures,
    compute_short_haul_weight,
    stack_groups,
)
from sild.budget.hierarchical_regression import Problem, Variances, solve_problem

VarianceCache = dict[str, Variances]  # estimated on all the data, and reused in each validation fold

_MAX_ROWS = 16_000
_MAX_IMPUTER_ROWS = 3000
_BLOCK_ROWS = 10_000
_MIN_NON_NULL_FRACTION = 0.3
# A month's weather is common to its flights, so a row's error stops falling at about this many.
_FLIGHTS_AT_FLOOR = 30
_ROUTE = pl.col("route") + " " + pl.col("aircraft")


def _compute_relative_variance(frame: pl.DataFrame) -> Floats:
    return (1 / to_array(frame, "flights") + 1 / _FLIGHTS_AT_FLOOR) * compute_short_haul_weight(frame) ** 2


class Regression(StoredModel):
    """A linear regression with airport and route effects."""

    offset: float
    coefficients: list[float]
    airports: list[float]
    routes: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        frame: pl.DataFrame,
        features: RouteFeatures,
        groups: list[FeatureGroup],
        target: Floats,
        variance_cache: VarianceCache,
        name: str,
    ) -> Self:
        """Fit `target`. `frame` must be sorted by pair, route and aircraft."""
        route = frame.select(_ROUTE.rle_id()).to_series().to_numpy().astype(np.intp)
        routes = frame[np.flatnonzero(np.diff(route, prepend=-1))]
        airports = features.build_airport_groups(routes)
        widths = [columns.shape[1] for _, columns in groups + airports]
        offset = float(np.median(target))
        problem = Problem(
            row_features=stack_groups(groups),
            route_features=stack_groups(airports),
            groups=np.repeat(np.arange(len(widths)), widths),
            prior_variances=np.array([prior for prior, _ in groups + airports]) ** 2,
            target=target - offset,
            relative_variances=_compute_relative_variance(frame),
            route_of_row=route,
            pair_of_route=routes["pair"].rle_id().to_numpy().astype(np.intp),
        )
        solution, variance_cache[name] = solve_problem(problem, variance_cache.get(name))
        row_coefficients, airport_coefficients = np.split(solution, [problem.row_features.shape[1]])
        return cls(
            offset=offset, coefficients=row_coefficients.tolist(), airports=airport_coefficients.tolist()
        )

    def predict(
        self, frame: pl.DataFrame, columns: Floats, airport_columns: tuple[Floats, Indices]
    ) -> Floats:
        """Return the target's value for each row."""
        airport_features, route_indices = airport_columns
        airports = (airport_features @ self.airports)[route_indices]
        route_effects = to_array(frame, map_keys(_ROUTE, self.routes, 0.0)) if self.routes else 0.0
        result: Floats = self.offset + columns @ self.coefficients + airports + route_effects
        return result

    def fit_route_effects(self, frame: pl.DataFrame, residuals: Floats, variances: Variances) -> Self:
        """Return a copy with each flown route's mean residual, shrunk more for a route with few flights."""
        row_variance, route_variance = variances.levels[0], variances.levels[1:].sum()
        variance = _compute_relative_variance(frame) * row_variance
        residual, limit = pl.col("residual"), 4 * pl.col("variance").sqrt()
        rows = frame.select(key=_ROUTE).with_columns(residual=residuals, variance=variance).drop_nans()
        clipped = residual.clip(residual.median() - limit, residual.median() + limit)
        effect = (clipped / pl.col("variance")).sum() / ((1 / pl.col("variance")).sum() + 1 / route_variance)
        effects = rows.group_by("key").agg(effect.round(6)).sort("key")
        return self.model_copy(update={"routes": dict(effects.iter_rows())})


def _transform_inputs(frame: pl.DataFrame, names: list[str]) -> Floats:
    return to_matrix(frame, [INPUT_TRANSFORMS[name] for name in names])


def _draw_sorted_sample(frame: pl.DataFrame, max_rows: int) -> pl.DataFrame:
    return draw_balanced_sample(frame, max_rows, max_rows).sort(
        "pair", "route", "aircraft", maintain_order=True
    )


class Imputer(StoredModel):
    """Imputes a row's missing inputs."""

    regressions: dict[str, Regression]
    covariance: list[list[float]]

    @classmethod
    def fit(cls, frame: pl.DataFrame, features: RouteFeatures, variance_cache: VarianceCache) -> Self:
        """Fit a regression for each input that varies and is present in enough rows."""
        names = [
            name
            for name in INPUT_TRANSFORMS
            if np.isfinite(inputs := to_array(frame, INPUT_TRANSFORMS[name])).mean() >= _MIN_NON_NULL_FRACTION
            and np.nanstd(inputs) > 1e-9
        ]
        sample = _draw_sorted_sample(frame, _MAX_IMPUTER_ROWS)
        groups, inputs = features.build_groups(sample), _transform_inputs(sample, names)
        airport_features, route_indices = features.build_airport_columns(sample)
        regressions, residuals = {}, np.zeros_like(inputs)
        for index, name in enumerate(names):
            is_present = np.isfinite(inputs[:, index])
            if not is_present.any():
                is_present[:] = True
                inputs[:, index] = np.nanmedian(to_array(frame, INPUT_TRANSFORMS[name]))
            rows = sample.filter(is_present)
            present_groups = [(prior, columns[is_present]) for prior, columns in groups]
            regression = Regression.fit(
                rows, features, present_groups, inputs[is_present, index], variance_cache, name
            )
            residuals[is_present, index] = inputs[is_present, index] - regression.predict(
                rows, stack_groups(present_groups), (airport_features, route_indices[is_present])
            )
            regressions[name] = regression.fit_route_effects(
                rows, residuals[is_present, index], variance_cache[name]
            )
        covariance = residuals.T @ residuals / len(residuals) + 1e-6 * np.eye(len(names))
        return cls(regressions=regressions, covariance=covariance.tolist())

    def impute_inputs(self, frame: pl.DataFrame, columns: Floats, airports: tuple[Floats, Indices]) -> Floats:
        """Return the transformed inputs, with each missing value replaced by its conditional mean."""
        inputs = _transform_inputs(frame, list(self.regressions))
        is_missing = np.isnan(inputs)
        if not is_missing.any():
            return inputs
        expected = np.column_stack(
            [regression.predict(frame, columns, airports) for regression in self.regressions.values()]
        )
        covariance = np.array(self.covariance)
        patterns = is_missing @ 2 ** np.arange(is_missing.shape[1])
        for pattern in np.unique(patterns[patterns > 0]):
            rows = patterns == pattern
            absent = is_missing[rows.argmax()]
            gain = np.linalg.solve(covariance[np.ix_(~absent, ~absent)], covariance[np.ix_(~absent, absent)])
            innovation = (inputs - expected)[np.ix_(rows, ~absent)]
            inputs[np.ix_(rows, absent)] = expected[np.ix_(rows, absent)] + innovation @ gain
        return inputs


class Mixed(StoredModel):
    """The fitted `mixed` model."""

    route_features: RouteFeatures
    flight_features: FlightFeatures
    imputer: Imputer
    fuel: Regression
    mean_over_median: float = 1.0  # a budget needs the mean, and a fit of logarithms gives the median

    @classmethod
    def fit(cls, frame: pl.DataFrame, variance_cache: VarianceCache) -> Self:
        """Fit the coefficients to a balanced sample of `frame`, and the route effects to all of it."""
        sample = _draw_sorted_sample(frame, _MAX_ROWS)
        features = RouteFeatures.fit(sample)
        imputer = Imputer.fit(sample, features, variance_cache)
        groups, length = features.build_groups(sample), features.compute_length(sample)
        inputs = imputer.impute_inputs(sample, stack_groups(groups), features.build_airport_columns(sample))
        flight_features = FlightFeatures.fit(inputs, length)
        groups += flight_features.build_groups(inputs, length, features.encode_aircraft(sample))
        fuel = Regression.fit(
            sample, features, groups, np.log(to_array(sample, "fuel_kg")), variance_cache, "fuel_kg"
        )
        model = cls(route_features=features, flight_features=flight_features, imputer=imputer, fuel=fuel)

        residuals = np.log(to_array(frame, "fuel_kg") / model.predict(frame))
        fuel = fuel.fit_route_effects(frame, residuals, variance_cache["fuel_kg"])
        residuals -= to_array(frame, map_keys(_ROUTE, fuel.routes, 0.0))
        mean = np.average(np.exp(np.clip(residuals, -0.3, 0.3)), weights=to_array(frame, "flights"))
        return model.model_copy(update={"fuel": fuel, "mean_over_median": float(mean)})

    def predict(self, frame: pl.DataFrame) -> Floats:
        """Return the fuel in kg for one flight of each row."""
        features = self.route_features
        logs = []
        for block in frame.iter_slices(_BLOCK_ROWS):
            columns = stack_groups(features.build_groups(block))
            airports = features.build_airport_columns(block)
            inputs = self.imputer.impute_inputs(block, columns, airports)
            flight_columns = stack_groups(
                self.flight_features.build_groups(
                    inputs, features.compute_length(block), features.encode_aircraft(block)
                )
            )
            logs.append(self.fuel.predict(block, np.hstack([columns, flight_columns]), airports))
        return np.exp(np.concatenate(logs)) * self.mean_over_median
