"""Checks on a flight's columns and events."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from operator import attrgetter
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from sild.flight.aircraft import StrictModel
from sild.flight.state import State
from sild.record.layout import TICK_FIELDS
from sild.runtime.events import Event
from sild.runtime.observer import Observer, TickRecord
from sild.studies.scenarios.events import TIME_TOLERANCE_S, Time

type Columns = Mapping[str, NDArray[Any]]
type CheckResult = dict[str, Any]

TEXT_COLUMNS = ("speed_law", "heading_law")
EXPORT_COLUMNS = (
    *("elapsed_s", *TICK_FIELDS, *TEXT_COLUMNS),
    *("thrust_engaged", "pitch_engaged", "roll_engaged", "engaged", "after_gap"),
)
WARNING_EVENTS = (
    *("altitude_unreachable", "constraint_missed", "control_saturated", "controller_overrun"),
    *("controller_unused", "envelope_exceeded", "flight_changed", "flight_failed", "fuel_model_mismatch"),
    *("law_failed", "let_go", "link", "oscillation_detected", "pilot_override", "plugin_failed"),
    *("recovery_failed", "schedule_controller_unused", "schedule_edge", "schedule_mismatch"),
    *("speed_limited", "target_not_held"),
)
_DIRECTION_SUFFIXES = ("heading_deg", "track_deg", "wind_from_deg", "heading_bug_deg", "lon_deg")
# The columns that a TickRecord holds, which can be checked without a recording.
_RECORD_ATTRIBUTES = {name: f"state.{name}" for name in State._fields} | {
    name: name for name in TickRecord._fields if name.startswith("target_")
}


class Check(StrictModel):
    """Bounds on a column or on the count of a warning event, from `from` to `to`."""

    name: str | None = Field(None, max_length=200)
    signal: str | None = Field(None, max_length=200)
    event: str | None = Field(None, max_length=200)  # "any" counts every warning and error
    from_s: Time = Field(0.0, alias="from")
    to_s: Time | None = Field(None, alias="to")
    relative_to: str | None = Field(None, max_length=200)  # a column, or "start" for the first sample
    statistic: Literal["all", "mean", "rms", "min", "max", "final"] = "all"
    min: float | None = None
    max: float | None = None
    equals: bool | float | str | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if (self.signal is None) == (self.event is None):
            raise ValueError("give either signal or event")
        if self.event not in (None, "any", *WARNING_EVENTS):
            raise ValueError(f"event {self.event!r} is unknown: use any, {', '.join(WARNING_EVENTS)}")
        if (self.min is None and self.max is None) == (self.equals is None):
            raise ValueError("give min, max or both, or else equals")
        if self.to_s is not None and self.to_s < self.from_s:
            raise ValueError(f"to = {self.to_s:g} s is before from = {self.from_s:g} s")
        if self.min is not None and self.max is not None and self.min > self.max and not self.is_direction:
            raise ValueError(f"min = {self.min:g} is above max = {self.max:g}")
        is_text = self.signal in TEXT_COLUMNS
        if is_text != isinstance(self.equals, str) or self.relative_to in TEXT_COLUMNS:
            raise ValueError(f'only {" and ".join(TEXT_COLUMNS)} are text; check them like equals = "pid"')
        if (is_text or self.event) and (self.relative_to or self.statistic != "all"):
            raise ValueError("relative_to and statistic are for numeric columns")
        for column in self.columns:
            if column not in EXPORT_COLUMNS and "." not in column:
                similar = get_close_matches(column, EXPORT_COLUMNS, 5, 0.4) or EXPORT_COLUMNS
                raise ValueError(f"{column!r} is not a column of the export; try {', '.join(similar)}")
        return self

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        relative_to = None if self.relative_to == "start" else self.relative_to
        return [name for name in (self.signal, relative_to) if name is not None]

    @property
    def is_direction(self) -> bool:
        """Whether its values wrap at 360 degrees."""
        return (self.signal or "").endswith(_DIRECTION_SUFFIXES)

    def get_label(self) -> str:
        """Return its `name`, or else a description."""
        subject = f"count of {self.event}" if self.event else self.signal
        words = [
            *([self.statistic] if self.statistic != "all" else []),
            f"{subject} - {self.relative_to}" if self.relative_to else f"{subject}",
            *([f"= {self.equals}"] if self.equals is not None else []),
            *([f">= {self.min:g}"] if self.min is not None else []),
            *(["and"] if None not in (self.min, self.max) else []),
            *([f"<= {self.max:g}"] if self.max is not None else []),
            *([f"from {self.from_s:g} s"] if self.from_s else []),
            *([f"to {self.to_s:g} s"] if self.to_s is not None else []),
        ]
        return self.name or " ".join(words)


def needs_recording(checks: Iterable[Check]) -> bool:
    """Whether any check reads a column that ColumnSampler cannot give."""
    return any(column not in _RECORD_ATTRIBUTES for check in checks for column in check.columns)


class ColumnSampler(Observer):
    """Keeps the checked columns of each tick, at a tenth of the cost of recording it."""

    def __init__(self, checks: Iterable[Check]) -> None:
        names = (name for check in checks for name in check.columns if name in _RECORD_ATTRIBUTES)
        self._names = list(dict.fromkeys(("time_s", "altitude_ft", *names)))  # two, so that it gets a tuple
        self._get_values = attrgetter(*map(_RECORD_ATTRIBUTES.__getitem__, self._names))
        self._values = array("d")

    def on_tick(self, record: TickRecord) -> None:
        self._values.extend(self._get_values(record))

    def get_columns(self) -> Columns:
        """Return views of the samples, after the last tick."""
        rows = np.frombuffer(self._values).reshape(-1, len(self._names))
        return dict(zip(self._names, rows.T, strict=True))


class _NoDataError(Exception):
    """The check cannot be decided, so it fails."""


def evaluate_check(
    check: Check, columns: Columns, warnings: Sequence[Event], start_s: float, end_s: float | None
) -> CheckResult:
    """`start_s` is the simulator time of the start. `end_s` is when a fault ended the flight, if one did."""
    result: CheckResult = {"name": check.get_label(), "passed": False, "lowest": None, "highest": None}
    event_names = _list_events(check, warnings, start_s) if check.event else []
    values: NDArray[Any]
    try:
        if check.event:
            times_s, values = None, np.array([len(event_names)])
        else:
            times_s, values = _select_samples(check, columns, start_s)
    except _NoDataError as error:
        return result | {"message": str(error)}
    if isinstance(check.equals, str):
        excess = (values != check.equals).astype(float)
    else:
        low, high = _get_bounds(check)
        if check.is_direction:
            values = _unwrap_directions(check, values, (low + high) / 2)
        if check.statistic != "all":
            times_s, values = None, np.array([_compute_statistic(check.statistic, values)])
        result |= {"lowest": float(values.min()), "highest": float(values.max())}
        excess = np.maximum(low - values, values - high)
    worst, message = int(excess.argmax()), None
    if not excess[worst] <= 0.0:
        value = values[worst] if isinstance(check.equals, str) else f"{values[worst]:.6g}"
        message = f"it was {value}" + ("" if times_s is None else f" at {times_s[worst]:.2f} s")
        message += f" ({', '.join(dict.fromkeys(event_names))})" if event_names else ""
    elif end_s is not None and (check.to_s is None or end_s < check.to_s):
        message = f"the flight ended at {end_s:.2f} s"
    return result | {"passed": message is None, "message": message}


def _is_in_window(check: Check, time_s: Any) -> Any:
    to_s = np.inf if check.to_s is None else check.to_s
    return (time_s >= check.from_s - TIME_TOLERANCE_S) & (time_s <= to_s + TIME_TOLERANCE_S)


def _list_events(check: Check, warnings: Sequence[Event], start_s: float) -> list[str]:
    """An event from before the first sample has no time, and counts as at the start."""
    return [
        event["event"]
        for event in warnings
        if check.event in ("any", event["event"])
        and _is_in_window(check, np.fmax(event["sim_time_s"] - start_s, 0.0))
    ]


def _select_samples(check: Check, columns: Columns, start_s: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """A column is unknown until its controller or fault starts. Any later unknown value fails the check."""
    for name in check.columns:
        if name not in columns:
            raise _NoDataError(f"the flight has no column {name}")
    times_s, values = columns["time_s"] - start_s, columns[check.columns[0]]
    rows = np.flatnonzero(_is_in_window(check, times_s))
    if not isinstance(check.equals, str):
        values = values.astype(float, copy=False)
        if check.relative_to:
            start_value = next(iter(values[np.isfinite(values)]), 0.0)
            values = values - (start_value if check.relative_to == "start" else columns[check.relative_to])
        is_known = np.isfinite(values)
        rows = rows[np.maximum.accumulate(is_known)[rows]]
        if (unknown_rows := rows[~is_known[rows]]).size:
            raise _NoDataError(f"it was unknown at {times_s[unknown_rows[0]]:.2f} s")
    if not rows.size:
        raise _NoDataError("there is no sample of it in that time")
    return times_s[rows], values[rows]


def _get_bounds(check: Check) -> tuple[float, float]:
    if check.equals is not None:
        return float(check.equals), float(check.equals)
    low, high = -np.inf if check.min is None else check.min, np.inf if check.max is None else check.max
    return low, high + 360.0 if high < low else high


def _unwrap_directions(check: Check, values_deg: NDArray[Any], midpoint_deg: float) -> NDArray[Any]:
    """Two bounds are an arc, which may cross north. With one, only a difference is wrapped."""
    if not np.isfinite(midpoint_deg) and not check.relative_to:
        return values_deg
    center_deg = midpoint_deg if np.isfinite(midpoint_deg) else 0.0
    return np.asarray(values_deg - 360.0 * np.round((values_deg - center_deg) / 360.0))


def _compute_statistic(statistic: str, values: NDArray[Any]) -> float:
    if statistic == "rms":
        return float(np.sqrt(np.mean(values * values)))
    return float(values[-1] if statistic == "final" else getattr(values, statistic)())
