"""The result of `sild plan`: its totals and its navigation log."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import pairwise
from math import atan2, degrees
from statistics import fmean
from typing import Any

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import ZERO_CELSIUS_K, compute_standard_temperature_k
from sild.flight.weather import compute_wind_direction_and_speed
from sild.navigation.plan import FlightPlan
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.performance.planning.cruise_table import MIN_CLIMB_GRADIENT, compute_cruise_margin
from sild.performance.planning.dynamics import compute_tas_kt, compute_track_speed_kt
from sild.performance.planning.trajectory import Trajectory, TrajectoryPoint
from sild.studies.planning.loading import Flight

_SD_SAMPLE_COUNT, _MAX_FUEL_SD = 8, 0.02


@dataclass(frozen=True)
class PlanResult:
    """What `sild plan --json` prints, and the two plans. docs/planning.md defines each field."""

    route: str
    aircraft: str
    distance_nm: float
    cruise_levels_ft: list[float]
    climb_speed: str
    cruise_mach: list[float]
    descent_speed: str
    top_of_climb_nm: float
    top_of_descent_nm: float
    cost_index: float
    weight_lb: float
    landing_weight_lb: float
    payload_lb: float
    enroute_time_s: float
    enroute_fuel_lb: float
    takeoff_fuel_lb: float
    approach_fuel_lb: float
    trip_fuel_lb: float
    taxi_fuel_lb: float
    reserve_fuel_lb: float
    block_fuel_lb: float
    baseline: dict[str, Any]
    navigation_log: list[dict[str, Any]]
    unmet_constraints: list[dict[str, Any]]
    warnings: list[str]
    flight_plan: FlightPlan = field(repr=False)
    baseline_plan: FlightPlan = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON fields."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.repr}


def _list_cruise_points(trajectory: Trajectory) -> list[TrajectoryPoint]:
    return [point for point in trajectory.points[1:] if (point.thrust, point.phase) == ("level", "cruise")]


def list_cruise_levels_ft(plan: FlightPlan) -> list[float]:
    """Return the strategy's levels that are reached, in order, or else the highest altitude."""
    points = plan.trajectory.points
    flown_ft = {end.altitude_ft for end in points[1:] if end.thrust == "level"}
    levels_ft = [level.altitude_ft for level in plan.strategy.list_levels() if level.altitude_ft in flown_ft]
    return levels_ft or [round(max(point.altitude_ft for point in points), -2)]


def compute_cruise_mach_range(trajectory: Trajectory) -> list[float]:
    """Return the lowest and highest Mach numbers of the level cruise; none if there is no cruise."""
    machs = [point.mach for point in _list_cruise_points(trajectory)]
    return [round(min(machs), 3), round(max(machs), 3)] if machs else []


def _list_log_positions(plan: FlightPlan) -> list[tuple[float, str]]:
    trajectory = plan.trajectory
    names = (waypoint.name for waypoint in plan.route.waypoints)
    positions = list(zip(plan.track.waypoint_distances_nm, names, strict=True))
    tops = (trajectory.top_of_climb_nm, "top of climb"), (trajectory.top_of_descent_nm, "top of descent")
    positions += [top for top in tops if 0.0 < top[0] < plan.track.length_nm]
    positions += [
        (level.start_nm, f"step to {level.altitude_ft:,.0f} ft")
        for level in plan.strategy.list_levels()[1:]
        if level.start_nm < trajectory.top_of_descent_nm
    ]
    return sorted(positions, key=lambda position: position[0])


def build_navigation_log(plan: FlightPlan) -> list[dict[str, Any]]:
    """Return a row for each waypoint, step, top of climb and top of descent. Courses are inbound."""
    rows = []
    for (previous_nm, _), (distance_nm, name) in pairwise([(0.0, ""), *_list_log_positions(plan)]):
        point = plan.trajectory.get_point(distance_nm)
        north, east = plan.track.get_direction(distance_nm - 1e-6)
        tas_kt = compute_tas_kt(point.mach, point.altitude_ft, point.isa_deviation_c)
        north_kt, east_kt = point.wind_north_kt, point.wind_east_kt
        wind_from_deg, wind_kt = compute_wind_direction_and_speed(north_kt, east_kt)
        tailwind_kt, crosswind_kt = north_kt * north + east_kt * east, east_kt * north - north_kt * east
        fuel_used_lb = plan.start.weight_lb - point.weight_lb
        lat_deg, lon_deg = plan.track.get_position(distance_nm)
        rows.append(
            {
                "name": name,
                "lat_deg": lat_deg,
                "lon_deg": lon_deg,
                "distance_nm": distance_nm,
                "leg_nm": distance_nm - previous_nm,
                "course_deg": degrees(atan2(east, north)) % 360.0,
                "phase": point.phase,
                "altitude_ft": point.altitude_ft,
                "ias_kt": point.ias_kt,
                "mach": point.mach,
                "tas_kt": tas_kt,
                "ground_speed_kt": compute_track_speed_kt(tas_kt, tailwind_kt, crosswind_kt, 0.0),
                "wind_from_deg": wind_from_deg if wind_kt else 0.0,
                "wind_kt": wind_kt,
                "isa_deviation_c": point.isa_deviation_c,
                "time_s": point.time_s,
                "fuel_used_lb": fuel_used_lb,
                "fuel_remaining_lb": (plan.fuel_lb or 0.0) - fuel_used_lb,
                "weight_lb": point.weight_lb,
            }
        )
    return rows


