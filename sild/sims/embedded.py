"""JSBSim in this process, stepped by the caller."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, degrees, isfinite, isnan

import jsbsim

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import ZERO_CELSIUS_K, compute_pressure_ratio, compute_standard_temperature_k
from sild.flight.condition import Condition, Turbulence
from sild.flight.state import Commands, State, new_tuple
from sild.flight.units import FPS_PER_KT
from sild.flight.weather import CALM_WEATHER, compute_wind_components_kt, compute_wind_direction_and_speed
from sild.sims.air_mass import EARTH_RADIUS_FT, STANDARD_AIR_MASS, AirMass
from sild.sims.air_tracker import AirTracker, Motion
from sild.sims.model import fill_tanks, load_model, set_gross_weight
from sild.sims.properties import BoundProperties, Setter
from sild.sims.settled_trim import has_propeller, run_with_fixed_airframe
from sild.sims.trim import trim_level_flight
from sild.sims.turbulence import GUST_RMS_FPS, generate_gusts_fps

_DEG_PER_RAD = degrees(1.0)
_KT_PER_FPS = 1.0 / FPS_PER_KT
_RANKINE_PER_KELVIN = 1.8
_STANDARD_PRESSURE_PSF = 2116.228  # JSBSim's value
_AIR_GAS_CONSTANT = 1716.557  # ft·lbf/(slug·°R)


class EmbeddedSim:
    """One flight, from a trimmed start. JSBSim keeps state across a reset, so create one for each flight.

    The uniform wind of `start` and the ISA deviation of `air_mass` are added to `start.weather`.
    """

    max_step_s = 0.02

    def __init__(
        self,
        aircraft: Aircraft,
        start: Condition,
        tick_hz: float = 50.0,
        air_mass: AirMass = STANDARD_AIR_MASS,
    ) -> None:
        aircraft.check(start)
        if not 1 <= tick_hz <= 1000:
            raise InputError(f"tick rate {tick_hz:g} Hz must be from 1 to 1000")
        if not (abs(start.lat_deg) <= 90 and isfinite(start.lon_deg) and isfinite(start.heading_deg)):
            raise InputError(
                f"start position {start.lat_deg:g}, {start.lon_deg:g} or heading {start.heading_deg:g} is "
                "invalid; give finite degrees, with a latitude from -90 to 90"
            )
        self._aircraft = aircraft
        self._seed = start.seed
        self._tick_hz = tick_hz
        self._tick_count = 0
        self._steps_per_tick = ceil(1.0 / (tick_hz * self.max_step_s) - 1e-9)
        self.fdm = self._load_model(1.0 / (tick_hz * self._steps_per_tick))
        self._properties = BoundProperties(self.fdm, aircraft.engines)
        set_gross_weight(self.fdm, aircraft, start.weight_lb, start.fuel_lb)
        self._weather = start.weather or CALM_WEATHER
        self._air: AirTracker | None = None  # None in the standard atmosphere with a uniform wind
        self.air_mass = air_mass
        self.set_wind(start.wind_from_deg, start.wind_kt)
        if self._weather != CALM_WEATHER or air_mass != STANDARD_AIR_MASS:
            air_mass = air_mass.add_weather(
                self._weather, start.lat_deg, start.lon_deg, start.altitude_ft, 0.0
            )
            height_ft = air_mass.compute_true_altitude_ft(start.altitude_ft)
            self._apply_air(self._start_tracking(Motion(start.lat_deg, start.lon_deg, height_ft)), height_ft)
            wind_from_deg, wind_kt = self._get_wind()
            start = replace(start, wind_from_deg=wind_from_deg, wind_kt=wind_kt)
        self._controls = trim_level_flight(self.fdm, aircraft, start, air_mass), 0.0, 0.0, 0.0
        self._gusts: Iterator[tuple[float, float, float]] | None = None
        self.set_turbulence(start.turbulence)

    def _load_model(self, step_s: float) -> jsbsim.FGFDMExec:
        return load_model(self._aircraft, step_s)

    def read(self) -> State:
        """Return the current state without advancing."""
        properties = self._properties
        true_altitude_ft = properties.get_true_altitude_ft()
        geopotential_ratio = EARTH_RADIUS_FT / (EARTH_RADIUS_FT + true_altitude_ft)
        altitude_ft = true_altitude_ft * geopotential_ratio
        vertical_speed_fpm = properties.get_climb_fps() * geopotential_ratio * geopotential_ratio * 60.0
        wind_from_deg, wind_kt = self.uniform_wind
        if self._air is not None:
            altitude_ft = self._air.compute_pressure_altitude_ft(altitude_ft)
            vertical_speed_fpm = self._air.compute_vertical_speed_fps(vertical_speed_fpm / 60.0) * 60.0
            wind_from_deg, wind_kt = self._get_wind()
        fuel_lb = properties.get_fuel_lb()
        fuel_flow_pps = total_n1_pct = 0.0
        for get_fuel_flow_pps, get_n1_pct in properties.engine_getters:
            fuel_flow_pps += get_fuel_flow_pps()
            total_n1_pct += get_n1_pct()
        # In the order of State's fields. Python builds a tuple of over 30 items through a list, hence two.
        motion = (
            self._tick_count / self._tick_hz,
            properties.get_lat_deg(),
            properties.get_lon_deg(),
            altitude_ft,
            vertical_speed_fpm,
            properties.get_ias_kt(),
            properties.get_mach(),
            properties.get_tas_kt(),
            properties.get_ground_speed_fps() * _KT_PER_FPS,
            properties.get_heading_deg() % 360.0,
            properties.get_track_rad() * _DEG_PER_RAD % 360.0,
            properties.get_pitch_deg(),
            properties.get_roll_deg(),
            properties.get_roll_rate_rps() * _DEG_PER_RAD,
            properties.get_pitch_rate_rps() * _DEG_PER_RAD,
            properties.get_yaw_rate_rps() * _DEG_PER_RAD,
            wind_kt,
            wind_from_deg,
            properties.get_weight_lb(),
            fuel_lb,
            fuel_flow_pps * 3600.0 if fuel_lb > 0.0 else 0.0,  # a starved engine still reports its last flow
            0.0,  # variation_deg
        )
        sensors = (
            properties.get_alpha_deg(),
            properties.get_beta_deg(),
            properties.get_load_factor_g(),
            total_n1_pct / properties.engine_count,
            properties.get_temperature_rankine() / _RANKINE_PER_KELVIN - ZERO_CELSIUS_K,
            true_altitude_ft,
            self.air_mass.qnh_hpa,
            properties.get_flaps(),
            properties.get_speedbrake(),
            -properties.get_elevator_position(),
            properties.get_aileron_position(),
            -properties.get_rudder_position(),
        )
        return new_tuple(State, motion + self._controls + sensors)

    def advance(self, commands: Commands, ticks: int = 1) -> State:
        """Hold `commands` for `ticks` ticks, and return the new state."""
        properties = self._properties
        throttle, elevator, aileron, rudder, _, speedbrake = commands
        self._controls = throttle, elevator, aileron, rudder
        for set_throttle in properties.throttle_setters:
            set_throttle(throttle)
        properties.set_elevator(-elevator)  # JSBSim's positive is nose down, and yaw left
        properties.set_aileron(aileron)
        properties.set_rudder(-rudder)
        if not isnan(speedbrake):
            properties.set_speedbrake(speedbrake)
        gusts, air = self._gusts, self._air
        for _ in range(ticks * self._steps_per_tick):
            if gusts is not None:
                set_north_gust, set_east_gust, set_down_gust = properties.gust_setters
                north_fps, east_fps, down_fps = next(gusts)
                set_north_gust(north_fps)
                set_east_gust(east_fps)
                set_down_gust(down_fps)
            if air is not None:
                air.advance_step(self._read_motion)
                self._apply_air(air, self._read_height_ft())
            self.fdm.run()
        self._tick_count += ticks
        return self.read()

    step = advance

    def _read_height_ft(self) -> float:
        """Return the geopotential altitude."""
        true_altitude_ft = self._properties.get_true_altitude_ft()
        return true_altitude_ft * EARTH_RADIUS_FT / (EARTH_RADIUS_FT + true_altitude_ft)

    def _read_motion(self) -> Motion:
        north_fps, east_fps = self.fdm["velocities/v-north-fps"], self.fdm["velocities/v-east-fps"]
        position = self._properties.get_lat_deg(), self._properties.get_lon_deg(), self._read_height_ft()
        return Motion(*position, north_fps, east_fps, self._properties.get_climb_fps())

    def _start_tracking(self, motion: Motion) -> AirTracker:
        """JSBSim's own `delta-T` would also move the sea-level references of `theta` and `delta`."""
        manager = self.fdm.get_property_manager()
        self._air_setters: list[Setter] = []
        for name in ("temperature", "pressure", "density"):
            node = manager.get_node(f"atmosphere/override/{name}", True)
            assert node is not None, name
            self._air_setters.append(node.set_double_value)
        time_s = self._tick_count / self._tick_hz
        self._air = AirTracker(self._weather, self.air_mass, self.fdm.get_delta_t(), time_s, motion)
        return self._air

    def _apply_air(self, air: AirTracker, height_ft: float) -> None:
        altitude_ft = air.compute_pressure_altitude_ft(height_ft)
        temperature_rankine = (
            compute_standard_temperature_k(altitude_ft) + air.isa_deviation_c
        ) * _RANKINE_PER_KELVIN
        pressure_psf = _STANDARD_PRESSURE_PSF * compute_pressure_ratio(altitude_ft)
        set_temperature, set_pressure, set_density = self._air_setters
        set_temperature(temperature_rankine)
        set_pressure(pressure_psf)
        set_density(pressure_psf / (_AIR_GAS_CONSTANT * temperature_rankine))
        self._properties.set_wind_north_fps((self._uniform_north_kt + air.wind_north_kt) * FPS_PER_KT)
        self._properties.set_wind_east_fps((self._uniform_east_kt + air.wind_east_kt) * FPS_PER_KT)

    def _get_wind(self) -> tuple[float, float]:
        """Return the direction and speed of the uniform wind plus the weather's."""
        air = self._air
        if air is None or not (air.wind_north_kt or air.wind_east_kt):
            return self.uniform_wind
        north_kt, east_kt = (
            self._uniform_north_kt + air.wind_north_kt,
            self._uniform_east_kt + air.wind_east_kt,
        )
        return compute_wind_direction_and_speed(north_kt, east_kt)

    def get_expansion(self) -> float:
        """Return the feet of true altitude in one foot of pressure altitude at the aircraft."""
        return self._air.expansion if self._air else 1.0

    def set_air_mass(self, air_mass: AirMass) -> None:
        """Change the temperature and pressure at once. True altitude is kept, so pressure altitude jumps."""
        if air_mass != self.air_mass:
            self.air_mass = air_mass
            motion = self._read_motion()
            self._apply_air(self._start_tracking(motion), motion.height_ft)

    def set_wind(self, from_deg: float, speed_kt: float) -> None:
        """Change the uniform wind at once, so that the airspeed jumps with it."""
        if not (isfinite(from_deg) and 0 <= speed_kt <= 300):
            raise InputError(f"wind {from_deg:g}/{speed_kt:g} must be a direction and a speed of 0 to 300 kt")
        self.uniform_wind = from_deg % 360.0, float(speed_kt)
        self._uniform_north_kt, self._uniform_east_kt = compute_wind_components_kt(from_deg, speed_kt)
        self._properties.set_wind_north_fps(self._uniform_north_kt * FPS_PER_KT)
        self._properties.set_wind_east_fps(self._uniform_east_kt * FPS_PER_KT)

    def set_turbulence(self, level: Turbulence) -> None:
        """Restart the seeded gusts at `level`."""
        if level not in GUST_RMS_FPS:
            raise InputError(f"turbulence {level!r} is unknown: use {', '.join(GUST_RMS_FPS)}")
        for set_gust in self._properties.gust_setters:
            set_gust(0.0)
        self._gusts = None
        if rms_fps := GUST_RMS_FPS[level]:
            tas_fps = self.fdm["velocities/vt-fps"]
            self._gusts = generate_gusts_fps(rms_fps, tas_fps, self.fdm.get_delta_t(), self._seed)

    def refuel(self, fuel_lb: float) -> None:
        """Set the total fuel to `fuel_lb`, and restart starved engines."""
        max_fuel_lb = self._aircraft.limits.max_fuel_lb
        if not 0 <= fuel_lb <= max_fuel_lb:
            raise InputError(f"fuel {fuel_lb:,.0f} lb does not fit; load from 0 to {max_fuel_lb:,.0f} lb")
        fill_tanks(self.fdm, fuel_lb)
        running_flags = [f"propulsion/engine[{index}]/set-running" for index in range(self._aircraft.engines)]
        if has_propeller(self.fdm) and all(self.fdm[name] for name in running_flags):
            run_with_fixed_airframe(self.fdm, 1)  # a step of zero length would return a turboprop to idle
            return
        self.fdm.suspend_integration()
        self.fdm.run()  # clears the engines' starved flags
        for name in running_flags:
            self.fdm[name] = 1.0
        self.fdm.run()
        self.fdm.resume_integration()


def steady_fuel_flow_pph(aircraft: Aircraft, start: Condition) -> float:
    """Return all engines' fuel flow in trimmed level flight."""
    return EmbeddedSim(aircraft, start).read().fuel_flow_pph
