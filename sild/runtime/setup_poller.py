"""On a live simulator, the tick does not wait for a controller's slow set-up."""

from sild.runtime.control_loop import ControlLoop
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import CompleteSetup

SETUP_TIMEOUT_S = 60.0
SETUP_WAIT_S = 0.004  # of a tick; a longer set-up ends while the shipped controllers fly


class SetupPoller(Observer):
    """Hands a controller its signals once its deferred set-up has ended."""

    def __init__(self, loop: ControlLoop) -> None:
        self._loop = loop
        loop.autopilot.cascade.setups.wait_s = SETUP_WAIT_S
        loop.autopilot.cascade.setups.timeout_s = SETUP_TIMEOUT_S

    def on_tick(self, record: TickRecord) -> None:
        for slot, setup in self._loop.autopilot.cascade.setups.pending.items():
            if setup.has_ended():
                self._loop.queue_request(CompleteSetup(slot))
