"""The DATA slot or dataref of each value, with its unit conversion and valid range."""

from functools import cache
from math import degrees
from typing import NamedTuple

from sild.flight.axes import Axis
from sild.flight.units import HPA_PER_INHG, KG_PER_LB, MPS_PER_KT
from sild.sims.xplane.protocol import SLOT_COUNT, UNUSED

TIMES_GROUP = 1
MACH_GROUP = 4
WEATHER_GROUP = 5
ATMOSPHERE_GROUP = 6
YOKE_GROUP = 8
FLAPS_GROUP = 13
LEVERS_GROUP = 25
THROTTLES_GROUP = 26
FUEL_FLOW_GROUP = 45
TANKS_GROUP = 62
WEIGHTS_GROUP = 63

# The groups that sild selects, with their labels in X-Plane's Data Output settings.
GROUP_NAMES = {
    TIMES_GROUP: "Times",
    3: "Speeds",
    MACH_GROUP: "Mach, VVI, g-load",
    WEATHER_GROUP: "Weather",
    ATMOSPHERE_GROUP: "Aircraft atmosphere",
    YOKE_GROUP: "Joystick aileron/elevator/rudder",
    11: "Flight controls aileron/elevator/rudder",
    FLAPS_GROUP: "Trim, flap, slats, & speedbrakes",
    16: "Angular velocities",
    17: "Pitch, roll, & headings",
    18: "Angle of attack, sideslip, & paths",
    20: "Latitude, longitude, & altitude",
    LEVERS_GROUP: "Throttle (commanded)",
    THROTTLES_GROUP: "Throttle (actual)",
    41: "N1",
    FUEL_FLOW_GROUP: "Fuel flow",
    WEIGHTS_GROUP: "Aircraft payload (weights) and CG",
}
VERSION_11_GROUPS = (WEATHER_GROUP, ATMOSPHERE_GROUP)  # version 12 has other values in these
REQUIRED_GROUPS = (3, 16, 17, 20, LEVERS_GROUP)

# The override flags of each axis. A flag's name is also the name of its channel.
AXIS_FLAGS: dict[Axis, tuple[str, ...]] = {
    "thrust": ("override_throttles",),
    "pitch": ("override_joystick_pitch",),
    "roll": ("override_joystick_roll", "override_joystick_heading"),
}
JOYSTICK_FLAG = "override_joystick"  # pitch, roll and yaw together; sild reads it and never sets it
ALL_FLAGS = (*AXIS_FLAGS["thrust"], JOYSTICK_FLAG, *AXIS_FLAGS["pitch"], *AXIS_FLAGS["roll"])
FLAG_PREFIX = "operation/override/"

FLIGHT_DIRECTOR = "cockpit2/autopilot/flight_director_mode"
SERVOS_ON = 2.0  # the flight director's mode while the autopilot is engaged
ELEVATOR_TRIM = "cockpit2/controls/elevator_trim"

_LB_PER_KG = 1 / KG_PER_LB
_FIRST_SUBSCRIPTION_ID = 7300  # constant, so that a run can cancel the subscriptions of a killed one


def _index_names(prefix: str, count: int = SLOT_COUNT) -> list[str]:
    return [f"{prefix}_{index}" for index in range(count)]


LEVER_CHANNELS = _index_names("lever")
THROTTLE_CHANNELS = _index_names("throttle")
N1_CHANNELS = _index_names("n1")
FLOW_CHANNELS = _index_names("flow")
TANK_CHANNELS = _index_names("tank")
DATAREF_FLOW_CHANNELS = _index_names("ref_flow", 16)
STATION_CHANNELS = _index_names("station_max_kg", 9)
HARDWARE_LEVER_CHANNELS = _index_names("hardware_lever", 4)
ICAO_CHANNELS = _index_names("icao", 8)  # one character in each


class Channel(NamedTuple):
    """`minimum` and `maximum` are in X-Plane's unit, and `scale` converts to the unit in `name`."""

    name: str
    minimum: float
    maximum: float
    scale: float = 1.0
    is_critical: bool = False  # a value out of range invalidates its whole datagram
    engine_index: int = 0  # a DATA slot is not decoded if X-Plane reports that this engine does not exist


class Dataref(NamedTuple):
    """A subscription. It applies only to `version`, if given, and if engine `engine_index` exists."""

    path: str
    channel: Channel
    version: int | None = None
    engine_index: int = 0


def _define_critical(name: str, minimum: float, maximum: float, scale: float = 1.0) -> Channel:
    return Channel(name, minimum, maximum, scale, is_critical=True)


def _define_slots(names: list[str], minimum: float, maximum: float) -> dict[int, Channel]:
    return {slot: Channel(name, minimum, maximum) for slot, name in enumerate(names)}


