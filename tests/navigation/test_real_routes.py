"""Files written by real planners, checked against what each states and against one another."""

import json
import re
from xml.etree import ElementTree

import pytest
from pytest import approx

import sild
from sild.errors import InputError
from sild.flight.geodesy import compute_span
from sild.navigation.airports import find_airport
from sild.navigation.route_files import load_route


@pytest.fixture
def directory(shared_data):
    return shared_data / "routes"


@pytest.mark.parametrize(
    ("name", "waypoint_count", "origin", "destination", "first_altitude_ft"),
    [
        ("KEYW-KMIA-ofp.json", 13, "KEYW", "KMIA", 25_000),
        ("LEBL-LQSA-ofp.xml", 18, "LEBL", "LQSA", 38_000),
        ("LEBL-LQSA-flightgear.xml", 18, "LEBL", "LQSA", 38_000),
        ("simbrief-msfs.pln", 11, "KEYW", "KMIA", 25_000),
        ("airway.lnmpln", 31, "EDDF", "LIRF", 27_000),
        ("KBLI.fpl", 5, "KCLM", "KBLI", None),
        ("EGOV.gpx", 13, "EGOV", "EGOV", None),
        ("EGCC-EDDF.fms", 17, "EGCC", "EDDF", 18_400),
        ("ENHD-local.fms", 9, "ENHD", "ENHD", 4500),
    ],
)
def test_a_real_plan_joins_its_airports_and_starts(
    directory, name, waypoint_count, origin, destination, first_altitude_ft
):
    route = load_route(directory / name)
    assert (len(route.waypoints), route.first_altitude_ft) == (waypoint_count, first_altitude_ft)
    for code, index, altitude_ft in (
        (origin, 0, route.start_altitude_ft),
        (destination, -1, route.end_altitude_ft),
    ):
        airport = find_airport(code)
        assert compute_span(route.waypoints[index].position, airport.position).length_m < 3000
        assert altitude_ft == approx(airport.elevation_ft + 1500, abs=30)
    assert sild.fly(route=route, duration=1).verdict["failures"] == []


@pytest.mark.parametrize("name", ["KEYW-KMIA-ofp.json", "LEBL-LQSA-ofp.xml"])
def test_simbrief_legs_have_the_stated_distances_and_level(directory, name):
    text, route = (directory / name).read_text(), load_route(directory / name)
    if name.endswith(".json"):
        fixes = json.loads(text)["navlog"]
    else:
        elements = ElementTree.fromstring(text).iterfind("navlog/fix")
        fixes = [{child.tag: child.text for child in element} for element in elements]
    assert [point[2:4] for point in route.waypoints[1:]] == [(None, fix["ident"]) for fix in fixes]
    assert route.cruise_altitude_ft == next(
        float(fix["altitude_feet"]) for fix in fixes if fix["ident"] == "TOC"
    )
    # SimBrief lengthens the first and last legs for the runways.
    assert [span.length_m / 1852 for span in route.spans[1:-1]] == approx(
        [float(fix["distance"]) for fix in fixes[1:-1]], abs=1
    )
    stated_nm = re.search(r"route_distance\D+(\d+)", text)[1]
    for subject in ("speeds", "weather", "weights", "cost index", f"{stated_nm} nm"):
        assert subject in " ".join(route.warnings)


@pytest.mark.parametrize(
    ("name", "simbrief_name"),
    [("simbrief-msfs.pln", "KEYW-KMIA-ofp.json"), ("LEBL-LQSA-flightgear.xml", "LEBL-LQSA-ofp.xml")],
)
def test_two_exports_of_one_plan_agree(directory, name, simbrief_name):
    route, simbrief_route = load_route(directory / name), load_route(directory / simbrief_name)
    expected_by_name = {point.name: point for point in simbrief_route.waypoints}
    for point in route.waypoints[1:-1]:
        assert tuple(point) == approx(tuple(expected_by_name[point.name]), abs=1e-5)
    assert route.length_m == approx(simbrief_route.length_m, rel=0.001)


def test_an_msfs_2024_plan_without_positions_is_rejected(directory):
    with pytest.raises(InputError, match=r"TOBIS: it has no position.*export"):
        load_route(directory / "msfs2024-no-positions.pln")
