"""A maneuver that excites the axes of any controller, and the measures of how it was flown."""

from collections.abc import Callable, Iterable, Sequence
from math import copysign, sqrt
from typing import Any, NamedTuple

import numpy as np

from sild.control.controller_info import ControllerInfo
from sild.control.envelope import MIN_ALTITUDE_FT
from sild.control.signals import SIGNAL_AXES
from sild.flight.atmosphere import compute_temperature_ratio
from sild.flight.geodesy import offset_position
from sild.flight.state import State
from sild.flight.units import FPS_PER_KT, GRAVITY_MPS2, M_PER_FT, MPS_PER_KT, Speed, wrap_180
from sild.navigation.route import Route, Waypoint
from sild.runtime.control_loop import ControlLoop
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import FollowRoute, SetTargets
from sild.studies.campaign.trace_metrics import Array, Trace, build_trace, compute_energy_height_ft

TYPICAL_TSFC = 0.42  # a high-bypass turbofan's
FUEL_MEASURE, COMFORT_MEASURE = "lb_per_nm", "acceleration_rms_g"
# Each tracking measure, in the order of `ManeuverMeter`'s errors, by the signal whose error it is.
TRACKING_MEASURES = {
    "speed_kt": "speed_rms_kt",
    "altitude_ft": "altitude_rms_ft",
    "heading_deg": "heading_rms_deg",
    "vertical_speed_fpm": "vertical_speed_rms_fpm",
    "pitch_deg": "pitch_rms_deg",
    "bank_deg": "bank_rms_deg",
    "route": "cross_track_rms_m",
}
ACTIVITY_MEASURES = {name: f"{name}_travel" for name in ("throttle", "elevator", "aileron", "rudder")}

_AXIS_TARGETS = {"thrust": "speed_kt", "pitch": "altitude_ft", "roll": "heading_deg"}
_MIN_STEP_KT = 2.0
# The other steps are in proportion to the speed's.
_ALTITUDE_FT_PER_KT, _HEADING_DEG_PER_KT, _OFFSET_M_PER_KT = 30.0, 1.0, 50.0
_ROUTE_LENGTH_M = 3e6


def list_measures(controllers: Iterable[ControllerInfo]) -> list[str]:
    """Return the measures of the targets and commands on their axes, and of their inputs there."""
    signals = set()
    for info in controllers:
        axes = {SIGNAL_AXES[signal] for signal in info.outputs}
        signals |= {_AXIS_TARGETS[axis] for axis in axes}
        signals |= {name for name in (*info.inputs, *ACTIVITY_MEASURES) if SIGNAL_AXES[name] in axes}
        if info.law_axis == "heading" or "heading_deg" in info.outputs:
            signals.add("route")
    if "route" in signals:
        signals.discard("heading_deg")
    named = TRACKING_MEASURES | ACTIVITY_MEASURES
    return [
        FUEL_MEASURE,
        *(measure for signal, measure in named.items() if signal in signals),
        COMFORT_MEASURE,
    ]


def compute_tsfc_scale(altitude_ft: float, mach: float) -> float:
    """Return (1 + M) √θ, with which a turbofan's specific fuel consumption grows."""
    return (1.0 + mach) * sqrt(compute_temperature_ratio(altitude_ft))


def compute_stored_lb_per_ft(state: State, tsfc: float) -> float:
    """Return the fuel that one foot of energy height takes. `tsfc` is static, in lb/h for each lb."""
    hourly_distance_ft = state.tas_kt * FPS_PER_KT * 3600
    return tsfc * compute_tsfc_scale(state.altitude_ft, state.mach) * state.weight_lb / hourly_distance_ft


def is_climbing_case(seed: Any) -> Any:
    """Whether the maneuver of a campaign's case with `seed` starts with a climb."""
    return seed % 2 == 0


