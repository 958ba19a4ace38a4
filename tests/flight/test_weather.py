import json
import pickle
from base64 import b64encode
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from sild.errors import InputError
from sild.flight.geodesy import compute_span, offset_position
from sild.flight.weather import Weather, build_uniform_weather, compute_wind_components_kt
from sild.flight.weather_points import WeatherPoint


def build_stations(east_kt_by_position):
    return Weather(
        WeatherPoint(*position, 0, 0, 0, east_kt, 0) for position, east_kt in east_kt_by_position.items()
    )


def sample_east_kt(weather, lat_deg, lon_deg):
    return weather.sample(lat_deg, lon_deg, 30_000, 0).wind_east_kt


def compute_multilinear_kt(lat_deg, lon_deg, altitude_ft, time_s):
    return lat_deg - 2 * lon_deg + lat_deg * lon_deg / 10 + altitude_ft * (1 + time_s / 3600) / 1000


GRID = Weather(
    WeatherPoint(lat, lon, time_s, altitude_ft, 0, compute_multilinear_kt(lat, lon, altitude_ft, time_s), 0)
    for lat, lon, time_s, altitude_ft in product((40, 42, 47), (-4, 0, 3), (0, 3600), (0, 10_000, 40_000))
)


@given(st.floats(30, 60), st.floats(-20, 20), st.floats(-1000, 50_000), st.floats(-100, 9000))
def test_a_grid_is_multilinear_inside_and_holds_its_edge_outside(lat_deg, lon_deg, altitude_ft, time_s):
    inputs = lat_deg, lon_deg, altitude_ft, time_s
    expected_kt = compute_multilinear_kt(*np.clip(inputs, (40, -4, 0, 0), (47, 3, 40_000, 3600)))
    assert GRID.sample(*inputs).wind_east_kt == approx(expected_kt, abs=1e-6)


def test_wind_is_interpolated_as_a_vector_across_north():
    weather = Weather(
        WeatherPoint(0, 0, 0, altitude_ft, *compute_wind_components_kt(from_deg, 50), 0)
        for altitude_ft, from_deg in [(0, 330), (20_000, 30)]
    )
    assert weather.sample(0, 0, 10_000, 0) == approx((-50 * 3**0.5 / 2, 0, 0), abs=0.01)


@pytest.mark.parametrize("lons_deg", [(170, -170), (170, 190), range(-170, 180, 20), range(10, 360, 20)])
def test_a_grid_interpolates_across_the_date_line(lons_deg):
    weather = build_stations({(lat, lon): 40 * (lon == 170) for lat in (0, 10) for lon in lons_deg})
    assert [sample_east_kt(weather, 5, lon) for lon in (175, 180, -180, -175)] == approx([30, 20, 20, 10])


def test_a_global_grid_has_no_seam():
    weather = build_stations({(0, lon): lon % 360 / 10 for lon in range(-180, 181, 30)})
    winds_kt = [sample_east_kt(weather, 0, lon) for lon in range(-180, 182)]
    assert np.abs(np.diff(winds_kt)).max() == approx(33 / 30)


def test_stations_on_a_route_are_interpolated_linearly_along_each_leg():
    positions = [(50.0, 176.0)]
    for course_deg, length_km in [(80, 30), (100, 400), (40, 90), (110, 250)]:
        positions.append(offset_position(positions[-1], course_deg, 1000 * length_km))
    winds_kt = dict(zip(positions, (10, 90, -20, 60, 0), strict=True))
    weather = build_stations(winds_kt)
    for (start, end), fraction in product(pairwise(positions), (0, 0.2, 0.5, 0.9)):
        span = compute_span(start, end)
        position = offset_position(start, span.start_course_deg, fraction * span.length_m)
        expected_kt = winds_kt[start] + fraction * (winds_kt[end] - winds_kt[start])
        assert sample_east_kt(weather, *position) == approx(expected_kt, abs=0.1)
    assert sample_east_kt(weather, 50, 170) == 10


