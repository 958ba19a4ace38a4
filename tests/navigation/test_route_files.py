import subprocess
import sys
from contextlib import suppress
from math import inf
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from sild.errors import InputError
from sild.flight.geodesy import compute_span
from sild.flight.units import Speed
from sild.navigation.route import MAX_WAYPOINTS, Route, Waypoint
from sild.navigation.route_files import load_route

CASES = Path(__file__).parent / "cases"
ORLY, BLAGNAC = (48.723, 2.379), (43.635, 1.368)
NORTH = "<ident>NORTH</ident><lat>47.2</lat><lon>2.05</lon>"
SOUTH = "<ident>SOUTH</ident><lat>45.3</lat><lon>1.68</lon>"
EXPECTED = [
    Waypoint(47.5, 8.5, None, "AAAA"),
    Waypoint(48, 9.25, 24000, "MID"),
    Waypoint(48.5, -10, None, "END"),
]
FILES = {
    "plain.csv": "name,lat,lon,altitude_ft\nAAAA,47.5,8.5,\nMID,48,9.25,24000\nEND,48.5,350,\n",
    "typed.txt": "My trip\r\n\r\nLatitude;Longitude;Altitude (ft);Name\r\n47,5;8,5;;AAAA\r\n\r\n"
    "48;9,25;24000;MID\r\n48;9,25;;AGAIN\r\n48,5;-10;;END",
    "chart.csv": "Ident,Lat,Long,Altitude\nAAAA,47°30'N,E008 30,\nMID,N48,9º15′00″E,FL240\nEND,48.5° n,10W,\n"
    "Total,144,7.75,24000\n",
    "v11.fms": "I\n1100 Version\nCYCLE 2401\nADEP AAAA\nDEPRWY RW14\nDES END\nNUMENR 3\n"
    "1 AAAA ADEP 1416.0 47.5 8.5\n3 MID\tDRCT 24000.0 48.0 9.25\n11 END UL607 0.0 48.5 -10.0\n",
    "V3.FMS": "A\r\n3 version\r\n1 \r\n2 \r\n1 AAAA 1416 47.5 8.5\r\n3 MID 24000 48 9.25\r\n"
    "11 END 0 48.5 -10\r\n0 ---- 0 0.000000 0.000000\r\n",
    "plan.fgfp": """<?xml version="1.0" encoding="UTF-8"?><PropertyList><version type="int">2</version><route>
        <wp><type>runway</type><ident>14</ident><icao>AAAA</icao></wp>
        <wp n="1"><type>navaid</type><ident>AAAA</ident><lon>8.5</lon><lat>47.5</lat></wp>
        <wp n="2"><type>basic</type><alt-restrict>at</alt-restrict><altitude-ft>24000</altitude-ft>
          <ident>MID</ident><lon type="double">9.25</lon><lat type="double">48</lat></wp>
        <wp n="3"><type>discontinuity</type></wp>
        <wp n="4"><ident>END</ident><altitude-ft>-9999.9</altitude-ft><lon>-10</lon><lat>48.5</lat></wp>
        </route></PropertyList>""",
}


def load_text(directory, name, text):
    (directory / name).write_bytes(text.encode())
    return load_route(directory / name)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_route_with_any_suffix(tmp_path, name):
    for file_name in (name, "plan", "plan.route", "plan.csv", "plan.fms", "plan.xml", "plan.pln"):
        route = load_text(tmp_path, file_name, FILES[name])
        assert route.waypoints == EXPECTED
    restored = Route.from_record(route.to_record())
    assert (restored.waypoints, restored.warnings) == (EXPECTED, route.warnings)


def build_flightgear_plan(*waypoints, header=""):
    elements = "".join(f"<wp>{waypoint}</wp>" for waypoint in waypoints)
    return f"<PropertyList><version>2</version>{header}<route>{elements}</route></PropertyList>"


