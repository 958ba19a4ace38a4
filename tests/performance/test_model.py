"""The model's equations against closed forms and finite differences, and its stored form."""

import json
from math import log, nan, sqrt

import numpy as np
import pytest
from pydantic import ValidationError

from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import compute_temperature_ratio
from sild.performance.equations import ThrustParameters, compute_thrust_lb
from sild.performance.linear_algebra import compute_cholesky_factor, compute_gram_matrix, solve_factored
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.performance.priors import build_prior

PRIOR = build_prior(load_aircraft())
CRUISE = OperatingPoint(35_000, 0.78, 140_000)
POINTS = [
    CRUISE,
    OperatingPoint(39_000, 0.83, 150_000, -45.0, 0.01, 1.1),
    OperatingPoint(3000, 0.25, 130_000, 20.0, -0.05, flaps=0.6, speedbrake=0.4),
    CRUISE._replace(energy_gradient=-0.047),
    CRUISE._replace(energy_gradient=-0.1),
]


def replace_flow_vector(model, vector):
    return model.model_copy(update={"flow": model.flow.replace_vector(vector, model.flow.precision_factor)})


def differentiate(function, vector):
    steps = 1e-6 * np.eye(len(vector))
    return [
        (function((vector + step).tolist()) - function((vector - step).tolist())) / 2e-6 for step in steps
    ]


@pytest.mark.parametrize("point", POINTS)
@pytest.mark.parametrize("log_part_load_power", [-11.0, -0.1])
def test_flow_gradient_matches_finite_differences(point, log_part_load_power):
    parameters = PRIOR.flow.parameters | {"tsfc_per_thrust": 0.05, "log_part_load_power": log_part_load_power}
    vector = [*parameters.values(), *PRIOR.flow.correction]
    expected = differentiate(
        lambda values: log(replace_flow_vector(PRIOR, values).predict_flow_pph(point)), vector
    )
    actual = replace_flow_vector(PRIOR, vector).compute_log_flow_gradient(point)
    assert actual == pytest.approx(expected, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("throttle", [0.0, 0.4, 1.0])
def test_thrust_gradient_matches_finite_differences(throttle):
    inputs, vector = PRIOR.reference.normalize_point(POINTS[2]), list(PRIOR.thrust.parameters.values())

    def compute_thrust(values):
        return compute_thrust_lb(ThrustParameters(*values), inputs, 0.0, throttle)

    expected = differentiate(lambda values: compute_thrust(values)[0], vector)
    assert compute_thrust(vector)[1] == pytest.approx(expected, rel=1e-5, abs=1e-3)


@pytest.mark.parametrize("throttle", [0.1, 0.6, 1.0])
def test_throttle_inverts_the_energy_gradient(throttle):
    point = CRUISE._replace(energy_gradient=PRIOR.predict_energy_gradient(CRUISE, throttle))
    assert PRIOR.predict_throttle(point) == pytest.approx(throttle)


def test_steep_descent_is_at_idle_and_steep_climb_exceeds_full_throttle():
    descent, climb = (CRUISE._replace(energy_gradient=gradient) for gradient in (-0.2, 0.2))
    assert PRIOR.predict_flow_pph(descent) == PRIOR.predict_idle_flow_pph(descent)
    assert PRIOR.predict_throttle(descent) == 0 and PRIOR.predict_throttle(climb) > 1
    assert (
        PRIOR.predict_thrust_lb(CRUISE, 0.0)
        < PRIOR.predict_drag_lb(CRUISE)
        < PRIOR.predict_max_thrust_lb(CRUISE)
    )


def test_turn_has_the_drag_of_a_heavier_aircraft():
    turning, heavier = CRUISE._replace(load_factor=1.1), CRUISE._replace(weight_lb=154_000)
    assert PRIOR.predict_drag_lb(turning) == pytest.approx(PRIOR.predict_drag_lb(heavier))


def test_flow_follows_the_root_of_temperature():
    standard_k = 288.15 * compute_temperature_ratio(CRUISE.altitude_ft)
    standard, warm = (CRUISE._replace(temperature_c=standard_k - 273.15 + change) for change in (0, 20))
    assert PRIOR.predict_flow_pph(standard) == pytest.approx(PRIOR.predict_flow_pph(CRUISE))
    model = replace_flow_vector(
        PRIOR, [*(PRIOR.flow.parameters | {"reynolds_exponent": 0.0}).values(), *PRIOR.flow.correction]
    )
    assert model.predict_flow_pph(warm) / model.predict_flow_pph(standard) == pytest.approx(
        sqrt(1 + 20 / standard_k)
    )


def test_prior_is_wide_and_covers_no_point():
    assert PRIOR.compute_flow_sd(CRUISE) > 0.3 and PRIOR.compute_ratio_sd(CRUISE, CRUISE) == 0
    assert not PRIOR.covers_point(CRUISE) and not PRIOR.covers_point(CRUISE._replace(mach=nan))
    with pytest.raises(InputError, match="needs an aircraft profile"):
        build_prior(None)


def test_json_round_trip_does_not_depend_on_key_order():
    stored = PerformanceModel.model_validate_json(json.dumps(PRIOR.model_dump(), sort_keys=True))
    assert stored.predict_flow_pph(CRUISE) == PRIOR.predict_flow_pph(CRUISE)
    assert stored.compute_flow_sd(CRUISE) == PRIOR.compute_flow_sd(CRUISE)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda fields: fields.update(format=3), "has format 3, and this sild reads up to 2"),
        (lambda fields: fields["flow"]["precision_factor"][4].pop(), "lower triangle"),
        (lambda fields: fields["flow"]["precision_factor"][0].__setitem__(0, 0.0), "must be positive"),
        (lambda fields: fields.update(thrust=fields["flow"]), "missing or unknown"),
        (lambda fields: fields["basis"].update(knots=[]), "each correction needs 19"),
        (lambda fields: fields["basis"].update(mach=[0.8, 0.4]), "above the maximum"),
    ],
)
def test_corrupt_model_is_rejected(corrupt, message):
    fields = PRIOR.model_dump()
    corrupt(fields)
    with pytest.raises(ValidationError, match=message):
        PerformanceModel.model_validate(fields)


def test_cholesky_solution_matches_numpy():
    rng = np.random.default_rng(0)
    columns, vector = rng.normal(size=(6, 20)), rng.normal(size=6)
    factor = compute_cholesky_factor(compute_gram_matrix(columns.tolist()))
    assert solve_factored(factor, vector.tolist()) == pytest.approx(
        np.linalg.solve(columns @ columns.T, vector)
    )
    with pytest.raises(ArithmeticError, match="not positive"):
        compute_cholesky_factor([[1.0], [2.0, 1.0]])
