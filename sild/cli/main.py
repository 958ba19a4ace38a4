"""The `sild` command. A subcommand's module is imported only when it is used."""

import atexit
import errno
import faulthandler
import gc
import os
import sys
import threading
import time
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast, get_args

from sild.errors import InputError, SildError
from sild.version import __version__

if TYPE_CHECKING:
    from cyclopts import App

# Each name is a module of sild.cli.commands. `sild --help` shows them in this order.
COMMAND_GROUPS = {
    "Fly": ("demo", "run", "ctl", "panel", "watch", "release", "fly"),
    "Connect a simulator": ("setup", "doctor", "emulate"),
    "Plan and budget fuel": ("plan", "budget", "predict"),
    "Add an aircraft": ("aircraft", "identify"),
    "Develop a controller": ("plugin", "scenario", "linearize", "compare"),
    "Tune": ("tune", "campaign", "fit", "optimize", "verify", "schedule"),
    "Study a recording": ("logs", "report", "export", "replay"),
}
_EXIT_TIMEOUT_S = 3.0
_WORKER_EXIT_TIMEOUT_S = 15.0  # on a loaded machine, joblib needs seconds to stop its workers


def _try_ctl_fast_path(arguments: list[str]) -> bool:
    """Run a common form of `sild ctl` directly, and return False if `arguments` need the full parser.

    Scripts call `sild ctl` in loops, and importing the parser would triple its run time.
    """
    from sild.cli.commands import ctl

    positionals = [argument for argument in arguments if argument != "--json"]
    socket = None
    if "--socket" in positionals[:-1]:
        index = positionals.index("--socket")
        socket = Path(positionals[index + 1])
        del positionals[index : index + 2]
    if (
        not positionals
        or positionals[0] not in get_args(ctl.Verb)
        or any(argument.startswith("-") for argument in positionals)
    ):
        return False
    ctl.command(cast(ctl.Verb, positionals[0]), *positionals[1:], socket=socket, json="--json" in arguments)
    return True


def build_parser(command_name: str = "") -> App:
    """Build the argument parser. If `command_name` is a command, only that one is imported."""
    from cyclopts import App, Group, Parameter

    app = App(
        name="sild",
        help="A real-time software-in-the-loop flight-control daemon.\n\nExample: `sild demo`",
        version=__version__,
        default_parameter=Parameter(negative=()),
    )
    is_known = any(command_name in names for names in COMMAND_GROUPS.values())
    for group_index, (title, names) in enumerate(COMMAND_GROUPS.items()):
        group = Group(title, sort_key=group_index)
        for index, name in enumerate(names):
            if name == command_name or not is_known:
                app.command(import_module(f"sild.cli.commands.{name}").command, name=name)
                app[name].group, app[name].sort_key = (group,), index
    app.register_install_completion_command()
    return app


def _dispatch_command(arguments: list[str]) -> None:
    if arguments[:1] == ["ctl"] and _try_ctl_fast_path(arguments[1:]):
        return
    from cyclopts import CycloptsError

    try:
        app = build_parser(*arguments[:1])
        app(arguments, exit_on_error=False, print_error=False, result_action="return_none")
    except CycloptsError as error:
        raise InputError(str(error)) from None


def _format_os_error(error: OSError) -> str:
    paths = " -> ".join(str(path) for path in (error.filename, error.filename2) if path is not None)
    message = f"{paths}: {error.strerror}" if paths else str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        message += "; free some space, or write to another file system"
    return message


def _run_command_line() -> int:
    """Return the exit status. An expected error becomes a message."""
    from sild.cli.output import print_error

    try:
        _dispatch_command(sys.argv[1:])
    except SildError as error:
        print_error(str(error))
        return error.exit_status
    except BrokenPipeError:
        return 1
    except OSError as error:
        print_error(_format_os_error(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _skip_final_collections() -> None:
    """Finalize the garbage once. Freeing every module's objects as well would take 0.1 s."""
    gc.collect()
    gc.freeze()


def _force_exit(exit_status: int) -> None:
    """The interpreter waits for every non-daemon thread, and a plugin's may never end."""
    threading.main_thread().join(_WORKER_EXIT_TIMEOUT_S)  # it ends once the worker processes have stopped
    time.sleep(_EXIT_TIMEOUT_S)
    os._exit(exit_status)


def main() -> None:
    """Run the command line, and end the process."""
    if sys.stderr:
        faulthandler.enable()  # a plugin's native code can crash the process
    atexit.register(_skip_final_collections)
    exit_status = 1
    try:
        exit_status = _run_command_line()
    finally:
        threading.Thread(target=_force_exit, args=(exit_status,), daemon=True).start()
    sys.exit(exit_status)
