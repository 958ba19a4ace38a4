"""Sharing the aircraft with the pilot, X-Plane's autopilot and other programs."""

from itertools import combinations
from statistics import fmean

import pytest
from pytest import approx

from sild.emulators.network import NetworkFaults
from sild.flight.axes import ALL_AXES, AXIS_NAMES
from sild.flight.faults import FaultCode
from sild.flight.units import Speed, wrap_180
from sild.navigation.route_files import load_route
from sild.runtime.requests import FollowRoute
from sild.sims.xplane.protocol import decode_data
from tests.support.loopback import LONG_FLIGHT_FPS
from tests.support.xplane import pack_dref, unpack_drefs

AXIS_SETS = [frozenset(axes) for count in (1, 2, 3) for axes in combinations(AXIS_NAMES, count)]
OVERRIDE_THROTTLES = "sim/operation/override/override_throttles"

each_version = pytest.mark.parametrize("name", ["xplane11", "xplane12"])
each_interface = pytest.mark.parametrize("name", ["xplane12", "data-only"])


def get_trim(harness):
    return harness.emulator.getters["cockpit2/controls/elevator_trim"]()


def assert_released(harness, axes, code, initial_axes=ALL_AXES):
    """The pilot has exactly `axes` back within 0.5 s, and sild keeps the others."""
    remaining_axes = frozenset(initial_axes) - axes
    harness.run_until(lambda: harness.emulator.get_held_axes() == harness.axes == remaining_axes, 0.5)
    assert (harness.get_fault().code, harness.get_fault().axes) == (code, axes)
    harness.run(1)
    assert harness.emulator.get_held_axes() == harness.axes == remaining_axes
    override_events = [set(event["axes"]) for event in harness.find_events("pilot_override")]
    assert override_events == [axes] * (code is FaultCode.PILOT_OVERRIDE)


@pytest.mark.parametrize("name", ["xplane11", "xplane12", "data-only"])
def test_thrust_alone_holds_speed_while_the_autopilot_turns_and_climbs(create_harness, name):
    harness = create_harness(name, fps=LONG_FLIGHT_FPS)
    harness.emulator.autopilot.heading_deg = 30.0
    harness.emulator.autopilot.altitude_ft = 33_400.0
    harness.run(2)
    assert harness.engage({"thrust"}) is None
    harness.set_targets(speed=Speed("kt", 262))
    states = harness.run(120)
    harness.release()
    harness.run(1)
    assert max(abs(state.ias_kt - 262) for state in states) < 3 and states[-1].ias_kt == approx(262, abs=0.5)
    assert states[-1].heading_deg == approx(30, abs=1) and states[-1].altitude_ft == approx(33_400, abs=30)
    assert harness.get_fault() is None and harness.emulator.autopilot.get_engaged_axes() == {"pitch", "roll"}
    written = {
        *unpack_drefs(harness.received),
        *(group for data in harness.received for group in decode_data(data)),
    }
    throttles = {f"sim/flightmodel/engine/ENGN_thro_use[{index}]" for index in (0, 1)}
    assert written == ({25} if name == "data-only" else {OVERRIDE_THROTTLES, *throttles})
    assert b"CMND" not in harness.get_labels()


@each_interface
@pytest.mark.parametrize("axes", AXIS_SETS, ids=lambda axes: "+".join(sorted(axes)))
def test_the_watchdog_releases_exactly_the_held_axes(create_harness, name, axes):
    harness = create_harness(name).connect_and_engage(axes)
    assert harness.emulator.get_held_axes() == axes
    assert harness.watchdog.release.address == harness.port.listen
    foreign_axes = ALL_AXES - axes if name != "data-only" else set()
    flags = {"thrust": "throttles", "pitch": "joystick_pitch", "roll": "joystick_roll"}
    harness.send_as_client(
        *(pack_dref(f"sim/operation/override/override_{flags[axis]}", 1) for axis in foreign_axes)
    )
    harness.send_as_client(*harness.watchdog.release.datagrams)
    assert harness.emulator.get_held_axes() == foreign_axes


