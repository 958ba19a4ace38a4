"""Imports JSBSim's bundled models: python -m tests.benchmarks.aircraft_import [--flown] [NAME ...]

--flown also compares computed margins at the cruise with the gain and delay that destabilize a flight.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import sild
from sild.studies.aircraft_import.model_files import list_bundled_models
from tests.support.flown_margins import bisect_stability_limit, compute_cruise_margins, is_stable_in_flight


def print_flown_margins(aircraft):
    margins = compute_cruise_margins(aircraft)
    for surface in ("elevator", "aileron"):
        computed, is_stable = margins[surface], partial(is_stable_in_flight, aircraft, surface)
        gain_db = bisect_stability_limit(is_stable, "gain_db", 1.7 * computed.gain_db)
        delay_s = bisect_stability_limit(is_stable, "delay_s", min(1.7 * computed.delay_s, 4.0))
        print(
            f"  {surface}: computed {computed.gain_db:.1f} dB and {computed.delay_s:.2f} s, "
            f"flown {gain_db:.1f} dB and {delay_s:.2f} s",
            flush=True,
        )


def main(arguments):
    names = [argument for argument in arguments if argument != "--flown"] or list_bundled_models()
    imported_count = 0
    with TemporaryDirectory() as directory:
        for name in names:
            try:
                result = sild.import_aircraft(name, out=Path(directory, name))
            except sild.InputError as error:
                print(error, flush=True)
                continue
            imported_count += 1
            gain_db = min(loop.gain_db for loop in result.margins.values())
            phase_deg = min(loop.phase_deg for loop in result.margins.values())
            print(f"{name} ({result.engine_type}): {gain_db:.1f} dB, {phase_deg:.0f} deg", flush=True)
            if "--flown" in arguments:
                print_flown_margins(result.aircraft)
    print(f"{imported_count} of {len(names)} imported")


if __name__ == "__main__":
    main(sys.argv[1:])
