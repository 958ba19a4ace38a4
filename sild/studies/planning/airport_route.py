"""The direct route between two airports."""

from sild.errors import InputError
from sild.navigation.airports import TERMINAL_HEIGHT_FT, Airport, find_airport
from sild.navigation.route import Route, Waypoint


def _get_airport(code: str) -> Airport:
    if airport := find_airport(code, allows_iata=True):
        return airport
    raise InputError(
        f"airport {code.strip().upper()!r:.40} is unknown; give its ICAO or IATA code, like EHAM or AMS"
    )


def build_airport_route(origin: str, destination: str) -> Route:
    """Join two airports, given by their ICAO or IATA codes, with a geodesic."""
    airports = [_get_airport(code) for code in (origin, destination)]
    start_ft, end_ft = (airport.elevation_ft + TERMINAL_HEIGHT_FT for airport in airports)
    return Route(
        "-".join(airport.icao_code for airport in airports),
        [Waypoint(*airport.position, None, airport.icao_code) for airport in airports],
        start_altitude_ft=start_ft,
        end_altitude_ft=end_ft,
    )
