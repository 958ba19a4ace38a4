"""A Link decorator that injects faults between the control loop and any simulator."""

from math import isnan
from random import Random

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import Axes
from sild.flight.faults import Fault
from sild.flight.state import Commands, State
from sild.sims import faults
from sild.sims.embedded_link import EmbeddedLink
from sild.sims.fault_models import FaultyActuator, FaultySensor, WindDisturbances, stop_engine
from sild.sims.link import Link, ReleaseDatagrams


def check_fault(fault: faults.InjectedFault, aircraft: Aircraft, sim_name: str) -> None:
    """Raise InputError if the simulator or the aircraft cannot have `fault`."""
    if isinstance(fault, faults.PLANT_FAULTS) and sim_name != "jsbsim":
        raise InputError(f"{sim_name} cannot inject the fault {fault.kind}; remove it, or use --sim jsbsim")
    if isinstance(fault, faults.EngineFailure) and fault.engine > aircraft.engines:
        raise InputError(f"engine = {fault.engine} must be from 1 to {aircraft.engines} on {aircraft.name}")


class FaultLink:
    """`actual_state` is the simulator's latest sample, before any fault. `seed` draws noise and dropouts."""

    def __init__(self, link: Link, seed: int = 0) -> None:
        self._link, self._random = link, Random(f"faults {seed}")
        self.actual_state = State()
        self._commands: Commands | None = None  # as last sent to the simulator
        self._sensors: list[FaultySensor] = []
        self._actuators: list[FaultyActuator] = []
        self._winds: WindDisturbances | None = None
        self._faulted_sensors: dict[str, None] = {}  # ordered sets of each name that has had a fault
        self._faulted_controls: dict[str, None] = {}
        self._next_state: State | None = None

    def inject_fault(self, fault: faults.InjectedFault) -> None:
        """Start `fault`, which has passed `check_fault`, after the latest sample."""
        state = self.actual_state
        if isinstance(fault, faults.PLANT_FAULTS):
            assert isinstance(self._link, EmbeddedLink)
            if isinstance(fault, faults.EngineFailure):
                stop_engine(self._link.sim, fault.engine - 1)
            else:
                self._winds = self._winds or WindDisturbances(self._link.sim)
                self._winds.add_change(fault, state)
        elif isinstance(fault, faults.ActuatorStuck | faults.ActuatorSlow):
            self._actuators.append(FaultyActuator(fault, state, self._get_position(fault.signal)))
            self._faulted_controls[fault.signal] = None
        else:
            self._sensors.append(FaultySensor(fault, state, Random(self._random.random())))
            self._faulted_sensors |= dict.fromkeys(self._sensors[-1].fields)

    def _get_position(self, control: str) -> float:
        positions = (getattr(source, control) for source in (self._commands, self.actual_state) if source)
        return next((position for position in positions if not isnan(position)), 0.0)

    def get_actual_columns(self) -> dict[str, float]:
        """Return the real value of each sensor that has had a fault, and each such actuator's output."""
        return {
            **{f"actual.{name}": getattr(self.actual_state, name) for name in self._faulted_sensors},
            **{f"actual.{name}": self._get_position(name) for name in self._faulted_controls},
        }

    def prefetch_state(self, now_s: float) -> State | None:
        """Return the sample that the next `receive_state` will. It advances an embedded simulator."""
        self._next_state = self.receive_state(now_s)
        return self._next_state

    def receive_state(self, now_s: float) -> State | None:
        if state := self._next_state:
            self._next_state = None
            return state
        if self._winds:
            self._winds.update_wind(self.actual_state.time_s)
        if (state := self._link.receive_state(now_s)) is None:
            return None
        self.actual_state = state
        return self._measure_state(state) if self._sensors or self._actuators else state

    def _measure_state(self, state: State) -> State:
        for actuator in reversed(self._actuators):
            state = actuator.restore_echo(state)
        self._actuators = [actuator for actuator in self._actuators if state.time_s <= actuator.end_s]
        self._sensors = [sensor for sensor in self._sensors if state.time_s <= sensor.end_s]
        for sensor in self._sensors:
            state = sensor.measure_state(state)
        return state

    def send_commands(self, commands: Commands, now_s: float) -> None:
        for actuator in self._actuators:
            commands = actuator.move_control(commands, self.actual_state.time_s)
        self._commands = commands
        self._link.send_commands(commands, now_s)

    def acquire_controls(self, axes: Axes, initial: Commands, now_s: float) -> None:
        self._link.acquire_controls(axes, initial, now_s)

    def get_confirmed_axes(self) -> Axes:
        return self._link.get_confirmed_axes()

    def release_controls(self, axes: Axes) -> None:
        self._link.release_controls(axes)

    def get_fault(self, now_s: float) -> Fault | None:
        return self._link.get_fault(now_s)

    def get_engage_inhibit(self, axes: Axes, now_s: float) -> Fault | None:
        return self._link.get_engage_inhibit(axes, now_s)

    def get_emergency_release(self) -> ReleaseDatagrams | None:
        return self._link.get_emergency_release()

    def close(self) -> None:
        self._link.close()
