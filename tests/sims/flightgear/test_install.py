import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sild.cli.commands import setup
from sild.cli.main import build_parser
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.state import State
from sild.sims.flightgear.install import install_files
from sild.sims.flightgear.link import DEFAULT_LISTEN, DEFAULT_SEND
from sild.sims.flightgear.properties import SOURCES, resolve_paths
from sild.sims.flightgear.telemetry import TELEMETRY_BYTES
from tests.sims.flightgear.link_driver import CRUISE
from tests.support.commands import run_sild, run_sild_json


def build_profile(**properties):
    return load_aircraft().model_copy(update={"flightgear_properties": properties})


def test_every_state_field_has_a_source():
    assert set(SOURCES) >= set(State._fields)


def test_the_printed_command_survives_a_shell(tmp_path):
    directory = tmp_path / "it's $HOME; ü"
    result = run_sild_json("setup", "flightgear", "--dir", directory)
    assert shlex.split(result["command"]) == result["argv"]
    assert f"--data={directory}" in result["argv"]
    assert "--generic=socket,out,120,127.0.0.1,15500,udp,sild-b738" in result["argv"]
    assert "--generic=socket,in,120,127.0.0.1,15501,udp,sild-b738" in result["argv"]
    assert not any(option.startswith(("--telnet", "--httpd", "--props")) for option in result["argv"])
    assert result["run"] == "sild run --sim flightgear --listen 127.0.0.1:15500 --send 127.0.0.1:15501"
    assert result["command"] in run_sild("setup", "flightgear", "--dir", directory).stdout.splitlines()


def test_a_second_aircraft_leaves_the_first_ones_files_alone():
    first = run_sild_json("setup", "flightgear")
    before = {path: path.read_bytes() for path in Path(first["dir"]).rglob("*b738*.xml")}
    second = run_sild_json("setup", "flightgear", "--aircraft", "f900", "--speed", "M0.78")
    assert second["run"].endswith("--aircraft f900")
    assert len(before) == 4 and before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--altitude", "FL450"], "ceiling"),
        (["--altitude", "1e9", "--speed", "M0.7"], "ceiling"),
        (["--speed", "M0.9"], "MMO"),
        (["--altitude", "FL410", "--weight", "174000", "--speed", "240"], "174,000"),
        (["--speed", "econ"], "econ"),
        (["--weight", "heavy"], "weight"),
        (["--listen", "nowhere"], "listen"),
        (["--send", "127.0.0.1:15500"], "own port"),
    ],
)
def test_bad_input_is_reported_and_writes_nothing(tmp_path, options, expected_message):
    assert expected_message in run_sild("setup", "flightgear", "--dir", tmp_path, *options, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_replaced_property_reaches_the_protocol_file(tmp_path):
    throttle, flow = "/controls/engines/current-engine/throttle", "/engines/total-flow-pph"
    profile = build_profile(throttle=throttle, fuel_flow_pph=flow)
    protocol = ElementTree.parse(
        install_files(profile, CRUISE, tmp_path, DEFAULT_LISTEN, DEFAULT_SEND)["protocol"]
    )
    nodes = [chunk.findtext("node") for chunk in protocol.findall("generic/output/chunk")]
    assert {node for node in nodes if "throttle" in node} == {throttle}
    assert nodes.count(flow) == 1  # the columns of the engines are summed
    assert 8 * len(nodes) == TELEMETRY_BYTES


@pytest.mark.parametrize(
    "properties", [{"throtle": "/a"}, {"mach": "mach"}, {"mach": '/a"]; x();'}, {"mach": "/a[{engine}]"}]
)
def test_a_bad_replacement_is_rejected_with_its_key(properties):
    with pytest.raises(InputError, match=f"flightgear_properties.{next(iter(properties))}"):
        resolve_paths(build_profile(**properties))


def test_a_section_in_a_file_of_its_own_is_installed(tmp_path):
    directory = shutil.copytree(load_aircraft().directory, tmp_path / "split")
    aircraft = load_aircraft(directory)
    model = ElementTree.parse(model_path := directory / f"{aircraft.jsbsim_model}.xml")
    ElementTree.ElementTree(aerodynamics := model.find("aerodynamics")).write(directory / "Aero.xml")
    aerodynamics.clear()
    aerodynamics.set("file", "Aero")
    model.write(model_path)
    install_files(aircraft, CRUISE, tmp_path / "out", DEFAULT_LISTEN, DEFAULT_SEND)
    assert (tmp_path / "out/Aircraft/sild-b738/Aero.xml").read_text() == (directory / "Aero.xml").read_text()


def test_a_models_own_sockets_are_removed(tmp_path):
    directory = shutil.copytree(load_aircraft().directory, tmp_path / "mine")
    model = directory / "b738.xml"
    model.write_text(model.read_text().replace("</fdm_config>", '<input port="5137"/></fdm_config>'))
    result = install_files(load_aircraft(directory), CRUISE, tmp_path / "out", DEFAULT_LISTEN, DEFAULT_SEND)
    assert ElementTree.parse(tmp_path / "out/Aircraft/sild-b738/b738.xml").find("input") is None
    assert shlex.split(result["run"])[-1] == str(directory)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "c172p --httpd=80"}, "must be a name"),
        ({"model": "c172p", "aircraft": "b738"}, "omit --aircraft"),
        ({"model": "c172p", "altitude": "4000"}, "both --altitude and"),
        ({"model": "c172p", "altitude": "4000", "speed": "econ"}, "numeric --speed"),
    ],
)
def test_invalid_options_for_an_aircraft_with_no_profile_write_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        setup.flightgear(dir=tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_an_aircraft_with_no_profile_starts_on_the_ground_and_leads_to_identify(tmp_path, capsys):
    setup.flightgear(dir=tmp_path, model="dhc2")
    output = capsys.readouterr().out
    assert "--aircraft=dhc2" in output and "--altitude" not in output
    program, *arguments = shlex.split(output.splitlines()[-1])
    assert (program, arguments[0]) == ("sild", "identify")
    build_parser().parse_args(arguments, exit_on_error=False)
