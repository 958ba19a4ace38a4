"""What each injected fault does to a sample, a command or the embedded simulator."""

from collections import deque
from math import cos, exp, inf, isnan, radians, sin, tau
from random import Random

from sild.flight.state import Commands, State
from sild.flight.units import FPS_PER_KT
from sild.flight.weather import compute_wind_components_kt, compute_wind_direction_and_speed
from sild.sims import faults
from sild.sims.embedded import EmbeddedSim

_TIME_TOLERANCE_S = 1e-6
_DIRECTION_FIELDS = ("heading_deg", "track_deg", "wind_from_deg")
_ECHO_TOLERANCE = 2e-7  # the wire may carry a float32
_ECHO_HISTORY_LENGTH = 64
_MAX_WIND_KT = 300.0


def _compute_end_s(state: State, duration_s: float | None) -> float:
    return state.time_s + (duration_s or inf) + _TIME_TOLERANCE_S


class FaultySensor:
    """One sensor fault, which starts after `state`."""

    def __init__(self, fault: faults.SensorFault, state: State, random: Random) -> None:
        self._fault, self._random = fault, random
        self.end_s = _compute_end_s(state, fault.duration)
        self.fields = (fault.signal,) if fault.signal else faults.SENSOR_FIELDS
        # A late packet also carries a late echo of the controls, from which the autopilot measures the delay.
        is_packet_delay = isinstance(fault, faults.SensorDelay) and not fault.signal
        self._held_fields = (*self.fields, *faults.CONTROL_FIELDS) if is_packet_delay else self.fields
        self._samples = deque([state])  # oldest first

    def measure_state(self, state: State) -> State:
        """Return what the controllers receive in place of `state`."""
        fault, samples = self._fault, self._samples
        match fault:
            case faults.SensorNoise():
                return _add_error(state, fault.signal, self._random.gauss(0.0, fault.std))
            case faults.SensorBias():
                return _add_error(state, fault.signal, fault.value)
            case faults.SensorDropout():
                if self._random.random() >= fault.probability:
                    samples[0] = state
            case faults.SensorDelay():
                if state.time_s > samples[-1].time_s:
                    samples.append(state)
                while (
                    len(samples) > 1 and samples[1].time_s <= state.time_s - fault.delay + _TIME_TOLERANCE_S
                ):
                    samples.popleft()
        return state._replace(**{name: getattr(samples[0], name) for name in self._held_fields})


def _add_error(state: State, field: str, error: float) -> State:
    value = getattr(state, field) + error
    return state._replace(**{field: value % 360.0 if field in _DIRECTION_FIELDS else value})


class FaultyActuator:
    """One actuator fault, which starts after `state`, when the control is at `position`."""

    def __init__(self, fault: faults.ActuatorFault, state: State, position: float) -> None:
        self._fault, self.signal = fault, fault.signal
        self.end_s, self._time_s = _compute_end_s(state, fault.duration), state.time_s
        self.position = position
        if isinstance(fault, faults.ActuatorStuck) and fault.value is not None:
            self.position = fault.value
        self._history: deque[tuple[float, float]] = deque(maxlen=_ECHO_HISTORY_LENGTH)  # newest first

    def move_control(self, commands: Commands, time_s: float) -> Commands:
        """Return what the simulator receives in place of `commands`."""
        fault, command = self._fault, getattr(commands, self.signal)
        dt_s, self._time_s = max(time_s - self._time_s, 0.0), time_s
        if isinstance(fault, faults.ActuatorSlow):
            if isnan(command):
                return commands
            change = command - self.position
            if fault.time_constant:
                change *= 1.0 - exp(-dt_s / fault.time_constant)
            if fault.rate_limit:
                change = min(max(change, -fault.rate_limit * dt_s), fault.rate_limit * dt_s)
            self.position += change
        self._history.appendleft((self.position, command))
        return commands._replace(**{self.signal: self.position})

    def restore_echo(self, state: State) -> State:
        """The state reports the actuator's input. The autopilot would take its output for a late command."""
        if self.signal in faults.CONTROL_FIELDS:
            echo = getattr(state, self.signal)
            for position, command in self._history:
                if abs(position - echo) <= _ECHO_TOLERANCE:
                    return state._replace(**{self.signal: command})
        return state


class WindDisturbances:
    """Gusts and shears, added to the uniform wind that `sim` has now."""

    def __init__(self, sim: EmbeddedSim) -> None:
        self._sim = sim
        self._base_kt = (*compute_wind_components_kt(*sim.uniform_wind), 0.0)  # north, east, down
        self._changes: list[tuple[faults.WindChange, float, tuple[float, float, float]]] = []

    def add_change(self, change: faults.WindChange, state: State) -> None:
        """Start `change` after `state`."""
        north, east = cos(radians(state.heading_deg)), sin(radians(state.heading_deg))
        velocity_kt = (
            -change.headwind_kt * north + change.crosswind_kt * east,
            -change.headwind_kt * east - change.crosswind_kt * north,
            -change.updraft_kt,
        )
        self._changes.append((change, state.time_s, velocity_kt))

    def update_wind(self, time_s: float) -> None:
        """Set the simulator's wind to its value at `time_s`."""
        if not self._changes:
            return
        north_kt, east_kt, down_kt = self._base_kt
        is_steady = True
        for change, start_s, velocity_kt in self._changes:
            progress = min((time_s - start_s) / change.duration, 1.0)
            is_steady &= progress == 1.0
            weight = (1.0 - cos(tau * progress)) / 2 if change.kind == "gust" else progress
            north_kt += weight * velocity_kt[0]
            east_kt += weight * velocity_kt[1]
            down_kt += weight * velocity_kt[2]
        if is_steady:
            self._base_kt, self._changes = (north_kt, east_kt, down_kt), []
        from_deg, speed_kt = compute_wind_direction_and_speed(north_kt, east_kt)
        self._sim.set_wind(from_deg, min(speed_kt, _MAX_WIND_KT))
        self._sim.fdm["atmosphere/wind-down-fps"] = down_kt * FPS_PER_KT


def stop_engine(sim: EmbeddedSim, index: int) -> None:
    """Cut a turbine's fuel, or a piston engine's ignition. Either would otherwise restart in the airflow."""
    fdm = sim.fdm
    fdm[f"propulsion/engine[{index}]/set-running"] = 0.0
    fdm["propulsion/active_engine"] = index
    for name, value in (("propulsion/cutoff_cmd", 1.0), ("propulsion/magneto_cmd", 0.0)):
        if fdm.get_property_manager().hasNode(name):
            fdm[name] = value
    fdm["propulsion/active_engine"] = -1
