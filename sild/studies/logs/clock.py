"""A log's recorded times as a monotonic clock."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sild.record.timeline import Floats, Rows
from sild.tables.timestamps import SECONDS_PER_DAY, SERIAL_DATE_RANGE, find_epoch_divisor

BREAK_STEP_S = 2.0  # on the clock, in place of a break's real step

_MAX_BRIDGED_GAP_S = 1800.0
_MAX_BRIDGED_STEP_COUNT = 20  # in a log with long steps, a gap of this many is bridged too
_MAX_BACKWARD_FRACTION = 0.05
_MIN_SPIKE_STEP_COUNT = 5
_MAX_SERIAL_DATE_STEP = 8e-4  # in days; as seconds, this would be over 1 kHz
_MIN_DIGIT_CLOCK_MINUTES = 5
_DIGIT_TIMESTAMP_RANGE = (1.9e13, 2.2e13)  # like 20250131130530; in milliseconds, this is the 27th century


class Clock(NamedTuple):
    """`time_s` starts at 0. It has the times of the rows in `order`."""

    order: Rows
    time_s: Floats
    break_times_s: Floats  # where the recorded time ran backward, or after a long gap


def compute_median_step_s(time_s: Floats) -> float:
    """Return the median of the forward steps."""
    steps_s = np.diff(time_s)
    return float(np.median(steps_s[steps_s > 0])) if (steps_s > 0).any() else BREAK_STEP_S


def _interpolate_times(times: Floats, is_known: NDArray[np.bool_]) -> Floats:
    rows = np.arange(len(times))
    return np.interp(rows, rows[is_known], times[is_known])


def _is_digit_clock(times: Floats) -> bool:
    """Return whether the times are like 130530 for 13:05:30. Seconds would also end in 60 to 99."""
    minutes, seconds = np.divmod(times, 100)
    return bool(
        0 <= times.min() <= times.max() < 240_000
        and max(seconds.max(), (minutes % 100).max()) < 60
        and _MIN_DIGIT_CLOCK_MINUTES <= len(np.unique(minutes)) <= len(np.unique(times)) / 3
    )


def _convert_to_seconds(times: Floats) -> Floats:
    """Convert an epoch time in a smaller unit, a serial date and bare digits, and unwrap a time of day."""
    if _DIGIT_TIMESTAMP_RANGE[0] < np.median(times) < _DIGIT_TIMESTAMP_RANGE[1]:
        return _unwrap_midnight(_convert_digit_clock(times % 1_000_000))
    times = times / find_epoch_divisor(float(np.median(times)))
    is_serial_date = SERIAL_DATE_RANGE[0] < np.median(times) < SERIAL_DATE_RANGE[1]
    if is_serial_date and compute_median_step_s(times) < _MAX_SERIAL_DATE_STEP:
        return times * SECONDS_PER_DAY
    if _is_digit_clock(times):
        times = _convert_digit_clock(times)
    return times if times.max() > SECONDS_PER_DAY else _unwrap_midnight(times)


def _convert_digit_clock(times: Floats) -> Floats:
    return times // 10_000 * 3600 + times // 100 % 100 * 60 + times % 100


def _unwrap_midnight(times: Floats) -> Floats:
    steps_s = np.diff(times, prepend=times[0])
    is_midnight = abs(abs(steps_s) - SECONDS_PER_DAY) < _MAX_BRIDGED_GAP_S
    return times - SECONDS_PER_DAY * np.cumsum(np.sign(steps_s) * is_midnight)


def _remove_time_spikes(time_s: Floats) -> Floats:
    """Interpolate each time that is far from both of its neighbors, where those are near each other."""
    limit_s = _MIN_SPIKE_STEP_COUNT * compute_median_step_s(time_s)
    is_spike = np.zeros(len(time_s), bool)
    is_spike[1:-1] = (abs(time_s[2:] - time_s[:-2]) < limit_s) & (abs(np.diff(time_s)[:-1]) > limit_s)
    return _interpolate_times(time_s, ~is_spike)


def build_clock(recorded_times: Floats) -> Clock:
    """Sort the rows if they are out of order. A few backward steps are resets, and are not sorted."""
    is_known = np.isfinite(recorded_times)
    time_s = recorded_times.astype(float)
    time_s[is_known] = _convert_to_seconds(time_s[is_known])
    time_s = _interpolate_times(time_s, is_known)
    steps_s = np.diff(time_s)
    if (steps_s < 0).sum() > _MAX_BACKWARD_FRACTION * (steps_s != 0).sum():
        order = np.argsort(time_s, kind="stable")
        time_s = time_s[order]
    else:
        order, time_s = np.arange(len(time_s)), _remove_time_spikes(time_s)
    steps_s = np.diff(time_s, prepend=time_s[0])
    max_step_s = max(_MAX_BRIDGED_GAP_S, _MAX_BRIDGED_STEP_COUNT * compute_median_step_s(time_s))
    is_break = (steps_s < 0) | (steps_s > max_step_s)
    clock_s = np.cumsum(np.where(is_break, BREAK_STEP_S, steps_s))
    return Clock(order, clock_s, clock_s[is_break])
