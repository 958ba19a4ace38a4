"""SimBrief, Little Navmap, .pln, Garmin and GPX files."""

import json
from contextlib import suppress
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from sild.errors import InputError
from sild.flight.units import Speed
from sild.navigation.route import Waypoint
from sild.navigation.route_files import load_route
from tests.navigation.plan_writers import (
    WRITERS,
    XML_WRITERS,
    format_elements,
    wrap_garmin,
    wrap_pln,
    write_garmin,
    write_gpx,
    write_little_navmap,
    write_older_simbrief_json,
    write_pln,
    write_simbrief_json,
    write_simbrief_xml,
)

PLAN = [
    Waypoint(47.5, 8.5, None, "AAAA"),
    Waypoint(48, 9.25, 24000, "MÜD"),
    Waypoint(48.5, -10, None, "BBBB"),
]
PREDICTING_WRITERS = (write_little_navmap, write_simbrief_xml, write_simbrief_json, write_older_simbrief_json)
IFR_HEADER = "<FPType>IFR</FPType><CruisingAlt>30000</CruisingAlt>"
CRUISE_HEADERS = {
    write_little_navmap: "<Header><CruisingAlt>30000</CruisingAlt></Header>",
    write_pln: "<CruisingAlt>30000.000</CruisingAlt>",
    write_garmin: "<flight-data><altitude-ft>30000</altitude-ft></flight-data>",
    write_simbrief_xml: "<general><initial_altitude>30000</initial_altitude></general>",
}


