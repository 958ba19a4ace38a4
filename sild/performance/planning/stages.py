"""The optimizer's fast approximation of the predictor: a climb, a cruise in stages, and a descent."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from sild.flight.atmosphere import compute_standard_temperature_k
from sild.flight.kinematics import FT_PER_KT_SQUARED
from sild.flight.units import M_PER_FT, M_PER_NM
from sild.flight.weather import WeatherSample
from sild.performance.planning.cruise_table import Cruise, CruiseSpeed, StageLevel, get_cruise_table
from sild.performance.planning.dynamics import (
    FLOW_WEIGHT_EXPONENT,
    Dynamics,
    compute_tas_kt,
)
from sild.performance.planning.integrator import Integrator
from sild.performance.planning.predictor import compute_points
from sild.performance.planning.strategy import CruiseSegment, Level, SpeedSchedule, Strategy
from sild.performance.planning.targets import Corridor, Targets
from sild.performance.planning.trajectory import TrajectoryPoint, find_point, interpolate_points

MAX_STAGE_COUNT = 20
_MIN_STAGE_NM = 40.0
_ARRIVAL_LENGTH_NM = 200.0  # a descent that ends farther from the track's end is a step of the cruise


class Stage(NamedTuple):
    """A range of distance that is flown at one level and speed."""

    start_nm: float
    end_nm: float
    north: float  # with `east`, the mean of the course's unit vector
    east: float


class Progress(NamedTuple):
    """A state of the approximation."""

    distance_nm: float
    altitude_ft: float
    tas_kt: float
    weight_lb: float
    time_s: float
    wind_north_kt: float
    wind_east_kt: float

    @classmethod
    def from_point(cls, point: TrajectoryPoint) -> Progress:
        """Convert a point of a trajectory."""
        distance_nm, altitude_ft, mach, weight_lb, time_s, north_kt, east_kt, deviation_c, *_ = point
        tas_kt = compute_tas_kt(mach, altitude_ft, deviation_c)
        return cls(distance_nm, altitude_ft, tas_kt, weight_lb, time_s, north_kt, east_kt)


class StageFlight(NamedTuple):
    """Level flight in one stage."""

    stage: Stage
    altitude_ft: float
    weather: WeatherSample
    cruise: Cruise

    def _compute_change_lb(self, start: Progress, end: Progress) -> float:
        """Return the fuel, beyond that of level flight, to change the altitude, airspeed and wind."""
        cruise, height_ft = self.cruise, end.altitude_ft - start.altitude_ft
        scale_ft = FT_PER_KT_SQUARED * (start.tas_kt + end.tas_kt) / 2
        wind_ft = scale_ft * (
            (end.wind_north_kt - start.wind_north_kt) * self.stage.north
            + (end.wind_east_kt - start.wind_east_kt) * self.stage.east
        )
        energy_ft = scale_ft * (end.tas_kt - start.tas_kt)
        if height_ft:
            stretch = 1.0 + self.weather.isa_deviation_c / compute_standard_temperature_k(self.altitude_ft)
            energy_ft, wind_ft = energy_ft + wind_ft + height_ft * stretch, 0.0
        change = cruise.climb if energy_ft > 0.0 else cruise.descent
        return start.weight_lb * (energy_ft * change.fuel_per_ft + wind_ft * cruise.climb.fuel_per_ft)

    def fly_to(self, start: Progress, end_nm: float) -> Progress:
        """Change at once to this level and speed, and fly to `end_nm`, which may be behind `start`."""
        cruise = self.cruise
        duration_h = (end_nm - start.distance_nm) / cruise.ground_speed_kt
        fuel_lb = cruise.flow_pph * duration_h
        fuel_lb /= 1.0 + FLOW_WEIGHT_EXPONENT * abs(fuel_lb) / (2 * max(start.weight_lb, 1.0))
        time_s, north_kt, east_kt = start.time_s + 3600.0 * duration_h, *self.weather[:2]
        end = Progress(end_nm, self.altitude_ft, cruise.tas_kt, 0.0, time_s, north_kt, east_kt)
        weight_lb = start.weight_lb - fuel_lb - self._compute_change_lb(start, end)
        return Progress(end_nm, self.altitude_ft, cruise.tas_kt, weight_lb, time_s, north_kt, east_kt)

    def compute_step_nm(self, previous: StageFlight) -> float:
        """Return the length of a step from the level of `previous`."""
        height_ft, cruises = self.altitude_ft - previous.altitude_ft, (previous.cruise, self.cruise)
        gradient = sum((item.climb if height_ft > 0.0 else item.descent).gradient for item in cruises) / 2
        return height_ft * M_PER_FT / M_PER_NM / gradient * self.cruise.ground_speed_kt / self.cruise.tas_kt

    def fly_to_end(self, start: Progress, top: TrajectoryPoint, last: TrajectoryPoint) -> Progress:
        """Fly to `top`, and then the descent from there to `last`."""
        cruising, descending = self.fly_to(start, top.distance_nm), Progress.from_point(top)
        speed_ft = FT_PER_KT_SQUARED * (descending.tas_kt**2 - cruising.tas_kt**2) / 2
        fuel_lb = top.weight_lb - last.weight_lb + speed_ft * self.cruise.descent.fuel_per_ft * top.weight_lb
        fuel_lb += self._compute_change_lb(cruising, descending._replace(tas_kt=cruising.tas_kt))
        return Progress.from_point(last)._replace(
            weight_lb=cruising.weight_lb - fuel_lb, time_s=cruising.time_s + last.time_s - top.time_s
        )


def find_crossing(points: Sequence[TrajectoryPoint], altitude_ft: float) -> TrajectoryPoint | None:
    """Return the first point at `altitude_ft`, if there is one."""
    if points[0].altitude_ft == altitude_ft:
        return points[0]
    for start, end in pairwise(points):
        if (start.altitude_ft - altitude_ft) * (end.altitude_ft - altitude_ft) <= 0.0:
            fraction = (altitude_ft - start.altitude_ft) / (end.altitude_ft - start.altitude_ft)
            distance_nm = start.distance_nm + fraction * (end.distance_nm - start.distance_nm)
            return interpolate_points(start, end, distance_nm)._replace(altitude_ft=altitude_ft)
    return None


class StageModel:
    """Prices parts of a flight from `first`. `last` is the latest estimate of its end."""

    def __init__(
        self,
        dynamics: Dynamics,
        corridor: Corridor,
        first: TrajectoryPoint,
        last: TrajectoryPoint,
        cruise_speed: CruiseSpeed,
    ) -> None:
        self.dynamics, self.corridor, self.first, self.last = dynamics, corridor, first, last
        self.time_cost_pph = 0.0
        self._cruise_speed = cruise_speed
        self._change_energy = cache(dynamics.change_energy)  # trials share their steps at low altitude
        self._table = get_cruise_table(dynamics.model, dynamics.limits)

    def list_stages(self, max_count: int, levels: Sequence[Level] = ()) -> list[Stage]:
        """Divide the track evenly, and wherever the constraints' limits or `levels` change."""
        track, start_nm = self.dynamics.track, self.first.distance_nm
        length_nm = track.length_nm - start_nm
        count = min(max(int(length_nm / _MIN_STAGE_NM), 1), max_count)
        bounds_nm = {start_nm + length_nm * index / count for index in range(count)}
        bounds_nm.update(self.corridor.list_changes_nm(), (level.start_nm for level in levels))
        inner_nm = sorted(bound_nm for bound_nm in bounds_nm if start_nm < bound_nm < track.length_nm)
        ranges_nm = pairwise([start_nm, *inner_nm, max(track.length_nm, start_nm + 1e-6)])
        return [Stage(*ends_nm, *track.compute_mean_direction(*ends_nm)) for ends_nm in ranges_nm]

    def _get_fuel_price(self, weight_lb: float) -> float:
        """Fuel that is burned early is not carried, so a pound of it adds less than a pound to the trip's."""
        ratio: float = min(max(self.last.weight_lb / max(weight_lb, 1.0), 0.3), 1.0) ** FLOW_WEIGHT_EXPONENT
        return ratio

    def compute_cost_lb(self, progress: Progress, reference_lb: float) -> float:
        """Return a cost that ranks states at one distance, whose weights are near `reference_lb`."""
        time_cost_lb = self.time_cost_pph * progress.time_s / 3600.0
        return time_cost_lb - self._get_fuel_price(reference_lb) * progress.weight_lb

    def find_flight(self, stage: Stage, altitude_ft: float, start: Progress) -> StageFlight:
        """Return the best level flight at `altitude_ft`, at the weight of `start`."""
        middle_nm = (stage.start_nm + stage.end_nm) / 2
        # Every level of a stage uses one time, because the weather caches by position and time.
        time_s = find_point((self.first, self.last), middle_nm).time_s
        weather = self.dynamics.sample_weather(middle_nm, altitude_ft, time_s)
        north_kt, east_kt, deviation_c = weather
        tailwind_kt = north_kt * stage.north + east_kt * stage.east
        max_speed = self.corridor.get_window(stage.start_nm).max_speed
        level = StageLevel(
            altitude_ft, deviation_c, tailwind_kt, east_kt * stage.north - north_kt * stage.east, max_speed
        )
        time_cost_pph = self.time_cost_pph / self._get_fuel_price(start.weight_lb)
        initial_mach = start.tas_kt / compute_tas_kt(1.0, altitude_ft, deviation_c)
        cruise = self._table.find_cruise(
            level, start.weight_lb, time_cost_pph, self._cruise_speed, initial_mach
        )
        return StageFlight(stage, altitude_ft, weather, cruise)

    def _build_integrator(self, speeds: SpeedSchedule, level_ft: float, step_ft: float) -> Integrator:
        strategy = Strategy(speeds, (CruiseSegment(0.0, level_ft, speeds.mach),), speeds)
        targets = Targets(self.dynamics.limits, self.corridor, strategy, holds_schedule=True)
        return Integrator(self.dynamics, targets, step_ft, self._change_energy)

    def compute_climb(self, speeds: SpeedSchedule, level_ft: float, step_ft: float) -> list[TrajectoryPoint]:
        """Climb from the start until `level_ft`, the track's end, or the limit of the thrust."""
        integrator, points = self._build_integrator(speeds, level_ft, step_ft), [point := self.first]
        while point.altitude_ft < level_ft and point.distance_nm < self.dynamics.track.length_nm:
            target_ft = integrator.targets.get_altitude_ft(point.distance_nm)
            point = integrator.step_forward(point, integrator.find_next_break_nm(point.distance_nm))
            if point.thrust == "level" and point.altitude_ft < target_ft:
                break
            points.append(point)
        return points

    def compute_descent(
        self, speeds: SpeedSchedule, level_ft: float, step_ft: float
    ) -> list[TrajectoryPoint]:
        """Return the points from `level_ft`, or the highest altitude that the arrival allows, to the end."""
        integrator, estimates = self._build_integrator(speeds, level_ft, step_ft), (self.first, self.last)
        start_nm = self.first.distance_nm - _ARRIVAL_LENGTH_NM
        end_nm = self.dynamics.track.length_nm
        paths = [
            path
            for path in integrator.iter_descent_paths(start_nm, partial(find_point, estimates))
            if path[-1].distance_nm > end_nm - _ARRIVAL_LENGTH_NM
            and path[0].altitude_ft > path[-1].altitude_ft
        ]
        if not paths:
            end = self.corridor.constraints[-1]
            return [integrator.build_gate(end, end.min_altitude_ft, self.last)]
        if paths[-1][-1].distance_nm == end_nm:
            return paths[-1]
        return compute_points(integrator, paths[-1][0], estimates)

    def fly_levels(self, levels: Sequence[Level], entry: Progress) -> list[tuple[StageFlight, Progress]]:
        """Return each stage's flight and the state at its start. `entry` is the end of the climb."""
        starts_nm = [level.start_nm for level in levels]
        flights, progress = [], entry
        for stage in self.list_stages(MAX_STAGE_COUNT, levels):
            if stage.end_nm < entry.distance_nm:
                continue
            level_ft = levels[bisect_right(starts_nm, stage.start_nm, 1) - 1].altitude_ft
            altitude_ft = self.corridor.get_window(stage.start_nm).clamp_altitude_ft(level_ft)
            flight = self.find_flight(stage, altitude_ft, progress)
            flights.append((flight, progress))
            progress = flight.fly_to(progress, stage.end_nm)
        return flights
