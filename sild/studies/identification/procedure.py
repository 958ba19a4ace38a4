"""The identification flight: test inputs, then a speed sweep with more test inputs near each end."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf, sqrt
from statistics import fmean

from sild.control.envelope import SPEED_MARGIN_KT
from sild.errors import InputError
from sild.flight.axes import COMMAND_AXES, Axes
from sild.performance.samples import Sample, SampleAverager
from sild.runtime.observer import TickRecord
from sild.studies.identification.derivatives import Derivatives, estimate_derivatives
from sild.studies.identification.excitation import PERIOD_S
from sild.studies.identification.flight import FlightStopped, IdentificationFlight
from sild.studies.identification.response import resample_response
from sild.studies.identification.tuning import STARTING_AMPLITUDES, choose_amplitudes, tune_loops

type ProgressCallback = Callable[[str, float], None]  # the phase, and the flight time in seconds

PLANNED_FLIGHT_TIME_S = 1140.0
MIN_SPEED_LIMIT = "the minimum speed"

_FIRST_TEST_PERIODS = (1, 1, 3)  # the amplitudes are adjusted after each group
_LATER_TEST_PERIODS = 2
_MIN_TEST_S = 0.9 * PERIOD_S
_LEVEL_COUNT = 9
_MAX_LEVEL_S = 100.0
_MAX_ACCELERATION_S, _MAX_RETURN_S = 220.0, 130.0
_PROGRESS_WINDOW_S, _MIN_PROGRESS = 30.0, 0.008  # of the speed, at full throttle
_SPEED_LEAD = 0.07  # of the target over the speed, while accelerating
_LIMIT_MARGIN = 0.01  # of the speed, beyond the envelope's own margin
_SPEED_TOLERANCE = 0.01
_RETREAT_RATIO = 1.08
_ALPHA_MARGIN_DEG, _ALPHA_MARGIN_SDS = 3.0, 2.5
_FULL_THROTTLE, _HIGH_THROTTLE, _THROTTLE_RISE = 0.97, 0.92, 0.03
_THROTTLE_POINT_COUNT = 20


@dataclass
class FlightData:
    """`tests` has the records of each speed at which test inputs were flown. `test_samples` are the fuel
    samples taken meanwhile, which the inputs' drag biases. `sweep_limits` says what ended each direction.
    """

    tests: list[list[TickRecord]] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    test_samples: list[Sample] = field(default_factory=list)
    envelope_samples: list[Sample] = field(default_factory=list)  # of separate flights, on embedded JSBSim
    sweep_limits: dict[str, str] = field(default_factory=dict)
    stop_reason: str | None = None


def estimate_dynamics(
    records: list[TickRecord], axes: Axes, poll: Callable[[], None] = lambda: None
) -> Derivatives | None:
    """Return None if `records` are too few."""
    if sum(record.dt_s for record in records) < _MIN_TEST_S:
        return None
    return estimate_derivatives(resample_response(records, axes, poll), poll)


class Procedure:
    """Flies an engaged `flight`, and identifies `axes`."""

    def __init__(self, flight: IdentificationFlight, axes: Axes, progress: ProgressCallback) -> None:
        self._flight, self._axes, self._progress = flight, axes, progress
        self._envelope = flight.loop.autopilot.envelope
        self._data, self._averager = FlightData(), SampleAverager()
        self._amplitudes = {
            name: rms for name, rms in STARTING_AMPLITUDES.items() if COMMAND_AXES[name] in axes
        }
        self._phase, self._reported_s, self._was_testing = "", -inf, False
        self._initial_kt = flight.mean_ias_kt
        flight.on_record = self._add_record

    def fly(self) -> FlightData:
        """Return what was recorded, also if the flight stopped early."""
        flight, initial_kt = self._flight, self._initial_kt
        try:
            flight.set_speed(initial_kt)
            self._fly_first_test()
            self._fly_sweep(self._fly_acceleration())
            self._set_phase("returning to the initial speed")
            flight.set_speed(initial_kt)
            return_s = min(_MAX_RETURN_S, PLANNED_FLIGHT_TIME_S - flight.time_s)
            flight.fly_for(return_s, lambda: abs(flight.mean_ias_kt / initial_kt - 1.0) < _SPEED_TOLERANCE)
            flight.fly_for(PERIOD_S)
        except FlightStopped as stop:
            self._data.stop_reason = str(stop)
        return self._data

    def _set_phase(self, phase: str) -> None:
        self._phase, self._reported_s = phase, -inf

    def _add_record(self, record: TickRecord) -> None:
        flight = self._flight
        if flight.is_testing != self._was_testing:
            self._was_testing = flight.is_testing
            self._averager.reset()
        assert record.commands is not None
        if sample := self._averager.add_state(record.state, record.dt_s, record.commands.throttle):
            (self._data.test_samples if flight.is_testing else self._data.samples).append(sample)
        if flight.time_s >= self._reported_s + 1.0:
            self._reported_s = flight.time_s
            self._progress(self._phase, flight.time_s)

    def _start_test(self) -> list[TickRecord]:
        self._set_phase(f"test inputs at {self._flight.mean_ias_kt:.0f} kt")
        self._data.tests.append([])
        return self._data.tests[-1]

    def _fly_first_test(self) -> None:
        """Size the inputs to the aircraft, then design the loops, and fly on with those gains."""
        flight, records, estimate = self._flight, self._start_test(), None
        for period_count in _FIRST_TEST_PERIODS:
            with flight.apply_test_inputs(self._amplitudes, records):
                flight.fly_for(period_count * PERIOD_S)
                estimate = estimate_dynamics(list(records), self._axes, flight.tick_if_due)
            if estimate:
                self._amplitudes = choose_amplitudes(estimate, self._amplitudes)
        if estimate:
            with suppress(InputError):  # the starting gains still fly, and the final design reports the cause
                tuning = tune_loops([estimate], flight.aircraft.cruise.speed_kt, flight.tick_if_due)
                flight.set_gains(flight.gains.model_copy(update=tuning.gains.model_dump(exclude_unset=True)))

    def _fly_later_test(self) -> None:
        """The surfaces' inputs shrink as the dynamic pressure rises."""
        scale = min((self._initial_kt / self._flight.mean_ias_kt) ** 2, 1.0)
        amplitudes = {
            name: rms if name == "throttle" else scale * rms for name, rms in self._amplitudes.items()
        }
        with self._flight.apply_test_inputs(amplitudes, self._start_test()):
            self._flight.fly_for(_LATER_TEST_PERIODS * PERIOD_S)

    def _fly_acceleration(self) -> float:
        """Return the highest speed reached."""
        flight = self._flight
        self._set_phase("accelerating")
        end_s = flight.time_s + _MAX_ACCELERATION_S
        history_kt: list[float] = []  # a speed for each second at full throttle
        limit = "the time allowed"
        while flight.time_s < end_s:
            speed_kt = flight.mean_ias_kt
            max_kt = (1.0 - _LIMIT_MARGIN) * self._envelope.max_ias_kt - SPEED_MARGIN_KT
            flight.set_speed(min((1.0 + _SPEED_LEAD) * speed_kt, max_kt))
            history_kt = [*history_kt, speed_kt] if flight.mean_throttle > _FULL_THROTTLE else []
            if speed_kt > (1.0 - _SPEED_TOLERANCE) * max_kt:
                limit, speed_kt = "the maximum speed", max_kt
                break
            window = history_kt[-round(_PROGRESS_WINDOW_S) - 1 :]
            if len(window) > _PROGRESS_WINDOW_S and speed_kt < (1.0 + _MIN_PROGRESS) * window[0]:
                limit = "the available thrust"
                break
            flight.fly_for(1.0)
        self._data.sweep_limits["high"] = limit
        return speed_kt

    def _fly_sweep(self, top_kt: float) -> None:
        """Hold evenly spaced speeds, from `top_kt` down."""
        flight, limit = self._flight, MIN_SPEED_LIMIT
        bottom_kt = min((1.0 + _LIMIT_MARGIN) * self._envelope.min_ias_kt + 2 * SPEED_MARGIN_KT, top_kt)
        test_s, min_throttle = _LATER_TEST_PERIODS * PERIOD_S, inf
        for index in range(_LEVEL_COUNT):
            speed_kt = top_kt + (bottom_kt - top_kt) * index / (_LEVEL_COUNT - 1)
            reserved_s = _MAX_RETURN_S + test_s * (2 if index <= 1 else 1)
            level_s = (PLANNED_FLIGHT_TIME_S - reserved_s - flight.time_s) / (_LEVEL_COUNT - index)
            self._set_phase(f"holding {speed_kt:.0f} kt")
            flight.set_speed(speed_kt)
            # Every speed from the initial one up can be held, whatever a gust suggests.
            is_proven = speed_kt >= self._initial_kt
            if flight.fly_for(
                min(level_s, _MAX_LEVEL_S), (lambda: False) if is_proven else self._is_too_slow
            ):
                limit = "the angle of attack" if self._is_near_stall() else "the available thrust"
                flight.set_speed(_RETREAT_RATIO * flight.mean_ias_kt)
                flight.fly_for(1.5 * PERIOD_S)
                break
            throttle = fmean(point.throttle for point in flight.trace[-_THROTTLE_POINT_COUNT:])
            if not is_proven and throttle > max(min_throttle + _THROTTLE_RISE, _HIGH_THROTTLE):
                limit = "the available thrust"  # any slower, and the drag could exceed it
                break
            min_throttle = min(min_throttle, throttle)
            if index == 1:  # the highest speed may leave no throttle for a test input
                self._fly_later_test()
        self._data.sweep_limits["low"] = limit
        self._fly_later_test()

    def _is_near_stall(self) -> bool:
        margin_deg = _ALPHA_MARGIN_DEG + _ALPHA_MARGIN_SDS * sqrt(self._flight.alpha_variance)
        return self._flight.mean_alpha_deg > self._envelope.limits.max_alpha_deg - margin_deg

    def _is_too_slow(self) -> bool:
        flight = self._flight
        target_kt = flight.loop.autopilot.targets.speed_target_kt
        is_losing_speed = flight.mean_ias_kt < (1.0 - 3 * _SPEED_TOLERANCE) * target_kt
        return self._is_near_stall() or (is_losing_speed and flight.mean_throttle > _FULL_THROTTLE)
