"""Schedules that set the parameters of any controller."""

import pytest

from sild.control.registry import ControllerRegistry
from sild.control.schedule import Schedule, load_schedule
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition, FlightCondition
from sild.record.reader import Run
from sild.record.replay import replay_run
from sild.runtime.requests import SetParameters, SetTargets, UseSchedule, build_use_request
from sild.runtime.snapshot import build_snapshot
from sild.studies.schedule_conversion import export_schedule, import_schedule
from sild.studies.schedules import check_schedule, list_entries
from sild.studies.simulation.flight import Flight
from tests.support.plugins import write_plugin
from tests.support.schedules import build_entry, build_schedule_json

B738 = load_aircraft()
PLUGIN = """
from sild import Controller, parameter

class Damper(Controller):
    name = "damper"
    outputs = ("rudder",)
    gains = parameter([0.01, 0.02], 0.0, 1.0)
    order = parameter(2, 1, 9)
    design = parameter(1.0, 0.0, 100.0)

    def reset(self, state, signals):
        self.designed = self.compute_design()

    def compute_design(self):
        return self.design

    def step(self, state, signals, dt_s):
        total = sum(self.gains[0] for _ in range(self.order))
        signals.rudder = -(total + self.gains[1] * self.designed) * state.yaw_rate_dps
"""


def build_named_entry(altitude_ft=30_000, **columns):
    return FlightCondition(altitude_ft, 130_000, 0, 0)._asdict() | columns


def build_schedule(*entries):
    return Schedule(build_schedule_json(*entries, format=2), "test")


def build_ramp(column, low, high):
    return build_schedule(
        build_named_entry(30_000, **{column: low}), build_named_entry(31_000, **{column: high})
    )


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugins")
    write_plugin(directory, "damper.py", PLUGIN)
    return ControllerRegistry([directory])


def start_flight(registry, schedule, controllers=("damper",), altitude_ft=30_250, **options):
    start = Condition(altitude_ft, 130_000, 260, turbulence="light")
    return Flight(
        B738, start, registry=registry, schedule=schedule, controllers=controllers, tick_hz=10, **options
    )


def get_host(flight, slot="damper"):
    return flight.autopilot.cascade.selection.get_host(slot)


def list_warnings(flight):
    return [event["event"] for event in flight.metrics.warnings]


def test_each_controller_is_interpolated_over_its_own_entries(registry):
    schedule = build_schedule(
        build_entry(kp=0.07),
        build_named_entry(30_000, **{"damper.gains": [0.0, 0.4], "damper.order": 1}),
        build_named_entry(31_000, **{"damper.gains": [0.2, 0.0], "damper.order": 6}),
        build_named_entry(20_000, **{"pitch-hold.elevator_per_deg": 0.05, "lookahead.lookahead_s": 20}),
    )
    flight = start_flight(registry, schedule).fly(0.5)
    assert get_host(flight).values["gains"] == pytest.approx((0.05, 0.3), abs=1e-3)
    assert get_host(flight).instance.order == 2  # 2.25 would fail in range()
    assert get_host(flight, "pitch-hold").instance.elevator_per_deg == 0.05
    assert get_host(flight, "heading").values["lookahead_s"] == 20
    assert get_host(flight, "speed").values["kp"] == 0.07
    assert not list_warnings(flight)


def test_laws_that_share_a_name_get_their_own_values(registry):
    schedule = build_schedule(build_named_entry(**{"pid.kp": 0.07, "heading:pid.kp": 0.3}))
    flight = start_flight(registry, schedule, ["heading:pid"])
    assert [get_host(flight, axis).values["kp"] for axis in ("speed", "heading")] == [0.07, 0.3]


def test_manual_element_wins_until_the_next_schedule_and_rollback_restores_defaults(registry):
    schedule = build_schedule(build_named_entry(**{"damper.gains": [0.05, 0.06]}))
    flight = start_flight(registry, schedule, ["damper:gains[1]=0.03"])
    flight.apply_request(SetParameters("damper", {"order": 3})).fly(2)
    assert get_host(flight).values["gains"] == (0.05, 0.03)
    assert get_host(flight, "speed").values["kp"] == B738.loops.speed_kp
    status = build_snapshot(flight.loop)["schedule"]
    assert (status["overridden"], status["controllers"]) == (["damper.gains[1]"], {"damper": "applied"})
    flight.apply_request(UseSchedule(schedule))
    assert get_host(flight).values["gains"] == (0.05, 0.06)
    flight.apply_request(UseSchedule(None))
    assert get_host(flight).values == {"gains": (0.01, 0.02), "order": 3, "design": 1.0}


