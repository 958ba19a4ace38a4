"""Designs the gains of the built-in loops to stated margins, from linear models alone.

The nominal gains give every aircraft about the same bandwidth, in inverse proportion to its control power.
A search then finds the nearest gains that meet the margins at every operating point.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sild.errors import InputError
from sild.flight.aircraft import Loops
from sild.studies.linearization.linear_cascade import (
    LATERAL_LOOPS,
    OperatingPoint,
    close_lateral_loops,
    close_longitudinal_loops,
)
from sild.studies.linearization.linear_model import LinearModel, Matrix
from sild.studies.linearization.margins import ClosedLoop, LoopAnalysis, Margins, analyze_loops

MIN_GAIN_MARGIN_DB = 6.0
MIN_PHASE_MARGIN_DEG = 45.0

# The search aims above the required margins, to allow for model error.
_TARGET_GAIN_MARGIN_DB = MIN_GAIN_MARGIN_DB + 3.0
_TARGET_PHASE_MARGIN_DEG = MIN_PHASE_MARGIN_DEG + 6.0
_TARGET_DAMPING_RATIO = 0.3
_TARGET_PEAK_SENSITIVITY = 1.7
_SURFACES = ("elevator", "aileron", "rudder")
_INSTABILITY_COST = 1e4
_MAX_EVALUATIONS = 300
_LOG_GAIN_RANGE = (-3.5, 1.2)  # about the nominal gain
_INITIAL_LOG_GAINS = (0.0, -0.7, -1.5)
_INITIAL_STEP = 0.5
_SIGNIFICANT_DIGITS = 3

type _Closure = Callable[[OperatingPoint, Loops], ClosedLoop]


@dataclass(frozen=True)
class LoopDesign:
    """`margins` has each loop's worst margins over the operating points."""

    gains: Loops
    margins: dict[str, Margins]


def _list_closures(point: OperatingPoint) -> list[_Closure]:
    return [close_longitudinal_loops, *([close_lateral_loops] if point.lateral else [])]


def compute_margins(points: Sequence[OperatingPoint], gains: Loops) -> dict[str, Margins]:
    """Return each loop's worst margins over `points`, by the signal at which the loop is broken."""
    worst = {}
    for close_loops in _list_closures(points[0]):
        analyses = [analyze_loops(close_loops(point, gains)).margins for point in points]
        for name in analyses[0]:
            worst[name] = Margins(
                min(margins[name].gain_db for margins in analyses),
                min(margins[name].phase_deg for margins in analyses),
                min(margins[name].delay_s for margins in analyses),
            )
    return worst


def find_margin_violation(margins: dict[str, Margins]) -> str | None:
    """Describe the first loop that has less than the required margins."""
    for name, loop in margins.items():
        if loop.gain_db == 0.0:
            axes = "roll and yaw" if name in LATERAL_LOOPS else "speed and pitch"
            return f"no gains were found that make the {axes} loops stable at every design speed"
        if loop.gain_db < MIN_GAIN_MARGIN_DB or loop.phase_deg < MIN_PHASE_MARGIN_DEG:
            return (
                f"the best gains found give the {name} loop {loop.gain_db:.1f} dB and {loop.phase_deg:.0f} "
                f"degrees of margin, but {MIN_GAIN_MARGIN_DB:g} dB and {MIN_PHASE_MARGIN_DEG:g} are required"
            )
    return None


def design_loops(
    points: Sequence[OperatingPoint], poll: Callable[[], None] = lambda: None, surface_reserve_db: float = 0.0
) -> LoopDesign:
    """Return gains with the required margins at all `points`, or raise InputError.

    The first point is the cruise, with no delay. Only the gains of the loops that `points` model are set.
    `poll` is called every few milliseconds, so that the caller can keep a flight ticking.
    The search aims `surface_reserve_db` higher on the surfaces' loops, for models with a limited bandwidth.
    """

    def compute_penalty(system: ClosedLoop) -> float:
        poll()
        return _compute_penalty(analyze_loops(system), surface_reserve_db)

    gains = _search_gains(
        points, close_longitudinal_loops, _compute_longitudinal_gains(points[0]), compute_penalty
    )
    if lateral := points[0].lateral:
        gains |= _search_gains(
            points, close_lateral_loops, _compute_lateral_gains(lateral, points[0].tas_kt), compute_penalty
        )
    loops = Loops.model_validate(gains)
    margins = compute_margins(points, loops)
    if violation := find_margin_violation(margins):
        raise InputError(violation)
    return LoopDesign(loops, margins)


def compute_control_power(model: LinearModel, control: str, rate: str) -> float:
    """Return the peak of `rate` in the first second of a unit step, with its sign."""
    response = model.compute_step_response(control, rate, 1.0)
    return float(response[np.argmax(np.abs(response))])


def _require_positive(power: float, control: str, quantity: str) -> float:
    if not power > 1e-3:
        raise InputError(f"a positive {control} command does not increase the {quantity}; check its sign")
    return power


