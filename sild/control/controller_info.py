"""A validated controller or law class, with its declarations and its origin."""

import inspect
import re
from dataclasses import dataclass
from math import inf
from pathlib import Path
from types import ModuleType
from typing import Any

from sild.control.controller import Controller, Plugin
from sild.control.fallback import GAIN_RANGES
from sild.control.law import LAW_AXES, HeadingLaw, Law, LawAxis, SpeedLaw
from sild.control.parameters import Parameter, ParameterValue
from sild.control.plugin_source import PluginPackage, PluginSource
from sild.control.signals import SIGNAL_AXES
from sild.flight.axes import Axes

PLUGIN_BASES = (Controller, SpeedLaw, HeadingLaw)
MAX_TELEMETRY_ATTRIBUTES = 64

_RESERVED_NAMES = (*LAW_AXES, "auto")  # arguments of `sild ctl gains`


@dataclass(frozen=True, slots=True)
class ControllerInfo:
    """`package` precedes `plugin_class`, so that unpickling can import the class."""

    package: PluginPackage | None  # None unless it was loaded from a file
    plugin_class: type[Plugin]
    origin: str
    is_shipped: bool
    parameters: dict[str, Parameter]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    program: tuple[str, ...] = ()
    is_isolated: bool = False

    @classmethod
    def from_class(
        cls,
        plugin_class: type[Plugin],
        origin: str = "built in",
        package: PluginPackage | None = None,
        is_shipped: bool = False,
    ) -> ControllerInfo:
        """Raises ValueError, naming the declaration that is wrong."""
        _check_name(plugin_class)
        _check_telemetry(plugin_class)
        _check_rate(plugin_class)
        parameters = dict(inspect.getmembers(plugin_class, lambda member: isinstance(member, Parameter)))
        if getattr(plugin_class, "uses_schedule", False) and not parameters.keys() >= GAIN_RANGES.keys():
            raise ValueError(f"{plugin_class.__name__} uses the schedule, so it must declare kp, ki and kd")
        signals, isolation = _get_signals(plugin_class), _get_isolation(plugin_class)
        return cls(package, plugin_class, origin, is_shipped, parameters, *signals, *isolation)

    @property
    def name(self) -> str:
        return self.plugin_class.name

    @property
    def law_axis(self) -> LawAxis | None:
        """None for a Controller."""
        return self.plugin_class.axis if issubclass(self.plugin_class, Law) else None

    @property
    def slot(self) -> str:
        """What requests call it by while it is in use: a law's axis, or a controller's name."""
        return self.law_axis or self.name

    @property
    def label(self) -> str:
        return f"{'law' if self.law_axis else 'controller'} {self.name!r}"

    @property
    def required_axes(self) -> Axes:
        """It runs only while all of these are engaged. A speed law's climb is optional."""
        return frozenset(SIGNAL_AXES[signal] for signal in self.outputs[: 1 if self.law_axis else None])

    @property
    def source(self) -> PluginSource | None:
        return self.package.source if self.package else None

    @property
    def directory(self) -> Path | None:
        """That of its plugin file, which is the working directory of its `program`."""
        return Path(self.origin).parent if self.package else None

    @property
    def default_values(self) -> dict[str, ParameterValue]:
        return {name: declared.default for name, declared in self.parameters.items()}

    def displaces_controller(self, other: ControllerInfo) -> bool:
        """Whether selecting this one deselects `other`. A law stays selected beneath a controller."""
        outputs = {"speed": ("throttle",), "heading": ("heading_deg", *self.outputs), None: self.outputs}
        return not other.law_axis and not set(other.outputs).isdisjoint(outputs[self.law_axis])

    def describe(self) -> dict[str, Any]:
        """Return its entry in the reply to `laws`."""
        fields = ("default", "low", "high", "meaning")
        return {
            "summary": (inspect.getdoc(self.plugin_class) or "").partition("\n")[0],
            "origin": self.origin,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "parameters": {
                name: {field: getattr(declared, field) for field in fields}
                for name, declared in self.parameters.items()
            },
        }


