"""Progress along a route: joining it, activating each leg in turn, and finishing it."""

from collections.abc import Callable
from math import hypot, isfinite, isnan, nan
from typing import Any

from sild.flight.geodesy import Leg
from sild.flight.state import State
from sild.flight.units import M_PER_NM, wrap_180
from sild.navigation.arrival import ArrivalEstimator
from sild.navigation.constraint_check import ConstraintChecker
from sild.navigation.guidance import Guidance
from sild.navigation.joining import select_join_leg
from sild.navigation.route import Route
from sild.navigation.route_progress import RouteProgress
from sild.navigation.sequencing import Phase, WaypointSequencer
from sild.navigation.vertical_guidance import VerticalGuide, describe_guide
from sild.navigation.virtual_pilot import PilotKind, VirtualPilot

_ALTITUDE_TOLERANCE_FT = 300.0
_FORECAST_PERIOD_S = 2.0
_VERTICAL_PERIOD_S = 0.19
_PROFILE_TIMEOUT_S = 10.0
_FUEL_HYSTERESIS = 0.05  # of the required fuel, so that a forecast near zero does not repeat the warning


def has_position(state: State) -> bool:
    """Whether `state` has the position and ground velocity that a route requires."""
    return isfinite(state.lat_deg + state.lon_deg + state.track_deg + state.ground_speed_kt)


