"""Drives a link with fixed commands and no controller, against the emulator or the real FlightGear."""

import time
from functools import partial
from itertools import count
from math import inf, nan

import pytest

from sild.emulators.flightgear import FlightGearEmulator
from sild.emulators.network import NetworkChannel, NetworkFaults
from sild.flight.aircraft import load_aircraft
from sild.flight.axes import ALL_AXES
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.sims.air_mass import AirMass
from sild.sims.flightgear.link import FlightGearLink
from sild.sims.udp import UdpPort
from tests.support.flightgear import MARKS

CRUISE = Condition(35000, 140000, 260)
ANY_PORT = ("127.0.0.1", 0)
_ROUND_TRIP_FRAMES = 5

# These parametrize the `driver` fixture. A test that passes on both shows that the emulator is faithful.
on_real = pytest.mark.parametrize("driver", [pytest.param("real", marks=MARKS)], indirect=True)
on_both = pytest.mark.parametrize("driver", ["emulated", pytest.param("real", marks=MARKS)], indirect=True)


def run_emulator_action(emulator, action, first_value=0, second_value=0, target=None):
    """Run the emulator's equivalent of an action in flightgear_pilot.nas."""
    match action:
        case "speed_up":
            emulator.speed_up = first_value
        case "stick":
            emulator.pilot.deflect_control(target, first_value, second_value or inf)
        case "throttle":
            emulator.pilot.move_throttle(first_value, second_value)
        case "noise":
            emulator.pilot.set_noise(first_value)
        case "disconnect":
            emulator.press_disconnect(target)
        case "weather":
            emulator.set_air_mass(AirMass(first_value, second_value))
        case "autopilot":
            name = {"speed": "speed_kt", "altitude": "altitude_ft", "heading": "heading_deg"}[target]
            setattr(emulator.autopilot, name, first_value or nan)
        case _:
            emulator.get_actions()[action]()


class LinkDriver:
    state = None

    def run_until(self, predicate, commands=None, timeout_s=10.0):
        """Receive samples, answering each with `commands`, until `predicate()` is true. Return its result."""
        deadline_s = self.now_s + timeout_s
        while True:
            self.receive_state()
            if commands is not None:
                self.link.send_commands(commands, self.now_s)
            if result := predicate():
                return result
            assert self.now_s < deadline_s, self.get_inhibit()

    def run_sim_time(self, duration_s, commands=None):
        end_s = self.state.time_s + duration_s
        self.run_until(lambda: self.state.time_s >= end_s, commands, timeout_s=60 + duration_s)
        return self.state

    def run_wall_time(self, duration_s, commands=None):
        end_s = self.now_s + duration_s
        self.run_until(lambda: self.now_s >= end_s, commands, timeout_s=10 + duration_s)
        return self.state

    def reposition_aircraft(self, start=CRUISE):
        self.receive_state()
        self.link.reposition_aircraft(start, self.now_s)
        return self.receive_state()

    def get_controls(self):
        return Commands(self.state.throttle, self.state.elevator, self.state.aileron, self.state.rudder)

    def acquire_controls(self, axes=ALL_AXES, initial=None):
        initial = initial or self.get_controls()
        self.link.acquire_controls(frozenset(axes), initial, self.now_s)
        self.run_until(lambda: self.link.get_confirmed_axes() >= set(axes), initial)
        return initial

    def get_held_axes(self):
        return {axis for axis in ALL_AXES if self.link.status.get_claim(axis)}

    def get_fault(self):
        return self.link.get_fault(self.now_s)

    def get_inhibit(self, axes=ALL_AXES):
        return self.link.get_engage_inhibit(frozenset(axes), self.now_s)


class EmulatedDriver(LinkDriver):
    """It runs on an injected clock. `profile` is the link's aircraft, if it differs from the emulator's."""

    def __init__(self, aircraft=None, start=CRUISE, fps=60, profile=None):
        aircraft = aircraft or load_aircraft()
        self.port = UdpPort(ANY_PORT, ANY_PORT)
        self.link = FlightGearLink(profile or aircraft, ANY_PORT, self.port.listen)
        self.emulator = FlightGearEmulator(aircraft, start, self.link.port.listen, fps)
        self.run_action = partial(run_emulator_action, self.emulator)
        self.inbound = NetworkChannel(NetworkFaults(), "in")
        self.outbound = NetworkChannel(NetworkFaults(), "out")
        self.now_s = 0.0

    def step_frame(self):
        self.now_s += 1 / self.emulator.fps
        self.inbound.put(self.port.receive_packets(), self.now_s)
        for packet in self.inbound.pop_due_packets(self.now_s):
            self.emulator.handle_datagram(*packet)
        self.outbound.put(self.emulator.step_frame(), self.now_s)
        for packet in self.outbound.pop_due_packets(self.now_s):
            self.port.send(*packet)

    def receive_state(self):
        for _ in range(600):
            self.step_frame()
            if state := self.link.receive_state(self.now_s):
                self.state = state
                return state
        raise AssertionError(self.get_inhibit())

    def close(self):
        self.link.close()
        self.port.close()


class RealDriver(LinkDriver):
    def __init__(self, flightgear, aircraft=None):
        self.flightgear = flightgear
        self.run_action = flightgear.run_action
        self.link = FlightGearLink(aircraft or load_aircraft(), flightgear.listen, flightgear.send)
        self.state = flightgear.wait_until(lambda: self.link.receive_state(self.now_s))

    @property
    def now_s(self):
        return time.monotonic()

    def receive_state(self):
        self.state = self.flightgear.wait_until(lambda: self.link.receive_state(self.now_s), 60)
        return self.state

    def run_wall_time(self, duration_s, commands=None):
        """On a slow machine, continue until FlightGear has had enough frames to show the effect."""
        frame_indices, end_s = count(1), self.now_s + duration_s
        self.run_until(
            lambda: next(frame_indices) >= _ROUND_TRIP_FRAMES and self.now_s >= end_s,
            commands,
            60 + duration_s,
        )
        return self.state

    def close(self):
        self.link.close()
