"""From a log's rows to continuous segments at a fixed time step, without spikes."""

from itertools import pairwise
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sild.errors import InputError
from sild.formatting import format_count
from sild.record.timeline import Floats
from sild.studies.logs.clock import build_clock, compute_median_step_s
from sild.studies.logs.columns import SPEED_NAMES
from sild.studies.logs.reading import Log

type Mask = NDArray[np.bool_]

STEP_S = 2.0
# Shorter changes of airspeed are mostly gusts and sensor noise, to which the engines do not respond.
SMOOTHING_SD_S = 6.0
MAX_DURATION_H = 100

_MIN_ROW_STEP_S = 0.5
_MAX_MEASURED_GAP_S = 30.0
_GAP_STEP_COUNT = 3  # in a log with long steps, a gap is at least this many of them
_MAX_SEGMENT_COUNT = 2000
_MIN_ROWS_PER_ROUNDED_TIME = 3
_MEDIAN_HALF_WIDTH = 5
_MAX_DROPOUT_FRACTION, _MIN_CRUISE_FRACTION = 0.1, 0.6  # of the cruising speed
_MAX_DROPOUT_STEP_S = 10.0  # with longer steps, a landing can fit between two rows


class _Channel(NamedTuple):
    """A spike differs from the running median by more than `spike` plus `spike_fraction` of the median."""

    low: float
    high: float
    spike: float
    spike_fraction: float = 0.0
    max_rate: float = inf  # per second; a faster change that exceeds a spike is a reposition
    period: float | None = None  # of an angle, which is unwrapped


_CHANNELS = {
    "altitude_ft": _Channel(-3000.0, 65_000.0, 400.0, max_rate=500.0),
    "ias_kt": _Channel(-100.0, 800.0, 20.0, max_rate=8.0),
    "tas_kt": _Channel(-100.0, 1000.0, 25.0, max_rate=8.0),
    "mach": _Channel(0.0, 2.0, 0.04),
    "weight_lb": _Channel(1.0, 2e6, 0.0, 0.02),
    "fuel_lb": _Channel(0.0, 1e6, 0.0, 0.1),
    "fuel_flow_pph": _Channel(0.0, 2e5, 0.0, 0.6),
    "temperature_c": _Channel(-100.0, 70.0, 6.0),
    "ground_speed_kt": _Channel(0.0, 1200.0, 25.0),
    "track_deg": _Channel(-inf, inf, 45.0, period=360.0),
    "roll_deg": _Channel(-180.0, 180.0, 40.0),
    "flaps": _Channel(-1.0, 2.0, 0.6),
    "speedbrake": _Channel(-1.0, 2.0, 0.6),
}


class _Series(NamedTuple):
    time_s: Floats
    values: Floats
    step_s: float  # the median


class Segment(NamedTuple):
    """Continuous time. The engines and tanks are summed, and a channel with no values is absent."""

    time_s: Floats
    channels: dict[str, Floats]
    gaps: dict[str, Mask]  # where each channel is interpolated across a gap


class ResampledLog(NamedTuple):
    """`row_time_s` has each row's time on the segments' clock, which starts at 0 and is monotonic."""

    segments: list[Segment]
    row_time_s: Floats
    rejected_count: int  # of values that were spikes or out of range


def find_true_spans(mask: Mask) -> list[list[int]]:
    """Return the first index and the end of each run of True."""
    spans: list[list[int]] = (
        np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
    )
    return spans


def _find_dropouts(speeds: Floats) -> Mask:
    """Return the readings near zero that have a cruising speed on each side, which no landing has."""
    cruise_speed = np.percentile(speeds, 90)
    is_low = speeds < _MAX_DROPOUT_FRACTION * cruise_speed
    is_dropout = np.zeros(len(speeds), bool)
    for first, end in find_true_spans(is_low):
        if first and end < len(speeds):
            is_dropout[first:end] = min(speeds[first - 1], speeds[end]) > _MIN_CRUISE_FRACTION * cruise_speed
    return is_dropout


def _clean_series(clock_s: Floats, values: Floats, name: str) -> tuple[_Series, int]:
    """Return the first value of each _MIN_ROW_STEP_S that is not a spike, and the count of the others."""
    channel, rows = _CHANNELS[name], np.flatnonzero(np.isfinite(values))
    rows = rows[np.diff(np.floor(clock_s[rows] / _MIN_ROW_STEP_S), prepend=-1) > 0]
    known_count = len(rows)
    if channel.period:
        values = values.copy()
        values[rows] = np.unwrap(values[rows], period=channel.period)
    rows = rows[(channel.low <= values[rows]) & (values[rows] <= channel.high)]
    step_s = compute_median_step_s(clock_s[rows])
    if len(rows) > 2 * _MEDIAN_HALF_WIDTH:
        windows = sliding_window_view(
            np.pad(values[rows], _MEDIAN_HALF_WIDTH, "reflect"), 2 * _MEDIAN_HALF_WIDTH + 1
        )
        medians = np.sort(windows)[:, _MEDIAN_HALF_WIDTH]
        scale = np.maximum(abs(medians), np.median(abs(medians)))
        # Real extremes are sharper in a log with longer steps.
        threshold = (channel.spike + channel.spike_fraction * scale) * max(step_s / STEP_S, 1.0)
        rows = rows[abs(values[rows] - medians) <= threshold]
    if name in SPEED_NAMES and len(rows) and step_s <= _MAX_DROPOUT_STEP_S:
        rows = rows[~_find_dropouts(values[rows])]
    return _Series(clock_s[rows], values[rows], step_s), known_count - len(rows)


