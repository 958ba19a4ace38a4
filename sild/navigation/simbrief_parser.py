"""The route in a SimBrief plan."""

from itertools import pairwise
from xml.etree.ElementTree import Element

from sild.flight.geodesy import compute_span
from sild.flight.units import M_PER_NM
from sild.navigation.route_builder import (
    IGNORED_DATA,
    RouteBuilder,
    RoutePoint,
    parse_number,
    to_optional_altitude_ft,
)
from sild.navigation.simbrief_document import (
    Fields,
    SimBriefDocument,
    parse_position,
    read_json_document,
    read_xml_document,
)

PLANNING_INPUTS = "read only by `sild plan`"
_DISTANCE_TOLERANCE = 0.01


def parse_simbrief_xml(root: Element, builder: RouteBuilder) -> None:
    """Add the plan to `builder`."""
    _parse_plan(read_xml_document(root, builder.source), builder)


def parse_simbrief_json(text: str, builder: RouteBuilder) -> None:
    """Add the plan to `builder`. `text` starts with a JSON object."""
    _parse_plan(read_json_document(text, builder.source), builder)


def _parse_plan(document: SimBriefDocument, builder: RouteBuilder) -> None:
    sections, fixes, _ = document
    builder.check_point_count(len(fixes))
    origin = _parse_airport(sections, "origin", builder)
    destination = _parse_airport(sections, "destination", builder)
    builder.points.append(origin)
    for number, fix in enumerate(fixes, 1):
        name = fix.get("ident", "")
        context = builder.format_context(name, number)
        altitude_ft = to_optional_altitude_ft(
            parse_number(fix.get("altitude_feet") or "0", f"{context} altitude_feet")
        )
        builder.points.append(
            RoutePoint(name, parse_position(fix, context), predicted_altitude_ft=altitude_ft)
        )
    if builder.points[-1].name != destination.name:
        builder.points.append(destination)
    builder.set_cruise_altitude(sections.get("general", {}).get("initial_altitude"), "initial_altitude")
    _add_warnings(sections, fixes, builder)
    _check_distance(sections.get("general", {}).get("route_distance"), builder)


def _parse_airport(sections: dict[str, Fields], section_name: str, builder: RouteBuilder) -> RoutePoint:
    fields, context = sections.get(section_name, {}), f"{builder.source}, {section_name}:"
    position = parse_position(fields, context)
    builder.elevations_ft[position] = parse_number(fields.get("elevation") or "0", f"{context} elevation")
    return RoutePoint(fields.get("icao_code", ""), position)


def _check_distance(text: str | None, builder: RouteBuilder) -> None:
    """SimBrief's first and last legs include maneuvers at the runways, which have no fixes."""
    stated_nm = parse_number(text or "0", f"{builder.source}: route_distance")
    positions = [point.position for point in builder.points if point.position]
    length_nm = sum(compute_span(start, end).length_m for start, end in pairwise(positions)) / M_PER_NM
    if stated_nm > length_nm * (1 + _DISTANCE_TOLERANCE):
        problem = "the plan's distance includes maneuvers that have no fixes"
        builder.add_warning(problem, f"{length_nm:,.0f} nm of its {stated_nm:,.0f} nm are flown")


def _add_warnings(sections: dict[str, Fields], fixes: list[Fields], builder: RouteBuilder) -> None:
    general = sections.get("general", {})
    is_present_by_subject = {
        "speeds": any(fix.get("ind_airspeed") or fix.get("mach") for fix in fixes),
        "fuel": sections.get("fuel"),
        "times": sections.get("times"),
        "aircraft type": sections.get("aircraft"),
        "runways": sections["origin"].get("plan_rwy") or sections["destination"].get("plan_rwy"),
        "alternates": sections.get("alternate"),
    }
    for subject, is_present in is_present_by_subject.items():
        if is_present:
            builder.add_warning(IGNORED_DATA, subject)
    planning_inputs = {
        "weather": any(fix.get("wind_spd") or fix.get("oat") for fix in fixes),
        "weights": sections.get("weights"),
        "cost index": general.get("costindex"),
    }
    for subject in filter(planning_inputs.get, planning_inputs):
        builder.add_warning(PLANNING_INPUTS, subject)
    for field_name in ("sid_ident", "star_ident"):
        builder.add_procedure_warning(general.get(field_name, ""))
