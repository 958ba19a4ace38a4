"""The trajectory predictor: what an aircraft does when it flies a strategy along a track."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import exp, inf

from sild.flight.aircraft import Limits
from sild.flight.atmosphere import compute_pressure_ratio, mach_from_ias
from sild.flight.weather import Weather
from sild.performance.model import PerformanceModel
from sild.performance.planning.dynamics import Dynamics, compute_energy_height_ft, compute_tas_kt
from sild.performance.planning.integrator import DescentPath, Integrator
from sild.performance.planning.strategy import StartPoint, Strategy
from sild.performance.planning.targets import Corridor, Targets
from sild.performance.planning.track import Constraint, Track
from sild.performance.planning.trajectory import (
    Phase,
    Trajectory,
    TrajectoryPoint,
    UnmetConstraint,
    find_point,
    interpolate_points,
)

_PATH_TOLERANCE_FT = 20.0  # of energy height
_WEIGHT_TOLERANCE = 0.001  # of the estimate for which the descents were computed
_MAX_PASS_COUNT = 4
_PULL_UP_FPM_PER_S = 150.0
_ALTITUDE_TOLERANCE_FT, _SPEED_TOLERANCE_KT, _MACH_TOLERANCE = 50.0, 3.0, 0.005


def build_first_point(dynamics: Dynamics, start: StartPoint) -> TrajectoryPoint:
    """Convert `start` to a point of a trajectory."""
    mach = mach_from_ias(max(start.ias_kt, 1.0), compute_pressure_ratio(start.altitude_ft))
    distance_nm = min(start.distance_nm, dynamics.track.length_nm)
    return dynamics.build_point(distance_nm, start.altitude_ft, mach, start.weight_lb, start.time_s)


def estimate_last_point(
    dynamics: Dynamics, first: TrajectoryPoint, level_ft: float, mach: float
) -> TrajectoryPoint:
    """Return a rough weight and time at the track's end, from level flight in the middle of it."""
    length_nm = dynamics.track.length_nm - first.distance_nm
    start = dynamics.build_point(first.distance_nm + length_nm / 2, level_ft, mach, *first[3:5])
    end = dynamics.fly_level(start, start.distance_nm + 1.0, mach)
    return first._replace(
        distance_nm=dynamics.track.length_nm,
        weight_lb=first.weight_lb * exp(-min(length_nm * (1.0 - end.weight_lb / start.weight_lb), 1.0)),
        time_s=first.time_s + length_nm * (end.time_s - start.time_s),
    )


def _compute_excess_ft(point: TrajectoryPoint, path: DescentPath) -> float:
    return compute_energy_height_ft(point) - compute_energy_height_ft(find_point(path, point.distance_nm))


def _intercept_path(integrator: Integrator, points: list[TrajectoryPoint], path: DescentPath) -> None:
    """Append points until they have the energy of `path`, or it ends. Above it, use the speedbrake."""
    point, gate = points[-1], path[-1]
    distances_nm = [item.distance_nm for item in path]
    excess_ft = _compute_excess_ft(point, path)
    while abs(excess_ft) > _PATH_TOLERANCE_FT and point.distance_nm < gate.distance_nm:
        limit_nm = distances_nm[bisect_right(distances_nm, point.distance_nm)]
        if excess_ft < 0.0:
            end = integrator.step_forward(point, limit_nm)
        else:
            floor_ft = integrator.targets.corridor.get_window(point.distance_nm).floor_ft
            target_ft = min(max(gate.altitude_ft, floor_ft), point.altitude_ft)
            schedule = integrator.targets.strategy.descent
            if target_ft == point.altitude_ft:
                schedule = schedule._replace(ias_kt=min(gate.ias_kt, point.ias_kt))
            end = integrator.step_toward(point, target_ft, schedule, limit_nm, "speedbrake")
        end_excess_ft = _compute_excess_ft(end, path)
        if excess_ft * end_excess_ft < 0.0:
            length_nm = (end.distance_nm - point.distance_nm) * excess_ft / (excess_ft - end_excess_ft)
            end, end_excess_ft = interpolate_points(point, end, point.distance_nm + length_nm), 0.0
        points.append(end)
        point, excess_ft = end, end_excess_ft


def _follow_path(points: list[TrajectoryPoint], path: DescentPath) -> None:
    """Append the rest of `path`, with its weights and times shifted to continue `points`."""
    last = points[-1]
    joint = find_point(path, last.distance_nm)
    weight_offset_lb, time_offset_s = last.weight_lb - joint.weight_lb, last.time_s - joint.time_s
    points += (
        point._replace(
            weight_lb=point.weight_lb + weight_offset_lb, time_s=point.time_s + time_offset_s, thrust="idle"
        )
        for point in path
        if point.distance_nm > last.distance_nm
    )


def _fly_to(integrator: Integrator, points: list[TrajectoryPoint], end_nm: float) -> None:
    while (point := points[-1]).distance_nm < end_nm:
        limit_nm = min(integrator.find_next_break_nm(point.distance_nm), end_nm)
        points.append(integrator.step_forward(point, limit_nm))


