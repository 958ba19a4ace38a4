"""Rendering for `sild watch`. It receives each status as an argument, and does no socket or terminal I/O."""

from collections import deque
from collections.abc import Mapping, Sequence
from math import isnan, nan
from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from sild.errors import InputError
from sild.flight.units import wrap_180
from sild.formatting import format_compact, format_fixed
from sild.ui.status_lines import (
    Status,
    build_line,
    render_engagement,
    render_event,
    render_fuel_and_route,
    render_health,
    render_title,
)

_BLOCKS = "▁▂▃▄▅▆▇█"
_MAX_HISTORY_LENGTH = 400
_MIN_EVENT_ROWS = 3
_SCHEDULE_AXES = {"altitude_ft": "ft", "weight_lb": "lb", "wind_kt": "kt wind", "wind_angle_deg": "° off"}


class _Row(NamedTuple):
    label: str
    field: str
    target: str | None
    decimals: int
    min_span: float  # of the sparkline's scale, so that noise is not amplified


_ROWS = (
    _Row("speed kt", "ias_kt", "speed_kt", 1, 1.0),
    _Row("altitude ft", "altitude_ft", "altitude_ft", 0, 20.0),
    _Row("heading °", "heading_deg", "heading_deg", 1, 1.0),
    _Row("throttle", "throttle", None, 3, 0.02),
    _Row("fuel lb/h", "fuel_flow_pph", None, 0, 100.0),
)


def format_sparkline(values: Sequence[float], min_span: float) -> str:
    """One block character for each value, on a scale of at least `min_span`. NaN is a space."""
    valid_values = [value for value in values if not isnan(value)] or [0.0]
    span = max(max(valid_values) - min(valid_values), min_span)
    low = (max(valid_values) + min(valid_values) - span) / 2
    return "".join(" " if isnan(x) else _BLOCKS[max(min(int((x - low) / span * 7.9), 7), 0)] for x in values)


