"""The control socket's methods. Each runs between ticks, and a change's reply names the next one."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from time import monotonic
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from sild.control.law import LAW_AXES, LawAxis
from sild.daemon.plugin_reloader import PluginReloader
from sild.daemon.routes import RouteManager
from sild.daemon.rpc import Message, Method, Params
from sild.daemon.schedule_reloader import ScheduleReloader
from sild.errors import InputError, SildError
from sild.flight.axes import AXIS_NAMES, Axis, sort_axes
from sild.flight.units import Speed
from sild.navigation.virtual_pilot import PilotKind
from sild.runtime.control_loop import ControlLoop
from sild.runtime.events import Event
from sild.runtime.observer import Observer
from sild.runtime.requests import Engage, Release, SetParameters, SetTargets, UseSchedule
from sild.runtime.snapshot import describe_controller, describe_laws, describe_targets

MAX_CHANGES_PER_S = 500  # from all clients together, since each is logged
_RECENT_EVENT_COUNT = 50

type _Name = Annotated[str, Field(max_length=200)]
type _Value = float | list[float] | list[list[float]]


class _AxesParams(Params):
    axes: list[Axis] = Field(list(AXIS_NAMES), min_length=1, max_length=3)


class _SetParams(Params):
    speed_kt: float | Literal["econ"] | None = None
    mach: float | None = Field(None, gt=0, lt=1)
    changeover_kt: float | None = Field(None, ge=1, le=1000)
    heading_deg: float | None = Field(None, ge=0, le=360)
    altitude_ft: float | None = None
    flight_level: float | None = None
    cost_index: float | None = None

    def build_request(self) -> SetTargets:
        if not self.model_dump(exclude_none=True):
            raise InputError(f"set: give at least one of {', '.join(type(self).model_fields)}")
        if self.altitude_ft is not None and self.flight_level is not None:
            raise InputError("set: give altitude_ft or flight_level, not both")
        altitude_ft = self.altitude_ft if self.flight_level is None else 100 * self.flight_level
        is_flight_level = self.flight_level is not None
        return SetTargets(self._get_speed(), self.heading_deg, altitude_ft, is_flight_level, self.cost_index)

    def _get_speed(self) -> Speed | None:
        if self.speed_kt is not None and self.mach is not None:
            raise InputError("set: give speed_kt or mach, not both")
        if self.changeover_kt is not None and self.mach is None:
            raise InputError("set: changeover_kt needs mach")
        if self.speed_kt == "econ":
            return Speed("econ")
        if self.speed_kt is None:
            return None if self.mach is None else Speed("mach", self.mach, self.changeover_kt)
        if not 1 <= self.speed_kt <= 1000:
            raise InputError(f"set: speed_kt = {self.speed_kt:g} must be from 1 to 1000")
        return Speed("kt", self.speed_kt)


class _UseParams(Params):
    axis: LawAxis | None = None
    law: _Name | None = None
    controller: _Name | None = None
    values: dict[str, _Value] = Field(default_factory=dict)


class _GainsParams(Params):
    """Parameters go in `values`, or directly among the params."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _Value] = Field(init=False)

    axis: LawAxis = "speed"
    controller: _Name | None = None
    values: dict[str, _Value] = Field(default_factory=dict)
    auto: bool = False


class _FileParams(Params):
    file: str | None = Field(None, max_length=4096, pattern=r"^[^\x00]+$")


class _ReloadParams(_FileParams):
    plugins: bool = True


class _RouteParams(_FileParams):
    pilot: PilotKind = "direct"
    seed: int = Field(0, ge=0, lt=2**31)


