"""Following the logs of a run, and of the runs after it."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from sild.formatting import escape_unprintable, format_duration, format_event_fields, format_fixed
from sild.record import layout
from sild.record.log_cursor import LogCursor
from sild.record.reader import Run, list_runs

Level = Literal["debug", "info", "warning", "error"]
LogRecord = dict[str, Any]

_SEVERITIES = {"debug": 0, "info": 1, "warning": 2, "error": 3}


def build_log_filter(level: Level, event_names: Sequence[str]) -> Callable[[LogRecord], bool]:
    """Match records at `level` or above whose event matches one of the glob `event_names`, if any."""
    patterns = [name.strip().lower() for argument in event_names for name in argument.split(",")] or ["*"]
    return lambda record: (
        _SEVERITIES.get(str(record.get("level", "info")), 3) >= _SEVERITIES[level]
        and any(fnmatchcase(str(record["event"]), name) for name in patterns)
    )


def follow_logs(
    path: Path | str,
    name: str = layout.EVENTS,
    predicate: Callable[[LogRecord], bool] = lambda _: True,
    tail_count: int | None = None,
    wait_for_data: Callable[[], bool] | None = None,
) -> Iterator[LogRecord | Path]:
    """Yield each run's directory, then its records. `wait_for_data` sleeps, and returns False to stop.

    A run is followed until it stops. A log directory is followed from its latest run into each new one.
    """
    path = Path(path)
    is_single_run = path.is_file() or (path / layout.HEADER_FILE).exists()
    while wait_for_data and not is_single_run and not list_runs(path):
        if not wait_for_data():
            return
    run_directory = Run(path).directory
    visited_runs = set() if is_single_run else {run for run in list_runs(path) if run <= run_directory}
    while True:
        yield run_directory
        cursor, event_cursor = LogCursor(run_directory, name), LogCursor(run_directory, layout.EVENTS)
        while True:
            # List new runs before reading, so that a run's final records are never missed.
            new_runs = []
            if wait_for_data and not is_single_run:
                new_runs = [run for run in list_runs(path) if run not in visited_runs]
            stopped = is_single_run and any(event["event"] == "stopped" for event in event_cursor.read())
            if stopped and wait_for_data and name != layout.EVENTS:
                wait_for_data()  # the telemetry's last line is written just after the events'
            records = filter(predicate, cursor.read())
            yield from records if tail_count is None else deque(records, tail_count)
            tail_count = None
            if new_runs:
                break
            if stopped or not (wait_for_data and wait_for_data()):
                return
        run_directory = new_runs[0]
        visited_runs.add(run_directory)


def _format_local_time(record: Mapping[str, Any]) -> str:
    try:
        return f"{datetime.fromisoformat(record['timestamp']).astimezone():%H:%M:%S}"
    except KeyError, TypeError, ValueError:
        return " " * 8


def format_log_line(record: LogRecord) -> str:
    """Format the local time, the simulator time and the fields. A traceback follows, indented."""
    prefix = f"{_format_local_time(record)} {format_duration(record.get('sim_time_s')):>8}"
    if record["event"] == "telemetry":
        return escape_unprintable(f"{prefix}  {_format_telemetry(record)}")
    fields = format_event_fields(record)
    text = f"{prefix}  {record.get('level', 'info')!s:<7} {record['event']!s:<16} {fields}".rstrip()
    traceback_lines = (f"    {row}" for row in str(record.get("traceback") or "").splitlines())
    return "\n".join(map(escape_unprintable, [text, *traceback_lines]))


def _format_telemetry(record: LogRecord) -> str:
    state, targets = record["state"], record["targets"]
    return (
        f"{record['mode']:<9} {format_fixed(state['ias_kt'], 1)}/{format_fixed(targets['speed_kt'], 1)} kt  "
        f"M{format_fixed(state['mach'], 3)}  "
        f"{format_fixed(state['altitude_ft'])}/{format_fixed(targets['altitude_ft'])} ft  "
        f"{format_fixed(state['heading_deg'], 1)}/{format_fixed(targets['heading_deg'], 1)}°  "
        f"throttle {format_fixed(state['throttle'], 3)}  "
        f"{format_fixed(state['fuel_flow_pph'])} lb/h  {format_fixed(record['fuel']['used_lb'], 1)} lb used"
    )
