import shutil
import subprocess
import sys
from dataclasses import replace
from math import cos, hypot, isnan, radians, sin

import numpy as np
import psutil
import pytest

from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio, compute_sound_speed_kt, mach_from_ias
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.flight.units import wrap_180
from sild.sims.air_mass import STANDARD_AIR_MASS, AirMass, convert_pressure_to_altitude_ft
from sild.sims.embedded import EmbeddedSim
from sild.sims.turbulence import generate_gusts_fps

B738 = load_aircraft("b738")
CRUISE = Condition(35_000, 140_000, 260)


def start_sim(start=CRUISE, aircraft=B738, tick_hz=50.0, air_mass=STANDARD_AIR_MASS):
    sim = EmbeddedSim(aircraft, start, tick_hz, air_mass)
    state = sim.read()
    return sim, state, Commands(state.throttle, state.elevator, state.aileron, state.rudder)


def edit_aircraft(tmp_path, old, new, file="b738.xml"):
    directory = shutil.copytree(B738.directory, tmp_path / "mine")
    text = (directory / file).read_text()
    assert old in text
    (directory / file).write_text(text.replace(old, new))
    return load_aircraft(directory)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("b738", CRUISE),
        ("b738", Condition(25_000, 170_000, 335, heading_deg=0, wind_from_deg=300, wind_kt=150)),
        ("b738", Condition(41_000, 100_000, 180, heading_deg=200, lat_deg=-70, lon_deg=179.99)),
        ("b738", Condition(500, 174_200, 221, heading_deg=360, fuel_lb=5000)),
        ("f900", Condition(39_000, 36_000, 235, wind_from_deg=270, wind_kt=60)),
        ("f900", Condition(51_000, 26_000, 175)),
    ],
)
def test_the_start_matches_the_condition_and_is_trimmed(name, start):
    sim, first, trimmed = start_sim(start, load_aircraft(name))
    mach = mach_from_ias(start.ias_kt, compute_pressure_ratio(start.altitude_ft))
    assert np.isfinite(first).all()
    assert (first.time_s, first.elevator) == (0, 0)
    assert 0 <= first.heading_deg < 360
    assert wrap_180(first.heading_deg - start.heading_deg) == pytest.approx(0, abs=1e-6)
    assert (first.lat_deg, first.lon_deg) == pytest.approx((start.lat_deg, start.lon_deg))
    assert (first.altitude_ft, first.weight_lb) == pytest.approx((start.altitude_ft, start.weight_lb))
    assert (first.ias_kt, first.mach) == pytest.approx((start.ias_kt, mach), rel=3e-5)
    assert first.tas_kt == pytest.approx(mach * compute_sound_speed_kt(start.altitude_ft), rel=3e-5)
    final = sim.advance(trimmed, 1000)
    assert final.altitude_ft == pytest.approx(start.altitude_ft, abs=2)
    assert final.ias_kt == pytest.approx(start.ias_kt, abs=0.1)
    assert final.fuel_flow_pph == pytest.approx(first.fuel_flow_pph, rel=3e-4)


@pytest.mark.parametrize("from_deg", [90, 270, 0, 215])
def test_ground_speed_follows_the_wind_triangle(from_deg):
    sim, calm, trimmed = start_sim()
    _, state, _ = start_sim(replace(CRUISE, wind_from_deg=from_deg, wind_kt=80))
    wind_angle_rad = radians(from_deg - 90)
    assert state.ground_speed_kt == pytest.approx(
        hypot(calm.tas_kt - 80 * cos(wind_angle_rad), 80 * sin(wind_angle_rad))
    )
    assert (state.wind_from_deg, state.wind_kt) == (from_deg, 80)
    sim.set_wind(90, 10)
    assert sim.step(trimmed).tas_kt == pytest.approx(calm.tas_kt + 10, abs=0.05)


@pytest.mark.parametrize(
    ("control", "rate"),
    [("elevator", "pitch_rate_dps"), ("aileron", "roll_rate_dps"), ("rudder", "yaw_rate_dps")],
)
def test_a_positive_command_gives_a_positive_rate(control, rate):
    sim, _, trimmed = start_sim()
    state = sim.advance(trimmed._replace(**{control: 0.2}), 40)
    assert getattr(state, rate) > 0.5
    assert getattr(state, control) == 0.2
    assert getattr(state, f"{control}_position") == pytest.approx(0.2, abs=1e-3)


