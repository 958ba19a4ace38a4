"""The results of fitting to logs and of predicting them, as text."""

from collections.abc import Mapping
from typing import Any

from sild.cli.output import print_line, print_table
from sild.formatting import format_count, format_duration, format_fixed

Result = Mapping[str, Any]

_MAX_LISTED_COLUMNS = 20


def print_ignored_columns(result: Result) -> None:
    """Print the first few, since a recorder may have hundreds."""
    if names := result["ignored_columns"]:
        more = f" and {len(names) - _MAX_LISTED_COLUMNS:,} more" if len(names) > _MAX_LISTED_COLUMNS else ""
        print_line(f"Note: these columns were ignored: {', '.join(names[:_MAX_LISTED_COLUMNS])}{more}.")


def print_log_fit(result: Result) -> None:
    """Print the fit's errors on each log."""
    print_line(f"Fitted to {format_count(len(result['logs']), 'log')}. The model's errors on the same data:")
    print_table(
        ("log", "airborne", "fuel lb", "trip %", "one-minute %"),
        (
            [
                log["name"],
                format_duration(log["airborne_time_s"]),
                format_fixed(log["measured_fuel_lb"], 1),
                format_fixed(log["trip_error_pct"], 2, "+"),
                format_fixed(log["minute_error_pct"], 2),
            ]
            for log in result["logs"]
        ),
    )
    print_ignored_columns(result)


def print_prediction(result: Result) -> None:
    """Print the trip's fuel, any errors against the measured flow, and the notes."""
    print_line(
        f"Trip fuel: {result['trip_fuel_lb']:,.1f} lb in {format_duration(result['airborne_time_s'])} "
        f"airborne (95% interval: {result['trip_fuel_low_lb']:,.1f} to {result['trip_fuel_high_lb']:,.1f})."
    )
    if result["measured_fuel_lb"]:
        print_line(
            f"Measured: {result['measured_fuel_lb']:,.1f} lb. The error is {result['trip_error_pct']:+.2f}% "
            f"over that time, and a mean {format_fixed(result['minute_error_pct'], 2)}% over one minute."
        )
    print_ignored_columns(result)
    for note in result["notes"]:
        print_line(f"Note: {note}.")
    if result["out"]:
        print_line(f"Wrote {format_count(result['rows'], 'row')} to {result['out']}")
