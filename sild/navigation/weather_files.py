"""Loading weather from a table or a SimBrief plan."""

import sys
from pathlib import Path

import orjson

from sild.errors import InputError
from sild.files import read_bytes, read_text
from sild.flight.atmosphere import check_isa_deviation
from sild.flight.weather import Weather, build_uniform_weather
from sild.navigation.briefing import Briefing, build_briefing
from sild.navigation.format_detection import RouteFormat, detect_encoding, detect_format
from sild.navigation.route_files import MAX_ROUTE_BYTES
from sild.navigation.simbrief_document import read_json_document, read_xml_document
from sild.navigation.weather_table import LIMITS, read_weather_table
from sild.navigation.xml_tree import check_depth, parse_xml


def load_weather(source: Path | str | Weather | None, isa_deviation_c: float | None = None) -> Weather | None:
    """Read a table or a SimBrief plan, whatever its suffix. Return None if both arguments are None.

    `isa_deviation_c` replaces the temperatures of `source`. With no `source`, the air is calm.
    """
    if isa_deviation_c is not None:
        check_isa_deviation(isa_deviation_c)
    if source is None:
        return None if isa_deviation_c is None else build_uniform_weather(isa_deviation_c=isa_deviation_c)
    weather = source if isinstance(source, Weather) else _read_weather(Path(source))
    return weather if isa_deviation_c is None else weather.replace_isa_deviation(isa_deviation_c)


def _read_weather(path: Path) -> Weather:
    if (briefing := read_briefing(path, "weather")) is None:
        return read_weather_table(path)
    if briefing.weather is None:
        raise InputError(f"weather {path} is a SimBrief plan with no winds; generate it again with weather")
    return briefing.weather


def read_briefing(path: Path | str, role: str = "route") -> Briefing | None:
    """Return a SimBrief plan's weather, weights, cost index and levels, or None if `path` is not one.

    `role` names the file in error messages.
    """
    source = f"{role} {path}"
    if not Path(path).is_file():
        return None
    content = read_bytes(path, role, LIMITS.size_bytes, MAX_ROUTE_BYTES)
    try:
        route_format = detect_format(content, source)
    except InputError:
        return None
    if route_format is RouteFormat.SIMBRIEF_JSON:
        return build_briefing(read_json_document(read_text(path, role, MAX_ROUTE_BYTES), source), source)
    if route_format is RouteFormat.SIMBRIEF_XML:
        root = parse_xml(read_text(path, role, MAX_ROUTE_BYTES, detect_encoding(content)), source)
        check_depth(root, source)
        return build_briefing(read_xml_document(root, source), source)
    return None


if __name__ == "__main__":  # the daemon's child process
    try:
        sys.stdout.buffer.write(orjson.dumps(_read_weather(Path(sys.argv[1])).to_dict()))
    except InputError as error:
        print(error, end="", file=sys.stderr)
        sys.exit(error.exit_status)
