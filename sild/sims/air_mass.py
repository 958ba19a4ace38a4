"""A column of air: the temperature and true altitude at each pressure altitude."""

from dataclasses import dataclass
from math import log

from sild.errors import InputError
from sild.flight.atmosphere import (
    STANDARD_PRESSURE_HPA,
    check_isa_deviation,
    compute_pressure_altitude_ft,
    compute_pressure_ratio,
    compute_standard_temperature_k,
)
from sild.flight.units import M_PER_FT
from sild.flight.weather import Weather

EARTH_RADIUS_FT = 6356766.0 / M_PER_FT  # the standard atmosphere's, for geopotential altitude

_SCALE_HEIGHT_FT_PER_K = 96.0342  # the gas constant of air over standard gravity
_MIN_QNH_HPA, _MAX_QNH_HPA = 870.0, 1085.0
_ALTITUDE_TOLERANCE_FT = 1e-3
_MAX_ITERATIONS = 8


@dataclass(frozen=True, slots=True)
class AirMass:
    """Air that is `isa_deviation_c` warmer than standard at every level, with `qnh_hpa` at sea level.

    Altitudes are geopotential. `add_weather` gives the air mass at one point of a `Weather`.
    """

    isa_deviation_c: float = 0.0
    qnh_hpa: float = STANDARD_PRESSURE_HPA
    height_offset_ft: float = 0.0  # from lower layers that have another ISA deviation

    def __post_init__(self) -> None:
        check_isa_deviation(self.isa_deviation_c)
        if not _MIN_QNH_HPA <= self.qnh_hpa <= _MAX_QNH_HPA:
            raise InputError(f"QNH {self.qnh_hpa:g} must be from {_MIN_QNH_HPA:g} to {_MAX_QNH_HPA:g} hPa")

    def compute_temperature_k(self, pressure_altitude_ft: float) -> float:
        """Return the static air temperature."""
        return compute_standard_temperature_k(pressure_altitude_ft) + self.isa_deviation_c

    def compute_expansion(self, pressure_altitude_ft: float) -> float:
        """Return the feet of true altitude in one foot of pressure altitude: above 1 in warm air."""
        return 1.0 + self.isa_deviation_c / compute_standard_temperature_k(pressure_altitude_ft)

    def compute_true_altitude_ft(self, pressure_altitude_ft: float) -> float:
        """Integrate the hydrostatic equation from sea level up to `pressure_altitude_ft`."""
        sea_level_ratio = self.qnh_hpa / STANDARD_PRESSURE_HPA
        standard_thickness_ft = pressure_altitude_ft - convert_pressure_to_altitude_ft(self.qnh_hpa)
        log_pressure_drop = log(sea_level_ratio / compute_pressure_ratio(pressure_altitude_ft))
        anomaly_ft = _SCALE_HEIGHT_FT_PER_K * self.isa_deviation_c * log_pressure_drop
        return standard_thickness_ft + anomaly_ft + self.height_offset_ft

    def add_weather(
        self, weather: Weather, lat_deg: float, lon_deg: float, altitude_ft: float, time_s: float
    ) -> AirMass:
        """Return the air mass that matches this one plus `weather` at pressure altitude `altitude_ft`."""
        deviation_c = weather.sample(lat_deg, lon_deg, altitude_ft, time_s).isa_deviation_c
        sea_level_ft = convert_pressure_to_altitude_ft(self.qnh_hpa)
        height_ft = (
            self.compute_true_altitude_ft(altitude_ft)
            + weather.compute_height_anomaly_ft(lat_deg, lon_deg, altitude_ft, time_s)
            - weather.compute_height_anomaly_ft(lat_deg, lon_deg, sea_level_ft, time_s)
        )
        uniform = AirMass(self.isa_deviation_c + deviation_c, self.qnh_hpa)
        offset_ft = height_ft - uniform.compute_true_altitude_ft(altitude_ft)
        return AirMass(uniform.isa_deviation_c, self.qnh_hpa, offset_ft)

    def find_pressure_altitude(
        self, weather: Weather, lat_deg: float, lon_deg: float, height_ft: float, time_s: float
    ) -> tuple[float, AirMass]:
        """Return the pressure altitude at geopotential `height_ft`, and `add_weather` there (by Newton)."""
        altitude_ft = height_ft
        for _ in range(_MAX_ITERATIONS):
            local = self.add_weather(weather, lat_deg, lon_deg, altitude_ft, time_s)
            error_ft = local.compute_true_altitude_ft(altitude_ft) - height_ft
            altitude_ft -= error_ft / local.compute_expansion(altitude_ft)
            if abs(error_ft) < _ALTITUDE_TOLERANCE_FT:
                break
        return altitude_ft, local


STANDARD_AIR_MASS = AirMass()


def convert_pressure_to_altitude_ft(pressure_hpa: float) -> float:
    """Return the pressure altitude of a static pressure, or NaN if `pressure_hpa` is not positive."""
    return compute_pressure_altitude_ft(pressure_hpa / STANDARD_PRESSURE_HPA)