def _define_engine_slots(names: list[str], minimum: float, maximum: float) -> dict[int, Channel]:
    return {slot: Channel(name, minimum, maximum, engine_index=slot) for slot, name in enumerate(names)}


@cache
def get_group_channels(version: int | None) -> dict[int, dict[int, Channel]]:
    """Return the channels by group and slot. With no `version`, only those common to 11 and 12."""
    groups = {
        TIMES_GROUP: {1: Channel("running_s", 0, 1e7), 2: Channel("flight_s", 0, 1e7)},
        3: {
            0: _define_critical("ias_kt", -200, 2000),
            1: Channel("eas_kt", 0, 2000),
            2: _define_critical("tas_kt", -200, 3000),
            3: _define_critical("ground_speed_kt", 0, 3000),
        },
        MACH_GROUP: {
            0: _define_critical("mach", -1, 5),
            2: _define_critical("vvi_fpm", -1e5, 1e5),
            3: Channel("variometer_12_fpm", -1e5, 1e5),
            4: Channel("load_factor_g", -50, 50),
        },
        YOKE_GROUP: _define_slots(["elevator", "aileron", "rudder"], -2, 2),
        11: _define_slots(["elevator_position", "aileron_position", "rudder_position"], -2, 2),
        FLAPS_GROUP: {4: Channel("flaps", -1, 2), 7: Channel("speedbrake", -1, 2)},
        17: {
            0: _define_critical("pitch_deg", -90, 90),
            1: _define_critical("roll_deg", -180, 180),
            2: _define_critical("heading_deg", -360, 720),
            # UNUSED is kept as a value here: which of the two slots is empty indicates the version.
            3: Channel("magnetic_11_deg", UNUSED, 720),
            4: Channel("magnetic_12_deg", UNUSED, 720),
        },
        18: {
            0: Channel("alpha_deg", -180, 180),
            1: Channel("beta_deg", -180, 180, -1.0),  # X-Plane's is positive with airflow from the left
            2: Channel("path_deg", -360, 720),
        },
        20: {
            0: _define_critical("lat_deg", -90, 90),
            1: _define_critical("lon_deg", -180, 180),
            2: _define_critical("true_altitude_ft", -2000, 150_000),
        },
        21: {3: Channel("east_mps", -1500, 1500), 5: Channel("north_mps", -1500, 1500, -1.0)},
        LEVERS_GROUP: _define_engine_slots(LEVER_CHANNELS, -2, 2),
        THROTTLES_GROUP: _define_engine_slots(THROTTLE_CHANNELS, -2, 2),
        41: _define_engine_slots(N1_CHANNELS, 0, 200),
        FUEL_FLOW_GROUP: _define_engine_slots(FLOW_CHANNELS, 0, 1e5),
        TANKS_GROUP: _define_slots(TANK_CHANNELS, UNUSED, 1e6),
        WEIGHTS_GROUP: {0: Channel("empty_lb", 10, 2e6), 2: Channel("fuel_lb", 0, 1e6)},
        117: {0: Channel("autothrottle", -1, 10)},
    }
    weight = Channel("weight_lb", 10, 2e6)
    max_weight = Channel("max_weight_lb", 0, 2e6)
    wind_speed = Channel("wind_kt", 0, 400)
    wind_direction = Channel("wind_from_deg", -360, 720)
    if version == 11:
        rates = enumerate(("pitch_rate_dps", "roll_rate_dps", "yaw_rate_dps"))
        groups[16] = {slot: _define_critical(name, -12, 12, degrees(1)) for slot, name in rates}
        groups[WEATHER_GROUP] = {
            0: Channel("qnh_hpa", 23, 35, HPA_PER_INHG),
            3: wind_speed,
            4: wind_direction,
        }
        groups[ATMOSPHERE_GROUP] = {
            0: Channel("static_pressure_hpa", 0.1, 40, HPA_PER_INHG),
            1: Channel("temperature_c", -150, 100),
        }
        groups[WEIGHTS_GROUP] |= {4: weight, 5: max_weight}
    elif version == 12:
        rates = enumerate(("roll_rate_dps", "pitch_rate_dps", "yaw_rate_dps"))
        groups[16] = {slot: _define_critical(name, -700, 700) for slot, name in rates}
        groups[20][5] = _define_critical("pressure_altitude_ft", -6000, 150_000)  # indicated altitude on 11
        groups[152] = {5: wind_speed, 6: wind_direction}
        groups[WEIGHTS_GROUP] |= {5: weight, 6: max_weight}
    return groups


