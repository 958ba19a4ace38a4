"""One law's or controller's flight in one run of a comparison. A worker maps a Trial to an Outcome."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import ceil, nan
from pathlib import Path
from typing import Literal, Self
from uuid import uuid4

from sild.control.law import LawAxis
from sild.control.parameters import ParameterValue, parse_controller_spec, validate_updates
from sild.control.registry import ControllerRegistry
from sild.control.schedule import Schedule, load_schedule_or_default
from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT, Aircraft, load_aircraft
from sild.flight.condition import Condition, Turbulence
from sild.flight.kinematics import get_energy_height_ft
from sild.flight.units import (
    M_PER_NM,
    Speed,
    parse_duration_s,
    parse_speed,
)
from sild.navigation.route import Route
from sild.navigation.route_files import load_route
from sild.paths import to_path_list
from sild.runtime.events import Event
from sild.runtime.observer import Observer
from sild.runtime.requests import FollowRoute, SetParameters, SetTargets, UseController
from sild.runtime.start import build_start_condition
from sild.runtime.verdict import Verdict
from sild.sims.coarse import CoarseSim
from sild.studies.laws.history import History, HistoryRecorder, SurfaceTravel
from sild.studies.simulation.flight import DEFAULT_DURATION_S, Flight, FlightError, check_tick_rate
from sild.studies.simulation.tracking import RouteTracker

OfflinePilot = Literal["virtual", "direct"]

PAPER_SPEED_KT = 230.0
DEFAULT_TICK_HZ = 20.0
MAX_TRACK_POINTS = 400


@dataclass(frozen=True)
class Contender:
    """A law of `axis`, or a controller, with parameter values, which users write as `pid:kp=0.5:ki=0.1`."""

    axis: LawAxis
    name: str
    values: Mapping[str, ParameterValue] = field(default_factory=dict)
    is_controller: bool = False

    @classmethod
    def parse(cls, text: str, axis: LawAxis, registry: ControllerRegistry) -> Self:
        """Parse and validate a spec. A scalar is broadcast to every element of a vector parameter."""
        name, values = parse_controller_spec(text)
        is_controller = (axis, name) not in registry.controllers and (None, name) in registry.controllers
        try:
            info = registry.find_controller(name) if is_controller else registry.find_law(axis, name)
        except InputError as error:
            raise InputError(f"{error}; the controllers are {', '.join(registry.list_names(None))}") from None
        validated = validate_updates(info.label, info.parameters, info.default_values, values)
        return cls(axis, info.name, validated, is_controller)


@dataclass(frozen=True)
class Setting:
    """The aircraft, initial condition, route and weather that all laws of a comparison share."""

    aircraft: Aircraft
    start: Condition
    speed: Speed | None
    schedule: Schedule | None
    route: Route | None
    pilot: OfflinePilot
    duration_s: float
    tick_hz: float
    plugins: tuple[Path, ...]
    is_tick_rate_default: bool = False
    # Worker processes outlive a comparison, so a new key makes them reload plugins that were edited.
    registry_key: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(
        cls,
        *,
        route: str | Path | Route | None = None,
        pilot: OfflinePilot = "virtual",
        altitude: str | float | None = None,
        weight: str | float | None = None,
        speed: str | float | None = None,
        wind: str = "0/0",
        turbulence: Turbulence = "none",
        duration: str | float | None = None,
        schedule: str | Path | None = None,
        aircraft: str | Path = DEFAULT_AIRCRAFT,
        plugins: str | Path | Iterable[str | Path] = (),
        seed: int = 0,
        tick_hz: float | None = None,
    ) -> Self:
        """Build a setting from the options of `sild compare`. On a route, `speed` defaults to 230 kt."""
        is_tick_rate_default, tick_hz = tick_hz is None, DEFAULT_TICK_HZ if tick_hz is None else tick_hz
        check_tick_rate(tick_hz)
        if route is not None and duration is not None:
            raise InputError("a route is flown to its end; specify --route or --duration, not both")
        profile = load_aircraft(aircraft)
        gain_schedule = load_schedule_or_default(profile, Path(schedule) if schedule else None)
        loaded_route = route if route is None or isinstance(route, Route) else load_route(route)
        if speed is None and loaded_route is not None:
            speed = PAPER_SPEED_KT
        start = build_start_condition(
            profile,
            gain_schedule,
            altitude=altitude,
            weight=weight,
            speed=speed,
            wind=wind,
            turbulence=turbulence,
            seed=seed,
            route=loaded_route,
            learns_fuel=True,
        )
        CoarseSim(profile, start, tick_hz)  # raises for an infeasible start, before any worker runs
        duration_s = DEFAULT_DURATION_S if duration is None else parse_duration_s(duration)
        directories = tuple(directory.resolve() for directory in to_path_list(plugins))
        target = None if speed is None else parse_speed(speed)
        return cls(
            profile,
            start,
            target,
            gain_schedule,
            loaded_route,
            pilot,
            duration_s,
            tick_hz,
            directories,
            is_tick_rate_default,
        )

    @property
    def registry(self) -> ControllerRegistry:
        return _load_registry(self.plugins, self.registry_key)


@lru_cache(1)
def _load_registry(directories: tuple[Path, ...], _registry_key: str) -> ControllerRegistry:
    with redirect_stdout(sys.stderr):
        return ControllerRegistry(directories)


@dataclass(frozen=True)
class Trial:
    """One flight of one law."""

    setting: Setting
    contender: Contender
    run: int  # the same run gives every law the same gusts and the same pilot's delays
    records_history: bool = False

    def build_flight(self, observers: Iterable[Observer] = ()) -> Flight:
        """Return the trimmed, engaged flight."""
        setting, contender = self.setting, self.contender
        start = replace(setting.start, seed=setting.start.seed + self.run)
        law_axis = None if contender.is_controller else contender.axis
        flight = Flight(
            setting.aircraft,
            start,
            registry=setting.registry,
            schedule=setting.schedule,
            speed_law=contender.name if law_axis == "speed" else None,
            heading_law=contender.name if law_axis == "heading" else None,
            tick_hz=setting.tick_hz,
            sim=CoarseSim,
            observers=observers,
            learns_fuel=setting.speed == Speed("econ"),
        )
        flight.apply_request(
            SetParameters(law_axis, contender.values)
            if law_axis
            else UseController(setting.registry.find_controller(contender.name), contender.values)
        )
        flight.apply_request(SetTargets(speed=setting.speed))
        if setting.route:
            flight.apply_request(FollowRoute(setting.route, setting.pilot, start.seed))
        return flight


@dataclass(frozen=True)
class Outcome:
    """The measures of one trial, and the events above level info that determine its verdict."""

    figures: dict[str, float]
    warnings: list[Event]
    history: History
    errors_m: list[float] = field(default_factory=list)  # evenly spaced in time
    track: list[tuple[float, float, float, float]] = field(default_factory=list)

    @property
    def failure(self) -> str | None:
        """The first failure in the flight's verdict."""
        return next(iter(Verdict(self.warnings).failures), None)


