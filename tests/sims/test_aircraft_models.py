"""The shipped JSBSim models against the cruise table, and against the typical dynamics of a jet."""

import runpy
from random import Random

import numpy as np
import pytest

from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.flight.units import KG_PER_LB
from sild.sims.embedded import EmbeddedSim, steady_fuel_flow_pph

B738 = load_aircraft("b738")


@pytest.fixture(scope="module")
def calibration():
    return runpy.run_path(str(B738.directory / "calibrate.py"))


def start_cruise(name, altitude_ft=None):
    aircraft = load_aircraft(name)
    cruise = aircraft.cruise
    sim = EmbeddedSim(
        aircraft, Condition(altitude_ft or cruise.altitude_ft, cruise.weight_lb, cruise.speed_kt)
    )
    return sim, Commands(sim.read().throttle, 0.0, 0.0, 0.0)


def build_mach_condition(level, tonnes, mach):
    return Condition(
        level * 100, tonnes * 1000 / KG_PER_LB, ias_from_mach(mach, compute_pressure_ratio(level * 100))
    )


def test_the_737_matches_held_out_table_points(calibration):
    fitted, held_out = map(calibration["load_table_points"], ("fitted", "held_out"))
    assert not {point[:2] for point in fitted} & {point[:2] for point in held_out}
    flow, mach = np.abs(calibration["compute_jsbsim_errors"]({}, held_out)).T
    assert flow.mean() < 0.01
    assert flow.max() < 0.025
    assert mach.max() < 0.015


def test_the_737_matches_held_out_holding_points(calibration):
    errors = calibration["compute_holding_errors"]({}, calibration["load_holding_points"]("held_out"))
    assert np.abs(errors).max() < 0.02


def test_the_speedbrake_adds_its_drag_coefficient():
    sim, trimmed = start_cruise("b738", 20_000)
    clean = sim.fdm["aero/drag-coefficient"]
    state = sim.advance(trimmed._replace(speedbrake=1.0), 110)
    assert state.speedbrake == 1.0
    assert sim.fdm["aero/drag-coefficient"] - clean == pytest.approx(0.01, abs=0.0005)


def test_the_shipped_parameters_match_the_calibration(calibration):
    shipped = start_cruise("b738")[0].fdm
    for name, value in calibration["fit_parameters"]().items():
        assert shipped[name] == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize(("level", "tonnes"), [(350, 79), (370, 70), (390, 65), (410, 55)])
def test_the_tables_maximum_altitude_needs_nearly_full_thrust(level, tonnes):
    assert 0.8 < EmbeddedSim(B738, build_mach_condition(level, tonnes, 0.79)).read().throttle < 0.97
    with pytest.raises(InputError, match="maximum thrust"):
        EmbeddedSim(
            B738,
            build_mach_condition(level + 20, tonnes, 0.79)
            if level < 410
            else build_mach_condition(level, 65, 0.79),
        )


def test_fuel_per_mile_is_smooth_and_convex():
    machs = np.arange(0.62, 0.82, 0.005)
    per_mile = (
        np.array([steady_fuel_flow_pph(B738, build_mach_condition(350, 62, mach)) for mach in machs]) / machs
    )
    assert (np.diff(per_mile, 2) > 0).all()
    assert np.abs(np.diff(per_mile / per_mile.min(), 4)).max() < 1e-4


@pytest.mark.parametrize("name", ["b738", "f900"])
def test_engines_take_seconds_to_spool(name):
    sim, trimmed = start_cruise(name)
    steady_lb = sim.fdm["propulsion/engine/thrust-lbs"]
    sim.advance(trimmed._replace(throttle=0.0), 600)
    assert 0 < sim.fdm["propulsion/engine/thrust-lbs"] < 0.06 * steady_lb
    thrusts_lb = []
    for _ in range(12):
        sim.advance(trimmed, 50)
        thrusts_lb.append(sim.fdm["propulsion/engine/thrust-lbs"])
    assert 3 <= np.searchsorted(thrusts_lb, 0.9 * steady_lb) + 1 <= 7


@pytest.mark.parametrize(("name", "altitude_ft"), [("b738", 35_000), ("b738", 5000), ("f900", 25_000)])
def test_fuel_flow_never_lags_thrust_under_throttle_chatter(name, altitude_ft):
    sim, trimmed = start_cruise(name, altitude_ft)
    fdm, random = sim.fdm, Random(0)
    flow_power = fdm["engines/no-thrust-flow-power"] if name == "b738" else 1.0
    for _ in range(40):
        commands = trimmed._replace(throttle=random.choice([0.0, 1.0]))
        for _ in range(random.choice([1, 5, 50, 200])):
            sim.step(commands)
            thrust_flow_pph = fdm["engines/tsfc"] * fdm["propulsion/engine/thrust-lbs"]
            base_flow_pph = fdm["engines/no-thrust-flow-pph"] * fdm["atmosphere/delta"] ** flow_power
            expected_pph = (thrust_flow_pph + base_flow_pph) * fdm["atmosphere/theta"] ** 0.5
            assert fdm["propulsion/engine/fuel-flow-rate-pps"] * 3600 >= expected_pph * (1 - 1e-9)


@pytest.mark.parametrize("name", ["b738", "f900"])
def test_dutch_roll_is_lightly_damped(name):
    sim, trimmed = start_cruise(name)
    sim.advance(trimmed._replace(rudder=0.2), 50)
    sideslips_deg = np.array([(sim.step(trimmed), sim.fdm["aero/beta-deg"])[1] for _ in range(1000)])
    first, second, *_ = np.flatnonzero(np.diff(np.sign(np.diff(sideslips_deg))) < 0) + 1
    assert 2.5 < (second - first) * 0.02 < 7
    assert 0.03 < np.log(sideslips_deg[first] / sideslips_deg[second]) / (2 * np.pi) < 0.15
