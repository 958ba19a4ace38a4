"""What paces the ticks of an identification flight."""

import time
from collections.abc import Callable
from itertools import count
from select import select
from typing import Protocol

from sild.sims.udp import UdpPort
from sild.studies.linearization.linear_cascade import STEP_S

_MIN_TICK_PERIOD_S = 0.005
_BURST_S = 0.0005  # the datagrams of one frame arrive within this time


class Clock(Protocol):
    """The source of the control loop's `now_s`."""

    def wait_for_tick(self) -> float:
        """Return at the next tick, with the time."""

    def is_tick_due(self) -> bool:
        """Whether a computation must pause for a tick."""


class LockstepClock:
    """The simulator advances only with `advance`, which returns the time, so a computation takes no time."""

    def __init__(self, advance: Callable[[], float] | None = None) -> None:
        self._advance = advance or count(0.0, STEP_S).__next__

    def wait_for_tick(self) -> float:
        return self._advance()

    def is_tick_due(self) -> bool:
        return False


class FrameClock:
    """Ticks when data arrives at `port`, so that no frame is skipped, and at least every STEP_S."""

    def __init__(self, port: UdpPort) -> None:
        self._port, self._last_tick_s = port, time.monotonic()

    def _wait_for_data(self, timeout_s: float) -> bool:
        return bool(select([self._port], [], [], max(timeout_s, 0.0))[0])

    def wait_for_tick(self) -> float:
        time.sleep(max(self._last_tick_s + _MIN_TICK_PERIOD_S - time.monotonic(), 0.0))
        if self._wait_for_data(self._last_tick_s + STEP_S - time.monotonic()):
            time.sleep(_BURST_S)
        self._last_tick_s = time.monotonic()
        return self._last_tick_s

    def is_tick_due(self) -> bool:
        elapsed_s = time.monotonic() - self._last_tick_s
        return elapsed_s >= STEP_S or (elapsed_s >= _MIN_TICK_PERIOD_S and self._wait_for_data(0.0))
