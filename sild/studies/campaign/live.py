"""A campaign on FlightGear or X-Plane: reposition the aircraft, verify that, settle, and fly the case."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from sild.control.registry import get_unique_name
from sild.errors import SildError
from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.flight.faults import Fault, FaultCode
from sild.flight.fuel import FuelMeter
from sild.flight.state import State
from sild.flight.units import Speed
from sild.runtime.control_loop import ControlLoop
from sild.runtime.monitors import FlightMonitors
from sild.runtime.requests import Engage, FallBack, Release, SetParameters, SetTargets
from sild.runtime.start import build_initial_requests
from sild.runtime.verdict import Verdict
from sild.runtime.watchdog import HeartbeatSink, Watchdog
from sild.sims.description import LiveLink
from sild.sims.live_links import check_simulator_options, open_live_link
from sild.studies.campaign.controller_set import STOCK_CONTROLLERS
from sild.studies.campaign.definition import Case, Definition
from sild.studies.campaign.embedded import (
    Row,
    build_failure_row,
    build_flown_row,
    check_case,
    check_verdict,
    measure_maneuver,
)
from sild.studies.campaign.parameter_space import ParameterSpace
from sild.studies.campaign.trace_metrics import SAMPLE_S, build_trace, measure_trace
from sild.studies.simulation.live import (
    TICK_PERIOD_S,
    LiveLoop,
    wait_for_wall_tick,
)

_MAX_SAMPLE_INTERVAL_S = 0.5  # of flight
_MAX_CONSECUTIVE_FAILURES = 3
# Any other fault comes from the simulator or its user, and says nothing about the case.
_CASE_FAULT_CODES = frozenset(
    {
        FaultCode.AIRCRAFT_CRASHED,
        FaultCode.NOT_FLYING,
        FaultCode.UNRECOVERABLE_ATTITUDE,
        FaultCode.OSCILLATION,
    }
)


class _CampaignInterrupted(Exception):
    """The simulator or its user ended the flight. The case is not at fault, so it is not recorded."""


@dataclass(frozen=True)
class LiveSimulator:
    """An outside simulator and its addresses."""

    name: Literal["xplane", "flightgear"]
    listen: str | None = None
    send: str | None = None

    def fly(
        self,
        definition: Definition,
        aircraft: Aircraft,
        cases: Sequence[Case],
        space: ParameterSpace | None = None,
    ) -> Generator[Row]:
        """Yield a row for each of `cases`."""
        link = open_live_link(self.name, aircraft, self.listen, self.send)
        with closing(link), closing(Watchdog()) as watchdog:
            yield from LiveCampaign(link, watchdog, aircraft, definition, space=space).fly(cases)


def select_live_simulator(
    sim: Literal["jsbsim", "xplane", "flightgear"], listen: str | None, send: str | None
) -> LiveSimulator | None:
    """None for embedded JSBSim."""
    check_simulator_options(sim, listen, send)
    return None if sim == "jsbsim" else LiveSimulator(sim, listen, send)


def _build_fault_error(fault: Fault) -> Exception:
    return (
        SildError(fault.message) if fault.code in _CASE_FAULT_CODES else _CampaignInterrupted(fault.message)
    )


class LiveCampaign:
    """Ticks the control loop through each case. `wait_for_tick` returns at the next tick, with the time."""

    def __init__(
        self,
        link: LiveLink,
        watchdog: HeartbeatSink,
        aircraft: Aircraft,
        definition: Definition,
        wait_for_tick: Callable[[], float] = wait_for_wall_tick,
        space: ParameterSpace | None = None,
    ) -> None:
        self._aircraft, self._definition, self._space = aircraft, definition, space
        self._controllers = space.controllers if space else STOCK_CONTROLLERS
        self._live = LiveLoop(ControlLoop(aircraft, link, watchdog=watchdog), link, wait_for_tick)
        self._loop = self._live.loop
        self._loop.add_observers(FlightMonitors(self._loop, 1.0 / TICK_PERIOD_S))

    def fly(self, cases: Sequence[Case]) -> Iterator[Row]:
        """Failures are withheld until a case succeeds, so that a broken set-up marks no case as failed."""
        failures: list[Row] = []
        try:
            for case in cases:
                self._loop.add_observers(verdict := Verdict())
                try:
                    row = self._fly_case(case)
                    check_verdict(verdict, self._controllers)
                except SildError as error:
                    row = build_failure_row(case, error)
                finally:
                    self._loop.remove_observer(verdict)
                    self._loop.apply_request(Release())
                if row["status"] == "failed":
                    failures.append(row)
                    if len(failures) == min(_MAX_CONSECUTIVE_FAILURES, self._definition.flights):
                        raise _CampaignInterrupted(f"{len(failures)} cases in a row failed: {row['reason']}")
                    continue
                if row["status"] == "flown":
                    yield from failures
                    failures = []
                yield row
        except _CampaignInterrupted as interruption:
            raise SildError(f"{interruption}. The same command resumes the campaign") from None
        yield from failures

    def _fly_case(self, case: Case) -> Row:
        loop, start = self._loop, case.build_start(self._definition.fuel_lb)
        check_case(self._aircraft, case, start)
        if problem := self._live.wait_for_simulator():
            raise _CampaignInterrupted(problem)
        self._live.reposition_aircraft(start)
        self._engage(start)
        first = self._fly_for(self._definition.settle_s)[0][-1]
        if abs(first.ias_kt - start.ias_kt) > 10 or abs(first.altitude_ft - start.altitude_ft) > 300:
            raise SildError(
                f"after settling it flew {first.ias_kt:.0f} kt at {first.altitude_ft:,.0f} ft; "
                "it may lack the thrust, or need a longer settle_s"
            )
        actual_condition = {
            "weight_lb": round(first.weight_lb),
            "wind_kt": round(first.wind_kt, 2),
            "speed_step_kt": round(case.speed_kt - first.ias_kt, 2),
        }
        self._controllers.apply_values(loop, case.parameters)
        if self._space:
            measures = measure_maneuver(
                loop, self._fly_measured, case, self._space, self._definition.duration_s
            )
        else:
            loop.apply_request(SetTargets(speed=Speed("kt", case.speed_kt)))
            states, fuel = self._fly_measured(self._definition.duration_s)
            measures = measure_trace(build_trace(states), case.speed_kt, fuel.used_lb, fuel.distance_nm)
        return build_flown_row(case, actual_condition | measures)

    def _fly_measured(self, duration_s: float) -> tuple[list[State], FuelMeter]:
        states, fuel = self._fly_for(duration_s)
        if not fuel.duration_s > 0.99 * duration_s:
            raise SildError("the simulator gave no fuel flow; run `sild doctor`")
        return states, fuel

    def _engage(self, start: Condition) -> None:
        loop = self._loop
        targets = SetTargets(
            Speed("kt", start.ias_kt), start.heading_deg, start.altitude_ft, is_flight_level=True
        )
        # Each case settles on the shipped controllers, whatever the last one's parameters were.
        removals = map(FallBack, list(loop.autopilot.cascade.selection.selected) if self._space else ())
        requests = build_initial_requests(self._controllers.load_registry(), None, "pid")
        defaults = [
            SetParameters(slot, host.default_values)
            for slot, host in loop.autopilot.cascade.selection.defaults.items()
            if get_unique_name(host.info) in self._controllers.names
        ]
        for request in (*removals, *defaults, *requests, targets, Engage()):
            loop.apply_request(request)
        while loop.engagement.pending_axes:
            self._live.tick()
        if loop.last_refusal and loop.last_refusal.fault:
            raise _build_fault_error(loop.last_refusal.fault)

    def _fly_for(self, duration_s: float) -> tuple[list[State], FuelMeter]:
        """Return a state for each SAMPLE_S, and the fuel used."""
        loop = self._loop
        states, fuel = [self._get_commanded_state()], FuelMeter()
        fuel.add_sample(states[0], 0.0)
        elapsed_s = 0.0
        while elapsed_s < duration_s:
            record = self._live.tick()
            if loop.last_release and loop.last_release.fault:
                raise _build_fault_error(loop.last_release.fault)
            if loop.link_monitor.link_state == "lost" or (record and not record.dt_s):
                raise _CampaignInterrupted("the simulator's data stopped")
            if loop.link_monitor.mean_dt_s > _MAX_SAMPLE_INTERVAL_S:
                raise _CampaignInterrupted(
                    f"samples are over {_MAX_SAMPLE_INTERVAL_S:g} s of flight apart; "
                    "lower the time acceleration"
                )
            if record:
                elapsed_s += record.dt_s
                fuel.add_sample(record.state, record.dt_s)
                if elapsed_s >= min(len(states) * SAMPLE_S, duration_s):
                    states.append(self._get_commanded_state())
        return states, fuel

    def _get_commanded_state(self) -> State:
        """X-Plane may report the pilot's lever, which does not move while sild has the throttle."""
        return self._loop.autopilot.state._replace(throttle=self._loop.autopilot.cascade.signals.throttle)
