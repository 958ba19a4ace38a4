"""Detecting a sustained oscillation in one signal, from its successive peaks."""

from collections import deque
from itertools import pairwise
from math import inf, nan
from typing import NamedTuple

CALM_GUST_RMS_KT, _LIGHT_GUST_RMS_KT, _MODERATE_GUST_RMS_KT = 0.5, 1.5, 3.5
_LARGE_SWING_COUNT = 3
_REGULAR_SWING_COUNT = 10
_MAX_FAST_PERIOD_S = 0.85
_MAX_PERIOD_RATIO = 1.4
_MAX_AMPLITUDE_RATIO = 1.5
_MIN_SUSTAINED_RATIO = 0.8  # a swing that is this fraction of the one a cycle earlier is not decaying


class Oscillation(NamedTuple):
    """`amplitude` is half of the last swing."""

    amplitude: float
    period_s: float


class OscillationDetector:
    """It reports a few large swings, or many small ones that are too regular to be turbulence.

    A swing runs from one peak to the next. One under `small_swing` is ignored. Both thresholds rise
    with the turbulence, which excites the aircraft's own modes.
    """

    def __init__(
        self, small_swing: float, large_swing: float, max_period_s: float, follows_gusts: bool = False
    ) -> None:
        """`follows_gusts`: gusts move the signal so much that its small swings do not count in them."""
        self._follows_gusts = follows_gusts
        self._small_swing, self._large_swing, self._max_period_s = small_swing, large_swing, max_period_s
        self._direction = 1.0
        self._extreme, self._extreme_s = -inf, nan
        self._peaks: deque[tuple[float, float]] = deque(maxlen=_REGULAR_SWING_COUNT + 1)

    def forget_swings(self) -> None:
        """Start counting again from the latest peak."""
        while len(self._peaks) > 1:
            self._peaks.popleft()

    def update(self, value: float, time_s: float, gust_rms_kt: float) -> Oscillation | None:
        """Return the oscillation, if `value` completes a swing that proves one."""
        retreat = (self._extreme - value) * self._direction
        if retreat < 0.0:
            self._extreme, self._extreme_s = value, time_s
            return None
        if not (
            retreat > self._small_swing and retreat * _LIGHT_GUST_RMS_KT > self._small_swing * gust_rms_kt
        ):
            return None
        if self._peaks and self._extreme_s - self._peaks[-1][1] > self._max_period_s / 2:
            self._peaks.clear()
        self._peaks.append((self._extreme, self._extreme_s))
        self._direction = -self._direction
        self._extreme, self._extreme_s = value, time_s
        reference_rms_kt = _LIGHT_GUST_RMS_KT if self._follows_gusts else _MODERATE_GUST_RMS_KT
        return self._classify_swings(
            self._large_swing * max(gust_rms_kt / reference_rms_kt, 1.0),
            is_gusty=self._follows_gusts and gust_rms_kt > CALM_GUST_RMS_KT,
        )

    def _classify_swings(self, large_swing: float, is_gusty: bool) -> Oscillation | None:
        peaks = list(self._peaks)
        swings = [abs(after - before) for (before, _), (after, _) in pairwise(peaks)]
        if len(swings) < _LARGE_SWING_COUNT or swings[-1] < _MIN_SUSTAINED_RATIO * swings[-3]:
            return None
        periods_s = [after[1] - before[1] for before, after in zip(peaks, peaks[2:], strict=False)]
        is_large = min(swings[-_LARGE_SWING_COUNT:]) >= large_swing
        is_regular = (
            not (is_gusty and min(swings) < large_swing / 2)
            and len(swings) == _REGULAR_SWING_COUNT
            and max(periods_s) < _MAX_PERIOD_RATIO * min(periods_s)
            and all(max(pair) < _MAX_AMPLITUDE_RATIO * min(pair) for pair in pairwise(swings))
            and swings[-1] >= _MIN_SUSTAINED_RATIO * swings[0]
        )
        # Sampling distorts a fast oscillation, but no aircraft responds to turbulence that fast.
        is_fast = len(swings) == _REGULAR_SWING_COUNT and max(periods_s) <= _MAX_FAST_PERIOD_S
        return Oscillation(swings[-1] / 2, periods_s[-1]) if is_large or is_regular or is_fast else None
