"""The controllers that the user has selected, over the shipped ones that run by default."""

from collections.abc import Callable, Mapping
from typing import Any

from sild.control.controller_info import ControllerInfo
from sild.control.fallback import HeadingHold, ThrottlePID
from sild.control.host import ControllerHost
from sild.control.host_factory import create_host
from sild.control.registry import load_shipped_controllers
from sild.errors import InputError
from sild.flight.aircraft import Loops

DEFAULT_CONTROLLERS = (
    "altitude-hold",
    "vertical-speed-hold",
    "pitch-hold",
    "heading-hold",
    "roll-hold",
    "yaw-damper",
)

_FALLBACK_LAWS = [ControllerInfo.from_class(law, is_shipped=True) for law in (ThrottlePID, HeadingHold)]


class ControllerSelection:
    """Both mappings are keyed by slot: a law's axis, or a controller's name."""

    def __init__(self, loops: Loops) -> None:
        self._loops = loops
        self.create_host: Callable[[ControllerInfo, Loops], ControllerHost] = (
            create_host  # replay has its own
        )
        shipped = load_shipped_controllers()
        infos = [*_FALLBACK_LAWS, *(shipped[None, name] for name in DEFAULT_CONTROLLERS)]
        self.defaults = {info.slot: create_host(info, loops) for info in infos}
        self.selected: dict[str, ControllerHost] = {}
        self.reset_fallback_gains()

    def reset_fallback_gains(self) -> None:
        """Give the fallback speed law the profile's gains, ready to take over within a step."""
        loops = self._loops
        self.defaults["speed"].update_values(
            {"kp": loops.speed_kp, "ki": loops.speed_ki, "kd": loops.speed_kd}
        )

    def get_host(self, slot: str) -> ControllerHost:
        """Return the law of an axis, or the controller of a name."""
        if host := self.selected.get(slot) or self.defaults.get(slot):
            return host
        slots = ", ".join({**self.defaults, **self.selected})
        raise InputError(f"{slot!r:.80} is not in use; select it first, or name one of {slots}")

    @property
    def hosts_by_slot(self) -> dict[str, ControllerHost]:
        """The host that `get_host` returns for each slot."""
        return self.defaults | self.selected

    def list_hosts(self) -> list[ControllerHost]:
        """Return all hosts in rising priority: the defaults, the laws, then the user's controllers."""
        selected = sorted(self.selected.values(), key=lambda host: host.info.law_axis is None)
        return [*self.defaults.values(), *selected]

    def build_host(self, info: ControllerInfo, values: Mapping[str, Any]) -> ControllerHost:
        """A new version of a controller in use keeps the parameters that were set and still fit."""
        host = self.create_host(info, self._loops)
        current = self.selected.get(info.slot) or self.defaults.get(info.slot)
        if current and current.info.name == info.name:
            for name, value in current.values.items():
                if value != current.default_values[name]:
                    try:
                        host.update_values(host.validate_values({name: value}))
                    except InputError:
                        continue
        host.update_values(host.validate_values(values))
        return host

    def select_host(self, host: ControllerHost, displaces: bool = True) -> None:
        """With `displaces`, the user's controllers that share an output with `host` are deselected."""
        info = host.info
        if displaces:
            self.selected = {
                slot: other
                for slot, other in self.selected.items()
                if not info.displaces_controller(other.info)
            }
        if info.is_shipped and info.slot in DEFAULT_CONTROLLERS:
            self.defaults[info.slot] = host
            self.selected.pop(info.slot, None)
        else:
            self.selected[info.slot] = host
