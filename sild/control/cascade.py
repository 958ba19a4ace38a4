"""Runs the controllers in dependency order, with one owner and one limit for each signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

from sild.control.controller_info import ControllerInfo
from sild.control.envelope import Envelope
from sild.control.excitation import Excitation, SignalExciter
from sild.control.host import ControllerHost, is_user_interrupt
from sild.control.host_factory import create_host
from sild.control.limiter import SignalLimiter
from sild.control.multirate import MultirateSteps
from sild.control.recovery import PitchRecovery, RollRecovery
from sild.control.selection import ControllerSelection
from sild.control.setup import SetupDeferred, SetupRunner
from sild.control.shapers import Crossfade, GainReduction, SignalShapers
from sild.control.signals import SIGNAL_AXES, TARGET_SIGNALS, Signals, measure_signal
from sild.control.stages import SURFACES, Stage, StageBuilder
from sild.control.wiring import Wiring, wire_controllers
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import ALL_AXES, COMMAND_AXES, NO_AXES, Axes
from sild.flight.state import Commands, State, new_tuple
from sild.flight.units import clamp
from sild.navigation.guidance import Guidance
from sild.navigation.virtual_pilot import VirtualPilot

_RECOVERY_CONTROLLERS = [
    ControllerInfo.from_class(cls, is_shipped=True) for cls in (PitchRecovery, RollRecovery)
]


@dataclass(slots=True)
class Setpoints:
    """The targets of one tick. On an axis that is not engaged, they follow the aircraft."""

    speed_kt: float = nan
    altitude_ft: float = nan
    heading_deg: float = nan
    route: Guidance | None = None
    pilot: VirtualPilot | None = None  # it dials the heading, and consults the heading law now and then


class Interruption(NamedTuple):
    """A controller left the cascade during a step: with `error` for good, without it until it is set up."""

    info: ControllerInfo
    error: BaseException | None


class Cascade:
    """Deterministic, and free of clocks, files and sockets, so it can be copied and pickled in flight."""

    def __init__(self, aircraft: Aircraft, envelope: Envelope) -> None:
        self.selection = ControllerSelection(aircraft.loops)
        self.signals = Signals()
        self.limiter = SignalLimiter(aircraft, envelope)
        self.wiring = Wiring([], {})
        self.last_state = State()  # a signal that gains an owner starts from it
        self.interruptions: list[Interruption] = []  # the caller reports and clears them
        self.setups = SetupRunner()
        self.shapers = SignalShapers()
        # Set while the outer loops may skip ticks. A user's controller always gets new inputs on each one.
        self.multirate: MultirateSteps | None = None
        self._builder = StageBuilder(self.limiter, self.shapers, self.setups)
        self._recovery_hosts = [create_host(info, aircraft.loops) for info in _RECOVERY_CONTROLLERS]
        self._axes = self._recovery_axes = NO_AXES
        self._pilot: VirtualPilot | None = None
        self._takeover_values: dict[str, float] = {}  # each signal's, when its present owner took over
        self._holds_speedbrake = False  # once commanded, it is retracted rather than left to the pilot
        self._is_switching = False  # a controller has not started yet, or a crossfade is running
        self._build_stages()

    def set_axes(self, axes: Axes) -> None:
        """Engage exactly `axes`. Each new one starts from the present control positions."""
        self._axes = axes
        self._recovery_axes &= axes
        self._holds_speedbrake &= "thrust" in axes
        self.restore_gains(ALL_AXES - axes)
        self.shapers.remove_exciters(ALL_AXES - axes)
        self._rebuild_wiring()

    def set_recovery_axes(self, axes: Axes) -> None:
        """On `axes`, the recovery and the shipped controllers replace the user's."""
        previous_owners, takeover_values = self.wiring.owners, dict(self._takeover_values)
        self._recovery_axes = axes
        self.shapers.remove_exciters(axes)
        self._rebuild_wiring()
        # Where a suspended controller left a surface is no trim to recover from.
        for signal in SURFACES:
            owner = previous_owners.get(signal)
            if owner and not owner.info.is_shipped and owner not in self.wiring.hosts and axes:
                setattr(self.signals, signal, takeover_values[signal])
                self.shapers.crossfades.pop(signal, None)
        self._build_stages()

    def reduce_gain(self, signal: str, mean: float) -> None:
        """Lower the gain at `signal`, about `mean`, until its axis is released or its controllers change."""
        self.shapers.gain_reductions[signal] = GainReduction(signal, mean)
        self._rebuild_wiring()

    def restore_gains(self, axes: Axes) -> None:
        """Undo `reduce_gain` on `axes`."""
        if axes & self.shapers.reduced_axes:
            self.shapers.remove_gain_reductions(axes)
            self._build_stages()

    def add_excitation(self, excitation: Excitation) -> None:
        """It runs until its end, or until its axis is released or recovered. Raises InputError."""
        signal, axis = excitation.signal, SIGNAL_AXES[excitation.signal]
        if axis not in self._axes:
            raise InputError(f"{signal} cannot be excited or set while the {axis} axis is released")
        if signal not in (*self.wiring.owners, *TARGET_SIGNALS, "speedbrake") and not self._recovery_axes:
            raise InputError(f"no active controller reads {signal}; use {', '.join(self.wiring.owners)}")
        if axis in self._recovery_axes:
            return
        if excitation.waveform == "constant" and signal not in COMMAND_AXES:
            self.clear_constants(frozenset({axis}))
        self.shapers.exciters.setdefault(signal, SignalExciter(signal)).add_excitation(excitation)
        self._holds_speedbrake |= signal == "speedbrake"
        self._build_stages()

    def clear_constants(self, axes: Axes) -> None:
        """Return the signals on `axes` to their owners, which restart because their integrators wound up."""
        for signal, exciter in self.shapers.exciters.items():
            if SIGNAL_AXES[signal] in axes and signal != "speedbrake" and exciter.constant is not None:
                exciter.clear_constant()
                for host in self.wiring.hosts:
                    if SIGNAL_AXES[signal] in host.info.required_axes:
                        host.restart()
                self._rebuild_wiring()

    def _begin_excited_tick(self, dt_s: float) -> None:
        for signal, exciter in list(self.shapers.exciters.items()):
            exciter.begin_tick(self.signals, dt_s)
            if exciter.is_idle:
                del self.shapers.exciters[signal]
                self._build_stages()

    def replace_controller(self, host: ControllerHost, displaces: bool = True) -> None:
        """Give `host` its outputs from the next step on."""
        self.setups.cancel_setup(host.info.slot)
        self.restore_gains(host.info.required_axes)
        self.selection.select_host(host, displaces)
        self._rebuild_wiring()

    def remove_controller(self, slot: str) -> None:
        """Return the signals of a selected controller to the shipped ones."""
        self.setups.cancel_setup(slot)
        if host := self.selection.selected.pop(slot, None):
            self.restore_gains(host.info.required_axes)
            self._rebuild_wiring()

    def hold_speedbrake(self) -> None:
        """Command the speedbrake, for the thrust mode, until thrust is released."""
        self._holds_speedbrake = True

    def restart_heading_law(self) -> None:
        """Make the heading law, or the controller in its place, forget the last route."""
        for host in self.selection.list_hosts():
            if host.info.law_axis == "heading" or "heading_deg" in host.info.outputs:
                self.setups.cancel_setup(host.info.slot)
                host.restart()
        self._rebuild_wiring()

    def complete_setup(self, slot: str) -> None:
        """Put a controller whose set-up was deferred in the cascade. Raises whatever its set-up raised."""
        if setup := self.setups.pending.pop(slot, None):
            setup.complete()
            self._rebuild_wiring()

    def stop_processes(self) -> None:
        """End the processes of isolated controllers. Another step would start them again."""
        for host in self.selection.selected.values():
            if host.info.is_isolated:
                self.setups.cancel_setup(host.info.slot)
                host.restart()

    def _list_candidates(self) -> list[ControllerHost]:
        candidates = []
        for host in self.selection.list_hosts():
            info = host.info
            is_selected = host is self.selection.selected.get(info.slot)
            # The limits on a law's output already contain it.
            is_suspended = (
                is_selected and not info.law_axis and bool(info.required_axes & self._recovery_axes)
            )
            if is_selected and (is_suspended or not info.required_axes <= self._axes):
                self.setups.cancel_setup(info.slot)
            elif not (is_selected and info.slot in self.setups.pending):
                candidates.append(host)
        return candidates + [
            host for host in self._recovery_hosts if host.info.required_axes <= self._recovery_axes
        ]

    def _rebuild_wiring(self) -> None:
        old, signals = self.wiring, self.signals
        self.wiring = new = wire_controllers(self._list_candidates(), self._axes)
        for host in old.hosts:
            if host not in new.hosts:
                host.restart()
        for signal in SIGNAL_AXES:
            old_owner, owner = old.owners.get(signal), new.owners.get(signal)
            if old_owner is None and signal not in TARGET_SIGNALS:
                setattr(signals, signal, measure_signal(signal, self.last_state))
            if owner is not old_owner:
                self.shapers.crossfades.pop(signal, None)
                self._takeover_values[signal] = getattr(signals, signal)
                # A shipped controller that starts an idle pitch setpoint starts it at the present pitch.
                is_continuous = signal == "pitch_deg" and not old_owner and owner and owner.info.is_shipped
                if owner and signal in Crossfade.SIGNALS and not is_continuous:
                    self.shapers.crossfades[signal] = Crossfade(signal, getattr(signals, signal))
        self._holds_speedbrake |= "speedbrake" in new.owners
        if "vertical_speed_fpm" not in new.owners or "throttle" not in new.owners:
            self.limiter.speed_on_pitch.reset()
        self.limiter.is_recovering = bool(self._recovery_axes)
        self.limiter.reset_rate_limits(signals)
        self._is_switching = True
        self._build_stages()

    def _build_stages(self) -> None:
        hosts = self.wiring.hosts
        self._stages = self._builder.build_stages(self.wiring, self._pilot, self._uses_heading_bug())
        is_steady = self.shapers.is_empty and not (self._is_switching or self._pilot or self._recovery_axes)
        if self.multirate:
            self.limiter.accept_outputs(self.signals)
        self.multirate = None
        if hosts and is_steady and all(host.info.is_shipped for host in hosts):
            self.multirate = MultirateSteps(self._stages, self.limiter, self.signals, self._get_speedbrake())

    def _uses_heading_bug(self) -> bool:
        return self._pilot is not None and self._pilot.uses_simulator_autopilot and not self._recovery_axes

    def step(self, state: State, setpoints: Setpoints, dt_s: float, outer_dt_s: float = 0.0) -> Commands:
        """Run every loop. A controller that fails is replaced within the tick, and added to `interruptions`.

        `outer_dt_s` is the time since the last call, if `multirate` has run ticks since then.
        """
        signals, pilot = self.signals, setpoints.pilot
        if pilot is not self._pilot:
            self._pilot = pilot
            self._rebuild_wiring()
        if self.shapers.exciters:
            self._begin_excited_tick(dt_s)
        signals.speed_kt = setpoints.speed_kt
        signals.altitude_ft = setpoints.altitude_ft
        signals.heading_deg = setpoints.heading_deg
        signals.route = setpoints.route
        self.limiter.update_context(state, signals)
        if outer_dt_s and (multirate := self.multirate):
            multirate.step_outer_loops(state, outer_dt_s, dt_s)
            multirate.speedbrake = self._get_speedbrake()
            self.last_state = state
            return multirate.step_inner_loops(state, dt_s)
        if self.multirate:
            self.limiter.accept_outputs(signals)
        self._run_stages(self._stages, state, dt_s)
        self.last_state = state
        if self._is_switching and all(fade.is_finished for fade in self.shapers.crossfades.values()):
            self._is_switching, self.shapers.crossfades = False, {}
            self._build_stages()
        heading_bug_deg = pilot.heading_deg if pilot is not None and self._uses_heading_bug() else nan
        speedbrake = self._get_speedbrake()
        if self.multirate:
            self.multirate.hold_outputs(speedbrake)
        controls = signals.throttle, signals.elevator, signals.aileron, signals.rudder
        return new_tuple(Commands, (*controls, heading_bug_deg, speedbrake))

    def _get_speedbrake(self) -> float:
        if not self._holds_speedbrake:
            return nan
        if "speedbrake" in self.wiring.owners:
            return self.signals.speedbrake
        if exciter := self.shapers.exciters.get("speedbrake"):
            return clamp(exciter.compute_signal(0.0), 0.0, 1.0)
        return self.limiter.thrust_mode.speedbrake

    def _run_stages(
        self, stages: list[Stage], state: State, dt_s: float, completed: Sequence[ControllerHost] = ()
    ) -> None:
        signals = self.signals
        try:
            for host, step in stages:  # noqa: B007
                step(state, signals, dt_s)
            return
        except BaseException as error:
            if (
                not host
                or host is not self.selection.selected.get(host.info.slot)
                or is_user_interrupt(error)
            ):
                raise
            hosts = [earlier for earlier, _ in stages if earlier]
            completed = [*completed, *hosts[: hosts.index(host)]]
            self._interrupt_controller(host, error)
        self._run_stages(
            [stage for stage in self._stages if stage[0] not in completed], state, dt_s, completed
        )

    def _interrupt_controller(self, host: ControllerHost, error: BaseException) -> None:
        """The result equals making the change before the step, which is what replay does."""
        if isinstance(error, SetupDeferred):
            self.interruptions.append(Interruption(host.info, None))
            self._rebuild_wiring()
        else:
            self.interruptions.append(Interruption(host.info, error))
            self.remove_controller(host.info.slot)
