"""`sild watch` and `sild logs`, against the real daemon."""

import json
import os
import pty
import re
import select
import subprocess
import termios
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from sild import fly
from sild.client import Client, NoDaemonError
from sild.errors import SildError
from sild.navigation.route import SHIPPED_ROUTES
from sild.record import layout
from sild.record.log_follower import follow_logs
from sild.record.sinks import LogFile
from sild.runtime.verdict import Verdict
from sild.ui.dashboard import Dashboard, format_sparkline
from sild.ui.watch import run_dashboard
from tests.support.commands import SILD, run_sild, run_sild_json
from tests.support.daemons import start_daemon, wait_until
from tests.support.recordings import INJECTION_STRINGS, build_cruise_columns, write_run

CONTROLLER = """
from sild import Controller

class FixedBank(Controller):
    name = "fixed-bank"
    inputs = ()
    outputs = ("bank_deg",)

    def step(self, state, signals, dt_s):
        signals.bank_deg = 0.0
"""


@contextmanager
def start_sild(*arguments, **options):
    with subprocess.Popen([*SILD, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def try_get_status(client):
    try:
        return client.status()
    except NoDaemonError:
        return None


def test_sparkline_shows_trend_and_gaps_but_not_noise():
    assert format_sparkline([0, 10, float("nan"), 5], 1) == "▁█ ▄"
    assert len(set(format_sparkline([250.0, 250.001, 249.999], 1))) == 1


def test_full_dashboard_fits_80_by_24_and_escapes_names(tmp_path):
    with start_daemon(tmp_path) as daemon:
        daemon.client.route(SHIPPED_ROUTES / "paper-odd.csv")
        status = daemon.wait_for_status(lambda status: status["route"]["waypoint"])
        assert "ENGAGED" in run_sild("watch", "--socket", daemon.socket).stdout
        assert run_sild_json("watch", "--socket", daemon.socket)["events"][0]["event"] == "started"
    status["route"]["waypoint"] = "\x1b[2J[red]\n"
    status["laws"]["heading"] = "<i>odd</i>"
    status["controllers"] = {"lqr": {"mode": "active", "outputs": ["elevator", "throttle"]}}
    status["advice"] = {"predicted_flow_pph": 5100.0, "best_level_ft": 37000.0, "best_level_saving_pct": 1.5}
    status["budget"] = {"burned_lb": 10.0, "budget_lb": 9000.0}
    dashboard = Dashboard(0.5)
    dashboard.update_status(
        status, [{"event": "law_failed", "level": "error", "reason": INJECTION_STRINGS[1] * 9}] * 50
    )
    lines = dashboard.render_lines(80, 24)
    assert len(lines) == 24
    assert all(line.cell_len <= 80 and line.plain.isprintable() for line in lines)
    screen = "\n".join(line.plain for line in lines)
    for part in (
        r"\x1b[2J[red]\n",
        "<i>odd</i>",
        "FL370",
        "9,000",
        "●",
        "missed",
        "kp ",
        "law_failed",
        "35,000",
    ):
        assert part in screen
    assert len(dashboard.render_lines(20, 5)) == 5

    # Level at 5,000 ft on a QNH of 1030 hPa.
    status["state"]["altitude_ft"] = 4546.0
    status["targets"] |= {"altitude_ft": 5000.0, "altimeter": "qnh", "pressure_altitude_ft": 4546.0}
    dashboard.update_status(status, [])
    rows = [line.plain.split() for line in dashboard.render_lines(80, 24)]
    assert ["altitude", "ft", "5,000", "5,000", "+0"] in [row[:5] for row in rows]


def test_watch_asks_to_restart_a_daemon_of_the_last_release():
    client = SimpleNamespace(status=lambda: {"version": "0.1.0", "mode": "engaged"})
    with pytest.raises(SildError, match=r"version 0\.1\.0; restart it"):
        run_dashboard(client, 0.5, once=True)


def test_watch_shows_the_engaged_axes_controllers_and_verdict(tmp_path):
    (tmp_path / "fixed_bank.py").write_text(CONTROLLER)
    with start_daemon(tmp_path, "--plugins", tmp_path, "--controller", "fixed-bank") as daemon:
        daemon.run_ctl("release", "pitch")
        daemon.wait_for_status(lambda status: status["controllers"]["fixed-bank"]["mode"] == "active")
        screen = run_sild("watch", "--socket", daemon.socket).stdout
        status = daemon.get_status()
    assert re.search(r"^axes +thrust roll +verdict \w+", screen, re.MULTILINE)
    assert "controllers fixed-bank (active: bank_deg)" in screen
    for events, expected in [
        ([], "verdict ok"),
        ([{"event": "constraint_missed", "level": "warning"}] * 2, "verdict warning: constraint_missed ×2"),
        ([{"event": "law_failed", "level": "error", "law": "lqr"}], "verdict failed: law_failed (lqr)"),
    ]:
        dashboard = Dashboard(0.5)
        dashboard.update_status(status | {"verdict": Verdict(events).describe()}, [])
        assert any(expected in line.plain for line in dashboard.render_lines(80, 24))


def test_watch_and_logs_continue_after_a_daemon_restart(tmp_path_factory):
    directory = tmp_path_factory.mktemp("w")
    socket, runs = directory / "s", directory / "runs"
    terminal, child_terminal = pty.openpty()
    termios.tcsetwinsize(child_terminal, (24, 80))

    def wait_for_text(text):
        output = bytearray()

        def read_output():
            if select.select([terminal], [], [], 0)[0]:
                output.extend(os.read(terminal, 1 << 16))
            return text.encode() in output

        wait_until(read_output)

    terminal_options = {
        "stdin": child_terminal,
        "stdout": child_terminal,
        "env": os.environ | {"TERM": "xterm"},
    }
    with (
        start_sild("watch", "--socket", socket, "--hz", 10, **terminal_options) as watch,
        start_sild(
            "logs", "--log-dir", runs, "--event", "started,stopped", "--json", stdout=subprocess.PIPE
        ) as logs,
    ):
        for _ in range(2):
            wait_for_text("NO DAEMON")
            with start_sild("run", "--socket", socket, "--log-dir", runs), Client(socket) as client:
                run_dir = wait_until(lambda: try_get_status(client))["run_dir"]
                wait_for_text(f"run {Path(run_dir).name}")
                assert json.loads(logs.stdout.readline())["run_dir"] == run_dir
            assert json.loads(logs.stdout.readline())["event"] == "stopped"
        os.write(terminal, b"q")
        wait_for_text("\x1b[?1049l")
        assert watch.wait(30) == 0
    assert termios.tcgetattr(child_terminal)[3] & termios.ECHO
    os.close(terminal)
    os.close(child_terminal)


def test_watch_without_a_terminal_reports_a_missing_daemon(tmp_path):
    assert "no daemon answers" in run_sild("watch", "--socket", tmp_path / "s", status=1).stderr


@pytest.mark.parametrize("lines_per_poll", [1, 7, 100])
def test_follow_logs_yields_each_record_once_across_rotation(tmp_path, lines_per_poll):
    (tmp_path / layout.HEADER_FILE).write_text('{"format": 1}')
    file, numbers = LogFile(tmp_path, layout.EVENTS, 200), iter(range(300))

    def append_lines():
        for _ in range(lines_per_poll):
            number = next(numbers, None)
            file.add_line(
                json.dumps({"event": "stopped" if number is None else "count", "n": number}).encode()
            )
            file.write_pending()
        return True

    _, *lines = follow_logs(
        tmp_path, predicate=lambda line: line["event"] == "count", wait_for_data=append_lines
    )
    assert [line["n"] for line in lines] == list(range(300))
    file.close()
    wait_until(lambda: not any("_compress" in thread.name for thread in threading.enumerate()))
    assert len(list(tmp_path.glob("*.gz"))) > 20


def test_partial_line_is_deferred_until_complete(tmp_path):
    (tmp_path / layout.HEADER_FILE).write_text('{"format": 1}')
    chunks = iter(['3\nnot json\n{"event": "stop', 'ped"}\n'])
    with (tmp_path / "events.jsonl").open("wb", buffering=0) as file:
        assert list(follow_logs(tmp_path, wait_for_data=lambda: file.write(next(chunks).encode())))[1:] == [
            {"event": "stopped"}
        ]


def test_logs_filters_events_and_escapes_control_characters(tmp_path):
    events = [
        (1, "route_joined", {"waypoint": INJECTION_STRINGS[1] + "\nforged"}),
        (2, "let_go", {"level": "warning"}),
        (3, "law_failed", {"level": "error", "traceback": "first\n\x1bsecond"}),
    ]
    run = write_run(tmp_path / "run", build_cruise_columns(1), events=events)

    def list_event_names(*arguments):
        return [
            json.loads(line)["event"]
            for line in run_sild("logs", run, "--json", *arguments).stdout.splitlines()
        ]

    assert list_event_names("--level", "warning") == ["let_go", "law_failed"]
    assert list_event_names("--event", "route_*", "--event", "LET_GO") == ["route_joined", "let_go"]
    assert list_event_names("--last", 1) == ["stopped"]
    lines = run_sild("logs", "--log-dir", tmp_path, "--no-follow").stdout.splitlines()
    assert len(lines) == 6
    assert all(line.isprintable() for line in lines)
    assert "holds none" in run_sild("logs", "--log-dir", tmp_path / "other", "--no-follow", status=2).stderr


def test_telemetry_is_formatted_as_columns(tmp_path):
    result = fly(duration=30, tick_hz=20, out=tmp_path / "run")
    lines = run_sild("logs", result.run_dir, "--telemetry").stdout.splitlines()
    assert len(lines) == pytest.approx(result.duration_s, abs=3)
    assert f"{result.fuel_lb:.1f} lb used" in lines[-1]


def test_logs_exits_when_stdout_is_closed(tmp_path):
    write_run(tmp_path / "run", build_cruise_columns(1))
    with start_sild("logs", "--log-dir", tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as logs:
        assert b"stopped" in logs.stdout.readline()
        logs.stdout.close()
        assert logs.wait(30) == 0
        assert b"Error" not in logs.stderr.read()