@pytest.mark.parametrize(
    "text",
    [
        (CASES / "runways-without-position.fgfp").read_text(),
        build_flightgear_plan("<ident>LFPO</ident>", NORTH, SOUTH, "<type>navaid</type><ident>LFBO</ident>"),
        build_flightgear_plan(
            NORTH,
            SOUTH,
            header="<departure><airport>LFPO</airport></departure>"
            "<destination><airport>LFBO</airport></destination>",
        ),
        "I\n3 version\n1\n3\n1 LFPO 0 0 0\n11 A 0 47.2 2.05\n11 B 0 45.3 1.68\n1 LFBO 0 0 0\n",
        "name,lat,lon,alt\nLFPO,,,\nA,47.2,2.05,33000\nB,45.3,1.68,\nlfbo,,,\n",
    ],
    ids=["runways", "airports", "header", "fms", "csv"],
)
def test_airports_without_coordinates_are_resolved(tmp_path, text):
    route = load_text(tmp_path, "plan", text)
    assert len(route.waypoints) == 4
    assert route.waypoints[0].position == approx(ORLY, abs=0.02)
    assert route.waypoints[-1].position == approx(BLAGNAC, abs=0.02)
    assert route.length_m / 1852 == approx(308, abs=1)


def test_the_airport_database_is_not_loaded_in_the_calling_process():
    script = "import sys, sild; sild.load_route(sys.argv[1]); assert 'airportsdata' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, CASES / "runways-without-position.fgfp"], check=True)


def test_a_runway_with_coordinates_is_not_followed_by_its_airport(tmp_path):
    runway = "<type>runway</type><ident>24</ident><icao>LFPO</icao><lat>48.73</lat><lon>2.36</lon>"
    header = "<destination><airport>LFPO</airport></destination>"
    route = load_text(tmp_path, "plan", build_flightgear_plan(SOUTH, runway, NORTH, header=header))
    assert [point.name for point in route.waypoints] == ["SOUTH", "24", "NORTH"]


def test_an_overstated_numenr_is_accepted_when_the_plan_ends_at_its_destination():
    route = load_route(CASES / "numenr-too-high.fms")
    assert [point.name for point in route.waypoints] == ["LFPO", "ALPHA", "BRAVO", "LFBO"]
    assert route.warnings == []


def test_flight_levels_and_meters_are_altitudes():
    route = load_route(CASES / "flight-level-constraints.fgfp")
    assert [point.altitude_ft for point in route.waypoints] == approx([31_000, 10_100 / 0.3048])
    assert route.warnings == []


@pytest.mark.parametrize(
    ("tag", "value"), [("flight-level", 250), ("altitude-ft", 25000), ("altitude-m", 7620)]
)
def test_the_cruise_altitude_applies_when_no_waypoint_has_one(tmp_path, tag, value):
    text = build_flightgear_plan(NORTH, SOUTH, header=f"<cruise><{tag}>{value}</{tag}></cruise>")
    assert load_text(tmp_path, "plan", text).first_altitude_ft == approx(25_000)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FILES["plan.fgfp"], ["waypoint 4 (discontinuity)", "unknown airports: AAAA"]),
        (FILES["typed.txt"], ["AGAIN"]),
        (FILES["v11.fms"].replace("DEPRWY RW14", "SID VEBIT3W"), ["VEBIT3W"]),
        ((CASES / "descent-with-speeds.csv").read_text(), ["--weather table: wind, isa_dev"]),
        (build_flightgear_plan(NORTH, "<type>hdgToAlt</type><ident>(900)</ident>", SOUTH), ["(900)"]),
        (
            build_flightgear_plan(NORTH, f"<type>via</type><airway>UN860</airway><to>GUERE</to>{SOUTH}"),
            ["UN860 to GUERE"],
        ),
        (
            build_flightgear_plan(
                f"{NORTH}<speed-restrict>above</speed-restrict>", f"<type>hold</type>{SOUTH}"
            ),
            ["minimum speeds: NORTH", "waypoints: SOUTH"],
        ),
        (
            build_flightgear_plan(
                f"{NORTH}<altitude-ft>5000</altitude-ft>",
                f"{SOUTH}<altitude-ft>6000</altitude-ft>",
                header="<cruise><flight-level>250</flight-level></cruise>",
            ),
            ["25,000 ft"],
        ),
        (FILES["plain.csv"], []),
    ],
    ids=["skipped", "merged", "sid", "columns", "conditional", "via", "restrictions", "cruise", "none"],
)
def test_a_warning_names_everything_that_is_not_flown(tmp_path, text, expected):
    warnings = load_text(tmp_path, "plan", text).describe()["warnings"]
    for part, warning in zip(expected, warnings, strict=True):
        assert part in warning


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize(
    ("text", "format_name"),
    [
        ("[flightplan]\ntitle=Zürich, Bern\n", "FS9 .pln plan in INI"),
        ("[FSCFP]\nWP=1\n", "FSCommander"),
        ("[CoRte]\nArptDep=LSZH\n", "Aerosoft"),
        ("FPN/RI:F:LSZH:F:LSZB", "Garmin .gfp"),
        ("(FPL-ABC123-IS\n-B738/M", "ICAO"),
        ("<[file][][]\n>", "Aerofly"),
        ("QGC WPL 110\n", "MAVLink"),
        ("<DivelementsFlightPlanner/>", "SkyDemon"),
        ("<?xml version='1.0'?>\n<!-- Zürich -->\n<kml xmlns='urn:example'/>", "KML"),
        ("<!DOCTYPE html>\n<html></html>", "HTML"),
        ("%PDF-1.7\n", "PDF"),
        ("PK\x03\x04", "KMZ"),
        ('{"type": "LineString", "coordinates": []}', "GeoJSON"),
        ('[{"lat": 1}]', "JSON"),
    ],
)
def test_an_unsupported_format_is_rejected_by_name(tmp_path, text, format_name, encoding):
    (tmp_path / "plan.csv").write_text(text, encoding)
    with pytest.raises(InputError, match=f"{format_name}.*does not read; export it as"):
        load_route(tmp_path / "plan.csv")


