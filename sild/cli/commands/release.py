from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from sild.cli.output import print_result


def command(
    *,
    config: Path | None = None,
    sim: Literal["jsbsim", "xplane", "flightgear"] | None = None,
    send: str | None = None,
    socket: Path | None = None,
    clear_all: Annotated[bool, Parameter(name="--all")] = False,
    if_stopped: bool = False,
    json: bool = False,
) -> None:
    """Give the controls back to the pilot, whether or not a daemon is running.

    On X-Plane it clears only the overrides that sild set, unless `--all` is given.

    Example: `sild release --sim xplane`

    Parameters
    ----------
    config
        The daemon's TOML file.
    sim
        The simulator. With none configured, both are tried at their default ports.
    send
        HOST:PORT at which the simulator takes commands.
    socket
        The socket of a daemon that may still be running.
    clear_all
        Clear every X-Plane override, including those of add-ons and other programs.
    if_stopped
        Leave a daemon that is still running engaged.
    json
        Print one JSON object.
    """
    from sild.daemon.release import release_controls

    print_result(
        release_controls(
            sim, config=config, send=send, socket=socket, clear_all=clear_all, if_stopped=if_stopped
        ),
        json,
    )
