"""Test inputs on any signal of the cascade: steps, doublets, chirps and constants."""

from dataclasses import dataclass
from math import expm1, inf, isfinite, log, sin, tau
from typing import Literal, get_args

from sild.control.signals import SIGNAL_AXES, Signals
from sild.errors import InputError
from sild.flight.state import State

Waveform = Literal["step", "doublet", "chirp", "constant"]

_TIME_TOLERANCE_S = 1e-9  # a sum of time steps may fall just short of a boundary


@dataclass(frozen=True)
class Excitation:
    """A constant replaces the signal with `amplitude`. The others are added to it.

    A doublet changes sign halfway through `duration_s`. A chirp is a sine whose frequency goes from
    `start_hz` to `end_hz` exponentially, so that each octave gets the same time.
    """

    signal: str
    waveform: Waveform
    amplitude: float
    duration_s: float | None = None  # None: a step or a constant has no end
    start_hz: float | None = None
    end_hz: float | None = None

    def __post_init__(self) -> None:
        if self.signal not in SIGNAL_AXES:
            raise InputError(f"signal {self.signal!r:.40} is unknown: use {', '.join(SIGNAL_AXES)}")
        if self.waveform not in get_args(Waveform):
            raise InputError(
                f"waveform {self.waveform!r:.40} is unknown: use {', '.join(get_args(Waveform))}"
            )
        if not isfinite(self.amplitude):
            raise InputError(f"the value {self.amplitude} for {self.signal} must be finite")
        needs_duration = self.waveform in ("doublet", "chirp") or self.duration_s is not None
        if needs_duration and not 0 < (self.duration_s or 0) < inf:
            raise InputError(f"a {self.waveform} needs a duration of more than 0 s, not {self.duration_s}")
        if self.waveform == "chirp" and not all(0 < (hz or 0) < inf for hz in (self.start_hz, self.end_hz)):
            raise InputError(f"a chirp needs start_hz and end_hz above 0, not {self.start_hz}, {self.end_hz}")

    def has_ended(self, elapsed_s: float) -> bool:
        """Whether `elapsed_s` after its start is past its duration."""
        return self.duration_s is not None and elapsed_s + _TIME_TOLERANCE_S >= self.duration_s

    def compute_value(self, elapsed_s: float) -> float:
        """Return the value at `elapsed_s` after its start, which must be before its end."""
        if self.duration_s is None or self.waveform in ("step", "constant"):
            return self.amplitude
        if self.start_hz and self.end_hz and self.waveform == "chirp":
            growth_per_s = log(self.end_hz / self.start_hz) / self.duration_s
            warped_s = expm1(growth_per_s * elapsed_s) / growth_per_s if growth_per_s else elapsed_s
            return self.amplitude * sin(tau * self.start_hz * warped_s)
        return self.amplitude if elapsed_s + _TIME_TOLERANCE_S < self.duration_s / 2 else -self.amplitude


class SignalExciter:
    """The excitations of one signal. They act after the signal's owner, and before its limit."""

    def __init__(self, signal: str) -> None:
        self._signal = signal
        self.constant: float | None = None
        self.offset = 0.0  # the sum of the other waveforms on this tick
        self._running: list[tuple[Excitation, float]] = []  # each with its elapsed time
        self._applied: tuple[float, float] | None = None  # this tick's signal, before and after

    @property
    def is_idle(self) -> bool:
        """Whether it no longer changes the signal."""
        return self.constant is None and not self._running

    @property
    def is_periodic(self) -> bool:
        """Whether a doublet or a chirp is running, whose response would look like an oscillation."""
        return any(excitation.waveform != "step" for excitation, _ in self._running)

    def add_excitation(self, excitation: Excitation) -> None:
        """Start `excitation` on the next tick."""
        if excitation.waveform == "constant":
            self.constant = excitation.amplitude
        else:
            self._running.append((excitation, 0.0))

    def clear_constant(self) -> None:
        """The signal keeps its value, for its owner to restart from."""
        self.constant = self._applied = None

    def begin_tick(self, signals: Signals, dt_s: float) -> None:
        """Take the last offset out of `signals`, or an owner that reads its own output would sum them."""
        if self._applied and self.constant is None:
            before, after = self._applied
            limited = getattr(signals, self._signal)
            setattr(signals, self._signal, before + (limited - after))
        self._applied = None
        running = [(excitation, at_s) for excitation, at_s in self._running if not excitation.has_ended(at_s)]
        self.offset = sum((excitation.compute_value(at_s) for excitation, at_s in running), 0.0)
        self._running = [(excitation, at_s + dt_s) for excitation, at_s in running]

    def compute_signal(self, value: float) -> float:
        """Return what the signal becomes if its owner outputs `value`."""
        return (value if self.constant is None else self.constant) + self.offset

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """A step of the cascade. It acts once in a tick, even if a failure repeats the stages."""
        if self._applied is None:
            before = getattr(signals, self._signal)
            self._applied = before, self.compute_signal(before)
            setattr(signals, self._signal, self._applied[1])
