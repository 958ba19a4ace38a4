"""Feeding a run's recorded states and requests through today's control loop."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import isnan, nan
from operator import itemgetter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sild.control.controller_info import ControllerInfo
from sild.control.hang_detector import interrupt_hung_controllers
from sild.control.host import ControllerHost
from sild.control.host_factory import create_host
from sild.control.law import LawAxis
from sild.control.plugin_source import PluginSource
from sild.control.registry import ControllerRegistry, load_controller_source, load_shipped_controllers
from sild.errors import build_validation_error
from sild.flight.aircraft import Aircraft, Loops
from sild.flight.axes import ALL_AXES, Axes
from sild.flight.state import Commands, State
from sild.paths import to_path_list
from sild.record import layout
from sild.record.reader import Run
from sild.record.recorded_host import RecordedHost
from sild.record.request_codec import StoredController, decode_request
from sild.record.run_data import Gap
from sild.record.segment_reader import Ticks
from sild.runtime.control_loop import ControlLoop
from sild.runtime.link_monitor import LockstepMonitor
from sild.runtime.requests import UseLaw
from sild.runtime.setpoints import DEFAULT_TRANSITION_ALTITUDE_FT
from sild.version import __version__

# Another version may order its arithmetic differently. This is far below anything that a simulator resolves.
OTHER_VERSION_TOLERANCE = 1e-9


@dataclass
class ReplayResult:
    """Commands differ if they are further apart than `tolerance`, which is 0 for a run of this version."""

    run: Path
    tolerance: float = 0.0
    ticks_compared: int = 0
    ticks_differing: int = 0
    first_difference: dict[str, Any] | None = None
    largest_difference: dict[str, float] = field(default_factory=lambda: dict.fromkeys(Commands._fields, 0.0))
    gap_after_tick: int | None = None  # replay stops there: what the lost records did is unknown
    torn_ending: bool = False
    edited_laws: list[str] = field(default_factory=list)
    isolated_controllers: list[str] = field(default_factory=list)  # not run: their recorded outputs were used

    def get_failure(self) -> str | None:
        """Return why this replay does not prove that the run reproduces."""
        if difference := self.first_difference:
            edited = f"; edited since it was flown: {', '.join(self.edited_laws)} (see --recorded-laws)"
            return (
                f"tick {difference['tick']} is the first that differs: {difference['command']} was "
                f"{difference['recorded']!r} and replays as {difference['replayed']!r}"
            ) + (edited if self.edited_laws else "")
        if self.gap_after_tick is not None:
            return f"records are missing or damaged after tick {self.gap_after_tick}; the rest is unchecked"
        return None if self.ticks_compared else "nothing was compared: the run has no engaged tick"

    def compare_commands(self, tick: int, recorded: tuple[float, ...], replayed: tuple[float, ...]) -> None:
        """Count one tick. NaN means that the command was not sent."""
        self.ticks_compared += 1
        is_different = False
        for name, expected, actual in zip(Commands._fields, recorded, replayed, strict=True):
            if expected == actual or (isnan(expected) and isnan(actual)):
                continue
            difference = abs(actual - expected)
            self.largest_difference[name] = max(self.largest_difference[name], difference)
            if not difference <= self.tolerance:
                is_different = True
                first = {"tick": tick, "command": name, "recorded": expected, "replayed": actual}
                self.first_difference = self.first_difference or first
        self.ticks_differing += is_different


class ReplayLink:
    """A Link that returns the state it was given, and confirms every axis."""

    def __init__(self) -> None:
        self.state, self.dt_s = State(), 0.0

    def receive_state(self, now_s: float) -> State:
        return self.state

    def get_confirmed_axes(self) -> Axes:
        return ALL_AXES

    def _ignore_call(self, *_: Any, **__: Any) -> None:
        return None

    acquire_controls = send_commands = release_controls = close = _ignore_call
    get_fault = get_engage_inhibit = get_emergency_release = _ignore_call


class _ControllerFinder:
    """Resolves a stored controller to today's file, or with `uses_stored_source` to the stored code."""

    def __init__(
        self, registry: ControllerRegistry, uses_stored_source: bool, edited_names: list[str]
    ) -> None:
        self._registry, self._uses_stored_source, self._edited_names = (
            registry,
            uses_stored_source,
            edited_names,
        )

    def find_controller(self, stored: StoredController) -> ControllerInfo:
        """It is isolated if it was when it flew, since only then were its outputs recorded."""
        return replace(self._find_info(stored), is_isolated=stored.get("is_isolated", False))

    def _find_info(self, stored: StoredController) -> ControllerInfo:
        axis, name = stored["axis"], stored["name"]
        if stored["is_shipped"] and self._uses_stored_source and (axis, name) in load_shipped_controllers():
            return load_shipped_controllers()[axis, name]
        source = stored["source"] and PluginSource(stored["origin"], stored["source"], stored["helpers"])
        if source and self._uses_stored_source:
            return next(
                info for info in load_controller_source(source) if (info.law_axis, info.name) == (axis, name)
            )
        info = self._registry.find_law(axis, name) if axis else self._registry.find_controller(name)
        if stored["is_shipped"]:
            is_edited = not info.is_shipped
        else:
            is_edited = bool(source) and (
                not info.source or (info.source.text, info.source.helpers) != (source.text, source.helpers)
            )
        if is_edited and name not in self._edited_names:
            self._edited_names.append(name)
        return info