def test_a_last_waypoint_named_sum_is_not_a_total_row(tmp_path):
    route = load_text(tmp_path, "a.csv", ",name,lat,lon,alt\n,ADN,57.3,-2.3,9000\n,SUM,59.9,-1.3,\n")
    assert route.waypoints[-1] == Waypoint(59.9, -1.3, None, "SUM")


@given(st.integers(0, 89), st.integers(0, 59), st.integers(0, 5999), st.sampled_from("NS-"))
def test_degrees_minutes_and_seconds_are_parsed(tmp_path_factory, degrees, minutes, hundredths, hemisphere):
    text = f"lat;lon;alt\n{hemisphere}{degrees}° {minutes:02}' {hundredths / 100}\";0;\n0;9;\n"
    seconds = (degrees * 3600 + minutes * 60 + hundredths / 100) * (1 if hemisphere == "N" else -1)
    assert load_text(tmp_path_factory.getbasetemp(), "a.csv", text).waypoints[0].lat_deg == approx(
        seconds / 3600
    )


def test_an_offset_from_a_navaid_is_applied(tmp_path):
    offset = "<type>offset-navaid</type><radial-deg>90</radial-deg><distance-nm>10</distance-nm>"
    route = load_text(tmp_path, "a.xml", FILES["plan.fgfp"].replace("<type>basic</type>", offset))
    assert compute_span((48, 9.25), route.waypoints[1].position)[:2] == approx((18_520, 90))


