"""The daemon's speed through each interface, beside its baselines. It needs Linux and a quiet machine.

The daemon flies the X-Plane emulator with the shipped laws and schedule and all logging on.
"""

import itertools
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from pprint import pprint

import numpy as np
import psutil

from sild.files import write_atomically
from sild.record.reader import Run
from tests.benchmarks.packet_timing import TimestampingPort, compute_jitter, measure_bare_loop
from tests.support.daemons import PortPair, start_daemon, wait_until
from tests.support.emulator_threads import start_emulator_thread, start_engaged_daemon
from tests.support.plugins import SLOW_RESET, write_plugin, write_speed_law
from tests.support.schedules import build_entry, build_schedule_json

_STATUS = b'{"jsonrpc":"2.0","id":1,"method":"status"}\n'


class _CommandPort(TimestampingPort):
    mark = b"ENGN_thro_use[0]\0"


def _measure_usage(pid, duration_s):
    """Of the daemon and its watchdog together."""
    processes = [psutil.Process(pid), *psutil.Process(pid).children()]

    def read_cpu_ns():
        tasks = (task for process in processes for task in Path(f"/proc/{process.pid}/task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)

    before_ns = read_cpu_ns()
    time.sleep(duration_s)
    return {
        "cpu_percent": round((read_cpu_ns() - before_ns) / 1e7 / duration_s, 2),
        "rss_mb": round(sum(process.memory_info().rss for process in processes) / 1e6, 1),
    }


def measure_flight(directory, hz, duration_s, *flags, fps=60):
    with (
        start_emulator_thread("xplane12", _CommandPort, fps=fps) as sim,
        start_engaged_daemon(directory, sim, "--tick-hz", hz, *flags) as daemon,
    ):
        time.sleep(1)
        first, before = len(sim.port.arrivals_ns), daemon.get_status()["tick"]
        usage = _measure_usage(daemon.process.pid, duration_s)
        arrivals_ns, after = sim.port.arrivals_ns[first:], daemon.get_status()["tick"]
    reported = {"missed_by_its_own_count": after["missed"] - before["missed"]}
    return {
        **compute_jitter(arrivals_ns, hz),
        **reported,
        "work_p50_us": round(after["work_p50_us"]),
        **usage,
    }


def measure_tick_timing(directory, duration_s=20):
    return {
        f"{hz} Hz": {
            "sild": measure_flight(directory, hz, duration_s),
            "bare uvloop sleep": measure_bare_loop("uvloop", hz, duration_s),
            "bare blocking sleep": measure_bare_loop("blocking", hz, duration_s),
        }
        for hz in (50, 100)
    }


class _LatencyPort(TimestampingPort):
    """Records the time of each frame, and of each new command: a repeated one answers no frame."""

    def __init__(self, listen, send):
        super().__init__(listen, send)
        self.sent_ns, self._last_command = [], None

    def send(self, datagram, address=None):
        if not datagram.startswith(b"RREF"):
            self.sent_ns.append(time.time_ns())
        super().send(datagram, address)

    def is_timed(self, datagram):
        is_command = not datagram.startswith((b"DREF", b"RREF")) or b"yoke_pitch_ratio" in datagram
        if is_new := is_command and datagram != self._last_command:
            self._last_command = datagram
        return is_new

    def summarize_latency(self):
        """From each frame to the next new command."""
        sent_ns, arrivals_ns = np.array(self.sent_ns[-600:-10]), np.array(self.arrivals_ns)
        latencies_us = (arrivals_ns[np.searchsorted(arrivals_ns, sent_ns)] - sent_ns) / 1000
        return {"median_us": round(np.median(latencies_us)), "p99_us": round(np.percentile(latencies_us, 99))}


_ECHO = """
import socket
port = socket.socket(type=socket.SOCK_DGRAM)
port.bind(("127.0.0.1", 0))
print(port.getsockname()[1], flush=True)
while True:
    port.sendto(*port.recvfrom(64))
"""


def _measure_echo_latency():
    with subprocess.Popen([sys.executable, "-c", _ECHO], stdout=subprocess.PIPE) as echo:
        try:
            with closing(_LatencyPort(("127.0.0.1", 0), ("127.0.0.1", int(echo.stdout.readline())))) as port:
                for index in range(600):
                    port.send(b"%d" % index)
                    time.sleep(1 / 60)
                    port.receive_packets()
        finally:
            echo.kill()
    return port.summarize_latency()


def measure_frame_latency(directory):
    """At 60 frames a second in light turbulence, so that each command differs from the last."""
    figures = {"bare UDP echo": _measure_echo_latency()}
    for name, flags in itertools.product(("xplane12", "flightgear"), ((), ("--tick-on-frame",))):
        with (
            start_emulator_thread(name, _LatencyPort, fps=60) as sim,
            start_engaged_daemon(directory, sim, *flags) as daemon,
        ):
            sim.emulator.sim.set_turbulence("light")
            usage = _measure_usage(daemon.process.pid, 12)
            figures[" ".join((name, *flags))] = sim.port.summarize_latency() | usage
    return figures


def measure_max_rate(directory):
    """The simulator sends a sample for every tick, so each does the whole work."""
    return {
        "sild": measure_flight(directory, 1000, 60, fps=1000),
        "bare blocking sleep": measure_bare_loop("blocking", 1000, 20),
    }


def _build_grid_json(axis_size, kp=0.1):
    axes = (
        np.linspace(*span, axis_size).tolist() for span in ((25e3, 41e3), (1e5, 1.7e5), (0, 100), (0, 180))
    )
    names = ("altitude_ft", "weight_lb", "wind_kt", "wind_angle_deg")
    return build_schedule_json(
        *(build_entry(**dict(zip(names, point, strict=True)), kp=kp) for point in itertools.product(*axes))
    )


def measure_schedules(directory):
    """Work in a tick by the schedule's size, and what an edit costs."""
    file, figures = directory / "gains.json", {}
    for axis_size in (1, 10, 18):
        file.write_text(_build_grid_json(axis_size))
        figures[f"work_p50_us, {axis_size**4} entries"] = measure_flight(
            directory, 50, 8, "--schedule", file
        )["work_p50_us"]
    for axis_size in (1, 10):
        file.write_text(_build_grid_json(1))
        texts = {kp: _build_grid_json(axis_size, kp).encode() for kp in (0.05, 0.25)}
        with (
            start_emulator_thread("xplane12") as sim,
            start_engaged_daemon(directory, sim, "--schedule", file) as daemon,
        ):
            daemon.client.set(speed_kt=255)
            missed, delays_ms = daemon.get_status()["tick"]["missed"], []
            for kp in [*texts] * 10:
                time.sleep(0.23)
                write_atomically(file, texts[kp])
                started_s = time.monotonic()
                wait_until(lambda kp=kp: abs(daemon.get_status()["gains"]["kp"] - kp) < 1e-9, period_s=0.003)
                delays_ms.append(1000 * (time.monotonic() - started_s))
            missed = daemon.get_status()["tick"]["missed"] - missed
        throttle = Run(daemon.run_dir).read_samples().columns["command_throttle"]
        figures[f"20 edits of {axis_size**4} entries"] = {
            "applied_median_ms": round(statistics.median(delays_ms)),
            "applied_worst_ms": round(max(delays_ms)),
            "missed": missed,
            "largest_throttle_step": round(float(np.nanmax(np.abs(np.diff(throttle)))), 4),
        }
    return figures


def measure_slow_setup(directory):
    """Select a law whose reset takes 0.6 s, and then one that imports SciPy in a step."""
    plugins = write_plugin(directory / "plugins", "slow.py", SLOW_RESET)
    write_speed_law(plugins, "lazy", "import scipy.signal\nreturn self.throttle", after_steps=5)
    missed = {}
    with start_daemon(directory, "--plugins", plugins) as daemon:
        for name in ("slow-reset", "lazy"):
            missed_before = daemon.fly_for(1)["tick"]["missed"]
            daemon.client.use("speed", name)
            status = daemon.fly_for(2)
            assert status["owners"]["throttle"] == name
            missed[f"missed, {name}"] = status["tick"]["missed"] - missed_before
    return missed


def _measure_median_ms(function, repeat_count):
    times_ms = []
    for _ in range(repeat_count):
        started_s = time.perf_counter()
        function()
        times_ms.append(1000 * (time.perf_counter() - started_s))
    return round(statistics.median(times_ms), 3)


def measure_interfaces(directory):
    figures = {}
    for sim in ("jsbsim", "xplane"):
        with ExitStack() as stack:
            figures[f"run_to_ready_ms, {sim}"] = _measure_median_ms(
                lambda sim=sim: stack.enter_context(
                    start_daemon(directory, "--sim", sim, *PortPair().daemon_flags)
                ),
                3,
            )
    with start_daemon(directory, "--sim", "xplane", *PortPair().daemon_flags) as daemon:
        time.sleep(1)
        figures["with no simulator"] = _measure_usage(daemon.process.pid, 10)
    with (
        start_emulator_thread("xplane12") as sim,
        start_engaged_daemon(directory, sim) as daemon,
        socket.socket(socket.AF_UNIX) as raw,
    ):
        ctl = [Path(sys.executable).with_name("sild"), "ctl", "--socket", daemon.socket, "status"]
        figures["ctl_status_ms"] = _measure_median_ms(lambda: subprocess.check_output(ctl), 15)
        figures["bare_python_ms"] = _measure_median_ms(
            lambda: subprocess.check_output([sys.executable, "-c", ""]), 15
        )
        raw.connect(str(daemon.socket))
        lines = raw.makefile("rb")
        figures["socket_status_ms"] = _measure_median_ms(
            lambda: (raw.sendall(_STATUS), lines.readline()), 5000
        )
        figures["client_status_ms"] = _measure_median_ms(daemon.get_status, 5000)
    return figures


def measure_many_clients(directory, duration_s=20):
    """Of 100 clients, 40 subscribe at 10 Hz and 20 poll at 10 Hz, 30 have stalled, and 10 flood."""
    subscribe = b'{"jsonrpc":"2.0","id":1,"method":"subscribe","params":{"hz":10}}\n'
    with start_daemon(directory) as daemon, ExitStack() as stack:

        def measure_misses():
            before = daemon.get_status()["tick"]["missed"]
            time.sleep(duration_s)
            tick = daemon.get_status()["tick"]
            return {"missed": tick["missed"] - before, "late_p99_us": round(tick["late_p99_us"])}

        without_clients, stop = measure_misses(), threading.Event()
        clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(100)]
        for index, client in enumerate(clients):
            client.connect(str(daemon.socket))
            client.sendall(subscribe if index < 40 else _STATUS * 500 if index >= 70 else b"")
            client.setblocking(False)

        def generate_load():
            while not stop.wait(0.1):
                for index, client in enumerate(clients[:70]):
                    with suppress(BlockingIOError):
                        client.send(b"" if index < 40 else _STATUS * (1 if index < 60 else 200))
                    with suppress(BlockingIOError):
                        client.recv(1 << 20)

        (thread := threading.Thread(target=generate_load)).start()
        with_clients = measure_misses()
        stop.set()
        thread.join()
    return {"no clients": without_clients, "100 clients": with_clients}


BENCHMARKS = (
    measure_tick_timing,
    measure_frame_latency,
    measure_max_rate,
    measure_schedules,
    measure_slow_setup,
    measure_interfaces,
    measure_many_clients,
)


def measure(*names):
    """`names` select benchmarks, such as `tick_timing`. The default is all."""
    with tempfile.TemporaryDirectory() as directory:
        by_name = {function.__name__.removeprefix("measure_"): function for function in BENCHMARKS}
        return {name: by_name[name](Path(directory)) for name in names or by_name}


if __name__ == "__main__":
    pprint(measure(*sys.argv[1:]), width=150, sort_dicts=False)
