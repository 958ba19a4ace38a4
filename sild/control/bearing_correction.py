"""The base of the ATC-NN-PID paper's laws: a bearing correction, updated at each heading adjustment."""

from collections import deque

from sild.control.law import Goal, HeadingLaw
from sild.control.parameters import parameter
from sild.flight.state import State
from sild.flight.units import clamp, wrap_180

PidVector = tuple[float, float, float]  # the P, I and D components

MAX_HISTORY_LENGTH = 64
MAX_CORRECTION_DEG = 60.0
_TURN_THRESHOLD_DEG = 5.0
_EPSILON = 1e-9


def _divide_or_one(numerator: float, denominator: float) -> float:
    """Departure: the paper does not define a zero denominator. It gives 1, the paper's default ratio."""
    return numerator / denominator if abs(denominator) > _EPSILON else 1.0


def normalize_gains(gains: PidVector) -> tuple[PidVector, float]:
    """Return the gains scaled to unit length, and their original Euclidean norm."""
    kp, ki, kd = gains
    norm = max((kp * kp + ki * ki + kd * kd) ** 0.5, _EPSILON)
    return (kp / norm, ki / norm, kd / norm), norm


class ErrorHistory:
    """One leg's heading errors e(1..s), in degrees. Running sums keep the cost of each update constant."""

    def __init__(self) -> None:
        self.count = 0
        self.current = 0.0
        self.previous = 0.0
        self.total = 0.0
        self._weighted_total = 0.0
        self._absolute_weighted_total = 0.0
        # Newest first: e(k), its weight e(k)/e(k-1), and its cutoff (e(k)-e(k-2)) / (e(k-1)-e(k-2)).
        self.recent: deque[tuple[float, float, float]] = deque(maxlen=MAX_HISTORY_LENGTH)

    def add_error(self, error_deg: float) -> None:
        """Append the error of a new adjustment."""
        weight = cutoff = 1.0
        if self.count > 0:
            weight = _divide_or_one(error_deg, self.current)
        if self.count > 1:
            cutoff = _divide_or_one(error_deg - self.previous, self.current - self.previous)
        self.recent.appendleft((error_deg, weight, cutoff))
        self.previous = self.current if self.count else error_deg
        self.current = error_deg
        self.count += 1
        self.total += error_deg
        self._weighted_total += weight * error_deg
        self._absolute_weighted_total += abs(weight) * error_deg

    @property
    def change(self) -> float:
        """The current error minus the previous one."""
        return self.current - self.previous

    def apply_gains(self, gains: PidVector) -> float:
        """Return the output of a discrete PID with these gains."""
        kp, ki, kd = gains
        return kp * self.current + ki * self.total + kd * self.change

    def compute_ratio_gains(self, absolute: bool) -> PidVector:
        """Return the paper's error-based initial gains (section 3.2)."""
        ki = _divide_or_one(self.current, self._absolute_weighted_total if absolute else self._weighted_total)
        kp = kd = 1.0
        if self.count > 1:
            kp = _divide_or_one(self.previous, self.current)
            kd = _divide_or_one(self.change, self.current)
        return (abs(kp), abs(ki), abs(kd)) if absolute else (kp, ki, kd)

    def compute_compensation_ratios(self, error_sum: float) -> PidVector:
        """Return the paper's factor for each gain (section 3.3). `error_sum` is the integral term."""
        return (
            _divide_or_one(self.previous, self.current),
            _divide_or_one(self.current, error_sum),
            _divide_or_one(self.change, self.previous),
        )


class BearingCorrectionLaw(HeadingLaw):
    """Commands the bearing to the waypoint plus `compute_correction_deg`. Each leg resets the error history.

    The error is the bearing to the waypoint minus the same bearing from the leg's start.
    Departure: the correction is limited, so that integral windup cannot reverse the aircraft's course.
    """

    interval_s: float = parameter(10.0, 1.0, 120.0, "between adjustments in direct mode, excluding turns")

    def compute_correction_deg(self, errors: ErrorHistory) -> float:
        """Return the angle to add to the bearing. Called once for each adjustment."""
        raise NotImplementedError(f"{type(self).__name__} must define compute_correction_deg()")

    def reset(self, state: State, goal: Goal, output: float) -> None:
        self._leg_key: tuple[int, float] | None = None

    def step(self, state: State, goal: Goal, dt_s: float) -> float:
        route = goal.route
        if route is None:
            return goal.heading_deg
        leg_key = route.leg, route.start_bearing_deg  # a waypoint recovery moves the leg's start
        if leg_key != self._leg_key:
            self._leg_key = leg_key
            self._errors = ErrorHistory()
            self._time_to_adjustment_s = 0.0
        if route.dialled or self._time_to_adjustment_s <= 0.0:
            self._errors.add_error(wrap_180(route.bearing_deg - route.start_bearing_deg))
            requested_deg = self.compute_correction_deg(self._errors)
            self._correction_deg = clamp(requested_deg, -MAX_CORRECTION_DEG, MAX_CORRECTION_DEG)
            self._time_to_adjustment_s = self.interval_s
        heading_deg = (route.bearing_deg + self._correction_deg) % 360.0
        if abs(wrap_180(heading_deg - state.heading_deg)) < _TURN_THRESHOLD_DEG:
            self._time_to_adjustment_s -= dt_s
        return heading_deg
