"""Upset recovery: the controllers that replace the outer loops while the aircraft is outside the envelope."""

from math import cos, radians

from sild.control.controller import Controller
from sild.control.envelope import MIN_ALTITUDE_FT, SPEED_MARGIN_KT
from sild.control.signals import Signals
from sild.flight.kinematics import get_height_ft, get_path_angle_deg
from sild.flight.state import State
from sild.flight.units import clamp

_PATH_DEG_PER_KT = 0.25
_PATH_DPS_PER_KT = 0.015
_MAX_INTEGRAL_DEG = 3.0
_MAX_DESCENT_DEG, _MAX_CLIMB_DEG = 8.0, 6.0
_MIN_PATH_DEG_PER_FT = 0.005
_PITCH_DEG_PER_PATH_DEG = 0.8
_MAX_PITCH_ERROR_DEG = 10.0


class PitchRecovery(Controller):
    """Returns to level flight, or to the climb or descent that brings the speed back inside its limits."""

    name = "pitch-recovery"
    outputs = ("pitch_deg",)

    def reset(self, state: State, signals: Signals) -> None:
        self._integral_deg = 0.0  # the path that a fixed throttle needs

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        margin_kt = 2 * SPEED_MARGIN_KT
        safe_ias_kt = clamp(state.ias_kt, signals.min_speed_kt + margin_kt, signals.max_speed_kt - margin_kt)
        error_kt = state.ias_kt - safe_ias_kt
        integral_deg = self._integral_deg + _PATH_DPS_PER_KT * clamp(error_kt, -10.0, 10.0) * dt_s
        self._integral_deg = clamp(integral_deg, -_MAX_INTEGRAL_DEG, _MAX_INTEGRAL_DEG) if error_kt else 0.0
        path_deg = clamp(_PATH_DEG_PER_KT * error_kt + self._integral_deg, -_MAX_DESCENT_DEG, _MAX_CLIMB_DEG)
        path_deg = max(path_deg, _MIN_PATH_DEG_PER_FT * (MIN_ALTITUDE_FT - get_height_ft(state)))
        error_deg = _PITCH_DEG_PER_PATH_DEG * (path_deg - get_path_angle_deg(state))
        # Pulling in a steep bank tightens a spiral, so the wings are levelled first.
        max_pull_deg = _MAX_PITCH_ERROR_DEG * max(cos(radians(state.roll_deg)), 0.0) ** 2
        signals.pitch_deg = state.pitch_deg + clamp(error_deg, -_MAX_PITCH_ERROR_DEG, max_pull_deg)


class RollRecovery(Controller):
    """Levels the wings."""

    name = "roll-recovery"
    outputs = ("bank_deg",)

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        signals.bank_deg = 0.0
