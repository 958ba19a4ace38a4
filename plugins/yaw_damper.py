from sild import Controller, Signals, State, parameter

_TRIM_WASHOUT_S = 5.0


class YawDamper(Controller):
    """Damps the yaw rate in excess of a coordinated turn's."""

    name = "yaw-damper"
    outputs = ("rudder",)
    uses_profile = True
    rudder_per_dps: float = parameter(0.05, 0.0, 10.0, "yaw-rate gain")

    def reset(self, state: State, signals: Signals) -> None:
        rudder, self.trim = signals.rudder, 0.0
        self.step(state, signals, 0.0)  # with no trim, it outputs the feedback
        self.trim = rudder - signals.rudder

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        excess_dps = state.yaw_rate_dps - signals.turn_yaw_rate_dps
        signals.rudder = self.trim - signals.gain_scale * self.rudder_per_dps * excess_dps
        self.trim *= _TRIM_WASHOUT_S / (_TRIM_WASHOUT_S + dt_s)
