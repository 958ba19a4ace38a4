"""Trying a controller or law on the cases that break most first attempts."""

import pickle
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import sin
from pathlib import Path
from statistics import median
from time import perf_counter, thread_time

from sild.control.controller_info import ControllerInfo
from sild.control.hang_detector import interrupt_hung_controllers
from sild.control.registry import ControllerRegistry, find_traceback_lines, load_controller_file
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.geodesy import offset_position
from sild.flight.units import Speed, wrap_180
from sild.navigation.route import Route, Waypoint
from sild.paths import to_path_list
from sild.runtime.events import describe_error
from sild.runtime.requests import FollowRoute, SetTargets, build_use_request
from sild.sims.coarse import CoarseSim
from sild.studies.laws.bench import CONTROLLER_TICK_HZ, DT_S, START, TICK_HZ, OpenLoopBench, create_benches
from sild.studies.simulation.flight import Flight, FlightError
from sild.studies.simulation.tracking import RouteTracker

STEP_BUDGET_US = 1000.0  # a twentieth of a 50 Hz tick
_TIMED_STEP_COUNT, _TIMED_BATCH_COUNT = 250, 40
_ISOLATED_STEP_COUNT = 50
_TIMING_NOISE_US = 5.0
_MAX_ROUTE_ERROR_M = 2500.0
_FAULT_EVENTS = ("law_failed", "oscillation_detected", "envelope_exceeded", "flight_failed")


class CheckFailedError(Exception):
    """Its message gives the measurement and the remedy."""


def _check_condition(condition: bool, measurement: str, remedy: str) -> str:
    if not condition:
        raise CheckFailedError(f"{measurement}; {remedy}")
    return measurement


def _start_flight(info: ControllerInfo) -> Flight:
    tick_hz = TICK_HZ if info.law_axis else CONTROLLER_TICK_HZ
    return Flight(load_aircraft(), START, tick_hz=tick_hz, sim=CoarseSim).apply_request(
        build_use_request(info)
    )


def _fly_checked(flight: Flight, duration_s: float, tracker: RouteTracker | None = None) -> Flight:
    with suppress(FlightError):  # its cause is among the warnings
        flight.fly(duration_s, tracker)
    for event in flight.metrics.warnings:
        if event["event"] in _FAULT_EVENTS:
            raise CheckFailedError(
                event.get("reason") or f"{event['event']} in {event['quantity']}; check the gains"
            )
    return flight


def _follows_target(info: ControllerInfo, signal: str) -> bool:
    """Whether the target `signal` reaches a command while this controller flies."""
    return any(signal in host.info.inputs for host in _start_flight(info).autopilot.cascade.wiring.hosts)


def _fly_route(info: ControllerInfo, offset_m: float, courses_deg: Sequence[float], leg_m: float) -> float:
    """Fly a route that starts `offset_m` to the right. Returns the error at its end, in meters."""
    positions = [offset_position((START.lat_deg, START.lon_deg), courses_deg[0] + 90, offset_m)]
    for course_deg in courses_deg:
        positions.append(offset_position(positions[-1], course_deg, leg_m))
    flight = _start_flight(info)
    flight.apply_request(FollowRoute(Route("check", (Waypoint(*position) for position in positions))))
    tracker = RouteTracker(flight.autopilot)
    _fly_checked(flight, 1500, tracker)
    _check_condition(
        flight.autopilot.targets.navigator is None, "it did not finish a route", "steer by goal.route"
    )
    return tracker.errors_m[-1]


def _fly_turn(info: ControllerInfo, heading_deg: float, duration_s: float) -> float:
    flight = _fly_checked(_start_flight(info).apply_request(SetTargets(heading_deg=heading_deg)), duration_s)
    return abs(wrap_180(flight.state.heading_deg - heading_deg))


def check_north_crossing(info: ControllerInfo) -> str:
    """A turn from 350° to 010°, and for a heading law a route that makes one."""
    if not _follows_target(info, "heading_deg"):
        return "it follows no heading target"
    error_deg = _fly_turn(info, 10.0, 90)
    measurement = _check_condition(
        error_deg < 3.0,
        f"{error_deg:.1f}° off after 90 s of a turn from 350° to 010°",
        "with no route fly the heading target, and take differences of angles with wrap_180",
    )
    if info.law_axis != "heading":
        return measurement
    error_m = _fly_route(info, 0.0, (350.0, 10.0), 25_000.0)
    measurement += f", {error_m:,.0f} m off at the end of such a route"
    return _check_condition(error_m < _MAX_ROUTE_ERROR_M, measurement, "use wrap_180")


