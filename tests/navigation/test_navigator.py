"""The navigator's sequencing and events, on scripted states."""

import pickle
from copy import deepcopy

import pytest
from pytest import approx

from sild.flight.geodesy import offset_position
from sild.flight.state import State
from sild.navigation.navigator import Navigator
from sild.navigation.route import Route, Waypoint

ORIGIN = (0.0, 0.0)
TURN_RATE_DPS = 1.5  # a turn radius of 5.9 km at 300 kt


class EventCallback(list):
    def __call__(self, name, level, **fields):
        self.append({"event": name, "level": level, **fields})

    def select_events(self, name):
        return [event for event in self if event["event"] == name]


def to_position(north_km, east_km):
    return offset_position(offset_position(ORIGIN, 90, 1000 * east_km), 0, 1000 * north_km)


def build_navigator(warnings=()):
    """The route runs 50 km east to B, which is at 10,000 ft, and 50 km further to C."""
    waypoints = [
        Waypoint(*ORIGIN, 20_000, "A"),
        Waypoint(*to_position(0, 50), 10_000, "B"),
        Waypoint(*to_position(0, 100), None, "C"),
    ]
    events = EventCallback()
    return Navigator(Route("test", waypoints, warnings), "direct", 0, events), events


def guide_at(navigator, north_km, east_km, track_deg=90, altitude_ft=10_000):
    lat_deg, lon_deg = to_position(north_km, east_km)
    state = State(
        lat_deg=lat_deg,
        lon_deg=lon_deg,
        altitude_ft=altitude_ft,
        tas_kt=300,
        ground_speed_kt=300,
        heading_deg=track_deg,
        track_deg=track_deg,
    )
    return navigator.update_guidance(state, 1.0, TURN_RATE_DPS, 8.0)


@pytest.mark.parametrize(
    ("altitude_ft", "attributes", "expected_ft"),
    [
        (10_290, {}, []),
        (10_310, {}, [10_310]),
        (9_690, {}, [9_690]),
        (9_500, {"altimeter_offset_ft": 500}, []),
        (10_000, {"altimeter_offset_ft": 500}, [10_500]),
        (15_000, {"sets_altitude": False}, []),
        (15_000, {"monitors_altitude": False}, []),
    ],
)
def test_a_constraint_is_missed_beyond_300_ft(altitude_ft, attributes, expected_ft):
    navigator, events = build_navigator()
    vars(navigator).update(attributes)
    for east_km in (0, 49, 101, 102):
        guide_at(navigator, 0, east_km, altitude_ft=altitude_ft)
    assert navigator.finished and len(events.select_events("waypoint_passed")) == 2
    common_fields = {"event": "constraint_missed", "level": "warning", "waypoint": "B"}
    assert events.select_events("constraint_missed") == [
        common_fields | {"expected_altitude_ft": 10_000, "actual_altitude_ft": actual_ft}
        for actual_ft in expected_ft
    ]


def test_route_warnings_are_emitted_once_on_joining():
    navigator, events = build_navigator(["first", "second"])
    assert events == []
    guide_at(navigator, 0, 0)
    guide_at(navigator, 0, 1)
    warnings = events.select_events("route_warning")
    assert [(event["level"], event["detail"]) for event in warnings] == [
        ("warning", "first"),
        ("warning", "second"),
    ]


def test_a_distant_waypoint_is_not_passed_abeam():
    navigator, events = build_navigator()
    guide_at(navigator, 0, 0)
    steering = guide_at(navigator, 30, 50.001)
    assert (steering.leg, steering.cross_track_m) == (1, 0)
    assert (steering.course_deg, steering.to_go_m) == approx((180, 30_000), rel=1e-3)
    assert navigator.get_status()["cross_track_m"] == approx(-30_000, rel=1e-3)
    assert [event["event"] for event in events] == ["route_joined", "waypoint_recovery"]
    assert guide_at(navigator, 2, 50, track_deg=180).leg == 2


def test_a_recovery_flies_straight_while_the_waypoint_is_inside_the_turn_circle():
    navigator, _ = build_navigator()
    guide_at(navigator, 0, 0)
    assert guide_at(navigator, 8, 50.001).bearing_deg == 90
    assert guide_at(navigator, 8, 66).bearing_deg == approx(243.4, abs=0.1)


def test_a_waypoint_is_missed_with_a_warning_after_three_recoveries():
    navigator, events = build_navigator()
    guide_at(navigator, 0, 0)
    for _ in range(4):
        guide_at(navigator, 30, 49)
        guide_at(navigator, 30, 51)
    assert [(event["event"], event["level"]) for event in events[1:]] == [
        *[("waypoint_recovery", "info")] * 3,
        ("waypoint_missed", "warning"),
    ]
    assert navigator.get_status()["waypoint"] == "C"


def test_joining_beyond_a_corner_does_not_return_to_it():
    waypoints = [Waypoint(*ORIGIN), Waypoint(*to_position(0, 100)), Waypoint(*to_position(100, 80))]
    navigator = Navigator(Route("test", waypoints), "direct", 0, EventCallback())
    assert guide_at(navigator, 0, 120).leg == 2


def test_an_aircraft_far_inside_a_corner_still_intercepts_its_leg():
    waypoints = [Waypoint(*ORIGIN), Waypoint(*to_position(0, 200)), Waypoint(*to_position(200, 100))]
    navigator = Navigator(Route("test", waypoints), "direct", 0, EventCallback())
    steering = guide_at(navigator, 40, 150)
    assert (steering.leg, steering.cross_track_m) == (1, approx(-40_000, rel=1e-3))


def test_a_copied_or_unpickled_navigator_continues_independently():
    navigator, _ = build_navigator()
    guide_at(navigator, 0, 0)
    guide_at(navigator, 8, 51)
    copies = [deepcopy(navigator), pickle.loads(pickle.dumps(navigator))]
    positions = [(8, 52), (8, 70), (0, 51), (0, 70)]
    expected = [guide_at(navigator, *position) for position in positions]
    for copy in copies:
        assert [guide_at(copy, *position) for position in positions] == expected
