"""The XML .pln flight plans of FSX, Prepar3D and MSFS."""

import re
from xml.etree.ElementTree import Element

from sild.errors import InputError
from sild.flight.geodesy import Position
from sild.navigation.route_builder import (
    IGNORED_DATA,
    PointLimits,
    RouteBuilder,
    RoutePoint,
    parse_number,
    to_optional_altitude_ft,
    to_speed,
)
from sild.navigation.xml_tree import get_text

_NUMBER = r"\d++(?:\.\d++)?+"
# Degrees, optional minutes and optional seconds. Planners write the degree sign in many ways.
_ANGLE = rf"(?:{_NUMBER}[^\d.,+-]*+){{1,3}}"
_WORLD_POSITION = re.compile(
    rf"([NS])\s*+({_ANGLE}),\s*+([EW])\s*+({_ANGLE})(?:,\s*+([+-]?\d++(?:[.,]\d++)?))?", re.ASCII
)
_DECIMAL_COMMA = re.compile(r"""(?<=\d),(?=\d++['"])""")
_NAVAID_TYPES = ("vor", "ndb")
_PROCEDURE_TAGS = ("DepartureFP", "ArrivalFP", "ApproachTypeFP")


def parse_pln(root: Element, builder: RouteBuilder) -> None:
    """Add the plan to `builder`."""
    if (plan := root.find("FlightPlan.FlightPlan")) is None:
        raise InputError(
            f"{builder.source} is a simulator document with no <FlightPlan.FlightPlan>; name a .pln file"
        )
    elements = plan.findall("ATCWaypoint")
    builder.check_point_count(len(elements))
    # In an IFR plan, WorldPosition has the planner's own climb and descent, not the author's altitudes.
    is_vfr = get_text(plan, "FPType").upper() != "IFR"
    for number, element in enumerate(elements, 1):
        _parse_waypoint(element, number, is_vfr, builder)
    builder.departure_code = _parse_header_airport(plan, "Departure", builder)
    builder.destination_code = _parse_header_airport(plan, "Destination", builder)
    builder.set_cruise_altitude(get_text(plan, "CruisingAlt").replace(",", "."), "CruisingAlt")
    if is_vfr:
        _remove_navaid_elevations(elements, builder)
    for tag in _PROCEDURE_TAGS:
        for element in plan.iter(tag):
            builder.add_procedure_warning((element.text or "").strip())
    if get_text(plan, ".//RunwayNumberFP") or get_text(plan, "DeparturePosition"):
        builder.add_warning(IGNORED_DATA, "runways")


def _get_type(element: Element) -> str:
    return get_text(element, "ATCWaypointType").lower()


def _parse_waypoint(element: Element, number: int, is_vfr: bool, builder: RouteBuilder) -> None:
    is_airport = _get_type(element) == "airport"
    element_id, ident = element.get("id", "").strip(), get_text(element, "ICAO/ICAOIdent")
    name = (ident or element_id) if is_airport else (element_id or ident)  # an airport's id may be its city
    context = builder.format_context(name, number)
    position = altitude_ft = None
    if text := get_text(element, "WorldPosition"):
        position, altitude_text = _parse_world_position(text, f"{context} WorldPosition")
        if is_airport:
            builder.elevations_ft[position] = parse_number(altitude_text, f"{context} elevation")
        else:
            altitude_ft = builder.parse_altitude_ft(altitude_text, name, f"{context} altitude")
    elif not is_airport:
        raise InputError(
            f"{context} it has no position, as is usual in an MSFS 2024 plan, and sild has no navigation "
            "database; export the plan for MSFS 2020, or as a SimBrief, Little Navmap or X-Plane .fms plan"
        )
    point = (
        RoutePoint(name, position, altitude_ft)
        if is_vfr
        else RoutePoint(name, position, predicted_altitude_ft=altitude_ft)
    )
    builder.points.append(point if is_airport else _add_restrictions(point, element, context))


def _add_restrictions(point: RoutePoint, element: Element, context: str) -> RoutePoint:
    """0 and -1 mean no restriction."""
    speed_kt, *altitudes_ft = (
        parse_number(get_text(element, tag).replace(",", ".") or "0", f"{context} {tag}")
        for tag in ("SpeedMaxFP", "Alt1FP", "Alt2FP")
    )
    altitudes_ft = sorted(filter(to_optional_altitude_ft, altitudes_ft))
    limits = PointLimits(speed=to_speed(speed_kt, f"{context} SpeedMaxFP"))
    description = get_text(element, "AltDescFP").upper()
    if not altitudes_ft:
        return point._replace(limits=limits)
    if description.endswith(("ABOVE", "BETWEEN")):
        limits = limits._replace(min_altitude_ft=altitudes_ft[0])
    if description.endswith(("BELOW", "BETWEEN")):
        limits = limits._replace(max_altitude_ft=altitudes_ft[-1])
    return point._replace(altitude_ft=None if any(limits[:2]) else altitudes_ft[0], limits=limits)


def _parse_header_airport(plan: Element, prefix: str, builder: RouteBuilder) -> str:
    """Return the airport's code, and store its position if the header has one."""
    code = get_text(plan, f"{prefix}ID")
    if text := get_text(plan, f"{prefix}LLA"):
        builder.airport_positions[code], _ = _parse_world_position(text, f"{builder.source}: {prefix}LLA")
    return code


def _parse_world_position(text: str, context: str) -> tuple[Position, str]:
    """Return the position, and the text of the altitude in feet."""
    if not (match := _WORLD_POSITION.fullmatch(_DECIMAL_COMMA.sub(".", text))):
        raise InputError(f"{context} {text!r:.60} must be like N47° 27' 29.00\",E8° 32' 53.00\",+001416.00")
    position = _parse_angle_deg(match[1], match[2], context), _parse_angle_deg(match[3], match[4], context)
    return position, (match[5] or "0").replace(",", ".")


def _parse_angle_deg(hemisphere: str, text: str, context: str) -> float:
    degrees, minutes, seconds, *_ = [*map(float, re.findall(_NUMBER, text, re.ASCII)), 0.0, 0.0]
    if degrees > 180 or max(minutes, seconds) > 60:  # planners round 59.999 up to 60.00
        raise InputError(f"{context} {text!r:.40} must have at most 180 degrees, 60 minutes and 60 seconds")
    angle_deg = degrees + minutes / 60 + seconds / 3600
    return -angle_deg if hemisphere in "SW" else angle_deg


def _remove_navaid_elevations(elements: list[Element], builder: RouteBuilder) -> None:
    """A plan with no vertical profile may give each navaid's elevation, which must not be flown."""
    altitudes_ft = {
        index: point.altitude_ft for index, point in enumerate(builder.points) if point.altitude_ft
    }
    cruise_altitude_ft = builder.cruise_altitude_ft or 0.0
    if all(
        _get_type(elements[index]) in _NAVAID_TYPES and altitude_ft < cruise_altitude_ft
        for index, altitude_ft in altitudes_ft.items()
    ):
        for index in altitudes_ft:
            builder.points[index] = builder.points[index]._replace(altitude_ft=None)
            builder.add_warning("ignored the altitudes of navaids, as elevations", builder.points[index].name)
