"""Finding controllers and laws: shipped files, entry points, then the user's directories. The last wins."""

import re
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from sild.control.background import call_with_timeout
from sild.control.controller_info import PLUGIN_BASES, ControllerInfo, find_controllers
from sild.control.host import is_user_interrupt
from sild.control.law import LawAxis
from sild.control.plugin_source import PluginPackage, PluginSource, read_plugin_source
from sild.errors import InputError
from sild.paths import SHIPPED_DIRECTORY

ENTRY_POINT_GROUP = "sild.laws"
OFFLINE_IMPORT_TIMEOUT_S = 120.0
DEFAULT_LAWS: dict[LawAxis, str] = {"speed": "pid", "heading": "lookahead"}

_HEADING_PREFIX = "heading:"
_PLUGIN_GLOB = "[!_.]*.py"
_NO_CONTROLLER = "ValueError: it defines no Controller, SpeedLaw or HeadingLaw subclass with a `name`"

type ControllerKey = tuple[LawAxis | None, str]  # the axis is None for a Controller


def load_controller_source(source: PluginSource, is_shipped: bool = False) -> list[ControllerInfo]:
    """Execute `source`, and return what it defines. Raises whatever it raises."""
    package = PluginPackage(source)
    return find_controllers(package.import_main_module(), source.origin, package, is_shipped)


@cache
def load_shipped_controllers() -> dict[ControllerKey, ControllerInfo]:
    """Return the contents of the shipped plugin files, which are executed once in a process."""
    return {
        (info.law_axis, info.name): info
        for path in sorted((SHIPPED_DIRECTORY / "plugins").glob(_PLUGIN_GLOB))
        for info in load_controller_source(PluginSource(str(path), path.read_text("utf-8")), is_shipped=True)
    }


def find_traceback_lines(text: str, origin: str) -> list[str]:
    """Return the line numbers of the file `origin` in a formatted traceback."""
    return re.findall(rf'File "{re.escape(origin)}", line (\d+)', text)


def get_unique_name(info: ControllerInfo) -> str:
    """Return its name in a schedule. `pid` is the shipped speed law, so the heading law is `heading:pid`."""
    is_shadowed = info.law_axis == "heading" and ("speed", info.name) in load_shipped_controllers()
    return _HEADING_PREFIX + info.name if is_shadowed else info.name


def load_controller_file(path: Path) -> list[ControllerInfo]:
    """Load one plugin file. If it does not load, the InputError gives the line."""
    source = read_plugin_source(path)
    outcome = _try_import(partial(load_controller_source, source), OFFLINE_IMPORT_TIMEOUT_S) or _NO_CONTROLLER
    if isinstance(outcome, str):
        lines = find_traceback_lines(outcome, str(path))
        location = f", line {lines[-1]}" if lines else ""
        raise InputError(f"plugin {path}{location} does not load: {outcome.splitlines()[-1]}")
    return outcome


def _load_entry_point(entry_point: EntryPoint) -> list[ControllerInfo]:
    target = entry_point.load()
    if isinstance(target, ModuleType):
        return find_controllers(target, entry_point.value)
    if not issubclass(target, PLUGIN_BASES):
        raise TypeError(f"{entry_point.value} is not a Controller, SpeedLaw or HeadingLaw")
    return [ControllerInfo.from_class(target, entry_point.value)]


def _try_import(load: Callable[[], list[ControllerInfo]], timeout_s: float) -> list[ControllerInfo] | str:
    """Return the controllers, or the traceback of the failure."""
    try:
        return call_with_timeout(load, timeout_s, "importing it")
    except BaseException as error:
        if is_user_interrupt(error):
            raise
        return traceback.format_exc()


def _read_program_versions(infos: list[ControllerInfo]) -> dict[Path, int | None]:
    """Return the modification time of each argument of a `program`, or None where it names no file."""
    paths = [info.directory / argument for info in infos if info.directory for argument in info.program]
    versions: dict[Path, int | None] = dict.fromkeys(paths)
    for path in paths:
        with suppress(OSError, ValueError):
            versions[path] = path.stat().st_mtime_ns if path.is_file() else None
    return versions


