"""Airport positions and elevations from `airportsdata`.

A search by position loads the database in a child process: in the daemon, parsing it would hold the GIL
against the tick, and the allocator would keep its memory.
"""

import csv
import json
import re
import subprocess
import sys
from bisect import bisect
from functools import lru_cache
from importlib.util import find_spec
from math import cos, hypot, radians
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import NamedTuple

from sild.errors import SildError
from sild.flight.geodesy import Position
from sild.flight.units import wrap_180

MAX_ELEVATION_FT = 15_000.0  # above every airport
TERMINAL_HEIGHT_FT = 1500.0  # a flight starts and ends this high over its airports
_AIRPORT_RADIUS_DEG = 0.045  # of a great circle: 5 km


class Airport(NamedTuple):
    """`position` is its reference point."""

    icao_code: str
    position: Position
    elevation_ft: float


def is_at_airport(position: Position, airport: Position) -> bool:
    """Return whether `position` is within 5 km of `airport`, on a flat Earth: this runs for every pair."""
    north_deg = position[0] - airport[0]
    east_deg = wrap_180(position[1] - airport[1]) * cos(radians(airport[0]))
    return hypot(north_deg, east_deg) <= _AIRPORT_RADIUS_DEG


@lru_cache(maxsize=64)
def find_airport(code: str, allows_iata: bool = False) -> Airport | None:
    """Search the database's text for one ICAO code: parsing the whole table would take 0.3 s."""
    code = code.strip().upper()
    if not (code.isascii() and code.isalnum() and len(code) in (3, 4)):
        return None
    spec = find_spec("airportsdata")
    if not (spec and spec.origin):
        raise SildError("the airport lookup failed; check that airportsdata is installed")
    with (
        Path(spec.origin).with_name("airports.csv").open("rb") as file,
        mmap(file.fileno(), 0, access=ACCESS_READ) as table,
    ):
        header = table.readline()
        start = table.find(f'\n"{code}",'.encode())
        if start < 0 and allows_iata and (match := re.search(f'\n"\\w+","{code}",'.encode(), table)):
            start = match.start()
        if start < 0:
            return None
        table.seek(start + 1)
        row = next(csv.DictReader([header.decode(), table.readline().decode()]))
    return Airport(row["icao"], (float(row["lat"]), float(row["lon"])), float(row["elevation"]))


@lru_cache(maxsize=16)
def find_elevations_ft(positions: frozenset[Position]) -> dict[Position, float]:
    """Return the elevation of each airport at one of `positions`, by its reference point."""
    if not positions:
        return {}
    command = [sys.executable, "-P", "-m", __name__]
    result = subprocess.run(command, input=json.dumps(sorted(positions)), capture_output=True, text=True)
    if result.returncode:
        raise SildError(f"the airport lookup failed; check that airportsdata is installed: {result.stderr}")
    return {(lat_deg, lon_deg): elevation_ft for lat_deg, lon_deg, elevation_ft in json.loads(result.stdout)}


def _print_matches() -> None:
    import airportsdata

    airports, keys = airportsdata.load("ICAO"), json.load(sys.stdin)
    rows = sorted((airport["lat"], airport["lon"], airport["elevation"]) for airport in airports.values())
    nearby_rows = []
    for lat_deg, lon_deg in keys:
        start_index = bisect(rows, (lat_deg - _AIRPORT_RADIUS_DEG,))
        end_index = bisect(rows, (lat_deg + _AIRPORT_RADIUS_DEG,))
        candidates = rows[start_index:end_index]
        nearby_rows += [row for row in candidates if is_at_airport((lat_deg, lon_deg), row[:2])]
    json.dump(nearby_rows, sys.stdout)


if __name__ == "__main__":
    _print_matches()