@pytest.fixture(scope="module")
def load_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "plan.csv"

    def load(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return load_route(path)

    return load


def build_waypoints(altitudes_ft):
    return [Waypoint(0, index, altitude_ft, f"P{index}") for index, altitude_ft in enumerate(altitudes_ft)]


def get_expected(write, waypoints):
    """Some formats hold only predictions, which are no constraints."""
    return (
        [point._replace(altitude_ft=None) for point in waypoints]
        if write in PREDICTING_WRITERS
        else waypoints
    )


def get_altitudes_ft(route):
    return [point.altitude_ft for point in route.waypoints]


@st.composite
def generate_waypoints(draw):
    """Altitudes are above every airport, so that no GPX example queries the database."""
    latitudes_deg = draw(st.lists(st.integers(-80, 79), min_size=2, max_size=6, unique=True))
    base_lon_deg, waypoints = draw(st.floats(-180, 180)), []
    for index, lat_deg in enumerate(latitudes_deg):
        is_airport = index in (0, len(latitudes_deg) - 1)
        altitude_ft = None if is_airport else draw(st.none() | st.integers(16_000, 45_000))
        lon_deg = (base_lon_deg + draw(st.floats(0, 20)) + 180) % 360 - 180
        name = draw(st.text("AZ09&<'\"é", max_size=4)) + str(index)
        waypoints.append(Waypoint(lat_deg + draw(st.floats(0, 0.9)), lon_deg, altitude_ft, name))
    return waypoints


@pytest.mark.parametrize("write", WRITERS)
@settings(deadline=None, max_examples=30)
@given(generate_waypoints())
def test_a_written_plan_is_read_back(load_text, write, waypoints):
    for actual, expected in zip(
        load_text(write(waypoints)).waypoints, get_expected(write, waypoints), strict=True
    ):
        assert actual[:-1] == approx(expected[:-1], abs=2e-6)


@pytest.mark.parametrize("write", WRITERS)
@settings(deadline=None, max_examples=50)
@given(
    st.integers(0, 700),
    st.integers(0, 9),
    st.sampled_from([*'09.-e <>,"[{\0', "", "nan", "1e999", "null", "[]", "{}", "<a/>"]),
)
def test_a_corrupted_plan_gives_a_route_or_an_input_error(load_text, write, offset, removed_count, inserted):
    text = write(PLAN)
    offset %= len(text)
    with suppress(InputError):
        assert 0 < load_text(text[:offset] + inserted + text[offset + removed_count :]).length_m < 1e8


@pytest.mark.parametrize("write", XML_WRITERS)
@pytest.mark.parametrize(
    ("declared_encoding", "encoding"),
    [
        ("UTF-8", "utf-8-sig"),
        ("UTF-16", "utf-16"),
        ("UTF-16", "utf-16-be"),
        ("UTF-16", "utf-8"),
        ("UTF-8", "utf-16"),
        ("ISO-8859-15", "iso-8859-15"),
        ("Windows-1252", "cp1252"),
    ],
)
def test_xml_is_read_in_each_encoding(load_text, write, declared_encoding, encoding):
    text = f'<?xml version="1.0" encoding="{declared_encoding}"?>\r\n<!-- <kml> -->\r\n{write(PLAN)}'
    assert load_text(text, encoding).waypoints == get_expected(write, PLAN)


@pytest.mark.parametrize("write", [write_pln, write_garmin, write_gpx])
def test_altitudes_on_the_ground_are_not_flown(load_text, write):
    """Denver's elevation is 5,434 ft, and Salt Lake City's is 4,231 ft."""
    waypoints = [
        Waypoint(39.8617, -104.6732, 5434, "KDEN"),
        Waypoint(40.3, -108.0, 30_000, "HIGH"),
        Waypoint(40.77, -111.97, 4500, "FINAL"),
        Waypoint(40.7884, -111.9778, 4231, "KSLC"),
    ]
    route = load_text(write(waypoints))
    assert get_altitudes_ft(route) == [None, approx(30_000), None, None]
    assert any("nearby airport" in warning and "FINAL" in warning for warning in route.warnings)
    assert (route.start_altitude_ft, route.end_altitude_ft) == approx((6934, 5731), abs=10)


def test_a_low_gpx_route_keeps_altitudes_that_clear_the_airport(load_text):
    waypoints = [Waypoint(39.8617, -104.6732, 7000, "KDEN"), Waypoint(30, -140, 1000, "SEA")]
    assert get_altitudes_ft(load_text(write_gpx(waypoints))) == approx([7000, 1000])


@pytest.mark.parametrize("write", [write_pln, write_garmin])
@pytest.mark.parametrize(
    ("altitudes_ft", "expected_cruise_ft"),
    [
        ([None, None, None], 30_000),
        ([None, None, None, None, 8000, None], 30_000),
        ([None, 9000, 6000, 4000, None], None),
        ([None, 31_000, None, None, None], None),
    ],
    ids=["no profile", "arrival only", "whole profile", "above cruise"],
)
def test_the_cruise_altitude_completes_a_partial_profile(load_text, write, altitudes_ft, expected_cruise_ft):
    route = load_text(write(build_waypoints(altitudes_ft), CRUISE_HEADERS[write]))
    assert (get_altitudes_ft(route), route.cruise_altitude_ft) == (altitudes_ft, expected_cruise_ft)


@pytest.mark.parametrize("write", [write_little_navmap, write_simbrief_xml, write_pln])
def test_predicted_altitudes_give_only_the_cruise_levels(load_text, write):
    waypoints = build_waypoints([None, 18_400, 30_000, 30_000, 32_000, 32_000, 21_700, 6000, 6000, None])
    route = load_text(write(waypoints, IFR_HEADER if write is write_pln else CRUISE_HEADERS[write]))
    assert route.list_altitudes_ft() == [30_000]
    assert {point.name: point.level_ft for point in route.waypoints if point.level_ft} == {"P3": 32_000}
    assert (route.start_altitude_ft, route.end_altitude_ft) == (1500, 1500)


@pytest.mark.parametrize(
    ("restrictions", "expected_range_ft", "expected_speed"),
    [
        ({"AltDescFP": "AT", "Alt1FP": 9000, "SpeedMaxFP": 210}, (9000, 9000), Speed("kt", 210)),
        ({"AltDescFP": "ALT_DESC_AT_OR_ABOVE", "Alt1FP": 9000, "SpeedMaxFP": -1}, (9000, inf), None),
        ({"AltDescFP": "AT_OR_BELOW", "Alt1FP": 9000}, (-inf, 9000), None),
        ({"AltDescFP": "ALT_DESC_IN_BETWEEN", "Alt1FP": 9000, "Alt2FP": 7000}, (7000, 9000), None),
    ],
)
def test_pln_restrictions_are_constraints(load_text, restrictions, expected_range_ft, expected_speed):
    route = load_text(write_pln(PLAN, IFR_HEADER).replace('"MÜD">', f'"MÜD">{format_elements(restrictions)}'))
    assert (route.waypoints[1].altitude_range_ft, route.waypoints[1].speed) == (
        expected_range_ft,
        expected_speed,
    )


def test_navaid_elevations_in_a_pln_are_not_flown(load_text):
    route = load_text(write_pln(build_waypoints([None, 1400, 900, None]), CRUISE_HEADERS[write_pln], "VOR"))
    assert get_altitudes_ft(route) == [None] * 4 and route.cruise_altitude_ft == 30_000
    assert route.warnings == ["ignored the altitudes of navaids, as elevations: P1, P2"]


@pytest.mark.parametrize(
    "position",
    [
        "S10° 30' 0.00\",W20° 15' 36.00\",+009000.00",
        "S10°29'60.00\",W020°15'36\",+9000",
        "S10* 30.00', W020* 15.60', +009000.00",
        "S10° 30' 0,00\",W20° 15' 36,00\",+009000,00",
        "S10Â° 30' 0\",W20Â° 15' 36\",9000",
        "S10 30 0,W20 15 36,9000",
    ],
)
def test_pln_positions_are_read_in_each_notation(load_text, position):
    element = f"<ATCWaypoint><WorldPosition>{position}</WorldPosition></ATCWaypoint>"
    assert load_text(write_pln(PLAN, element)).waypoints[0][:3] == approx((-10.5, -20.26, 9000))


def test_pln_header_airports_are_added(load_text):
    header = "<DepartureID>HOME</DepartureID><DepartureLLA>N45° 30',E2° 0',+0</DepartureLLA>"
    route = load_text(wrap_pln(f"{header}<DestinationID>LFBO</DestinationID>"))
    assert route.waypoints[0] == Waypoint(45.5, 2, None, "HOME")
    assert route.waypoints[1].position == approx((43.635, 1.368), abs=0.02)


def test_a_simbrief_destination_absent_from_the_navlog_is_added(load_text):
    plan = json.loads(write_simbrief_json(PLAN))
    plan["navlog"].pop()
    assert load_text(json.dumps(plan)).waypoints == get_expected(write_simbrief_json, PLAN)


def test_garmin_points_are_matched_by_type_and_country(load_text):
    keys = [("VOR", "K1"), ("NDB", "K1"), ("VOR", "ED")]
    entries = [
        {"identifier": "X", "type": point_type, "country-code": country, "lat": index, "lon": 0}
        for index, (point_type, country) in enumerate(keys)
    ]
    references = [
        {f"waypoint-{tag}": value for tag, value in entries[index].items()} for index in (2, 0, 2, 1)
    ]
    route = load_text(wrap_garmin(entries, references))
    assert [point.lat_deg for point in route.waypoints] == [2, 0, 2, 1]


def test_garmin_entries_with_one_key_are_read_only_in_the_route_order(load_text):
    entries = [{"identifier": "X", "lat": index, "lon": 0} for index in range(3)]
    references = [{"waypoint-identifier": "X"}] * 3
    assert [point.lat_deg for point in load_text(wrap_garmin(entries, references)).waypoints] == [0, 1, 2]
    with pytest.raises(InputError, match="one position for it, and has 3"):
        load_text(wrap_garmin(entries, references[:2]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            write_simbrief_xml(
                PLAN,
                "<general><costindex>0</costindex><sid_ident>ONE1A</sid_ident></general>"
                "<weights><oew>1</oew></weights><alternate><icao_code>CCCC</icao_code></alternate>",
            ),
            ["plan: alternates", "`sild plan`: weights, cost index", "lists: ONE1A"],
        ),
        (
            write_little_navmap(
                PLAN,
                "<Procedures><STAR><Name>TWO2B</Name></STAR></Procedures>"
                "<Alternates><Alternate><Ident>CCCC</Ident><Pos Lon='1' Lat='2'/></Alternate></Alternates>",
            ),
            ["database: STAR TWO2B", "alternate CCCC"],
        ),
        (
            write_pln(PLAN)
            .replace('"MÜD">', '"MÜD"><ArrivalFP>TWO2B</ArrivalFP>')
            .replace('"BBBB">', '"BBBB"><SpeedMaxFP>-1</SpeedMaxFP><ArrivalFP>TWO2B</ArrivalFP>'),
            ["lists: TWO2B"],
        ),
        (
            write_gpx(PLAN, "<rte><rtept lat='1' lon='2'/></rte><trk/><wpt lat='1' lon='2'/>"),
            ["first of 2 routes, tracks, waypoints outside the route"],
        ),
        (write_gpx(PLAN).replace("<ele>", "<overfly>true</overfly><ele>"), ["fly-by: MÜD"]),
        (write_garmin(PLAN), []),
    ],
    ids=["simbrief", "lnmpln", "pln", "gpx", "overfly", "none"],
)
def test_a_warning_names_everything_that_is_not_flown(load_text, text, expected):
    route = load_text(text)
    assert [(point.name, point.position) for point in route.waypoints] == [
        (point.name, point.position) for point in PLAN
    ]
    # The formats with predicted altitudes give the cruise altitude, and the others a constraint.
    assert route.list_altitudes_ft() == approx([24_000])
    for part, warning in zip(expected, route.warnings, strict=True):
        assert part in warning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<OFP><navlog/></OFP>", "SimBrief plan with no fixes"),
        ('{"navlog": null}', "SimBrief plan with no fixes"),
        ('{"navlog": [{}]}', "origin: pos_lat"),
        (write_simbrief_json(PLAN)[:-9], "not valid JSON"),
        (write_simbrief_xml(PLAN).replace("9.25", ""), "MÜD: pos_long"),
        ('{"navlog": ' + "[" * 40 + "]" * 40 + "}", "32 levels"),
        ('{"navlog": ' + "[" * 500_000, "not valid JSON"),
        ("<LittleNavmap/>", "no <Waypoint>"),
        (write_little_navmap(PLAN).replace("<Pos", "<Other"), "AAAA: it has no <Pos>"),
        ("<SimBase.Document/>", "no <FlightPlan.FlightPlan>"),
        # A fix is never looked up as an airport, even if its name is an airport's code.
        (write_pln(PLAN, "<ATCWaypoint id='LFPO'/>"), "LFPO: it has no position"),
        (write_pln(PLAN).replace("30'", "75'"), "AAAA: WorldPosition.*60 minutes"),
        (write_pln(PLAN).replace("N48°", "48°"), "MÜD: WorldPosition.*must be like"),
        ("<flight-plan><waypoint-table/></flight-plan>", "no <route-point>"),
        (write_garmin(PLAN).replace("MÜD", "OTHER", 1), "MÜD: <waypoint-table>.*has 0"),
        ("<gpx><trk><trkseg><trkpt lat='1' lon='2'/></trkseg></trk></gpx>", "convert its track"),
        (write_gpx(PLAN).replace('lat="48"', 'lat="148"'), "MÜD: lat 148"),
        ("<gpx>" + "<a>" * 100_000 + "</a>" * 100_000 + "</gpx>", "32 levels"),
        ("<other/>", "root is <other>"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_invalid_plan_is_rejected_with_its_cause(load_text, text, message):
    with pytest.raises(InputError, match=message):
        load_text(text)


@pytest.mark.parametrize("write", WRITERS)
def test_the_waypoint_limit_applies(load_text, write):
    with pytest.raises(InputError, match="limit is 1,000"):
        load_text(write(build_waypoints([None] * 1001)))


@pytest.mark.parametrize("write", XML_WRITERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_entities_are_never_expanded(load_text, write, encoding):
    with pytest.raises(InputError, match="DOCTYPE"):
        load_text('<!DOCTYPE a [<!ENTITY b "c">]>' + write(PLAN).replace("MÜD", "&b;"), encoding)