class ControllerRegistry:
    """A snapshot of the available controllers. `load_errors` maps each file that failed to its traceback."""

    def __init__(
        self,
        directories: Iterable[Path] = (),
        previous: ControllerRegistry | None = None,
        import_timeout_s: float = OFFLINE_IMPORT_TIMEOUT_S,
    ) -> None:
        """`previous` supplies the controllers of files that are unchanged, or that an edit has broken."""
        self.directories = list(directories)
        self.load_errors: dict[str, str] = {}
        self._import_timeout_s = import_timeout_s
        self._by_origin: dict[str, list[ControllerInfo]] = {}
        self._sources: dict[str, PluginSource] = {}
        self._program_versions: dict[str, dict[Path, int | None]] = {}
        for entry_point in entry_points(group=ENTRY_POINT_GROUP):
            outcome = _try_import(partial(_load_entry_point, entry_point), import_timeout_s)
            self._add_outcome(entry_point.value, outcome or _NO_CONTROLLER, previous)
        for directory in self.directories:
            if not directory.is_dir() and previous is None:
                raise InputError(f"plugins {directory} is not a directory: create it or correct the path")
            self._add_directory(directory, previous)
        self.controllers = load_shipped_controllers() | {
            (info.law_axis, info.name): info for infos in self._by_origin.values() for info in infos
        }

    def _add_directory(self, directory: Path, previous: ControllerRegistry | None) -> None:
        outcomes = {path: self._load_file(path, previous) for path in sorted(directory.glob(_PLUGIN_GLOB))}
        sources = [self._sources[str(path)] for path in outcomes if str(path) in self._sources]
        helper_names = {name for source in sources for name in source.helpers}
        for path, outcome in outcomes.items():
            if outcome or path.name not in helper_names:
                self._add_outcome(str(path), outcome or _NO_CONTROLLER, previous)

    def _load_file(self, path: Path, previous: ControllerRegistry | None) -> list[ControllerInfo] | str:
        origin = str(path)
        try:
            source = self._sources[origin] = read_plugin_source(path)
        except InputError as error:
            return f"InputError: {error}"
        if previous and previous._sources.get(origin) == source and not previous._has_edited_program(origin):
            error_text = previous.load_errors.get(origin)
            if error_text is None:
                return previous._by_origin.get(origin, [])
            # Retrying an import that timed out would delay every reload.
            if error_text.splitlines()[-1].startswith("TimeoutError"):
                return error_text
        return _try_import(partial(load_controller_source, source), self._import_timeout_s)

    def _add_outcome(
        self, origin: str, outcome: list[ControllerInfo] | str, previous: ControllerRegistry | None
    ) -> None:
        if isinstance(outcome, str):
            self.load_errors[origin] = outcome
            outcome = previous._by_origin.get(origin, []) if previous else []
        self._by_origin[origin] = outcome
        self._program_versions[origin] = _read_program_versions(outcome)

    def _has_edited_program(self, origin: str) -> bool:
        return self._program_versions.get(origin, {}) != _read_program_versions(
            self._by_origin.get(origin, [])
        )

    def list_helper_files(self) -> list[Path]:
        """Return the helper modules that the plugin files import, and the files that their programs name."""
        return [
            Path(source.origin).parent / name for source in self._sources.values() for name in source.helpers
        ] + [path for versions in self._program_versions.values() for path in versions]

    def list_names(self, axis: LawAxis | None) -> list[str]:
        """Return the names of an axis's laws, or with None those of the controllers."""
        return sorted(name for law_axis, name in self.controllers if law_axis == axis)

    def find_law(self, axis: LawAxis, name: str | None = None) -> ControllerInfo:
        """With no `name`, return the axis's default."""
        if info := self.controllers.get((axis, name or DEFAULT_LAWS[axis])):
            return info
        raise self._build_lookup_error(f"{axis} law", name, self.list_names(axis))

    def find_controller(self, name: str) -> ControllerInfo:
        """Return the controller named `name`, or else the one law of that name. See `get_unique_name`."""
        if info := self.controllers.get((None, name)):
            return info
        if ("speed", name) in load_shipped_controllers():
            return self.controllers["speed", name]
        if name.startswith(_HEADING_PREFIX):
            return self.find_law("heading", name.removeprefix(_HEADING_PREFIX))
        laws = [info for info in self.controllers.values() if info.name == name]
        if len(laws) > 1:
            raise InputError(f"{name!r} is both a speed law and a heading law; select it by its axis")
        if not laws:
            raise self._build_lookup_error("controller", name, self.list_names(None))
        return laws[0]

    def _build_lookup_error(self, kind: str, name: str | None, available: list[str]) -> InputError:
        failures = "".join(
            f"; {origin} failed to load ({error.splitlines()[-1]})"
            for origin, error in self.load_errors.items()
        )
        return InputError(f"no {kind} is named {name!r:.80}: use {', '.join(available)}{failures}")
