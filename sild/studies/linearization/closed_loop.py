"""Loop gains, measured by adding a small pulse to each command of the closed loop.

The real control loop flies the nonlinear aircraft, so no controller has to expose its states or equations.
Half the difference of two flights with opposite pulses is the small-signal response. The ratio of its
spectrum to the pulse's gives the sensitivity S at that command, and the loop gain is 1/S - 1.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from sild.flight.state import Commands, State
from sild.sims.embedded import EmbeddedSim
from sild.sims.embedded_link import SimFactory
from sild.studies.linearization.linear_model import LATERAL, LONGITUDINAL, Columns, ComplexVector, Matrix
from sild.studies.linearization.margins import Margins, compute_loop_margins
from sild.studies.linearization.poles import estimate_poles
from sild.studies.simulation.flight import Flight, FlightError

type FlightFactory = Callable[[SimFactory], Flight]

# Each pulse jumps to this height and falls linearly for this many seconds, so its spectrum has no zero.
# The throttle's is long, because an engine that spools up faster than down would distort a short one.
PULSES = {
    "throttle": (0.002, 10.0),
    "elevator": (0.005, 0.2),
    "aileron": (0.005, 0.2),
    "rudder": (0.005, 0.2),
}

_PULSE_TIME_S = 5.0  # after the crossfades of the engagement
_MIN_DURATION_S, _MAX_DURATION_S = 60.0, 600.0
_SETTLED_AREA_RATIO = 0.005  # of the response's last third to the pulse
_TAIL_TOLERANCE = 0.05
_MIN_SENSITIVITY = 0.02
# Ratios of the swing in the response's last third: to the second third's, and the next two to the first's.
_DECAY_RATIO, _NEGLIGIBLE_RATIO, _MAX_GROWTH = 0.9, 0.1, 30.0
_LINEARITY_FACTOR, _LINEARITY_DURATION_S = 3.0, 20.0
_INSTABILITY_EVENTS = ("oscillation_detected", "envelope_exceeded")
_FREQUENCY_RANGE_RPS, _FREQUENCY_COUNT, _SPECTRUM_DURATION_S = (0.02, 60.0), 400, 2400.0
_MIN_GAIN = 1e-4
_MAX_NONLINEARITY = 0.15
_STATES = (*LONGITUDINAL.states, LONGITUDINAL.integral, *LATERAL.states, LATERAL.integral)
_COLUMNS = (*_STATES, *PULSES)
_get_columns = attrgetter(*_COLUMNS)


@dataclass(frozen=True)
class LoopResponse:
    """The loop gain at one command, with the other loops closed. Negative feedback is a positive gain."""

    frequencies_rps: Matrix
    loop_gain: ComplexVector

    def to_dict(self) -> dict[str, Matrix]:
        """Return the curves of a Bode plot, without the gains that are lost in rounding errors."""
        is_measured = np.abs(self.loop_gain) > _MIN_GAIN
        return {
            "frequencies_rps": self.frequencies_rps[is_measured],
            "gain_db": 20.0 * np.log10(np.abs(self.loop_gain[is_measured])),
            "phase_deg": np.degrees(np.unwrap(np.angle(self.loop_gain[is_measured]))),
        }


@dataclass(frozen=True)
class ClosedLoopAnalysis:
    """If there is an `instability`, every margin is 0, and there are no `loops` or `poles`.

    `nonlinearity` is the relative error of predicting the response to pulses of three times the height.
    """

    margins: dict[str, Margins]
    instability: str | None = None
    controllers: list[str] = field(default_factory=list)  # those that ran, in order
    loops: dict[str, LoopResponse] = field(default_factory=dict)
    poles: list[complex] = field(default_factory=list)
    nonlinearity: float = 0.0
    warnings: list[dict[str, Any]] = field(default_factory=list)


class _InstabilityError(Exception):
    """The closed loop is unstable. The message has the evidence."""


def _build_pulse(name: str, scale: float, step_s: float) -> Matrix:
    height, duration_s = PULSES[name]
    return scale * np.linspace(height, 0.0, max(round(duration_s / step_s), 1), endpoint=False)


class _PulseFlight:
    """A flight with a pulse on each command in `scales`."""

    def __init__(self, create_flight: FlightFactory, scales: Mapping[str, float], stack: ExitStack) -> None:
        pulses: dict[str, list[float]] = {}

        class PulseSim(EmbeddedSim):
            """The pulse is added after the command's echo, at the input of the actuator."""

            def step(self, commands: Commands, ticks: int = 1) -> State:
                echoes = {name: getattr(commands, name) for name, pulse in pulses.items() if pulse}
                if not echoes:
                    return self.advance(commands, ticks)
                sums = {name: value + pulses[name].pop(0) for name, value in echoes.items()}
                return self.advance(commands._replace(**sums), ticks)._replace(**echoes)

        self.flight = stack.enter_context(create_flight(PulseSim))
        self.fly(_PULSE_TIME_S)
        pulses |= {
            name: _build_pulse(name, scale, self.flight.dt_s).tolist() for name, scale in scales.items()
        }

    def fly(self, duration_s: float) -> Matrix:
        """Continue the flight, and return a row of `_COLUMNS` for each tick."""
        flight, rows = self.flight, []
        try:
            flight.fly(duration_s, lambda state, _: rows.append(_get_columns(state)))
        except FlightError as error:
            if flight.state.fuel_lb <= 0.0:
                raise
            raise _InstabilityError(str(error)) from None
        for event in flight.metrics.warnings:
            if event["event"] in _INSTABILITY_EVENTS:
                raise _InstabilityError(f"{event['event']} in {event['quantity']}, in calm air")
        if failures := flight.verdict.describe()["failures"]:
            raise FlightError(f"no margins can be measured: {failures[0]}", flight.get_result())
        return np.array(rows)


