"""Errors that are shown to the user as one message, without a traceback."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError

_MAX_REPORTED_ERRORS = 5
_MAX_FORMATTED_ERRORS = 50_000  # pydantic formats all errors or none, at over 1 kB each


class SildError(Exception):
    """The operation failed. The message names the cause and the remedy."""

    exit_status = 1


class InputError(SildError, ValueError):
    """The user's setting, value or file is invalid."""

    exit_status = 2


def _format_input(value: Any) -> str:
    try:
        return f"{value!r:.80}"
    except ValueError, RecursionError:  # thousands of digits or levels
        return "..."


def build_validation_error(source: str, error: ValidationError) -> InputError:
    """Convert pydantic's errors to one message that names each setting and its value."""
    if error.error_count() > _MAX_FORMATTED_ERRORS:
        return InputError(f"{source} has {error.error_count():,} faults; check that the path is correct")
    messages = []
    for detail in error.errors()[:_MAX_REPORTED_ERRORS]:
        # A union's members appear in the location under names like `list[str]`.
        setting = ".".join(str(part) for part in detail["loc"] if not str(part).endswith("]"))
        reason = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            setting = ".".join(map(str, detail["loc"]))
            messages.append(f"unknown key {setting!r:.80}: remove it or correct its spelling")
        elif detail["type"] == "missing":
            messages.append(f"{setting} is missing: add it")
        elif detail["type"] in ("tuple_type", "list_type") and isinstance(detail["input"], dict):
            messages.append(f"{setting} must be a list; in TOML, start each item with [[{setting}]]")
        elif isinstance(detail["input"], dict) or not setting:
            messages.append(f"{setting}: {reason}" if setting else reason)
        else:
            messages.append(f"{setting} = {_format_input(detail['input'])}: {reason}")
    return InputError(f"{source}: {'; '.join(messages)}")
