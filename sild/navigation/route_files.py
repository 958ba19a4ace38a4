"""Loading a route with the parser for its format, and the CSV format."""

import re
from dataclasses import replace
from pathlib import Path

from sild.errors import InputError
from sild.files import read_bytes, read_text, resolve_user_or_shipped
from sild.flight.units import ALTITUDE_UNITS, ANGLE_UNITS, Speed, parse_speed
from sild.navigation.flightgear_parser import parse_flightgear
from sild.navigation.fms_parser import parse_fms
from sild.navigation.format_detection import RouteFormat, detect_encoding, detect_format
from sild.navigation.garmin_parser import parse_garmin
from sild.navigation.gpx_parser import parse_gpx
from sild.navigation.little_navmap_parser import parse_little_navmap
from sild.navigation.pln_parser import parse_pln
from sild.navigation.route import MAX_WAYPOINTS, SHIPPED_ROUTES, Route
from sild.navigation.route_builder import PointLimits, RouteBuilder, RoutePoint, to_speed
from sild.navigation.simbrief_parser import parse_simbrief_json, parse_simbrief_xml
from sild.navigation.xml_tree import check_depth, parse_xml
from sild.tables import Column, Limits, read_rows
from sild.tables.headings import split_words
from sild.tables.layout import Layout

MAX_ROUTE_BYTES = 1 << 20

_MAX_FLIGHT_LEVEL = 600
_WEATHER_HEADING = re.compile(r"wind|\b(temp|temperature|oat|sat|isa)\b")
_IGNORED_WEATHER = "ignored columns of wind or temperature, which are read only from a --weather table"

ALTITUDE_COLUMN = Column(
    "altitude_ft",
    aliases=("altitude", "alt"),
    other_units={"flight_level": 100.0, "fl": 100.0},
    units=ALTITUDE_UNITS,
    required=True,
    above_1000=True,
)
_COORDINATE = Column("", units=ANGLE_UNITS, required=True, nullable=True, below_1000=True)
_ALTITUDE_LIMIT = replace(ALTITUDE_COLUMN, other_units={}, required=False, nullable=True)
_COLUMNS = [
    replace(_COORDINATE, name="lat", aliases=("lat", "latitude"), hemispheres="ns"),
    replace(_COORDINATE, name="lon", aliases=("lon", "longitude", "long", "lng"), hemispheres="ew"),
    replace(ALTITUDE_COLUMN, nullable=True),
    replace(
        _ALTITUDE_LIMIT, name="min_altitude_ft", aliases=("min_altitude", "min_alt", "above", "at_or_above")
    ),
    replace(
        _ALTITUDE_LIMIT, name="max_altitude_ft", aliases=("max_altitude", "max_alt", "below", "at_or_below")
    ),
    Column("speed", "text", aliases=("speed_kt", "speed_kts", "ias", "ias_kt", "max_speed", "max_speed_kt")),
    Column("mach", "text"),
    Column("name", "text", aliases=("ident", "waypoint", "id")),
]

# The tools that write these formats also use UTF-16 and single-byte encodings. The others are UTF-8.
_XML_PARSERS = {
    RouteFormat.SIMBRIEF_XML: parse_simbrief_xml,
    RouteFormat.LITTLE_NAVMAP: parse_little_navmap,
    RouteFormat.PLN: parse_pln,
    RouteFormat.GARMIN: parse_garmin,
    RouteFormat.GPX: parse_gpx,
}
_TEXT_PARSERS = {
    RouteFormat.SIMBRIEF_JSON: parse_simbrief_json,
    RouteFormat.FLIGHTGEAR: parse_flightgear,
    RouteFormat.FMS: parse_fms,
}


def check_altitude_unit(layout: Layout, max_altitude_ft: float) -> None:
    """Raise InputError if a table's altitudes have no unit, and all of them could be flight levels."""
    match = layout.get_match(ALTITUDE_COLUMN.name)
    is_assumed_ft = match and match.column.by_name and match.factor == 1.0 and not match.has_unit
    if is_assumed_ft and 0 < max_altitude_ft <= _MAX_FLIGHT_LEVEL:
        raise InputError(
            f"{layout.source}: no altitude is above {_MAX_FLIGHT_LEVEL}, so they could be flight levels or "
            "feet; name the column flight_level or altitude_ft"
        )


def load_route(given: Path | str | Route) -> Route:
    """Read a route in any supported format, whatever its suffix, or a shipped route by name."""
    if isinstance(given, Route):
        return given
    path = resolve_user_or_shipped(given, SHIPPED_ROUTES, ".csv")
    builder = RouteBuilder(path)
    content = read_bytes(path, "route", MAX_ROUTE_BYTES)
    route_format = detect_format(content, builder.source)
    if route_format in _XML_PARSERS:
        root = parse_xml(read_text(path, "route", MAX_ROUTE_BYTES, detect_encoding(content)), builder.source)
        check_depth(root, builder.source)
        _XML_PARSERS[route_format](root, builder)
    elif route_format in _TEXT_PARSERS:
        _TEXT_PARSERS[route_format](read_text(path, "route", MAX_ROUTE_BYTES), builder)
    else:
        _parse_csv(path, builder)
    return builder.build_route()


def _parse_speed_cell(text: str | None, context: str) -> Speed | None:
    """A number below 1 is a Mach number, and 0 is no speed."""
    text = (text or "0").replace(",", ".")
    if re.fullmatch(r"\d*\.?\d+", text[:32], re.ASCII):
        return to_speed(float(text[:32]), f"{context} speed")
    try:
        speed = parse_speed(text)
    except InputError as error:
        raise InputError(f"{context} {error}") from None
    if speed.kind == "econ" or speed.changeover_kt:
        raise InputError(f"{context} speed {text!r:.40} must be knots or a Mach number, like 250 or M0.78")
    return speed


def _parse_csv(path: Path, builder: RouteBuilder) -> None:
    rows = read_rows(path, "route", _COLUMNS, Limits(MAX_ROUTE_BYTES, MAX_WAYPOINTS))
    for heading in rows.ignored_columns:
        is_weather = _WEATHER_HEADING.search(" ".join(split_words(heading)))
        builder.add_warning(_IGNORED_WEATHER if is_weather else "ignored columns", heading)
    builder.may_have_predictions = False
    for row in rows:
        name, position = row["name"] or "", (row["lat"], row["lon"])
        speed = _parse_speed_cell(row["speed"] or row["mach"], f"{builder.source}, line {row['line']}:")
        limits = PointLimits(row["min_altitude_ft"], row["max_altitude_ft"], speed)
        if name and position == (None, None):
            # CSV has no waypoint type, so the name might match an airport by coincidence.
            builder.add_warning("waypoints without coordinates are read as airports", name)
            builder.points.append(RoutePoint(name, None, row["altitude_ft"], limits=limits))
        elif None in position:
            column = "lat" if row["lat"] is None else "lon"
            raise InputError(f"{builder.source}, line {row['line']}: {column} is empty; fill it in")
        else:
            builder.points.append(RoutePoint(name, position, row["altitude_ft"], limits=limits))
