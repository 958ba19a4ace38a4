"""Imports a jet, a turboprop and a piston aircraft. The benchmark imports all the bundled models."""

import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import jsbsim
import pytest

import sild
from sild.flight.aircraft import SHIPPED_AIRCRAFT, load_aircraft
from sild.flight.state import Commands
from sild.runtime.requests import SetParameters
from sild.sims.embedded import EmbeddedSim
from sild.sims.settled_trim import SettledTrim, TrimConvergenceError
from sild.studies.aircraft_import.limits import estimate_envelope
from sild.studies.aircraft_import.model_files import copy_model, find_model_file
from sild.studies.simulation.flight import Flight, FlightError
from tests.support.commands import run_sild, run_sild_json
from tests.support.flown_margins import compute_cruise_margins, get_cruise_condition, is_stable_in_flight


@pytest.fixture(scope="module")
def imported_c172p(tmp_path_factory):
    return sild.import_aircraft("c172p", out=tmp_path_factory.mktemp("c172p"))


@pytest.fixture
def own_model(tmp_path):
    directory = shutil.copytree(SHIPPED_AIRCRAFT / "f900", tmp_path / "my model")
    (directory / "profile.toml").unlink()
    return directory


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def estimate_aircraft(name, directory):
    return estimate_envelope(copy_model(find_model_file(name), directory), directory).aircraft


def assert_trimmed(aircraft):
    sim = EmbeddedSim(aircraft, get_cruise_condition(aircraft))
    initial = sim.read()
    final = sim.advance(Commands(initial.throttle, 0.0, 0.0, 0.0), 500)
    assert initial.weight_lb == pytest.approx(aircraft.cruise.weight_lb, abs=1)
    assert final.ias_kt == pytest.approx(aircraft.cruise.speed_kt, abs=0.3)
    assert abs(final.vertical_speed_fpm) < 30 and abs(final.roll_deg) < 0.5
    assert initial.fuel_flow_pph == pytest.approx(final.fuel_flow_pph, rel=0.02)


def test_command_imports_a_jet_that_flies_after_it_is_moved(tmp_path):
    result = run_sild_json("aircraft", "import", "737", "--out", "first", cwd=tmp_path)
    assert result["engine_type"] == "jet"
    assert result["aircraft"]["limits"]["empty_weight_lb"] == 83_000
    assert "empty_weight_lb" not in result["estimates"] and "vmo_kt" in result["estimates"]
    assert [path.name for path in tmp_path.iterdir()] == ["first"]
    directory = (tmp_path / "first").rename(tmp_path / "second")
    assert not ElementTree.parse(directory / "737.xml").findall("input")
    flight = run_sild_json("fly", "--aircraft", directory, "--duration", "60")
    assert flight["verdict"]["outcome"] == "ok" and flight["altitude_rms_ft"] < 5


def test_piston_limits_are_near_the_published_figures(imported_c172p):
    """The Cessna 172P's handbook: 2,400 lb, a clean stall at 51 KCAS, and VNE 158 KIAS."""
    limits = imported_c172p.aircraft.limits
    assert limits.max_weight_lb == pytest.approx(2400, rel=0.1)
    assert limits.min_speed_kt == pytest.approx(1.3 * 51, rel=0.1)
    assert limits.vmo_kt == pytest.approx(158, rel=0.1)
    profile_lines = (imported_c172p.aircraft.directory / "profile.toml").read_text().splitlines()
    assert {line.split()[0] for line in profile_lines if "# estimate" in line} == set(
        imported_c172p.estimates
    )


def test_piston_starts_trimmed_and_has_its_margins(imported_c172p):
    assert_trimmed(imported_c172p.aircraft)
    assert len(imported_c172p.margins) == 7
    assert all(loop.gain_db >= 6 and loop.phase_deg >= 45 for loop in imported_c172p.margins.values())


@pytest.mark.parametrize("surface", ["elevator", "aileron"])
def test_computed_gain_margin_matches_the_flown_one(imported_c172p, surface):
    gain_db = compute_cruise_margins(imported_c172p.aircraft)[surface].gain_db
    assert is_stable_in_flight(imported_c172p.aircraft, surface, gain_db=gain_db - 2)
    assert not is_stable_in_flight(imported_c172p.aircraft, surface, gain_db=gain_db + 2)


@pytest.mark.parametrize("name", ["DHC6", "f16"])
def test_turboprop_and_fly_by_wire_models_start_trimmed(name, tmp_path):
    assert_trimmed(estimate_aircraft(name, tmp_path))


