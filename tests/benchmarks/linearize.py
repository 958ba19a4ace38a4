"""Linear modes and delay margins against flown ones: python -m tests.benchmarks.linearize [NAME ...]

A NAME is an aircraft, or a model bundled with JSBSim. `b738:lqr` adds a controller from examples/.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import sild
from sild.control.registry import ControllerRegistry
from sild.control.schedule import load_schedule_or_default
from sild.flight.aircraft import load_aircraft
from sild.studies.aircraft_import.model_files import list_bundled_models
from tests.support.flown_margins import bisect_stability_limit, is_stable_in_flight, measure_flown_modes

EXAMPLES = Path(__file__).parents[2] / "examples"
DEFAULT_NAMES = ("b738", "b738:lqr", "A320", "c172p", "787-8", "DHC6")


def print_row(name, linear, flown):
    print(f"  {name:<22} linear {linear:8.4g}  flown {flown:8.4g}  {linear / flown - 1:+.1%}", flush=True)


def compare_with_flights(source, controllers):
    aircraft, started_s = load_aircraft(source), process_time()
    plugins = [EXAMPLES] if controllers else []
    result = sild.linearize(aircraft=source, controllers=controllers, plugins=plugins)
    print(aircraft.name, *controllers, f"linearized in {process_time() - started_s:.1f} s of CPU")
    modes = {mode.name: mode for mode in result.modes}
    for name, (period_s, damping) in measure_flown_modes(aircraft).items():
        print_row(f"{name} period", modes[name].period_s, period_s)
        print_row(f"{name} damping", modes[name].damping, damping)
    options = {
        "link_delay_s": 0.0,
        "controllers": controllers,
        "registry": ControllerRegistry(plugins),
        "schedule": load_schedule_or_default(aircraft, None),
    }
    for command, margins in result.margins.items():
        if margins.delay_s < 60.0:
            is_stable = partial(is_stable_in_flight, aircraft, command, **options)
            flown_s = bisect_stability_limit(
                is_stable, "delay_s", 1.47 * margins.delay_s, 0.5 * margins.delay_s
            )
            print_row(f"{command} delay margin", margins.delay_s, flown_s)


def main(arguments):
    with TemporaryDirectory() as directory:
        for argument in arguments or DEFAULT_NAMES:
            source, *controllers = argument.split(":", 1)
            if source in list_bundled_models():
                source = sild.import_aircraft(source, out=Path(directory, argument)).aircraft.directory
            compare_with_flights(source, controllers)


if __name__ == "__main__":
    main(sys.argv[1:])
