"""The distance along a route, as its vertical profile counts it."""

from math import inf, radians

from sild.flight.state import State
from sild.flight.units import M_PER_NM, wrap_180
from sild.navigation.guidance import Guidance
from sild.navigation.route import Route
from sild.performance.planning.track import MAX_FLY_BY_RAD, MAX_NODE_SPACING_NM
from sild.performance.planning.trajectory import Trajectory

_MAX_ALIGNED_DEG = 60.0
_MAX_LEAD_FRACTION = 0.6  # of the distance to the end of the section
_RATE_STEP_NM = 0.1


class RouteProgress:
    """`distance_nm` never decreases.

    A course reversal makes no progress along the next leg, but a prediction counts its distance. So after
    one, the distance advances at the predicted rate until the position along the leg has caught up.
    """

    def __init__(self, route: Route) -> None:
        self._route = route
        self.distance_nm = -inf

    def update_distance(
        self, state: State, guidance: Guidance, trajectory: Trajectory | None, dt_s: float
    ) -> float:
        """Advance to `state`, and return the distance."""
        end_nm = self._route.distances_nm[guidance.leg]
        distance_nm = end_nm - max(guidance.to_go_m, 0.0) / M_PER_NM
        if trajectory and self.distance_nm > -inf and self._follows_reversal(guidance.leg):
            section_end_nm = min(end_nm, self._route.distances_nm[guidance.leg - 1] + MAX_NODE_SPACING_NM)
            max_nm = distance_nm + _MAX_LEAD_FRACTION * max(section_end_nm - distance_nm, 0.0)
            start, end = (
                trajectory.get_point(self.distance_nm + step_nm) for step_nm in (0.0, _RATE_STEP_NM)
            )
            predicted_nm = self.distance_nm + _RATE_STEP_NM * dt_s / ((end.time_s - start.time_s) or inf)
            is_aligned = abs(wrap_180(guidance.course_deg - state.track_deg)) < _MAX_ALIGNED_DEG
            distance_nm = max(min(predicted_nm, max_nm), distance_nm if is_aligned else -inf)
        self.distance_nm = max(self.distance_nm, distance_nm)
        return self.distance_nm

    def _follows_reversal(self, leg: int) -> bool:
        if leg < 2:
            return False
        before, after = self._route.spans[leg - 2 : leg]
        return radians(abs(wrap_180(after.start_course_deg - before.end_course_deg))) > MAX_FLY_BY_RAD
