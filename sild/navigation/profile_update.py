"""Computing a route's vertical profile from the present state. It runs off the tick."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from sild.flight.aircraft import Aircraft
from sild.flight.weather import Weather
from sild.navigation.plan import FlightPlan
from sild.navigation.route import Route
from sild.navigation.route_strategy import (
    GeometricModel,
    build_route_track,
    build_strategy,
    list_route_levels,
)
from sild.navigation.vertical_profile import VerticalProfile
from sild.performance.cruise import LB_PER_HOUR_PER_COST_INDEX
from sild.performance.model import PerformanceModel
from sild.performance.planning.optimizer import optimize_strategy
from sild.performance.planning.predictor import predict_trajectory
from sild.performance.planning.strategy import FixedChoices, Level, SpeedSchedule, StartPoint, Strategy
from sild.performance.planning.track import Track
from sild.performance.planning.trajectory import Trajectory

_MIN_SAVING = 0.005  # of the fuel to go
_TIME_TOLERANCE_S = 5.0


@dataclass(frozen=True)
class ProfileUpdate:
    """The inputs. `speed` is the user's, and `held_altitude_ft` is one that overrides the route's levels."""

    route: Route
    plan: FlightPlan | None
    previous: VerticalProfile | None
    model: PerformanceModel | None
    aircraft: Aircraft
    weather: Weather
    start: StartPoint
    speed: SpeedSchedule | None = None
    held_altitude_ft: float | None = None
    cost_index: float | None = None  # the user's
    required_time_s: float | None = None
    optimizes: bool = False  # False keeps a plan's strategy, and only predicts it again
    prefers_levels: bool = False  # new levels must save clearly more than the present ones

    def compute_profile(self) -> VerticalProfile:
        """Return the profile from `start` to the route's end."""
        try:
            profile = self._compute_from(self.start)
        except ArithmeticError, ValueError:
            if self.model is None:
                raise
            # A model edited by hand must not stop a flight.
            return replace(self, model=None).compute_profile()
        trajectory = profile.trajectory
        is_late = self.start.distance_nm > self.route.distances_nm[-1] / 2
        if is_late and not self.previous and trajectory.top_of_climb_nm == trajectory.top_of_descent_nm:
            # The route is joined below its last descent: a climb to meet that would be pointless.
            return self._compute_from(self.start._replace(is_descending=True))
        return profile

    def _compute_from(self, start: StartPoint) -> VerticalProfile:
        if self.plan and self.previous:
            return self._remake_plan(self.plan, self.previous, start)
        assert self.speed is not None
        if self.previous and self.previous.ends:
            ends, levels = self.previous.ends, self.previous.strategy.list_levels()
        else:
            ends, levels = list_route_levels(self.route, start, self.aircraft)
        strategy = build_strategy(self._get_held_levels() or levels, self.speed)
        return self._predict(build_route_track(self.route, ends), start, strategy)._replace(ends=ends)

    def _get_held_levels(self) -> tuple[Level, ...] | None:
        return (Level(0.0, self.held_altitude_ft),) if self.held_altitude_ft else None

    def _predict(self, track: Track, start: StartPoint, strategy: Strategy) -> VerticalProfile:
        model = self.model or cast(PerformanceModel, GeometricModel())
        trajectory = predict_trajectory(model, self.aircraft.limits, track, self.weather, start, strategy)
        return VerticalProfile(start, strategy, trajectory, has_model=self.model is not None)

    def _remake_plan(self, plan: FlightPlan, previous: VerticalProfile, start: StartPoint) -> VerticalProfile:
        levels, strategy = self._get_held_levels(), previous.strategy if self.model else plan.strategy
        if self.speed:
            strategy = build_strategy(levels or strategy.list_levels(), self.speed)
        if self.speed or not (self.model and self.optimizes):
            return self._predict(plan.track, start, strategy)._replace(cost_index=previous.cost_index)
        fixed = plan.fixed if self.cost_index is None else FixedChoices(plan.fixed.levels)
        if levels or start.is_descending:
            fixed = fixed._replace(levels=levels or strategy.list_levels())
        cost_index = (previous.cost_index or 0.0) if self.cost_index is None else self.cost_index
        optimize = partial(
            optimize_strategy,
            self.model,
            self.aircraft.limits,
            plan.track,
            self.weather,
            start,
            cost_index=cost_index,
            arrival_time_s=self.required_time_s,
        )
        solution = optimize(fixed=fixed)
        if self.prefers_levels and fixed.levels is None:
            kept = optimize(fixed=fixed._replace(levels=strategy.list_levels()))
            if not self._is_worth_changing(solution.trajectory, kept.trajectory, cost_index):
                solution = kept
        return VerticalProfile(start, *solution)

    def _is_worth_changing(self, new: Trajectory, kept: Trajectory, cost_index: float) -> bool:
        """Without a margin, every change of the wind would move the aircraft between two similar levels."""
        excess_lb, excess_s = kept.fuel_lb - new.fuel_lb, kept.duration_s - new.duration_s
        if self.required_time_s is None:
            excess_lb += LB_PER_HOUR_PER_COST_INDEX * cost_index * excess_s / 3600.0
        elif abs(excess_s) > _TIME_TOLERANCE_S:
            return True
        return excess_lb > _MIN_SAVING * new.fuel_lb
