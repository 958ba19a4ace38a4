"""Flight cards at the corners of the envelope. tests/benchmarks/handling.py flies all of it."""

import pytest

from sild import scenario
from sild.control.law import HeadingLaw, SpeedLaw
from sild.control.registry import ControllerInfo
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.units import Speed
from sild.runtime.requests import Engage, Release, SetParameters, SetTargets, UseLaw
from tests.benchmarks import handling as cards

B738 = load_aircraft()
CRUISE = Condition(35000, 140000, 255)
CORNERS = pytest.mark.parametrize(
    "start",
    [
        {"altitude": 25000, "weight": 100000, "speed": 315},
        {"altitude": 25000, "weight": 170000, "speed": 240},
        {"altitude": 35000, "weight": 170000, "speed": 250},
        {"altitude": 41000, "weight": 110000, "speed": 215},
        {"aircraft": "f900", "altitude": 39000, "weight": 36000, "speed": 225},
    ],
)
FULL_THROTTLE = """
from sild import SpeedLaw

class FullThrottle(SpeedLaw):
    name = "full-throttle"

    def step(self, state, goal, dt_s):
        return 1.0
"""


@CORNERS
@pytest.mark.parametrize("card", cards.CARDS)
def test_a_card_at_a_corner(card, start):
    assert cards.fly_card(card, **start)["failures"] == []


def test_a_turn_at_two_samples_a_second():
    checks = scenario("turn", altitude=35000, weight=140000, speed=255, tick_hz=2, delay=0.5)["checks"]
    assert {"final heading", "altitude"} <= {check["name"] for check in checks if check["passed"]}


@pytest.mark.parametrize("card", ["climb", "descent"])
def test_an_altitude_change_holds_mach(card):
    assert scenario(card)["failures"] == []


@pytest.mark.parametrize("start", [{}, {"altitude": 35000, "weight": 120000, "speed": 265}])
def test_full_throttle_and_a_dive_cannot_pass_vmo_or_mmo(start, tmp_path):
    (tmp_path / "full_throttle.py").write_text(FULL_THROTTLE)
    assert scenario("overspeed", plugins=tmp_path, controllers="full-throttle", **start)["failures"] == []


class Idle(SpeedLaw):
    name = "idle"

    def step(self, state, goal, dt_s):
        return -5.0


def test_idle_throttle_and_a_climb_cannot_stall_it():
    flight = cards.start_flight(B738, Condition(33000, 165000, 240), tick_hz=25)
    flight.apply_request(UseLaw(ControllerInfo.from_class(Idle)))
    flight.apply_request(SetTargets(speed=Speed("kt", 100), altitude_ft=41000, heading_deg=270))
    states = cards.record_states(flight, 600)
    assert all(state.ias_kt > B738.limits.min_ias_kt(state.weight_lb) - 2 for state in states)


def test_a_law_that_commands_bank_is_held_to_the_limit():
    class Steep(HeadingLaw):
        name, commands_bank = "steep", True

        def step(self, state, goal, dt_s):
            return -80.0

    flight = cards.start_flight(B738, CRUISE)
    flight.apply_request(UseLaw(ControllerInfo.from_class(Steep)))
    assert -25 < min(state.roll_deg for state in cards.record_states(flight, 60)) < -22


def test_engaging_in_a_maneuver_moves_no_control():
    flight = cards.start_flight(B738, CRUISE)
    flight.apply_request(SetTargets(speed=Speed("kt", 265), heading_deg=180, altitude_ft=36000))
    before = flight.fly(4).state
    flight.apply_request(Release()).apply_request(SetTargets(speed=Speed("kt", 230))).apply_request(Engage())
    expected = before.throttle, before.elevator, before.aileron, before.rudder
    assert before.aileron > 0.1 and flight.fly(0.02).loop.last_commands[:4] == pytest.approx(
        expected, abs=1e-6
    )


def test_new_gains_move_no_throttle():
    flight = cards.start_flight(B738, CRUISE)
    flight.apply_request(SetTargets(speed=Speed("kt", 245)))
    before = flight.fly(6).loop.last_commands.throttle
    flight.apply_request(SetParameters(slot="speed", values={"kp": 0.6, "ki": 0.02, "kd": 1.0}))
    assert flight.fly(0.02).loop.last_commands.throttle == pytest.approx(before, abs=0.004)
