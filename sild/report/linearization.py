"""The report of `sild linearize`, with the responses measured from any runs' chirps."""

from collections.abc import Sequence

import numpy as np

from sild.errors import InputError
from sild.formatting import format_compact
from sild.record.reader import Run
from sild.report.charts import build_record_table
from sild.report.content import BLACK, GRAY, Axis, Plot, Report, Result, Section, Series, Table, get_color
from sild.report.frequency_plots import (
    Curve,
    Curves,
    build_bode_plots,
    get_loop_key,
    get_response_key,
    measure_curves,
)
from sild.studies.linearization.chirp import RESPONSE_COLUMNS

_MODEL_FREQUENCIES_RPS = np.geomspace(0.02, 40.0, 600)
_POLE_PLOTS = {"poles": ("Poles", 10.0), "slow-poles": ("Slow poles", 0.5)}  # with the largest modulus, 1/s
_MARGINS = {"gain_db": "Gain, dB", "phase_deg": "Phase, degrees", "delay_s": "Delay, s"}
_LOOP_NOTE = (
    "Each loop is broken at its command with the others closed, and negative feedback is a positive gain. "
    "A dash is an infinite margin."
)


def build_linearization_report(result: Result, runs: Sequence[Run], labels: Sequence[str] = ()) -> Report:
    """Build the report of one linearization."""
    names = labels or [run.directory.resolve().name for run in runs]
    measured = measure_curves(dict(zip(names, runs, strict=True)))
    if runs and not measured:
        raise InputError(
            f"run {runs[0].directory} has no chirp; record one with `sild scenario elevator-chirp --out RUN`"
        )
    loops, responses = _list_loop_curves(result), _list_model_curves(result)
    for key, curves in measured.items():
        (loops if key[0].endswith("-loop") else responses).setdefault(key, []).extend(curves)
    margins = build_record_table("Loop", result["margins"], _MARGINS)
    modes = [list(mode.values()) for mode in result["modes"]]
    matrix_rows = [
        [name, *a, *b] for name, a, b in zip(result["states"], result["a"], result["b"], strict=True)
    ]
    sections = [
        Section("Margins", [margins, _LOOP_NOTE] if margins.rows else []),
        Section(
            "Modes",
            [
                Table(["Mode", "Period, s", "Damping ratio", "Real, 1/s", "Imaginary, rad/s"], modes),
                *(_plot_poles(result, name) for name in _POLE_PLOTS),
            ],
        ),
        *(
            Section(title, [plot for key, curves in group.items() for plot in build_bode_plots(*key, curves)])
            for title, group in (("Loop gains", loops), ("The aircraft's frequency responses", responses))
        ),
        Section("A and B", [Table(["Rate of", *result["states"], *result["inputs"]], matrix_rows)]),
    ]
    return Report(
        "linearization", f"Linearization of {result['aircraft']}", _build_conclusion(result), sections
    )


def _build_conclusion(result: Result) -> list[str]:
    lines, condition = [], result["condition"]
    if instability := result.get("instability"):
        lines.append(f"The closed loop is unstable, so it has no margins: {instability}.")
    elif margins := result["margins"]:
        minimums = [
            f"{format_compact(value)} {unit} at {name}"
            for key, unit in (("gain_db", "dB"), ("phase_deg", "degrees"), ("delay_s", "s"))
            for value, name in sorted(
                (loop[key], name) for name, loop in margins.items() if loop[key] is not None
            )[:1]
        ]
        lines.append(
            f"The closed loop is stable. Its smallest margins are {', '.join(minimums) or 'infinite'}."
        )
        lines.append(
            f"Controllers: {', '.join(result['controllers'])}, at {condition['tick_hz']:g} Hz "
            f"with {condition['delay_s']:g} s of link delay."
        )
    lines += [
        f"Warning: {warning.get('reason', warning['event'])}." for warning in result.get("warnings", ())
    ]
    oscillations = (
        f"{mode['name']} {format_compact(mode['period_s'])} s, damping {mode['damping']:.2g}"
        for mode in result["modes"]
        if mode["period_s"]
    )
    return [
        *lines,
        f"With no controller: {'; '.join(oscillations) or 'no mode oscillates'}.",
        f"Simulated on JSBSim: {result['aircraft']} at {format_compact(condition['altitude_ft'])} ft, "
        f"{format_compact(condition['weight_lb'])} lb and {condition['ias_kt']:.0f} kt.",
    ]


def _list_loop_curves(result: Result) -> Curves:
    curves = {}
    for name, loop in result.get("loops", {}).items():
        response = 10.0 ** (np.array(loop["gain_db"]) / 20.0) * np.exp(1j * np.radians(loop["phase_deg"]))
        if response.size:  # a command with no feedback has no loop
            curves[get_loop_key(name)] = [
                Curve("linearized", np.array(loop["frequencies_rps"]), response, BLACK)
            ]
    return curves


def _list_model_curves(result: Result) -> Curves:
    a, b, curves = np.array(result["a"], float), np.array(result["b"], float), {}
    responses = np.linalg.solve(1j * _MODEL_FREQUENCIES_RPS[:, None, None] * np.eye(len(a)) - a, b)
    for column, name in enumerate(result["inputs"]):
        response = responses[:, result["states"].index(RESPONSE_COLUMNS[name]), column]
        curves[get_response_key(name, RESPONSE_COLUMNS[name])] = [
            Curve("linearized", _MODEL_FREQUENCIES_RPS, response, BLACK)
        ]
    return curves


def _plot_poles(result: Result, name: str) -> Plot:
    """Only the upper half of the plane is drawn."""
    title, max_modulus = _POLE_PLOTS[name]
    modes = [
        mode for mode in result["modes"] if np.hypot(mode["real_per_s"], mode["imaginary_rps"]) < max_modulus
    ]
    real, imaginary = ([mode[part] for mode in modes] for part in ("real_per_s", "imaginary_rps"))
    closed = np.array(
        [pole for pole in result.get("closed_loop_poles", ()) if np.hypot(*pole) < max_modulus]
    ).reshape(-1, 2)
    width = np.ptp([*real, *closed[:, 0]])
    height, names = (
        max([*imaginary, *closed[:, 1]]),
        [mode["name"] if mode["period_s"] else "" for mode in modes],
    )
    layers = [
        Series("", [0.0, 0.0, 0.2 * width], [1.1 * height, 0.0, 0.0], GRAY, "dashed"),
        Series("aircraft", real, imaginary, BLACK, "named dots", names),
    ]
    if closed.size:
        layers.append(Series("closed loop, dominant", closed[:, 0], closed[:, 1], get_color(1), "dots"))
    return Plot(
        name, f"{title}, within {max_modulus:g} rad/s", Axis("real, 1/s"), Axis("imaginary, rad/s"), layers
    )