def check_zero_error(info: ControllerInfo) -> str:
    """On target, the outputs stay where they were."""
    deviation = max(bench.step() for bench in create_benches(info) for _ in range(1500))
    measurement = f"an output moved by {deviation:.2g} times its tolerance in 30 s on target"
    return _check_condition(deviation <= 1.0, measurement, "in reset(), start from the present output")


def check_saturation(info: ControllerInfo) -> str:
    """Large steps on each axis that it flies."""
    remedy = "stop any integral while the output is at its limit"
    measurements = []
    if "throttle" in info.outputs:
        bench = OpenLoopBench(info)
        for _ in range(6000):
            bench.step(0.1, error=30.0)
        throttles = []
        for _ in range(300):
            bench.step(0.1, error=-5.0)
            throttles.append(bench.signals.throttle)
        _check_condition(
            min(throttles) < 1.0, "the throttle was still full 30 s after a long shortfall ended", remedy
        )
    if "thrust" in info.required_axes and _follows_target(info, "speed_kt"):
        target = Speed("kt", START.ias_kt + 30)
        error_kt = abs(
            _fly_checked(_start_flight(info).apply_request(SetTargets(target)), 400).state.ias_kt
            - target.value
        )
        measurement = f"{error_kt:.1f} kt off 400 s after a 30 kt step"
        measurements.append(_check_condition(error_kt < 5.0, measurement, "check the gains' signs"))
    if "pitch" in info.required_axes and not {"altitude_ft", "vertical_speed_fpm", "pitch_deg"}.isdisjoint(
        info.inputs
    ):
        target_ft = START.altitude_ft + 2000
        flight = _fly_checked(_start_flight(info).apply_request(SetTargets(altitude_ft=target_ft)), 400)
        error_ft = abs(flight.state.altitude_ft - target_ft)
        measurement = f"{error_ft:.0f} ft off 400 s after a 2,000 ft step"
        measurements.append(
            _check_condition(error_ft < 200.0, measurement, f"check the gains' signs, and {remedy}")
        )
    if "roll" in info.required_axes and _follows_target(info, "heading_deg"):
        error_deg = _fly_turn(info, 160.0, 300)
        measurements.append(
            _check_condition(error_deg < 3.0, f"{error_deg:.1f}° off after a 170° turn", remedy)
        )
    if info.law_axis == "heading":
        error_m = _fly_route(info, 20_000.0, (350.0,), 100_000.0)
        measurement = f"{error_m:,.0f} m off after starting 20 km from a route"
        measurements.append(
            _check_condition(error_m < _MAX_ROUTE_ERROR_M, measurement, f"limit the correction, and {remedy}")
        )
    if not measurements:
        _fly_checked(_start_flight(info), 120)
    return ", ".join(measurements) or "it follows no target, and stayed inside the envelope for 120 s"


def check_time_gap(info: ControllerInfo) -> str:
    """A slightly disturbed flight, with one very short step, one very long one, and a clock that restarts."""
    deviation = 0.0
    for bench in create_benches(info):
        for dt_s in (DT_S, 1e-6, DT_S, 30.0):
            bench.step(dt_s, error=0.02)
        bench.state = bench.state._replace(time_s=0.0)
        deviation = max(deviation, [bench.step() for _ in range(500)][-1])
    measurement = f"an output was {deviation:.2g} times its tolerance from rest 10 s after a 30 s gap"
    return _check_condition(
        deviation <= 1.0, measurement, "use dt_s, and filters that are stable for a long one"
    )


def check_time_budget(info: ControllerInfo) -> str:
    """The CPU time of a step, after set-up and after 10,000 steps."""
    bench, batches_us = create_benches(info)[-1], []
    bench.step()
    dt_s = max(DT_S, bench.host.period_s)  # so that each call is a step
    if info.is_isolated:
        return _check_deadline(bench, dt_s)
    for batch in range(_TIMED_BATCH_COUNT):
        started_s = thread_time()
        for step in range(_TIMED_STEP_COUNT):
            bench.step(dt_s, error=sin(step + batch))
            if thread_time() - started_s > _TIMED_STEP_COUNT * STEP_BUDGET_US * 1e-6:
                raise CheckFailedError(
                    f"a step takes more than the budget of {STEP_BUDGET_US:,.0f} µs; do less in each"
                )
        batches_us.append((thread_time() - started_s) / _TIMED_STEP_COUNT * 1e6)
    early_us, late_us = min(batches_us[:5]), min(batches_us[-5:])
    measurement = f"under {early_us:.0f} µs a step at first, and {late_us:.0f} µs after 10,000"
    return _check_condition(
        late_us < 3 * early_us + _TIMING_NOISE_US, measurement, "keep running sums, not a growing history"
    )