class _PulseExperiment:
    """Two flights with opposite pulses. `stack` ends them."""

    def __init__(self, create_flight: FlightFactory, scales: Mapping[str, float], stack: ExitStack) -> None:
        self._positive, self._negative = (
            _PulseFlight(create_flight, {name: sign * scale for name, scale in scales.items()}, stack)
            for sign in (1.0, -1.0)
        )
        self.flight = self._positive.flight
        self._rows = np.empty((0, len(_COLUMNS)))

    def extend_response(self, duration_s: float) -> Columns:
        """Return the first `duration_s` of the response, which must be more than at the last call."""
        added_s = duration_s - len(self._rows) * self.flight.dt_s
        self._rows = np.vstack(
            [self._rows, (self._positive.fly(added_s) - self._negative.fly(added_s)) / 2.0]
        )
        return dict(zip(_COLUMNS, self._rows.T, strict=True))


def analyze_closed_loop(create_flight: FlightFactory, scale: float = 1.0) -> ClosedLoopAnalysis:
    """Measure the loop at each command, with pulses of `scale` times the heights in `PULSES`."""
    responses = {}
    try:
        for name in PULSES:
            with ExitStack() as stack:
                responses[name] = _measure_response(
                    _PulseExperiment(create_flight, {name: scale}, stack), name, scale
                )
        with ExitStack() as stack:
            combined = _PulseExperiment(
                create_flight, dict.fromkeys(PULSES, _LINEARITY_FACTOR * scale), stack
            )
            nonlinearity = _compute_nonlinearity(responses, combined.extend_response(_LINEARITY_DURATION_S))
    except _InstabilityError as error:
        return ClosedLoopAnalysis(dict.fromkeys(PULSES, Margins(0.0, 0.0, 0.0)), str(error))
    step_s, loops, margins = combined.flight.dt_s, {}, {}
    for name, response in responses.items():
        loops[name], margins[name] = _analyze_response(
            response[name], _build_pulse(name, scale, step_s), step_s
        )
    poles = estimate_poles(
        np.array([_get_free_response(name, responses[name], step_s) for name in PULSES]), step_s
    )
    controllers = [host.info.name for host in combined.flight.autopilot.cascade.wiring.hosts]
    warnings = combined.flight.metrics.warnings
    if nonlinearity > _MAX_NONLINEARITY:
        reason = (
            f"pulses of {_LINEARITY_FACTOR:g} times the height change the response by {nonlinearity:.0%}, "
            "so the margins apply at this pulse scale only"
        )
        warnings.append({"event": "loop_nonlinear", "level": "warning", "reason": reason})
    return ClosedLoopAnalysis(margins, None, controllers, loops, poles, nonlinearity, warnings)


def _get_free_response(name: str, response: Columns, step_s: float) -> list[Matrix]:
    """Return the states after the pulse has ended, for the same duration whichever pulse it is."""
    first_tick = len(_build_pulse(name, 1.0, step_s))
    tick_count = int((_MIN_DURATION_S - max(duration_s for _, duration_s in PULSES.values())) / step_s) - 1
    return [response[state][first_tick : first_tick + tick_count] for state in _STATES]


