"""Loading a route in flight, and its fuel budget."""

import asyncio
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import orjson

from sild.daemon.config import Config, Start
from sild.daemon.links import build_embedded_start
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.geodesy import Position, compute_span
from sild.flight.units import KG_PER_LB, M_PER_NM
from sild.navigation.joining import MAX_JOIN_DISTANCE_M
from sild.navigation.navigator import Navigator
from sild.navigation.virtual_pilot import PilotKind
from sild.performance.planning.track import Track
from sild.runtime.control_loop import ControlLoop
from sild.runtime.events import Event
from sild.runtime.observer import Observer
from sild.runtime.requests import Engage, FollowRoute, Release
from sild.runtime.start import load_route_request

if TYPE_CHECKING:
    from sild.sims.embedded_link import EmbeddedLink

_BUDGET_TIMEOUT_S = 60.0
_BUDGET_FIELDS = {"budget_lb": "predicted_fuel_kg", "low_lb": "low_kg", "high_lb": "high_kg"}


def load_initial_route(config: Config, aircraft: Aircraft) -> FollowRoute:
    """Read and check the configured route or plan. With neither, the request's `route` is None."""
    request = load_route_request(config.route) if config.route else FollowRoute(None)
    request.check_aircraft(aircraft)
    return request


class RouteManager(Observer):
    """Create it before the daemon starts, so that a missing model stops the start."""

    def __init__(self, config: Config, loop: ControlLoop) -> None:
        self._config, self._loop = config, loop
        if config.budget_model and not config.budget_model.is_file():
            raise InputError(f"budget_model {config.budget_model}: no such file; see `sild budget fit`")
        self._route_joined, self._flight_changed = asyncio.Event(), asyncio.Event()
        self._budget: dict[str, Any] = {}
        self._budgeted_navigator: Navigator | None = None
        self._used_before_lb = 0.0

    def on_event(self, event: Event) -> None:
        if event["event"] == "route_joined":
            self._route_joined.set()
        elif event["event"] == "flight_changed":
            self._flight_changed.set()

    async def follow_route(self, file: Path | None, pilot: PilotKind, seed: int) -> dict[str, Any]:
        """With no `file`, cancel the route."""
        if pilot == "simulator" and self._config.sim == "jsbsim":
            raise InputError("pilot simulator needs the autopilot of X-Plane or FlightGear; use virtual")
        request = FollowRoute(None, pilot, seed)
        if file:
            request = await asyncio.to_thread(load_route_request, file, pilot, seed)
        if request.plan and self._config.sim == "jsbsim" and not self._is_near_track(request.plan.track):
            await self._restart_flight(request)
        self._loop.apply_request(request)
        fields = request.describe()
        return {"route": fields.get("route"), **({"plan": fields["plan"]} if request.plan else {})}

    def _is_near_track(self, track: Track) -> bool:
        state = self._loop.autopilot.state
        positions = map(track.get_position, track.node_distances_nm)
        return any(
            compute_span((state.lat_deg, state.lon_deg), position).length_m < MAX_JOIN_DISTANCE_M
            for position in positions
        )

    async def _restart_flight(self, request: FollowRoute) -> None:
        """Embedded JSBSim has no pilot to bring it to a distant plan, so it starts again where that does."""
        loop, config = self._loop, self._config
        aircraft, axes = loop.autopilot.aircraft, loop.autopilot.axes
        request.check_aircraft(aircraft)
        settings = Start(**config.start.model_dump(include={"wind", "turbulence", "seed"}))
        start = await asyncio.to_thread(
            build_embedded_start, config.model_copy(update={"start": settings}), aircraft, None, request
        )
        cast("EmbeddedLink", loop.link).start_flight(start)
        loop.apply_request(Release(reason="the flight starts again where the plan does"))
        self._flight_changed.clear()
        await self._flight_changed.wait()
        loop.apply_request(Engage(axes))

    def describe_profile(self) -> dict[str, Any]:
        """Return the reply of the `profile` method."""
        if (navigator := self._loop.autopilot.targets.navigator) is None:
            return {"route": None, "revision": 0, "waypoints": [], "points": []}
        route, guide = navigator.route, navigator.vertical
        points = guide.profile.trajectory.points if guide and guide.profile else ()
        return {
            "route": route.name,
            "revision": guide.revision if guide else 0,
            "waypoints": [
                {**waypoint.describe(), "distance_nm": distance_nm}
                for waypoint, distance_nm in zip(route.waypoints, route.distances_nm, strict=True)
            ],
            "points": [
                {"distance_nm": point.distance_nm, "altitude_ft": point.altitude_ft, "ias_kt": point.ias_kt}
                for point in points
            ],
        }

    def describe_budget(self) -> dict[str, Any] | None:
        """Return the `budget` field of `status`."""
        navigator = self._loop.autopilot.targets.navigator
        if navigator is None or navigator is not self._budgeted_navigator:
            return None
        return {**self._budget, "burned_lb": self._loop.fuel.used_lb - self._used_before_lb}

    async def update_budgets(self) -> None:
        """Budget what is left of each route when it is joined. The flight does not wait for the answer."""
        loop, autopilot = self._loop, self._loop.autopilot
        while self._config.budget_model and await self._route_joined.wait():
            self._route_joined.clear()
            if (navigator := autopilot.targets.navigator) is None or navigator.guidance is None:
                continue
            route, used_lb = navigator.route, loop.fuel.used_lb
            distance_nm = navigator.get_status()["distance_to_go_nm"]
            start, end = (autopilot.state.lat_deg, autopilot.state.lon_deg), route.waypoints[-1].position
            try:
                process = await asyncio.to_thread(self._run_budget_command, start, end, distance_nm)
            except subprocess.TimeoutExpired as error:
                loop.log.warning("budget_failed", reason=f"it took more than {error.timeout:g} s")
                continue
            if process.returncode:
                loop.log.warning("budget_failed", reason=process.stderr.strip())
            elif navigator is autopilot.targets.navigator:
                result = orjson.loads(process.stdout)
                self._budget = {name: result[key] / KG_PER_LB for name, key in _BUDGET_FIELDS.items()}
                self._budget |= {"distance_nm": distance_nm, "extrapolation": result["extrapolation"]}
                self._budgeted_navigator, self._used_before_lb = navigator, used_lb
                loop.log.info("route_budget", route=route.name, **self._budget)

    def _run_budget_command(
        self, start: Position, end: Position, distance_nm: float
    ) -> subprocess.CompletedProcess[str]:
        """In another process, since the daemon imports no data-frame library."""
        command = [
            *(sys.executable, "-P", "-m", "sild", "budget", "route", str(self._config.budget_model)),
            f"--distance-km={distance_nm * M_PER_NM / 1000}",
            f"--origin={start[0]:f},{start[1]:f}",
            f"--destination={end[0]:f},{end[1]:f}",
            f"--aircraft={self._loop.autopilot.aircraft.name}",
            "--json",
        ]
        return subprocess.run(command, capture_output=True, text=True, timeout=_BUDGET_TIMEOUT_S)
