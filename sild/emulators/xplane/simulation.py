"""The state of an emulated X-Plane, as datarefs and commands."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import isfinite, sqrt

from sild.emulators.base import Emulator
from sild.emulators.xplane import outputs
from sild.emulators.xplane.add_on import rename_accessors
from sild.emulators.xplane.controls import AUTOTHROTTLE, FLIGHT_DIRECTOR, HEADING_BUG, FlightControls
from sild.emulators.xplane.environment import Load, WeatherLayers
from sild.errors import SildError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import (
    SEA_LEVEL_SOUND_KT,
    SEA_LEVEL_TEMPERATURE_K,
    compute_pressure_ratio,
    ias_from_mach,
)
from sild.flight.axes import Axes
from sild.flight.condition import Condition
from sild.flight.units import M_PER_FT, MPS_PER_KT, clamp
from sild.flight.weather import CALM_WEATHER
from sild.sims.air_mass import EARTH_RADIUS_FT, AirMass
from sild.sims.link import Address

_MAX_SIM_SPEED = 200
_VVI_LAG_S = 0.5
_MIN_FUEL_FRACTION = 0.002
_HEADING_BUG_ALIAS = "cockpit/autopilot/heading_mag"
_JOYSTICK_AXES = {1: "elevator", 2: "aileron", 3: "rudder", 4: "throttle"}
_JOYSTICK_AXIS_COUNT = 49


class XPlaneSimulation(Emulator):
    """`getters`, `setters` and `commands` hold every name that it implements, in the form of `protocol`."""

    def __init__(
        self, aircraft: Aircraft, start: Condition, send: Address, fps: float, speed_up: int, version: int
    ) -> None:
        super().__init__(aircraft, start, send, fps, speed_up)
        self.version = version
        self.is_in_replay = self.has_crashed = False
        self.controls = FlightControls(self.autopilot, aircraft.engines, self.trimmed)
        self.load = Load(version)
        self._weather = WeatherLayers(version, start, self.air_mass)
        self._has_new_weather = self._has_new_load = False
        self._running_s = self._distance_m = self._vvi_fpm = 0.0
        self.getters = outputs.build_state_getters(version, aircraft.engines, lambda: self.state)
        for name, value in outputs.build_constant_datarefs(version, aircraft, self.engine_kind).items():
            self.getters[name] = partial(float, value)
        self.setters: dict[str, Callable[[float], None]] = {}
        self.commands: dict[str, Callable[[], None]] = {}
        self._register_simulation()
        self._register_controls()
        self._register_environment()
        self.getters, self.setters = rename_accessors(
            aircraft, self.getters, self.setters, self.controls, lambda: self.state
        )

    def _register_simulation(self) -> None:
        self.getters |= {
            "time/paused": lambda: float(self.paused),
            "time/is_in_replay": lambda: float(self.is_in_replay),
            "time/total_running_time_sec": lambda: self._running_s,
            "time/total_flight_time_sec": lambda: self.time_s,
            "time/sim_speed": lambda: float(self.speed_up),
            "time/sim_speed_actual": lambda: float(self.speed_up),
            "flightmodel2/misc/has_crashed": lambda: float(self.has_crashed),
        }
        self.setters["time/sim_speed"] = self._set_sim_speed
        self.commands["operation/pause_toggle"] = lambda: self.resume() if self.paused else self.pause()
        if self.version == 12:
            self.commands |= {"operation/pause_on": self.pause, "operation/pause_off": self.resume}

    def _register_controls(self) -> None:
        controls = self.controls
        for name in controls.datarefs:
            self.getters[name] = partial(controls.datarefs.__getitem__, name)
            self.setters[name] = partial(controls.datarefs.__setitem__, name)
        self.getters[_HEADING_BUG_ALIAS] = self.getters[HEADING_BUG]
        self.setters[_HEADING_BUG_ALIAS] = self.setters[HEADING_BUG]
        self.setters[FLIGHT_DIRECTOR] = controls.set_director_mode
        self.setters[AUTOTHROTTLE] = self._set_autothrottle_mode
        arrays = "cockpit2/engine/actuators/throttle_ratio", "flightmodel/engine/ENGN_thro"
        levers = [f"{array}[{index}]" for array in arrays for index in range(self.aircraft.engines)]
        for name in (*levers, "cockpit2/engine/actuators/throttle_ratio_all"):
            self.getters[name] = lambda: controls.lever
            self.setters[name] = self._set_lever
        for index in range(_JOYSTICK_AXIS_COUNT):
            self.getters[f"joystick/joy_mapped_axis_value[{index}]"] = partial(self._get_joystick_axis, index)
        self.getters["cockpit2/autopilot/servos_on"] = lambda: float(controls.has_servos_on())
        self.getters["cockpit2/autopilot/heading_mode"] = controls.get_lateral_mode
        self.getters["cockpit2/autopilot/altitude_mode"] = controls.get_vertical_mode
        self.commands |= {
            "autopilot/heading": controls.toggle_heading_mode,
            "autopilot/servos_on": lambda: controls.set_director_mode(2.0),
            "autopilot/servos_off_any": self._disconnect_servos,
            "autopilot/autothrottle_on": lambda: self._set_autothrottle_mode(1.0),
            "autopilot/autothrottle_off": lambda: self._set_autothrottle_mode(0.0),
        }

    def _register_environment(self) -> None:
        for name in self._weather.datarefs:
            self.getters[name] = partial(self._get_weather_dataref, name)
            self.setters[name] = partial(self._set_weather_dataref, name)
        for name in self.load.datarefs:
            self.getters[name] = partial(self._get_load_dataref, name)
            self.setters[name] = partial(self._set_load_dataref, name)
        if self.version == 12:
            capacities_kg = self.load.station_capacities_kg
            for index in range(len(capacities_kg)):
                self.getters[f"aircraft/weight/acf_m_station_max[{index}]"] = partial(
                    capacities_kg.__getitem__, index
                )

    def _set_sim_speed(self, speed: float) -> None:
        self.paused = speed < 1
        if not self.paused:
            self.speed_up = int(min(speed, _MAX_SIM_SPEED))

    def _set_lever(self, position: float) -> None:
        self.controls.lever = clamp(position, 0.0, 1.0)

    def _set_autothrottle_mode(self, mode: float) -> None:
        self.controls.set_autothrottle_mode(mode, self.state.ias_kt)

    def _disconnect_servos(self) -> None:
        self.controls.set_director_mode(min(self.controls.datarefs[FLIGHT_DIRECTOR], 1.0))

    def _get_joystick_axis(self, index: int) -> float:
        return (
            float(getattr(self.controls.hardware, _JOYSTICK_AXES[index])) if index in _JOYSTICK_AXES else 0.0
        )

    def _get_weather_dataref(self, name: str) -> float:
        return self._weather.datarefs[name]

    def _set_weather_dataref(self, name: str, value: float) -> None:
        self._weather.datarefs[name] = value
        self._has_new_weather = True

    def _refresh_load(self) -> None:
        if not self._has_new_load:
            payload_lb = outputs.compute_payload_lb(self.state, self.aircraft)
            self.load.update_weights(outputs.compute_tanks_lb(self.state), payload_lb)

    def _get_load_dataref(self, name: str) -> float:
        self._refresh_load()
        return self.load.datarefs[name]

    def _set_load_dataref(self, name: str, weight_kg: float) -> None:
        self._refresh_load()
        self.load.write_dataref(name, weight_kg)
        self._has_new_load = True

    def set_air_mass(self, air_mass: AirMass) -> None:
        super().set_air_mass(air_mass)
        self._weather.set_air_mass(air_mass)

    def reposition(self, start: Condition | None = None) -> None:
        super().reposition(start)
        self.controls.start_flight(self.trimmed)
        self._vvi_fpm = 0.0
        self.has_crashed = self._has_new_load = False

    def reset(self) -> None:
        super().reset()
        self._weather = WeatherLayers(self.version, self.start, self.air_mass)

    def reload(self) -> None:
        """Clear the overrides. The clock and position continue, as in X-Plane."""
        self.controls.clear_overrides()

    def toggle_replay(self) -> None:
        self.is_in_replay = not self.is_in_replay

    def _disconnect_system(self, system: str) -> None:
        if system == "autopilot":  # each press goes down one step: servos, then flight director
            self.controls.set_director_mode(max(self.controls.datarefs[FLIGHT_DIRECTOR] - 1.0, 0.0))
        else:  # only version 12 has a disarmed mode
            self._set_autothrottle_mode(-1.0 if self.version == 12 else 0.0)

    def get_held_axes(self) -> Axes:
        return self.controls.get_held_axes()

    def _start_flight(
        self, lat_deg: float, lon_deg: float, elevation_m: float, heading_deg: float, tas_mps: float
    ) -> None:
        if not (
            0 < elevation_m < 20_000 and 0 < tas_mps < 400 and isfinite(heading_deg) and abs(lon_deg) <= 180
        ):
            return
        self._apply_environment()
        true_altitude_ft = elevation_m / M_PER_FT
        geopotential_ft = true_altitude_ft * EARTH_RADIUS_FT / (EARTH_RADIUS_FT + true_altitude_ft)
        altitude_ft, air_mass = self.air_mass.find_pressure_altitude(
            self.start.weather or CALM_WEATHER, lat_deg, lon_deg, geopotential_ft, 0.0
        )
        temperature_ratio = air_mass.compute_temperature_k(altitude_ft) / SEA_LEVEL_TEMPERATURE_K
        mach = tas_mps / MPS_PER_KT / (SEA_LEVEL_SOUND_KT * sqrt(temperature_ratio))
        # Rounding keeps a request for a limit, such as the ceiling, from exceeding it by a rounding error.
        weight_lb = round(self.state.weight_lb, 1)
        start = Condition(
            altitude_ft=round(altitude_ft, 6),
            weight_lb=weight_lb,
            ias_kt=round(ias_from_mach(mach, compute_pressure_ratio(altitude_ft)), 6),
            heading_deg=heading_deg % 360,
            seed=self.start.seed,
            lat_deg=lat_deg,
            lon_deg=lon_deg,
            weather=self.start.weather,
            fuel_lb=min(self.state.fuel_lb, weight_lb - self.aircraft.limits.empty_weight_lb),
        )
        with suppress(SildError):  # it cannot be trimmed there, so the old flight continues
            self.reposition(self._weather.apply_wind(start))
            self.time_s = 0.0

    def _apply_environment(self) -> None:
        if self._has_new_weather:
            # The base method: ours would rewrite the layers while a client is partway through them.
            super().set_air_mass(self._weather.get_air_mass(self.state.altitude_ft))
            weather = self._weather.apply_wind(replace(self.condition, altitude_ft=self.state.altitude_ft))
            self.sim.set_wind(weather.wind_from_deg, weather.wind_kt)
            if weather.turbulence != self.condition.turbulence:
                self.sim.set_turbulence(weather.turbulence)
            self.condition = replace(weather, altitude_ft=self.condition.altitude_ft)
        if self._has_new_load:
            from sild.sims.model import PAYLOAD_PROPERTY  # JSBSim is slow to import

            limits = self.aircraft.limits
            fuel_lb, payload_lb = self.load.get_weights_lb()
            # Empty tanks would stop the engines permanently, perhaps partway through a client's writes.
            fuel_lb = clamp(fuel_lb, _MIN_FUEL_FRACTION * limits.max_fuel_lb, limits.max_fuel_lb)
            payload_lb = min(payload_lb, limits.max_weight_lb)
            self.sim.refuel(fuel_lb)
            self.sim.fdm[PAYLOAD_PROPERTY] = payload_lb
            weight_lb = limits.empty_weight_lb + fuel_lb + payload_lb
            self.state = self.state._replace(fuel_lb=fuel_lb, weight_lb=weight_lb)
        self._has_new_weather = self._has_new_load = False

    def _advance_simulation(self) -> None:
        self._apply_environment()
        frame_s = 1.0 / self.fps
        dt_s = 0.0 if self.paused or self.has_crashed else self.speed_up * frame_s
        hardware = self.read_pilot_inputs()
        self.controls.step(self.state, hardware, self.pilot.positions["throttle"], frame_s, dt_s)
        if self.has_crashed:
            self.wall_time_s += frame_s
        else:
            self.advance_flight(self.controls.applied)
            self.has_crashed = not self.state.true_altitude_ft > 20.0
        self._running_s += dt_s
        self._distance_m += self.state.ground_speed_kt * MPS_PER_KT * dt_s
        self._vvi_fpm += (self.state.vertical_speed_fpm - self._vvi_fpm) * dt_s / (_VVI_LAG_S + dt_s)
