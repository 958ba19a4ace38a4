"""The baselines of a verification, and brute-force speeds that need no fuel model."""

from collections.abc import Callable
from functools import cache, partial
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np

from sild.control.schedule import Schedule
from sild.control.schedule_table import ScheduleOutput
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.condition import FlightCondition
from sild.flight.units import parse_speed
from sild.sims.embedded import EmbeddedSim
from sild.studies.campaign.definition import build_campaign_start
from sild.studies.campaign.embedded import get_speed_limits_kt
from sild.studies.schedules import list_shipped_schedules, open_schedule

DEFAULT_BASELINE = "M0.78"
_LONG_RANGE_FRACTION = 0.99  # of the maximum specific range, on the fast side
_MAX_VMO_FRACTION = 0.88  # caps a Mach baseline at low altitude, where flying at VMO would inflate the saving


class Baseline(NamedTuple):
    """The gains and speed that a schedule is compared with. A schedule of gains only gives a NaN speed."""

    description: str
    look_up: Callable[[FlightCondition], ScheduleOutput]
    schedule: Schedule | None = None


def compute_trimmed_lb_per_nm(aircraft: Aircraft, condition: FlightCondition, speed_kt: float) -> float:
    """Compute fuel per ground mile in trimmed flight, or infinity if the aircraft cannot hold `speed_kt`."""
    try:
        state = EmbeddedSim(aircraft, build_campaign_start(condition, speed_kt)).read()
    except InputError:
        return inf
    return state.fuel_flow_pph / state.ground_speed_kt


def clamp_speed(
    aircraft: Aircraft, condition: FlightCondition, setting: ScheduleOutput, default_speed_kt: float
) -> ScheduleOutput:
    """Clamp the speed of `setting` to the limits, as in flight. A NaN speed becomes `default_speed_kt`."""
    speed_kt = default_speed_kt if isnan(setting.speed_kt) else setting.speed_kt
    if isnan(speed_kt):
        raise InputError("neither the schedule nor the baseline has speed_kt; use a baseline like M0.78")
    min_ias_kt, max_ias_kt = get_speed_limits_kt(aircraft, condition.altitude_ft, condition.weight_lb)
    return setting._replace(speed_kt=min(max(speed_kt, min_ias_kt), max_ias_kt))


def compute_long_range_cruise_kt(aircraft: Aircraft, altitude_ft: float, weight_lb: float) -> float:
    """Compute the long-range cruise speed in zero wind, as flight manuals define it."""
    calm = FlightCondition(altitude_ft, weight_lb, 0.0, 0.0)
    speeds_kt = np.linspace(*get_speed_limits_kt(aircraft, altitude_ft, weight_lb), 30)
    costs = np.array([compute_trimmed_lb_per_nm(aircraft, calm, speed_kt) for speed_kt in speeds_kt])
    is_fast_side = (speeds_kt >= speeds_kt[costs.argmin()]) & (costs < inf)
    if not is_fast_side.any():
        return float(speeds_kt.mean())  # the flight at this speed reports why the condition is infeasible
    return float(np.interp(costs.min() / _LONG_RANGE_FRACTION, costs[is_fast_side], speeds_kt[is_fast_side]))


def parse_baseline(spec: str, aircraft: Aircraft) -> Baseline:
    """Parse a schedule's name or file, or else a speed or `lrc`, which use the aircraft profile's gains."""
    loops = aircraft.loops
    gains = loops.speed_kp, loops.speed_ki, loops.speed_kd
    gains_description = "with fixed gains (kp {:g}, ki {:g}, kd {:g})".format(*gains)
    if spec.lower() == "lrc":
        get_speed_kt = cache(partial(compute_long_range_cruise_kt, aircraft))
        return Baseline(
            f"long-range cruise {gains_description}",
            lambda condition: ScheduleOutput(
                *gains, get_speed_kt(condition.altitude_ft, condition.weight_lb)
            ),
        )
    if spec in list_shipped_schedules() or spec.lower().endswith(".json") or "/" in spec:
        schedule = open_schedule(spec)
        schedule.check_aircraft(aircraft)
        profile_output = ScheduleOutput(*gains, nan)
        return Baseline(
            f"the schedule {spec}", schedule.look_up if schedule.gains else lambda _: profile_output, schedule
        )
    try:
        kind, value, changeover_kt = parse_speed(spec)
    except InputError:
        kind, value, changeover_kt = "econ", 0.0, None
    if kind == "econ":
        raise InputError(f"baseline {spec!r:.60} is not understood: use M0.78, 280, lrc or a schedule's file")
    if kind == "kt":
        return Baseline(f"{value:g} kt {gains_description}", lambda _: ScheduleOutput(*gains, value))
    max_speed_kt = changeover_kt or round(_MAX_VMO_FRACTION * aircraft.limits.vmo_kt, -1)
    return Baseline(
        f"Mach {value:g}, up to {max_speed_kt:g} kt, {gains_description}",
        lambda condition: ScheduleOutput(
            *gains, min(ias_from_mach(value, compute_pressure_ratio(condition.altitude_ft)), max_speed_kt)
        ),
    )
