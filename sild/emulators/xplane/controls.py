"""Combines the pilot, a client's overrides and the autopilot into the controls that the aircraft gets."""

from math import inf, isfinite, isnan, nan

from sild.emulators.autopilot import StandInAutopilot, compute_heading_hold
from sild.emulators.xplane.outputs import WEST_VARIATION_DEG
from sild.flight.axes import Axes, Axis
from sild.flight.state import Commands, State
from sild.flight.units import clamp
from sild.sims.xplane.protocol import UNUSED

FLIGHT_DIRECTOR = "cockpit2/autopilot/flight_director_mode"
AUTOTHROTTLE = "cockpit2/autopilot/autothrottle_enabled"
HEADING_BUG = "cockpit2/autopilot/heading_dial_deg_mag_pilot"
ELEVATOR_TRIM = "cockpit2/controls/elevator_trim"

_PITCH_HOLD = "cockpit2/autopilot/sync_hold_pitch_deg"
_ROLL_HOLD = "cockpit2/autopilot/sync_hold_roll_deg"
_SPEEDBRAKE = "cockpit2/controls/speedbrake_ratio"
_OVERRIDE_THROTTLES = "operation/override/override_throttles"
_OVERRIDE_JOYSTICK = "operation/override/override_joystick"
_YOKE_AXES = ("pitch", "roll", "heading")  # in the order of group 8's slots
_YOKE_GROUP, _LEVERS_GROUP = 8, 25
_SPEEDBRAKE_SLOT = (13, 6)
_LEVER_PRIORITY_S = 0.5  # how long a moved hardware lever takes precedence over a DATA write
_SERVO_PER_DEG = 0.04
_SERVO_PER_DPS = 0.015
_TRIM_PER_SERVO_S = 0.2


