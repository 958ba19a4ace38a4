"""The limit on each signal, applied right after its owner's step."""

from collections.abc import Callable
from math import cos, radians, sin

from sild.control.envelope import MIN_ALTITUDE_FT, Envelope
from sild.control.signals import Signals
from sild.control.speed_on_pitch import MIN_DEMAND_FPM, SpeedOnPitch
from sild.control.thrust_mode import ThrustMode
from sild.flight.aircraft import Aircraft
from sild.flight.kinematics import TURN_RATE_DPS_KT, get_alpha_deg, get_load_factor_g
from sild.flight.state import State
from sild.flight.units import clamp

type Step = Callable[[State, Signals, float], None]

_THROTTLE_RATE_PER_S = 0.25
_CLIMB_RATE_FPM_PER_S = 150.0  # 0.08 g
_RECOVERY_ROLL_RATE_DPS = 15.0
_PITCH_MARGIN_DEG = 2.0  # setpoints stay this far inside the pitch and angle-of-attack limits
_LOAD_FACTOR_MARGIN_G = 0.3
_PITCH_DEG_PER_G = 8.0
_DESCENT_THROTTLE_RATE_PER_S = 0.005


class SignalLimiter:
    """Range and rate limits. Each `limit_` method is a step of the cascade."""

    def __init__(self, aircraft: Aircraft, envelope: Envelope) -> None:
        self._envelope = envelope
        self.speed_on_pitch = SpeedOnPitch(aircraft.limits.max_climb_fpm)
        self.thrust_mode = ThrustMode(aircraft, self.speed_on_pitch)
        self.is_recovering = False
        self._roll_rate_dps = aircraft.loops.roll_rate_dps
        limits = aircraft.limits
        self._ceiling_ft = limits.ceiling_ft
        self._min_pitch_deg = limits.min_pitch_deg + _PITCH_MARGIN_DEG
        self._max_pitch_deg = limits.max_pitch_deg - _PITCH_MARGIN_DEG
        self._max_alpha_deg = limits.max_alpha_deg - _PITCH_MARGIN_DEG
        self._min_load_deg = _PITCH_DEG_PER_G * (limits.min_load_factor_g + _LOAD_FACTOR_MARGIN_G)
        self._max_load_deg = _PITCH_DEG_PER_G * (limits.max_load_factor_g - _LOAD_FACTOR_MARGIN_G)
        self._descent_throttle_max = 1.0
        self._throttle = self._climb_fpm = self._bank_deg = 0.0

    def get_step(self, signal: str) -> Step | None:
        """Return the method that limits `signal`. The surfaces have `limit_surfaces` instead."""
        return getattr(self, f"limit_{signal}", None)

    def update_context(self, state: State, signals: Signals) -> None:
        """Set the fields of `signals` that depend on this tick's state."""
        low, high = self._envelope.get_throttle_range(state.ias_kt)
        if self.thrust_mode.is_active:
            low = high = clamp(self.thrust_mode.throttle, low, high)
        elif self.speed_on_pitch.is_active:
            low = high = high if self.speed_on_pitch.direction > 0 else low
        elif self._descent_throttle_max < high:
            high = max(self._descent_throttle_max, low)
        signals.throttle_min, signals.throttle_max = low, high
        roll_rad = radians(clamp(state.roll_deg, -60.0, 60.0))
        signals.turn_load_factor_g = load_factor_g = 1.0 / cos(roll_rad)
        roll_sin = sin(roll_rad)
        signals.turn_yaw_rate_dps = yaw_rate_dps = TURN_RATE_DPS_KT * roll_sin / state.tas_kt
        signals.turn_pitch_rate_dps = yaw_rate_dps * roll_sin * load_factor_g

    def reset_rate_limits(self, signals: Signals) -> None:
        """Start the rate limits from the values in `signals`."""
        self._descent_throttle_max = 1.0
        self._climb_fpm = signals.vertical_speed_fpm
        self.accept_outputs(signals)

    def accept_outputs(self, signals: Signals) -> None:
        """Continue the throttle's and the bank's rate limits from values that were interpolated."""
        self._throttle, self._bank_deg = signals.throttle, signals.bank_deg

    def limit_speed_kt(self, state: State, signals: Signals, dt_s: float) -> None:
        signals.speed_kt = self._envelope.limit_speed_kt(signals.speed_kt)

    def limit_altitude_ft(self, state: State, signals: Signals, dt_s: float) -> None:
        signals.altitude_ft = clamp(signals.altitude_ft, MIN_ALTITUDE_FT, self._ceiling_ft)

    def limit_vertical_speed_fpm(self, state: State, signals: Signals, dt_s: float) -> None:
        envelope, last_fpm = self._envelope, self._climb_fpm
        climb_fpm = signals.vertical_speed_fpm
        if self.speed_on_pitch.is_armed:
            climb_fpm = self.speed_on_pitch.limit_climb_fpm(climb_fpm, last_fpm, dt_s)
        if signals.vertical_speed_fpm < -MIN_DEMAND_FPM and not self.thrust_mode.is_active:
            self._update_descent_throttle_max(state, signals, dt_s)
        else:
            self._descent_throttle_max = 1.0
        climb_fpm = clamp(climb_fpm, envelope.min_climb_fpm, envelope.max_climb_fpm)
        change_fpm = _CLIMB_RATE_FPM_PER_S * dt_s
        signals.vertical_speed_fpm = self._climb_fpm = clamp(
            climb_fpm, last_fpm - change_fpm, last_fpm + change_fpm
        )

    def _update_descent_throttle_max(self, state: State, signals: Signals, dt_s: float) -> None:
        """While speed restricts a descent, thrust comes off faster than a speed law would take it."""
        envelope, change = self._envelope, _DESCENT_THROTTLE_RATE_PER_S * dt_s
        if envelope.min_climb_fpm > max(signals.vertical_speed_fpm, -envelope.hold_climb_fpm):
            self._descent_throttle_max = min(self._descent_throttle_max, self._throttle) - change
        elif state.ias_kt < signals.speed_kt:
            self._descent_throttle_max += change * (signals.speed_kt - state.ias_kt)

    def limit_pitch_deg(self, state: State, signals: Signals, dt_s: float) -> None:
        """The angle of attack outranks the load factor, which outranks the pitch range."""
        pitch_deg, load_factor_g, alpha_deg = state.pitch_deg, get_load_factor_g(state), get_alpha_deg(state)
        setpoint_deg = clamp(signals.pitch_deg, self._min_pitch_deg, self._max_pitch_deg)
        unloaded_deg = pitch_deg - _PITCH_DEG_PER_G * load_factor_g
        setpoint_deg = clamp(
            setpoint_deg, unloaded_deg + self._min_load_deg, unloaded_deg + self._max_load_deg
        )
        stall_deg = pitch_deg + self._max_alpha_deg - alpha_deg
        signals.pitch_deg = stall_deg if setpoint_deg > stall_deg else setpoint_deg

    def limit_bank_deg(self, state: State, signals: Signals, dt_s: float) -> None:
        max_deg, last_deg = self._envelope.max_bank_deg, self._bank_deg
        change_deg = (_RECOVERY_ROLL_RATE_DPS if self.is_recovering else self._roll_rate_dps) * dt_s
        bank_deg = clamp(signals.bank_deg, -max_deg, max_deg)
        signals.bank_deg = self._bank_deg = clamp(bank_deg, last_deg - change_deg, last_deg + change_deg)

    def limit_throttle(self, state: State, signals: Signals, dt_s: float) -> None:
        throttle, last = clamp(signals.throttle, signals.throttle_min, signals.throttle_max), self._throttle
        change = _THROTTLE_RATE_PER_S * dt_s
        signals.throttle = self._throttle = clamp(throttle, last - change, last + change)

    def limit_speedbrake(self, state: State, signals: Signals, dt_s: float) -> None:
        signals.speedbrake = clamp(signals.speedbrake, 0.0, 1.0)


def limit_surfaces(state: State, signals: Signals, dt_s: float) -> None:
    """The last step of the cascade."""
    if abs(signals.elevator) + abs(signals.aileron) + abs(signals.rudder) > 1.0:
        signals.elevator = clamp(signals.elevator, -1.0, 1.0)
        signals.aileron = clamp(signals.aileron, -1.0, 1.0)
        signals.rudder = clamp(signals.rudder, -1.0, 1.0)
