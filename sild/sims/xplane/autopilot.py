"""X-Plane's own autopilot and autothrottle: conflicts with sild's axes, and steering to a heading bug."""

from math import inf, isnan, nan

from sild.flight.axes import Axes
from sild.flight.faults import Fault, FaultCode
from sild.flight.state import State
from sild.sims.udp import UdpPort
from sild.sims.xplane.channel_decoder import ChannelValues
from sild.sims.xplane.channels import ELEVATOR_TRIM, FLIGHT_DIRECTOR, SERVOS_ON
from sild.sims.xplane.protocol import encode_command, encode_write

SERVOS_OFF = encode_command("autopilot/servos_off_any")

_THRUST: Axes = frozenset({"thrust"})
_PITCH: Axes = frozenset({"pitch"})
_ROLL: Axes = frozenset({"roll"})
_ROLL_HOLD_MODE = 0.0
_HEADING_SELECT_MODE = 1.0
_PITCH_HOLD_MODE = 3.0
_RETRY_INTERVAL_S = 0.7  # the heading command toggles, so its effect must have been read back first
_ENGAGE_TIMEOUT_S = 4.0
_DEBOUNCE_S = 0.15  # a reordered reply may show the previous mode


def find_autopilot_conflicts(values: ChannelValues, axes: Axes, is_steering: bool) -> list[Fault]:
    """Return a fault for those of `axes` that X-Plane drives. `is_steering`: sild selected its heading mode.

    The servos always engage in both axes. With a mode selected in one, the other's attitude hold is no
    conflict, because AttitudeHoldSync neutralizes it.
    """
    conflicts = {}
    if values["autothrottle"] > 0.0:
        conflicts["X-Plane's autothrottle is engaged; disconnect it"] = _THRUST
    if values["add_on_autopilot"] > 0.0:
        conflicts["the aircraft's own autopilot is engaged; disconnect it, or engage only thrust"] = (
            _PITCH | _ROLL
        )
    elif values["flight_director"] == SERVOS_ON:
        has_lateral_mode = values["lateral_mode"] > _ROLL_HOLD_MODE and not is_steering
        has_vertical_mode = values["vertical_mode"] > _PITCH_HOLD_MODE
        if has_lateral_mode != has_vertical_mode:
            mode, axis = ("lateral", _ROLL) if has_lateral_mode else ("vertical", _PITCH)
            conflicts[f"X-Plane's autopilot is engaged in a {mode} mode; deselect it"] = axis
        elif not is_steering:
            conflicts["X-Plane's autopilot is engaged; disconnect it, or engage only thrust"] = _PITCH | _ROLL
    return [
        Fault(FaultCode.CONTROL_CONFLICT, message, driven_axes & axes)
        for message, driven_axes in conflicts.items()
        if driven_axes & axes
    ]


class AutopilotMonitor:
    """Reports the pilot engaging or disconnecting X-Plane's autopilot or autothrottle on an acquired axis.

    A button press is not visible over UDP, so a disconnect is detected as a decrease of the mode.
    """

    def __init__(self, values: ChannelValues) -> None:
        self._values = values
        self._max_director_mode = -inf
        self._max_autothrottle_mode = -inf
        self._first_seen_s: dict[Fault, float] = {}

    def find_faults(self, axes: Axes, is_steering: bool, now_s: float) -> list[Fault]:
        """Return the faults of `axes` that have lasted for the debounce time. Call it periodically."""
        director_mode, autothrottle_mode = self._values["flight_director"], self._values["autothrottle"]
        faults = find_autopilot_conflicts(self._values, axes, is_steering)
        if "thrust" not in axes or autothrottle_mode > self._max_autothrottle_mode:
            self._max_autothrottle_mode = min(autothrottle_mode, 0.0) if "thrust" in axes else -inf
        elif autothrottle_mode < self._max_autothrottle_mode:
            faults.append(Fault(FaultCode.PILOT_OVERRIDE, "the pilot disconnected the autothrottle", _THRUST))
        if is_steering or axes <= _THRUST:
            self._max_director_mode = -inf
        elif director_mode > self._max_director_mode:
            self._max_director_mode = director_mode
        elif director_mode < self._max_director_mode:
            faults.append(_build_disconnect_fault(axes))
        self._first_seen_s = {fault: self._first_seen_s.get(fault, now_s) for fault in faults}
        return [fault for fault in faults if now_s - self._first_seen_s[fault] >= _DEBOUNCE_S]


