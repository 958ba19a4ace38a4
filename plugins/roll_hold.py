from sild import Controller, Signals, State, clamp, parameter

_MAX_TRIM = 0.15  # at the start
_LARGE_ERROR_DEG = 8.0
_STEADY_RATE_DPS = 1.0


class RollHold(Controller):
    """A PI on the bank error, damped by the roll rate."""

    name = "roll-hold"
    inputs = ("bank_deg",)
    outputs = ("aileron",)
    uses_profile = True
    aileron_per_deg: float = parameter(0.03, 0.0, 10.0, "proportional gain")
    aileron_per_deg_s: float = parameter(0.003, 0.0, 10.0, "integral gain")
    aileron_per_dps: float = parameter(0.015, 0.0, 10.0, "roll-rate gain")

    def reset(self, state: State, signals: Signals) -> None:
        # An aileron that is rolling the aircraft is no trim. The cascade fades out the difference.
        aileron, self.trim = signals.aileron, 0.0
        self.step(state, signals, 0.0)  # with no trim, it outputs the feedback
        self.trim = clamp(aileron - signals.aileron, -_MAX_TRIM, _MAX_TRIM)

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        error_deg, rate_dps = signals.bank_deg - state.roll_deg, state.roll_rate_dps
        feedback = self.aileron_per_deg * error_deg - self.aileron_per_dps * rate_dps
        signals.aileron = aileron = self.trim + signals.gain_scale * feedback
        if abs(aileron) < 1.0 or aileron * error_deg < 0.0:
            # Integrating the whole lag of a roll-in would overshoot the bank limit.
            size_deg = abs(error_deg)
            if size_deg > 1.0 and not (size_deg > _LARGE_ERROR_DEG and abs(rate_dps) < _STEADY_RATE_DPS):
                error_deg /= size_deg
            self.trim += signals.gain_scale * self.aileron_per_deg_s * error_deg * dt_s
