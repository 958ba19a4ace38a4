"""A predicted flight: its points, and the constraints that it does not meet."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.units import Speed
from sild.performance.cruise import LB_PER_HOUR_PER_COST_INDEX
from sild.performance.planning.strategy import Strategy

type Phase = Literal["climb", "cruise", "descent"]
type Thrust = Literal["full", "level", "idle", "speedbrake"]


class TrajectoryPoint(NamedTuple):
    """A state of flight. `thrust` and `phase` are those of the step that ends at it."""

    distance_nm: float
    altitude_ft: float
    mach: float
    weight_lb: float
    time_s: float
    wind_north_kt: float
    wind_east_kt: float
    isa_deviation_c: float
    thrust: Thrust = "level"
    phase: Phase = "cruise"

    @property
    def ias_kt(self) -> float:
        return ias_from_mach(self.mach, compute_pressure_ratio(self.altitude_ft))


def interpolate_points(start: TrajectoryPoint, end: TrajectoryPoint, distance_nm: float) -> TrajectoryPoint:
    """Return the point at `distance_nm` on the line through `start` and `end`."""
    length_nm = end.distance_nm - start.distance_nm
    fraction = (distance_nm - start.distance_nm) / length_nm if length_nm else 1.0
    pairs = zip(start[1:8], end[1:8], strict=True)  # the other numeric fields
    values = [first + fraction * (second - first) for first, second in pairs]
    return TrajectoryPoint._make((distance_nm, *values, end.thrust, end.phase))


def find_point(points: Sequence[TrajectoryPoint], distance_nm: float) -> TrajectoryPoint:
    """Interpolate `points`, which are in order of distance. Beyond them, return the nearer end."""
    index = bisect_left(points, distance_nm, key=lambda point: point.distance_nm)
    if index in (0, len(points)):
        return points[min(index, len(points) - 1)]
    return interpolate_points(points[index - 1], points[index], distance_nm)


class UnmetConstraint(NamedTuple):
    """A limit that the prediction violates. `quantity` is the unit of `limit` and `predicted`."""

    name: str
    distance_nm: float
    quantity: Literal["altitude_ft", "ias_kt", "mach"]
    limit: float
    predicted: float

    def __str__(self) -> str:
        if self.quantity == "altitude_ft":
            return f"{self.name}: predicted at {self.predicted:,.0f} ft, not {self.limit:,.0f} ft"
        if self.quantity == "mach":
            return f"{self.name}: predicted at Mach {self.predicted:.3f}, not {Speed('mach', self.limit)}"
        return f"{self.name}: predicted at {self.predicted:.0f} kt, not {self.limit:.0f} kt"


class Trajectory(NamedTuple):
    """Points in order of distance. The two tops coincide if no cruise level is reached."""

    points: tuple[TrajectoryPoint, ...]
    top_of_climb_nm: float
    top_of_descent_nm: float
    unmet_constraints: tuple[UnmetConstraint, ...] = ()

    @property
    def fuel_lb(self) -> float:
        return self.points[0].weight_lb - self.points[-1].weight_lb

    @property
    def duration_s(self) -> float:
        return self.points[-1].time_s - self.points[0].time_s

    def get_point(self, distance_nm: float) -> TrajectoryPoint:
        """Interpolate the points. Beyond them, return the nearer end."""
        return find_point(self.points, distance_nm)


class Solution(NamedTuple):
    """A strategy, its prediction, and the cost index at which it is the best."""

    strategy: Strategy
    trajectory: Trajectory
    cost_index: float

    @property
    def cost_lb(self) -> float:
        time_cost_pph = LB_PER_HOUR_PER_COST_INDEX * self.cost_index
        return self.trajectory.fuel_lb + time_cost_pph * self.trajectory.duration_s / 3600.0
