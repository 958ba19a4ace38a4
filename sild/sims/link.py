"""The interface between the control loop and a simulator. `now_s` is the caller's monotonic time."""

from typing import NamedTuple, Protocol

from sild.errors import InputError
from sild.flight.axes import Axes
from sild.flight.faults import Fault
from sild.flight.state import Commands, State

Address = tuple[str, int]

DEFAULT_ADDRESSES = {  # where sild listens, and where it sends
    "xplane": (("127.0.0.1", 49004), ("127.0.0.1", 49000)),
    "flightgear": (("127.0.0.1", 15500), ("127.0.0.1", 15501)),
}


def parse_address(text: str, setting: str) -> Address:
    """Read HOST:PORT. With no host it is loopback."""
    host, _, port = text.strip().rpartition(":")
    if not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise InputError(f"{setting} {text!r:.80} must be HOST:PORT, like 127.0.0.1:49004")
    return host or "127.0.0.1", int(port)


class ReleaseDatagrams(NamedTuple):
    """Datagrams that release the controls. They are idempotent, and any process may send them."""

    address: Address
    datagrams: list[bytes]


class Link(Protocol):
    """No method blocks or raises once the link is open: an absent simulator is a normal condition."""

    def receive_state(self, now_s: float) -> State | None:
        """Return the newest sample since the last call, or None. Called on every tick.

        It also runs the link's periodic tasks, such as subscribing. A paused simulator gives samples with
        an unchanged `time_s`. An unreported field is NaN, but `time_s` is always finite.
        """

    def acquire_controls(self, axes: Axes, initial: Commands, now_s: float) -> None:
        """Add `axes` to the acquired ones, hold them at `initial`, and start checking for acknowledgment."""

    def get_confirmed_axes(self) -> Axes:
        """Return the acquired axes that the simulator has acknowledged, or that it cannot acknowledge."""

    def send_commands(self, commands: Commands, now_s: float) -> None:
        """Send the fields of the acquired axes, and no others. Called on every tick while any is acquired.

        Commands that fail `is_safe` are dropped.
        """

    def release_controls(self, axes: Axes) -> None:
        """Release `axes`, and clear their faults. An axis that is not acquired is ignored."""

    def get_fault(self, now_s: float) -> Fault | None:
        """Return a fault that requires releasing `Fault.axes`. Called on every tick while any is acquired."""

    def get_engage_inhibit(self, axes: Axes, now_s: float) -> Fault | None:
        """Return the reason why `axes` cannot be acquired now, with its remedy."""

    def get_emergency_release(self) -> ReleaseDatagrams | None:
        """Return what the watchdog must send if this process dies now; None if nothing is acquired."""

    def close(self) -> None:
        """Release all axes, cancel subscriptions and close the port."""
