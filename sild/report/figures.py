"""A report's plots as SVG, PNG or PDF files, drawn by matplotlib with no browser or screen."""

import io
import warnings
from collections.abc import Sequence
from math import ceil
from typing import Literal

import numpy as np
from matplotlib import rc, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as DrawnAxis
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import FuncFormatter

from sild.formatting import escape_unprintable
from sild.report.content import GENERATOR, PDF_SIGNATURE, Axis, Boxes, Mark, Plot, Series, format_label

ImageFormat = Literal["svg", "png", "pdf"]

_PX_PER_INCH = 100
_LEGEND_ROW_PX = 22
_PDF_BINARY_MARKER = b"%\xac\xdc \xab\xba"
_METADATA: dict[ImageFormat, dict[str, str | None]] = {
    "svg": {"Creator": GENERATOR, "Date": None},
    "png": {"Software": GENERATOR},
    "pdf": {"Creator": GENERATOR, "CreationDate": None},
}


def render_figure(
    plots: Sequence[Plot], marks: Sequence[Mark], image_format: ImageFormat, dpi: int = 200
) -> bytes:
    """Render `plots`, stacked vertically, as the contents of an image file."""
    width_px = 900 if any(plot.wide for plot in plots) else 680
    heights_px = [plot.height_px for plot in plots]
    content = io.BytesIO()
    with rc_context(), warnings.catch_warnings():
        _set_style()
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((width_px / _PX_PER_INCH, sum(heights_px) / _PX_PER_INCH), layout="constrained")
        rows = figure.subplots(len(plots), squeeze=False, height_ratios=heights_px)
        for plot, (axes,) in zip(plots, rows, strict=True):
            _draw_plot(axes, plot, marks)
        if all(plot.x == plots[0].x and plot.x.kind in ("clock", "log") for plot in plots):
            _share_x_axis(figure)
        figure.align_ylabels()
        figure.savefig(content, format=image_format, dpi=dpi, metadata=_METADATA[image_format])
    if image_format == "pdf":  # its metadata is at its end, and the offsets of its objects must not change
        return content.getvalue().replace(_PDF_BINARY_MARKER, PDF_SIGNATURE, 1)
    return content.getvalue()


def _share_x_axis(figure: Figure) -> None:
    lows, highs = zip(*(axes.get_xlim() for axes in figure.axes), strict=True)
    for axes in figure.axes:
        axes.set_xlim(min(lows), max(highs))
        axes.label_outer()


def _set_style() -> None:
    rc("font", size=8.5)
    rc("text", parse_math=False, usetex=False)  # dollar signs in users' names are literal
    rc("svg", fonttype="none", hashsalt=GENERATOR)
    rc("pdf", fonttype=42)  # journals refuse Type 3 fonts
    rc("axes", axisbelow=True, edgecolor="#8a8f98", titlelocation="left", titleweight="bold", titlesize=9.5)
    rc("axes.formatter", useoffset=False)
    rc("grid", color="#eceef1")
    rc("agg.path", chunksize=2000)


def _draw_plot(axes: Axes, plot: Plot, marks: Sequence[Mark]) -> None:
    legend_handles = {
        layer.name: _draw_boxes(axes, layer) if isinstance(layer, Boxes) else _draw_series(axes, layer)
        for layer in plot.layers
    }
    legend_handles.pop("", None)
    axes.set(title=escape_unprintable(plot.title), xlabel=plot.x.label, ylabel=plot.y.label)
    if plot.x.kind == "log":
        axes.set_xscale("log")
    if plot.x.kind == "clock":
        axes.margins(x=0)
        axes.set_xlabel(f"{plot.x.label}, s")
        for mark in marks:
            if mark.end_s > mark.start_s:
                axes.axvspan(mark.start_s, mark.end_s, color=mark.color, alpha=0.2, zorder=1)
        if instants := [mark for mark in marks if mark.end_s == mark.start_s]:
            times_s, colors = [mark.start_s for mark in instants], [mark.color for mark in instants]
            axes.vlines(times_s, 0, 1, colors, transform=axes.get_xaxis_transform(), lw=0.8, zorder=1)
    axes.autoscale_view()
    low, high = axes.get_ylim()
    if high - low < plot.y.min_span:
        axes.set_ylim((low + high - plot.y.min_span) / 2, (low + high + plot.y.min_span) / 2)
    if plot.y.categories:
        axes.set_ylim(len(plot.y.categories) - 0.5, -0.5)
    if plot.x.categories:
        axes.set_xlim(-0.5, len(plot.x.categories) - 0.5)
    if plot.same_scale:
        axes.margins(0.12)  # room for the waypoints' names
        axes.set_aspect("equal", "datalim")
    _set_ticks(axes.xaxis, plot.x)
    _set_ticks(axes.yaxis, plot.y)
    if legend_handles:
        names = list(map(format_label, legend_handles))
        column_count = ceil(len(names) * _LEGEND_ROW_PX / plot.height_px)
        axes.legend(
            legend_handles.values(),
            names,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize=8,
            ncols=column_count,
        )


def _draw_series(axes: Axes, series: Series) -> Artist:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    style = {"line": "-", "dashed": "--"}.get(series.style, "o")
    (line,) = axes.plot(
        x, y, style, color=series.color, lw=1.0, ms=2.5 if len(x) > 300 else 4.5, mew=0, alpha=0.9
    )
    if series.style == "named dots":
        for text, point_x, point_y in zip(series.texts, x, y, strict=True):
            axes.annotate(
                format_label(text), (point_x, point_y), (4, 4), textcoords="offset points", in_layout=False
            )
    return line


def _draw_boxes(axes: Axes, layer: Boxes) -> Artist:
    shapes = [Rectangle((box.left, box.low), box.right - box.left, box.high - box.low) for box in layer.boxes]
    axes.add_collection(PatchCollection(shapes, facecolors=[box.color for box in layer.boxes]))
    for box in layer.boxes:
        if box.text:
            axes.text(
                (box.left + box.right) / 2, (box.low + box.high) / 2, box.text, ha="center", va="center"
            )
    return Patch(color=layer.color)


def _set_ticks(mpl_axis: DrawnAxis, axis: Axis) -> None:
    if axis.categories:
        mpl_axis.set_ticks(range(len(axis.categories)), list(map(format_label, axis.categories)))
        return
    mpl_axis.grid(True)
    if axis.kind == "compass":
        mpl_axis.set_major_formatter(FuncFormatter(lambda angle_deg, _: f"{angle_deg % 360:g}"))
    elif axis.kind == "log":
        mpl_axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        mpl_axis.set_minor_formatter("")
