"""How closely a flight follows its route."""

from array import array
from math import copysign, hypot, nan, sqrt
from typing import Any

from sild.flight.state import Commands, State
from sild.flight.units import MPS_PER_KT
from sild.navigation.guidance import Guidance
from sild.runtime.autopilot import Autopilot

_SAMPLE_S = 1.0
_TURN_ALLOWANCE_S = 900.0  # a waypoint may need several approaches


class RouteTracker:
    """An `on_tick` for `Flight.fly`, created once the route is set. It samples each second.

    The error is the distance from the geodesic leg: the present one, or the one before while that is nearer.
    A waypoint counts as passed 2,500 m early, and an aircraft that is still on the old leg has no error.
    """

    def __init__(self, autopilot: Autopilot, stop_at_end: bool = True) -> None:
        assert autopilot.targets.navigator is not None
        self._navigator, self._stop_at_end = autopilot.targets.navigator, stop_at_end
        self._due_s = 0.0
        self._legs = self._navigator.route.build_legs()
        self._present_leg_sum_m = 0.0
        self.errors_m = array("d")
        self.track: list[tuple[float, float, float, float]] = []  # time, latitude, longitude, cross-track
        route, state = self._navigator.route, autopilot.state
        slowest_mps = max(state.tas_kt / 2 - state.wind_kt, state.tas_kt / 10) * MPS_PER_KT
        self.time_limit_s = route.length_m / slowest_mps + _TURN_ALLOWANCE_S * len(route.spans)

    def __call__(self, state: State, _: Commands) -> bool:
        navigator = self._navigator
        if navigator.finished:
            return self._stop_at_end
        if state.time_s >= self._due_s and (guidance := navigator.guidance):
            self._due_s += _SAMPLE_S
            cross_m = self._get_cross_track_m(state, guidance)
            self._present_leg_sum_m += abs(guidance.cross_track_m)
            self.errors_m.append(abs(cross_m))
            self.track.append((state.time_s, state.lat_deg, state.lon_deg, cross_m))
        return False

    def _get_cross_track_m(self, state: State, guidance: Guidance) -> float:
        if guidance.leg < 2:
            return guidance.cross_track_m
        before, present = self._legs[guidance.leg - 2 : guidance.leg]
        along_m, cross_m, _, _ = before.project_position(state.lat_deg, state.lon_deg)
        beyond_m = max(along_m - before.span.length_m, -along_m, 0.0)
        short_m = max(guidance.to_go_m - present.span.length_m, 0.0)
        sides = ((beyond_m, cross_m), (short_m, guidance.cross_track_m))
        return min((copysign(hypot(*side), side[1]) for side in sides), key=abs)

    def summarize_errors(self) -> dict[str, Any]:
        """Return the `route` field of a flight's result."""
        errors_m, pilot = self.errors_m or [nan], self._navigator.pilot
        mean_m = sum(errors_m) / len(errors_m)
        return {
            "finished": self._navigator.finished,
            "error_mean_m": mean_m,
            "error_std_m": sqrt(sum((error_m - mean_m) ** 2 for error_m in errors_m) / len(errors_m)),
            "error_max_m": max(errors_m),
            "present_leg_error_mean_m": self._present_leg_sum_m / len(errors_m),
            "heading_adjustments": pilot.adjustments if pilot else None,
        }
