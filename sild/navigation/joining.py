"""Choosing the leg at which an aircraft joins a route."""

from collections.abc import Sequence
from math import hypot

from sild.flight.geodesy import Leg
from sild.flight.state import State
from sild.flight.units import wrap_180

MAX_JOIN_DISTANCE_M = 100_000.0
_START_RADIUS_M = 5_000.0


def select_join_leg(legs: Sequence[Leg], state: State, first_waypoint_distance_m: float) -> int:
    """Return the nearest leg in the direction of flight, or 0 for the leg to the first waypoint."""
    if first_waypoint_distance_m <= _START_RADIUS_M:
        return 1
    join_index = 0
    nearest_m = min(MAX_JOIN_DISTANCE_M, first_waypoint_distance_m / 2)
    for index, leg in enumerate(legs, 1):
        along_m, cross_track_m, course_deg, _ = leg.project_position(
            state.lat_deg, state.lon_deg, max_updates=0
        )
        distance_m = hypot(cross_track_m, max(-along_m, along_m - leg.span.length_m, 0.0))
        is_aligned = abs(wrap_180(course_deg - state.track_deg)) <= 90.0
        # Beyond the end of a leg, its waypoint is behind the aircraft, so join the next one.
        candidate_index = index + 1 if along_m >= leg.span.length_m else index
        if distance_m < nearest_m and is_aligned and candidate_index <= len(legs):
            join_index = candidate_index
            nearest_m = distance_m - 1.0  # prefer the earlier of two overlapping legs
    return join_index
