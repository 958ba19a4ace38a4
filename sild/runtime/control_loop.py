"""The one control loop. The daemon, offline flights, campaigns and replay differ only in who ticks it."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from math import nan
from typing import Any

from sild.control.controller_info import ControllerInfo
from sild.control.host import is_user_interrupt
from sild.flight.aircraft import Aircraft
from sild.flight.axes import ALL_AXES, COMMAND_AXES, Axes, sort_axes
from sild.flight.faults import Fault, FaultCode
from sild.flight.fuel import FuelMeter
from sild.flight.state import Commands, State, new_tuple
from sild.runtime import failsafes
from sild.runtime.autopilot import Autopilot
from sild.runtime.engagement import Engagement
from sild.runtime.events import Event, create_event_logger
from sild.runtime.failsafes import SAFE_LAG_S
from sild.runtime.link_monitor import LinkMonitor
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import CompleteSetup, DeferSetup, Engage, FallBack, Release, Request
from sild.runtime.setpoints import DEFAULT_TRANSITION_ALTITUDE_FT
from sild.runtime.watchdog import HeartbeatSink
from sild.sims.link import Link

_AXIS_COUNT = len(ALL_AXES)
_FIELD_AXES = [COMMAND_AXES.get(name, "roll") for name in Commands._fields]
_NOT_ACKNOWLEDGED = Fault(
    FaultCode.COMMANDS_NOT_ACKNOWLEDGED,
    "the simulator sends data, but never showed that a command arrived; run `sild doctor`",
)


class ControlLoop:
    """It owns no clock, file or socket. It takes an axis only on request, and releases it on any fault."""

    def __init__(
        self,
        aircraft: Aircraft,
        link: Link,
        *,
        link_monitor: LinkMonitor | None = None,
        watchdog: HeartbeatSink | None = None,
        observers: Iterable[Observer] = (),
        release_after_s: float = 5.0,
        transition_altitude_ft: float = DEFAULT_TRANSITION_ALTITUDE_FT,
        before_send: Callable[[], None] | None = None,
    ) -> None:
        """`before_send` may wait, so that commands leave at a fixed phase of the tick."""
        self.link, self.link_monitor = link, link_monitor or LinkMonitor()
        self._set_observers(tuple(observers))
        self.log = create_event_logger(self._publish_event, self._get_event_context)
        self.autopilot = Autopilot(aircraft, self.log, transition_altitude_ft)
        self.engagement = Engagement(link, watchdog, before_send)
        self.fuel = FuelMeter()
        self.tick_index = 0  # of the tick in progress, or else of the next
        self.last_release: Release | None = None  # why an engagement ended; None again once one begins
        self.last_commands: Commands | None = None
        self.last_refusal: Release | None = None
        self._release_after_s = release_after_s
        self._min_flying_kt = failsafes.get_min_flying_speed_kt(self.autopilot.envelope)
        self._lag_failsafe = failsafes.LagFailsafe(aircraft.cruise.speed_kt)
        self._queued_requests: deque[Request] = deque()
        self._now_s = 0.0

    def add_observers(self, *observers: Observer) -> None:
        """They are notified after the earlier ones, in this order."""
        self._set_observers(self.observers + observers)

    def remove_observer(self, observer: Observer) -> None:
        """Stop notifying `observer`."""
        self._set_observers(tuple(other for other in self.observers if other is not observer))

    def _set_observers(self, observers: tuple[Observer, ...]) -> None:
        self.observers: tuple[Observer, ...] = observers
        # Most handle only events or requests, and a tick should not pay for them.
        self._tick_handlers = [
            other.on_tick for other in observers if type(other).on_tick is not Observer.on_tick
        ]

    @property
    def is_idle(self) -> bool:
        """Whether there is no simulator and no request to engage, so that slow ticks will do."""
        engagement = self.engagement
        is_absent = self.link_monitor.link_state in ("waiting", "lost")
        return is_absent and not (engagement.acquired_axes or engagement.pending_axes)

    def tick(self, now_s: float) -> TickRecord | None:
        """Read, check, compute, validate, send and publish. Returns None if there was no new sample."""
        self._now_s = now_s
        link_monitor, engagement, autopilot = self.link_monitor, self.engagement, self.autopilot
        previous_link_state = link_monitor.link_state
        state = self.link.receive_state(now_s)
        dt_s = link_monitor.update(state, now_s)
        if link_monitor.link_state != previous_link_state or link_monitor.discontinuity:
            self._log_link_change(previous_link_state)
        if engagement.acquired_axes and (fault := self._check_failsafes(state, now_s)):
            self.apply_request(Release.from_fault(fault))

        record = None
        if state is not None and dt_s is not None:
            commands = autopilot.step(state, dt_s)
            if commands is not None and not commands.is_safe():
                message = f"the step gave a command that is out of range: {commands}"
                self.queue_request(Release.from_fault(Fault(FaultCode.INVALID_COMMAND, message)))
            elif engagement.acquired_axes:
                engagement.send_commands(commands, now_s)
            record = self._publish_tick(state, dt_s, commands)
        elif engagement.acquired_axes and link_monitor.link_state != "lost":
            engagement.send_commands(None, now_s)

        self.tick_index += 1
        while autopilot.failed_controllers:
            self._fall_back(*autopilot.failed_controllers.pop())
        while self._queued_requests:
            self.apply_request(self._queued_requests.popleft())
        if engagement.pending_axes:
            self._advance_engagement()
        if now_s >= engagement.heartbeat_due_s:
            engagement.send_heartbeat(now_s)
        return record

    def queue_request(self, request: Request) -> None:
        """Apply `request` at the end of the tick in progress. This is how an observer acts."""
        self._queued_requests.append(request)

    def apply_request(self, request: Request) -> None:
        """Apply `request` now, between ticks. Engage takes effect once the link confirms its axes.

        Raises InputError or SildError, with nothing changed.
        """
        if isinstance(request, Engage):
            if axes := request.axes - self.autopilot.axes:
                self.last_refusal = None
                self.engagement.request_axes(axes, self._now_s)
                self._advance_engagement()
        elif isinstance(request, Release):
            self._release(request)
        elif isinstance(request, CompleteSetup):
            self._complete_setup(request)
        else:
            self.autopilot.apply_request(request)
            self._publish_request(request)

    def shut_down(self, reason: str) -> None:
        """Release every axis, and leave the watchdog armed to repeat that when this process has ended."""
        self._release(Release(reason=reason), disarms_watchdog=False)

    def get_engage_inhibit(self, axes: Axes = ALL_AXES) -> Fault | None:
        """Return why `axes` could not be engaged now."""
        link_fault = self.link.get_engage_inhibit(axes, self._now_s)
        if self.link_monitor.link_state in ("waiting", "lost"):
            return link_fault or Fault(FaultCode.NO_DATA, "no data is coming from the simulator")
        return link_fault or self._check_engageable(axes)

    def _check_engageable(self, axes: Axes) -> Fault | None:
        state = self.autopilot.state
        return (
            failsafes.check_sample_rate(self.link_monitor.mean_dt_s)
            or failsafes.check_state(state, self._min_flying_kt)
            or failsafes.check_recoverable(state, self.autopilot.envelope, axes)
        )

    def _check_failsafes(self, state: State | None, now_s: float) -> Fault | None:
        link_monitor = self.link_monitor
        if now_s >= self.engagement.heartbeat_due_s and (
            stall_s := self.engagement.get_stall_duration_s(now_s)
        ):
            message = f"sild stalled for {stall_s:.1f} s, so its watchdog released the controls"
            return Fault(FaultCode.WATCHDOG_TIMEOUT, message)
        if now_s - link_monitor.last_received_s > self._release_after_s:
            return Fault(FaultCode.NO_DATA, f"no data came for {self._release_after_s:g} s")
        link_fault = self.link.get_fault(now_s) if self.autopilot.axes else None
        if link_monitor.discontinuity and not (link_fault and link_fault.axes == ALL_AXES):
            return Fault(FaultCode.FLIGHT_CHANGED, link_monitor.discontinuity)
        if state is None:
            return link_fault
        # A fault of the state ends every axis, so it comes before a fault of some.
        state_fault = failsafes.check_state(state, self._min_flying_kt)
        if link_fault and (not state_fault or link_fault.axes == ALL_AXES):
            return link_fault
        if state_fault or (link_monitor.mean_dt_s < SAFE_LAG_S and self.autopilot.lag_s < SAFE_LAG_S):
            return state_fault
        sample_rate_fault = failsafes.check_sample_rate(link_monitor.mean_dt_s)
        return sample_rate_fault or self._lag_failsafe.check_lag(state, self.autopilot.lag_s)

    def _advance_engagement(self) -> None:
        engagement, now_s = self.engagement, self._now_s
        axes, fault = engagement.pending_axes, None
        if (unacquired := axes - engagement.acquired_axes) and not (
            fault := self.get_engage_inhibit(unacquired)
        ):
            engagement.acquire_axes(unacquired, self.autopilot.state, now_s)
        is_confirmed = axes <= engagement.acquired_axes and axes <= self.link.get_confirmed_axes()
        if is_confirmed and not (fault := self._check_engageable(axes)):
            engagement.confirm_axes(axes)
            self.autopilot.set_axes(self.autopilot.axes | axes)
            self.last_release = None
            self._publish_request(Engage(axes))
        elif now_s >= engagement.deadline_s or (fault and fault.code is FaultCode.UNRECOVERABLE_ATTITUDE):
            # In an upset the pilot must learn at once that nobody else is flying.
            fault = fault or self.link.get_engage_inhibit(axes, now_s) or self.link.get_fault(now_s)
            self._release(Release.from_fault((fault or _NOT_ACKNOWLEDGED)._replace(axes=axes)))

    def _release(self, request: Release, disarms_watchdog: bool = True) -> None:
        refused = request.axes & self.engagement.pending_axes
        released = request.axes & self.autopilot.axes
        self.engagement.release_axes(request.axes, self._now_s, disarms_watchdog)
        log = self.log.bind(reason=request.reason, code=request.fault and request.fault.code.value)
        if released:
            self.autopilot.set_axes(self.autopilot.axes - released)
            self.last_release = replace(request, axes=released)
            self._publish_request(self.last_release)
            if request.fault:
                is_override = request.fault.code is FaultCode.PILOT_OVERRIDE
                log.warning("pilot_override" if is_override else "let_go", axes=sort_axes(released))
        if refused:
            self.last_refusal = request
            log.warning("engage_refused", axes=sort_axes(refused))

    def _complete_setup(self, request: CompleteSetup) -> None:
        try:
            self.autopilot.apply_request(request)
        except BaseException as error:
            if is_user_interrupt(error):
                raise
            self._fall_back(self.autopilot.cascade.selection.get_host(request.slot).info, error)
        else:
            self._publish_request(request)

    def _fall_back(self, info: ControllerInfo, error: BaseException) -> None:
        identity = {"axis": info.law_axis} if info.law_axis else {"controller": info.name}
        self.log.error("law_failed", **identity, law=info.name, exc_info=error)
        self.apply_request(FallBack(info.slot))

    def _publish_tick(self, state: State, dt_s: float, commands: Commands | None) -> TickRecord:
        autopilot = self.autopilot
        while autopilot.cascade.interruptions:
            info, error = autopilot.cascade.interruptions.pop(0)
            if error is None:
                self._publish_request(DeferSetup(info.slot))
            else:
                self._fall_back(info, error)
        axes, targets = autopilot.axes, autopilot.targets
        speed_kt, altitude_ft = targets.speed_target_kt, targets.pressure_altitude_ft
        heading_deg = nan if targets.heading_deg is None else targets.heading_deg
        if len(axes) < _AXIS_COUNT:
            speed_kt = speed_kt if "thrust" in axes else nan
            altitude_ft = altitude_ft if "pitch" in axes else nan
            heading_deg = heading_deg if "roll" in axes else nan
            if commands is not None:
                fields = zip(commands, _FIELD_AXES, strict=True)
                commands = Commands._make([value if axis in axes else nan for value, axis in fields])
        if commands is not None:
            self.last_commands = commands
        self.fuel.add_sample(state, dt_s)
        record = new_tuple(
            TickRecord, (self.tick_index, dt_s, state, axes, commands, speed_kt, heading_deg, altitude_ft)
        )
        for handle_tick in self._tick_handlers:
            handle_tick(record)
        return record

    def _publish_request(self, request: Request) -> None:
        for observer in self.observers:
            observer.on_request(self.tick_index, request)
        self.log.info(request.stored_name, **request.describe())

    def _publish_event(self, event: Event) -> None:
        for observer in self.observers:
            observer.on_event(event)

    def _get_event_context(self) -> dict[str, Any]:
        return {"tick": self.tick_index, "sim_time_s": self.autopilot.state.time_s}

    def _log_link_change(self, previous_link_state: str) -> None:
        link_state = self.link_monitor.link_state
        if link_state != previous_link_state:
            log = self.log.warning if link_state == "lost" else self.log.info
            log("link", link=link_state, was=previous_link_state)
        if self.link_monitor.discontinuity:
            self.log.warning("flight_changed", reason=self.link_monitor.discontinuity)
