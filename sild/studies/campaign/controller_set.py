"""The controllers that a campaign or a verification flies."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from sild.control.controller_info import ControllerInfo
from sild.control.fallback import GAIN_RANGES
from sild.control.host_factory import create_host
from sild.control.parameters import flatten_values, parse_controller_spec
from sild.control.registry import ControllerRegistry, get_unique_name
from sild.control.schedule_table import group_by_controller
from sild.errors import InputError
from sild.flight.aircraft import Aircraft, StrictModel
from sild.runtime.control_loop import ControlLoop
from sild.runtime.requests import SetParameters, build_use_request
from sild.runtime.start import build_initial_requests


@lru_cache(8)
def _load_cached_registry(directories: tuple[str, ...], digest: str) -> ControllerRegistry:
    """Load the plugins once in a process. `digest` is part of the key, so that an edit is not missed."""
    return ControllerRegistry(map(Path, directories))


class ControllerSet(StrictModel):
    """It names its code by path, so that each worker loads its own copy. With no `specs` it is the stock PID.

    Values are keyed by a schedule's columns: `lqr.scales[0]`, or `kp`, `ki` and `kd` for the speed law.
    """

    specs: tuple[str, ...] = ()  # like `lqr:scales[0]=2`; the values are its untuned ones
    plugins: tuple[str, ...] = ()
    digest: str = ""  # of the controllers' source files

    @property
    def names(self) -> list[str]:
        return [parse_controller_spec(spec)[0] for spec in self.specs]

    def load_registry(self) -> ControllerRegistry:
        """Return the shipped controllers and those of `plugins`."""
        return _load_cached_registry(self.plugins, self.digest)

    def load_controllers(self) -> list[ControllerInfo]:
        """Return the controller or law of each of `specs`."""
        return list(map(self.load_registry().find_controller, self.names))

    def get_untuned_values(self, aircraft: Aircraft) -> dict[str, float]:
        """Return every element of every parameter: the spec's value, the profile's, or the default."""
        columns: dict[str, float] = {}
        for info, spec in zip(self.load_controllers(), self.specs, strict=True):
            host = create_host(info, aircraft.loops)
            if getattr(info.plugin_class, "uses_schedule", False):
                host.update_values({name: getattr(aircraft.loops, f"speed_{name}") for name in GAIN_RANGES})
            values = host.values | host.validate_values(parse_controller_spec(spec)[1])
            columns |= {
                f"{get_unique_name(info)}.{name}": value for name, value in flatten_values(values).items()
            }
        return columns

    def apply_values(self, loop: ControlLoop, values: Mapping[str, float]) -> None:
        """Select the controllers, and set those of `values` whose controller is in use."""
        if gains := {name: values[name] for name in GAIN_RANGES if name in values}:
            loop.apply_request(SetParameters("speed", gains))
        for info, spec in zip(self.load_controllers(), self.specs, strict=True):
            loop.apply_request(build_use_request(info, parse_controller_spec(spec)[1]))
        named = group_by_controller({name: value for name, value in values.items() if name not in gains})
        for slot, host in loop.autopilot.cascade.selection.hosts_by_slot.items():
            if get_unique_name(host.info) in named:
                loop.apply_request(SetParameters(slot, named[get_unique_name(host.info)]))


STOCK_CONTROLLERS = ControllerSet()


def load_controller_set(specs: Sequence[str], plugins: Iterable[Path | str]) -> ControllerSet:
    """Raise InputError for an unknown controller, an invalid value, or two that share an output."""
    directories = tuple(str(Path(directory).resolve()) for directory in plugins)
    if not specs:
        if directories:
            raise InputError("plugins are given, and no controller; name the one to tune with --controller")
        return STOCK_CONTROLLERS
    registry = ControllerRegistry(map(Path, directories))
    try:
        build_initial_requests(registry, None, controllers=specs)
    except InputError as error:
        is_unknown = not {parse_controller_spec(spec)[0] for spec in specs} <= {
            name for _, name in registry.controllers
        }
        if is_unknown and not directories:
            raise InputError(f"{error}, or give its directory with --plugins") from None
        raise
    controllers = ControllerSet(specs=tuple(specs), plugins=directories)
    infos = list(map(registry.find_controller, controllers.names))
    for name, info in zip(controllers.names, infos, strict=True):
        if controllers.names.count(name) > 1:
            raise InputError(f"controller {name!r} is named twice; name each once")
        if name != get_unique_name(info):
            raise InputError(f"write controller {name!r} as {get_unique_name(info)!r}")
    sources = [(info.source.text, sorted(info.source.helpers.items())) for info in infos if info.source]
    return controllers.model_copy(update={"digest": sha256(repr(sources).encode()).hexdigest()[:12]})
