"""The metrics of one run that its report shows."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sild.flight.axes import Axis
from sild.formatting import format_count, format_event_fields
from sild.record import layout
from sild.record.reader import Run
from sild.record.timeline import Floats, Timeline
from sild.report.step_response import StepResponse, find_steps
from sild.runtime.verdict import Verdict

SURFACES = ("elevator", "aileron", "rudder")
_COLUMNS = (
    *("lat_deg", "lon_deg", "ias_kt", "mach", "heading_deg", "altitude_ft", "roll_deg", "throttle"),
    *("pitch_deg", "target_pitch_deg", "target_bank_deg", *SURFACES),
    *(f"{name}_position" for name in SURFACES),
    *("target_speed_kt", "target_heading_deg", "target_altitude_ft", "command_throttle"),
    *("kp", "ki", "kd", "p_term", "i_term", "d_term"),
    *("fuel_flow_pph", "fuel_used_lb", "distance_nm", "late_us", "work_us"),
)


class Channel(NamedTuple):
    """A controlled variable. `min_step` is the smallest target change that counts as a step."""

    axis: Axis
    actual: str
    target: str
    unit: str
    min_step: float


CHANNELS = {
    "speed": Channel("thrust", "ias_kt", "target_speed_kt", "kt", 1.5),
    "altitude": Channel("pitch", "altitude_ft", "target_altitude_ft", "ft", 40.0),
    "heading": Channel("roll", "heading_deg", "target_heading_deg", "°", 1.5),
}


class Annotation(NamedTuple):
    """An event or a recording fault, on the report's time axis."""

    start_s: float
    end_s: float
    level: str
    name: str
    details: str


def _wrap_angles(angle_deg: Floats) -> Floats:
    return angle_deg - 360.0 * np.rint(angle_deg / 360.0)


class FlightMetrics(Timeline):
    """`label` distinguishes the run in an overlay, and is otherwise empty. `title` names it in legends."""

    def __init__(self, run: Run, label: str, title: str = "", extra_columns: Collection[str] = ()) -> None:
        super().__init__(run, (*_COLUMNS, *extra_columns))
        self.require_ticks()
        self.label, self.title = label, title
        self.verdict = Verdict(event for _, event in self.events)
        columns = self.columns
        self.errors = {
            name: columns[channel.actual] - columns[channel.target] for name, channel in CHANNELS.items()
        }
        self.errors["heading"] = _wrap_angles(self.errors["heading"])
        # Unwrap the heading, so that crossing north does not plot as a spike.
        heading_deg = columns["heading_deg"]
        turns = np.cumsum(np.nan_to_num(np.rint(np.diff(heading_deg, prepend=np.nan) / 360.0)))
        columns["heading_deg"] = heading_deg - 360.0 * turns
        columns["target_heading_deg"] = np.round(columns["heading_deg"] - self.errors["heading"], 6)

    @cached_property
    def totals(self) -> dict[str, float]:
        """Each error covers the ticks with its axis engaged. A quantity that was not measured is NaN."""
        columns = self.columns
        fuel_lb, distance_nm = (
            float(columns[name][-1]) or np.nan for name in ("fuel_used_lb", "distance_nm")
        )
        throttle_changes = np.abs(np.diff(columns["command_throttle"]))
        totals = {
            "duration_s": self.get_elapsed_s(self.row_count),
            "fuel_lb": fuel_lb,
            "distance_nm": distance_nm,
            "lb_per_nm": fuel_lb / distance_nm,
            "throttle_travel": float(np.nansum(throttle_changes))
            if np.isfinite(throttle_changes).any()
            else np.nan,
        }
        for name, error in self.errors.items():
            is_engaged = np.isfinite(columns[CHANNELS[name].target])
            totals[f"{name}_engaged_s"] = float(columns["dt_s"][is_engaged].sum())
            magnitudes = np.abs(error[np.isfinite(error)])
            totals[f"{name}_rms"] = float(np.sqrt(np.mean(magnitudes**2))) if magnitudes.size else np.nan
            totals[f"{name}_max"] = float(magnitudes.max()) if magnitudes.size else np.nan
        for name in ("late", "work"):
            durations_us = columns[f"{name}_us"][np.isfinite(columns[f"{name}_us"])]
            quantiles = (
                np.quantile(durations_us, [0.5, 0.99, 1.0]).tolist() if durations_us.size else [np.nan] * 3
            )
            totals |= dict(
                zip((f"{name}_p50_us", f"{name}_p99_us", f"{name}_max_us"), quantiles, strict=True)
            )
        return totals

    @cached_property
    def steps(self) -> list[tuple[str, StepResponse]]:
        """Each channel's step responses, in time order."""
        responses = []
        for name, channel in CHANNELS.items():
            error = self.errors[name]
            target_changes = np.diff(self.columns[channel.target], prepend=np.nan)
            if name == "heading":
                error = error.copy()
                target_changes = _wrap_angles(target_changes)
                for first, end, _ in self.list_routes():  # on a route, the heading law changes the target
                    error[first:end] = np.nan
            steps = find_steps(self.elapsed_s, error, target_changes, self.breaks, channel.min_step)
            responses += [(name, step) for step in steps]
        return sorted(responses, key=lambda response: response[1].row)

    @cached_property
    def cross_track(self) -> tuple[Floats, Floats]:
        """Times, and meters right of the active leg, at the telemetry's rate."""
        lines = self.run.iter_log(layout.TELEMETRY) if self.list_routes() else ()
        pairs = [(line["tick"], (line.get("route") or {}).get("cross_track_m")) for line in lines]
        ticks, cross_m = np.array(pairs, float).reshape(-1, 2).T
        recorded = ticks <= self.columns["tick"][-1]
        return np.interp(ticks[recorded], self.columns["tick"], self.elapsed_s), cross_m[recorded]

    @cached_property
    def recording_faults(self) -> list[Annotation]:
        """The gaps in the recording, and a missing stop event."""
        annotations = []
        for row, gap in self.gaps:
            text = "the recording is truncated here"
            if gap.record_count is not None:
                text = f"{format_count(gap.record_count, 'record')} missing"
            annotations.append(
                Annotation(self.get_elapsed_s(max(row - 1, 0)), self.get_elapsed_s(row), "error", "gap", text)
            )
        end_s = self.get_elapsed_s(self.row_count)
        if not self.find_event_rows("stopped").size:
            annotations.append(
                Annotation(end_s, end_s, "warning", "no stop", "it is still running, or was killed")
            )
        elif not any(row == self.row_count for row, _ in self.gaps) and self._has_events_after_recording():
            annotations.append(
                Annotation(end_s, end_s, "error", "gap", "the log continues, but the recording ends here")
            )
        return annotations

    def _has_events_after_recording(self) -> bool:
        last_event: dict[str, Any] = self.events[-1][1]
        return bool((last_event.get("sim_time_s") or 0.0) > self.columns["time_s"][-1] + 1.0)

    @cached_property
    def annotations(self) -> list[Annotation]:
        """The recording faults and the events, in time order."""
        annotations = list(self.recording_faults)
        for row, event in self.events:
            if event["event"] != "log_continued":
                end_s = self.get_elapsed_s(row)
                lost = event["event"] == "link" and event.get("link") == "lost"
                start_s = self.get_elapsed_s(max(row - 1, 0)) if lost else end_s
                level, details = event.get("level", "info"), format_event_fields(event)
                annotations.append(Annotation(start_s, end_s, level, event["event"], details))
        return sorted(annotations, key=lambda annotation: annotation.start_s)