def fly_trial(trial: Trial) -> Outcome:
    """Fly and measure `trial`. If the law fails, the fallback finishes the flight and the run has failed."""
    travel, recorder = SurfaceTravel(), HistoryRecorder()
    with (
        redirect_stdout(sys.stderr),  # a plugin may print
        trial.build_flight([travel, recorder] if trial.records_history else [travel]) as flight,
        suppress(FlightError),  # the verdict has the error
    ):
        start_ft = get_energy_height_ft(flight.state)
        tracker = RouteTracker(flight.autopilot) if trial.setting.route else None
        flight.fly(tracker.time_limit_s if tracker else trial.setting.duration_s, tracker)
        if tracker and not tracker.summarize_errors()["finished"]:
            flight.fail(f"the route was not finished after {tracker.time_limit_s:,.0f} s")
    result = flight.get_result()
    figures = {
        "fuel_lb": result.fuel_lb,
        "lb_per_nm": result.lb_per_nm,
        "speed_rms_kt": result.speed_rms_kt,
        "altitude_rms_ft": result.altitude_rms_ft,
        "heading_rms_deg": result.heading_rms_deg,
        "throttle_travel": result.throttle_travel,
        "elevator_travel": travel.elevator,
        "aileron_travel": travel.aileron,
        "energy_gained_ft": get_energy_height_ft(flight.state) - start_ft,
    }
    if tracker is None:
        return Outcome(figures, result.warnings, recorder.build_history())
    summary = tracker.summarize_errors()
    adjustments = summary["heading_adjustments"]
    figures |= {
        "aft_s": result.duration_s,
        "afd_m": result.distance_nm * M_PER_NM,
        "ahat": nan if adjustments is None else adjustments,
        "aem_m": summary["error_mean_m"],
        "aestd_m": summary["error_std_m"],
        "aem_present_leg_m": summary["present_leg_error_mean_m"],
        "error_max_m": summary["error_max_m"],
    }
    stride = ceil(len(tracker.track) / MAX_TRACK_POINTS) or 1
    return Outcome(
        figures,
        result.warnings,
        recorder.build_history(),
        list(tracker.errors_m[::stride]),
        [] if trial.run else tracker.track[::stride],
    )
