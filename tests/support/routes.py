"""Synthetic routes, and flights along them."""

from functools import cache

from sild.control.registry import ControllerRegistry
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.geodesy import offset_position
from sild.navigation.route import Route, Waypoint
from sild.sims.coarse import CoarseSim
from sild.studies.simulation.flight import Flight
from tests.support.loopback import EventLog

ORIGIN = (45.0, -30.0)
load_registry = cache(ControllerRegistry)


def build_route(*legs, start=ORIGIN, altitude_ft=20_000):
    """Each leg is a course and kilometres, and perhaps the altitude at its end."""
    points = [Waypoint(*start, altitude_ft)]
    for course_deg, length_km, *altitude in legs:
        points.append(
            Waypoint(*offset_position(points[-1].position, course_deg, 1000 * length_km), *altitude)
        )
    return Route("made up", points)


def write_route(path, route):
    rows = (f"{point.lat_deg},{point.lon_deg},{point.altitude_ft or ''}" for point in route.waypoints)
    path.write_text("\n".join(["lat,lon,altitude_ft", *rows]))
    return path


def start_flight(start=ORIGIN, heading_deg=90, options=(), **condition):
    """It keeps every event in `events`."""
    condition = Condition(20_000, 140_000, 250, heading_deg, lat_deg=start[0], lon_deg=start[1], **condition)
    log = EventLog()
    defaults = {"registry": load_registry(), "tick_hz": 10, "sim": CoarseSim, "observers": [log]}
    flight = Flight(load_aircraft(), condition, **defaults | dict(options))
    flight.events = log.events
    return flight


def filter_events(events, name):
    return [event for event in events if event["event"] == name]


def fly_to_route_end(flight, within_s):
    flight.fly(within_s, lambda *_: flight.autopilot.targets.navigator is None)
    assert filter_events(flight.events, "route_finished")
    return flight.state
