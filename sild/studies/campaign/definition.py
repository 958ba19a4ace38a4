"""The schema of a campaign definition file, and the generation of its cases."""

from collections.abc import Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sild.control.envelope import SPEED_MARGIN_KT
from sild.control.fallback import GAIN_RANGES
from sild.errors import InputError, build_validation_error
from sild.files import read_toml, resolve_user_or_shipped
from sild.flight.aircraft import (
    DEFAULT_AIRCRAFT,
    Aircraft,
    StrictModel,
    list_shipped_aircraft,
)
from sild.flight.atmosphere import compute_pressure_ratio
from sild.flight.condition import Condition, FlightCondition, Turbulence
from sild.flight.units import parse_altitude_ft, parse_weight_lb
from sild.flight.weather import Weather, build_uniform_weather, compute_wind_direction_and_speed
from sild.navigation.weather_files import load_weather
from sild.paths import SHIPPED_DIRECTORY, expand_user

SHIPPED_CAMPAIGNS = SHIPPED_DIRECTORY / "config" / "campaigns"
FORMAT = 1
MAX_FLIGHTS = 200_000
MAX_CONDITIONS = 20_000
# A southbound flight over the equator has no Coriolis force. At 45° latitude it changes the fuel flow by
# 0.9% in an 80 kt crosswind, with a sign that depends on the wind's side.
_HEADING_DEG = 180.0
_LATITUDE_DEG = 0.0

_BOUNDS = {
    "altitude_ft": (500.0, 65_000.0),
    "weight_lb": (1.0, 2e6),
    "speed_kt": (20.0, 1000.0),
    "speed_step_kt": (0.0, 50.0),
    "wind_kt": (0.0, 300.0),
    "wind_angle_deg": (0.0, 180.0),
    "isa_deviation_c": (-50.0, 50.0),
    **GAIN_RANGES,
}
_PARSERS = {"altitude_ft": parse_altitude_ft, "weight_lb": parse_weight_lb}
_DECIMALS = {"altitude_ft": 0, "weight_lb": 0, "kp": 5, "ki": 7, "kd": 5}


def _check_range_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the minimum exceeds the maximum; write the range as [minimum, maximum]")
    return bounds


def _expand_single_value(values: list[Any]) -> list[Any]:
    return values * 2 if len(values) == 1 else values


Range = Annotated[
    tuple[float, float], BeforeValidator(_expand_single_value), AfterValidator(_check_range_order)
]
Values = Annotated[list[float], Field(min_length=1)]


class _BoundedModel(StrictModel):
    @field_validator("*", mode="before")
    @classmethod
    def _parse_values(cls, raw_value: Any, field: ValidationInfo) -> list[Any]:
        """Accept a scalar for a list, and a string with a unit for an altitude or a weight."""
        values = list(raw_value) if isinstance(raw_value, list | tuple) else [raw_value]
        parse = _PARSERS.get(field.field_name or "")
        return [parse(value) if parse and isinstance(value, str) else value for value in values]

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        for name, values in self:
            low, high = _BOUNDS[name]
            if not low <= min(values) <= max(values) <= high:
                raise ValueError(f"{name} = {list(values)!r:.80} must be from {low:g} to {high:g}")
        return self


class Ranges(_BoundedModel):
    """The sampled range of each input: [minimum, maximum], or one number."""

    altitude_ft: Range
    weight_lb: Range
    speed_kt: Range
    speed_step_kt: Range = (5.0, 5.0)
    wind_kt: Range = (0.0, 0.0)
    wind_angle_deg: Range = (0.0, 180.0)
    kp: Range = (0.02, 0.3)
    ki: Range = (0.0001, 0.005)
    kd: Range = (0.0, 0.3)
    isa_deviation_c: Range = (0.0, 0.0)


class Grid(_BoundedModel):
    """Axis values whose Cartesian product gives a schedule's flight conditions."""

    altitude_ft: Values
    weight_lb: Values
    wind_kt: Values = Field([0.0])
    wind_angle_deg: Values = Field([0.0])


def expand_grids(grids: list[Grid]) -> list[FlightCondition]:
    """Return the sorted, distinct conditions of `grids`. Zero wind has one wind angle, 0."""
    count = sum(prod(len(values) for _, values in grid) for grid in grids)
    if count > MAX_CONDITIONS:
        raise InputError(f"the schedule would have {count:,} conditions; the limit is {MAX_CONDITIONS:,}")
    conditions = {
        FlightCondition(altitude_ft, weight_lb, wind_kt, wind_angle_deg if wind_kt else 0.0)
        for grid in grids
        for altitude_ft, weight_lb, wind_kt, wind_angle_deg in product(*(values for _, values in grid))
    }
    return sorted(conditions)


