"""Parsing and checking the arguments of `sild plan`."""

from math import ceil
from pathlib import Path

from sild.control.schedule import load_schedule_or_default
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.units import Speed, parse_altitude_ft, parse_speed
from sild.flight.weather import Weather
from sild.flight.weather_weights import MAX_SCATTERED_STATIONS
from sild.navigation.briefing import Briefing
from sild.navigation.route import MIN_ALTITUDE_FT
from sild.performance.model import PerformanceModel
from sild.performance.planning.cruise_table import CruiseSpeed
from sild.performance.planning.strategy import FixedChoices, Level, SpeedSchedule
from sild.performance.planning.track import Track
from sild.studies.planning.fuel import build_allowances
from sild.studies.planning.loading import Loading

type Quantity = str | float

_WEATHER_SPACING_NM = 20.0
_WEATHER_DURATION_FACTOR = 3.0  # of the time at the minimum speed: it covers a slow flight into a headwind


def load_planning_model(aircraft: Aircraft, schedule: Path | str | None = None) -> PerformanceModel:
    """Return the performance model of `schedule`, or of the aircraft's default schedule."""
    loaded = load_schedule_or_default(aircraft, Path(schedule) if schedule else None)
    if loaded is None or loaded.performance_model is None:
        source = f"schedule {loaded.origin}" if loaded else f"aircraft {aircraft.name}"
        raise InputError(
            f"{source} has no performance model, which a plan needs; run `sild identify --aircraft "
            f"{aircraft.directory} --out DIR`, then plan with `--aircraft DIR`"
        )
    return loaded.performance_model


def _parse_schedule(aircraft: Aircraft, quantity: Quantity | Speed | None) -> SpeedSchedule | None:
    if quantity is None or (speed := parse_speed(quantity)).kind == "econ":
        return None
    limits = aircraft.limits
    schedule = SpeedSchedule(speed.value, limits.mmo)
    if speed.kind == "mach":
        schedule = SpeedSchedule(speed.changeover_kt or limits.vmo_kt, speed.value)
    min_kt = limits.min_ias_kt(limits.empty_weight_lb)
    if not (min_kt <= schedule.ias_kt <= limits.vmo_kt and schedule.mach <= limits.mmo):
        raise InputError(
            f"{aircraft.name}: speed {speed} must be from {min_kt:.0f} to {limits.vmo_kt:g} kt, "
            f"and at most Mach {limits.mmo:g}"
        )
    return schedule


def _parse_level_ft(aircraft: Aircraft, quantity: Quantity | None) -> float | None:
    if quantity is None:
        return None
    level_ft, ceiling_ft = parse_altitude_ft(quantity), aircraft.limits.ceiling_ft
    if not MIN_ALTITUDE_FT <= level_ft <= ceiling_ft:
        raise InputError(
            f"{aircraft.name}: level {level_ft:,.0f} ft must be from {MIN_ALTITUDE_FT:g} ft to the "
            f"ceiling, {ceiling_ft:,.0f} ft; write a flight level like FL350"
        )
    return level_ft


def parse_fixed_choices(
    aircraft: Aircraft,
    levels: tuple[Quantity | None, Quantity | None],
    speed: Quantity | None,
    phase_speeds: tuple[Quantity | None, Quantity | None, Quantity | None],
) -> FixedChoices:
    """`levels` are the fixed and the highest level.

    `phase_speeds` are of the climb, cruise and descent; `speed` applies to each that is None.
    """
    climb, cruise, descent = (speed if quantity is None else quantity for quantity in phase_speeds)
    cruise_speed: CruiseSpeed = (
        "lrc" if str(cruise).strip().lower() == "lrc" else _parse_schedule(aircraft, cruise)
    )
    level_ft, max_level_ft = (_parse_level_ft(aircraft, quantity) for quantity in levels)
    return FixedChoices(
        None if level_ft is None else (Level(0.0, level_ft),),
        _parse_schedule(aircraft, climb),
        cruise_speed,
        _parse_schedule(aircraft, descent),
        max_level_ft=max_level_ft,
    )


def apply_briefing_weight(
    aircraft: Aircraft, briefing: Briefing, loading: Loading, warnings: list[str]
) -> Loading:
    """Use the briefing's take-off weight, unless `loading` has a weight or it is for a different aircraft."""
    weight_lb, limits = briefing.takeoff_weight_lb, aircraft.limits
    if weight_lb is None or any(value is not None for value in loading[:3]):
        return loading
    if (
        limits.empty_weight_lb < (briefing.landing_weight_lb or weight_lb)
        and weight_lb <= limits.max_weight_lb
    ):
        return loading._replace(weight_lb=weight_lb - build_allowances(aircraft).takeoff_lb)
    warnings.append(
        f"ignored the SimBrief plan's weights: its {briefing.aircraft_type or 'aircraft'} takes off at "
        f"{weight_lb:,.0f} lb, and {aircraft.name} weighs {limits.empty_weight_lb:,.0f} to "
        f"{limits.max_weight_lb:,.0f} lb"
    )
    return loading


def reduce_weather(weather: Weather, aircraft: Aircraft, track: Track) -> Weather:
    """Keep only the weather along `track`, so that the plan's file is small."""
    count = min(ceil(track.length_nm / _WEATHER_SPACING_NM), MAX_SCATTERED_STATIONS - 1)
    positions = [track.get_position(track.length_nm * index / count) for index in range(count + 1)]
    duration_s = _WEATHER_DURATION_FACTOR * 3600.0 * track.length_nm / aircraft.limits.min_speed_kt
    return weather.reduce_to_route(positions, duration_s)
