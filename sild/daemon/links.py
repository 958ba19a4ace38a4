"""Opens the link that the configuration selects."""

import subprocess
import sys
from pathlib import Path

import orjson

from sild.control.schedule import Schedule
from sild.daemon.config import Config
from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.flight.weather import CALM_WEATHER, Weather
from sild.runtime.requests import FollowRoute
from sild.runtime.start import build_route_start
from sild.sims.link import Link
from sild.sims.live_links import open_live_link


def _read_weather_in_child_process(path: Path) -> Weather:
    """Parsing a large table takes many times the daemon's memory, which the allocator would not release."""
    command = [sys.executable, "-P", "-m", "sild.navigation.weather_files", str(path)]
    process = subprocess.run(command, capture_output=True)
    message = process.stderr.decode(errors="replace")
    if process.returncode == InputError.exit_status:
        raise InputError(message)
    if process.returncode:
        raise SildError(f"weather {path}: its reader exited with status {process.returncode}: {message}")
    return Weather.from_dict(orjson.loads(process.stdout))


def build_embedded_start(
    config: Config, aircraft: Aircraft, schedule: Schedule | None, route: FollowRoute
) -> Condition:
    """Return where embedded JSBSim starts. The settings outrank the route's or the plan's own."""
    weather = _read_weather_in_child_process(config.weather) if config.weather else route.forecast
    if config.isa_deviation is not None:
        weather = (weather or CALM_WEATHER).replace_isa_deviation(config.isa_deviation)
    return build_route_start(aircraft, schedule, route, weather, **config.start.model_dump())


def open_link(config: Config, aircraft: Aircraft, schedule: Schedule | None, route: FollowRoute) -> Link:
    """Return the link to `config.sim`. `schedule` and `route` only supply embedded JSBSim's start."""
    if config.sim == "jsbsim":
        from sild.sims.embedded_link import EmbeddedLink

        if config.tick_on_frame:
            raise InputError(
                "tick_on_frame is for xplane and flightgear; embedded JSBSim steps with each tick"
            )
        return EmbeddedLink(aircraft, build_embedded_start(config, aircraft, schedule, route), config.tick_hz)
    if config.speed_up != 1:
        raise InputError(f"speed_up = {config.speed_up} is for jsbsim only; speed up the simulator itself")
    if config.weather or config.isa_deviation is not None:
        raise InputError("weather and isa_deviation are for jsbsim only; set them in the simulator itself")
    return open_live_link(config.sim, aircraft, config.listen, config.send, config.xplane)
