"""Setting one controller's parameters from its table in a schedule."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from types import CodeType

from sild.control.cascade import Cascade
from sild.control.controller import Plugin
from sild.control.host import ControllerHost
from sild.control.parameters import flatten_values, list_integer_elements, replace_elements
from sild.control.registry import get_unique_name
from sild.control.schedule import Schedule
from sild.flight.condition import FlightCondition

_RESTART_CHANGE_FRACTION = 0.1


def _iter_code_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_names(constant)


def _find_reachable_names(plugin_class: type[Plugin], *methods: str) -> set[str]:
    """Return the attribute names in the code of `methods`, and of the methods and properties they use."""
    names, pending = set(methods), list(methods)
    while pending:
        name = pending.pop()
        for member in (vars(base)[name] for base in plugin_class.__mro__ if name in vars(base)):
            function = member.fget if isinstance(member, property) else member
            if inspect.isfunction(function):
                new_names = set(_iter_code_names(inspect.unwrap(function).__code__)) - names
                names |= new_names
                pending += new_names
    return names


def find_reset_parameters(plugin_class: type[Plugin]) -> set[str]:
    """Return the attributes that `reset` uses and `step` does not. Changing one requires a restart."""
    return _find_reachable_names(plugin_class, "reset") - _find_reachable_names(plugin_class, "step")


def _set_elements(host: ControllerHost, elements: Mapping[str, float]) -> None:
    if changed_values := replace_elements(host.values, elements):
        host.update_values(host.validate_values(changed_values))


class ScheduledController:
    """A controller in use and its table. The constructor raises InputError if they do not fit."""

    def __init__(
        self, schedule: Schedule, host: ControllerHost, previous: ScheduledController | None = None
    ) -> None:
        self.info = info = host.info
        schedule.check_controller(info)
        self._table = table = schedule.controllers[get_unique_name(info)]
        self._integer_columns = table.integer_columns.intersection(list_integer_elements(info.parameters))
        self._reset_parameters = find_reset_parameters(info.plugin_class) & info.parameters.keys()
        # The values that its last `reset` read.
        self._reset_values: dict[str, float] = (
            previous._reset_values if previous else self._get_reset_values(host)
        )
        self._restart_fraction = 0.0  # a new schedule takes effect exactly

    def _get_reset_values(self, host: ControllerHost) -> dict[str, float]:
        return flatten_values({name: host.values[name] for name in self._reset_parameters})

    def look_up(self, condition: FlightCondition) -> dict[str, float]:
        """Return the value of each element that the table has."""
        values = self._table.look_up(condition)
        for name, (low, high) in self._table.value_ranges.items():
            values[name] = min(max(values[name], low), high)  # rounding must not exceed a declared bound
        return values | {name: round(values[name]) for name in self._integer_columns}

    def apply_values(
        self, cascade: Cascade, host: ControllerHost, condition: FlightCondition, manual: Collection[str]
    ) -> None:
        """Set the values at `condition`, except the elements in `manual`."""
        values = self.look_up(condition)
        _set_elements(host, {name: value for name, value in values.items() if name not in manual})
        self._restart_if_changed(cascade, host, self._restart_fraction, manual)
        self._restart_fraction = _RESTART_CHANGE_FRACTION

    def restore_defaults(
        self,
        cascade: Cascade,
        host: ControllerHost,
        kept: Collection[str],
        successor: ScheduledController | None,
    ) -> None:
        """Give the table's columns their defaults, except those in `kept`."""
        defaults = flatten_values(host.default_values)
        _set_elements(host, {name: defaults[name] for name in self._table.columns if name not in kept})
        if successor is None:
            self._restart_if_changed(cascade, host, 0.0, kept)

    def _restart_if_changed(
        self, cascade: Cascade, host: ControllerHost, fraction: float, ignored: Collection[str]
    ) -> None:
        """Restart it if a parameter that only `reset` reads has changed by more than `fraction`."""
        values = self._get_reset_values(host)
        if host.instance is not None or host.info.slot in cascade.setups.pending:
            if all(
                name in ignored
                or abs(values[name] - value) <= fraction * max(abs(value), self._get_span(name))
                for name, value in self._reset_values.items()
            ):
                return
            cascade.replace_controller(host.clone_unstarted(), displaces=False)
        self._reset_values = values

    def _get_span(self, name: str) -> float:
        """A column that crosses zero has no scale of its own there, so its span is used."""
        low, high = self._table.value_ranges.get(name, (0.0, 0.0))
        return high - low if low <= 0 <= high else 0.0