def replay_run(
    run: Run | Path | str,
    *,
    plugins: Iterable[Path | str] = (),
    other_laws: Mapping[LawAxis, str] = {},
    recorded_laws: bool = False,
) -> ReplayResult:
    """Plugins come from the run's plugin directories as they are now. `other_laws` replace the recorded ones.

    `recorded_laws` runs the code that is stored in the run instead, so it is only for runs that you trust.
    """
    run = run if isinstance(run, Run) else Run(run)
    result = ReplayResult(
        run.directory, 0.0 if run.header.get("version") == __version__ else OTHER_VERSION_TOLERANCE
    )
    try:
        aircraft = Aircraft.model_validate(run.header.get("aircraft"))
    except ValidationError as error:
        raise build_validation_error(f"run {run.directory}", error) from None
    registry = ControllerRegistry([*_list_trusted_plugin_directories(run), *to_path_list(plugins)])
    finder = _ControllerFinder(registry, recorded_laws, result.edited_laws)
    link = ReplayLink()
    loop = ControlLoop(
        aircraft,
        link,
        link_monitor=LockstepMonitor(link),
        transition_altitude_ft=run.header.get("transition_altitude_ft", DEFAULT_TRANSITION_ALTITUDE_FT),
    )
    if run.header["format"] == 1:
        loop.autopilot.disable_vertical_modes()
    loop.autopilot.outer_loop_period_s = run.header.get("outer_loop_period_s", 0.0)
    for axis, name in other_laws.items():
        loop.apply_request(UseLaw(registry.find_law(axis, name)))
    row: dict[str, float] = {}

    def create_replay_host(info: ControllerInfo, loops: Loops) -> ControllerHost:
        if not info.is_isolated:
            return create_host(info, loops)
        if info.name not in result.isolated_controllers:
            result.isolated_controllers.append(info.name)
        return RecordedHost(info, loops, row)

    loop.autopilot.cascade.selection.create_host = create_replay_host
    tick = 0
    with interrupt_hung_controllers():
        for record in run.iter_records():
            if isinstance(record, Ticks):
                for tick, link.dt_s, link.state, recorded, values in _iter_ticks(record):
                    if result.isolated_controllers:
                        row.update(zip(record.fields, values, strict=True))
                    replayed = loop.tick(0.0)
                    commands = replayed and replayed.commands
                    if commands or not all(map(isnan, recorded)):
                        result.compare_commands(tick, recorded, commands or layout.NO_COMMANDS)
            elif isinstance(record, Gap):
                result.torn_ending = record.record_count is None
                result.gap_after_tick = None if result.torn_ending else tick
                break
            elif record.get_slot() not in other_laws:
                loop.apply_request(decode_request(record.name, record.arguments, finder.find_controller))
    return result


def _list_trusted_plugin_directories(run: Run) -> list[Path]:
    """A run from an untrusted source must not be able to name code that came with it."""
    return [
        directory
        for directory in map(Path, run.header.get("plugins", []))
        if directory.is_absolute()
        and directory.is_dir()
        and directory.resolve() == directory
        and not directory.is_relative_to(run.directory.resolve())
    ]


def _iter_ticks(ticks: Ticks) -> Iterator[tuple[int, float, State, tuple[float, ...], tuple[float, ...]]]:
    """Yield each tick's index, time step, state, commands and whole row. An absent column reads as NaN."""
    get_timing, get_state, get_commands = _build_column_getters(ticks.fields)
    for row in ticks.iter_rows():
        padded = (*row, nan)
        tick, dt_s = get_timing(padded)
        yield int(tick), dt_s, State._make(get_state(padded)), get_commands(padded), row


@lru_cache(1)
def _build_column_getters(fields: tuple[str, ...]) -> list[Callable[[tuple[float, ...]], Any]]:
    indices = {name: index for index, name in enumerate(fields)}
    groups = ("tick", "dt_s"), State._fields, layout.COMMAND_FIELDS
    return [itemgetter(*(indices.get(name, -1) for name in names)) for names in groups]
