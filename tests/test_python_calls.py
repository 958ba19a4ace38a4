"""The Python calls behind the commands that no study's tests cover."""

from itertools import count

import pytest

import sild
from tests.support.daemons import PortPair


@pytest.mark.parametrize("sim", ["xplane", "flightgear"])
def test_emulate_runs_until_it_is_told_to_stop(sim):
    _, listen, _, send = PortPair().simulator_flags
    call_counts = count()
    result = sild.emulate(
        sim, listen=listen, send=send, heading=80, should_stop=lambda: next(call_counts) > 5
    )
    assert result["frames"] > 0 and result["heading_deg"] == pytest.approx(80, abs=0.1)


def test_emulate_rejects_an_unknown_simulator():
    with pytest.raises(sild.InputError, match="must be xplane or flightgear"):
        sild.emulate("jsbsim")


def test_the_calls_take_paths_as_strings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sild.create_plugin("mine", "speed", "laws").is_file()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))  # it writes the default configuration
    assert sild.install_unit(directory="units")["unit"] == "units/sild.service"
    assert "fgfs" in sild.install_flightgear_files("flightgear")["command"]
    assert sild.diagnose_simulator("jsbsim", duration=1)["ok"]
    sild.fly(duration=1, out="run")
    assert sild.replay_run("run", plugins="laws").get_failure() is None
    assert next(sild.follow_logs("run")).name == "run"
