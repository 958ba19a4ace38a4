"""Runs as the table that `sild budget` reads: a row for each flight."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import pairwise
from math import isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sild.errors import InputError
from sild.flight.geodesy import compute_span
from sild.flight.units import KG_PER_LB, M_PER_NM
from sild.record import layout
from sild.record.reader import Run, list_runs
from sild.record.timeline import Floats, Timeline

_MIN_DURATION_S = 60.0
_MAX_IGNORED_ROWS = 2  # a run has a tick or two before its route is loaded
_MAX_WAYPOINT_DISTANCE_M = 10_000.0
_MIN_METERED_FRACTION = 0.99
_COLUMNS = (
    *("lat_deg", "lon_deg", "altitude_ft", "mach", "tas_kt", "ground_speed_kt"),
    *("weight_lb", "fuel_lb", "fuel_flow_pph", "fuel_used_lb", "distance_nm"),
)
_DECIMALS = {"_lat": 4, "_lon": 4, "_mach": 3}


def build_flight_table(paths: Iterable[Path | str]) -> tuple[pl.DataFrame, dict[str, int]]:
    """Return the flights, and the excluded segments' count by reason. A log directory gives all its runs."""
    runs = {run.directory.resolve(): run for path in paths for run in _open_runs(Path(path))}
    flights: list[dict[str, Any]] = []
    excluded_counts: Counter[str] = Counter()
    for run in runs.values():
        for flight in _iter_flights(Timeline(run, _COLUMNS)):
            if isinstance(flight, str):
                excluded_counts[flight] += 1
            else:
                flights.append(flight)
    if not flights:
        reasons = "".join(f"; {reason}: {count}" for reason, count in excluded_counts.items())
        raise InputError(f"these runs hold no flight with measured fuel{reasons}; name runs that were flown")
    frame = pl.DataFrame(flights, infer_schema_length=None).fill_nan(None)
    float_names = (name for name, dtype in frame.schema.items() if dtype == pl.Float64)
    decimals = {name: _DECIMALS.get(name[name.rfind("_") :], 3) for name in float_names}
    return frame.with_columns(pl.col(name).round(count) for name, count in decimals.items()), dict(
        excluded_counts
    )


def _open_runs(path: Path) -> list[Run]:
    run_directories = [] if (path / layout.HEADER_FILE).exists() else list_runs(path)
    return [Run(directory) for directory in run_directories or [path]]


def _iter_flights(timeline: Timeline) -> Iterator[dict[str, Any] | str]:
    """A flight ends at a reset, and where a route begins or ends. A string is an exclusion reason."""
    if not timeline.row_count:
        yield "no ticks"
        return
    routes, resets = timeline.list_routes(), set(timeline.resets.tolist())
    starts = [first for first, _, _ in routes]
    boundaries = sorted({0, timeline.row_count, *resets, *starts, *(end for _, end, _ in routes)})
    segments = [(first, end) for first, end in pairwise(boundaries) if end - first > _MAX_IGNORED_ROWS]
    segments = segments or [(0, timeline.row_count)]
    for first, end in segments:
        route_index = bisect_right(starts, first) - 1
        route = routes[route_index][2] if route_index >= 0 and first < routes[route_index][1] else None
        # The step into the first row belongs to this flight, unless it came from another.
        rows = slice(first if first in resets else max(first - 1, 0), end)
        duration_s = timeline.get_elapsed_s(end - 1) - timeline.get_elapsed_s(rows.start)
        if duration_s < _MIN_DURATION_S and len(segments) > 1:
            yield "under a minute, between routes or resets"
        else:
            yield _summarize_flight(timeline, rows, route)


def _summarize_flight(timeline: Timeline, rows: slice, route: dict[str, Any] | None) -> dict[str, Any] | str:
    columns = {name: values[rows] for name, values in timeline.columns.items()}
    fuel_lb, distance_nm = (columns[name][-1] - columns[name][0] for name in ("fuel_used_lb", "distance_nm"))
    # The fuel meter integrates across lost records, but not while the link is down or the flow is unknown.
    steps_s = np.diff(timeline.elapsed_s[rows])
    is_metered = (columns["dt_s"][1:] > 0) & np.isfinite(columns["fuel_flow_pph"][1:])
    duration_s = float(steps_s[is_metered].sum())
    if not fuel_lb > 0 or not distance_nm > 0:
        return "no fuel or distance measured"
    if duration_s < _MIN_METERED_FRACTION * steps_s.sum():
        return "fuel not measured for over 1% of the time"
    header, waypoints = timeline.run.header, route["waypoints"] if route else []
    origin, origin_lat, origin_lon = _describe_endpoint(columns, 0, waypoints)
    destination, destination_lat, destination_lon = _describe_endpoint(columns, -1, waypoints)
    zero_fuel_lb = _compute_finite_mean(columns["weight_lb"] - columns["fuel_lb"])
    # Another simulator's aircraft need not have the profile's empty weight.
    limits = header["aircraft"].get("limits", {}) if header["sim"] == "jsbsim" else {}
    return {
        "origin": origin,
        "destination": destination,
        "fuel_kg": fuel_lb * KG_PER_LB,
        "flight_time_min": duration_s / 60,
        "distance_km": distance_nm * M_PER_NM / 1000,
        "aircraft": header["aircraft"]["name"],
        "date": datetime.fromisoformat(header["started"]).date(),
        "payload_kg": max(zero_fuel_lb - limits.get("empty_weight_lb", nan), 0.0) * KG_PER_LB,
        "zfw_kg": zero_fuel_lb * KG_PER_LB,
        "wind_kt": _compute_finite_mean(columns["ground_speed_kt"] - columns["tas_kt"]),
        "mean_altitude_ft": _compute_finite_mean(columns["altitude_ft"]),
        "mean_mach": _compute_finite_mean(columns["mach"]),
        "origin_lat": origin_lat,
        "origin_lon": origin_lon,
        "destination_lat": destination_lat,
        "destination_lon": destination_lon,
        "source": f"simulated ({header['sim']})",
        "run": timeline.run.directory.resolve().name,
    }


def _describe_endpoint(
    columns: dict[str, Floats], row: int, waypoints: list[dict[str, Any]]
) -> tuple[str | None, float, float]:
    """Name the start or end after the route's first or last waypoint if it is near, or else by position."""
    lat, lon = float(columns["lat_deg"][row]), float(columns["lon_deg"][row])
    if not isfinite(lat + lon):
        return None, nan, nan
    name = f"{abs(lat):.1f}{'S' if lat < 0 else 'N'}{abs(lon):.1f}{'W' if lon < 0 else 'E'}"
    if waypoints:
        point = waypoints[row]
        if (
            compute_span((lat, lon), (point["lat_deg"], point["lon_deg"])).length_m
            <= _MAX_WAYPOINT_DISTANCE_M
        ):
            name = point["name"]
    return name, lat, lon


def _compute_finite_mean(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if finite.size else nan
