"""The observer that computes a route's vertical profile, and again when the flight departs from it."""

from concurrent.futures import Executor, Future
from math import hypot, inf

from sild.flight.state import State
from sild.flight.weather import CALM_WEATHER
from sild.navigation.constraint_check import describe_miss
from sild.navigation.measured_weather import CorrectedWeather, ForecastErrorEstimator
from sild.navigation.profile_update import ProfileUpdate
from sild.navigation.vertical_guidance import VerticalGuide
from sild.navigation.vertical_profile import VerticalProfile
from sild.performance.model import PerformanceModel
from sild.performance.planning.strategy import KNOTS_ONLY_MACH, SpeedSchedule, StartPoint
from sild.runtime.background import submit_call
from sild.runtime.control_loop import ControlLoop
from sild.runtime.fuel_learner import FuelLearner
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import Engage, Request, SetTargets, UseProfile, UseSchedule

_CHECK_PERIOD_S = 5.0
_MIN_INTERVAL_S = 60.0
_MIN_DISTANCE_NM = 3.0  # to go
_WIND_TOLERANCE_KT, _TEMPERATURE_TOLERANCE_C = 6.0, 3.0
_WEIGHT_TOLERANCE = 0.005
_TIME_TOLERANCE_S, _REQUIRED_TIME_TOLERANCE_S = 30.0, 10.0
_PATH_TOLERANCE_FT, _CLIMB_TOLERANCE_FT = 500.0, 2000.0
_SPEED_TOLERANCE_KT = 8.0
_MIN_DESCENT_FPM = 500.0
_OPTIMIZING_REASONS = ("request", "weather", "weight", "required_time")


