"""Heat maps of a schedule's columns."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sild.control.schedule import Schedule
from sild.control.schedule_table import ScheduleTable
from sild.flight.condition import FlightCondition
from sild.formatting import format_compact
from sild.record.timeline import Floats
from sild.report.charts import build_heat_map
from sild.report.content import Axis, Plot

_MAX_CELLS_PER_AXIS = 7
_MAX_MAPS = 64
_GAIN_LABELS = {"speed_kt": "Speed, kt", "kp": "Gain kp", "ki": "Gain ki", "kd": "Gain kd"}
_AXES = {
    "altitude_ft": "altitude, ft",
    "weight_lb": "weight, lb",
    "wind_kt": "wind, kt",
    "wind_angle_deg": "wind angle, ° (0 is a headwind)",
}


def compute_even_indexes(count: int, max_count: int) -> list[int]:
    """Return at most `max_count` evenly spaced indexes below `count`."""
    return [round(rank) for rank in np.linspace(0, count - 1, min(count, max_count))]


def plot_schedule_maps(schedule: Schedule) -> list[Plot | str]:
    """Map the named parameters, and then the speed and the speed law's gains."""
    parts: list[Plot | str] = []
    for controller, table in schedule.controllers.items():
        labels = {name: f"{controller}.{name}" for name in table.columns}
        stems = {name: re.sub(r"[^\w]+", "-", label).strip("-") for name, label in labels.items()}
        parts += _plot_table_maps(table, table.look_up, labels, stems)
    if schedule.gains:
        stems = {name: name.partition("_")[0] for name in _GAIN_LABELS}
        parts += _plot_table_maps(
            schedule.gains, lambda point: schedule.look_up(point)._asdict(), _GAIN_LABELS, stems
        )
    return parts


def _plot_table_maps(
    table: ScheduleTable,
    look_up: Callable[[FlightCondition], Mapping[str, float]],
    labels: Mapping[str, str],
    stems: Mapping[str, str],
) -> list[Plot | str]:
    """Plot two slices: altitude by weight at minimum wind, and wind at the median altitude and weight."""
    levels = {name: np.unique(axis) for name, axis in zip(_AXES, np.array(table.conditions).T, strict=True)}
    origin = {
        name: float(axis[0 if name.startswith("wind") else len(axis) // 2]) for name, axis in levels.items()
    }
    slices = {
        ("weight_lb", "altitude_ft"): "wind {wind_kt:g} kt".format(**origin),
        ("wind_angle_deg", "wind_kt"): "{altitude_ft:,.0f} ft, {weight_lb:,.0f} lb".format(**origin),
    }
    plots: list[Plot | str] = []
    constants = []
    for column, label in labels.items():
        values = np.array(table.values.get_column(table.columns.index(column)))
        if not np.ptp(values) > 0:
            if np.isfinite(values[0]):
                constants.append(
                    f"{column if labels is _GAIN_LABELS else label} is {format_compact(float(values[0]))}"
                )
            continue
        for (x_name, y_name), fixed_axes in slices.items():
            columns, rows = _subsample_levels(levels[x_name]), _subsample_levels(levels[y_name])[::-1]
            if len(columns) * len(rows) > 1 and len(plots) < _MAX_MAPS:
                points = [[FlightCondition(**origin | {x_name: x, y_name: y}) for x in columns] for y in rows]
                grid = [[look_up(point)[column] for point in row] for row in points]
                name = f"{stems[column]}-by-{y_name.partition('_')[0]}"
                axes = _build_axis(x_name, columns), _build_axis(y_name, rows)
                plots.append(build_heat_map(name, f"{label} ({fixed_axes})", *axes, grid, values))
    return [*plots, f"Everywhere, {' and '.join(constants)}."] if constants else plots


def _build_axis(name: str, ticks: Sequence[float]) -> Axis:
    return Axis(_AXES[name], categories=list(map(format_compact, ticks)))


def _subsample_levels(levels: Floats) -> list[float]:
    return [float(levels[rank]) for rank in compute_even_indexes(len(levels), _MAX_CELLS_PER_AXIS)]
