"""Ticks on absolute deadlines. An overrun skips the slots that it missed, and they are counted."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import Callable
from math import ceil, inf
from time import CLOCK_MONOTONIC, monotonic, sleep
from typing import Any

_IDLE_HZ = 10.0
_WINDOW_TICKS = 1000
_SUMMARY_PERIOD_S = 0.5
_SEND_AFTER_S = 0.0012  # enough for waking and stepping with cold caches
_MAX_PACED_HZ = 250.0  # faster ticks find the caches warm, and have no time to spare


class DeadlineSchedule:
    """The slots and their statistics, on the caller's clock."""

    def __init__(self, hz: float, start_s: float) -> None:
        self.hz, self._start_s = hz, start_s
        self.deadline_s = start_s
        self.count = self.missed = self._slot = 0
        self._stride = 1
        self._late_us: deque[float] = deque(maxlen=_WINDOW_TICKS)
        self._work_us: deque[float] = deque(maxlen=_WINDOW_TICKS)
        self._summary: dict[str, float | None] = {}
        self._summarized_s = -inf

    def restart(self, now_s: float) -> None:
        """Make a tick due at `now_s`, and count later deadlines from it."""
        self._start_s = self.deadline_s = now_s
        self._slot = 0

    def begin_tick(self, now_s: float) -> float:
        """Take the latest slot that is due, and return how late the tick is for its deadline, in µs."""
        late_s = now_s - self.deadline_s
        skipped = int(late_s * self.hz)
        self._slot += skipped
        self.missed += skipped // self._stride
        self.count += 1
        self._late_us.append(late_s * 1e6)
        return late_s * 1e6

    def end_tick(self, work_s: float, idle: bool) -> None:
        """Set the next deadline, which is further off while `idle`."""
        self._work_us.append(work_s * 1e6)
        self._stride = ceil(self.hz / _IDLE_HZ) if idle else 1
        self._slot += self._stride
        self.deadline_s = self._start_s + self._slot / self.hz

    def get_send_delay_s(self, now_s: float) -> float:
        """Commands leave a fixed time after the deadline, so that the step's own jitter does not show."""
        return max(self.deadline_s + _SEND_AFTER_S - now_s, 0.0) if self.hz <= _MAX_PACED_HZ else 0.0

    def get_statistics(self, now_s: float) -> dict[str, Any]:
        """Return the `tick` field of `status`."""
        if now_s - self._summarized_s >= _SUMMARY_PERIOD_S and self._work_us:
            late, work = sorted(self._late_us), sorted(self._work_us)
            self._summarized_s = now_s
            self._summary = {
                "late_p50_us": late[len(late) // 2],
                "late_p99_us": late[len(late) * 99 // 100],
                "work_p50_us": work[len(work) // 2],
                "work_p99_us": work[len(work) * 99 // 100],
            }
        return {"hz": self.hz, "count": self.count, "missed": self.missed, **self._summary}


class _TimerFd:
    """Linux's timerfd, which wakes the event loop to within tens of µs; the loop's own timers count in ms."""

    def __init__(self, on_expiry: Callable[[], None]) -> None:
        self._descriptor = os.timerfd_create(CLOCK_MONOTONIC, flags=os.TFD_NONBLOCK)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._descriptor, on_expiry)

    def set_deadline(self, deadline_s: float) -> None:
        """This also clears the last expiry, so the descriptor is never read."""
        os.timerfd_settime_ns(
            self._descriptor, flags=os.TFD_TIMER_ABSTIME, initial=ceil(deadline_s * 1e9) + 1
        )

    def close(self) -> None:
        self._loop.remove_reader(self._descriptor)
        os.close(self._descriptor)


class _LoopTimer:
    """For systems with no timerfd."""

    def __init__(self, on_expiry: Callable[[], None]) -> None:
        self._on_expiry, self._loop = on_expiry, asyncio.get_running_loop()
        self._handle: asyncio.Handle = self._loop.call_soon(on_expiry)

    def set_deadline(self, deadline_s: float) -> None:
        self._handle.cancel()
        self._handle = self._loop.call_later(max(deadline_s - monotonic(), 0.0), self._on_expiry)

    def close(self) -> None:
        self._handle.cancel()


class Ticker:
    """Calls `tick(now_s)`, which returns whether it is idle."""

    def __init__(self, hz: float, tick: Callable[[float], bool]) -> None:
        self._tick = tick
        self.schedule = DeadlineSchedule(hz, inf)
        self._late_us = self._work_start_s = self._paused_s = 0.0

    def start(self, on_error: Callable[[Exception], None]) -> None:
        """Make the first tick due now. An exception in a tick stops the ticker, and goes to `on_error`."""
        self._on_error = on_error
        self.schedule = DeadlineSchedule(self.schedule.hz, monotonic())
        self._timer = (_TimerFd if sys.platform == "linux" else _LoopTimer)(self._on_expiry)

    def run_now(self) -> None:
        """Tick at once. The timer then fires only if a whole period passes with no further call."""
        if self.schedule.deadline_s < inf:
            self.schedule.restart(monotonic())
            self.run_if_due()

    def _on_expiry(self) -> None:
        if not self.run_if_due() and self.schedule.deadline_s < inf:
            self._timer.set_deadline(self.schedule.deadline_s)

    def wait_for_send_time(self) -> None:
        """Sleep until the commands are due. That time does not count as work."""
        now_s = monotonic()
        if delay_s := self.schedule.get_send_delay_s(now_s):
            sleep(delay_s)
            self._paused_s = monotonic() - now_s

    def get_timing_us(self) -> tuple[float, float]:
        """Return the tick's lateness, and its work since it began or since the last call."""
        start_s, self._work_start_s = self._work_start_s, monotonic()
        return self._late_us, (self._work_start_s - start_s - self._paused_s) * 1e6

    def run_if_due(self) -> bool:
        """Other work on the event loop calls this between its steps, so that they cannot delay a tick."""
        schedule, now_s = self.schedule, monotonic()
        if now_s < schedule.deadline_s:
            return False
        self._late_us, self._work_start_s, self._paused_s = schedule.begin_tick(now_s), now_s, 0.0
        try:
            is_idle = self._tick(now_s)
        except Exception as error:
            self.close()
            self._on_error(error)
        else:
            schedule.end_tick(monotonic() - now_s - self._paused_s, is_idle)
            self._timer.set_deadline(schedule.deadline_s)
        return True

    def close(self) -> None:
        """Stop ticking."""
        if self.schedule.deadline_s < inf:
            self.schedule.deadline_s = inf
            self._timer.close()
