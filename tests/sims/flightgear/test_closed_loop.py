"""The control loop over the FlightGear link, on the emulator and on the real FlightGear."""

from contextlib import closing
from functools import partial

import pytest
from pytest import approx

from sild.emulators.network import NetworkFaults
from sild.flight.aircraft import load_aircraft
from sild.flight.axes import ALL_AXES
from sild.flight.condition import Condition
from sild.flight.faults import FaultCode
from sild.flight.units import Speed
from sild.sims.flightgear.link import FlightGearLink
from tests.sims.flightgear.link_driver import CRUISE, run_emulator_action
from tests.support.flightgear import MARKS
from tests.support.loopback import Harness, open_loopback

on_both = pytest.mark.parametrize("harness", ["emulated", pytest.param("real", marks=MARKS)], indirect=True)
on_real = pytest.mark.parametrize("harness", [pytest.param("real", marks=MARKS)], indirect=True)


@pytest.fixture
def harness(request, start_condition):
    """An observing control loop. `run_action` runs an action of the stand-in pilot."""
    if request.param == "emulated":
        with open_loopback("flightgear", axes=(), start=start_condition) as harness:
            harness.run_action = partial(run_emulator_action, harness.emulator)
            yield harness
    else:
        flightgear = request.getfixturevalue("flightgear")
        with closing(Harness(FlightGearLink(load_aircraft(), flightgear.listen, flightgear.send))) as harness:
            harness.run_action = flightgear.run_action
            harness.run(0.3)
            yield harness


def run_sim_time(harness, duration_s):
    end_s = harness.state.time_s + duration_s
    states = harness.run(duration_s + 60, lambda: harness.state.time_s >= end_s)
    assert harness.state.time_s >= end_s
    return states


@on_both
def test_thrust_alone_holds_speed_while_the_simulators_autopilot_turns_and_climbs(harness):
    harness.run_action("autopilot", 90, target="heading")
    harness.run_action("autopilot", CRUISE.altitude_ft, target="altitude")
    harness.run(0.4)
    assert harness.engage(["thrust"]) is None
    harness.run_action("autopilot", 130, target="heading")
    harness.run_action("autopilot", CRUISE.altitude_ft + 500, target="altitude")
    harness.run_action("speed_up", 8)
    states = run_sim_time(harness, 110)
    print("largest speed error (kt):", max(abs(state.ias_kt - CRUISE.ias_kt) for state in states))
    assert (harness.axes, harness.get_fault()) == ({"thrust"}, None)
    assert max(state.roll_deg for state in states) > 15
    assert states[-1].heading_deg == approx(130, abs=3)
    assert states[-1].altitude_ft == approx(CRUISE.altitude_ft + 500, abs=30)
    assert [state.ias_kt for state in states] == approx([CRUISE.ias_kt] * len(states), abs=3)
    assert max(state.throttle for state in states) > states[0].throttle + 0.1


@on_real
def test_thrust_alone_writes_no_other_control(harness, flightgear):
    def count_writes():
        return {name: count for name, count in flightgear.read_probes().items() if name.endswith("_writes")}

    before = count_writes()
    assert harness.engage(["thrust"]) is None
    harness.run(0.5)
    harness.release()
    harness.run(1.5)  # past the bridge's command timeout
    after = count_writes()
    assert [name for name in after if after[name] != before[name]] == ["throttle_writes"]


