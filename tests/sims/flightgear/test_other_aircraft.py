"""Aircraft other than the 737, on the real FlightGear."""

import shutil
from contextlib import closing, contextmanager
from math import isnan
from pathlib import Path

import numpy as np
from pytest import approx

from sild.flight.aircraft import load_aircraft
from sild.flight.axes import ALL_AXES
from sild.flight.faults import FaultCode
from sild.flight.state import Commands
from sild.flight.units import Speed
from tests.sims.flightgear.link_driver import RealDriver
from tests.support.flightgear import MARKS, start_flightgear
from tests.support.loopback import Harness

pytestmark = MARKS

YASIM_PROFILE = """
format = 1
name = "yasim_jet"
description = "A made-up twin jet"
engines = 2
cruise = {altitude_ft = 20000, weight_lb = 30000, speed_kt = 250}
[limits]
vmo_kt = 350
mmo = 0.84
ceiling_ft = 41000
empty_weight_lb = 24000
max_weight_lb = 36000
max_fuel_lb = 12000
min_speed_kt = 160
max_bank_deg = 25
max_climb_fpm = 2000
"""
YASIM_SET_XML = """<PropertyList><sim>
<flight-model>yasim</flight-model><aero>yasim_jet</aero><fuel-fraction>0.5</fuel-fraction>
</sim></PropertyList>"""
# Denver, at 5,431 ft, on a hot day: the pressure at sea level is then well below the QNH.
METAR = "KDEN 011200Z 00000KT 9999 SKC 35/05 Q1025"
NO_3D_MODEL = "--prop:/sim/model/path=Models/Geometry/null.ac"  # the Cessna's takes 10 s of CPU to load


@contextmanager
def connect_driver(directory, aircraft, *fgfs_options):
    with (
        start_flightgear(
            directory / "flightgear", "--aircraft", aircraft, fgfs_options=fgfs_options
        ) as flightgear,
        closing(RealDriver(flightgear, load_aircraft(aircraft))) as driver,
    ):
        yield driver


def test_the_falcon_flies_and_all_three_engines_count_with_the_wrong_profile(tmp_path):
    with connect_driver(tmp_path, "f900") as driver:
        assert (driver.state.ias_kt, driver.state.weight_lb) == approx((235, 36000), abs=1)
        description = driver.link.describe_aircraft(driver.now_s)
        assert description[:5] == approx(("sild-f900", 3, "jet", 24500, 45500), abs=1)
        harness = Harness(driver.link, driver.link.aircraft)
        harness.run(0.3)
        assert harness.engage() is None
        harness.set_targets(speed=Speed("kt", 230))
        driver.run_action("speed_up", 8)
        harness.run_until(lambda: harness.state.time_s > 50, timeout_s=60)
        assert harness.state.ias_kt == approx(230, abs=1.5)
        assert harness.axes == ALL_AXES
        driver.close()
        with closing(RealDriver(driver.flightgear, load_aircraft("b738"))) as wrong_driver:
            assert wrong_driver.get_inhibit().code is FaultCode.WRONG_AIRCRAFT
            check_fuel_flow_against_tanks(wrong_driver)


def check_fuel_flow_against_tanks(driver):
    driver.run_action("speed_up", 8)
    states = [driver.run_sim_time(0.2) for _ in range(60)]
    burned_lb = np.trapezoid(
        [state.fuel_flow_pph / 3600 for state in states], [state.time_s for state in states]
    )
    assert burned_lb == approx(states[0].fuel_lb - states[-1].fuel_lb, rel=0.04)
    driver.run_action("speed_up", 1)


def test_the_cessna_is_described_with_no_profile_and_then_flies_on_its_shipped_one(tmp_path):
    aircraft = load_aircraft("c172p")
    setup_options = "--model", "c172p", "--altitude", 4000, "--speed", 90
    with (
        start_flightgear(tmp_path, *setup_options, fgfs_options=[NO_3D_MODEL]) as flightgear,
        closing(RealDriver(flightgear, aircraft)) as driver,
    ):
        # Its start-up script sets the throttle, and runs the engine on the primer for 6 s of wall time.
        driver.run_until(lambda: driver.state.fuel_flow_pph > 30, timeout_s=30)
        driver.run_action("speed_up", 4)
        description = driver.link.describe_aircraft(driver.now_s)
        assert description[:6] == approx(("c172p", 1, "piston", 1467, 2400, 259), abs=1)
        assert description.never_exceed_speed_kt == 158
        assert isnan(driver.state.n1_pct)

        harness = Harness(driver.link, aircraft)
        harness.run(0.3)
        assert harness.engage() is None
        states = []

        def fly_until(condition):
            states.extend(harness.run(60, lambda: condition(harness.state) or harness.axes != ALL_AXES))
            assert condition(harness.state), (harness.get_fault(), harness.state)

        harness.set_targets(speed=Speed("kt", 85), altitude_ft=4000, heading_deg=90)
        fly_until(lambda state: abs(state.ias_kt - 85) < 1)
        harness.set_targets(heading_deg=120)
        fly_until(lambda state: abs(state.heading_deg - 120) < 3)
        harness.set_targets(altitude_ft=4100)
        fly_until(lambda state: abs(state.altitude_ft - 4100) < 15)
        assert harness.state.ias_kt == approx(85, abs=3)
        assert flightgear.read_probes()["fdm_throttle"] == approx(harness.state.throttle, abs=0.02)
        assert max(state.flaps for state in states) == 0
        throttles = [state.throttle for state in states]
        assert min(throttles) > 0.3 and max(throttles) < 0.99
        assert max(abs(value) for state in states for value in (state.elevator, state.aileron)) < 0.3
        assert max(abs(state.pitch_rate_dps) for state in states[len(states) // 4 :]) < 3
        assert not harness.find_events("oscillation_detected")


def test_a_yasim_aircraft_in_metar_weather_needs_no_replaced_property(tmp_path):
    model_directory = tmp_path / "Aircraft" / "yasim_jet"
    model_directory.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("yasim_jet.xml"), model_directory)
    (model_directory / "yasim_jet-set.xml").write_text(YASIM_SET_XML)
    (tmp_path / "profile.toml").write_text(YASIM_PROFILE)
    weather_options = f"--metar={METAR}", "--prop:/environment/config/enabled=true"
    with connect_driver(
        tmp_path, tmp_path, f"--fg-aircraft={model_directory.parent}", *weather_options
    ) as driver:
        assert driver.get_inhibit() is None
        assert driver.state.weight_lb == approx(24000 + 6000, abs=5)
        description = driver.link.describe_aircraft(driver.now_s)
        assert description[:4] == approx(("yasim_jet", 2, "jet", 24000), abs=5)
        assert description.max_fuel_lb == approx(12000, rel=0.01) and isnan(description.max_weight_lb)
        driver.run_action("throttle", 0.6)
        check_fuel_flow_against_tanks(driver)
        driver.acquire_controls()
        state = driver.run_sim_time(0.5, Commands(0.6, 0.2, 0.2, 0.2))
        assert min(state.pitch_rate_dps, state.roll_rate_dps, state.yaw_rate_dps) > 1
        assert state.qnh_hpa == approx(1025, abs=0.5)
        assert driver.flightgear.read_probes()["sea_level_pressure_inhg"] < 30.1  # the QNH is 30.27
