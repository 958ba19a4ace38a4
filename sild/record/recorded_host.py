"""An isolated controller in replay. Its outputs are recorded, since their timing depends on the clock."""

from collections.abc import Mapping
from math import isnan, nan

from sild.control.controller_info import ControllerInfo
from sild.control.host import ControllerHost
from sild.control.signals import Signals
from sild.flight.aircraft import Loops
from sild.flight.state import State


def format_output_column(controller_name: str, signal: str) -> str:
    """Return the name of the column that holds an output, before any limit."""
    return f"{controller_name}.outputs.{signal}"


class RecordedHost(ControllerHost):
    """Runs no code of the controller's. The replay keeps the present tick's columns in `row`."""

    def __init__(self, info: ControllerInfo, loops: Loops, row: Mapping[str, float]) -> None:
        super().__init__(info, loops)
        self._row = row
        self._columns = {signal: format_output_column(info.name, signal) for signal in info.outputs}

    def _set_attributes(self, values: object) -> None:
        """It has no instance to set them on."""

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        self.instance = self._row  # anything but None marks it as set up
        self.poll_outputs(dt_s)
        self.write_outputs(signals)

    def poll_outputs(self, dt_s: float) -> None:
        recorded = {signal: self._row.get(column, nan) for signal, column in self._columns.items()}
        self.outputs = {signal: value for signal, value in recorded.items() if not isnan(value)}
