"""Deciding when a waypoint is passed, and recovering one that would be passed from too far away."""

from enum import Enum, auto
from math import cos, hypot, radians, sin

from sild.flight.state import State
from sild.flight.units import MPS_PER_KT, wrap_180
from sild.navigation.guidance import CAPTURE_RADIUS_M, MAX_FLY_BY_DEG, Guidance
from sild.navigation.wind import compute_wind_vector_kt

_MAX_RECOVERY_COUNT = 3
_MIN_TURN_RATE_DPS = 0.1
_TOLERANCE_TURN_RADII = 0.5
_FLY_BY_MARGIN = 1.25
_TURN_AREA_RADII = 4.0  # a law that turns back within this distance has anticipated the next leg
_PILOT_CYCLE_S = 30.0  # the extra time that a pilot needs to correct the heading after a turn


class Phase(Enum):
    """The state of the approach to one waypoint."""

    ON_LEG = auto()
    OUTBOUND = auto()  # flying straight until the waypoint is outside the turn circle
    DIRECT = auto()  # flying directly to the waypoint
    PASSED = auto()
    MISSED = auto()  # every recovery failed


def _compute_turn_radius_m(state: State, guidance: Guidance, speed_kt: float) -> float:
    """The radius of the ground track at the bank limit, at a ground speed of `speed_kt`."""
    turn_rate_rad_per_s = radians(max(guidance.turn_rate_dps, _MIN_TURN_RATE_DPS))
    return speed_kt**2 * MPS_PER_KT / (max(state.tas_kt, 1.0) * turn_rate_rad_per_s)


def _compute_downwind_radius_m(state: State, guidance: Guidance) -> float:
    return _compute_turn_radius_m(state, guidance, state.tas_kt + hypot(*compute_wind_vector_kt(state)))


def _compute_tolerance_m(state: State, guidance: Guidance) -> float:
    """The largest distance at which the waypoint may be passed, given the corner that a fly-by turn cuts."""
    radius_m = _compute_turn_radius_m(state, guidance, state.tas_kt)
    ground_radius_m = _compute_turn_radius_m(state, guidance, max(state.ground_speed_kt, state.tas_kt))
    fly_by_m = ground_radius_m * (1.0 / cos(radians(guidance.fly_by_turn_deg / 2)) - 1.0)
    # Midway through a fly-by turn the waypoint is abeam. An aircraft that points at it can get closer.
    fly_by_m *= abs(sin(radians(guidance.bearing_deg - state.track_deg)))
    return CAPTURE_RADIUS_M + max(_TOLERANCE_TURN_RADII * radius_m, _FLY_BY_MARGIN * fly_by_m)


def _is_closing(state: State, guidance: Guidance) -> bool:
    return abs(wrap_180(guidance.bearing_deg - state.track_deg)) < 90.0


def _is_past_bisector(guidance: Guidance) -> bool:
    half_turn_rad = radians(guidance.fly_by_turn_deg / 2)
    return guidance.cross_track_m * sin(half_turn_rad) >= guidance.to_go_m * cos(half_turn_rad)


def _is_reachable(state: State, guidance: Guidance, distance_m: float) -> bool:
    """Whether the waypoint is outside the turn circle, with a margin for drift and for the roll response."""
    radius_m = _compute_turn_radius_m(state, guidance, state.tas_kt)
    delay_s = guidance.heading_lag_s + (_PILOT_CYCLE_S if guidance.dialled else 0.0)
    chord_m = radius_m + _compute_downwind_radius_m(state, guidance) + delay_s * state.tas_kt * MPS_PER_KT
    turn_deg = min(abs(wrap_180(guidance.bearing_deg - state.track_deg)), 90.0)
    return distance_m >= chord_m * sin(radians(turn_deg))


class WaypointSequencer:
    """The state machine for one waypoint. It does not depend on which heading law steers."""

    def __init__(self) -> None:
        self.is_steering = True  # False while someone else steers, who cannot be sent back to a waypoint
        self.phase = Phase.ON_LEG
        self.recovery_count = 0
        self._was_closing = False
        self._outbound_course_deg = 0.0

    def update_phase(self, state: State, guidance: Guidance) -> Phase:
        """Advance on a new sample. `guidance` is relative to the route's own leg."""
        distance_m = hypot(guidance.to_go_m, guidance.cross_track_m)
        is_closing = _is_closing(state, guidance)
        is_closest_approach = self._was_closing and not is_closing
        self._was_closing = is_closing
        if distance_m <= CAPTURE_RADIUS_M and (guidance.next_leg_m or guidance.dialled):
            self.phase = Phase.PASSED
        elif self.phase is Phase.ON_LEG:
            if self._is_leg_complete(state, guidance, distance_m, is_closest_approach):
                self._pass_or_recover(state, guidance, distance_m)
        elif self.phase is Phase.DIRECT and is_closest_approach:
            self._pass_or_recover(state, guidance, distance_m)
        if self.phase is Phase.OUTBOUND and _is_reachable(state, guidance, distance_m):
            self.phase = Phase.DIRECT
        return self.phase

    @staticmethod
    def _is_leg_complete(
        state: State, guidance: Guidance, distance_m: float, is_closest_approach: bool
    ) -> bool:
        if guidance.to_go_m <= 0.0:
            return True
        if _is_past_bisector(guidance):
            # Far from the waypoint, an aircraft that is still closing may yet intercept the leg.
            return not _is_closing(state, guidance) or distance_m <= _compute_tolerance_m(state, guidance)
        # A law that anticipates a sharper turn can turn back without crossing either line.
        if is_closest_approach and abs(guidance.turn_deg) > MAX_FLY_BY_DEG:
            return distance_m < _TURN_AREA_RADII * _compute_downwind_radius_m(state, guidance)
        return False

    def _pass_or_recover(self, state: State, guidance: Guidance, distance_m: float) -> None:
        if not self.is_steering or distance_m <= _compute_tolerance_m(state, guidance):
            self.phase = Phase.PASSED
        elif self.recovery_count == _MAX_RECOVERY_COUNT:
            self.phase = Phase.MISSED
        else:
            self.phase = Phase.OUTBOUND
            self.recovery_count += 1
            self._outbound_course_deg = state.track_deg

    def get_steering(self, guidance: Guidance) -> Guidance:
        """Return what the heading law follows: in a recovery, a leg that starts at the aircraft."""
        if self.phase is Phase.OUTBOUND:
            course_deg = self._outbound_course_deg
        elif self.phase is Phase.DIRECT:
            course_deg = guidance.bearing_deg
        else:
            return guidance
        return guidance._replace(
            cross_track_m=0.0,
            to_go_m=hypot(guidance.to_go_m, guidance.cross_track_m),
            course_deg=course_deg,
            bearing_deg=course_deg,
            start_bearing_deg=course_deg,
            turn_deg=0.0,
        )
