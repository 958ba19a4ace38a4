"""Single integration steps of a point mass along a track, by the balance of energy."""

from math import copysign, cos, radians, sin, sqrt, tan
from typing import NamedTuple

from sild.flight.aircraft import Limits
from sild.flight.atmosphere import (
    SEA_LEVEL_SOUND_KT,
    SEA_LEVEL_TEMPERATURE_K,
    ZERO_CELSIUS_K,
    compute_standard_temperature_k,
)
from sild.flight.kinematics import FT_PER_KT_SQUARED
from sild.flight.units import FPS_PER_KT, M_PER_FT, M_PER_NM
from sild.flight.weather import Weather, WeatherSample
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.performance.planning.track import Track
from sild.performance.planning.trajectory import Thrust, TrajectoryPoint, interpolate_points

FLOW_WEIGHT_EXPONENT = 0.8  # cruise flow is about proportional to this power of the weight
MIN_GROUND_SPEED_KT = 1.0
_EARTH_RADIUS_FT = 20.9e6
_EQUATOR_SPEED_KT = 903.0
_POLAR_GRAVITY_EXCESS = 0.0053
_MIN_PATH_RATIO = 0.4
_MIN_CLIMB_GRADIENT = 0.002  # 90 ft/min at 450 kt; with less, the aircraft levels off
_MIN_DESCENT_GRADIENT = 0.005
_TYPICAL_FT_PER_NM = 330.0
_MIN_DURATION_S = 0.1


def compute_tas_kt(mach: float, altitude_ft: float, isa_deviation_c: float) -> float:
    """Return the true airspeed."""
    temperature_k = compute_standard_temperature_k(altitude_ft) + isa_deviation_c
    return mach * SEA_LEVEL_SOUND_KT * sqrt(temperature_k / SEA_LEVEL_TEMPERATURE_K)


def compute_energy_height_ft(point: TrajectoryPoint) -> float:
    """Return the altitude plus the height equivalent to the airspeed."""
    tas_kt = compute_tas_kt(point.mach, point.altitude_ft, point.isa_deviation_c)
    return point.altitude_ft + FT_PER_KT_SQUARED * tas_kt * tas_kt / 2


def compute_track_speed_kt(
    tas_kt: float, tailwind_kt: float, crosswind_kt: float, altitude_ft: float
) -> float:
    """Return the rate of along-track distance, which is measured at sea level."""
    along_kt = sqrt(max(tas_kt * tas_kt - crosswind_kt * crosswind_kt, 0.0)) + tailwind_kt
    return max(along_kt / (1.0 + altitude_ft / _EARTH_RADIUS_FT), MIN_GROUND_SPEED_KT)


def compute_gravity_ratio(lat_rad: float, north_kt: float, east_kt: float, tas_kt: float) -> float:
    """Return the apparent weight at a ground velocity, over that flying east at 45°N in calm air.

    That is the default start; a jet's campaign, south on the equator, is the same within 0.1%.
    The Earth's rotation makes a westbound jet 0.5% heavier than an eastbound one (the Eötvös effect).
    """
    lat_cos = cos(lat_rad)
    coriolis_kt2 = 2.0 * _EQUATOR_SPEED_KT * (east_kt * lat_cos - tas_kt * sqrt(0.5))
    centrifugal_kt2 = north_kt * north_kt + east_kt * east_kt - tas_kt * tas_kt
    relief = FT_PER_KT_SQUARED * (coriolis_kt2 + centrifugal_kt2) / _EARTH_RADIUS_FT
    return 1.0 + _POLAR_GRAVITY_EXCESS * (0.5 - lat_cos * lat_cos) - relief


def compute_coriolis_gradient(lat_rad: float, crosswind_kt: float, ground_kt: float, tas_kt: float) -> float:
    """Return the energy gradient that offsets the Coriolis force, part of which is drag at a drift angle.

    `crosswind_kt` blows to the right. In real air the pressure gradient cancels this; simulators have none.
    """
    coriolis_kt2 = 2.0 * _EQUATOR_SPEED_KT * sin(lat_rad) * crosswind_kt
    return FT_PER_KT_SQUARED * coriolis_kt2 / _EARTH_RADIUS_FT * ground_kt / tas_kt


class _Midpoint(NamedTuple):
    """The mean conditions of a step."""

    operating_point: OperatingPoint  # its energy gradient is that of steady level flight
    tas_kt: float
    tailwind_kt: float
    crosswind_kt: float
    energy_change_ft: float
    path_ratio: float  # of the distance flown to that along the legs, which differ in turns


