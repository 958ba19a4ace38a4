"""The one harness for closed-loop tests: the real control loop and a real link, ticked by the test.

`LoopbackHarness` faces an emulator over loopback UDP on an injected clock. `Harness` runs in real time.
"""

import time
from contextlib import ExitStack, closing, contextmanager

from sild.emulators.flightgear import FlightGearEmulator
from sild.emulators.network import NetworkChannel, NetworkFaults
from sild.emulators.xplane.emulator import XPlaneEmulator
from sild.flight.aircraft import load_aircraft
from sild.flight.axes import ALL_AXES
from sild.flight.condition import Condition
from sild.record.recorder import Recorder, build_run_header
from sild.record.writer import RunWriter
from sild.runtime.control_loop import ControlLoop
from sild.runtime.monitors import FlightMonitors
from sild.runtime.observer import Observer
from sild.runtime.requests import Engage, Release, SetTargets
from sild.runtime.snapshot import build_snapshot
from sild.runtime.start import build_initial_requests
from sild.sims.flightgear.link import FlightGearLink
from sild.sims.settings import XPlaneSettings
from sild.sims.udp import UdpPort
from sild.sims.xplane.link import XPlaneLink
from sild.studies.campaign.embedded import load_registry

ANY_PORT = ("127.0.0.1", 0)
START = Condition(33000, 135000, 265)
TICK_PERIOD_S = 0.02
LONG_FLIGHT_FPS = 20  # a test's CPU time is nearly proportional to the emulator's frame count

# The emulator's options and the link's settings; None for FlightGear.
SIMULATORS = {
    "xplane11": ({"version": 11}, {}),
    "xplane12": ({"version": 12}, {}),
    "data-only": ({"version": 11, "data_only": True}, {"version": 11, "subscribe": False}),
    "flightgear": ({}, None),
}


def create_emulator(name, send, aircraft=None, start=START, fps=60, speed_up=1, **options):
    emulator_class = FlightGearEmulator if name == "flightgear" else XPlaneEmulator
    return emulator_class(
        aircraft or load_aircraft(), start, send, fps, speed_up, **SIMULATORS[name][0] | options
    )


def is_overridden(emulator):
    """Whether sild holds any control of the emulator."""
    if isinstance(emulator, XPlaneEmulator):
        return emulator.is_overridden()
    return bool(emulator.get_held_axes())


class EventLog(Observer):
    def __init__(self):
        self.events = []

    def on_event(self, event):
        self.events.append(event)

    def find_events(self, name):
        return [event for event in self.events if event["event"] == name]


class FakeWatchdog:
    """`release` is what the real one would send now."""

    release = None

    def send_heartbeat(self, release):
        self.release = release


