"""`sild identify` against emulators that hide their model, checked by brute force and by linearization."""

import json
import os
import signal
from subprocess import PIPE, Popen

import pytest

import sild
from sild.control.schedule import load_schedule_or_default
from sild.emulators.network import NetworkFaults
from sild.errors import InputError, SildError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition, FlightCondition
from sild.report.build import report
from sild.sims.description import AircraftDescription
from sild.sims.embedded import EmbeddedSim
from sild.studies.identification.initial_profile import build_initial_profile
from sild.studies.identification.profile_files import format_profile, read_estimates
from tests.support.commands import SILD
from tests.support.identification import (
    compute_losses_pct,
    compute_true_margins,
    identify_emulator,
    open_emulator,
)
from tests.support.performance import write_altered_drag

B738, F900 = load_aircraft("b738"), load_aircraft("f900")


def act_at(time_s, action):
    """Return a progress callback that calls `action` once, at `time_s` of flight."""
    pending = [action]
    return lambda phase, flown_s: flown_s >= time_s and pending and pending.pop()()


def test_a_hidden_aircraft_is_identified_with_no_profile(tmp_path):
    hidden = write_altered_drag(B738, tmp_path / "hidden", induced=0.01, critical_mach=0.66)
    start = Condition(29_000, 130_000, 280, wind_from_deg=200, wind_kt=40, turbulence="light")
    with open_emulator(hidden, start=start, speed_up=12) as harness:
        result = identify_emulator(harness, tmp_path / "out")
        assert not harness.is_overridden() and harness.watchdog.release is None
        assert harness.emulator.state.ias_kt == pytest.approx(280, abs=8)
    assert result["complete"] and result["flight_time_s"] <= 1200 and not result["warnings"]
    losses_pct = compute_losses_pct(hidden, result)
    assert losses_pct[0] < 1 and losses_pct[-4000] < 2 and losses_pct[4000] < 2
    for margins in compute_true_margins(hidden, result).values():
        assert margins.gain_db >= 6 and margins.phase_deg >= 45
    aircraft = load_aircraft(tmp_path / "out")
    assert (aircraft.engines, aircraft.limits.mmo, aircraft.limits.max_weight_lb) == (2, 0.82, 174_200)
    assert read_estimates(aircraft).keys() == {"min_speed_kt", "ceiling_ft", "max_bank_deg", "max_climb_fpm"}
    assert load_schedule_or_default(aircraft).header.fuel is not None
    page = report(tmp_path / "out", out=tmp_path / "report.html")
    assert page["kind"] == "identification" and {"fuel-per-mile", "pitch-rate-dps"} <= set(page["plots"])


def test_thrust_alone_is_identified_under_the_simulators_autopilot(tmp_path):
    with open_emulator(F900, F900, "flightgear", speed_up=15) as harness:
        autopilot, held_axes = harness.emulator.autopilot, set()
        autopilot.altitude_ft, autopilot.heading_deg = F900.cruise.altitude_ft, 130.0
        result = identify_emulator(
            harness, tmp_path, "thrust", lambda *_: held_axes.update(harness.emulator.get_held_axes())
        )
    assert result["complete"] and held_axes == {"thrust"} and list(result["margins"]) == ["throttle"]
    assert compute_losses_pct(F900, result)[0] < 1
    aircraft = load_aircraft(tmp_path)
    assert (aircraft.name, aircraft.limits) == (F900.name, F900.limits)
    assert aircraft.loops.elevator_per_deg == F900.loops.elevator_per_deg
    assert aircraft.loops.speed_kp != F900.loops.speed_kp
    assert sild.fly(aircraft=str(tmp_path), speed="econ", duration=20).verdict["outcome"] == "ok"