@each_interface
def test_axes_are_added_and_released_without_interrupting_the_others(create_harness, name):
    harness = create_harness(name).connect_and_engage({"pitch"})
    harness.set_targets(altitude_ft=33_300)
    handle, pitch_states = harness.emulator.handle_datagram, []

    def handle_and_record(datagram, sender):
        handle(datagram, sender)
        pitch_states.append("pitch" in harness.emulator.get_held_axes())

    harness.emulator.handle_datagram = handle_and_record
    for axis in ("roll", "thrust", "roll"):
        assert harness.engage({axis}) is None
        harness.run(0.2)
        assert harness.emulator.get_held_axes() == {"pitch", axis}
        harness.release({axis})
        harness.run(0.1)
        assert harness.emulator.get_held_axes() == {"pitch"}
    harness.run(3)
    assert harness.axes == {"pitch"} and len(pitch_states) > 150 and all(pitch_states)


@each_interface
def test_a_speedbrake_command_is_applied_only_with_thrust(create_harness, name):
    harness = create_harness(name).connect_and_engage({"pitch"})
    send_commands = harness.link.send_commands
    harness.link.send_commands = lambda commands, now_s: send_commands(
        commands._replace(speedbrake=0.5), now_s
    )
    harness.run(1)
    assert harness.emulator.controls.applied.speedbrake == 0
    assert harness.engage({"thrust"}) is None
    harness.run(1)
    assert harness.emulator.controls.applied.speedbrake == 0.5
    harness.send_as_client(*harness.watchdog.release.datagrams)
    assert not harness.is_overridden()


PILOT_INPUTS = {
    "full yoke": ("pitch", lambda pilot: pilot.deflect_control("elevator", 1.0, 5)),
    "pitch pulse": ("pitch", lambda pilot: pilot.deflect_control("elevator", -0.2, 0.4)),
    "small push": ("pitch", lambda pilot: pilot.deflect_control("elevator", -0.08)),
    "roll pulse": ("roll", lambda pilot: pilot.deflect_control("aileron", 0.2, 0.4)),
    "pedal pulse": ("roll", lambda pilot: pilot.deflect_control("rudder", -0.2, 0.4)),
    "lever step": ("thrust", lambda pilot: pilot.move_throttle(0.4)),
    "slow lever": ("thrust", lambda pilot: pilot.move_throttle(0.0, 5)),
}


@each_version
@pytest.mark.parametrize(("axis", "apply_input"), PILOT_INPUTS.values(), ids=PILOT_INPUTS)
def test_a_pilots_input_releases_its_own_axis(create_harness, name, axis, apply_input):
    harness = create_harness(name)
    harness.emulator.pilot.set_noise(0.01)
    harness.connect_and_engage()
    apply_input(harness.emulator.pilot)
    assert_released(harness, {axis}, FaultCode.PILOT_OVERRIDE)


@pytest.mark.parametrize("duration_s", [0, 3])
def test_with_data_only_the_lever_releases_thrust(create_harness, duration_s):
    harness = create_harness("data-only").connect_and_engage()
    harness.emulator.pilot.move_throttle(0.2, duration_s)
    assert_released(harness, {"thrust"}, FaultCode.PILOT_OVERRIDE)
    assert harness.run(2)[-1].throttle == approx(0.2)


def test_an_input_on_a_free_axis_releases_nothing(create_harness):
    harness = create_harness().connect_and_engage({"thrust", "pitch"})
    harness.emulator.pilot.deflect_control("aileron", 0.3, 1)
    assert harness.run(2)[-1].roll_deg > 3 and harness.axes == {"thrust", "pitch"}