def _define_datarefs() -> list[Dataref]:
    """A channel's name starts with `ref_` if DATA has a less reliable value with the same meaning."""
    wind_speed = Channel("ref_wind_kt", 0, 200, 1 / MPS_PER_KT)
    wind_direction = Channel("ref_wind_from_deg", -360, 720)
    joystick = "joystick/joy_mapped_axis_value"  # the hardware's position, which an override does not mask
    datarefs = [
        Dataref("version/xplane_internal_version", Channel("build", 900, 999_999)),
        *(Dataref(FLAG_PREFIX + flag, Channel(flag, 0, 1)) for flag in ALL_FLAGS),
        Dataref("aircraft/engine/acf_num_engines", Channel("engine_count", 1, len(DATAREF_FLOW_CHANNELS))),
        Dataref(FLIGHT_DIRECTOR, Channel("flight_director", 0, 2)),
        Dataref("cockpit2/autopilot/autothrottle_enabled", Channel("autothrottle", -1, 10)),
        Dataref(f"{joystick}[1]", Channel("hardware_pitch", -2, 2)),
        Dataref(f"{joystick}[2]", Channel("hardware_roll", -2, 2)),
        Dataref(f"{joystick}[3]", Channel("hardware_yaw", -2, 2)),
        Dataref(f"{joystick}[4]", Channel("hardware_lever", -2, 2)),
        Dataref("cockpit2/autopilot/heading_mode", Channel("lateral_mode", 0, 100)),
        Dataref("cockpit2/autopilot/altitude_mode", Channel("vertical_mode", 0, 100)),
        Dataref(ELEVATOR_TRIM, Channel("elevator_trim", -1, 1)),
        Dataref("time/paused", Channel("paused", 0, 1)),
        Dataref("time/is_in_replay", Channel("replay", 0, 1)),
        Dataref("flightmodel2/misc/has_crashed", Channel("crashed", 0, 1)),
        Dataref("time/total_flight_time_sec", Channel("ref_flight_s", 0, 1e7)),
        Dataref("flightmodel/weight/m_total", Channel("ref_weight_lb", 0, 1e6, _LB_PER_KG)),
        Dataref("flightmodel/weight/m_fuel_total", Channel("ref_fuel_lb", 0, 5e5, _LB_PER_KG)),
        Dataref("weather/wind_speed_kt", wind_speed, 11),  # m/s, despite its name
        Dataref("weather/wind_direction_degt", wind_direction, 11),
        Dataref("weather/aircraft/wind_now_speed_msc", wind_speed, 12),
        Dataref("weather/aircraft/wind_now_direction_degt", wind_direction, 12),
        Dataref("weather/aircraft/qnh_pas", Channel("qnh_hpa", 78_000, 118_000, 0.01), 12),
    ]
    for index, name in enumerate(HARDWARE_LEVER_CHANNELS):
        datarefs.append(Dataref(f"{joystick}[{20 + index}]", Channel(name, -2, 2), engine_index=index))
    for index, name in enumerate(DATAREF_FLOW_CHANNELS):
        path = f"cockpit2/engine/indicators/fuel_flow_kg_sec[{index}]"
        datarefs.append(Dataref(path, Channel(name, 0, 15, 3600 * _LB_PER_KG), engine_index=index))
    for index, name in enumerate(STATION_CHANNELS):
        datarefs.append(Dataref(f"aircraft/weight/acf_m_station_max[{index}]", Channel(name, 0, 1e6), 12))
    return datarefs


def _define_description_datarefs() -> list[Dataref]:
    """They are constant for an aircraft, so they are subscribed to only until they have arrived."""
    channels = {
        "prop/acf_en_type[0]": Channel("engine_type", 0, 100),
        "weight/acf_m_empty": Channel("ref_empty_lb", 0, 1e6, _LB_PER_KG),
        "weight/acf_m_max": Channel("ref_max_weight_lb", 0, 1e6, _LB_PER_KG),
        "weight/acf_m_fuel_tot": Channel("max_fuel_lb", 0, 1e6, _LB_PER_KG),
        "view/acf_Vs": Channel("stall_speed_kt", 0, 2000),
        "view/acf_Vno": Channel("max_cruise_speed_kt", 0, 2000),
        "view/acf_Vne": Channel("never_exceed_speed_kt", 0, 2000),
        "view/acf_Mmo": Channel("max_mach", 0, 30),
        **{f"view/acf_ICAO[{index}]": Channel(name, 0, 127) for index, name in enumerate(ICAO_CHANNELS)},
    }
    return [Dataref(f"aircraft/{path}", channel) for path, channel in channels.items()]


FLIGHT_DATAREFS = dict(enumerate(_define_datarefs(), _FIRST_SUBSCRIPTION_ID))
DESCRIPTION_DATAREFS = dict(enumerate(_define_description_datarefs(), max(FLIGHT_DATAREFS) + 1))
