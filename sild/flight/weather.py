"""Wind and temperature by position, pressure altitude and time."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, islice, pairwise
from math import atan2, cos, degrees, hypot, radians, sin
from typing import Any, NamedTuple

from sild.errors import InputError
from sild.flight.atmosphere import TROPOPAUSE_FT, compute_standard_temperature_k
from sild.flight.geodesy import Position
from sild.flight.weather_points import PackedPoints, WeatherPoint, pack_points
from sild.flight.weather_weights import (
    Weights,
    build_position_weights,
    compute_axis_weights,
    find_central_position,
)

FORMAT_VERSION = 2

_MAX_CACHED_PROFILES = 64


class WeatherSample(NamedTuple):
    """The wind's components point in the direction that it blows to."""

    wind_north_kt: float
    wind_east_kt: float
    isa_deviation_c: float


def compute_wind_components_kt(from_deg: float, speed_kt: float) -> tuple[float, float]:
    """Return the north and east components of the air's velocity."""
    return -speed_kt * cos(radians(from_deg)), -speed_kt * sin(radians(from_deg))


def compute_wind_direction_and_speed(north_kt: float, east_kt: float) -> tuple[float, float]:
    """Return `(wind_from_deg, wind_kt)`."""
    return degrees(atan2(-east_kt, -north_kt)) % 360.0, hypot(north_kt, east_kt)


class _HeightAnomaly:
    """Geopotential minus pressure altitude in one profile."""

    def __init__(self, points: PackedPoints, profile: int) -> None:
        self._sample = partial(points.sample_profiles, [(profile, 1.0)])
        self._altitudes_ft = points.list_altitudes_ft(profile)
        layers = pairwise([min(self._altitudes_ft[0], 0.0), *self._altitudes_ft])
        self._anomalies_ft = list(accumulate(self._integrate_layer(*ends) for ends in layers))
        sea_level_ft = self.compute_anomaly_ft(0.0)
        self._anomalies_ft = [anomaly_ft - sea_level_ft for anomaly_ft in self._anomalies_ft]

    def compute_anomaly_ft(self, altitude_ft: float) -> float:
        index = max(bisect_right(self._altitudes_ft, altitude_ft) - 1, 0)
        return self._anomalies_ft[index] + self._integrate_layer(self._altitudes_ft[index], altitude_ft)

    def _integrate_layer(self, start_ft: float, end_ft: float) -> float:
        """Integrate the ISA deviation over the standard temperature by Simpson's rule."""
        if min(start_ft, end_ft) < TROPOPAUSE_FT < max(start_ft, end_ft):
            return self._integrate_layer(start_ft, TROPOPAUSE_FT) + self._integrate_layer(
                TROPOPAUSE_FT, end_ft
            )
        start, middle, end = (
            self._sample(altitude_ft)[2] / compute_standard_temperature_k(altitude_ft)
            for altitude_ft in (start_ft, (start_ft + end_ft) / 2, end_ft)
        )
        return (end_ft - start_ft) * (start + 4.0 * middle + end) / 6.0


