"""The gains of an identified aircraft: those that it starts with, and those designed on its derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import isfinite, nan, sqrt
from statistics import pstdev

from sild.errors import InputError
from sild.flight.aircraft import Loops
from sild.flight.axes import Axis
from sild.flight.kinematics import TURN_RATE_DPS_KT
from sild.flight.units import clamp
from sild.studies.identification.derivatives import JACKKNIFE_BLOCK_COUNT, Derivatives
from sild.studies.identification.loop_design import compute_control_power, compute_margins, design_loops
from sild.studies.identification.state_space import build_operating_point
from sild.studies.linearization.linear_cascade import DESIGN_DELAY_S, STEP_S, OperatingPoint, scale_for_delay
from sild.studies.linearization.margins import Margins

# Low enough for a trainer's powerful controls, with outer loops slow enough for a heavy jet's weak ones.
STARTING_GAINS = {
    "speed_kp": 0.02,
    "speed_ki": 0.0004,
    "speed_kd": 0.0,
    "climb_fpm_per_ft": 2.0,
    "pitch_deg_per_path_deg": 0.3,
    "pitch_dps_per_path_deg": 0.03,
    "elevator_per_deg": 0.03,
    "elevator_per_deg_s": 0.004,
    "elevator_per_dps": 0.01,
    "heading_time_constant_s": 20.0,
    "aileron_per_deg": 0.012,
    "aileron_per_deg_s": 0.0006,
    "aileron_per_dps": 0.004,
    "rudder_per_dps": 0.012,
}
STARTING_AMPLITUDES = {"throttle": 0.04, "elevator": 0.01, "aileron": 0.01, "rudder": 0.01}

_MIN_AMPLITUDE, _MAX_AMPLITUDE, _MAX_AMPLITUDE_RATIO = 0.007, 0.1, 3.5
_TEST_LOAD_FACTOR_G, _MAX_TEST_RATE_DPS, _TEST_ROLL_RATE_DPS = 0.12, 1.0, 2.0
_MIN_AMPLITUDE_RATIO = 0.8
_INPUT_PER_GUST_RATE, _MAX_GUST_FACTOR = 1.3, 3.0
_SURFACE_RESERVE_DB = 3.0  # a light aircraft's phase crossover is above the frequencies of the test inputs
_MAX_REAL_TIME_INTERVAL_S = 0.06


def get_gain_axis(name: str) -> Axis | None:
    """Return the axis whose loops a field of `Loops` tunes. It is None for a rate limit."""
    if name not in STARTING_GAINS:
        return None
    if name.startswith("speed"):
        return "thrust"
    return "pitch" if name.startswith(("climb", "pitch", "elevator")) else "roll"


def choose_amplitudes(derivatives: Derivatives, previous: dict[str, float]) -> dict[str, float]:
    """Return RMS test inputs that give every aircraft about the same response, in limited steps."""
    point = build_operating_point(derivatives, derivatives.mean_state.ias_kt)
    rate_dps = min(_TEST_LOAD_FACTOR_G * TURN_RATE_DPS_KT / point.tas_kt, _MAX_TEST_RATE_DPS)
    amplitudes = dict(previous)
    for control, model, rate, target_dps in (
        ("elevator", point.longitudinal, "pitch_rate_dps", rate_dps),
        ("aileron", point.lateral, "roll_rate_dps", _TEST_ROLL_RATE_DPS),
        ("rudder", point.lateral, "yaw_rate_dps", rate_dps),
    ):
        if model and control in previous:
            # Strong gusts need stronger inputs.
            target_dps = clamp(
                _INPUT_PER_GUST_RATE * derivatives.gust_rates_dps[rate],
                target_dps,
                _MAX_GUST_FACTOR * target_dps,
            )
            # An input that is lost in the gusts can give any estimate, so the amplitude hardly ever falls.
            amplitude = target_dps / max(compute_control_power(model, control, rate), 1e-9)
            maximum = min(_MAX_AMPLITUDE_RATIO * previous[control], _MAX_AMPLITUDE)
            amplitudes[control] = clamp(
                amplitude, max(_MIN_AMPLITUDE_RATIO * previous[control], _MIN_AMPLITUDE), maximum
            )
    return amplitudes


def _list_design_points(
    estimates: Sequence[Derivatives], cruise_speed_kt: float, includes_flown_lag: bool
) -> list[OperatingPoint]:
    """Each estimate at 50 Hz with DESIGN_DELAY_S and with none, and at any longer lag that it flew with."""
    points = [build_operating_point(estimate, cruise_speed_kt) for estimate in estimates]
    design_points = [*points, *(scale_for_delay(point, DESIGN_DELAY_S) for point in points)]
    for estimate in estimates if includes_flown_lag else ():
        delay_s = estimate.delay_s if isfinite(estimate.delay_s) else 0.0
        if delay_s + estimate.sample_interval_s > DESIGN_DELAY_S + 1.5 * STEP_S:
            # The step divides the delay, and keeps the model small.
            step_s = max(estimate.sample_interval_s, _MAX_REAL_TIME_INTERVAL_S)
            total_s = delay_s + estimate.sample_interval_s
            step_s = total_s / max(round(total_s / step_s), 1)
            point = build_operating_point(estimate, cruise_speed_kt, step_s)
            design_points.append(scale_for_delay(point, total_s - step_s))
    return design_points


@dataclass(frozen=True)
class Tuning:
    """`margins` are the worst at `points`, which model `estimates`. `notes` name what was left out."""

    gains: Loops
    margins: dict[str, Margins]
    estimates: Sequence[Derivatives]
    points: list[OperatingPoint]
    includes_flown_lag: bool
    notes: list[str]


def tune_loops(
    estimates: Sequence[Derivatives], cruise_speed_kt: float, poll: Callable[[], None] = lambda: None
) -> Tuning:
    """Design the loops at the largest subset of `estimates` that allows it. Raise InputError if none does."""
    notes: list[str] = []
    errors: list[InputError] = []
    for count in range(len(estimates), 0, -1):
        for selected in combinations(estimates, count):
            for includes_flown_lag in (True, False) if count == len(estimates) else (False,):
                points = _list_design_points(selected, cruise_speed_kt, includes_flown_lag)
                if includes_flown_lag and len(points) == 2 * count:
                    continue
                try:
                    design = design_loops(points, poll, _SURFACE_RESERVE_DB)
                except InputError as error:
                    errors.append(error)
                    continue
                if errors:
                    speeds = " and ".join(f"{estimate.mean_state.ias_kt:.0f}" for estimate in selected)
                    notes.append(
                        f"the margins hold only at {speeds} kt, in real time; otherwise, {errors[0]}"
                    )
                return Tuning(design.gains, design.margins, selected, points, includes_flown_lag, notes)
    raise errors[0]


def compute_margin_errors(tuning: Tuning, cruise_speed_kt: float) -> dict[str, Margins]:
    """Return the jackknife standard error of each loop's margins. It is NaN for an infinite margin."""
    replicates = []
    for block in range(JACKKNIFE_BLOCK_COUNT):
        estimates = [replace(each, coefficients=each.jackknife[block]) for each in tuning.estimates]
        points = _list_design_points(estimates, cruise_speed_kt, tuning.includes_flown_lag)
        replicates.append(compute_margins(points, tuning.gains))

    def compute_error(loop: str, field: str) -> float:
        values = [getattr(margins[loop], field) for margins in replicates]
        return sqrt(len(values) - 1) * pstdev(values) if all(map(isfinite, values)) else nan

    fields = ("gain_db", "phase_deg", "delay_s")
    return {loop: Margins(*(compute_error(loop, field) for field in fields)) for loop in tuning.margins}