def _to_operating_point(point: TrajectoryPoint) -> OperatingPoint:
    temperature_k = compute_standard_temperature_k(point.altitude_ft) + point.isa_deviation_c
    return OperatingPoint(point.altitude_ft, point.mach, point.weight_lb, temperature_k - ZERO_CELSIUS_K)


def compute_fuel_sd(model: PerformanceModel, trajectory: Trajectory) -> float:
    """Return the model's relative standard deviation of flow, averaged over the fuel of `trajectory`."""
    start_lb, weights_lb = trajectory.points[0].weight_lb, [-point.weight_lb for point in trajectory.points]
    deviations = []
    for index in range(_SD_SAMPLE_COUNT):
        weight_lb = start_lb - trajectory.fuel_lb * (index + 0.5) / _SD_SAMPLE_COUNT
        point = trajectory.points[min(bisect_left(weights_lb, -weight_lb), len(weights_lb) - 1)]
        operating_point = _to_operating_point(point)
        if point.thrust != "level":
            gradient = model.predict_energy_gradient(operating_point, float(point.thrust == "full"))
            operating_point = operating_point._replace(energy_gradient=gradient)
        deviations.append(model.compute_flow_sd(operating_point))
    return fmean(deviations)


def _iter_level_warnings(aircraft: Aircraft, model: PerformanceModel, plan: FlightPlan) -> Iterator[str]:
    """Only a level that the user or a constraint fixed can be out of reach or short of margin."""
    flown_ft = list_cruise_levels_ft(plan)
    for level in plan.fixed.levels or ():
        if level.altitude_ft not in flown_ft:
            top_ft = max(point.altitude_ft for point in plan.trajectory.points)
            yield f"level {level.altitude_ft:,.0f} ft is not flown; the highest altitude is {top_ft:,.0f} ft"
    for point in _list_cruise_points(plan.trajectory):
        # The tolerance covers the optimizer's interpolation.
        if (
            compute_cruise_margin(model, aircraft.limits, _to_operating_point(point))
            < -MIN_CLIMB_GRADIENT / 2
        ):
            yield (
                f"{point.altitude_ft:,.0f} ft at Mach {point.mach:.3f} and {point.weight_lb:,.0f} lb "
                "leaves too little margin of thrust or to buffet"
            )
            return


def list_warnings(aircraft: Aircraft, model: PerformanceModel, flight: Flight, plan: FlightPlan) -> list[str]:
    """Return what the plan does not meet, and what makes it uncertain."""
    warnings = [f"constraint not met at {unmet}" for unmet in plan.trajectory.unmet_constraints]
    warnings += _iter_level_warnings(aircraft, model, plan)
    if (shortfall_lb := flight.fuel.start_lb - flight.fuel_on_board_lb) > 0.5:
        warnings.append(
            f"{shortfall_lb:,.0f} lb of the {flight.fuel.reserve_lb:,.0f} lb of reserves do not fit "
            "the tanks or the weight"
        )
    max_landing_lb = aircraft.planning.max_landing_weight_lb
    if max_landing_lb and flight.landing_weight_lb > max_landing_lb:
        warnings.append(
            f"landing weight {flight.landing_weight_lb:,.0f} lb is above the maximum of "
            f"{max_landing_lb:,.0f} lb"
        )
    if (fuel_sd := compute_fuel_sd(model, plan.trajectory)) > _MAX_FUEL_SD:
        warnings.append(
            f"the fuel is uncertain by {fuel_sd:.0%} or more, because the performance model has little "
            "data for this flight; `sild tune` fits one to the whole envelope"
        )
    if not model.has_throttle_data:
        warnings.append("the performance model was fitted without a throttle, so its thrust is a guess")
    return warnings


def summarize_plan(
    aircraft: Aircraft, flight: Flight, plan: FlightPlan, baseline: FlightPlan, warnings: list[str]
) -> PlanResult:
    """Collect the result."""
    fuel, trajectory = flight.fuel, plan.trajectory
    return PlanResult(
        route=plan.route.name,
        aircraft=aircraft.name,
        distance_nm=plan.track.length_nm,
        cruise_levels_ft=list_cruise_levels_ft(plan),
        climb_speed=str(plan.strategy.climb),
        cruise_mach=compute_cruise_mach_range(trajectory),
        descent_speed=str(plan.strategy.descent),
        top_of_climb_nm=trajectory.top_of_climb_nm,
        top_of_descent_nm=trajectory.top_of_descent_nm,
        cost_index=plan.cost_index,
        weight_lb=plan.start.weight_lb,
        landing_weight_lb=flight.landing_weight_lb,
        payload_lb=plan.start.weight_lb - flight.fuel_on_board_lb - aircraft.limits.empty_weight_lb,
        enroute_time_s=trajectory.duration_s,
        enroute_fuel_lb=fuel.enroute_lb,
        takeoff_fuel_lb=fuel.takeoff_lb,
        approach_fuel_lb=fuel.approach_lb,
        trip_fuel_lb=fuel.trip_lb,
        taxi_fuel_lb=fuel.taxi_lb,
        reserve_fuel_lb=fuel.reserve_lb,
        block_fuel_lb=fuel.block_lb,
        baseline={
            "enroute_fuel_lb": baseline.trajectory.fuel_lb,
            "enroute_time_s": baseline.trajectory.duration_s,
            "cruise_levels_ft": list_cruise_levels_ft(baseline),
            "speed": str(baseline.strategy.climb),
        },
        navigation_log=build_navigation_log(plan),
        unmet_constraints=[unmet._asdict() for unmet in trajectory.unmet_constraints],
        warnings=warnings,
        flight_plan=plan,
        baseline_plan=baseline,
    )
