"""The two records that cross the simulator boundary."""

from math import isfinite, nan
from operator import itemgetter
from typing import NamedTuple

# `new_tuple(State, values)` builds a record in a third of the time of its constructor, for each tick's use.
new_tuple = tuple.__new__


class State(NamedTuple):
    """One sample of the aircraft. NaN means unknown; angles are degrees true."""

    time_s: float = nan  # simulator time
    lat_deg: float = nan
    lon_deg: float = nan
    altitude_ft: float = nan  # pressure altitude
    vertical_speed_fpm: float = nan
    ias_kt: float = nan
    mach: float = nan
    tas_kt: float = nan
    ground_speed_kt: float = nan
    heading_deg: float = nan
    track_deg: float = nan
    pitch_deg: float = nan  # nose up
    roll_deg: float = nan  # right wing down
    roll_rate_dps: float = nan  # body axes
    pitch_rate_dps: float = nan
    yaw_rate_dps: float = nan
    wind_kt: float = nan  # the steady wind, without gusts
    wind_from_deg: float = nan
    weight_lb: float = nan
    fuel_lb: float = nan
    fuel_flow_pph: float = nan  # all engines together
    variation_deg: float = nan  # east positive: magnetic = true - variation
    # The control inputs in effect, from sild or the pilot, with the ranges and signs of Commands.
    throttle: float = nan
    elevator: float = nan
    aileron: float = nan
    rudder: float = nan
    alpha_deg: float = nan  # angle of attack
    beta_deg: float = nan  # sideslip; positive with the airflow from the right
    load_factor_g: float = nan  # normal; 1 in level flight
    n1_pct: float = nan  # the mean over the engines
    temperature_c: float = nan  # static air temperature
    true_altitude_ft: float = nan  # above mean sea level
    qnh_hpa: float = nan  # the local altimeter setting
    flaps: float = nan  # position, 0 (retracted) to 1
    speedbrake: float = nan  # position, 0 (retracted) to 1
    # Measured surface positions, as fractions of full travel, with the signs of Commands.
    elevator_position: float = nan
    aileron_position: float = nan
    rudder_position: float = nan


class Commands(NamedTuple):
    """Throttle is 0..1. The rest are -1..1: nose up, roll right and yaw right are positive."""

    throttle: float
    elevator: float
    aileron: float
    rudder: float
    # Unless NaN, the simulator's own autopilot steers to this true heading in place of aileron and rudder.
    heading_bug_deg: float = nan
    speedbrake: float = nan  # 0 to 1; NaN leaves it to the pilot

    def is_safe(self) -> bool:
        """Whether these may be sent. NaN fails every comparison."""
        throttle, elevator, aileron, rudder, heading_bug_deg, speedbrake = self
        if heading_bug_deg < 0.0 or heading_bug_deg > 360.0 or speedbrake < 0.0 or speedbrake > 1.0:
            return False
        if elevator * elevator <= 1.0 and aileron * aileron <= 1.0 and rudder * rudder <= 1.0:
            return 0.0 <= throttle <= 1.0
        return False


REQUIRED_FIELDS = (
    "time_s",
    "altitude_ft",
    "vertical_speed_fpm",
    "ias_kt",
    "mach",
    "tas_kt",
    "heading_deg",
    "pitch_deg",
    "roll_deg",
    "roll_rate_dps",
    "pitch_rate_dps",
    "yaw_rate_dps",
    "throttle",
)


get_required_fields = itemgetter(*map(State._fields.index, REQUIRED_FIELDS))


def find_missing_fields(state: State) -> list[str]:
    """Return the REQUIRED_FIELDS that are unknown in `state`."""
    return [name for name in REQUIRED_FIELDS if not isfinite(getattr(state, name))]
