from math import copysign

from sild import Controller, Signals, State, clamp, parameter

_MAX_INITIAL_FEEDBACK = 0.15
_LARGE_ERROR_DEG = 2.0
_LARGE_ERROR_FACTOR = 3.0


class PitchHold(Controller):
    """A PI on the pitch error, damped by the pitch rate in excess of a coordinated turn's."""

    name = "pitch-hold"
    inputs = ("pitch_deg",)
    outputs = ("elevator",)
    uses_profile = True
    elevator_per_deg: float = parameter(0.08, 0.0, 10.0, "proportional gain")
    elevator_per_deg_s: float = parameter(0.02, 0.0, 10.0, "integral gain")
    elevator_per_dps: float = parameter(0.06, 0.0, 10.0, "pitch-rate gain")

    def reset(self, state: State, signals: Signals) -> None:
        # In an upset the feedback is large, and a trim that cancelled it would cancel the recovery.
        elevator, self.trim = signals.elevator, 0.0
        self.step(state, signals, 0.0)  # with no trim, it outputs the feedback
        self.trim = elevator - clamp(signals.elevator, -_MAX_INITIAL_FEEDBACK, _MAX_INITIAL_FEEDBACK)

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        error_deg = signals.pitch_deg - state.pitch_deg
        excess_dps = state.pitch_rate_dps - signals.turn_pitch_rate_dps
        feedback = self.elevator_per_deg * error_deg - self.elevator_per_dps * excess_dps
        signals.elevator = elevator = self.trim + signals.gain_scale * feedback
        if abs(elevator) < 1.0 or elevator * error_deg < 0.0:
            if abs(error_deg) > _LARGE_ERROR_DEG:  # the trim is far off, as after an upset
                error_deg += _LARGE_ERROR_FACTOR * (error_deg - copysign(_LARGE_ERROR_DEG, error_deg))
            self.trim += signals.gain_scale * self.elevator_per_deg_s * error_deg * dt_s
