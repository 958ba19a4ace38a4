"""`sild identify` and `sild.identify`."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from math import isnan
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal, cast

from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from sild.errors import InputError, SildError, build_validation_error
from sild.flight.aircraft import DEFAULT_AIRCRAFT, Aircraft, Loops, load_aircraft
from sild.flight.axes import ALL_AXES, AXIS_NAMES, Axes
from sild.flight.condition import Turbulence
from sild.runtime.link_monitor import LinkMonitor, LockstepMonitor
from sild.runtime.start import build_start_condition
from sild.runtime.watchdog import HeartbeatSink, Watchdog
from sild.sims.description import LiveLink
from sild.sims.embedded_link import EmbeddedLink
from sild.sims.flightgear import link as flightgear
from sild.sims.flightgear.properties import compute_properties_checksum
from sild.sims.link import Link
from sild.sims.live_links import check_simulator_options, open_live_link
from sild.sims.settings import XPlaneSettings
from sild.studies.campaign.throttle_sweeps import fly_envelope_sweeps
from sild.studies.identification.analysis import Subject, analyze_flight, write_outputs
from sild.studies.identification.clocks import Clock, FrameClock, LockstepClock
from sild.studies.identification.flight import CONNECT_TIMEOUT_S, FlightStopped, IdentificationFlight
from sild.studies.identification.initial_profile import EstimatedProfile, build_initial_profile
from sild.studies.identification.procedure import Procedure, ProgressCallback
from sild.studies.identification.profile_files import check_output_directory, read_estimates, read_model_files
from sild.studies.identification.tuning import STARTING_GAINS, get_gain_axis
from sild.studies.linearization.linear_cascade import STEP_S

INTERRUPTED = "it was interrupted"

_MIN_FLYING_SPEED_KT = 30.0
_START_SCRIPTS_S = 8.0


def identify(
    *,
    out: str | Path,
    sim: Literal["jsbsim", "xplane", "flightgear"] = "jsbsim",
    listen: str | None = None,
    send: str | None = None,
    aircraft: str | Path | None = None,
    axes: Iterable[str] | str | None = None,
    xplane_version: Literal[11, 12] | None = None,
    altitude: str | float | None = None,
    weight: str | float | None = None,
    speed: str | float | None = None,
    turbulence: Turbulence | None = None,
    seed: int | None = None,
    progress: ProgressCallback | None = None,
) -> dict[str, Any]:
    """Fly test inputs and a speed sweep, and write a profile and a schedule in the directory `out`.

    The options from `altitude` to `seed` set the start of embedded JSBSim. After a pilot's input, a fault or
    Ctrl-C, it writes what it has learned, and the result has `complete` False and a `stop_reason`.
    """
    check_simulator_options(sim, listen, send)
    start_options: dict[str, Any] = {"altitude": altitude, "weight": weight, "speed": speed}
    start_options |= {"turbulence": turbulence, "seed": seed}
    start_options = {name: value for name, value in start_options.items() if value is not None}
    if sim == "jsbsim":
        embedded = load_aircraft(aircraft or DEFAULT_AIRCRAFT)
        start = build_start_condition(embedded, **start_options)
        link = EmbeddedLink(embedded, start, 1.0 / STEP_S, restarts=False)
        return identify_on_link(link, LockstepClock(), embedded, out, axes, progress=progress)
    if start_options:
        raise InputError(
            f"--{next(iter(start_options))} is for --sim jsbsim; set the flight up in the simulator"
        )
    profile = load_aircraft(aircraft) if aircraft else None
    live_link = open_live_link(sim, profile, listen, send, XPlaneSettings(version=xplane_version))
    with closing(live_link), closing(Watchdog()) as watchdog:
        return identify_on_link(live_link, FrameClock(live_link.port), profile, out, axes, watchdog, progress)


def _parse_axes(names: Iterable[str] | str | None, aircraft: Aircraft | None) -> Axes:
    supported = frozenset(aircraft.axes) if aircraft else ALL_AXES
    if names is None:
        names = supported
    names = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    if unknown := [name for name in names if name not in AXIS_NAMES]:
        raise InputError(f"axis {unknown[0]!r:.40} is unknown: use {', '.join(AXIS_NAMES)}")
    axes = frozenset(axis for axis in AXIS_NAMES if axis in names)
    if "thrust" not in axes:
        raise InputError("axes must include thrust, which flies the speed sweep")
    if aircraft and not axes <= supported:
        raise InputError(f"the profile {aircraft.name} supports only the axes {', '.join(aircraft.axes)}")
    return axes


def _wait_for_start_scripts(link: Link, clock: Clock) -> None:
    """A FlightGear aircraft's scripts may set the controls seconds after a start, as a pilot would."""
    deadline_s = (now_s := clock.wait_for_tick()) + _START_SCRIPTS_S
    while now_s < deadline_s:
        if (state := link.receive_state(now_s)) and state.time_s > _START_SCRIPTS_S:
            return
        now_s = clock.wait_for_tick()


