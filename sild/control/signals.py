"""The signals that connect the controllers of the cascade."""

from dataclasses import dataclass, fields
from math import isfinite, nan
from operator import attrgetter

from sild.flight.axes import COMMAND_AXES, Axis
from sild.flight.state import State
from sild.flight.units import clamp
from sild.navigation.guidance import Guidance

# These start each tick at the user's targets. A controller that outputs one replaces the target.
TARGET_SIGNALS = ("speed_kt", "altitude_ft", "heading_deg")

SIGNAL_AXES: dict[str, Axis] = {
    "speed_kt": "thrust",
    "altitude_ft": "pitch",
    "heading_deg": "roll",
    "vertical_speed_fpm": "pitch",
    "pitch_deg": "pitch",
    "bank_deg": "roll",
    **COMMAND_AXES,
}
_STATE_FIELDS = {"bank_deg": "roll_deg", "speed_kt": "ias_kt"}  # the others have their signal's name


@dataclass(slots=True)
class Signals:
    """A controller reads its `inputs` here and assigns its `outputs`, which hold their last values."""

    speed_kt: float = nan  # indicated; it ramps to a new target
    altitude_ft: float = nan  # pressure altitude, like State.altitude_ft
    heading_deg: float = nan  # true
    vertical_speed_fpm: float = nan
    pitch_deg: float = nan
    bank_deg: float = nan
    throttle: float = 0.0  # 0 to 1
    elevator: float = 0.0  # -1 to 1; positive is nose up
    aileron: float = 0.0  # -1 to 1; positive rolls right
    rudder: float = 0.0  # -1 to 1; positive yaws right
    speedbrake: float = 0.0  # 0 to 1

    # Read-only context.
    throttle_min: float = 0.0  # the range that envelope protection allows, for anti-windup
    throttle_max: float = 1.0
    min_speed_kt: float = nan  # the present limits of indicated airspeed
    max_speed_kt: float = nan
    gain_scale: float = 1.0  # the factor on surface gains for dynamic pressure, sample rate and delay
    bandwidth_scale: float = 1.0  # the factor on outer-loop gains, under 1 when lag slows the inner loops
    vertical_speed_bias_fpm: float = 0.0  # add it to State.vertical_speed_fpm for the rate of altitude_ft
    altitude_rate_fpm: float = 0.0  # the rate at which altitude_ft moves along a descent path
    turn_pitch_rate_dps: float = 0.0  # these three are a level coordinated turn's, at the present bank
    turn_yaw_rate_dps: float = 0.0
    turn_load_factor_g: float = 1.0
    route: Guidance | None = None

    def copy(self) -> Signals:
        """Return a shallow copy."""
        return Signals(*_get_all_fields(self))


SIGNAL_FIELDS = tuple(field.name for field in fields(Signals))
_get_all_fields = attrgetter(*SIGNAL_FIELDS)


def measure_signal(signal: str, state: State) -> float:
    """Return the value of `signal` that would leave the aircraft as it is in `state`."""
    value: float = getattr(state, _STATE_FIELDS.get(signal, signal))
    if signal not in COMMAND_AXES:
        return value
    low = 0.0 if COMMAND_AXES[signal] == "thrust" else -1.0
    return clamp(value, low, 1.0) if isfinite(value) else 0.0
