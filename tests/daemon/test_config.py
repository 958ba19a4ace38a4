from pathlib import Path

import pytest

from sild.client import Client
from sild.daemon.config import load_config
from sild.errors import InputError
from sild.paths import SHIPPED_DIRECTORY


def write_config(tmp_path, text, **options):
    (tmp_path / "sild.toml").write_text(text, **options)
    return tmp_path / "sild.toml"


def test_the_defaults_stay_on_loopback():
    config = load_config(SHIPPED_DIRECTORY / "config" / "sild.toml")
    assert (config.listen_address, config.send_address) == (("127.0.0.1", 49004), ("127.0.0.1", 49000))
    assert config.tick_hz == 50


def test_flags_outrank_the_environment_which_outranks_the_file(tmp_path, monkeypatch):
    file = write_config(
        tmp_path, 'tick_hz = 10\ntelemetry_hz = 2\nsim = "xplane"\n[start]\nseed = 1\nweight = "65t"'
    )
    monkeypatch.setenv("SILD_TICK_HZ", "20")
    monkeypatch.setenv("SILD_TELEMETRY_HZ", "3")
    monkeypatch.setenv("SILD_START__SEED", "7")
    monkeypatch.setenv("SILD_PLUGINS", "/a")
    monkeypatch.setenv("SILD_XPLANE__VERSION", "11")
    config = load_config(file, tick_hz=30, sim=None, start={"altitude": "FL300", "seed": None})
    assert (config.tick_hz, config.telemetry_hz, config.sim, config.xplane.version) == (30, 3, "xplane", 11)
    assert (config.start.seed, config.start.altitude, round(config.start.weight)) == (7, 30000, 143300)
    assert config.plugin_directories == [Path("/a")]


def test_paths_are_relative_to_the_file_and_the_client_finds_the_socket(tmp_path, monkeypatch):
    file = write_config(tmp_path, 'socket = "s"\nplugins = ["laws"]\n', encoding="utf-8-sig", newline="\r")
    monkeypatch.setenv("SILD_CONFIG", str(file))
    assert load_config().plugin_directories == [tmp_path / "laws"]
    assert Client().path == load_config().socket == tmp_path / "s"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tickhz = 5", "unknown key 'tickhz'"),
        ("[start]\naltitud = 3", "unknown key 'start.altitud'"),
        ("tick_hz = 0", "tick_hz = 0"),
        ("tick_hz = nan", "tick_hz"),
        ('sim = "msfs"', "'jsbsim', 'xplane' or 'flightgear'"),
        ('[start]\nspeed = "fast"', "M0.78"),
        ("plugins = 3", "plugins = 3"),
        ('log_dir = "a\\u0000"', "NUL"),
        ("tick_hz = " + "9" * 5000, "digits"),
        ("tick_hz = 0x" + "9" * 5000, "tick_hz"),
        ("sim = ", "not valid TOML"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested"),
        ("#" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=range(13),
)
def test_an_invalid_setting_is_named_in_the_error(tmp_path, text, expected):
    with pytest.raises(InputError, match=expected):
        load_config(write_config(tmp_path, text))


def test_a_port_may_be_a_number_and_a_name_may_start_with_a_tilde(tmp_path):
    config = load_config(
        str(write_config(tmp_path, 'sim = "xplane"\nlisten = 5000\nschedule = "~draft.json"'))
    )
    assert (config.listen_address, config.schedule) == (("127.0.0.1", 5000), tmp_path / "~draft.json")


def test_an_unknown_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("SILD_TICKHZ", "5")
    with pytest.raises(InputError, match="SILD_TICKHZ"):
        load_config()


def test_a_route_can_be_a_shipped_name(tmp_path):
    shipped_path = SHIPPED_DIRECTORY / "config" / "routes" / "paper-even.csv"
    file = write_config(tmp_path, 'route = "paper-even"')
    assert load_config(route="paper-even").route == load_config(file).route == shipped_path
    (tmp_path / "paper-even").touch()
    assert load_config(file).route == tmp_path / "paper-even"
