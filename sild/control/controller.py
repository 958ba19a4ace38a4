"""The contract of every control loop, shipped or not."""

from typing import ClassVar

from sild.control.signals import Signals
from sild.flight.state import State


class Plugin:
    """What controllers and laws have in common. Neither owns a clock, file or socket, so replay is exact."""

    name: ClassVar[str]
    telemetry: ClassVar[tuple[str, ...]] = ()  # attributes recorded on each tick, as "NAME.ATTRIBUTE"
    uses_profile: ClassVar[bool] = False  # True: the profile's [loops] table sets parameters of the same name
    rate_hz: ClassVar[float | None] = None  # steps per simulator second, with its outputs held between them
    isolated: ClassVar[bool] = False  # True: it runs in a child process
    deadline_s: ClassVar[float] = 0.3  # in the daemon, an isolated step that takes longer is a failure


class Controller(Plugin):
    """Computes its `outputs` from the state and its `inputs`, and takes those signals over."""

    inputs: ClassVar[tuple[str, ...]] = ()
    outputs: ClassVar[tuple[str, ...]]
    program: ClassVar[tuple[str, ...]] = ()  # a command that computes the steps instead, in any language

    def reset(self, state: State, signals: Signals) -> None:
        """Called before the first step. Its outputs hold the present values: start from them."""

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """Assign the outputs on `signals`. `dt_s` is simulator time since the last step, and is positive."""
        raise NotImplementedError(f"{type(self).__name__} must define step()")
