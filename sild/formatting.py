"""Human-readable formatting of numbers, times and events."""

from collections.abc import Mapping
from math import isfinite, isnan
from typing import Any

_METADATA_KEYS = frozenset({"event", "level", "timestamp", "tick", "sim_time_s", "traceback", "digest"})


def escape_unprintable(text: str) -> str:
    """Escape newlines, terminal control characters and bidirectional overrides."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def format_fixed(value: float | None, decimals: int = 0, sign: str = "") -> str:
    """Format in fixed-point notation; None and non-finite values become `-`."""
    return f"{value:{sign}z,.{decimals}f}" if value is not None and isfinite(value) else "-"


def format_compact(value: Any, digits: int = 3) -> str:
    """Format any value compactly. A number has `digits` significant digits, or its full integer part."""
    if value is None or (isinstance(value, float) and isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:z.{digits}g}"
    if isinstance(value, Mapping):
        return f"({format_event_fields(value)})"
    return (
        ", ".join(format_compact(part, digits) for part in value)
        if isinstance(value, list | tuple)
        else str(value)
    )


def format_event_fields(event: Mapping[str, Any]) -> str:
    """Format an event's fields as `name=value` pairs, without its metadata."""
    fields = (
        (name, value) for name, value in event.items() if name not in _METADATA_KEYS and value is not None
    )
    return "  ".join(f"{name}={format_compact(value, 5)}" for name, value in fields)


def format_duration(time_s: float | None) -> str:
    """Format a duration as H:MM:SS."""
    if time_s is None or not isfinite(time_s):
        return "-"
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"


def format_count(count: float, noun: str) -> str:
    """Format a count with its noun, in the singular or plural."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def split_names(text: str) -> list[str]:
    """Return the names in a comma-separated list."""
    return [name.strip() for name in text.split(",") if name.strip()]
