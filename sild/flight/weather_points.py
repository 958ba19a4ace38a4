"""The points of a `Weather`, packed in integer arrays."""

from array import array
from base64 import b64decode, b64encode
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, pairwise
from math import hypot, isfinite
from operator import itemgetter
from typing import Any, NamedTuple, Self

from sild.errors import InputError
from sild.flight.atmosphere import check_isa_deviation
from sild.flight.geodesy import Position

MAX_POINTS = 200_000
MAX_WIND_KT = 300.0

_MIN_ALTITUDE_FT, _MAX_ALTITUDE_FT = -5_000.0, 200_000.0
_POSITION_SCALE = 100_000  # stored units per degree
_SCALE = 100  # stored units per foot, knot or degree Celsius


class WeatherPoint(NamedTuple):
    """One row of data. `altitude_ft` is pressure altitude, and `time_s` counts from the flight's start."""

    lat_deg: float
    lon_deg: float
    time_s: float
    altitude_ft: float
    wind_north_kt: float
    wind_east_kt: float
    isa_deviation_c: float

    def check_ranges(self) -> None:
        """Raise InputError if a value is outside its physical range."""
        lat_deg, lon_deg, time_s, altitude_ft, north_kt, east_kt, isa_deviation_c = self
        if not (abs(lat_deg) <= 90 and abs(lon_deg) <= 360):
            raise InputError(f"position {lat_deg:g}, {lon_deg:g} is not a latitude and a longitude")
        if not isfinite(time_s):
            raise InputError(f"time {time_s:g} s must be finite")
        if not _MIN_ALTITUDE_FT <= altitude_ft <= _MAX_ALTITUDE_FT:
            raise InputError(
                f"altitude {altitude_ft:,.0f} ft must be from {_MIN_ALTITUDE_FT:,.0f} to "
                f"{_MAX_ALTITUDE_FT:,.0f}"
            )
        if not (wind_kt := hypot(north_kt, east_kt)) <= MAX_WIND_KT + 0.01:
            raise InputError(f"wind speed {wind_kt:.0f} kt must be from 0 to {MAX_WIND_KT:.0f}")
        check_isa_deviation(isa_deviation_c)


