"""Loading schedules in flight: read and validated on a thread, then swapped in between ticks."""

import asyncio
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from sild.control.schedule import Schedule, load_schedule
from sild.daemon.watcher import Watcher
from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft
from sild.runtime.control_loop import ControlLoop
from sild.runtime.requests import UseSchedule

MAX_ROLLBACKS = 8
_POLL_PERIOD_S = 0.1
_SETTLE_S = 0.15  # a file that is still being written gets this long before it is reported as invalid


class ScheduleReloader:
    """Create it before the control loop, so that a bad file stops the daemon from starting."""

    def __init__(self, aircraft: Aircraft, file: Path | None) -> None:
        self._file = file
        self._watcher = Watcher(lambda: [self._file] if self._file else [], _POLL_PERIOD_S)
        self.initial_schedule = load_schedule(file, aircraft) if file else None
        self._last_digest = self.initial_schedule.digest if self.initial_schedule else None
        # Only their text and origin are kept, to save memory.
        self._history: deque[tuple[str, str] | None] = deque(maxlen=MAX_ROLLBACKS)
        self._lock = asyncio.Lock()

    async def _load_schedule(self, loop: ControlLoop, file: Path | None, only_if_changed: bool) -> None:
        async with self._lock:
            if (file := file or self._file) is None:
                return
            schedule = await asyncio.to_thread(load_schedule, file, loop.autopilot.aircraft)
            if only_if_changed and schedule.digest == self._last_digest:
                return
            replaced = loop.autopilot.scheduler.schedule
            loop.apply_request(UseSchedule(schedule))
            self._file, self._last_digest = file, schedule.digest
            if replaced is None or replaced.digest != schedule.digest:
                self._history.append((replaced.text, replaced.origin) if replaced else None)

    async def reload_schedule(self, loop: ControlLoop, file: Path | None = None) -> None:
        """Load `file`, and watch it from then on. The default is the watched file."""
        try:
            await self._load_schedule(loop, file, only_if_changed=False)
        except InputError as error:
            loop.log.error("schedule_rejected", reason=str(error))
            raise

    async def roll_back(self, loop: ControlLoop) -> None:
        """Return to the previous schedule."""
        async with self._lock:
            if not self._history:
                raise SildError("there is no earlier schedule to roll back to")
            stored = self._history[-1]
            loop.apply_request(UseSchedule(await asyncio.to_thread(Schedule, *stored) if stored else None))
            self._history.pop()

    async def watch_file(self, loop: ControlLoop, stop: threading.Event) -> None:
        """Load the file whenever it changes."""
        changed = self._watcher.start(stop)
        while await changed.wait():
            changed.clear()
            try:
                await self._load_schedule(loop, None, only_if_changed=True)
            except InputError as error:
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _SETTLE_S)
                if not changed.is_set():
                    loop.log.error("schedule_rejected", reason=str(error))
