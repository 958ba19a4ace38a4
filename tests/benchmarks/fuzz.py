"""Generated datagrams through the control loop, and generated messages through the real daemon's socket."""

import json
import random
import socket
import struct
import sys
import tempfile
import threading
from itertools import islice
from pathlib import Path

import numpy as np

from sild.flight.faults import FaultCode
from sild.record.reader import Run
from sild.runtime.requests import Engage
from tests.support.daemons import start_daemon
from tests.support.loopback import SIMULATORS, open_loopback

_EDGE_NUMBERS = [0, -1, 1, 0.5, -999, 359.9, 270, 35000, 1e-44, 1e30, -1e30, float("inf"), float("nan")]
_EDGE_VALUES = [
    *_EDGE_NUMBERS,
    *(2**70, None, True, "", "econ", "speed", "heading", "pid", "pitch-hold", "\0", "\ud800"),
    *([], {}, ["thrust"], ["pitch", "roll"], [0.1, 0.2], {"kp": [[1]]}, {"kp[0]": 0.1}),
]
_METHODS = [
    *("status", "engage", "release", "set", "use", "gains", "route", "reload", "rollback"),
    *("laws", "controllers", "x"),
]
_KEYS = [
    *("speed_kt", "mach", "heading_deg", "altitude_ft", "flight_level", "axis", "axes", "law", "controller"),
    *("values", "kp", "file", "pilot", "auto"),
]


def mutate_message(rng, message):
    """Most mutations corrupt only a few numbers or bytes, since those pass the first checks."""
    data, selector = bytearray(message), rng.random()
    if selector < 0.05:
        return rng.randbytes(rng.randrange(200))
    if selector < 0.15:
        return bytes(data[: rng.randrange(len(data))])
    patches_numbers = selector < 0.6
    for _ in range(rng.randint(1, 3)):
        number = struct.pack(rng.choice(["<f", ">d"]), rng.choice(_EDGE_NUMBERS))
        patch = number if patches_numbers else rng.randbytes(1)
        offset = rng.randrange(len(data))
        if patches_numbers and offset and data[:4] in (b"DATA", b"RREF"):
            offset -= (offset - 1) % 4  # aligned with a field
        data[offset : offset + len(patch)] = patch
    return bytes(data)


def generate_socket_messages(rng):
    while True:
        params = {rng.choice(_KEYS): rng.choice(_EDGE_VALUES) for _ in range(rng.randrange(3))}
        message = {"jsonrpc": "2.0", "id": 1, "method": rng.choice(_METHODS), "params": params}
        if rng.random() < 0.1:
            message[rng.choice(list(message))] = rng.choice(_EDGE_VALUES)
        line = json.dumps(message).encode()
        yield (mutate_message(rng, line) if rng.random() < 0.3 else line) + b"\n"


def fuzz_link(name, run_directory, count, seed=0):
    """Half of the simulator's datagrams get a corrupt copy. The loop is engaged again after each release."""
    rng, safe_flags, corrupt_count = random.Random(seed), [], 0
    with open_loopback(name, run_directory, fps=200) as harness:
        emulator = harness.emulator
        build_frame, send_commands = emulator.step_frame, harness.link.send_commands

        def build_corrupt_frame():
            nonlocal corrupt_count
            packets = build_frame()
            extra = [(mutate_message(rng, data), address) for data, address in packets if rng.random() < 0.5]
            corrupt_count += len(extra)
            return packets + extra

        def send_checked_commands(commands, now_s):
            safe_flags.append(commands.is_safe())
            send_commands(commands, now_s)

        emulator.step_frame, harness.link.send_commands = build_corrupt_frame, send_checked_commands
        while corrupt_count < count:
            harness.loop.apply_request(Engage())
            harness.run(0.2)
            json.dumps(harness.get_snapshot(), default=str)
            if not 20000 < emulator.state.altitude_ft < 42000 or emulator.time_s > 600:
                emulator.reset()
        invalid_count = sum(event.get("code") == FaultCode.INVALID_COMMAND.value for event in harness.events)
    return {
        "datagrams": corrupt_count,
        "commands": len(safe_flags),
        "unsafe": safe_flags.count(False) + invalid_count,
    }


def fuzz_socket(directory, count):
    with start_daemon(directory) as daemon, socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(daemon.socket))

        def send_messages():
            for message in islice(generate_socket_messages(random.Random(0)), count):
                connection.sendall(message)
            connection.shutdown(socket.SHUT_WR)

        threading.Thread(target=send_messages).start()
        internal_error_flags = [b'"code":-32603' in line for line in connection.makefile("rb")]
        daemon.stop()
    columns = Run(daemon.run_dir).read_samples().columns
    targets = {
        "throttle": "target_speed_kt",
        "elevator": "target_altitude_ft",
        "aileron": "target_heading_deg",
        "rudder": "target_heading_deg",
    }
    commands = np.concatenate(
        [columns[f"command_{name}"][np.isfinite(columns[target])] for name, target in targets.items()]
    )
    return {
        "messages": count,
        "replies": len(internal_error_flags),
        "internal_errors": sum(internal_error_flags),
        "unsafe": int((~(np.abs(commands) <= 1)).sum()),
    }


def run_benchmark(count=1_000_000):
    with tempfile.TemporaryDirectory() as directory:
        links = {
            name: fuzz_link(name, Path(directory, name), count // len(SIMULATORS)) for name in SIMULATORS
        }
        return {**links, "socket": fuzz_socket(Path(directory), count)}


if __name__ == "__main__":
    print(run_benchmark(*map(int, sys.argv[1:])))
