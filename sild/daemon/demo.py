"""A short flight through the real daemon: commands over its socket, and a schedule edited in flight."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sild import paths
from sild.client import Client
from sild.control.schedule import format_schedule
from sild.daemon.child import spawn_daemon
from sild.errors import SildError
from sild.files import attach_path_to_errors, write_atomically

SPEED_UP = 40
_ROW_PERIOD_S = 30.0  # of flight
_SCHEDULE_CONDITION = {"altitude_ft": 33000, "weight_lb": 130000, "wind_kt": 0, "wind_angle_deg": 0}
_START_FLAGS = ("--altitude", "FL330", "--weight", 130000, "--speed", "M0.78", "--wind", "270/30")

Status = dict[str, Any]


def _fly_for(client: Client, duration_s: float, print_status: Callable[[Status], None]) -> Status:
    status = client.status()
    for _ in range(round(duration_s / _ROW_PERIOD_S)):
        end_s = status["sim_time_s"] + _ROW_PERIOD_S
        while (status := client.status())["sim_time_s"] < end_s:
            time.sleep(0.01)
        print_status(status)
    return status


def _wait_for_new_schedule(client: Client, old_digest: str) -> None:
    deadline_s = time.monotonic() + 10.0
    while client.status()["schedule"]["digest"] == old_digest:
        if time.monotonic() > deadline_s:
            raise SildError("the daemon did not load the edited schedule; its events.jsonl says why")
        time.sleep(0.005)


@contextmanager
def spawn_demo_daemon(directory: str, *arguments: object) -> Iterator[Client]:
    """Run a private daemon at FL330 and 130,000 lb, ignoring the user's configuration and environment."""
    config = Path(directory, "sild.toml")
    config.touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SILD_")}
    with spawn_daemon("--config", config, *arguments, *_START_FLAGS, env=environment) as (client, _):
        yield client


def run_demo(
    log_dir: Path | str | None = None,
    print_action: Callable[[str], None] = lambda _: None,
    print_status: Callable[[Status], None] = lambda _: None,
) -> dict[str, Any]:
    """Fly the demo. `print_action` gets each action, and `print_status` a status every 30 s of flight."""
    log_dir = log_dir or paths.get_default_log_directory()
    with tempfile.TemporaryDirectory(prefix="sild-") as directory:
        schedule = Path(directory, "gains.json")
        entry = {**_SCHEDULE_CONDITION, "kp": 0.2, "ki": 0.002, "kd": 0.0}
        with attach_path_to_errors(schedule):
            schedule.write_text(format_schedule({"aircraft": "b738"}, [entry]))
        arguments = ("--log-dir", log_dir, "--schedule", schedule, "--speed-up", SPEED_UP)
        with spawn_demo_daemon(directory, *arguments) as client:
            print_action(
                f"sild run: a simulated 737-800 at FL330 and Mach 0.78, at {SPEED_UP} times real time"
            )
            _fly_for(client, 60, print_status)
            print_action("sild ctl set heading 120 altitude FL340")
            client.set(heading_deg=120, altitude_ft=34000)
            before = _fly_for(client, 180, print_status)
            print_action("the shipped schedule is saved over gains.json, and the daemon loads it in flight")
            write_atomically(
                schedule, (paths.SHIPPED_DIRECTORY / "config" / "schedules" / "b738.json").read_bytes()
            )
            _wait_for_new_schedule(client, before["schedule"]["digest"])
            print_action("sild ctl set speed econ")
            client.set(speed_kt="econ")
            after = _fly_for(client, 240, print_status)

    def compute_lb_per_nm(status: Status) -> float:
        return float(status["state"]["fuel_flow_pph"] / status["state"]["ground_speed_kt"])

    return {
        "flown_s": after["sim_time_s"],
        "fuel_lb": after["fuel"]["used_lb"],
        "distance_nm": after["fuel"]["distance_nm"],
        "lb_per_nm_at_mach_078": compute_lb_per_nm(before),
        "lb_per_nm_at_econ": compute_lb_per_nm(after),
        "run_dir": after["run_dir"],
    }
