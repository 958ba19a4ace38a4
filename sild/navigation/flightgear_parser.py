"""The XML of FlightGear's route manager, versions 1 and 2."""

from sild.errors import InputError
from sild.flight.geodesy import Position, offset_position
from sild.flight.units import M_PER_FT, M_PER_NM
from sild.navigation.route import MAX_WAYPOINTS
from sild.navigation.route_builder import (
    PointLimits,
    RouteBuilder,
    RoutePoint,
    parse_number,
    to_optional_altitude_ft,
    to_speed,
)
from sild.navigation.xml_tree import get_fields, parse_xml

# Their end depends on the flight, and any coordinates are those of a reference navaid.
_CONDITIONAL_LEG_TYPES = {"discontinuity", "vectors", "hdgToAlt", "radialIntercept", "dmeIntercept"}
_ALTITUDE_FACTORS = {"altitude-ft": 1.0, "flight-level": 100.0, "altitude-m": 1 / M_PER_FT}
_NO_RESTRICTION = ("none", "delete")
_LOOSE_RESTRICTIONS = ("above", "below", "computed")
_SPEED_RESTRICTIONS = ("at", "below", "mach")
_SPEED_FACTORS = {"speed": 1.0, "speed-mach": 1.0, "speed-kph": 1000 / M_PER_NM}


def parse_flightgear(text: str, builder: RouteBuilder) -> None:
    """Add the plan to `builder`."""
    source = builder.source
    root = parse_xml(text, source)
    version = (root.findtext("version") or "1").strip()
    if version not in ("1", "2"):
        raise InputError(f"{source} has version {version:.20}; sild reads versions 1 and 2")
    elements = root.findall("route/wp")
    if not 0 < len(elements) <= MAX_WAYPOINTS:
        hint = (
            ""
            if root.tag == "PropertyList"
            else f". Its root is <{root.tag:.40}>, which is no known format's"
        )
        raise InputError(
            f"{source} must have 1 to {MAX_WAYPOINTS:,} <wp> in its <route>, as FlightGear's route manager "
            f"saves it; it has {len(elements):,}{hint}"
        )
    for number, element in enumerate(elements, 1):
        _parse_waypoint(get_fields(element), number, builder)
    builder.departure_code = root.findtext("departure/airport", "").strip()
    builder.destination_code = root.findtext("destination/airport", "").strip()
    if (cruise := root.find("cruise")) is not None:
        builder.cruise_altitude_ft = _parse_altitude_ft(get_fields(cruise), f"{source}, cruise:")


def _parse_waypoint(fields: dict[str, str], number: int, builder: RouteBuilder) -> None:
    waypoint_type = fields.get("type")
    name = fields.get("to" if waypoint_type == "via" else "ident", "")
    label = name or f"waypoint {number}"
    context = builder.format_context(name, number)
    if waypoint_type in _CONDITIONAL_LEG_TYPES:
        builder.add_warning("skipped legs with no fixed position", f"{label} ({waypoint_type})")
        return
    position = _parse_position(fields, context)
    if waypoint_type == "runway":
        # Its altitude is its elevation, and sild does not land.
        code = fields.get("icao", label)
        builder.points.append(RoutePoint(name if position else code, position, runway_airport=code))
        return
    if waypoint_type == "via":
        builder.add_warning("skipped the fixes along airways", f"{fields.get('airway', 'airway')} to {label}")
    if waypoint_type == "hold" or "hold-count" in fields:
        builder.add_warning("holds are flown as ordinary waypoints", label)
    speed = None
    if fields.get("speed-restrict") in _SPEED_RESTRICTIONS:
        for tag, factor in _SPEED_FACTORS.items():
            speed = speed or to_speed(
                factor * parse_number(fields.get(tag, "0"), f"{context} {tag}"), f"{context} {tag}"
            )
    elif fields.get("speed-restrict") == "above":
        builder.add_warning("ignored minimum speeds", label)
    restriction = fields.get("alt-restrict", "at")
    altitude_ft = None if restriction in _NO_RESTRICTION else _parse_altitude_ft(fields, context)
    if restriction == "between":
        builder.add_warning("an altitude window is flown at its first altitude", label)
    above_ft, below_ft, computed_ft = (
        altitude_ft if restriction == kind else None for kind in _LOOSE_RESTRICTIONS
    )
    at_ft = None if restriction in _LOOSE_RESTRICTIONS else altitude_ft
    builder.points.append(
        RoutePoint(name, position, at_ft, "", PointLimits(above_ft, below_ft, speed), computed_ft)
    )


def _parse_position(fields: dict[str, str], context: str) -> Position | None:
    lat = fields.get("lat", fields.get("latitude-deg"))
    lon = fields.get("lon", fields.get("longitude-deg"))
    is_offset = fields.get("type") == "offset-navaid" or "offset-nm" in fields
    if lat is None and lon is None and not is_offset:
        return None
    if lat is None or lon is None:
        raise InputError(f"{context} sild has no navigation database; give it <lat> and <lon>, or remove it")
    position = parse_number(lat, f"{context} lat"), parse_number(lon, f"{context} lon")
    if fields.get("type") != "offset-navaid":
        return position
    radial_deg = parse_number(fields.get("radial-deg"), f"{context} radial-deg")
    distance_nm = parse_number(fields.get("distance-nm"), f"{context} distance-nm")
    return offset_position(position, radial_deg, distance_nm * M_PER_NM)


def _parse_altitude_ft(fields: dict[str, str], context: str) -> float | None:
    for tag, factor in _ALTITUDE_FACTORS.items():
        value = parse_number(fields.get(tag, "0"), f"{context} {tag}")
        if altitude_ft := to_optional_altitude_ft(value * factor):
            return altitude_ft
    return None
