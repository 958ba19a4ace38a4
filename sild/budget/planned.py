"""Budgets with no flown data: each flight is planned on the aircraft's performance model."""

from dataclasses import dataclass
from functools import cache
from math import log
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from sild.budget.arrays import Floats
from sild.budget.surrogate import estimate_values
from sild.errors import InputError
from sild.flight.aircraft import Aircraft, load_aircraft
from sild.flight.geodesy import offset_position
from sild.flight.units import KG_PER_LB
from sild.flight.weather import build_uniform_weather
from sild.navigation.airports import TERMINAL_HEIGHT_FT
from sild.performance.cruise import check_cost_index
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.performance.planning.track import Track
from sild.studies.planning.inputs import load_planning_model
from sild.studies.planning.loading import DEFAULT_PAYLOAD_FRACTION, Loading, solve_flight
from sild.tables.headings import normalize_heading

MAX_DISTINCT_FLIGHTS = 20_000

_MAX_EXACT_FLIGHTS = 100  # in a larger table, most flights are interpolated
_INTERPOLATION_TOLERANCE = 0.003
_LIMIT_MARGIN = 0.02  # a flight this near to the maximum weight or fuel is never interpolated
_COST_INDEX_PER_LB = 20 / 174_200  # airlines fly a 737-800 at 10 to 30; this scales with maximum weight
_PAYLOAD_KG_PER_SEAT = 82.0  # 100 kg for a passenger with baggage, at a load factor of 82%
_TRUE_PER_INDICATED_SPEED = 1.7  # in a jet's cruise; it only scales a feature
_UNUSED_INPUTS = ("flight_time_min", "perf_pct", "maclaw_pct")

# The standard deviations behind the interval. They are assumptions, and are fitted to no flights.
_FLEET_SD = 0.03  # of the fuel: wear, variants, assigned levels and the crews' speeds
_MIN_MODEL_SD = 0.03  # of the fuel
_ALLOWANCE_SD = 0.5  # of the taxi, take-off and approach fuel
_DETOUR_SD = 0.5  # of the assumed detour
_WIND_SD = 0.06  # of the airspeed, which is 27 kt for a jet
_PAYLOAD_SD = 0.2  # of an assumed payload
_FUEL_PER_WEIGHT_EXPONENT = 0.8
_NORMAL_95TH_PERCENTILE = 1.645


class _FlightInputs(NamedTuple):
    distance_km: float
    is_eastbound: bool  # which selects the flight levels
    origin_elevation_ft: float
    destination_elevation_ft: float
    payload_kg: float
    wind_kt: float
    isa_dev_c: float


class _PlannedFuel(NamedTuple):
    enroute_kg: float
    allowance_kg: float  # taxi, take-off and approach
    reserve_kg: float
    model_sd: float
    is_covered: bool  # the cruise is within the performance model's data


