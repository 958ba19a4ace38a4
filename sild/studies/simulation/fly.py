"""One flight, described as users type it. `sild fly` and `sild.fly` are this function."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from sild.control.registry import ControllerRegistry
from sild.control.schedule import load_schedule_or_default
from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT, load_aircraft
from sild.flight.condition import Turbulence
from sild.flight.units import Speed, parse_duration_s, parse_speed
from sild.flight.weather import Weather
from sild.navigation.plan import FlightPlan, load_plan
from sild.navigation.weather_files import load_weather
from sild.paths import to_path_list
from sild.performance.cruise import check_cost_index
from sild.runtime.requests import FollowRoute, SetTargets
from sild.runtime.start import build_route_start, load_route_request
from sild.studies.simulation.flight import DEFAULT_DURATION_S, Flight, FlightResult, check_tick_rate
from sild.studies.simulation.tracking import RouteTracker


def fly(
    *,
    altitude: str | float | None = None,
    weight: str | float | None = None,
    speed: str | float | None = None,
    heading: str | float | None = None,
    wind: str = "0/0",
    turbulence: Turbulence = "none",
    duration: str | float | None = None,
    route: str | Path | None = None,
    plan: str | Path | FlightPlan | None = None,
    cost_index: float | None = None,
    weather: str | Path | Weather | None = None,
    isa_deviation: float | None = None,
    fuel: str | float | None = None,
    pilot: Literal["direct", "virtual"] = "direct",
    speed_law: str | None = None,
    heading_law: str | None = None,
    controllers: str | Iterable[str] = (),
    schedule: str | Path | None = None,
    aircraft: str | Path = DEFAULT_AIRCRAFT,
    plugins: str | Path | Iterable[str | Path] = (),
    seed: int = 0,
    tick_hz: float = 50.0,
    out: str | Path | None = None,
) -> FlightResult:
    """Start trimmed at this condition on embedded JSBSim, hold it, and return the totals.

    A route or a plan starts at its first waypoint and, with no `duration`, ends at its last. `weather` is the
    actual weather, by default a plan's forecast, and `wind` is added to it. `controllers` are written
    like `lqr:gain=0.5`. If one fails, the shipped ones fly on and `verdict` says so. If the flight loses
    control, this raises SildError.
    """
    check_tick_rate(tick_hz)
    if route is not None and plan is not None:
        raise InputError("give a route or a plan, not both: a plan holds its route")
    if pilot != "direct" and (pilot != "virtual" or route is None):
        raise InputError(f"pilot {pilot!r:.40} must be direct, or virtual with a route")
    given = route if plan is None else load_plan(plan)
    request = FollowRoute(None) if given is None else load_route_request(given, pilot, seed)
    duration_s = DEFAULT_DURATION_S if duration is None else parse_duration_s(duration)
    profile = load_aircraft(aircraft)
    gain_schedule = load_schedule_or_default(profile, Path(schedule) if schedule else None)
    target = None if speed is None else parse_speed(speed)
    if cost_index is not None:
        check_cost_index(cost_index)
        if target not in (None, Speed("econ")):
            raise InputError(f"a cost index chooses the speed, so omit speed {target}")
        target = Speed("econ")
    start = build_route_start(
        profile,
        gain_schedule,
        request,
        load_weather(weather or request.forecast, isa_deviation),
        altitude=altitude,
        weight=weight,
        fuel=fuel,
        speed=None if request.plan and target == Speed("econ") else target,
        heading=heading,
        wind=wind,
        turbulence=turbulence,
        seed=seed,
    )
    with Flight(
        profile,
        start,
        registry=ControllerRegistry(to_path_list(plugins)),
        schedule=gain_schedule,
        speed_law=speed_law,
        heading_law=heading_law,
        controllers=[controllers] if isinstance(controllers, str) else controllers,
        tick_hz=tick_hz,
        out=Path(out) if out else None,
        learns_fuel=target == Speed("econ"),
    ) as flight:
        if request.route:
            flight.apply_request(request)
        if target:
            flight.apply_request(SetTargets(speed=target, cost_index=cost_index))
        if request.route is None:
            return flight.fly(duration_s).get_result()
        tracker = RouteTracker(flight.autopilot, stop_at_end=duration is None)
        result = flight.fly(tracker.time_limit_s if duration is None else duration_s, tracker).get_result()
        if duration is None and flight.autopilot.targets.navigator:
            flight.fail(
                f"route {request.route.name} was not finished after {result.duration_s:,.0f} s; "
                "check the heading law"
            )
        return replace(result, route=tracker.summarize_errors())
