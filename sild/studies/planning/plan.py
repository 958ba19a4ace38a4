"""`sild plan`: a whole flight's speeds, levels and fuel, beside a baseline."""

from dataclasses import replace
from pathlib import Path

import orjson

from sild.errors import InputError
from sild.files import write_atomically
from sild.flight.aircraft import DEFAULT_AIRCRAFT, Aircraft, load_aircraft
from sild.flight.units import parse_duration_s, parse_weight_lb
from sild.flight.weather import CALM_WEATHER, Weather
from sild.formatting import format_duration
from sild.navigation.plan import MAX_PLAN_BYTES, SIGNATURE, FlightPlan, build_track, is_plan_file, load_plan
from sild.navigation.route import Route
from sild.navigation.route_files import load_route
from sild.navigation.simbrief_parser import PLANNING_INPUTS
from sild.navigation.weather_files import load_weather, read_briefing
from sild.performance.cruise import check_cost_index
from sild.performance.model import PerformanceModel
from sild.performance.planning.optimizer import find_time_range_s, optimize_strategy
from sild.performance.planning.strategy import FixedChoices
from sild.record.outputs import Inputs, check_output
from sild.studies.planning.airport_route import build_airport_route
from sild.studies.planning.inputs import (
    Quantity,
    apply_briefing_weight,
    load_planning_model,
    parse_fixed_choices,
    reduce_weather,
)
from sild.studies.planning.loading import Loading, get_baseline_speeds, is_on_time, solve_flight
from sild.studies.planning.summary import PlanResult, list_warnings, summarize_plan


def _load_route(route: Path | str | Route, destination: str | None) -> Route:
    if destination is not None:
        return build_airport_route(str(route), destination)
    if not isinstance(route, Route) and is_plan_file(route):
        return load_plan(route).route
    return load_route(route)


def _build_baseline(aircraft: Aircraft, model: PerformanceModel, plan: FlightPlan) -> FlightPlan:
    """Fly the baseline's speeds, from the plan's start, at the single level of least fuel."""
    speeds = get_baseline_speeds(aircraft)
    fixed = FixedChoices(None, speeds, speeds, speeds, True, plan.fixed.max_level_ft)
    strategy, trajectory, _ = optimize_strategy(
        model, aircraft.limits, plan.track, plan.weather, plan.start, fixed=fixed
    )
    limits = aircraft.limits
    fuel_lb = (plan.fuel_lb or 0.0) + max(trajectory.fuel_lb - plan.trajectory.fuel_lb, 0.0)
    return replace(
        plan,
        strategy=strategy,
        trajectory=trajectory,
        cost_index=0.0,
        required_time_s=None,
        fuel_lb=min(fuel_lb, limits.max_fuel_lb, plan.start.weight_lb - limits.empty_weight_lb),
        fixed=fixed._replace(levels=strategy.list_levels()),
    )


def _check_flight_time(aircraft: Aircraft, model: PerformanceModel, plan: FlightPlan) -> None:
    if plan.required_time_s is None or is_on_time(plan.trajectory, plan.required_time_s):
        return
    min_s, max_s = find_time_range_s(model, aircraft.limits, plan.track, plan.weather, plan.start, plan.fixed)
    raise InputError(
        f"flight time {format_duration(plan.required_time_s)} ({plan.required_time_s:.0f} s) cannot be "
        f"met; the feasible range is {format_duration(min_s)} to {format_duration(max_s)} "
        f"({min_s:.0f} to {max_s:.0f} s)"
    )


def _save_plans(plans: dict[Path, FlightPlan], inputs: Inputs, force: bool) -> None:
    """Check every output before writing any."""
    contents = {
        path: orjson.dumps(plan.to_dict(), option=orjson.OPT_APPEND_NEWLINE) for path, plan in plans.items()
    }
    for path, content in contents.items():
        if len(content) > MAX_PLAN_BYTES:
            raise InputError(
                f"out {path} would exceed the limit of {MAX_PLAN_BYTES >> 20} MiB; give coarser weather"
            )
        check_output(path, inputs, force, SIGNATURE)
    for path, content in contents.items():
        write_atomically(path, content)


def plan(
    route: Path | str | Route,
    destination: str | None = None,
    *,
    weight: Quantity | None = None,
    landing_weight: Quantity | None = None,
    payload: Quantity | None = None,
    reserve: Quantity | None = None,
    cost_index: float | None = None,
    flight_time: Quantity | None = None,
    weather: Path | str | Weather | None = None,
    isa_deviation: float | None = None,
    level: Quantity | None = None,
    max_level: Quantity | None = None,
    speed: Quantity | None = None,
    climb_speed: Quantity | None = None,
    cruise_speed: Quantity | None = None,
    descent_speed: Quantity | None = None,
    aircraft: Path | str | Aircraft = DEFAULT_AIRCRAFT,
    schedule: Path | str | None = None,
    out: Path | str | None = None,
    baseline_out: Path | str | None = None,
    force: bool = False,
) -> PlanResult:
    """Plan a flight along `route`, or from the airport `route` to `destination`.

    The arguments are the options of `sild plan`.
    """
    if cost_index is not None and flight_time is not None:
        raise InputError("give a cost index or a flight time, not both")
    if out and baseline_out and Path(out).resolve() == Path(baseline_out).resolve():
        raise InputError(f"out and baseline out are both {out}; name two files")
    profile = aircraft if isinstance(aircraft, Aircraft) else load_aircraft(aircraft)
    model = load_planning_model(profile, schedule)
    fixed = parse_fixed_choices(
        profile, (level, max_level), speed, (climb_speed, cruise_speed, descent_speed)
    )
    weights = weight, landing_weight, payload, reserve
    loading = Loading._make(None if value is None else parse_weight_lb(value) for value in weights)
    flight_time_s = None if flight_time is None else parse_duration_s(flight_time)
    loaded_route = _load_route(route, destination)
    loaded_route.check_aircraft(profile)
    warnings = [warning for warning in loaded_route.warnings if not warning.startswith(PLANNING_INPUTS)]
    input_paths = [path for path in (route, weather, schedule) if isinstance(path, Path | str)]
    if destination is None and not isinstance(route, Route) and (briefing := read_briefing(route)):
        loading = apply_briefing_weight(profile, briefing, loading, warnings)
        weather = weather or briefing.weather
        cost_index = briefing.cost_index if cost_index is None else cost_index
    check_cost_index(cost_index := cost_index or 0.0)

    track = build_track(loaded_route)
    route_weather = reduce_weather(load_weather(weather, isa_deviation) or CALM_WEATHER, profile, track)
    flight = solve_flight(
        profile,
        model,
        track,
        route_weather,
        loading,
        cost_index=cost_index,
        flight_time_s=flight_time_s,
        fixed=fixed,
    )
    flight_plan = FlightPlan(
        profile.name,
        loaded_route,
        route_weather,
        flight.start,
        *flight.solution,
        flight_time_s,
        flight.fuel_on_board_lb,
        fixed,
    )
    _check_flight_time(profile, model, flight_plan)
    baseline_plan = _build_baseline(profile, model, flight_plan)
    outputs = {Path(path): item for path, item in ((out, flight_plan), (baseline_out, baseline_plan)) if path}
    _save_plans(outputs, input_paths, force)
    warnings += list_warnings(profile, model, flight, flight_plan)
    return summarize_plan(profile, flight, flight_plan, baseline_plan, warnings)
