"""The sentences that open the report of a flight."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from sild.formatting import format_compact, format_count, format_duration
from sild.report.flight_metrics import CHANNELS, FlightMetrics

_SIMULATORS = {"jsbsim": "JSBSim", "xplane": "the X-Plane link", "flightgear": "the FlightGear link"}
_COMPARED_TOTALS = {
    "lb_per_nm": "fuel per mile",
    "speed_rms": "RMS speed error",
    "altitude_rms": "RMS altitude error",
}
_MAX_LISTED_ITEMS = 6
_MAX_FAILURE_LENGTH = 300


def build_conclusion(flights: Sequence[FlightMetrics]) -> list[str]:
    """Summarize one run, or several and their differences from the first."""
    lines = [line for flight in flights[1:] for line in _describe_difference(flights[0], flight)]
    for flight in flights:
        prefix = f"{flight.label}: " if flight.label else ""
        lines += [prefix + line for line in _describe_flight(flight)]
    return lines


def _describe_difference(first: FlightMetrics, second: FlightMetrics) -> list[str]:
    parts = [
        f"{label} {second.totals[name] / first.totals[name] - 1:+z,.1%}"
        for name, label in _COMPARED_TOTALS.items()
        if first.totals[name] > 0 and isfinite(second.totals[name])
    ]
    return [f"{second.label} against {first.label}: {', '.join(parts)}."] if parts else []


def _describe_flight(flight: FlightMetrics) -> list[str]:
    lines = [
        _describe_totals(flight),
        *_describe_control(flight),
        *_describe_overrides(flight),
        *_describe_cross_track(flight),
        *_describe_timing(flight),
        *_describe_recording(flight),
    ]
    lines.insert(0 if flight.verdict.failures else len(lines), _describe_verdict(flight))
    return lines


def _describe_totals(flight: FlightMetrics) -> str:
    totals, header = flight.totals, flight.run.header
    fuel = "Fuel was not measured."
    if isfinite(totals["lb_per_nm"]):
        fuel = (
            f"It burned {format_compact(totals['fuel_lb'])} lb "
            f"over {format_compact(totals['distance_nm'])} NM: "
            f"{totals['lb_per_nm']:.2f} lb/NM."
        )
    simulator = _SIMULATORS.get(header["sim"], header["sim"])
    aircraft = header["aircraft"]["name"]
    return f"{format_duration(totals['duration_s'])} of simulated flight by {aircraft} on {simulator}. {fuel}"


def _describe_control(flight: FlightMetrics) -> list[str]:
    """Describe the errors, laws and controllers of the axes that were engaged."""
    totals = flight.totals
    channels = {name: channel for name, channel in CHANNELS.items() if isfinite(totals[f"{name}_rms"])}
    if not channels:
        return ["sild only observed: it was never engaged."]
    lines = []
    engaged_s = {channel.axis: totals[f"{name}_engaged_s"] for name, channel in CHANNELS.items()}
    if len(set(engaged_s.values())) > 1:
        durations = (
            f"{axis} {format_duration(duration_s) if duration_s else 'never'}"
            for axis, duration_s in engaged_s.items()
        )
        lines.append(f"Time engaged: {', '.join(durations)}.")
    errors = ", ".join(
        f"{name} {format_compact(totals[f'{name}_rms'], 2)} {channel.unit}"
        for name, channel in channels.items()
    )
    laws = [
        f"{' then '.join(names)} for {law_axis}"
        for law_axis in ("speed", "heading")
        if law_axis in channels and (names := dict.fromkeys(name for _, name in flight.list_laws(law_axis)))
    ]
    law_sentence = f" Laws: {', '.join(laws)}." if laws else ""
    lines.append(f"RMS errors, steps included: {errors.replace(' °', '°')}.{law_sentence}")
    if selections := [
        f"{event['controller']} ({', '.join(event['outputs'])}) "
        f"at {format_duration(flight.get_elapsed_s(row))}"
        for row, event in flight.events
        if event["event"] == "use_controller"
    ]:
        lines.append(
            f"Controllers selected, which take their outputs from any law: {_join_items(selections)}."
        )
    return lines


def _describe_overrides(flight: FlightMetrics) -> list[str]:
    overrides = [
        f"{' and '.join(event['axes'])} at {format_duration(flight.get_elapsed_s(row))}"
        for row, event in flight.events
        if event["event"] == "pilot_override"
    ]
    return [f"The pilot overrode {_join_items(overrides)}."] if overrides else []


def _describe_cross_track(flight: FlightMetrics) -> list[str]:
    _, cross_track_m = flight.cross_track
    errors_m = np.abs(cross_track_m[np.isfinite(cross_track_m)])
    if not errors_m.size:
        return []
    return [
        f"On the route it was a mean {format_compact(errors_m.mean())} m from the active leg, turns included."
    ]


def _describe_timing(flight: FlightMetrics) -> list[str]:
    totals = flight.totals
    if flight.label or not isfinite(totals["late_p99_us"]):
        return []
    return [
        f"99% of ticks began within {format_compact(totals['late_p99_us'])} µs, "
        f"and the latest after {format_compact(totals['late_max_us'])} µs."
    ]


def _describe_recording(flight: FlightMetrics) -> list[str]:
    lines = []
    if gaps := [fault for fault in flight.recording_faults if fault.name == "gap"]:
        lines.append(
            f"The recording has {format_count(len(gaps), 'gap')}, marked in red; "
            f"at {format_duration(gaps[0].start_s)}, {gaps[0].details}. "
            "The errors cover only what was recorded."
        )
    if len(gaps) < len(flight.recording_faults):
        lines.append("The run has no stop event: it is still running, or was killed.")
    return lines


def _describe_verdict(flight: FlightMetrics) -> str:
    verdict = flight.verdict
    sentences = [f"Verdict: {verdict.outcome}."]
    if verdict.failures:
        sentences.append(f"{verdict.failures[0][:_MAX_FAILURE_LENGTH]}.")
    if warnings := [
        name if count == 1 else f"{name} ({count:,} times)"
        for name, count in verdict.warning_counts.most_common()
    ]:
        sentences.append(f"Warnings and faults: {_join_items(warnings)}.")
    if flight.run.header["format"] == 1 and not verdict.failures:
        sentences.append(
            "sild 0.1.0 recorded this run without monitors, so check the plots for loss of control."
        )
    return " ".join(sentences)


def _join_items(items: list[str]) -> str:
    omitted_count = len(items) - _MAX_LISTED_ITEMS
    return ", ".join(items[:_MAX_LISTED_ITEMS]) + (
        f" and {omitted_count:,} more" if omitted_count > 0 else ""
    )
