"""Fly the example flight table on JSBSim.

    python config/budget/simulate_flights.py config/budget/simulated-flights.csv --force

Each flight is planned for a random payload, cost index, wind and temperature, and flown from 1,500 ft over
one airport to 1,500 ft over the other. There is no taxi, take-off, approach or detour.
"""

import sys
import tempfile
from pathlib import Path
from random import Random

from sild.flight.weather import Weather, compute_wind_components_kt
from sild.flight.weather_points import WeatherPoint
from sild.record.export import export_flights
from sild.record.outputs import check_output
from sild.studies.planning.plan import plan
from sild.studies.simulation.fly import fly

PAIRS = [
    *[("AMS", "LHR"), ("CDG", "FRA"), ("MAD", "BCN"), ("OSL", "CPH"), ("DUB", "AMS"), ("ZRH", "VIE")],
    *[("MUC", "FCO"), ("ARN", "HEL"), ("WAW", "FRA"), ("FCO", "ATH"), ("LHR", "MAD"), ("LIS", "BRU")],
]
ROUTES = [ends for pair in PAIRS for ends in (pair, pair[::-1])]


def draw_weather(rng: Random) -> Weather:
    """A westerly wind that grows from a fifth of its speed at sea level to all of it at FL350."""
    from_deg, jet_kt, isa_deviation_c = rng.uniform(220, 320), rng.uniform(0, 90), rng.uniform(-5, 10)
    return Weather(
        WeatherPoint(0, 0, 0, altitude_ft, *compute_wind_components_kt(from_deg, wind_kt), isa_deviation_c)
        for altitude_ft, wind_kt in ((0, jet_kt / 5), (35_000, jet_kt))
    )


def simulate(out: Path, routes: list[tuple[str, str]], force: bool = False) -> None:
    check_output(out, (), force)
    rng = Random(0)
    with tempfile.TemporaryDirectory() as run_directory:
        for ends in routes:
            payload, cost_index = f"{rng.randrange(6000, 20_001, 100)}kg", rng.randrange(10, 31)
            result = plan(*ends, payload=payload, cost_index=cost_index, weather=draw_weather(rng))
            fly(plan=result.flight_plan, tick_hz=5, out=Path(run_directory, "-".join(ends)))
        export_flights([run_directory], out, force=force)


if __name__ == "__main__":
    simulate(Path(sys.argv[1]), ROUTES, force="--force" in sys.argv[2:])
