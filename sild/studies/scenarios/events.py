"""A scenario's events, and the observer that turns them into requests and faults at their times."""

from collections import deque
from collections.abc import Iterable, Iterator
from math import inf
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from sild.control.envelope import MIN_ALTITUDE_FT
from sild.control.registry import ControllerRegistry
from sild.errors import InputError
from sild.flight import units
from sild.flight.aircraft import Aircraft, StrictModel
from sild.runtime.control_loop import ControlLoop
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import Excite, Request, SetTargets
from sild.runtime.setpoints import SetpointGenerator
from sild.runtime.start import build_controller_request
from sild.sims.fault_link import FaultLink, check_fault
from sild.sims.faults import Duration, InjectedFault

Time = Annotated[float, BeforeValidator(units.parse_time_s)]  # seconds
TIME_TOLERANCE_S = 1e-6

_TARGET_KEYS = {"speed", "speed_kt", "mach", "altitude", "altitude_ft", "heading_deg"}
_MIN_TICKS_PER_CYCLE = 4


class SignalValues(StrictModel):
    """New targets, and constants for the other signals. `speed` and `altitude` take units, like M0.78."""

    speed: str | float | None = None
    speed_kt: float | None = Field(None, ge=1, le=1000)
    mach: float | None = Field(None, gt=0, lt=1)
    altitude: str | float | None = None
    altitude_ft: float | None = None
    heading_deg: float | None = Field(None, ge=0, le=360)
    vertical_speed_fpm: float | None = None
    pitch_deg: float | None = None
    bank_deg: float | None = None
    throttle: float | None = Field(None, ge=0, le=1)
    speedbrake: float | None = Field(None, ge=0, le=1)
    elevator: float | None = Field(None, ge=-1, le=1)
    aileron: float | None = Field(None, ge=-1, le=1)
    rudder: float | None = Field(None, ge=-1, le=1)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for keys in (("speed", "speed_kt", "mach"), ("altitude", "altitude_ft")):
            if sum(getattr(self, key) is not None for key in keys) > 1:
                raise ValueError(f"give only one of {', '.join(keys)}")
        if not self.build_requests():
            raise ValueError("name a signal, like heading_deg = 120")
        return self

    def build_requests(self) -> list[Request]:
        """Return the targets first, since they end the constants on their axes."""
        speed = self.speed_kt or (f"M{self.mach}" if self.mach else self.speed)
        altitude = self.altitude if self.altitude_ft is None else self.altitude_ft
        targets = SetTargets(
            None if speed is None else units.parse_speed(speed),
            self.heading_deg,
            None if altitude is None else units.parse_altitude_ft(altitude),
            is_flight_level=str(altitude).strip().lower().startswith("fl"),
        )
        constants = [
            Excite(signal, "constant", value)
            for signal, value in self
            if value is not None and signal not in _TARGET_KEYS
        ]
        return [targets, *constants] if targets.axes else [*constants]


class TargetChanges(StrictModel):
    """Amounts to add to the present targets."""

    speed_kt: float | None = Field(None, ge=-1000, le=1000)
    altitude_ft: float | None = None
    heading_deg: float | None = Field(None, gt=-180, lt=180)

    def build_request(self, targets: SetpointGenerator) -> SetTargets:
        """A Mach or economy target becomes one in knots."""
        return SetTargets(
            None if self.speed_kt is None else units.Speed("kt", targets.speed_target_kt + self.speed_kt),
            _add_change(targets.heading_deg, self.heading_deg),
            _add_change(targets.altitude_ft, self.altitude_ft),
            is_flight_level=self.altitude_ft is not None and not targets.uses_qnh,
        )


def _add_change(target: float | None, change: float | None) -> float | None:
    return None if target is None or change is None else target + change


class Step(StrictModel):
    """It is added to the signal, for `duration` or to the end."""

    signal: str
    amplitude: float
    duration: Duration | None = None


class Doublet(Step):
    """`duration` covers both halves."""

    duration: Duration


class Chirp(Doublet):
    """A sine, swept exponentially."""

    start_hz: PositiveFloat
    end_hz: PositiveFloat


