"""A forecast, corrected by the wind and temperature that the aircraft has measured."""

from bisect import insort
from collections.abc import Sequence
from math import isnan

from sild.flight.atmosphere import compute_isa_deviation_c
from sild.flight.state import State
from sild.flight.weather import Weather, WeatherSample, compute_wind_components_kt
from sild.flight.weather_weights import compute_axis_weights
from sild.navigation.wind import compute_wind_vector_kt

_MIN_NODE_SPACING_FT = 500.0

type _Node = tuple[float, WeatherSample]  # an altitude, and the forecast's error there
_NO_ERROR = WeatherSample(0.0, 0.0, 0.0)


def _add_samples(first: WeatherSample, second: WeatherSample, weight: float = 1.0) -> WeatherSample:
    return WeatherSample(
        first[0] + weight * second[0], first[1] + weight * second[1], first[2] + weight * second[2]
    )


class CorrectedWeather(Weather):
    """`forecast` plus an error that depends on altitude alone. It is only for sampling."""

    def __init__(self, forecast: Weather, nodes: Sequence[_Node] = ()) -> None:
        self._forecast = forecast
        self._altitudes_ft = [altitude_ft for altitude_ft, _ in nodes]
        self._errors = [error for _, error in nodes]
        self.is_uniform = forecast.is_uniform and len(nodes) < 2

    def get_error(self, altitude_ft: float) -> WeatherSample:
        """Return the measured minus the forecast weather. Beyond the nodes, the nearest applies."""
        error = _NO_ERROR
        for index, weight in compute_axis_weights(self._altitudes_ft, altitude_ft) if self._errors else ():
            error = _add_samples(error, self._errors[index], weight)
        return error

    def sample(self, lat_deg: float, lon_deg: float, altitude_ft: float, time_s: float) -> WeatherSample:
        forecast = self._forecast.sample(lat_deg, lon_deg, altitude_ft, time_s)
        return _add_samples(forecast, self.get_error(altitude_ft))

    def compute_height_anomaly_ft(
        self, lat_deg: float, lon_deg: float, altitude_ft: float, time_s: float
    ) -> float:
        return self._forecast.compute_height_anomaly_ft(lat_deg, lon_deg, altitude_ft, time_s)


class ForecastErrorEstimator:
    """The climb measures the error at each altitude. A later change is assumed to apply to all of them."""

    def __init__(self, forecast: Weather) -> None:
        self._forecast = forecast
        self._nodes: list[_Node] = []
        self.error = _NO_ERROR  # at the latest sample

    def add_state(self, state: State, time_s: float) -> None:
        """Take one sample. What the simulator does not give is taken to be as forecast."""
        altitude_ft, nodes = state.altitude_ft, self._nodes
        wind_kt = compute_wind_components_kt(state.wind_from_deg, state.wind_kt)
        if isnan(wind_kt[0]):
            wind_kt = compute_wind_vector_kt(state)
        measured = WeatherSample(*wind_kt, compute_isa_deviation_c(state.temperature_c, altitude_ft))
        forecast = self._forecast.sample(state.lat_deg, state.lon_deg, altitude_ft, time_s)
        errors = _add_samples(measured, forecast, -1.0)
        self.error = WeatherSample._make(0.0 if isnan(error) else error for error in errors)
        outside_ft = max(nodes[0][0] - altitude_ft, altitude_ft - nodes[-1][0]) if nodes else 0.0
        if not nodes or outside_ft > _MIN_NODE_SPACING_FT:
            insort(nodes, (altitude_ft, self.error))
        elif outside_ft <= 0.0 or not abs(state.vertical_speed_fpm) > 300.0:
            change = _add_samples(self.error, self.build_weather().get_error(altitude_ft), -1.0)
            self._nodes = [(node_ft, _add_samples(error, change)) for node_ft, error in nodes]

    def build_weather(self) -> CorrectedWeather:
        """Return the best estimate of the weather ahead. Later samples do not change it."""
        return CorrectedWeather(self._forecast, self._nodes)
