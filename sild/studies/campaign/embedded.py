"""Flies one campaign case on embedded JSBSim."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sild.control.envelope import SPEED_MARGIN_KT
from sild.errors import InputError, SildError
from sild.flight.aircraft import Aircraft, load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio
from sild.flight.condition import Condition
from sild.flight.units import Speed
from sild.runtime.control_loop import ControlLoop
from sild.runtime.requests import SetTargets
from sild.runtime.verdict import Verdict
from sild.sims.coarse import CoarseSim
from sild.sims.embedded import EmbeddedSim
from sild.studies.campaign.controller_set import STOCK_CONTROLLERS, ControllerSet
from sild.studies.campaign.definition import Case
from sild.studies.campaign.maneuver import Maneuver, ManeuverMeter, is_climbing_case
from sild.studies.campaign.parameter_space import ParameterSpace
from sild.studies.campaign.trace_metrics import SAMPLE_S, build_trace, measure_trace
from sild.studies.simulation.flight import Flight

Row = dict[str, Any]  # a case's fields, `status`, `reason`, and its measures if it was flown

load_registry = STOCK_CONTROLLERS.load_registry

_FAILURE_WARNINGS = {"oscillation_detected": "a loop oscillated, and its gain was reduced in flight"}
_CONTROLLER_FAILURE_WARNINGS = _FAILURE_WARNINGS | {
    "envelope_exceeded": "the aircraft left its envelope, and the shipped controllers recovered it",
    "target_not_held": "a controller did not hold its target",
}


def get_speed_limits_kt(aircraft: Aircraft, altitude_ft: float, weight_lb: float) -> tuple[float, float]:
    """Return the minimum and maximum speed targets that the autopilot accepts."""
    limits = aircraft.limits
    max_ias_kt = limits.max_ias_kt(compute_pressure_ratio(altitude_ft))
    return limits.min_ias_kt(weight_lb) + SPEED_MARGIN_KT, max_ias_kt - SPEED_MARGIN_KT


def check_case(aircraft: Aircraft, case: Case, start: Condition) -> None:
    """Raise InputError if the initial or the target speed of `case` is outside the aircraft's limits."""
    aircraft.check(replace(start, ias_kt=case.speed_kt))
    aircraft.check(start)
    min_ias_kt, max_ias_kt = get_speed_limits_kt(aircraft, case.altitude_ft, case.weight_lb)
    if not min_ias_kt - 0.1 <= case.speed_kt <= max_ias_kt + 0.1:
        raise InputError(f"speed {case.speed_kt:.0f} kt is within {SPEED_MARGIN_KT:g} kt of a speed limit")


def check_verdict(verdict: Verdict, controllers: ControllerSet = STOCK_CONTROLLERS) -> None:
    """Raise SildError if the flight cannot be used as data for the gains that it was started with."""
    if verdict.failures:
        raise SildError(verdict.failures[0])
    for event, description in (
        _CONTROLLER_FAILURE_WARNINGS if controllers.specs else _FAILURE_WARNINGS
    ).items():
        if verdict.warning_counts[event]:
            raise SildError(f"{event}: {description}")


def build_failure_row(case: Case, error: SildError) -> Row:
    """Build the row of a case that produced no data."""
    status = "infeasible" if isinstance(error, InputError) else "failed"
    return {**case.to_row(), "status": status, "reason": str(error)}


def build_flown_row(case: Case, measures: dict[str, Any]) -> Row:
    """Build the row of a case that produced data."""
    return {**case.to_row(), "status": "flown", "reason": None, **measures}


def start_flight(
    aircraft: Aircraft, case: Case, controllers: ControllerSet, tick_hz: float, fuel_lb: float | None = None
) -> Flight:
    """Return a trimmed, engaged flight with the parameters and the speed target of `case`."""
    start = case.build_start(fuel_lb)
    check_case(aircraft, case, start)
    # A user's controller may close a fast loop, whose margins a coarse step would change.
    sim = CoarseSim if aircraft.coarse_step and not controllers.specs else EmbeddedSim
    flight = Flight(
        aircraft, start, registry=controllers.load_registry(), speed_law="pid", tick_hz=tick_hz, sim=sim
    )
    controllers.apply_values(flight.loop, case.parameters)
    flight.apply_request(SetTargets(speed=Speed("kt", case.speed_kt)))
    return flight


def fly_checked(flight: Flight, controllers: ControllerSet, duration_s: float) -> None:
    """Continue `flight`, and raise SildError if it can no longer be used as data."""
    check_verdict(flight.fly(duration_s).verdict, controllers)


def measure_maneuver(
    loop: ControlLoop,
    fly_for: Callable[[float], object],
    case: Case,
    space: ParameterSpace,
    duration_s: float,
) -> dict[str, float]:
    """Fly the maneuver of a controller's `case` from the present state, and return its measures."""
    loop.add_observers(meter := ManeuverMeter(loop))
    try:
        maneuver = Maneuver(
            space.measures, loop.autopilot.state, case.speed_step_kt, is_climbing_case(case.seed)
        )
        maneuver.fly(loop, fly_for, duration_s)
    finally:
        loop.remove_observer(meter)
    measures = meter.measure_interval()
    return {"duration_s": duration_s} | {name: float(f"{measures[name]:.7g}") for name in space.measures}


def _measure_speed_step(flight: Flight, case: Case, duration_s: float, tick_hz: float) -> dict[str, Any]:
    states = [flight.state]
    check_verdict(flight.fly(duration_s, lambda state, _: states.append(state)).verdict)
    trace = build_trace([*states[: -1 : round(SAMPLE_S * tick_hz)], states[-1]])
    return measure_trace(trace, case.speed_kt, flight.fuel.used_lb, flight.fuel.distance_nm)


def fly_case(
    case: Case,
    *,
    aircraft: str,
    duration_s: float,
    tick_hz: float,
    fuel_lb: float | None = None,
    space: ParameterSpace | None = None,
) -> Row:
    """Fly and measure `case`. `aircraft` is a name or a path, so that a remote worker loads its own copy.

    With no `space` it is the stock PID's speed step, which also identifies the drag and the engines.
    """
    profile = load_aircraft(aircraft)
    try:
        with start_flight(
            profile, case, space.controllers if space else STOCK_CONTROLLERS, tick_hz, fuel_lb
        ) as flight:
            if space:
                return build_flown_row(
                    case,
                    measure_maneuver(
                        flight.loop, partial(fly_checked, flight, space.controllers), case, space, duration_s
                    ),
                )
            measures = _measure_speed_step(flight, case, duration_s, tick_hz)
        if flight.state.throttle > 0.99:  # the trim raises if the speed is infeasible
            EmbeddedSim(profile, replace(case.build_start(fuel_lb), ias_kt=case.speed_kt))
    except SildError as error:
        return build_failure_row(case, error)
    return build_flown_row(case, measures)
