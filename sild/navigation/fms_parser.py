"""X-Plane's .fms flight plans, versions 1100 and 3."""

from sild.errors import InputError
from sild.navigation.airports import MAX_ELEVATION_FT, find_airport
from sild.navigation.route_builder import (
    SKIPPED_PROCEDURES,
    RouteBuilder,
    RoutePoint,
    parse_number,
    to_optional_altitude_ft,
)

_FIELD_COUNTS = {"3": 5, "1100": 6}  # of a waypoint's line, by version
_EMPTY_SLOT_TYPE, _AIRPORT_TYPE, _COORDINATE_TYPE = "0", "1", "28"
_PROCEDURE_KEYWORDS = ("SID", "SIDTRANS", "STAR", "STARTRANS", "APP", "APPTRANS")


def parse_fms(text: str, builder: RouteBuilder) -> None:
    """Add the plan to `builder`. The second non-empty line of `text` is like `1100 Version`."""
    lines = [(number, line.split()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    _, (version, *_) = lines[1]
    if version not in _FIELD_COUNTS:
        raise InputError(f"{builder.source} has version {version:.20}; sild reads versions 1100 and 3")
    header: dict[str, str] = {}
    for line_number, fields in lines[2:]:
        context = f"{builder.source}, line {line_number}:"
        if len(fields) == 1 and version == "3" and not builder.points:
            continue  # version 3's two counts
        if fields[0].isdigit():
            _parse_waypoint(fields, _FIELD_COUNTS[version], context, builder)
        elif len(fields) >= _FIELD_COUNTS[version]:
            raise InputError(f"{context} waypoint type {fields[0]!r:.20} must be an integer, like 11")
        elif len(fields) > 1:
            header[fields[0].upper()] = fields[1]
    for keyword in _PROCEDURE_KEYWORDS:
        if keyword in header:
            builder.add_warning(SKIPPED_PROCEDURES, header[keyword])
    builder.departure_code = header.get("ADEP", "")
    builder.destination_code = header.get("ADES", "")
    _check_complete(header, builder)


def _parse_waypoint(fields: list[str], field_count: int, context: str, builder: RouteBuilder) -> None:
    if len(fields) < field_count:
        raise InputError(f"{context} a waypoint has {field_count} fields, and this has {len(fields)}")
    waypoint_type, name = fields[:2]
    altitude_ft, lat_deg, lon_deg = (parse_number(field, context) for field in fields[-3:])
    has_position = bool(lat_deg or lon_deg) or waypoint_type == _COORDINATE_TYPE
    if waypoint_type == _EMPTY_SLOT_TYPE and not has_position:
        return  # version 3's padding
    # An airport's altitude is its elevation, and sild does not land.
    constraint_ft = None if waypoint_type == _AIRPORT_TYPE else to_optional_altitude_ft(altitude_ft)
    if waypoint_type == _AIRPORT_TYPE and has_position:
        # Some planners write the cruise altitude here, so the database has priority.
        is_elevation = not find_airport(name) and altitude_ft < MAX_ELEVATION_FT
        builder.elevations_ft[lat_deg, lon_deg] = altitude_ft if is_elevation else 0.0
    builder.points.append(RoutePoint(name, (lat_deg, lon_deg) if has_position else None, constraint_ft))


def _check_complete(header: dict[str, str], builder: RouteBuilder) -> None:
    """Some planners overstate NUMENR, so a plan that ends at its destination is not truncated."""
    declared_count = parse_number(header.get("NUMENR", "0"), f"{builder.source}: NUMENR")
    destination = header.get("ADES", header.get("DES"))
    points = builder.points
    if len(points) < declared_count and not (points and points[-1].name == destination):
        raise InputError(
            f"{builder.source} has {len(points)} waypoints, NUMENR says {declared_count:g}, and the last "
            "is not the destination; export it again, or correct NUMENR"
        )
