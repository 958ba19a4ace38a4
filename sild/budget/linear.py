"""The paper's four models (its Table 2): for each aircraft type, equations and a rule to choose one."""

from typing import Literal, Self

import numpy as np
import polars as pl

from sild.budget.aggregation import estimate_block_time_min
from sild.budget.arrays import (
    Floats,
    Indices,
    StoredModel,
    assign_pair_folds,
    draw_balanced_sample,
    find_nearest,
    map_keys,
    to_array,
    to_matrix,
)
from sild.budget.clusters import Clusters, ClusterSettings, select_clusters
from sild.budget.equations import NOMINAL, PAPER_INPUTS, Equation, Sample, build_input_expression

Rule = Literal["global", "sector", "haul", "pca-hdbscan", "published"]

_LONG_HAUL_MIN = 360
_FLIGHTS_PER_SECTOR = 800
_MAX_ROWS = 60_000
_CLUSTERED_ROWS = 3000  # over all aircraft types; HDBSCAN's cost grows as the square
_CLUSTERED_ROWS_PER_TYPE = (400, 1500)


class Fleet(StoredModel):
    """One aircraft type's equations."""

    inputs: list[str]
    input_defaults: list[tuple[float, float]]  # the default of each input: a constant, and a slope per km
    equations: list[Equation]
    clusters: Clusters | None = None
    min_fuel_kg: float  # a floor, since a linear equation can extrapolate below zero

    def build_inputs(self, frame: pl.DataFrame, simplified: bool = False) -> Floats:
        """Return the matrix of `inputs`, with defaults for missing values."""
        columns = [
            pl.lit(NOMINAL[name])
            if simplified and name in NOMINAL
            else build_input_expression(name).fill_null(constant + per_km * pl.col("distance_km"))
            for name, (constant, per_km) in zip(self.inputs, self.input_defaults, strict=True)
        ]
        return to_matrix(frame, columns)

    def _is_long_haul(self, frame: pl.DataFrame, inputs: Floats) -> Indices:
        if "flight_time_min" in self.inputs:
            minutes = inputs[:, self.inputs.index("flight_time_min")]
        else:
            minutes = to_array(frame, estimate_block_time_min(pl.col("distance_km")))
        return (minutes > _LONG_HAUL_MIN).astype(np.intp)

    def select_equations(self, rule: Rule, frame: pl.DataFrame, inputs: Floats) -> Indices:
        """Return the index of each row's equation."""
        if len(self.equations) == 1:
            return np.zeros(len(frame), dtype=np.intp)
        if self.clusters:
            return self.clusters.assign_labels(inputs)
        if rule == "sector":
            # Departure: the "similar" sector for a new one is the nearest in distance, not an expert's pick.
            lengths = np.log([[equation.distance_km] for equation in self.equations])
            nearest_indices = find_nearest(np.log(to_array(frame, "distance_km"))[:, None], lengths)
            index_by_route = {equation.name: index for index, equation in enumerate(self.equations)}
            own_indices = to_array(frame, map_keys(pl.col("route"), index_by_route))
            return np.where(np.isnan(own_indices), nearest_indices, own_indices).astype(np.intp)
        long_haul = self._is_long_haul(frame, inputs)
        if rule == "published" and len(self.equations) == 3:
            southern = to_array(frame, pl.min_horizontal("origin_lat", "destination_lat")) < -10
            return long_haul * np.where(southern, 1, 2)
        return long_haul

    def predict(self, rule: Rule, frame: pl.DataFrame, simplified: bool) -> Floats:
        """Return the fuel in kg for one flight of each row."""
        inputs = self.build_inputs(frame, simplified)
        coefficients = np.array([equation.coefficients for equation in self.equations])[
            self.select_equations(rule, frame, inputs)
        ]
        fuel_kg: Floats = (inputs * coefficients[:, :-1]).sum(axis=1) + coefficients[:, -1]
        return np.maximum(fuel_kg, self.min_fuel_kg)

    @classmethod
    def _fit_defaults(cls, rows: pl.DataFrame) -> Self:
        """Departure: the payload replaces the zero-fuel weight in a table that has only that."""
        load = "zfw_kg" if rows["zfw_kg"].count() >= rows["payload_kg"].count() else "payload_kg"
        inputs, input_defaults = [], []
        distance_km = to_array(rows, "distance_km")
        names = [load if name == "zfw_kg" else name for name in PAPER_INPUTS]
        for name, column in zip(
            names, to_matrix(rows, list(map(build_input_expression, names))).T, strict=True
        ):
            if (is_present := np.isfinite(column)).mean() < 0.3:
                continue
            distance_sample = Sample(
                distance_km[is_present, None], column[is_present], np.ones(is_present.sum())
            )
            per_km, constant = (
                (0.0, column[is_present].mean()) if name in NOMINAL else distance_sample.fit_least_squares()
            )
            inputs.append(name)
            input_defaults.append((constant, per_km))
        min_fuel_kg = to_array(rows, "fuel_kg").min() / 4
        return cls(inputs=inputs, input_defaults=input_defaults, equations=[], min_fuel_kg=min_fuel_kg)

    @classmethod
    def fit(
        cls, rule: Rule, rows: pl.DataFrame, clustered_rows: int, setting: ClusterSettings | None
    ) -> Self:
        """Fit an equation to each group of `rows` that `rule` defines."""
        fleet = cls._fit_defaults(rows)
        # The paper draws equally from each sector. Departure: a sector with fewer flights than most
        # keeps them all and weighs less, so that one rare route does not shrink the whole sample.
        route_flights = pl.col("flights").sum().over("route")
        quota = min(
            _FLIGHTS_PER_SECTOR, np.median(to_array(rows.group_by("route").agg(pl.sum("flights")), "flights"))
        )
        weights = to_array(rows, pl.col("flights") * (quota / route_flights).clip(upper_bound=1))
        sample = Sample(fleet.build_inputs(rows), to_array(rows, "fuel_kg"), weights)
        parent_fit = sample.fit_least_squares()
        if "distance_km" in fleet.inputs and rows["pair"].n_unique() == 1:
            parent_fit = sample.fit_least_squares(_build_proportional_coefficients(fleet.inputs, sample))

        clusters = None
        labels = np.zeros(len(rows), dtype=np.intp)
        names = ["all"]
        if rule == "sector":
            labels = rows["route"].rank("dense").to_numpy().astype(np.intp) - 1
            names = rows["route"].unique().sort().to_list()
        elif rule == "haul":
            labels, names = fleet._is_long_haul(rows, sample.inputs), ["short-haul", "long-haul"]
        elif rule == "pca-hdbscan":
            is_clustered = np.arange(len(rows)) < clustered_rows
            if setting:
                clusters = Clusters.fit(sample.inputs[is_clustered], setting)
            else:
                clusters = select_clusters(
                    sample[is_clustered], assign_pair_folds(rows.head(clustered_rows), 5)
                )
            labels = clusters.assign_labels(sample.inputs)
            names = [f"cluster {label + 1}" for label in range(labels.max() + 1)]
        routes = rows["route"].to_numpy()
        distance_km = to_array(rows, "distance_km")
        equations = []
        for label in np.unique(labels):
            own_indices = np.flatnonzero(labels == label)
            equations.append(
                Equation.fit(
                    names[label],
                    sample[own_indices],
                    parent_fit,
                    routes[own_indices],
                    distance_km[own_indices],
                )
            )
        return fleet.model_copy(update={"equations": equations, "clusters": clusters})


