import json
from datetime import time
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from pytest import approx

from sild import InputError, load_weather, read_briefing
from sild.daemon.config import Config
from sild.daemon.links import build_embedded_start
from sild.flight.aircraft import load_aircraft
from sild.flight.geodesy import solve_wind_triangle
from sild.flight.weather import compute_wind_direction_and_speed
from sild.runtime.requests import FollowRoute

HEADER = "altitude_ft,wind_from_deg,wind_kt"
# Each is 50 kt from the west and ISA+10, at 10,000 ft.
SPELLINGS = [
    f"{HEADER},temperature_c\n10000,270,50,5.19",
    "FL;Wind Dir;Wind Speed (km/h);OAT (°C);Humidity\n100;270;92,6;5,19;40",
    "Altitude (m)\tDirection\tSpeed (m/s)\tTemperature (K)\n3048\t270°\t25.722\t278.34",
    "alt,wind_direction,wind_speed_kt,Temp (°F)\nFL100,270,50,41.34",
    "pressure_level,u,v,t\n696.817,25.722,0,278.34",
    "altitude_ft,u (kt),v (kt),ISA dev\n10000,50,0,10",
    "height_m,wind_east_kt,wind_north_kt,isa_deviation_c\n3048,50,0,10",
    f"{HEADER},temperature_c\n5000,270,40,15.094\n10000,270,50,\n15000,270,60,-4.718",
]


@pytest.fixture
def load_text(tmp_path):
    def write_and_load(text, **options):
        (tmp_path / "weather.csv").write_text(text)
        return load_weather(tmp_path / "weather.csv", **options)

    return write_and_load


@pytest.mark.parametrize("text", SPELLINGS)
def test_usual_spellings_and_units_give_the_same_weather(load_text, text):
    assert load_text(text).sample(0, 0, 10_000, 0) == approx((0, 50, 10), abs=0.02)


def test_parquet_and_excel_give_the_same_weather(load_text, tmp_path):
    expected = load_text(SPELLINGS[0])
    frame = pl.read_csv(tmp_path / "weather.csv")
    frame.write_parquet(tmp_path / "weather.parquet")
    frame.write_excel(tmp_path / "weather.xlsx")
    assert load_weather(tmp_path / "weather.parquet") == load_weather(tmp_path / "weather.xlsx") == expected


@pytest.mark.parametrize(
    ("heading", "first", "second", "expected_kt"),
    [
        ("time_s", "0", "3600", 30),
        ("time_s", "900", "4500", 15),
        ("Time (h)", "0", "1", 30),
        ("time", "06:00:00", "07:00:00", 30),
        ("valid_time", "2021-05-01 23:30", "2021-05-02 00:30", 30),
        ("ts", "1619827200", "1619830800", 30),
        ("timestamp", "1619827200000", "1619830800000", 30),
        ("time", "23:30:00", "00:30:00", 30),
        ("time", "2021-05-01", "2021-05-01 01:00", 30),
        ("time", "44317.875", "44318", 10),
    ],
)
def test_times_count_from_the_start_of_the_flight(load_text, heading, first, second, expected_kt):
    weather = load_text(f"{HEADER},{heading}\n30000,,0,{first}\n30000,270,60,{second}")
    assert weather.sample(0, 0, 30_000, 1800).wind_east_kt == approx(expected_kt)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_typed_times_of_day_count_from_the_first(tmp_path, suffix):
    columns = {"altitude_ft": 30_000, "wind_from_deg": 270, "wind_kt": [0, 60], "time": [time(6), time(7)]}
    frame, path = pl.DataFrame(columns), tmp_path / f"weather.{suffix}"
    (frame.write_excel if suffix == "xlsx" else frame.write_parquet)(path)
    assert load_weather(path).sample(0, 0, 30_000, 1800).wind_east_kt == approx(30)


def test_the_daemon_reads_the_same_weather_and_errors_in_a_child_process(load_text, tmp_path):
    expected = load_text(SPELLINGS[-1], isa_deviation_c=5)
    arguments = (
        Config(weather=tmp_path / "weather.csv", isa_deviation=5),
        load_aircraft(),
        None,
        FollowRoute(None),
    )
    assert build_embedded_start(*arguments).weather == expected
    (tmp_path / "weather.csv").write_text(f"{HEADER}\n10000,270,500")
    with pytest.raises(InputError, match=r"^weather .*line 2: wind speed 500 kt"):
        build_embedded_start(*arguments)


