"""The report of `sild identify`: the fit against the data, the margins and their uncertainty."""

import numpy as np

from sild.formatting import format_duration, format_event_fields
from sild.report.charts import build_parity_plot, get_columns
from sild.report.content import BLACK, GRAY, Axis, Plot, Report, Result, Section, Series, Table, get_color
from sild.studies.identification.derivatives import TRACE_STEP_S
from sild.studies.identification.loop_design import MIN_GAIN_MARGIN_DB, MIN_PHASE_MARGIN_DEG

_RATES = {
    "forward_speed_kt": ("Forward acceleration", "kt/s"),
    "pitch_rate_dps": ("Pitch acceleration", "deg/s²"),
    "vertical_speed_fpm": ("Vertical acceleration", "ft/min per s"),
    "roll_rate_dps": ("Roll acceleration", "deg/s²"),
    "yaw_rate_dps": ("Yaw acceleration", "deg/s²"),
    "course_deg": ("Turn rate from side force", "deg/s"),
}
_SWEEP_END_MARGIN = 0.02  # of the speed


def build_identification_report(result: Result) -> Report:
    """Build the report from the content of identification.json."""
    sections = [
        _build_fuel_section(result),
        _build_margins_section(result),
        _build_dynamics_section(result),
        _build_flight_section(result),
        _build_profile_section(result),
    ]
    return Report(
        "identification", f"Identification of {result['aircraft']}", _build_conclusion(result), sections
    )


def _build_conclusion(result: Result) -> list[str]:
    duration = format_duration(result["flight_time_s"])
    lines = [
        f"{result['aircraft']} was identified in {duration} of flight."
        if result["complete"]
        else f"The identification is incomplete after {duration} of flight: {result['stop_reason']}."
    ]
    if margins := result["margins"].values():
        gain_db, phase_deg = (
            min(np.inf if loop[key] is None else loop[key] for loop in margins)
            for key in ("gain_db", "phase_deg")
        )
        lines.append(f"Every tuned loop has at least {gain_db:.1f} dB and {phase_deg:.0f}° of margin.")
    if result["delay_s"] is not None:
        lines.append(
            f"Samples were {1000 * result['sample_interval_s']:.0f} ms of flight apart, "
            f"and commands were delayed by {1000 * result['delay_s']:.0f} ms."
        )
    if sweep := result["sweep"]:
        level = result["cruise"][0]
        lines.append(
            f"The economy speed at {level['altitude_ft']:,.0f} ft and {level['weight_lb']:,.0f} lb is "
            f"{level['speed_kt']:.0f} kt (Mach {level['mach']:.3f}), "
            f"for {level['fuel_lb_per_nm']:.3g} lb/nm. "
            f"The sweep covered {sweep['min_speed_kt']:.0f} to {sweep['max_speed_kt']:.0f} kt."
        )
        is_fastest = level["speed_kt"] > (1.0 - _SWEEP_END_MARGIN) * sweep["max_speed_kt"]
        is_slowest = level["speed_kt"] < (1.0 + _SWEEP_END_MARGIN) * sweep["min_speed_kt"]
        if limit := (is_fastest and sweep["high_limit"]) or (is_slowest and sweep["low_limit"]):
            lines.append(f"That speed is at the end of the sweep, which was set by {limit}.")
    return lines + [f"Note: {note}." for note in result["notes"]]


def _build_fuel_section(result: Result) -> Section:
    if not result["sweep"]:
        return Section("Fuel", [])
    samples, layers = result["details"]["samples"], []
    for index, (level, curve) in enumerate(zip(result["cruise"], result["details"]["curves"], strict=True)):
        color, name = get_color(index), f"{level['altitude_ft']:,.0f} ft"
        fuel, ratio_sd = (np.array(curve[key], float) for key in ("fuel_lb_per_nm", "ratio_sd"))
        # Far from the data a curve can leave the scale of the rest.
        fuel[~(fuel * (1.0 + 2.0 * ratio_sd) < 1.3 * max(samples["fuel_lb_per_nm"]))] = np.nan
        layers.append(Series(name, curve["speed_kt"], fuel, color))
        layers += [
            Series("", curve["speed_kt"], fuel * (1.0 + k * ratio_sd), color, "dashed") for k in (-2, 2)
        ]
    layers.append(Series("measured", samples["speed_kt"], samples["fuel_lb_per_nm"], get_color(0), "dots"))
    speeds_kt, fuels = get_columns(result["cruise"], "speed_kt", "fuel_lb_per_nm")
    layers.append(Series("schedule", speeds_kt, fuels, BLACK, "dots"))
    flows = [Series("", samples["measured_pph"], samples["predicted_pph"], get_color(0), "dots")]
    keys = "altitude_ft", "speed_kt", "mach", "fuel_lb_per_nm"
    rows = [(*(level[key] for key in keys), 100 * level["fuel_sd"]) for level in result["cruise"]]
    return Section(
        "Fuel",
        [
            "The dashed lines are two standard deviations of the fuel relative to that at the schedule's "
            "speed. Measurements are corrected to steady, level flight. Other altitudes are extrapolated.",
            Plot("fuel-per-mile", "Fuel per mile in still air", Axis("KIAS"), Axis("lb/nm"), layers),
            build_parity_plot(
                "fuel-flow", "Fuel flow of each sample", "measured, lb/h", "model, lb/h", flows
            ),
            Table(("altitude (ft)", "speed (KIAS)", "Mach", "fuel (lb/nm)", "standard deviation (%)"), rows),
        ],
    )


