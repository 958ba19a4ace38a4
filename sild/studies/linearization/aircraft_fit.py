"""Linear models of a JSBSim aircraft, fitted to its response to small inputs in calm air.

JSBSim's own linearization omits the states of the engines, the actuators and the flight controls.
"""

from collections.abc import Iterator, Mapping
from math import isfinite
from random import Random

import numpy as np

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_standard_tas_kt
from sild.flight.condition import Condition
from sild.flight.state import Commands, State
from sild.flight.units import clamp
from sild.sims.embedded import EmbeddedSim
from sild.studies.linearization.linear_cascade import STEP_S, OperatingPoint, compute_gain_scale
from sild.studies.linearization.linear_model import (
    LATERAL,
    LONGITUDINAL,
    Columns,
    LinearModel,
    ModelStructure,
    fit_linear_model,
)

PROPELLER_STATES = {
    "propeller_rpm": "propulsion/engine/propeller-rpm",
    "blade_angle_deg": "propulsion/engine/blade-angle",
}

_PROBE_COMMAND = 0.1
_PROBE_STEPS = 40
_MAX_AMPLITUDE = 0.25
_THROTTLE_AMPLITUDE = 0.04
_AMPLITUDE_SCALES = (1.0, 0.25)
_DURATION_S = 45.0
# Each surface's rate, and the size of the test input as that rate in deg/s.
SURFACE_RATES = {
    "elevator": ("pitch_rate_dps", 0.7),
    "aileron": ("roll_rate_dps", 3.0),
    "rudder": ("yaw_rate_dps", 0.7),
}
_MAX_ATTITUDE_ERROR_DEG = 30.0
_MAX_FIT_ERROR = 0.5


def _generate_doublets(seed: int, max_width_s: float) -> Iterator[float]:
    random = Random(seed)
    while True:
        width_steps = round(max_width_s * random.uniform(0.3, 1.0) ** 2 / STEP_S)
        sign = random.choice((-1.0, 1.0))
        yield from [sign] * width_steps + [-sign] * width_steps


def _measure_control_power(aircraft: Aircraft, start: Condition, surface: str) -> float:
    """Return the peak rate, in deg/s for a unit command."""
    sim = EmbeddedSim(aircraft, start, 1.0 / STEP_S)
    commands = Commands(sim.read().throttle, 0.0, 0.0, 0.0)._replace(**{surface: _PROBE_COMMAND})
    rates_dps = [getattr(sim.step(commands), SURFACE_RATES[surface][0]) for _ in range(_PROBE_STEPS)]
    return float(max(rates_dps, key=abs)) / _PROBE_COMMAND


def measure_control_powers(aircraft: Aircraft, start: Condition) -> dict[str, float]:
    """Return each surface's peak rate, in deg/s for a unit command. None is zero."""
    return {surface: _measure_control_power(aircraft, start, surface) or 1e-9 for surface in SURFACE_RATES}


def record_response(
    aircraft: Aircraft,
    start: Condition,
    powers: dict[str, float],
    scales: Mapping[str, float],
    interval_s: tuple[float, float] = (0.0, _DURATION_S),
) -> Columns:
    """Fly doublets during `interval_s` on the controls in `scales`. Attitude feedback keeps the trim.

    The columns are the fields of `State`, and those of `PROPELLER_STATES` that the model has.
    """
    sim = EmbeddedSim(aircraft, start, 1.0 / STEP_S)
    trim = state = sim.read()
    manager = sim.fdm.get_property_manager()
    nodes = {name: node for name, path in PROPELLER_STATES.items() if (node := manager.get_node(path))}
    amplitudes = {name: min(SURFACE_RATES[name][1] / abs(powers[name]), _MAX_AMPLITUDE) for name in powers}
    amplitudes["throttle"] = min(_THROTTLE_AMPLITUDE, trim.throttle, 1.0 - trim.throttle)
    doublets = {
        name: _generate_doublets(seed, 8.0 if name == "throttle" else 2.5) for seed, name in enumerate(scales)
    }
    samples = [(*trim, *(node.get_double_value() for node in nodes.values()))]
    for _ in range(round(interval_s[1] / STEP_S)):
        pitch_error_deg, roll_error_deg = trim.pitch_deg - state.pitch_deg, -state.roll_deg
        values = {
            "throttle": trim.throttle,
            "elevator": clamp((pitch_error_deg - 0.3 * state.pitch_rate_dps) / powers["elevator"], -0.5, 0.5),
            "aileron": clamp(0.4 * roll_error_deg / powers["aileron"], -0.5, 0.5),
            "rudder": 0.0,
        }
        if state.time_s >= interval_s[0]:
            for name, doublet in doublets.items():
                values[name] += scales[name] * amplitudes[name] * next(doublet)
        state = sim.step(Commands(**values))
        samples.append((*state, *(node.get_double_value() for node in nodes.values())))
        if not (
            abs(pitch_error_deg) + abs(roll_error_deg) < _MAX_ATTITUDE_ERROR_DEG and isfinite(state.mach)
        ):
            raise InputError(
                f"it departs from level flight {state.time_s:.1f} s into small {' and '.join(scales)} "
                f"inputs at {start.ias_kt:.0f} kt: it is too unstable for an attitude loop to hold"
            )
    return dict(zip((*State._fields, *nodes), np.array(samples).T, strict=True))


def check_fit_errors(model: LinearModel, start: Condition) -> None:
    """Raise InputError if `model` explains too little of the response at `start`."""
    name = max(model.fit_errors, key=model.fit_errors.__getitem__)
    if model.fit_errors[name] > _MAX_FIT_ERROR:
        raise InputError(
            f"its response at {start.ias_kt:.0f} kt is too nonlinear for margins to be computed: a linear "
            f"model misses {model.fit_errors[name]:.0%} of the changes in {name}; look for hysteresis in an "
            "actuator, or a step in a table"
        )


def _identify_model(
    aircraft: Aircraft, start: Condition, powers: dict[str, float], structure: ModelStructure
) -> LinearModel:
    """Return the better fit of two input sizes, since the larger can reach an actuator's rate limit."""
    controls = tuple(structure.input_lags_s)
    large, small = (
        fit_linear_model(
            record_response(aircraft, start, powers, dict.fromkeys(controls, scale)), structure, STEP_S
        )
        for scale in _AMPLITUDE_SCALES
    )
    # Only the larger inputs show a deadband: a surface that never moves gives a good fit.
    check_fit_errors(large, start)
    return min(large, small, key=lambda model: sum(model.fit_errors.values()))


def linearize_aircraft(aircraft: Aircraft, start: Condition) -> OperatingPoint:
    """Return the operating point at `start`, with no delay."""
    powers = measure_control_powers(aircraft, start)
    return OperatingPoint(
        _identify_model(aircraft, start, powers, LONGITUDINAL),
        _identify_model(aircraft, start, powers, LATERAL),
        tas_kt=compute_standard_tas_kt(start.ias_kt, start.altitude_ft),
        delay_s=0.0,
        gain_scale=compute_gain_scale(aircraft.cruise.speed_kt, start.ias_kt),
    )
