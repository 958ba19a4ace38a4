"""A controller or law alone, on a synthetic steady flight."""

from sild.control.controller_info import ControllerInfo
from sild.control.host_factory import create_host
from sild.control.signals import SIGNAL_AXES, Signals, measure_signal
from sild.flight.aircraft import load_aircraft
from sild.flight.axes import COMMAND_AXES
from sild.flight.condition import Condition
from sild.flight.units import wrap_180
from sild.navigation.guidance import Guidance
from sild.sims.coarse import CoarseSim

START = Condition(20_000, 140_000, 260, heading_deg=350)
TICK_HZ = 10.0
CONTROLLER_TICK_HZ = 50.0  # a slower tick would cost a surface's loop much of its phase margin
DT_S = 0.02

# An output within this of its trimmed value counts as at rest. The default is for angles and knots.
_TOLERANCES = dict.fromkeys(("throttle", "elevator", "aileron", "rudder", "speedbrake"), 0.05) | {
    "altitude_ft": 50.0,
    "vertical_speed_fpm": 100.0,
}
# The size of a unit error in each setpoint.
_ERROR_UNITS = {"altitude_ft": 10.0, "vertical_speed_fpm": 10.0, "pitch_deg": 0.1}


class OpenLoopBench:
    """The aircraft does not respond. It is on target, and on a leg if `on_route`."""

    def __init__(self, info: ControllerInfo, on_route: bool = False) -> None:
        aircraft = load_aircraft()
        self.host = create_host(info, aircraft.loops)
        self.state = state = CoarseSim(aircraft, START, TICK_HZ).read()
        self._trimmed = {signal: measure_signal(signal, state) for signal in SIGNAL_AXES}
        self.signals = Signals(**self._trimmed)  # type: ignore[arg-type]
        self.signals.min_speed_kt, self.signals.max_speed_kt = 200.0, aircraft.limits.vmo_kt
        course_deg = state.heading_deg
        leg = Guidance(1, 0.0, 1e5, course_deg, course_deg, course_deg, 0.0, 0.0, False, 1.4, 8.0)
        self._leg = leg if on_route else None
        # A law's error is in its own quantity alone.
        self._error_signals = info.inputs[: 1 if info.law_axis else None]
        self._outputs = info.outputs[: 1 if info.law_axis else None]

    def step(self, dt_s: float = DT_S, error: float = 0.0) -> float:
        """Return the largest move of an output from its trimmed value, in tolerances.

        `error` is added to the inputs that are setpoints: in knots, degrees, or tens of feet.
        """
        self.state = self.state._replace(time_s=self.state.time_s + dt_s)
        signals = self.signals
        for signal in ("speed_kt", "altitude_ft", "heading_deg", *self._error_signals):
            has_error = signal in self._error_signals and signal not in COMMAND_AXES
            setattr(
                signals, signal, self._trimmed[signal] + has_error * error * _ERROR_UNITS.get(signal, 1.0)
            )
        signals.heading_deg %= 360.0
        signals.route = self._leg and self._leg._replace(
            cross_track_m=-100.0 * error, bearing_deg=signals.heading_deg
        )
        self.host.step(self.state, signals, dt_s)
        return max(map(self._get_deviation, self._outputs))

    def _get_deviation(self, signal: str) -> float:
        deviation: float = getattr(self.signals, signal) - self._trimmed[signal]
        return abs(wrap_180(deviation) if signal == "heading_deg" else deviation) / _TOLERANCES.get(
            signal, 1.0
        )


def create_benches(info: ControllerInfo) -> list[OpenLoopBench]:
    """Whatever steers gets a second bench, on a route."""
    steers = info.law_axis == "heading" or "heading_deg" in info.outputs
    return [OpenLoopBench(info), OpenLoopBench(info, on_route=True)] if steers else [OpenLoopBench(info)]
