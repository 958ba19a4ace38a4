"""Interpolation weights along one axis, on a latitude-longitude grid, and among scattered stations.

All weights are non-negative, sum to 1, and are continuous in the position. Outside the data, the nearest
edge's values apply.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from math import cos, dist, radians, sin

from sild.errors import InputError
from sild.flight.geodesy import Position
from sild.flight.weather_points import PackedPoints

type Weights = Sequence[tuple[int, float]]  # indices, each with its weight
type _Vector = tuple[float, float, float]

MAX_SCATTERED_STATIONS = 1_000

_MAX_CACHED_STATIONS = 4
_MAX_GLOBAL_GAP_RATIO = 1.5  # of the largest gap in longitude to the second largest


def compute_axis_weights(axis: Sequence[float], value: float) -> Weights:
    """Interpolate linearly on the ascending `axis`."""
    index = bisect_right(axis, value)
    if index in (0, len(axis)):
        return ((max(index - 1, 0), 1.0),)
    fraction = (value - axis[index - 1]) / (axis[index] - axis[index - 1])
    return (index - 1, 1.0 - fraction), (index, fraction)


class GridWeights:
    """Bilinear interpolation. The grid may cross the date line or circle the Earth."""

    def __init__(self, lats_deg: Sequence[float], lons_deg: Sequence[float]) -> None:
        """Both axes ascend. The stations are numbered by latitude, then by longitude."""
        self._lats_deg, self._row_length = lats_deg, len(lons_deg)
        gaps_deg = [east - west for west, east in pairwise([lons_deg[-1] - 360.0, *lons_deg])]
        *smaller_gaps_deg, largest_gap_deg = sorted(gaps_deg)
        first = gaps_deg.index(largest_gap_deg)
        self._columns = [*range(first, len(lons_deg)), *range(first)]  # from west to east
        # Longitudes are measured east from this meridian, which is opposite a regional grid.
        self._origin_deg = lons_deg[first] - largest_gap_deg / 2
        self._offsets_deg = [(lons_deg[column] - self._origin_deg) % 360.0 for column in self._columns]
        if len(lons_deg) > 3 and largest_gap_deg < _MAX_GLOBAL_GAP_RATIO * smaller_gaps_deg[-1]:
            self._columns = [self._columns[-1], *self._columns, first]
            self._offsets_deg = [-largest_gap_deg / 2, *self._offsets_deg, 360.0 + largest_gap_deg / 2]

    def compute_weights(self, lat_deg: float, lon_deg: float) -> Weights:
        """Return the weights of the surrounding grid points."""
        columns = compute_axis_weights(self._offsets_deg, (lon_deg - self._origin_deg) % 360.0)
        return [
            (row * self._row_length + self._columns[column], row_weight * column_weight)
            for row, row_weight in compute_axis_weights(self._lats_deg, lat_deg)
            for column, column_weight in columns
        ]


def _compute_unit_vector(lat_deg: float, lon_deg: float) -> _Vector:
    lat_rad, lon_rad = radians(lat_deg), radians(lon_deg)
    return cos(lat_rad) * cos(lon_rad), cos(lat_rad) * sin(lon_rad), sin(lat_rad)


def find_central_position(points: PackedPoints) -> Position:
    """Return the position of the station that is nearest to the stations' centroid."""
    centroid = [
        sum(_compute_unit_vector(*position)[axis] for position in points.iter_positions())
        / points.station_count
        for axis in range(3)
    ]
    return min(points.iter_positions(), key=lambda position: dist(_compute_unit_vector(*position), centroid))


def _list_squared_distances(vectors: Sequence[_Vector], origin: _Vector) -> list[float]:
    return [dist(vector, origin) ** 2 for vector in vectors]


class ScatteredWeights:
    """Interpolation that is exact at each station and linear between neighbors on a route.

    The position is projected on the line from each nearer station to a candidate. With `fraction` the least
    of those projections, the candidate's weight is `fraction / (1 - fraction)` of the nearest station's.
    A station behind a nearer one therefore has no weight.
    """

    def __init__(self, positions: Iterable[Position]) -> None:
        self._vectors = [_compute_unit_vector(*position) for position in positions]
        self._get_separations = lru_cache(_MAX_CACHED_STATIONS)(
            partial(_list_squared_distances, self._vectors)
        )

    def compute_weights(self, lat_deg: float, lon_deg: float) -> Weights:
        """Return the weights of the stations that surround the position."""
        vectors = self._vectors
        squares = _list_squared_distances(vectors, _compute_unit_vector(lat_deg, lon_deg))
        candidates = ranked = sorted(range(len(vectors)), key=squares.__getitem__)
        for nearer in ranked[:2]:  # nearly every other station is behind one of these, so this saves time
            separations, nearer_square = self._get_separations(vectors[nearer]), squares[nearer]
            candidates = [
                index for index in candidates if squares[index] - nearer_square <= separations[index]
            ]
        weights = []
        for index in candidates:
            fraction = 0.5
            for nearer in ranked:
                if squares[nearer] >= squares[index] or fraction <= 0.0:
                    break
                excess = (squares[index] - squares[nearer]) / dist(vectors[index], vectors[nearer]) ** 2
                fraction = min(fraction, 0.5 - 0.5 * excess)
            if fraction > 0.0:
                weights.append((index, fraction / (1.0 - fraction)))
        total = sum(weight for _, weight in weights)
        return [(index, weight / total) for index, weight in weights]


def build_position_weights(points: PackedPoints) -> GridWeights | ScatteredWeights:
    """The stations are a grid if they are every combination of their latitudes and longitudes."""
    lats_deg = sorted({lat_deg for lat_deg, _ in points.iter_positions()})
    lons_deg = sorted({lon_deg for _, lon_deg in points.iter_positions()})
    if len(lats_deg) * len(lons_deg) == points.station_count:
        return GridWeights(lats_deg, lons_deg)
    if points.station_count > MAX_SCATTERED_STATIONS:
        raise InputError(
            f"{points.station_count:,} stations exceed the limit of {MAX_SCATTERED_STATIONS:,} scattered "
            "stations; give fewer, or every point of a latitude-longitude grid"
        )
    return ScatteredWeights(points.iter_positions())
