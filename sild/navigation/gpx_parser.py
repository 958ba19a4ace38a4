"""The route of a GPX file, versions 1.0 and 1.1."""

from xml.etree.ElementTree import Element

from sild.errors import InputError
from sild.flight.units import M_PER_FT
from sild.navigation.airports import MAX_ELEVATION_FT, find_elevations_ft
from sild.navigation.route_builder import IGNORED_DATA, RouteBuilder, RoutePoint, parse_number
from sild.navigation.xml_tree import get_text

_IGNORED_PATHS = {"tracks": "trk", "waypoints outside the route": "wpt", "shaping points": "rte//rpt"}


def parse_gpx(root: Element, builder: RouteBuilder) -> None:
    """Add the first route to `builder`."""
    elements = builder.select_route(root, "rte", "rtept")
    if not elements:
        raise InputError(
            f"{builder.source} is a GPX file with no <rtept>; sild reads a route, so convert its track or "
            "its waypoints to one"
        )
    builder.check_point_count(len(elements))
    for number, element in enumerate(elements, 1):
        name = get_text(element, "name")
        context = builder.format_context(name, number)
        lat_deg, lon_deg = (parse_number(element.get(key), f"{context} {key}") for key in ("lat", "lon"))
        label = name or f"WP{number}"
        altitude_ft = builder.parse_altitude_ft(get_text(element, "ele"), label, f"{context} ele", M_PER_FT)
        builder.points.append(RoutePoint(name, (lat_deg, lon_deg), altitude_ft))
        if get_text(element, "overfly") == "true":
            builder.add_warning("fly-over waypoints are flown as fly-by", label)
    # GPX has no waypoint type, so only the database can tell an airport's elevation from an altitude.
    low_positions = frozenset(
        point.position
        for point in builder.points
        if point.position and point.altitude_ft and point.altitude_ft < MAX_ELEVATION_FT
    )
    builder.elevations_ft |= find_elevations_ft(low_positions)
    for subject, path in _IGNORED_PATHS.items():
        if root.find(path) is not None:
            builder.add_warning(IGNORED_DATA, subject)
