"""The emulator's DATA groups and read-only datarefs.

These tables share nothing with the link's, so that a wrong slot or unit in either one shows in a flight.
"""

from collections.abc import Callable, Sequence
from math import atan2, cos, degrees, isnan, radians, sin, sqrt
from typing import NamedTuple

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import (
    SEA_LEVEL_TEMPERATURE_K,
    STANDARD_PRESSURE_HPA,
    ZERO_CELSIUS_K,
    compute_pressure_ratio,
    compute_temperature_ratio,
)
from sild.flight.condition import Condition
from sild.flight.state import Commands, State
from sild.flight.units import KG_PER_LB, M_PER_FT, M_PER_NM, MPS_PER_KT, wrap_180
from sild.sims.description import EngineKind
from sild.sims.xplane.protocol import UNUSED

WEST_VARIATION_DEG = 12.0
INHG_PER_HPA = 0.029529983
BUILDS = {11: 115501.0, 12: 121400.0}

_MPH_PER_KT = M_PER_NM / 1609.344
_M_PER_DEG = 60 * M_PER_NM
_TANK_FRACTIONS = (0.25, 0.5, 0.25)
_FUEL_LB_PER_GALLON = 6.0
_MIN_SPEED_PER_STALL_SPEED = 1.3
_ENGINE_TYPES: dict[int, dict[EngineKind, int]] = {
    11: {"piston": 1, "turboprop": 2, "jet": 5},
    12: {"piston": 1, "turboprop": 9, "jet": 7},
}
_ALTIMETER_ERROR_FT = -150.0  # the pilot's altimeter is misset, so a client that trusts it is wrong


class Snapshot(NamedTuple):
    """Everything that one frame's outputs are computed from."""

    version: int
    aircraft: Aircraft
    engine_kind: EngineKind
    origin: Condition
    state: State  # its `time_s` is the flight's clock
    inputs: Commands  # the levers and the yoke
    applied: Commands  # after overrides, servos and trim
    elevator_trim: float
    is_autothrottle_on: bool
    fps: float
    speed_up: int
    wall_time_s: float
    running_s: float
    distance_m: float
    vvi_fpm: float
    absent_engine_flow: float


def compute_tanks_lb(state: State) -> list[float]:
    """Return the fuel in each of the three tanks."""
    return [state.fuel_lb * fraction for fraction in _TANK_FRACTIONS]


def compute_payload_lb(state: State, aircraft: Aircraft) -> float:
    """Return the weight that is neither airframe nor fuel."""
    return max(state.weight_lb - state.fuel_lb - aircraft.limits.empty_weight_lb, 0.0)


def _replace_nan(value: float, default: float) -> float:
    return default if isnan(value) else value


def _build_motion_groups(snapshot: Snapshot) -> dict[int, Sequence[float]]:
    state, origin = snapshot.state, snapshot.origin
    temperature_k = state.temperature_c + ZERO_CELSIUS_K
    density_ratio = compute_pressure_ratio(state.altitude_ft) * SEA_LEVEL_TEMPERATURE_K / temperature_k
    eas_kt = state.tas_kt * sqrt(density_ratio)
    speeds_mph = [speed * _MPH_PER_KT for speed in (state.ias_kt, state.tas_kt, state.ground_speed_kt)]
    origin_lat_deg, origin_lon_deg = round(origin.lat_deg), round(origin.lon_deg)
    east_m = wrap_180(state.lon_deg - origin_lon_deg) * cos(radians(origin_lat_deg)) * _M_PER_DEG
    local_position_m = (
        east_m,
        state.true_altitude_ft * M_PER_FT,
        (origin_lat_deg - state.lat_deg) * _M_PER_DEG,
    )
    ground_mps, track_rad = state.ground_speed_kt * MPS_PER_KT, radians(state.track_deg)
    up_mps = state.vertical_speed_fpm * M_PER_FT / 60
    local_velocity_mps = ground_mps * sin(track_rad), up_mps, -ground_mps * cos(track_rad)
    path_deg = degrees(atan2(up_mps, ground_mps))
    magnetic_deg = (state.heading_deg + WEST_VARIATION_DEG) % 360
    attitude_deg = state.pitch_deg, state.roll_deg, state.heading_deg
    position = state.lat_deg, state.lon_deg, state.true_altitude_ft, state.true_altitude_ft, 0.0
    variometer_fpm = UNUSED if snapshot.version == 11 else snapshot.vvi_fpm
    groups: dict[int, Sequence[float]] = {
        3: (state.ias_kt, eas_kt, state.tas_kt, state.ground_speed_kt, UNUSED, *speeds_mph),
        4: (state.mach, UNUSED, snapshot.vvi_fpm, variometer_fpm, state.load_factor_g, 0.0, 0.0),
        18: (state.alpha_deg, -state.beta_deg, state.track_deg, path_deg, UNUSED, UNUSED, UNUSED, 0.0),
        21: (
            *local_position_m,
            *local_velocity_mps,
            snapshot.distance_m / M_PER_FT,
            snapshot.distance_m / M_PER_NM,
        ),
    }
    if snapshot.version == 11:
        groups[16] = radians(state.pitch_rate_dps), radians(state.roll_rate_dps), radians(state.yaw_rate_dps)
        groups[17] = (*attitude_deg, magnetic_deg)
        groups[19] = magnetic_deg, WEST_VARIATION_DEG
        groups[20] = (*position, state.altitude_ft + _ALTIMETER_ERROR_FT, origin_lat_deg, origin_lon_deg)
    else:
        groups[16] = state.roll_rate_dps, state.pitch_rate_dps, state.yaw_rate_dps
        groups[17] = (*attitude_deg, UNUSED, magnetic_deg, WEST_VARIATION_DEG, UNUSED, magnetic_deg)
        groups[20] = (*position, state.altitude_ft, origin_lat_deg, origin_lon_deg)
    return groups


