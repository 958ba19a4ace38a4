"""`sild emulate` and `sild doctor` as real processes."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from sild.daemon.config import load_config
from sild.sims.xplane.link import DEFAULT_LISTEN, DEFAULT_SEND
from sild.sims.xplane.protocol import decode_data
from tests.support.commands import SILD, find_free_udp_port, run_sild, run_sild_json


@contextmanager
def start_emulator(sim, *options):
    """Yield the process, and the flags with which a link reaches it."""
    listen, send = (f"127.0.0.1:{find_free_udp_port()}" for _ in range(2))
    arguments = [*SILD, "emulate", sim, "--listen", listen, "--send", send, "--duration", "600", *options]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(arguments, text=True, **pipes) as process:
        try:
            assert "emulating" in process.stderr.readline()
            yield process, ["--sim", sim, "--listen", send, "--send", listen]
        finally:
            process.terminate()


def test_the_doctor_passes_the_emulator_saves_a_capture_and_detects_a_pause(tmp_path):
    capture = tmp_path / "capture.jsonl"
    with start_emulator("xplane", "--version", "11", "--unticked", "--speed", "270", "--json") as (
        process,
        link_flags,
    ):
        report = run_sild_json("doctor", *link_flags, "--capture", capture)
        assert report["ok"] and "X-Plane 11" in str(report["findings"])
        header, *packets = map(json.loads, capture.read_text().splitlines())
        assert header["format"] == 1 and header["findings"] == report["findings"]
        speeds = [groups[3][0] for packet in packets if (groups := decode_data(bytes.fromhex(packet["hex"])))]
        assert speeds[-1] == pytest.approx(270, abs=1)
        assert "already exists" in run_sild("doctor", *link_flags, "--capture", capture, status=2).stderr

        print("pause", file=process.stdin, flush=True)
        assert "pause: done" in process.stderr.readline()
        assert "X-Plane is paused" in run_sild("doctor", *link_flags, "--duration", "2", status=1).stdout
        process.terminate()
        assert json.loads(process.stdout.read())["frames"] > 100 and process.wait() == 0


def test_the_doctor_passes_the_flightgear_emulator():
    with start_emulator("flightgear") as (_, link_flags):
        assert run_sild_json("doctor", *link_flags, "--duration", "2")["ok"]


def test_the_doctor_names_a_port_in_use():
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        (finding,) = run_sild_json("doctor", "--listen", port, "--send", find_free_udp_port(), status=1)[
            "findings"
        ]
    assert f"port {port} is already in use" in finding["detail"] and "--listen" in finding["remedy"]


def test_the_daemon_and_the_emulator_default_to_the_same_ports():
    config = load_config(sim="xplane")
    assert (config.listen_address, config.send_address) == (DEFAULT_LISTEN, DEFAULT_SEND)
    assert (DEFAULT_LISTEN, DEFAULT_SEND) == (("127.0.0.1", 49004), ("127.0.0.1", 49000))


@pytest.mark.parametrize(
    ("option", "value", "expected"),
    [
        ("--version", "10", "10"),
        ("--loss", "20", "loss 20"),
        ("--jitter", "50", "50ms"),
        ("--fps", "0", "fps 0"),
        ("--altitude", "FL500", "ceiling"),
    ],
)
def test_an_invalid_option_is_named(option, value, expected):
    ports = "--listen", find_free_udp_port(), "--send", find_free_udp_port()
    assert expected in run_sild("emulate", "xplane", *ports, option, value, status=2).stderr


@pytest.mark.parametrize("version", [11, 12])
def test_the_daemon_flies_the_emulator(tmp_path_factory, version):
    directory = tmp_path_factory.mktemp("fly")
    socket_flags = "--socket", directory / "s"
    start_flags = (
        "--altitude",
        "FL330",
        "--speed",
        "262",
        "--heading",
        "350",
        "--wind",
        "250/40",
        "--speed-up",
        "8",
    )
    with start_emulator("xplane", "--version", str(version), "--unticked", *start_flags) as (_, link_flags):
        arguments = [*SILD, "run", *link_flags, *socket_flags, "--log-dir", directory]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as daemon:
            try:
                while not socket_flags[1].exists():
                    assert daemon.poll() is None
                    time.sleep(0.05)
                for words in ("set speed 272", "set heading 20", "set altitude 33500", "engage"):
                    run_sild("ctl", *socket_flags, *words.split())
                end_s = run_sild_json("ctl", *socket_flags, "status")["sim_time_s"] + 90
                while (status := run_sild_json("ctl", *socket_flags, "status"))["sim_time_s"] < end_s:
                    assert status["mode"] == "engaged", status
                    time.sleep(2)
            finally:
                daemon.terminate()
    state = status["state"]
    assert (state["ias_kt"], state["heading_deg"]) == pytest.approx((272, 20), abs=1)
    assert state["altitude_ft"] == pytest.approx(33_500, abs=20) and status["fuel"]["used_lb"] > 100
