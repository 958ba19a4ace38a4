"""The part of a report that shows the performance model against the logs that it was fitted to."""

import numpy as np

from sild.formatting import format_count, format_duration
from sild.report.charts import build_parity_plot
from sild.report.content import BLACK, Axis, Plot, Result, Section, Series, Table, get_color

_MAX_PLOTTED_LOGS = 6
_FLOW_LABEL = "fuel flow, lb/h"


def describe_log_fit(fit: Result) -> list[str]:
    """Return the conclusion's sentences."""
    logs = fit["logs"]
    airborne_s = sum(log["airborne_time_s"] for log in logs)
    lines = [
        f"The performance model was fitted to {format_count(len(logs), 'log')}, "
        f"with {format_duration(airborne_s)} of flight."
    ]
    if scored := [log for log in logs if log["minute_error_pct"] is not None]:
        error_pct = np.average(
            [log["minute_error_pct"] for log in scored], weights=[log["airborne_time_s"] for log in scored]
        )
        lines.append(
            f"On that same data, its one-minute fuel is off by a mean {error_pct:.1f}%. "
            "`sild predict` on another flight gives a held-out error."
        )
    return lines + [f"Note: {note}." for note in fit["notes"]]


def build_log_sections(fit: Result) -> list[Section]:
    """Return the errors of every log, and plots of the first _MAX_PLOTTED_LOGS."""
    columns = {
        "measured_fuel_lb": "Measured fuel, lb",
        "trip_error_pct": "Trip error, %",
        "minute_error_pct": "One-minute error, %",
    }
    rows = [
        [log["name"], format_duration(log["airborne_time_s"]), *(log[name] for name in columns)]
        for log in fit["logs"]
    ]
    traces = [
        (log["name"], {name: np.array(values, float) for name, values in log["trace"].items()})
        for log in fit["logs"][:_MAX_PLOTTED_LOGS]
    ]
    pairs, errors, histories = [], [], []
    for index, (name, trace) in enumerate(traces):
        measured_pph, predicted_pph, color = trace["measured_pph"], trace["predicted_pph"], get_color(index)
        pairs.append(Series(name, measured_pph, predicted_pph, color, "dots"))
        errors.append(
            Series(name, trace["altitude_ft"], 100 * (predicted_pph / measured_pph - 1), color, "dots")
        )
        minutes = trace["time_s"] / 60
        layers = [
            Series("measured", minutes, measured_pph, BLACK),
            Series("model", minutes, predicted_pph, color),
        ]
        axes = Axis("time, min"), Axis(_FLOW_LABEL)
        histories.append(Plot(f"log-{index + 1}", f"Fuel flow in {name}", *axes, layers, wide=True))
    labels = f"measured {_FLOW_LABEL}", f"model's {_FLOW_LABEL}"
    summary: list[Plot | Table] = [
        Table(["Log", "Airborne", *columns.values()], rows),
        build_parity_plot("log-fit", "Model against measurement", *labels, pairs),
        Plot(
            "log-errors", "Errors by altitude", Axis("altitude, ft"), Axis("model minus measured, %"), errors
        ),
    ]
    return [Section("Fit to the logs", summary), Section("Each log", histories)]
