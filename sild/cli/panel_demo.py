"""The flight of `sild demo --panel`: a plan, flown on the embedded simulator."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import orjson

from sild.client import Client
from sild.daemon.demo import spawn_demo_daemon
from sild.files import write_atomically
from sild.flight.weather import build_uniform_weather
from sild.navigation.plan import load_plan
from sild.studies.planning.plan import plan

SPEED_UP = 5
# From the embedded simulator's starting point to the Azores. The names are made up.
_ROUTE = b"""name,lat,lon,altitude_ft
START,45.0,-30.0,33000
NORTE,44.6,-28.0,
OCEAN,43.2,-26.0,
BALEA,41.4,-25.4,
ILHAS,39.7,-26.0,
FINAL,38.9,-27.0,5000
"""


@contextmanager
def start_panel_demo(log_dir: Path, speed_up: int = SPEED_UP) -> Iterator[Client]:
    """Yield the client of a private daemon that flies the plan."""
    with tempfile.TemporaryDirectory(prefix="sild-") as directory:
        route_path, plan_path = Path(directory, "azores.csv"), Path(directory, "azores.json")
        write_atomically(route_path, _ROUTE)
        plan(route_path, weight=130_000, cost_index=30, weather=build_uniform_weather(270, 30), out=plan_path)
        arguments = ("--log-dir", log_dir, "--speed-up", speed_up, "--heading", 105, "--turbulence", "light")
        with spawn_demo_daemon(directory, *arguments) as client:
            # The embedded simulator loads its own fuel, which is more than the plan needs.
            flight_plan = replace(load_plan(plan_path), fuel_lb=client.status()["state"]["fuel_lb"])
            write_atomically(plan_path, orjson.dumps(flight_plan.to_dict()))
            client.route(plan_path)
            yield client
