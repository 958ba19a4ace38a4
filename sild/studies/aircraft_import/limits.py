"""Estimates a model's limits and a cruise from its weights, lift curve, drag rise and excess thrust."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import ceil, floor, inf, sqrt
from pathlib import Path

import numpy as np

from sild.errors import InputError
from sild.flight.aircraft import Aircraft, Cruise, Limits
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach, mach_from_ias
from sild.flight.condition import Condition
from sild.flight.units import FPS_PER_KT, GRAVITY_MPS2, M_PER_FT
from sild.sims.air_mass import STANDARD_AIR_MASS
from sild.sims.model import fill_tanks, load_model, set_gross_weight
from sild.sims.settled_trim import SettledTrim, TrimConvergenceError, TrimLimitError
from sild.sims.trim import set_initial_conditions
from sild.studies.aircraft_import.model_files import CopiedModel

# How each estimate is made. The other limits are read from the model.
ESTIMATE_METHODS = {
    "vmo_kt": "1.15 times the highest level speed at 3,000 ft, up to 350 kt or 1.4 times min_speed_kt",
    "mmo": "the drag-rise Mach number, up to 0.9 or vmo_kt at the ceiling",
    "ceiling_ft": "where the best climb at the cruise weight is 100 ft/min, up to 51,000 ft",
    "max_weight_lb": "full tanks, and a payload of 15% of the empty weight",
    "min_speed_kt": "1.3 times the clean stall speed, or the lowest speed that trims",
    "max_bank_deg": "typical of an autopilot",
    "max_climb_fpm": "70% of the full-throttle climb at the cruise, from 200 to 1,500 ft/min",
    "max_alpha_deg": "1 degree below the peak of the lift curve, up to 17",
}
LOW_ALTITUDE_FT = 3000.0

_STEP_S = 0.02
_GRAVITY_FPS2 = GRAVITY_MPS2 / M_PER_FT
_SEA_LEVEL_DENSITY = 0.0023769  # slug/ft³
_PAYLOAD_FRACTION = 0.15
_CRUISE_LOAD_FRACTION = 0.6
_STALL_MARGIN = 1.3
_MAX_STALL_ALPHA_DEG = 18.0
_DRAG_RISE = 0.002
_MAX_MACH = 0.9
_MAX_CEILING_FT = 51_000.0
_CEILING_CLIMB_FPM = 100.0
_SPEED_RATIO = 1.06  # between the points of a speed sweep
_MIN_SPEED_RANGE_KT = 12.0  # the envelope protection needs this much between the limits
# The cruise altitude as a fraction of the ceiling, and its maximum.
_CRUISE_ALTITUDES = {"jet": (0.7, 35_000.0), "turboprop": (0.45, 20_000.0), "piston": (0.3, 8000.0)}


@dataclass(frozen=True)
class EnvelopeEstimate:
    """`max_level_speed_kt` is the highest speed that the engines and limits allow at `LOW_ALTITUDE_FT`."""

    aircraft: Aircraft
    max_level_speed_kt: float


def _build_unlimited_aircraft(model: CopiedModel, directory: Path) -> Aircraft:
    """The model has to be loaded before its limits are known."""
    limits = dict.fromkeys((name for name, field in Limits.model_fields.items() if field.is_required()), 1e9)
    return Aircraft(
        format=1,
        name=model.name,
        description=model.description,
        engines=model.engine_count,
        limits=Limits(**limits | {"mmo": _MAX_MACH, "max_bank_deg": 25.0}),
        cruise=Cruise(altitude_ft=LOW_ALTITUDE_FT, weight_lb=1.0, speed_kt=1.0),
        jsbsim_model=model.name,
        directory=directory,
    )


class _StaticModel:
    """Measures a model at fixed flight conditions, at its cruise weight."""

    def __init__(self, aircraft: Aircraft) -> None:
        self._aircraft = aircraft
        self._fdm = fdm = load_model(aircraft, _STEP_S)
        self.max_fuel_lb = fill_tanks(fdm, inf)
        if self.max_fuel_lb < 1.0:
            raise InputError("it has no fuel capacity; add a <tank>")
        fdm.run_ic()
        self.empty_weight_lb = fdm["inertia/weight-lbs"] - self.max_fuel_lb
        if not 0.0 < self.empty_weight_lb < inf:
            raise InputError(f"its empty weight is {self.empty_weight_lb:g} lb; correct <emptywt>")
        max_load_lb = self.max_fuel_lb + _PAYLOAD_FRACTION * self.empty_weight_lb
        self.max_weight_lb = self.empty_weight_lb + max_load_lb
        self.weight_lb = round(self.empty_weight_lb + _CRUISE_LOAD_FRACTION * max_load_lb)
        set_gross_weight(fdm, aircraft, self.weight_lb, None)
        self.failures: list[str] = []

    def _compute_coefficients(self, altitude_ft: float, mach: float, alpha_deg: float) -> tuple[float, float]:
        """Return the lift and drag coefficients, with the controls neutral."""
        fdm = self._fdm
        ias_kt = ias_from_mach(mach, compute_pressure_ratio(altitude_ft))
        set_initial_conditions(fdm, Condition(altitude_ft, self.weight_lb, ias_kt), STANDARD_AIR_MASS)
        fdm["ic/theta-deg"] = alpha_deg
        fdm.set_trim_status(True)
        for _ in range(3):
            fdm.run_ic()
        force_lb = fdm["aero/qbar-area"]
        if not force_lb > 0.0:
            raise InputError("its wing area is not positive; correct <wingarea>")
        return fdm["forces/fwz-aero-lbs"] / force_lb, fdm["forces/fwx-aero-lbs"] / force_lb

    def measure_stall(self) -> tuple[float, float]:
        """Return the stall's angle of attack in degrees, and its speed in kt at maximum weight."""
        alphas_deg = np.arange(0.0, _MAX_STALL_ALPHA_DEG + 0.1, 0.5)
        lifts = [self._compute_coefficients(LOW_ALTITUDE_FT, 0.2, alpha)[0] for alpha in alphas_deg]
        if not 0.1 < max(lifts) < 10.0:
            raise InputError(f"its maximum lift coefficient is {max(lifts):.2g}; check its <aerodynamics>")
        lift_area_ft2 = max(lifts) * self._fdm["metrics/Sw-sqft"]
        speed_fps = sqrt(2.0 * self.max_weight_lb / (_SEA_LEVEL_DENSITY * lift_area_ft2))
        return float(alphas_deg[np.argmax(lifts)]), speed_fps / FPS_PER_KT

    def measure_drag_rise_mach(self) -> float:
        """Return the Mach number at which drag has risen by 20 counts."""
        min_drag = inf
        for percent in range(60, round(100 * _MAX_MACH)):
            drag = self._compute_coefficients(30_000.0, percent / 100, 1.0)[1]
            min_drag = min(min_drag, drag)
            if drag > min_drag + _DRAG_RISE:
                return percent / 100
        return _MAX_MACH

    def measure_climb_fpm(self, altitude_ft: float, ias_kt: float) -> float:
        """Return the climb rate that the excess thrust gives, or -inf if the airframe does not balance."""
        fdm, start = self._fdm, Condition(altitude_ft, self.weight_lb, ias_kt)
        try:
            trim = SettledTrim(fdm, partial(set_initial_conditions, fdm, start, STANDARD_AIR_MASS))
            acceleration_fps2 = trim.compute_path_acceleration_fps2(1.0)
        except (TrimLimitError, TrimConvergenceError) as error:
            self.failures.append(str(error).partition(";")[0])
            self._fdm = load_model(self._aircraft, _STEP_S)  # a failed trim can leave invalid states
            set_gross_weight(self._fdm, self._aircraft, self.weight_lb, None)
            return -inf
        if acceleration_fps2 < 0.0:
            self.failures.append(self._describe_thrust_deficit(ias_kt))
        return 60.0 * acceleration_fps2 / _GRAVITY_FPS2 * fdm["velocities/vt-fps"]

    def _describe_thrust_deficit(self, ias_kt: float) -> str:
        fdm = self._fdm
        if fdm["fcs/throttle-pos-norm"] == 0.0:
            return "its systems ignore fcs/throttle-cmd-norm, and hold the throttle closed"
        if not fdm["propulsion/engine/set-running"]:
            return "its engine stops after it is started"
        return (
            f"at {ias_kt:.0f} kt, full throttle gives {fdm['forces/fbx-prop-lbs']:,.0f} lb of thrust "
            f"against {fdm['forces/fwx-aero-lbs']:,.0f} lb of drag"
        )

    def find_level_speeds_kt(self, altitude_ft: float, min_kt: float, max_kt: float) -> tuple[float, float]:
        """Return the lowest and highest speeds of level flight from `min_kt` to `max_kt`."""
        self.failures.clear()
        speeds_kt: list[float] = []
        ias_kt = min_kt
        while ias_kt < max_kt * _SPEED_RATIO:
            if self.measure_climb_fpm(altitude_ft, min(ias_kt, max_kt)) > 0.0:
                speeds_kt.append(min(ias_kt, max_kt))
            elif len(speeds_kt) > 1:
                break
            else:
                speeds_kt.clear()
            ias_kt *= _SPEED_RATIO
        if speeds_kt and speeds_kt[-1] - speeds_kt[0] >= _MIN_SPEED_RANGE_KT:
            return speeds_kt[0], speeds_kt[-1]
        condition = f"at {altitude_ft:,.0f} ft and {self.weight_lb:,.0f} lb"
        if speeds_kt:
            raise InputError(
                f"it holds level flight only from {speeds_kt[0]:.0f} to {speeds_kt[-1]:.0f} kt {condition}, "
                f"and envelope protection needs a range of {_MIN_SPEED_RANGE_KT:g} kt"
            )
        cause = self.failures[0] if self.failures else "its minimum speed is above its maximum"
        raise InputError(f"it holds no speed from {min_kt:.0f} to {max_kt:.0f} kt {condition}: {cause}")

    def find_ceiling_ft(self, min_kt: float, vmo_kt: float, mmo: float) -> float:
        """Bisect for the service ceiling."""
        low_ft, high_ft = LOW_ALTITUDE_FT, _MAX_CEILING_FT + 500.0
        while high_ft - low_ft > 500.0:
            altitude_ft = (low_ft + high_ft) / 2
            max_kt = min(vmo_kt, ias_from_mach(mmo, compute_pressure_ratio(altitude_ft)))
            can_climb = any(
                self.measure_climb_fpm(altitude_ft, min_kt * factor) > _CEILING_CLIMB_FPM
                for factor in (1.05, 1.2, 1.4, 1.7)
                if min_kt * factor <= max_kt
            )
            low_ft, high_ft = (altitude_ft, high_ft) if can_climb else (low_ft, altitude_ft)
        return round(low_ft / 500.0) * 500.0


