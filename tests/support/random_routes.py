"""Seeded random routes flown on embedded JSBSim, and measured independently of the navigator."""

from math import exp, inf, log, radians, tan
from random import Random
from typing import NamedTuple

from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.geodesy import compute_span
from sild.flight.units import GRAVITY_MPS2, M_PER_NM, MPS_PER_KT
from sild.navigation.route import Route
from sild.runtime.requests import FollowRoute
from sild.sims.coarse import CoarseSim
from sild.studies.simulation.flight import Flight
from tests.support.loopback import EventLog
from tests.support.routes import build_route, filter_events, load_registry

TICK_HZ = 5
_ALTITUDES_AND_SPEEDS = ((7_000, 230), (20_000, 280), (35_000, 265))
_TIMEOUT_PER_LEG_S = 3600


class RouteCase(NamedTuple):
    route: Route
    start: Condition


class RouteOutcome(NamedTuple):
    is_finished: bool
    passed_names: list[str]
    closest_distances_m: list[float]  # to each waypoint, on the legs to it and from it
    recovery_count: int
    turn_radius_m: float  # in still air, at the aircraft's bank limit
    tas_kt: float
    duration_s: float


def generate_case(seed, wind_range_kt=(0, 120)):
    """2 to 5 legs of 1 to 40 nm. A third of the turns are 150° to 180°, and a third of the winds maximal."""
    random = Random(seed)
    course_deg, legs = random.uniform(0, 360), []
    for _ in range(random.randint(2, 5)):
        length_nm = max(exp(random.uniform(log(0.7), log(40))), 1.0)
        legs.append((course_deg, length_nm * M_PER_NM / 1000))
        turn_deg = min(random.uniform(150, 190), 180) if random.random() < 1 / 3 else random.uniform(0, 150)
        course_deg += random.choice((-1, 1)) * turn_deg
    altitude_ft, speed_kt = random.choice(_ALTITUDES_AND_SPEEDS)
    lat_deg, lon_deg = random.uniform(-70, 70), random.uniform(-180, 180)
    wind_kt = wind_range_kt[1] if random.random() < 1 / 3 else random.uniform(*wind_range_kt)
    start = Condition(
        altitude_ft,
        140_000,
        speed_kt,
        legs[0][0],
        lat_deg=lat_deg,
        lon_deg=lon_deg,
        wind_from_deg=random.uniform(0, 360),
        wind_kt=wind_kt,
    )
    return RouteCase(build_route(*legs, start=(lat_deg, lon_deg), altitude_ft=altitude_ft), start)


def fly_case(case, pilot="direct", heading_law="lookahead", registry=None):
    route, aircraft, log = case.route, load_aircraft(), EventLog()
    flight = Flight(
        aircraft,
        case.start,
        registry=registry or load_registry(),
        heading_law=heading_law,
        tick_hz=TICK_HZ,
        sim=CoarseSim,
        observers=[log],
    )
    flight.apply_request(FollowRoute(route, pilot=pilot))
    navigator = flight.autopilot.targets.navigator
    bank_rad = radians(aircraft.limits.max_bank_deg)
    turn_radius_m = (flight.state.tas_kt * MPS_PER_KT) ** 2 / (GRAVITY_MPS2 * tan(bank_rad))
    closest_distances_m = [inf] * len(route.waypoints)
    while not navigator.finished and flight.state.time_s < _TIMEOUT_PER_LEG_S * len(route.spans):
        first_leg = navigator.guidance.leg if navigator.guidance else 1
        state = flight.fly(2, lambda *_: navigator.finished).state
        for index in range(first_leg - 1, navigator.guidance.leg + 1):
            span = compute_span((state.lat_deg, state.lon_deg), route.waypoints[index].position)
            closest_distances_m[index] = min(closest_distances_m[index], span.length_m)
    return RouteOutcome(
        is_finished=navigator.finished,
        passed_names=[event["waypoint"] for event in filter_events(log.events, "waypoint_passed")],
        closest_distances_m=closest_distances_m[1:],
        recovery_count=len(filter_events(log.events, "waypoint_recovery")),
        turn_radius_m=turn_radius_m,
        tas_kt=flight.state.tas_kt,
        duration_s=flight.state.time_s,
    )


def find_failure(case, outcome):
    """Describe why the flight did not fly the route, or return None."""
    if not outcome.is_finished:
        return f"not finished after {outcome.duration_s:,.0f} s"
    if outcome.passed_names != [point.name for point in case.route.waypoints[1:]]:
        return f"passed {outcome.passed_names}"
    # A 120° fly-by turn passes one radius from its waypoint, and a tailwind widens the radius.
    tailwind_factor = (1 + case.start.wind_kt / outcome.tas_kt) ** 2
    if max(outcome.closest_distances_m) > 2500 + outcome.turn_radius_m * tailwind_factor:
        return f"a waypoint's closest distance was {max(outcome.closest_distances_m):,.0f} m"
    return None