@pytest.mark.parametrize(("lat_deg", "heading_deg"), [(45, 0), (45, 180), (-45, 20), (0, 90), (80, 150)])
def test_vertical_speed_integrates_to_the_change_of_altitude(lat_deg, heading_deg):
    sim, first, trimmed = start_sim(replace(CRUISE, lat_deg=lat_deg, heading_deg=heading_deg))
    states = [sim.step(trimmed._replace(elevator=0.01)) for _ in range(1000)]
    climbed_ft = np.trapezoid([state.vertical_speed_fpm for state in (first, *states)], dx=0.02 / 60)
    assert climbed_ft > 50
    assert climbed_ft == pytest.approx(states[-1].altitude_ft - first.altitude_ft, abs=0.1)


@pytest.mark.parametrize("tick_hz", [1, 7, 20, 120, 1000])
def test_the_flight_does_not_depend_on_the_tick_rate(tick_hz):
    def simulate_flight(hz):
        sim, _, trimmed = start_sim(replace(CRUISE, turbulence="light"), tick_hz=hz)
        state = sim.advance(trimmed._replace(throttle=0.9, aileron=0.05), 10 * hz)
        assert (state.time_s, sim.fdm.get_sim_time()) == pytest.approx((10, 10))
        return state.ias_kt, state.roll_deg, state.fuel_lb

    assert simulate_flight(tick_hz) == pytest.approx(simulate_flight(50), abs=0.2)


def test_a_seed_gives_the_same_gusts_in_another_process_and_nothing_is_printed():
    def simulate_gusts(seed):
        sim, _, trimmed = start_sim(replace(CRUISE, turbulence="moderate", seed=seed))
        return sim.advance(trimmed, 500)

    script = (
        "from sild.sims.embedded import *; from sild.flight.aircraft import load_aircraft\n"
        "sim = EmbeddedSim(load_aircraft(), Condition(35000, 140000, 260, turbulence='moderate', seed=3))\n"
        "print(sim.advance(Commands(sim.read().throttle, 0.0, 0.0, 0.0), 500))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == (f"{simulate_gusts(3)}\n", "")
    assert simulate_gusts(3) != simulate_gusts(-3) != simulate_gusts(4)


def test_gusts_have_the_dryden_intensity_and_scale_length():
    gusts = np.fromiter(generate_gusts_fps(6.0, 700.0, 0.05, seed=1), (float, 3), 100_000)
    assert gusts.std(axis=0) == pytest.approx([6, 6, 6], rel=0.05)
    lag = round(1750 / 700 / 0.05)
    assert np.corrcoef(gusts[lag:, 0], gusts[:-lag, 0])[0, 1] == pytest.approx(0.368, abs=0.05)


def test_turbulence_can_be_turned_on_and_off():
    sim, _, trimmed = start_sim()

    def measure_roughness_kt(level):
        sim.set_turbulence(level)
        return np.diff([sim.step(trimmed).ias_kt for _ in range(300)]).std()

    assert (
        measure_roughness_kt("severe")
        > 2 * measure_roughness_kt("moderate")
        > 4 * measure_roughness_kt("light")
        > 0.1
    )
    assert measure_roughness_kt("none") < 0.01


def test_fuel_decreases_by_the_integrated_flow_until_exhausted_and_can_be_refilled():
    sim, first, trimmed = start_sim(replace(CRUISE, fuel_lb=100))
    states = [sim.step(trimmed) for _ in range(3000)]
    burned_lb = sum(state.fuel_flow_pph for state in states) * 0.02 / 3600
    assert first.fuel_lb - states[-1].fuel_lb == pytest.approx(burned_lb, rel=2e-3)
    assert first.weight_lb - states[-1].weight_lb == pytest.approx(burned_lb, rel=2e-3)
    dry = sim.advance(trimmed, 1000)
    assert (dry.fuel_lb, dry.fuel_flow_pph) == (0, 0)
    sim.refuel(20_000)
    assert sim.read().weight_lb == pytest.approx(dry.weight_lb + 20_000)
    refilled = sim.advance(trimmed, 250)
    assert refilled.fuel_lb == pytest.approx(20_000, abs=10)
    assert refilled.fuel_flow_pph == pytest.approx(first.fuel_flow_pph, rel=0.1)
    sim.refuel(30_000)
    assert sim.step(trimmed).fuel_flow_pph == pytest.approx(refilled.fuel_flow_pph, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"altitude_ft": 41_000, "weight_lb": 160_000, "ias_kt": 232}, "maximum thrust"),
        ({"altitude_ft": 41_000, "weight_lb": 174_000, "ias_kt": 220}, "maximum thrust"),
        ({"ias_kt": 300}, "MMO"),
        ({"turbulence": "wild"}, "turbulence 'wild'"),
        ({"wind_kt": float("nan")}, "wind"),
        ({"lat_deg": 91}, "latitude"),
    ],
)
def test_an_impossible_start_is_rejected_with_the_cause(change, expected_message):
    with pytest.raises(InputError, match=expected_message):
        start_sim(replace(CRUISE, **change))


