"""The control loop of an identification: it ticks, records, and stops on anything unexpected."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import inf, isnan, nan
from typing import NamedTuple

from sild.control.selection import DEFAULT_CONTROLLERS
from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft, Loops
from sild.flight.axes import Axes
from sild.flight.faults import FaultCode
from sild.flight.kinematics import get_alpha_deg, get_height_ft
from sild.flight.state import State
from sild.flight.units import Speed
from sild.runtime.control_loop import ControlLoop
from sild.runtime.events import Event
from sild.runtime.link_monitor import LinkMonitor
from sild.runtime.monitors import FlightMonitors
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import Engage, Release, SetParameters, SetTargets, build_use_request
from sild.runtime.watchdog import HeartbeatSink
from sild.sims.link import Link
from sild.studies.identification.clocks import Clock
from sild.studies.identification.excitation import SLOTS, build_excited_controller
from sild.studies.linearization.linear_cascade import STEP_S

MAX_FLIGHT_TIME_S = 1200.0
CONNECT_TIMEOUT_S = 10.0

_LAST_TICK_S = 5.0  # more than the flight time of any one tick
_RELEASE_S = 0.6
_MIN_HEIGHT_FT = 1000.0
_MAX_ALTITUDE_ERROR_FT = 1000.0
_MAX_RECOVERY_S = 45.0
_FILTER_S, _VARIANCE_FILTER_S = 4.0, 30.0
_TRACE_PERIOD_S = 2.0
_MAX_WARNING_COUNT = 100


class FlightStopped(Exception):
    """The flight ended early. Its message is the cause."""


class TracePoint(NamedTuple):
    """A sample of the flight, for the report. `time_s` counts from the engagement."""

    time_s: float
    ias_kt: float
    target_speed_kt: float
    altitude_ft: float
    throttle: float
    fuel_flow_pph: float


class IdentificationFlight(Observer):
    """`mean_ias_kt`, `mean_alpha_deg` and `mean_throttle` have the gusts filtered out.

    `on_record` is called with each sample that is flown. Assign `stop_reason` to end the flight.
    """

    def __init__(
        self,
        aircraft: Aircraft,
        link: Link,
        clock: Clock,
        watchdog: HeartbeatSink | None = None,
        link_monitor: LinkMonitor | None = None,
    ) -> None:
        self.aircraft, self._clock = aircraft, clock
        self.loop = ControlLoop(
            aircraft, link, link_monitor=link_monitor, watchdog=watchdog, observers=[self]
        )
        self._monitors = FlightMonitors(self.loop, 1.0 / STEP_S)
        self.loop.add_observers(self._monitors)
        self.on_record: Callable[[TickRecord], None] = lambda record: None
        self.stop_reason: str | None = None
        self.time_s = 0.0  # of flight, since the engagement
        self.mean_ias_kt = self.mean_alpha_deg = self.mean_throttle = nan
        self.alpha_variance = 0.0  # about `mean_alpha_deg`, in deg²
        self.trace: list[TracePoint] = []
        self.warnings: list[Event] = []
        self.is_testing = False
        self.gains = aircraft.loops
        self._test_records: list[TickRecord] = []
        self._recovery_s, self._now_s = 0.0, -inf

    @property
    def state(self) -> State:
        return self.loop.autopilot.state

    def on_event(self, event: Event) -> None:
        is_expected = event["event"] == "speed_limited"
        if event["level"] != "info" and not is_expected and len(self.warnings) < _MAX_WARNING_COUNT:
            self.warnings.append({**event, "flight_time_s": self.time_s})

    def engage(self, axes: Axes, gains: Loops) -> None:
        """Hold the present speed, altitude and heading. Raise SildError if the link refuses."""
        loop = self.loop
        for control in SLOTS:
            loop.apply_request(build_use_request(build_excited_controller(control)))
        self.set_gains(gains)
        deadline_s = self._clock.wait_for_tick() + CONNECT_TIMEOUT_S
        self._tick_unengaged()
        while (fault := loop.get_engage_inhibit(axes)) and self._now_s < deadline_s:
            self._tick_unengaged()
        if fault:
            raise (InputError if fault.code is FaultCode.WRONG_AIRCRAFT else SildError)(fault.message)
        state = self.state
        if get_height_ft(state) < _MIN_HEIGHT_FT:
            raise SildError(
                f"the aircraft is at {get_height_ft(state):,.0f} ft; climb above {_MIN_HEIGHT_FT:,.0f} ft"
            )
        if isnan(state.fuel_flow_pph + state.weight_lb):
            raise SildError("the simulator does not send the fuel flow and the weight; run `sild doctor`")
        loop.apply_request(Engage(axes))
        while loop.engagement.pending_axes:
            self._tick_unengaged()
        if refusal := loop.last_refusal:
            raise SildError(refusal.reason)
        self.mean_ias_kt, self.mean_throttle = state.ias_kt, state.throttle
        self.mean_alpha_deg = get_alpha_deg(state)

    def release(self) -> None:
        """Release every axis, and tick for a moment, so that the link can repeat a release that was lost."""
        self.loop.apply_request(Release(reason="the identification has ended"))
        end_s = self._clock.wait_for_tick() + _RELEASE_S
        while (now_s := self._clock.wait_for_tick()) < end_s:
            self.loop.tick(now_s)

    def _tick_unengaged(self) -> None:
        if self.stop_reason:
            raise FlightStopped(self.stop_reason)
        self._now_s = self._clock.wait_for_tick()
        self.loop.tick(self._now_s)

    def set_gains(self, gains: Loops) -> None:
        """Give `gains` to the shipped controllers."""
        self.gains, selection = gains, self.loop.autopilot.cascade.selection
        for slot in DEFAULT_CONTROLLERS:
            parameters = selection.get_host(slot).info.parameters
            self.loop.apply_request(
                SetParameters(slot, {name: gain for name, gain in gains if name in parameters})
            )
        speed_gains = {"kp": gains.speed_kp, "ki": gains.speed_ki, "kd": gains.speed_kd}
        self.loop.apply_request(SetParameters("speed", speed_gains))

    def set_speed(self, speed_kt: float) -> None:
        """Set the speed target, inside the limits."""
        limited_kt = self.loop.autopilot.envelope.limit_speed_kt(speed_kt)
        self.loop.apply_request(SetTargets(speed=Speed("kt", limited_kt)))

    @contextmanager
    def apply_test_inputs(self, amplitudes: Mapping[str, float], records: list[TickRecord]) -> Iterator[None]:
        """Add inputs with these RMS `amplitudes` to the controls, and append each sample to `records`."""
        interval_s = self.loop.link_monitor.mean_dt_s
        for control, rms in amplitudes.items():
            self.loop.apply_request(
                SetParameters(SLOTS[control], {"test_rms": rms, "sample_interval_s": interval_s})
            )
        self.is_testing, self._test_records = True, records
        self._restart_monitors()
        yield
        self.is_testing = False
        self._restart_monitors()
        for control in amplitudes:
            self.loop.apply_request(SetParameters(SLOTS[control], {"test_rms": 0.0}))

    def _restart_monitors(self) -> None:
        self.loop.remove_observer(self._monitors)
        self._monitors = FlightMonitors(self.loop, 1.0 / STEP_S, has_test_inputs=self.is_testing)
        self.loop.add_observers(self._monitors)

    def fly_for(self, duration_s: float, until: Callable[[], bool] = lambda: False) -> bool:
        """Return whether `until` ended it. Raises FlightStopped."""
        end_s = self.time_s + duration_s
        while self.time_s < end_s:
            self._tick()
            if until():
                return True
        return False

    def tick_if_due(self) -> None:
        """Call it every few milliseconds during a computation. Raises FlightStopped."""
        if self._clock.is_tick_due():
            self._tick()

    def _tick(self) -> None:
        previous_s = self.state.time_s
        record = self.loop.tick(self._clock.wait_for_tick())
        if release := self.loop.last_release:
            raise FlightStopped(release.reason)
        if record:
            self.time_s += record.state.time_s - previous_s
            if record.commands:
                self._add_record(record, record.commands.throttle)
        if self.stop_reason:
            raise FlightStopped(self.stop_reason)

    def _add_record(self, record: TickRecord, throttle: float) -> None:
        state, weight = record.state, record.dt_s / (_FILTER_S + record.dt_s)
        self.mean_ias_kt += weight * (state.ias_kt - self.mean_ias_kt)
        alpha_error_deg = get_alpha_deg(state) - self.mean_alpha_deg
        self.mean_alpha_deg += weight * alpha_error_deg
        self.alpha_variance += (
            (alpha_error_deg**2 - self.alpha_variance) * record.dt_s / (_VARIANCE_FILTER_S + record.dt_s)
        )
        self.mean_throttle += weight * (throttle - self.mean_throttle)
        if self.time_s >= len(self.trace) * _TRACE_PERIOD_S:
            self.trace.append(
                TracePoint(
                    self.time_s,
                    state.ias_kt,
                    record.target_speed_kt,
                    state.altitude_ft,
                    throttle,
                    state.fuel_flow_pph,
                )
            )
        exceedance = self.loop.autopilot.supervisor.exceedance
        self._recovery_s = self._recovery_s + record.dt_s if exceedance else 0.0
        if self.is_testing and not exceedance:
            self._test_records.append(record)
        self.on_record(record)
        if exceedance and self._recovery_s > _MAX_RECOVERY_S:
            self.stop_reason = f"{exceedance.quantity} stayed outside the envelope for {_MAX_RECOVERY_S:g} s"
        elif abs(state.altitude_ft - record.target_altitude_ft) > _MAX_ALTITUDE_ERROR_FT:
            self.stop_reason = f"the aircraft is more than {_MAX_ALTITUDE_ERROR_FT:,.0f} ft from its altitude"
        elif self.time_s > MAX_FLIGHT_TIME_S - _LAST_TICK_S:
            self.stop_reason = f"the limit of {MAX_FLIGHT_TIME_S / 60:g} minutes was reached"
