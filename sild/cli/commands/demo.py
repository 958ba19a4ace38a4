from pathlib import Path
from typing import Any

from sild.cli.output import print_json, print_line, print_result
from sild.paths import get_default_log_directory

_HEADER = " time s     kt   Mach      ft  heading  throttle     kp   lb/h  fuel lb"


def _print_status(status: dict[str, Any]) -> None:
    state = status["state"]
    print_line(
        f"{status['sim_time_s']:7.0f}{state['ias_kt']:7.1f}{state['mach']:7.3f}{state['altitude_ft']:8.0f}"
        f"{state['heading_deg']:9.1f}{state['throttle']:10.3f}{status['gains']['kp']:7.3f}"
        f"{state['fuel_flow_pph']:7.0f}{status['fuel']['used_lb']:9.1f}"
    )


def _run_panel_demo(log_dir: Path, as_json: bool) -> None:
    from sild.cli.panel_demo import SPEED_UP, start_panel_demo
    from sild.ui.panel.server import serve_panel

    def print_url(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            print_line(url)
            print_line(f"Open it to fly a simulated 737-800 at {SPEED_UP} times real time. Ctrl-C stops it.")

    with start_panel_demo(log_dir) as client:
        serve_panel(client.path, "127.0.0.1:0", on_ready=print_url)


def command(*, log_dir: Path | None = None, panel: bool = False, json: bool = False) -> None:
    """Fly a short simulated flight through the real daemon, and show its fuel.

    Example: `sild demo`

    Parameters
    ----------
    log_dir
        Where the run is kept.
    panel
        Fly a plan instead, and serve the control panel until Ctrl-C.
    json
        Print one JSON object.
    """
    from sild.daemon.demo import run_demo

    def print_action(action: str) -> None:
        print_line(f"\n> {action}" + ("" if action.startswith("the") else f"\n{_HEADER}"))

    directory = log_dir or get_default_log_directory()
    if panel:
        _run_panel_demo(directory, json)
        return
    result = run_demo(directory) if json else run_demo(directory, print_action, _print_status)
    if not json:
        print_line()
    print_result(result, json)
