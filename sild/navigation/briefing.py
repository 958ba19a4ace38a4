"""What a SimBrief plan holds besides its route: weather, weights, cost index and cruise levels."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

from sild.errors import InputError
from sild.flight.atmosphere import TROPOPAUSE_FT, compute_isa_deviation_c
from sild.flight.units import WEIGHT_UNITS
from sild.flight.weather import Weather, compute_wind_components_kt
from sild.flight.weather_points import WeatherPoint
from sild.flight.weather_weights import compute_axis_weights
from sild.navigation.route_builder import parse_number
from sild.navigation.simbrief_document import Fields, SimBriefDocument, parse_position

_LB_PER_UNIT = {"lbs": 1.0, "kgs": WEIGHT_UNITS["#kg"]}
_LEVEL_FIELDS = ("altitude", "wind_dir", "wind_spd", "oat")
_MAX_LEVEL_COUNT = 100


class Briefing(NamedTuple):
    """A value that the plan lacks is None. The weights are those of `aircraft_type`."""

    weather: Weather | None
    aircraft_type: str | None
    takeoff_weight_lb: float | None
    landing_weight_lb: float | None
    zero_fuel_weight_lb: float | None
    payload_lb: float | None
    takeoff_fuel_lb: float | None
    cost_index: float | None
    levels: tuple[tuple[str, float], ...]  # the name of the fix where each level starts, and its altitude_ft


def build_briefing(document: SimBriefDocument, source: str) -> Briefing:
    """`source` names the file in error messages."""
    sections = document.sections
    general = sections.get("general", {})

    def parse_weight_lb(section: str, name: str) -> float | None:
        if not (text := sections.get(section, {}).get(name)):
            return None
        if (unit := sections.get("params", {}).get("units", "")) not in _LB_PER_UNIT:
            raise InputError(f"{source}: params/units {unit!r:.20} must be lbs or kgs")
        return parse_number(text, f"{source}: {name}") * _LB_PER_UNIT[unit]

    cost_index = general.get("costindex", "")  # it is text, such as LRC, for other cruise modes
    return Briefing(
        _build_weather(document, source),
        sections.get("aircraft", {}).get("icaocode") or None,
        parse_weight_lb("weights", "est_tow"),
        parse_weight_lb("weights", "est_ldw"),
        parse_weight_lb("weights", "est_zfw"),
        parse_weight_lb("weights", "payload"),
        parse_weight_lb("fuel", "plan_takeoff"),
        float(cost_index) if cost_index.isdecimal() else None,
        _parse_levels(general.get("stepclimb_string", ""), source),
    )


def _parse_levels(text: str, source: str) -> tuple[tuple[str, float], ...]:
    """`text` is like LEBL/0380/OBLAD/0390."""
    steps = (step for step in batched(text.split("/"), 2, strict=False) if len(step) == 2)
    return tuple((name, 100.0 * parse_number(level, f"{source}: stepclimb_string")) for name, level in steps)


def _build_weather(document: SimBriefDocument, source: str) -> Weather | None:
    """Each fix's forecast is for the time when the flight passes it, so the weather has no time axis."""
    stations: dict[tuple[float, float], list[WeatherPoint]] = {}
    for fix, forecast in zip(document.fixes, document.forecasts, strict=True):
        context = f"{source}, fix {fix.get('ident', '')!r:.20}:"
        if not forecast and fix.get("wind_spd"):
            forecast = [fix | {"altitude": fix.get("altitude_feet", "")}]
        if len(forecast) > _MAX_LEVEL_COUNT:
            raise InputError(f"{context} wind_data has more levels than the limit of {_MAX_LEVEL_COUNT}")
        if forecast:
            lat_deg, lon_deg = parse_position(fix, context)
            points = [
                WeatherPoint(lat_deg, lon_deg, 0.0, *level) for level in _parse_forecast(forecast, context)
            ]
            stations.setdefault((round(lat_deg, 3), round(lon_deg, 3)), points)  # two fixes may coincide
    try:
        return Weather(point for points in stations.values() for point in points) if stations else None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _parse_forecast(forecast: list[Fields], context: str) -> Iterator[tuple[float, float, float, float]]:
    """Yield each level's altitude, wind components and ISA deviation.

    SimBrief interpolates temperature, not ISA deviation. A level at the standard tropopause equates the two.
    """
    rows = []
    for level in forecast:
        altitude_ft, from_deg, speed_kt, temperature_c = (
            parse_number(level.get(name), f"{context} {name}") for name in _LEVEL_FIELDS
        )
        rows.append((altitude_ft, *compute_wind_components_kt(from_deg, speed_kt), temperature_c))
    rows.sort()
    altitudes_ft = [row[0] for row in rows]
    if altitudes_ft[0] < TROPOPAUSE_FT < altitudes_ft[-1]:
        weights = compute_axis_weights(altitudes_ft, TROPOPAUSE_FT)
        north_kt, east_kt, temperature_c = (
            sum(weight * rows[index][column] for index, weight in weights) for column in (1, 2, 3)
        )
        rows.append((TROPOPAUSE_FT, north_kt, east_kt, temperature_c))
    for altitude_ft, north_kt, east_kt, temperature_c in rows:
        yield altitude_ft, north_kt, east_kt, compute_isa_deviation_c(temperature_c, altitude_ft)