def test_a_stall_is_reported_when_the_profile_allows_one(tmp_path):
    aircraft = edit_aircraft(tmp_path, "min_speed_kt = 220", "min_speed_kt = 50", "profile.toml")
    with pytest.raises(InputError, match="stalls"):
        start_sim(Condition(5000, 170_000, 130), aircraft)


@pytest.mark.parametrize(
    ("old", "new", "file", "expected_message"),
    [
        ("</fdm_config>", "", "b738.xml", "does not load"),
        ('file="CFM56-7B26"', 'file="absent"', "b738.xml", "absent"),
        ("<p>aero/beta-rad</p>", "<p>aero/misspelt</p>", "b738.xml", "aero/misspelt"),
        ("engines = 2", "engines = 4", "profile.toml", "engines = 4"),
        ('jsbsim_model = "b738"', "", "profile.toml", "no jsbsim_model"),
        ('jsbsim_model = "b738"', 'jsbsim_model = "gone"', "profile.toml", "gone.xml"),
    ],
)
def test_a_broken_model_is_rejected_with_the_cause(tmp_path, capfd, old, new, file, expected_message):
    with pytest.raises(InputError, match=expected_message):
        start_sim(aircraft=edit_aircraft(tmp_path, old, new, file))
    assert capfd.readouterr() == ("", "")


def test_a_models_own_inputs_and_outputs_are_disabled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    io_elements = '<input port="45871"/><output name="leak.csv" type="CSV" rate="10"/></fdm_config>'
    aircraft = edit_aircraft(tmp_path, "</fdm_config>", io_elements)
    sockets, files = psutil.Process().net_connections(), set(tmp_path.rglob("*"))
    sim, _, trimmed = start_sim(aircraft=aircraft)
    assert sim.advance(trimmed, 50).ias_kt == pytest.approx(260, abs=0.01)
    assert set(psutil.Process().net_connections()) <= set(sockets)
    assert set(tmp_path.rglob("*")) == files


def test_air_data_fields_match_the_flight_mechanics():
    sim, level, trimmed = start_sim()
    assert level.alpha_deg == pytest.approx(level.pitch_deg)
    assert (level.beta_deg, level.flaps, level.speedbrake, level.qnh_hpa) == pytest.approx(
        (0, 0, 0, 1013.25), abs=1e-6
    )
    assert level.load_factor_g == pytest.approx(1, abs=0.01)
    # U.S. Standard Atmosphere 1976, at a geopotential altitude of 35,000 ft.
    assert (level.temperature_c, level.true_altitude_ft) == pytest.approx((-54.34, 35_058.8), abs=0.05)
    state = sim.advance(trimmed._replace(throttle=1.0, elevator=0.1, rudder=0.2), 50)
    assert state.load_factor_g > 1.1
    assert state.alpha_deg > level.alpha_deg + 0.5
    assert state.beta_deg < -0.3  # the nose yaws right, so the airflow comes from the left
    assert 60 < level.n1_pct < state.n1_pct < 105


def test_a_surface_position_lags_its_command():
    sim, _, trimmed = start_sim()
    state = sim.advance(trimmed._replace(elevator=1.0), 5)
    assert (state.elevator, state.elevator_position) == pytest.approx((1, 0.2), abs=0.01)  # 2 a second