class Weather:
    """Immutable wind and temperature, interpolated linearly between `points`; the wind as a vector.

    The points' positions may be one station, a latitude-longitude grid or scattered stations. Each station
    has its own times and altitudes. Outside the data, the nearest wind and ISA deviation apply.
    """

    def __init__(self, points: Iterable[WeatherPoint]) -> None:
        self.points = points if isinstance(points, PackedPoints) else pack_points(points)
        self.is_uniform = self.points.is_uniform
        self._first_sample = WeatherSample._make(self.points[0][4:])
        self._weights = build_position_weights(self.points)
        self._get_anomaly = lru_cache(_MAX_CACHED_PROFILES)(partial(_HeightAnomaly, self.points))
        # Callers sample many altitudes at one position and time.
        self._cache: tuple[tuple[float, ...], Weights] = ((), [])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weather) and self.points == other.points

    def __hash__(self) -> int:
        return hash(self.points[0])

    def __repr__(self) -> str:
        return f"<Weather: {len(self.points):,} points at {self.points.station_count:,} stations>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Weather, (self.points,)

    def _find_profiles(self, lat_deg: float, lon_deg: float, time_s: float) -> Weights:
        key, weighted = self._cache
        if key != (lat_deg, lon_deg, time_s):
            weighted = []
            for station, station_weight in self._weights.compute_weights(lat_deg, lon_deg):
                first_profile = self.points.station_bounds[station]
                for index, weight in compute_axis_weights(self.points.get_times_s(station), time_s):
                    weighted.append((first_profile + index, station_weight * weight))
            self._cache = (lat_deg, lon_deg, time_s), weighted
        return weighted

    def sample(self, lat_deg: float, lon_deg: float, altitude_ft: float, time_s: float) -> WeatherSample:
        """Return the weather at pressure altitude `altitude_ft`, `time_s` after the flight's start."""
        if self.is_uniform:
            return self._first_sample
        profiles = self._find_profiles(lat_deg, lon_deg, time_s)
        return WeatherSample(*self.points.sample_profiles(profiles, altitude_ft))

    def compute_height_anomaly_ft(
        self, lat_deg: float, lon_deg: float, altitude_ft: float, time_s: float
    ) -> float:
        """Return geopotential minus pressure altitude, by the hydrostatic equation from 1013.25 hPa."""
        profiles = self._find_profiles(lat_deg, lon_deg, time_s)
        return sum(
            weight * self._get_anomaly(profile).compute_anomaly_ft(altitude_ft)
            for profile, weight in profiles
        )

    def get_central_position(self) -> Position | None:
        """Return the station nearest to the middle of the data, or None if there is only one."""
        return find_central_position(self.points) if self.points.station_count > 1 else None

    def replace_isa_deviation(self, isa_deviation_c: float) -> Weather:
        """Return the same wind with `isa_deviation_c` everywhere."""
        return Weather(self.points.replace_isa_deviation(isa_deviation_c))

    def reduce_to_route(self, positions: Sequence[Position], duration_s: float) -> Weather:
        """Return the weather at `positions` for the first `duration_s`, or `self` if that is no smaller.

        Give positions about 20 nm apart, and at most `MAX_SCATTERED_STATIONS`.
        """
        stations = (self._resample_station(position, duration_s) for position in dict.fromkeys(positions))
        points = list(islice(chain.from_iterable(stations), len(self.points)))
        return Weather(points) if len(points) < len(self.points) else self

    def _resample_station(self, position: Position, duration_s: float) -> Iterator[WeatherPoint]:
        stations = [station for station, _ in self._weights.compute_weights(*position)]
        times_s = chain.from_iterable(map(self.points.get_times_s, stations))
        for time_s in {min(max(time_s, 0.0), duration_s) for time_s in times_s}:
            profiles = [profile for profile, _ in self._find_profiles(*position, time_s)]
            for altitude_ft in set(chain.from_iterable(map(self.points.list_altitudes_ft, profiles))):
                yield WeatherPoint(
                    *position, time_s, altitude_ft, *self.sample(*position, altitude_ft, time_s)
                )

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values."""
        return {"version": FORMAT_VERSION, **self.points.encode()}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Weather:
        """Invert `to_dict`. Raise InputError if `fields` is malformed or of a newer version."""
        try:
            if (version := fields["version"]) == 1:  # each profile is a position, a time and its levels
                profiles = fields["profiles"]
                return cls(WeatherPoint(*key, *level) for *key, levels in profiles for level in levels)
            if version != FORMAT_VERSION:
                raise InputError(f"weather format version {version!r:.20} is not supported; upgrade sild")
            return cls(PackedPoints.decode(fields))
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"the stored weather is malformed: {error!r:.80}") from None


def build_uniform_weather(
    wind_from_deg: float = 0.0, wind_kt: float = 0.0, isa_deviation_c: float = 0.0
) -> Weather:
    """Return weather that is the same at every position, altitude and time."""
    north_kt, east_kt = compute_wind_components_kt(wind_from_deg, wind_kt)
    return Weather([WeatherPoint(0.0, 0.0, 0.0, 0.0, north_kt, east_kt, isa_deviation_c)])


CALM_WEATHER = build_uniform_weather()
