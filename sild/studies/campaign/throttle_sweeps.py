"""Level accelerations at full throttle and decelerations at idle, on embedded JSBSim.

They give the performance model what steady flight lacks: climb thrust, idle, and speedbrake drag.
"""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from sild.errors import SildError
from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition, FlightCondition
from sild.flight.state import Commands, State
from sild.flight.weather import build_uniform_weather
from sild.performance.samples import Sample, SampleAverager
from sild.runtime.requests import Release
from sild.studies.campaign.definition import build_campaign_start
from sild.studies.campaign.embedded import get_speed_limits_kt, load_registry
from sild.studies.simulation.flight import Flight

_ALTITUDE_SPACING_FT = 5000.0
_LOWEST_ALTITUDE_FT = 1500.0
_LIGHT_LOAD_FRACTION = 0.2
_ISA_DEVIATIONS_C = (-15.0, 15.0)
# Throttle and speedbrake, in order. The fit finds drag from fuel flow, which does not depend on it at idle.
_STOP_SETTINGS = ((1.0, 0.0), (0.0, 0.0), (1.0, 1.0))
_ALL_SETTINGS = ((1.0, 0.0), (0.3, 0.0), (0.7, 0.0), (0.0, 0.0), (1.0, 1.0))
_SETTLING_S = 12.0  # for the engines to spool
_MAX_SWEEP_S = 70.0
_SPEED_MARGIN_FRACTION = 0.1  # of the speed range, since the speed overshoots while the engines spool
_WINDOW_S = 3.0
_TICK_HZ = 10.0


def fly_envelope_sweeps(aircraft: Aircraft) -> list[Sample]:
    """Return sweeps at every altitude of `aircraft`, with part throttle too, which suffice for a model."""
    limits = aircraft.limits
    light_lb = limits.empty_weight_lb + _LIGHT_LOAD_FRACTION * (limits.max_weight_lb - limits.empty_weight_lb)
    return fly_throttle_sweeps(
        aircraft, (_LOWEST_ALTITUDE_FT, limits.ceiling_ft), (light_lb, limits.max_weight_lb), _ALL_SETTINGS
    )


def fly_throttle_sweeps(
    aircraft: Aircraft,
    altitude_range_ft: tuple[float, float],
    weight_range_lb: tuple[float, float],
    settings: Sequence[tuple[float, float]] = _STOP_SETTINGS,
) -> list[Sample]:
    """Return the samples of sweeps across both ranges, on warm and cold days."""
    min_ft, max_ft = altitude_range_ft
    altitudes_ft = np.linspace(min_ft, max_ft, 2 + int((max_ft - min_ft) / _ALTITUDE_SPACING_FT)).tolist()
    samples: list[Sample] = []
    for altitude_ft, isa_deviation_c in zip(altitudes_ft, cycle(_ISA_DEVIATIONS_C)):
        # The heaviest weight that can be trimmed accelerates slowest, and so gives the most samples.
        for weight_lb in np.linspace(*weight_range_lb, 4)[::-1].tolist():
            min_kt, max_kt = get_speed_limits_kt(aircraft, altitude_ft, weight_lb)
            margin_kt = _SPEED_MARGIN_FRACTION * (max_kt - min_kt)
            start = build_campaign_start(
                FlightCondition(altitude_ft, weight_lb, 0.0, 0.0),
                min_kt + 2 * margin_kt,
                weather=build_uniform_weather(isa_deviation_c=isa_deviation_c),
            )
            try:
                samples += _fly_sweeps(aircraft, start, settings, min_kt + margin_kt, max_kt - margin_kt)
            except SildError:
                continue
            break
    return samples


def _fly_sweeps(
    aircraft: Aircraft,
    start: Condition,
    settings: Sequence[tuple[float, float]],
    min_kt: float,
    max_kt: float,
) -> list[Sample]:
    flight = Flight(aircraft, start, registry=load_registry(), tick_hz=_TICK_HZ)
    flight.apply_request(Release(axes=frozenset({"thrust"})))
    return [sample for setting in settings for sample in _fly_sweep(flight, *setting, min_kt, max_kt)]


def _fly_sweep(
    flight: Flight, throttle: float, speedbrake: float, min_kt: float, max_kt: float
) -> list[Sample]:
    flight.link.commands = flight.link.commands._replace(throttle=throttle, speedbrake=speedbrake)
    settled_s, averager, samples = flight.state.time_s + _SETTLING_S, SampleAverager(_WINDOW_S), []

    def add_state(state: State, _: Commands) -> bool:
        # With the commanded position, the drag of a speedbrake that the aircraft lacks is fitted as zero.
        state = state._replace(speedbrake=speedbrake)
        if state.time_s >= settled_s and (sample := averager.add_state(state, flight.dt_s)):
            samples.append(sample)
        return state.ias_kt > max_kt if throttle else state.ias_kt < min_kt

    flight.fly(_MAX_SWEEP_S, add_state)
    return samples
