"""The parameters that are tuned, their ranges, and the cases that sample them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import ceil, floor
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from sild.control.parameters import (
    flatten_values,
    list_integer_elements,
    parse_controller_spec,
    parse_parameter_value,
)
from sild.control.registry import get_unique_name
from sild.control.schedule_table import split_column
from sild.errors import InputError
from sild.flight.aircraft import Aircraft, StrictModel
from sild.studies.campaign.controller_set import ControllerSet, load_controller_set
from sild.studies.campaign.definition import Case, Definition
from sild.studies.campaign.maneuver import list_measures
from sild.studies.campaign.trace_metrics import Array

GROUP_SIZE = 6  # flights that share a condition and gusts, so that only their parameters differ
_MIN_FLIGHTS_PER_PARAMETER = 8
_MIN_FLIGHTS = 4 * GROUP_SIZE
_RANGE_FACTOR = 3.0
_ZERO_RANGE_FRACTION = 0.05  # of the declared range, on each side of an untuned value of 0
_MIN_SAMPLE_RADIUS = 0.3
_SIGNIFICANT_DIGITS = 4

type Bounds = tuple[float, float]


class ParameterRange(StrictModel):
    """One element of a parameter. Its scale is logarithmic unless it reaches zero."""

    untuned: float
    low: float
    high: float
    is_integer: bool = False

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.low > self.high:
            raise ValueError("low exceeds high")
        return self

    @property
    def is_logarithmic(self) -> bool:
        return self.low * self.high > 0 and self.low * self.untuned > 0

    def encode_values(self, values: Any) -> Any:
        """Map `low` to 0 and `high` to 1."""
        if self.is_logarithmic:
            return np.log(values / self.low) / np.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def decode_fractions(self, fractions: Any) -> Any:
        """The inverse of `encode_values`, rounded for an integer."""
        if self.is_logarithmic:
            values = self.low * (self.high / self.low) ** fractions
        else:
            values = self.low + (self.high - self.low) * fractions
        return np.round(values) if self.is_integer else values

    def round_value(self, value: float) -> float:
        """Round for a file that people read, without leaving the range."""
        rounded = round(value) if self.is_integer else float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
        return float(min(max(rounded, self.low), self.high))


class ParameterSpace(StrictModel):
    """Keys are a schedule's columns. `held` has the values in the controllers' specs that are not tuned."""

    controllers: ControllerSet
    ranges: dict[str, ParameterRange] = Field(min_length=1)
    held: dict[str, float]
    measures: list[str]

    @property
    def untuned_values(self) -> dict[str, float]:
        return {name: bounds.untuned for name, bounds in self.ranges.items()}

    def get_untuned_position(self) -> Array:
        """Return the position in the unit cube that is nearest to the untuned values."""
        ranges = self.ranges.values()
        fractions = [
            bounds.encode_values(bounds.untuned) if bounds.low < bounds.high else 0 for bounds in ranges
        ]
        return np.array(fractions, float).clip(0.0, 1.0)

    def encode_values(self, values: Mapping[str, Any]) -> Array:
        """Return positions in the unit cube, with a last axis for the parameters."""
        return np.stack([bounds.encode_values(values[name]) for name, bounds in self.ranges.items()], axis=-1)

    def decode_positions(self, positions: Array) -> dict[str, Any]:
        """The inverse of `encode_values`."""
        return {
            name: bounds.decode_fractions(positions[..., axis])
            for axis, (name, bounds) in enumerate(self.ranges.items())
        }

    def round_position(self, position: Array) -> dict[str, float]:
        """Return the values of one position, as a file has them."""
        return {
            name: self.ranges[name].round_value(value)
            for name, value in self.decode_positions(position).items()
        }

    def generate_cases(self, definition: Definition, aircraft: Aircraft) -> list[Case]:
        """Fly each of the definition's conditions untuned, and then at points of a Latin hypercube.

        Half of the points are drawn toward the untuned values, so that some fly even if most of the range is
        unstable. Calm air becomes light turbulence: with no disturbance, high gains seem to be free.
        """
        count = definition.flights
        if count < (min_count := max(_MIN_FLIGHTS, _MIN_FLIGHTS_PER_PARAMETER * len(self.ranges))):
            raise InputError(
                f"tuning {len(self.ranges)} parameters takes at least {min_count} flights, and "
                f"the campaign has {count}; raise `flights` in a definition, or select fewer with --parameter"
            )
        groups = definition.model_copy(update={"flights": ceil(count / GROUP_SIZE)}).generate_cases(aircraft)
        rng = np.random.default_rng([definition.seed, 1])
        strata = np.column_stack([rng.permutation(count) for _ in self.ranges])
        positions = (strata + rng.random(strata.shape)) / count
        center = self.get_untuned_position()
        radii = np.where(rng.random(count) < 0.5, 1.0, rng.uniform(_MIN_SAMPLE_RADIUS, 1.0, count))
        positions = center + radii[:, None] * (positions - center)
        cases = []
        for index, position in enumerate(positions):
            case = groups[index // GROUP_SIZE]
            values = self.round_position(position) if index % GROUP_SIZE else self.untuned_values
            turbulence = "light" if case.turbulence == "none" else case.turbulence
            cases.append(case._replace(case=index + 1, parameters=values, turbulence=turbulence))
        return cases

    def narrow_ranges(self, selections: Sequence[str]) -> ParameterSpace:
        """Hold the parameters that `selections` does not name at their untuned values. None selects all."""
        if not selections:
            return self
        flown = {name: (bounds.low, bounds.high) for name, bounds in self.ranges.items()}
        selected = _select_columns(selections, flown, "the campaign's range")
        ranges = {}
        for name, bounds in self.ranges.items():
            low, high = (selected[name] or flown[name]) if name in selected else (bounds.untuned,) * 2
            ranges[name] = bounds.model_copy(update={"low": low, "high": high})
        return self.model_copy(update={"ranges": ranges})


def _parse_bounds(selection: str) -> Bounds | None:
    if not (text := selection.partition("=")[2]):
        return None
    try:
        match parse_parameter_value(text):
            case (float(low), float(high)) if low < high:
                return low, high
    except ValueError:
        pass
    raise InputError(f"parameter {selection!r:.80} is not understood: write it like gain, or gain=0.02,0.3")


def _matches_key(column: str, key: str) -> bool:
    return any(f"{name}[".startswith(f"{key}[") for name in (column, split_column(column)[1]))


def _select_columns(
    selections: Iterable[str], limits: Mapping[str, Bounds], limit_name: str
) -> dict[str, Bounds | None]:
    """Expand `scales`, `scales[0]` or `lqr.scales=1,5` into columns, each with its bounds if it has any."""
    selected: dict[str, Bounds | None] = {}
    for selection in selections:
        key, bounds = selection.partition("=")[0].strip(), _parse_bounds(selection)
        if not (columns := [column for column in limits if _matches_key(column, key)]):
            raise InputError(f"there is no parameter {key!r:.60} to tune; use {', '.join(limits):.300}")
        for column in columns:
            low, high = limits[column]
            if bounds and not low <= bounds[0] < bounds[1] <= high:
                raise InputError(f"parameter {selection:.80} is outside {limit_name}, {low:g} to {high:g}")
            selected[column] = bounds or selected.get(column)
    return selected


def _choose_bounds(column: str, untuned: Mapping[str, float], limits: Bounds, is_integer: bool) -> Bounds:
    """A zero has no scale of its own, so it takes that of its declared range or of the other elements."""
    if value := untuned[column]:
        low, high = sorted((value / _RANGE_FACTOR, value * _RANGE_FACTOR))
    else:
        name = column.partition("[")[0]
        sizes = [abs(other) for key, other in untuned.items() if other and key.startswith(f"{name}[")]
        high = min(_ZERO_RANGE_FRACTION * (limits[1] - limits[0]), min(sizes, default=1.0))
        low = -high
    if is_integer:
        low, high = floor(low), ceil(high)
    return max(low, limits[0]), min(high, limits[1])


def _list_declarations(controllers: ControllerSet) -> tuple[dict[str, Bounds], Collection[str]]:
    """Return the declared bounds of each column, and the columns that are integers."""
    limits: dict[str, Bounds] = {}
    integer_columns = set()
    for info in controllers.load_controllers():
        lows = flatten_values({name: declared.low for name, declared in info.parameters.items()})
        highs = flatten_values({name: declared.high for name, declared in info.parameters.items()})
        limits |= {
            f"{get_unique_name(info)}.{name}": (lows[name], highs[name])
            for name in lows
            if lows[name] < highs[name]
        }
        integer_columns |= {
            f"{get_unique_name(info)}.{name}" for name in list_integer_elements(info.parameters)
        }
    return limits, integer_columns


def build_parameter_space(
    aircraft: Aircraft, specs: Sequence[str], plugins: Iterable[Path | str], selections: Sequence[str]
) -> ParameterSpace | None:
    """Return None if there are no `specs`. With no `selections`, every parameter but `rate_hz` is tuned."""
    controllers = load_controller_set(specs, plugins)
    if not specs:
        if selections:
            raise InputError("--parameter needs --controller; a definition's [ranges] has kp, ki and kd")
        return None
    untuned = controllers.get_untuned_values(aircraft)
    limits, integer_columns = _list_declarations(controllers)
    selected = _select_columns(selections, limits, "its declared range") or dict.fromkeys(
        column for column in limits if not _matches_key(column, "rate_hz")
    )
    if not selected:
        raise InputError(f"{' and '.join(controllers.names)} has nothing to tune; declare a `parameter`")
    ranges = {}
    for column in filter(selected.__contains__, limits):
        is_integer = column in integer_columns and all(bound.is_integer() for bound in selected[column] or ())
        is_integer &= untuned[column].is_integer()
        low, high = selected[column] or _choose_bounds(column, untuned, limits[column], is_integer)
        ranges[column] = ParameterRange(untuned=untuned[column], low=low, high=high, is_integer=is_integer)
    spec_keys = [f"{name}.{key}" for name, values in map(parse_controller_spec, specs) for key in values]
    held = {
        column: value
        for column, value in untuned.items()
        if column not in ranges and any(_matches_key(column, key) for key in spec_keys)
    }
    measures = list_measures(controllers.load_controllers())
    return ParameterSpace(controllers=controllers, ranges=ranges, held=held, measures=measures)