@pytest.mark.parametrize("seed", range(3))
def test_scattered_stations_give_a_continuous_field_within_their_values(seed):
    rng = np.random.default_rng(seed)
    weather = build_stations({tuple(rng.uniform(0, 10, 2)): rng.uniform(0, 100) for _ in range(15)})
    winds_kt = np.array([sample_east_kt(weather, x, 0.7 * x + 1) for x in np.linspace(-2, 12, 2800)])
    assert 0 <= winds_kt.min() < winds_kt.max() <= 100 and np.abs(np.diff(winds_kt)).max() < 2


@pytest.mark.parametrize("altitude_ft", [-500, 3000, 25_000, 41_000])
def test_the_height_anomaly_satisfies_the_hypsometric_equation(altitude_ft):
    levels_ft, deviations_c = (2000, 18_000, 39_000), (-20, 12, 3)
    weather = Weather(
        WeatherPoint(0, 0, 0, level_ft, 0, 0, deviation_c)
        for level_ft, deviation_c in zip(levels_ft, deviations_c, strict=True)
    )
    heights_m = np.linspace(0, altitude_ft * 0.3048, 5000)
    standard_k = 288.15 - 0.0065 * np.minimum(heights_m, 11_000)
    log_pressure = 5.25588 * np.log(standard_k) - np.maximum(heights_m - 11_000, 0) / 6341.6
    temperatures_k = standard_k + np.interp(heights_m / 0.3048, levels_ft, deviations_c)
    thickness_ft = -287.053 / 9.80665 * np.trapezoid(temperatures_k, log_pressure) / 0.3048
    assert altitude_ft + weather.compute_height_anomaly_ft(0, 0, altitude_ft, 0) == approx(
        thickness_ft, abs=0.5
    )


def test_weather_reduced_to_a_route_is_smaller_and_agrees_along_it():
    weather = Weather(
        WeatherPoint(lat, lon, 3600 * hour, altitude_ft, lat - hour, lon * altitude_ft / 1e4, lat * lon / 50)
        for lat, lon, hour, altitude_ft in product(range(40, 52), range(12), range(6), (0, 40_000))
    )
    positions = [(41 + 0.25 * index, 1 + 0.3 * index) for index in range(30)]
    reduced = weather.reduce_to_route(positions, 5400)
    assert len(reduced.points) < len(weather.points) / 8
    assert reduced.sample(43.1, 3.52, 31_000, 5000) == approx(
        weather.sample(43.1, 3.52, 31_000, 5000), abs=0.02
    )
    uniform = build_uniform_weather(270, 40)
    assert uniform.reduce_to_route(positions, 5400) is uniform


def test_weather_survives_json_and_pickle():
    assert (
        Weather.from_dict(json.loads(json.dumps(GRID.to_dict()))) == GRID == pickle.loads(pickle.dumps(GRID))
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 3}, "upgrade sild"),
        ({"version": 2}, "malformed"),
        (GRID.to_dict() | {"north_winds": ""}, "malformed"),
        (GRID.to_dict() | {"profile_bounds": GRID.to_dict()["altitudes"]}, "lengths do not match"),
        (GRID.to_dict() | {"altitudes": b64encode(bytes(4 * len(GRID.points))).decode()}, "ascending order"),
        (GRID.to_dict() | {"east_winds": b64encode(b"\x7f\x7f" * len(GRID.points)).decode()}, "wind speed"),
        ({"version": 1, "profiles": []}, "no points"),
        ({"version": 1, "profiles": [[0, 0, 0, [[1, 2]]]]}, "malformed"),
        ({"version": 1, "profiles": [[0, 0, 0, [["a", 0, 0, 0]]]]}, "malformed"),
        ({"version": 1, "profiles": [[0, 0, 0, [[0, 400, 0, 0]]]]}, "400 kt"),
        ([], "malformed"),
    ],
)
def test_invalid_stored_weather_is_rejected(fields, message):
    with pytest.raises(InputError, match=message):
        Weather.from_dict(fields)
