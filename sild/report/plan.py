"""A flight plan's profile: alone, beside another plan, or beside the flights that followed it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from sild.flight.geodesy import compute_span
from sild.flight.units import M_PER_NM
from sild.formatting import format_duration
from sild.navigation.plan import FlightPlan
from sild.performance.planning.trajectory import Trajectory
from sild.record.timeline import Floats
from sild.report.content import BLACK, RED, Axis, Plot, Report, Section, Series, Table, get_color
from sild.report.flight_metrics import FlightMetrics
from sild.studies.planning.summary import build_navigation_log, list_cruise_levels_ft

_MAX_POINT_COUNT = 3000
_JOIN_CANDIDATE_COUNT = 1000
_MAX_NAMED_WAYPOINTS = 25
_DISTANCE_AXIS = Axis("distance, NM")
_QUANTITIES = {
    "altitude_ft": ("Altitude profile", Axis("ft", min_span=100)),
    "ias_kt": ("Indicated airspeed", Axis("kt", min_span=5)),
    "mach": ("Mach number", Axis("Mach", min_span=0.02)),
    "fuel_used_lb": ("Fuel used", Axis("lb")),
}
_LOG_COLUMNS = {
    "distance_nm": "Distance, NM",
    "course_deg": "Course, °",
    "altitude_ft": "Altitude, ft",
    "ias_kt": "IAS, kt",
    "mach": "Mach",
    "ground_speed_kt": "Ground speed, kt",
    "wind_from_deg": "Wind from, °",
    "wind_kt": "Wind, kt",
    "isa_deviation_c": "ISA deviation, °C",
    "fuel_used_lb": "Fuel used, lb",
}


class Profile(NamedTuple):
    """`columns` has `distance_nm`, `time_s` and each plotted quantity."""

    name: str
    columns: dict[str, Floats]
    is_planned: bool

    def get_total(self, name: str) -> float:
        return float(self.columns[name][-1] - self.columns[name][0])


def _build_planned_profile(name: str, plan: FlightPlan) -> Profile:
    points = plan.trajectory.points
    names = ("distance_nm", "time_s", "altitude_ft", "ias_kt", "mach", "weight_lb")
    columns = {name: np.array([getattr(point, name) for point in points]) for name in names}
    return Profile(name, columns | {"fuel_used_lb": points[0].weight_lb - columns["weight_lb"]}, True)


def _find_join_nm(plan: FlightPlan, lat_deg: float, lon_deg: float) -> float:
    """Return the first along-track distance that is within one step of being nearest to the position."""
    distances_nm, step_nm = np.linspace(0, plan.track.length_nm, _JOIN_CANDIDATE_COUNT, retstep=True)
    positions = map(plan.track.get_position, distances_nm)
    offsets_m = np.array([compute_span((lat_deg, lon_deg), position).length_m for position in positions])
    return float(distances_nm[np.argmax(offsets_m < offsets_m.min() + step_nm * M_PER_NM / 2)])


def _build_flown_profile(flight: FlightMetrics, plan: FlightPlan) -> Profile:
    """Take the run's last route, or else all of it. Its fuel starts at the plan's where it joined."""
    first, end, _ = (flight.list_routes() or [(0, flight.row_count, {})])[-1]
    rows = np.unique(np.linspace(first, max(end - 1, first), _MAX_POINT_COUNT).round().astype(int))
    columns = {name: flight.columns[name][rows] for name in ("distance_nm", *_QUANTITIES)}
    join_nm = _find_join_nm(plan, flight.columns["lat_deg"][first], flight.columns["lon_deg"][first])
    join_lb = plan.start.weight_lb - plan.trajectory.get_point(join_nm).weight_lb
    columns["distance_nm"] += join_nm - columns["distance_nm"][0]
    columns["fuel_used_lb"] += join_lb - columns["fuel_used_lb"][0]
    return Profile(f"{flight.label} flown".strip(), columns | {"time_s": flight.elapsed_s[rows]}, False)


def _build_markers(plan: FlightPlan) -> list[Series]:
    distances_nm, names = plan.track.waypoint_distances_nm, [point.name for point in plan.route.waypoints]
    altitudes_ft = [plan.trajectory.get_point(distance_nm).altitude_ft for distance_nm in distances_nm]
    has_labels = len(names) <= _MAX_NAMED_WAYPOINTS
    markers = [Series("", distances_nm, altitudes_ft, BLACK, "named dots" if has_labels else "dots", names)]
    limits = [
        (constraint.distance_nm, altitude_ft, constraint.name)
        for constraint in plan.track.constraints
        for altitude_ft in {constraint.min_altitude_ft, constraint.max_altitude_ft}
        if np.isfinite(altitude_ft)
    ]
    if limits:
        limit_distances_nm, limits_ft, texts = zip(*limits, strict=True)
        markers.append(Series("constraint", limit_distances_nm, limits_ft, RED, "dots", texts))
    return markers


def _build_profile_section(title: str, plan: FlightPlan, profiles: Sequence[Profile]) -> Section:
    flown_count = sum(not profile.is_planned for profile in profiles)
    plots = []
    for name, (plot_title, axis) in _QUANTITIES.items():
        layers = [
            Series(
                profile.name,
                profile.columns["distance_nm"],
                profile.columns[name],
                BLACK if index == flown_count > 0 else get_color(index),
                "dashed" if profile.is_planned and flown_count else "line",
            )
            for index, profile in enumerate(profiles)
        ]
        is_altitude = name == "altitude_ft"
        layers += _build_markers(plan) if is_altitude else []
        plot_name = f"plan-{name.partition('_')[0]}"
        plots.append(
            Plot(plot_name, plot_title, _DISTANCE_AXIS, axis, layers, 320 if is_altitude else 190, True)
        )
    rows = [
        [
            profile.name,
            profile.get_total("distance_nm"),
            format_duration(profile.get_total("time_s")),
            profile.get_total("fuel_used_lb"),
        ]
        for profile in profiles
    ]
    return Section(title, [*plots, Table(["", "Distance, NM", "Time", "Fuel, lb"], rows, digits=4)])


def _describe_plan(label: str, plan: FlightPlan) -> str:
    levels = ", then ".join(f"{level_ft:,.0f} ft" for level_ft in list_cruise_levels_ft(plan))
    return (
        f"{label} takes {format_duration(plan.trajectory.duration_s)} and {plan.trajectory.fuel_lb:,.0f} lb "
        f"of fuel for {plan.track.length_nm:,.0f} NM, at {levels}."
    )


def build_plan_report(plans: dict[str, FlightPlan]) -> Report:
    """Build the report of one plan, or of several overlaid. The keys label them."""
    (first_label, first), *_ = plans.items()
    profiles = [_build_planned_profile(label, plan) for label, plan in plans.items()]
    conclusion = [_describe_plan(label, plan) for label, plan in plans.items()]
    conclusion += [f"Constraint not met at {unmet}." for unmet in first.trajectory.unmet_constraints]
    rows = [
        [
            row["name"],
            format_duration(row["time_s"]),
            *(round(row[name], 3 if name == "mach" else None) for name in _LOG_COLUMNS),
        ]
        for row in build_navigation_log(first)
    ]
    sections = [
        _build_profile_section("Profile", first, profiles),
        Section(
            f"Navigation log of {first_label}", [Table(["Waypoint", "Time", *_LOG_COLUMNS.values()], rows)]
        ),
    ]
    return Report("plan", f"Plan {first.route.name}", conclusion, sections)


def _find_recorded_plan(flight: FlightMetrics) -> FlightPlan | None:
    """Return the plan of the run's last route, if it had one."""
    requests = [change.arguments for _, change in flight.changes if change.name == "follow_route"]
    stored = next((arguments.get("plan") for arguments in reversed(requests) if arguments["route"]), None)
    return FlightPlan.from_dict(orjson.loads(stored), f"run {flight.run.directory}") if stored else None