def build_campaign_start(condition: FlightCondition, ias_kt: float, **options: Any) -> Condition:
    """Build the initial condition of a campaign flight. `options` are further fields of `Condition`."""
    altitude_ft, weight_lb, wind_kt, wind_angle_deg = condition
    wind_from_deg = (_HEADING_DEG + wind_angle_deg) % 360.0
    return Condition(
        altitude_ft, weight_lb, ias_kt, _HEADING_DEG, wind_from_deg, wind_kt, lat_deg=_LATITUDE_DEG, **options
    )


class Case(NamedTuple):
    """One flight: it is trimmed at `speed_kt - speed_step_kt`, and its speed setpoint is `speed_kt`."""

    case: int
    parameters: dict[str, float]  # by column: kp, ki and kd for the stock PID, or like lqr.scales[0]
    weight_lb: float
    wind_kt: float
    wind_angle_deg: float
    speed_kt: float
    altitude_ft: float
    speed_step_kt: float
    turbulence: Turbulence
    seed: int
    isa_deviation_c: float = 0.0

    def to_row(self) -> dict[str, Any]:
        """Return its cells in a campaign's table."""
        fields = self._asdict()
        return {"case": fields.pop("case"), **fields.pop("parameters"), **fields}

    def build_start(self, fuel_lb: float | None = None) -> Condition:
        """Build this case's initial condition."""
        return build_campaign_start(
            FlightCondition(self.altitude_ft, self.weight_lb, self.wind_kt, self.wind_angle_deg),
            self.speed_kt - self.speed_step_kt,
            turbulence=self.turbulence,
            seed=self.seed,
            fuel_lb=fuel_lb,
            weather=build_uniform_weather(isa_deviation_c=self.isa_deviation_c),
        )


class Definition(StrictModel):
    """The contents of a campaign definition file."""

    format: Literal[1] = 1
    description: str = ""
    aircraft: str = DEFAULT_AIRCRAFT
    flights: int = Field(ge=1, le=MAX_FLIGHTS)
    duration_s: float = Field(100.0, ge=5, le=7200)
    settle_s: float = Field(60.0, ge=0, le=1200)  # on a live simulator, before the speed change
    tick_hz: float = Field(10.0, ge=5, le=1000)  # of the control step on embedded JSBSim
    fuel_lb: PositiveFloat | None = None
    seed: int = Field(0, ge=0, lt=2**31)
    turbulence: dict[Turbulence, PositiveFloat] = Field({"none": 1.0}, min_length=1)  # relative frequencies
    step_directions: list[Literal["up", "down"]] = Field(["up"], min_length=1)
    weather: str | None = None  # a file, from which each flight draws its wind speed and temperature
    ranges: Ranges
    schedule: list[Grid] = Field([])

    @model_validator(mode="after")
    def _check_wind_source(self) -> Self:
        if self.weather and any(self.ranges.wind_kt):
            raise ValueError("weather and ranges.wind_kt both set the wind; remove one")
        return self

    def generate_cases(self, aircraft: Aircraft) -> list[Case]:
        """Sample a Latin hypercube. A gain whose minimum is above zero is sampled log-uniformly."""
        rng = np.random.default_rng(self.seed)

        def sample_strata() -> Any:
            return (rng.permutation(self.flights) + rng.random(self.flights)) / self.flights

        def sample_choices(weights: dict[Any, float]) -> Any:
            cumulative = np.cumsum(list(weights.values()))
            return np.array(list(weights))[np.searchsorted(cumulative, sample_strata() * cumulative[-1])]

        def sample_range(name: str) -> Any:
            low, high = getattr(self.ranges, name)
            fractions = sample_strata()
            is_logarithmic = name in GAIN_RANGES and low > 0
            values = low * (high / low) ** fractions if is_logarithmic else low + (high - low) * fractions
            return values.round(_DECIMALS.get(name, 2))

        # The temperature is drawn last, so that a definition without it keeps its cases.
        samples = {name: sample_range(name) for name, _ in self.ranges if name != "isa_deviation_c"}
        directions = sample_choices(dict.fromkeys(self.step_directions, 1.0))
        samples["speed_step_kt"] *= np.where(directions == "up", 1.0, -1.0)
        samples["speed_kt"] = self._compute_speeds_kt(aircraft, samples, sample_strata())
        samples["turbulence"] = sample_choices(self.turbulence)
        samples["case"] = np.arange(1, self.flights + 1)
        samples["seed"] = rng.integers(2**30, size=self.flights)  # verification uses seeds from 2**30
        samples["isa_deviation_c"] = sample_range("isa_deviation_c")
        gains = np.column_stack([samples[name] for name in GAIN_RANGES]).tolist()
        samples["parameters"] = np.array([dict(zip(GAIN_RANGES, row, strict=True)) for row in gains])
        cases = list(map(Case, *(samples[name].tolist() for name in Case._fields), strict=True))
        if (weather := load_weather(self.weather)) is None:
            return cases
        fractions = sample_strata()
        return [
            _add_weather(case, weather, fraction) for case, fraction in zip(cases, fractions, strict=True)
        ]

    def dump_settings(self) -> dict[str, Any]:
        """Omit the unused weather settings, so that a campaign from before them can be resumed."""
        settings = self.model_dump(exclude=None if self.weather else {"weather"})
        if not any(self.ranges.isa_deviation_c):
            del settings["ranges"]["isa_deviation_c"]
        return settings

    def _compute_speeds_kt(self, aircraft: Aircraft, samples: dict[str, Any], fractions: Any) -> Any:
        """Map `fractions` onto the part of `ranges.speed_kt` that is within the aircraft's limits.

        Where that part is empty, the whole range is used and the case is infeasible.
        """
        limits = aircraft.limits
        step_kt = samples["speed_step_kt"]
        range_min_kt, range_max_kt = self.ranges.speed_kt
        min_ias_kt = np.array([limits.min_ias_kt(weight_lb) for weight_lb in samples["weight_lb"]])
        max_ias_kt = np.array(
            [limits.max_ias_kt(compute_pressure_ratio(altitude_ft)) for altitude_ft in samples["altitude_ft"]]
        )
        low_kt = np.maximum(min_ias_kt + SPEED_MARGIN_KT + step_kt.clip(min=0) + 0.01, range_min_kt)
        high_kt = np.minimum(max_ias_kt - SPEED_MARGIN_KT + step_kt.clip(max=0) - 0.01, range_max_kt)
        feasible_kt = low_kt + (high_kt - low_kt) * fractions
        infeasible_kt = range_min_kt + (range_max_kt - range_min_kt) * fractions
        return np.where(low_kt <= high_kt, feasible_kt, infeasible_kt).round(2)