def _check_name(plugin_class: type[Plugin]) -> None:
    name = getattr(plugin_class, "name", "")
    if not re.fullmatch(r"[^\x00-\x1f,]{1,64}", name):
        raise ValueError(f"{plugin_class.__name__}.name must be 1 to 64 characters with no comma")
    if issubclass(plugin_class, Controller) and (name in _RESERVED_NAMES or "=" in name):
        raise ValueError(f"{plugin_class.__name__}.name cannot contain = or be {', '.join(_RESERVED_NAMES)}")


def _get_declared_names(plugin_class: type[Plugin], attribute: str) -> tuple[str, ...]:
    names = getattr(plugin_class, attribute, None)
    if not isinstance(names, tuple | list) or not all(isinstance(name, str) for name in names):
        raise ValueError(
            f'{plugin_class.__name__}.{attribute} = {names!r:.60} must be a tuple of names: ("elevator",)'
        )
    return tuple(dict.fromkeys(names))


def _check_telemetry(plugin_class: type[Plugin]) -> None:
    names = _get_declared_names(plugin_class, "telemetry")
    if len(names) > MAX_TELEMETRY_ATTRIBUTES or not all(name.isidentifier() for name in names):
        raise ValueError(
            f"{plugin_class.__name__}.telemetry must name up to {MAX_TELEMETRY_ATTRIBUTES} attributes"
        )


def _is_positive_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < inf


def _check_rate(plugin_class: type[Plugin]) -> None:
    rate_hz: Any = plugin_class.rate_hz
    lowest_hz = rate_hz.low if isinstance(rate_hz, Parameter) else rate_hz
    if rate_hz is not None and not _is_positive_number(lowest_hz):
        raise ValueError(f"{plugin_class.__name__}.rate_hz must be a number above 0, not {lowest_hz!r:.40}")


def _get_isolation(plugin_class: type[Plugin]) -> tuple[tuple[str, ...], bool]:
    """Return its `program`, and whether it runs in a child process."""
    class_name, deadline_s = plugin_class.__name__, plugin_class.deadline_s
    program: Any = getattr(plugin_class, "program", ())
    if not isinstance(program, tuple | list) or not all(isinstance(word, str | Path) for word in program):
        raise ValueError(f'{class_name}.program = {program!r:.60} must be a tuple of arguments: ("./a.out",)')
    if program and not issubclass(plugin_class, Controller):
        raise ValueError(f"{class_name} has a program, so it must be a Controller, not a law")
    if not isinstance(plugin_class.isolated, bool):
        raise ValueError(f"{class_name}.isolated = {plugin_class.isolated!r:.40} must be True or False")
    is_isolated = plugin_class.isolated or bool(program)
    if is_isolated and not _is_positive_number(deadline_s):
        raise ValueError(f"{class_name}.deadline_s must be a number above 0, not {deadline_s!r:.40}")
    if is_isolated and not program and plugin_class.__module__ == "__main__":
        raise ValueError(f"{class_name} is isolated, so define it in a plugin file or an importable module")
    return tuple(map(str, program)), is_isolated


def _get_signals(plugin_class: type[Plugin]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if issubclass(plugin_class, SpeedLaw):
        climb = ("vertical_speed_fpm",) if plugin_class.commands_climb else ()
        return ("speed_kt", "altitude_ft"), ("throttle", *climb)
    if issubclass(plugin_class, HeadingLaw):
        return ("heading_deg",), ("bank_deg" if plugin_class.commands_bank else "heading_deg",)
    inputs = _get_declared_names(plugin_class, "inputs")
    outputs = _get_declared_names(plugin_class, "outputs")
    if not outputs:
        raise ValueError(f"{plugin_class.__name__}.outputs must name at least one signal")
    for signal in (*inputs, *outputs):
        if signal not in SIGNAL_AXES:
            raise ValueError(
                f"{plugin_class.__name__} declares {signal!r:.40}, which is not a signal; use "
                f"{', '.join(SIGNAL_AXES)}. Fields of `state` need no declaration"
            )
    return inputs, outputs


def find_controllers(
    module: ModuleType, origin: str, package: PluginPackage | None = None, is_shipped: bool = False
) -> list[ControllerInfo]:
    """Return the controllers and laws that `module` defines. A class with no `name` of its own is a base."""
    return [
        ControllerInfo.from_class(member, origin, package, is_shipped)
        for member in list(vars(module).values())
        if isinstance(member, type)
        and issubclass(member, PLUGIN_BASES)
        and member.__module__ == module.__name__
        and "name" in vars(member)
    ]