def _find_jump_times(series: dict[str, list[_Series]]) -> Floats:
    """A jump in altitude or airspeed is a reposition, and a rise in weight is a refueling or a new flight."""
    jump_times_s = []
    for name in series.keys() & {"altitude_ft", "ias_kt", "tas_kt", "weight_lb"}:
        (time_s, values, _), channel = series[name][0], _CHANNELS[name]
        if name == "weight_lb":
            is_jump = np.diff(values) > channel.spike_fraction * values[1:]
        else:
            is_jump = abs(np.diff(values)) > channel.spike + channel.max_rate * np.diff(time_s)
        if name in SPEED_NAMES:  # some sensors jump from 0 during the take-off roll
            is_jump &= np.minimum(values[1:], values[:-1]) > _MIN_CRUISE_FRACTION * np.percentile(values, 90)
        jump_times_s.append(time_s[1:][is_jump])
    return np.concatenate(jump_times_s)


def _resample_segment(series: dict[str, list[_Series]], start_s: float, end_s: float) -> Segment:
    time_s = np.linspace(start_s, end_s, ceil((end_s - start_s) / STEP_S) + 1)
    channels: dict[str, Floats] = {}
    gaps = {name: np.zeros(len(time_s), bool) for name in series}
    for name, parts in series.items():
        for part in parts:
            rows = slice(np.searchsorted(part.time_s, start_s), np.searchsorted(part.time_s, end_s, "right"))
            known_s = part.time_s[rows]
            steps_s = np.diff(np.r_[start_s, known_s, end_s])[np.searchsorted(known_s, time_s)]
            gaps[name] |= steps_s > max(_MAX_MEASURED_GAP_S, _GAP_STEP_COUNT * part.step_s)
            if len(known_s):
                channels[name] = channels.get(name, 0.0) + np.interp(time_s, known_s, part.values[rows])
    return Segment(time_s, channels, gaps)


def smooth_series(values: Floats) -> Floats:
    """Apply a Gaussian filter. Odd reflection keeps the slope at each end."""
    half_width = ceil(3 * SMOOTHING_SD_S / STEP_S)
    kernel = np.exp(-0.5 * (np.arange(-half_width, half_width + 1) * STEP_S / SMOOTHING_SD_S) ** 2)
    padded = np.pad(values, half_width, "reflect", reflect_type="odd")
    return np.convolve(padded, kernel / kernel.sum(), "valid")


def _check_time_resolution(clock_s: Floats, altitude_ft: Floats, source: str) -> None:
    """A spreadsheet saves a timestamp without its seconds, and an epoch time like 1.31143E+09."""
    times_s = clock_s[np.isfinite(altitude_ft)]
    time_count = int(np.count_nonzero(np.diff(times_s))) + 1
    is_coarse = time_count == 1 or compute_median_step_s(times_s) >= _MAX_MEASURED_GAP_S
    if is_coarse and len(times_s) >= _MIN_ROWS_PER_ROUNDED_TIME * time_count:
        raise InputError(
            f"{source}: {len(times_s):,} rows have only {format_count(time_count, 'distinct time')}, so "
            "time_s has lost its seconds; save the log again with the times in full"
        )


def resample_log(log: Log) -> ResampledLog:
    """Split the log where time runs backward, at a long gap and at a reposition, and resample each part."""
    order, clock_s, break_times_s = build_clock(log.time_s)
    if not clock_s[-1] <= MAX_DURATION_H * 3600:
        raise InputError(
            f"{log.source} lasts {clock_s[-1] / 3600:,.0f} h, and the limit is {MAX_DURATION_H} h; "
            "check the unit of time_s, or split the log"
        )
    _check_time_resolution(clock_s, log.channels["altitude_ft"][0][order], log.source)
    series: dict[str, list[_Series]] = {}
    rejected_count = 0
    for name, parts in log.channels.items():
        channel = _CHANNELS[name]
        for values in parts:
            cleaned, count = _clean_series(clock_s, values[order], name)
            if count > len(cleaned.values):
                raise InputError(
                    f"{log.source}: most values of {name} are erratic or outside {channel.low:g} to "
                    f"{channel.high:g}; check its unit, or skip it with --ignore-column"
                )
            series.setdefault(name, []).append(cleaned)
            rejected_count += count
    start_rows = np.unique(np.searchsorted(clock_s, np.r_[0.0, break_times_s, _find_jump_times(series)]))
    if len(start_rows) > _MAX_SEGMENT_COUNT:
        raise InputError(
            f"{log.source} has {len(start_rows):,} discontinuities in time, altitude or weight, and the "
            f"limit is {_MAX_SEGMENT_COUNT:,}; check that it is one aircraft's time series"
        )
    segments = [
        _resample_segment(series, clock_s[first], clock_s[end - 1])
        for first, end in pairwise([*start_rows, len(clock_s)])
    ]
    row_time_s = np.empty_like(clock_s)
    row_time_s[order] = clock_s
    return ResampledLog(segments, row_time_s, rejected_count)
