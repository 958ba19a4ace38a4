"""The FlightGear properties that sild reads and writes, and a profile's replacements for them."""

import re
import zlib
from math import degrees
from typing import NamedTuple

from sild.errors import InputError
from sild.flight.aircraft import ENGINE_PLACEHOLDER, Aircraft
from sild.flight.axes import AXIS_NAMES, COMMAND_AXES
from sild.flight.units import HPA_PER_INHG

UNSET_PROPERTY = "/sild/unset"  # never has a value

_PROPERTY_PATTERN = re.compile(r"(/[A-Za-z_][\w.-]*(\[(\d{1,4}|\{engine\})\])?){1,16}", re.ASCII)


class Source(NamedTuple):
    """A default property, and the factor from its unit and sign to sild's."""

    path: str
    factor: float = 1.0


# The keys are the fields of State, then the quantities from which an absent field is derived.
SOURCES = {
    "time_s": Source("/sim/time/elapsed-sec"),
    "lat_deg": Source("/position/latitude-deg"),
    "lon_deg": Source("/position/longitude-deg"),
    "altitude_ft": Source(UNSET_PROPERTY),  # derived from static_pressure_hpa
    "vertical_speed_fpm": Source("/velocities/vertical-speed-fps", 60.0),
    "ias_kt": Source("/velocities/airspeed-kt"),
    "mach": Source("/velocities/mach"),
    "tas_kt": Source("/fdm/jsbsim/velocities/vtrue-kts"),  # else from mach and temperature_c
    "ground_speed_kt": Source("/velocities/groundspeed-kt"),
    "heading_deg": Source("/orientation/heading-deg"),
    "track_deg": Source("/orientation/track-deg"),
    "pitch_deg": Source("/orientation/pitch-deg"),
    "roll_deg": Source("/orientation/roll-deg"),
    "roll_rate_dps": Source("/orientation/p-body", degrees(1.0)),
    "pitch_rate_dps": Source("/orientation/q-body", degrees(1.0)),
    "yaw_rate_dps": Source("/orientation/r-body", degrees(1.0)),
    "wind_kt": Source("/environment/wind-speed-kt"),
    "wind_from_deg": Source("/environment/wind-from-heading-deg"),
    "weight_lb": Source("/fdm/jsbsim/inertia/weight-lbs"),  # else yasim_weight_lb
    "fuel_lb": Source("/consumables/fuel/total-fuel-lbs"),
    "fuel_flow_pph": Source("/engines/engine[{engine}]/fuel-flow_pph"),  # else from fuel_flow_gph
    "variation_deg": Source("/environment/magnetic-variation-deg"),
    "throttle": Source("/controls/engines/engine[{engine}]/throttle"),
    "elevator": Source("/controls/flight/elevator", -1.0),
    "aileron": Source("/controls/flight/aileron"),
    "rudder": Source("/controls/flight/rudder"),
    "alpha_deg": Source("/orientation/alpha-deg"),
    "beta_deg": Source("/orientation/side-slip-deg"),
    "load_factor_g": Source("/accelerations/pilot/z-accel-fps_sec", -1.0 / 32.17405),
    "n1_pct": Source("/engines/engine[{engine}]/n1"),
    "temperature_c": Source("/environment/temperature-degc"),
    "true_altitude_ft": Source("/position/altitude-ft"),
    "qnh_hpa": Source("/sild/qnh-inhg", HPA_PER_INHG),  # written by the bridge
    "flaps": Source("/surface-positions/flap-pos-norm"),
    "speedbrake": Source("/surface-positions/speedbrake-pos-norm"),
    "elevator_position": Source("/surface-positions/elevator-pos-norm", -1.0),
    "aileron_position": Source("/surface-positions/left-aileron-pos-norm"),
    "rudder_position": Source("/surface-positions/rudder-pos-norm"),
    "static_pressure_hpa": Source("/environment/pressure-inhg", HPA_PER_INHG),
    "yasim_weight_lb": Source("/fdm/yasim/gross-weight-lbs"),
    "fuel_flow_gph": Source("/engines/engine[{engine}]/fuel-flow-gph"),
    "fuel_gal": Source("/consumables/fuel/total-fuel-gal_us"),
    # The c172p and its relatives copy this one lever to their engines. If it has a value, it is the throttle.
    "shared_throttle": Source("/controls/engines/current-engine/throttle"),
    "speedbrake_lever": Source("/controls/flight/speedbrake"),
}
CONTROLS = ("throttle", "elevator", "aileron", "rudder")
AXIS_CONTROLS = {axis: [name for name in CONTROLS if COMMAND_AXES[name] == axis] for axis in AXIS_NAMES}


def resolve_paths(aircraft: Aircraft | None) -> dict[str, str]:
    """Return the property for each key of SOURCES. Raise InputError for an invalid replacement."""
    paths = {name: source.path for name, source in SOURCES.items()}
    if aircraft is None:
        return paths
    for name, path in aircraft.flightgear_properties.items():
        setting = f"aircraft {aircraft.name}: flightgear_properties.{name:.40}"
        if name not in SOURCES:
            raise InputError(f"{setting} is not a known quantity; use {', '.join(SOURCES)}")
        default_path = SOURCES[name].path
        has_stray_placeholder = ENGINE_PLACEHOLDER in path and ENGINE_PLACEHOLDER not in default_path
        if has_stray_placeholder or not _PROPERTY_PATTERN.fullmatch(path):
            raise InputError(f"{setting} = {path!r:.80} is not a property path; write it like {default_path}")
    if "throttle" in aircraft.flightgear_properties:
        paths["shared_throttle"] = UNSET_PROPERTY
    return paths | aircraft.flightgear_properties


def expand_engines(path: str, engine_count: int) -> list[str]:
    """Return `path` for each engine, or `path` alone if it has no placeholder."""
    if ENGINE_PLACEHOLDER not in path:
        return [path]
    return [path.replace(ENGINE_PLACEHOLDER, str(index)) for index in range(engine_count)]


def compute_properties_checksum(aircraft: Aircraft | None) -> float:
    """Return a checksum of the resolved properties, to compare two profiles."""
    return float(zlib.crc32(repr(resolve_paths(aircraft)).encode()))
