"""Pressure altitude, temperature and QNH, from whichever channels X-Plane sends."""

from math import isnan, log, nan

from sild.flight.atmosphere import (
    SEA_LEVEL_SOUND_KT,
    SEA_LEVEL_TEMPERATURE_K,
    STANDARD_PRESSURE_HPA,
    ZERO_CELSIUS_K,
    compute_isa_deviation_c,
    compute_pressure_altitude_ft,
    compute_pressure_ratio,
)
from sild.sims.air_mass import EARTH_RADIUS_FT
from sild.sims.xplane.channel_decoder import ChannelValues
from sild.sims.xplane.protocol import UNUSED

_SCALE_HEIGHT_FT = 27_672.3  # at the standard sea-level temperature
_MIN_MACH = 0.02  # below it, a ratio of two airspeeds is dominated by noise


def get_pressure_altitude_ft(values: ChannelValues) -> float:
    """Return version 12's slot, or derive it from static pressure, or from equivalent airspeed and Mach."""
    altitude_ft = values["pressure_altitude_ft"]
    if not isnan(altitude_ft) and altitude_ft != UNUSED:
        return altitude_ft
    ratio = values["static_pressure_hpa"] / STANDARD_PRESSURE_HPA
    if isnan(ratio) and values["mach"] > _MIN_MACH:
        ratio = (values["eas_kt"] / (SEA_LEVEL_SOUND_KT * values["mach"])) ** 2
    return compute_pressure_altitude_ft(ratio) if 0.001 < ratio < 1.3 else nan


def get_temperature_c(values: ChannelValues) -> float:
    """Return the reported static air temperature, or derive it from true airspeed and Mach."""
    if not isnan(values["temperature_c"]) or not values["mach"] > _MIN_MACH:
        return values["temperature_c"]
    ratio = (values["tas_kt"] / (SEA_LEVEL_SOUND_KT * values["mach"])) ** 2
    return SEA_LEVEL_TEMPERATURE_K * ratio - ZERO_CELSIUS_K if 0.4 < ratio < 1.3 else nan


def estimate_qnh_hpa(pressure_altitude_ft: float, true_altitude_ft: float, temperature_c: float) -> float:
    """Return the sea-level pressure, assuming the same ISA deviation at every level below the aircraft."""
    deviation_ratio = compute_isa_deviation_c(temperature_c, pressure_altitude_ft) / SEA_LEVEL_TEMPERATURE_K
    geopotential_ft = true_altitude_ft * EARTH_RADIUS_FT / (EARTH_RADIUS_FT + true_altitude_ft)
    # The hypsometric equation gives the true altitude of the 1013.25 hPa level.
    expansion_ft = -_SCALE_HEIGHT_FT * deviation_ratio * log(compute_pressure_ratio(pressure_altitude_ft))
    datum_ft = geopotential_ft - pressure_altitude_ft - expansion_ft
    if not abs(datum_ft) < 5000.0:
        return nan
    return STANDARD_PRESSURE_HPA * compute_pressure_ratio(-datum_ft / (1.0 + deviation_ratio))
