"""The simulator-independent part of `sild doctor`: observe a link, check its data and save a capture."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import orjson

from sild.errors import InputError, SildError
from sild.files import write_atomically
from sild.flight.faults import Fault
from sild.flight.state import State
from sild.sims.link import Link
from sild.sims.udp import UdpPort, format_address
from sild.version import __version__

MIN_RATE_HZ = 15.0  # the controllers are tested with 20 Hz data and packet loss
MAX_CAPTURED_DATAGRAMS = 10_000
_POLL_INTERVAL_S = 0.002


class Finding(NamedTuple):
    """The result of one check. `remedy` says how to fix a failure."""

    check: str
    ok: bool
    detail: str
    remedy: str = ""


@dataclass(slots=True)
class Observation:
    """The samples and datagrams that a link received."""

    samples: list[tuple[float, State]] = field(default_factory=list)  # each with its arrival time
    datagrams: list[tuple[float, bytes]] = field(default_factory=list)
    end_s: float = 0.0  # on the clock that the link was given

    def compute_rate_hz(self) -> float:
        """Return the mean sample rate."""
        if len(self.samples) < 2:
            return 0.0
        return (len(self.samples) - 1) / (self.samples[-1][0] - self.samples[0][0])

    def compute_time_scale(self) -> float:
        """Return simulator seconds per wall second; 0 in a pause."""
        if len(self.samples) < 2:
            return 0.0
        (first_s, first), (last_s, last) = self.samples[0], self.samples[-1]
        return (last.time_s - first.time_s) / (last_s - first_s)


def observe_link(
    link: Link,
    port: UdpPort,
    duration_s: float,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Observation:
    """Receive for `duration_s` without sending any command. `port` is the link's own."""
    observation = Observation()
    captured: list[bytes] = []
    port.capture = captured
    start_s = clock()
    while (now_s := clock()) < start_s + duration_s:
        if (state := link.receive_state(now_s)) is not None:
            observation.samples.append((now_s, state))
        free_count = MAX_CAPTURED_DATAGRAMS - len(observation.datagrams)
        observation.datagrams += [(now_s - start_s, datagram) for datagram in captured[:free_count]]
        captured.clear()
        sleep(_POLL_INTERVAL_S)
    port.capture = None
    observation.end_s = now_s
    return observation


def _build_failure(check: str, message: str) -> Finding:
    detail, _, remedy = message.partition("; ")
    return Finding(check, False, detail, remedy)


def build_fault_finding(check: str, fault: Fault | None, success_detail: str) -> Finding:
    """Return a failure with the cause and remedy of `fault`, or a success if it is None."""
    return Finding(check, True, success_detail) if fault is None else _build_failure(check, fault.message)


def check_arrival(port: UdpPort, remedy: str) -> Finding:
    """Check that `port` has received a datagram. `remedy` says how to make this simulator send."""
    if port.received_count:
        return Finding("data", True, f"{port.received_count} datagrams from {port.peer[0]}")
    if port.last_rejected_host:
        return Finding(
            "data",
            False,
            f"{port.rejected_count} datagrams came from {port.last_rejected_host}, "
            f"but only {port.peer[0]} is accepted",
            f"if that is the simulator, use --send {port.last_rejected_host}:{port.peer[1]}",
        )
    return Finding("data", False, f"no data arrived on {format_address(port.listen)}", remedy)


def check_rate(observation: Observation, remedy: str) -> Finding:
    """Check the sample rate against MIN_RATE_HZ."""
    rate_hz = observation.compute_rate_hz()
    detail = f"{rate_hz:.1f} samples a second"
    if rate_hz >= MIN_RATE_HZ:
        return Finding("rate", True, detail)
    return Finding("rate", False, f"{detail} is too low: flying needs {MIN_RATE_HZ:g}", remedy)


def check_clock(observation: Observation) -> Finding:
    """Check that simulator time advances."""
    if len(observation.samples) > 1 and observation.compute_time_scale() == 0.0:
        return Finding("clock", False, "simulator time stands still", "unpause, and close any open menu")
    return Finding(
        "clock", True, f"simulator time runs at {observation.compute_time_scale():.2f} times real time"
    )


def _check_capture_path(capture: Path | None) -> None:
    if capture is not None and capture.exists():
        raise InputError(f"capture {capture} already exists; choose another name")


def _save_capture(path: Path, sim: str, observation: Observation, findings: list[Finding]) -> None:
    """Write JSON lines: a header with the findings, then each datagram in hexadecimal."""
    _check_capture_path(path)
    header = {
        "format": 1,
        "sild": __version__,
        "sim": sim,
        "findings": [finding._asdict() for finding in findings],
    }
    packets = (
        {"time_s": round(time_s, 4), "hex": datagram.hex()} for time_s, datagram in observation.datagrams
    )
    write_atomically(path, b"".join(orjson.dumps(line) + b"\n" for line in (header, *packets)))


def run_diagnosis[SimLink: Link](
    sim: str,
    open_link: Callable[[], SimLink],
    inspect_link: Callable[[SimLink], tuple[Observation, list[Finding]]],
    capture: Path | None,
) -> list[Finding]:
    """Open a link, inspect it and close it. A port that is in use is a finding."""
    _check_capture_path(capture)  # before observing, so that the user does not wait for the error
    try:
        link = open_link()
    except InputError:
        raise
    except SildError as error:
        return [_build_failure("port", str(error))]
    with closing(link):
        observation, findings = inspect_link(link)
    if capture is not None:
        _save_capture(capture, sim, observation, findings)
    return findings
