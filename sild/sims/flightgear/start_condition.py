"""The starting condition, and its conversions to and from the bridge's REPOSITION message."""

from math import nan

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import (
    compute_pressure_ratio,
    compute_sound_speed_kt,
    compute_standard_tas_kt,
    ias_from_mach,
)
from sild.flight.condition import Condition, Turbulence
from sild.flight.units import parse_altitude_ft, parse_heading_deg, parse_speed
from sild.sims.flightgear.protocol import CommandMessage, MessageType

# FlightGear maps these to the 3rd, 4th and 6th curves of JSBSim's MIL-F-8785C model.
TURBULENCE_MAGNITUDES: dict[Turbulence, float] = {
    "none": 0.0,
    "light": 0.111,
    "moderate": 0.444,
    "severe": 0.815,
}


def parse_start_without_profile(altitude: str | None, speed: str | None, heading: str) -> Condition | None:
    """Return a start in the air at FlightGear's own weight, or None with neither `altitude` nor `speed`."""
    if altitude is None and speed is None:
        return None
    if altitude is None or speed is None or (requested := parse_speed(speed)).kind == "econ":
        raise InputError("with no profile, a start in the air needs both --altitude and a numeric --speed")
    altitude_ft = parse_altitude_ft(altitude)
    if not 500 <= altitude_ft <= 60_000:
        raise InputError(f"altitude {altitude_ft:,.0f} ft must be from 500 to 60,000 ft")
    ias_kt = requested.value
    if requested.kind != "kt":
        ias_kt = ias_from_mach(requested.value, compute_pressure_ratio(altitude_ft))
    return Condition(altitude_ft, nan, ias_kt, parse_heading_deg(heading))


def build_reposition_message(aircraft: Aircraft, start: Condition) -> CommandMessage:
    """It gives true airspeed, because FlightGear misconverts an indicated airspeed by 5% at altitude."""
    load_lb = start.weight_lb - aircraft.limits.empty_weight_lb
    fuel_lb = start.fuel_lb or min(load_lb, aircraft.limits.max_fuel_lb)
    return CommandMessage(
        MessageType.REPOSITION,
        lat_deg=start.lat_deg,
        lon_deg=start.lon_deg,
        altitude_ft=start.altitude_ft,
        heading_deg=start.heading_deg,
        tas_kt=compute_standard_tas_kt(start.ias_kt, start.altitude_ft),
        fuel_lb=fuel_lb,
        payload_lb=load_lb - fuel_lb,
        wind_from_deg=start.wind_from_deg,
        wind_kt=start.wind_kt,
        turbulence=TURBULENCE_MAGNITUDES[start.turbulence],
    )


def parse_reposition_message(aircraft: Aircraft, message: CommandMessage) -> Condition:
    """Invert `build_reposition_message`, for the emulator."""
    if not (0 <= message.altitude_ft <= aircraft.limits.ceiling_ft and 0 < message.tas_kt < 1000):
        raise InputError(f"altitude {message.altitude_ft:g} ft at {message.tas_kt:g} kt true cannot be flown")
    mach = message.tas_kt / compute_sound_speed_kt(message.altitude_ft)
    return Condition(
        altitude_ft=message.altitude_ft,
        weight_lb=aircraft.limits.empty_weight_lb + message.fuel_lb + message.payload_lb,
        ias_kt=ias_from_mach(mach, compute_pressure_ratio(message.altitude_ft)),
        heading_deg=message.heading_deg,
        wind_from_deg=message.wind_from_deg,
        wind_kt=message.wind_kt,
        turbulence=min(
            TURBULENCE_MAGNITUDES, key=lambda level: abs(TURBULENCE_MAGNITUDES[level] - message.turbulence)
        ),
        lat_deg=message.lat_deg,
        lon_deg=message.lon_deg,
        fuel_lb=message.fuel_lb,
    )