class Navigator:
    """Follows one route, which it joins at the first call of `update_guidance`.

    Without `vertical`, the altitude target is that of the waypoint ahead.
    `on_event` is called as `on_event(name, level, **fields)`.
    """

    def __init__(
        self,
        route: Route,
        kind: PilotKind,
        seed: int,
        on_event: Callable[..., None],
        vertical: VerticalGuide | None = None,
    ) -> None:
        self.route, self.kind, self.seed, self.vertical = route, kind, seed, vertical
        self.pilot: VirtualPilot | None = None
        self.guidance: Guidance | None = None  # always relative to the route's own leg
        self.is_steering = True  # False while sild does not control roll
        self.sets_altitude = True  # False once the user has overridden the altitude
        self.monitors_altitude = True  # False while sild does not control pitch
        self.altimeter_offset_ft = 0.0  # indicated altitude minus pressure altitude
        self.finished = False
        self._on_event = on_event
        self._waypoint_altitude_ft = None if route.waypoints[0].altitude_ft else route.cruise_altitude_ft
        self._progress, self._forecast_revision = RouteProgress(route), 0
        self._since_join_s, self._since_vertical_s = 0.0, _VERTICAL_PERIOD_S
        self._fuel_on_arrival_lb = self._time_to_go_s = self._arrival_time_s = self._advised_altitude_ft = nan
        self._legs = route.build_legs()
        self._arrival = ArrivalEstimator(route.spans)
        self._waypoint_index = -1  # of the active waypoint; -1 until the route is joined
        self._since_forecast_s = _FORECAST_PERIOD_S
        self._is_fuel_short = False
        self._is_position_lost = False

    @property
    def altitude_ft(self) -> float | None:
        """The altitude target. It is held while the first vertical profile is being computed."""
        if self.vertical and self.vertical.targets:
            return self.vertical.targets.altitude_ft
        is_waiting = self.vertical and self._since_join_s < _PROFILE_TIMEOUT_S
        return None if is_waiting else self._waypoint_altitude_ft

    def update_guidance(
        self, state: State, dt_s: float, turn_rate_dps: float, lag_s: float
    ) -> Guidance | None:
        """Return the guidance for the heading law, or None while the position is unknown.

        It differs from `self.guidance` only while a waypoint is being recovered.
        """
        if not has_position(state):
            if not self._is_position_lost:
                detail = "holding the heading until the position is valid"
                self._on_event("route_position_lost", "warning", detail=detail)
            self._is_position_lost = True
            self.guidance = None
            return None
        self._is_position_lost = False
        if self._waypoint_index < 0:
            self._join_route(state)
        self.guidance = self._compute_guidance(state, turn_rate_dps, lag_s)
        if not self.finished and self._update_sequencer(state, self.guidance):
            if self._waypoint_index < len(self._legs):
                self._activate_waypoint(self._waypoint_index + 1)
                self.guidance = self._compute_guidance(state, turn_rate_dps, lag_s)
            else:
                self.finished = True
        if self.vertical:
            self._since_vertical_s += dt_s
            if self._since_vertical_s >= _VERTICAL_PERIOD_S or self.finished:
                self._update_vertical(self.vertical, state, self.guidance)
        self._since_forecast_s += dt_s
        if self._since_forecast_s >= _FORECAST_PERIOD_S:
            self._update_forecast(state, self.guidance)
        return self._sequencer.get_steering(self.guidance)

    def _update_vertical(self, vertical: VerticalGuide, state: State, guidance: Guidance) -> None:
        dt_s, self._since_vertical_s = self._since_vertical_s, 0.0
        trajectory = vertical.profile.trajectory if vertical.profile else None
        distance_nm = self._progress.update_distance(state, guidance, trajectory, dt_s)
        if self.finished:
            distance_nm = self.route.distances_nm[-1]
        if not self._since_join_s:
            self._checker = ConstraintChecker(self.route, distance_nm)
        self._since_join_s += dt_s
        altitude_ft = state.altitude_ft + self.altimeter_offset_ft
        if vertical.revision != self._forecast_revision:
            self._forecast_revision, self._since_forecast_s = vertical.revision, _FORECAST_PERIOD_S
        vertical.update_targets(state, distance_nm, altitude_ft, dt_s)
        for miss in self._checker.check_constraints(state, distance_nm, altitude_ft):
            if self.sets_altitude and self.monitors_altitude:
                self._on_event("constraint_missed", "warning", **miss)

    def _compute_guidance(self, state: State, turn_rate_dps: float, lag_s: float) -> Guidance:
        span = self._leg.span
        along_m, cross_track_m, course_deg, bearing_deg = self._leg.project_position(
            state.lat_deg, state.lon_deg
        )
        return Guidance(
            leg=self._waypoint_index,
            cross_track_m=cross_track_m,
            to_go_m=span.length_m - along_m,
            course_deg=course_deg,
            bearing_deg=bearing_deg,
            start_bearing_deg=span.start_course_deg,
            turn_deg=self._turn_deg,
            next_leg_m=self._next_leg_m,
            dialled=self.kind != "direct",
            turn_rate_dps=turn_rate_dps,
            heading_lag_s=lag_s,
        )

    def _update_sequencer(self, state: State, guidance: Guidance) -> bool:
        """Emit the active waypoint's events, and return whether its leg has ended."""
        recovery_count, self._sequencer.is_steering = self._sequencer.recovery_count, self.is_steering
        phase = self._sequencer.update_phase(state, guidance)
        if self._sequencer.recovery_count > recovery_count:
            self._emit_waypoint_event("waypoint_recovery", "info")
        if phase is Phase.PASSED:
            self._emit_waypoint_event("waypoint_passed", "info")
        elif phase is Phase.MISSED:
            self._emit_waypoint_event("waypoint_missed", "warning")
        else:
            return False
        if not self.vertical:
            self._check_altitude_constraint(state)
        return True

    def _emit_waypoint_event(self, event: str, level: str) -> None:
        name = self.route.waypoints[self._waypoint_index].name
        self._on_event(event, level, waypoint=name, distance_m=self._get_waypoint_distance_m())

    def _check_altitude_constraint(self, state: State) -> None:
        waypoint = self.route.waypoints[self._waypoint_index]
        if waypoint.altitude_ft is None or not (self.sets_altitude and self.monitors_altitude):
            return
        indicated_altitude_ft = state.altitude_ft + self.altimeter_offset_ft
        if abs(indicated_altitude_ft - waypoint.altitude_ft) > _ALTITUDE_TOLERANCE_FT:
            self._on_event(
                "constraint_missed",
                "warning",
                waypoint=waypoint.name,
                expected_altitude_ft=waypoint.altitude_ft,
                actual_altitude_ft=indicated_altitude_ft,
            )

    def _join_route(self, state: State) -> None:
        self._leg = Leg((state.lat_deg, state.lon_deg), self.route.waypoints[0].position)
        join_index = select_join_leg(self._legs, state, self._leg.span.length_m)
        for index in range(join_index + 1):
            self._activate_waypoint(index)
        self._on_event("route_joined", "info", leg=join_index, waypoint=self.route.waypoints[join_index].name)
        for warning in self.route.warnings:
            self._on_event("route_warning", "warning", route=self.route.name, detail=warning)

    def _activate_waypoint(self, index: int) -> None:
        if index:
            self._leg = self._legs[index - 1]
            self._arrival.start_leg(self._leg.span)
        self._waypoint_index = index
        self._sequencer = WaypointSequencer()
        self._since_forecast_s = _FORECAST_PERIOD_S
        self._next_leg_m = self._turn_deg = 0.0
        if index < len(self._legs):
            next_span = self.route.spans[index]
            self._next_leg_m = next_span.length_m
            self._turn_deg = wrap_180(next_span.start_course_deg - self._leg.span.end_course_deg)
        waypoint = self.route.waypoints[index]
        altitude_ft = next(iter(waypoint.list_altitudes_ft()), waypoint.level_ft)
        self._waypoint_altitude_ft = altitude_ft or self._waypoint_altitude_ft

    def _update_forecast(self, state: State, guidance: Guidance) -> None:
        arrival = self._arrival
        distance_m = self._get_waypoint_distance_m()
        arrival.update_estimate(state, guidance.bearing_deg, distance_m, self._since_forecast_s)
        self._since_forecast_s = 0.0
        self._time_to_go_s, needed_lb = arrival.time_to_go_s, arrival.required_fuel_lb
        if vertical := self.vertical:
            if vertical.profile:
                self._time_to_go_s = vertical.predict_arrival_time_s(state) - state.time_s
                if vertical.profile.has_model:
                    needed_lb = vertical.predict_fuel_to_go_lb()
                self._update_level_advice(vertical)
            elif self._since_join_s < _PROFILE_TIMEOUT_S:
                return
        self._arrival_time_s = state.time_s + self._time_to_go_s
        self._fuel_on_arrival_lb = state.fuel_lb - needed_lb
        if self._fuel_on_arrival_lb < 0.0 and not self._is_fuel_short:
            self._is_fuel_short = True
            self._on_event("fuel_short", "warning", fuel_lb=state.fuel_lb, needed_lb=needed_lb)
        elif self._fuel_on_arrival_lb > _FUEL_HYSTERESIS * needed_lb:
            self._is_fuel_short = False

    def _update_level_advice(self, vertical: VerticalGuide) -> None:
        altitude_ft = nan if self.monitors_altitude else vertical.get_cleared_altitude_ft()
        if vertical.phase == "descent" and altitude_ft > self._advised_altitude_ft:
            return  # a remade path may start with a level segment
        if not isnan(altitude_ft) and altitude_ft != self._advised_altitude_ft:
            self._on_event("level_advice", "info", altitude_ft=altitude_ft)
        self._advised_altitude_ft = altitude_ft

    def _get_waypoint_distance_m(self) -> float:
        return hypot(self.guidance.to_go_m, self.guidance.cross_track_m) if self.guidance else nan

    def get_status(self) -> dict[str, Any]:
        """Return the `route` status. Values are NaN before joining, and while the position is unknown."""
        guidance = self.guidance
        is_joined = self._waypoint_index >= 0
        distance_m = self._get_waypoint_distance_m()
        to_go_nm = (distance_m + self._arrival.subsequent_length_m) / M_PER_NM
        return {
            "name": self.route.name,
            "pilot": self.kind,
            "leg": self._waypoint_index if is_joined else None,
            "legs": len(self._legs),
            "waypoint": self.route.waypoints[self._waypoint_index].name if is_joined else None,
            "cross_track_m": guidance.cross_track_m if guidance else nan,
            "waypoint_distance_nm": distance_m / M_PER_NM,
            "distance_to_go_nm": to_go_nm,
            "distance_nm": self.route.distances_nm[-1] - to_go_nm,
            "time_to_go_s": self._time_to_go_s if guidance else nan,
            "arrival_time_s": self._arrival_time_s if guidance else nan,
            "fuel_on_arrival_lb": self._fuel_on_arrival_lb if guidance else nan,
            "advised_altitude_ft": self._advised_altitude_ft,
            **describe_guide(self.vertical, self.sets_altitude),
        }