def test_a_surface_position_that_the_model_does_not_write_is_unknown(tmp_path):
    _, state, _ = start_sim(aircraft=edit_aircraft(tmp_path, "fcs/rudder-pos-norm", "fcs/rudder-travel"))
    assert [name for name, value in state._asdict().items() if isnan(value)] == ["rudder_position"]


def test_the_speedbrake_follows_its_command_and_nan_leaves_it():
    sim, _, trimmed = start_sim()
    assert sim.advance(trimmed._replace(speedbrake=0.6), 100).speedbrake == 0.6
    assert sim.advance(trimmed, 100).speedbrake == 0.6


@pytest.mark.parametrize(
    ("pressure_hpa", "expected_ft"), [(1013.25, 0), (1050, -989), (500, 18_289), (250, 33_999), (100, 53_083)]
)
def test_pressure_altitude_matches_the_standard_atmosphere_table(pressure_hpa, expected_ft):
    assert convert_pressure_to_altitude_ft(pressure_hpa) == pytest.approx(expected_ft, abs=1)


@pytest.mark.parametrize(("isa_deviation_c", "qnh_hpa"), [(20, 1030), (-25, 985), (0, 1000)])
@pytest.mark.parametrize("altitude_ft", [5000, 39_000])
def test_a_non_standard_day_is_hydrostatic_and_starts_trimmed(isa_deviation_c, qnh_hpa, altitude_ft):
    start = Condition(altitude_ft, 110_000, 230)
    _, standard, _ = start_sim(start)
    sim, first, trimmed = start_sim(start, air_mass=AirMass(isa_deviation_c, qnh_hpa))
    pressures_hpa = np.geomspace(qnh_hpa, 1013.25 * compute_pressure_ratio(altitude_ft), 2000)
    temperatures_k = np.maximum(288.15 * (pressures_hpa / 1013.25) ** 0.190263, 216.65) + isa_deviation_c
    geopotential_m = -287.053 / 9.80665 * np.trapezoid(temperatures_k, np.log(pressures_hpa))
    assert first.true_altitude_ft == pytest.approx(
        geopotential_m / (1 - geopotential_m / 6_356_766) / 0.3048, abs=1
    )
    assert first.temperature_c == pytest.approx(standard.temperature_c + isa_deviation_c, abs=1e-3)
    assert (first.altitude_ft, first.mach, first.qnh_hpa) == pytest.approx(
        (altitude_ft, standard.mach, qnh_hpa), rel=3e-5
    )
    assert sim.advance(trimmed, 500).altitude_ft == pytest.approx(altitude_ft, abs=2)
    states = [sim.step(trimmed._replace(elevator=0.01)) for _ in range(500)]
    climb_ft = np.trapezoid([state.vertical_speed_fpm for state in states], dx=0.02 / 60)
    assert climb_ft == pytest.approx(states[-1].altitude_ft - states[0].altitude_ft, abs=0.1)


def test_a_change_of_air_mass_keeps_the_true_altitude():
    sim, first, trimmed = start_sim()
    sim.set_air_mass(AirMass(qnh_hpa=1023.25))
    state = sim.step(trimmed)
    assert state.true_altitude_ft == pytest.approx(first.true_altitude_ft, abs=0.1)
    assert state.altitude_ft == pytest.approx(first.altitude_ft - 272, abs=1)  # 27 ft for each hPa


@pytest.mark.parametrize("arguments", [(80, 1013), (float("nan"), 1013), (0, 29.92)])
def test_an_impossible_air_mass_is_rejected(arguments):
    with pytest.raises(InputError, match="must be from"):
        AirMass(*arguments)


def test_threads_that_loaded_a_model_exit_cleanly():
    script = (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from sild.sims.embedded import *; from sild.flight.aircraft import load_aircraft\n"
        "starts = [Condition(35000, 140000, 260)] * 6\n"
        "with ThreadPoolExecutor(3) as pool:\n"
        "    print(len(set(pool.map(steady_fuel_flow_pph, [load_aircraft()] * 6, starts))))\n"
        "import time; time.sleep(0.2)  # a joined thread runs its C++ destructors a little later"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "1\n", "")
