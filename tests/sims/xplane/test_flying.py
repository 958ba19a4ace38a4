"""The control loop flying the emulator over UDP."""

from dataclasses import replace

import pytest
from pytest import approx

from sild.emulators.network import NetworkFaults
from sild.errors import SildError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.faults import FaultCode
from sild.flight.units import Speed
from sild.sims.air_mass import STANDARD_AIR_MASS, AirMass
from tests.support.loopback import LONG_FLIGHT_FPS
from tests.support.xplane import START, unpack_drefs

SETUPS = {
    "11": {"name": "xplane11", "groups": ()},
    "12": {"name": "xplane12", "groups": ()},
    "11 by DATA": {"name": "data-only"},
    "12 by DATA, with no replies": {"name": "xplane12", "data_only": True, "settings": {"version": 12}},
}
TURNING_CLIMB = {"speed": Speed("kt", 272), "heading_deg": 20, "altitude_ft": 33_500}
each_setup = pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)


@each_setup
def test_every_state_field_is_decoded_in_a_turning_climb(create_harness, setup):
    harness = create_harness(**setup).connect_and_engage()
    harness.set_targets(**TURNING_CLIMB)
    harness.run(15)
    expected = harness.emulator.state._replace(time_s=harness.emulator.time_s, variation_deg=-12.0)
    assert abs(expected.roll_deg) > 10 and abs(expected.throttle - harness.emulator.trimmed.throttle) > 0.05
    # Datarefs are up to 50 ms older than DATA, and the vertical speed is filtered.
    tolerances = {"vertical_speed_fpm": 40, "fuel_flow_pph": 10, "qnh_hpa": 0.01}
    if harness.emulator.data_only:
        tolerances |= {"wind_kt": 4, "wind_from_deg": 6}  # from the wind triangle, in a bank
    for field, value in expected._asdict().items():
        assert getattr(harness.state, field) == approx(value, rel=1e-5, abs=tolerances.get(field, 1e-3)), (
            field
        )


@each_setup
def test_a_turning_climb_reaches_its_targets(create_harness, setup):
    harness = create_harness(**setup, fps=LONG_FLIGHT_FPS).connect_and_engage()
    harness.set_targets(**TURNING_CLIMB)
    final = harness.run(120)[-1]
    assert harness.get_fault() is None
    assert (final.ias_kt, final.heading_deg) == approx((272, 20), abs=0.5)
    assert final.altitude_ft == approx(33_500, abs=20)


@each_setup
@pytest.mark.parametrize("air_mass", [AirMass(15, 1030), AirMass(-20, 985)], ids=["warm", "cold"])
def test_a_flight_level_is_held_on_pressure_altitude(create_harness, setup, air_mass):
    harness = create_harness(**setup, start=replace(START, altitude_ft=33_900), fps=LONG_FLIGHT_FPS)
    harness.emulator.set_air_mass(air_mass)
    harness.emulator.reset()
    harness.connect_and_engage().set_targets(altitude_ft=34_000, is_flight_level=True)
    final = harness.run(40)[-1]
    assert final.altitude_ft == approx(34_000, abs=10) and abs(final.true_altitude_ft - 34_000) > 2000
    assert harness.state.true_altitude_ft == approx(final.true_altitude_ft, abs=0.1)
    assert harness.state.temperature_c == approx(-52.36 + air_mass.isa_deviation_c, abs=0.05)
    assert harness.state.qnh_hpa == approx(air_mass.qnh_hpa, abs=0.2)


@each_setup
def test_a_low_altitude_is_held_on_the_local_qnh(create_harness, setup):
    harness = create_harness(**setup, start=Condition(5500, 130_000, 240), fps=LONG_FLIGHT_FPS)
    harness.emulator.set_air_mass(AirMass(0, 993.25))  # an altimeter on QNH reads 551 ft less
    harness.emulator.reset()
    harness.connect_and_engage().set_targets(altitude_ft=5000)
    assert harness.run(40)[-1].true_altitude_ft == approx(5000, abs=10)


@pytest.mark.parametrize("name", ["xplane12", "data-only"])
def test_a_turn_is_flown_through_loss_jitter_and_duplication(create_harness, name):
    faults = NetworkFaults(loss=0.2, jitter_s=0.05, duplication=0.05, reordering=0.05, seed=3)
    harness = create_harness(name, faults=faults).connect_and_engage()
    harness.set_targets(heading_deg=20)
    states = harness.run(60)
    assert harness.get_fault() is None and states[-1].heading_deg == approx(20, abs=2)
    assert max(abs(state.ias_kt - 262) for state in states) < 2
    assert max(abs(state.altitude_ft - 33_000) for state in states) < 50
    harness.release()
    harness.run(1)
    assert not harness.is_overridden()


