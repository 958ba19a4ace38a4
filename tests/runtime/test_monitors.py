"""The monitors and the verdict."""

from contextlib import closing
from math import exp, pi, sin

import pytest

from sild import Controller, Run
from sild.control.controller_info import ControllerInfo
from sild.flight.aircraft import SHIPPED_AIRCRAFT, load_aircraft
from sild.flight.condition import Condition
from sild.flight.units import Speed
from sild.record.replay import replay_run
from sild.runtime.oscillation import OscillationDetector
from sild.runtime.requests import Release, SetParameters, SetTargets, UseController
from sild.runtime.verdict import Verdict
from sild.studies.simulation.flight import FlightError
from tests.benchmarks import monitors
from tests.benchmarks.handling import record_states, start_flight
from tests.support.commands import run_sild_json
from tests.support.loopback import LoopbackHarness

B738 = load_aircraft()
CRUISE = Condition(35_000, 140_000, 255)


def find_first_detection_s(signal):
    detector = OscillationDetector(small_swing=1.0, large_swing=8.0, max_period_s=12.0)
    return next(
        (step / 10 for step in range(3000) if detector.update(signal(step / 10), step / 10, 0.0)), None
    )


@pytest.mark.parametrize(("amplitude", "cycles"), [(5.0, 2), (1.0, 5.6)])
@pytest.mark.parametrize("period_s", [1.3, 4.0, 10.0])
def test_a_sinusoid_is_detected_within_a_few_cycles(amplitude, cycles, period_s):
    assert find_first_detection_s(lambda t: amplitude * sin(2 * pi * t / period_s)) < cycles * period_s


@pytest.mark.parametrize(
    "signal",
    [
        lambda t: 20 * exp(-0.15 * t) * sin(2 * t),
        lambda t: 0.4 * sin(2 * t),
        lambda t: 20 * sin(t / 5),
        lambda t: t,
    ],
)
def test_a_decaying_small_or_slow_motion_is_not_detected(signal):
    assert find_first_detection_s(signal) is None


def test_an_unstable_profile_fails_the_flight_with_one_verdict(tmp_path):
    (tmp_path / "b738").mkdir()
    for entry in (SHIPPED_AIRCRAFT / "b738").iterdir():
        if entry.name != "profile.toml":
            (tmp_path / "b738" / entry.name).symlink_to(entry)
    profile = (SHIPPED_AIRCRAFT / "b738" / "profile.toml").read_text()
    (tmp_path / "b738" / "profile.toml").write_text(f"{profile}\n[loops]\nelevator_per_deg = 3.0\n")
    flags = (
        "--aircraft",
        tmp_path / "b738",
        "--turbulence",
        "light",
        "--duration",
        100,
        "--out",
        tmp_path / "run",
    )
    result = run_sild_json("fly", *flags, status=1)
    actions = [event["action"] for event in result["warnings"] if event["event"] == "oscillation_detected"]
    assert actions == ["reduce_gain", "release"] and result["duration_s"] < 30
    assert result["verdict"]["outcome"] == "failed"
    assert Verdict(Run(tmp_path / "run").iter_log()).describe() == result["verdict"]
    assert replay_run(Run(tmp_path / "run")).get_failure() is None


@pytest.mark.parametrize(
    ("controller", "values"),
    [("pitch-hold", {"elevator_per_dps": 0.5}), ("roll-hold", {"aileron_per_dps": 0.5})],
)
def test_an_oscillation_that_a_lower_gain_cures_is_only_a_warning(controller, values):
    flight = start_flight(B738, CRUISE, delay_s=0.06).apply_request(SetParameters(controller, values))
    flight.apply_request(SetTargets(heading_deg=95, altitude_ft=35_050)).fly(60)
    assert flight.verdict.warning_counts["oscillation_detected"] == 1 and flight.verdict.outcome == "warning"
    assert monitors.measure_oscillation_s(record_states(flight, 60)) == 0
    flight.apply_request(SetParameters(controller, dict.fromkeys(values, 0.05)))
    assert not flight.fly(30).autopilot.cascade.shapers.reduced_axes
    assert flight.verdict.warning_counts["oscillation_detected"] == 1


def test_a_pilot_who_porpoises_under_the_autothrottle_is_no_oscillation():
    flight = start_flight(B738, Condition(20_000, 130_000, 270), tick_hz=10)
    flight.apply_request(Release(frozenset({"pitch"})))

    def move_stick(state, _):
        flight.link.commands = flight.link.commands._replace(elevator=0.02 * sin(2 * pi * state.time_s / 60))

    speeds_kt = []
    flight.fly(600, lambda state, commands: move_stick(state, commands) or speeds_kt.append(state.ias_kt))
    assert max(speeds_kt) - min(speeds_kt) > 10 and flight.metrics.warnings == []


def test_only_the_oscillating_axis_is_released():
    class Relay(Controller):
        name, inputs, outputs = "relay", ("bank_deg",), ("aileron",)

        def step(self, state, signals, dt_s):
            signals.aileron = 0.5 if state.roll_deg < signals.bank_deg else -0.5

    flight = start_flight(B738, CRUISE, delay_s=0.2).apply_request(
        UseController(ControllerInfo.from_class(Relay))
    )
    with pytest.raises(FlightError, match="roll loop oscillates"):
        flight.fly(90)
    assert flight.autopilot.axes == {"thrust", "pitch"}


