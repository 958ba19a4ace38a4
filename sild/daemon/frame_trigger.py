"""`--tick-on-frame`: a tick for each arrival of the simulator's datagrams."""

import asyncio
from collections.abc import Callable
from math import inf

MAX_TICKS_PER_S = 2000  # X-Plane sends several datagrams a frame


class FrameTrigger:
    """Calls `tick`, which must read `descriptor`. A flood leaves the rest of each second to the timer."""

    def __init__(self, loop: asyncio.AbstractEventLoop, descriptor: int, tick: Callable[[], None]) -> None:
        self._loop, self._descriptor, self._tick = loop, descriptor, tick
        self._window_end_s, self._tick_count = -inf, 0
        self._resume_handle: asyncio.TimerHandle | None = None
        self._add_reader()

    def _add_reader(self) -> None:
        self._loop.add_reader(self._descriptor, self._on_readable)

    def _on_readable(self) -> None:
        if (now_s := self._loop.time()) >= self._window_end_s:
            self._window_end_s, self._tick_count = now_s + 1.0, 0
        self._tick_count += 1
        if self._tick_count >= MAX_TICKS_PER_S:
            self._loop.remove_reader(self._descriptor)
            self._resume_handle = self._loop.call_at(self._window_end_s, self._add_reader)
        self._tick()

    def close(self) -> None:
        """Stop watching the descriptor."""
        self._loop.remove_reader(self._descriptor)
        if self._resume_handle:
            self._resume_handle.cancel()
