"""Frequency responses, measured from the chirps in a recorded run."""

from dataclasses import dataclass
from math import pi

import numpy as np

from sild.control.excitation import Excitation
from sild.record import layout
from sild.record.run_data import RunData
from sild.record.timeline import Rows, Timeline
from sild.studies.linearization.linear_model import ComplexVector, Matrix

# The column in which each signal's response is measured.
RESPONSE_COLUMNS = {
    "elevator": "pitch_rate_dps",
    "aileron": "roll_rate_dps",
    "rudder": "yaw_rate_dps",
    "throttle": "ias_kt",
    "speedbrake": "ias_kt",
    "pitch_deg": "pitch_deg",
    "bank_deg": "roll_deg",
    "vertical_speed_fpm": "vertical_speed_fpm",
    "speed_kt": "ias_kt",
    "altitude_ft": "altitude_ft",
    "heading_deg": "heading_deg",
}

_TAIL_FRACTION = 0.5  # of a chirp's duration: the decay after it is part of its response
_DISTURBING_REQUESTS = ("excite", "set_targets", "release")  # one of these ends that decay
_MIN_SAMPLE_COUNT = 64
_FREQUENCY_COUNT = 80
_MIN_HALF_WIDTH_BINS, _RELATIVE_HALF_WIDTH = 4, 0.1
_CLEAN_COHERENCE = 0.97


@dataclass(frozen=True)
class MeasuredResponse:
    """`response` is from `signal` to the column `output`. Trust it where `coherence` is above about 0.6.

    `loop_gain` is that of the loop broken at `signal`. A target is in no loop, so it has None.
    """

    signal: str
    output: str
    frequencies_rps: Matrix
    response: ComplexVector
    coherence: Matrix
    loop_gain: ComplexVector | None


def measure_frequency_responses(run: RunData) -> list[MeasuredResponse]:
    """Return the response to the last chirp on each signal, over the frequencies that it reached."""
    timeline = Timeline(run, _list_columns())
    chirps = {
        change.arguments["signal"]: (row, Excitation(**change.arguments))
        for row, change in timeline.changes
        if change.name == "excite" and change.arguments["waveform"] == "chirp"
    }
    return [response for row, chirp in chirps.values() if (response := _measure_chirp(timeline, row, chirp))]


def _get_input_column(signal: str) -> str | None:
    """Return the column that has `signal` with its chirp added. A target's has not."""
    if signal in layout.INNER_SETPOINTS:
        return f"target_{signal}"
    return f"command_{signal}" if f"command_{signal}" in layout.COMMAND_FIELDS else None


def _list_columns() -> list[str]:
    inputs = filter(None, map(_get_input_column, RESPONSE_COLUMNS))
    return [*RESPONSE_COLUMNS.values(), *inputs, *(f"excitation.{signal}" for signal in RESPONSE_COLUMNS)]


def _measure_chirp(timeline: Timeline, first_row: int, chirp: Excitation) -> MeasuredResponse | None:
    """The chirp is the instrumental variable, so feedback of gusts and noise does not bias the result."""
    assert chirp.duration_s and chirp.start_hz and chirp.end_hz
    chirp_column, input_column = f"excitation.{chirp.signal}", _get_input_column(chirp.signal)
    names = (chirp_column, input_column or chirp_column, RESPONSE_COLUMNS[chirp.signal])
    if chirp_column not in timeline.columns:
        return None
    start_s = timeline.get_elapsed_s(first_row)
    end_row = min(
        [
            np.searchsorted(timeline.elapsed_s, start_s + (1.0 + _TAIL_FRACTION) * chirp.duration_s),
            *timeline.resets[timeline.resets > first_row],
            *(
                row
                for row, change in timeline.changes
                if row > first_row
                and change.name in _DISTURBING_REQUESTS
                and timeline.get_elapsed_s(row) >= start_s + chirp.duration_s
            ),
        ]
    )
    samples = np.array([timeline.columns[name][first_row:end_row] for name in names])
    is_known = np.isfinite(samples).all(axis=0)
    times_s, samples = timeline.elapsed_s[first_row:end_row][is_known], samples[:, is_known]
    if len(times_s) < _MIN_SAMPLE_COUNT:
        return None
    if chirp.signal == "heading_deg":
        samples[2] = np.unwrap(samples[2], period=360.0)
    # A live run's ticks are uneven. Differences have no offset, and leak less than a drifting signal.
    even_times_s = np.linspace(times_s[0], times_s[-1], len(times_s))
    excitation, total, output = np.fft.rfft(
        [np.diff(np.interp(even_times_s, times_s, row)) for row in samples]
    )

    flown_s = times_s[-1] - times_s[0]
    reached_hz = chirp.start_hz * (chirp.end_hz / chirp.start_hz) ** min(flown_s / chirp.duration_s, 1.0)
    bins = np.unique(
        np.round(np.geomspace(chirp.start_hz, reached_hz, _FREQUENCY_COUNT) * flown_s).astype(int)
    )
    bins = bins[(bins >= min(chirp.start_hz, reached_hz) * flown_s) & (bins < len(excitation))]
    if not bins.size:
        return None
    sensitivity, input_coherence = _estimate_ratio(excitation, total, bins)
    response, coherence = _estimate_ratio(excitation, output, bins)
    coherence *= input_coherence
    loop_gain = 1.0 / sensitivity - 1.0 if input_column else None
    return MeasuredResponse(
        chirp.signal, names[2], 2.0 * pi * bins / flown_s, response / sensitivity, coherence, loop_gain
    )


def _estimate_ratio(cause: ComplexVector, effect: ComplexVector, bins: Rows) -> tuple[ComplexVector, Matrix]:
    """Return the ratio of two spectra at `bins`, and the fraction of `effect`'s power that it explains.

    The ratio is a polynomial in frequency around each bin, so averaging does not flatten a resonance.
    """

    def fit_band(center: int, half_width: int, term_count: int) -> tuple[complex, float]:
        first = min(max(center - half_width, 1), len(cause) - 2 * half_width - 1)
        band = np.arange(first, first + 2 * half_width + 1)
        regressors = cause[band, None] * np.vander(band - center, term_count)
        coefficients = np.linalg.lstsq(regressors, effect[band])[0]
        residuals = effect[band] - regressors @ coefficients
        noise_power = np.sum(np.abs(residuals) ** 2) / (len(band) - term_count)
        return coefficients[-1], max(1.0 - noise_power / (np.mean(np.abs(effect[band]) ** 2) or np.nan), 0.0)

    ratios, coherences = [], []
    for center in bins:
        ratio, coherence = fit_band(
            center, max(_MIN_HALF_WIDTH_BINS, round(_RELATIVE_HALF_WIDTH * center)), 3
        )
        if coherence > _CLEAN_COHERENCE:  # with little noise to average out, a narrow band has less bias
            ratio, _ = fit_band(center, 2, 4)
        ratios.append(ratio)
        coherences.append(coherence)
    return np.array(ratios), np.array(coherences)
