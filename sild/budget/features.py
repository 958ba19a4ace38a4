"""The features of the `mixed` model: a route's length, course and location, and the flight's inputs."""

from itertools import combinations_with_replacement
from typing import Self

import numpy as np
import polars as pl

from sild.budget.aggregation import estimate_block_time_min
from sild.budget.arrays import Floats, Indices, StoredModel, map_keys, to_array
from sild.budget.geography import EARTH_RADIUS_KM, ENDS
from sild.budget.input_columns import COORDINATES

# Taxi, climb and approach cost about as much as this much cruise, so log fuel is nearly linear in length.
_FIXED_KM = 250.0
_LOG_LENGTH = ((pl.col("distance_km") + _FIXED_KM) / 1500).log()
DIRECT_KM = pl.coalesce("great_circle_km", "distance_km")
_MAX_AIRPORTS = 150
_HUB_COUNT = 20
_MAX_LOCATION_CENTERS = 24
_MAX_CENTERS_BY_WIDTH = {1.0: 48, 0.4: 64}  # of the radial basis functions

# Each input on a scale where 0.1 could move fuel by a few percent.
INPUT_TRANSFORMS = {
    "flight_time_min": (pl.col("flight_time_min") / estimate_block_time_min(pl.col("distance_km"))).log(),
    "seats": pl.when(pl.col("seats") > 0).then(pl.col("seats").log()),
    "zfw_kg": pl.col("zfw_kg").log(),
    "payload_kg": (pl.col("payload_kg") + 5000).log(),
    "wind_kt": pl.col("wind_kt") / 400,
    "isa_dev_c": pl.col("isa_dev_c") / 200,
    "perf_pct": pl.col("perf_pct") / 100,
    "maclaw_pct": pl.col("maclaw_pct") / 200,
}

FeatureGroup = tuple[float, Floats]  # the prior standard deviation of its coefficients, and its columns


def stack_groups(groups: list[FeatureGroup]) -> Floats:
    """Return the groups' columns as one matrix."""
    return np.hstack([columns for _, columns in groups])


