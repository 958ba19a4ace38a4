"""Builds a State from the best available source of each value, deriving those that have none."""

from math import atan2, cos, degrees, hypot, inf, isnan, nan, radians, sin, tan

from sild.flight.atmosphere import compute_pressure_ratio, mach_from_ias
from sild.flight.state import State
from sild.flight.units import clamp, wrap_180
from sild.sims.xplane.air_data import estimate_qnh_hpa, get_pressure_altitude_ft, get_temperature_c
from sild.sims.xplane.channel_decoder import ChannelDecoder
from sild.sims.xplane.channels import (
    DATAREF_FLOW_CHANNELS,
    FLOW_CHANNELS,
    LEVER_CHANNELS,
    N1_CHANNELS,
    TANK_CHANNELS,
    THROTTLE_CHANNELS,
)
from sild.sims.xplane.protocol import UNUSED

MIN_FUEL_LB_PER_GALLON, MAX_FUEL_LB_PER_GALLON = 5.5, 7.2

_MAX_DIFFERENCE_STEP_S = 1.0  # samples further apart are not differenced
_MAX_CLIMB_FPS = 500.0  # a faster change is a reposition
_VVI_CORRECTION_LAG_S = 0.5
_DERIVED_CLIMB_LAG_S = 0.15
_TRACK_INTERVAL_S = 1.0  # a float32 position resolves about a meter
_MIN_MOVING_SAMPLE_COUNT = 10


def _select_source(dataref_value: float, slot_value: float) -> float:
    """Prefer the dataref, whose unit is fixed, unless it is 0: an unknown name may be answered with 0."""
    return dataref_value if dataref_value > 0.0 or isnan(slot_value) else slot_value


class _VerticalSpeedFilter:
    """X-Plane's VVI lags like an instrument, so the change in altitude corrects it, or replaces it."""

    def __init__(self) -> None:
        self._previous = (-inf, nan, nan)  # time, altitude and VVI
        self._correction_fpm = nan

    def estimate_fpm(self, time_s: float, altitude_ft: float, vvi_fpm: float) -> float:
        has_vvi = not isnan(vvi_fpm)
        indicated_fpm = vvi_fpm if has_vvi else 0.0
        previous_s, previous_ft, previous_fpm = self._previous
        dt_s = time_s - previous_s
        climb_ft = altitude_ft - previous_ft
        max_climb_ft = _MAX_CLIMB_FPS * (abs(dt_s) + 0.1)
        if not (abs(dt_s) <= _MAX_DIFFERENCE_STEP_S and abs(climb_ft) <= max_climb_ft):
            if has_vvi or isnan(altitude_ft):  # otherwise the last estimate is the best available
                self._correction_fpm = nan
            self._previous = time_s, altitude_ft, indicated_fpm
        elif dt_s > 0.0:
            correction_fpm = 0.0 if isnan(self._correction_fpm) else self._correction_fpm
            predicted_fpm = 0.5 * (indicated_fpm + previous_fpm) + correction_fpm
            innovation = 60.0 * climb_ft - predicted_fpm * dt_s
            lag_s = _VVI_CORRECTION_LAG_S if has_vvi else _DERIVED_CLIMB_LAG_S
            self._correction_fpm = correction_fpm + innovation / (lag_s + dt_s)
            self._previous = time_s, altitude_ft, indicated_fpm
        return vvi_fpm if isnan(self._correction_fpm) else indicated_fpm + self._correction_fpm


