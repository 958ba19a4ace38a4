"""Following a gain schedule in flight."""

from collections.abc import Iterable, Sequence
from math import isfinite, nan
from typing import Any

from structlog.typing import FilteringBoundLogger

from sild.control.cascade import Cascade
from sild.control.fallback import GAIN_RANGES
from sild.control.host import ControllerHost
from sild.control.parameters import flatten_values
from sild.control.registry import get_unique_name
from sild.control.schedule import Schedule
from sild.control.scheduled_controller import ScheduledController
from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.condition import FlightCondition
from sild.flight.state import State


class GainScheduler:
    """Sets parameters from the schedule at the present flight condition, except those set by hand."""

    def __init__(self, aircraft: Aircraft, cascade: Cascade, log: FilteringBoundLogger) -> None:
        self._aircraft, self._cascade, self._log = aircraft, cascade, log
        loops = aircraft.loops
        self._profile_gains = loops.speed_kp, loops.speed_ki, loops.speed_kd
        self.schedule: Schedule | None = None
        self._gains: Sequence[float] = self._profile_gains
        self._condition: FlightCondition | None = None  # at the last look-up of the gains
        self._econ_speed_kt: float | None = None  # at that condition, once it has been asked for
        self.outside_axes: list[str] = []
        self._manual_values: dict[str, dict[str, float]] = {}  # by slot, then by element
        self._controllers: dict[str, ScheduledController] = {}  # by name: those that the schedule sets
        self._is_edge_reported = False
        self._mismatched_names: set[str] = set()
        self._unreported_names: set[str] = set()

    def _find_hosts(self, schedule: Schedule | None) -> list[ControllerHost]:
        """Return the hosts in use that `schedule` has parameters for."""
        hosts = self._cascade.selection.hosts_by_slot.values()
        return [host for host in hosts if schedule and get_unique_name(host.info) in schedule.controllers]

    def set_schedule(self, schedule: Schedule | None) -> None:
        """With None, the aircraft profile's gains apply. Raises InputError, with nothing changed.

        The schedule outranks earlier values set by hand. A parameter that it stops setting gets its default.
        """
        controllers = {}
        if schedule:
            schedule.check_aircraft(self._aircraft)
            controllers = {
                get_unique_name(host.info): ScheduledController(
                    schedule, host, self._controllers.get(get_unique_name(host.info))
                )
                for host in self._find_hosts(schedule)
            }
        for host in self._find_hosts(self.schedule):
            if previous := self._controllers.get(get_unique_name(host.info)):
                kept = self._manual_values.get(host.info.slot, {}).keys()
                successor = controllers.get(get_unique_name(host.info))
                previous.restore_defaults(self._cascade, host, kept, successor)
        self.schedule, self._controllers = schedule, controllers
        self._gains, self._condition = self._profile_gains, None
        self.outside_axes, self._manual_values, self._mismatched_names = [], {}, set()
        self._is_edge_reported = False
        self._unreported_names = set(schedule.controllers if schedule else ())

    def override_values(self, host: ControllerHost, keys: Iterable[str]) -> None:
        """Keep the present values of `keys`, such as `gain` or `scales[0]`, until the next schedule."""
        prefixes = tuple(f"{key}[" for key in keys)
        self._manual_values.setdefault(host.info.slot, {}).update(
            (name, value)
            for name, value in flatten_values(host.values).items()
            if f"{name}[".startswith(prefixes)
        )

    def clear_overrides(self, slot: str) -> None:
        """Forget the values set by hand on a controller that is no longer in use."""
        self._manual_values.pop(slot, None)

    def update_values(self, state: State, is_engaged: bool, is_cruising: bool = True) -> None:
        """Look the flight condition up, and set the parameters of the controllers in use."""
        if (schedule := self.schedule) is None:
            self.apply_speed_gains()
            return
        condition = FlightCondition.from_state(state, self._aircraft.cruise)
        if schedule.gains:
            self._gains, self._condition = schedule.gains.interpolate(condition)[:3], condition
            self._econ_speed_kt = None
        self.apply_speed_gains()
        if schedule.controllers:
            self._apply_named_values(schedule, condition, is_engaged)
        if isfinite(state.altitude_ft):
            tolerance = 0.005 if self.outside_axes else 0.02
            outside = schedule.find_outside_axes(condition, tolerance, self._controllers)
            self._is_edge_reported &= bool(outside)
            if outside and is_cruising and not self._is_edge_reported:
                self._is_edge_reported = True
                self._log.warning(
                    "schedule_edge", outside=outside, detail="using the values at the schedule's edge"
                )
            self.outside_axes = outside

    def get_econ_speed_kt(self) -> float:
        """Return the schedule's speed, or NaN. Its thrust limit is costly, so it is computed on demand."""
        if self.schedule is None or self._condition is None:
            return nan
        if self._econ_speed_kt is None:
            self._econ_speed_kt = self.schedule.look_up_speed_kt(self._condition)
        return self._econ_speed_kt

    def apply_speed_gains(self) -> None:
        """Set kp, ki and kd of a speed law that takes them. The fallback takes the profile's."""
        selection = self._cascade.selection
        host = selection.get_host("speed")
        is_fallback = host is selection.defaults["speed"]
        if is_fallback or getattr(host.info.plugin_class, "uses_schedule", False):
            gains = zip(GAIN_RANGES, self._profile_gains if is_fallback else self._gains, strict=True)
            manual = self._manual_values.get("speed", {})
            host.update_values({name: manual.get(name, gain) for name, gain in gains})

    def _apply_named_values(self, schedule: Schedule, condition: FlightCondition, is_engaged: bool) -> None:
        hosts = {get_unique_name(host.info): host for host in self._find_hosts(schedule)}
        controllers = {name: self._bind_host(schedule, host) for name, host in hosts.items()}
        self._controllers = {name: controller for name, controller in controllers.items() if controller}
        for name, controller in self._controllers.items():
            manual = self._manual_values.get(hosts[name].info.slot, {})
            controller.apply_values(self._cascade, hosts[name], condition, manual)
        if is_engaged:
            for name in sorted(self._unreported_names - hosts.keys()):
                detail = "its parameters in the schedule apply once it is selected"
                self._log.warning("schedule_controller_unused", controller=name, detail=detail)
            self._unreported_names = set()

    def _bind_host(self, schedule: Schedule, host: ControllerHost) -> ScheduledController | None:
        """A controller that was selected or edited after the schedule was loaded may not fit it."""
        name = get_unique_name(host.info)
        if (controller := self._controllers.get(name)) and controller.info is host.info:
            return controller
        try:
            controller = ScheduledController(schedule, host)
        except InputError as error:
            if name not in self._mismatched_names:
                self._log.warning("schedule_mismatch", controller=name, reason=str(error))
            self._mismatched_names.add(name)
            return None
        self._mismatched_names.discard(name)
        return controller

    def describe_schedule(self) -> dict[str, Any] | None:
        """Return the `schedule` field of `status`."""
        if (schedule := self.schedule) is None:
            return None
        overridden = [name for name in self._manual_values.get("speed", ()) if name in GAIN_RANGES]
        modes = dict.fromkeys(schedule.controllers, "unused")
        for host in self._find_hosts(schedule) if modes else ():
            name, manual = get_unique_name(host.info), self._manual_values.get(host.info.slot, {})
            modes[name] = "applied" if name in self._controllers else "mismatch"
            overridden += [f"{name}.{key}" for key in schedule.controllers[name].columns if key in manual]
        fields = {"outside": self.outside_axes, "overridden": sorted(overridden)}
        return schedule.describe() | fields | ({"controllers": modes} if modes else {})
