"""The fuel that a plan saves at the baseline's arrival time, with both flown on embedded JSBSim.

python -m tests.benchmarks.planning_saving [--predict] [DISTANCE_NM ...]

With --predict nothing is flown. Each trip is eastbound with the default payload, and its plan and baseline
start at the same weight, altitude and speed. The plan's required time is the baseline's flown time.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import sild
from tests.support.planning import WEATHERS, build_trip

DISTANCES_NM = (300, 800, 1500, 2800)
TICK_HZ = 5
REANALYSIS = (
    Path(__file__).resolve().parents[3] / "shared" / "data" / "weather" / "era5-europe-2021-05-01.csv"
)
REANALYSIS_TRIPS = (
    ("LFPG", "LOWW"),
    ("LOWW", "LFPG"),
    ("EHAM", "LIRF"),
    ("LIRF", "EHAM"),
    ("EDDB", "LEBL"),
    ("LEBL", "EDDB"),
)


def measure_plan(plan, is_flown):
    """Return the fuel and time of `plan`, and the flown fuel's excess over the planned in percent."""
    planned = plan.trajectory
    if not is_flown:
        return planned.fuel_lb, planned.duration_s, 0.0
    result = sild.fly(plan=plan, tick_hz=TICK_HZ)
    assert result.route["finished"] and not result.warnings, result
    return result.fuel_lb, result.duration_s, 100 * (result.fuel_lb / planned.fuel_lb - 1)


def compare_trip(route, weather, label, is_flown):
    """Print one row, and return the saving in percent, the delay and the two errors in fuel."""
    first = sild.plan(*route, weather=weather)
    baseline_lb, baseline_s, baseline_error_pct = measure_plan(first.baseline_plan, is_flown)
    result = sild.plan(*route, weather=weather, weight=first.weight_lb, flight_time=baseline_s)
    fuel_lb, time_s, error_pct = measure_plan(result.flight_plan, is_flown)
    saving_pct = 100 * (1 - fuel_lb / baseline_lb)
    levels = "/".join(f"{level_ft / 100:.0f}" for level_ft in result.cruise_levels_ft)
    print(
        f"{label:20} baseline {baseline_lb:6.0f} lb {baseline_s:6.0f} s at FL"
        f"{first.baseline['cruise_levels_ft'][0] / 100:.0f}; plan saves {saving_pct:5.2f}%, "
        f"{time_s - baseline_s:+3.0f} s, at FL{levels}; flown over planned {error_pct:+.2f}%, "
        f"baseline {baseline_error_pct:+.2f}%",
        flush=True,
    )
    return saving_pct, time_s - baseline_s, error_pct, baseline_error_pct


def run_benchmark(arguments):
    is_flown = "--predict" not in arguments
    distances_nm = [int(argument) for argument in arguments if argument != "--predict"] or DISTANCES_NM
    rows_by_weather = defaultdict(list)
    for distance_nm in distances_nm:
        for name, weather in WEATHERS.items():
            row = compare_trip([build_trip(distance_nm)], weather, f"{distance_nm} nm, {name}", is_flown)
            rows_by_weather[name].append(row)
            rows_by_weather["all three"].append(row)
    if REANALYSIS.exists() and distances_nm is DISTANCES_NM:
        rows_by_weather["real winds"] = [
            compare_trip(airports, REANALYSIS, "-".join(airports), is_flown) for airports in REANALYSIS_TRIPS
        ]
    for name, rows in rows_by_weather.items():
        savings_pct, delays_s, *errors_pct = zip(*rows, strict=True)
        print(
            f"{name}: saves {fmean(savings_pct):.2f}% ({min(savings_pct):.2f} to {max(savings_pct):.2f}), "
            f"within {max(map(abs, delays_s)):.0f} s; flown fuel within "
            f"{max(abs(error_pct) for column in errors_pct for error_pct in column):.2f}% of the planned"
        )


if __name__ == "__main__":
    run_benchmark(sys.argv[1:])