def _compute_longitudinal_gains(point: OperatingPoint) -> dict[str, float]:
    """The upper limits keep gusts from saturating a weak control."""
    model = point.longitudinal
    speed_kt_per_s = np.diff(model.compute_step_response("throttle", "ias_kt", 4.0)).max() / model.step_s
    speed_gain = min(0.12 / _require_positive(speed_kt_per_s, "throttle", "airspeed"), 0.15)
    speed_gains = {"speed_kp": speed_gain, "speed_ki": 0.03 * speed_gain}
    if "elevator" not in model.inputs:
        return speed_gains
    pitch_dps = compute_control_power(model, "elevator", "pitch_rate_dps")
    pitch_gain = min(2.0 / _require_positive(pitch_dps, "elevator", "pitch rate"), 0.25)
    return speed_gains | {
        "climb_fpm_per_ft": 6.0,
        "pitch_deg_per_path_deg": 0.8,
        "pitch_dps_per_path_deg": 0.15,
        "elevator_per_deg": pitch_gain,
        "elevator_per_deg_s": 0.25 * pitch_gain,
        "elevator_per_dps": 0.4 * pitch_gain,
    }


def _compute_lateral_gains(model: LinearModel, tas_kt: float) -> dict[str, float]:
    """A propeller's side force needs a steady bank, whose heading error grows as the speed falls."""
    roll_dps = compute_control_power(model, "aileron", "roll_rate_dps")
    roll_gain = min(1.3 / _require_positive(roll_dps, "aileron", "roll rate"), 0.1)
    yaw_dps = compute_control_power(model, "rudder", "yaw_rate_dps")
    return {
        "heading_time_constant_s": min(max(tas_kt / 25.0, 4.0), 8.0),
        "aileron_per_deg": roll_gain,
        "aileron_per_deg_s": 0.1 * roll_gain,
        "aileron_per_dps": 0.3 * roll_gain,
        "rudder_per_dps": min(0.7 / yaw_dps, 0.2) if yaw_dps > 0.1 else 1e-4,
    }


def _compute_penalty(analysis: LoopAnalysis, surface_reserve_db: float) -> float:
    if analysis.growth_rate >= 0.0:
        return _INSTABILITY_COST * (1.0 + analysis.growth_rate)
    margins = analysis.margins.values()
    gains_db = [
        loop.gain_db - (surface_reserve_db if name in _SURFACES else 0.0)
        for name, loop in analysis.margins.items()
    ]
    return (
        sum(max(_TARGET_GAIN_MARGIN_DB - gain_db, 0.0) ** 2 for gain_db in gains_db)
        + sum(max(_TARGET_PHASE_MARGIN_DEG - loop.phase_deg, 0.0) ** 2 for loop in margins) / 4.0
        + 30.0 * max(_TARGET_DAMPING_RATIO - analysis.min_damping_ratio, 0.0) ** 2
        + 10.0 * max(np.log(analysis.peak_sensitivity / _TARGET_PEAK_SENSITIVITY), 0.0)
    )


def _search_gains(
    points: Sequence[OperatingPoint],
    close_loops: _Closure,
    nominal: dict[str, float],
    compute_penalty: Callable[[ClosedLoop], float],
) -> dict[str, float]:
    """Nelder-Mead on the logarithm of each gain over its nominal value."""
    # The autopilot multiplies the surface gains by `gain_scale`.
    scale = points[0].gain_scale
    nominal = {name: gain / scale if name.startswith(_SURFACES) else gain for name, gain in nominal.items()}
    # A longer time constant is a lower gain.
    signs = np.array([-1.0 if name == "heading_time_constant_s" else 1.0 for name in nominal])
    # A rate gain sets damping and not bandwidth, so it is cheap to change.
    weights = np.array([0.15 if name.endswith("_per_dps") else 1.0 for name in nominal])

    def compute_gains(log_gains: Matrix) -> dict[str, float]:
        return dict(zip(nominal, np.exp(signs * log_gains) * list(nominal.values()), strict=True))

    def compute_cost(log_gains: Matrix) -> float:
        gains = Loops.model_validate(compute_gains(log_gains))
        return float(
            weights @ log_gains**2 + sum(compute_penalty(close_loops(point, gains)) for point in points)
        )

    count = len(nominal)
    best = min((np.full(count, value) for value in _INITIAL_LOG_GAINS), key=compute_cost)
    for step in (-_INITIAL_STEP, _INITIAL_STEP):  # a restart frees a simplex that has collapsed
        result = minimize(
            compute_cost,
            best,
            method="Nelder-Mead",
            bounds=[_LOG_GAIN_RANGE] * count,
            options={
                "initial_simplex": best + np.vstack([np.zeros(count), step * np.eye(count)]),
                "maxfev": _MAX_EVALUATIONS,
                "xatol": 0.1,
                "fatol": 0.05,
            },
        )
        best = result.x
        if result.fun < 1.0:
            break
    return {name: float(f"{gain:.{_SIGNIFICANT_DIGITS}g}") for name, gain in compute_gains(best).items()}
