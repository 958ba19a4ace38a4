"""Following a vertical profile: the altitude and the speed to fly at each point of a route."""

from itertools import pairwise
from math import inf, isnan, nan
from typing import Any, NamedTuple

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.speed_schedule import SPEED_LIMIT_ALTITUDE_FT, SPEED_LIMIT_KT
from sild.flight.state import State
from sild.flight.units import clamp
from sild.navigation.plan import FlightPlan
from sild.navigation.route import Route
from sild.navigation.route_strategy import build_route_track
from sild.navigation.vertical_profile import DescentPath, VerticalProfile, list_descent_paths
from sild.performance.planning.strategy import SpeedSchedule
from sild.performance.planning.targets import MAX_STEP_FT, Corridor, Targets, compute_speed_range_kt
from sild.performance.planning.trajectory import Phase

_CORNER_S = 6.5  # half of the time over which a corner of the path is rounded
_CORNER_TOLERANCE_FT = 30.0
_LEVEL_TOLERANCE_FT = 200.0
_MAX_ARRIVAL_GAP_NM = 50.0  # a longer level segment between two descents is a cruise
_TRIM_KT_PER_S = 2.0  # of speed, for each second behind a required time
_TRIM_DEADBAND_S = 1.0
_MAX_TRIM_KT = 15.0
_STATUS_FIELDS = (
    "phase",
    "top_of_descent_nm",
    "planned_altitude_ft",
    "path_error_ft",
    "cost_index",
    "required_arrival_time_s",
    "fuel_against_plan_lb",
    "planned_fuel_on_arrival_lb",
)


class VerticalTargets(NamedTuple):
    """`altitude_ft` is as the altimeter reads. `plan_speed_kt` is NaN without a plan."""

    altitude_ft: float
    altitude_rate_fpm: float
    is_on_path: bool
    plan_speed_kt: float
    max_speed_kt: float  # of the constraints
    path_speed_kt: float  # infinite off a path