def test_shipped_mission_lengths_match_the_paper():
    """The paper's minimum distances, 112.6 and 418.1 km, end 2.5 km short and include the turns."""
    even, odd = load_route("paper-even"), load_route("paper-odd")
    assert (even.length_m - 2500, odd.length_m - 2500) == approx((112_614, 418_133), rel=0.004)
    assert even.first_altitude_ft == approx(16_404.2)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "lat,lon,altitude_ft\n1,2,9000\n1,2,9000", "at least two"),
        ("a.csv", "lat,lon,altitude_ft\n120,2,9000\n1,2,9000", "lat 120"),
        ("a.csv", "lat,lon,altitude_ft\n0,0,9000\n0,180,9000", "over 19,000 km from WP1"),
        *(
            ("a.csv", f"lat,lon,alt\n{lat},2,9000\n1,2,9000", f"line 2.*{lat}.* is not a number")
            for lat in ("8E", "-8S", "N8S", "N0030", "8 61N", "8.5 30N")
        ),
        ("a.csv", "lat,lon,height\n0,0,9000\n0,1,9000", "no column altitude_ft"),
        ("a.csv", "lat,lon,altitude_ft\n" + "1,2,9000\n" * (MAX_WAYPOINTS + 1), "limit of 1,000"),
        ("a.fms", FILES["v11.fms"].replace("1100", "1200"), "version 1200"),
        ("a.fms", FILES["v11.fms"].partition("11 END")[0], "NUMENR says 3"),
        ("a.fms", FILES["v11.fms"].replace("3 MID", "x MID"), "line 9: waypoint type 'x'"),
        ("a.fms", FILES["v11.fms"].replace("48.0 9.25", "0 0"), "MID: it has no coordinates"),
        ("a.csv", "name,lat,lon,alt\nA,1,2,9000\nNOWHERE,,,\nB,2,3,", "NOWHERE: it has no coordinates"),
        ("a.csv", "name,lat,lon,alt\nA,1,2,9000\nLFPO,48,,", "line 3: lon is empty"),
        (
            "a.xml",
            FILES["plan.fgfp"].replace("<lon>-10</lon><lat>48.5</lat>", ""),
            "END: it has no coordinates",
        ),
        ("a.fms", FILES["v11.fms"].replace("48.0", "nan"), "line 9"),
        ("a.fms", FILES["v11.fms"].replace(" -10.0", ""), "line 10"),
        ("a.xml", FILES["plan.fgfp"].replace("<lat>47.5</lat>", ""), "AAAA: sild has no navigation database"),
        ("a.xml", FILES["plan.fgfp"].replace(">2<", ">3<"), "version 3"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "DOCTYPE"),
        ("a.xml", "<a>" * 50_000 + "</a>" * 50_000, "<wp>"),
        ("a.xml", " " * (2 << 20), "limit of 1 MiB"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_invalid_route_is_rejected_with_its_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, name, text)


@settings(deadline=None)
@given(
    st.sampled_from(sorted(FILES)),
    st.integers(0, 600),
    st.integers(0, 9),
    st.text("09.-e \n<>,x", max_size=4),
)
def test_a_corrupted_file_gives_a_route_or_an_input_error(
    tmp_path_factory, name, offset, removed_count, inserted_text
):
    text = FILES[name]
    offset %= len(text)
    with suppress(InputError):
        route = load_text(
            tmp_path_factory.getbasetemp(),
            name,
            text[:offset] + inserted_text + text[offset + removed_count :],
        )
        assert 0 < route.length_m < 1e8


@pytest.mark.parametrize(
    ("restriction", "speed_fields", "expected_range_ft", "expected_speed"),
    [
        ("above", "<speed-restrict>below</speed-restrict><speed>250</speed>", (9000, inf), Speed("kt", 250)),
        (
            "below",
            "<speed-restrict>at</speed-restrict><speed-mach>0.7</speed-mach>",
            (-inf, 9000),
            Speed("mach", 0.7),
        ),
        ("computed", "<speed-restrict>computed</speed-restrict><speed>250</speed>", (-inf, inf), None),
    ],
)
def test_flightgear_restrictions_are_constraints(
    tmp_path, restriction, speed_fields, expected_range_ft, expected_speed
):
    fields = f"{NORTH}<alt-restrict>{restriction}</alt-restrict><altitude-ft>9000</altitude-ft>{speed_fields}"
    point = load_text(tmp_path, "plan", build_flightgear_plan(fields, SOUTH)).waypoints[0]
    assert (point.altitude_range_ft, point.speed) == (expected_range_ft, expected_speed)


def test_csv_constraints_are_read_and_recorded(tmp_path):
    rows = "lat,lon,altitude_ft,Min altitude (ft),max_altitude_m,Speed\n"
    rows += "45,1,FL350,,,M0.78\n45,2,,FL120,,0.7\n45,3,,5000,3048,250 kt\n"
    route = load_text(tmp_path, "plan", rows)
    assert [(point.altitude_range_ft, str(point.speed)) for point in route.waypoints] == [
        ((35_000, 35_000), "M0.78"),
        ((12_000, inf), "M0.7"),
        ((5000, approx(10_000)), "250"),
    ]
    assert Route.from_record(route.to_record()).waypoints == route.waypoints
    for old, new, message in (
        ("250 kt", "fast", "line 4: speed 'fast'"),
        ("5000,", "11000,", "must not decrease"),
    ):
        with pytest.raises(InputError, match=message):
            load_text(tmp_path, "plan", rows.replace(old, new))
