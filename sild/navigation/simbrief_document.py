"""SimBrief's operational flight plan (OFP) as text fields. Its XML and JSON have the same field names."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from sild.errors import InputError
from sild.files import parse_json
from sild.flight.geodesy import Position
from sild.navigation.route_builder import parse_number
from sild.navigation.xml_tree import get_fields

type Fields = dict[str, str]


class SimBriefDocument(NamedTuple):
    """The fields of each section, of each fix in the navlog, and of each fix's forecast levels."""

    sections: dict[str, Fields]
    fixes: list[Fields]
    forecasts: list[list[Fields]]


def read_xml_document(root: Element, source: str) -> SimBriefDocument:
    """`source` names the file in error messages."""
    fixes = _require_fixes(root.findall("navlog/fix"), source)
    return SimBriefDocument(
        {section.tag: get_fields(section) for section in root},
        [get_fields(fix) for fix in fixes],
        [[get_fields(level) for level in fix.iterfind("wind_data/level")] for fix in fixes],
    )


def read_json_document(text: str, source: str) -> SimBriefDocument:
    """`text` starts with a JSON object."""
    plan = parse_json(text, source)
    fixes = _require_fixes(_get_items(plan, "navlog", "fix"), source)
    return SimBriefDocument(
        {name: _get_json_fields(values[0]) for name, value in plan.items() if (values := _to_list(value))},
        [_get_json_fields(fix) for fix in fixes],
        [[_get_json_fields(level) for level in _get_items(fix, "wind_data", "level")] for fix in fixes],
    )


def parse_position(fields: Fields, context: str) -> Position:
    """Return the position of a fix or an airport. `context` starts an error message."""
    lat_deg = parse_number(fields.get("pos_lat"), f"{context} pos_lat")
    return lat_deg, parse_number(fields.get("pos_long"), f"{context} pos_long")


def _require_fixes[Fix](fixes: list[Fix], source: str) -> list[Fix]:
    if not fixes:
        raise InputError(
            f"{source} is a SimBrief plan with no fixes in its navlog; "
            "generate it again with Detailed Navlog enabled"
        )
    return fixes


def _get_items(parent: object, name: str, item_name: str) -> list[object]:
    """Older files mirror the XML's two levels, such as <navlog><fix>."""
    value = parent.get(name) if isinstance(parent, dict) else None
    return _to_list(value.get(item_name) if isinstance(value, dict) else value)


def _to_list(value: object) -> list[object]:
    """SimBrief omits the array around a single item, and writes an absent one as an empty object."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def _get_json_fields(value: object) -> Fields:
    items = value.items() if isinstance(value, dict) else ()
    return {name: str(item).strip() for name, item in items if isinstance(item, str | int | float)}