def test_an_unreachable_speed_is_reported_as_saturation():
    flight = start_flight(B738, Condition(37_000, 165_000, 245), tick_hz=5)
    flight.apply_request(SetTargets(Speed("mach", 0.81))).fly(900)
    assert [event.get("control") for event in flight.metrics.warnings] == ["throttle"]


@pytest.mark.parametrize("delay_ticks", [0, 2, 5])
def test_the_delay_is_measured_from_the_echo_of_the_commands(delay_ticks):
    flight = start_flight(B738, CRUISE, tick_hz=20, delay_s=delay_ticks / 20)
    flight.apply_request(SetTargets(altitude_ft=35_500)).fly(15)
    assert flight.autopilot.lag_s == pytest.approx((delay_ticks + 1) / 20, rel=0.02)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (("FL380", 22, 16, 0.025), "sample_rate_too_low"),
        (("FL380", 22, 8, 0.025), "flown"),
        (("FL100", 60, 16, 0.0), "flown"),
        (("FL100", 10, 32, 0.0), "refused"),
    ],
)
def test_time_acceleration_settles_or_disengages(case, expected):
    assert monitors.fly_with_lag(*case) == (expected, 0.0)


@pytest.mark.parametrize("seed", range(5))
def test_an_ordinary_flight_raises_no_alarm(seed):
    assert monitors.fly_ordinary_flight(seed, 600) == []


def fly_controller(controller, duration_s, **targets):
    flight = start_flight(B738, CRUISE, tick_hz=10)
    flight.apply_request(UseController(ControllerInfo.from_class(controller), {}))
    flight.apply_request(SetTargets(**targets)).fly(duration_s)
    return flight


@pytest.mark.parametrize(
    ("controller", "axis"),
    [("altitude-hold:climb_fpm_per_ft=60", "pitch"), ("heading-hold:heading_time_constant_s=1", "roll")],
)
def test_a_slow_limit_cycle_is_detected_on_its_own_axis(controller, axis):
    flight = start_flight(B738, CRUISE, tick_hz=10, controllers=[controller])
    flight.apply_request(SetTargets(heading_deg=flight.state.heading_deg + 10, altitude_ft=35_300)).fly(120)
    assert [(event["event"], event["axis"]) for event in flight.metrics.warnings] == [
        ("oscillation_detected", axis)
    ]


def test_a_small_regular_response_to_light_gusts_is_no_oscillation():
    assert monitors.fly_ordinary_flight(30, 900) == []


def test_gusts_in_a_long_climb_are_no_oscillation():
    start = Condition(5_000, 38_000, 280, turbulence="moderate", seed=1)
    flight = start_flight(load_aircraft("f900"), start, tick_hz=10)
    flight.apply_request(SetTargets(altitude_ft=39_000)).fly(900)
    assert flight.metrics.warnings == []


class ConstantDescent(Controller):
    name = "constant-descent"
    outputs = ("vertical_speed_fpm",)

    def step(self, state, signals, dt_s):
        signals.vertical_speed_fpm = -1000.0


class FullSpeedbrake(Controller):
    name = "full-speedbrake"
    outputs = ("speedbrake",)

    def step(self, state, signals, dt_s):
        signals.speedbrake = 1.0


class FrozenElevator(Controller):
    name = "frozen-elevator"
    outputs = ("elevator",)

    def step(self, state, signals, dt_s):
        pass


def test_a_controller_that_ignores_its_target_is_reported():
    (event,) = fly_controller(ConstantDescent, 150).metrics.warnings
    assert (event["event"], event["quantity"]) == ("target_not_held", "altitude_ft")
    assert event["error"] < -1500


def test_a_speedbrake_that_does_not_extend_is_reported():
    flight = start_flight(load_aircraft("f900"), Condition(35_000, 35_000, 250), tick_hz=10)
    flight.apply_request(UseController(ControllerInfo.from_class(FullSpeedbrake), {}))
    (event,) = flight.fly(15).metrics.warnings  # this model has no speedbrake
    assert (event["event"], event["control"]) == ("control_saturated", "speedbrake")


def test_a_controller_whose_output_nothing_reads_is_reported():
    flight = fly_controller(ConstantDescent, 1)
    flight.apply_request(UseController(ControllerInfo.from_class(FrozenElevator), {})).fly(2)
    (event,) = flight.metrics.warnings
    assert (event["event"], event["controller"]) == ("controller_unused", "constant-descent")


@pytest.mark.parametrize(
    ("throttle", "start", "recovery_count"),
    [(0.0, Condition(20_000, 140_000, 220), 0), (1.0, Condition(10_000, 140_000, 320), 1)],
)
def test_pitch_holds_a_safe_speed_under_a_fixed_throttle(throttle, start, recovery_count):
    with closing(LoopbackHarness("xplane12", start=start, speed_up=3)) as harness:
        harness.run(3)
        assert not harness.engage(frozenset({"pitch", "roll"}))
        harness.emulator.get_actions()["throttle"](str(throttle))
        harness.set_targets(heading_deg=180)
        final = harness.run(80)[-1]
        envelope = harness.loop.autopilot.envelope
        assert len(harness.find_events("envelope_exceeded")) == recovery_count
        assert len(harness.find_events("envelope_recovered")) == recovery_count
        assert envelope.min_ias_kt < final.ias_kt < envelope.max_ias_kt
        assert final.heading_deg == pytest.approx(180, abs=1)