class Dashboard:
    """The latest status and events, with a history sampled every `period_s`."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._status: Status | None = None
        self._events: Sequence[Status] = ()
        self._connection_error: str | None = None
        self._history = {row.field: deque[float](maxlen=_MAX_HISTORY_LENGTH) for row in _ROWS}
        self._digest: str | None = None
        self._ranges: Mapping[str, tuple[float, float]] = {}

    def update_status(self, status: Status, events: Sequence[Status]) -> None:
        """Store a new status, and append its values to the history."""
        is_new_run = self._status and status["run_dir"] != self._status["run_dir"]
        for field, history in self._history.items():
            if is_new_run:
                history.clear()
            value = status["state"][field] if status["link"] != "lost" else None
            if value is not None and field == "heading_deg" and history and not isnan(history[-1]):
                value = history[-1] + wrap_180(value - history[-1])
            history.append(nan if value is None else value)
        self._status, self._events = status, events
        self._connection_error = None
        if (schedule := status["schedule"]) and schedule["digest"] != self._digest:
            self._digest, self._ranges = schedule["digest"], _load_schedule_ranges(schedule)

    def set_connection_error(self, message: str) -> None:
        """Show `message`, and dim the last status, until the next `update_status`."""
        self._connection_error = message

    def render_lines(self, width: int, height: int) -> list[Text]:
        """At most `height` lines of at most `width` cells."""
        lines = []
        if self._connection_error:
            lines.append(build_line("", (" NO DAEMON ", "bold white on red"), " waiting for it; q quits"))
        if self._connection_error and not self._status:
            lines += [build_line("", part) for part in self._connection_error.split("; ")]
        if status := self._status:
            body = [
                *self._render_flight(status, width),
                Text(),
                *render_engagement(status),
                *self._render_control(status),
                *render_fuel_and_route(status),
                *render_health(status),
            ]
            lines = [*(lines or [render_title(status)]), Text(), *body, Text()]
            if height - len(lines) < _MIN_EVENT_ROWS:
                lines = [line for line in lines if line.plain]
            event_rows = max(height - len(lines), 0)
            lines += map(render_event, self._events[-event_rows:] if event_rows else ())
            if self._connection_error:
                for line in lines[1:]:
                    line.stylize("dim")
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return lines[:height]

    def _render_flight(self, status: Status, width: int) -> list[Text]:
        sample_count = min(max(width - 40, 1), _MAX_HISTORY_LENGTH)
        lines = [
            build_line(
                "",
                (f"{'target':>20}{'actual':>9}{'error':>8}  last {sample_count * self._period_s:g} s", "dim"),
            )
        ]
        for row in _ROWS:
            actual, target = status["state"][row.field], status["targets"].get(row.target)
            if row.field == "altitude_ft" and None not in (actual, target):
                # Show what the altimeter reads on the target's setting, which may be QNH.
                actual += target - (status["targets"]["pressure_altitude_ft"] or target)
            error = None if actual is None or target is None else actual - target
            error = wrap_180(error) if error and row.field == "heading_deg" else error
            target_text, error_text = (
                (format_fixed(target, row.decimals), format_fixed(error, row.decimals, "+"))
                if row.target
                else ("", "")
            )
            history = format_sparkline(list(self._history[row.field])[-sample_count:], row.min_span)
            numbers = f"{target_text:>9}{format_fixed(actual, row.decimals):>9}{error_text:>8}  "
            lines.append(build_line(f"{row.label:<11}", numbers, (history, "cyan")))
        return lines

    def _render_control(self, status: Status) -> list[Text]:
        laws, terms, schedule, targets = (status[name] for name in ("laws", "terms", "schedule", "targets"))
        speed_mode = {"mach": f" (holding M{targets['mach']})", "econ": " (holding econ)"}.get(
            targets["speed_mode"], ""
        )
        limited = ("  speed limited" if targets["speed_limited"] else "", "yellow")
        overrides = (
            f"({', '.join(schedule['overridden'])} set manually)"
            if schedule and schedule["overridden"]
            else ""
        )
        lines = [
            build_line("laws", f"speed {laws['speed']}{speed_mode}   heading {laws['heading']}", limited),
            build_line(
                "terms",
                *(f"{name.upper():<2} {format_fixed((terms or {}).get(name), 4, '+'):<10}" for name in "pid"),
            ),
            build_line(
                "gains",
                *(f"{name} {format_compact(gain):<10}" for name, gain in status["gains"].items()),
                (overrides, "yellow"),
            ),
        ]
        if not schedule:
            return [*lines, build_line("schedule", "none: the aircraft profile's gains")]
        range_warning = (
            f"  outside it in {', '.join(schedule['outside'])}" if schedule["outside"] else "",
            "yellow",
        )
        lines.append(
            build_line(
                "schedule", f"{Path(schedule['file']).name}, {schedule['entries']:,} entries", range_warning
            )
        )
        gauges = [
            self._render_gauge(name, value, name in schedule["outside"])
            for name, value in (status["condition"] or {}).items()
        ]
        return lines + [build_line(" ", *pair) for pair in (gauges[:2], gauges[2:]) if pair]

    def _render_gauge(self, name: str, value: float, outside: bool) -> tuple[str, str]:
        low, high = self._ranges.get(name, (value, value))
        scale = "(any)" if self._ranges else ""
        if high > low:
            marker_index = round(5 * min(max((value - low) / (high - low), 0.0), 1.0))
            limits = [f"{end / 1000:.3g}k" if high > 1000 else f"{end:g}" for end in (low, high)]
            scale = f"{limits[0]:>4} {'─' * marker_index}●{'─' * (5 - marker_index)} {limits[1]}"
        return (
            f"{format_fixed(value):>7} {_SCHEDULE_AXES.get(name, name):<8}{scale:<19}",
            "yellow" if outside else "",
        )


def _load_schedule_ranges(schedule: Status) -> Mapping[str, tuple[float, float]]:
    """Empty if the file's digest differs from that of the active schedule."""
    from sild.control.schedule import load_schedule

    try:
        stored_schedule = load_schedule(Path(schedule["file"]))
    except InputError:
        return {}
    return stored_schedule.ranges if stored_schedule.digest == schedule["digest"] else {}
