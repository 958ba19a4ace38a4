"""`sild linearize` against nonlinear flights, python-control, Octave and the built-in loops' equations."""

import json
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import control
import numpy as np
import pytest

import sild
from sild.cli.commands.linearize import command
from sild.control.registry import ControllerRegistry
from sild.flight.aircraft import load_aircraft
from sild.flight.units import Speed
from sild.report.build import build_report
from sild.runtime.requests import Excite, SetParameters, SetTargets
from sild.studies.identification.loop_design import compute_margins
from sild.studies.linearization.aircraft_fit import linearize_aircraft
from sild.studies.linearization.closed_loop import analyze_closed_loop
from sild.studies.linearization.linear_cascade import close_lateral_loops, scale_for_delay
from sild.studies.linearization.result_files import save_linearization
from sild.studies.simulation.flight import Flight
from tests.support.flown_margins import get_cruise_condition, is_stable_in_flight, measure_flown_modes
from tests.support.plugins import PITCH_PD, START, write_pitch_controller, write_plugin
from tests.support.processes import require_program

AIRCRAFT = load_aircraft("f900")
CRUISE = get_cruise_condition(AIRCRAFT)
EXAMPLES = Path(__file__).parents[3] / "examples"

# It has a hidden state, a saturation and its own rate.
SLOW_PITCH = (
    PITCH_PD.replace('"pitch-pd"', '"slow"\n    rate_hz = 5').replace(
        "gain * self.error_deg", "gain * tanh(self.error_deg)"
    )
    + "        self.trim += 0.02 * self.error_deg * dt_s\n\nfrom math import tanh\n"
)


@pytest.fixture(scope="module")
def result():
    return sild.linearize(aircraft="f900", delay_s=0.1)


def analyze_pitch_controller(directory, spec, scale=1.0):
    create_flight = partial(
        Flight, AIRCRAFT, CRUISE, registry=ControllerRegistry([directory]), controllers=[spec], tick_hz=10
    )
    return analyze_closed_loop(lambda sim: create_flight(sim=sim), scale)


def test_modes_match_the_nonlinear_flight(result):
    modes = {mode.name: mode for mode in result.modes}
    for name, flown in measure_flown_modes(AIRCRAFT).items():
        assert (modes[name].period_s, modes[name].damping) == pytest.approx(flown, rel=0.03)
    assert modes["roll"].real_per_s < -1.0 < modes["spiral"].real_per_s
    assert modes["dutch_roll"].period_s < 10.0
    # The model's actuators have a time constant of 50 ms, and the simulator's step adds 20 ms.
    assert modes["elevator_actuator"].real_per_s == pytest.approx(-1 / 0.07, rel=0.02)


def test_python_control_system_has_the_modes(result):
    system = result.system
    assert (system.state_labels, system.input_labels) == (list(result.states), list(result.inputs))
    poles = [pole for pole in control.poles(system) if pole.imag >= 0]
    expected = [complex(mode.real_per_s, mode.imaginary_rps) for mode in result.modes]
    assert np.sort_complex(poles) == pytest.approx(np.sort_complex(expected), abs=1e-6)


def test_margins_and_poles_match_the_equations_of_the_built_in_loops(result):
    point = scale_for_delay(linearize_aircraft(AIRCRAFT, CRUISE), 0.1)
    expected = compute_margins([point], AIRCRAFT.loops)
    for name, margins in result.margins.items():
        assert vars(margins) == pytest.approx(vars(expected[name]), rel=0.06), name
    poles = np.log(np.linalg.eigvals(close_lateral_loops(point, AIRCRAFT.loops).a) + 1e-30j) / 0.02
    dutch_roll = min(poles[poles.imag > 1], key=abs)
    assert min(abs(pole - dutch_roll) for pole in result.closed_loop.poles) < 0.02 * abs(dutch_roll)
    assert not result.closed_loop.warnings


def test_delay_margin_of_a_users_controller_matches_the_flown_one(tmp_path):
    delay_s = (
        analyze_pitch_controller(write_plugin(tmp_path, "slow.py", SLOW_PITCH), "slow:gain=0.04")
        .margins["elevator"]
        .delay_s
    )
    options = {"registry": ControllerRegistry([tmp_path]), "controllers": ["slow:gain=0.04"], "tick_hz": 10}
    is_stable = partial(is_stable_in_flight, AIRCRAFT, "elevator", link_delay_s=0.0, **options)
    assert is_stable(delay_s=np.floor(10 * delay_s) / 10)
    assert not is_stable(delay_s=np.ceil(10 * delay_s) / 10)


def test_unstable_loop_has_no_margin(tmp_path):
    analysis = analyze_pitch_controller(write_plugin(tmp_path, "slow.py", SLOW_PITCH), "slow:gain=1")
    assert analysis.instability and vars(analysis.margins["elevator"]) == {
        "gain_db": 0,
        "phase_deg": 0,
        "delay_s": 0,
    }


def test_failed_controller_is_an_error(tmp_path):
    with pytest.raises(sild.SildError, match=r"no margins.*ZeroDivisionError"):
        analyze_pitch_controller(write_pitch_controller(tmp_path, "fails", "1 / 0", 100), "fails")


