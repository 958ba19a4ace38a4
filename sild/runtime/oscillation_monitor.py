"""The response to an oscillating loop: first a lower gain, then a release."""

from math import inf, pow
from typing import NamedTuple

from sild.flight.axes import COMMAND_AXES, Axis
from sild.flight.faults import Fault, FaultCode
from sild.flight.state import State
from sild.flight.units import wrap_180
from sild.runtime.control_loop import ControlLoop
from sild.runtime.oscillation import CALM_GUST_RMS_KT, Oscillation, OscillationDetector
from sild.runtime.requests import ReduceGain, Release


class _Channel(NamedTuple):
    """A quantity in which a loop's oscillation shows, with its peak-to-peak thresholds."""

    command: str
    quantity: str
    small_swing: float
    large_swing: float
    max_period_s: float
    follows_gusts: bool = False


_CHANNELS = (
    _Channel("elevator", "pitch_rate_dps", 1.0, 8.0, 12.0),
    _Channel("elevator", "vertical_speed_fpm", 300.0, 2200.0, 60.0, follows_gusts=True),
    _Channel("aileron", "roll_rate_dps", 2.0, 25.0, 12.0),
    _Channel("aileron", "roll_deg", 3.0, 30.0, 60.0),
    _Channel("rudder", "yaw_rate_dps", 1.0, 8.0, 12.0),
    _Channel("throttle", "ias_kt", 4.0, 20.0, 240.0, follows_gusts=True),
)


_AIRLINER_TAS_KT = 450.0
_SWING_PER_MAX_CLIMB = 1.45
_INNER_SETPOINTS = {"pitch": "pitch_deg", "roll": "bank_deg"}
# Each axis's outer setpoint, and the smallest change between two samples that counts as a step.
_OUTER_SETPOINTS = {"thrust": ("speed_kt", 1.0), "pitch": ("altitude_ft", 20.0), "roll": ("heading_deg", 0.5)}


def _list_channels(max_climb_fpm: float) -> list[_Channel]:
    """Speed has priority in a climb or descent, so gusts swing its rate between 0 and `max_climb_fpm`."""
    min_swing_fpm = _SWING_PER_MAX_CLIMB * max_climb_fpm
    return [
        channel._replace(large_swing=max(channel.large_swing, min_swing_fpm))
        if channel.quantity == "vertical_speed_fpm"
        else channel
        for channel in _CHANNELS
    ]


def scale_gust_for_angles(gust_rms_kt: float, tas_kt: float) -> float:
    """The thresholds suit an airliner. A gust's flow angle goes as 1 / speed, and its estimate as √speed."""
    return gust_rms_kt * pow(max(_AIRLINER_TAS_KT / tas_kt, 1.0), 1.5)


