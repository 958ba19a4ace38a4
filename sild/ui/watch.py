"""The live view: polling the daemon, and drawing the dashboard until the user quits."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live

from sild.client import Client
from sild.errors import SildError
from sild.ui.compatibility import check_daemon_version
from sild.ui.dashboard import Dashboard

_SNAPSHOT_HEIGHT = 30


@contextmanager
def _open_keyboard() -> Iterator[Callable[[float], bool]]:
    """Yield a function that waits `timeout_s` and returns True, or False as soon as q is pressed."""
    if not sys.stdin.isatty():
        yield lambda timeout_s: not select.select([], [], [], timeout_s)[0]
        return

    def wait_unless_quit(timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while select.select([sys.stdin], [], [], max(deadline_s - time.monotonic(), 0.0))[0]:
            keys = os.read(sys.stdin.fileno(), 64)
            if not keys or b"q" in keys.lower():
                return False
        return True

    settings = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield wait_unless_quit
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)


def run_dashboard(client: Client, period_s: float, once: bool) -> None:
    """Redraw every `period_s`. With `once`, or if stdout is not a terminal, print one snapshot."""
    console, dashboard = Console(), Dashboard(period_s)

    def update_dashboard() -> None:
        dashboard.update_status(check_daemon_version(client.status()), client.events()["events"])

    if once or not console.is_terminal or console.is_dumb_terminal:
        update_dashboard()
        console.print(Group(*dashboard.render_lines(console.width, _SNAPSHOT_HEIGHT)))
        return
    with _open_keyboard() as wait_unless_quit, Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            try:
                update_dashboard()
            except SildError as error:
                dashboard.set_connection_error(str(error))
            live.update(Group(*dashboard.render_lines(*console.size)), refresh=True)
            if not wait_unless_quit(period_s):
                return
