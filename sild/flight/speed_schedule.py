"""Speed schedules: knots low down, a Mach number high up, and 250 kt below FL100."""

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach, mach_from_ias
from sild.flight.units import Speed

SPEED_LIMIT_KT = 250.0
SPEED_LIMIT_ALTITUDE_FT = 10_000.0

_CHANGEOVER_PER_VMO = 0.825  # 280 kt on the 737
_LEVEL_MARGIN_KT = 3.0
_LEVEL_TOLERANCE_FT = 100.0
_DECELERATION_END_FT = SPEED_LIMIT_ALTITUDE_FT + 300.0
_DECELERATION_FT_PER_KT = 40.0


def get_default_changeover_kt(aircraft: Aircraft) -> float:
    """Return the indicated airspeed to which a Mach number alone changes over."""
    return max(round(_CHANGEOVER_PER_VMO * aircraft.limits.vmo_kt, -1), aircraft.cruise.speed_kt)


def get_cruise_speed(aircraft: Aircraft) -> Speed:
    """Return the profile's typical cruise as a schedule: its knots, and their Mach number at its altitude."""
    cruise = aircraft.cruise
    return Speed(
        "mach", mach_from_ias(cruise.speed_kt, compute_pressure_ratio(cruise.altitude_ft)), cruise.speed_kt
    )


def select_changeover_kt(aircraft: Aircraft, mach: float, level_ft: float) -> float:
    """Return the default changeover, or more if that is needed to fly `mach` at `level_ft` within VMO."""
    level_kt = ias_from_mach(mach, compute_pressure_ratio(level_ft))
    default_kt = get_default_changeover_kt(aircraft)
    return default_kt if level_kt > aircraft.limits.vmo_kt else max(default_kt, level_kt + _LEVEL_MARGIN_KT)


def limit_low_altitude_speed_kt(speed_kt: float, altitude_ft: float, target_altitude_ft: float) -> float:
    """Apply the limit below FL100. A descent through FL100 slows before it gets there."""
    if min(target_altitude_ft, altitude_ft) + _LEVEL_TOLERANCE_FT > SPEED_LIMIT_ALTITUDE_FT:
        return speed_kt
    height_ft = max(altitude_ft - _DECELERATION_END_FT, 0.0)
    return min(speed_kt, SPEED_LIMIT_KT + height_ft / _DECELERATION_FT_PER_KT)
