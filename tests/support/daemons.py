"""The real daemon, and an emulator in a child process, for tests."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from sild.daemon.child import spawn_daemon
from sild.record.reader import Run
from tests.support.commands import SILD, find_free_udp_port, run_sild_json


def wait_until(predicate, timeout_s=60, period_s=0.02):
    """Poll until `predicate` returns a true value, and return it. The timeout only bounds a failing test."""
    start_s = time.monotonic()
    while not (result := predicate()):
        elapsed_s = time.monotonic() - start_s
        assert elapsed_s < timeout_s, f"still not true after {timeout_s} s"
        time.sleep(max(period_s, min(elapsed_s / 20, 0.1)))  # a status request costs more CPU than a tick
    return result


class Daemon:
    def __init__(self, client, process):
        self.client, self.process, self.socket = client, process, client.path
        self.run_dir = Path(client.status()["run_dir"])

    def get_status(self):
        return self.client.status()

    def run_ctl(self, *arguments, **options):
        return run_sild_json("ctl", "--socket", self.socket, *arguments, **options)

    def wait_for_status(self, predicate, timeout_s=60):
        """Return the first status that satisfies `predicate`."""
        try:
            return wait_until(lambda: predicate(status := self.get_status()) and status, timeout_s)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.get_status()}") from None

    def fly_for(self, duration_s, timeout_s=120):
        end_s = self.get_status()["sim_time_s"] + duration_s
        return self.wait_for_status(lambda status: status["sim_time_s"] >= end_s, timeout_s)

    def read_events(self, name=None):
        """Read the log file, which lags the flight by up to half a second."""
        return [event for event in Run(self.run_dir).iter_log() if name in (None, event["event"])]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0


@contextmanager
def start_daemon(tmp_path, *arguments, **options):
    with spawn_daemon("--log-dir", tmp_path / "runs", *arguments, **options) as child:
        yield Daemon(*child)


class PortPair:
    """Two free loopback ports, as each side's flags."""

    def __init__(self):
        self.daemon_port, self.simulator_port = find_free_udp_port(), find_free_udp_port()
        while self.simulator_port == self.daemon_port:
            self.simulator_port = find_free_udp_port()
        daemon_address, simulator_address = (
            f"127.0.0.1:{self.daemon_port}",
            f"127.0.0.1:{self.simulator_port}",
        )
        self.daemon_flags = ("--listen", daemon_address, "--send", simulator_address)
        self.simulator_flags = ("--listen", simulator_address, "--send", daemon_address)


@contextmanager
def start_emulator(sim, ports, *arguments):
    """Yields a function that sends a console action: pause, resume, reset, reposition or reload."""
    command = [*SILD, "emulate", sim, *ports.simulator_flags, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        try:
            yield lambda action: print(action, file=process.stdin, flush=True)
        finally:
            process.kill()