class Harness(EventLog):
    """With `run_directory`, the flight is recorded there. Call `close` when done."""

    def __init__(self, link, aircraft=None, run_directory=None, registry=None):
        super().__init__()
        self.link, self.aircraft = link, aircraft or load_aircraft()
        self.cleanup = ExitStack()
        self.cleanup.callback(link.close)
        self.watchdog = FakeWatchdog()
        self.loop = loop = ControlLoop(self.aircraft, link, watchdog=self.watchdog, observers=[self])
        self.now_s = 0.0
        registry = registry or load_registry()
        if run_directory:
            header = build_run_header("test", loop.autopilot, registry.directories)
            writer = self.cleanup.enter_context(closing(RunWriter(run_directory, header, live=False)))
            loop.add_observers(Recorder(loop, writer))
        loop.add_observers(FlightMonitors(loop, 1 / TICK_PERIOD_S))
        for request in build_initial_requests(registry, None):
            loop.apply_request(request)

    @property
    def state(self):
        """The latest sample that the loop accepted."""
        return self.loop.autopilot.state

    @property
    def axes(self):
        return self.loop.autopilot.axes

    def wait_for_tick(self):
        """Let one tick period pass, and return the time."""
        time.sleep(TICK_PERIOD_S - time.monotonic() % TICK_PERIOD_S)
        self.now_s = time.monotonic()
        return self.now_s

    def get_true_state(self):
        return self.state

    def run(self, duration_s, until=lambda: False):
        """Tick at 50 Hz for `duration_s` of wall time, or `until()`. Return each tick's true state."""
        states = []
        for _ in range(round(duration_s / TICK_PERIOD_S)):
            self.loop.tick(self.wait_for_tick())
            states.append(self.get_true_state())
            if until():
                break
        return states

    def run_until(self, condition, timeout_s=10):
        """Return the wall time that it took."""
        elapsed_s = len(self.run(timeout_s, condition)) * TICK_PERIOD_S
        assert condition(), (
            f"not true after {timeout_s} s: {self.loop.get_engage_inhibit()} {self.events[-3:]}"
        )
        return elapsed_s

    def engage(self, axes=ALL_AXES):
        """Return None, or the Fault for which it was refused."""
        self.loop.apply_request(Engage(frozenset(axes)))
        while self.loop.engagement.pending_axes:
            self.run(TICK_PERIOD_S)
        return None if self.axes >= frozenset(axes) else self.loop.last_refusal.fault

    def release(self, axes=ALL_AXES):
        self.loop.apply_request(Release(frozenset(axes)))

    def set_targets(self, **targets):
        self.loop.apply_request(SetTargets(**targets))

    def get_fault(self):
        """The Fault that caused the last release, until the next engagement."""
        return self.loop.last_release and self.loop.last_release.fault

    def get_snapshot(self):
        return build_snapshot(self.loop)

    def close(self):
        self.cleanup.close()


class LoopbackHarness(Harness):
    """`name` is a key of SIMULATORS. `aircraft` is the link's profile, and by default the emulator's too.

    Unless `link_has_profile`, only the loop has that profile, and the link is opened with none.
    """

    def __init__(
        self,
        name,
        run_directory=None,
        *,
        aircraft=None,
        registry=None,
        faults=None,
        settings=None,
        emulated_aircraft=None,
        link_has_profile=True,
        **emulator_options,
    ):
        aircraft = aircraft or load_aircraft()
        self.port = UdpPort(ANY_PORT, ANY_PORT)  # the emulator's
        link_profile = aircraft if link_has_profile else None
        if name == "flightgear":
            link = FlightGearLink(link_profile, ANY_PORT, self.port.listen)
        else:
            link = XPlaneLink(
                link_profile,
                ANY_PORT,
                self.port.listen,
                XPlaneSettings(**SIMULATORS[name][1] | (settings or {})),
            )
        self.port.peer = link.port.listen
        super().__init__(link, aircraft, run_directory, registry)
        self.cleanup.callback(self.port.close)
        self.create_emulator = lambda: create_emulator(
            name, self.port.peer, emulated_aircraft or aircraft, **emulator_options
        )
        self.emulator = self.create_emulator()
        self.uplink, self.downlink = (NetworkChannel(faults or NetworkFaults(), way) for way in ("in", "out"))
        self.delivers_commands = self.delivers_data = True
        self.now_s = self._next_frame_s = 1000.0

    def wait_for_tick(self):
        """Advance the clock, the network and the emulator by one tick period, without ticking the loop."""
        self.now_s += TICK_PERIOD_S
        self.uplink.put(self.port.receive_packets(), self.now_s)
        for datagram, sender in self.uplink.pop_due_packets(self.now_s):
            if self.delivers_commands:
                self.emulator.handle_datagram(datagram, sender)
        while self._next_frame_s < self.now_s:
            self.downlink.put(self.emulator.step_frame(), self._next_frame_s)
            self._next_frame_s += 1 / self.emulator.fps
        for datagram, address in self.downlink.pop_due_packets(self.now_s):
            if self.delivers_data:
                self.port.send(datagram, address)
        return self.now_s

    def get_true_state(self):
        return self.emulator.state

    def is_overridden(self):
        return is_overridden(self.emulator)


@contextmanager
def open_loopback(name, run_directory=None, axes=ALL_AXES, **options):
    """Yield a LoopbackHarness that is connected, with `axes` engaged."""
    with closing(LoopbackHarness(name, run_directory, **options)) as harness:
        harness.run(4)
        if axes:
            assert harness.engage(axes) is None
        yield harness
