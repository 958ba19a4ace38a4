"""The emulator's writable datarefs for weather and load, and their effect on the flight."""

from dataclasses import replace

from sild.emulators.xplane.outputs import INHG_PER_HPA
from sild.flight.atmosphere import ZERO_CELSIUS_K
from sild.flight.condition import Condition, Turbulence
from sild.flight.units import KG_PER_LB, M_PER_FT, MPS_PER_KT, clamp
from sild.sims.air_mass import STANDARD_AIR_MASS, AirMass

_TURBULENCE_RATIOS: dict[Turbulence, float] = {"none": 0.0, "light": 0.2, "moderate": 0.5, "severe": 0.9}
_TANKS = [f"flightmodel/weight/m_fuel[{index}]" for index in range(9)]
_STATIONS = [f"flightmodel/weight/m_stations[{index}]" for index in range(9)]
_TOTAL_PAYLOAD = "flightmodel/weight/m_fixed"


def _compute_temperature_c(air_mass: AirMass, altitude_m: float) -> float:
    return air_mass.compute_temperature_k(altitude_m / M_PER_FT) - ZERO_CELSIUS_K


class WeatherLayers:
    """Three layers on version 11, and thirteen on 12. The layer nearest to the aircraft applies."""

    def __init__(self, version: int, start: Condition, air_mass: AirMass) -> None:
        self._version = version
        if version == 11:
            self._prefix, self._layer_count = "weather/", 3
            self._wind_name, self._wind_per_kt = "wind_speed_kt", 1.0
            self._pressure_name, self._pressure_per_hpa = "barometer_sealevel_inhg", INHG_PER_HPA
            self._max_turbulence = 10.0
        else:
            self._prefix, self._layer_count = "weather/region/", 13
            self._wind_name, self._wind_per_kt = "wind_speed_msc", MPS_PER_KT
            self._pressure_name, self._pressure_per_hpa = "sealevel_pressure_pas", 100.0
            self._max_turbulence = 1.0
        self.datarefs: dict[str, float] = {}
        for layer in range(self._layer_count):
            self._set_value(f"wind_altitude_msl_m[{layer}]", 16_000.0 * layer / self._layer_count)
            self._set_value(f"{self._wind_name}[{layer}]", start.wind_kt * self._wind_per_kt)
            self._set_value(f"wind_direction_degt[{layer}]", start.wind_from_deg)
            self._set_value(
                f"turbulence[{layer}]", _TURBULENCE_RATIOS[start.turbulence] * self._max_turbulence
            )
        self.set_air_mass(air_mass)

    def _get_value(self, name: str) -> float:
        return self.datarefs[self._prefix + name]

    def _set_value(self, name: str, value: float) -> None:
        self.datarefs[self._prefix + name] = value

    def _find_nearest_layer(self, altitudes_name: str, altitude_ft: float) -> int:
        return min(
            range(self._layer_count),
            key=lambda layer: abs(self._get_value(f"{altitudes_name}[{layer}]") - altitude_ft * M_PER_FT),
        )

    def set_air_mass(self, air_mass: AirMass) -> None:
        """Set the pressure and temperature datarefs."""
        self._set_value(self._pressure_name, air_mass.qnh_hpa * self._pressure_per_hpa)
        if self._version == 11:
            self._set_value("temperature_sealevel_c", _compute_temperature_c(air_mass, 0.0))
            return
        for layer in range(self._layer_count):
            altitude_m = 16_000.0 * layer / self._layer_count
            self._set_value(f"temperature_altitude_msl_m[{layer}]", altitude_m)
            self._set_value(
                f"temperatures_aloft_deg_c[{layer}]", _compute_temperature_c(air_mass, altitude_m)
            )

    def get_air_mass(self, altitude_ft: float) -> AirMass:
        """Return the air mass that the datarefs describe at `altitude_ft`, rounded past float32 error."""
        if self._version == 11:
            altitude_m, temperature_c = 0.0, self._get_value("temperature_sealevel_c")
        else:
            layer = self._find_nearest_layer("temperature_altitude_msl_m", altitude_ft)
            altitude_m = self._get_value(f"temperature_altitude_msl_m[{layer}]")
            temperature_c = self._get_value(f"temperatures_aloft_deg_c[{layer}]")
        deviation_c = temperature_c - _compute_temperature_c(STANDARD_AIR_MASS, altitude_m)
        qnh_hpa = self._get_value(self._pressure_name) / self._pressure_per_hpa
        return AirMass(round(clamp(deviation_c, -50.0, 50.0), 2), round(clamp(qnh_hpa, 870.0, 1085.0), 2))

    def apply_wind(self, condition: Condition) -> Condition:
        """Return `condition` with the wind and turbulence of its altitude."""
        layer = self._find_nearest_layer("wind_altitude_msl_m", condition.altitude_ft)
        ratio = self._get_value(f"turbulence[{layer}]") / self._max_turbulence
        return replace(
            condition,
            wind_kt=clamp(self._get_value(f"{self._wind_name}[{layer}]") / self._wind_per_kt, 0.0, 300.0),
            wind_from_deg=self._get_value(f"wind_direction_degt[{layer}]") % 360.0,
            turbulence=min(_TURBULENCE_RATIOS, key=lambda level: abs(_TURBULENCE_RATIOS[level] - ratio)),
        )


class Load:
    """Fuel by tank and payload, in kilograms. On version 12, a station with no capacity ignores writes."""

    def __init__(self, version: int) -> None:
        self.station_capacities_kg = [0.0] * len(_STATIONS)
        self.datarefs = dict.fromkeys([*_TANKS, _TOTAL_PAYLOAD], 0.0)
        if version == 12:
            self.station_capacities_kg[:5] = 2000.0, 8000.0, 8000.0, 3000.0, 4000.0
            self.datarefs |= dict.fromkeys(_STATIONS, 0.0)

    def _distribute_weight(self, names: list[str], total_kg: float, default_proportions: list[float]) -> None:
        """Keep the current proportions, which a client may have chosen."""
        proportions = [self.datarefs[name] for name in names]
        if not sum(proportions) > 0:
            proportions = default_proportions + [0.0] * (len(names) - len(default_proportions))
        for name, proportion in zip(names, proportions, strict=True):
            self.datarefs[name] = total_kg * proportion / (sum(proportions) or 1.0)

    def update_weights(self, tanks_lb: list[float], payload_lb: float) -> None:
        """Set the datarefs to the flight's current totals."""
        self._distribute_weight(_TANKS, sum(tanks_lb) * KG_PER_LB, tanks_lb)
        self.write_dataref(_TOTAL_PAYLOAD, payload_lb * KG_PER_LB)

    def write_dataref(self, name: str, weight_kg: float) -> None:
        """Write one of `datarefs`, keeping the total payload equal to the sum of the stations."""
        if name in _STATIONS and not self.station_capacities_kg[_STATIONS.index(name)]:
            return
        self.datarefs[name] = weight_kg
        if name in _STATIONS:
            self.datarefs[_TOTAL_PAYLOAD] = sum(self.datarefs[station] for station in _STATIONS)
        elif name == _TOTAL_PAYLOAD and any(self.station_capacities_kg):
            self._distribute_weight(_STATIONS, weight_kg, self.station_capacities_kg)

    def get_weights_lb(self) -> tuple[float, float]:
        """Return the total fuel and payload."""
        fuel_kg = sum(self.datarefs[tank] for tank in _TANKS)
        return max(fuel_kg, 0.0) / KG_PER_LB, max(self.datarefs[_TOTAL_PAYLOAD], 0.0) / KG_PER_LB
