"""Embedded JSBSim as a Link. Each `receive_state` advances it by one tick."""

from collections import deque
from collections.abc import Callable
from functools import partial

from sild.flight.aircraft import Aircraft
from sild.flight.axes import ALL_AXES, COMMAND_AXES, NO_AXES, Axes
from sild.flight.condition import Condition
from sild.flight.faults import Fault, FaultCode
from sild.flight.state import Commands, State
from sild.sims.embedded import EmbeddedSim

type SimFactory = Callable[[Aircraft, Condition, float], EmbeddedSim]  # the float is the tick rate

_MIN_ALTITUDE_FT = 100.0


class EmbeddedLink:
    """A released axis keeps its last throttle or elevator, and has its aileron and rudder centered.

    A flight that runs out of fuel or altitude gives a fault. With `restarts` it then starts again.
    """

    def __init__(
        self,
        aircraft: Aircraft,
        start: Condition,
        tick_hz: float,
        *,
        delay_s: float = 0.0,
        restarts: bool = True,
        sim_class: SimFactory = EmbeddedSim,
    ) -> None:
        self._create_sim = partial(sim_class, aircraft)
        self._tick_hz = tick_hz
        self._tick_period_s, self._delay_ticks = 1.0 / tick_hz, round(delay_s * tick_hz)
        self._restarts = restarts
        self._axes = NO_AXES
        self.start_flight(start)

    def start_flight(self, start: Condition) -> None:
        """Start at `start`, from the next sample on. Raises InputError, with nothing changed."""
        self.sim, self._start = self._create_sim(start, self._tick_hz), start
        # The flight ends above the ground, and looking for contact costs up to a third of a step.
        self.sim.fdm["simulation/models/FGGroundReactions/enabled"] = 0.0
        self.commands = Commands(self.sim.read().throttle, 0.0, 0.0, 0.0)
        self.dt_s = 0.0  # of the last sample
        self._is_first_sample = True
        self._in_transit = deque([self.commands] * self._delay_ticks)
        self._fault: Fault | None = None

    def receive_state(self, now_s: float) -> State | None:
        if self._fault and self._restarts:
            self.start_flight(self._start)
        if self._is_first_sample:
            self._is_first_sample = False
            return self.sim.read()
        commands = self.commands
        if self._in_transit:
            self._in_transit.append(commands)
            commands = self._in_transit.popleft()
        self.dt_s = self._tick_period_s
        state = self.sim.step(commands)
        if state.fuel_lb <= 0.0:
            message = f"the fuel ran out after {state.time_s:,.0f} s; fly for less time or start heavier"
            self._fault = Fault(FaultCode.FUEL_EXHAUSTED, message)
        elif not state.altitude_ft > _MIN_ALTITUDE_FT:
            message = (
                f"the aircraft hit the ground after {state.time_s:,.0f} s; check the controllers and gains"
            )
            self._fault = Fault(FaultCode.AIRCRAFT_CRASHED, message)
        return state

    def acquire_controls(self, axes: Axes, initial: Commands, now_s: float) -> None:
        self._axes |= axes

    def get_confirmed_axes(self) -> Axes:
        return self._axes

    def send_commands(self, commands: Commands, now_s: float) -> None:
        if self._axes != ALL_AXES:
            acquired = {
                name: getattr(commands, name) for name, axis in COMMAND_AXES.items() if axis in self._axes
            }
            commands = self.commands._replace(**acquired)
        self.commands = commands

    def release_controls(self, axes: Axes) -> None:
        if "roll" in axes & self._axes:
            self.commands = self.commands._replace(aileron=0.0, rudder=0.0)
        self._axes -= axes

    def get_fault(self, now_s: float) -> Fault | None:
        return self._fault

    def get_engage_inhibit(self, axes: Axes, now_s: float) -> Fault | None:
        return self._fault

    def get_emergency_release(self) -> None:
        return None

    def close(self) -> None:
        self._axes = NO_AXES
