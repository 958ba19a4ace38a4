"""From a wiring to the sequence of steps that a tick runs."""

from dataclasses import dataclass
from functools import partial

from sild.control.host import ControllerHost
from sild.control.limiter import SignalLimiter, Step, limit_surfaces
from sild.control.setup import SetupRunner
from sild.control.shapers import SignalShapers
from sild.control.signals import SIGNAL_AXES, TARGET_SIGNALS, Signals, measure_signal
from sild.control.wiring import Wiring
from sild.flight.state import State
from sild.navigation.virtual_pilot import VirtualPilot

SURFACES = ("elevator", "aileron", "rudder")

type Stage = tuple[ControllerHost | None, Step]  # a controller's step, or a step that shapes its output


class StageBuilder:
    """Each controller is followed by the shapers and the limit of each signal that it owns."""

    def __init__(self, limiter: SignalLimiter, shapers: SignalShapers, setups: SetupRunner) -> None:
        self._limiter, self._shapers, self._setups = limiter, shapers, setups

    def build_stages(self, wiring: Wiring, pilot: VirtualPilot | None, uses_heading_bug: bool) -> list[Stage]:
        """With `uses_heading_bug`, the simulator's autopilot steers."""
        hosts, owners = wiring
        stages: list[Stage] = []
        if not all(host.info.is_shipped for host in hosts):
            idle_signals = [signal for signal in SIGNAL_AXES if signal not in (*owners, *TARGET_SIGNALS)]
            stages.append((None, partial(_track_signals, idle_signals)))
        for signal in TARGET_SIGNALS:
            if signal in self._shapers.exciters and signal not in owners:
                stages += [(None, step) for step in self._list_signal_steps(signal)]
        for host in hosts:
            host.driven_outputs = tuple(name for name in host.info.outputs if owners.get(name) is host)
            step = host.get_trusted_step() if host.info.is_shipped else partial(self._setups.step_host, host)
            if pilot and "heading_deg" in host.driven_outputs:
                step = _DialedStep(pilot, host, step)
            stages.append((host, step))
            for signal in host.driven_outputs:
                if signal == "bank_deg" and uses_heading_bug:
                    stages.append((host, _follow_present_bank))
                stages += [(host, step) for step in self._list_signal_steps(signal)]
        return [*stages, (None, limit_surfaces)]

    def _list_signal_steps(self, signal: str) -> list[Step]:
        limit = self._limiter.get_step(signal)
        return self._shapers.list_steps(signal) + ([limit] if limit else [])


@dataclass(frozen=True)
class _DialedStep:
    """The heading law runs only when the virtual pilot consults it, and the dialed heading is flown."""

    pilot: VirtualPilot
    host: ControllerHost
    law_step: Step

    def __call__(self, state: State, signals: Signals, dt_s: float) -> None:
        pilot, host = self.pilot, self.host
        if pilot.consult_interval_s:
            self.law_step(state, signals, pilot.consult_interval_s)
            pilot.accept_advice(signals.heading_deg)
        elif host.info.is_isolated and host.instance is not None:
            host.poll_outputs(dt_s)  # its advice arrives while the pilot reaches for the dial
            pilot.accept_advice(host.outputs.get("heading_deg", pilot.heading_deg))
        signals.heading_deg = pilot.heading_deg


def _track_signals(names: list[str], state: State, signals: Signals, dt_s: float) -> None:
    """A signal with no owner follows the aircraft, so that a user's controller never reads a stale value."""
    for name in names:
        setattr(signals, name, measure_signal(name, state))


def _follow_present_bank(state: State, signals: Signals, dt_s: float) -> None:
    """While the simulator's autopilot steers, the roll loop idles, ready to take over."""
    signals.bank_deg = state.roll_deg