class Maneuver(NamedTuple):
    """A step of the speed, and of each other target that `measures` has, and halfway through a step back.

    The return keeps a slow controller from saving fuel by not arriving.
    """

    measures: Sequence[str]
    origin: State  # the steady flight that it starts from and returns to
    speed_step_kt: float
    is_climb: bool

    def fly(self, loop: ControlLoop, fly_for: Callable[[float], object], duration_s: float) -> None:
        """`fly_for(seconds)` ticks `loop`."""
        step_kt = copysign(max(abs(self.speed_step_kt), _MIN_STEP_KT), self.speed_step_kt)
        for offset_kt in (step_kt, 0.0):
            self._set_targets(loop, offset_kt)
            fly_for(duration_s / 2)

    def _set_targets(self, loop: ControlLoop, offset_kt: float) -> None:
        origin, altitude_ft, heading_deg = self.origin, None, None
        if TRACKING_MEASURES["altitude_ft"] in self.measures:
            step_ft, ceiling_ft = (
                _ALTITUDE_FT_PER_KT * abs(offset_kt),
                loop.autopilot.aircraft.limits.ceiling_ft,
            )
            start_ft = min(max(origin.altitude_ft, MIN_ALTITUDE_FT), ceiling_ft)
            is_climb = (
                start_ft + step_ft <= ceiling_ft if self.is_climb else start_ft - step_ft < MIN_ALTITUDE_FT
            )
            altitude_ft = start_ft + (step_ft if is_climb else -step_ft)
        if TRACKING_MEASURES["heading_deg"] in self.measures:
            heading_deg = origin.heading_deg + _HEADING_DEG_PER_KT * offset_kt
        speed = Speed("kt", origin.ias_kt + offset_kt)
        loop.apply_request(SetTargets(speed, heading_deg, altitude_ft, is_flight_level=True))
        if TRACKING_MEASURES["route"] in self.measures:
            start = offset_position(
                (origin.lat_deg, origin.lon_deg), origin.track_deg + 90, _OFFSET_M_PER_KT * offset_kt
            )
            end = offset_position(start, origin.track_deg, _ROUTE_LENGTH_M)
            loop.apply_request(FollowRoute(Route("maneuver", [Waypoint(*start), Waypoint(*end)])))


class ManeuverMeter(Observer):
    """Add it to the observers of `loop`. `tsfc` is the static lb/h for each further lb of thrust."""

    def __init__(self, loop: ControlLoop, tsfc: float = TYPICAL_TSFC) -> None:
        self._loop, self._tsfc = loop, tsfc
        self._start_interval()

    def _start_interval(self) -> None:
        self._states = [self._loop.autopilot.state]
        self._errors: list[tuple[float, ...]] = []
        self._commands: list[tuple[float, ...]] = []
        self._start_lb, self._start_nm = self._loop.fuel.used_lb, self._loop.fuel.distance_nm

    def on_tick(self, record: TickRecord) -> None:
        if record.commands is None:
            return
        state, autopilot = record.state, self._loop.autopilot
        targets, signals = autopilot.targets.setpoints, autopilot.cascade.signals
        self._states.append(state)
        self._commands.append(record.commands[: len(ACTIVITY_MEASURES)])
        self._errors.append(
            (
                state.ias_kt - targets.speed_kt,
                state.altitude_ft - targets.altitude_ft,
                wrap_180(state.heading_deg - targets.heading_deg),
                state.vertical_speed_fpm - signals.vertical_speed_fpm,
                state.pitch_deg - signals.pitch_deg,
                state.roll_deg - signals.bank_deg,
                targets.route.cross_track_m if targets.route else 0.0,
            )
        )

    def measure_interval(self) -> dict[str, float]:
        """Return every measure since the last call. Travel is the sum of a command's movements."""
        trace = build_trace(self._states)
        errors_rms = np.sqrt(np.square(self._errors).mean(axis=0))
        travels = abs(np.diff(self._commands, axis=0)).sum(axis=0)
        measures = {
            FUEL_MEASURE: self._compute_lb_per_nm(trace),
            **dict(zip(TRACKING_MEASURES.values(), errors_rms.tolist(), strict=True)),
            **dict(zip(ACTIVITY_MEASURES.values(), travels.tolist(), strict=True)),
            COMFORT_MEASURE: _compute_acceleration_rms_g(trace),
        }
        self._start_interval()
        return measures

    def _compute_lb_per_nm(self, trace: Trace) -> float:
        """The fuel that was stored as speed or altitude is not counted."""
        start, fuel = self._states[0], self._loop.fuel
        energy_ft = compute_energy_height_ft(trace)
        stored_lb = compute_stored_lb_per_ft(start, self._tsfc) * (energy_ft[-1] - energy_ft[0])
        return float((fuel.used_lb - self._start_lb - stored_lb) / (fuel.distance_nm - self._start_nm))


def _compute_acceleration_rms_g(trace: Trace) -> float:
    """Compute the RMS of what a passenger feels fore and aft, sideways, and above or below 1 g."""

    def differentiate_g(velocity_mps: Array) -> Array:
        return np.asarray(np.gradient(velocity_mps, trace["time_s"]) / GRAVITY_MPS2)

    ground_mps = trace["ground_speed_kt"] * MPS_PER_KT * np.exp(1j * np.radians(trace["track_deg"]))
    horizontal_g = differentiate_g(ground_mps) * np.exp(-1j * np.radians(trace["heading_deg"]))
    vertical_g = 1 + differentiate_g(trace["vertical_speed_fpm"] * M_PER_FT / 60)
    # As seen from behind, with the imaginary axis up, and then rotated into the banked cabin.
    cabin_g = (horizontal_g.imag + 1j * vertical_g) * np.exp(1j * np.radians(trace["roll_deg"]))
    return float(np.sqrt(np.mean(horizontal_g.real**2 + abs(cabin_g - 1j) ** 2)))
