import json
from math import e, isnan, log

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from sild.errors import InputError
from sild.flight.geodesy import Leg
from sild.report.build import build_report
from sild.report.comparison import build_comparison_report
from sild.studies.laws.aggregation import compute_robustness, normalize_measure
from sild.studies.laws.compare import compare
from sild.studies.laws.tlbo import minimize_tlbo, tune_law
from sild.studies.laws.trial import Setting
from sild.studies.simulation.fly import fly
from tests.support.commands import run_sild, run_sild_json
from tests.support.plugins import PITCH_PD, write_plugin, write_speed_law
from tests.support.routes import build_route, write_route
from tests.support.tuning import IN_PROCESS, write_unstable_aircraft

TWO_LEG_ROUTE = build_route((20, 15), (60, 15))
VECTOR_LAW = """
from sild import SpeedLaw, parameter

class Vector(SpeedLaw):
    name = "vector"
    gains = parameter([0.1, 0.2], 0.0, 0.5)

    def reset(self, state, goal, output):
        self.trim = output

    def step(self, state, goal, dt_s):
        return self.trim + (self.gains[0] + 0.1 * self.gains[1]) * (goal.speed_kt - state.ias_kt)
"""


def test_paper_measures_match_closed_forms():
    assert compute_robustness([5, 5, 5]) == 1
    assert compute_robustness([1, 3]) == approx((1 / (2 - e**-1) + 1 / (2 - e ** (-1 / 3))) / 2)
    assert normalize_measure(4, [2, 3, 7]) == approx(log(4 * 3 / 5))
    assert isnan(normalize_measure(4, [4, 4]))


@pytest.mark.parametrize(
    ("mission", "wind", "max_error_m"), [("paper-even", "0/0", 130), ("paper-odd", "60/40", 220)]
)
def test_lookahead_has_under_a_quarter_of_paper_law_error(mission, wind, max_error_m):
    laws = compare(
        "atc-nn-pid,lookahead", Setting.of(route=mission, wind=wind, tick_hz=5), runs=1, workers=IN_PROCESS
    ).laws
    assert laws["lookahead"]["aem_m"] < min(max_error_m, laws["atc-nn-pid"]["aem_m"] / 4)


def test_laws_share_random_seeds_and_intervals_are_paired():
    setting = Setting.of(route=TWO_LEG_ROUTE, wind="300/30", turbulence="light", tick_hz=5)
    laws = compare("bearing,pid:kp=0:ki=0:kd=0,lookahead", setting, runs=3, workers=IN_PROCESS).laws
    first, same, other = (law["by_run"]["aem_m"] for law in laws.values())
    assert first == same and len(set(first)) == 3
    paired = laws["lookahead"]["paired"]["aem_m"]
    assert (paired["low"], paired["high"]) == approx(
        tuple(stats.ttest_rel(other, first).confidence_interval())
    )


def test_error_equals_distance_from_route():
    setting = Setting.of(route=TWO_LEG_ROUTE, wind="300/30", pilot="direct", tick_hz=10)
    (law,) = compare("bearing", setting, runs=1, workers=IN_PROCESS).laws.values()

    def compute_distance_m(leg: Leg, position):
        along_m, cross_m, *_ = leg.project_position(*position)
        return np.hypot(cross_m, along_m - np.clip(along_m, 0, leg.span.length_m))

    legs, positions = (
        TWO_LEG_ROUTE.build_legs(),
        zip(law["track"]["lat_deg"], law["track"]["lon_deg"], strict=True),
    )
    distances_m = [min(compute_distance_m(leg, position) for leg in legs) for position in positions]
    assert (law["aem_m"], law["aestd_m"]) == approx((np.mean(distances_m), np.std(distances_m)), rel=0.01)


def test_failed_and_unfinished_runs_are_counted_but_not_averaged(tmp_path):
    write_speed_law(tmp_path, "raises", "return 1 / 0", 5, "Heading")
    write_speed_law(tmp_path, "leaves", "return 200", axis="Heading")
    setting = Setting.of(route=build_route((20, 30)), plugins=[tmp_path], tick_hz=5)
    laws = compare("bearing,raises,leaves", setting, runs=1, workers=IN_PROCESS).laws
    assert [law["failures"] for law in laws.values()] == [0, 1, 1]
    assert isnan(laws["raises"]["aem_m"]) and "ZeroDivisionError" in str(laws["raises"]["failure_reasons"])


def test_failed_law_exits_with_1_and_has_the_verdict_of_fly(tmp_path):
    write_speed_law(tmp_path, "raises", "return state.no_such_field")
    out = tmp_path / "out.json"
    options = "--plugins", tmp_path, "--duration", 5, "--runs", 1, "--workers", 1, "--out", out
    process = run_sild("compare", "--laws", "pid,raises", *options, status=1)
    assert "Verdict: failed" in process.stdout and "raises failed in 1 of 1 runs" in process.stderr
    result = json.loads(out.read_text())
    expected = fly(speed_law="raises", plugins=[tmp_path], duration=5).verdict
    assert result["verdict"] == result["laws"]["raises"]["verdict"] == expected
    assert expected["outcome"] == "failed" and result["laws"]["pid"]["verdict"]["outcome"] == "ok"
    assert build_report(out).conclusion[0].startswith("Verdict: failed")


