"""Downsampling of a time history that keeps its spikes."""

from math import ceil

import numpy as np

from sild.record.timeline import Floats, Rows


def select_extreme_rows(values: Floats, buckets: int) -> Rows:
    """Select the first and last rows, and each bucket's minimum, maximum and first NaN."""
    size = ceil(len(values) / buckets)
    if size <= 2:
        return np.arange(len(values))
    table = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    starts = np.arange(len(table)) * size
    min_offsets, max_offsets = table.argmin(axis=1), table.argmax(axis=1)  # both return a bucket's first NaN
    nan_buckets = np.flatnonzero(np.isnan(table[np.arange(len(table)), min_offsets]))
    nan_rows = starts[nan_buckets] + min_offsets[nan_buckets]
    is_nan = np.isnan(table[nan_buckets])
    min_offsets[nan_buckets] = np.where(is_nan, np.inf, table[nan_buckets]).argmin(axis=1)
    max_offsets[nan_buckets] = np.where(is_nan, -np.inf, table[nan_buckets]).argmax(axis=1)
    return np.unique(np.r_[0, starts + min_offsets, starts + max_offsets, nan_rows, len(values) - 1])
