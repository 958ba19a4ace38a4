"""What every run of a scenario shares, loaded and checked once."""

from collections.abc import Iterable
from pathlib import Path

from sild.control.registry import ControllerRegistry
from sild.control.schedule import load_schedule_or_default
from sild.errors import InputError
from sild.flight.aircraft import Aircraft, load_aircraft
from sild.flight.units import parse_speed
from sild.paths import to_path_list
from sild.runtime.requests import UseController
from sild.runtime.start import build_initial_requests, build_start_condition
from sild.sims.faults import PLANT_FAULTS
from sild.studies.scenarios.definition import Scenario

DEFAULT_TICK_HZ = 50.0

type PluginPaths = str | Path | Iterable[str | Path]


class ScenarioSetup:
    """Raises InputError for anything that can be known to fail on `sim_name` before the flight.

    A `profile` replaces the scenario's aircraft, and flies with its own gains rather than a schedule's.
    """

    def __init__(
        self,
        scenario: Scenario,
        plugins: PluginPaths = (),
        sim_name: str = "jsbsim",
        profile: Aircraft | None = None,
    ) -> None:
        self.scenario, self.sim_name = scenario, sim_name
        self.tick_hz = scenario.tick_hz or DEFAULT_TICK_HZ
        self.aircraft = profile or load_aircraft(scenario.aircraft)
        self.registry = ControllerRegistry(to_path_list(plugins))
        schedule_path = Path(scenario.schedule) if scenario.schedule else None
        self.schedule = None if profile else load_schedule_or_default(self.aircraft, schedule_path)
        self.initial_requests = build_initial_requests(
            self.registry, self.schedule, scenario.speed_law, scenario.heading_law, scenario.controllers
        )
        for index, event in enumerate(scenario.events):
            try:
                event.check_feasible(self.aircraft, self.registry, sim_name, self.tick_hz)
            except InputError as error:
                raise InputError(f"scenario {scenario.name}: events.{index}: {error}") from None
        self.start = build_start_condition(
            self.aircraft, self.schedule, seed=scenario.seed, learns_fuel=True, **dict(scenario.start)
        )
        self.aircraft.check(self.start)
        self.start_speed = None if scenario.start.speed is None else parse_speed(scenario.start.speed)

    def is_sensitive_to_tick_rate(self) -> bool:
        """The shipped controllers adapt to the rate. Users' controllers, noise and short inputs do not."""
        scenario, requests = self.scenario, list(self.initial_requests)
        for event in scenario.events:
            if event.doublet or event.chirp or (event.fault and not isinstance(event.fault, PLANT_FAULTS)):
                return True
            requests += event.build_requests(self.registry, None)
        infos = (request.controller for request in requests if isinstance(request, UseController))
        return bool(scenario.delay or scenario.controllers) or not all(info.is_shipped for info in infos)
