"""Changes to the control loop, made between ticks.

`stored_name` names a request in recordings and in the event log, so it never changes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from sild.control.controller_info import ControllerInfo
from sild.control.excitation import Excitation
from sild.control.law import LAW_AXES
from sild.control.schedule import Schedule
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.axes import ALL_AXES, AXIS_NAMES, Axes, sort_axes
from sild.flight.faults import Fault
from sild.flight.units import Speed
from sild.flight.weather import Weather
from sild.navigation.plan import FlightPlan
from sild.navigation.route import Route
from sild.navigation.vertical_profile import VerticalProfile, describe_prediction
from sild.navigation.virtual_pilot import PilotKind


@dataclass(frozen=True)
class Request:
    """It is validated before anything changes, and recorded once it has taken effect."""

    stored_name: ClassVar[str]

    def describe(self) -> dict[str, Any]:
        """Return the fields of its event, which only names a controller, schedule or route."""
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Engage(Request):
    """Take `axes`, holding the present speed, altitude or heading where no target was set."""

    stored_name = "engage"
    axes: Axes = ALL_AXES

    def describe(self) -> dict[str, Any]:
        return {"axes": sort_axes(self.axes)}


@dataclass(frozen=True)
class Release(Request):
    """Give `axes` back and clear their targets. `fault` is set when the user did not ask for it."""

    stored_name = "release"
    axes: Axes = ALL_AXES
    reason: str = "release was requested"
    fault: Fault | None = None

    @classmethod
    def from_fault(cls, fault: Fault) -> Release:
        """Return the release that `fault` requires."""
        return cls(fault.axes, fault.message, fault)

    def describe(self) -> dict[str, Any]:
        return {"axes": sort_axes(self.axes)}


@dataclass(frozen=True)
class SetTargets(Request):
    """None leaves a target unchanged. A flight level is a pressure altitude even below the transition."""

    stored_name = "set_targets"
    speed: Speed | None = None
    heading_deg: float | None = None
    altitude_ft: float | None = None
    is_flight_level: bool = False
    cost_index: float | None = None  # without `speed`, it also selects econ

    @property
    def axes(self) -> Axes:
        """The axes whose target it sets."""
        targets = self.speed, self.altitude_ft, self.heading_deg
        return frozenset(axis for axis, target in zip(AXIS_NAMES, targets, strict=True) if target is not None)

    def describe(self) -> dict[str, Any]:
        fields = {
            **vars(self),
            "speed": self.speed and str(self.speed),
            "is_flight_level": self.is_flight_level or None,
        }
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Excite(Request, Excitation):
    """Start a test input. A constant lasts until a target or another setpoint is set on its axis."""

    stored_name = "excite"


@dataclass(frozen=True)
class SetEconSpeed(Request):
    """A speed for `econ` that was learned in flight. With None, the schedule's applies again."""

    stored_name = "set_econ_speed"
    speed_kt: float | None
    phase: str | None = None


@dataclass(frozen=True)
class FollowRoute(Request):
    """With None, leave the route on the present heading. `seed` draws the virtual pilot's delays.

    `plan`, if there is one, is the plan of `route`.
    """

    stored_name = "follow_route"
    route: Route | None
    pilot: PilotKind = "direct"
    seed: int = 0
    plan: FlightPlan | None = None

    @property
    def forecast(self) -> Weather | None:
        """The plan's weather."""
        return self.plan.weather if self.plan else None

    def check_aircraft(self, aircraft: Aircraft) -> None:
        """Raise InputError if `aircraft` cannot fly it."""
        if self.plan:
            self.plan.check_aircraft(aircraft)
            if self.pilot != "direct":
                raise InputError(f"pilot {self.pilot} does not fly a plan's levels; use pilot direct")
        if self.route:
            self.route.check_aircraft(aircraft)

    def describe(self) -> dict[str, Any]:
        fields = super().describe()
        if self.route:
            fields["route"] = self.route.describe()
        if self.plan:
            fields["plan"] = describe_prediction(self.plan.strategy, self.plan.trajectory)
        return fields


@dataclass(frozen=True)
class UseProfile(Request):
    """A vertical profile for the route that is being followed. `reason` is why it was computed."""

    stored_name = "use_profile"
    profile: VerticalProfile
    reason: str

    def describe(self) -> dict[str, Any]:
        return {"reason": self.reason, **describe_prediction(self.profile.strategy, self.profile.trajectory)}


@dataclass(frozen=True)
class UseSchedule(Request):
    """With None, the aircraft profile's gains apply."""

    stored_name = "use_schedule"
    schedule: Schedule | None

    def describe(self) -> dict[str, Any]:
        return {"schedule": self.schedule.describe()} if self.schedule else {}


@dataclass(frozen=True)
class UseController(Request):
    """Give a controller its outputs. With `is_reload`, no other controller is deselected."""

    stored_name = "use_controller"
    controller: ControllerInfo
    values: Mapping[str, Any] = field(default_factory=dict)
    is_reload: bool = False

    def describe(self) -> dict[str, Any]:
        info = self.controller
        return {
            "controller": info.name,
            "outputs": info.outputs,
            "values": info.default_values | dict(self.values),
        }


@dataclass(frozen=True)
class UseLaw(UseController):
    """The same for a speed or heading law."""

    stored_name = "use_law"

    def describe(self) -> dict[str, Any]:
        values = {"values": dict(self.values)} if self.values else {}
        return {"law": self.controller.name, "axis": self.controller.law_axis, **values}


def build_use_request(
    info: ControllerInfo, values: Mapping[str, Any] | None = None, is_reload: bool = False
) -> UseController:
    """Return a UseLaw for a law, and otherwise a UseController."""
    return (UseLaw if info.law_axis else UseController)(info, values or {}, is_reload)


@dataclass(frozen=True)
class _SlotRequest(Request):
    slot: str  # a law's axis, or a controller's name

    def describe(self) -> dict[str, Any]:
        fields = super().describe()
        return {"axis" if self.slot in LAW_AXES else "controller": fields.pop("slot"), **fields}


@dataclass(frozen=True)
class SetParameters(_SlotRequest):
    """Speed gains set here outrank the schedule until the next UseSchedule."""

    stored_name = "set_parameters"
    values: Mapping[str, Any]


@dataclass(frozen=True)
class FallBack(_SlotRequest):
    """Return a failed controller's signals to the shipped controllers."""

    stored_name = "fall_back"


@dataclass(frozen=True)
class DeferSetup(_SlotRequest):
    """The controller's set-up was too slow for the tick, and the shipped controllers fly meanwhile."""

    stored_name = "defer_setup"


@dataclass(frozen=True)
class CompleteSetup(_SlotRequest):
    """The controller's deferred set-up has ended, and it takes over."""

    stored_name = "complete_setup"


@dataclass(frozen=True)
class ReduceGain(Request):
    """Lower the loop gain at `signal`, about `mean`, because the loop oscillates."""

    stored_name = "reduce_gain"
    signal: str
    mean: float
