"""Loading plugins in flight. Imports and set-up run on threads, so they never delay a tick."""

import asyncio
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sild.control.background import call_with_timeout
from sild.control.controller_info import ControllerInfo
from sild.control.law import LawAxis
from sild.control.registry import ControllerRegistry
from sild.control.setup import ControllerSetup
from sild.control.signals import SIGNAL_AXES, measure_signal
from sild.daemon.watcher import Watcher
from sild.errors import SildError
from sild.runtime.control_loop import ControlLoop
from sild.runtime.observer import Observer
from sild.runtime.requests import Request, UseController, build_use_request
from sild.runtime.setup_poller import SETUP_TIMEOUT_S

IMPORT_TIMEOUT_S = 15.0

_POLL_PERIOD_S = 0.25
_TRIAL_DT_S = 0.02


def preload_imports(info: ControllerInfo) -> None:
    """Import what the plugin imports lazily, which inside a step would exceed the step's timeout."""
    if info.package and not (info.is_shipped or info.is_isolated):
        with suppress(TimeoutError):
            call_with_timeout(info.package.preload_lazy_imports, IMPORT_TIMEOUT_S, "preloading")


class PluginReloader(Observer):
    """The registry, and the user's selections, which are remembered through a fallback."""

    def __init__(self, directories: list[Path]) -> None:
        self._directories = directories
        self._helper_files: list[Path] = []
        self._watcher = Watcher(self._list_files, _POLL_PERIOD_S)
        self.registry = ControllerRegistry(directories, import_timeout_s=IMPORT_TIMEOUT_S)
        self._helper_files = self.registry.list_helper_files()
        self._selections: dict[str, ControllerInfo] = {}
        self._swaps: dict[str, asyncio.Task[None]] = {}  # the latest for each slot
        self._lock = asyncio.Lock()

    def _list_files(self) -> list[Path]:
        return [
            *(file for directory in self._directories for file in directory.glob("*.py")),
            *self._helper_files,
        ]

    def on_request(self, tick: int, request: Request) -> None:
        if isinstance(request, UseController):
            info = request.controller
            if not request.is_reload:
                self._selections = {
                    slot: other
                    for slot, other in self._selections.items()
                    if not info.displaces_controller(other)
                }
            self._selections[info.slot] = info

    def report_load_errors(self, loop: ControlLoop, reported: Mapping[str, str]) -> None:
        """Raise `plugin_failed` for each load error that is not in `reported`."""
        for origin, traceback in self.registry.load_errors.items():
            if reported.get(origin) != traceback:
                reason = traceback.strip().rpartition("\n")[2]
                loop.log.error("plugin_failed", file=origin, reason=reason, traceback=traceback)

    async def use_controller(
        self, loop: ControlLoop, axis: LawAxis | None, name: str, values: Mapping[str, Any]
    ) -> None:
        """`name` is only ever looked up among the plugins of the configured directories."""
        if (axis, name) not in self.registry.controllers and self._directories:
            await self._rescan_plugins(loop)  # its file may be newer than the watcher's last poll
        info = self.registry.find_law(axis, name) if axis else self.registry.find_controller(name)
        if not info.is_shipped:
            await asyncio.to_thread(preload_imports, info)
        loop.apply_request(build_use_request(info, values))

    async def reload_plugins(self, loop: ControlLoop) -> None:
        """Read the directories again, and switch to the new version of each edited selection."""
        await self._rescan_plugins(loop)
        if self._swaps:
            await asyncio.wait(self._swaps.values())

    async def _rescan_plugins(self, loop: ControlLoop) -> None:
        """It does not wait for the swaps, so the next edit can replace one whose trial step hangs."""
        async with self._lock:
            old = self.registry
            self.registry = await asyncio.to_thread(
                ControllerRegistry, self._directories, old, IMPORT_TIMEOUT_S
            )
            self._helper_files = self.registry.list_helper_files()
        self.report_load_errors(loop, old.load_errors)
        for slot, selected in list(self._selections.items()):
            key = selected.law_axis, selected.name
            new = self.registry.controllers.get(key)
            if new is None or (
                key in old.controllers and new.plugin_class is old.controllers[key].plugin_class
            ):
                continue
            if superseded := self._swaps.get(slot):
                superseded.cancel()
            self._swaps[slot] = asyncio.create_task(self._swap_controller(new, loop))

    async def _swap_controller(self, new: ControllerInfo, loop: ControlLoop) -> None:
        try:
            await _try_first_step(new, loop)
            if (selected := self._selections.get(new.slot)) and selected.name == new.name:
                loop.apply_request(build_use_request(new, is_reload=True))
        except Exception as error:
            loop.log.error("plugin_failed", file=new.origin, exc_info=error.__cause__ or error)

    async def watch_files(self, loop: ControlLoop, stop: threading.Event) -> None:
        """Reload whenever a plugin or a helper changes."""
        if self._directories:
            changed = self._watcher.start(stop)
            while await changed.wait():
                changed.clear()
                await self._rescan_plugins(loop)


async def _try_first_step(info: ControllerInfo, loop: ControlLoop) -> None:
    """Run an edited controller once on the present state, so that a broken edit leaves the old one flying."""
    await asyncio.to_thread(preload_imports, info)
    autopilot = loop.autopilot
    if not info.required_axes <= autopilot.axes:
        return
    signals = autopilot.cascade.signals.copy()
    for signal in SIGNAL_AXES.keys() - autopilot.cascade.wiring.owners.keys():
        setattr(signals, signal, measure_signal(signal, autopilot.state))
    host = autopilot.cascade.selection.build_host(info, {})
    host.is_live = True
    setup = ControllerSetup(host, autopilot.state, signals, _TRIAL_DT_S, SETUP_TIMEOUT_S)
    try:
        while not setup.has_ended():
            await asyncio.sleep(0.005)
    except asyncio.CancelledError:
        setup.call.cancel()
        raise
    try:
        setup.complete()
    except BaseException as error:
        raise SildError("the trial step failed") from error