def _check_deadline(bench: OpenLoopBench, dt_s: float) -> str:
    """An isolated step costs no tick. It must meet its deadline, and its rate if it has one."""
    durations_s = []
    for step in range(_ISOLATED_STEP_COUNT):
        started_s = perf_counter()
        bench.step(dt_s, error=sin(step))
        durations_s.append(perf_counter() - started_s)
    deadline_s, period_s = bench.host.info.plugin_class.deadline_s, bench.host.period_s
    median_s, max_s = median(durations_s), max(durations_s)
    measurement = f"{1000 * median_s:.2f} ms a step in its process, and at most {1000 * max_s:.2f} ms"
    _check_condition(
        max_s < deadline_s, measurement, f"do less in each, or raise deadline_s from {deadline_s:g}"
    )
    return _check_condition(
        not period_s or median_s < period_s, measurement, "do less in each, or lower rate_hz"
    )


def _excite_bench(bench: OpenLoopBench) -> list[float]:
    return [bench.step(0.5, sin(step)) for step in range(200)]


def check_repeatable(info: ControllerInfo) -> str:
    """The same inputs give the same outputs."""
    first, second = (list(map(_excite_bench, create_benches(info))) for _ in range(2))
    remedy = "keep state on self, seed random numbers and read no clock, or flights will not replay"
    _check_condition(first == second, "the same inputs gave different outputs", remedy)
    return "the same inputs gave the same outputs"


def check_picklable(info: ControllerInfo) -> str:
    """A pickled copy, taken in flight, goes on as the original does."""
    bench = OpenLoopBench(info)
    _excite_bench(bench)
    copy = pickle.loads(pickle.dumps(bench))
    remedy = "return all state as `memory`" if info.program else "keep all state on self"
    _check_condition(_excite_bench(copy) == _excite_bench(bench), "a copy gave different outputs", remedy)
    return "a pickled copy gave the same outputs"


LAW_CHECKS: dict[str, Callable[[ControllerInfo], str]] = {
    "north_crossing": check_north_crossing,
    "zero_error": check_zero_error,
    "saturation": check_saturation,
    "time_gap": check_time_gap,
    "time_budget": check_time_budget,
    "repeatable": check_repeatable,
}
CONTROLLER_CHECKS = LAW_CHECKS | {"picklable": check_picklable}


@dataclass(frozen=True)
class Finding:
    """`axis` is a law's axis, or `controller`."""

    law: str
    axis: str
    check: str
    passed: bool
    detail: str


def run_check(info: ControllerInfo, name: str) -> Finding:
    """An exception in the plugin fails the check, with the plugin's line."""
    passed = False
    try:
        with interrupt_hung_controllers():
            passed, detail = True, CONTROLLER_CHECKS[name](info)
    except KeyboardInterrupt:
        raise
    except CheckFailedError as error:
        detail = str(error)
    except BaseException as error:
        lines = find_traceback_lines("".join(traceback.format_exception(error)), info.origin)
        detail = describe_error(error) + (f" (line {lines[-1]})" if lines else "")
    return Finding(info.name, info.law_axis or "controller", name, passed, detail)


def check_plugin(plugin: str | Path, directories: Iterable[Path | str] = ()) -> list[Finding]:
    """Check everything that the file `plugin` defines, or the controllers and laws of that name."""
    if Path(plugin).suffix == ".py":
        infos = load_controller_file(Path(plugin))
    else:
        registry = ControllerRegistry(to_path_list(directories))
        infos = [info for info in registry.controllers.values() if info.name == plugin]
        if not infos:
            raise InputError(
                f"no law is named {str(plugin)!r:.80}, and no controller; "
                "give its .py file, or its directory as --plugins"
            )
    return [
        run_check(info, name)
        for info in infos
        for name in (LAW_CHECKS if info.law_axis else CONTROLLER_CHECKS)
    ]