def test_an_isa_deviation_replaces_the_temperatures_and_keeps_the_wind(load_text):
    assert load_text(SPELLINGS[0], isa_deviation_c=-5).sample(0, 0, 0, 0) == (0, 50, -5)
    assert load_weather(None, 15).sample(0, 0, 0, 0) == (0, 0, 15)
    assert load_weather(None) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wind_from_deg,wind_kt\n270,50", "no altitude_ft column"),
        ("altitude_ft,name\n10000,a", "no wind or temperature"),
        ("altitude_ft,wind_kt\n10000,50", "line 2: wind_from_deg has no value"),
        ("altitude_ft,wind_from_deg\n10000,50", "line 2: wind_kt has no value"),
        (f"{HEADER}\n10000,270,50\n20000,270,500", "line 3: wind speed 500 kt"),
        (f"{HEADER}\n10000,470,50", "470/50"),
        (f"{HEADER}\n10000,270,50\n10000,270,60", "two rows give different weather for 10,000 ft"),
        (f"{HEADER},temperature_c\n35000,270,50,54", "line 2: ISA deviation 108"),
        (f"{HEADER},lat,lon\n10000,270,50,120,45", "not a latitude"),
        (f"{HEADER},temperature aloft\n10000,270,50,5", "temperature aloft"),
        (f"{HEADER},time\n10000,270,50,0600\n10000,270,60,1200", "too close together to be seconds"),
        (f"{HEADER},time\n10000,270,50,2021-05-01 6:00\n10000,270,60,12:00:00", "line 3.*has no date"),
        ("altitude,wind_from_deg,wind_kt\n240,270,50\n340,270,60", "flight levels or feet"),
        ("pressure_level,u,v\n-250,1,2", "line 2: pressure -250 hPa"),
        ("GRIB\0\0\0", "is a GRIB file"),
        (
            f"{HEADER},lat,lon\n" + "".join(f"0,270,5,{row / 20},{row / 10}\n" for row in range(1001)),
            "limit of 1,000 scattered",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_table_is_rejected_with_its_cause(load_text, text, message):
    with pytest.raises(InputError, match=message):
        load_text(text)


def test_era5_gives_its_own_values(shared_data):
    path = shared_data / "weather" / "era5-europe-2021-05-01.csv"
    weather = load_weather(path)
    for lon_deg, lat_deg, height_m, time_s, east_mps, north_mps in np.loadtxt(
        path, delimiter=",", skiprows=1
    ):
        expected = north_mps * 3600 / 1852, east_mps * 3600 / 1852, 0
        assert weather.sample(lat_deg, lon_deg, height_m / 0.3048, time_s) == approx(expected, abs=0.01)


def read_fixes(path):
    if path.suffix == ".json":
        return json.loads(path.read_text())["navlog"]
    return [
        {field.tag: field.text for field in fix} for fix in ElementTree.parse(path).iterfind("navlog/fix")
    ]


@pytest.mark.parametrize("name", ["LEBL-LQSA-ofp.xml", "KEYW-KMIA-ofp.json"])
def test_simbrief_weather_reproduces_the_temperatures_and_ground_speeds_of_its_cruise(shared_data, name):
    path = shared_data / "routes" / name
    weather = load_weather(path)
    fixes = [fix for fix in read_fixes(path) if fix["stage"] == "CRZ"]
    assert len(fixes) > 2
    for fix in fixes:
        lat_deg, lon_deg, altitude_ft, track_deg, tas_kt = (
            float(fix[key]) for key in ("pos_lat", "pos_long", "altitude_feet", "track_true", "true_airspeed")
        )
        *wind_kt, deviation_c = weather.sample(lat_deg, lon_deg, altitude_ft, 0)
        _, ground_kt = solve_wind_triangle(track_deg, tas_kt, *compute_wind_direction_and_speed(*wind_kt))
        assert ground_kt == approx(float(fix["groundspeed"]), abs=3)
        assert ground_kt - tas_kt == approx(float(fix["wind_component"]), abs=3)
        assert deviation_c == approx(float(fix["oat_isa_dev"]), abs=1.5)


def test_a_briefing_has_the_plans_weights_cost_index_and_levels(shared_data):
    briefing = read_briefing(shared_data / "routes" / "LEBL-LQSA-ofp.xml")
    assert briefing[1:8] == ("MD11", 421_601, 395_141, 377_967, 90_680, 43_634, 46)
    assert briefing.levels == (("LEBL", 38_000), ("OBLAD", 39_000), ("PELOS", 38_000), ("XOLTA", 39_000))
    assert read_briefing(shared_data / "routes" / "KEYW-KMIA-ofp.json").payload_lb == approx(835 / 0.45359237)
    assert read_briefing(shared_data / "routes" / "EGCC-EDDF.fms") is None


def test_an_older_json_plan_with_nested_levels_is_read(load_text):
    levels = [{"altitude": str(ft), "wind_dir": "270", "wind_spd": "50", "oat": "-56"} for ft in (34e3, 39e3)]
    fix = {"ident": "A", "pos_lat": "1", "pos_long": "2", "wind_data": {"level": levels}}
    weather = load_text(json.dumps({"general": {"costindex": "LRC"}, "navlog": {"fix": fix}}))
    assert weather.sample(1, 2, 37_000, 0) == approx((0, 50, 0.5), abs=0.01)
    del fix["wind_data"]
    with pytest.raises(InputError, match="no winds"):
        load_text(json.dumps({"navlog": [fix]}))
