"""Little Navmap's .lnmpln flight plans."""

from xml.etree.ElementTree import Element

from sild.errors import InputError
from sild.navigation.route_builder import (
    IGNORED_DATA,
    SKIPPED_PROCEDURES,
    RouteBuilder,
    RoutePoint,
    parse_number,
    to_optional_altitude_ft,
)
from sild.navigation.xml_tree import get_text

_IGNORED_PATHS = {"departure position": "Departure/Pos", "aircraft type": "AircraftPerformance/Type"}


def parse_little_navmap(root: Element, builder: RouteBuilder) -> None:
    """Add the plan to `builder`."""
    elements = root.findall("Flightplan/Waypoints/Waypoint")
    if not elements:
        raise InputError(f"{builder.source} is a Little Navmap plan with no <Waypoint>; save it again")
    builder.check_point_count(len(elements))
    for number, element in enumerate(elements, 1):
        _parse_waypoint(element, number, builder)
    builder.set_cruise_altitude(get_text(root, "Flightplan/Header/CruisingAlt"), "CruisingAlt")
    for procedure in root.iterfind("Flightplan/Procedures/*"):
        builder.add_warning(SKIPPED_PROCEDURES, f"{procedure.tag} {get_text(procedure, 'Name')}".strip())
    for subject, path in _IGNORED_PATHS.items():
        if root.find(f"Flightplan/{path}") is not None:
            builder.add_warning(IGNORED_DATA, subject)
    for alternate in root.iterfind("Flightplan/Alternates/*"):
        builder.add_warning(IGNORED_DATA, f"alternate {get_text(alternate, 'Ident')}".strip())


def _parse_waypoint(element: Element, number: int, builder: RouteBuilder) -> None:
    name = get_text(element, "Ident") or get_text(element, "Name")
    context = builder.format_context(name, number)
    if (position_element := element.find("Pos")) is None:
        raise InputError(f"{context} it has no <Pos>; save the plan again from Little Navmap")
    lat_deg, lon_deg = (parse_number(position_element.get(key), f"{context} {key}") for key in ("Lat", "Lon"))
    position, altitude_text = (lat_deg, lon_deg), position_element.get("Alt")
    if get_text(element, "Type").upper() == "AIRPORT":
        builder.elevations_ft[position] = parse_number(altitude_text or "0", f"{context} Alt")
        altitude_ft = None
    else:
        altitude_ft = to_optional_altitude_ft(parse_number(altitude_text or "0", f"{context} Alt"))
    builder.points.append(RoutePoint(name, position, predicted_altitude_ft=altitude_ft))