def _add_weather(case: Case, weather: Weather, fraction: float) -> Case:
    """Sample `weather` at the case's altitude, and at the position and time `fraction` through its points."""
    point = weather.points[int(fraction * len(weather.points))]
    *wind_kt, deviation_c = weather.sample(point.lat_deg, point.lon_deg, case.altitude_ft, point.time_s)
    return case._replace(
        wind_kt=round(compute_wind_direction_and_speed(*wind_kt)[1], 2),
        isa_deviation_c=round(case.isa_deviation_c + deviation_c, 2),
    )


def list_shipped_definitions() -> list[str]:
    """Return the names of the definitions in config/campaigns."""
    return sorted(path.stem for path in SHIPPED_CAMPAIGNS.glob("*.toml"))


def select_definition(spec: str | None, controllers: Sequence[str] | None) -> str:
    """Return `spec`, or the default definition for tuning `controllers`."""
    if not (spec or controllers):
        raise InputError(
            f"name a campaign ({', '.join(list_shipped_definitions())} or a file), or add --controller"
        )
    return spec or "controller"


def load_definition(name_or_path: str | Path) -> Definition:
    """Load and validate a definition. Its `aircraft` and `weather` paths are relative to its directory."""
    path = resolve_user_or_shipped(name_or_path, SHIPPED_CAMPAIGNS, ".toml")
    if not path.exists():
        raise InputError(
            f"campaign {str(name_or_path)!r:.200} is unknown: "
            f"use {', '.join(list_shipped_definitions())} or a file"
        )
    fields = read_toml(path, "campaign")
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise InputError(
            f"campaign {path} has format {version}, and this sild reads up to {FORMAT}; upgrade sild"
        )
    if isinstance(aircraft := fields.get("aircraft"), str) and aircraft not in list_shipped_aircraft():
        aircraft_path = path.parent / expand_user(aircraft)
        fields["aircraft"] = str(aircraft_path.resolve()) if aircraft_path.exists() else aircraft
    if isinstance(weather := fields.get("weather"), str):
        fields["weather"] = str((path.parent / expand_user(weather)).resolve())
    try:
        definition = Definition.model_validate(fields)
    except ValidationError as error:
        raise build_validation_error(f"campaign {path}", error) from None
    expand_grids(definition.schedule)  # enforces MAX_CONDITIONS before any flight
    return definition
