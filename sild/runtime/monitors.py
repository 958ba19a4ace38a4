"""Observers that watch every loop, live and offline, and raise an event when one misbehaves."""

from collections import deque
from math import hypot, inf, nan

from sild.flight.axes import Axis, sort_axes
from sild.flight.kinematics import get_energy_height_ft
from sild.flight.state import Commands
from sild.runtime.control_loop import ControlLoop
from sild.runtime.events import Event
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.oscillation_monitor import OscillationMonitor, scale_gust_for_angles
from sild.runtime.requests import Excite, ReduceGain, Request, SetTargets, UseController
from sild.runtime.tracking_monitor import TrackingMonitor

_SAMPLE_PERIOD_S = 0.095


class SaturationMonitor:
    """Reports a surface mostly at its stop, a throttle stop short of the speed, or a stuck speedbrake."""

    _SURFACE_TIMEOUT_S = 3.0
    _THROTTLE_TIMEOUT_S = 120.0
    _SPEEDBRAKE_TIMEOUT_S = 10.0
    _MIN_SPEEDBRAKE_ERROR = 0.2
    _MIN_SPEED_ERROR_KT = 5.0
    _MIN_PROGRESS_KT = 2.0

    def __init__(self, loop: ControlLoop) -> None:
        self._log = loop.log
        self._saturated_s = dict.fromkeys(("throttle", "elevator", "aileron", "rudder", "speedbrake"), 0.0)
        self._reported: set[str] = set()
        self._min_speed_error_kt = inf
        self._is_idle = True  # no timer is running

    def update(self, record: TickRecord, commands: Commands, dt_s: float) -> None:
        """Take one sample. Time at the stop counts up, and time off it counts down at half the rate."""
        throttle, elevator, aileron, rudder, _, speedbrake = commands
        is_stuck = speedbrake - record.state.speedbrake > self._MIN_SPEEDBRAKE_ERROR
        is_throttle_free = 0.001 < throttle < 0.999
        if self._is_idle and is_throttle_free and not is_stuck and hypot(elevator, aileron, rudder) < 0.999:
            return
        for name, position in (("elevator", elevator), ("aileron", aileron), ("rudder", rudder)):
            self._accumulate_saturation(name, abs(position) >= 0.999, self._SURFACE_TIMEOUT_S, dt_s)
        self._accumulate_saturation("speedbrake", is_stuck, self._SPEEDBRAKE_TIMEOUT_S, dt_s)
        # With pitch released, the speed may be out of reach because of how the pilot flies.
        error_kt = abs(record.target_speed_kt - record.state.ias_kt) if "pitch" in record.axes else nan
        is_saturated = error_kt > self._MIN_SPEED_ERROR_KT and not is_throttle_free
        if not is_saturated or error_kt < self._min_speed_error_kt - self._MIN_PROGRESS_KT:
            self._min_speed_error_kt, self._saturated_s["throttle"] = error_kt if is_saturated else inf, 0.0
        self._accumulate_saturation("throttle", is_saturated, self._THROTTLE_TIMEOUT_S, dt_s)
        self._is_idle = not self._reported and max(self._saturated_s.values()) <= 0.0

    def _accumulate_saturation(self, name: str, is_saturated: bool, timeout_s: float, dt_s: float) -> None:
        saturated_s = self._saturated_s[name]
        if is_saturated:
            self._saturated_s[name] = min(saturated_s + dt_s, timeout_s)
            if saturated_s + dt_s >= timeout_s and name not in self._reported:
                self._reported.add(name)
                self._log.warning("control_saturated", control=name, duration_s=timeout_s)
        elif saturated_s > 0.0:
            self._saturated_s[name] = saturated_s - dt_s / 2
        elif self._reported:
            self._reported.discard(name)


class CeilingMonitor:
    """Reports, once for each target, a climb at full thrust that gains under 100 ft/min of energy."""

    _WINDOW_S = 120.0
    _FILTER_S = 30.0
    _MIN_CLIMB_FPM = 100.0

    def __init__(self, loop: ControlLoop) -> None:
        self._log, self._speed_on_pitch = loop.log, loop.autopilot.cascade.limiter.speed_on_pitch
        self._reported_altitude_ft = nan
        self._energy_ft = nan
        self._window_start: tuple[float, float] | None = None  # time and energy height

    def update(self, record: TickRecord, dt_s: float) -> None:
        """Take one sample."""
        if not (self._speed_on_pitch.is_active and self._speed_on_pitch.direction > 0):
            self._window_start = None
            return
        state = record.state
        energy_ft = get_energy_height_ft(state)
        if self._window_start is None:
            self._energy_ft, self._window_start = energy_ft, (state.time_s + self._FILTER_S, nan)
        self._energy_ft += (energy_ft - self._energy_ft) * dt_s / (self._FILTER_S + dt_s)
        start_s, start_ft = self._window_start
        if state.time_s - start_s < self._WINDOW_S:
            return
        self._window_start = state.time_s, self._energy_ft
        climb_fpm = (self._energy_ft - start_ft) * 60.0 / (state.time_s - start_s)
        if (
            climb_fpm < self._MIN_CLIMB_FPM
            and not abs(record.target_altitude_ft - self._reported_altitude_ft) < 100
        ):
            self._reported_altitude_ft = record.target_altitude_ft
            self._log.warning(
                "altitude_unreachable",
                target_altitude_ft=record.target_altitude_ft,
                altitude_ft=state.altitude_ft,
                detail="holding the speed at full thrust, and climbing as the weight falls",
            )


