"""The columns of a weather table, and their conversion to `Weather`."""

from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

from sild.errors import InputError
from sild.files import detect_binary_format
from sild.flight.atmosphere import (
    STANDARD_PRESSURE_HPA,
    ZERO_CELSIUS_K,
    compute_isa_deviation_c,
    compute_pressure_altitude_ft,
)
from sild.flight.units import ALTITUDE_UNITS, ANGLE_UNITS, M_PER_FT, MPS_PER_KT, SPEED_UNITS
from sild.flight.weather import Weather, compute_wind_components_kt
from sild.flight.weather_points import MAX_POINTS, WeatherPoint
from sild.navigation.route_files import check_altitude_unit
from sild.tables import Column, Limits, read_rows
from sild.tables.layout import Layout
from sild.tables.timestamps import SECONDS_PER_DAY, SERIAL_DATE_RANGE, find_epoch_divisor

type _Row = dict[str, float | None]
type _Columns = dict[str, list[Any]]

LIMITS = Limits(64 << 20, rows=MAX_POINTS, cells=10_000_000)

_MAX_SMALL_TABLE_BYTES = 1 << 18  # a larger one is read faster by importing polars
_MAX_SERIAL_DATE_SPAN = 60  # in days; no forecast spans as few seconds
_MIN_UNITLESS_SPAN_S = 2400  # a shorter span is more likely hours, minutes or times like 0600
_MIN_KELVIN = 100.0  # no air is this warm in Celsius, or this cold in kelvins
_WIND_UNITS = SPEED_UNITS | {"#m/s": 1 / MPS_PER_KT, "#km/h": 1 / 1.852, "#mph": 0.868976}
_TEMPERATURE_NAMES = ("temperature", "temp", "oat", "sat", "air temperature", "static air temperature", "tmp")
_COORDINATE = Column("", units=ANGLE_UNITS, below_1000=True)
_VERTICAL_NAMES = ("altitude_ft", "pressure_hpa")
_WIND_NAMES = ("wind_kt", "wind_east_kt")
_VALUE_NAMES = (
    *(*_WIND_NAMES, "wind_north_kt", "wind_from_deg"),
    *("temperature_c", "temperature_f", "isa_deviation_c"),
)


def _build_component_column(direction: str, symbol: str) -> Column:
    """A meteorological name with no unit is in m/s."""
    names = (symbol, f"{symbol} wind", f"wind {symbol}", f"{symbol}grd", f"{symbol} component of wind")
    return Column(
        f"wind_{direction}_kt",
        aliases_requiring_unit=(f"wind {direction}", *names, f"{direction}ward wind"),
        other_units=dict.fromkeys((*names, f"{direction}ward wind"), 1 / MPS_PER_KT),
        units=_WIND_UNITS,
        below_1000=True,
        substitutes=_WIND_NAMES,
    )


_COLUMNS = [
    Column(
        "altitude_ft",
        aliases=("altitude", "alt", "pressure altitude"),
        aliases_requiring_unit=("height", "level", "h"),
        other_units={"flight_level": 100.0, "fl": 100.0, "h": 1 / M_PER_FT},
        units=ALTITUDE_UNITS,
        above_1000=True,
        substitutes=_VERTICAL_NAMES,
    ),
    Column(
        "pressure_hpa",
        aliases=("pressure level", "isobaricInhPa", "level hpa", "pressure mb", "pressure mbar", "hpa"),
        substitutes=_VERTICAL_NAMES,
    ),
    replace(_COORDINATE, name="lat", aliases=("lat", "latitude"), hemispheres="ns"),
    replace(_COORDINATE, name="lon", aliases=("lon", "longitude", "long", "lng"), hemispheres="ew"),
    Column(
        "time_s",
        "seconds",
        aliases=("time", "ts", "valid time", "timestamp", "date time", "time utc", "utc", "elapsed time"),
        other_units={"hour": 3600.0, "hours": 3600.0, "forecast hour": 3600.0},
        units={"#s": 1.0, "#min": 60.0, "#h": 3600.0},
    ),
    replace(
        _COORDINATE,
        name="wind_from_deg",
        aliases=("wind from", "wind direction", "wind dir", "direction", "dir", "wdir"),
        substitutes=("wind_east_kt",),
    ),
    Column(
        "wind_kt",
        aliases=("wind speed", "wind spd", "speed", "wspd"),
        aliases_requiring_unit=("wind",),
        units=_WIND_UNITS,
        below_1000=True,
        substitutes=_WIND_NAMES,
    ),
    _build_component_column("east", "u"),
    _build_component_column("north", "v"),
    Column(
        "temperature_c",
        aliases=(*_TEMPERATURE_NAMES, "t"),
        units={"#c": 1.0},
        below_1000=True,
        similar_pattern=r"\b(temp|oat\b|sat\b)",
        substitutes=("temperature_f", "isa_deviation_c"),
    ),
    Column("temperature_f", other_units={f"{name} f": 1.0 for name in _TEMPERATURE_NAMES}, units={"#f": 1.0}),
    Column(
        "isa_deviation_c",
        aliases=("isa deviation", "isa dev", "delta isa", "disa", "isa"),
        units={"#c": 1.0},
        below_1000=True,
        similar_pattern=r"\bisa\b",
        substitutes=("temperature_c", "temperature_f"),
    ),
]


