"""A recorded response to the test inputs, resampled to a uniform step, and the delay of its commands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from sild.flight.atmosphere import compute_measured_pressure_ratio, ias_from_mach
from sild.flight.axes import COMMAND_AXES, Axes
from sild.flight.kinematics import TURN_RATE_DPS_KT
from sild.flight.state import State
from sild.flight.units import FPS_PER_KT
from sild.runtime.observer import TickRecord
from sild.studies.identification.excitation import HARMONICS
from sild.studies.linearization.linear_cascade import STEP_S
from sild.studies.linearization.linear_model import Matrix

GRAVITY_KT_PER_S_DEG = TURN_RATE_DPS_KT / np.degrees(1.0) ** 2

_DELAYS_S = np.arange(0.0, 1.2, 0.01)
_MAX_ECHO_ERROR = 0.5  # RMS, as a fraction of the command's
_MAX_GAP_INTERVALS, _MIN_GAP_S = 3.5, 0.12


@dataclass(frozen=True)
class Response:
    """`signals` has each quantity's mean over every STEP_S, and `rates` has rates of change.

    A step in a gap between samples is not `is_valid`. `delay_s` runs from a sample until the commands
    computed from it act. It is NaN if the simulator echoes no command.
    """

    signals: dict[str, Matrix]
    rates: dict[str, Matrix]
    is_valid: Matrix
    controls: tuple[str, ...]
    mean_state: State
    ias_per_tas: float  # the derivative at constant altitude
    sample_interval_s: float
    delay_s: float


def resample_response(records: Sequence[TickRecord], axes: Axes, poll: Callable[[], None]) -> Response:
    """`records` have test inputs on `axes`. `poll` is called every few milliseconds."""
    table = np.array([record.state for record in records])
    columns = dict(zip(State._fields, table.T, strict=True))
    times_s = columns["time_s"]
    grid_s = np.arange(times_s[0], times_s[-1], STEP_S)
    mean_state = State._make(table.mean(axis=0).tolist())
    signals, rates = {}, {}
    for name, values in _derive_quantities(columns, mean_state.tas_kt).items():
        poll()
        resampled = CubicSpline(times_s, values)(grid_s)
        signals[name], rates[name] = (resampled[1:] + resampled[:-1]) / 2.0, np.diff(resampled) / STEP_S

    controls = tuple(name for name in HARMONICS if COMMAND_AXES[name] in axes)
    delay_s = np.nan
    for control in reversed(controls):  # the surfaces first, since their inputs are the fastest
        poll()
        commands = np.array([getattr(record.commands, control) for record in records])
        # A command is held until the next sample. An echo is what was held since the last one.
        sent, echoed = (
            _integrate_steps(times_s, commands[:-1]),
            _integrate_steps(times_s, columns[control][1:]),
        )
        echo = _average_steps(times_s, echoed, grid_s)
        errors = np.array([np.std(echo - _average_steps(times_s, sent, grid_s - d)) for d in _DELAYS_S])
        if errors.min() < _MAX_ECHO_ERROR * np.std(commands):
            signals[control] = echo  # unlike a mean delay, it shows the jitter
            delay_s = _DELAYS_S[errors.argmin()] if np.isnan(delay_s) else delay_s
        else:
            signals[control] = _average_steps(times_s, sent, grid_s - np.nan_to_num(delay_s))

    intervals_s = np.diff(times_s)
    interval_s = float(np.median(intervals_s))
    is_gap = intervals_s > max(_MAX_GAP_INTERVALS * interval_s, _MIN_GAP_S)
    is_valid = ~is_gap[np.searchsorted(times_s, grid_s[:-1], side="right") - 1]
    pressure = compute_measured_pressure_ratio(mean_state.ias_kt, mean_state.mach)
    ias_per_tas = (ias_from_mach(1.01 * mean_state.mach, pressure) - mean_state.ias_kt) / (
        0.01 * mean_state.tas_kt
    )
    mean_interval_s = float(intervals_s[~is_gap].mean())
    return Response(
        signals,
        rates,
        is_valid.astype(float),
        controls,
        mean_state,
        ias_per_tas,
        mean_interval_s,
        float(delay_s),
    )


def _integrate_steps(times_s: Matrix, held_values: Matrix) -> Matrix:
    """Integrate the deviation from the first value, so that a time before the record reads as that value."""
    return np.r_[0.0, np.cumsum((held_values - held_values[0]) * np.diff(times_s))]


def _average_steps(times_s: Matrix, integral: Matrix, grid_s: Matrix) -> Matrix:
    return np.diff(np.interp(grid_s, times_s, integral)) / STEP_S


def _derive_quantities(columns: dict[str, Matrix], tas_kt: float) -> dict[str, Matrix]:
    """Air data includes the gusts and the ground velocity does not. Each stands in if the other is absent."""

    def is_reported(*names: str) -> bool:
        return all(np.isfinite(columns[name]).all() and np.ptp(columns[name]) > 0.0 for name in names)

    def integrate_rates(rates: Matrix) -> Matrix:
        return _integrate_steps(times_s, (rates[1:] + rates[:-1]) / 2.0)

    times_s, heading_rad = columns["time_s"], np.unwrap(np.radians(columns["heading_deg"]))
    names = ("ias_kt", "pitch_deg", "roll_deg", "pitch_rate_dps", "roll_rate_dps", "yaw_rate_dps")
    quantities = {name: columns[name] for name in names}
    # A simulator's vertical speed can lag like an instrument.
    altitude_ft = columns["true_altitude_ft" if is_reported("true_altitude_ft") else "altitude_ft"]
    quantities["vertical_speed_fpm"] = 60.0 * CubicSpline(times_s, altitude_ft)(times_s, 1)
    if is_reported("ground_speed_kt", "track_deg"):
        velocity_kt = columns["ground_speed_kt"] * np.exp(1j * np.radians(columns["track_deg"]))
        changes_kt = np.diff(velocity_kt) * np.exp(-0.5j * (heading_rad[1:] + heading_rad[:-1]))
        inertial_kt = np.r_[0.0, np.cumsum(changes_kt)]
        quantities["forward_speed_kt"] = inertial_kt.real
        quantities["course_deg"] = np.degrees(inertial_kt.imag / tas_kt)
    else:
        quantities["forward_speed_kt"] = columns["tas_kt"]
        quantities["course_deg"] = integrate_rates(
            np.radians(columns["roll_deg"]) * TURN_RATE_DPS_KT / tas_kt
        )
    path_deg = np.degrees(quantities["vertical_speed_fpm"] / (60.0 * FPS_PER_KT * tas_kt))
    alpha_deg = columns["alpha_deg"] if is_reported("alpha_deg") else columns["pitch_deg"] - path_deg
    drift_deg = quantities["course_deg"] - np.degrees(heading_rad)
    inertial_beta_deg = drift_deg + np.radians(alpha_deg.mean()) * columns["roll_deg"]
    beta_deg = columns["beta_deg"] if is_reported("beta_deg") else inertial_beta_deg
    return quantities | {"alpha_deg": alpha_deg, "beta_deg": beta_deg}
