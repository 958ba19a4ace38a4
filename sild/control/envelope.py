"""The flight envelope: ranges that limit every setpoint and command, and the check for leaving them."""

from math import copysign, isnan
from typing import NamedTuple

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_measured_pressure_ratio
from sild.flight.axes import Axes
from sild.flight.kinematics import get_alpha_deg, get_height_ft, get_load_factor_g
from sild.flight.state import State
from sild.flight.units import clamp

SPEED_MARGIN_KT = 3.0  # targets stay this far inside the speed limits
MIN_ALTITUDE_FT = 500.0

_THROTTLE_BAND_KT = 4.0  # past the margin, the throttle is forced through its whole range over this band
_SPEED_ERROR_BAND_KT = 6.0  # this speed error reduces a climb or descent to the minimum rate
_DESCENT_DEADBAND_KT = 3.0  # the speed law needs this much error to bring the throttle back
_FULL_RATE_MARGIN_KT = 2.0  # less than SPEED_MARGIN_KT, so that a limited speed does not slow a descent
_MIN_CLIMB_FPM = 200.0
_ENERGY_FPM_PER_KT = 150.0
_REVERSAL_FPM_PER_KT = 150.0
_MIN_BANK_LIMIT_DEG = 12.0
_BANK_LIMIT_FRACTION = 0.96  # the rest is for the roll loop's overshoot
_SPEEDBRAKE_MIN_SPEED_FACTOR = 0.07  # spoilers cost lift
_SPEED_TOLERANCE_KT = 2.0
_TOLERANCE_PER_GUST_RMS, _MAX_GUST_TOLERANCE_KT = 2.5, 10.0  # a gust past a speed limit is no upset
_BANK_TOLERANCE_DEG = 10.0
_MIN_SINK_FPM = 200.0
_SINK_LOOKAHEAD_MIN = 0.2
_MIN_PREDICTED_HEIGHT_FT = 300.0  # above sea level: sild knows no terrain


class Exceedance(NamedTuple):
    """A quantity outside the envelope."""

    quantity: str
    value: float
    limit: float


