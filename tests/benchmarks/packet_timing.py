"""Tick jitter, measured externally: each packet's kernel timestamp against the best-fitting periodic grid."""

import socket
import struct
import subprocess
import sys
import time
from contextlib import closing

import numpy as np

from sild.sims.udp import UdpPort

_SO_TIMESTAMPNS = 35

_SENDER = """
import asyncio, socket, sys, time, uvloop
kind, hz, port = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
sender = socket.socket(type=socket.SOCK_DGRAM)
async def main():
    deadline, send_duration_s = time.monotonic(), 0.0
    while True:
        deadline += 1 / hz
        delay_s = max(deadline - time.monotonic(), 0)
        await asyncio.sleep(delay_s) if kind == "uvloop" else time.sleep(delay_s)
        start_s = time.perf_counter()
        sender.sendto(b"tick %r %r" % (send_duration_s, time.process_time()), ("127.0.0.1", port))
        send_duration_s = time.perf_counter() - start_s
uvloop.run(main())
"""


class TimestampingPort(UdpPort):
    """Records the kernel timestamp of each datagram containing `mark`, which excludes our own latency."""

    mark = b"tick"

    def __init__(self, listen, send):
        super().__init__(listen, send)
        self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self.arrivals_ns = []

    def is_timed(self, datagram):
        return self.mark in datagram

    def receive_packets(self):
        received = []
        try:
            while True:
                datagram, ancillary_data, _, sender = self._socket.recvmsg(1 << 16, 64)
                received.append((datagram, sender))
                if self.is_timed(datagram):
                    seconds, nanoseconds = struct.unpack("qq", ancillary_data[0][2])
                    self.arrivals_ns.append(seconds * 10**9 + nanoseconds)
        except BlockingIOError, ConnectionError:
            return received


def compute_jitter(arrivals_ns, hz):
    """Return the median and 99th percentile of the timing error, and the percentage of missed ticks."""
    times = (np.array(arrivals_ns) - arrivals_ns[0]) / 1e9 * hz  # in periods
    phase = np.angle(np.exp(2j * np.pi * times).mean()) / (2 * np.pi)
    offsets = (times - phase + 0.5) % 1 - 0.5
    errors_us = np.abs(offsets - np.median(offsets)) / hz * 1e6
    slot_count = round(times[-1]) + 1
    return {
        "median_us": round(float(np.median(errors_us)), 1),
        "p99_us": round(float(np.percentile(errors_us, 99)), 1),
        "missed_percent": round(100 * max(slot_count - len(times), 0) / slot_count, 3),
    }


def measure_bare_loop(kind, hz, duration_s):
    """Measure the baseline: a process that only sleeps to absolute deadlines, with uvloop or `time.sleep`."""
    reports = []
    with closing(TimestampingPort(("127.0.0.1", 0), ("127.0.0.1", 9))) as port:
        command = [sys.executable, "-c", _SENDER, kind, str(hz), str(port.listen[1])]
        with subprocess.Popen(command) as sender:
            try:
                while len(port.arrivals_ns) < hz * (duration_s + 0.5):
                    time.sleep(1 / 60)
                    reports += [datagram.split()[1:] for datagram, _ in port.receive_packets()]
            finally:
                sender.kill()
    send_durations_s, cpu_s = np.array(reports, float).T
    return {
        **compute_jitter(port.arrivals_ns[round(hz / 2) :], hz),
        "one_send_us": round(1e6 * np.median(send_durations_s)),
        "cpu_percent": round(float(100 * hz * np.diff(cpu_s).mean()), 2),
    }