@on_both
@pytest.mark.parametrize(
    ("action", "axes"),
    [
        (("stick", 0.3, 0.4, "elevator"), ["pitch"]),
        (("stick", 0.1, 0.4, "rudder"), ["roll"]),
        (("throttle", 0.1, 1.0), ["thrust"]),
        (("disconnect", 0, 0, "autopilot"), ["pitch", "roll"]),
    ],
)
def test_after_noise_each_input_releases_its_own_axes_within_half_a_second(harness, action, axes):
    harness.run_action("throttle", 0.5)
    harness.run_action("noise", 0.02)
    harness.run(0.2)
    assert harness.engage() is None
    harness.run(1)
    assert harness.axes == ALL_AXES
    start_s = harness.state.time_s
    harness.run_action(*action)
    harness.run_until(lambda: harness.axes != ALL_AXES)
    print("release delay (s):", harness.state.time_s - start_s)
    assert harness.state.time_s - start_s < 0.5
    harness.run(0.5)
    assert harness.axes == ALL_AXES - set(axes)
    assert [event["axes"] for event in harness.find_events("pilot_override")] == [axes]


def compute_altimeter_ft(pressure_inhg, setting_hpa):
    """The altimeter equation of the ICAO standard atmosphere, below the tropopause."""
    return 145442.16 * ((setting_hpa / 1013.25) ** 0.190263 - (pressure_inhg * 33.8639 / 1013.25) ** 0.190263)


# Each start is the true altitude at which the new weather leaves the aircraft some 200 ft from its setpoint.
@on_real
@pytest.mark.parametrize(
    ("start_condition", "isa_deviation_c", "qnh_hpa", "altitude_ft", "setting_hpa"),
    [
        (Condition(36500, 120000, 240), 20, 1030, 34000, 1013.25),
        (Condition(31000, 120000, 270), -20, 990, 34000, 1013.25),
        (Condition(7600, 120000, 250), -20, 990, 8000, 990),
    ],
    ids=["warm", "cold", "below the transition altitude"],
)
def test_the_altimeter_shows_the_setpoint_on_a_non_standard_day(
    harness, flightgear, isa_deviation_c, qnh_hpa, altitude_ft, setting_hpa
):
    harness.run_action("weather", isa_deviation_c, qnh_hpa)
    harness.run_action("altimeter", setting_hpa)
    harness.run(0.5)
    assert harness.engage() is None
    assert (
        abs(compute_altimeter_ft(flightgear.read_probes()["static_pressure_inhg"], setting_hpa) - altitude_ft)
        > 100
    )
    harness.set_targets(altitude_ft=altitude_ft)
    harness.run_action("speed_up", 8)
    run_sim_time(harness, 70)
    probes = flightgear.read_probes()
    print(probes, compute_altimeter_ft(probes["static_pressure_inhg"], setting_hpa))
    assert harness.axes == ALL_AXES
    assert compute_altimeter_ft(probes["static_pressure_inhg"], setting_hpa) == approx(altitude_ft, abs=30)
    assert abs(probes["true_altitude_ft"] - altitude_ft) > 400


@pytest.mark.parametrize(
    ("fps", "faults"), [(10, None), (17, None), (60, NetworkFaults(loss=0.2, jitter_s=0.05, duplication=0.1))]
)
def test_it_flies_at_a_low_frame_rate_and_on_a_faulty_network(fps, faults):
    with open_loopback("flightgear", start=CRUISE, fps=fps, faults=faults) as harness:
        harness.set_targets(speed=Speed("kt", 255), heading_deg=110)
        states = harness.run(90)
        assert harness.axes == ALL_AXES
    assert [state.altitude_ft for state in states] == approx([35000] * len(states), abs=50)
    assert (states[-1].ias_kt, states[-1].heading_deg) == approx((255, 110), abs=1)


def test_the_wrong_profile_is_refused_and_still_counts_all_the_fuel():
    falcon = {"emulated_aircraft": load_aircraft("f900"), "start": Condition(39000, 36000, 235)}
    with open_loopback("flightgear", axes=(), **falcon) as harness:
        assert harness.engage().code is FaultCode.WRONG_AIRCRAFT
        used_lb = harness.loop.fuel.used_lb
        states = harness.run(20)
        assert harness.loop.fuel.used_lb - used_lb == approx(states[0].fuel_lb - states[-1].fuel_lb, rel=0.01)