class Dynamics(NamedTuple):
    """An aircraft on a track in some weather."""

    model: PerformanceModel
    limits: Limits
    track: Track
    weather: Weather

    def sample_weather(self, distance_nm: float, altitude_ft: float, time_s: float) -> WeatherSample:
        """Return the weather on the track."""
        position = (0.0, 0.0) if self.weather.is_uniform else self.track.get_position(distance_nm)
        return self.weather.sample(*position, altitude_ft, time_s)

    def build_point(
        self, distance_nm: float, altitude_ft: float, mach: float, weight_lb: float, time_s: float
    ) -> TrajectoryPoint:
        """Return a point with its weather."""
        air = self.sample_weather(distance_nm, altitude_ft, time_s)
        return TrajectoryPoint(distance_nm, altitude_ft, mach, weight_lb, time_s, *air)

    def _estimate_end(
        self, start: TrajectoryPoint, distance_nm: float, altitude_ft: float, mach: float
    ) -> TrajectoryPoint:
        """Return the end of a step, with the start's weight and a rough time, for the weather."""
        duration_s = 3600.0 * (distance_nm - start.distance_nm) / (mach * SEA_LEVEL_SOUND_KT)
        return self.build_point(distance_nm, altitude_ft, mach, start.weight_lb, start.time_s + duration_s)

    def _compute_midpoint(self, start: TrajectoryPoint, end: TrajectoryPoint) -> _Midpoint:
        altitude_ft = (start.altitude_ft + end.altitude_ft) / 2
        deviation_c = (start.isa_deviation_c + end.isa_deviation_c) / 2
        standard_k = compute_standard_temperature_k(altitude_ft)
        start_kt = compute_tas_kt(start.mach, start.altitude_ft, start.isa_deviation_c)
        end_kt = compute_tas_kt(end.mach, end.altitude_ft, end.isa_deviation_c)
        tas_kt = (start_kt + end_kt) / 2
        north, east, lat_rad, cut_per_nm, arc_per_nm = self.track.get_section(
            (start.distance_nm + end.distance_nm) / 2
        )
        wind_north_kt = (start.wind_north_kt + end.wind_north_kt) / 2
        wind_east_kt = (start.wind_east_kt + end.wind_east_kt) / 2
        crosswind_kt = wind_east_kt * north - wind_north_kt * east

        # A change of wind along the heading must be matched by thrust, as a change of airspeed is.
        north_change_kt = end.wind_north_kt - start.wind_north_kt
        east_change_kt = end.wind_east_kt - start.wind_east_kt
        along_kt = sqrt(max(tas_kt * tas_kt - crosswind_kt * crosswind_kt, 0.0))
        kinetic_change = (
            tas_kt * (end_kt - start_kt)
            + along_kt * (north_change_kt * north + east_change_kt * east)
            - crosswind_kt * (east_change_kt * north - north_change_kt * east)
        )
        height_change_ft = (end.altitude_ft - start.altitude_ft) * (1.0 + deviation_c / standard_k)
        # A flight beyond the aircraft's range is still predicted, so that its fuel can be reported.
        weight_lb = max(start.weight_lb, self.limits.empty_weight_lb / 2)
        tailwind_kt = wind_north_kt * north + wind_east_kt * east
        ground_kt = along_kt + tailwind_kt
        weight_lb *= compute_gravity_ratio(lat_rad, ground_kt * north, ground_kt * east, tas_kt)
        bank_tan = tan(radians(self.limits.max_bank_deg))
        radius_nm = FT_PER_KT_SQUARED * ground_kt * ground_kt / bank_tan * M_PER_FT / M_PER_NM
        path_ratio = max(1.0 - cut_per_nm * radius_nm, _MIN_PATH_RATIO)
        load_factor = sqrt(1.0 + bank_tan * bank_tan * min(arc_per_nm * radius_nm, 1.0))
        temperature_c = standard_k + deviation_c - ZERO_CELSIUS_K
        gradient = compute_coriolis_gradient(lat_rad, crosswind_kt, ground_kt, tas_kt)
        return _Midpoint(
            OperatingPoint(
                altitude_ft, (start.mach + end.mach) / 2, weight_lb, temperature_c, gradient, load_factor
            ),
            tas_kt,
            tailwind_kt,
            crosswind_kt,
            height_change_ft + FT_PER_KT_SQUARED * kinetic_change,
            path_ratio,
        )

    def _compute_level_slope_ft(self, start: TrajectoryPoint, end: TrajectoryPoint) -> float:
        """Return the true height that a flight level gains as the air below it becomes warmer."""
        if self.weather.is_uniform:
            return 0.0
        start_ft, end_ft = (
            self.weather.compute_height_anomaly_ft(
                *self.track.get_position(point.distance_nm), point.altitude_ft, point.time_s
            )
            for point in (start, end)
        )
        return end_ft - start_ft

    def fly_level(self, start: TrajectoryPoint, end_nm: float, mach: float) -> TrajectoryPoint:
        """Hold the altitude to `end_nm`, within one section of the track. `mach` is the final speed."""
        end = self._estimate_end(start, end_nm, start.altitude_ft, mach)
        point, tas_kt, tailwind_kt, crosswind_kt, energy_ft, path_ratio = self._compute_midpoint(start, end)
        speed_kt = compute_track_speed_kt(tas_kt, tailwind_kt, crosswind_kt, start.altitude_ft) / path_ratio
        duration_s = 3600.0 * (end_nm - start.distance_nm) / speed_kt
        energy_ft += self._compute_level_slope_ft(start, end)
        gradient = point.energy_gradient + energy_ft / (
            tas_kt * FPS_PER_KT * max(duration_s, _MIN_DURATION_S)
        )
        fuel_lb = self.model.predict_flow_pph(point._replace(energy_gradient=gradient)) * duration_s / 3600.0
        fuel_lb /= 1.0 + FLOW_WEIGHT_EXPONENT * fuel_lb / (2 * point.weight_lb)
        return end._replace(weight_lb=start.weight_lb - fuel_lb, time_s=start.time_s + duration_s)

    def change_energy(
        self, start: TrajectoryPoint, altitude_ft: float, mach: float, thrust: Thrust, limit_nm: float
    ) -> TrajectoryPoint | None:
        """Fly at `thrust` to `altitude_ft` and `mach`, or to `limit_nm` if that comes first.

        The step runs backward in time if `limit_nm` is behind `start`. Return None if full thrust is too
        little. The thrust departs from its stop where the vertical speed would exceed the profile's limit.
        """
        room_nm = limit_nm - start.distance_nm
        direction = copysign(1.0, room_nm)
        height_ft = abs(altitude_ft - start.altitude_ft)
        estimate_nm = direction * min(height_ft / _TYPICAL_FT_PER_NM, abs(room_nm))
        end = self._estimate_end(start, start.distance_nm + estimate_nm, altitude_ft, mach)
        point, tas_kt, tailwind_kt, crosswind_kt, energy_ft, path_ratio = self._compute_midpoint(start, end)
        if thrust == "speedbrake":
            point = point._replace(speedbrake=1.0)
        gradient, flow_pph = self.model.predict_gradient_and_flow(point, 1.0 if thrust == "full" else 0.0)
        gradient -= point.energy_gradient
        if thrust != "full":
            gradient = min(gradient, -_MIN_DESCENT_GRADIENT)
        elif gradient < _MIN_CLIMB_GRADIENT:
            return None
        energy_s = direction * energy_ft / (tas_kt * FPS_PER_KT)
        duration_s = max(energy_s / gradient, 60.0 * height_ft / self.limits.max_climb_fpm, _MIN_DURATION_S)
        if duration_s > energy_s / gradient:
            gradient = point.energy_gradient + energy_s / duration_s
            flow_pph = self.model.predict_flow_pph(point._replace(energy_gradient=gradient))
        vertical_kt = height_ft / duration_s / FPS_PER_KT
        horizontal_kt = sqrt(max(tas_kt * tas_kt - vertical_kt * vertical_kt, 0.0))
        speed_kt = (
            compute_track_speed_kt(horizontal_kt, tailwind_kt, crosswind_kt, point.altitude_ft) / path_ratio
        )
        duration_h = direction * duration_s / 3600.0
        end = end._replace(
            distance_nm=start.distance_nm + speed_kt * duration_h,
            weight_lb=start.weight_lb - flow_pph * duration_h,
            time_s=start.time_s + 3600.0 * duration_h,
            thrust=thrust,
        )
        return interpolate_points(start, end, limit_nm) if speed_kt * abs(duration_h) > abs(room_nm) else end
