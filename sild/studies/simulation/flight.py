"""A flight on embedded JSBSim with no clock: the control loop, ticked as fast as it will go."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from math import sqrt
from pathlib import Path
from time import time_ns
from typing import TYPE_CHECKING, Any, NoReturn, Self

from sild.control.hang_detector import interrupt_hung_controllers
from sild.control.registry import ControllerRegistry
from sild.control.schedule import Schedule
from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.flight.state import Commands, State
from sild.runtime.control_loop import ControlLoop
from sild.runtime.events import Event
from sild.runtime.fuel_learner import FuelLearner
from sild.runtime.link_monitor import LockstepMonitor
from sild.runtime.monitors import FlightMonitors
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.replanner import Replanner
from sild.runtime.requests import Engage, Request
from sild.runtime.start import build_initial_requests
from sild.runtime.verdict import Verdict
from sild.sims.embedded import EmbeddedSim
from sild.sims.embedded_link import EmbeddedLink, SimFactory
from sild.sims.link import Link

if TYPE_CHECKING:
    from sild.record.recorder import Recorder

DEFAULT_DURATION_S = 600.0


def check_tick_rate(tick_hz: float) -> None:
    """Raise InputError for a rate that users may not choose."""
    if not 5 <= tick_hz <= 1000:
        raise InputError(f"tick-hz {tick_hz:g} must be from 5 to 1000")


@dataclass(frozen=True)
class FlightResult:
    """Errors are against the targets. `throttle_travel` is the sum of its movements, in full ranges."""

    fuel_lb: float
    distance_nm: float
    duration_s: float
    lb_per_nm: float
    mean_mach: float
    speed_rms_kt: float
    altitude_rms_ft: float
    heading_rms_deg: float
    throttle_travel: float
    verdict: dict[str, Any]
    warnings: list[dict[str, Any]] = field(default_factory=list)
    run_dir: Path | None = None
    route: dict[str, Any] | None = None  # whether it was finished, and the cross-track error


class FlightError(SildError):
    """A fault ended the flight. `result` has the totals until then."""

    def __init__(self, reason: str, result: FlightResult | None = None) -> None:
        super().__init__(reason)
        self.result = result


class FlightMetrics(Observer):
    """Sums over the controlled ticks, and the events above level info."""

    def __init__(self, initial_throttle: float) -> None:
        self.warnings: list[Event] = []
        self.tick_count = 0
        self.mach_sum = self.throttle_travel = 0.0
        self.speed_square_sum = self.altitude_square_sum = self.heading_square_sum = 0.0
        self._throttle = initial_throttle

    def on_tick(self, record: TickRecord) -> None:
        _, _, state, _, commands, target_speed_kt, target_heading_deg, target_altitude_ft = record
        if commands is None:
            return
        self.tick_count += 1
        self.mach_sum += state.mach
        speed_error_kt = state.ias_kt - target_speed_kt
        altitude_error_ft = state.altitude_ft - target_altitude_ft
        heading_error_deg = (state.heading_deg - target_heading_deg + 180.0) % 360.0 - 180.0
        self.speed_square_sum += speed_error_kt * speed_error_kt
        self.altitude_square_sum += altitude_error_ft * altitude_error_ft
        self.heading_square_sum += heading_error_deg * heading_error_deg
        self.throttle_travel += abs(commands.throttle - self._throttle)
        self._throttle = commands.throttle

    def on_event(self, event: Event) -> None:
        if event["level"] != "info":
            self.warnings.append(event)


class Flight:
    """Starts trimmed and engaged. Apply requests between calls of `fly`, as on a flight card.

    `delay_s` delays each command, as a slow link would. With `out`, use it in a `with` block.
    With `learns_fuel`, `econ` finds its own speed if the schedule does not fit.
    """

    def __init__(
        self,
        aircraft: Aircraft,
        start: Condition,
        *,
        registry: ControllerRegistry | None = None,
        schedule: Schedule | None = None,
        speed_law: str | None = None,
        heading_law: str | None = None,
        controllers: Iterable[str] = (),
        tick_hz: float = 50.0,
        delay_s: float = 0.0,
        out: Path | None = None,
        sim: SimFactory = EmbeddedSim,
        observers: Iterable[Observer] = (),
        learns_fuel: bool = False,
        has_monitors: bool = True,
    ) -> None:
        registry = registry or ControllerRegistry()
        requests = build_initial_requests(registry, schedule, speed_law, heading_law, controllers)
        self.link = link = EmbeddedLink(
            aircraft, start, tick_hz, delay_s=delay_s, restarts=False, sim_class=sim
        )
        self.sim, self.dt_s = link.sim, 1.0 / tick_hz
        self.metrics, self.verdict = FlightMetrics(link.commands.throttle), Verdict()
        self.loop = loop = ControlLoop(
            aircraft, self._decorate_link(link), link_monitor=LockstepMonitor(link), observers=observers
        )
        self.autopilot, self.fuel = loop.autopilot, loop.fuel
        self._recorder: Recorder | None = None
        if out is not None:
            header = {"start": asdict(start), "config": {"tick_hz": tick_hz, "delay_s": delay_s}}
            self._start_recording(out, header, registry)
        loop.add_observers(self.metrics, self.verdict)
        if has_monitors:
            loop.add_observers(FlightMonitors(loop, tick_hz))
        if learner := FuelLearner(loop) if learns_fuel else None:
            loop.add_observers(learner)
        loop.add_observers(Replanner(loop, learner=learner))
        for origin, traceback in registry.load_errors.items():
            loop.log.error("plugin_failed", file=origin, traceback=traceback)
        for request in requests:
            loop.apply_request(request)
        loop.tick(0.0)
        loop.apply_request(Engage())

    def _decorate_link(self, link: EmbeddedLink) -> Link:
        return link

    def _start_recording(self, out: Path, header: dict[str, Any], registry: ControllerRegistry) -> None:
        from sild.record.recorder import Recorder, build_run_header
        from sild.record.writer import RunWriter

        started_ns = time_ns()

        def get_time_ns() -> int:
            return started_ns + int(self.loop.tick_index * self.dt_s * 1e9)

        header = build_run_header("jsbsim", self.autopilot, registry.directories) | header
        self._recorder = Recorder(self.loop, RunWriter(out, header, live=False, clock_ns=get_time_ns))
        self.loop.add_observers(self._recorder)

    @property
    def state(self) -> State:
        """The latest sample."""
        return self.autopilot.state

    def apply_request(self, request: Request) -> Self:
        """Apply `request` before the next tick."""
        self.loop.apply_request(request)
        return self

    def fly(self, duration_s: float, on_tick: Callable[[State, Commands], bool | None] | None = None) -> Self:
        """Continue the flight. `on_tick` ends it early by returning True.

        Raises FlightError if a fault releases any axis: nobody else is there to fly it.
        """
        loop, first_tick = self.loop, self.loop.tick_index
        with interrupt_hung_controllers():
            for tick in range(first_tick, first_tick + max(round(duration_s / self.dt_s), 1)):
                record = loop.tick(tick * self.dt_s)
                if loop.last_release and loop.last_release.fault:
                    self.fail(loop.last_release.reason)
                if on_tick and record and on_tick(record.state, record.commands or self.link.commands):
                    break
        return self

    def fail(self, reason: str) -> NoReturn:
        """End the flight as failed."""
        self.loop.log.error("flight_failed", reason=reason)
        raise FlightError(reason, self.get_result())

    def get_result(self) -> FlightResult:
        """Return the totals so far."""
        metrics = self.metrics
        tick_count = max(metrics.tick_count, 1)
        return FlightResult(
            fuel_lb=self.fuel.used_lb,
            distance_nm=self.fuel.distance_nm,
            duration_s=(self.loop.tick_index - 1) * self.dt_s,
            lb_per_nm=self.fuel.lb_per_nm,
            mean_mach=metrics.mach_sum / tick_count,
            speed_rms_kt=sqrt(metrics.speed_square_sum / tick_count),
            altitude_rms_ft=sqrt(metrics.altitude_square_sum / tick_count),
            heading_rms_deg=sqrt(metrics.heading_square_sum / tick_count),
            throttle_travel=metrics.throttle_travel,
            verdict=self.verdict.describe(),
            warnings=metrics.warnings,
            run_dir=self._recorder.writer.directory if self._recorder else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._recorder:
            self._recorder.write_telemetry()
            self.loop.log.info("stopped")
            self._recorder.writer.close()
        self.autopilot.cascade.stop_processes()