def _build_proportional_coefficients(inputs: list[str], sample: Sample) -> Floats:
    """With only one airport pair, fuel is assumed to be proportional to distance."""
    coefficients = np.zeros(len(inputs) + 1)
    index = inputs.index("distance_km")
    coefficients[index] = sample.fuel_kg.sum() / sample.inputs[:, index].sum()
    return coefficients


class Linear(StoredModel):
    """A rule, and each aircraft type's equations."""

    rule: Rule
    fleets: dict[str, Fleet]

    @classmethod
    def fit(cls, rule: Rule, frame: pl.DataFrame, template: Linear | None = None) -> Self:
        """Fit each type. The cluster settings of `template` are reused, so that a fold skips the search."""
        parts = draw_balanced_sample(frame, _MAX_ROWS, _FLIGHTS_PER_SECTOR).partition_by(
            "aircraft", as_dict=True
        )
        clustered_rows = int(np.clip(_CLUSTERED_ROWS // len(parts), *_CLUSTERED_ROWS_PER_TYPE))
        fleets = {}
        for (aircraft,), rows in sorted(parts.items()):
            template_clusters = (
                template.fleets[aircraft].clusters if template and aircraft in template.fleets else None
            )
            fleets[aircraft] = Fleet.fit(
                rule, rows, clustered_rows, template_clusters.setting if template_clusters else None
            )
        return cls(rule=rule, fleets=fleets)

    def predict(self, frame: pl.DataFrame, simplified: bool = False) -> Floats:
        """Return the fuel in kg for one flight of each row, or NaN for an unknown type."""
        fuel_kg = np.full(len(frame), np.nan)
        for aircraft, fleet in self.fleets.items():
            if (rows := (frame["aircraft"] == aircraft).to_numpy()).any():
                fuel_kg[rows] = fleet.predict(self.rule, frame.filter(rows), simplified)
        return fuel_kg
