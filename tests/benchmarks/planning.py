"""The planner against Boeing's tables and a grid search, and its speed. Name parts to run only those."""

import random
import sys
from statistics import fmean, median
from time import process_time

import sild
from sild.flight.weather import CALM_WEATHER
from sild.navigation.plan import build_track
from sild.performance.planning.trajectory import Solution
from sild.studies.planning.loading import Loading, solve_flight
from tests.support.planning import (
    WEATHERS,
    GridSearch,
    build_trip,
    compute_descent_errors_pct,
    compute_trip_errors_pct,
    load_b738,
)

GRID_DISTANCES_NM = (300, 800, 1500, 2800)
TIMETABLE_ROUTE_COUNT = 200


def compare_tables():
    for name, errors_pct in (
        ("trip fuel", compute_trip_errors_pct()),
        ("descent", compute_descent_errors_pct()),
    ):
        for (*row, is_held_out), error_pct in errors_pct.items():
            print(f"{name} {row}: {error_pct:+.1f}%{', held out' if is_held_out else ''}")
        held_out_pct = [abs(error_pct) for key, error_pct in errors_pct.items() if key[-1]]
        all_pct = list(map(abs, errors_pct.values()))
        print(
            f"{name}: mean {fmean(all_pct):.1f}%, held out {fmean(held_out_pct):.1f}%, "
            f"worst {max(all_pct):.1f}%"
        )


def compare_grid_search():
    """At the baseline's time. Nothing on the grid can save more fuel at that time than it saves in cost."""
    gaps_pct = []
    for distance_nm in GRID_DISTANCES_NM:
        for name, weather in WEATHERS.items():
            route = build_trip(distance_nm)
            first = sild.plan(route, weather=weather)
            time_s = first.baseline["enroute_time_s"]
            plan = sild.plan(route, weather=weather, weight=first.weight_lb, flight_time=time_s).flight_plan
            search, cost_lb = (
                GridSearch(plan),
                Solution(plan.strategy, plan.trajectory, plan.cost_index).cost_lb,
            )
            gaps_pct.append(100 * (cost_lb - search.find_min_cost_lb()) / plan.trajectory.fuel_lb)
            print(
                f"{distance_nm} nm, {name}: {gaps_pct[-1]:+.3f}% over the best of {search.evaluation_count}",
                flush=True,
            )
    print(f"grid search: mean gap {fmean(gaps_pct):+.3f}%, worst {max(gaps_pct):+.3f}%")


def measure_speed():
    """Random routes of 100 to 2,000 nm with a payload, as a timetable has."""
    generator, times_ms = random.Random(1), []
    for _ in range(TIMETABLE_ROUTE_COUNT):
        started_s = process_time()
        track = build_track(build_trip(generator.uniform(100, 2000), generator.uniform(0, 360)))
        solve_flight(*load_b738(), track, CALM_WEATHER, Loading(payload_lb=30_000), cost_index=20)
        times_ms.append(1000 * (process_time() - started_s))
    print(f"speed: median {median(times_ms):.0f} ms of CPU a plan; 1,000 routes in {fmean(times_ms):.0f} s")


PARTS = {"tables": compare_tables, "speed": measure_speed, "grid": compare_grid_search}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