def estimate_envelope(model: CopiedModel, directory: Path) -> EnvelopeEstimate:
    """Return the aircraft with its limits and cruise. Raise InputError if it cannot fly level."""
    aircraft = _build_unlimited_aircraft(model, directory)
    static = _StaticModel(aircraft)
    stall_alpha_deg, stall_kt = static.measure_stall()
    mmo = static.measure_drag_rise_mach()
    weight_factor = sqrt(static.weight_lb / static.max_weight_lb)
    min_kt = _STALL_MARGIN * stall_kt * weight_factor
    max_vmo_kt = max(350.0, 1.4 * _STALL_MARGIN * stall_kt)
    sweep_end_kt = min(max_vmo_kt, 5.0 * min_kt, ias_from_mach(mmo, compute_pressure_ratio(LOW_ALTITUDE_FT)))
    min_kt, max_level_kt = static.find_level_speeds_kt(LOW_ALTITUDE_FT, min_kt, sweep_end_kt)
    vmo_kt = floor(min(1.15 * max_level_kt, max_vmo_kt))
    ceiling_ft = static.find_ceiling_ft(min_kt, vmo_kt, mmo)
    mmo = min(mmo, ceil(100 * mach_from_ias(vmo_kt, compute_pressure_ratio(ceiling_ft))) / 100)

    ceiling_fraction, max_altitude_ft = _CRUISE_ALTITUDES[model.engine_type]
    altitude_ft, low_kt, high_kt = LOW_ALTITUDE_FT, min_kt, max_level_kt
    candidate_ft = round(min(ceiling_fraction * ceiling_ft, max_altitude_ft), -3)
    if candidate_ft > LOW_ALTITUDE_FT:
        with suppress(InputError):
            max_kt = min(vmo_kt, ias_from_mach(mmo, compute_pressure_ratio(candidate_ft)))
            low_kt, high_kt = static.find_level_speeds_kt(candidate_ft, min_kt, max_kt)
            altitude_ft = candidate_ft
    speed_kt = round(low_kt + 0.6 * (high_kt - low_kt))
    climb_fpm = static.measure_climb_fpm(altitude_ft, speed_kt)
    limits = Limits(
        vmo_kt=vmo_kt,
        mmo=mmo,
        ceiling_ft=max(ceiling_ft, altitude_ft + 1000.0),
        empty_weight_lb=ceil(static.empty_weight_lb),
        max_weight_lb=floor(static.max_weight_lb),
        max_fuel_lb=floor(static.max_fuel_lb),
        min_speed_kt=ceil(min_kt / weight_factor),
        max_bank_deg=25.0,
        max_climb_fpm=round(min(max(0.7 * climb_fpm, 200.0), 1500.0), -1),
        max_alpha_deg=max(stall_alpha_deg - 1.0, 5.0),
    )
    cruise = Cruise(altitude_ft=altitude_ft, weight_lb=static.weight_lb, speed_kt=speed_kt)
    return EnvelopeEstimate(aircraft.model_copy(update={"limits": limits, "cruise": cruise}), max_level_kt)