@dataclass(frozen=True)
class PackedPoints:
    """Points in ascending order, at 10 bytes each: objects would exceed the daemon's memory limit.

    A station is a position and a range of profiles. A profile is a time and a range of points.
    """

    lats: array[int] = field(default_factory=partial(array, "i"))
    lons: array[int] = field(default_factory=partial(array, "i"))
    station_bounds: array[int] = field(default_factory=partial(array, "i", [0]))  # indices of profiles
    times_s: array[float] = field(default_factory=lambda: array("d"))
    profile_bounds: array[int] = field(default_factory=partial(array, "i", [0]))  # indices of points
    altitudes: array[int] = field(default_factory=partial(array, "i"))
    north_winds: array[int] = field(default_factory=partial(array, "h"))
    east_winds: array[int] = field(default_factory=partial(array, "h"))
    deviations: array[int] = field(default_factory=partial(array, "h"))

    def __len__(self) -> int:
        return len(self.altitudes)

    def __getitem__(self, index: int) -> WeatherPoint:
        index = range(len(self))[index]
        profile = bisect_right(self.profile_bounds, index) - 1
        position = self.get_position(bisect_right(self.station_bounds, profile) - 1)
        return WeatherPoint(*position, self.times_s[profile], *self._get_level(index))

    def __iter__(self) -> Iterator[WeatherPoint]:
        for position, profiles in zip(self.iter_positions(), pairwise(self.station_bounds), strict=True):
            for profile in range(*profiles):
                for index in range(self.profile_bounds[profile], self.profile_bounds[profile + 1]):
                    yield WeatherPoint(*position, self.times_s[profile], *self._get_level(index))

    def _get_level(self, index: int) -> tuple[float, float, float, float]:
        return (
            self.altitudes[index] / _SCALE,
            self.north_winds[index] / _SCALE,
            self.east_winds[index] / _SCALE,
            self.deviations[index] / _SCALE,
        )

    def _get_value_columns(self) -> tuple[array[int], ...]:
        return self.north_winds, self.east_winds, self.deviations

    @property
    def station_count(self) -> int:
        return len(self.lats)

    @property
    def is_uniform(self) -> bool:
        """Whether every point has the same wind and ISA deviation."""
        return all(value == column[0] for column in self._get_value_columns() for value in column)

    def get_position(self, station: int) -> Position:
        """Return the position of the station with that index."""
        return self.lats[station] / _POSITION_SCALE, self.lons[station] / _POSITION_SCALE

    def iter_positions(self) -> Iterator[Position]:
        """Yield each station's position, in ascending order."""
        return map(self.get_position, range(self.station_count))

    def get_times_s(self, station: int) -> array[float]:
        """Return the times of a station's profiles."""
        return self.times_s[self.station_bounds[station] : self.station_bounds[station + 1]]

    def list_altitudes_ft(self, profile: int) -> list[float]:
        """Return the altitudes of a profile's points."""
        start, end = self.profile_bounds[profile : profile + 2]
        return [altitude / _SCALE for altitude in self.altitudes[start:end]]

    def sample_profiles(
        self, weights: Iterable[tuple[int, float]], altitude_ft: float
    ) -> tuple[float, float, float]:
        """Return the weighted sum of the wind components and ISA deviation of the profiles in `weights`."""
        bounds, altitudes, altitude = self.profile_bounds, self.altitudes, altitude_ft * _SCALE
        north_winds, east_winds, deviations = self.north_winds, self.east_winds, self.deviations
        north = east = deviation = 0.0
        for profile, weight in weights:
            first, last = bounds[profile], bounds[profile + 1] - 1
            high = low = bisect_right(altitudes, altitude, first, last)
            high_weight = 0.0
            if high > first and altitude < (high_altitude := altitudes[high]):
                low -= 1
                high_weight = weight * (altitude - altitudes[low]) / (high_altitude - altitudes[low])
            low_weight = weight - high_weight
            north += low_weight * north_winds[low] + high_weight * north_winds[high]
            east += low_weight * east_winds[low] + high_weight * east_winds[high]
            deviation += low_weight * deviations[low] + high_weight * deviations[high]
        return north / _SCALE, east / _SCALE, deviation / _SCALE

    def replace_isa_deviation(self, isa_deviation_c: float) -> Self:
        """Return the same points with `isa_deviation_c` at each."""
        check_isa_deviation(isa_deviation_c)
        return replace(self, deviations=array("h", [round(isa_deviation_c * _SCALE)]) * len(self))

    def encode(self) -> dict[str, str]:
        """Return each array's bytes in Base64, by name."""
        return {name: b64encode(column).decode() for name, column in vars(self).items()}

    @classmethod
    def decode(cls, texts: Mapping[str, str]) -> Self:
        """Invert `encode`. Raise ValueError or LookupError if `texts` is malformed."""
        points = cls(*(array(empty.typecode, b64decode(texts[name])) for name, empty in vars(cls()).items()))
        _check_point_count(len(points))
        points._check_structure()
        points._check_ranges()
        return points

    def _check_structure(self) -> None:
        for bounds, keys, members in (
            (self.station_bounds, (self.lats, self.lons), (self.times_s,)),
            (self.profile_bounds, (self.times_s,), (self.altitudes, *self._get_value_columns())),
        ):
            if not (
                {len(column) + 1 for column in keys} == {len(bounds)}
                and {len(column) for column in members} == {bounds[-1]}
                and bounds[0] == 0
                and _is_ascending(bounds)
            ):
                raise ValueError("the arrays' lengths do not match")
            if not all(_is_ascending(members[0][start:end]) for start, end in pairwise(bounds)):
                raise ValueError("the times or altitudes are not in ascending order")
        if not _is_ascending(self.iter_positions()):
            raise ValueError("the stations are not in ascending order")

    def _check_ranges(self) -> None:
        """Checking the extremes is much faster than checking each point."""
        max_wind_kt = (
            max(hypot(*wind) for wind in zip(self.north_winds, self.east_winds, strict=True)) / _SCALE
        )
        for select in (min, max):
            position = select(self.lats) / _POSITION_SCALE, select(self.lons) / _POSITION_SCALE
            altitude_ft, deviation_c = select(self.altitudes) / _SCALE, select(self.deviations) / _SCALE
            WeatherPoint(
                *position, sum(self.times_s), altitude_ft, max_wind_kt, 0.0, deviation_c
            ).check_ranges()


def _is_ascending(values: Iterable[Any]) -> bool:
    return all(first < second for first, second in pairwise(values))


def _check_point_count(point_count: int) -> None:
    if not point_count:
        raise InputError("the weather has no points")
    if point_count > MAX_POINTS:
        raise InputError(f"the weather has more points than the limit of {MAX_POINTS:,}")


def pack_points(points: Iterable[WeatherPoint]) -> PackedPoints:
    """Check, round and sort `points`, and drop those that repeat another."""
    half_turn = 180 * _POSITION_SCALE
    values_by_key: dict[tuple[int, int, float, int], tuple[int, int, int]] = {}
    for point in points:
        point.check_ranges()
        lat_deg, lon_deg, time_s, altitude_ft, north_kt, east_kt, deviation_c = point
        lon = (round(lon_deg * _POSITION_SCALE) + half_turn) % (2 * half_turn) - half_turn
        key = round(lat_deg * _POSITION_SCALE), lon, round(time_s, 2), round(altitude_ft * _SCALE)
        values = round(north_kt * _SCALE), round(east_kt * _SCALE), round(deviation_c * _SCALE)
        if values_by_key.setdefault(key, values) != values:
            raise InputError(
                f"two rows give different weather for {altitude_ft:,.0f} ft at the same position "
                "and time; remove one, or add the lat, lon or time_s column that distinguishes them"
            )
        if len(values_by_key) > MAX_POINTS:
            break
    _check_point_count(len(values_by_key))
    packed = PackedPoints()
    for (lat, lon), station_keys in groupby(sorted(values_by_key), itemgetter(0, 1)):
        for time_s, keys in groupby(station_keys, itemgetter(2)):
            for key in keys:
                north, east, deviation = values_by_key[key]
                packed.altitudes.append(key[3])
                packed.north_winds.append(north)
                packed.east_winds.append(east)
                packed.deviations.append(deviation)
            packed.times_s.append(time_s)
            packed.profile_bounds.append(len(packed))
        packed.lats.append(lat)
        packed.lons.append(lon)
        packed.station_bounds.append(len(packed.times_s))
    return packed
