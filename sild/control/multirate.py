"""Running the shipped outer loops more slowly than the inner loops, which move the surfaces."""

from math import nan

from sild.control.limiter import SignalLimiter, Step
from sild.control.signals import Signals
from sild.control.stages import SURFACES, Stage
from sild.flight.state import Commands, State, new_tuple
from sild.flight.units import clamp

_MAX_PITCH_RATE_DPS = 3.0  # a jump of the setpoint is not extrapolated
_TIME_TOLERANCE_S = 1e-9


class MultirateSteps:
    """Between outer steps, the throttle and the bank are interpolated toward their new values.

    The pitch setpoint is extrapolated: delaying it would cost the elevator loop a tenth of its delay margin.
    """

    def __init__(
        self, stages: list[Stage], limiter: SignalLimiter, signals: Signals, speedbrake: float
    ) -> None:
        self._limiter, self._signals = limiter, signals
        self._outer_steps: list[Step] = []
        self._inner_steps: list[Step] = []
        for host, step in stages:
            is_inner = host is None or not set(SURFACES).isdisjoint(host.info.outputs)
            (self._inner_steps if is_inner else self._outer_steps).append(step)
        self.hold_outputs(speedbrake)

    def hold_outputs(self, speedbrake: float) -> None:
        """Continue from a tick on which every loop ran with the tick's time step."""
        signals = self._signals
        self._throttle, self._bank_deg, self._remaining_s = signals.throttle, signals.bank_deg, 0.0
        self._pitch_deg, self._pitch_rate_dps = signals.pitch_deg, 0.0
        self.speedbrake = speedbrake

    def step_outer_loops(self, state: State, outer_dt_s: float, dt_s: float) -> None:
        """`outer_dt_s` is the time since their last step. `step_inner_loops` completes the tick of `dt_s`."""
        signals = self._signals
        throttle, bank_deg = signals.throttle, signals.bank_deg
        signals.pitch_deg = last_pitch_deg = self._pitch_deg
        self._limiter.accept_outputs(signals)
        for step in self._outer_steps:
            step(state, signals, outer_dt_s)
        self._throttle, self._bank_deg, self._remaining_s = signals.throttle, signals.bank_deg, outer_dt_s
        signals.throttle, signals.bank_deg = throttle, bank_deg
        self._pitch_deg = signals.pitch_deg
        rate_dps = (signals.pitch_deg - last_pitch_deg) / outer_dt_s
        self._pitch_rate_dps = clamp(rate_dps, -_MAX_PITCH_RATE_DPS, _MAX_PITCH_RATE_DPS)
        signals.pitch_deg -= self._pitch_rate_dps * dt_s  # its value at the start of the tick

    def step_inner_loops(self, state: State, dt_s: float) -> Commands:
        """Run one tick on the outer loops' last outputs."""
        signals, remaining_s = self._signals, self._remaining_s
        signals.pitch_deg += self._pitch_rate_dps * dt_s
        if remaining_s > dt_s + _TIME_TOLERANCE_S:
            weight, self._remaining_s = dt_s / remaining_s, remaining_s - dt_s
            signals.throttle += (self._throttle - signals.throttle) * weight
            signals.bank_deg += (self._bank_deg - signals.bank_deg) * weight
        else:
            signals.throttle, signals.bank_deg = self._throttle, self._bank_deg
        for step in self._inner_steps:
            step(state, signals, dt_s)
        return new_tuple(
            Commands,
            (signals.throttle, signals.elevator, signals.aileron, signals.rudder, nan, self.speedbrake),
        )