@each_interface
def test_noise_an_off_center_stick_and_a_parked_lever_release_nothing(create_harness, name):
    harness = create_harness(name, faults=NetworkFaults(loss=0.1, jitter_s=0.03, seed=1))
    harness.emulator.pilot.set_noise(0.03)
    harness.emulator.pilot.deflect_control("elevator", 0.06)
    harness.connect_and_engage().set_targets(speed=Speed("kt", 245))
    states = harness.run(30)
    harness.emulator.pilot.deflect_control("elevator", 0.0)
    harness.run(10)
    assert min(state.throttle for state in states) < harness.emulator.pilot.positions["throttle"] - 0.2
    assert harness.axes == ALL_AXES and not harness.find_events("pilot_override")


@pytest.mark.parametrize(
    ("name", "system", "axes"),
    [
        ("xplane11", "autopilot", {"pitch", "roll"}),
        ("xplane12", "autopilot", {"pitch", "roll"}),
        ("xplane12", "autothrottle", {"thrust"}),
    ],
)
def test_a_disconnect_that_changes_a_mode_releases_its_axes(create_harness, name, system, axes):
    harness = create_harness(name).connect_and_engage()
    harness.emulator.press_disconnect(system)
    assert_released(harness, axes, FaultCode.PILOT_OVERRIDE)
    assert harness.engage() is None
    harness.run(1)
    assert harness.axes == ALL_AXES


def test_disconnecting_the_autopilot_leaves_thrust_engaged(create_harness):
    harness = create_harness().connect_and_engage({"thrust", "pitch"})
    harness.emulator.autopilot.heading_deg = 340.0
    harness.run(1)
    harness.emulator.press_disconnect("autopilot")
    assert_released(harness, {"pitch"}, FaultCode.PILOT_OVERRIDE, {"thrust", "pitch"})


HOLDS = {"thrust": ("speed_kt", 262.0), "pitch": ("altitude_ft", 33_000.0), "roll": ("heading_deg", 340.0)}


@each_version
@pytest.mark.parametrize("axis", HOLDS)
def test_the_autopilot_conflicts_only_on_its_own_axis(create_harness, name, axis):
    harness = create_harness(name).connect_and_engage()
    setattr(harness.emulator.autopilot, *HOLDS[axis])
    assert_released(harness, {axis}, FaultCode.CONTROL_CONFLICT)
    harness.release()
    fault = harness.link.get_engage_inhibit(ALL_AXES, harness.now_s)
    assert (fault.code, fault.axes) == (FaultCode.CONTROL_CONFLICT, {axis})
    assert harness.engage(ALL_AXES - {axis}) is None


def test_servos_with_no_mode_conflict_on_pitch_and_roll(create_harness):
    harness = create_harness().connect_and_engage()
    harness.send_as_client(b"CMND\0sim/autopilot/servos_on")
    assert_released(harness, {"pitch", "roll"}, FaultCode.CONTROL_CONFLICT)


def test_the_autopilots_pitch_hold_and_trim_do_not_oppose_a_climb(create_harness):
    harness = create_harness().connect_and_engage({"thrust", "pitch"})
    harness.emulator.autopilot.heading_deg = 10.0
    harness.set_targets(altitude_ft=33_500)
    max_servo = 0.0
    for _ in range(80):
        state = harness.run(1)[-1]
        max_servo = max(max_servo, abs(state.elevator - harness.state.elevator))
    assert max_servo < 0.002 and abs(get_trim(harness)) < 0.001
    assert (state.altitude_ft, state.heading_deg) == (approx(33_500, abs=20), approx(10, abs=1))


def test_the_autopilots_roll_hold_does_not_oppose_a_turn(create_harness):
    harness = create_harness().connect_and_engage({"roll"})
    harness.emulator.autopilot.altitude_ft = 33_000.0
    harness.set_targets(heading_deg=40)
    state = harness.run(20)[-1]
    assert state.roll_deg > 15 and state.aileron == approx(harness.state.aileron, abs=0.005)
    assert harness.axes == {"roll"} and state.altitude_ft == approx(33_000, abs=100)


