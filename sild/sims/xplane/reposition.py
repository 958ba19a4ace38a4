"""The datagrams that start a new X-Plane flight in a given condition, on a standard day."""

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import (
    STANDARD_PRESSURE_HPA,
    ZERO_CELSIUS_K,
    compute_standard_tas_kt,
    compute_standard_temperature_k,
)
from sild.flight.condition import Condition
from sild.flight.units import HPA_PER_INHG, KG_PER_LB, M_PER_FT, MPS_PER_KT
from sild.sims.air_mass import EARTH_RADIUS_FT
from sild.sims.xplane import protocol
from sild.sims.xplane.channel_decoder import ChannelDecoder
from sild.sims.xplane.channels import STATION_CHANNELS, TANK_CHANNELS, TANKS_GROUP

_TURBULENCE_RATIOS = {"none": 0.0, "light": 0.2, "moderate": 0.5, "severe": 0.9}
_TANK_COUNT = 9
_TROPOPAUSE_M = 11_000.0
_DEFAULT_FUEL_FRACTION = 0.8  # of the capacity
_STAGE_TIMES_S = (0.0, 0.3, 1.0, 2.0)


def _encode_position(start: Condition) -> bytes:
    speed_mps = compute_standard_tas_kt(start.ias_kt, start.altitude_ft) * MPS_PER_KT
    true_altitude_ft = start.altitude_ft * EARTH_RADIUS_FT / (EARTH_RADIUS_FT - start.altitude_ft)
    return protocol.encode_start(
        start.lat_deg, start.lon_deg, true_altitude_ft * M_PER_FT, start.heading_deg, speed_mps
    )


def _encode_weights(weights_lb: dict[str, float]) -> list[bytes]:
    return [
        protocol.encode_write(f"flightmodel/weight/{name}", weight_lb * KG_PER_LB)
        for name, weight_lb in weights_lb.items()
    ]


def _distribute_weight(array_name: str, total_lb: float, proportions: list[float]) -> dict[str, float]:
    return {
        f"{array_name}[{index}]": total_lb * proportion / sum(proportions)
        for index, proportion in enumerate(proportions)
    }


def _compute_standard_temperature_c(altitude_m: float) -> float:
    return compute_standard_temperature_k(altitude_m / M_PER_FT) - ZERO_CELSIUS_K


def _encode_weather_11(start: Condition) -> list[bytes]:
    settings = {
        "use_real_weather_bool": 0.0,
        "barometer_sealevel_inhg": STANDARD_PRESSURE_HPA / HPA_PER_INHG,
        "temperature_sealevel_c": _compute_standard_temperature_c(0.0),
        "temperature_tropo_c": _compute_standard_temperature_c(_TROPOPAUSE_M),
        "tropo_alt_mtr": _TROPOPAUSE_M,
    }
    for layer, altitude_m in enumerate((5000.0, 10_000.0, 15_000.0)):
        settings[f"wind_altitude_msl_m[{layer}]"] = altitude_m
        settings[f"wind_direction_degt[{layer}]"] = start.wind_from_deg
        settings[f"wind_speed_kt[{layer}]"] = start.wind_kt
        settings[f"turbulence[{layer}]"] = 10.0 * _TURBULENCE_RATIOS[start.turbulence]
    return [protocol.encode_write(f"weather/{name}", value) for name, value in settings.items()]


def _encode_weather_12(start: Condition) -> list[bytes]:
    settings = {
        "change_mode": 3.0,  # static
        "variability_pct": 0.0,
        "update_immediately": 1.0,
        "sealevel_pressure_pas": 100.0 * STANDARD_PRESSURE_HPA,
        "sealevel_temperature_c": _compute_standard_temperature_c(0.0),
        "tropo_temp_c": _compute_standard_temperature_c(_TROPOPAUSE_M),
        "tropo_alt_m": _TROPOPAUSE_M,
    }
    for layer in range(13):
        altitude_m = _TROPOPAUSE_M * layer / 8  # one layer is at the tropopause, so interpolation is exact
        settings[f"wind_altitude_msl_m[{layer}]"] = altitude_m
        settings[f"wind_direction_degt[{layer}]"] = start.wind_from_deg
        settings[f"wind_speed_msc[{layer}]"] = start.wind_kt * MPS_PER_KT
        settings[f"turbulence[{layer}]"] = _TURBULENCE_RATIOS[start.turbulence]
        settings[f"temperature_altitude_msl_m[{layer}]"] = altitude_m
        settings[f"temperatures_aloft_deg_c[{layer}]"] = _compute_standard_temperature_c(altitude_m)
    return [protocol.encode_write(f"weather/region/{name}", value) for name, value in settings.items()]


class RepositionSequence:
    """Weather and load are written before the move, so that the flight starts with them, and again after.

    A new flight may reset them, and a datagram may be lost.
    """

    def __init__(self, start: Condition, aircraft: Aircraft, decoder: ChannelDecoder, now_s: float) -> None:
        self._start = start
        self._aircraft = aircraft
        self._values = decoder.values
        self._weather = _encode_weather_11(start) if decoder.version == 11 else _encode_weather_12(start)
        self._start_s = now_s
        self._stage = 0

    def pop_due_datagrams(self, now_s: float) -> list[bytes]:
        """Return the datagrams of the next stage, if it is due."""
        if self._stage == len(_STAGE_TIMES_S) or now_s - self._start_s < _STAGE_TIMES_S[self._stage]:
            return []
        self._stage += 1
        start, values, limits = self._start, self._values, self._aircraft.limits
        empty_lb = values["empty_lb"] if values["empty_lb"] > 0 else limits.empty_weight_lb
        load_lb = max(start.weight_lb - empty_lb, 0.0)
        fuel_lb = min(start.fuel_lb or _DEFAULT_FUEL_FRACTION * limits.max_fuel_lb, load_lb)
        if self._stage == 1:
            return [protocol.encode_group_selection([TANKS_GROUP]), *self._weather]
        load = self._encode_fuel(fuel_lb) + self._encode_payload(load_lb - fuel_lb)
        if self._stage == 2:
            return [*load, _encode_position(start)]
        if self._stage == 3:
            return load + self._weather
        # Payload compensates for any fuel that did not fit.
        loaded_fuel_lb = values["fuel_lb"] if values["fuel_lb"] < fuel_lb else fuel_lb
        return self._encode_payload(load_lb - loaded_fuel_lb)

    def _get_proportions(self, names: list[str]) -> list[float]:
        return [self._values[name] if self._values[name] > 0 else 0.0 for name in names]

    def _encode_fuel(self, fuel_lb: float) -> list[bytes]:
        """Keep the current distribution over the tanks, since their capacities are not known."""
        proportions = self._get_proportions(TANK_CHANNELS)
        if not any(proportions):
            proportions = [1.0] * self._aircraft.engines
        proportions += [0.0] * (_TANK_COUNT - len(proportions))
        return _encode_weights(_distribute_weight("m_fuel", fuel_lb, proportions))

    def _encode_payload(self, payload_lb: float) -> list[bytes]:
        """Load the stations by capacity. Version 11, and some aircraft on 12, have no stations."""
        capacities_kg = self._get_proportions(STATION_CHANNELS)
        if not any(capacities_kg):
            return _encode_weights({"m_fixed": payload_lb})
        return _encode_weights(_distribute_weight("m_stations", payload_lb, capacities_kg))
