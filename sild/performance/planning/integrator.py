"""Flying a strategy step by step: forward toward its targets, and backward up an idle descent."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from math import ceil, floor, inf

from sild.flight.atmosphere import compute_measured_pressure_ratio, compute_pressure_altitude_ft
from sild.flight.speed_schedule import SPEED_LIMIT_ALTITUDE_FT
from sild.performance.planning.dynamics import Dynamics
from sild.performance.planning.strategy import SpeedSchedule
from sild.performance.planning.targets import Targets
from sild.performance.planning.track import Constraint
from sild.performance.planning.trajectory import Thrust, TrajectoryPoint

ALTITUDE_STEP_FT = 2500.0
EPSILON_NM = 1e-6
_EPSILON_FT = 1.0
_MACH_TOLERANCE = 0.001  # a smaller change of speed is spread over the next step
_MAX_MACH_STEP = 0.08

type EnergyStep = Callable[[TrajectoryPoint, float, float, Thrust, float], TrajectoryPoint | None]
type DescentPath = list[TrajectoryPoint]  # at idle, in order of distance


class Integrator:
    """`step_ft` must divide 10,000 ft, so that a step ends at the altitude of the speed limit.

    `change_energy` replaces the method of `dynamics`, for example with a cached version of it.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        targets: Targets,
        step_ft: float = ALTITUDE_STEP_FT,
        change_energy: EnergyStep | None = None,
    ) -> None:
        self.dynamics, self.targets, self._step_ft = dynamics, targets, step_ft
        self._change_energy = change_energy or dynamics.change_energy
        self._breaks_nm = sorted(
            {-inf, *dynamics.track.node_distances_nm, *targets.corridor.distances_nm, inf}
            | set(targets.segment_starts_nm)
        )

    def find_next_break_nm(self, distance_nm: float) -> float:
        """Return the next distance at which the course or a target changes."""
        return self._breaks_nm[bisect_right(self._breaks_nm, distance_nm)]

    def _find_next_altitude_ft(self, start_ft: float, target_ft: float, schedule: SpeedSchedule) -> float:
        """Return where a step toward `target_ft` ends: on the grid, or at the changeover to Mach."""
        changeover_ft = target_ft
        if max(schedule) < inf:
            changeover_ft = compute_pressure_altitude_ft(compute_measured_pressure_ratio(*schedule))
        if target_ft > start_ft:
            end_ft = min((floor(start_ft / self._step_ft) + 1) * self._step_ft, target_ft)
            return changeover_ft if start_ft < changeover_ft < end_ft else end_ft
        end_ft = max((ceil(start_ft / self._step_ft) - 1) * self._step_ft, target_ft)
        return changeover_ft if end_ft < changeover_ft < start_ft else end_ft

    def _compute_step_mach(
        self, point: TrajectoryPoint, schedule: SpeedSchedule, altitude_ft: float, lower_ft: float
    ) -> float:
        """The speed limit applies to the whole of a step whose lower end, `lower_ft`, is below FL100."""
        if lower_ft < SPEED_LIMIT_ALTITUDE_FT:
            altitude_ft = min(altitude_ft, SPEED_LIMIT_ALTITUDE_FT - 1e-3)
        return self.targets.compute_mach(schedule, altitude_ft, point.weight_lb)

    def _change_speed(
        self, point: TrajectoryPoint, mach: float, thrust: Thrust, limit_nm: float
    ) -> TrajectoryPoint | None:
        mach = min(max(mach, point.mach - _MAX_MACH_STEP), point.mach + _MAX_MACH_STEP)
        return self._change_energy(point, point.altitude_ft, mach, thrust, limit_nm)

    def _plan_step(
        self, point: TrajectoryPoint, target_ft: float, schedule: SpeedSchedule
    ) -> tuple[float, float, float]:
        """Return the Mach number at the start of a step, and the altitude and Mach number at its end."""
        start_ft = point.altitude_ft
        end_ft = self._find_next_altitude_ft(start_ft, target_ft, schedule)
        lower_ft = min(start_ft, end_ft)
        start_mach = self._compute_step_mach(point, schedule, start_ft, lower_ft)
        if end_ft == start_ft:
            return start_mach, end_ft, start_mach
        return start_mach, end_ft, self._compute_step_mach(point, schedule, end_ft, lower_ft)

    def step_toward(
        self, point: TrajectoryPoint, target_ft: float, schedule: SpeedSchedule, limit_nm: float, low: Thrust
    ) -> TrajectoryPoint:
        """Take one step forward: correct the speed, or else the altitude. `low` is the thrust to descend."""
        schedule = self.targets.limit_schedule(schedule, point.distance_nm)
        start_mach, end_ft, end_mach = self._plan_step(point, target_ft, schedule)
        is_descending = end_ft < point.altitude_ft
        if point.mach > start_mach + _MACH_TOLERANCE:
            end = self._change_speed(point, start_mach, low, limit_nm)
        elif point.mach < start_mach - _MACH_TOLERANCE and not is_descending:
            end = self._change_speed(point, start_mach, "full", limit_nm)
            end_mach = point.mach
        elif end_ft != point.altitude_ft:
            end = self._change_energy(point, end_ft, end_mach, low if is_descending else "full", limit_nm)
            end_mach = start_mach
        else:
            end = None
        return end or self.dynamics.fly_level(point, limit_nm, end_mach)

    def step_forward(self, point: TrajectoryPoint, limit_nm: float) -> TrajectoryPoint:
        """Take one step toward the targets."""
        target_ft = self.targets.get_altitude_ft(point.distance_nm)
        schedule = self.targets.get_schedule(point.distance_nm, point.altitude_ft)
        return self.step_toward(point, target_ft, schedule, limit_nm, "idle")

    def _step_backward(self, point: TrajectoryPoint) -> TrajectoryPoint | None:
        """Return the previous point of an idle descent, or None if `point` is at the targets."""
        distance_nm, targets = point.distance_nm - EPSILON_NM, self.targets
        target_ft = max(targets.get_altitude_ft(distance_nm), point.altitude_ft)
        is_level = target_ft == point.altitude_ft
        schedule = targets.get_schedule(distance_nm, target_ft) if is_level else targets.strategy.descent
        schedule = targets.limit_schedule(schedule, distance_nm)
        start_mach, end_ft, end_mach = self._plan_step(point, target_ft, schedule)
        limit_nm = self._breaks_nm[bisect_left(self._breaks_nm, point.distance_nm) - 1]
        if point.mach < start_mach - _MACH_TOLERANCE:
            return self._change_speed(point, start_mach, "idle", limit_nm)
        if is_level:
            return None
        if end_ft == target_ft:  # a descent that is faster than the cruise gains its speed by diving
            cruise = targets.limit_schedule(targets.get_schedule(distance_nm, target_ft), distance_nm)
            cruise_mach = targets.compute_mach(cruise, end_ft, point.weight_lb)
            end_mach = max(min(end_mach, cruise_mach), end_mach - (end_ft - point.altitude_ft) * 2e-5)
        return self._change_energy(point, end_ft, end_mach, "idle", limit_nm)

    def build_gate(
        self, constraint: Constraint, altitude_ft: float, estimate: TrajectoryPoint
    ) -> TrajectoryPoint:
        """Return the end of a descent at `constraint`, with the weight and time of `estimate`."""
        distance_nm, targets = constraint.distance_nm, self.targets
        before_nm = distance_nm - EPSILON_NM
        altitude_ft = min(max(altitude_ft, constraint.min_altitude_ft), constraint.max_altitude_ft)
        schedule = targets.strategy.descent
        if altitude_ft >= targets.get_altitude_ft(before_nm):
            schedule = targets.get_schedule(before_nm, altitude_ft)
        schedule = targets.limit_schedule(schedule, distance_nm)
        if speed := constraint.speed:
            field = "mach" if speed.kind == "mach" else "ias_kt"
            schedule = schedule._replace(**{field: min(getattr(schedule, field), speed.value)})
        mach = targets.compute_mach(schedule, altitude_ft, estimate.weight_lb)
        return self.dynamics.build_point(distance_nm, altitude_ft, mach, estimate.weight_lb, estimate.time_s)

    def iter_descent_paths(
        self, start_nm: float, estimate_point: Callable[[float], TrajectoryPoint]
    ) -> Iterator[DescentPath]:
        """Yield the idle descents and decelerations that the constraints require, from the last.

        `estimate_point` gives the weight and time at a distance.
        """
        pending = [item for item in self.targets.corridor.constraints if item.distance_nm > start_nm]
        last: TrajectoryPoint | None = None
        while pending:
            constraint = pending.pop()
            distance_nm = constraint.distance_nm
            is_joined = last is not None and last.distance_nm == distance_nm
            altitude_ft = (
                last.altitude_ft if last and is_joined else self.targets.get_altitude_ft(distance_nm)
            )
            last = self.build_gate(constraint, altitude_ft, estimate_point(distance_nm))
            path = [last]
            while last.distance_nm > start_nm:
                if pending and pending[-1].distance_nm == last.distance_nm:
                    _, min_ft, max_ft, *_ = pending[-1]
                    if not min_ft - _EPSILON_FT <= last.altitude_ft <= max_ft + _EPSILON_FT or len(path) == 1:
                        break
                    pending.pop()
                if (previous := self._step_backward(last)) is None:
                    break
                path.append(last := previous)
            if len(path) > 1:
                yield path[::-1]
