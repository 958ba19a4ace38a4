"""From the user's options to a starting condition and the first requests."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sild.control.parameters import parse_controller_spec, validate_updates
from sild.control.registry import ControllerRegistry, get_unique_name
from sild.control.schedule import Schedule
from sild.control.selection import DEFAULT_CONTROLLERS
from sild.errors import InputError
from sild.flight import units
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import (
    compute_pressure_ratio,
    compute_sound_speed_kt,
    ias_from_mach,
    mach_from_ias,
)
from sild.flight.condition import Condition, FlightCondition, Turbulence
from sild.flight.geodesy import solve_wind_triangle
from sild.flight.speed_schedule import limit_low_altitude_speed_kt, select_changeover_kt
from sild.flight.units import Speed
from sild.flight.weather import Weather, compute_wind_components_kt, compute_wind_direction_and_speed
from sild.navigation.plan import FlightPlan, is_plan_file, load_plan
from sild.navigation.route import Route
from sild.navigation.virtual_pilot import PilotKind
from sild.runtime.requests import FollowRoute, Request, UseController, UseLaw, UseSchedule, build_use_request


def build_start_condition(
    aircraft: Aircraft,
    schedule: Schedule | None = None,
    *,
    altitude: str | float | None = None,
    weight: str | float | None = None,
    speed: str | float | Speed | None = None,
    heading: str | float | None = None,
    wind: str = "0/0",
    turbulence: Turbulence = "none",
    seed: int = 0,
    route: Route | None = None,
    learns_fuel: bool = False,
    weather: Weather | None = None,
    fuel: str | float | None = None,
) -> Condition:
    """Quantities are as users type them. An omitted one comes from the aircraft's typical cruise.

    With a route, the start is its first waypoint, by default at its first altitude and on track.
    With `learns_fuel`, `econ` needs no schedule, and then starts at the cruise speed.
    With `weather` and no route, the start is in the middle of the weather's data.
    """
    if not 0 <= seed < 2**31:
        raise InputError(f"seed {seed} must be from 0 to {2**31 - 1}")
    cruise = aircraft.cruise
    if route is not None:
        route.check_aircraft(aircraft)
        if altitude is None and route.first_altitude_ft:
            altitude = min(route.first_altitude_ft, aircraft.limits.ceiling_ft)
    course_deg = route.spans[0].start_course_deg if route else 90.0
    altitude_ft = cruise.altitude_ft if altitude is None else units.parse_altitude_ft(altitude)
    weight_lb = cruise.weight_lb if weight is None else units.parse_weight_lb(weight)
    heading_deg = course_deg if heading is None else units.parse_heading_deg(heading)
    wind_from_deg, wind_kt = units.parse_wind(wind)
    pressure = compute_pressure_ratio(min(max(altitude_ft, 0.0), aircraft.limits.ceiling_ft))
    requested = None if speed is None else units.parse_speed(speed)
    is_econ_unknown = requested == Speed("econ") and not (schedule and schedule.has_speeds)
    if is_econ_unknown and not learns_fuel:
        raise InputError("speed econ is not known before this flight; give knots or a Mach number")
    if requested is None or is_econ_unknown:
        ias_kt = min(cruise.speed_kt, 0.95 * aircraft.limits.max_ias_kt(pressure))
    elif requested.kind == "econ" and schedule:
        angle_deg = abs(units.wrap_180(wind_from_deg - heading_deg)) if wind_kt else 0.0
        ias_kt = schedule.look_up(FlightCondition(altitude_ft, weight_lb, wind_kt, angle_deg)).speed_kt
        # Like any target in flight, the schedule's speed is kept inside the limits.
        ias_kt = max(ias_kt, aircraft.limits.min_ias_kt(max(weight_lb, 0.0)))
        ias_kt = min(ias_kt, aircraft.limits.max_ias_kt(pressure))
    elif requested.kind == "mach":
        changeover_kt = requested.changeover_kt or select_changeover_kt(
            aircraft, requested.value, altitude_ft
        )
        ias_kt = min(ias_from_mach(requested.value, pressure), changeover_kt)
    else:
        ias_kt = requested.value
    if requested.kind != "kt" if requested else route:
        ias_kt = limit_low_altitude_speed_kt(ias_kt, altitude_ft, altitude_ft)
    start = Condition(altitude_ft, weight_lb, ias_kt, heading_deg, wind_from_deg, wind_kt, turbulence, seed)
    if fuel is not None:
        start = replace(start, fuel_lb=units.parse_weight_lb(fuel))
    if weather is not None:
        lat_deg, lon_deg = weather.get_central_position() or (start.lat_deg, start.lon_deg)
        start = replace(start, lat_deg=lat_deg, lon_deg=lon_deg, weather=weather)
    if route is None:
        return start
    aircraft.check(start)
    lat_deg, lon_deg = route.waypoints[0].position
    start = replace(start, lat_deg=lat_deg, lon_deg=lon_deg)
    return (
        start if heading is not None else replace(start, heading_deg=_compute_heading_deg(start, course_deg))
    )


def build_route_start(
    aircraft: Aircraft,
    schedule: Schedule | None,
    request: FollowRoute,
    weather: Weather | None,
    **options: Any,
) -> Condition:
    """Return the start for `request`. `options` are those of `build_start_condition`, and outrank its own.

    A plan gives the altitude, speed, weight and fuel. Under vertical navigation, a route gives the altitude
    and speed of its first waypoint, or starts 1,500 ft over its origin.
    """
    route, plan = request.route, request.plan
    options = {name: value for name, value in options.items() if value is not None}
    defaults: dict[str, Any] = {}
    if plan:
        plan.check_aircraft(aircraft)
        _, altitude_ft, weight_lb, _, ias_kt, _ = plan.start
        defaults = {"altitude": altitude_ft, "weight": weight_lb, "speed": ias_kt}
        if "altitude" in options:
            del defaults["speed"]
        if plan.fuel_lb and "weight" not in options:
            defaults["fuel"] = min(plan.fuel_lb, weight_lb - aircraft.limits.empty_weight_lb)
    elif route and request.pilot == "direct":
        first = route.waypoints[0]
        defaults = {
            "altitude": next(iter(first.list_altitudes_ft()), route.start_altitude_ft),
            "speed": first.speed,
        }
    return build_start_condition(
        aircraft, schedule, route=route, weather=weather, learns_fuel=True, **defaults | options
    )


def load_route_request(
    given: Path | str | Route | FlightPlan, pilot: PilotKind = "direct", seed: int = 0
) -> FollowRoute:
    """Read a route or a plan, whichever `given` is."""
    if isinstance(given, Route) or not (isinstance(given, FlightPlan) or is_plan_file(given)):
        from sild.navigation.route_files import load_route  # its parsers take 2 MB of the daemon

        return FollowRoute(load_route(given), pilot, seed)
    plan = load_plan(given)
    plan.track  # noqa: B018  (it is cached, so that the tick does not build it)
    return FollowRoute(plan.route, pilot, seed, plan)


def _compute_heading_deg(start: Condition, course_deg: float) -> float:
    """Return the heading that tracks `course_deg` in the wind at `start`."""
    wind = start.wind_from_deg, start.wind_kt
    if start.weather is not None:
        sample = start.weather.sample(start.lat_deg, start.lon_deg, start.altitude_ft, 0.0)
        north_kt, east_kt = compute_wind_components_kt(*wind)
        wind = compute_wind_direction_and_speed(
            north_kt + sample.wind_north_kt, east_kt + sample.wind_east_kt
        )
    mach = mach_from_ias(start.ias_kt, compute_pressure_ratio(start.altitude_ft))
    return solve_wind_triangle(course_deg, mach * compute_sound_speed_kt(start.altitude_ft), *wind)[0]


def build_initial_requests(
    registry: ControllerRegistry,
    schedule: Schedule | None,
    speed_law: str | None = None,
    heading_law: str | None = None,
    controllers: Iterable[str] = (),
) -> list[Request]:
    """`controllers` are written like `lqr:gain=0.5`. Two of them cannot share an output."""
    requests: list[Request] = [
        UseLaw(registry.find_law("speed", speed_law)),
        UseLaw(registry.find_law("heading", heading_law)),
        UseSchedule(schedule),
    ]
    replacements = (registry.find_controller(name) for name in DEFAULT_CONTROLLERS)
    requests += [build_use_request(info) for info in replacements if not info.is_shipped]
    owners: dict[str, str] = {}
    for spec in controllers:
        request = build_controller_request(registry, spec)
        info, name = request.controller, request.controller.name
        if schedule and get_unique_name(info) in schedule.controllers:
            schedule.check_controller(info)
        for signal in info.outputs:
            if owners.setdefault(signal, name) != name:
                raise InputError(
                    f"controllers {owners[signal]!r} and {name!r} both output {signal}; choose one"
                )
        requests.append(request)
    return requests


def build_controller_request(registry: ControllerRegistry, spec: str) -> UseController:
    """`spec` is written like `lqr:gain=0.5`. Raises InputError for an unknown name or a bad value."""
    name, values = parse_controller_spec(spec)
    info = registry.find_controller(name)
    validate_updates(info.label, info.parameters, info.default_values, values)
    return build_use_request(info, values)
