"""Printing: results on stdout, everything else on stderr."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import isnan
from typing import Any

import orjson

_MAX_QUEUED_EVENTS = 1000
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def escape_control_characters(text: str) -> str:
    """Escape terminal control characters, except tab and newline."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def _write_stdout(line: str) -> None:
    try:
        print(line, flush=True)
    except OSError as error:
        # The interpreter would retry the buffered text at exit, print a second error and exit with 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        error.filename = "standard output"
        raise


def print_line(text: str = "") -> None:
    """Print escaped text on stdout."""
    _write_stdout(escape_control_characters(text))


def print_error(text: str) -> None:
    """Print escaped text on stderr, prefixed with the program name."""
    print(f"sild: {escape_control_characters(text)}", file=sys.stderr)


def print_json(result: Mapping[str, Any]) -> None:
    """Print one line of JSON. NaN becomes null, and paths become strings."""
    _write_stdout(orjson.dumps(result, default=str, option=orjson.OPT_SERIALIZE_NUMPY).decode())


def format_value(value: Any) -> str:
    """Format a result value on one line; None and NaN become `-`."""
    if value is None or (isinstance(value, float) and isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.5g}"
    if isinstance(value, Mapping):
        return "  ".join(f"{name}={format_value(part)}" for name, part in value.items())
    return ", ".join(map(format_value, value)) if isinstance(value, list | tuple) else str(value)


def _format_event(event: Mapping[str, Any]) -> str:
    excluded_keys = ("event", "level", "traceback")
    details = {
        name: value
        for name, value in event.items()
        if name not in excluded_keys and format_value(value) != "-"
    }
    return f"{event['event']}: {format_value(details)}"


def print_warning(event: Mapping[str, Any]) -> None:
    """Print an event on stderr, with its traceback if it has one."""
    print_error(f"{_format_event(event)}\n{event.get('traceback', '')}".rstrip())


@contextmanager
def open_event_printer() -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yield a function that prints an event on stderr and never blocks, even if the pipe is full."""
    import queue
    import threading

    pending_events: queue.Queue[Mapping[str, Any] | None] = queue.Queue(_MAX_QUEUED_EVENTS)

    def enqueue_event(event: Mapping[str, Any] | None) -> None:
        with suppress(queue.Full):  # the event log is complete regardless
            pending_events.put_nowait(event)

    def print_events() -> None:
        while event := pending_events.get():
            with suppress(OSError):
                os.write(
                    2, f"sild: {escape_control_characters(_format_event(event))}\n".encode(errors="replace")
                )

    thread = threading.Thread(target=print_events, name="console", daemon=True)
    thread.start()
    try:
        yield enqueue_event
    finally:
        enqueue_event(None)
        thread.join(0.5)


def print_result(result: Mapping[str, Any], as_json: bool) -> None:
    """Print one JSON object, or one field per line."""
    if as_json:
        print_json(result)
        return
    width = max(map(len, result), default=0)
    for name, value in result.items():
        print_line(f"{name:<{width}}  {format_value(value)}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The first column is aligned left and the rest right. No cell is truncated."""
    lines = [list(header), *([escape_control_characters(format_value(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print_line("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]))


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `report(done, total)`, which draws a bar only on a terminal."""
    if not sys.stderr.isatty():  # importing rich takes 0.05 s
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
