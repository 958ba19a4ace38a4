"""Start the real FlightGear, headless, with the command that `sild setup flightgear` prints."""

import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from sild.sims.flightgear.install import find_fgfs
from tests.support.commands import find_free_udp_port, run_sild_json

MARKS = [pytest.mark.flightgear, pytest.mark.xdist_group("flightgear")]
START_TIMEOUT_S = 240  # the first start builds the navigation cache

# The test channel: the fixed actions of flightgear_pilot.nas go in, and these properties come out.
_PILOT_SCRIPT = Path(__file__).with_name("flightgear_pilot.nas")
_PROBES = {
    "altimeter_ft": "/instrumentation/altimeter/indicated-altitude-ft",
    "true_altitude_ft": "/position/altitude-ft",
    "sea_level_pressure_inhg": "/environment/pressure-sea-level-inhg",
    "static_pressure_inhg": "/systems/static/pressure-inhg",
    "fdm_throttle": "/fdm/jsbsim/fcs/throttle-cmd-norm",
    "fdm_aileron": "/fdm/jsbsim/fcs/aileron-cmd-norm",
    "speedbrake_lever": "/controls/flight/speedbrake",
    "thrust_claim": "/sild/status/thrust_claim",
    "pitch_claim": "/sild/status/pitch_claim",
    "roll_claim": "/sild/status/roll_claim",
    **{f"{name}_writes": f"/pilot/writes/{name}" for name in ("throttle", "elevator", "aileron", "rudder")},
}
_PROTOCOL = f"""<PropertyList><generic>
<input>
  <line_separator>newline</line_separator><var_separator>,</var_separator>
  <chunk><type>double</type><node>/pilot/first-value</node></chunk>
  <chunk><type>double</type><node>/pilot/second-value</node></chunk>
  <chunk><type>string</type><node>/pilot/target</node></chunk>
  <chunk><type>string</type><node>/pilot/action</node></chunk>
</input>
<output>
  <binary_mode>true</binary_mode>
  {"".join(f"<chunk><type>double</type><node>{path}</node></chunk>" for path in _PROBES.values())}
</output>
</generic></PropertyList>"""


def require_fgfs():
    if find_fgfs() is None:
        assert not os.environ.get("CI"), "fgfs is missing"
        pytest.skip("FlightGear is not installed")


class FlightGear:
    """`listen` and `send` are sild's addresses; `addresses` gives them as command-line options."""

    def __init__(self, directory, *setup_options, fgfs_options=()):
        self.directory = Path(directory)
        self._probe_socket = socket.socket(type=socket.SOCK_DGRAM)
        self._probe_socket.bind(("127.0.0.1", 0))
        self.listen, self.send, self._pilot_address = (("127.0.0.1", find_free_udp_port()) for _ in range(3))
        self.addresses = ["--listen", f"127.0.0.1:{self.listen[1]}", "--send", f"127.0.0.1:{self.send[1]}"]
        result = run_sild_json(
            "setup", "flightgear", "--dir", directory, "--headless", *self.addresses, *setup_options
        )
        (self.directory / "Protocol" / "pilot.xml").write_text(_PROTOCOL)
        script = f"<script><![CDATA[{_PILOT_SCRIPT.read_text()}]]></script>"
        (self.directory / "pilot.xml").write_text(
            f"<PropertyList><nasal><pilot>{script}</pilot></nasal></PropertyList>"
        )
        self.argv = [
            *result["argv"],
            f"--config={self.directory / 'pilot.xml'}",
            f"--generic=socket,in,120,127.0.0.1,{self._pilot_address[1]},udp,pilot",
            f"--generic=socket,out,30,127.0.0.1,{self._probe_socket.getsockname()[1]},udp,pilot",
            # On a slow machine the flight then slows down, and does not jump between samples.
            "--prop:double:/sim/max-simtime-per-frame=0.025",
            *fgfs_options,
        ]
        self.log = self.directory / "fgfs.log"
        self.process = None

    def start(self):
        """Return at once; telemetry starts some seconds later."""
        # The navigation cache takes half a minute to build, so it is kept between runs.
        home = Path(
            os.environ.get("FG_HOME") or Path(tempfile.gettempdir(), f"sild-tests-fgfs-{os.getuid()}")
        )
        home.mkdir(mode=0o700, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "FG_HOME": str(home)},
                start_new_session=True,
            )

    def list_processes(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def signal_fgfs(self, signal_number):
        for child in self.list_processes():
            with suppress(psutil.NoSuchProcess):
                if child.name() == "fgfs":
                    child.send_signal(signal_number)

    def stop(self):
        if self.process is None or self.process.poll() is not None:
            return
        self.signal_fgfs(signal.SIGTERM)  # first, so that xvfb-run removes its temporary files
        self.signal_fgfs(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self):
        self.stop()
        self._probe_socket.close()

    def run_action(self, action, first_value=0, second_value=0, target="none"):
        """Run one of the actions in flightgear_pilot.nas."""
        line = f"{first_value},{second_value},{target},{action}\n"
        self._probe_socket.sendto(line.encode(), self._pilot_address)

    def read_probes(self):
        """Return the next sample of the properties that do not pass through sild's link."""
        self._probe_socket.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                self._probe_socket.recv(4096)
        self._probe_socket.settimeout(30)
        values = struct.unpack(f">{len(_PROBES)}d", self._probe_socket.recv(4096))
        return dict(zip(_PROBES, values, strict=True))

    def wait_until(self, predicate, timeout_s=START_TIMEOUT_S):
        """Poll `predicate()` until its result is true, and return that result."""
        deadline_s = time.monotonic() + timeout_s
        while not (result := predicate()):
            assert self.process.poll() is None, self.log.read_text(errors="replace")[-3000:]
            assert time.monotonic() < deadline_s, f"timed out after {timeout_s} s"
            time.sleep(0.005)
        return result


@contextmanager
def start_flightgear(directory, *setup_options, fgfs_options=()):
    require_fgfs()
    flightgear = FlightGear(directory, *setup_options, fgfs_options=fgfs_options)
    flightgear.start()
    try:
        yield flightgear
    finally:
        flightgear.close()
