"""The vertical profile that a route is flown on: a strategy, its prediction and its descent paths."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sild.performance.planning.strategy import StartPoint, Strategy
from sild.performance.planning.trajectory import Trajectory, TrajectoryPoint

_MAX_LEVEL_GAP_NM = 6.0  # descents that are closer than this are one path
_MIN_DESCENT_FT, _MIN_DECELERATION_KT = 50.0, 5.0
_TYPICAL_FT_PER_NM = 330.0
_SMOOTHING_OFFSETS = (-0.8, -0.4, 0.0, 0.4, 0.8)


class RouteEnds(NamedTuple):
    """Where a route that has no plan was joined, and its altitudes there and at its end."""

    start_nm: float
    start_altitude_ft: float
    end_altitude_ft: float


class VerticalProfile(NamedTuple):
    """`ends` is None for a plan. Without `has_model`, the trajectory's path is geometric and has no fuel."""

    start: StartPoint
    strategy: Strategy
    trajectory: Trajectory
    cost_index: float | None = None
    ends: RouteEnds | None = None
    has_model: bool = True


def _interpolate_by_distance(
    distances_nm: Sequence[float], values: Sequence[float], distance_nm: float
) -> float:
    index = bisect_right(distances_nm, distance_nm)
    if index in (0, len(values)):
        return values[max(index - 1, 0)]
    fraction = (distance_nm - distances_nm[index - 1]) / (distances_nm[index] - distances_nm[index - 1])
    return values[index - 1] + fraction * (values[index] - values[index - 1])


class DescentPath:
    """Altitude and airspeed by distance through a descent or a deceleration. It is level beyond its ends."""

    def __init__(self, points: Sequence[TrajectoryPoint]) -> None:
        self._distances_nm = [point.distance_nm for point in points]
        self._altitudes_ft = [point.altitude_ft for point in points]
        self._speeds_kt = [point.ias_kt for point in points]
        self.start_nm = self.entry_nm = self._distances_nm[0]
        self.end_nm = self._distances_nm[-1]
        self.height_ft = self._altitudes_ft[0] - self._altitudes_ft[-1]
        self.deceleration_kt = self._speeds_kt[0] - self._speeds_kt[-1]

    def extend_to_level(self, level_ft: float) -> None:
        """Continue it back up to `level_ft`, for a climb that is predicted to meet it below that level."""
        if (height_ft := level_ft - self._altitudes_ft[0]) > _MIN_DESCENT_FT:
            self.entry_nm = self.start_nm - height_ft / _TYPICAL_FT_PER_NM
            self._distances_nm.insert(0, self.entry_nm)
            self._altitudes_ft.insert(0, level_ft)
            self._speeds_kt.insert(0, self._speeds_kt[0])

    def get_speed_kt(self, distance_nm: float) -> float:
        """Return the indicated airspeed."""
        return _interpolate_by_distance(self._distances_nm, self._speeds_kt, distance_nm)

    def get_altitude_ft(self, distance_nm: float) -> float:
        """Return the altitude."""
        return _interpolate_by_distance(self._distances_nm, self._altitudes_ft, distance_nm)

    def compute_smoothed(self, distance_nm: float, radius_nm: float) -> tuple[float, float]:
        """Return the mean altitude within `radius_nm`, which rounds the corners, and its slope in ft/nm."""
        altitudes_ft = [
            self.get_altitude_ft(distance_nm + radius_nm * offset) for offset in _SMOOTHING_OFFSETS
        ]
        change_ft = self.get_altitude_ft(distance_nm + radius_nm) - self.get_altitude_ft(
            distance_nm - radius_nm
        )
        return sum(altitudes_ft) / len(altitudes_ft), change_ft / (2 * radius_nm)


def _iter_idle_ranges(points: Sequence[TrajectoryPoint]) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each run of idle steps, joined across short level steps."""
    first_index = last_index = -1
    for index, (start, end) in enumerate(pairwise(points), 1):
        if end.thrust in ("idle", "speedbrake"):
            first_index, last_index = index - 1 if first_index < 0 else first_index, index
        elif first_index >= 0 and (
            end.altitude_ft > start.altitude_ft
            or end.distance_nm - points[last_index].distance_nm > _MAX_LEVEL_GAP_NM
        ):
            yield first_index, last_index
            first_index = -1
    if first_index >= 0:
        yield first_index, last_index


def list_descent_paths(points: Sequence[TrajectoryPoint]) -> list[DescentPath]:
    """Return the parts of a trajectory that are flown by distance. Small changes of speed are not."""
    paths = (DescentPath(points[first : last + 1]) for first, last in _iter_idle_ranges(points))
    return [
        path
        for path in paths
        if path.height_ft > _MIN_DESCENT_FT or path.deceleration_kt > _MIN_DECELERATION_KT
    ]


def describe_prediction(strategy: Strategy, trajectory: Trajectory) -> dict[str, Any]:
    """Return a summary for an event. The fuel is None for a geometric path."""
    return {
        "levels_ft": [level.altitude_ft for level in strategy.list_levels()],
        "top_of_descent_nm": round(trajectory.top_of_descent_nm, 1),
        "time_to_go_s": round(trajectory.duration_s),
        "fuel_to_go_lb": round(trajectory.fuel_lb) or None,
    }
