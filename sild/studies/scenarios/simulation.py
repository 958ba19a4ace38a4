"""`sild.Simulation`: an offline flight that its caller steps, with a scenario's events and faults."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

from pydantic import ValidationError

from sild.errors import build_validation_error
from sild.flight.state import Commands, State
from sild.flight.units import Speed, parse_duration_s
from sild.runtime.observer import Observer
from sild.runtime.requests import SetTargets
from sild.sims.embedded import EmbeddedSim
from sild.sims.embedded_link import EmbeddedLink
from sild.sims.fault_link import FaultLink
from sild.studies.scenarios.definition import ScenarioOptions, load_scenario
from sild.studies.scenarios.dispersion import Variation
from sild.studies.scenarios.events import EventScheduler, TimedEvent
from sild.studies.scenarios.setup import PluginPaths, ScenarioSetup
from sild.studies.simulation.flight import Flight


class ScenarioFlight(Flight):
    """One run of a scenario. A `variation` replaces its start and plant."""

    def __init__(
        self,
        setup: ScenarioSetup,
        seed: int,
        variation: Variation | None = None,
        *,
        out: Path | None = None,
        observers: Iterable[Observer] = (),
        has_monitors: bool = True,
    ) -> None:
        self._setup, self.seed, scenario = setup, seed, setup.scenario
        super().__init__(
            setup.aircraft,
            variation.start if variation else replace(setup.start, seed=seed),
            registry=setup.registry,
            schedule=setup.schedule,
            speed_law=scenario.speed_law,
            heading_law=scenario.heading_law,
            controllers=scenario.controllers,
            tick_hz=setup.tick_hz,
            delay_s=scenario.delay + (variation.delay_s if variation else 0.0),
            out=out,
            sim=variation.build_sim_factory() if variation else EmbeddedSim,
            observers=observers,
            learns_fuel=setup.start_speed == Speed("econ"),
            has_monitors=has_monitors,
        )
        if self._recorder:
            self._recorder.get_extra_columns = self.fault_link.get_actual_columns
        if setup.start_speed:
            self.apply_request(SetTargets(speed=setup.start_speed))
        self._scheduler = EventScheduler(scenario.events, self.loop, self.fault_link, setup.registry)
        self.loop.add_observers(self._scheduler)

    def _decorate_link(self, link: EmbeddedLink) -> FaultLink:
        self.fault_link = FaultLink(link, self.seed)
        return self.fault_link

    def apply_event(self, **actions: Any) -> Self:
        """Apply an event now. The keywords are those of a scenario's event, like `change={"speed_kt": 5}`."""
        try:
            event = TimedEvent.model_validate({**actions, "at": 0})
        except ValidationError as error:
            raise build_validation_error("the event", error) from None
        setup = self._setup
        event.check_feasible(setup.aircraft, setup.registry, setup.sim_name, setup.tick_hz)
        self._scheduler.apply_event(event)
        return self


class Simulation(ScenarioFlight):
    """A flight on embedded JSBSim that starts trimmed and engaged, and advances only in `step`.

    A `scenario` supplies the start and timed events; its duration and checks do not apply. With `out`, use it
    in a `with` block, which finishes the recording.
    """

    def __init__(
        self,
        scenario: str | Path | None = None,
        *,
        plugins: PluginPaths = (),
        out: str | Path | None = None,
        **options: Unpack[ScenarioOptions],
    ) -> None:
        setup = ScenarioSetup(load_scenario(scenario, **options), plugins)
        super().__init__(setup, setup.scenario.seed, out=Path(out) if out else None)

    @property
    def actual_state(self) -> State:
        """The latest sample before any sensor fault. `state` is what the controllers received."""
        return self.fault_link.actual_state

    @property
    def commands(self) -> Commands:
        """What the controllers last commanded, before any actuator fault."""
        return self.loop.last_commands or self.link.commands

    def step(self, duration: str | float | None = None) -> State:
        """Fly for `duration`, or one tick, and return `state`. Raises SildError if it loses control."""
        return self.fly(self.dt_s if duration is None else parse_duration_s(duration)).state

    def set(self, **values: str | float) -> Self:
        """Set targets, like `heading_deg=120`, or hold any other signal, like `elevator=0.1`."""
        return self.apply_event(set=values)

    def inject_fault(self, kind: str, **parameters: str | float) -> Self:
        """Start a fault, with the keys that it has in a scenario."""
        return self.apply_event(fault={"kind": kind, **parameters})
