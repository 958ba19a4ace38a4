"""Temporary changes to a signal, applied between its owner's step and its limit."""

from sild.control.excitation import SignalExciter
from sild.control.limiter import Step
from sild.control.signals import SIGNAL_AXES, Signals
from sild.flight.axes import COMMAND_AXES, Axes
from sild.flight.state import State
from sild.flight.units import clamp

_CROSSFADE_S = 1.0


def _read_signal(signals: Signals, name: str) -> float:
    """A command counts only as far as its stop, and a bank only as far as 60°."""
    limit = 1.0 if name in COMMAND_AXES else 60.0
    return clamp(getattr(signals, name), -limit, limit)


class Crossfade:
    """Bumpless transfer for a signal with no rate limit: a new owner's initial offset fades out linearly."""

    SIGNALS = ("pitch_deg", "elevator", "aileron", "rudder")

    def __init__(self, signal: str, initial_value: float) -> None:
        self._signal, self._initial_value = signal, initial_value
        self._offset: float | None = None
        self._remaining_s = _CROSSFADE_S

    @property
    def is_finished(self) -> bool:
        return self._remaining_s <= 0.0

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """Add what remains of the offset to the owner's output."""
        if self.is_finished:
            return
        value = _read_signal(signals, self._signal)
        if self._offset is None:
            self._offset = self._initial_value - value
        setattr(signals, self._signal, value + self._offset * self._remaining_s / _CROSSFADE_S)
        self._remaining_s -= dt_s


class GainReduction:
    """Scales a signal's variation about its slow mean, which lowers any controller's loop gain."""

    GAIN = 0.4
    _MEAN_FILTER_S = 20.0

    def __init__(self, signal: str, mean: float) -> None:
        self._signal, self._mean = signal, mean

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """Replace the owner's output with the scaled one."""
        deviation = _read_signal(signals, self._signal) - self._mean
        setattr(signals, self._signal, self._mean + self.GAIN * deviation)
        self._mean += deviation * dt_s / (self._MEAN_FILTER_S + dt_s)


class SignalShapers:
    """The shapers in effect, by signal."""

    def __init__(self) -> None:
        self.gain_reductions: dict[str, GainReduction] = {}
        self.crossfades: dict[str, Crossfade] = {}
        self.exciters: dict[str, SignalExciter] = {}

    @property
    def is_empty(self) -> bool:
        return not (self.gain_reductions or self.crossfades or self.exciters)

    @property
    def reduced_axes(self) -> Axes:
        """The axes that have a gain reduction."""
        return frozenset(SIGNAL_AXES[signal] for signal in self.gain_reductions)

    def list_steps(self, signal: str) -> list[Step]:
        """Return the steps that shape `signal`, in order."""
        shapers = self.gain_reductions.get(signal), self.crossfades.get(signal), self.exciters.get(signal)
        return [shaper.step for shaper in shapers if shaper]

    def remove_gain_reductions(self, axes: Axes) -> None:
        """Remove those on `axes`."""
        self.gain_reductions = _drop_axes(self.gain_reductions, axes)

    def remove_exciters(self, axes: Axes) -> None:
        """Remove those on `axes`."""
        self.exciters = _drop_axes(self.exciters, axes)


def _drop_axes[T](shapers: dict[str, T], axes: Axes) -> dict[str, T]:
    return {signal: shaper for signal, shaper in shapers.items() if SIGNAL_AXES[signal] not in axes}