class FlightControls:
    """An override flag outranks a DATA slot, which outranks the pilot. Servos and trim add to the yoke.

    As in X-Plane, the servos engage in both axes, and hold the attitude in one that has no mode selected.
    """

    def __init__(self, autopilot: StandInAutopilot, engine_count: int, trimmed: Commands) -> None:
        self._autopilot = autopilot
        self._throttles = [f"flightmodel/engine/ENGN_thro_use[{index}]" for index in range(engine_count)]
        self._flags = [
            _OVERRIDE_THROTTLES,
            _OVERRIDE_JOYSTICK,
            *(f"{_OVERRIDE_JOYSTICK}_{axis}" for axis in _YOKE_AXES),
        ]
        yoke = [f"joystick/yoke_{axis}_ratio" for axis in _YOKE_AXES]
        modes = [FLIGHT_DIRECTOR, AUTOTHROTTLE, HEADING_BUG, _PITCH_HOLD, _ROLL_HOLD]
        self.datarefs = dict.fromkeys(
            [*self._flags, *yoke, *self._throttles, *modes, ELEVATOR_TRIM, _SPEEDBRAKE], 0.0
        )
        self.datarefs[FLIGHT_DIRECTOR] = 1.0
        self.data_slots: dict[tuple[int, int], float] = {}  # overridden by DATA, by group and slot
        self.is_heading_selected = False  # by a client; the pilot selects it through `autopilot`
        self._had_pilot_mode = False
        self.start_flight(trimmed)

    def start_flight(self, trimmed: Commands) -> None:
        """Move the controls to `trimmed`. Overrides are kept."""
        self.hardware = self.inputs = trimmed  # the pilot's devices; the cockpit's levers and yoke
        self.applied = trimmed._replace(speedbrake=0.0)
        self.lever = self._pilot_lever = trimmed.throttle
        self._lever_idle_s = inf
        self.datarefs[ELEVATOR_TRIM] = self.datarefs[_SPEEDBRAKE] = 0.0
        self._mirror_inputs()

    def clear_overrides(self) -> None:
        """Clear every override flag and DATA slot."""
        self.datarefs |= dict.fromkeys(self._flags, 0.0)
        self.data_slots.clear()
        self._mirror_inputs()

    def get_held_axes(self) -> Axes:
        """Return the axes in which a client has locked the pilot out."""
        axes: set[Axis] = set()
        if self.datarefs[_OVERRIDE_THROTTLES] or any(group != _YOKE_GROUP for group, _ in self.data_slots):
            axes.add("thrust")
        for slot, yoke_axis in enumerate(_YOKE_AXES):
            if self._is_flag_set(yoke_axis) or (_YOKE_GROUP, slot) in self.data_slots:
                axes.add("pitch" if yoke_axis == "pitch" else "roll")
        return frozenset(axes)

    def write_data(self, groups: dict[int, list[float]]) -> None:
        """Override the writable slots in `groups`, and release those that are UNUSED."""
        yoke_slots = [(_YOKE_GROUP, slot) for slot in range(len(_YOKE_AXES))]
        lever_slots = [(_LEVERS_GROUP, slot) for slot in range(len(self._throttles))]
        for group, slot in (*yoke_slots, *lever_slots, _SPEEDBRAKE_SLOT):
            value = groups[group][slot] if group in groups else nan
            if value == UNUSED:
                self.data_slots.pop((group, slot), None)
            elif isfinite(value):
                self.data_slots[group, slot] = value

    def has_servos_on(self) -> bool:
        """Return whether the autopilot is engaged."""
        return self.datarefs[FLIGHT_DIRECTOR] == 2

    def get_lateral_mode(self) -> float:
        """Return 1 for heading select, or 0 for roll hold."""
        return float(self.is_heading_selected or not isnan(self._autopilot.heading_deg))

    def get_vertical_mode(self) -> float:
        """Return 6 for altitude hold, or 3 for pitch hold."""
        return 3.0 if isnan(self._autopilot.altitude_ft) else 6.0

    def set_director_mode(self, mode: float) -> None:
        """Set 0 for off, 1 for the flight director alone, or 2 for servos on."""
        self.datarefs[FLIGHT_DIRECTOR] = mode
        if not self.has_servos_on():
            self._autopilot.heading_deg = self._autopilot.altitude_ft = nan
            self._had_pilot_mode = False

    def set_autothrottle_mode(self, mode: float, ias_kt: float) -> None:
        """Hold `ias_kt` if `mode` is positive. 0 is off but armed, and -1 is disarmed."""
        self.datarefs[AUTOTHROTTLE] = mode
        self._autopilot.speed_kt = ias_kt if mode > 0 else nan

    def toggle_heading_mode(self) -> None:
        """Select or deselect heading mode, which steers to the heading bug."""
        self.is_heading_selected = not self.get_lateral_mode()
        if not self.is_heading_selected:
            self._autopilot.heading_deg = nan

    def step(self, state: State, hardware: Commands, pilot_lever: float, frame_s: float, dt_s: float) -> None:
        """Update `applied`. `pilot_lever` has no noise; `frame_s` is wall time, and `dt_s` simulator time."""
        self._update_modes(state)
        self._lever_idle_s = self._lever_idle_s + frame_s if pilot_lever == self._pilot_lever else 0.0
        self._pilot_lever = pilot_lever
        held = self._autopilot.step(state, Commands(nan, nan, nan, nan), dt_s)
        self._move_lever(hardware.throttle, held.throttle)
        self.hardware = hardware
        self.inputs = Commands(self.lever, *(self._get_yoke(slot, hardware[1 + slot]) for slot in range(3)))
        throttle = self.lever
        if self.datarefs[_OVERRIDE_THROTTLES]:
            throttle = sum(clamp(self.datarefs[name], 0.0, 1.0) for name in self._throttles) / len(
                self._throttles
            )
        elevator, aileron, rudder = self._run_servos(state, held, dt_s)
        self.datarefs[_SPEEDBRAKE] = self.data_slots.get(_SPEEDBRAKE_SLOT, self.datarefs[_SPEEDBRAKE])
        self.applied = Commands(
            throttle,
            clamp(self.inputs.elevator + elevator + self.datarefs[ELEVATOR_TRIM], -1.0, 1.0),
            clamp(self.inputs.aileron + aileron, -1.0, 1.0),
            clamp(self.inputs.rudder + rudder, -1.0, 1.0),
            speedbrake=clamp(self.datarefs[_SPEEDBRAKE], 0.0, 1.0),
        )
        self._mirror_inputs()

    def _update_modes(self, state: State) -> None:
        """Reflect in the datarefs the setpoints that the pilot has given `autopilot`."""
        datarefs, engaged_axes = self.datarefs, self._autopilot.get_engaged_axes()
        has_pilot_mode = bool(engaged_axes - {"thrust"})
        if has_pilot_mode != self._had_pilot_mode:
            datarefs[FLIGHT_DIRECTOR] = 2.0 if has_pilot_mode else 1.0
            self.is_heading_selected = False
        self._had_pilot_mode = has_pilot_mode
        datarefs[AUTOTHROTTLE] = 1.0 if "thrust" in engaged_axes else min(datarefs[AUTOTHROTTLE], 0.0)
        if not self.has_servos_on() or "pitch" in engaged_axes:
            datarefs[_PITCH_HOLD] = state.pitch_deg
        if not self.has_servos_on() or self.get_lateral_mode():
            datarefs[_ROLL_HOLD] = 0.0

    def _move_lever(self, hardware_lever: float, autothrottle_lever: float) -> None:
        slots = [(_LEVERS_GROUP, index) for index in range(len(self._throttles))]
        if self._lever_idle_s < _LEVER_PRIORITY_S:
            self.lever = hardware_lever
        elif any(slot in self.data_slots for slot in slots):
            levers = [clamp(self.data_slots.get(slot, self.lever), 0.0, 1.0) for slot in slots]
            self.lever = sum(levers) / len(levers)
        elif not isnan(autothrottle_lever):
            self.lever = autothrottle_lever
        elif hardware_lever != self.hardware.throttle:
            self.lever = hardware_lever

    def _is_flag_set(self, yoke_axis: str) -> bool:
        return bool(self.datarefs[_OVERRIDE_JOYSTICK] or self.datarefs[f"{_OVERRIDE_JOYSTICK}_{yoke_axis}"])

    def _get_yoke(self, slot: int, hardware_position: float) -> float:
        if self._is_flag_set(_YOKE_AXES[slot]):
            return clamp(self.datarefs[f"joystick/yoke_{_YOKE_AXES[slot]}_ratio"], -1.0, 1.0)
        return clamp(self.data_slots.get((_YOKE_GROUP, slot), hardware_position), -1.0, 1.0)

    def _run_servos(self, state: State, held: Commands, dt_s: float) -> tuple[float, float, float]:
        """Return the servos' elevator, aileron and rudder, and trim the elevator servo's load away."""
        if not self.has_servos_on():
            return 0.0, 0.0, 0.0
        datarefs = self.datarefs
        elevator = held.elevator - datarefs[ELEVATOR_TRIM]
        if isnan(elevator):
            elevator = clamp(_SERVO_PER_DEG * (datarefs[_PITCH_HOLD] - state.pitch_deg), -1.0, 1.0)
        datarefs[ELEVATOR_TRIM] = clamp(
            datarefs[ELEVATOR_TRIM] + _TRIM_PER_SERVO_S * elevator * dt_s, -1.0, 1.0
        )
        if not isnan(held.aileron):
            return elevator, held.aileron, held.rudder
        if self.is_heading_selected:
            return elevator, *compute_heading_hold(state, datarefs[HEADING_BUG] - WEST_VARIATION_DEG)
        aileron = (
            _SERVO_PER_DEG * (datarefs[_ROLL_HOLD] - state.roll_deg) - _SERVO_PER_DPS * state.roll_rate_dps
        )
        return elevator, aileron, 0.0

    def _mirror_inputs(self) -> None:
        """Without its override flag, a control's dataref is rewritten on every frame."""
        if not self.datarefs[_OVERRIDE_THROTTLES]:
            self.datarefs |= dict.fromkeys(self._throttles, self.applied.throttle)
        for slot, yoke_axis in enumerate(_YOKE_AXES):
            if not self._is_flag_set(yoke_axis):
                self.datarefs[f"joystick/yoke_{yoke_axis}_ratio"] = self.inputs[1 + slot]
