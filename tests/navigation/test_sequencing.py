"""Every route is finished, and every waypoint approached in order, on embedded JSBSim."""

from pathlib import Path

import pytest

import sild
from sild.control.registry import ControllerRegistry
from sild.flight.condition import Condition
from tests.support.random_routes import RouteCase, find_failure, fly_case, generate_case
from tests.support.routes import ORIGIN, build_route

CASES = Path(__file__).parent / "cases"

# It turns onto the next leg 15 km early, whatever the angle, and ignores the bearing.
EARLY_TURN_LAW = """
from sild import HeadingLaw, clamp

class EarlyTurn(HeadingLaw):
    name = "early-turn"
    turn_leg = -1

    def step(self, state, goal, dt_s):
        route = goal.route
        if route is None:
            return goal.heading_deg
        if route.to_go_m < 15_000:
            self.turn_leg = route.leg
        turn_deg = route.turn_deg if self.turn_leg == route.leg else 0
        intercept_deg = 0 if turn_deg else clamp(0.01 * route.cross_track_m, -30, 30)
        return route.course_deg + turn_deg - intercept_deg
"""


def build_case(route, speed_kt=250, **wind):
    lat_deg, lon_deg = route.waypoints[0].position
    course_deg = route.spans[0].start_course_deg
    start = Condition(
        route.first_altitude_ft, 140_000, speed_kt, course_deg, lat_deg=lat_deg, lon_deg=lon_deg, **wind
    )
    return RouteCase(route, start)


@pytest.mark.parametrize("pilot", ["direct", "virtual"])
@pytest.mark.parametrize("name", ["out-and-back.csv", "back-and-forth.csv"])
def test_a_course_reversal_is_flown(name, pilot):
    case = build_case(sild.load_route(CASES / name))
    outcome = fly_case(case, pilot)
    assert find_failure(case, outcome) is None
    assert max(outcome.closest_distances_m) < 2500 + outcome.turn_radius_m / 2


@pytest.mark.parametrize("turn_deg", [-178, -140, 140, 170])
def test_a_hairpin_turn_is_flown_in_a_crosswind(turn_deg):
    case = build_case(build_route((90, 40), (90 + turn_deg, 40)), wind_from_deg=0, wind_kt=120)
    assert find_failure(case, fly_case(case)) is None


def test_a_leg_is_intercepted_in_a_crosswind_near_the_airspeed():
    case = build_case(build_route((90, 15), (30, 15), (90, 40)), wind_from_deg=0, wind_kt=290)
    assert find_failure(case, fly_case(case)) is None


@pytest.mark.parametrize(
    ("seed", "pilot", "heading_law"),
    [
        *((seed, pilot, "lookahead") for seed in range(5) for pilot in ("direct", "virtual")),
        (5, "direct", "bearing"),
        (8, "virtual", "tlbo-pid"),
    ],
)
def test_a_random_route_is_finished_in_order(seed, pilot, heading_law):
    case = generate_case(seed)
    assert find_failure(case, fly_case(case, pilot, heading_law)) is None


def test_a_law_that_turns_back_before_a_reversal_is_guided_to_the_waypoint(tmp_path):
    (tmp_path / "early_turn.py").write_text(EARLY_TURN_LAW)
    case = build_case(build_route((90, 40), (265, 60), start=ORIGIN))
    outcome = fly_case(case, heading_law="early-turn", registry=ControllerRegistry([tmp_path]))
    assert find_failure(case, outcome) is None
    assert outcome.recovery_count == 1 and outcome.closest_distances_m[0] < 2500


@pytest.mark.parametrize(
    ("name", "expected_waypoints"),
    [("late-constraint.csv", ["ARRIVE"]), ("descent-with-speeds.csv", ["ORBIS", "RILKO"])],
)
def test_fly_warns_of_each_altitude_that_the_virtual_pilot_misses(name, expected_waypoints):
    warnings = sild.fly(pilot="virtual", route=CASES / name, tick_hz=5).warnings
    missed = [warning["waypoint"] for warning in warnings if warning["event"] == "constraint_missed"]
    assert missed == expected_waypoints