def test_loss_of_control_fails_the_run(tmp_path):
    setting = Setting.of(aircraft=write_unstable_aircraft(tmp_path), turbulence="light", duration=100)
    result = compare("pid", setting, runs=1, workers=IN_PROCESS)
    assert result.verdict["outcome"] == "failed"
    assert result.laws["pid"]["failures"] == 1 and isnan(result.laws["pid"]["lb_per_nm"])


@pytest.fixture
def vector_setting(tmp_path):
    (tmp_path / "vector.py").write_text(VECTOR_LAW)
    return Setting.of(plugins=[tmp_path], turbulence="light", duration=10)


def test_vector_parameter_is_broadcast_and_survives_comma_splitting(vector_setting):
    specs = ["vector:gains=0.1", "vector:gains=[0.1,0.1]", "vector:gains=[0.1, 0.2]", "vector", "pid"]
    laws = compare(",".join(specs), vector_setting, runs=1, workers=IN_PROCESS).laws
    assert list(laws) == specs
    scalar, equal_elements, vector, default, _ = (law["throttle_travel"] for law in laws.values())
    assert scalar == equal_elements != vector == default
    for spec, message in (
        ("[0.1,0.2,0.3]", "shaped like"),
        ("[0.1,2]", r"gains\[1\] = 2"),
        ("[0.1,pid", "like"),
    ):
        with pytest.raises(InputError, match=message):
            compare(f"vector:gains={spec}", vector_setting)


def test_vector_parameter_is_tuned_by_element(vector_setting):
    tuning = tune_law(
        "vector", vector_setting, parameters=["gains"], runs=1, learners=3, rounds=1, workers=IN_PROCESS
    )
    assert len(tuning.values["gains"]) == 2 and tuning.after < tuning.before
    laws = compare(tuning.law, vector_setting, runs=1, workers=IN_PROCESS).laws
    assert laws[tuning.law]["speed_rms_kt"] == tuning.after


def test_speed_laws_need_no_route():
    result = compare("pid,tecs", Setting.of(turbulence="light", duration=60), runs=2, workers=IN_PROCESS)
    assert result.axis == "speed" and result.laws["tecs"]["paired"]["throttle_travel"]["mean"] < 0


def test_controllers_are_compared_with_laws_and_have_time_histories(tmp_path):
    setting = Setting.of(plugins=write_plugin(tmp_path, "pd.py", PITCH_PD), turbulence="light", duration=20)
    result = compare("pid,pitch-hold,pitch-pd:gain=0.3", setting, runs=1, workers=IN_PROCESS).result()
    default, shipped, users = result["laws"].values()
    assert shipped["history"] == default["history"] and users["elevator_travel"] > default["elevator_travel"]
    flown = fly(controllers="pitch-pd:gain=0.3", plugins=tmp_path, turbulence="light", duration=20)
    assert users["altitude_rms_ft"] == pytest.approx(flown.altitude_rms_ft)
    (elevator,) = (plot for plot in build_comparison_report(result).plots if plot.name == "elevator")
    assert [layer.name for layer in elevator.layers] == list(result["laws"])
    assert elevator.layers[2].x[-1] == 20


@pytest.mark.parametrize(
    ("laws", "message"),
    [
        ("pid,pid", "different"),
        ("nope", "no heading law"),
        ("pid:kp=x", "like pid:kp"),
        ("pid:kq=1", "no parameter"),
    ],
)
def test_invalid_law_specs_are_rejected(laws, message):
    with pytest.raises(InputError, match=message):
        compare(laws, Setting.of(route=TWO_LEG_ROUTE))


def test_command_matches_api_and_does_not_overwrite_output(tmp_path):
    route, out = write_route(tmp_path / "bend.csv", TWO_LEG_ROUTE), tmp_path / "out.json"
    arguments = (
        "compare",
        "--route",
        route,
        "--laws",
        "nn-pid,lookahead",
        "--runs",
        2,
        "--tick-hz",
        5,
        "--out",
        out,
    )
    printed = run_sild_json(*arguments, "--workers", 2)
    assert printed == json.loads(out.read_text()) and (printed["kind"], printed["format"]) == ("compare", 1)
    assert (
        printed
        == compare(
            "nn-pid,lookahead", Setting.of(route=route, tick_hz=5), runs=2, workers=IN_PROCESS
        ).result()
    )
    assert "already exists" in run_sild(*arguments, status=2).stderr


def test_fly_ends_at_the_last_waypoint(tmp_path):
    result = fly(route=write_route(tmp_path / "leg.csv", build_route((333, 30))), wind="250/40", tick_hz=20)
    assert result.distance_nm * 1.852 == approx(30, abs=0.05)
    assert result.route["finished"] and result.route["error_max_m"] < 10


def test_tlbo_finds_minimum_of_shifted_quadratic():
    optimum = np.array([0.83, 0.12, 0.55])
    point, cost = minimize_tlbo(
        lambda points: ((points - optimum) ** 2).sum(axis=1), np.zeros(3), 15, 40, seed=1
    )
    assert point == approx(optimum, abs=1e-3) and cost < 1e-6


def test_tuned_gains_reproduce_reported_cost():
    setting = Setting.of(route=build_route((20, 30)), wind="300/30", tick_hz=5)
    tuning = tune_law("tlbo-pid:kp=0:ki=0:kd=0", setting, runs=1, learners=3, rounds=1, workers=IN_PROCESS)
    assert tuning.flights == 9 and tuning.after < tuning.before
    assert compare(tuning.law, setting, runs=1, workers=IN_PROCESS).laws[tuning.law]["aem_m"] == tuning.after
