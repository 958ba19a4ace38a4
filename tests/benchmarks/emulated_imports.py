"""Imported aircraft behind each emulator, in light turbulence: what the link reads, against the truth.

python -m tests.benchmarks.emulated_imports [NAME ...]
"""

import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import sild
from sild.flight.axes import ALL_AXES
from sild.flight.condition import Condition
from sild.flight.units import Speed
from tests.support.loopback import SIMULATORS, TICK_PERIOD_S, open_loopback

NAMES = ("737", "A320", "787-8", "c172p", "DHC6", "B747")
DURATION_S = 40


def run_benchmark(aircraft, simulator):
    """Fly a 4% speed step, and return the relative errors of the mean readings in percent."""
    cruise = aircraft.cruise
    start = Condition(cruise.altitude_ft, cruise.weight_lb, cruise.speed_kt, turbulence="light")
    with open_loopback(simulator, aircraft=aircraft, start=start) as harness:
        harness.set_targets(speed=Speed("kt", 0.96 * cruise.speed_kt))
        pairs = [
            (harness.run(TICK_PERIOD_S)[0], harness.state) for _ in range(round(DURATION_S / TICK_PERIOD_S))
        ]
        assert harness.axes == ALL_AXES, harness.get_fault()
    errors_pct = {}
    for field in ("fuel_flow_pph", "weight_lb", "throttle"):
        expected, actual = (fmean(getattr(pair[index], field) for pair in pairs) for index in (0, 1))
        errors_pct[field] = 100 * (actual / expected - 1)
    return errors_pct


if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        with TemporaryDirectory() as directory:
            imported = sild.import_aircraft(name, out=Path(directory)).aircraft
            for simulator in SIMULATORS:
                errors = (
                    f"{field} {error:+.3f}%" for field, error in run_benchmark(imported, simulator).items()
                )
                print(f"{name:6} {simulator:11}", "  ".join(errors), flush=True)
