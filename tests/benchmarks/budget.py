"""Accuracy and speed of `sild budget`: `python -m tests.benchmarks.budget [anac|planned|simulated|speed]`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import airportsdata
import numpy as np
import polars as pl

from sild import budget
from tests.benchmarks.process_timing import time_command
from tests.support.simulated_flights import simulate_network

ANAC = Path(__file__).resolve().parents[3] / "shared" / "data" / "anac" / "resumo_anual_2025.csv"
MODELS = ("auto", "global", "sector", "haul", "pca-hdbscan")
FIGURES = ("median_route_error_pct", "p90_route_error_pct", "route_coverage_pct", "row_coverage_pct")


def _measure_errors(label, flights, **options):
    scores = budget.evaluate(flights, MODELS, **options)["models"]
    figures = {name: [round(score[key], 2) for key in FIGURES] for name, score in scores.items()}
    print(
        f"{label:<26}",
        *(f"{name} {row[0]:.2f}/{row[1]:.2f}" for name, row in figures.items()),
        sep="  ",
        end="",
    )
    print(f"  auto covers {figures['auto'][2]:.0f}% of routes, {figures['auto'][3]:.0f}% of rows", flush=True)
    return {label: figures}


def measure_anac(_directory):
    if not ANAC.is_file():
        print(f"skipped: {ANAC} is absent")
        return {}
    figures = {}
    for airline in ("GLO", "TAM", "AZU"):
        flights = budget.read_flights(ANAC, "anac", {"airline": [airline]})
        figures |= _measure_errors(airline, flights) | _measure_errors(
            f"{airline} without time", flights, without=["time"]
        )
        if airline == "GLO":
            figures |= _measure_errors("GLO from two codes", flights, without=["all"])
            figures |= _measure_errors("GLO in April", flights, period=True)
    return figures


def _write_timetable(path, route_count):
    """Routes between European airports, each with its own payload, wind and temperature."""
    rng = np.random.default_rng(0)
    airports = airportsdata.load("IATA").values()
    codes = [row["iata"] for row in airports if 36 < row["lat"] < 61 and -10 < row["lon"] < 30]
    ends = np.array([rng.choice(codes, 2, replace=False) for _ in range(route_count)])
    ranges = {"payload_kg": (4000, 19_000), "wind_kt": (-60, 60), "isa_dev_c": (-15, 15)}
    columns = {name: rng.uniform(*bounds, route_count).round() for name, bounds in ranges.items()}
    pl.DataFrame({"origin": ends[:, 0], "destination": ends[:, 1]} | columns).write_csv(path)


def _measure_timetable(directory):
    _write_timetable(directory / "timetable.csv", 1000)
    start_s = time.process_time()
    rows = budget.predict("b738", directory / "timetable.csv").table
    cpu_s = time.process_time() - start_s
    rows.tail(60).write_csv(directory / "sample.csv")
    exact_kg = budget.predict("b738", directory / "sample.csv").table["predicted_fuel_kg"]
    errors_pct = 100 * (rows["predicted_fuel_kg"].tail(60) / exact_kg - 1).abs()
    print(
        f"1,000 routes on b738: {cpu_s:.1f} s of CPU (target 60); against 60 exact plans, "
        f"{errors_pct.mean():.2f}% on average and {errors_pct.max():.2f}% at most"
    )
    return {"cpu_s": cpu_s, "mean_error_pct": errors_pct.mean(), "max_error_pct": errors_pct.max()}


def _measure_planned_errors(label, flights, columns, path):
    """Score route totals as `evaluate` does."""
    flights.select("origin", "destination", "flights", *columns).write_csv(path)
    rows = budget.predict("b738", path).table.with_columns(fuel_kg=flights["fuel_kg"] * flights["flights"])
    routes = (
        rows.drop("extrapolation").group_by("origin", "destination").sum().filter(pl.col("flights") >= 10)
    )
    errors_pct = 100 * (routes["predicted_fuel_kg"] / routes["fuel_kg"] - 1).to_numpy()
    figures = {
        "routes": routes.height,
        "median_route_error_pct": np.median(abs(errors_pct)),
        "p90_route_error_pct": np.quantile(abs(errors_pct), 0.9),
        "aggregate_error_pct": 100 * (rows["predicted_fuel_kg"].sum() / rows["fuel_kg"].sum() - 1),
        "route_coverage_pct": 100 * routes["fuel_kg"].is_between(routes["low_kg"], routes["high_kg"]).mean(),
        "half_width_pct": 100 * np.log(routes["high_kg"] / routes["predicted_fuel_kg"]).median(),
    }
    print(f"{label:<34}", *(f"{name} {value:.1f}" for name, value in figures.items()), sep="  ", flush=True)
    return {label: figures}


def measure_planned(directory):
    figures = {"timetable": _measure_timetable(directory)}
    if ANAC.is_file():
        flights = budget.read_flights(ANAC, "anac", {"airline": ["GLO"]}).frame
        print(f"{flights['great_circle_km'].null_count()} of {flights.height} rows have an unknown airport")
        flights = flights.drop_nulls("great_circle_km")
        inputs = {
            "two codes": [],
            "payload": ["payload_kg"],
            "payload and distance": ["payload_kg", "distance_km"],
        }
        for name, columns in inputs.items():
            figures |= _measure_planned_errors(
                f"GLO on b738, {name}", flights, columns, directory / "glo.csv"
            )
    return figures


def measure_simulated(directory):
    figures = {}
    for pairs in (12, 80):
        simulate_network(100 * pairs, pairs).write_csv(directory / "flights.csv")
        figures |= _measure_errors(
            f"simulated, {pairs} pairs", budget.read_flights(directory / "flights.csv")
        )
    return figures


def write_flights(path, rows, pairs):
    """Use a child process, so that this one stays small."""
    statement = f"simulate_network({rows}, {pairs}, types=tuple(TYPES)).write_csv({str(path)!r})"
    command = [sys.executable, "-c", f"from tests.support.simulated_flights import *; {statement}"]
    subprocess.run(command, check=True, cwd=Path(__file__).resolve().parents[2])


def measure_speed(directory):
    figures = {}
    for rows, pairs, target in ((30_000, 200, "15 s"), (1_000_000, 700, "120 s, 2,000 MB")):
        write_flights(directory / "flights.csv", rows, pairs)
        for label, arguments in {
            f"fit {rows:,} (target {target})": f"fit flights.csv --out {rows}.json",
            f"predict {rows:,}": f"predict {rows}.json flights.csv --out {rows}.csv",
        }.items():
            figures[label] = time_command(label, f"budget {arguments}", directory)
    return figures | {
        "one route": time_command("one route", "budget route 30000.json JFK LAX --aircraft B763", directory)
    }


PARTS = {
    "speed": measure_speed,
    "anac": measure_anac,
    "planned": measure_planned,
    "simulated": measure_simulated,
}


def run_benchmark(parts=tuple(PARTS)) -> dict:
    with tempfile.TemporaryDirectory() as directory:
        return {part: PARTS[part](Path(directory)) for part in parts}


if __name__ == "__main__":
    print("Errors are the median/90th percentile, in per cent, of held-out routes' totals.")
    run_benchmark(*[sys.argv[1:]] if sys.argv[1:] else [])