def test_deadband_is_reported_as_nonlinear(tmp_path):
    body = "signals.elevator += 0.3 * (self.error_deg - min(max(self.error_deg, -0.01), 0.01))"
    analysis = analyze_pitch_controller(write_pitch_controller(tmp_path, "deadband", body), "deadband")
    assert [warning["event"] for warning in analysis.warnings] == ["loop_nonlinear"]


def test_octave_loads_the_mat_file(result, tmp_path):
    require_program("octave-cli")
    save_linearization(tmp_path / "model.mat", result.to_dict(), force=False)
    script = "load model.mat; distance = min(abs(imag(eig(A)) - modes(1).imaginary_rps));"
    script += "printf('%s %s %.17g %g', states{2}, modes(1).name, margins.elevator.delay_s, distance)"
    state, mode, delay_s, error = subprocess.check_output(
        ["octave-cli", "--eval", script], cwd=tmp_path, text=True
    ).split()
    assert (state, mode, float(delay_s)) == ("ias_kt", "phugoid", result.margins["elevator"].delay_s)
    assert float(error) < 1e-9


def test_command_prints_json_and_keeps_another_file(tmp_path, capsys):
    (out := tmp_path / "model.mat").write_text("mine")
    with pytest.raises(sild.InputError, match="already exists"):
        command(no_margins=True, out=out)
    command(altitude="FL250", speed="280", no_margins=True, out=out, force=True, json=True)
    printed = json.loads(capsys.readouterr().out)
    assert (
        np.shape(printed["b"]) == (len(printed["a"]), len(printed["inputs"])) == (len(printed["states"]), 4)
    )
    assert (printed["trim"]["altitude_ft"], printed["trim"]["ias_kt"]) == pytest.approx(
        (25_000, 280), abs=0.5
    )
    assert (tmp_path / "model.mat.~1~").read_text() == "mine"
    assert "phugoid" in build_report(out).conclusion[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "model.txt"}, r"\.mat or \.json"),
        ({"delay_s": float("nan")}, "delay"),
        ({"pulse_scale": 0}, "pulse scale"),
        ({"controllers": "absent"}, "no controller"),
        ({"altitude": "FL600"}, "ceiling"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(sild.InputError, match=message):
        sild.linearize(**options)


def test_recorded_chirp_matches_the_model_and_the_loop_gain(result, tmp_path):
    with Flight(AIRCRAFT, CRUISE, delay_s=0.1, out=tmp_path / "run") as flight:
        flight.apply_request(Excite("elevator", "chirp", 0.02, 30.0, 0.1, 1.0)).fly(45)
    (measured,) = sild.measure_frequency_responses(sild.Run(tmp_path / "run"))
    rps, loop = measured.frequencies_rps, result.closed_loop.loops["elevator"]
    # The commands take 0.1 s to arrive, and their hold adds half a tick.
    expected = result.system["pitch_rate_dps", "elevator"](1j * rps) * np.exp(-0.11j * rps)
    assert measured.response == pytest.approx(expected, rel=0.1)
    assert measured.loop_gain == pytest.approx(np.interp(rps, loop.frequencies_rps, loop.loop_gain), rel=0.1)
    assert measured.coherence.min() > 0.95

    save_linearization(tmp_path / "model.mat", result.to_dict(), force=False)
    plots = {plot.name: plot for plot in build_report(tmp_path / "model.mat", tmp_path / "run").plots}
    assert [layer.name for layer in plots["elevator-loop-phase"].layers] == ["linearized", "run"]
    assert "phugoid" in plots["poles"].layers[1].texts
    assert "elevator-response-coherence" in {plot.name for plot in build_report(tmp_path / "run").plots}


def test_chirp_lost_in_turbulence_has_low_coherence(tmp_path):
    with Flight(AIRCRAFT, replace(CRUISE, turbulence="moderate"), tick_hz=20, out=tmp_path / "run") as flight:
        flight.apply_request(Excite("elevator", "chirp", 1e-4, 30.0, 0.1, 1.0)).fly(45)
    (measured,) = sild.measure_frequency_responses(sild.Run(tmp_path / "run"))
    assert np.median(measured.coherence) < 0.3


def test_lqr_example_follows_its_targets_through_a_change_of_weights():
    flight = Flight(
        load_aircraft(), START, registry=ControllerRegistry([EXAMPLES]), controllers=["lqr"], tick_hz=10
    )
    flight.apply_request(SetTargets(speed=Speed("kt", 270), altitude_ft=20_300)).fly(20)
    elevator = flight.state.elevator
    flight.apply_request(SetParameters("lqr", {"altitude_weight": 10, "throttle_weight": 4})).fly(0.2)
    assert flight.state.elevator == pytest.approx(elevator, abs=0.003)
    assert flight.fly(240).get_result().verdict["outcome"] == "ok"
    assert flight.state.ias_kt == pytest.approx(270, abs=0.3)
    assert flight.state.altitude_ft == pytest.approx(20_300, abs=5)
