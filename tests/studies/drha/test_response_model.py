"""The search space, response model and optimizer for any controller, against closed forms."""

import numpy as np
import pytest

from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.studies.campaign.definition import load_definition
from sild.studies.campaign.parameter_space import build_parameter_space
from sild.studies.drha.conditions import ConditionList
from sild.studies.drha.objective_terms import Weights, parse_weights
from sild.studies.drha.response_fit import FittedResponse
from sild.studies.drha.response_model import ResponseModel
from sild.studies.drha.response_search import build_response_schedule
from tests.support.plugins import write_plugin

B738 = load_aircraft()
DEFINITION = load_definition("controller")
PLUGIN = """
from sild import Controller, parameter

class Mixed(Controller):
    name = "mixed"
    outputs = ("throttle",)
    gain = parameter(1.0, 0.0, 100.0)
    matrix = parameter([[-0.6, 0.0], [0.3, 9.0]], -10.0, 10.0)
    horizon = parameter(10, 1, 20)
    rate_hz = parameter(5.0, 1.0, 50.0)
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    return [write_plugin(tmp_path_factory.mktemp("plugins"), "mixed.py", PLUGIN)]


def get_bounds(space):
    return {name.removeprefix("mixed."): (bounds.low, bounds.high) for name, bounds in space.ranges.items()}


def test_default_ranges_surround_the_untuned_values(plugins):
    space = build_parameter_space(B738, ["mixed:gain=3"], plugins, [])
    expected = {
        "gain": (1, 9),
        "horizon": (3, 20),
        "matrix[0][0]": (-1.8, -0.2),
        "matrix[0][1]": (-0.3, 0.3),
        "matrix[1][0]": (0.1, 0.9),
        "matrix[1][1]": (3, 10),
    }
    assert get_bounds(space) == {name: pytest.approx(bounds) for name, bounds in expected.items()}
    cases = space.generate_cases(DEFINITION, B738)
    assert all(case.parameters["mixed.horizon"].is_integer() for case in cases)
    untuned_seeds = {case.seed for case in cases if case.parameters == space.untuned_values}
    assert untuned_seeds == {case.seed for case in cases} and len(untuned_seeds) == 60


def test_selected_parameters_are_tuned_and_given_values_are_held(plugins):
    space = build_parameter_space(B738, ["mixed:gain=3"], plugins, ["matrix[1]", "mixed.matrix[1][1]=-2,4"])
    assert get_bounds(space) == {"matrix[1][0]": pytest.approx((0.1, 0.9)), "matrix[1][1]": (-2, 4)}
    assert space.held == {"mixed.gain": 3}


@pytest.mark.parametrize(
    ("specs", "selections", "message"),
    [
        (["mixd"], [], "no controller is named 'mixd'"),
        (["mixed:gain=-1"], [], "must be from 0 to 100"),
        (["mixed", "tecs"], [], "both output throttle"),
        (["mixed", "mixed"], [], "named twice"),
        (["bearing"], [], "nothing to tune"),
        (["mixed"], ["gian"], "no parameter 'gian' to tune; use mixed.gain"),
        (["mixed"], ["gain=5,1"], "not understood"),
        (["mixed"], ["gain=1,500"], "outside its declared range"),
        ([], [], "--controller"),
    ],
)
def test_invalid_selection_names_the_cause(plugins, specs, selections, message):
    with pytest.raises(InputError, match=message):
        build_parameter_space(B738, specs, plugins, selections)


@pytest.mark.parametrize("weights", [{"speed": 1}, {"fuel": -1}, dict.fromkeys(Weights.model_fields, 0)])
def test_invalid_weights_are_refused(weights):
    with pytest.raises(InputError, match="weights"):
        parse_weights(weights)


def fit_synthetic_model(plugins, max_stable_gain=np.inf):
    """Tracking error goes as 1 / gain, and activity as gain to a power that grows with altitude."""
    space = build_parameter_space(B738, ["mixed"], plugins, ["gain", "matrix[1][0]"])
    rows = [case.to_row() for case in space.generate_cases(DEFINITION, B738)]
    flights = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    gain, group_factor = flights["mixed.gain"], 1 + flights["seed"] % 7
    measures = {
        "lb_per_nm": 10.0,
        "speed_rms_kt": 1 / gain,
        "throttle_travel": gain ** compute_exponent(flights["altitude_ft"]),
        "acceleration_rms_g": 0.1,
    }
    noise = np.random.default_rng(0).lognormal(0, 0.002, (len(measures), len(rows)))
    noise[0] = 1.0
    for (name, values), factors in zip(measures.items(), noise, strict=True):
        flights[name] = np.where(gain > max_stable_gain, np.nan, values * group_factor * factors)
    model = ResponseModel.fit(space, flights, 0)
    return FittedResponse(
        aircraft="b738",
        origins=[],
        flights=len(rows),
        schedule=DEFINITION.schedule,
        selections=[],
        model=model,
    )


def compute_exponent(altitude_ft):
    return 0.5 + altitude_ft / 40_000


def optimize_at(fitted, altitudes_ft, selections=(), **weights):
    conditions = ConditionList(FlightCondition(altitude_ft, 130_000, 0, 0) for altitude_ft in altitudes_ft)
    schedule, result = build_response_schedule(
        fitted, B738, conditions, Weights(**weights), selections, None, 0, None
    )
    return [schedule.look_up_parameters(condition) for condition in conditions], result


@pytest.mark.parametrize("tracking_weight", [0.6, 2.0])
def test_optimum_matches_the_closed_form(plugins, tracking_weight):
    altitudes_ft = 12_000, 38_000
    optima, result = optimize_at(
        fit_synthetic_model(plugins), (*altitudes_ft, 45_000), tracking=tracking_weight
    )
    for altitude_ft, optimum in zip(altitudes_ft, optima, strict=False):
        exponent = compute_exponent(altitude_ft)
        gains = np.array([optimum["mixed.gain"], (tracking_weight / exponent) ** (1 / (1 + exponent))])
        objective, min_objective = (tracking_weight / gains + gains**exponent) / (tracking_weight + 3)
        assert objective - min_objective < 0.001  # the penalties on distance cost a little
        assert optimum["mixed.matrix[1][0]"] == pytest.approx(0.3, rel=0.05)  # it has no effect
    assert optima[-1]["mixed.gain"] == 1 and len(result["unsupported"]) == 1
    varied = [
        point["improvement_pct"] for point in result["trade_off"]["points"] if point["varied"] == "tracking"
    ]
    assert all(np.diff([point["tracking"] for point in varied]) > 0)
    assert all(np.diff([point["activity"] for point in varied]) < 0)


def test_optimum_keeps_clear_of_failures_and_within_a_narrowed_range(plugins):
    fitted = fit_synthetic_model(plugins, max_stable_gain=1.8)
    ((optimum,), _) = optimize_at(fitted, [20_000], tracking=50)
    assert 1.3 < optimum["mixed.gain"] < 1.65
    ((optimum,), result) = optimize_at(fitted, [20_000], ["gain=0.5,1.2"], tracking=50)
    assert optimum == {"mixed.gain": 1.2, "mixed.matrix[1][0]": 0.3}
    assert "mixed.gain reached the end of the range" in result["notes"][0]