def _describe_deviation(flight: FlightMetrics, flown: Profile, plan: FlightPlan) -> list[str]:
    """Compare with the part of `plan` that was flown. A flight of no distance or fuel gives no line."""
    start, end = (plan.trajectory.get_point(flown.columns["distance_nm"][row]) for row in (0, -1))
    if flight.find_event_rows("route_finished").size:
        end = plan.trajectory.points[-1]
    planned_lb, fuel_lb = start.weight_lb - end.weight_lb, flown.get_total("fuel_used_lb")
    delay_s = flown.get_total("time_s") - (end.time_s - start.time_s)
    if not (planned_lb > 0 and fuel_lb > 0):
        return []
    return [
        f"Over {end.distance_nm - start.distance_nm:,.0f} NM of its plan, {flight.label or 'the flight'} "
        f"burned {fuel_lb / planned_lb - 1:+z.1%} against the planned {planned_lb:,.0f} lb, and was "
        f"{abs(delay_s):,.0f} s {'late' if delay_s > 0 else 'early'}."
    ]


def compare_with_plans(
    flights: Sequence[FlightMetrics], plan: FlightPlan | None
) -> tuple[list[str], list[Section]]:
    """Return the conclusion and the section that compare each flight with `plan`, or else with its own."""
    lines: list[str] = []
    flown_profiles = []
    planned_profiles: dict[Trajectory, Profile] = {}
    first_plan = plan
    for flight in flights:
        if flight_plan := plan or _find_recorded_plan(flight):
            first_plan = first_plan or flight_plan
            flown_profiles.append(_build_flown_profile(flight, flight_plan))
            lines += _describe_deviation(flight, flown_profiles[-1], flight_plan)
            name = "plan" if plan else f"{flight.label} plan".strip()
            planned_profiles.setdefault(flight_plan.trajectory, _build_planned_profile(name, flight_plan))
    if first_plan is None:
        return [], []
    profiles = [*flown_profiles, *planned_profiles.values()]
    return lines, [_build_profile_section("Plan and flight", first_plan, profiles)]