def test_trim_falls_back_to_jsbsim(monkeypatch):
    def raise_convergence_error(_):
        raise TrimConvergenceError("no convergence")

    monkeypatch.setattr("sild.sims.trim._trim_by_newton", lambda *_: None)
    monkeypatch.setattr(SettledTrim, "find_throttle", raise_convergence_error)
    assert_trimmed(load_aircraft("f900"))


def test_copy_removes_io_from_included_files_and_keeps_channel_inputs(own_model, tmp_path):
    (own_model / "Systems").mkdir(exist_ok=True)
    (own_model / "Systems" / "logger.xml").write_text(
        '<!-- license --><system name="logger"><output name="log.csv" type="CSV" rate="1"/>'
        '<channel name="a"><pure_gain name="test/a"><input>inertia/pointmass-weight-lbs</input>'
        "<output>test/b</output></pure_gain></channel></system>"
    )
    directives = '<system file="logger"/><output file="elsewhere"/><input port="5137"/>'
    replace_text(own_model / "f900.xml", "</fdm_config>", directives + "</fdm_config>")
    (output_directory := tmp_path / "out").mkdir()
    copy_model(find_model_file(own_model), output_directory)
    model = ElementTree.parse(output_directory / "f900.xml")
    assert not model.findall("input") and not model.findall("output")
    system = (output_directory / "Systems" / "logger.xml").read_text()
    assert "log.csv" not in system and "<output>test/b</output>" in system and "license" in system
    assert "<input>inertia/pointmass-weight-lbs[1]</input>" in system  # the payload station is now first


def test_own_model_finds_its_engines_in_the_package(tmp_path):
    source = tmp_path / "mine"
    source.mkdir()
    shutil.copy(Path(jsbsim.get_default_root_dir(), "aircraft/B747/B747.xml"), source / "big jet.xml")
    (output_directory := tmp_path / "out").mkdir()
    aircraft = estimate_aircraft(source, output_directory)
    assert (aircraft.name, aircraft.engines) == ("big_jet", 4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sgs233", "no engine"),
        ("ah1s", "rotorcraft"),
        ("X15", "rocket_engine"),
        ("ZLT-NT", "airship"),
        ("f104", "systems/radar/range does not exist"),
        ("c999", "is unknown: use a path, or one of 737, "),
    ],
)
def test_refusal_names_the_cause_and_writes_nothing(name, cause, tmp_path):
    with pytest.raises(sild.InputError, match=cause):
        sild.import_aircraft(name, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</fdm_config>", "", "is not valid XML"),
        ("</fdm_config>", '<system file="absent"/></fdm_config>', "<system> file absent.xml is missing"),
    ],
)
def test_invalid_own_model_is_refused(own_model, tmp_path, old, new, cause):
    replace_text(own_model / "f900.xml", old, new)
    with pytest.raises(sild.InputError, match=cause):
        sild.import_aircraft(own_model, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("code", "timeout_s", "cause"),
    [
        ("import os; os.abort()", 60, "crashes JSBSim"),
        ("import time; time.sleep(60)", 1, "did not finish in 1 s"),
    ],
)
def test_aborted_or_hung_process_is_a_refusal(code, timeout_s, cause, tmp_path, monkeypatch):
    run_process = subprocess.run

    def run_faulty_process(command, **options):
        return run_process([command[0], "-c", code], cwd=tmp_path, **options)

    monkeypatch.setattr(subprocess, "run", run_faulty_process)
    with pytest.raises(sild.InputError, match=cause):
        sild.import_aircraft("A4", out=tmp_path / "out", timeout_s=timeout_s)
    assert not (tmp_path / "out").exists()


def test_existing_files_are_not_replaced(tmp_path):
    (tmp_path / "profile.toml").write_text("edited")
    result = run_sild("aircraft", "import", "A4", "--out", tmp_path, status=2)
    assert "not an empty directory" in result.stderr
    assert (tmp_path / "profile.toml").read_text() == "edited"


@pytest.mark.parametrize(("rate_gain_factor", "is_oscillating"), [(1, False), (8, True)])
def test_a_light_aircraft_in_turbulence_raises_an_alarm_only_if_it_oscillates(
    imported_c172p, rate_gain_factor, is_oscillating
):
    aircraft = imported_c172p.aircraft
    start = replace(get_cruise_condition(aircraft), turbulence="moderate", seed=1)
    flight = Flight(aircraft, start, delay_s=0.06)
    flight.apply_request(
        SetParameters("pitch-hold", {"elevator_per_dps": rate_gain_factor * aircraft.loops.elevator_per_dps})
    )
    with suppress(FlightError):
        flight.fly(120)
    assert (
        any(event["event"] == "oscillation_detected" for event in flight.metrics.warnings) == is_oscillating
    )
