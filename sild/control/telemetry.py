"""Reading a controller's attributes as numbers, for recordings and for `sild ctl controllers`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sild.control.parameters import MAX_PARAMETER_ELEMENTS, ParameterValue, flatten_value, to_parameter_value

_MAX_STATE_ELEMENTS = 256


def flatten_telemetry(attributes: Mapping[str, Any]) -> dict[str, float]:
    """Return each element by its name, such as `x[0]`. An attribute that is None is left out."""
    telemetry: dict[str, float] = {}
    for attribute, value in attributes.items():
        if type(value) is float:
            telemetry[attribute] = value
        elif value is not None:
            try:
                elements = dict(flatten_value(attribute, to_parameter_value(value)))
            except TypeError:
                raise TypeError(
                    f"telemetry {attribute} = {value!r:.40} is not a number or a vector"
                ) from None
            if len(elements) > MAX_PARAMETER_ELEMENTS:
                raise ValueError(f"telemetry {attribute} has more than {MAX_PARAMETER_ELEMENTS} elements")
            telemetry |= {name: float(number) for name, number in elements.items()}
    return telemetry


def describe_attributes(attributes: Mapping[str, Any]) -> dict[str, ParameterValue]:
    """Return the numeric ones. Only built-in and NumPy types are read, so no plugin code runs."""
    numeric: dict[str, ParameterValue] = {}
    for name, value in attributes.items():
        is_numpy = type(value).__module__ == "numpy" and getattr(value, "size", None) in range(
            _MAX_STATE_ELEMENTS
        )
        if is_numpy or type(value) in (float, int, bool):
            with suppress(TypeError, ValueError, OverflowError):
                numeric[name] = float(value) if type(value) is int else to_parameter_value(value)
        elif (
            type(value) in (list, tuple)
            and len(value) < _MAX_STATE_ELEMENTS
            and all(type(element) is float for element in value)
        ):
            numeric[name] = tuple(value)
    return numeric