class Replanner(Observer):
    """It changes the flight only through UseProfile, so replay needs none of it.

    With an `executor` the profile is computed there. `learner` supplies the performance model of an aircraft
    that the schedule does not fit.
    """

    def __init__(
        self, loop: ControlLoop, executor: Executor | None = None, learner: FuelLearner | None = None
    ) -> None:
        self._loop, self._executor, self._learner = loop, executor, learner
        self._targets = loop.autopilot.targets
        self._guide: VerticalGuide | None = None

    def _start_route(self, guide: VerticalGuide) -> None:
        self._guide = guide
        forecast = guide.plan.weather if guide.plan else CALM_WEATHER
        self._estimator, self._weather = ForecastErrorEstimator(forecast), CorrectedWeather(forecast)
        self._pending: Future[VerticalProfile] | None = None
        self._reason = ""
        self._speed: SpeedSchedule | None = None
        self._checked_s = self._updated_s = -inf
        self._is_update_requested = guide.plan is None or self._targets.cost_index is not None
        self._reported: set[tuple[float, str]] = set()
        if guide.profile:
            self._report_misses(guide, guide.profile)

    def on_request(self, tick: int, request: Request) -> None:
        is_vertical = isinstance(request, SetTargets) and request != SetTargets(
            heading_deg=request.heading_deg
        )
        if self._guide and (is_vertical or isinstance(request, UseSchedule | Engage)):
            self._is_update_requested, self._checked_s = True, -inf

    def on_tick(self, record: TickRecord) -> None:
        navigator = self._targets.navigator
        if navigator is None or navigator.guidance is None or (guide := navigator.vertical) is None:
            return
        if guide is not self._guide:
            self._start_route(guide)
        state = record.state
        if self._pending is None and abs(state.time_s - self._checked_s) >= _CHECK_PERIOD_S and record.axes:
            self._checked_s = state.time_s
            self._estimator.add_state(state, state.time_s - guide.start_time_s)
            if reason := self._find_update_reason(guide, state):
                self._start_update(guide, state, reason)
        if self._pending and self._pending.done():
            pending, self._pending = self._pending, None
            if error := pending.exception():  # the flight goes on with the last profile
                self._loop.log.error("task_failed", exc_info=error)
            else:
                self._loop.queue_request(UseProfile(pending.result(), self._reason))
                self._report_misses(guide, pending.result())

    def _get_model(self) -> PerformanceModel | None:
        if self._learner and self._learner.is_schedule_mismatched:
            return self._learner.learned_model
        schedule = self._loop.autopilot.scheduler.schedule
        return schedule.performance_model if schedule else None

    def _get_user_speed(self, guide: VerticalGuide, state: State) -> SpeedSchedule | None:
        """None stands for the plan's speeds."""
        targets, speed = self._targets, self._targets.speed
        if guide.plan and (speed is None or speed.kind == "econ"):
            return None
        if speed is None:
            return SpeedSchedule(state.ias_kt, KNOTS_ONLY_MACH)
        limits = self._loop.autopilot.aircraft.limits
        if speed.kind == "mach":
            return SpeedSchedule(
                speed.changeover_kt or min(targets.changeover_kt, limits.vmo_kt), speed.value
            )
        if speed.kind == "econ":
            return SpeedSchedule(targets.econ_speed_kt or state.ias_kt, limits.mmo)
        return SpeedSchedule(speed.value, KNOTS_ONLY_MACH)

    def _find_update_reason(self, guide: VerticalGuide, state: State) -> str | None:
        profile = guide.profile
        if profile is None or self._is_update_requested:
            return "request"
        is_near_end = guide.distance_nm > guide.track.length_nm - _MIN_DISTANCE_NM
        if is_near_end or abs(state.time_s - self._updated_s) < _MIN_INTERVAL_S:
            return None
        point = profile.trajectory.get_point(guide.distance_nm)
        error, assumed = self._estimator.error, self._weather.get_error(state.altitude_ft)
        speed, time_s = self._get_user_speed(guide, state), state.time_s - guide.start_time_s
        is_descending = guide.phase == "descent"
        height_ft = guide.altitude_ft - point.altitude_ft
        departures = {
            "weather": hypot(error[0] - assumed[0], error[1] - assumed[1]) > _WIND_TOLERANCE_KT
            or abs(error[2] - assumed[2]) > _TEMPERATURE_TOLERANCE_C,
            "weight": profile.has_model and abs(state.weight_lb / point.weight_lb - 1.0) > _WEIGHT_TOLERANCE,
            "required_time": guide.required_time_s is not None
            and abs(time_s - point.time_s) > _REQUIRED_TIME_TOLERANCE_S,
            "time": abs(time_s - point.time_s) > _TIME_TOLERANCE_S,
            "altitude": abs(height_ft) > (_PATH_TOLERANCE_FT if is_descending else _CLIMB_TOLERANCE_FT),
            "speed": bool(speed) != bool(self._speed)
            or bool(speed and self._speed and abs(speed.ias_kt - self._speed.ias_kt) > _SPEED_TOLERANCE_KT),
        }
        return next((reason for reason, has_departed in departures.items() if has_departed), None)

    def _start_update(self, guide: VerticalGuide, state: State, reason: str) -> None:
        targets, aircraft = self._targets, self._loop.autopilot.aircraft
        assert targets.navigator is not None
        self._is_update_requested, self._updated_s, self._reason = False, state.time_s, reason
        self._weather, self._speed = self._estimator.build_weather(), self._get_user_speed(guide, state)
        # The prediction starts at the level that is being held, not at the small error around it.
        held_ft = guide.targets.altitude_ft if guide.targets else targets.altitude_ft
        is_holding = held_ft is not None and (not guide.targets or abs(held_ft - guide.altitude_ft) < 100.0)
        is_pilot_descending = (
            not targets.navigator.monitors_altitude
            and state.vertical_speed_fpm < -_MIN_DESCENT_FPM
            and guide.distance_nm > guide.route.distances_nm[-1] / 2
        )
        start = StartPoint(
            guide.distance_nm,
            held_ft if held_ft and is_holding else guide.altitude_ft,
            state.weight_lb if state.weight_lb > 0 else aircraft.cruise.weight_lb,
            state.time_s - guide.start_time_s,
            state.ias_kt,
            guide.phase == "descent" or is_pilot_descending,
        )
        update = ProfileUpdate(
            guide.route,
            guide.plan,
            guide.profile,
            self._get_model(),
            aircraft,
            self._weather,
            start,
            self._speed,
            None if targets.navigator.sets_altitude else targets.altitude_ft,
            targets.cost_index,
            guide.required_time_s,
            optimizes=reason in _OPTIMIZING_REASONS,
            prefers_levels=reason in ("weather", "required_time"),
        )
        self._pending = submit_call(self._executor, update.compute_profile)

    def _report_misses(self, guide: VerticalGuide, profile: VerticalProfile) -> None:
        """Each is reported once, when it is first predicted."""
        navigator, route = self._targets.navigator, guide.route
        assert navigator is not None
        misses = []
        if navigator.sets_altitude and navigator.monitors_altitude:
            has_end = guide.plan or route.end_altitude_ft
            names = {point.name for point in route.waypoints}
            misses = [
                (distance_nm, name, quantity.replace("ias_kt", "speed_kt"), limit, predicted)
                for name, distance_nm, quantity, limit, predicted in profile.trajectory.unmet_constraints
                if distance_nm > guide.distance_nm and (has_end or name in names)
            ]
        end = profile.trajectory.points[-1]
        if guide.required_time_s and abs(end.time_s - guide.required_time_s) > _REQUIRED_TIME_TOLERANCE_S:
            misses.append((inf, route.waypoints[-1].name, "time_s", guide.required_time_s, end.time_s))
        for distance_nm, name, quantity, limit, predicted in misses:
            if (distance_nm, quantity) not in self._reported:
                self._reported.add((distance_nm, quantity))
                fields = describe_miss(name, quantity, limit, predicted, is_predicted=True)
                self._loop.log.warning("constraint_missed", route=route.name, **fields)
