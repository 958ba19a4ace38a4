"""The computation of a tick: setpoints, gain schedule, envelope protection and the cascade."""

from structlog.typing import FilteringBoundLogger

from sild.control.cascade import Cascade
from sild.control.controller_info import ControllerInfo
from sild.control.envelope import Envelope
from sild.control.estimators import DelayEstimator, EnergyRateEstimator, VerticalSpeedBiasEstimator
from sild.control.gain_scheduler import GainScheduler
from sild.control.shapers import GainReduction
from sild.control.thrust_mode import SPEED_FILTER_S
from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import NO_AXES, Axes
from sild.flight.state import Commands, State
from sild.flight.units import clamp
from sild.navigation.navigator import has_position
from sild.navigation.virtual_pilot import PILOTS, PilotKind
from sild.runtime import requests
from sild.runtime.protection import RecoverySupervisor
from sild.runtime.setpoints import SetpointGenerator

# The shipped outer loops skip a tick if they can still step within this time. They are tuned at 10 Hz.
OUTER_LOOP_PERIOD_S = 0.105

_SCHEDULE_PERIOD_S = 1.0  # simulator time, as are the next two
_LIMITS_PERIOD_S = 0.25
_PROTECTION_PERIOD_S = 0.095
_FULL_BANDWIDTH_LAG_S = 0.2  # with more lag, the outer loops slow down too
_FULL_GAIN_LAG_S = 0.06  # with more lag, the surface gains shrink to stay stable


def _check_dialable(info: ControllerInfo, pilot: PilotKind) -> None:
    follows_dial = not info.law_axis and not {"heading_deg", "bank_deg"}.isdisjoint(info.inputs)
    bypasses_dial = not {"bank_deg", "aileron"}.isdisjoint(info.outputs) and not follows_dial
    shares_heading = "heading_deg" in info.outputs and len(info.outputs) > 1
    if pilot != "direct" and (bypasses_dial or shares_heading):
        raise InputError(f"{info.label} does not command a heading that a pilot could dial; use pilot direct")


