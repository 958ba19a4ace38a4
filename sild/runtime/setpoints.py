"""From the user's targets and route to each tick's setpoints."""

from collections.abc import Callable
from math import inf, isnan, nan, radians, tan
from typing import Any

from structlog.typing import FilteringBoundLogger

from sild.control.cascade import Setpoints
from sild.control.envelope import MIN_ALTITUDE_FT, Envelope
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_measured_pressure_ratio, get_altimeter_offset_ft, ias_from_mach
from sild.flight.axes import Axes
from sild.flight.kinematics import TURN_RATE_DPS_KT
from sild.flight.speed_schedule import limit_low_altitude_speed_kt, select_changeover_kt
from sild.flight.state import State
from sild.flight.units import Speed, clamp
from sild.navigation.navigator import Navigator
from sild.navigation.route_strategy import select_default_speed
from sild.navigation.vertical_guidance import VerticalGuide, VerticalTargets
from sild.navigation.virtual_pilot import VirtualPilot
from sild.performance.cruise import check_cost_index
from sild.runtime.requests import FollowRoute, SetTargets

DEFAULT_TRANSITION_ALTITUDE_FT = 18_000.0

# A plan accelerates at full thrust, and a path decelerates at idle: both are faster than the speed ramp.
_PLAN_RAMP_FACTOR, _PATH_RAMP_FACTOR = 2.0, 4.0


