"""The report of a flight, or of several overlaid."""

from collections.abc import Sequence
from difflib import get_close_matches
from math import isfinite
from string import ascii_uppercase

from sild.errors import InputError
from sild.formatting import format_duration
from sild.navigation.plan import FlightPlan
from sild.record.column_units import get_column_unit
from sild.record.reader import Run
from sild.report.content import (
    BANK_AXIS,
    MARK_COLORS,
    PITCH_AXIS,
    RED,
    SURFACE_AXIS,
    THROTTLE_AXIS,
    Axis,
    Mark,
    Plot,
    Report,
    Section,
    Table,
)
from sild.report.flight_conclusion import build_conclusion
from sild.report.flight_metrics import CHANNELS, SURFACES, Annotation, FlightMetrics
from sild.report.flight_plots import FlightPlots
from sild.report.frequency_plots import build_bode_plots, measure_curves
from sild.report.plan import compare_with_plans
from sild.report.selection import get_column_plot_name
from sild.report.step_response import SETTLING_BAND
from sild.runtime.verdict import Verdict

_MAX_ANNOTATIONS = 500  # of each run
_MAX_STEPS = 100
_MAX_DETAILS_LENGTH = 400
_ACTIVE_LEG_NOTE = (
    "A leg becomes active just before its first waypoint, so a turn shows as a jump in this distance."
)
_TERM_COLUMNS = {"P": "p_term", "I": "i_term", "D": "d_term"}
_TOTALS = {
    "duration_s": "Time flown, s",
    **{f"{name}_engaged_s": f"Time with {channel.axis} engaged, s" for name, channel in CHANNELS.items()},
    "fuel_lb": "Fuel, lb",
    "distance_nm": "Distance, NM",
    "lb_per_nm": "Fuel per mile, lb/NM",
    **{
        f"{name}_{measure}": f"{name.capitalize()} error, {label}, {channel.unit}"
        for name, channel in CHANNELS.items()
        for measure, label in (("rms", "RMS"), ("max", "largest"))
    },
    "throttle_travel": "Throttle travel, full ranges",
    **{
        f"{name}_{measure}_us": f"{quantity}, {label}, µs"
        for name, quantity in (("late", "Tick lateness"), ("work", "Tick work"))
        for measure, label in (("p50", "median"), ("p99", "99th percentile"), ("max", "largest"))
    },
}


def build_flight_report(
    runs: Sequence[Run],
    columns: Sequence[str] = (),
    labels: Sequence[str] = (),
    plan: FlightPlan | None = None,
) -> Report:
    """Build the report of `runs`, overlaid, with a plot of each of `columns`. `labels` replace A, B, C.

    `plan` replaces the plan that each run recorded.
    """
    names = [run.directory.resolve().name for run in runs]
    if len(runs) > 1 and not labels:
        labels = ascii_uppercase[: len(runs)]
        names = [f"{label} ({name})" for label, name in zip(labels, names, strict=True)]
    elif labels:
        names = list(labels)
    flights = [
        FlightMetrics(run, labels[index] if len(runs) > 1 else "", names[index], columns)
        for index, run in enumerate(runs)
    ]
    plots = FlightPlots(flights)
    throttle = [
        *plots.plot_columns("throttle", "Throttle", THROTTLE_AXIS, {"": "throttle"}),
        *plots.plot_columns("terms", "Terms of the speed law", Axis("throttle"), _TERM_COLUMNS),
        *plots.plot_columns("flow", "Fuel flow", Axis("lb/h", min_span=20), {"": "fuel_flow_pph"}),
        *plots.plot_columns("fuel", "Fuel used", Axis("lb"), {"": "fuel_used_lb"}),
    ]
    gains = [
        plot
        for name, unit in (("kp", "per kt"), ("ki", "per kt s"), ("kd", "per kt/s"))
        if any((flight.columns[name] > 0).any() for flight in flights)
        for plot in plots.plot_columns(name, f"Gain {name}", Axis(unit, min_span=1e-5), {"": name})
    ]
    timing = plots.plot_columns(
        "ticks", "Lateness and work of each tick", Axis("µs"), {"late": "late_us", "work": "work_us"}
    )
    attitude = [
        *plots.plot_pair("pitch", PITCH_AXIS, {"flown": "pitch_deg", "target": "target_pitch_deg"}),
        *plots.plot_pair("bank", BANK_AXIS, {"flown": "roll_deg", "target": "target_bank_deg"}),
    ]
    for name in SURFACES:
        attitude += plots.plot_pair(name, SURFACE_AXIS, {"command": name, "position": f"{name}_position"})
    has_excitation = any(flight.find_event_rows("excite").size for flight in flights)
    measured = measure_curves(dict(zip(names, runs, strict=True)) if has_excitation else {})
    cross_track = plots.plot_cross_track()
    displayed = [
        (flight, annotation) for flight in flights for annotation in _select_by_severity(flight.annotations)
    ]
    plan_conclusion, plan_sections = compare_with_plans(flights, plan)
    sections = [
        *plan_sections,
        Section("Tracking", [plot for name in CHANNELS for plot in plots.plot_tracking(name)]),
        Section("Attitude and surfaces", attitude),
        Section(
            "Frequency response",
            [plot for key, curves in measured.items() for plot in build_bode_plots(*key, curves)],
        ),
        Section("Step responses", _build_steps_section(flights)),
        Section("Throttle and fuel", throttle),
        Section(
            "Ground track",
            [*plots.plot_ground_track(), *cross_track, *([_ACTIVE_LEG_NOTE] if cross_track else [])],
        ),
        Section("Gains", gains),
        Section("Tick timing", timing or ["An offline flight has no tick deadlines."]),
        Section("Totals", [_build_totals_table(flights)]),
        Section("Changes and faults", _build_events_section(flights, displayed)),
    ]
    plotted = {part.name for section in sections for part in section.parts if isinstance(part, Plot)}
    extra_columns = [column for column in dict.fromkeys(columns) if column not in plotted]
    sections.insert(
        0, Section("Selected columns", [_plot_column(plots, flights, name) for name in extra_columns])
    )
    return Report(
        "flight",
        f"Flight {' against '.join(names)}",
        build_conclusion(flights) + plan_conclusion,
        sections,
        [_build_mark(flight, annotation) for flight, annotation in displayed],
        Verdict(event for flight in flights for _, event in flight.events).describe(),
    )