def _compute_unit_vectors(frame: pl.DataFrame, end: str) -> Floats:
    lat, lon = (np.radians(to_array(frame, f"{end}_{part}")) for part in ("lat", "lon"))
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def _compute_midpoint_and_course(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Return the route's midpoint, and the east and north parts of its course there."""
    middle, course = (
        vector / np.maximum(np.linalg.norm(vector, axis=1), 1e-9)[:, None]
        for vector in (start + end, end - start)
    )
    east = course[:, 1] * middle[:, 0] - course[:, 0] * middle[:, 1]
    horizontal_norm = np.maximum(np.hypot(middle[:, 0], middle[:, 1]), 1e-9)
    return middle, np.nan_to_num(np.column_stack([east, course[:, 2]]) / horizontal_norm[:, None])


def _select_centers(points: Floats, max_count: int, min_spacing: float) -> list[list[float]]:
    """Draw up to `max_count` points at least `min_spacing` apart, at random, which favors dense regions."""
    centers: list[list[float]] = []
    points = np.random.default_rng(0).permutation(points)
    while len(centers) < max_count and len(points):
        centers.append(points[0].tolist())
        points = points[np.linalg.norm(points - points[0], axis=1) > min_spacing]
    return centers


def _compute_rbf(points: Floats, centers: list[list[float]], width: float) -> Floats:
    """Gaussian radial basis functions. They decay away from the data, where a polynomial would diverge."""
    center_points = np.array(centers).reshape(-1, points.shape[1])
    # One product gives the exponents, since |p - c|² = |p|² - 2 p·c + |c|².
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.column_stack(
        [-2 * center_points, np.ones(len(center_points)), (center_points**2).sum(axis=1)]
    ) / (-2 * width**2)
    activations: Floats = left @ right.T
    np.exp(activations, out=activations)
    activations[np.isnan(points[:, 0])] = 0
    return activations


def _encode_months(months: Floats) -> Floats:
    return np.column_stack([np.sin(months * np.pi / 6), np.cos(months * np.pi / 6)])


def _compute_interactions(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _encode_one_hot(frame: pl.DataFrame, column: str, names: list[str]) -> Floats:
    index = to_array(frame, map_keys(pl.col(column), {name: position for position, name in enumerate(names)}))
    return np.asarray(index[:, None] == np.arange(len(names)), dtype=np.float64)


def compute_short_haul_weight(frame: pl.DataFrame) -> Floats:
    """Return the weight of airport effects, which are a larger part of a short flight's fuel."""
    return np.exp(-0.5 * to_array(frame, _LOG_LENGTH))


class RouteFeatures(StoredModel):
    """Features that need only the two ends, the aircraft and the month."""

    length_range: tuple[float, float]
    aircraft: list[str]
    airports: list[str]
    location_centers: list[list[float]]
    location_width: float
    mean_location_activations: list[float]
    mean_elevation_ft: float
    months: list[float]

    @classmethod
    def fit(cls, frame: pl.DataFrame) -> Self:
        """Choose the airports, basis centers and ranges from the flights in `frame`."""
        routes = frame.unique("route", keep="first", maintain_order=True)
        names = pl.concat([routes[end] for end in ENDS]).drop_nulls().rename("name")
        busiest = names.value_counts().sort(["count", "name"], descending=True)["name"][:_MAX_AIRPORTS]
        ends = np.vstack([_compute_unit_vectors(routes, end) for end in ENDS])
        ends = ends[np.isfinite(ends).all(axis=1)]
        median_radius = (
            float(np.median(np.linalg.norm(ends - ends.mean(axis=0), axis=1))) if len(ends) else 0.0
        )
        width = max(median_radius, 300 / EARTH_RADIUS_KM)
        location_centers = _select_centers(ends, _MAX_LOCATION_CENTERS, width / 2)
        length = to_array(frame, _LOG_LENGTH)
        return cls(
            length_range=(length.min(), length.max()),
            aircraft=frame["aircraft"].unique().sort().to_list(),
            airports=busiest.to_list(),
            location_centers=location_centers,
            location_width=width,
            mean_location_activations=_compute_rbf(ends, location_centers, width).mean(axis=0).tolist()
            if location_centers
            else [],
            mean_elevation_ft=routes.select(pl.mean("origin_elevation_ft")).item() or 0.0,
            months=frame["month"].drop_nulls().unique().sort().to_list(),
        )

    def compute_length(self, frame: pl.DataFrame) -> Floats:
        """Return the log length, clipped to the fitted range and centered."""
        return np.clip(to_array(frame, _LOG_LENGTH), *self.length_range) - sum(self.length_range) / 2

    def encode_aircraft(self, frame: pl.DataFrame) -> Floats:
        """Return the one-hot aircraft type, with no columns if there is only one."""
        return _encode_one_hot(frame, "aircraft", self.aircraft if len(self.aircraft) > 1 else [])

    def build_groups(self, frame: pl.DataFrame) -> list[FeatureGroup]:
        """Return the feature groups that may vary between a route's rows."""
        length, short_haul_weight, types = (
            self.compute_length(frame)[:, None],
            compute_short_haul_weight(frame)[:, None],
            self.encode_aircraft(frame),
        )
        start, end = (_compute_unit_vectors(frame, name) for name in ENDS)
        middle, heading = _compute_midpoint_and_course(start, end)
        sine_lat = np.nan_to_num(middle[:, 2:])
        # Westerlies peak in middle latitudes, and a long flight spends more of its time up in them.
        westerly = heading[:, :1] * 4 * sine_lat**2 * (1 - sine_lat**2)
        winds = np.hstack([heading, westerly])
        # An unknown location, and a month that was not fitted, take the mean of the fitted ones.
        elevations = np.column_stack([to_array(frame, f"{end}_elevation_ft") for end in ENDS])
        elevations = np.nan_to_num(elevations - self.mean_elevation_ft) / 3000
        season = np.zeros((len(frame), 2))
        if (is_fitted_month := np.isin(month := to_array(frame, "month"), self.months)).any():
            season[is_fitted_month] = _encode_months(month[is_fitted_month]) - _encode_months(
                np.array(self.months)
            ).mean(axis=0)
        knots = np.arange(self.length_range[0], self.length_range[1] + 0.2, 0.4) - sum(self.length_range) / 2
        at_start, at_end, midway = (
            _compute_rbf(center_points, self.location_centers, self.location_width)
            for center_points in (start, end, middle)
        )
        at_start[np.isnan(start[:, 0])] = at_end[np.isnan(end[:, 0])] = self.mean_location_activations
        return [
            (3.0, np.column_stack([np.ones(len(frame)), to_array(frame, _LOG_LENGTH)])),
            (0.05, length**2),
            (0.01, _compute_rbf(length, knots[:, None].tolist(), 0.4)),
            (0.5, types),
            (0.05, np.hstack([types * length, types * length**2 / 4])),
            (0.03, winds),
            (0.01, winds * length),
            (0.005, np.column_stack([heading[:, 0] ** 2 - heading[:, 1] ** 2, 2 * heading.prod(axis=1)])),
            (0.01, elevations * short_haul_weight),
            (0.005, np.hstack([season, season * sine_lat, season * westerly, season * westerly * sine_lat])),
            (0.005, (at_start + at_end) * short_haul_weight),
            (0.005, (at_start - at_end) * short_haul_weight),
            (0.005, _compute_interactions(midway, heading)),
        ]

    def build_airport_columns(self, frame: pl.DataFrame) -> tuple[Floats, Indices]:
        """Return the airport features of each distinct route, and each row's index among those routes."""
        keys = frame.select(pl.struct(*ENDS, *COORDINATES, DIRECT_KM).hash()).to_series().to_numpy()
        _, first, route_indices = np.unique(keys, return_index=True, return_inverse=True)
        return stack_groups(self.build_airport_groups(frame[first])), route_indices

    def build_airport_groups(self, routes: pl.DataFrame) -> list[FeatureGroup]:
        """Return the groups that are constant within a route. Only hubs have data for interactions."""
        short_haul_weight = compute_short_haul_weight(routes.with_columns(distance_km=DIRECT_KM))[:, None]
        start, end = (_encode_one_hot(routes, name, self.airports) for name in ENDS)
        _, heading = _compute_midpoint_and_course(*(_compute_unit_vectors(routes, name) for name in ENDS))
        hub_start, hub_end = start[:, :_HUB_COUNT], end[:, :_HUB_COUNT]
        return [
            (0.01, (start + end) * short_haul_weight),
            (0.01, (start - end) * short_haul_weight),
            (0.005, (hub_start + hub_end) * short_haul_weight**3),
            (0.005, (hub_start - hub_end) * short_haul_weight**3),
            (0.005, hub_start + hub_end),
            # Runways and procedures favor some directions.
            (0.005, _compute_interactions(np.hstack([hub_start, hub_end]), heading * short_haul_weight**2)),
        ]


class FlightFeatures(StoredModel):
    """Features of the inputs: time, size, load and weather."""

    centers: list[float]
    lows: list[float]
    highs: list[float]
    profiles: list[list[list[float]]]  # basis centers, a proxy for unnamed aircraft types

    @classmethod
    def fit(cls, inputs: Floats, length: Floats) -> Self:
        """Choose the centers and clipping ranges from the transformed `inputs`."""
        centers = np.median(inputs, axis=0)
        lows, highs = np.quantile(inputs - centers, [0.002, 0.998], axis=0)
        points = cls._build_profile(np.clip(inputs - centers, lows, highs), length)[
            :: 1 + len(inputs) // 4000
        ]
        profiles = [
            _select_centers(points, max_count if inputs.size else 0, 0.8 * width)
            for width, max_count in _MAX_CENTERS_BY_WIDTH.items()
        ]
        return cls(centers=centers.tolist(), lows=lows.tolist(), highs=highs.tolist(), profiles=profiles)

    @staticmethod
    def _build_profile(clipped: Floats, length: Floats) -> Floats:
        return np.column_stack([length, clipped / 0.3])

    def build_groups(self, inputs: Floats, length: Floats, types: Floats) -> list[FeatureGroup]:
        """Return the feature groups of the transformed `inputs`."""
        centered = inputs - self.centers
        clipped = np.clip(centered, self.lows, self.highs)
        profile = self._build_profile(clipped, length)
        pairs = np.array(list(combinations_with_replacement(range(clipped.shape[1]), 2)), dtype=int).reshape(
            -1, 2
        )
        return [
            (0.5, centered),
            (0.1, clipped * length[:, None]),
            (0.2, clipped[:, pairs[:, 0]] * clipped[:, pairs[:, 1]]),
            (0.1, _compute_interactions(types, clipped[:, :4])),
            *(
                (0.01 * width, _compute_rbf(profile, center_points, width))
                for width, center_points in zip(_MAX_CENTERS_BY_WIDTH, self.profiles, strict=True)
            ),
        ]