def _start_flight(integrator: Integrator, first: TrajectoryPoint) -> list[TrajectoryPoint]:
    """A flight starts level, and its pull-up into the climb is worth half of its duration in level flight."""
    dynamics = integrator.dynamics
    if first.time_s or first.altitude_ft >= integrator.targets.get_altitude_ft(first.distance_nm):
        return [first]
    duration_h = dynamics.limits.max_climb_fpm / _PULL_UP_FPM_PER_S / 2 / 3600.0
    end_nm = first.distance_nm + duration_h * compute_tas_kt(first.mach, first.altitude_ft, 0.0)
    if end_nm >= integrator.find_next_break_nm(first.distance_nm):
        return [first]
    return [first, dynamics.fly_level(first, end_nm, first.mach)]


def compute_points(
    integrator: Integrator, first: TrajectoryPoint, estimates: Sequence[TrajectoryPoint]
) -> list[TrajectoryPoint]:
    """Repeat the descents, which are integrated backward, until their weight is the one that is flown."""
    points, last_descent_nm = _start_flight(integrator, first), inf
    for _ in range(_MAX_PASS_COUNT):
        paths = list(integrator.iter_descent_paths(first.distance_nm, partial(find_point, estimates)))[::-1]
        # Points before the first descent, of this pass and of the last, do not depend on the estimates.
        descent_nm = paths[0][0].distance_nm if paths else inf
        points[1:] = [point for point in points[1:] if point.distance_nm < min(descent_nm, last_descent_nm)]
        for path in paths:
            _fly_to(integrator, points, path[0].distance_nm)
            _intercept_path(integrator, points, path)
            _follow_path(points, path)
        _fly_to(integrator, points, integrator.dynamics.track.length_nm)
        errors = (find_point(points, path[-1].distance_nm).weight_lb - path[-1].weight_lb for path in paths)
        if all(abs(error_lb) < _WEIGHT_TOLERANCE * first.weight_lb for error_lb in errors):
            break
        estimates, last_descent_nm = tuple(points), descent_nm
    return points


def _find_tops_nm(points: Sequence[TrajectoryPoint], targets: Targets) -> tuple[float, float]:
    """Return the first and last distances at a cruise level, or twice that of the highest point."""
    cruise = [
        (start.distance_nm, end.distance_nm)
        for start, end in pairwise(points)
        if end.thrust == "level" and end.altitude_ft >= targets.get_level_ft(start.distance_nm) - 1.0
    ]
    if cruise:
        return cruise[0][0], cruise[-1][1]
    top_ft = max(point.altitude_ft for point in points)
    highest_nm = [point.distance_nm for point in points if point.altitude_ft == top_ft]
    return highest_nm[0], highest_nm[-1]


def _iter_unmet(point: TrajectoryPoint, constraint: Constraint) -> Iterator[UnmetConstraint]:
    distance_nm, min_ft, max_ft, speed, name = constraint
    limit_ft = min(max(point.altitude_ft, min_ft), max_ft)
    if abs(point.altitude_ft - limit_ft) > _ALTITUDE_TOLERANCE_FT:
        yield UnmetConstraint(name, distance_nm, "altitude_ft", limit_ft, point.altitude_ft)
    if speed and speed.kind == "mach" and point.mach > speed.value + _MACH_TOLERANCE:
        yield UnmetConstraint(name, distance_nm, "mach", speed.value, point.mach)
    if speed and speed.kind == "kt" and point.ias_kt > speed.value + _SPEED_TOLERANCE_KT:
        yield UnmetConstraint(name, distance_nm, "ias_kt", speed.value, point.ias_kt)


def _list_unmet(points: Sequence[TrajectoryPoint], track: Track) -> tuple[UnmetConstraint, ...]:
    constraints = [item for item in track.constraints if item.distance_nm > points[0].distance_nm]
    end = Constraint(track.length_nm, track.end_altitude_ft, track.end_altitude_ft, None, "the route's end")
    if not (constraints and constraints[-1][:3] == end[:3]):
        constraints.append(end)
    return tuple(
        unmet for item in constraints for unmet in _iter_unmet(find_point(points, item.distance_nm), item)
    )


def predict_trajectory(
    model: PerformanceModel,
    limits: Limits,
    track: Track,
    weather: Weather,
    start: StartPoint,
    strategy: Strategy,
    estimates: Sequence[TrajectoryPoint] = (),
) -> Trajectory:
    """Predict the flight from `start` to the end of `track`. What cannot be met is listed, not raised.

    `estimates` are points of a similar trajectory; their weights and times save an iteration.
    """
    dynamics = Dynamics(model, limits, track, weather)
    targets = Targets(limits, Corridor(track, start), strategy)
    first = build_first_point(dynamics, start)
    if not estimates:
        _, level_ft, mach = strategy.cruise[-1]
        mach = targets.compute_mach(strategy.descent._replace(mach=mach), level_ft, first.weight_lb)
        estimates = first, estimate_last_point(dynamics, first, level_ft, mach)
    points = compute_points(Integrator(dynamics, targets), first, estimates)
    top_of_climb_nm, top_of_descent_nm = _find_tops_nm(points, targets)
    if start.is_descending:
        top_of_climb_nm = top_of_descent_nm = first.distance_nm

    def get_phase(distance_nm: float) -> Phase:
        if distance_nm > top_of_descent_nm or start.is_descending:
            return "descent"
        return "climb" if first.distance_nm < top_of_climb_nm >= distance_nm else "cruise"

    return Trajectory(
        tuple(point._replace(phase=get_phase(point.distance_nm)) for point in points),
        top_of_climb_nm,
        top_of_descent_nm,
        _list_unmet(points, track),
    )
