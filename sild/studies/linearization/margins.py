"""Gain, phase and delay margins of a discrete-time system, for each loop with the others closed."""

from dataclasses import dataclass
from math import inf

import numpy as np

from sild.studies.linearization.linear_model import ComplexVector, Matrix

_MIN_FREQUENCY_RPS = 0.003
_FREQUENCY_COUNT = 240
_STATIC_TOLERANCE = 1e-4
_MAX_DAMPED_FREQUENCY_RPS = 15.0


@dataclass(frozen=True)
class Margins:
    """`gain_db` is the smaller of the increase and the decrease that make the loop unstable.

    A margin is infinite if the loop has no such crossing, and 0 if the system is unstable.
    """

    gain_db: float
    phase_deg: float
    delay_s: float


@dataclass(frozen=True)
class ClosedLoop:
    """x[k+1] = a x + b w and y = c x + d w. Input i is added to signal i, and output i is that sum."""

    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix
    loops: tuple[str, ...]
    step_s: float


@dataclass(frozen=True)
class LoopAnalysis:
    """`growth_rate` is the largest real part of a pole, in 1/s. The system is stable if it is negative."""

    margins: dict[str, Margins]
    growth_rate: float
    min_damping_ratio: float
    peak_sensitivity: float


def analyze_loops(system: ClosedLoop) -> LoopAnalysis:
    """Compute the margins from the sensitivity S at each signal, whose loop gain is 1/S - 1."""
    eigenvalues, eigenvectors = np.linalg.eig(system.a)
    poles = np.log(eigenvalues + 1e-30j) / system.step_s
    growth_rate = float(poles.real.max())
    if growth_rate >= 0.0:
        return LoopAnalysis(dict.fromkeys(system.loops, Margins(0.0, 0.0, 0.0)), growth_rate, 0.0, inf)
    slow_poles = poles[np.abs(poles) < _MAX_DAMPED_FREQUENCY_RPS]
    min_damping_ratio = float(np.min(-slow_poles.real / np.abs(slow_poles), initial=1.0))

    # A lightly damped resonance could fall between the points of a fixed grid.
    grid_rps = np.geomspace(_MIN_FREQUENCY_RPS, 0.999 * np.pi / system.step_s, _FREQUENCY_COUNT)
    frequencies_rps = np.sort(np.concatenate([grid_rps, slow_poles.imag[slow_poles.imag > 0.01]]))
    residues = (system.c @ eigenvectors) * np.linalg.solve(eigenvectors, system.b).T
    modes = 1.0 / (np.exp(1j * frequencies_rps * system.step_s) - eigenvalues[:, None])
    sensitivities = residues @ modes + np.diag(system.d)[:, None]
    static_sensitivities = (residues @ (1.0 / (1.0 - eigenvalues))).real + np.diag(system.d)
    margins = {
        name: compute_loop_margins(1.0 / sensitivity - 1.0, frequencies_rps, static)
        for name, sensitivity, static in zip(system.loops, sensitivities, static_sensitivities, strict=True)
    }
    return LoopAnalysis(margins, growth_rate, min_damping_ratio, float(np.abs(sensitivities).max()))


def compute_loop_margins(
    loop_gain: ComplexVector, frequencies_rps: Matrix, static_sensitivity: float
) -> Margins:
    """Return the margins of a stable loop, whose sensitivity at zero frequency is `static_sensitivity`."""

    def interpolate_at_zeros(function: Matrix) -> list[tuple[complex, float]]:
        crossings = []
        for index in np.flatnonzero(function[:-1] * function[1:] < 0.0):
            weight = function[index] / (function[index] - function[index + 1])
            gain = loop_gain[index] + weight * (loop_gain[index + 1] - loop_gain[index])
            low_rps, high_rps = frequencies_rps[index : index + 2]
            crossings.append((gain, low_rps + weight * (high_rps - low_rps)))
        return crossings

    gains_db = [
        abs(20.0 * np.log10(-gain.real)) for gain, _ in interpolate_at_zeros(loop_gain.imag) if gain.real < 0
    ]
    # A finite, negative gain at zero frequency is a phase crossover too.
    if static_sensitivity < -_STATIC_TOLERANCE or static_sensitivity > 1.0 + _STATIC_TOLERANCE:
        gains_db.append(abs(20.0 * np.log10(1.0 - 1.0 / static_sensitivity)))
    lags = [(np.angle(-gain), rps) for gain, rps in interpolate_at_zeros(np.abs(loop_gain) - 1.0)]
    return Margins(
        float(min(gains_db, default=inf)),
        float(min((np.degrees(abs(lag_rad)) for lag_rad, _ in lags), default=inf)),
        float(min((lag_rad % (2.0 * np.pi) / rps for lag_rad, rps in lags), default=inf)),
    )