class StateBuilder:
    """`default_engine_count` applies while X-Plane's own count is unknown."""

    def __init__(self, decoder: ChannelDecoder, default_engine_count: int) -> None:
        self.last_state = State()
        self._decoder = decoder
        self._values = decoder.values
        self._default_engine_count = default_engine_count
        self._last_arrival_s = nan
        self._moving_sample_count = 0
        self._vertical_speed = _VerticalSpeedFilter()
        self._track_origin = (-inf, nan, nan)  # time, latitude and longitude
        self._derived_track_deg = nan

    def build_state(self, now_s: float) -> State:
        """Return the State for the decoder's current values. Call it once for each arrival of DATA."""
        values = self._values
        time_s = self._get_time_s(now_s)
        altitude_ft = get_pressure_altitude_ft(values)
        temperature_c = get_temperature_c(values)
        qnh_hpa = values["qnh_hpa"]
        if isnan(qnh_hpa):
            qnh_hpa = estimate_qnh_hpa(altitude_ft, values["true_altitude_ft"], temperature_c)
        mach = values["mach"]
        if isnan(mach):
            mach = clamp(mach_from_ias(abs(values["ias_kt"]), compute_pressure_ratio(altitude_ft)), 0.0, 5.0)
        heading_deg = values["heading_deg"] % 360.0
        track_deg = self._get_track_deg(time_s)
        wind_kt, wind_from_deg = self._get_wind(heading_deg, track_deg)
        engine_count = self._decoder.count_engines() or self._default_engine_count
        fuel_flow_pph, fuel_lb = self._get_fuel(engine_count)
        # In the order of State's fields: keyword arguments would triple the cost of building it.
        fields = (
            time_s,
            values["lat_deg"],
            values["lon_deg"],
            altitude_ft,
            self._vertical_speed.estimate_fpm(time_s, altitude_ft, values["vvi_fpm"]),
            values["ias_kt"],
            mach,
            values["tas_kt"],
            values["ground_speed_kt"],
            heading_deg,
            track_deg,
            values["pitch_deg"],
            values["roll_deg"],
            values["roll_rate_dps"],
            values["pitch_rate_dps"],
            values["yaw_rate_dps"],
            wind_kt,
            wind_from_deg % 360.0,
            values["ref_weight_lb"] if values["ref_weight_lb"] > 10.0 else values["weight_lb"],
            fuel_lb,
            fuel_flow_pph,
            self._get_variation_deg(heading_deg),
            self._get_throttle(engine_count, now_s),
            clamp(values["elevator"], -1.0, 1.0),
            clamp(values["aileron"], -1.0, 1.0),
            clamp(values["rudder"], -1.0, 1.0),
            values["alpha_deg"],
            values["beta_deg"],
            values["load_factor_g"],
            self._average_engines(N1_CHANNELS, engine_count),
            temperature_c,
            values["true_altitude_ft"],
            qnh_hpa,
            clamp(values["flaps"], 0.0, 1.0),
            clamp(values["speedbrake"], 0.0, 1.0),
            values["elevator_position"],
            values["aileron_position"],
            values["rudder_position"],
        )
        self.last_state = state = State._make(fields)
        return state

    def _sum_channels(self, names: list[str]) -> float:
        total = 0.0
        for name in names:
            total += self._values[name]
        return total

    def _average_engines(self, names: list[str], engine_count: int) -> float:
        names = names[:engine_count]
        return self._sum_channels(names) / len(names)

    def _get_throttle(self, engine_count: int, now_s: float) -> float:
        """Use the quantity that sild would write: the engines' throttle by datarefs, the levers by DATA."""
        preferred, fallback = LEVER_CHANNELS, THROTTLE_CHANNELS
        if self._decoder.has_replies(now_s):
            preferred, fallback = fallback, preferred
        throttle = self._average_engines(preferred, engine_count)
        if isnan(throttle):
            throttle = self._average_engines(fallback, engine_count)
        return clamp(throttle, 0.0, 1.0)

    def _get_variation_deg(self, heading_deg: float) -> float:
        magnetic_deg = self._values["magnetic_11_deg"]
        if magnetic_deg == UNUSED:
            magnetic_deg = self._values["magnetic_12_deg"]
        return nan if magnetic_deg == UNUSED else wrap_180(heading_deg - magnetic_deg)

    def _get_time_s(self, now_s: float) -> float:
        values, last_state = self._values, self.last_state
        elapsed_s = now_s - self._last_arrival_s
        self._last_arrival_s = now_s
        is_first = isnan(last_state.time_s)
        if values["paused"] == 1.0 and not is_first:
            return last_state.time_s
        for name in ("flight_s", "running_s", "ref_flight_s"):
            if values[name] > 0.0:
                return values[name]
        if values["flight_s"] == 0.0 or is_first:
            return 0.0
        # With no clock at all, a pause shows only as a constant position at a high ground speed.
        movement_deg = abs(values["lat_deg"] - last_state.lat_deg) + abs(
            values["lon_deg"] - last_state.lon_deg
        )
        was_moving = self._moving_sample_count >= _MIN_MOVING_SAMPLE_COUNT
        if movement_deg > 0.0:
            self._moving_sample_count += 1
        elif was_moving and movement_deg == 0.0 and values["ground_speed_kt"] > 100.0:
            return last_state.time_s
        else:
            self._moving_sample_count = 0
        return last_state.time_s + elapsed_s

    def _get_track_deg(self, time_s: float) -> float:
        values = self._values
        path_deg = values["path_deg"] % 360.0
        if path_deg > 0.0:  # an exact 0 is more often an unfilled slot than due north
            return path_deg
        if hypot(values["east_mps"], values["north_mps"]) > 1.0:
            return degrees(atan2(values["east_mps"], values["north_mps"])) % 360.0
        origin_s, origin_lat_deg, origin_lon_deg = self._track_origin
        if abs(time_s - origin_s) >= _TRACK_INTERVAL_S:
            lat_deg, lon_deg = values["lat_deg"], values["lon_deg"]
            east_deg = wrap_180(lon_deg - origin_lon_deg) * cos(radians(lat_deg))
            north_deg = lat_deg - origin_lat_deg
            has_moved = 1e-4 < hypot(east_deg, north_deg) < 0.02 and time_s > origin_s
            self._derived_track_deg = degrees(atan2(east_deg, north_deg)) % 360.0 if has_moved else nan
            self._track_origin = time_s, lat_deg, lon_deg
        return path_deg if isnan(self._derived_track_deg) else self._derived_track_deg

    def _get_wind(self, heading_deg: float, track_deg: float) -> tuple[float, float]:
        """Return the speed in knots and the direction that it comes from."""
        values = self._values
        if values["ref_wind_kt"] > 0.0 and not isnan(values["ref_wind_from_deg"]):
            return values["ref_wind_kt"], values["ref_wind_from_deg"]
        if values["wind_kt"] > 0.0:
            return values["wind_kt"], values["wind_from_deg"]
        if values["wind_kt"] == 0.0 or values["ref_wind_kt"] == 0.0:
            return 0.0, 0.0
        # The wind triangle in level flight with no sideslip. In a bank, the nose points inside the turn.
        heading_deg -= values["pitch_deg"] * tan(radians(clamp(values["roll_deg"], -60.0, 60.0)))
        tas_kt, ground_speed_kt = values["tas_kt"], values["ground_speed_kt"]
        heading_rad, track_rad = radians(heading_deg), radians(track_deg)
        east_kt = tas_kt * sin(heading_rad) - ground_speed_kt * sin(track_rad)
        north_kt = tas_kt * cos(heading_rad) - ground_speed_kt * cos(track_rad)
        wind_kt = hypot(east_kt, north_kt)
        return (wind_kt, degrees(atan2(east_kt, north_kt))) if wind_kt <= 400.0 else (nan, nan)

    def _get_fuel(self, engine_count: int) -> tuple[float, float]:
        """Return the total fuel flow in lb/h and the fuel in lb."""
        flow_pph = self._sum_channels(DATAREF_FLOW_CHANNELS[:engine_count])
        fuel_lb = self._values["ref_fuel_lb"]
        if flow_pph > 0.0 and fuel_lb > 0.0:
            return flow_pph, fuel_lb
        data_flow_pph, data_fuel_lb = self._get_fuel_from_data(engine_count)
        return _select_source(flow_pph, data_flow_pph), _select_source(fuel_lb, data_fuel_lb)

    def _get_fuel_from_data(self, engine_count: int) -> tuple[float, float]:
        """Flow and tanks are in pounds for jets and gallons for others; the total is always in pounds."""
        values = self._values
        flow = self._sum_channels(FLOW_CHANNELS[:engine_count])
        fuel_lb = values["fuel_lb"]
        if not values[TANK_CHANNELS[0]] >= 0.0:
            return flow, fuel_lb
        tank_total = self._sum_channels([name for name in TANK_CHANNELS if values[name] > 0.0])
        if isnan(fuel_lb):
            return flow, tank_total
        if MIN_FUEL_LB_PER_GALLON * tank_total < fuel_lb < MAX_FUEL_LB_PER_GALLON * tank_total:
            return flow * fuel_lb / tank_total, fuel_lb
        return flow, fuel_lb
