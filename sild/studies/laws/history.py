"""Observers that give a comparison its time histories and its measures of surface activity."""

from array import array
from operator import attrgetter

import numpy as np

from sild.record.downsampling import select_extreme_rows
from sild.runtime.observer import Observer, TickRecord

type History = dict[str, dict[str, list[float]]]  # by column: its `time_s` and its `values`

_COLUMNS = (
    "ias_kt",
    "altitude_ft",
    "heading_deg",
    "pitch_deg",
    "roll_deg",
    "throttle",
    "elevator",
    "aileron",
    "rudder",
)
_BUCKET_COUNT = 400
_get_row = attrgetter("time_s", *_COLUMNS)


class HistoryRecorder(Observer):
    """Keeps a few columns of every tick's state."""

    def __init__(self) -> None:
        self._cells = array("f")

    def on_tick(self, record: TickRecord) -> None:
        self._cells.extend(_get_row(record.state))

    def build_history(self) -> History:
        """Return each column's extremes in equal intervals, so that a fast oscillation is not aliased."""
        if not self._cells:
            return {}
        times_s, *columns = np.array(self._cells, float).reshape(-1, 1 + len(_COLUMNS)).T
        history = {}
        for name, values in zip(_COLUMNS, columns, strict=True):
            if name == "heading_deg":
                values = np.unwrap(values, period=360.0)
            rows = select_extreme_rows(values, _BUCKET_COUNT)
            history[name] = {
                "time_s": times_s[rows].round(3).tolist(),
                "values": values[rows].round(5).tolist(),
            }
        return history


class SurfaceTravel(Observer):
    """The sums of the movements of the elevator and aileron commands."""

    def __init__(self) -> None:
        self.elevator = self.aileron = self._last_elevator = self._last_aileron = 0.0

    def on_tick(self, record: TickRecord) -> None:
        state = record.state
        self.elevator += abs(state.elevator - self._last_elevator)
        self.aileron += abs(state.aileron - self._last_aileron)
        self._last_elevator, self._last_aileron = state.elevator, state.aileron
