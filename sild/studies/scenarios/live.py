"""A scenario on X-Plane or FlightGear."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from sild.control.hang_detector import LIVE_STEP_TIMEOUT_S, interrupt_hung_controllers
from sild.errors import SildError
from sild.flight.state import State
from sild.flight.units import Speed, wrap_180
from sild.record.recorder import Recorder, build_run_header
from sild.record.writer import RunWriter
from sild.runtime.control_loop import ControlLoop
from sild.runtime.fuel_learner import FuelLearner
from sild.runtime.link_monitor import LinkMonitor
from sild.runtime.monitors import FlightMonitors
from sild.runtime.requests import Engage, Release, SetTargets
from sild.runtime.setup_poller import SetupPoller
from sild.runtime.watchdog import HeartbeatSink
from sild.sims.description import LiveLink
from sild.sims.fault_link import FaultLink
from sild.studies.scenarios.checks import ColumnSampler
from sild.studies.scenarios.events import EventScheduler
from sild.studies.scenarios.runs import FlightLog
from sild.studies.scenarios.setup import ScenarioSetup
from sild.studies.simulation.flight import FlightMetrics
from sild.studies.simulation.live import TICK_PERIOD_S, LiveLoop

_SETTLING_TIMEOUT_S, _MIN_SETTLED_S = 180.0, 1.0  # of flight
_MAX_SPEED_ERROR_KT, _MAX_ALTITUDE_ERROR_FT, _MAX_HEADING_ERROR_DEG = 2.0, 30.0, 1.0
_RELEASE_S = 0.6


class _ActualStateMonitor(LinkMonitor):
    """An injected bias or dropout is not a reposition, live or offline."""

    def __init__(self, link: FaultLink) -> None:
        super().__init__()
        self._link = link

    def update(self, state: State | None, now_s: float) -> float | None:
        return super().update(state and self._link.actual_state, now_s)


class LiveScenario:
    """`wait_for_tick` returns at the next tick, with the time."""

    def __init__(
        self,
        setup: ScenarioSetup,
        link: LiveLink,
        watchdog: HeartbeatSink,
        wait_for_tick: Callable[[], float],
    ) -> None:
        self._setup, self._wait_for_tick = setup, wait_for_tick
        self._fault_link = FaultLink(link, setup.scenario.seed)
        monitor = _ActualStateMonitor(self._fault_link)
        self._loop = ControlLoop(setup.aircraft, self._fault_link, link_monitor=monitor, watchdog=watchdog)
        self._loop.add_observers(SetupPoller(self._loop))
        self._writer: RunWriter | None = None
        self._live = LiveLoop(self._loop, link, self._run_between_ticks)

    def _run_between_ticks(self) -> float:
        now_s = self._wait_for_tick()
        if self._writer:
            self._writer.submit_batch(now_s)
        return now_s

    def fly(self, sampler: ColumnSampler, out: Path | None) -> FlightLog:
        """Raises SildError if the start cannot be reached. The controls are released in any case."""
        setup, loop = self._setup, self._loop
        with ExitStack() as cleanup:
            if out:
                self._start_recording(out, cleanup)
            cleanup.callback(loop.autopilot.cascade.stop_processes)
            cleanup.callback(self._release_controls)
            cleanup.enter_context(interrupt_hung_controllers(LIVE_STEP_TIMEOUT_S))
            if problem := self._live.wait_for_simulator():
                raise SildError(problem)
            has_start = bool(setup.scenario.start.model_fields_set)
            if has_start:
                self._live.reposition_aircraft(setup.start)
            metrics = FlightMetrics(0.0)
            loop.add_observers(metrics, FlightMonitors(loop, 1.0 / TICK_PERIOD_S))
            if setup.start_speed == Speed("econ"):
                loop.add_observers(FuelLearner(loop))
            self._engage(has_start)
            start_tick, scheduler = (
                loop.tick_index,
                EventScheduler(setup.scenario.events, loop, self._fault_link, setup.registry),
            )
            loop.add_observers(sampler, scheduler)
            end_s = scheduler.start_s + setup.scenario.duration
            if reason := self._fly_until(lambda state: state.time_s >= end_s):
                loop.log.error("flight_failed", reason=reason)
            loop.remove_observer(sampler)
            loop.remove_observer(scheduler)
            elapsed_s = loop.autopilot.state.time_s - scheduler.start_s
            return FlightLog(
                list(metrics.warnings),
                start_tick,
                loop.tick_index,
                scheduler.start_s,
                elapsed_s if reason else None,
            )

    def _start_recording(self, out: Path, cleanup: ExitStack) -> None:
        setup = self._setup
        header = build_run_header(setup.sim_name, self._loop.autopilot, setup.registry.directories)
        header["config"] = {"tick_hz": 1.0 / TICK_PERIOD_S}
        self._writer = cleanup.enter_context(closing(RunWriter(out, header, live=True)))
        recorder = Recorder(self._loop, self._writer)
        recorder.get_extra_columns = self._fault_link.get_actual_columns
        self._loop.add_observers(recorder)
        cleanup.callback(self._loop.log.info, "stopped")

    def _engage(self, has_start: bool) -> None:
        loop, start = self._loop, self._setup.start
        for request in self._setup.initial_requests:
            loop.apply_request(request)
        if has_start:
            speed = self._setup.start_speed or Speed("kt", start.ias_kt)
            loop.apply_request(SetTargets(speed, start.heading_deg, start.altitude_ft, is_flight_level=True))
        loop.apply_request(Engage(frozenset(self._setup.aircraft.axes)))
        while loop.engagement.pending_axes:
            self._live.tick()
        if refusal := loop.last_refusal:
            raise SildError(f"the scenario cannot start: {refusal.reason}")
        unsettled_s = engaged_s = loop.autopilot.state.time_s

        def is_settled(state: State) -> bool:
            """A simulator does not start in trim, so the autopilot first brings the aircraft to the start."""
            nonlocal unsettled_s
            if state.time_s - engaged_s > _SETTLING_TIMEOUT_S:
                raise SildError(
                    f"after {_SETTLING_TIMEOUT_S:g} s the aircraft has not settled at the start: it is at "
                    f"{state.ias_kt:.0f} kt, {state.altitude_ft:,.0f} ft and heading {state.heading_deg:.0f}"
                )
            if loop.autopilot.cascade.setups.pending or (has_start and not self._is_on_target(state)):
                unsettled_s = state.time_s
            return state.time_s - unsettled_s >= _MIN_SETTLED_S

        if reason := self._fly_until(is_settled):
            raise SildError(f"the scenario cannot start: {reason}")

    def _is_on_target(self, state: State) -> bool:
        """An axis that is not engaged does not count."""
        targets = self._loop.autopilot.targets
        heading_deg = state.heading_deg if targets.heading_deg is None else targets.heading_deg
        axes = self._loop.autopilot.axes
        return not (
            ("thrust" in axes and abs(state.ias_kt - targets.speed_target_kt) > _MAX_SPEED_ERROR_KT)
            or (
                "pitch" in axes
                and abs(state.altitude_ft - targets.pressure_altitude_ft) > _MAX_ALTITUDE_ERROR_FT
            )
            or ("roll" in axes and abs(wrap_180(state.heading_deg - heading_deg)) > _MAX_HEADING_ERROR_DEG)
        )

    def _fly_until(self, is_done: Callable[[State], bool]) -> str | None:
        """Return the reason if an axis was released first."""
        while not is_done(self._loop.autopilot.state):
            self._live.tick()
            if release := self._loop.last_release:
                return release.reason
        return None

    def _release_controls(self) -> None:
        """Tick for a moment more, so that the link can repeat a release that was lost."""
        self._loop.apply_request(Release(reason="the scenario has ended"))
        end_s = self._live.now_s + _RELEASE_S
        while self._live.now_s < end_s:
            self._live.tick()
