"""The air around a simulated aircraft: sampled once a second, and interpolated at each step."""

from collections.abc import Callable
from math import cos, degrees, radians
from typing import NamedTuple

from sild.flight.weather import Weather, WeatherSample
from sild.sims.air_mass import EARTH_RADIUS_FT, AirMass

_SAMPLE_PERIOD_S = 1.0
_SLOPE_BANDWIDTH_RPS = 0.1


class Motion(NamedTuple):
    """A position and its rate of change. `height_ft` is geopotential altitude."""

    lat_deg: float
    lon_deg: float
    height_ft: float
    north_fps: float = 0.0
    east_fps: float = 0.0
    climb_fps: float = 0.0

    def predict_position(self, duration_s: float) -> tuple[float, float, float]:
        """Return the latitude, longitude and height after `duration_s`."""
        deg_per_fps = degrees(duration_s / EARTH_RADIUS_FT)
        return (
            self.lat_deg + self.north_fps * deg_per_fps,
            self.lon_deg + self.east_fps * deg_per_fps / cos(radians(self.lat_deg)),
            self.height_ft + self.climb_fps * duration_s,
        )


class AirTracker:
    """Ramps each value to its sample at the position expected one period later, so none of them jumps.

    Within a period, geopotential altitude is `expansion` times pressure altitude plus a ramped offset, whose
    rate is the slope of the flight level. That slope changes abruptly at each station, so a critically
    damped filter smooths the offset. It lags by a few feet, and keeps the vertical speed continuous.
    """

    def __init__(
        self, weather: Weather, air_mass: AirMass, step_s: float, time_s: float, start: Motion
    ) -> None:
        self._weather, self._air_mass, self._step_s = weather, air_mass, step_s
        self._steps_per_period = max(round(_SAMPLE_PERIOD_S / step_s), 1)
        self._remaining_steps = 0
        self._sample_time_s = time_s
        altitude_ft, sample, self.expansion = self._sample_air(*start[:3])
        self.wind_north_kt, self.wind_east_kt, self.isa_deviation_c = sample
        self._offset_ft = start.height_ft - self.expansion * altitude_ft
        self._increments = (0.0, 0.0, 0.0, 0.0)  # of the wind's components, the deviation and the offset
        self._lag_ft = self._filtered_rate_fps = 0.0  # of the offset

    def _sample_air(
        self, lat_deg: float, lon_deg: float, height_ft: float
    ) -> tuple[float, WeatherSample, float]:
        """Return the pressure altitude, the weather and the expansion at `_sample_time_s`."""
        time_s = self._sample_time_s
        altitude_ft, air = self._air_mass.find_pressure_altitude(
            self._weather, lat_deg, lon_deg, height_ft, time_s
        )
        sample = self._weather.sample(lat_deg, lon_deg, altitude_ft, time_s)
        return (
            altitude_ft,
            sample._replace(isa_deviation_c=air.isa_deviation_c),
            air.compute_expansion(altitude_ft),
        )

    def _start_period(self, motion: Motion) -> None:
        step_count = self._remaining_steps = self._steps_per_period
        self._sample_time_s += step_count * self._step_s
        lat_deg, lon_deg, end_height_ft = motion.predict_position(step_count * self._step_s)
        start_altitude_ft = (motion.height_ft - self._offset_ft) / self.expansion
        end_altitude_ft, end, self.expansion = self._sample_air(lat_deg, lon_deg, end_height_ft)
        self._offset_ft = motion.height_ft - self.expansion * start_altitude_ft
        self._increments = (
            (end.wind_north_kt - self.wind_north_kt) / step_count,
            (end.wind_east_kt - self.wind_east_kt) / step_count,
            (end.isa_deviation_c - self.isa_deviation_c) / step_count,
            (end_height_ft - self.expansion * end_altitude_ft - self._offset_ft) / step_count,
        )

    def advance_step(self, get_motion: Callable[[], Motion]) -> None:
        """Advance by one step. `get_motion` is called once a period."""
        if not self._remaining_steps:
            self._start_period(get_motion())
        self._remaining_steps -= 1
        north_kt, east_kt, deviation_c, offset_ft = self._increments
        self.wind_north_kt += north_kt
        self.wind_east_kt += east_kt
        self.isa_deviation_c += deviation_c
        self._offset_ft += offset_ft
        lag_change_ft = offset_ft - self._filtered_rate_fps * self._step_s
        self._lag_ft += lag_change_ft
        self._filtered_rate_fps += _SLOPE_BANDWIDTH_RPS * (
            2.0 * lag_change_ft + _SLOPE_BANDWIDTH_RPS * self._lag_ft * self._step_s
        )

    def compute_pressure_altitude_ft(self, height_ft: float) -> float:
        """Convert a geopotential altitude near the aircraft's."""
        return (height_ft - self._offset_ft + self._lag_ft) / self.expansion

    def compute_vertical_speed_fps(self, climb_fps: float) -> float:
        """Convert the rate of geopotential altitude to that of pressure altitude."""
        return (climb_fps - self._filtered_rate_fps) / self.expansion
