"""The simulated flight, pilot and autopilot that both wire emulators share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isfinite, nan

from sild.emulators.autopilot import StandInAutopilot
from sild.emulators.network import Packet
from sild.emulators.pilot import STICK_CONTROLS, Pilot
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import Axes
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.flight.units import parse_altitude_ft, parse_duration_s, parse_heading_deg
from sild.sims.air_mass import STANDARD_AIR_MASS, AirMass
from sild.sims.description import EngineKind
from sild.sims.link import Address

type ConsoleAction = Callable[..., None]  # its arguments are the words that follow its name


class Emulator(ABC):
    """A simulator with no clock or socket. Each `step_frame` is `1 / fps` of wall time.

    A subclass implements the protocol: `handle_datagram`, and a `step_frame` that combines the client's
    commands with those of `pilot` and `autopilot`, calls `advance_flight`, and encodes `state`.
    """

    def __init__(
        self, aircraft: Aircraft, start: Condition, send: Address, fps: float = 60.0, speed_up: int = 1
    ) -> None:
        if not 1 <= fps <= 1000:
            raise InputError(f"fps {fps:g} must be from 1 to 1000")
        if not 1 <= speed_up <= 200:
            raise InputError(f"speed-up {speed_up} must be from 1 to 200")
        self.aircraft = aircraft
        self.start = start
        self.send = send
        self.fps = fps
        self.speed_up = speed_up  # flight-model frames for each rendered frame
        self.paused = False
        self.wall_time_s = 0.0
        self.time_s = 0.0  # simulator time: it stops in a pause and restarts with the flight
        self.air_mass = STANDARD_AIR_MASS
        self.autopilot = StandInAutopilot()
        self._load_flight(start)
        self.engine_kind = self._get_engine_kind()

    def _get_engine_kind(self) -> EngineKind:
        has_property = self.sim.fdm.get_property_manager().hasNode
        if not has_property("propulsion/engine/propeller-rpm"):
            return "jet"
        return "turboprop" if has_property("propulsion/engine/n1") else "piston"

    @abstractmethod
    def handle_datagram(self, datagram: bytes, sender: Address) -> None:
        """Process one datagram. A malformed one is ignored."""

    @abstractmethod
    def step_frame(self) -> list[Packet]:
        """Advance one frame and return the packets that it sends."""

    @abstractmethod
    def get_held_axes(self) -> Axes:
        """Return the axes in which a client has locked the pilot out."""

    @abstractmethod
    def toggle_replay(self) -> None:
        """Start or end a replay."""

    @abstractmethod
    def _disconnect_system(self, system: str) -> None:
        """Apply a press of the disconnect button of the "autopilot" or the "autothrottle"."""

    def is_overridden(self) -> bool:
        """Return whether the pilot is locked out of any control."""
        return bool(self.get_held_axes())

    def press_disconnect(self, system: str = "autopilot") -> None:
        """Press the disconnect button of the "autopilot" or the "autothrottle"."""
        if system not in ("autopilot", "autothrottle"):
            raise InputError(f"system {system!r:.40} is unknown: use autopilot or autothrottle")
        self._disconnect_system(system)

    def advance_flight(self, commands: Commands) -> None:
        """Advance the flight model by one frame, unless it is paused."""
        self.wall_time_s += 1.0 / self.fps
        if not self.paused:
            self.state = self.sim.advance(commands, self.speed_up)
            self.time_s += self.speed_up / self.fps

    def read_pilot_inputs(self) -> Commands:
        """Return the positions of the pilot's controls, with noise. Call it once a frame."""
        return self.pilot.step(1.0 / self.fps)

    def apply_autopilot(self, inputs: Commands) -> Commands:
        """Return `inputs` with the axes that `autopilot` holds replaced. Call it once a frame."""
        return self.autopilot.step(self.state, inputs, 0.0 if self.paused else self.speed_up / self.fps)

    def _load_flight(self, start: Condition) -> None:
        from sild.sims.embedded import EmbeddedSim  # JSBSim is slow to import

        self.sim = EmbeddedSim(self.aircraft, start, self.fps, self.air_mass)
        self.condition = start
        self.state = state = self.sim.read()
        self.trimmed = Commands(state.throttle, state.elevator, state.aileron, state.rudder)
        self.pilot = Pilot(state.throttle, start.seed)
        self.autopilot.disengage()

    def set_air_mass(self, air_mass: AirMass) -> None:
        """Change the temperature and pressure, for later flights too. True altitude is kept."""
        self.air_mass = air_mass
        self.sim.set_air_mass(air_mass)

    def pause(self) -> None:
        """Stop simulator time."""
        self.paused = True

    def resume(self) -> None:
        """Restart simulator time."""
        self.paused = False

    def reposition(self, start: Condition | None = None) -> None:
        """Start trimmed at `start`, by default a degree nearer the equator. The clock keeps running."""
        if start is None:
            lat_deg = self.state.lat_deg
            start = replace(self.condition, lat_deg=lat_deg - 1 if lat_deg > 0 else lat_deg + 1)
        self._load_flight(start)

    def reset(self) -> None:
        """Start a new flight at the initial condition, with the clock at zero."""
        self.reposition(self.start)
        self.time_s = 0.0

    def reload(self) -> None:
        """Reload the aircraft. A subclass also clears the state that its simulator loses then."""
        self.reset()

    def get_actions(self) -> dict[str, ConsoleAction]:
        """Return the console actions by name. An action's parameter names are shown as its usage."""
        return {
            "pause": self.pause,
            "resume": self.resume,
            "reset": self.reset,
            "reposition": lambda: self.reposition(),
            "reload": self.reload,
            **{control: partial(self._deflect_control, control) for control in STICK_CONTROLS},
            "throttle": self._move_throttle,
            "noise": lambda amplitude: self.pilot.set_noise(_parse_number(amplitude, "noise")),
            "autopilot": self._set_autopilot,
            "weather": self._set_weather,
            "replay": self.toggle_replay,
            "disconnect": self.press_disconnect,
        }

    def _deflect_control(self, control: str, position: str, duration: str | None = None) -> None:
        if duration is None:
            self.pilot.deflect_control(control, _parse_number(position, control))
        else:
            self.pilot.deflect_control(control, _parse_number(position, control), parse_duration_s(duration))

    def _move_throttle(self, position: str, duration: str | None = None) -> None:
        duration_s = 0.0 if duration is None else parse_duration_s(duration)
        self.pilot.move_throttle(_parse_number(position, "throttle"), duration_s)

    def _set_autopilot(self, mode: str, setpoint: str = "") -> None:
        is_off = setpoint == "off"
        if mode == "off":
            self.autopilot.disengage()
        elif mode == "heading":
            self.autopilot.heading_deg = nan if is_off else parse_heading_deg(setpoint)
        elif mode == "altitude":
            self.autopilot.altitude_ft = nan if is_off else parse_altitude_ft(setpoint)
        elif mode == "speed":
            self.autopilot.speed_kt = nan if is_off else _parse_number(setpoint, "speed")
        else:
            raise InputError(f"mode {mode!r:.40} is unknown: use heading, altitude, speed or off")

    def _set_weather(self, isa_deviation_c: str, qnh_hpa: str = "1013.25") -> None:
        self.set_air_mass(
            AirMass(_parse_number(isa_deviation_c, "ISA deviation"), _parse_number(qnh_hpa, "QNH"))
        )


def _parse_number(text: str, name: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = nan
    if not isfinite(value):
        raise InputError(f"{name} {text!r:.40} must be a number")
    return value