def _build_margins_section(result: Result) -> Section:
    keys = ("gain_db", "gain_sd_db", "phase_deg", "phase_sd_deg", "delay_s")
    rows = [(name, *(loop[key] for key in keys)) for name, loop in result["margins"].items()]
    header = ("loop", "gain (dB)", "standard error", "phase (deg)", "standard error", "delay (s)")
    text = (
        f"Each loop needs {MIN_GAIN_MARGIN_DB:g} dB and {MIN_PHASE_MARGIN_DEG:g}°. These are the worst over "
        "the speeds tested; a dash is an infinite margin. The standard errors come from refitting without "
        "each fifth of the data, and do not cover what the model leaves out."
    )
    return Section("Margins", [text, Table(header, rows)] if rows else [])


def _build_dynamics_section(result: Result) -> Section:
    if not (tests := result["details"]["dynamics"]):
        return Section("Dynamics", [])
    parts: list[Plot | Table | str] = [f"One period of the test inputs at {tests[0]['speed_kt']:.0f} kt."]
    for name, equation in tests[0]["equations"].items():
        times_s, (title, unit) = TRACE_STEP_S * np.arange(len(equation["measured"])), _RATES[name]
        layers = [
            Series("measured", times_s, equation["measured"], GRAY),
            Series("model", times_s, equation["fitted"], get_color(0)),
        ]
        title += f": {equation['explained_variance']:.0%} of the variance explained"
        parts.append(Plot(name.replace("_", "-"), title, Axis("s"), Axis(unit), layers, 260))
    header = ["rate of", "per unit of"]
    for test in tests:
        header += [f"at {test['speed_kt']:.0f} kt", "standard error"]
    rows = [
        (
            name,
            regressor,
            *(
                test["equations"][name][key][regressor]
                for test in tests
                for key in ("coefficients", "standard_errors")
            ),
        )
        for name, equation in tests[0]["equations"].items()
        for regressor in equation["coefficients"]
    ]
    lags = [(control, sum(lags_s)) for control, lags_s in tests[0]["lags_s"].items()]
    return Section("Dynamics", [*parts, Table(header, rows), Table(("control", "lag (s)"), lags)])


def _build_flight_section(result: Result) -> Section:
    trace = result["details"]["trace"]

    def build_plot(name: str, unit: str, min_span: float, *columns: tuple[str, str]) -> Plot:
        layers = [
            Series(label, trace["time_s"], np.array(trace[key], float), get_color(index))
            for index, (label, key) in enumerate(columns)
        ]
        axes = Axis("flight time", "clock"), Axis(unit, min_span=min_span)
        return Plot(name, name.capitalize(), *axes, layers, 240, wide=True)

    warnings = [
        (
            format_duration(event["flight_time_s"]),
            event["event"],
            format_event_fields(event | {"flight_time_s": None}),
        )
        for event in result["warnings"]
    ]
    return Section(
        "Flight",
        [
            build_plot("speed", "KIAS", 5.0, ("measured", "ias_kt"), ("target", "target_speed_kt")),
            build_plot("altitude", "ft", 50.0, ("", "altitude_ft")),
            build_plot("throttle", "fraction", 0.1, ("", "throttle")),
            Table(("time", "warning", "details"), warnings),
        ],
    )


def _build_profile_section(result: Result) -> Section:
    limits = [(name, value, result["estimates"].get(name, "")) for name, value in result["limits"].items()]
    gains = Table(("gain", "value"), list(result["gains"].items()))
    return Section("Profile", [Table(("limit", "value", "estimated as"), limits), gains])