class TimedEvent(StrictModel):
    """One or more actions. They take effect on the first tick after `at`."""

    at: Time
    use: str | None = None
    set: SignalValues | None = None
    change: TargetChanges | None = None
    step: Step | None = None
    doublet: Doublet | None = None
    chirp: Chirp | None = None
    fault: InjectedFault | None = None

    @model_validator(mode="after")
    def _check_actions(self) -> Self:
        actions = [name for name in type(self).model_fields if name != "at"]
        if all(getattr(self, name) is None for name in actions):
            raise ValueError(f"it does nothing; add one of {', '.join(actions)}")
        list(self._iter_excitations())
        return self

    def _iter_excitations(self) -> Iterator[Excite]:
        if step := self.step:
            yield Excite(step.signal, "step", step.amplitude, step.duration)
        if doublet := self.doublet:
            yield Excite(doublet.signal, "doublet", doublet.amplitude, doublet.duration)
        if chirp := self.chirp:
            yield Excite(chirp.signal, "chirp", chirp.amplitude, chirp.duration, chirp.start_hz, chirp.end_hz)

    def build_requests(
        self, registry: ControllerRegistry, targets: SetpointGenerator | None
    ) -> list[Request]:
        """Without `targets`, a `change` is left out."""
        return [
            *([build_controller_request(registry, self.use)] if self.use is not None else []),
            *([self.change.build_request(targets)] if self.change and targets else []),
            *(self.set.build_requests() if self.set else []),
            *self._iter_excitations(),
        ]

    def check_feasible(
        self, aircraft: Aircraft, registry: ControllerRegistry, sim_name: str, tick_hz: float
    ) -> None:
        """Raise InputError for what can be known to fail before the flight."""
        if self.fault:
            check_fault(self.fault, aircraft, sim_name)
        min_tick_hz = _MIN_TICKS_PER_CYCLE * max(self.chirp.start_hz, self.chirp.end_hz) if self.chirp else 0
        if tick_hz < min_tick_hz:
            raise InputError(f"the chirp needs a tick_hz of at least {min_tick_hz:g}, not {tick_hz:g}")
        for request in self.build_requests(registry, None):
            altitude_ft = request.altitude_ft if isinstance(request, SetTargets) else None
            if altitude_ft is not None and not MIN_ALTITUDE_FT <= altitude_ft <= aircraft.limits.ceiling_ft:
                raise InputError(
                    f"altitude {altitude_ft:g} ft must be from {MIN_ALTITUDE_FT:g} to the ceiling of "
                    f"{aircraft.name}, {aircraft.limits.ceiling_ft:g} ft"
                )


class EventScheduler(Observer):
    """Create it once the loop is engaged: that is time 0."""

    def __init__(
        self, events: Iterable[TimedEvent], loop: ControlLoop, link: FaultLink, registry: ControllerRegistry
    ) -> None:
        self._loop, self._link, self._registry = loop, link, registry
        self.start_s = loop.autopilot.state.time_s
        self._events = deque(sorted(events, key=lambda event: event.at))
        self._is_starting = True
        self._apply_due_events(self.start_s)

    def on_tick(self, record: TickRecord) -> None:
        self._is_starting = False
        if record.state.time_s >= self._due_s:
            self._apply_due_events(record.state.time_s, is_in_tick=True)

    def _apply_due_events(self, time_s: float, is_in_tick: bool = False) -> None:
        while self._events and self.start_s + self._events[0].at - TIME_TOLERANCE_S <= time_s:
            self.apply_event(self._events.popleft(), is_in_tick)
        self._due_s = self.start_s + self._events[0].at - TIME_TOLERANCE_S if self._events else inf

    def apply_event(self, event: TimedEvent, is_in_tick: bool = False) -> None:
        """Apply `event` now, whatever its time."""
        loop = self._loop
        for request in event.build_requests(self._registry, loop.autopilot.targets):
            # A controller's first step is bumpless, so it would cancel a test input that had already begun.
            is_early = self._is_starting and isinstance(request, Excite)
            (loop.queue_request if is_in_tick or is_early else loop.apply_request)(request)
        if event.fault:
            self._link.inject_fault(event.fault)
            loop.log.info("fault_injected", **event.fault.model_dump(exclude_none=True))