def test_a_pilots_input_releases_every_axis_and_keeps_the_dynamics(tmp_path):
    wrong_gains = B738.loops.model_copy(update={"elevator_per_deg": 3.0, "aileron_per_deg": 1.0})
    profile = B738.model_copy(update={"loops": wrong_gains})
    with open_emulator(B738, profile, speed_up=3, faults=NetworkFaults(delay_s=0.019)) as harness:
        move_stick = act_at(130, lambda: harness.emulator.pilot.deflect_control("aileron", 0.3))
        result = identify_emulator(harness, tmp_path, progress=move_stick)
        assert not harness.is_overridden()
    assert not result["complete"] and "pilot" in result["stop_reason"] and result["flight_time_s"] < 133
    # A command is a tick late, as is the sample before it, and each tick is 0.06 s of flight.
    assert result["delay_s"] == pytest.approx(0.09, abs=0.035)
    for name, margins in compute_true_margins(B738, result).items():
        assert margins.gain_db >= 6 and margins.phase_deg >= 45, name
    schedule, sweep = load_schedule_or_default(load_aircraft(tmp_path)), result["sweep"]
    speed_kt = schedule.look_up(FlightCondition(35_000, 140_000, 0, 0)).speed_kt
    assert sweep["min_speed_kt"] - 1 <= speed_kt <= sweep["max_speed_kt"] + 1


def test_ctrl_c_before_the_design_keeps_the_profiles_gains(tmp_path):
    interrupt = act_at(15, lambda: os.kill(os.getpid(), signal.SIGINT))
    handler = signal.getsignal(signal.SIGINT)  # a background job ignores the signal
    result = sild.identify(aircraft="f900", out=tmp_path, progress=interrupt)
    assert result["stop_reason"] == "it was interrupted" and not result["margins"]
    assert load_aircraft(tmp_path).loops == F900.loops
    assert signal.getsignal(signal.SIGINT) is handler
    assert "incomplete" in report(tmp_path, out=tmp_path / "report.html")["conclusion"][0]


def test_a_stop_with_nothing_learned_writes_nothing(tmp_path):
    with open_emulator(B738) as harness, pytest.raises(SildError, match="nothing learned"):
        identify_emulator(harness, tmp_path / "out", progress=act_at(2, harness.emulator.reset))
    assert not (tmp_path / "out").exists()


def test_a_profile_of_another_aircraft_is_refused(tmp_path):
    with open_emulator(F900, B738, fps=10) as harness, pytest.raises(InputError, match="does not fit"):
        identify_emulator(harness, tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": "pitch"}, "must include thrust"),
        ({"axes": ["thrust", "yaw"]}, "'yaw' is unknown"),
        ({"listen": "127.0.0.1:5000"}, "for a live simulator"),
        ({"sim": "xplane", "altitude": "FL300"}, "--altitude is for --sim jsbsim"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        sild.identify(out=tmp_path, **options)


def test_the_command_shows_progress_and_reports_after_ctrl_c(tmp_path):
    command = [*SILD, "identify", "--aircraft", "f900", "--axes", "thrust", "--out", tmp_path, "--json"]
    with Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        assert any("accelerating" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=120)
    assert process.returncode == 130, errors
    result = json.loads(output)
    assert not result["complete"] and 100 <= result["flight_time_s"] < 1000
    changed = {name for name, gain in F900.loops if result["gains"][name] != gain}
    assert list(result["margins"]) == ["throttle"] and changed == {"speed_kp", "speed_ki"}
    assert "Forward acceleration" in (tmp_path / "report.html").read_text()


def test_a_directory_that_is_not_empty_is_kept(tmp_path):
    (tmp_path / "schedule.json").write_text("mine")
    with pytest.raises(InputError, match="not an empty directory"):
        sild.identify(out=tmp_path)
    assert (tmp_path / "schedule.json").read_text() == "mine"


def test_unreported_limits_are_estimates_that_contain_the_flight(tmp_path):
    start = Condition(30_000, 36_000, 240)
    state = EmbeddedSim(F900, start).read()
    aircraft, estimates = build_initial_profile(AircraftDescription('my "jet"', 3), state, tmp_path)
    aircraft.check(start)
    assert estimates.keys() == aircraft.limits.model_fields_set
    aircraft = aircraft.model_copy(update={"flightgear_properties": {"throttle": "/a/b[{engine}]"}})
    (tmp_path / "profile.toml").write_text(format_profile(aircraft, ["two\nlines"], estimates))
    loaded = load_aircraft(tmp_path)
    assert loaded.model_dump() == aircraft.model_dump()
    assert read_estimates(loaded) == estimates and loaded.name == "my-jet"