def _plot_column(plots: FlightPlots, flights: Sequence[FlightMetrics], column: str) -> Plot:
    name, y = get_column_plot_name(column), Axis(get_column_unit(column))
    for plot in plots.plot_columns(name, column, y, {"": column}):
        return plot
    recorded = dict.fromkeys(name for flight in flights for name in flight.run.read_samples().columns)
    if column in recorded:
        raise InputError(f"column {column!r:.80} has no value on any tick")
    similar = get_close_matches(column, recorded, 5, 0.4) or recorded
    raise InputError(f"column {column!r:.80} was not recorded; use one like {', '.join(similar)}")


def _select_by_severity(annotations: list[Annotation]) -> list[Annotation]:
    """Return at most _MAX_ANNOTATIONS, errors first and then warnings."""
    ranked = sorted(annotations, key=lambda annotation: {"error": 0, "warning": 1}.get(annotation.level, 2))
    return ranked[:_MAX_ANNOTATIONS]


def _build_mark(flight: FlightMetrics, annotation: Annotation) -> Mark:
    name = f"{flight.label} {annotation.name}".strip()
    color = MARK_COLORS.get(annotation.level, RED)
    return Mark(annotation.start_s, annotation.end_s, color, name, annotation.details[:_MAX_DETAILS_LENGTH])


def _build_totals_table(flights: Sequence[FlightMetrics]) -> Table:
    measured_rows = [
        [label, *(flight.totals[name] for flight in flights)]
        for name, label in _TOTALS.items()
        if any(isfinite(flight.totals[name]) for flight in flights)
    ]
    return Table(["", *(flight.label for flight in flights)], measured_rows, digits=4)


def _build_steps_section(flights: Sequence[FlightMetrics]) -> list[Table | str]:
    rows = [
        [
            f"{flight.label} {format_duration(flight.get_elapsed_s(step.row))}",
            f"{name}, {CHANNELS[name].unit}",
            *(round(value, 2) for value in step[1:]),
        ]
        for flight in flights
        for name, step in flight.steps[:_MAX_STEPS]
    ]
    if not rows:
        return ["No target was stepped."]
    total = sum(len(flight.steps) for flight in flights)
    return [
        Table(["At", "Target", "Step", "Rise, s", "Overshoot, %", "Settling, s", "Final error"], rows),
        f"Rise is from 10% to 90% of the step, and settling is to within {SETTLING_BAND:.0%} of it. "
        "A dash means that the threshold was not reached before the next step or the end."
        f"{_describe_truncation(len(rows), total, 'first')}",
    ]


def _build_events_section(
    flights: Sequence[FlightMetrics], displayed: list[tuple[FlightMetrics, Annotation]]
) -> list[Table | str]:
    rows = [
        [
            f"{flight.label} {format_duration(annotation.start_s)}",
            annotation.level,
            annotation.name,
            annotation.details[:_MAX_DETAILS_LENGTH],
        ]
        for flight, annotation in sorted(displayed, key=lambda pair: pair[1].start_s)
    ]
    total = sum(len(flight.annotations) for flight in flights)
    return [
        "The plots mark changes in gray, warnings in amber, and faults and gaps in red."
        f"{_describe_truncation(len(rows), total, 'most severe')}",
        Table(["At", "Level", "Event", "Details"], rows),
    ]


def _describe_truncation(row_count: int, total: int, criterion: str) -> str:
    return f" These are the {criterion} {row_count:,} of {total:,}." if row_count < total else ""
