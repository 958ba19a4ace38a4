"""Relations between the fields of a State."""

from math import asin, atan2, cos, degrees, isnan, radians, sin

from sild.flight.state import State
from sild.flight.units import FPS_PER_KT, GRAVITY_MPS2, M_PER_FT, MPS_PER_KT

FT_PER_KT_SQUARED = FPS_PER_KT**2 * M_PER_FT / GRAVITY_MPS2  # energy height is this × V × ΔV
TURN_RATE_DPS_KT = degrees(GRAVITY_MPS2 / MPS_PER_KT)  # turn rate × true airspeed ÷ tan(bank)


def get_path_angle_deg(state: State) -> float:
    """Return the flight-path angle, positive in a climb."""
    sine = state.vertical_speed_fpm / (60 * FPS_PER_KT * max(state.tas_kt, 1.0))
    return degrees(asin(max(-1.0, min(sine, 1.0))))


def get_alpha_deg(state: State) -> float:
    """Return the angle of attack. If it is unknown, estimate it from the attitude and the flight path."""
    if not isnan(state.alpha_deg):
        return state.alpha_deg
    # sin(path) = cos(alpha) sin(pitch) - sin(alpha) cos(roll) cos(pitch)
    pitch_rad = radians(state.pitch_deg)
    nose_up, wing_level = sin(pitch_rad), max(cos(radians(state.roll_deg)), 0.3) * cos(pitch_rad)
    sine = sin(radians(get_path_angle_deg(state))) / (nose_up**2 + wing_level**2) ** 0.5
    return degrees(atan2(nose_up, wing_level) - asin(max(-1.0, min(sine, 1.0))))


def get_height_ft(state: State) -> float:
    """Return the height above sea level, or the pressure altitude if that is unknown."""
    return state.altitude_ft if isnan(state.true_altitude_ft) else state.true_altitude_ft


def get_load_factor_g(state: State) -> float:
    """Return the normal load factor. If it is unknown, estimate it from the attitude and the pitch rate."""
    if not isnan(state.load_factor_g):
        return state.load_factor_g
    gravity_g = cos(radians(state.pitch_deg)) * cos(radians(state.roll_deg))
    return gravity_g + state.pitch_rate_dps * state.tas_kt / TURN_RATE_DPS_KT


def compute_height_per_knot_ft(ias_kt: float, tas_kt: float, mach: float) -> float:
    """Return the height whose energy equals that of one more indicated knot: V dV / g."""
    compressibility = 1.0 - 0.19 * mach * mach * (1.0 - (ias_kt / max(tas_kt, 1.0)) ** 2)
    return compressibility * tas_kt * tas_kt * MPS_PER_KT * FPS_PER_KT / (GRAVITY_MPS2 * max(ias_kt, 1.0))


def get_energy_height_ft(state: State) -> float:
    """Return altitude plus the height that the kinetic energy is worth."""
    tas_mps = state.tas_kt * MPS_PER_KT
    return state.altitude_ft + tas_mps * state.tas_kt * FPS_PER_KT / (2 * GRAVITY_MPS2)
