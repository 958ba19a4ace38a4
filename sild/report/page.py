"""Renders a report as one self-contained HTML file, whose plots are Plotly figures."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike
from plotly.offline import get_plotlyjs

from sild.formatting import escape_unprintable, format_compact
from sild.report.content import GENERATOR, Axis, Boxes, Plot, Report, Series, Table, format_label
from sild.version import __version__


def render_page(report: Report) -> str:
    """Return the HTML, with its data, scripts and style sheet inlined."""
    environment = Environment(
        loader=PackageLoader("sild.report", ""), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"printable": escape_unprintable, "compact": format_compact}
    environment.tests |= {
        "plot": lambda part: isinstance(part, Plot),
        "table": lambda part: isinstance(part, Table),
    }
    scripts = [get_plotlyjs(), (files("sild.report") / "page.js").read_text("utf-8")]
    marks = [
        mark._replace(name=_escape_markup(mark.name), details=_escape_markup(mark.details))._asdict()
        for mark in report.marks
    ]
    return environment.get_template("page.html").render(
        report=report,
        generator=f"{GENERATOR} {__version__}",
        content={"figures": list(map(_build_figure, report.plots)), "marks": marks},
        scripts={b64encode(sha256(script.encode()).digest()).decode(): script for script in scripts},
    )


def _escape_markup(text: str) -> str:
    """Plotly interprets HTML tags and entities, and TeX between dollar signs, in every label."""
    return escape(escape_unprintable(text), quote=False).replace("$", "&#36;")


def _encode_array(values: ArrayLike) -> str:
    """Encode float32 in base64, which is a third of the size of JSON numbers."""
    return b64encode(np.asarray(values, "<f4").tobytes()).decode()


def _build_figure(plot: Plot) -> dict[str, Any]:
    y_axis = _build_axis(plot.y, is_vertical=True) | {"scaleanchor": "x" if plot.same_scale else False}
    layout = {"title": {"text": _escape_markup(plot.title)}, "xaxis": _build_axis(plot.x), "yaxis": y_axis}
    traces = [
        (_build_bars(layer) if isinstance(layer, Boxes) else _build_scatter(layer))
        | {"name": _escape_markup(format_label(layer.name)), "showlegend": bool(layer.name)}
        for layer in plot.layers
    ]
    kinds = {"xaxis": plot.x.kind, "yaxis": plot.y.kind}
    return {"name": plot.name, "data": traces, "layout": layout, "kinds": kinds, "minSpan": plot.y.min_span}


def _build_axis(axis: Axis, is_vertical: bool = False) -> dict[str, Any]:
    settings = {
        "title": {"text": _escape_markup(axis.label)},
        "type": "log" if axis.kind == "log" else "linear",
    }
    if not axis.categories:
        return settings | ({"nticks": 4} if axis.kind == "log" else {})
    labels = [_escape_markup(format_label(category)) for category in axis.categories]
    ends = [-0.5, len(labels) - 0.5]
    ticks = {"tickvals": list(range(len(labels))), "ticktext": labels, "showgrid": False, "zeroline": False}
    return settings | ticks | {"range": ends[::-1] if is_vertical else ends}


def _build_scatter(series: Series) -> dict[str, Any]:
    return {
        "x": _encode_array(series.x),
        "y": _encode_array(series.y),
        "mode": "markers" if series.style.endswith("dots") else "lines",
        "line": {
            "color": series.color,
            "width": 1.4,
            "dash": "5px,4px" if series.style == "dashed" else "solid",
        },
        "marker": {"color": series.color, "size": 4 if np.size(series.x) > 300 else 7},
        "text": [_escape_markup(format_label(text)) for text in series.texts],
        "meta": {"hasLabels": series.style == "named dots"},
    }


def _build_bars(layer: Boxes) -> dict[str, Any]:
    # A bar with a negative length shows its sign in the hover label.
    spans = [(box.right, box.left) if box.left < 0 else (box.left, box.right) for box in layer.boxes]
    return {
        "type": "bar",
        "base": [float(start) for start, _ in spans],
        "x": _encode_array([end - start for start, end in spans]),
        "y": _encode_array([(box.low + box.high) / 2 for box in layer.boxes]),
        "width": [float(box.high - box.low) for box in layer.boxes],
        "marker": {"color": [box.color for box in layer.boxes] or layer.color},
        "text": [_escape_markup(box.text) for box in layer.boxes],
        "hovertext": [
            _escape_markup(box.text) or format_compact(end - start)
            for box, (start, end) in zip(layer.boxes, spans, strict=True)
        ],
    }
