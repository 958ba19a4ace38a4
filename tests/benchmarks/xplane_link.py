"""The X-Plane link's cost per tick beside bare system calls, and its behavior under loss and corruption.

python -m tests.benchmarks.xplane_link [CORRUPT_DATAGRAM_COUNT]
"""

import random
import socket
import struct
import sys
from contextlib import closing, suppress
from dataclasses import replace
from math import isfinite
from statistics import fmean, median
from time import perf_counter_ns

from sild.emulators.network import NetworkFaults
from sild.flight.axes import ALL_AXES
from sild.flight.units import Speed
from tests.support.loopback import ANY_PORT, TICK_PERIOD_S
from tests.support.xplane import CRUISE_11, START, ScriptedXPlane, XPlaneHarness, pack_data, pack_dref

TICK_COUNT = 5000


def _time_ticks(tick, prepare_tick):
    times_us = []
    for _ in range(TICK_COUNT):
        prepare_tick()
        start_ns = perf_counter_ns()
        tick()
        times_us.append((perf_counter_ns() - start_ns) / 1000)
    return {"median_us": median(times_us), "mean_us": fmean(sorted(times_us)[: TICK_COUNT * 99 // 100])}


def _time_engaged_link(name):
    """The emulator's traffic is recorded and played back, so that JSBSim does not share the CPU cache."""
    with closing(XPlaneHarness(name)) as harness:
        harness.connect_and_engage()
        frames = [harness.emulator.step_frame() for _ in range(TICK_COUNT * 6 // 5 + 9)]
        harness.emulator.step_frame = iter(frames).__next__
        harness.delivers_commands = False
        harness.port.capture = None

        def tick():
            harness.link.receive_state(harness.now_s)
            harness.link.send_commands(harness.emulator.trimmed, harness.now_s)

        return _time_ticks(tick, harness.wait_for_tick)


def _time_idle_link():
    with closing(ScriptedXPlane()) as script:

        def prepare_tick():
            script.now_s += TICK_PERIOD_S
            script.port.receive_datagrams()

        return _time_ticks(lambda: script.link.receive_state(script.now_s), prepare_tick)


def _drain_socket(port):
    with suppress(BlockingIOError):
        while True:
            port.recvfrom(2048)


def _time_bare_sockets(write_count):
    """Receive one DATA datagram, find the socket empty, and send `write_count` DREFs; decode nothing."""
    with socket.socket(type=socket.SOCK_DGRAM) as client, socket.socket(type=socket.SOCK_DGRAM) as simulator:
        for port in (client, simulator):
            port.bind(ANY_PORT)
            port.setblocking(False)
        data, write = pack_data(CRUISE_11), pack_dref("sim/joystick/yoke_pitch_ratio", 0)
        simulator_address = simulator.getsockname()

        def tick():
            _drain_socket(client)
            for _ in range(write_count):
                client.sendto(write, simulator_address)

        def prepare_tick():
            _drain_socket(simulator)
            simulator.sendto(data, client.getsockname())

        return _time_ticks(tick, prepare_tick)


def _measure_corruption(datagram_count):
    """Send corrupted copies of valid datagrams, and random bytes, through the socket."""
    generator, data = random.Random(1), pack_data(CRUISE_11)
    reply = b"RREF," + b"".join(struct.pack("<if", key, 0.0) for key in range(7301, 7330))
    state_count = invalid_count = 0
    with closing(ScriptedXPlane(version=11)) as script:
        for _ in range(datagram_count):
            datagram = bytearray(generator.choice((data, data, reply, generator.randbytes(41))))
            for _ in range(generator.randrange(1, 4)):
                offset = generator.randrange(len(datagram))
                datagram[offset : offset + 4] = generator.randbytes(generator.choice((4, 4, 4, 4, 3, 40)))
            if (state := script.tick(bytes(datagram))) is not None:
                state_count += 1
                invalid_count += not isfinite(state.time_s) or any(abs(value) > 1e7 for value in state)
            script.received.clear()
    return {"datagrams": datagram_count, "states": state_count, "invalid_states": invalid_count}


def _measure_tracking(name, turbulence, loss=0.2, jitter_s=0.05):
    """Return the largest errors in ten flights of 120 s, each with a 40° turn and 2% joystick noise."""
    max_error_kt = max_error_ft = 0.0
    release_count = 0
    for seed in range(10):
        start = replace(START, turbulence=turbulence, seed=seed)
        with closing(XPlaneHarness(name, start, faults=NetworkFaults(loss, jitter_s, seed=seed))) as harness:
            harness.emulator.pilot.set_noise(0.02)
            harness.port.capture = None
            harness.connect_and_engage()
            harness.set_targets(
                speed=Speed("kt", start.ias_kt), altitude_ft=start.altitude_ft, heading_deg=20
            )
            for state in harness.run(120):
                max_error_kt = max(max_error_kt, abs(state.ias_kt - start.ias_kt))
                max_error_ft = max(max_error_ft, abs(state.altitude_ft - start.altitude_ft))
            release_count += harness.axes != ALL_AXES
    return {"max_error_kt": max_error_kt, "max_error_ft": max_error_ft, "releases": release_count}


def _measure_override_delay(loss, jitter_s):
    """Time 30 stick pulses of 20% for 0.4 s, from their start until the emulator's pitch is released."""
    delays_s = []
    with closing(XPlaneHarness(faults=NetworkFaults(loss, jitter_s))) as harness:
        harness.emulator.pilot.set_noise(0.02)
        for index in range(30):
            harness.connect_and_engage().run(2 + index * TICK_PERIOD_S)
            harness.emulator.pilot.deflect_control("elevator", 0.2 * (-1) ** index, 0.4)
            tick_count = len(harness.run(1, lambda: "pitch" not in harness.emulator.get_held_axes()))
            delays_s.append(tick_count * TICK_PERIOD_S)
            harness.run(1)
    return {"median_s": median(delays_s), "max_s": max(delays_s)}


def run_benchmark(corrupt_datagram_count=100_000):
    return {
        "by_datarefs": _time_engaged_link("xplane12"),
        "bare_calls_5_writes": _time_bare_sockets(5),
        "by_data": _time_engaged_link("data-only"),
        "bare_calls_1_write": _time_bare_sockets(1),
        "no_simulator": _time_idle_link(),
        "clean_override": _measure_override_delay(0.0, 0.0),
        "lossy_override": _measure_override_delay(0.2, 0.05),
        "lossy_datarefs": _measure_tracking("xplane12", "none"),
        "lossy_data": _measure_tracking("data-only", "none"),
        "lossy_light_turbulence": _measure_tracking("xplane12", "light"),
        "clean_light_turbulence": _measure_tracking("xplane12", "light", loss=0.0, jitter_s=0.0),
        "corruption": _measure_corruption(corrupt_datagram_count),
    }


if __name__ == "__main__":
    for benchmark, figures in run_benchmark(*map(int, sys.argv[1:])).items():
        texts = [f"{key}={value:,.2f}".removesuffix(".00") for key, value in figures.items()]
        print(f"{benchmark:22}", "  ".join(texts))