def _describe_aircraft(link: LiveLink, clock: Clock, directory: Path) -> EstimatedProfile:
    """Wait until the simulator has described an aircraft that could be engaged."""
    now_s = clock.wait_for_tick()
    deadline_s, state = now_s + CONNECT_TIMEOUT_S, None
    while True:
        state = link.receive_state(now_s) or state
        description = link.describe_aircraft(now_s)
        has_weight = state is not None and state.weight_lb > 0.0
        if (description and description.engine_count and has_weight) or now_s > deadline_s:
            break
        now_s = clock.wait_for_tick()
    if description is None or state is None:
        fault = link.get_engage_inhibit(ALL_AXES, now_s)
        raise SildError(fault.message if fault else "the simulator does not describe its aircraft")
    if isnan(state.ias_kt + state.mach + state.altitude_ft) or not has_weight:
        raise SildError("the simulator does not send the air data and the weight; run `sild doctor`")
    if state.ias_kt < _MIN_FLYING_SPEED_KT:
        raise SildError(f"the aircraft is not flying (airspeed {state.ias_kt:.0f} kt); start in level flight")
    default_checksum = compute_properties_checksum(None)
    if isinstance(link, flightgear.FlightGearLink) and link.status.properties_checksum != default_checksum:
        raise InputError(
            "FlightGear was set up with a profile's flightgear_properties; specify that --aircraft"
        )
    try:
        return build_initial_profile(description, state, directory)
    except ValidationError as error:
        raise build_validation_error("the simulator's aircraft needs --aircraft", error) from None


@contextmanager
def _stop_on_signals(flight: IdentificationFlight) -> Iterator[None]:
    """Let the tick in progress finish. A second signal has its usual effect."""
    signal_numbers = (
        (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    )
    with ExitStack() as handlers:

        def request_stop(*_: object) -> None:
            flight.stop_reason = INTERRUPTED
            handlers.close()

        for number in signal_numbers:
            handlers.callback(signal.signal, number, signal.signal(number, request_stop))
        yield


def identify_on_link(
    link: Link,
    clock: Clock,
    aircraft: Aircraft | None,
    out: str | Path,
    axes: Iterable[str] | str | None = None,
    watchdog: HeartbeatSink | None = None,
    progress: ProgressCallback | None = None,
) -> dict[str, Any]:
    """`identify` on an open link. With no `aircraft`, it must be a `LiveLink`."""
    identified_axes, directory = _parse_axes(axes, aircraft), check_output_directory(out)
    # An output that cannot be written must fail before the flight.
    TemporaryFile(dir=next(path for path in (directory, *directory.parents) if path.exists())).close()
    if isinstance(link, flightgear.FlightGearLink):
        _wait_for_start_scripts(link, clock)
    if aircraft:
        subject = Subject(
            EstimatedProfile(aircraft, read_estimates(aircraft)), True, read_model_files(aircraft)
        )
    else:
        subject = Subject(_describe_aircraft(cast(LiveLink, link), clock, directory), False, {})
    profile, progress = subject.profile.aircraft, progress or (lambda phase, time_s: None)
    link_monitor, engaged_axes = LinkMonitor(), identified_axes
    gains = profile.loops.model_dump() | STARTING_GAINS
    if isinstance(link, EmbeddedLink):  # it has no pilot, so the profile's loops fly the other axes
        link_monitor, engaged_axes = LockstepMonitor(link), ALL_AXES
        gains |= {name: gain for name, gain in profile.loops if get_gain_axis(name) not in identified_axes}
    flight = IdentificationFlight(profile, link, clock, watchdog, link_monitor)
    with threadpool_limits(1), _stop_on_signals(flight):  # threads only slow down matrices of this size
        try:
            flight.engage(engaged_axes, Loops(**gains))
            data = Procedure(flight, identified_axes, progress).fly()
        except FlightStopped:
            raise KeyboardInterrupt from None
        finally:
            flight.release()
        progress("the controls are released; computing the result", flight.time_s)
        if isinstance(link, EmbeddedLink) and data.stop_reason is None:
            data.envelope_samples = fly_envelope_sweeps(profile)
        return write_outputs(directory, subject, analyze_flight(subject, flight, identified_axes, data))
