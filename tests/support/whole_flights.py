"""Routes and plans flown to their end on embedded JSBSim, and measured independently of the guidance."""

from functools import cache

from sild.control.schedule import load_schedule_or_default
from sild.flight.aircraft import load_aircraft
from sild.flight.geodesy import offset_position
from sild.flight.units import M_PER_NM, parse_speed
from sild.flight.weather import Weather, compute_wind_components_kt
from sild.flight.weather_points import WeatherPoint
from sild.navigation.route import Route, Waypoint
from sild.runtime.requests import SetTargets
from sild.runtime.start import build_route_start, load_route_request
from sild.sims.coarse import CoarseSim
from sild.studies.simulation.flight import Flight
from tests.support.loopback import EventLog
from tests.support.routes import filter_events, load_registry

B738 = load_aircraft()
load_schedule = cache(lambda: load_schedule_or_default(B738))


def build_straight_route(*points, course_deg=90, start=(45.0, 0.0), **altitudes_ft):
    """Each point is a distance in nm, and a dictionary of the waypoint's constraints."""
    waypoints = [
        Waypoint(
            *offset_position(start, course_deg, distance_nm * M_PER_NM), name=f"P{distance_nm}", **fields
        )
        for distance_nm, fields in points
    ]
    return Route("straight", waypoints, **altitudes_ft)


def build_jet(from_deg, peak_kt):
    """A wind that grows with altitude, to `peak_kt` at FL340."""
    levels = (0, 0.1), (18_000, 0.4), (34_000, 1.0), (41_000, 0.8)
    return Weather(
        WeatherPoint(0, 0, 0, altitude_ft, *compute_wind_components_kt(from_deg, peak_kt * fraction), 0)
        for altitude_ft, fraction in levels
    )


class WholeFlight(Flight):
    """It starts where `given`, a route or a plan, does, and keeps every state and event."""

    def __init__(self, given, *, speed=None, weather=None, aircraft=B738, has_model=True, out=None, **start):
        request, self._log, self.states = load_route_request(given), EventLog(), []
        schedule = load_schedule() if has_model and aircraft is B738 else None
        weather = weather or request.forecast
        condition = build_route_start(aircraft, schedule, request, weather, speed=speed, **start)
        options = {"registry": load_registry(), "tick_hz": 5, "sim": CoarseSim, "observers": [self._log]}
        super().__init__(aircraft, condition, schedule=schedule, out=out, **options)
        self.apply_request(request)
        if speed:
            self.apply_request(SetTargets(parse_speed(speed)))
        self.route, self.navigator = request.route, self.autopilot.targets.navigator

    def fly_until(self, predicate, timeout_s=40_000):
        """Fly until `predicate(state)` is true, or the route ends."""
        return self.fly(
            timeout_s,
            lambda state, _: self.states.append(state) or self.navigator.finished or predicate(state),
        )

    def fly_to_end(self):
        self.fly_until(lambda _: False)
        assert self.navigator.finished
        return self

    def find_events(self, name):
        return filter_events(self._log.events, name)

    def list_warnings(self):
        return [event["event"] for event in self.metrics.warnings]

    def find_state_abeam(self, waypoint):
        """Return the state nearest to `waypoint`, on a flat Earth."""
        return min(
            self.states,
            key=lambda state: (
                (state.lat_deg - waypoint.lat_deg) ** 2 + (state.lon_deg - waypoint.lon_deg) ** 2 / 2
            ),
        )
