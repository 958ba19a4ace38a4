"""The plots of one flight, or of several overlaid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sild.record.downsampling import select_extreme_rows
from sild.record.timeline import Floats, Rows
from sild.report.charts import build_time_plots
from sild.report.content import BLACK, Axis, Plot, Series, get_color
from sild.report.flight_metrics import CHANNELS, FlightMetrics
from sild.report.map_projection import MapProjection

# Divided between the runs. A noisy series adds 0.3 MB, so 28 of them and Plotly fit in 15 MB.
_BUCKET_COUNT = 15_000
_MAX_TRACK_POINTS = 20_000
_MAX_ROUTES = 8
_MAX_BREAKS = 2_000
_MIN_HOVER_POINTS = 1000


def _insert_breaks(rows: Rows, breaks: Rows, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Select `rows` and the rows adjacent to each of `breaks`, and insert a NaN at each break."""
    rows = np.unique(np.r_[rows, breaks - 1, breaks])
    positions = np.searchsorted(rows, breaks)
    return np.insert(x[rows], positions, x[breaks]), np.insert(y[rows], positions, np.nan)


def _drop_repeated_values(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Remove the interior points of each constant run of `y`, except a few for the hover labels."""
    is_repeat = (y[1:] == y[:-1]) | (np.isnan(y[1:]) & np.isnan(y[:-1]))
    keep = ~(np.r_[False, is_repeat] & np.r_[is_repeat, False])
    keep[:: len(y) // _MIN_HOVER_POINTS + 1] = True
    return x[keep], y[keep]


class FlightPlots:
    """Each `plot_` method returns a list of one plot, or an empty list if there is no data for it."""

    def __init__(self, flights: Sequence[FlightMetrics]) -> None:
        self._flights = flights

    def _format_legend_name(self, flight: FlightMetrics, name: str) -> str:
        return f"{flight.title} {name}".strip() if len(self._flights) > 1 else name

    def _build_series(self, flight: FlightMetrics, name: str, values: Floats, color: str) -> list[Series]:
        rows = select_extreme_rows(values, _BUCKET_COUNT // len(self._flights))
        x, y = _drop_repeated_values(
            *_insert_breaks(rows, flight.breaks[:_MAX_BREAKS], flight.elapsed_s, values)
        )
        return [Series(self._format_legend_name(flight, name), x, y, color)] if np.isfinite(y).any() else []

    def plot_columns(self, name: str, title: str, y: Axis, columns: Mapping[str, str]) -> list[Plot]:
        """Plot time series. `columns` maps each legend name to its column, which a run may lack."""
        lines = [(flight, line, column) for line, column in columns.items() for flight in self._flights]
        layers = [
            series
            for index, (flight, line, column) in enumerate(lines)
            if column in flight.columns
            for series in self._build_series(flight, line, flight.columns[column], get_color(index))
        ]
        return build_time_plots(name, title, y, layers)

    def plot_pair(self, name: str, y: Axis, columns: Mapping[str, str]) -> list[Plot]:
        """Plot the first of two `columns` solid and the second dashed. An overlay names each run once."""
        (line, column), (dashed_line, dashed_column) = columns.items()
        is_overlay, layers = len(self._flights) > 1, []
        for index, flight in enumerate(self._flights):
            color = get_color(index)
            layers += self._build_series(flight, "" if is_overlay else line, flight.columns[column], color)
            layers += [
                replace(series, style="dashed", name="" if is_overlay else dashed_line)
                for series in self._build_series(
                    flight, "", flight.columns[dashed_column], color if is_overlay else BLACK
                )
            ]
        has_key = is_overlay and any(series.style == "dashed" for series in layers)
        title = name.capitalize() + (f" ({dashed_line} dashed)" if has_key else "")
        return build_time_plots(name, title, y, layers, 230)

    def plot_tracking(self, name: str) -> list[Plot]:
        """Plot a channel's value and its target."""
        channel = CHANNELS[name]
        y = Axis(
            {"speed": "kt indicated", "heading": "degrees true"}.get(name, channel.unit),
            "compass" if name == "heading" else "linear",
            min_span=channel.min_step / 2,
        )
        return self.plot_pair(name, y, {"flown": channel.actual, "target": channel.target})

    def plot_ground_track(self) -> list[Plot]:
        """Plot the ground tracks and the most recent routes."""
        projection = None
        tracks = []
        routes: dict[str, dict[str, Any]] = {}
        for index, flight in enumerate(self._flights):
            lat_deg, lon_deg = flight.columns["lat_deg"], flight.columns["lon_deg"]
            rows = np.r_[
                0 : flight.row_count : flight.row_count // _MAX_TRACK_POINTS + 1, flight.row_count - 1
            ]
            lat_deg, lon_deg = _insert_breaks(rows, flight.breaks[:_MAX_BREAKS], lat_deg, lon_deg)
            if (valid_rows := np.flatnonzero(np.isfinite(lat_deg + lon_deg))).size:
                center_row = valid_rows[len(valid_rows) // 2]
                projection = projection or MapProjection(
                    float(lat_deg[center_row]), float(lon_deg[center_row])
                )
                x, y = projection.project(lat_deg, lon_deg)
                flown, start = (self._format_legend_name(flight, name) for name in ("flown", "start"))
                first_row, color = valid_rows[:1], get_color(index)
                tracks += [
                    Series(flown, x, y, color),
                    Series(start, x[first_row], y[first_row], color, "dots"),
                ]
                routes |= {str(route): route for _, _, route in flight.list_routes()}
        if projection is None:
            return []
        latest = list(routes.values())[-_MAX_ROUTES:]
        planned = [
            series
            for route in latest
            for series in projection.build_route_series(f"route {route['name']}", route["waypoints"])
        ]
        return [projection.build_plot([*planned, *tracks])]

    def plot_cross_track(self) -> list[Plot]:
        """Plot the cross-track error."""
        layers = []
        for index, flight in enumerate(self._flights):
            time_s, cross_m = flight.cross_track
            if np.isfinite(cross_m).any():
                rows = select_extreme_rows(cross_m, _BUCKET_COUNT // 4)
                name = self._format_legend_name(flight, "")
                layers.append(Series(name, time_s[rows], cross_m[rows], get_color(index)))
        return build_time_plots(
            "cross-track", "Distance from the active leg", Axis("m to the right", min_span=2), layers
        )