class Envelope:
    """Converts the profile's limits to ranges for the present flight condition."""

    def __init__(self, aircraft: Aircraft) -> None:
        self.limits = aircraft.limits
        self.hold_climb_fpm = aircraft.limits.max_hold_climb_fpm
        self._default_weight_lb = aircraft.cruise.weight_lb
        self.min_ias_kt, self.max_ias_kt = 0.0, aircraft.limits.vmo_kt
        self.min_climb_fpm = self.max_climb_fpm = self.max_bank_deg = 0.0

    def get_speed_range_kt(self, state: State) -> tuple[float, float]:
        """Return the minimum and maximum indicated airspeed at `state`."""
        limits = self.limits
        max_ias_kt = limits.max_ias_kt(compute_measured_pressure_ratio(state.ias_kt, state.mach))
        min_ias_kt = limits.min_ias_kt(state.weight_lb if state.weight_lb > 0 else self._default_weight_lb)
        if state.speedbrake > 0.0:
            min_ias_kt *= 1.0 + _SPEEDBRAKE_MIN_SPEED_FACTOR * state.speedbrake
        return min(min_ias_kt, max_ias_kt - 2 * SPEED_MARGIN_KT), max_ias_kt

    def update_ranges(self, state: State, filtered_ias_kt: float, speed_error_kt: float) -> None:
        """`speed_error_kt` is the speed setpoint minus `filtered_ias_kt`."""
        self.min_ias_kt, self.max_ias_kt = self.get_speed_range_kt(state)
        low_margin_kt = filtered_ias_kt - self.min_ias_kt
        self.max_climb_fpm = self._get_max_rate_fpm(speed_error_kt, low_margin_kt)
        self.min_climb_fpm = -self._get_max_rate_fpm(
            -speed_error_kt - _DESCENT_DEADBAND_KT, self.max_ias_kt - filtered_ias_kt
        )
        # A turn raises both the stall speed and the drag.
        authority = clamp(
            min(low_margin_kt / 15.0, 3.0 - speed_error_kt / _SPEED_ERROR_BAND_KT * 2.0), 0.0, 1.0
        )
        full_deg = _BANK_LIMIT_FRACTION * self.limits.max_bank_deg
        reduced_deg = min(_MIN_BANK_LIMIT_DEG, full_deg)
        self.max_bank_deg = reduced_deg + authority * (full_deg - reduced_deg)

    def allow_full_climb_rate(self, filtered_ias_kt: float) -> None:
        """In a thrust mode or on a descent path, only the speed limits restrict the rate."""
        full_fpm, fpm_per_kt = self.limits.max_climb_fpm, self.hold_climb_fpm / _FULL_RATE_MARGIN_KT
        if (low_margin_kt := filtered_ias_kt - self.min_ias_kt) > 0.0:
            self.max_climb_fpm = min(full_fpm, low_margin_kt * fpm_per_kt)
        if (high_margin_kt := self.max_ias_kt - filtered_ias_kt) > 0.0:
            self.min_climb_fpm = -min(full_fpm, high_margin_kt * fpm_per_kt)

    def get_max_speedbrake(self, state: State, speed_kt: float) -> float:
        """Return the most speedbrake that allows a target of `speed_kt`; 0 if its position is unknown."""
        if isnan(state.speedbrake):
            return 0.0
        clean_kt = self.min_ias_kt / (1.0 + _SPEEDBRAKE_MIN_SPEED_FACTOR * state.speedbrake)
        return clamp(
            ((speed_kt - 2 * SPEED_MARGIN_KT) / clean_kt - 1.0) / _SPEEDBRAKE_MIN_SPEED_FACTOR, 0.0, 1.0
        )

    def limit_climb_to_energy(self, energy_rate_fpm: float, filtered_ias_kt: float) -> None:
        """Near a speed limit, with thrust released, allow only the vertical speed that holds the speed."""
        low_margin_kt = filtered_ias_kt - self.min_ias_kt - 2 * SPEED_MARGIN_KT
        high_margin_kt = self.max_ias_kt - 2 * SPEED_MARGIN_KT - filtered_ias_kt
        highest_fpm = energy_rate_fpm + low_margin_kt * _ENERGY_FPM_PER_KT
        lowest_fpm = energy_rate_fpm - high_margin_kt * _ENERGY_FPM_PER_KT
        self.max_climb_fpm = clamp(self.max_climb_fpm, lowest_fpm, highest_fpm)
        self.min_climb_fpm = clamp(self.min_climb_fpm, lowest_fpm, highest_fpm)

    def _get_max_rate_fpm(self, error_kt: float, margin_kt: float) -> float:
        """Speed has priority over altitude: first the rate shrinks, and past the speed limit it reverses."""
        full_fpm = self.hold_climb_fpm
        if margin_kt < 0.0:
            return max(margin_kt * _REVERSAL_FPM_PER_KT, -full_fpm)
        reduced_fpm = clamp(full_fpm * (1.0 - error_kt / _SPEED_ERROR_BAND_KT), _MIN_CLIMB_FPM, full_fpm)
        return min(reduced_fpm, full_fpm * margin_kt / _FULL_RATE_MARGIN_KT)

    def limit_speed_kt(self, speed_kt: float) -> float:
        """Return the nearest speed that may be a target."""
        return clamp(speed_kt, self.min_ias_kt + SPEED_MARGIN_KT, self.max_ias_kt - SPEED_MARGIN_KT)

    def get_throttle_range(self, ias_kt: float) -> tuple[float, float]:
        """Return the minimum and maximum throttle, which close in near a speed limit."""
        underspeed_kt = self.min_ias_kt + SPEED_MARGIN_KT - ias_kt
        overspeed_kt = ias_kt - self.max_ias_kt + SPEED_MARGIN_KT
        return (
            0.0 if underspeed_kt < 0.0 else min(underspeed_kt / _THROTTLE_BAND_KT, 1.0),
            1.0 if overspeed_kt < 0.0 else max(1.0 - overspeed_kt / _THROTTLE_BAND_KT, 0.0),
        )

    def find_exceedance(
        self, state: State, filtered_ias_kt: float, gust_rms_kt: float, axes: Axes
    ) -> Exceedance | None:
        """Return a limit that `state` is outside, of those that the engaged `axes` are responsible for."""
        if "pitch" in axes and (exceedance := self._find_pitch_exceedance(state)):
            return exceedance
        tolerance_kt = _SPEED_TOLERANCE_KT + min(
            _TOLERANCE_PER_GUST_RMS * gust_rms_kt, _MAX_GUST_TOLERANCE_KT
        )
        is_speed_safe = self.min_ias_kt - tolerance_kt <= filtered_ias_kt <= self.max_ias_kt + tolerance_kt
        if not is_speed_safe and ("pitch" in axes or "thrust" in axes):
            return Exceedance(
                "ias_kt", filtered_ias_kt, clamp(filtered_ias_kt, self.min_ias_kt, self.max_ias_kt)
            )
        max_bank_deg = self.limits.max_bank_deg
        if abs(state.roll_deg) > max_bank_deg + _BANK_TOLERANCE_DEG and "roll" in axes:
            return Exceedance("roll_deg", state.roll_deg, copysign(max_bank_deg, state.roll_deg))
        return None

    def _find_pitch_exceedance(self, state: State) -> Exceedance | None:
        limits = self.limits
        for quantity, value, low, high in (
            ("alpha_deg", get_alpha_deg(state), -limits.max_alpha_deg, limits.max_alpha_deg),
            ("load_factor_g", get_load_factor_g(state), limits.min_load_factor_g, limits.max_load_factor_g),
            ("pitch_deg", state.pitch_deg, limits.min_pitch_deg, limits.max_pitch_deg),
        ):
            if not low <= value <= high:
                return Exceedance(quantity, value, clamp(value, low, high))
        if state.vertical_speed_fpm < -_MIN_SINK_FPM:
            height_ft = get_height_ft(state)
            if height_ft + state.vertical_speed_fpm * _SINK_LOOKAHEAD_MIN < _MIN_PREDICTED_HEIGHT_FT:
                return Exceedance("true_altitude_ft", height_ft, MIN_ALTITUDE_FT)
        return None