@pytest.fixture
def bug_route(tmp_path):
    """A request for a route due north, flown by the heading bug."""
    (tmp_path / "route.csv").write_text("name,lat,lon,altitude_ft\nSTART,45,-30,33000\nNORTH,47,-30,33000\n")
    return FollowRoute(load_route(tmp_path / "route.csv"), pilot="simulator")


@each_interface
def test_a_heading_bug_is_flown_by_the_autopilot_and_taken_back(create_harness, name, bug_route):
    harness = create_harness(name, fps=LONG_FLIGHT_FPS).connect_and_engage()
    harness.emulator.data_only = False
    harness.loop.apply_request(bug_route)
    harness.run(40)
    get_magnetic_bug_deg = harness.emulator.getters["cockpit2/autopilot/heading_dial_deg_mag_pilot"]
    errors_deg = [wrap_180(harness.run(1)[-1].heading_deg + 12 - get_magnetic_bug_deg()) for _ in range(40)]
    state = harness.emulator.state
    assert abs(fmean(errors_deg)) < 1.5 and abs(wrap_180(state.track_deg)) < 5  # the bug moves in steps
    assert harness.emulator.controls.has_servos_on() and harness.emulator.get_held_axes() == {
        "thrust",
        "pitch",
    }
    assert state.altitude_ft == approx(33_000, abs=30) and abs(get_trim(harness)) < 0.001
    harness.loop.apply_request(FollowRoute(None))
    harness.set_targets(heading_deg=340)
    state = harness.run(40)[-1]
    assert harness.axes == harness.emulator.get_held_axes() == ALL_AXES
    assert not harness.emulator.controls.has_servos_on() and state.heading_deg == approx(340, abs=3)


@pytest.mark.parametrize("releaser", ["request", "watchdog"])
@pytest.mark.parametrize("is_pilots", [False, True])
def test_a_release_disconnects_only_servos_that_sild_engaged(create_harness, bug_route, is_pilots, releaser):
    harness = create_harness().connect_and_engage({"thrust", "roll"})
    if is_pilots:
        harness.emulator.autopilot.altitude_ft = 33_000.0
        harness.run(1)
    harness.loop.apply_request(bug_route)
    harness.run(10)
    assert harness.emulator.controls.has_servos_on() and harness.emulator.controls.is_heading_selected
    if releaser == "watchdog":
        harness.send_as_client(*harness.watchdog.release.datagrams)
    else:
        harness.release()
        harness.run(1)
    assert harness.emulator.controls.has_servos_on() == is_pilots and not harness.is_overridden()


def test_an_autopilot_that_the_pilot_disconnects_is_not_engaged_again(create_harness, bug_route):
    harness = create_harness().connect_and_engage()
    harness.loop.apply_request(bug_route)
    harness.run(10)
    harness.send_as_client(b"CMND\0sim/autopilot/servos_off_any")
    assert_released(harness, {"pitch", "roll"}, FaultCode.PILOT_OVERRIDE)
    assert not harness.emulator.controls.has_servos_on()


def test_an_add_ons_override_blocks_only_its_axis_and_is_never_cleared(create_harness):
    harness = create_harness().connect()
    harness.send_as_client(pack_dref(OVERRIDE_THROTTLES, 1))
    harness.run(0.2)
    fault = harness.engage({"thrust"})
    assert fault.code is FaultCode.CONTROL_CONFLICT and "override_throttles" in fault.message
    assert harness.engage({"pitch", "roll"}) is None
    harness.run(3)
    assert harness.axes == {"pitch", "roll"}
    harness.release()
    harness.run(1)
    assert harness.link.get_emergency_release() is None
    harness.link.close()
    harness.wait_for_tick()
    assert harness.emulator.get_held_axes() == {"thrust"} and OVERRIDE_THROTTLES not in unpack_drefs(
        harness.received
    )
