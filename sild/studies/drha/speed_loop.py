"""The speed loop identified from a campaign: speed' = gain × lagged throttle, under the PID of Eq. 1."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from sild.control.fallback import GUST_FILTER_S
from sild.control.pid import DERIVATIVE_FILTER_S
from sild.flight.aircraft import StrictModel
from sild.studies.campaign.trace_metrics import Array
from sild.studies.drha.air import Air
from sild.studies.drha.flights import Flights
from sild.studies.drha.regression import fit_huber, stack_terms

MIN_RESPONSE_COUNT = 8
_GUST_CORNER_PER_S = 0.43  # true airspeed over the Dryden scale length


class Gains(NamedTuple):
    """PID gains, as scalars or arrays."""

    kp: Any
    ki: Any
    kd: Any


class Plant(NamedTuple):
    """The linearized response of speed to throttle. Throttle values are relative to the initial trim."""

    kt_per_s: Any  # for the whole throttle range
    lag_s: float
    throttle_per_kt: Any = 0.0  # the additional trim throttle for each knot
    min_throttle: Any = -1.0
    max_throttle: Any = 1.0


def _build_gain_terms(air: Air, weight_lb: Any) -> Array:
    return stack_terms([1.0, np.log(air.pressure), np.log(air.temperature), np.log(weight_lb)])


class SpeedLoop(StrictModel):
    """The plant's gain as a log-linear function of the atmosphere and the weight, and its lag."""

    log_gain: tuple[float, float, float, float]
    lag_s: PositiveFloat

    @classmethod
    def fit(cls, flights: Flights) -> Self | None:
        """Return None if fewer than MIN_RESPONSE_COUNT flights have a measured throttle response."""
        has_response = (flights["throttle_kt_per_s"] > 0) & (flights["throttle_lag_s"] > 0)
        if has_response.sum() < MIN_RESPONSE_COUNT:
            return None
        terms = _build_gain_terms(
            Air(flights["altitude_ft"][has_response]), flights["weight_lb"][has_response]
        )
        log_gain = fit_huber(terms, np.log(flights["throttle_kt_per_s"][has_response]))
        return cls(log_gain=tuple(log_gain), lag_s=np.median(flights["throttle_lag_s"][has_response]))

    @classmethod
    def from_measurement(cls, kt_per_s: float, lag_s: float, altitude_ft: float, weight_lb: float) -> Self:
        """Scale one measured plant to other conditions, with thrust proportional to air density.

        `kt_per_s` is the indicated acceleration for the whole throttle range, and `lag_s` the engine's lag.
        """
        exponents = (1.5, -1.5, -1.0)  # indicated acceleration has a further √(δ / θ)
        offset = _build_gain_terms(Air(altitude_ft), weight_lb)[1:] @ exponents
        return cls(log_gain=(np.log(kt_per_s) - offset, *exponents), lag_s=lag_s)

    def build_plant(self, air: Air, weight_lb: Any) -> Plant:
        """Build the plant at a flight condition. The speed law's gust filter is added to the engine lag."""
        return Plant(np.exp(_build_gain_terms(air, weight_lb) @ self.log_gain), self.lag_s + GUST_FILTER_S)


def simulate_speed_loop(plant: Plant, gains: Gains, reference_kt: NDArray[Any], step_s: Any) -> Array:
    """Return the speed change after each time step. Time is the first axis, as in `reference_kt`."""
    shape = np.broadcast_shapes(*map(np.shape, (*plant, *gains, reference_kt[0])))
    speed, filtered_speed, integral, thrust = np.zeros((4, *shape), reference_kt.dtype)
    speeds = np.empty((len(reference_kt), *shape), reference_kt.dtype)
    lag_factor = step_s / (plant.lag_s + step_s)
    filter_factor = 1 / (DERIVATIVE_FILTER_S + step_s)
    for index, setpoint_kt in enumerate(reference_kt):
        error = setpoint_kt - speed
        rate = (speed - filtered_speed) * filter_factor
        filtered_speed += rate * step_s
        unclamped_throttle = gains.kp * error + integral - gains.kd * rate
        throttle = np.minimum(np.maximum(unclamped_throttle, plant.min_throttle), plant.max_throttle)
        integral += (throttle == unclamped_throttle) * error * gains.ki * step_s
        thrust += (throttle - thrust) * lag_factor
        speed += (thrust - plant.throttle_per_kt * speed) * (plant.kt_per_s * step_s)
        speeds[index] = speed
    return speeds


def compute_phase_margin_deg(plant: Plant, gains: Gains, delay_s: float) -> Any:
    """Compute a conservative phase margin: the derivative adds gain, but its phase lead is ignored."""
    proportional_gain = plant.kt_per_s * (gains.kp + gains.kd / DERIVATIVE_FILTER_S)
    integral_gain = plant.kt_per_s * gains.ki
    crossover = np.sqrt((proportional_gain**2 + np.sqrt(proportional_gain**4 + 4 * integral_gain**2)) / 2)
    phase_lag = (
        np.arctan2(gains.ki, gains.kp * crossover) + np.arctan(plant.lag_s * crossover) + delay_s * crossover
    )
    return 90.0 - np.degrees(phase_lag)


def compute_throttle_rms(gains: Gains, gust_rms_kt: Any) -> Any:
    """Compute the open-loop throttle RMS before the gust filter. Gusts are above the loop's bandwidth."""
    derivative_gain = gains.kd / DERIVATIVE_FILTER_S
    passband_fraction = _GUST_CORNER_PER_S / (_GUST_CORNER_PER_S + 1 / DERIVATIVE_FILTER_S)
    return gust_rms_kt * np.sqrt(
        gains.kp**2 + (2 * gains.kp + derivative_gain) * derivative_gain * passband_fraction
    )