class Autopilot:
    """Deterministic: the same states, time steps and requests give the same commands."""

    def __init__(self, aircraft: Aircraft, log: FilteringBoundLogger, transition_altitude_ft: float) -> None:
        self.aircraft = aircraft
        self.state = State()
        self.axes = NO_AXES
        self.envelope = Envelope(aircraft)
        self._energy = EnergyRateEstimator(self.state)
        self.cascade = Cascade(aircraft, self.envelope)
        self.targets = SetpointGenerator(aircraft, self.envelope, log, transition_altitude_ft)
        self.scheduler = GainScheduler(aircraft, self.cascade, log)
        self.supervisor = RecoverySupervisor(self.envelope, log)
        # Controllers that keep leaving the envelope. They are suspended now, and the caller removes them.
        self.failed_controllers: list[tuple[ControllerInfo, SildError]] = []
        self.learned_econ_kt: float | None = None  # it outranks the schedule's speed
        self.delay = DelayEstimator()
        self.lag_s = 0.0  # the mean sample interval, plus the measured delay of the commands
        self._bias = VerticalSpeedBiasEstimator(self.state)
        self._filtered_ias_kt = self.state.ias_kt
        self.outer_loop_period_s = OUTER_LOOP_PERIOD_S  # 0 steps every loop on every tick
        self._since_outer_s = 0.0
        self._mean_dt_s = self._since_schedule_s = self._since_limits_s = self._since_protection_s = 0.0

    def disable_vertical_modes(self) -> None:
        """Fly as 0.1.0 did, to replay its runs: no thrust modes, speed changeover or vertical navigation."""
        self.targets.has_vertical_modes = False
        self.envelope.hold_climb_fpm = self.aircraft.limits.max_climb_fpm

    def step(self, state: State, dt_s: float) -> Commands | None:
        """Take a new sample. A `dt_s` of 0 follows a gap. Returns None if there is nothing new to send."""
        self.state, cascade = state, self.cascade
        self._since_outer_s = outer_dt_s = self._since_outer_s + dt_s
        if dt_s and self.axes:
            self._mean_dt_s += (dt_s - self._mean_dt_s) * 0.1
        if cascade.multirate is not None and dt_s and outer_dt_s + dt_s <= self.outer_loop_period_s:
            cascade.last_state = state
            commands = cascade.multirate.step_inner_loops(state, dt_s)
        else:
            self._since_outer_s = 0.0
            self._since_schedule_s += outer_dt_s
            if self._since_schedule_s >= _SCHEDULE_PERIOD_S or not dt_s:
                self._since_schedule_s = 0.0
                self._update_gains()
                if not self.axes:
                    self._update_limits()
            if not (self.axes and dt_s):
                cascade.last_state = state
                self._bias.last_altitude_ft = state.altitude_ft  # altitude gained in a gap is no climb rate
                return None
            commands = self._step_all_loops(state, dt_s, outer_dt_s)
        self.delay.sent_commands.appendleft(commands.elevator if "pitch" in self.axes else commands.aileron)
        return commands

    def _step_all_loops(self, state: State, dt_s: float, outer_dt_s: float) -> Commands:
        axes, cascade, targets = self.axes, self.cascade, self.targets
        has_skipped = outer_dt_s > dt_s
        filter_weight = outer_dt_s / (SPEED_FILTER_S + outer_dt_s)
        self._filtered_ias_kt += (state.ias_kt - self._filtered_ias_kt) * filter_weight
        self._since_limits_s += outer_dt_s
        if self._since_limits_s >= _LIMITS_PERIOD_S:
            self._update_limits()
            self._update_slow_estimates(self._since_limits_s)
            self._since_limits_s = 0.0
        self._since_protection_s += outer_dt_s
        if self._since_protection_s >= _PROTECTION_PERIOD_S or has_skipped:
            self._update_protection(self._since_protection_s)
            self._since_protection_s = 0.0

        cascade.signals.vertical_speed_bias_fpm = self._bias.update(state, outer_dt_s)
        setpoints = targets.step(state, axes, outer_dt_s)
        cascade.signals.altitude_rate_fpm = targets.altitude_rate_fpm
        commands = cascade.step(state, setpoints, dt_s, outer_dt_s if has_skipped else 0.0)
        if targets.navigator is not None and "roll" in axes:
            # On a route, the heading target is the law's output.
            targets.heading_deg = cascade.signals.heading_deg % 360.0
        return commands

    def _update_gains(self) -> None:
        # A whole flight climbs and descends through altitudes that no cruise schedule needs to cover.
        guide = self.targets.navigator.vertical if self.targets.navigator else None
        self.scheduler.update_values(self.state, bool(self.axes), not guide or guide.phase == "cruise")

    def _get_speed_error_kt(self) -> float:
        return self.targets.setpoints.speed_kt - self._filtered_ias_kt if "thrust" in self.axes else 0.0

    def _update_limits(self) -> None:
        state, envelope, signals = self.state, self.envelope, self.cascade.signals
        self.lag_s = self._mean_dt_s * self.delay.sample_count if self.axes else 0.0
        if state.ias_kt > 1 and state.mach > 0:
            envelope.update_ranges(state, self._filtered_ias_kt, self._get_speed_error_kt())
            if self.cascade.limiter.thrust_mode.is_active or signals.altitude_rate_fpm:
                envelope.allow_full_climb_rate(self._filtered_ias_kt)
            if "pitch" in self.axes and "thrust" not in self.axes:
                envelope.limit_climb_to_energy(self._energy.rate_fpm, self._filtered_ias_kt)
            signals.min_speed_kt, signals.max_speed_kt = envelope.min_ias_kt, envelope.max_ias_kt
            self._update_gain_scales()
        self.targets.update_targets(state, self._get_econ_speed_kt)

    def _get_econ_speed_kt(self) -> float:
        return self.learned_econ_kt or self.scheduler.get_econ_speed_kt()

    def _update_gain_scales(self) -> None:
        """The exponents keep the shipped aircraft's loops damped over the whole range of lag."""
        signals, lag_s = self.cascade.signals, self.lag_s
        signals.gain_scale = clamp((self.aircraft.cruise.speed_kt / self.state.ias_kt) ** 2, 0.3, 2.0)
        if lag_s > _FULL_GAIN_LAG_S:
            signals.gain_scale *= (_FULL_GAIN_LAG_S / lag_s) ** 0.7
        inner_loop_speed = _FULL_BANDWIDTH_LAG_S / max(lag_s, _FULL_BANDWIDTH_LAG_S)
        if "elevator" in self.cascade.shapers.gain_reductions:
            inner_loop_speed *= GainReduction.GAIN
        signals.bandwidth_scale = inner_loop_speed**1.5

    def _update_slow_estimates(self, dt_s: float) -> None:
        cascade, state = self.cascade, self.state
        if "pitch" in self.axes or "roll" in self.axes:
            self.delay.update(state.elevator if "pitch" in self.axes else state.aileron)
        if "thrust" not in self.axes:
            self._energy.update(state, dt_s)
        elif "vertical_speed_fpm" in cascade.wiring.owners and self.targets.has_vertical_modes:
            self._update_thrust_mode(dt_s)
        else:
            cascade.limiter.thrust_mode.reset()

    def _update_thrust_mode(self, dt_s: float) -> None:
        """Except under vertical navigation, a user's plugin keeps the throttle until it saturates."""
        cascade, vertical = self.cascade, self.targets.get_vertical_targets()
        max_speedbrake = None
        if vertical and vertical.is_on_path:
            max_speedbrake = self.envelope.get_max_speedbrake(self.state, self.targets.speed_target_kt)
        cascade.limiter.thrust_mode.update(
            self.state,
            cascade.signals,
            cascade.signals.speed_kt - self._filtered_ias_kt,
            dt_s,
            may_start=vertical is not None or cascade.wiring.owners["throttle"].info.is_shipped,
            max_speedbrake=max_speedbrake,
        )
        if cascade.limiter.thrust_mode.speedbrake:
            cascade.hold_speedbrake()

    def _update_protection(self, dt_s: float) -> None:
        supervisor, cascade = self.supervisor, self.cascade
        previous_axes = supervisor.recovery_axes
        supervisor.update(self.state, self._filtered_ias_kt, self.axes, dt_s)
        if supervisor.recovery_axes == previous_axes:
            return
        hosts = cascade.wiring.hosts
        cascade.set_recovery_axes(supervisor.recovery_axes)
        if supervisor.exceedance and supervisor.is_recurring:
            error = SildError(
                f"the aircraft left the envelope three times, last in {supervisor.exceedance.quantity}"
            )
            for info in (host.info for host in hosts):
                is_exempt = info.is_shipped or info.law_axis or info.outputs == ("speedbrake",)
                if not is_exempt and info.required_axes & supervisor.recovery_axes:
                    self.failed_controllers.append((info, error))

    def set_axes(self, axes: Axes) -> None:
        """Engage exactly `axes`."""
        added, state = axes - self.axes, self.state
        if not self.axes:
            self._filtered_ias_kt = state.ias_kt
            self.supervisor.reset()
            self.delay = DelayEstimator()
        if "pitch" in added:
            self._bias, self._since_outer_s = VerticalSpeedBiasEstimator(state), 0.0
        self._energy = EnergyRateEstimator(state)
        self.targets.clear_targets(self.axes - axes, keeps_route=bool(axes) or not self.axes)
        self.targets.capture_targets(added, state)
        self.axes = axes
        self.cascade.set_axes(axes)
        if not axes >= {"thrust", "pitch"}:
            self.cascade.limiter.thrust_mode.reset()
        if added:
            self._since_protection_s = _PROTECTION_PERIOD_S
            self._update_gains()
            self._update_limits()

    def apply_request(self, request: requests.Request) -> None:
        """Apply any request but Engage and Release. Raises InputError or SildError, with nothing changed."""
        cascade = self.cascade
        match request:
            case requests.SetTargets():
                self.targets.set_targets(request)
                cascade.clear_constants(request.axes)
                self._update_limits()
            case requests.SetEconSpeed(speed_kt):
                self.learned_econ_kt = speed_kt
            case requests.FollowRoute():
                self._follow_route(request)
            case requests.UseProfile(profile):
                if (navigator := self.targets.navigator) and navigator.vertical:
                    navigator.vertical.set_profile(profile)
            case requests.UseSchedule():
                self._use_schedule(request)
            case requests.UseController():
                self._use_controller(request)
            case requests.SetParameters(slot, values):
                host = cascade.selection.get_host(slot)
                host.update_values(host.validate_values(values))
                cascade.restore_gains(host.info.required_axes)
                self.scheduler.override_values(host, values)
            case requests.FallBack(slot):
                cascade.remove_controller(slot)
                self.scheduler.clear_overrides(slot)
                if slot == "speed":
                    self.scheduler.apply_speed_gains()
            case requests.DeferSetup(slot):
                if slot not in cascade.setups.pending:
                    cascade.setups.slots_to_defer.add(slot)
            case requests.CompleteSetup(slot):
                cascade.complete_setup(slot)
            case requests.Excite():
                cascade.add_excitation(request)
            case requests.ReduceGain(signal, mean):
                cascade.reduce_gain(signal, mean)
            case _:
                raise TypeError(f"{request!r} is not a request of the autopilot")

    def _follow_route(self, request: requests.FollowRoute) -> None:
        if request.pilot not in PILOTS:
            raise InputError(f"pilot {request.pilot!r:.40} is unknown: use {', '.join(PILOTS)}")
        if request.route is not None:
            request.check_aircraft(self.aircraft)
            for host in self.cascade.selection.selected.values():
                _check_dialable(host.info, request.pilot)
            if self.axes and not has_position(self.state):
                raise SildError("cannot follow a route: the simulator is not sending its position and track")
        elif self.targets.navigator is None:
            return
        self.targets.set_route(request, self.state, self.axes)
        self.cascade.restart_heading_law()

    def _use_schedule(self, request: requests.UseSchedule) -> None:
        self.scheduler.set_schedule(request.schedule)
        self.learned_econ_kt = None
        self._update_gains()
        self._update_limits()

    def _use_controller(self, request: requests.UseController) -> None:
        info, selection, navigator = request.controller, self.cascade.selection, self.targets.navigator
        _check_dialable(info, navigator.kind if navigator else "direct")
        host = selection.build_host(info, request.values)
        if info.law_axis == "speed":
            selection.reset_fallback_gains()
        current = selection.hosts_by_slot.get(info.slot)
        if not (current and current.info.name == info.name):
            self.scheduler.clear_overrides(info.slot)
        self.scheduler.override_values(host, request.values)
        self.cascade.replace_controller(host, displaces=not request.is_reload)
        self.supervisor.forget_exceedances()
        self._update_gains()