def _build_disconnect_fault(axes: Axes) -> Fault:
    return Fault(FaultCode.PILOT_OVERRIDE, "the pilot disconnected X-Plane's autopilot", axes - _THRUST)


class AttitudeHoldSync:
    """Keeps the engaged autopilot's pitch hold, roll hold and automatic trim from opposing sild."""

    def __init__(self, port: UdpPort, values: ChannelValues) -> None:
        self._port = port
        self._values = values
        self._elevator_trim = nan

    def reset_trim(self) -> None:
        """Take the trim to hold from the next `write_setpoints`."""
        self._elevator_trim = nan

    def write_setpoints(self, state: State, axes: Axes, steering: HeadingAutopilot | None) -> None:
        """Set the attitude holds of `axes` to the current attitude, so that they have no error to correct."""
        if steering is None and self._values["flight_director"] != SERVOS_ON:
            self._elevator_trim = nan
            return
        setpoints = {}
        if "pitch" in axes or (steering is not None and steering.has_engaged_servos):
            setpoints["cockpit2/autopilot/sync_hold_pitch_deg"] = state.pitch_deg
        if "pitch" in axes:
            if isnan(self._elevator_trim):
                self._elevator_trim = self._values["elevator_trim"]
            setpoints[ELEVATOR_TRIM] = self._elevator_trim
        if "roll" in axes and steering is None:
            setpoints["cockpit2/autopilot/sync_hold_roll_deg"] = state.roll_deg
        for name, value in setpoints.items():
            if not isnan(value):
                self._port.send(encode_write(name, value))


class HeadingAutopilot:
    """Engages X-Plane's autopilot in heading mode, once, and sets its heading bug."""

    def __init__(self, port: UdpPort, values: ChannelValues, is_pilots: bool, now_s: float) -> None:
        """`is_pilots`: the pilot had already engaged the servos, so sild must not disconnect them."""
        self._port = port
        self._values = values
        self._has_engaged = False
        self._last_steering_s = now_s
        self._last_attempt_s = -inf
        self.has_engaged_servos = not is_pilots

    def write_heading_bug(self, heading_deg: float, variation_deg: float) -> None:
        """Send the true heading `heading_deg` as a magnetic one."""
        if not isnan(variation_deg):
            magnetic_deg = (heading_deg - variation_deg) % 360
            self._port.send(encode_write("cockpit2/autopilot/heading_dial_deg_mag_pilot", magnetic_deg))

    def find_faults(self, axes: Axes, now_s: float) -> list[Fault]:
        """Retry the engagement if it is due, and return a fault if the autopilot is not steering."""
        director_mode, lateral_mode = self._values["flight_director"], self._values["lateral_mode"]
        is_known = not (isnan(director_mode) or isnan(lateral_mode))
        is_steering = director_mode == SERVOS_ON and lateral_mode == _HEADING_SELECT_MODE
        self._has_engaged |= is_steering
        if is_steering or not is_known:
            self._last_steering_s = now_s
        if self._has_engaged:
            if now_s - self._last_steering_s < _DEBOUNCE_S:
                return []
            if director_mode != SERVOS_ON:
                return [_build_disconnect_fault(axes)]
            return [
                Fault(FaultCode.SIMULATOR_AUTOPILOT_FAILED, "X-Plane's autopilot left heading mode", _ROLL)
            ]
        if self._last_attempt_s == -inf or (is_known and now_s - self._last_attempt_s >= _RETRY_INTERVAL_S):
            self._last_attempt_s = now_s
            self._port.send(encode_write(FLIGHT_DIRECTOR, SERVOS_ON))
            self._port.send(encode_command("autopilot/servos_on"))
            if lateral_mode != _HEADING_SELECT_MODE:
                self._port.send(encode_command("autopilot/heading"))
        if now_s - self._last_steering_s > _ENGAGE_TIMEOUT_S:
            message = (
                "X-Plane's autopilot did not enter heading mode; use a heading law that moves the ailerons"
            )
            return [Fault(FaultCode.SIMULATOR_AUTOPILOT_FAILED, message, _ROLL)]
        return []
