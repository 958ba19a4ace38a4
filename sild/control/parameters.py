"""Declared controller parameters: scalars, vectors and matrices with ranges."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

import orjson

from sild.errors import InputError

type ParameterValue = float | tuple[ParameterValue, ...]

MAX_PARAMETER_ELEMENTS = 256

_INDEXED_NAME = re.compile(r"(\w+)((?:\[\d{1,4}\]){1,2})")


@dataclass(frozen=True, slots=True)
class Parameter:
    """`low` and `high` have the shape of `default`. `is_array` is set if it was declared as a NumPy array."""

    default: ParameterValue
    low: ParameterValue
    high: ParameterValue
    meaning: str
    is_array: bool = False

    def validate_value(self, name: str, value: Any) -> ParameterValue:
        """Return `value` in the declared shape. A scalar is broadcast to every element."""
        try:
            shaped = _broadcast_value(to_parameter_value(value), self.default)
        except TypeError, ValueError, OverflowError:
            raise InputError(f"{name} = {value!r:.60} must be {_describe_shape(self.default)}") from None
        elements = (flatten_value(name, part) for part in (shaped, self.low, self.high))
        for (element_name, number), (_, low), (_, high) in zip(*elements, strict=True):
            if not low <= number <= high:
                raise InputError(f"{element_name} = {number:g} must be from {low:g} to {high:g}")
        return shaped

    def to_attribute(self, value: ParameterValue) -> Any:
        """Return `value` as the controller reads it."""
        if not self.is_array:
            return value
        import numpy as np

        return np.array(value)


def parameter(default: Any, low: Any, high: Any, meaning: str = "") -> Any:
    """Declare a number, vector or matrix that users can change in flight. `self.<name>` is its value.

    `low` and `high` are numbers, or have the shape of `default`.
    """
    value = to_parameter_value(default)
    if sum(1 for _ in flatten_value("", value)) > MAX_PARAMETER_ELEMENTS:
        raise ValueError(f"a parameter has at most {MAX_PARAMETER_ELEMENTS} elements")
    bounds = [_broadcast_value(to_parameter_value(bound), value) for bound in (low, high)]
    declared = Parameter(value, bounds[0], bounds[1], meaning, is_array=getattr(default, "ndim", 0) > 0)
    try:
        declared.validate_value("default", value)
    except InputError:
        raise ValueError(f"the default {default} is outside {low} to {high}") from None
    return declared


def to_parameter_value(value: Any, max_depth: int = 2) -> ParameterValue:
    """Convert a number, or nested lists or an array of numbers, to floats in tuples."""
    if type(value) in (float, int):
        return value  # type: ignore[no-any-return]  # an int stays one, so that it can be a count or an index
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple) and max_depth:
        return tuple(to_parameter_value(element, max_depth - 1) for element in value)
    if isinstance(value, str):
        raise TypeError(f"{value!r:.40} is not a number")
    return float(value)


def flatten_value(name: str, value: ParameterValue) -> Iterator[tuple[str, float]]:
    """Yield each element with its name, such as `gains[1]`."""
    if isinstance(value, tuple):
        for index, element in enumerate(value):
            yield from flatten_value(f"{name}[{index}]", element)
    else:
        yield name, value


def flatten_values(values: Mapping[str, ParameterValue]) -> dict[str, float]:
    """Return every element of `values` by its name."""
    return {key: number for name, value in values.items() for key, number in flatten_value(name, value)}


def replace_elements(
    values: Mapping[str, ParameterValue], elements: Mapping[str, float]
) -> dict[str, ParameterValue]:
    """Return those of `values` that `elements`, named as by `flatten_values`, change. None is validated."""

    def rebuild_value(name: str, value: ParameterValue) -> ParameterValue:
        if isinstance(value, tuple):
            return tuple(rebuild_value(f"{name}[{index}]", part) for index, part in enumerate(value))
        return elements.get(name, value)

    return {name: new for name, value in values.items() if (new := rebuild_value(name, value)) != value}


def list_integer_elements(parameters: Mapping[str, Parameter]) -> list[str]:
    """Return the elements whose default and bounds are all integers, such as a count or an index."""
    return [
        elements[0][0]
        for name, declared in parameters.items()
        for elements in zip(
            *(flatten_value(name, part) for part in (declared.default, declared.low, declared.high)),
            strict=True,
        )
        if all(type(number) is int for _, number in elements)
    ]


def _broadcast_value(value: ParameterValue, template: ParameterValue) -> ParameterValue:
    if not isinstance(template, tuple):
        if isinstance(value, tuple):
            raise ValueError(f"expected a number, not {value}")
        # The declared type is kept, since the command line parses every number as a float.
        return int(value) if type(template) is int and value.is_integer() else float(value)
    elements = value if isinstance(value, tuple) else (value,) * len(template)
    return tuple(_broadcast_value(element, part) for element, part in zip(elements, template, strict=True))


def _describe_shape(template: ParameterValue) -> str:
    if isinstance(template, tuple):
        return f"a list shaped like {orjson.dumps(template).decode():.80}"
    return "a number"


def _replace_element(whole: ParameterValue, indices: list[int], value: Any) -> Any:
    if not indices:
        return value
    if not isinstance(whole, tuple):
        raise IndexError(indices[0])
    elements = list(whole)
    elements[indices[0]] = _replace_element(elements[indices[0]], indices[1:], value)
    return elements


def validate_updates(
    owner: str,
    parameters: Mapping[str, Parameter],
    current: Mapping[str, ParameterValue],
    updates: Mapping[str, Any],
) -> dict[str, ParameterValue]:
    """Return the new value of each updated parameter. A key such as `gains[1]` updates one element."""
    validated: dict[str, ParameterValue] = {}
    for key, value in updates.items():
        match = _INDEXED_NAME.fullmatch(key)
        name = match[1] if match else key
        if name not in parameters:
            raise InputError(
                f"{owner} has no parameter {name!r:.60}; it has {', '.join(parameters) or 'none'}"
            )
        if match:
            indices = [int(index) for index in re.findall(r"\d+", match[2])]
            try:
                value = _replace_element(validated.get(name, current[name]), indices, value)
            except IndexError:
                raise InputError(
                    f"{key} does not exist: {name} is {_describe_shape(current[name])}"
                ) from None
        validated[name] = parameters[name].validate_value(name, value)
    return validated


def parse_parameter_value(text: str) -> ParameterValue:
    """Parse `0.1`, `0.1,0.2`, `[0.1,0.2]` or `[[1,2],[3,4]]`. Raises ValueError for anything else."""
    if "[" in text or "," in text:
        try:
            # JSON has no `.5`, but users type it.
            numbers = re.sub(r"[^][,\s]+", lambda match: repr(float(match[0])), text)
            return to_parameter_value(orjson.loads(numbers if "[" in text else f"[{numbers}]"))
        except TypeError as error:
            raise ValueError(str(error)) from None
    if not isfinite(number := float(text)):
        raise ValueError(f"{text} is not finite")
    return number


def parse_controller_spec(text: str) -> tuple[str, dict[str, ParameterValue]]:
    """Split `pid:kp=0.5:ki=0.1` into the name and the parameter values."""
    parts = text.split(":")
    name = ":".join(part for part in parts if "=" not in part)
    try:
        pairs = [part.split("=") for part in parts if "=" in part]
        return name or text, {key.strip(): parse_parameter_value(value) for key, value in pairs}
    except ValueError:
        raise InputError(
            f"{text!r:.80} is not understood: write it like pid:kp=0.5:ki=0.1, or lqr:gains=[0.1,0.2]"
        ) from None
