import gc
import itertools
import json
import random
import sys

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sild.control.schedule import Schedule, load_schedule
from sild.control.schedule_parser import parse_schedule_json
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition, FlightCondition
from sild.flight.state import State
from sild.flight.units import Speed
from sild.runtime.requests import SetTargets
from sild.studies.simulation.flight import Flight
from tests.support.schedules import build_entry, build_schedule_json

B738 = load_aircraft()


def evaluate_plane(altitude_ft, weight_lb, wind_kt, wind_angle_deg):
    return altitude_ft * 1e-6 + weight_lb * 2e-7 + wind_kt * 1e-4 + wind_angle_deg * 5e-5


def build_schedule(points):
    entries = [
        build_entry(**FlightCondition(*point)._asdict(), kp=evaluate_plane(*point)) for point in points
    ]
    return Schedule(build_schedule_json(*entries), "test")


GRID = list(itertools.product((30000, 34000, 39000), (100000, 160000), (0, 40, 80), (0, 90, 180)))
_rng = random.Random(1)
SCATTER = [
    tuple(_rng.uniform(*span) for span in ((30000, 39000), (1e5, 1.6e5), (0, 80), (0, 180)))
    for _ in range(400)
]


@given(st.floats(30000, 39000), st.floats(1e5, 1.6e5), st.floats(0, 80), st.floats(0, 180))
def test_a_grid_reproduces_a_plane(altitude_ft, weight_lb, wind_kt, angle_deg):
    point = FlightCondition(altitude_ft, weight_lb, wind_kt, angle_deg)
    assert build_schedule(GRID).look_up(point).kp == pytest.approx(evaluate_plane(*point))


@pytest.mark.parametrize(
    "points", [GRID, GRID[:40], SCATTER, SCATTER[:3]], ids=["grid", "ragged", "many", "few"]
)
def test_it_is_exact_at_entries_and_continuous_between(points):
    schedule = build_schedule(points)
    for point in points[:30]:
        assert schedule.look_up(FlightCondition(*point)).kp == pytest.approx(evaluate_plane(*point))
    path = [FlightCondition(29000 + 5.5 * n, 95000 + 35 * n, n / 25, n / 11.2) for n in range(2000)]
    gains = [schedule.look_up(point).kp for point in path]
    assert max(abs(b - a) for a, b in itertools.pairwise(gains)) < 0.01 * (max(gains) - min(gains))


def test_scattered_entries_follow_every_axis():
    light, heavy = (
        build_schedule(SCATTER).look_up(FlightCondition(34000, lb, 40, 90)).kp for lb in (110000, 150000)
    )
    assert heavy - light == pytest.approx(40000 * 2e-7, rel=0.35)


def test_outside_it_uses_the_boundary_value_with_one_event():
    schedule = build_schedule(GRID)
    assert schedule.look_up(FlightCondition(10000, 5e5, 200, 180)).kp == evaluate_plane(
        30000, 160000, 80, 180
    )
    flight = Flight(B738, Condition(30500, 130000, 270), schedule=schedule, tick_hz=10)
    flight.apply_request(SetTargets(altitude_ft=29000))
    flight.fly(200)
    assert [(event["event"], event["outside"]) for event in flight.metrics.warnings] == [
        ("schedule_edge", ["altitude_ft"])
    ]


@pytest.mark.parametrize(("wind_from_deg", "angle_deg"), [(10, 0), (190, 180), (280, 90), (100, 90)])
def test_the_wind_angle_is_relative(wind_from_deg, angle_deg):
    state = State(heading_deg=10, wind_from_deg=wind_from_deg, wind_kt=30)
    assert FlightCondition.from_state(state, B738.cruise).wind_angle_deg == angle_deg


def test_econ_follows_the_schedules_speed():
    entries = build_entry(altitude_ft=30000, speed_kt=280), build_entry(altitude_ft=34000, speed_kt=260)
    flight = Flight(
        B738, Condition(30000, 130000, 280), schedule=Schedule(build_schedule_json(*entries), "t")
    )
    flight.apply_request(SetTargets(speed=Speed("econ"), altitude_ft=31000))
    assert flight.fly(200).state.ias_kt == pytest.approx(275, abs=0.5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_schedule_json(build_entry())[:-9], "not complete JSON"),
        ("", "not complete JSON"),
        ("[" * 100000, "limit of 32 levels"),
        (build_schedule_json(), "entries"),
        (build_schedule_json(build_entry(), build_entry(kp=0.3)), "entries 1 and 2"),
        (build_schedule_json(build_entry(kp=-1)), "entry 1: kp = -1"),
        (build_schedule_json(build_entry(kp="0.1")), "kp"),
        (build_schedule_json(build_entry(gain=1)), "unknown key 'gain'"),
        (build_schedule_json(build_entry(), aircraft="a320"), "a320"),
        (build_schedule_json(build_entry(), format=3), "upgrade"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, expected):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(InputError, match=expected):
        load_schedule(tmp_path / "s.json", B738)


def test_a_file_saved_on_windows(tmp_path):
    text = json.dumps(json.loads(build_schedule_json(build_entry(kp=0.25))), indent=1)
    (tmp_path / "s.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_schedule(tmp_path / "s.json").outputs[0].kp == 0.25


_JSON = st.recursive(st.none() | st.floats() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=2))


@given(st.dictionaries(st.sampled_from(list(build_entry())), _JSON, max_size=2))
def test_any_entry_loads_finite_or_is_refused(changes):
    try:
        output = Schedule(build_schedule_json(build_entry(**changes)), "t").look_up(
            FlightCondition(1, 1, 0, 0)
        )
    except InputError as error:
        assert "schedule t" in str(error)
    else:
        assert all(0 <= value < 1e4 for value in output)


@given(st.integers(0, 400), st.integers(0, 2), st.sampled_from(["", *'{}[],:" 1e-', "null", "NaN"]))
def test_the_incremental_parser_agrees_with_a_whole_file_parser(index, removed_count, inserted):
    valid = build_schedule_json(build_entry(), build_entry(wind_kt=5), source={"entries": ["]}"]})
    text = valid[:index] + inserted + valid[index + removed_count :]
    try:
        expected = orjson.loads(text)
    except ValueError:
        with pytest.raises(InputError):
            Schedule(text, "test")
    else:
        entries = []
        fields = parse_schedule_json(text, entries.append)
        assert fields | ({"entries": entries} if entries else {}) == expected


def test_a_large_shuffled_grid_is_exact_and_holds_no_object_per_entry():
    """Collecting or freeing such objects holds the GIL, and so would delay a tick."""
    points = list(
        itertools.product(range(30000, 40000, 1000), range(100000, 160000, 3000), range(5), range(10))
    )
    random.Random(0).shuffle(points)
    build_schedule(GRID)
    gc.collect()
    block_count = sys.getallocatedblocks()
    schedule = build_schedule(points)
    gc.collect()
    assert sys.getallocatedblocks() - block_count < len(points) / 10
    assert all(
        schedule.look_up(FlightCondition(*point)).kp == evaluate_plane(*point) for point in points[::7]
    )


def test_invalid_byte_after_the_first_block_is_reported_at_its_offset(tmp_path):
    (path := tmp_path / "schedule.json").write_bytes(b" " * 1_500_000 + b"\xff")
    with pytest.raises(InputError, match=r"\(byte 1500000\)"):
        load_schedule(path)
