"""Checking each waypoint's constraints as the aircraft passes it."""

from collections.abc import Iterator
from typing import Any

from sild.flight.state import State
from sild.navigation.route import Route, Waypoint

_TOLERANCES = {"altitude_ft": 100.0, "speed_kt": 5.0, "mach": 0.01}
_WINDOW_NM = 1.5  # a constraint that is met anywhere this close before its waypoint is met

type Miss = dict[str, Any]  # the fields of a `constraint_missed` event


def describe_miss(waypoint: str, quantity: str, expected: float, actual: float, is_predicted: bool) -> Miss:
    """`quantity` is altitude_ft, speed_kt or mach."""
    value_name = f"{'predicted' if is_predicted else 'actual'}_{quantity}"
    return {"waypoint": waypoint, f"expected_{quantity}": expected, value_name: actual}


def _iter_errors(point: Waypoint, state: State, altitude_ft: float) -> Iterator[tuple[str, float, float]]:
    """Yield each constrained quantity, the nearest value that meets the constraint, and the actual value."""
    if point.list_altitudes_ft():
        low_ft, high_ft = point.altitude_range_ft
        yield "altitude_ft", min(max(altitude_ft, low_ft), high_ft), altitude_ft
    if point.speed:
        quantity, actual = ("mach", state.mach) if point.speed.kind == "mach" else ("speed_kt", state.ias_kt)
        yield quantity, min(actual, point.speed.value), actual


class ConstraintChecker:
    """Waypoints up to `start_nm`, or just past it, are not checked."""

    def __init__(self, route: Route, start_nm: float) -> None:
        self._pending = [
            (distance_nm, point)
            for distance_nm, point in zip(route.distances_nm, route.waypoints, strict=True)
            if distance_nm > start_nm + 0.1 and (point.list_altitudes_ft() or point.speed)
        ][::-1]
        self._met_quantities: set[str] = set()

    def check_constraints(self, state: State, distance_nm: float, altitude_ft: float) -> list[Miss]:
        """Return each miss at the waypoints that have just been passed."""
        misses = []
        while self._pending and distance_nm > self._pending[-1][0] - _WINDOW_NM:
            waypoint_nm, point = self._pending[-1]
            for quantity, expected, actual in _iter_errors(point, state, altitude_ft):
                if abs(actual - expected) <= _TOLERANCES[quantity]:
                    self._met_quantities.add(quantity)
                elif distance_nm >= waypoint_nm and quantity not in self._met_quantities:
                    misses.append(describe_miss(point.name, quantity, expected, actual, is_predicted=False))
            if distance_nm < waypoint_nm:
                break
            self._pending.pop()
            self._met_quantities.clear()
        return misses