@pytest.mark.parametrize(("fps", "speed_up"), [(14, 1), (60, 4)])
def test_time_is_the_simulators_at_any_frame_rate_or_acceleration(create_harness, fps, speed_up):
    harness = create_harness(fps=fps, speed_up=speed_up).connect_and_engage()
    start_s = harness.state.time_s
    harness.run(10)
    assert harness.get_fault() is None
    assert harness.state.time_s - start_s == approx(10 * speed_up, abs=0.2)
    assert harness.state.altitude_ft == approx(33_000, abs=20)


@pytest.mark.parametrize("silent_pause", [False, True])
def test_a_pause_freezes_time_and_keeps_the_engagement(create_harness, silent_pause):
    harness = create_harness(silent_pause=silent_pause).connect_and_engage()
    harness.emulator.pause()
    harness.run(0.3)
    paused_s = harness.state.time_s
    harness.run(6)
    assert (harness.loop.link_monitor.link_state, harness.state.time_s) == ("paused", paused_s)
    harness.emulator.resume()
    harness.run(2)
    assert harness.get_fault() is None and harness.get_inhibit_message() is None
    assert harness.state.time_s == approx(harness.emulator.time_s, abs=0.05)


def test_the_clock_is_a_dataref_if_its_group_never_arrives(create_harness):
    harness = create_harness(speed_up=2)
    run_frame = harness.emulator.step_frame
    harness.emulator.step_frame = lambda: harness.emulator.groups.discard(1) or run_frame()
    harness.run(3)
    assert harness.state.time_s == approx(harness.emulator.time_s, abs=0.05)


def test_a_simulator_restarted_as_the_other_version_is_decoded_as_that(create_harness):
    harness = create_harness("xplane11").connect()
    harness.delivers_commands = harness.delivers_data = False
    harness.run(2)
    assert "no data" in harness.get_inhibit_message()
    harness.emulator = type(harness.emulator)(
        harness.aircraft, START, harness.port.peer, version=12, groups=()
    )
    harness.delivers_commands = harness.delivers_data = True
    harness.connect().run(1)
    assert harness.link.decoder.version == 12 and harness.state.wind_kt == approx(40, abs=0.01)


@each_setup
def test_another_aircraft_is_refused_and_all_its_fuel_flow_is_counted(create_harness, setup):
    harness = create_harness(
        **setup, emulated_aircraft=load_aircraft("f900"), start=Condition(33_000, 38_000, 250)
    )
    harness.emulator.absent_engine_flow = 200.0
    harness.run(2)
    used_lb, fuel_lb = harness.loop.fuel.used_lb, harness.emulator.state.fuel_lb
    fault = harness.engage()
    assert fault.code is FaultCode.WRONG_AIRCRAFT and "engine count of 3, not 2" in fault.message
    assert "weight" in fault.message and not unpack_drefs(harness.received) and not harness.is_overridden()
    assert harness.loop.fuel.used_lb - used_lb == approx(fuel_lb - harness.emulator.state.fuel_lb, rel=0.01)


def test_fewer_engines_than_the_profile_are_refused_at_a_matching_weight(create_harness):
    b738 = load_aircraft()
    harness = create_harness(aircraft=b738.model_copy(update={"engines": 4}), emulated_aircraft=b738)
    harness.run(1)
    assert "engine count of 2, not 4" in harness.engage().message
    assert harness.state.fuel_flow_pph == approx(harness.emulator.state.fuel_flow_pph, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "has_stations"), [("xplane11", False), ("xplane12", True), ("xplane12", False)]
)
def test_repositioning_sets_position_load_wind_and_a_standard_day(create_harness, name, has_stations):
    harness = create_harness(name, start=replace(START, weight_lb=170_000, altitude_ft=25_000))
    if not has_stations:
        harness.emulator.load.station_capacities_kg[:] = [0.0] * 9
    harness.emulator.set_air_mass(AirMass(12, 1002))
    start = Condition(41_000, 115_000, 228, 45, wind_from_deg=10, wind_kt=75, lat_deg=-12, fuel_lb=10_000)
    harness.connect().link.reposition_aircraft(start, harness.now_s)
    harness.run(3)
    state = harness.state
    assert (state.ias_kt, state.heading_deg, state.lat_deg) == approx((228, 45, -12), abs=0.3)
    assert (state.altitude_ft, state.weight_lb, state.fuel_lb) == approx((41_000, 115_000, 10_000), abs=10)
    assert (state.wind_from_deg, state.wind_kt) == approx((10, 75), abs=0.01)
    assert harness.emulator.air_mass == STANDARD_AIR_MASS
    assert state.time_s < 3  # a new flight
    harness.link.reposition_aircraft(replace(start, turbulence="moderate"), harness.now_s)
    harness.run(3)
    assert harness.emulator.condition.turbulence == "moderate"


def test_repositioning_needs_the_version(create_script):
    script = create_script()
    with pytest.raises(SildError, match="cannot be repositioned: no data"):
        script.link.reposition_aircraft(START, script.now_s)