class Methods(Observer):
    """It observes the loop to answer `events`, and to learn when an engagement has been decided."""

    def __init__(
        self,
        loop: ControlLoop,
        schedules: ScheduleReloader,
        plugins: PluginReloader,
        routes: RouteManager,
        get_status: Callable[[], Message],
    ) -> None:
        self._loop, self._cascade = loop, loop.autopilot.cascade
        self._schedules, self._plugins, self._routes, self._get_status = (
            schedules,
            plugins,
            routes,
            get_status,
        )
        self._change_times_s: deque[float] = deque(maxlen=MAX_CHANGES_PER_S)
        self._recent_events: deque[Event] = deque(maxlen=_RECENT_EVENT_COUNT)
        self._engagement_decided = asyncio.Event()

    def on_event(self, event: Event) -> None:
        self._recent_events.append(event)
        if event["event"] in ("engage", "engage_refused"):
            self._engagement_decided.set()

    def build_table(self) -> dict[str, Method]:
        """Return the methods by name."""
        return {
            "status": Method(Params, self._report_status),
            "events": Method(Params, self._list_events),
            "profile": Method(Params, self._describe_profile),
            "laws": Method(Params, self._list_laws),
            "controllers": Method(Params, self._list_controllers),
            "release": Method(_AxesParams, self._release),  # exempt from the limit on changes
            "engage": self._limit_rate(_AxesParams, self._engage),
            "set": self._limit_rate(_SetParams, self._set_targets),
            "use": self._limit_rate(_UseParams, self._use_controller),
            "gains": self._limit_rate(_GainsParams, self._set_gains),
            "route": self._limit_rate(_RouteParams, self._follow_route),
            "reload": self._limit_rate(_ReloadParams, self.reload_files),
            "rollback": self._limit_rate(Params, self._roll_back),
        }

    def _limit_rate(self, params_class: type[Params], handler: Callable[[Any], Awaitable[Message]]) -> Method:
        async def run(params: Params) -> Message:
            now_s, times_s = monotonic(), self._change_times_s
            if len(times_s) == MAX_CHANGES_PER_S and now_s - times_s[0] < 1.0:
                raise SildError(f"too many changes: the limit is {MAX_CHANGES_PER_S} a second")
            times_s.append(now_s)
            result = await handler(params)
            return {"tick": self._loop.tick_index, **result}

        return Method(params_class, run)

    async def _report_status(self, _: Params) -> Message:
        return self._get_status()

    async def _list_events(self, _: Params) -> Message:
        return {"events": list(self._recent_events)}

    async def _describe_profile(self, _: Params) -> Message:
        return self._routes.describe_profile()

    async def _list_laws(self, _: Params) -> Message:
        registry = self._plugins.registry
        groups: Message = {
            axis or "controllers": {
                name: registry.controllers[axis, name].describe() for name in registry.list_names(axis)
            }
            for axis in (*LAW_AXES, None)
        }
        return {**groups, "active": describe_laws(self._cascade), "failed": registry.load_errors}

    async def _list_controllers(self, _: Params) -> Message:
        cascade = self._cascade
        hosts = dict.fromkeys([*cascade.wiring.hosts, *cascade.selection.selected.values()])
        return {
            "controllers": [
                {"name": host.info.name, **describe_controller(cascade, host), "state": host.describe_state()}
                for host in hosts
            ]
        }

    def _describe_engagement(self) -> Message:
        axes = self._loop.autopilot.axes
        return {"mode": "engaged" if axes else "observing", "engaged_axes": sort_axes(axes)}

    async def _engage(self, params: _AxesParams) -> Message:
        loop, aircraft = self._loop, self._loop.autopilot.aircraft
        axes = frozenset(params.axes if "axes" in params.model_fields_set else aircraft.axes)
        if fault := aircraft.find_unsupported_axes(axes):
            raise SildError(f"cannot engage: {fault.message}")
        loop.apply_request(Engage(axes))
        while axes & loop.engagement.pending_axes:
            self._engagement_decided.clear()
            await self._engagement_decided.wait()
        if not axes <= loop.autopilot.axes:
            refusal = loop.last_refusal or loop.last_release
            raise SildError(f"cannot engage: {refusal and refusal.reason}")
        return {**self._describe_engagement(), "targets": describe_targets(loop.autopilot.targets)}

    async def _release(self, params: _AxesParams) -> Message:
        self._loop.apply_request(Release(frozenset(params.axes)))
        return {"tick": self._loop.tick_index, **self._describe_engagement()}

    async def _set_targets(self, params: _SetParams) -> Message:
        self._loop.apply_request(params.build_request())
        return {"targets": describe_targets(self._loop.autopilot.targets)}

    async def _use_controller(self, params: _UseParams) -> Message:
        if (name := params.controller or params.law) is None or (params.controller and params.law):
            raise InputError("use: give controller, or axis and law")
        await self._plugins.use_controller(self._loop, params.axis, name, params.values)
        selected = self._cascade.selection.selected
        return {
            "laws": describe_laws(self._cascade),
            "controllers": [slot for slot in selected if slot not in LAW_AXES],
        }

    async def _set_gains(self, params: _GainsParams) -> Message:
        slot = params.controller or params.axis
        if values := {**params.values, **(params.model_extra or {})}:
            self._loop.apply_request(SetParameters(slot, values))
        elif params.auto:
            self._loop.apply_request(UseSchedule(self._loop.autopilot.scheduler.schedule))
        host = self._cascade.selection.get_host(slot)
        return {"law" if host.info.law_axis else "controller": host.info.name, "values": dict(host.values)}

    async def _follow_route(self, params: _RouteParams) -> Message:
        return await self._routes.follow_route(
            Path(params.file) if params.file else None, params.pilot, params.seed
        )

    def _describe_schedule(self) -> Message:
        schedule = self._loop.autopilot.scheduler.schedule
        return {"schedule": schedule and schedule.describe()}

    async def reload_files(self, params: _ReloadParams | None = None) -> Message:
        """Read the plugins and the schedule again."""
        if params is None or params.plugins:
            await self._plugins.reload_plugins(self._loop)
        await self._schedules.reload_schedule(
            self._loop, Path(params.file) if params and params.file else None
        )
        return self._describe_schedule()

    async def _roll_back(self, _: Params) -> Message:
        await self._schedules.roll_back(self._loop)
        return self._describe_schedule()
