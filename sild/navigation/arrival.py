"""Time and fuel to the end of a route."""

from collections import defaultdict
from collections.abc import Iterable
from math import isfinite, isnan, nan

from sild.flight.geodesy import Span, solve_wind_triangle
from sild.flight.state import State
from sild.flight.units import MPS_PER_KT, wrap_180
from sild.flight.weather import compute_wind_direction_and_speed
from sild.navigation.wind import compute_wind_vector_kt

_TIME_CONSTANT_S = 60.0
_MAX_LEVEL_FLIGHT_FPM = 400.0
_COURSE_BIN_DEG = 10


def _get_course_bin(span: Span) -> int:
    middle_deg = span.start_course_deg + wrap_180(span.end_course_deg - span.start_course_deg) / 2
    return round(middle_deg / _COURSE_BIN_DEG) * _COURSE_BIN_DEG % 360


def _update_mean(mean: float, sample: float, dt_s: float) -> float:
    """An exponential moving average that starts at its first sample and skips non-finite ones."""
    if not isfinite(sample):
        return mean
    if isnan(mean):
        return sample
    return mean + (sample - mean) * dt_s / (_TIME_CONSTANT_S + dt_s)


class ArrivalEstimator:
    """Extrapolates the last minute's wind, airspeed and level-flight fuel flow to the end of the route."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.time_to_go_s = self.required_fuel_lb = nan
        self._wind_north_kt = self._wind_east_kt = self._tas_kt = self._fuel_flow_pph = nan
        # Binned by course, so that the cost of an update does not depend on the number of legs.
        self._length_by_course_m: dict[int, float] = defaultdict(float)
        for span in spans:
            self._length_by_course_m[_get_course_bin(span)] += span.length_m

    def start_leg(self, span: Span) -> None:
        """Remove the leg that has become active from the subsequent legs."""
        self._length_by_course_m[_get_course_bin(span)] -= span.length_m

    @property
    def subsequent_length_m(self) -> float:
        """The total length of the legs after the active one."""
        return max(sum(self._length_by_course_m.values()), 0.0)

    def update_estimate(self, state: State, course_deg: float, to_go_m: float, dt_s: float) -> None:
        """Recompute the estimates. `course_deg` and `to_go_m` lead to the active waypoint."""
        north_kt, east_kt = compute_wind_vector_kt(state)
        self._wind_north_kt = _update_mean(self._wind_north_kt, north_kt, dt_s)
        self._wind_east_kt = _update_mean(self._wind_east_kt, east_kt, dt_s)
        self._tas_kt = _update_mean(self._tas_kt, state.tas_kt, dt_s)
        is_changing_level = abs(state.vertical_speed_fpm) > _MAX_LEVEL_FLIGHT_FPM
        if not is_changing_level or isnan(self._fuel_flow_pph):
            self._fuel_flow_pph = _update_mean(self._fuel_flow_pph, state.fuel_flow_pph, dt_s)
        wind = compute_wind_direction_and_speed(self._wind_north_kt, self._wind_east_kt)
        tas_kt = max(self._tas_kt, 1.0)
        self.time_to_go_s = sum(
            length_m / (MPS_PER_KT * max(solve_wind_triangle(leg_course_deg, tas_kt, *wind)[1], 1.0))
            for leg_course_deg, length_m in ((course_deg, to_go_m), *self._length_by_course_m.items())
        )
        self.required_fuel_lb = self._fuel_flow_pph * self.time_to_go_s / 3600.0
