"""The physical effect of each kind of fault."""

from math import exp

import numpy as np
import pytest

from sild import InputError, Simulation


def start(**options):
    simulation = Simulation(altitude="FL300", weight=130_000, speed=270, **{"tick_hz": 10} | options)
    simulation.step(1)
    return simulation


def record_states(simulation, duration_s):
    """Return the measured and the actual states."""
    pairs = []
    simulation.fly(duration_s, lambda state, _: pairs.append((state, simulation.actual_state)))
    return zip(*pairs, strict=True)


def get_values(states, field):
    return np.array([getattr(state, field) for state in states])


def test_noise_has_its_deviation_and_shakes_the_aircraft():
    measured, actual = record_states(start().inject_fault("sensor_noise", signal="pitch_deg", std=0.5), 30)
    errors_deg = get_values(measured, "pitch_deg") - get_values(actual, "pitch_deg")
    assert errors_deg.std() == pytest.approx(0.5, rel=0.1) and abs(errors_deg.mean()) < 0.1
    _, calm = record_states(start(), 5)
    assert get_values(actual, "pitch_rate_dps").std() > 20 * get_values(calm, "pitch_rate_dps").std()


def test_a_biased_altimeter_moves_the_aircraft_until_it_ends():
    simulation = start().inject_fault("sensor_bias", signal="altitude_ft", value=100, duration="70s")
    assert simulation.step(70).altitude_ft == pytest.approx(30_000, abs=5)
    assert simulation.actual_state.altitude_ft == pytest.approx(29_900, abs=5)
    assert simulation.step(0.1) == simulation.actual_state


def test_a_frozen_heading_makes_the_turn_overshoot():
    simulation = start().inject_fault("sensor_dropout", signal="heading_deg").set(heading_deg=100)
    assert simulation.step(30).heading_deg == pytest.approx(90, abs=0.01)
    assert simulation.actual_state.heading_deg > 110


def test_a_dropout_loses_its_share_of_samples():
    measured, actual = record_states(start().inject_fault("sensor_dropout", probability=0.3), 30)
    is_held = get_values(measured, "lon_deg") != get_values(actual, "lon_deg")
    assert is_held.mean() == pytest.approx(0.3, abs=0.07)


def test_a_late_pitch_rate_destabilizes_the_pitch_loop():
    def measure_pitch_rate(delay_s):
        simulation = start(tick_hz=20).inject_fault("sensor_delay", signal="pitch_rate_dps", delay=delay_s)
        simulation.apply_event(doublet={"signal": "elevator", "amplitude": 0.05, "duration": 1})
        measured, actual = (get_values(states, "pitch_rate_dps") for states in record_states(simulation, 10))
        tick_count = round(20 * delay_s)
        assert (measured[tick_count:] == actual[:-tick_count]).all()
        return abs(actual[-60:]).max()

    assert measure_pitch_rate(0.5) > 20 * measure_pitch_rate(0.05)


def test_the_autopilot_measures_a_delay_of_the_whole_state():
    simulation = start().inject_fault("sensor_delay", delay="0.3s").set(altitude_ft=30_200)
    simulation.step(10)
    assert simulation.autopilot.lag_s == pytest.approx(0.4, abs=0.02)


def test_a_stuck_aileron_prevents_a_turn():
    simulation = start().inject_fault("actuator_stuck", signal="aileron").set(heading_deg=150)
    state = simulation.step(10)
    assert simulation.commands.aileron > 0.3 and state.aileron > 0.3
    assert abs(state.aileron_position) < 0.01 and abs(state.roll_deg) < 1
    assert simulation.autopilot.lag_s == pytest.approx(0.1, abs=0.001)


def test_a_throttle_stuck_at_idle_slows_the_aircraft():
    simulation = start().inject_fault("actuator_stuck", signal="throttle", value=0)
    assert simulation.step(20).ias_kt < 260 and simulation.commands.throttle > 0.9


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [({"time_constant": "2s"}, 0.2 * (1 - exp(-1))), ({"rate_limit": 0.05}, 0.1)],
)
def test_a_slow_rudder_follows_its_closed_form(parameters, expected):
    simulation = start(tick_hz=50).inject_fault("actuator_slow", signal="rudder", **parameters)
    state = simulation.set(rudder=0.2).step(2.06)  # a tick, and the lag of the model's own actuator
    assert state.rudder_position == pytest.approx(expected, rel=0.03) and state.beta_deg < -0.1


@pytest.mark.parametrize(("engine", "direction"), [(1, -1), (2, 1)])
def test_the_aircraft_yaws_towards_a_failed_engine_and_slows(engine, direction):
    simulation = start().inject_fault("engine_failure", engine=engine)
    assert direction * simulation.step(1).yaw_rate_dps > 0.2
    assert simulation.step(30).ias_kt < 265
    assert simulation.sim.fdm[f"propulsion/engine[{engine - 1}]/thrust-lbs"] == 0


def test_gusts_change_the_airflow_by_their_size():
    """They are short, so the aircraft has little time to respond."""
    simulation = start(tick_hz=50)
    trim, angle_deg = simulation.state, np.degrees(10 / simulation.state.tas_kt)
    simulation.inject_fault("gust", headwind_kt=10, crosswind_kt=10, updraft_kt=10, duration="0.2s")
    peak = simulation.step(0.12)
    assert peak.tas_kt - trim.tas_kt == pytest.approx(10, rel=0.05)
    assert peak.alpha_deg - trim.alpha_deg == pytest.approx(angle_deg, rel=0.1)
    assert peak.beta_deg == pytest.approx(angle_deg, rel=0.1)
    assert peak.load_factor_g > 1.15
    assert simulation.step(1).tas_kt == pytest.approx(trim.tas_kt, abs=0.3)


def test_a_shear_costs_airspeed_and_then_adds_ground_speed():
    simulation = start(wind="90/40").inject_fault("wind_shear", headwind_kt=-20, duration="2s")
    trim = simulation.state
    assert simulation.step(2.1).tas_kt - trim.tas_kt == pytest.approx(-20, abs=1)
    state = simulation.step(20)
    assert state.wind_kt == pytest.approx(20, abs=0.01)
    assert state.tas_kt - state.ground_speed_kt == pytest.approx(20, abs=0.2)


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        ("engine_failure", {"engine": 3}, "from 1 to 2"),
        ("engine_failure", {"engine": 0}, "engine"),
        ("sensor_bias", {"signal": "elevator", "value": 1}, "not a sensor"),
        ("actuator_slow", {"signal": "rudder"}, "time_constant"),
        ("icing", {}, "sensor_noise"),
    ],
)
def test_a_bad_fault_is_refused(kind, parameters, message):
    with pytest.raises(InputError, match=message):
        start().inject_fault(kind, **parameters)