class SetpointGenerator:
    """A target of None means: hold the value at engagement."""

    def __init__(
        self, aircraft: Aircraft, envelope: Envelope, log: FilteringBoundLogger, transition_altitude_ft: float
    ) -> None:
        self._aircraft, self._envelope, self._log = aircraft, envelope, log
        self.has_vertical_modes = True
        self.transition_altitude_ft = transition_altitude_ft
        self._speed_ramp_kt_per_s = aircraft.loops.speed_ramp_kt_per_s
        self._heading_lag_s = aircraft.loops.heading_time_constant_s
        self.speed: Speed | None = None
        self.heading_deg: float | None = None
        self.altitude_ft: float | None = None  # as dialed: on QNH, or a pressure altitude
        self.uses_qnh = False
        self.pressure_altitude_ft = nan  # the same target, comparable with State.altitude_ft
        self.speed_target_kt = nan  # `speed` as indicated knots, inside the limits
        self.is_speed_limited = False
        self.cost_index: float | None = None  # the user's; it outranks the plan's and the schedule's
        self.econ_speed_kt = 0.0  # the latest, or 0
        self.altitude_rate_fpm = 0.0  # along a descent path
        self.navigator: Navigator | None = None
        self.setpoints = Setpoints()
        self.changeover_kt = inf  # in force for a Mach target
        self._is_speed_captured = False  # at engagement, so a route may choose another
        self._ramp_factor = 1.0
        self._is_flight_level = False
        self._altimeter_offset_ft = 0.0

    def _set_altitude(self, altitude_ft: float | None, is_flight_level: bool) -> None:
        self.altitude_ft, self._is_flight_level = altitude_ft, is_flight_level
        if altitude_ft is None:
            self.uses_qnh, self.pressure_altitude_ft = False, nan
        else:
            self.uses_qnh = altitude_ft < self.transition_altitude_ft and not is_flight_level
            self.pressure_altitude_ft = (
                altitude_ft - self._altimeter_offset_ft if self.uses_qnh else altitude_ft
            )

    def capture_targets(self, axes: Axes, state: State) -> None:
        """Hold the present value on each of the newly engaged `axes` that has no target."""
        if "thrust" in axes:
            self._is_speed_captured = self.speed is None
            self.speed = self.speed or Speed("kt", state.ias_kt)
            self._select_route_speed(state)
            self.setpoints.speed_kt = state.ias_kt
        if "roll" in axes and self.heading_deg is None:
            self.heading_deg = state.heading_deg
        if "pitch" in axes and self.altitude_ft is None:
            self._altimeter_offset_ft = get_altimeter_offset_ft(state.qnh_hpa)
            indicated_ft = state.altitude_ft + self._altimeter_offset_ft
            is_flight_level = indicated_ft >= self.transition_altitude_ft
            self._set_altitude(state.altitude_ft if is_flight_level else indicated_ft, is_flight_level)

    def _select_route_speed(self, state: State) -> None:
        vertical = self.navigator.vertical if self.navigator else None
        if vertical and self.speed and self._is_speed_captured:
            default = select_default_speed(vertical.route, self._aircraft, state, self.speed)
            self.speed = Speed("econ") if vertical.plan else default
            self._is_speed_captured = self.speed.kind == "kt"

    def clear_targets(self, axes: Axes, keeps_route: bool) -> None:
        """Forget the targets of the released `axes`, so that the next engagement does not chase them."""
        if "thrust" in axes:
            self.speed, self.speed_target_kt, self.is_speed_limited = None, nan, False
        if "pitch" in axes:
            self._set_altitude(None, False)
        if "roll" in axes:
            self.heading_deg = None
            if self.navigator:
                self.navigator.pilot = None
        if not keeps_route or ("roll" in axes and not self.has_vertical_modes):
            self.navigator = None

    def set_targets(self, request: SetTargets) -> None:
        """A heading cancels the route, and an altitude replaces the route's."""
        ceiling_ft = self._envelope.limits.ceiling_ft
        if request.cost_index is not None:
            check_cost_index(request.cost_index)
        if request.altitude_ft is not None:
            if not MIN_ALTITUDE_FT <= request.altitude_ft <= ceiling_ft:
                raise InputError(
                    f"altitude {request.altitude_ft:g} ft must be from {MIN_ALTITUDE_FT:g} "
                    f"to the ceiling, {ceiling_ft:g} ft"
                )
            self._set_altitude(request.altitude_ft, request.is_flight_level)
            if self.navigator:
                self.navigator.sets_altitude = False
        if request.heading_deg is not None:
            self.heading_deg = request.heading_deg % 360.0
            if self.navigator:
                self._log.info("route_cancelled", route=self.navigator.route.name)
                self.navigator = None
        if request.cost_index is not None:
            self.cost_index = request.cost_index
            if self.navigator and self.navigator.vertical:
                self.navigator.vertical.required_time_s = None
        if request.speed or request.cost_index is not None:
            self.speed = request.speed or Speed("econ")
            self.changeover_kt, self._is_speed_captured = inf, False

    def set_route(self, request: FollowRoute, state: State, axes: Axes) -> None:
        """Start or leave a route, from the present heading."""
        self.navigator = None
        if request.route:
            route_log = self._log.bind(route=request.route.name)

            def log_event(name: str, level: str, **fields: Any) -> None:
                getattr(route_log, level)(name, **fields)

            vertical = None
            if request.pilot == "direct" and self.has_vertical_modes:
                vertical = VerticalGuide(request.route, request.plan, self._aircraft)
            self.navigator = Navigator(request.route, request.pilot, request.seed, log_event, vertical)
            if request.plan:
                self.speed, self.cost_index, self._is_speed_captured = Speed("econ"), None, False
            self._select_route_speed(state)
        self.heading_deg = state.heading_deg if "roll" in axes else None

    @property
    def is_flying_plan(self) -> bool:
        """Whether the route is a plan, whose speeds are then those of `econ`."""
        return bool(self.navigator and self.navigator.vertical and self.navigator.vertical.plan)

    def get_vertical_targets(self) -> VerticalTargets | None:
        """Return the targets of vertical navigation, unless there is none or the user has set an altitude."""
        navigator = self.navigator
        return (
            navigator.vertical.targets
            if navigator and navigator.vertical and navigator.sets_altitude
            else None
        )

    def update_targets(self, state: State, get_econ_speed_kt: Callable[[], float]) -> None:
        """Convert the targets to indicated knots and pressure altitude at the present condition."""
        self._altimeter_offset_ft = get_altimeter_offset_ft(state.qnh_hpa)
        self._set_altitude(self.altitude_ft, self._is_flight_level)
        if self.speed is None:
            self.speed_target_kt = nan
            return
        kind, requested_kt, _ = self.speed
        guide = self.navigator.vertical if self.navigator else None
        if not (state.ias_kt > 1 and state.mach > 0):
            self.speed_target_kt = requested_kt if kind == "kt" else nan
            return
        if kind == "mach":
            requested_kt = ias_from_mach(
                self.speed.value, compute_measured_pressure_ratio(state.ias_kt, state.mach)
            )
        elif kind == "econ" and not (guide and guide.plan and guide.targets):  # or else the plan's speed
            requested_kt = get_econ_speed_kt()
            if isnan(requested_kt):  # until one has been learned
                requested_kt = state.ias_kt if isnan(self.speed_target_kt) else self.speed_target_kt
            self.econ_speed_kt = requested_kt
        if self.has_vertical_modes:
            requested_kt = self._apply_speed_schedule(self.speed, requested_kt, state)
        self.speed_target_kt = self._envelope.limit_speed_kt(requested_kt)
        is_limited = abs(self.speed_target_kt - requested_kt) > (0.0 if self.is_speed_limited else 0.5)
        if is_limited and not self.is_speed_limited:
            self._log.warning("speed_limited", requested_kt=requested_kt, flying_kt=self.speed_target_kt)
        self.is_speed_limited = is_limited

    def _apply_speed_schedule(self, speed: Speed, speed_kt: float, state: State) -> float:
        """Apply the changeover, the limit below FL100, and the route's constraints or the plan's speeds."""
        altitude_ft = state.altitude_ft + (self._altimeter_offset_ft if self.uses_qnh else 0.0)
        target_ft = self.altitude_ft or altitude_ft
        if speed.kind == "mach":
            # The Mach number is meant for the highest level since it was set.
            changeover_kt = select_changeover_kt(self._aircraft, speed.value, max(altitude_ft, target_ft))
            self.changeover_kt = speed.changeover_kt or min(self.changeover_kt, changeover_kt)
            speed_kt = min(speed_kt, self.changeover_kt)
        guide = self.navigator.vertical if self.navigator else None
        if guide and guide.targets:
            if guide.plan and speed.kind == "econ":
                speed_kt = guide.targets.plan_speed_kt
            elif self.navigator and self.navigator.sets_altitude:
                speed_kt = min(speed_kt, guide.targets.path_speed_kt)
            speed_kt = min(speed_kt, guide.targets.max_speed_kt)
        return (
            speed_kt if speed.kind == "kt" else limit_low_altitude_speed_kt(speed_kt, altitude_ft, target_ft)
        )

    def step(self, state: State, axes: Axes, dt_s: float) -> Setpoints:
        """Advance the speed ramp and the route."""
        setpoints = self.setpoints
        if "thrust" in axes:
            ramp_kt = self._ramp_factor * self._speed_ramp_kt_per_s * dt_s
            setpoints.speed_kt += clamp(self.speed_target_kt - setpoints.speed_kt, -ramp_kt, ramp_kt)
        else:
            setpoints.speed_kt = state.ias_kt
        setpoints.route = setpoints.pilot = None
        self.altitude_rate_fpm, self._ramp_factor = 0.0, 1.0
        if self.navigator is not None and ("roll" in axes or self.navigator.vertical):
            self._follow_route(self.navigator, state, axes, dt_s)
        setpoints.heading_deg = (
            state.heading_deg if self.heading_deg is None or "roll" not in axes else self.heading_deg
        )
        setpoints.altitude_ft = self.pressure_altitude_ft if "pitch" in axes else state.altitude_ft
        return setpoints

    def _follow_route(self, navigator: Navigator, state: State, axes: Axes, dt_s: float) -> None:
        navigator.monitors_altitude, navigator.is_steering = "pitch" in axes, "roll" in axes
        is_on_qnh = (navigator.altitude_ft or self.altitude_ft or inf) < self.transition_altitude_ft
        navigator.altimeter_offset_ft = self._altimeter_offset_ft if is_on_qnh else 0.0
        turn_rate_dps = TURN_RATE_DPS_KT * tan(radians(self._envelope.max_bank_deg)) / max(state.tas_kt, 1.0)
        guidance = navigator.update_guidance(state, dt_s, turn_rate_dps, self._heading_lag_s)
        route_altitude_ft = navigator.altitude_ft
        if guidance and navigator.finished:
            if "roll" in axes:
                self.heading_deg = (guidance.course_deg + state.heading_deg - state.track_deg) % 360.0
            if (guide := navigator.vertical) and guide.targets:
                route_altitude_ft = guide.track.end_altitude_ft
                if self.speed and (guide.plan or any(point.speed for point in guide.route.waypoints)):
                    self.speed = Speed("kt", self.speed_target_kt)
            self.navigator = None
            self._log.info("route_finished", route=navigator.route.name, heading_deg=self.heading_deg)
        elif "roll" in axes:
            self.setpoints.route = guidance
            if guidance:
                self.heading_deg = guidance.bearing_deg
            if navigator.kind != "direct":
                if navigator.pilot is None:
                    navigator.pilot = VirtualPilot(
                        navigator.seed, state.heading_deg, navigator.kind == "simulator"
                    )
                self.setpoints.pilot = pilot = navigator.pilot
                pilot.step(state.heading_deg, route_altitude_ft, dt_s)
                route_altitude_ft = pilot.altitude_ft
        if self.is_flying_plan:
            self._ramp_factor = _PLAN_RAMP_FACTOR
        if guidance and (vertical := self.get_vertical_targets()) and vertical.is_on_path:
            self._ramp_factor = _PATH_RAMP_FACTOR
            self.altitude_rate_fpm = vertical.altitude_rate_fpm if "pitch" in axes else 0.0
        if (
            route_altitude_ft is not None
            and navigator.sets_altitude
            and ("pitch" in axes or not navigator.vertical)
        ):
            self._set_altitude(route_altitude_ft, False)
