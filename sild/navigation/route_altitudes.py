"""What a route file's altitudes mean: predictions, a cruise level, and the heights over its airports."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

from sild.navigation.airports import TERMINAL_HEIGHT_FT
from sild.navigation.route import MIN_ALTITUDE_FT, Waypoint

_MIN_STEP_LEVEL_FRACTION = 0.75  # of the cruise altitude; a lower level segment is part of a procedure


def has_computed_points(waypoints: Sequence[Waypoint]) -> bool:
    """Whether a planner has inserted its tops of climb and descent, and so has computed the altitudes."""
    return {"TOC", "TOD"} <= {point.name.upper().replace("/", "O") for point in waypoints}


def convert_predictions(
    waypoints: Sequence[Waypoint], predictions_ft: Sequence[float | None], cruise_altitude_ft: float | None
) -> tuple[list[Waypoint], float | None]:
    """Return `waypoints` with a `level_ft` where each step starts, and the first cruise level.

    Another aircraft's climb and descent are no constraints, but the levels that it cruises at are meant.
    """
    levels = [
        (index, first_ft)
        for index, (first_ft, second_ft) in enumerate(pairwise(predictions_ft))
        if first_ft and first_ft == second_ft
    ]
    top_ft = max(filter(None, predictions_ft), default=None)
    min_level_ft = _MIN_STEP_LEVEL_FRACTION * (cruise_altitude_ft or top_ft or 0.0)
    levels = [(index, level_ft) for index, level_ft in levels if level_ft >= min_level_ft]
    converted = list(waypoints)
    for (_, previous_ft), (index, level_ft) in pairwise(levels):
        if level_ft != previous_ft:
            converted[index - 1] = converted[index - 1]._replace(level_ft=level_ft)
    is_stepped = len({level_ft for _, level_ft in levels}) > 1
    return converted, levels[0][1] if is_stepped else cruise_altitude_ft or top_ft


def compute_terminal_altitude_ft(
    waypoints: Sequence[Waypoint], elevation_ft: float | None, cruise_altitude_ft: float | None
) -> float | None:
    """Return the altitude over the airport at `waypoints[0]`: 1,500 ft above it, or less on a lower route."""
    if elevation_ft is None or waypoints[0].altitude_ft:
        return None
    ceilings_ft = (point.altitude_range_ft[1] for point in waypoints if point.altitude_range_ft[1] < inf)
    route_ft = min(next(ceilings_ft, inf), cruise_altitude_ft or inf)
    return max(min(elevation_ft + TERMINAL_HEIGHT_FT, route_ft), max(elevation_ft, 0.0) + MIN_ALTITUDE_FT)
