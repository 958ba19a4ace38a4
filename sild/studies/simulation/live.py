"""The control loop on X-Plane or FlightGear, ticked by a study rather than by the daemon."""

import time
from collections.abc import Callable
from math import cos, radians

from sild.errors import SildError
from sild.flight.condition import Condition
from sild.flight.state import State
from sild.flight.units import wrap_180
from sild.runtime.control_loop import ControlLoop
from sild.runtime.observer import TickRecord
from sild.sims.description import LiveLink

TICK_PERIOD_S = 0.02

_CONNECT_TIMEOUT_S = 10.0  # of the caller's time, as are the next two
_MIN_REPOSITION_S, _REPOSITION_TIMEOUT_S = 2.5, 40.0


def wait_for_wall_tick() -> float:
    """Sleep until the next tick in real time, and return the time."""
    time.sleep(TICK_PERIOD_S - time.monotonic() % TICK_PERIOD_S)
    return time.monotonic()


def _describe_start_errors(state: State, start: Condition) -> str | None:
    """Name the readings that disagree with `start`. An unknown one does, except the direction of no wind."""
    east_deg = wrap_180(state.lon_deg - start.lon_deg) * cos(radians(start.lat_deg))
    wind_error_deg = wrap_180(state.wind_from_deg - start.wind_from_deg) if start.wind_kt > 5 else 0.0
    errors = {
        "position (nm)": (60 * (abs(state.lat_deg - start.lat_deg) + abs(east_deg)), 20.0),
        "altitude (ft)": (state.altitude_ft - start.altitude_ft, 1500.0),
        "weight (lb)": (state.weight_lb - start.weight_lb, 0.01 * start.weight_lb),
        "wind speed (kt)": (state.wind_kt - start.wind_kt, 3.0 + 0.05 * start.wind_kt),
        "wind direction (deg)": (wind_error_deg, 10.0),
    }
    return (
        ", ".join(
            f"{name} is off by {error:,.0f}"
            for name, (error, tolerance) in errors.items()
            if not abs(error) <= tolerance
        )
        or None
    )


class LiveLoop:
    """`wait_for_tick` returns at the next tick, with the time."""

    def __init__(self, loop: ControlLoop, link: LiveLink, wait_for_tick: Callable[[], float]) -> None:
        self.loop, self._link, self._wait_for_tick = loop, link, wait_for_tick
        self.now_s = wait_for_tick()

    def tick(self) -> TickRecord | None:
        """Wait for the next tick, and run it."""
        self.now_s = self._wait_for_tick()
        return self.loop.tick(self.now_s)

    def _wait_until_clear(
        self, get_problem: Callable[[], str | None], timeout_s: float, min_s: float = 0.0
    ) -> str | None:
        """Tick until there is no problem, and return the one that remains at the timeout."""
        started_s = self.now_s
        while True:
            self.tick()
            elapsed_s, problem = self.now_s - started_s, get_problem()
            if elapsed_s > timeout_s or (elapsed_s >= min_s and not problem):
                return problem

    def _get_link_problem(self) -> str | None:
        if inhibit := self._link.get_engage_inhibit(frozenset(self.loop.autopilot.aircraft.axes), self.now_s):
            return inhibit.message
        link_state = self.loop.link_monitor.link_state
        return None if link_state == "live" else f"the simulator is {link_state}"

    def wait_for_simulator(self) -> str | None:
        """Return the problem if no data comes. A crashed aircraft is none: it can be repositioned."""
        problem = self._wait_until_clear(self._get_link_problem, _CONNECT_TIMEOUT_S)
        return None if self.loop.link_monitor.link_state == "live" else problem

    def reposition_aircraft(self, start: Condition) -> None:
        """Raise SildError unless the simulator's data then agrees with `start`."""
        self._link.reposition_aircraft(start, self.now_s)
        if problem := self._wait_until_clear(
            lambda: self._get_link_problem() or _describe_start_errors(self.loop.autopilot.state, start),
            _REPOSITION_TIMEOUT_S,
            _MIN_REPOSITION_S,
        ):
            raise SildError(f"the aircraft was not repositioned as requested: {problem}")
