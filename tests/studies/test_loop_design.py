"""Margins against closed forms, and the fit and design on a small textbook-style aircraft."""

from math import asin, degrees, log10

import numpy as np
import pytest

from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.studies.identification.loop_design import design_loops
from sild.studies.linearization.aircraft_fit import linearize_aircraft
from sild.studies.linearization.linear_cascade import OperatingPoint, scale_for_delay
from sild.studies.linearization.linear_model import LATERAL, LinearModel, fit_linear_model
from sild.studies.linearization.margins import ClosedLoop, analyze_loops
from sild.studies.simulation.flight import Flight

STEP_S = 0.02


def close_scalar_loop(pole, gain):
    """The loop gain is gain / (z - pole) / z."""
    a = np.array([[pole, 1.0], [-gain, 0.0]])
    return ClosedLoop(a, np.array([[0.0], [1.0]]), np.array([[-gain, 0.0]]), np.eye(1), ("u",), STEP_S)


@pytest.mark.parametrize("gain", [0.02, 0.2, 0.7])
def test_margins_of_a_delayed_integrator_match_the_closed_form(gain):
    margins = analyze_loops(close_scalar_loop(1.0, gain)).margins["u"]
    crossover_rad = 2 * asin(gain / 2)
    phase_deg = 90 - 1.5 * degrees(crossover_rad)
    assert margins.gain_db == pytest.approx(-20 * log10(gain), abs=0.05)
    assert margins.phase_deg == pytest.approx(phase_deg, abs=0.2)
    assert margins.delay_s == pytest.approx(phase_deg / degrees(crossover_rad) * STEP_S, rel=0.01)


def test_an_unstable_loop_has_no_margin():
    margins = analyze_loops(close_scalar_loop(1.0, 1.1)).margins["u"]
    assert (margins.gain_db, margins.phase_deg) == (0.0, 0.0)


def test_an_unstable_plant_is_limited_by_a_gain_decrease():
    margins = analyze_loops(close_scalar_loop(1.01, 0.015)).margins["u"]
    assert margins.gain_db == pytest.approx(20 * log10(1.5), abs=0.05)


def build_model(states, inputs, a, b):
    return LinearModel(np.eye(5) + STEP_S * np.array(a), STEP_S * np.array(b), states, inputs, STEP_S)


def build_point(delay_s, aileron_power=40.0):
    longitudinal = build_model(
        ("altitude_ft", "ias_kt", "vertical_speed_fpm", "pitch_rate_dps", "pitch_deg"),
        ("elevator", "throttle"),
        [
            [0, 0, 1 / 60, 0, 0],
            [0, -0.02, -0.001, 0, 0],
            [0, 19, -1, 0, 350],
            [0, 0, 0.011, -1.5, -3.85],
            [0, 0, 0, 1, 0],
        ],
        [[0, 0], [0, 2], [0, 0], [50, 0], [0, 0]],
    )
    lateral = build_model(
        ("heading_deg", *LATERAL.states),
        ("aileron", "rudder"),
        [
            [0, 0, 0, 1, 0],
            [0, -0.2, 0, -1, 0.095],
            [0, -4, -2, 0.5, 0],
            [0, 2, -0.1, -0.3, 0],
            [0, 0, 1, 0, 0],
        ],
        [[0, 0], [0, 0], [aileron_power, 0], [0, 15], [0, 0]],
    )
    return OperatingPoint(longitudinal, lateral, tas_kt=200.0, delay_s=delay_s)


def test_fit_recovers_a_known_model():
    model, random = build_point(0.0).lateral, np.random.default_rng(0)
    values, samples = np.zeros(5), []
    for commands in np.vstack([np.zeros(2), np.repeat(random.normal(0, 0.1, (60, 2)), 20, axis=0)]):
        values = model.a @ values + model.b @ commands
        fields = dict(zip(model.states + model.inputs, [*values, *commands], strict=True))
        samples.append(fields | {"heading_deg": values[0] % 360})
    columns = {name: np.array([sample[name] for sample in samples]) for name in fields}
    fitted = fit_linear_model(columns, LATERAL, STEP_S)
    assert fitted.a[:5, :5] == pytest.approx(model.a, abs=1e-6)
    assert fitted.b[:5] == pytest.approx(model.b, abs=1e-6)
    assert max(fitted.fit_errors.values()) < 1e-6


def test_design_meets_the_margins_and_lowers_the_gains_for_a_long_delay():
    short, long = design_loops([build_point(0.04)]), design_loops([build_point(0.3)])
    for margins in (*short.margins.values(), *long.margins.values()):
        assert margins.gain_db >= 6 and margins.phase_deg >= 45
    assert long.gains.elevator_per_deg < short.gains.elevator_per_deg


def test_design_refuses_a_reversed_control():
    with pytest.raises(InputError, match="positive aileron command does not increase the roll rate"):
        design_loops([build_point(0.04, aileron_power=-40.0)])


@pytest.mark.parametrize("delay_s", [0.0, 0.06, 0.3])
def test_operating_point_has_the_scales_of_the_autopilot(delay_s):
    aircraft, start = load_aircraft("f900"), Condition(20_000, 36_000, 280, turbulence="light")
    signals = Flight(aircraft, start, delay_s=delay_s).fly(10).autopilot.cascade.signals
    point = scale_for_delay(linearize_aircraft(aircraft, Condition(20_000, 36_000, 280)), delay_s)
    assert point.gain_scale == pytest.approx(signals.gain_scale, rel=0.04)
    assert point.bandwidth_scale == pytest.approx(signals.bandwidth_scale, rel=0.01)
