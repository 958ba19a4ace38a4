"""Flights in weather that varies with altitude, position and time."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from pytest import approx

from sild.daemon.config import load_config
from sild.daemon.links import open_link
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.weather import Weather, build_uniform_weather
from sild.flight.weather_points import WeatherPoint
from sild.runtime.requests import FollowRoute, SetTargets
from sild.sims.air_mass import AirMass
from sild.sims.embedded import EmbeddedSim
from tests.support.loopback import START, open_loopback
from tests.support.routes import start_flight

B738 = load_aircraft()


def compute_west_wind_kt(lon_deg, altitude_ft, time_s):
    return altitude_ft / 400 + 30 * (lon_deg + 30) + time_s / 30


def compute_deviation_c(lon_deg, altitude_ft):
    """A warm front: the column warms by 4 °C between 29.9°W and 29.7°W."""
    return np.interp(lon_deg, (-29.9, -29.7), (0, 4)) + 20 - altitude_ft / 2000


WEATHER = Weather(
    WeatherPoint(45, lon, time_s, ft, 0, compute_west_wind_kt(lon, ft, time_s), compute_deviation_c(lon, ft))
    for lon, time_s, ft in product((-31, -29.9, -29.7, -29), (0, 600), (0, 40_000))
)


@pytest.fixture(scope="module")
def climb():
    flight = start_flight(weather=WEATHER)
    states = [flight.state]
    flight.apply_request(SetTargets(altitude_ft=22_000))
    flight.fly(240, lambda state, _: states.append(state))
    assert not flight.verdict.warning_counts
    return type(states[0])(*np.array(states).T)


def test_the_aircraft_measures_the_weather_at_its_position_altitude_and_time(climb):
    wind_kt = compute_west_wind_kt(climb.lon_deg, climb.altitude_ft, climb.time_s)
    assert climb.wind_kt == approx(wind_kt, abs=0.1) and np.ptp(wind_kt) > 20
    assert climb.wind_from_deg == approx(270)
    assert climb.ground_speed_kt - climb.tas_kt == approx(wind_kt, abs=1.5)
    temperature_c = 15 - 0.0019812 * climb.altitude_ft + compute_deviation_c(climb.lon_deg, climb.altitude_ft)
    assert climb.temperature_c == approx(temperature_c, abs=0.05)
    assert (climb.ias_kt[0], climb.altitude_ft[0]) == approx((250, 20_000), abs=0.01)
    assert climb.altitude_ft[-1] == approx(22_000, abs=10)


@pytest.mark.parametrize("index", [0, -1])
def test_true_altitude_satisfies_the_hypsometric_equation(climb, index):
    levels_ft = np.linspace(0, climb.altitude_ft[index], 2000)
    standard_k = 288.15 - 0.0019812 * levels_ft
    temperatures_k = standard_k + compute_deviation_c(climb.lon_deg[index], levels_ft)
    height_ft = -96.0342 * np.trapezoid(temperatures_k, 5.25588 * np.log(standard_k))
    assert climb.true_altitude_ft[index] == approx(height_ft / (1 - height_ft / 20_855_531), abs=2)


def test_no_reading_jumps_and_vertical_speed_is_the_rate_of_pressure_altitude(climb):
    mean_fpm = (climb.vertical_speed_fpm[1:] + climb.vertical_speed_fpm[:-1]) / 2
    assert np.diff(climb.altitude_ft) * 600 == approx(mean_fpm, abs=5)
    for name, max_step in {"vertical_speed_fpm": 25, "ias_kt": 0.1, "wind_kt": 0.03}.items():
        assert np.abs(np.diff(getattr(climb, name))).max() < max_step, name


def test_uniform_weather_equals_a_uniform_wind_and_air_mass():
    start = Condition(35_000, 140_000, 260)
    state = EmbeddedSim(B738, replace(start, weather=build_uniform_weather(200, 60, 15))).read()
    expected = EmbeddedSim(B738, replace(start, wind_from_deg=200, wind_kt=60), air_mass=AirMass(15)).read()
    assert state == approx(expected, rel=1e-4, abs=1e-3, nan_ok=True)


def test_a_uniform_wind_is_added_to_the_weather():
    start = Condition(35_000, 140_000, 260, 90, 180, 30, weather=build_uniform_weather(270, 40))
    state = EmbeddedSim(B738, start).read()
    assert (state.wind_kt, state.wind_from_deg, state.ias_kt) == approx((50, 233.13, 260), abs=0.01)


@pytest.mark.parametrize("name", ["xplane12", "flightgear"])
def test_a_link_reads_the_weather_from_an_emulator(name):
    start = replace(START, wind_kt=0, lon_deg=-30, weather=WEATHER)
    with open_loopback(name, start=start) as harness:
        state = harness.state
    assert state.wind_kt == approx(
        compute_west_wind_kt(state.lon_deg, state.altitude_ft, state.time_s), abs=0.3
    )
    expected_c = 15 - 0.0019812 * state.altitude_ft + compute_deviation_c(state.lon_deg, state.altitude_ft)
    assert state.temperature_c == approx(expected_c, abs=0.1)


def test_the_embedded_daemon_starts_in_the_middle_of_its_weather(tmp_path):
    rows = [f"{lat},10,0,270,{lat}" for lat in (50, 52, 54)]
    (tmp_path / "winds.csv").write_text("\n".join(["lat,lon,altitude_ft,wind_from_deg,wind_kt", *rows]))
    (tmp_path / "sild.toml").write_text('weather = "winds.csv"\nisa_deviation = 10\nstart.altitude = 30000')
    state = open_link(load_config(tmp_path / "sild.toml"), B738, None, FollowRoute(None)).receive_state(0.0)
    assert (state.lat_deg, state.wind_kt, state.temperature_c) == approx((52, 52, -34.44), abs=0.01)
    with pytest.raises(InputError, match="jsbsim only"):
        open_link(load_config(tmp_path / "sild.toml", sim="xplane"), B738, None, FollowRoute(None))