@dataclass(frozen=True)
class AircraftModel:
    """An aircraft in place of a fitted model. Its fuel is from gate to gate, without reserves."""

    aircraft: Aircraft
    performance: PerformanceModel
    cost_index: float

    @property
    def name(self) -> str:
        return self.aircraft.name

    def _plan_flight(self, inputs: _FlightInputs) -> _PlannedFuel:
        """Plan along the equator, since only the length and the direction of the route matter."""
        course_deg, wind_from_deg = (90.0, 270.0) if inputs.is_eastbound else (270.0, 90.0)
        # With a middle point, no leg is longer than half of the equator.
        positions = [offset_position((0.0, 0.0), course_deg, 500 * inputs.distance_km * n) for n in range(3)]
        ends_ft = [elevation_ft + TERMINAL_HEIGHT_FT for elevation_ft in inputs[2:4]]
        track = Track(positions, ends_ft[0], ends_ft[1], min_level_ft=max(ends_ft))
        loading = Loading(payload_lb=inputs.payload_kg / KG_PER_LB)
        weather = build_uniform_weather(wind_from_deg, inputs.wind_kt, inputs.isa_dev_c)
        flight = solve_flight(
            self.aircraft, self.performance, track, weather, loading, cost_index=self.cost_index
        )
        trajectory, fuel = flight.solution.trajectory, flight.fuel
        cruise = trajectory.get_point(trajectory.top_of_descent_nm)
        point = OperatingPoint(cruise.altitude_ft, cruise.mach, cruise.weight_lb)
        return _PlannedFuel(
            fuel.enroute_lb * KG_PER_LB,
            (fuel.trip_lb - fuel.enroute_lb + fuel.taxi_lb) * KG_PER_LB,
            fuel.reserve_lb * KG_PER_LB,
            max(self.performance.compute_flow_sd(point), _MIN_MODEL_SD),
            self.performance.covers_point(point),
        )

    def _build_features(self, flights: list[_FlightInputs]) -> Floats:
        """Scale the inputs so that the log of the fuel is nearly linear in them, with similar curvature."""
        distance_km, is_eastbound, origin_ft, destination_ft, payload_kg, wind_kt, isa_dev_c = np.array(
            flights
        ).T
        speed_kt = _TRUE_PER_INDICATED_SPEED * self.aircraft.cruise.speed_kt
        return np.column_stack(
            [
                np.log(distance_km),
                2.0 * np.log((1.0 + wind_kt / speed_kt).clip(0.1)),
                3.0 * payload_kg / (self.aircraft.limits.max_weight_lb * KG_PER_LB),
                origin_ft / 40.0 / (distance_km + 100.0),
                destination_ft / 40.0 / (distance_km + 100.0),
                isa_dev_c / 100.0,
                0.05 * is_eastbound,
            ]
        )

    def _is_near_limit(self, inputs: _FlightInputs, fuel: _PlannedFuel) -> bool:
        limits, trip_kg = self.aircraft.limits, fuel.enroute_kg + fuel.allowance_kg
        weight_lb = limits.empty_weight_lb + (inputs.payload_kg + trip_kg + fuel.reserve_kg) / KG_PER_LB
        fraction = max(weight_lb / limits.max_weight_lb, trip_kg / KG_PER_LB / limits.max_fuel_lb)
        return fraction > 1.0 - _LIMIT_MARGIN or inputs.payload_kg < 0.0

    def _plan_flights(self, lines: dict[_FlightInputs, int], source: str) -> list[_PlannedFuel]:
        """`lines` has each distinct flight's line in `source`."""
        flights = list(lines)

        @cache
        def plan_row(row: int) -> _PlannedFuel:
            try:
                return self._plan_flight(flights[row])
            except InputError as error:
                raise InputError(f"{source}, line {lines[flights[row]]}: {error}") from None

        if len(flights) <= _MAX_EXACT_FLIGHTS:
            return list(map(plan_row, range(len(flights))))
        log_fuels, nearest_rows = estimate_values(
            self._build_features(flights), lambda row: log(plan_row(row).enroute_kg), _INTERPOLATION_TOLERANCE
        )
        fuels = [
            plan_row(nearest)._replace(enroute_kg=enroute_kg)
            for nearest, enroute_kg in zip(nearest_rows, np.exp(log_fuels).tolist(), strict=True)
        ]
        return [
            plan_row(row) if self._is_near_limit(flights[row], fuel) else fuel
            for row, fuel in enumerate(fuels)
        ]

    def _impute_inputs(self, frame: pl.DataFrame) -> pl.DataFrame:
        limits = self.aircraft.limits
        usual_payload_kg = (
            DEFAULT_PAYLOAD_FRACTION * (limits.max_weight_lb - limits.empty_weight_lb) * KG_PER_LB
        )
        stated_payload_kg = pl.coalesce(pl.col("zfw_kg") - limits.empty_weight_lb * KG_PER_LB, "payload_kg")
        direct_km = pl.col("great_circle_km")
        # The corrections of ICAO's carbon emissions calculator.
        detour_km = pl.when(direct_km < 550).then(50.0).when(direct_km < 5500).then(100.0).otherwise(125.0)
        lon_change_deg = (pl.col("destination_lon") - pl.col("origin_lon")) % 360
        return frame.select(
            pl.col("origin_elevation_ft", "destination_elevation_ft", "wind_kt", "isa_dev_c").fill_null(0.0),
            distance_km=pl.coalesce("distance_km", direct_km + detour_km),
            is_eastbound=(lon_change_deg < 180).fill_null(True),
            payload_kg=pl.coalesce(
                stated_payload_kg, pl.col("seats") * _PAYLOAD_KG_PER_SEAT, usual_payload_kg
            ),
            detour_km=detour_km * pl.col("distance_km").is_null(),
            is_payload_assumed=stated_payload_kg.is_null(),
            is_wind_assumed=pl.col("wind_kt").is_null(),
        )

    def _check_aircraft_types(self, frame: pl.DataFrame, source: str) -> None:
        """A type matches if it is part of the name or description, as B738, 738 and B737-800 are."""
        known = normalize_heading(f"{self.name} {self.aircraft.description}")
        first_rows = frame.drop_nulls("aircraft").unique("aircraft", keep="first", maintain_order=True)
        for line, name in first_rows.select("line", "aircraft").rows():
            key = normalize_heading(name)
            if not (key == normalize_heading(self.name) or (len(key) > 2 and key.removeprefix("b") in known)):
                raise InputError(
                    f"{source}, line {line}: aircraft {name!r:.40} is not {self.name}; select rows with "
                    "--where aircraft=TYPE, or budget them all as this aircraft with --ignore-column"
                )

    def predict_rows(self, frame: pl.DataFrame, source: str) -> pl.DataFrame:
        """Return each row's `distance_km`, `predicted_kg`, `log_half_width` and `extrapolation`."""
        self._check_aircraft_types(frame, source)
        rows = self._impute_inputs(frame)
        inputs = list(map(_FlightInputs._make, rows.select(_FlightInputs._fields).rows()))
        lines: dict[_FlightInputs, int] = {}
        for flight, line in zip(inputs, frame["line"], strict=True):
            lines.setdefault(flight, line)
        if len(lines) > MAX_DISTINCT_FLIGHTS:
            raise InputError(
                f"{source} has {len(lines):,} different flights, and the limit for an aircraft is "
                f"{MAX_DISTINCT_FLIGHTS:,}; give each route one row, with its mean payload and `flights`"
            )
        fuels = dict(zip(lines, self._plan_flights(lines, source), strict=True))
        rows = rows.hstack(pl.DataFrame([fuels[flight] for flight in inputs], orient="row"))
        rows = rows.hstack(frame.select(_UNUSED_INPUTS))
        notes = [
            pl.when(pl.col(name).is_not_null()).then(pl.lit(f"{name} not in model"))
            for name in _UNUSED_INPUTS
        ]
        notes.append(
            pl.when(~pl.col("is_covered")).then(pl.lit("cruise outside the performance model's data"))
        )
        return rows.select(
            "distance_km",
            predicted_kg=pl.col("enroute_kg") + pl.col("allowance_kg"),
            log_half_width=_NORMAL_95TH_PERCENTILE
            * _compute_relative_sd(self.aircraft.limits.empty_weight_lb * KG_PER_LB),
            extrapolation=pl.concat_str(notes, separator="; ", ignore_nulls=True),
        )