def _build_weather_groups(snapshot: Snapshot) -> dict[int, Sequence[float]]:
    state = snapshot.state
    qnh_inhg = state.qnh_hpa * INHG_PER_HPA
    standard_c = SEA_LEVEL_TEMPERATURE_K * compute_temperature_ratio(state.altitude_ft) - ZERO_CELSIUS_K
    deviation_c = state.temperature_c - standard_c
    if snapshot.version == 11:
        static_inhg = STANDARD_PRESSURE_HPA * compute_pressure_ratio(state.altitude_ft) * INHG_PER_HPA
        return {
            5: (qnh_inhg, 15.0 + deviation_c, UNUSED, state.wind_kt, state.wind_from_deg, 0.0, 0.0, 0.0),
            6: (static_inhg, state.temperature_c),
        }
    return {
        5: (25.0, qnh_inhg, deviation_c, deviation_c, deviation_c, 5.0, 0.0, 0.0),
        152: (0.0, 0.0, 0.0, 0.0, 0.0, state.wind_kt, state.wind_from_deg, 0.0),
    }


def _build_system_groups(snapshot: Snapshot) -> dict[int, Sequence[float]]:
    state, applied, aircraft = snapshot.state, snapshot.applied, snapshot.aircraft

    def fill_engine_slots(value: float, absent_value: float = 0.0) -> list[float]:
        return [value] * aircraft.engines + [absent_value] * (8 - aircraft.engines)

    frame_s = 1 / snapshot.fps
    running_h = snapshot.running_s / 3600
    utc_h = (12 + running_h) % 24
    flaps, speedbrake = _replace_nan(state.flaps, 0.0), _replace_nan(state.speedbrake, 0.0)
    payload_lb = compute_payload_lb(state, aircraft)
    fuel_unit_lb = 1.0 if snapshot.engine_kind == "jet" else _FUEL_LB_PER_GALLON
    weights_lb = aircraft.limits.empty_weight_lb, payload_lb, state.fuel_lb, 0.0
    groups: dict[int, Sequence[float]] = {
        0: (snapshot.fps, snapshot.fps, UNUSED, frame_s, frame_s, frame_s, 1.0, snapshot.speed_up),
        1: (snapshot.wall_time_s, snapshot.running_s, state.time_s, 0.0, UNUSED, utc_h, utc_h, running_h),
        8: (snapshot.inputs.elevator, snapshot.inputs.aileron, snapshot.inputs.rudder),
        11: (
            _replace_nan(state.elevator_position, applied.elevator),
            _replace_nan(state.aileron_position, applied.aileron),
            _replace_nan(state.rudder_position, applied.rudder),
            UNUSED,
            0.0,
        ),
        13: (snapshot.elevator_trim, 0.0, 0.0, flaps, flaps, 0.0, applied.speedbrake, speedbrake),
        25: fill_engine_slots(snapshot.inputs.throttle),
        26: fill_engine_slots(applied.throttle),
        41: fill_engine_slots(_replace_nan(state.n1_pct, 0.0)),
        45: fill_engine_slots(
            state.fuel_flow_pph / aircraft.engines / fuel_unit_lb, snapshot.absent_engine_flow
        ),
        62: (*(tank_lb / fuel_unit_lb for tank_lb in compute_tanks_lb(state)), 0.0, 0.0, 0.0, 0.0, 0.0),
        117: (float(snapshot.is_autothrottle_on),),
    }
    if snapshot.version == 11:
        groups[63] = (*weights_lb, state.weight_lb, aircraft.limits.max_weight_lb, UNUSED, 0.0)
    else:
        groups[19] = [payload_lb / 8] * 8
        groups[63] = (*weights_lb, 0.0, state.weight_lb, aircraft.limits.max_weight_lb, 0.0)
    return groups


