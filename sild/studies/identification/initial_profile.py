"""A profile for an aircraft that has none, from what its simulator reports and from how it is flying."""

import re
from math import ceil, floor, isnan, sqrt
from pathlib import Path
from typing import NamedTuple

from sild.errors import InputError
from sild.flight.aircraft import Aircraft, Cruise, Limits, Loops
from sild.flight.atmosphere import compute_pressure_ratio, compute_standard_tas_kt, ias_from_mach
from sild.flight.condition import FlightCondition
from sild.flight.state import State
from sild.flight.units import FPS_PER_KT, clamp
from sild.performance.cruise import build_level_point
from sild.performance.model import PerformanceModel
from sild.sims.description import AircraftDescription
from sild.studies.identification.tuning import STARTING_GAINS

_CEILINGS_FT = {"jet": 41_000, "turboprop": 25_000, "piston": 14_000}
_MIN_JET_MACH, _MIN_JET_WEIGHT_LB = 0.5, 70_000.0
_UNFLOWN_MIN_SPEED = "65% of the initial speed"


class EstimatedProfile(NamedTuple):
    """`estimates` maps each limit that the simulator did not report to the method that estimated it."""

    aircraft: Aircraft
    estimates: dict[str, str]


def build_initial_profile(
    description: AircraftDescription, state: State, directory: Path
) -> EstimatedProfile:
    """The limits bound the identification flight. `refine_profile` then narrows those that were unknown."""
    if not description.engine_count:
        raise InputError("the simulator reports no running engine; start the engines, or specify --aircraft")
    limits: dict[str, float] = {}
    estimates: dict[str, str] = {}

    def set_limit(name: str, reported: float, estimate: float, method: str) -> None:
        limits[name] = estimate if isnan(reported) else reported
        if isnan(reported):
            estimates[name] = method

    weight_lb, speed_kt = state.weight_lb, state.ias_kt
    fuel_lb = state.fuel_lb if 0.0 < state.fuel_lb < weight_lb / 2 else 0.1 * weight_lb
    is_fast = state.mach > _MIN_JET_MACH or weight_lb > _MIN_JET_WEIGHT_LB
    kind = description.engine_kind or ("jet" if is_fast else "piston")
    empty_lb = 0.8 * (weight_lb - fuel_lb)
    set_limit("empty_weight_lb", description.empty_weight_lb, empty_lb, "80% of the weight without fuel")
    set_limit("max_weight_lb", description.max_weight_lb, 1.2 * weight_lb, "120% of the weight")
    set_limit(
        "max_fuel_lb", description.max_fuel_lb, fuel_lb + 0.2 * weight_lb, "the fuel, and 20% of the weight"
    )
    # A simulator lets the load go past the author's figures.
    limits["empty_weight_lb"] = floor(min(limits["empty_weight_lb"], weight_lb - fuel_lb))
    limits["max_weight_lb"] = round(max(limits["max_weight_lb"], ceil(weight_lb)))
    limits["max_fuel_lb"] = round(limits["max_fuel_lb"])

    if not isnan(description.max_cruise_speed_kt):
        limits["vmo_kt"] = round(description.max_cruise_speed_kt)
    elif not isnan(description.never_exceed_speed_kt):
        fraction = 0.9 if kind == "jet" else 0.8
        limits["vmo_kt"] = round(fraction * description.never_exceed_speed_kt)
        estimates["vmo_kt"] = f"{fraction:.0%} of the never-exceed speed"
    else:
        limits["vmo_kt"] = round(min(1.3 * speed_kt, max(340.0, speed_kt + 5.0)))
        estimates["vmo_kt"] = "130% of the initial speed, up to 340 kt"
    typical_mach = max(0.82 if kind == "jet" else 0.6, state.mach + 0.02)
    set_limit("mmo", description.max_mach, typical_mach, f"typical of a {kind}")
    limits["mmo"] = round(min(limits["mmo"], 0.95), 3)

    weight_factor = sqrt(limits["max_weight_lb"] / weight_lb)
    if 1.1 * description.stall_speed_kt < speed_kt * weight_factor:
        limits["min_speed_kt"] = round(1.3 * description.stall_speed_kt)
        estimates["min_speed_kt"] = "1.3 times the reported stall speed"
    else:
        limits["min_speed_kt"] = round(0.65 * speed_kt * weight_factor)
        estimates["min_speed_kt"] = _UNFLOWN_MIN_SPEED
    limits["ceiling_ft"] = max(_CEILINGS_FT[kind], 1000 * ceil(state.altitude_ft / 1000) + 4000)
    limits |= {"max_bank_deg": 25, "max_climb_fpm": 1000 if kind == "jet" else 400}
    estimates |= dict.fromkeys(("ceiling_ft", "max_bank_deg", "max_climb_fpm"), f"typical of a {kind}")

    name = re.sub(r"[^A-Za-z0-9_-]+", "-", description.name or directory.name).strip("-")[:40] or "aircraft"
    aircraft = Aircraft(
        format=1,
        name=name,
        description=f"{name}, identified in flight",
        engines=description.engine_count,
        limits=Limits.model_validate(limits),
        cruise=Cruise(
            altitude_ft=max(round(state.altitude_ft, -2), 500),
            weight_lb=floor(weight_lb),
            speed_kt=round(speed_kt),
        ),
        loops=Loops.model_validate(STARTING_GAINS),
        directory=directory,
    )
    return EstimatedProfile(aircraft, estimates)


def refine_profile(profile: EstimatedProfile, model: PerformanceModel) -> EstimatedProfile:
    """Replace the estimates that the flight has measured, and move the cruise inside the limits."""
    aircraft, estimates = profile.aircraft, dict(profile.estimates)
    limits, cruise = aircraft.limits, aircraft.cruise
    updates: dict[str, float] = {}
    pressure = compute_pressure_ratio(cruise.altitude_ft)
    if estimates["min_speed_kt"] == _UNFLOWN_MIN_SPEED and model.domain:
        slowest_kt = ias_from_mach(model.domain.mach[0], pressure)
        updates["min_speed_kt"] = floor(slowest_kt * sqrt(limits.max_weight_lb / cruise.weight_lb))
        estimates["min_speed_kt"] = "the lowest speed flown"
    if model.has_throttle_data:
        point = build_level_point(
            FlightCondition(cruise.altitude_ft, cruise.weight_lb, 0.0, 0.0), cruise.speed_kt
        )
        tas_kt = compute_standard_tas_kt(cruise.speed_kt, cruise.altitude_ft)
        climb_fpm = 60.0 * FPS_PER_KT * tas_kt * model.predict_energy_gradient(point, 1.0)
        updates["max_climb_fpm"] = round(clamp(0.6 * climb_fpm, 200.0, 1500.0), -1)
        estimates["max_climb_fpm"] = "60% of the full-throttle climb at the cruise, from 200 to 1,500"
    limits = Limits.model_validate(limits.model_dump(exclude_unset=True) | updates)
    speed_kt = clamp(
        cruise.speed_kt, ceil(limits.min_ias_kt(cruise.weight_lb)), floor(limits.max_ias_kt(pressure))
    )
    cruise = cruise.model_copy(update={"speed_kt": speed_kt})
    return EstimatedProfile(aircraft.model_copy(update={"limits": limits, "cruise": cruise}), estimates)
