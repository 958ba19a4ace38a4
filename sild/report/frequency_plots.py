"""Bode plots, of a model and of the chirps in recorded runs."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from sild.record.run_data import RunData
from sild.report.content import Axis, Plot, Series, get_color
from sild.studies.linearization.chirp import measure_frequency_responses
from sild.studies.linearization.linear_model import ComplexVector, Matrix

_FREQUENCY_AXIS = Axis("frequency, rad/s", "log")
_HEIGHT_PX = 240


class Curve(NamedTuple):
    """One frequency response of a Bode plot."""

    name: str
    frequencies_rps: Matrix
    response: ComplexVector
    color: str
    style: Literal["line", "dots"] = "line"
    coherence: Matrix | None = None


type Curves = dict[tuple[str, str], list[Curve]]  # by the name and the title of their plot


def get_response_key(signal: str, output: str) -> tuple[str, str]:
    """Return the name and the title of the plot of `output`'s response to `signal`."""
    return f"{signal}-response", f"{output} per {signal}"


def get_loop_key(signal: str) -> tuple[str, str]:
    """Return the name and the title of the plot of the loop gain at `signal`."""
    return f"{signal}-loop", f"Loop at {signal}"


def measure_curves(runs: Mapping[str, RunData]) -> Curves:
    """Return the responses to the chirps of `runs`, whose keys are their names in the legends."""
    curves: Curves = {}
    for index, (name, run) in enumerate(runs.items()):
        for measured in measure_frequency_responses(run):
            curve = Curve(name, measured.frequencies_rps, measured.response, get_color(index), "dots")
            key = get_response_key(measured.signal, measured.output)
            curves.setdefault(key, []).append(curve._replace(coherence=measured.coherence))
            if measured.loop_gain is not None:
                curves.setdefault(get_loop_key(measured.signal), []).append(
                    curve._replace(response=measured.loop_gain)
                )
    return curves


def build_bode_plots(name: str, title: str, curves: Sequence[Curve]) -> list[Plot]:
    """Plot the gain, the phase and any coherence. Each phase is within 180° of the first curve's."""
    first = curves[0]
    first_deg = np.degrees(np.unwrap(np.angle(first.response)))
    # The branch is the one on which the phase at the gain nearest to 1 is from -270° to 90°.
    first_deg -= 360.0 * np.round((first_deg[np.argmin(np.abs(np.abs(first.response) - 1.0))] + 90.0) / 360.0)
    layers: dict[tuple[str, str], list[Series]] = {
        ("gain", "dB"): [],
        ("phase", "degrees"): [],
        ("coherence", "0 to 1"): [],
    }
    for curve in curves:
        reference_deg = np.interp(curve.frequencies_rps, first.frequencies_rps, first_deg)
        phase_deg = (
            reference_deg + (np.angle(curve.response, deg=True) - reference_deg + 180.0) % 360.0 - 180.0
        )
        gain_db = 20.0 * np.log10(np.where(curve.response == 0.0, np.nan, np.abs(curve.response)))
        for series, values in zip(layers.values(), (gain_db, phase_deg, curve.coherence), strict=True):
            if values is not None:
                series.append(Series(curve.name, curve.frequencies_rps, values, curve.color, curve.style))
    return [
        Plot(
            f"{name}-{quantity}",
            f"{title}: {quantity}",
            _FREQUENCY_AXIS,
            Axis(unit, min_span=0.2),
            series,
            _HEIGHT_PX,
        )
        for (quantity, unit), series in layers.items()
        if series
    ]
