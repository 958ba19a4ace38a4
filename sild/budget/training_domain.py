"""The range of the fitted flights, used to impute distance and aircraft and to flag extrapolation."""

from typing import Self

import numpy as np
import polars as pl
from pydantic import Field

from sild.budget.arrays import Floats, StoredModel, map_keys, to_array
from sild.budget.features import INPUT_TRANSFORMS
from sild.budget.geography import ENDS, format_unlocated_ends
from sild.errors import InputError
from sild.tables.headings import normalize_heading

UNSPECIFIED = "unspecified"
_RANGE_MARGIN = 0.05  # of the range's width
_BANDS_KM = np.geomspace(50, 20_000, 31)


class InputRange(StoredModel):
    """One input's range over the fitted flights of one aircraft type."""

    low: float
    median: float
    high: float


class TrainingDomain(StoredModel):
    """The aircraft, airports, routes and input ranges of the fitted flights."""

    input_ranges: dict[str, dict[str, InputRange]]  # by aircraft type, then input
    aliases: dict[str, str] = Field(default_factory=dict)  # of aircraft types
    airports: list[str] = Field(default_factory=list)
    located: bool = False
    route_km: dict[str, float] = Field(default_factory=dict)
    route_aircraft: dict[str, str] = Field(default_factory=dict)
    band_aircraft: list[str] = Field(default_factory=list)
    detour: float = 1.0  # flown over great-circle distance
    terminal_km: float = 0.0

    @classmethod
    def fit(cls, frame: pl.DataFrame) -> Self:
        """Summarize the flights in `frame`."""
        frame = frame.with_columns(pl.col("aircraft").fill_null(UNSPECIFIED))
        routes = frame.group_by("route").agg(pl.col("distance_km", "great_circle_km").median()).sort("route")
        measured = routes.drop_nulls().filter(pl.col("distance_km") < 1.5 * pl.col("great_circle_km") + 100)
        flown, direct = to_array(measured, "distance_km"), to_array(measured, "great_circle_km")
        detour, terminal_km = 1.0, 0.0
        if len(direct) >= 6 and direct.max() > 2 * direct.min():
            detour, terminal_km = np.polyfit(direct, flown, 1, w=1 / (direct + 100))
        if len(direct) and (terminal_km <= 0 or detour < 0.95):
            detour, terminal_km = float(np.median(flown / np.maximum(direct, 1))), 0.0
        geometry = cls(
            input_ranges={},
            route_km=dict(routes.select("route", "distance_km").drop_nulls().iter_rows()),
            detour=detour,
            terminal_km=terminal_km,
        )
        frame = geometry._fill_distance(frame)
        fleets = frame.sort("aircraft").partition_by("aircraft")
        ends = pl.concat([frame[end].unique() for end in ENDS]).drop_nulls().unique().sort()
        return geometry.model_copy(
            update={
                "input_ranges": {fleet["aircraft"][0]: _compute_ranges(fleet) for fleet in fleets},
                "airports": ends.to_list(),
                "located": bool(frame["great_circle_km"].count() > frame.height / 2),
            }
            | (_find_most_common_aircraft(frame) if len(fleets) > 1 else {})
        )

    @property
    def has_aircraft_types(self) -> bool:
        return list(self.input_ranges) != [UNSPECIFIED]

    def _fill_distance(self, frame: pl.DataFrame) -> pl.DataFrame:
        estimate = self.terminal_km + self.detour * pl.col("great_circle_km")
        return frame.with_columns(
            pl.coalesce("distance_km", map_keys(pl.col("route"), self.route_km), estimate)
        )

    def normalize_aircraft(self, frame: pl.DataFrame, source: str | None = None) -> pl.DataFrame:
        """Map each aircraft to the model's name. An unknown one raises with a `source`, else is null."""
        if not self.has_aircraft_types:
            return frame.with_columns(aircraft=pl.lit(UNSPECIFIED))
        names_by_key = {normalize_heading(name): name for name in self.input_ranges}
        names_by_key |= {normalize_heading(alias): name for alias, name in self.aliases.items()}
        canonical_names = {
            user_name: user_name
            if user_name in self.input_ranges
            else names_by_key.get(normalize_heading(user_name))
            for user_name in frame["aircraft"].drop_nulls().unique(maintain_order=True)
        }
        for user_name, name in canonical_names.items():
            if source and name is None:
                line = frame.filter(aircraft=user_name)["line"][0]
                raise InputError(
                    f"{source}, line {line}: the model has no aircraft "
                    f"{user_name!r:.40}; "
                    f"use one of {', '.join(self.input_ranges)}, or fit a model to its flights"
                )
        can_impute = len(self.input_ranges) == 1 or self.band_aircraft
        if source and not can_impute and frame["aircraft"].has_nulls():
            raise InputError(
                f"{source}: every row needs an aircraft; give one of {', '.join(self.input_ranges)}"
            )
        return frame.with_columns(pl.col("aircraft").replace(canonical_names))

    def impute_inputs(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Fill in each missing distance and aircraft."""
        frame = self._fill_distance(frame)
        if UNSPECIFIED in self.input_ranges or not self.band_aircraft:
            fallback = UNSPECIFIED if UNSPECIFIED in self.input_ranges else next(iter(self.input_ranges))
            return frame.with_columns(pl.col("aircraft").fill_null(fallback))
        band = np.searchsorted(_BANDS_KM, to_array(frame, "distance_km")).clip(max=len(_BANDS_KM) - 1)
        on_route = pl.col("route").replace_strict(self.route_aircraft, default=None, return_dtype=pl.String)
        return frame.with_columns(
            pl.coalesce("aircraft", on_route, pl.Series(self.band_aircraft).gather(band))
        )

    def count_new_airports(self, frame: pl.DataFrame) -> Floats:
        """Return how many of each row's two ends are not among the fitted flights'."""
        airports = pl.Series(self.airports, dtype=pl.String).implode()
        return to_array(
            frame, pl.sum_horizontal(~pl.col(end).is_in(airports).fill_null(False) for end in ENDS)
        )

    def _combine_bounds(self, name: str, low_weight: float, high_weight: float) -> pl.Expr:
        limits = {
            aircraft: low_weight * input_ranges[name].low + high_weight * input_ranges[name].high
            for aircraft, input_ranges in self.input_ranges.items()
            if name in input_ranges
        }
        return map_keys(pl.col("aircraft"), limits)

    def compute_log_extrapolation(self, frame: pl.DataFrame) -> Floats:
        """Return the log of the ratio by which each distance is outside its aircraft's fitted range."""
        distance = pl.col("distance_km")
        ratio = pl.max_horizontal(
            distance / self._combine_bounds("distance_km", 0, 1),
            self._combine_bounds("distance_km", 1, 0) / distance,
            1.0,
        )
        return to_array(frame, ratio.log())

    def list_extrapolation_notes(self) -> list[pl.Expr]:
        """Return an expression for each way to be outside the domain: a note, or null for a row inside."""
        distance_km, direct_km = pl.col("distance_km"), pl.col("great_circle_km")
        is_short = distance_km < 0.9 * self._combine_bounds("distance_km", 1, 0)
        notes = [pl.when(is_short).then(pl.lit("distance_km low"))]
        for name in ("distance_km", *INPUT_TRANSFORMS):
            low = self._combine_bounds(name, 1 + _RANGE_MARGIN, -_RANGE_MARGIN)
            high = self._combine_bounds(name, -_RANGE_MARGIN, 1 + _RANGE_MARGIN)
            if name != "distance_km":
                notes.append(pl.when(pl.col(name) < low - 0.01 * low.abs()).then(pl.lit(f"{name} low")))
            notes.append(pl.when(pl.col(name) > high + 0.01 * high.abs()).then(pl.lit(f"{name} high")))
        is_indirect = (direct_km > 0) & (distance_km > 1.5 * direct_km + 100)
        notes.append(pl.when(is_indirect).then(pl.lit("distance_km far above the direct distance")))
        if self.located:
            note = pl.concat_str(
                pl.lit("place unknown"), format_unlocated_ends(), separator=": ", ignore_nulls=True
            )
            notes.append(pl.when(direct_km.is_null()).then(note))
        return list(notes)


def _compute_ranges(fleet: pl.DataFrame) -> dict[str, InputRange]:
    input_ranges = {}
    for name in ("distance_km", *INPUT_TRANSFORMS):
        if len(column := fleet[name].drop_nulls().to_numpy()):
            low, median, high = np.quantile(column, [0.0005, 0.5, 0.9995], method="nearest")
            input_ranges[name] = InputRange(low=low, median=median, high=high)
    return input_ranges


def _find_most_common_aircraft(frame: pl.DataFrame) -> dict[str, object]:
    """Return the most common type on each route, and on routes of about each length."""
    flown = frame.group_by("route", "aircraft").agg(pl.col("flights").sum(), pl.col("distance_km").median())
    flown = flown.sort("route", "flights", "aircraft")
    route_fraction = to_array(flown, pl.col("flights") / pl.col("flights").sum().over("route"))
    kernel = 1 / (1 + (np.log(_BANDS_KM[:, None] / to_array(flown, "distance_km")) / 0.2) ** 4)
    names, index = np.unique(flown["aircraft"].to_numpy().astype(str), return_inverse=True)
    return {
        "route_aircraft": dict(flown.select("route", "aircraft").iter_rows()),
        "band_aircraft": [
            str(names[np.bincount(index, votes * route_fraction).argmax()]) for votes in kernel
        ],
    }
