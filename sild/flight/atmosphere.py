"""The International Standard Atmosphere to 65,000 ft, and subsonic airspeed relations.

The speed relations use only arithmetic operators, so they take NumPy arrays as well as floats.
"""

from math import exp, log, nan
from typing import Any

from sild.errors import InputError

SEA_LEVEL_SOUND_KT = 661.4786
SEA_LEVEL_TEMPERATURE_K = 288.15
STANDARD_PRESSURE_HPA = 1013.25
ZERO_CELSIUS_K = 273.15
TROPOPAUSE_FT = 36089.24
_MAX_ISA_DEVIATION_C = 70.0  # a Siberian winter's surface is near -65
_LAPSE_PER_FT = 6.875586e-6  # as a fraction of the sea-level temperature
_PRESSURE_EXPONENT = 5.25588
_STRATOSPHERE_SCALE_HEIGHT_FT = 20805.8


def compute_temperature_ratio(altitude_ft: float) -> float:
    """Return θ, static temperature over sea-level temperature."""
    return 1.0 - _LAPSE_PER_FT * min(altitude_ft, TROPOPAUSE_FT)


def compute_standard_temperature_k(altitude_ft: float) -> float:
    """Return the static temperature."""
    return SEA_LEVEL_TEMPERATURE_K * compute_temperature_ratio(altitude_ft)


def compute_isa_deviation_c(temperature_c: float, altitude_ft: float) -> float:
    """Return `temperature_c` minus the standard temperature at pressure altitude `altitude_ft`."""
    return temperature_c + ZERO_CELSIUS_K - compute_standard_temperature_k(altitude_ft)


def check_isa_deviation(isa_deviation_c: float) -> None:
    """Raise InputError if `isa_deviation_c` is outside the range of the Earth's atmosphere."""
    if not abs(isa_deviation_c) <= _MAX_ISA_DEVIATION_C:
        raise InputError(
            f"ISA deviation {isa_deviation_c:g} °C must be from "
            f"{-_MAX_ISA_DEVIATION_C:g} to {_MAX_ISA_DEVIATION_C:g}"
        )


def compute_pressure_ratio(altitude_ft: float) -> float:
    """Return δ, static pressure over sea-level pressure."""
    above_tropopause_ft = max(altitude_ft - TROPOPAUSE_FT, 0.0)
    troposphere: float = compute_temperature_ratio(altitude_ft) ** _PRESSURE_EXPONENT
    return troposphere * exp(-above_tropopause_ft / _STRATOSPHERE_SCALE_HEIGHT_FT)


_TROPOPAUSE_PRESSURE_RATIO = compute_pressure_ratio(TROPOPAUSE_FT)


def compute_pressure_altitude_ft(ratio: float) -> float:
    """Return the altitude at which δ is `ratio`, or NaN if that is not positive."""
    if not ratio > 0.0:
        return nan
    if ratio < _TROPOPAUSE_PRESSURE_RATIO:
        return TROPOPAUSE_FT + _STRATOSPHERE_SCALE_HEIGHT_FT * log(_TROPOPAUSE_PRESSURE_RATIO / ratio)
    altitude_ft: float = (1.0 - ratio ** (1 / _PRESSURE_EXPONENT)) / _LAPSE_PER_FT
    return altitude_ft


def get_altimeter_offset_ft(qnh_hpa: float) -> float:
    """Return the reading of an altimeter set to `qnh_hpa` minus pressure altitude; 0 if QNH is unknown."""
    if not 800.0 < qnh_hpa < 1100.0:
        return 0.0
    offset_ft: float = ((qnh_hpa / STANDARD_PRESSURE_HPA) ** (1 / _PRESSURE_EXPONENT) - 1.0) / _LAPSE_PER_FT
    return offset_ft


def compute_sound_speed_kt(altitude_ft: float) -> float:
    """Return the speed of sound."""
    speed_kt: float = SEA_LEVEL_SOUND_KT * compute_temperature_ratio(altitude_ft) ** 0.5
    return speed_kt


def _compute_impact_ratio(mach: Any) -> Any:
    """Pitot pressure above static, over static."""
    return (1.0 + 0.2 * mach * mach) ** 3.5 - 1.0


def _compute_mach(impact_ratio: Any) -> Any:
    return (5.0 * ((impact_ratio + 1.0) ** (2 / 7) - 1.0)) ** 0.5


def mach_from_ias[Values: Any](ias_kt: Values, pressure: Values) -> Values:
    """`pressure` is static pressure over sea-level pressure."""
    mach: Values = _compute_mach(_compute_impact_ratio(ias_kt / SEA_LEVEL_SOUND_KT) / pressure)
    return mach


def ias_from_mach[Values: Any](mach: Values, pressure: Values) -> Values:
    """The inverse of `mach_from_ias`."""
    ias_kt: Values = SEA_LEVEL_SOUND_KT * _compute_mach(_compute_impact_ratio(mach) * pressure)
    return ias_kt


def compute_standard_tas_kt(ias_kt: float, altitude_ft: float) -> float:
    """Return the true airspeed on a standard day."""
    return mach_from_ias(ias_kt, compute_pressure_ratio(altitude_ft)) * compute_sound_speed_kt(altitude_ft)


def compute_measured_pressure_ratio(ias_kt: float, mach: float) -> float:
    """Return the pressure ratio that these two readings imply, in any atmosphere."""
    return float(_compute_impact_ratio(ias_kt / SEA_LEVEL_SOUND_KT) / _compute_impact_ratio(max(mach, 0.01)))