class VerticalGuide:
    """It is deterministic: a profile comes with the plan, or as a recorded request."""

    def __init__(self, route: Route, plan: FlightPlan | None, aircraft: Aircraft) -> None:
        self.route, self.plan, self._aircraft = route, plan, aircraft
        self.profile: VerticalProfile | None = None
        self.targets: VerticalTargets | None = None
        self.revision = 0
        self.required_time_s = plan.required_time_s if plan else None
        self.start_time_s = nan  # the simulator's time at which the flight's time is 0
        self.distance_nm = self.altitude_ft = self._fuel_lb = self._fuel_offset_lb = nan
        self.phase: Phase | None = None
        if plan:
            self.set_profile(VerticalProfile(plan.start, plan.strategy, plan.trajectory, plan.cost_index))

    @property
    def fuel_against_plan_lb(self) -> float:
        """The fuel burned since the plan was joined, minus the plan's figure."""
        assert self.plan is not None
        return (
            self.plan.trajectory.get_point(self.distance_nm).weight_lb + self._fuel_offset_lb - self._fuel_lb
        )

    def set_profile(self, profile: VerticalProfile) -> None:
        """Fly `profile` from the next update on."""
        if self.plan:
            self.track = self.plan.track
        elif profile.ends:
            self.track = build_route_track(self.route, profile.ends)
        self.profile = profile
        self.revision += 1
        self._rules = Targets(self._aircraft.limits, Corridor(self.track, profile.start), profile.strategy)
        self._paths = list_descent_paths(profile.trajectory.points)
        for path in self._paths:
            path.extend_to_level(self._rules.get_altitude_ft(path.start_nm - 1e-3))
        self._max_setpoint_ft = inf
        descents = [path for path in self._paths if path.height_ft > _LEVEL_TOLERANCE_FT]
        # A step down between cruise levels is not the descent, unless it is the last.
        self._descents = [path for path in descents if path.height_ft > MAX_STEP_FT or path is descents[-1]]

    def update_targets(self, state: State, distance_nm: float, altitude_ft: float, dt_s: float) -> None:
        """`altitude_ft` is the aircraft's, as the altimeter reads, and `dt_s` is since the last call."""
        ground_speed_kt = max(state.ground_speed_kt, 1.0)
        # In a turn or off the route, the distance advances at less than the ground speed.
        progress_kt = min(3600.0 * (distance_nm - self.distance_nm) / dt_s, 1.1 * ground_speed_kt)
        self.distance_nm, self.altitude_ft, self._fuel_lb = distance_nm, altitude_ft, state.fuel_lb
        if isnan(self.start_time_s):
            progress_kt, self.start_time_s = ground_speed_kt, state.time_s
            if self.plan:
                point = self.plan.trajectory.get_point(distance_nm)
                lead_s = 3600.0 * (point.distance_nm - distance_nm) / ground_speed_kt
                self.start_time_s += lead_s - point.time_s
                self._fuel_offset_lb = state.fuel_lb - point.weight_lb
        if self.profile is None:
            return
        radius_nm = _CORNER_S * ground_speed_kt / 3600.0
        path, window = self._find_path(radius_nm), self._rules.corridor.get_window(distance_nm)
        setpoint_ft, rate_fpm, path_speed_kt = self._rules.get_altitude_ft(distance_nm), 0.0, inf
        if path:
            path_ft, slope_ft_per_nm = path.compute_smoothed(distance_nm, radius_nm)
            # Rounding a corner must not start the next descent far below a waypoint's altitude.
            floor_ft = min(window.floor_ft, path.get_altitude_ft(distance_nm)) - _CORNER_TOLERANCE_FT
            setpoint_ft = self._max_setpoint_ft = min(max(path_ft, floor_ft), self._max_setpoint_ft)
            rate_fpm = slope_ft_per_nm * progress_kt / 60.0 if setpoint_ft == path_ft else 0.0
            path_speed_kt = path.get_speed_kt(distance_nm) if distance_nm >= path.start_nm else inf
        else:
            self._max_setpoint_ft = inf
        self.phase = self._get_phase(setpoint_ft, path)
        max_speed_kt = self._to_ias_kt(window.max_speed, state)
        plan_speed_kt = self._compute_plan_speed_kt(state, setpoint_ft, path_speed_kt) if self.plan else nan
        self.targets = VerticalTargets(
            setpoint_ft, rate_fpm, path is not None, plan_speed_kt, max_speed_kt, path_speed_kt
        )

    def _find_path(self, radius_nm: float) -> DescentPath | None:
        distance_nm = self.distance_nm
        path = next((path for path in self._paths if distance_nm < path.end_nm + radius_nm), None)
        return path if path and distance_nm > path.entry_nm - radius_nm else None

    def _get_phase(self, setpoint_ft: float, path: DescentPath | None) -> Phase:
        assert self.profile is not None
        if path and path.height_ft > _LEVEL_TOLERANCE_FT and self.distance_nm >= path.start_nm:
            is_last_step = path.height_ft <= MAX_STEP_FT and path.end_nm < self.track.length_nm - 10.0
            if path in self._descents and not is_last_step:
                return "descent"
        elif self.altitude_ft < setpoint_ft - _LEVEL_TOLERANCE_FT:
            return "climb"
        elif self._is_between_descents():
            return "descent"
        point = self.profile.trajectory.get_point(self.distance_nm)
        is_at_level = self.altitude_ft > self._rules.get_level_ft(self.distance_nm) - _LEVEL_TOLERANCE_FT
        return "cruise" if point.phase == "climb" and is_at_level else point.phase

    def _is_between_descents(self) -> bool:
        return any(
            first.end_nm <= self.distance_nm <= second.start_nm
            and second.start_nm - first.end_nm < _MAX_ARRIVAL_GAP_NM
            for first, second in pairwise(self._descents)
        )

    @staticmethod
    def _to_ias_kt(schedule: SpeedSchedule, state: State) -> float:
        if schedule.mach == inf:
            return schedule.ias_kt
        return min(schedule.ias_kt, ias_from_mach(schedule.mach, compute_pressure_ratio(state.altitude_ft)))

    def _compute_plan_speed_kt(self, state: State, setpoint_ft: float, path_speed_kt: float) -> float:
        assert self.profile is not None
        altitude_ft = self.altitude_ft
        if abs(altitude_ft - setpoint_ft) < _LEVEL_TOLERANCE_FT:
            altitude_ft = setpoint_ft
        weight_lb = state.weight_lb if state.weight_lb > 0 else self._aircraft.cruise.weight_lb
        min_kt, max_kt = compute_speed_range_kt(self._aircraft.limits, altitude_ft, weight_lb)
        if path_speed_kt == inf:
            speed_kt = self._to_ias_kt(self._rules.get_schedule(self.distance_nm, altitude_ft), state)
        elif abs(self.altitude_ft - setpoint_ft) > 1000.0:  # the path's knots are for another altitude
            speed_kt = min(path_speed_kt, self._to_ias_kt(self.profile.strategy.descent, state))
        else:
            speed_kt = path_speed_kt
        if self.required_time_s is not None and self.phase != "climb":
            delay_s = self.predict_arrival_time_s(state) - self.start_time_s - self.required_time_s
            excess_s = delay_s - clamp(delay_s, -_TRIM_DEADBAND_S, _TRIM_DEADBAND_S)
            trim_kt = clamp(_TRIM_KT_PER_S * excess_s, -_MAX_TRIM_KT, _MAX_TRIM_KT)
            # A deceleration to a limit must not be trimmed above that limit.
            is_limited = self._is_slowing_to_limit(path_speed_kt)
            speed_kt += min(trim_kt, 0.0) if is_limited else trim_kt
        return min(max(speed_kt, min_kt), max_kt)

    def _is_slowing_to_limit(self, path_speed_kt: float) -> bool:
        assert self.profile is not None
        if path_speed_kt == inf:
            return False
        ahead = self.profile.trajectory.get_point(self.distance_nm + 5.0)
        max_kt = self._rules.corridor.get_window(ahead.distance_nm).max_speed.ias_kt
        if ahead.altitude_ft < SPEED_LIMIT_ALTITUDE_FT:
            max_kt = min(max_kt, SPEED_LIMIT_KT)
        return path_speed_kt > max_kt

    def predict_arrival_time_s(self, state: State) -> float:
        """Return the simulator's time at the route's end."""
        assert self.profile is not None
        trajectory = self.profile.trajectory
        return state.time_s + trajectory.points[-1].time_s - trajectory.get_point(self.distance_nm).time_s

    def predict_fuel_to_go_lb(self) -> float:
        """Return the fuel from here to the route's end, by the performance model."""
        assert self.profile is not None
        trajectory = self.profile.trajectory
        return trajectory.get_point(self.distance_nm).weight_lb - trajectory.points[-1].weight_lb

    def get_top_of_descent_nm(self) -> float:
        """Return the distance to the next descent, or NaN during one and after the last."""
        starts_nm = (path.start_nm for path in self._descents if path.start_nm > self.distance_nm)
        return nan if self.phase == "descent" else next(starts_nm, nan) - self.distance_nm

    def get_cleared_altitude_ft(self) -> float:
        """Return the level that a pilot would dial now: in a descent, that of the next lower constraint."""
        level_ft, path = self._rules.get_altitude_ft(self.distance_nm), self._find_path(0.0)
        if not (path and path in self._descents and self.distance_nm >= path.start_nm):
            return level_ft
        ahead = (item for item in self._rules.corridor.constraints if item.distance_nm > self.distance_nm)
        return next((item.max_altitude_ft for item in ahead if item.max_altitude_ft < level_ft), level_ft)


def describe_guide(guide: VerticalGuide | None, sets_altitude: bool) -> dict[str, Any]:
    """Return the vertical fields of the `route` status."""
    plan = guide.plan if guide else None
    fields: dict[str, Any] = dict.fromkeys(_STATUS_FIELDS)
    fields |= {"is_plan": plan is not None, "revision": guide.revision if guide else 0}
    if not (guide and guide.profile and (targets := guide.targets)):
        return fields
    fields |= {
        "cost_index": guide.profile.cost_index,
        "required_arrival_time_s": guide.start_time_s + (guide.required_time_s or nan),
        "planned_altitude_ft": guide.profile.trajectory.get_point(guide.distance_nm).altitude_ft,
        "top_of_descent_nm": guide.get_top_of_descent_nm(),
    }
    if sets_altitude:
        fields["phase"] = guide.phase
        fields["path_error_ft"] = guide.altitude_ft - targets.altitude_ft if targets.is_on_path else nan
    if plan:
        fields["fuel_against_plan_lb"] = guide.fuel_against_plan_lb
        fields["planned_fuel_on_arrival_lb"] = (plan.fuel_lb or nan) - plan.trajectory.fuel_lb
    return fields
