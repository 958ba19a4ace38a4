"""A user's controller is set up on another thread: its constructor, `reset` and first `step`."""

from time import monotonic

from sild.control.background import BackgroundCall
from sild.control.host import ControllerHost
from sild.control.signals import Signals
from sild.flight.state import State

OFFLINE_SETUP_TIMEOUT_S = 300.0


class ControllerSetup:
    """The thread works on copies, so the flight can go on without waiting for it."""

    def __init__(
        self, host: ControllerHost, state: State, signals: Signals, dt_s: float, timeout_s: float
    ) -> None:
        self._host, self._timeout_s = host, timeout_s
        self._deadline_s = monotonic() + timeout_s
        self._clone = clone = host.clone_unstarted()
        private = signals.copy()
        self.call = BackgroundCall(lambda: clone.step(state, private, dt_s))

    def has_ended(self) -> bool:
        """Whether `complete` would return or raise at once."""
        return self.call.wait(0.0) or monotonic() >= self._deadline_s

    def complete(self, is_deferred: bool = True) -> None:
        """Wait for the thread, and give the host its instance. Raises whatever the controller raised."""
        if not self.call.wait(self._deadline_s - monotonic()):
            self.call.cancel()
            raise TimeoutError(f"reset() and the first step() took more than {self._timeout_s:g} s")
        self.call.get_result()
        self._host.adopt_instance(self._clone, is_deferred)


class SetupDeferred(Exception):
    """The set-up continues on its thread, and the shipped controllers fly until it ends."""


class SetupRunner:
    """Steps the users' controllers, whose first step is their set-up."""

    def __init__(self) -> None:
        self.wait_s: float | None = None  # a longer set-up continues off the tick; None waits for it
        self.timeout_s = OFFLINE_SETUP_TIMEOUT_S
        self.pending: dict[str, ControllerSetup] = {}  # by slot
        self.slots_to_defer: set[str] = set()  # replay repeats a live run's deferrals through this

    def step_host(self, host: ControllerHost, state: State, signals: Signals, dt_s: float) -> None:
        """Raises SetupDeferred, or whatever the controller raises."""
        if host.instance is not None:
            host.step(state, signals, dt_s)
            return
        host.is_live = self.wait_s is not None
        slot, setup = host.info.slot, ControllerSetup(host, state, signals, dt_s, self.timeout_s)
        is_slow = self.wait_s is not None and (host.info.is_isolated or not setup.call.wait(self.wait_s))
        if is_slow or slot in self.slots_to_defer:
            self.slots_to_defer.discard(slot)
            self.pending[slot] = setup
            raise SetupDeferred
        setup.complete(is_deferred=False)
        host.write_outputs(signals)

    def cancel_setup(self, slot: str) -> None:
        """Stop the pending set-up of `slot`, if there is one."""
        if setup := self.pending.pop(slot, None):
            setup.call.cancel()