class OverrunMonitor:
    """Reports, once for each selection, a user's controller whose steps keep taking longer than a tick."""

    _OVERRUN_COUNT = 3
    _WINDOW_TICKS = 200

    def __init__(self, loop: ControlLoop, tick_period_s: float) -> None:
        self._loop, self._tick_period_s = loop, tick_period_s
        self._overrun_ticks: dict[str, deque[int]] = {}
        self._reported: set[str] = set()

    def reset_slot(self, slot: str) -> None:
        """Judge a newly selected controller afresh."""
        self._overrun_ticks.pop(slot, None)
        self._reported.discard(slot)

    def update(self, tick: int) -> None:
        """Call it on every tick, since only the last step's duration is kept."""
        for slot, host in self._loop.autopilot.cascade.selection.selected.items():
            if host.step_duration_s > self._tick_period_s and slot not in self._reported:
                ticks = self._overrun_ticks.setdefault(slot, deque(maxlen=self._OVERRUN_COUNT))
                ticks.append(tick)
                if len(ticks) == self._OVERRUN_COUNT and tick - ticks[0] < self._WINDOW_TICKS:
                    self._reported.add(slot)
                    self._loop.log.warning(
                        "controller_overrun",
                        controller=host.info.name,
                        step_ms=1000 * host.step_duration_s,
                        tick_ms=1000 * self._tick_period_s,
                    )
                host.step_duration_s = 0.0


class FlightMonitors(Observer):
    """All the monitors. Replay runs without them, since their requests are in the recording."""

    def __init__(self, loop: ControlLoop, tick_hz: float, has_test_inputs: bool = False) -> None:
        self._loop, self._has_test_inputs = loop, has_test_inputs
        self._oscillation: dict[Axis, OscillationMonitor] = {}
        self._saturation = SaturationMonitor(loop)
        self._ceiling = CeilingMonitor(loop)
        self._overrun = OverrunMonitor(loop, 1.0 / tick_hz)
        self._tracking = TrackingMonitor(loop)
        self._since_sample_s = 0.0
        self._has_user_controller = self._is_excited = False
        self._last_targets: dict[Axis, object] = {}

    def on_request(self, tick: int, request: Request) -> None:
        if isinstance(request, SetTargets):
            self._discount_target_changes(request)
            self._tracking.reset_errors()
        elif isinstance(request, Excite):
            self._tracking.reset_errors()
            self._update_excitation()
        elif isinstance(request, UseController):
            self._overrun.reset_slot(request.controller.slot)
            self._tracking.reset_errors()
            self._has_user_controller |= not request.controller.is_shipped
        if not isinstance(request, ReduceGain):
            # An axis starts afresh once it is released, or a change of controller has restored its gain.
            autopilot = self._loop.autopilot
            self._oscillation = {
                axis: monitor
                for axis, monitor in self._oscillation.items()
                if axis in autopilot.axes
                and monitor.is_gain_reduced == (axis in autopilot.cascade.shapers.reduced_axes)
            }

    def _update_excitation(self) -> None:
        """Small, regular swings are expected during a doublet or a chirp, so the detectors are rebuilt."""
        is_excited = any(
            exciter.is_periodic for exciter in self._loop.autopilot.cascade.shapers.exciters.values()
        )
        if is_excited != self._is_excited:
            self._is_excited, monitors = is_excited, self._oscillation.items()
            self._oscillation = {axis: monitor for axis, monitor in monitors if monitor.is_gain_reduced}

    def _discount_target_changes(self, request: SetTargets) -> None:
        """Following a target that the user moves is no oscillation."""
        targets: dict[Axis, object] = {
            "thrust": request.speed,
            "pitch": request.altitude_ft,
            "roll": request.heading_deg,
        }
        for axis, monitor in self._oscillation.items():
            if targets[axis] not in (None, self._last_targets.get(axis)):
                self._last_targets[axis] = targets[axis]
                monitor.forget_slow_swings()

    def on_event(self, event: Event) -> None:
        """A recovery replaces the user's controllers and then returns to them, so the loop is another one."""
        if event["event"] not in ("envelope_exceeded", "envelope_recovered"):
            return
        hosts = self._loop.autopilot.cascade.selection.selected.values()
        for axis, monitor in self._oscillation.items():
            if any(axis in host.info.required_axes and not host.info.law_axis for host in hosts):
                monitor.forget_all_swings()
            else:
                monitor.forget_slow_swings()  # they are the upset's

    def on_tick(self, record: TickRecord) -> None:
        commands = record.commands
        if commands is None:
            return
        if self._has_user_controller:
            self._overrun.update(record.tick)
        self._since_sample_s += record.dt_s
        if self._since_sample_s < _SAMPLE_PERIOD_S:
            return
        dt_s, self._since_sample_s = self._since_sample_s, 0.0
        if self._is_excited:
            self._update_excitation()
        if len(self._oscillation) < len(record.axes):
            for axis in sort_axes(record.axes - self._oscillation.keys()):
                has_test_inputs = self._has_test_inputs or self._is_excited
                self._oscillation[axis] = OscillationMonitor(self._loop, axis, has_test_inputs)
        gust_rms_kt = self._loop.autopilot.supervisor.turbulence.rms_kt
        state = record.state
        angular_rms_kt = scale_gust_for_angles(gust_rms_kt, state.tas_kt)
        for monitor in self._oscillation.values():
            monitor.update(state, gust_rms_kt, angular_rms_kt, dt_s)
        self._saturation.update(record, commands, dt_s)
        self._ceiling.update(record, dt_s)
        if self._has_user_controller:
            self._tracking.update(record)