def build_groups(snapshot: Snapshot) -> dict[int, Sequence[float]]:
    """Return the slots of every emulated DATA group, by index."""
    return _build_motion_groups(snapshot) | _build_weather_groups(snapshot) | _build_system_groups(snapshot)


def build_constant_datarefs(version: int, aircraft: Aircraft, engine_kind: EngineKind) -> dict[str, float]:
    """Return the datarefs that describe the aircraft. Its ICAO type is the start of the profile's name."""
    limits = aircraft.limits
    icao_type = "".join(filter(str.isalnum, aircraft.name)).upper()[:4].encode().ljust(40, b"\0")
    return {
        "aircraft/weight/acf_m_empty": limits.empty_weight_lb * KG_PER_LB,
        "aircraft/weight/acf_m_max": limits.max_weight_lb * KG_PER_LB,
        "aircraft/weight/acf_m_fuel_tot": limits.max_fuel_lb * KG_PER_LB,
        "aircraft/view/acf_Vs": limits.min_speed_kt / _MIN_SPEED_PER_STALL_SPEED,
        "aircraft/view/acf_Vno": limits.vmo_kt,
        "aircraft/view/acf_Vne": limits.vmo_kt,
        "aircraft/view/acf_Mmo": limits.mmo,
        **{f"aircraft/view/acf_ICAO[{index}]": code for index, code in enumerate(icao_type)},
        **{
            f"aircraft/prop/acf_en_type[{index}]": _ENGINE_TYPES[version][engine_kind]
            for index in range(aircraft.engines)
        },
    }


def build_state_getters(
    version: int, engine_count: int, get_state: Callable[[], State]
) -> dict[str, Callable[[], float]]:
    """Return a getter for each dataref that shows the flight state, named without its leading `sim/`."""

    def bind_field(field: str, scale: float = 1.0) -> Callable[[], float]:
        return lambda: float(getattr(get_state(), field) * scale)

    getters = {
        "flightmodel/position/latitude": bind_field("lat_deg"),
        "flightmodel/position/longitude": bind_field("lon_deg"),
        "flightmodel/position/elevation": bind_field("true_altitude_ft", M_PER_FT),
        "flightmodel/position/indicated_airspeed": bind_field("ias_kt"),
        "flightmodel/position/true_airspeed": bind_field("tas_kt", MPS_PER_KT),
        "flightmodel/position/groundspeed": bind_field("ground_speed_kt", MPS_PER_KT),
        "flightmodel/position/true_psi": bind_field("heading_deg"),
        "flightmodel/position/mag_psi": lambda: (get_state().heading_deg + WEST_VARIATION_DEG) % 360,
        "flightmodel/position/true_theta": bind_field("pitch_deg"),
        "flightmodel/position/true_phi": bind_field("roll_deg"),
        "flightmodel/weight/m_total": bind_field("weight_lb", KG_PER_LB),
        "flightmodel/weight/m_fuel_total": bind_field("fuel_lb", KG_PER_LB),
        "aircraft/engine/acf_num_engines": lambda: float(engine_count),
        "version/xplane_internal_version": lambda: BUILDS[version],
    }
    for index in range(8 if version == 11 else 16):
        exists = float(index < engine_count)
        get_flow = bind_field("fuel_flow_pph", exists * KG_PER_LB / 3600 / engine_count)
        getters[f"cockpit2/engine/indicators/fuel_flow_kg_sec[{index}]"] = get_flow
        getters[f"flightmodel/engine/ENGN_FF_[{index}]"] = get_flow
        getters[f"flightmodel2/engines/throttle_used_ratio[{index}]"] = bind_field("throttle", exists)
    if version == 11:
        getters["weather/wind_speed_kt"] = bind_field("wind_kt", MPS_PER_KT)
        getters["weather/wind_direction_degt"] = bind_field("wind_from_deg")
    else:
        getters["weather/aircraft/wind_now_speed_msc"] = bind_field("wind_kt", MPS_PER_KT)
        getters["weather/aircraft/wind_now_direction_degt"] = bind_field("wind_from_deg")
        getters["weather/aircraft/qnh_pas"] = bind_field("qnh_hpa", 100.0)
        getters["flightmodel2/position/pressure_altitude"] = bind_field("altitude_ft")
    return getters
