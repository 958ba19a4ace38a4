"""Builders of the plots and tables that several reports have."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from sild.formatting import format_compact
from sild.record.timeline import Floats
from sild.report.content import GRAY, TIME_AXIS, Axis, Box, Boxes, Plot, Result, Series, Table, get_color

# Dark text is legible on both ends of the heat map's scale.
_LIGHTEST = np.array([244, 249, 253])
_DARKEST = np.array([84, 164, 214])
_ROW_PX = 22
_FRAME_PX = 100


def build_bar_chart(
    name: str,
    title: str,
    label: str,
    categories: Sequence[str],
    groups: Mapping[str, Sequence[float | None]],
    *,
    stacked: bool = False,
    overlays: Sequence[Series] = (),
    wide: bool = False,
) -> Plot:
    """Build a horizontal bar chart, with a bar from each of `groups` for each category."""
    layers = []
    ends = np.zeros((len(categories), 2))  # the positive and negative extent of each stack
    thickness = 0.7 if stacked else 0.8 / len(groups)
    for group_index, (group, values) in enumerate(groups.items()):
        boxes = []
        for row, value in enumerate(values):
            if value is not None and np.isfinite(value):
                start = float(ends[row, int(value < 0)])
                if stacked:
                    ends[row, int(value < 0)] += value
                low = row - 0.35 if stacked else row - 0.4 + group_index * thickness
                left, right = sorted((start, start + value))
                boxes.append(Box(left, right, low, low + thickness, get_color(group_index)))
        layers.append(Boxes(group, boxes, get_color(group_index)))
    row_px = _ROW_PX if stacked else max(_ROW_PX, 12 * len(groups))
    height_px = _FRAME_PX + row_px * max(len(categories), 4)
    return Plot(
        name, title, Axis(label), Axis("", categories=categories), [*layers, *overlays], height_px, wide
    )


def build_error_bars(
    name: str, lows: Sequence[float | None], highs: Sequence[float | None], color: str
) -> Series:
    """Build a horizontal line from `lows` to `highs` in each category's row."""
    x = np.array([lows, highs, [None] * len(lows)], float).T.ravel()
    return Series(name, x, np.repeat(np.arange(len(lows)), 3), color)


def build_heat_map(name: str, title: str, x: Axis, y: Axis, values: ArrayLike, scale_values: Floats) -> Plot:
    """Build a heat map of `values[row][column]`, whose color scale spans `scale_values`."""
    grid = np.asarray(values, float)
    fractions = ((grid - scale_values.min()) / (np.ptp(scale_values) or 1.0)).clip(0, 1)
    cells = []
    for (row, column), value in np.ndenumerate(grid):
        rgb = (_LIGHTEST + fractions[row, column] * (_DARKEST - _LIGHTEST)).astype(np.uint8)
        color, text = f"#{rgb.tobytes().hex()}", format_compact(float(value))
        cells.append(Box(column - 0.49, column + 0.49, row - 0.48, row + 0.48, color, text))
    return Plot(name, title, x, y, [Boxes("", cells)], _FRAME_PX + 30 * max(len(grid), 4))


def build_parity_plot(name: str, title: str, x_label: str, y_label: str, points: Sequence[Series]) -> Plot:
    """Plot predictions against measurements, with the line y = x."""
    values = np.concatenate([np.asarray(part, float) for series in points for part in (series.x, series.y)])
    ends = [np.nanmin(values), np.nanmax(values)]
    return Plot(name, title, Axis(x_label), Axis(y_label), [Series("", ends, ends, GRAY, "dashed"), *points])


def build_time_plots(
    name: str, title: str, y: Axis, layers: Sequence[Series], height_px: int = 190
) -> list[Plot]:
    """Return one plot over time, or none if there are no `layers`."""
    return [Plot(name, title, TIME_AXIS, y, layers, height_px, wide=True)] if layers else []


def build_record_table(
    label: str, records: Mapping[str, Result], headings: Mapping[str, str], digits: int = 3
) -> Table:
    """Build a table with a row for each of `records`, and a column for each key of `headings`."""
    rows = [[name, *map(record.get, headings)] for name, record in records.items()]
    return Table([label, *headings.values()], rows, digits)


def get_columns(records: Sequence[Result], *keys: str) -> list[Floats]:
    """Return an array for each of `keys`, with NaN for None."""
    return [np.array([record[key] for record in records], float) for key in keys]