def _measure_response(experiment: _PulseExperiment, name: str, scale: float) -> Columns:
    """Fly until the rest of the response is negligible or one exponential, if it decays at all."""
    pulse_area = abs(_build_pulse(name, scale, experiment.flight.dt_s).sum())
    quantities = ("roll_deg", "beta_deg") if name in LATERAL.input_lags_s else ("pitch_deg", "ias_kt")
    duration_s = _MIN_DURATION_S
    while True:
        response = experiment.extend_response(duration_s)
        swings = {
            quantity: [np.ptp(third) for third in np.array_split(response[quantity], 3)]
            for quantity in (name, *quantities)
        }
        undamped = [
            quantity
            for quantity, (first, second, last) in swings.items()
            if last > max(_DECAY_RATIO * second, _NEGLIGIBLE_RATIO * first)
        ]
        is_last = duration_s >= _MAX_DURATION_S
        for quantity in undamped:
            if is_last or swings[quantity][2] > _MAX_GROWTH * swings[quantity][0]:
                raise _InstabilityError(f"the response of {quantity} to a pulse of {name} does not decay")
        tail_area = np.abs(np.array_split(response[name], 3)[2]).sum()
        is_predictable = tail_area < _SETTLED_AREA_RATIO * pulse_area or _find_tail_pole(response[name])
        if is_last or (is_predictable and not undamped):
            return response
        duration_s = min(1.5 * duration_s, _MAX_DURATION_S)


def _find_tail_pole(response: Matrix) -> float | None:
    """Return the decay in one tick, if the last third of `response` is one decaying exponential."""
    size = len(response) // 9
    first, second, last = response[-3 * size :].reshape(3, size).sum(axis=1)
    if not (first * second > 0.0 and 0.0 < last / second < 1.0):
        return None
    is_exponential = abs(last / second - second / first) < _TAIL_TOLERANCE * (1.0 - last / second)
    return float((last / second) ** (1.0 / size)) if is_exponential else None


def _analyze_response(response: Matrix, pulse: Matrix, step_s: float) -> tuple[LoopResponse, Margins]:
    # Above the Nyquist frequency of a controller that holds its output, the spectrum has only aliases.
    change_ticks = np.flatnonzero(np.diff(response[: len(response) // 3]))
    period_s = step_s * (np.median(np.diff(change_ticks)) if len(change_ticks) > 2 else 1.0)
    length = round(_SPECTRUM_DURATION_S / step_s)
    if pole := _find_tail_pole(response):
        response = np.append(response, response[-1] * pole ** np.arange(1, length - len(response)))
    # A cosine takes the last third to zero, as in a Tukey window.
    tapered = response * np.sin(np.pi / 2.0 * np.linspace(3.0, 0.0, len(response)).clip(max=1.0)) ** 2
    sensitivity = 1.0 + np.fft.rfft(tapered, length) / np.fft.rfft(pulse, length)

    resolution_rps = 2.0 * np.pi / (length * step_s)
    low_rps, high_rps = _FREQUENCY_RANGE_RPS
    grid_rps = np.geomspace(low_rps, min(high_rps, 0.95 * np.pi / period_s), _FREQUENCY_COUNT)
    bins = np.unique(np.round(grid_rps / resolution_rps).astype(int))
    # Where an integrator makes the sensitivity tiny, the end of the flight decides its phase.
    bins = bins[np.argmax(np.abs(sensitivity[bins]) > _MIN_SENSITIVITY) :]
    static = sensitivity[0].real if abs(sensitivity[0]) > _MIN_SENSITIVITY else 0.0
    loop = LoopResponse(bins * resolution_rps, 1.0 / sensitivity[bins] - 1.0)
    return loop, compute_loop_margins(loop.loop_gain, loop.frequencies_rps, static)


def _compute_nonlinearity(responses: Mapping[str, Columns], combined: Columns) -> float:
    errors = [0.0]
    for name in PULSES:
        actual = combined[name]
        predicted = _LINEARITY_FACTOR * sum(response[name][: len(actual)] for response in responses.values())
        if size := max(np.linalg.norm(actual), np.linalg.norm(predicted)):
            errors.append(float(np.linalg.norm(actual - predicted) / size))
    return max(errors)