def _compute_relative_sd(empty_weight_kg: float) -> pl.Expr:
    enroute_fraction = pl.col("enroute_kg") / (pl.col("enroute_kg") + pl.col("allowance_kg"))
    payload_fraction = (
        pl.col("is_payload_assumed") * pl.col("payload_kg") / (pl.col("payload_kg") + empty_weight_kg)
    )
    terms = (
        pl.lit(_FLEET_SD),
        pl.col("model_sd"),
        _ALLOWANCE_SD * (1 - enroute_fraction),
        _DETOUR_SD * pl.col("detour_km") / pl.col("distance_km") * enroute_fraction,
        _WIND_SD * pl.col("is_wind_assumed") * enroute_fraction,
        _PAYLOAD_SD * _FUEL_PER_WEIGHT_EXPONENT * payload_fraction,
    )
    return pl.sum_horizontal(term**2 for term in terms).sqrt()


def load_aircraft_model(name_or_path: str | Path, cost_index: float | None = None) -> AircraftModel:
    """Load an aircraft that has a performance model. `cost_index` is 20 for a 737-800 by default."""
    aircraft = load_aircraft(name_or_path)
    if cost_index is None:
        cost_index = _COST_INDEX_PER_LB * aircraft.limits.max_weight_lb
    check_cost_index(cost_index)
    return AircraftModel(aircraft, load_planning_model(aircraft), cost_index)
