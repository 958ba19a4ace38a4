"""Distinguishes a deliberate movement of the stick, pedals or throttle levers from joystick noise."""

from collections import deque
from math import inf, isnan, nan
from typing import NamedTuple

from sild.flight.axes import Axes, Axis
from sild.flight.faults import Fault, FaultCode
from sild.sims.xplane.channel_decoder import ChannelValues
from sild.sims.xplane.channels import HARDWARE_LEVER_CHANNELS, LEVER_CHANNELS

_MIN_SAMPLE_INTERVAL_S = 0.035
_MIN_DURATION_S = 0.13
_MIN_SAMPLE_COUNT = 3
_HISTORY_LENGTH = 6
_STICK_DEADBAND = 0.03
_LEVER_DEADBAND = 0.02
_MAX_NOISE_STEP = 0.1  # larger steps are clipped, so that a movement hardly raises the noise estimate
_NOISE_PER_MEAN_STEP = 1.5  # uniform noise of amplitude A has a mean step of 2A/3
_NOISE_GAIN = 0.1
_REST_RANGE_GAIN = 0.05


class MovementDetector:
    """Detects a position that stays outside its rest range by more than the deadband plus the noise.

    The rest range starts as the positions just before `arm`, and only ever shrinks, so that a slow movement
    accumulates. For a self-centering control it includes 0, so that letting go of the stick is not an input.
    """

    def __init__(self, is_self_centering: bool) -> None:
        self._is_self_centering = is_self_centering
        self._deadband = _STICK_DEADBAND if is_self_centering else _LEVER_DEADBAND
        self._history: deque[float] = deque(maxlen=_HISTORY_LENGTH)
        self._mean_step = 0.0
        self._rest_minimum = self._rest_maximum = self._filtered = nan
        self._direction = 0
        self._excursion_start_s = inf
        self._excursion_count = 0

    def arm(self) -> None:
        """Take the recent positions, or else the next one, as the rest range."""
        self._direction = 0
        self._filtered = self._history[-1] if self._history else nan
        positions = [*self._history, 0.0] if self._is_self_centering else self._history
        self._rest_minimum = min(positions, default=nan)
        self._rest_maximum = max(positions, default=nan)

    def add_sample(self, position: float, now_s: float) -> bool:
        """Return whether the control has been moved since `arm`."""
        is_history_full = len(self._history) == _HISTORY_LENGTH
        if position == self._filtered and not self._mean_step and is_history_full:
            return False  # constant since the first sample, as an unassigned axis is
        if self._history:
            step = min(abs(position - self._history[-1]), _MAX_NOISE_STEP)
            self._mean_step += _NOISE_GAIN * (step - self._mean_step)
        self._history.append(position)
        if isnan(self._filtered):
            self.arm()
        margin = self._deadband + _NOISE_PER_MEAN_STEP * self._mean_step
        direction = (position > self._rest_maximum + margin) - (position < self._rest_minimum - margin)
        if direction != self._direction:
            self._direction = direction
            self._excursion_start_s = now_s
            self._excursion_count = 0
        if not direction:
            if not is_history_full:  # a rest range from fewer samples could sit at one edge of the noise
                self.arm()
            self._shrink_rest_range(position)
            return False
        self._excursion_count += 1
        is_sustained = now_s - self._excursion_start_s >= _MIN_DURATION_S
        return is_sustained and self._excursion_count >= _MIN_SAMPLE_COUNT

    def _shrink_rest_range(self, position: float) -> None:
        self._filtered += _REST_RANGE_GAIN * (position - self._filtered)
        minimum = maximum = min(max(self._filtered, self._rest_minimum), self._rest_maximum)
        if self._is_self_centering:
            minimum, maximum = min(minimum, 0.0), max(maximum, 0.0)
        self._rest_minimum += _REST_RANGE_GAIN * (minimum - self._rest_minimum)
        self._rest_maximum += _REST_RANGE_GAIN * (maximum - self._rest_maximum)


class _PilotControl(NamedTuple):
    axis: Axis
    label: str
    detector: MovementDetector


class PilotInputMonitor:
    """Watches every control continuously, so that its rest range and noise are known at engagement."""

    def __init__(self, values: ChannelValues, engine_count: int, has_stock_levers: bool = True) -> None:
        """An add-on with its own throttle may copy it to the stock levers, which then echo sild."""
        self._values = values
        self._last_sample_s = -inf
        self._controls = {
            "hardware_pitch": _PilotControl("pitch", "the stick in pitch", MovementDetector(True)),
            "hardware_roll": _PilotControl("roll", "the stick in roll", MovementDetector(True)),
            "hardware_yaw": _PilotControl("roll", "the rudder pedals", MovementDetector(True)),
        }
        levers = ["hardware_lever", *HARDWARE_LEVER_CHANNELS[:engine_count]]
        if has_stock_levers:
            levers += LEVER_CHANNELS[:engine_count]
        for name in levers:
            self._controls[name] = _PilotControl("thrust", "a throttle lever", MovementDetector(False))

    def arm_axes(self, axes: Axes) -> None:
        """Take the current positions of the controls of `axes` as their rest positions."""
        for control in self._controls.values():
            if control.axis in axes:
                control.detector.arm()

    def is_sample_due(self, now_s: float) -> bool:
        """Return whether enough time has passed since the last `detect_overrides`."""
        return now_s - self._last_sample_s >= _MIN_SAMPLE_INTERVAL_S

    def detect_overrides(self, axes: Axes, replacements: dict[str, float], now_s: float) -> list[Fault]:
        """Return a fault for each moved control of `axes`. `replacements` take precedence over channels."""
        self._last_sample_s = now_s
        faults = []
        for name, (axis, label, detector) in self._controls.items():
            position = replacements[name] if name in replacements else self._values[name]
            if not isnan(position) and detector.add_sample(position, now_s) and axis in axes:
                faults.append(Fault(FaultCode.PILOT_OVERRIDE, f"the pilot moved {label}", frozenset({axis})))
        return faults
