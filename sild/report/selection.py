"""Which plots, and which part of their time axis, go into figure files."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote

import numpy as np

from sild.errors import InputError
from sild.report.content import Boxes, Mark, Plot, Report, Series


def get_column_plot_name(column: str) -> str:
    """Return the name of a recorded column's plot, which is safe as a file's stem."""
    return quote(column, safe="[]")


def get_file_stem(plot: Plot) -> str:
    """Return the plot's name with no directory separator: a name may contain text from a result file."""
    return plot.name.replace("/", "%2F")


def select_plots(content: Report, names: Sequence[str]) -> list[Plot]:
    """Return the named plots in that order and in any case, or all of them if there are no `names`."""
    plots = {plot.name: plot for plot in content.plots}
    by_lower_case = {name.lower(): name for name in plots}
    names = [name if name in plots else by_lower_case.get(name.lower(), name) for name in names]
    if unknown := [name for name in names if name not in plots]:
        raise InputError(
            f"plot {unknown[0]!r:.40} is not in this report; use {', '.join(plots)}, "
            "or --columns for a run's column"
        )
    return [plots[name] for name in dict.fromkeys(names or plots)]


def crop_to_time_range(
    plots: Sequence[Plot], marks: Sequence[Mark], start_s: float, end_s: float
) -> tuple[list[Plot], list[Mark]]:
    """Return the part of each time plot, and of the marks, from `start_s` to `end_s`."""

    def crop_series(layer: Series | Boxes) -> Series:
        assert isinstance(layer, Series)
        x, y = np.asarray(layer.x, float), np.asarray(layer.y, float)
        # A constant run has few points, so the ends are interpolated.
        ends_s = [time_s for time_s in (start_s, end_s) if x.size and x[0] <= time_s <= x[-1]]
        times_s = np.r_[x[is_inside := (x > start_s) & (x < end_s)], ends_s]
        values = np.r_[y[is_inside], np.interp(ends_s, x, y) if ends_s else []]
        order = np.argsort(times_s, kind="stable")
        return replace(layer, x=times_s[order], y=values[order])

    if not start_s < end_s:
        raise InputError(f"time range {start_s:g} to {end_s:g} s must end after it starts")
    layers = {plot.name: list(map(crop_series, plot.layers)) for plot in plots if plot.x.kind == "clock"}
    if not any(np.size(series.x) > 1 for plot_layers in layers.values() for series in plot_layers):
        raise InputError(f"no selected plot has data from {start_s:g} to {end_s:g} s")
    return [replace(plot, layers=layers.get(plot.name, plot.layers)) for plot in plots], [
        mark._replace(start_s=max(mark.start_s, start_s), end_s=min(mark.end_s, end_s))
        for mark in marks
        if mark.end_s >= start_s and mark.start_s <= end_s
    ]