def test_only_a_parameter_that_reset_reads_restarts_the_controller_and_the_run_replays(registry, tmp_path):
    with start_flight(registry, build_ramp("damper.gains[0]", 0.01, 0.05), out=tmp_path / "run") as flight:
        instance = get_host(flight.fly(1)).instance
        flight.apply_request(SetTargets(altitude_ft=30_900)).fly(15)
        assert get_host(flight).instance is instance and instance.gains[0] > 0.022

        flight.apply_request(UseSchedule(build_ramp("damper.design", 1.0, 3.0)))
        designs = set()
        flight.fly(40, lambda *_: designs.add(get_host(flight).instance.designed))
        assert 3 <= len(designs) <= 7
        assert max(designs) == pytest.approx(get_host(flight).values["design"], rel=0.1)
        assert get_host(flight.apply_request(UseSchedule(None)).fly(1)).instance.designed == 1.0
    replayed = replay_run(Run(tmp_path / "run"))
    assert replayed.ticks_compared > 500 and not replayed.ticks_differing


def test_parameters_wait_for_a_controller_that_is_not_in_use(registry):
    flight = start_flight(registry, build_ramp("damper.design", 2, 2), controllers=()).fly(3)
    assert list_warnings(flight) == ["schedule_controller_unused"]
    assert build_snapshot(flight.loop)["schedule"]["controllers"] == {"damper": "unused"}
    flight.apply_request(build_use_request(registry.find_controller("damper"))).fly(0.1)
    assert get_host(flight).instance.designed == 2


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("damper.gain", 1, "has no gain;"),
        ("damper.gains", 1, "has no gains;"),
        ("damper.design", 101, "from 0 to 100"),
    ],
)
def test_parameters_that_do_not_fit_change_nothing(registry, column, value, message):
    schedule = build_ramp(column, 1, value)
    flight = start_flight(registry, None)
    with pytest.raises(InputError, match=message):
        flight.apply_request(UseSchedule(schedule))
    assert flight.autopilot.scheduler.schedule is None

    flight = start_flight(registry, schedule, controllers=())
    flight.apply_request(build_use_request(registry.find_controller("damper"))).fly(3)
    assert list_warnings(flight).count("schedule_mismatch") == 1
    assert get_host(flight).values == get_host(flight).default_values
    with pytest.raises(InputError, match=message):
        start_flight(registry, schedule)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"a.x": "high"}], "a.x = 'high' must be a finite number"),
        ([{"a.x": float("nan")}], "must be a finite number"),
        ([{"a.x": []}], "must be a finite number"),
        ([{"a.": 1}], "CONTROLLER.PARAMETER"),
        ([{"a.x": 1, "kp": 0.1}], "ki"),
        ([{"a.x": 1}, {"a.x": 2}], "entries 1 and 2 share a condition"),
        ([{"a.x": [1, 2]}, {"a.x": [1], "altitude_ft": 9000}], r"a.x\[1\] is in one of entries 1 and 2"),
        ([{f"c{index}.x": 1 for index in range(40)}], "limit of 32 controllers"),
    ],
)
def test_invalid_named_entry_is_refused(entries, message):
    with pytest.raises(InputError, match=message):
        build_schedule(*(build_named_entry(**columns) for columns in entries))


def test_format_1_cannot_have_named_parameters():
    with pytest.raises(InputError, match='"format": 2'):
        Schedule(build_schedule_json(build_entry(**{"a.x": 1})), "test")


@pytest.mark.parametrize("gain_entries", [[], [build_entry(altitude_ft=30_000, weight_lb=130_000)]])
def test_export_and_import_keep_every_column(registry, tmp_path, gain_entries):
    similar = {"a.K[1][11]": 1.125, "a.K[11][1]": -2.0, "a.k[1][11]": 3000.0, "a.speed": 4.0}
    schedule = build_schedule(
        *gain_entries, build_named_entry(**similar), build_named_entry(**{"damper.design": 101})
    )
    (tmp_path / "in.json").write_text(schedule.text)
    export_schedule(tmp_path / "in.json", tmp_path / "table.csv")
    assert not import_schedule(tmp_path / "table.csv", tmp_path / "out.json")["ignored_columns"]
    assert list_entries(load_schedule(tmp_path / "out.json")) == list_entries(schedule)
    assert len(check_schedule(tmp_path / "out.json")["warnings"]) == 2
    with pytest.raises(InputError, match="does not fit controller 'damper'"):
        check_schedule(tmp_path / "out.json", plugins=registry.directories)
