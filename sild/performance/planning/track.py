"""A route as the planner needs it: position, direction and constraints by along-track distance."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import atan2, ceil, cos, degrees, inf, radians, sin, tan
from typing import NamedTuple

from sild.flight.geodesy import Position, compute_span, offset_position
from sild.flight.units import M_PER_NM, Speed, wrap_180

MAX_FLY_BY_RAD, _MAX_ANTICIPATED_RAD = radians(150.0), radians(120.0)  # as `lookahead` flies turns
MAX_NODE_SPACING_NM = 75.0
_INTERCEPT_RAD = 0.6  # to regain the leg after a course reversal
_ROUNDING_NM = 1e-6


class Constraint(NamedTuple):
    """Limits at one distance. `speed` is a maximum, in knots or Mach."""

    distance_nm: float
    min_altitude_ft: float = -inf
    max_altitude_ft: float = inf
    speed: Speed | None = None
    name: str = ""


class Section(NamedTuple):
    """A straight part of a track. The turns at its ends are spread over it, in turn radii per mile."""

    north: float  # the course's unit vector
    east: float
    lat_rad: float
    cut_per_nm: float  # the distance that the turns save
    arc_per_nm: float  # the distance that is flown banked


class Track:
    """Geodesics through `positions`, divided at nodes into straight sections.

    `min_level_ft` is the lowest cruise level that the optimizer may choose.
    """

    def __init__(
        self,
        positions: Sequence[Position],
        start_altitude_ft: float,
        end_altitude_ft: float,
        constraints: Iterable[Constraint] = (),
        min_level_ft: float = 0.0,
    ) -> None:
        self.start_altitude_ft, self.end_altitude_ft = start_altitude_ft, end_altitude_ft
        self.min_level_ft = min_level_ft
        self.waypoint_distances_nm = [0.0]
        self.node_distances_nm = [0.0]
        self._positions = [positions[0]]
        self._directions: list[tuple[float, float]] = []  # of each section: north and east
        for start, end in pairwise(positions):
            self._append_leg(start, end)
        self.length_nm = self.node_distances_nm[-1]
        self._sections = self._build_sections()
        self.constraints = sorted(
            (item._replace(distance_nm=self._snap_to_node(item.distance_nm)) for item in constraints),
            key=lambda item: item.distance_nm,
        )

    def _append_leg(self, start: Position, end: Position) -> None:
        span = compute_span(start, end)
        start_nm, length_nm = self.node_distances_nm[-1], span.length_m / M_PER_NM
        section_count = max(ceil(length_nm / MAX_NODE_SPACING_NM), 1)
        for number in range(1, section_count + 1):
            fraction = number / section_count
            previous = self._positions[-1]
            position = end
            if number < section_count:
                position = offset_position(start, span.start_course_deg, fraction * span.length_m)
            north_deg = position[0] - previous[0]
            east_deg = wrap_180(position[1] - previous[1]) * cos(radians(previous[0] + north_deg / 2))
            course = atan2(east_deg, north_deg)
            self._directions.append((cos(course), sin(course)))
            self._positions.append(position)
            self.node_distances_nm.append(start_nm + fraction * length_nm)
        self.waypoint_distances_nm.append(self.node_distances_nm[-1])

    def _build_sections(self) -> list[Section]:
        cuts, arcs = [0.0] * len(self._directions), [0.0] * len(self._directions)
        for index, ((north, east), (next_north, next_east)) in enumerate(pairwise(self._directions)):
            turn_rad = abs(
                atan2(north * next_east - east * next_north, north * next_north + east * next_east)
            )
            # The part of a turn that is not anticipated is flown after the waypoint.
            fly_by_rad = min(turn_rad, _MAX_ANTICIPATED_RAD) if turn_rad <= MAX_FLY_BY_RAD else 0.0
            for section_index in (index, index + 1):
                cuts[section_index] += tan(fly_by_rad / 2) - fly_by_rad / 2
                arcs[section_index] += fly_by_rad / 2
            late_rad = turn_rad - fly_by_rad + (_INTERCEPT_RAD if turn_rad > MAX_FLY_BY_RAD else 0.0)
            cuts[index + 1] -= late_rad
            arcs[index + 1] += late_rad
        sections = []
        for index, (start_nm, end_nm) in enumerate(pairwise(self.node_distances_nm)):
            lat_rad = radians(self._positions[index][0] + self._positions[index + 1][0]) / 2
            length_nm = max(end_nm - start_nm, _ROUNDING_NM)
            sections.append(
                Section(*self._directions[index], lat_rad, cuts[index] / length_nm, arcs[index] / length_nm)
            )
        return sections

    def get_section(self, distance_nm: float) -> Section:
        """Return the section at `distance_nm`, or the nearer end's."""
        return self._sections[self._find_section(distance_nm)]

    def _snap_to_node(self, distance_nm: float) -> float:
        """Remove the rounding error of a distance that was summed elsewhere."""
        index = min(bisect_left(self.node_distances_nm, distance_nm - _ROUNDING_NM), len(self._directions))
        node_nm = self.node_distances_nm[index]
        return node_nm if node_nm < distance_nm + _ROUNDING_NM else distance_nm

    def _find_section(self, distance_nm: float) -> int:
        return bisect_right(self.node_distances_nm, distance_nm, 1, len(self._directions)) - 1

    def get_position(self, distance_nm: float) -> Position:
        """Return the position, which is that of the nearer end beyond the track."""
        index = self._find_section(distance_nm)
        start_nm, end_nm = self.node_distances_nm[index : index + 2]
        fraction = min(max((distance_nm - start_nm) / (end_nm - start_nm), 0.0), 1.0)
        (start_lat, start_lon), (end_lat, end_lon) = self._positions[index : index + 2]
        lon_deg = wrap_180(start_lon + fraction * wrap_180(end_lon - start_lon))
        return start_lat + fraction * (end_lat - start_lat), lon_deg

    def get_direction(self, distance_nm: float) -> tuple[float, float]:
        """Return the north and east components of the course's unit vector."""
        return self._directions[self._find_section(distance_nm)]

    def compute_mean_direction(self, start_nm: float, end_nm: float) -> tuple[float, float]:
        """Return the mean of `get_direction` over a range. It is shorter than 1 where the track turns."""
        inner_nm = self.node_distances_nm[
            bisect_right(self.node_distances_nm, start_nm) : bisect_left(self.node_distances_nm, end_nm)
        ]
        north = east = 0.0
        for low_nm, high_nm in pairwise([start_nm, *inner_nm, end_nm]):
            section_north, section_east = self.get_direction(low_nm)
            weight = (high_nm - low_nm) / (end_nm - start_nm)
            north, east = north + weight * section_north, east + weight * section_east
        return north, east

    def compute_course_deg(self, start_nm: float, end_nm: float) -> float:
        """Return the mean true course over a range."""
        north, east = self.compute_mean_direction(start_nm, end_nm)
        return round(degrees(atan2(east, north)), 6) % 360.0