class OscillationMonitor:
    """A loop that oscillates first has its gain reduced. If it goes on oscillating, its axis is released."""

    _MEAN_FILTER_S = 20.0
    _MIN_OUTER_PERIOD_S = 8.0
    _MAX_LEVEL_FPM = 300.0
    _STEP_RATIO = 5.0  # of the change one sample earlier
    _RECURRENCE_S, _RECURRENCE_PERIODS = 300.0, 8

    def __init__(self, loop: ControlLoop, axis: Axis, has_test_inputs: bool = False) -> None:
        """With `has_test_inputs`, small, regular swings are expected, and only large ones count."""
        self._loop, self._axis = loop, axis
        self._detectors = {
            channel: OscillationDetector(
                channel.large_swing if has_test_inputs else channel.small_swing, *channel[3:]
            )
            for channel in _list_channels(loop.autopilot.aircraft.limits.max_hold_climb_fpm)
            if COMMAND_AXES[channel.command] == axis
        }
        self._inputs = [  # so that a sample does no work on names
            (
                channel,
                detector,
                State._fields.index(channel.quantity),
                channel.quantity.endswith(("_dps", "_deg")),
            )
            for channel, detector in self._detectors.items()
        ]
        self._signals = loop.autopilot.cascade.signals
        names = [channel.command for channel in self._detectors]
        names += [_INNER_SETPOINTS[axis]] if axis in _INNER_SETPOINTS else []
        self._means = {name: getattr(self._signals, name) for name in names}
        self._setpoint_name = _OUTER_SETPOINTS[axis][0]
        self._setpoint, self._setpoint_change = getattr(self._signals, self._setpoint_name), 0.0
        self._reduced_at_s, self._path_rate_fpm = -inf, 0.0
        self.is_gain_reduced = False

    def update(self, state: State, gust_rms_kt: float, angular_rms_kt: float, dt_s: float) -> None:
        """Take one sample. `angular_rms_kt` is from `scale_gust_for_angles`."""
        signals, means, weight = self._signals, self._means, dt_s / (self._MEAN_FILTER_S + dt_s)
        for name, mean in means.items():
            means[name] = mean + (getattr(signals, name) - mean) * weight
        is_setpoint_moving = getattr(signals, self._setpoint_name) != self._setpoint or self._setpoint_change
        if (
            (is_setpoint_moving and self._detect_setpoint_step())
            or (signals.altitude_rate_fpm != self._path_rate_fpm and self._detect_path_corner())
            or (self._axis == "thrust" and self._is_trading_speed(state))
            or (signals.altitude_rate_fpm and self._is_yielding_to_gusts(gust_rms_kt))
        ):
            self.forget_slow_swings()
        time_s = state.time_s
        for channel, detector, index, is_angular in self._inputs:
            if oscillation := detector.update(
                state[index], time_s, angular_rms_kt if is_angular else gust_rms_kt
            ):
                self._handle_oscillation(channel, oscillation, time_s)
                return

    def _detect_setpoint_step(self) -> bool:
        """Following a new leg, a dial or a sampled law's adjustment is no oscillation."""
        name, min_step = _OUTER_SETPOINTS[self._axis]
        setpoint, last_change = getattr(self._signals, name), self._setpoint_change
        change = setpoint - self._setpoint
        self._setpoint = setpoint
        self._setpoint_change = abs(wrap_180(change) if name == "heading_deg" else change)
        return bool(self._setpoint_change > max(min_step, self._STEP_RATIO * last_change))

    def _detect_path_corner(self) -> bool:
        """Nor is following the steps of a descent path."""
        rate_fpm = self._signals.altitude_rate_fpm
        if is_corner := self._axis != "roll" and abs(rate_fpm - self._path_rate_fpm) > self._MAX_LEVEL_FPM:
            self._path_rate_fpm = rate_fpm
        return is_corner

    def _is_trading_speed(self, state: State) -> bool:
        """Whether whoever flies pitch in place of sild is trading speed for altitude."""
        return (
            "pitch" not in self._loop.autopilot.axes and abs(state.vertical_speed_fpm) > self._MAX_LEVEL_FPM
        )

    def _is_yielding_to_gusts(self, gust_rms_kt: float) -> bool:
        """Near the maximum speed, each gust flattens a descent path, which the aircraft then regains."""
        autopilot = self._loop.autopilot
        is_limited = autopilot.envelope.min_climb_fpm > self._signals.altitude_rate_fpm
        is_yielding = is_limited or autopilot.cascade.limiter.speed_on_pitch.is_active
        return self._axis == "pitch" and gust_rms_kt > CALM_GUST_RMS_KT and is_yielding

    def _choose_signals(self, channel: _Channel, oscillation: Oscillation) -> list[str]:
        """A slow oscillation is the outer loop's, and a weaker inner loop would make it worse."""
        owners, setpoint = self._loop.autopilot.cascade.wiring.owners, _INNER_SETPOINTS.get(self._axis)
        if oscillation.period_s > self._MIN_OUTER_PERIOD_S and setpoint in owners:
            return [setpoint]
        if channel.command == "rudder":  # a weaker aileron could make route following unstable
            return [channel.command]
        return [signal for signal in self._means if signal != setpoint]

    def _handle_oscillation(self, channel: _Channel, oscillation: Oscillation, time_s: float) -> None:
        loop, axis = self._loop, self._axis
        window_s = max(self._RECURRENCE_S, self._RECURRENCE_PERIODS * oscillation.period_s)
        is_recurrence = time_s - self._reduced_at_s < window_s
        action = "release" if is_recurrence else "reduce_gain"
        loop.log.warning(
            "oscillation_detected",
            axis=axis,
            quantity=channel.quantity,
            **oscillation._asdict(),
            action=action,
        )
        if is_recurrence:
            message = (
                f"the {axis} loop oscillates even at a reduced gain ({channel.quantity} "
                f"±{oscillation.amplitude:.3g}, period {oscillation.period_s:.1f} s); check its gains, "
                "or lower the time acceleration and the delay"
            )
            loop.queue_request(Release.from_fault(Fault(FaultCode.OSCILLATION, message, frozenset({axis}))))
        else:
            for signal in self._choose_signals(channel, oscillation):
                loop.queue_request(ReduceGain(signal, self._means[signal]))
        self.is_gain_reduced, self._reduced_at_s = True, time_s
        self.forget_all_swings()

    def forget_slow_swings(self) -> None:
        """Discount the motion so far, except in the body rates."""
        for channel, detector in self._detectors.items():
            if not channel.quantity.endswith("_dps"):
                detector.forget_swings()

    def forget_all_swings(self) -> None:
        """Discount the motion so far."""
        for detector in self._detectors.values():
            detector.forget_swings()