def read_weather_table(path: Path) -> Weather:
    """Read a profile by altitude, a grid or scattered stations. Other columns are ignored."""
    layout, columns = _read_columns(path)
    present = set(columns)
    if present.isdisjoint(_VERTICAL_NAMES):
        raise InputError(f"{layout.source} has no altitude_ft column; add one, or pressure_hpa")
    if present.isdisjoint(_VALUE_NAMES):
        raise InputError(f"{layout.source} has no wind or temperature; add wind_from_deg and wind_kt")
    if "pressure_hpa" not in present:
        check_altitude_unit(layout, max(filter(None, columns["altitude_ft"]), default=0))
    if "time_s" in present:
        columns["time_s"] = _convert_times(layout, columns["time_s"])
    measured, unmeasured = list[WeatherPoint](), list[WeatherPoint]()  # by whether it has a temperature
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        try:
            lat_deg, lon_deg, time_s, altitude_ft = _get_coordinates(row)
            deviation_c = _compute_deviation_c(row, altitude_ft)
            point = WeatherPoint(
                lat_deg, lon_deg, time_s, altitude_ft, *_get_wind_kt(row), deviation_c or 0.0
            )
            point.check_ranges()
        except InputError as error:
            raise InputError(f"{layout.source}, line {row['line']}: {error}") from None
        (unmeasured if deviation_c is None else measured).append(point)
    del columns
    try:
        return Weather([*measured, *_fill_temperatures(unmeasured, measured)])
    except InputError as error:
        raise InputError(f"{layout.source}: {error}") from None


def _read_columns(path: Path) -> tuple[Layout, _Columns]:
    """Return `line`, and each column that has a value."""
    if (
        detect_binary_format(path, "weather", LIMITS.size_bytes)
        or path.stat().st_size > _MAX_SMALL_TABLE_BYTES
    ):
        from sild.tables.frames import read_table

        table = read_table(path, "weather", _COLUMNS, limits=LIMITS)
        layout, columns = table.layout, table.frame.to_dict(as_series=False)
    else:
        rows = read_rows(path, "weather", _COLUMNS, LIMITS)
        layout, columns = rows.layout, {name: [row[name] for row in rows] for name in rows[0]}
    return layout, {name: values for name, values in columns.items() if values.count(None) < len(values)}


def _convert_times(layout: Layout, times: list[float | None]) -> list[float | None]:
    """Return seconds since the flight's start, which is the earliest of any timestamps."""
    match = layout.get_match("time_s")
    assert match
    known = [time for time in dict.fromkeys(times) if time is not None]
    start, span = min(known), max(known) - min(known)
    factor, period = 1 / find_epoch_divisor(start), inf
    if match.has_timestamps:
        # Times of day may cross midnight, and then the first row has the start.
        has_dates = max(known) >= SECONDS_PER_DAY
        if not has_dates and max((time - known[0]) % SECONDS_PER_DAY for time in known) < span:
            start, period = known[0], SECONDS_PER_DAY
    elif SERIAL_DATE_RANGE[0] < start < SERIAL_DATE_RANGE[1] and span < _MAX_SERIAL_DATE_SPAN:
        factor = SECONDS_PER_DAY
    elif 0 < span * factor < _MIN_UNITLESS_SPAN_S and match.factor == 1.0 and not match.has_unit:
        raise InputError(
            f"{layout.source}: the values of {match.heading} are too close together to be seconds; "
            "end the heading with s, min or h, or write times like 06:00:00"
        )
    elif start < SECONDS_PER_DAY:
        return times
    return [None if time is None else (time - start) % period * factor for time in times]


def _get_value(row: _Row, name: str) -> float:
    if (value := row.get(name)) is None:
        raise InputError(f"{name} has no value; add it")
    return value


def _get_coordinates(row: _Row) -> tuple[float, float, float, float]:
    """Return the latitude, longitude, time and altitude."""
    lat_deg, lon_deg, time_s = [
        _get_value(row, name) if name in row else 0.0 for name in ("lat", "lon", "time_s")
    ]
    if "pressure_hpa" not in row:
        return lat_deg, lon_deg, time_s, _get_value(row, "altitude_ft")
    if (pressure_hpa := _get_value(row, "pressure_hpa")) <= 0:
        raise InputError(f"pressure {pressure_hpa:g} hPa must be above 0")
    return lat_deg, lon_deg, time_s, compute_pressure_altitude_ft(pressure_hpa / STANDARD_PRESSURE_HPA)


def _get_wind_kt(row: _Row) -> tuple[float, float]:
    """Return the north and east components."""
    if "wind_north_kt" in row or "wind_east_kt" in row:
        return _get_value(row, "wind_north_kt"), _get_value(row, "wind_east_kt")
    if not ("wind_kt" in row or "wind_from_deg" in row) or not (speed_kt := _get_value(row, "wind_kt")):
        return 0.0, 0.0
    from_deg = _get_value(row, "wind_from_deg")
    if not (0 <= from_deg <= 360 and speed_kt > 0):
        raise InputError(
            f"wind {from_deg:g}/{speed_kt:g} must have a direction of 0 to 360° and a speed above 0"
        )
    return compute_wind_components_kt(from_deg, speed_kt)


def _compute_deviation_c(row: _Row, altitude_ft: float) -> float | None:
    if (temperature := row.get("temperature_c")) is not None:
        temperature_c = temperature - ZERO_CELSIUS_K if temperature > _MIN_KELVIN else temperature
        return compute_isa_deviation_c(temperature_c, altitude_ft)
    if (temperature_f := row.get("temperature_f")) is not None:
        return compute_isa_deviation_c((temperature_f - 32.0) / 1.8, altitude_ft)
    return row.get("isa_deviation_c")


def _fill_temperatures(points: list[WeatherPoint], measured: list[WeatherPoint]) -> list[WeatherPoint]:
    """Interpolate empty temperature cells, which forecasts have at their lowest level."""
    if not (points and measured):
        return points
    weather = Weather(measured)
    return [
        point._replace(
            isa_deviation_c=weather.sample(*point[:2], point.altitude_ft, point.time_s).isa_deviation_c
        )
        for point in points
    ]
