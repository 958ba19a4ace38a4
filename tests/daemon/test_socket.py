"""The real daemon's control socket, through raw bytes, the clients and `sild ctl`."""

import asyncio
import json
import random
import socket
import stat
from contextlib import ExitStack, suppress
from itertools import islice

import psutil
import pytest

import sild
from sild.daemon import rpc
from sild.errors import InputError
from tests.benchmarks.fuzz import generate_socket_messages
from tests.support.commands import run_sild
from tests.support.daemons import PortPair, start_daemon, wait_until
from tests.support.plugins import write_speed_law


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with start_daemon(tmp_path_factory.mktemp("socket")) as daemon:
        yield daemon


def open_connection(daemon):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(str(daemon.socket))
    return connection


def exchange_messages(daemon, sent):
    """As socat does it: send, close that half, and read to the end."""
    with open_connection(daemon) as connection:
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)
        return [json.loads(line) for line in connection.makefile("rb")]


def encode_request(method, request_id=1, **params):
    return (
        json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}).encode() + b"\n"
    )


def test_status_has_the_documented_fields(daemon):
    status = daemon.run_ctl("status")
    assert (status["mode"], status["link"], status["laws"]["speed"]) == ("engaged", "live", "pid")
    numbers = {
        "state": "ias_kt mach altitude_ft heading_deg weight_lb fuel_flow_pph",
        "targets": "speed_kt heading_deg altitude_ft",
        "gains": "kp ki kd",
        "fuel": "used_lb lb_per_nm",
        "tick": "hz count missed late_p50_us late_p99_us work_p50_us",
    }
    assert all(status[group][name] >= 0 for group, names in numbers.items() for name in names.split())
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o600
    assert "engaged" in run_sild("ctl", f"--socket={daemon.socket}", "status").stdout


def test_a_change_replies_with_its_tick_and_is_logged_with_it(daemon):
    reply = daemon.run_ctl("set", "speed", "M0.75", "heading", "123", "altitude", "FL340")
    assert (reply["targets"]["mach"], reply["targets"]["altitude_ft"]) == (0.75, 34000)
    (event,) = wait_until(
        lambda: [event for event in daemon.read_events("set_targets") if event.get("heading_deg") == 123]
    )
    assert event["tick"] == reply["tick"]


def test_engage_and_release_may_be_repeated(daemon):
    assert [daemon.run_ctl("release")["mode"] for _ in range(2)] == ["observing"] * 2
    daemon.client.set(heading_deg=200)
    first, second = daemon.client.engage()["targets"], daemon.client.engage()["targets"]
    assert first == second and first["heading_deg"] == 200
    assert first["speed_kt"] == pytest.approx(daemon.get_status()["state"]["ias_kt"], abs=2)


def test_gains_outrank_the_schedule_until_auto(daemon):
    assert daemon.run_ctl("gains", "kp=0.33", "ki", "0.004")["values"]["kp"] == 0.33
    assert daemon.fly_for(1.2)["gains"]["ki"] == 0.004
    assert daemon.run_ctl("gains", "auto")["values"]["kp"] != 0.33


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("set speed fast", "M0.78"),
        ("set altitude 60000", "ceiling"),
        ("set heading -10", "0 to 360"),
        ("set flaps 5", "set speed"),
        ("use speed nosuch", "pid"),
        ("use yaw pid", "'speed' or 'heading'"),
        ("gains kp=-1", "must be from"),
        ("gains kp=nan", "kp = nan"),
        ("frobnicate", "status"),
    ],
)
def test_bad_input_exits_2_and_names_the_remedy(daemon, arguments, expected):
    assert expected in run_sild("ctl", "--socket", daemon.socket, *arguments.split(), status=2).stderr


def test_no_daemon_exits_1(tmp_path):
    assert "sild run" in run_sild("ctl", "--socket", tmp_path / "none", "status", status=1).stderr


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (b"hello\n", -32700),
        (b"\xff\xfe\n", -32700),
        (b"[]\n", -32600),
        (b'{"id": 1, "method": "status"}\n', -32600),
        (b"[" * 500 + b"]" * 500 + b"\n", -32600),
        (encode_request("nothing"), -32601),
        (encode_request("set", speed_kt="270"), -32602),
        (encode_request("set", speed_kt=True), -32602),
        (encode_request("set", speed_kt=270, mach=0.7), -32602),
        (encode_request("set", altitude_ft=30000, heading_deg=999), -32602),
        (encode_request("set", speed=270), -32602),
        (encode_request("reload", file="/dev/zero"), -32602),
        (encode_request("rollback"), -32000),
    ],
)
def test_a_bad_message_gets_an_error_changes_nothing_and_the_connection_stays_open(daemon, sent, code):
    before = daemon.get_status()["targets"]["altitude_ft"]
    error, status = exchange_messages(daemon, sent + encode_request("status", "next").rstrip())
    assert error["error"]["code"] == code
    assert (status["id"], status["result"]["targets"]["altitude_ft"]) == ("next", before)


def test_batches_and_notifications(daemon):
    batch = b'[{"jsonrpc":"2.0","method":"status"},{"jsonrpc":"2.0","id":7,"method":"laws"}]\r\n'
    ((reply,),) = exchange_messages(daemon, b'{"jsonrpc":"2.0","method":"status"}\n\n' + batch)
    assert reply["id"] == 7 and "pid" in reply["result"]["speed"]


def test_an_unterminated_line_is_refused_at_the_limit(daemon):
    with open_connection(daemon) as connection:
        with suppress(ConnectionError):
            connection.sendall(b"x" * (4 * rpc.MAX_MESSAGE_BYTES))
        assert str(rpc.MAX_MESSAGE_BYTES) in connection.recv(4096).decode()


def test_no_name_loads_code_from_outside_the_plugin_directories(daemon, tmp_path):
    (tmp_path / "outside.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name in (str(tmp_path / "outside.py"), f"../..{tmp_path}/outside", "os:system"):
        with pytest.raises(sild.InputError, match="no speed law"):
            daemon.client.use("speed", name)
    with pytest.raises(sild.InputError):
        daemon.client.reload(tmp_path / "outside.py")
    assert not (tmp_path / "ran").exists()


def test_subscriptions(daemon):
    events = daemon.client.subscribe(["events"])
    daemon.client.set(heading_deg=77)
    assert next(n for n in events if n.content["event"] == "set_targets").content["heading_deg"] == 77
    first, second = islice(daemon.client.subscribe(["status"], hz=10), 2)
    assert first.kind == "status" and second.content["tick"]["count"] > first.content["tick"]["count"]


def test_subscribers_that_disconnect_between_events_free_their_slots(tmp_path):
    with start_daemon(tmp_path) as daemon, open_connection(daemon) as half_closed:
        half_closed.sendall(encode_request("subscribe", topics=["events"]))
        half_closed.shutdown(socket.SHUT_WR)
        for _ in range(rpc.MAX_CLIENTS + 10):
            with open_connection(daemon) as transient:
                transient.sendall(encode_request("subscribe", topics=["events"]))
                assert b"result" in transient.recv(1000)
        daemon.wait_for_status(lambda status: status["clients"]["connected"] == 2, 10)
        daemon.client.release()
        with half_closed.makefile() as lines:
            assert json.loads(next(islice(lines, 1, None)))["params"]["event"] == "release"


async def test_the_async_client(daemon):
    async with sild.AsyncClient(daemon.socket) as client:
        changed, laws = await asyncio.gather(client.set(heading_deg=78), client.laws())
        notification = await anext(client.subscribe(["status"]))
    assert changed["targets"]["heading_deg"] == notification.content["targets"]["heading_deg"] == 78
    assert laws["active"]["speed"] == "pid"


def test_stalled_and_flooding_clients_are_bounded_and_others_are_served(tmp_path):
    with start_daemon(tmp_path) as daemon, ExitStack() as stack:
        process = psutil.Process(daemon.process.pid)
        memory_before = process.memory_info().rss
        stack.enter_context(open_connection(daemon)).sendall(encode_request("subscribe", hz=50))
        for _ in range(20):
            flooder = stack.enter_context(open_connection(daemon))
            flooder.setblocking(False)
            with suppress(BlockingIOError):
                for _ in range(1000):
                    flooder.send(encode_request("status") * 1000)
        daemon.wait_for_status(lambda status: status["clients"]["dropped"] == 1)
        assert process.memory_info().rss - memory_before < 30 << 20
        extra = [stack.enter_context(open_connection(daemon)) for _ in range(rpc.MAX_CLIENTS)]
        assert b"too many clients" in extra[-1].recv(4096)
        assert daemon.get_status()["mode"] == "engaged"


def test_generated_messages_cause_no_internal_error(tmp_path):
    with start_daemon(tmp_path) as daemon:
        messages = generate_socket_messages(random.Random(1))
        replies = [
            reply for _ in range(30) for reply in exchange_messages(daemon, b"".join(islice(messages, 100)))
        ]
        errors = [reply["error"] for reply in replies if "error" in reply]
        assert len(errors) > 1000 and [error for error in errors if error["code"] == -32603] == []
        daemon.stop()
    assert '"exact":true' in run_sild("replay", daemon.run_dir, "--check", "--json").stdout


def test_a_second_daemon_is_refused_and_a_stale_socket_is_replaced(tmp_path):
    with start_daemon(tmp_path) as first:
        flags = ("--socket", first.socket, "--log-dir", tmp_path / "second")
        assert "another daemon" in run_sild("run", *flags, status=1).stderr
        assert first.run_ctl("status")["mode"] == "engaged" and not (tmp_path / "second").exists()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path := first.socket.parent.with_suffix(".sock")))
    with start_daemon(tmp_path, socket=path) as second:
        assert second.get_status()["mode"] == "engaged"
    assert not path.exists()


def test_a_file_at_the_sockets_path_is_kept(tmp_path):
    (tmp_path / "s").write_text("user data")
    run_sild("run", "--socket", "s", "--log-dir", "runs", status=2, cwd=tmp_path)
    assert (tmp_path / "s").read_text() == "user data"


@pytest.mark.parametrize(
    ("path", "runs", "expected"), [("file/s", "runs", "socket"), ("s", "file", "log_dir")]
)
def test_a_path_that_cannot_be_written_is_named(tmp_path, path, runs, expected):
    (tmp_path / "file").touch()
    process = run_sild("run", "--socket", path, "--log-dir", runs, status=2, cwd=tmp_path)
    assert process.stderr.startswith(f"sild: {expected} ")
    assert [entry.name for entry in tmp_path.iterdir()] == ["file"]


def test_an_infinite_target_is_refused_and_not_omitted(daemon):
    with pytest.raises(InputError, match="heading_deg = inf"):
        daemon.client.set(speed_kt=250, heading_deg=float("inf"))


@pytest.mark.parametrize("sim", ["jsbsim", "xplane", "flightgear"])
def test_it_listens_on_nothing_but_its_configured_sockets(tmp_path, sim):
    ports = PortPair()
    with start_daemon(
        tmp_path, "--sim", sim, *ports.daemon_flags, "--plugins", write_speed_law(tmp_path / "p", "a")
    ) as daemon:
        process = psutil.Process(daemon.process.pid)
        process_tree = [process, *process.children(recursive=True)]
        inet = {(c.type, tuple(c.laddr)) for member in process_tree for c in member.net_connections("inet")}
        unix = {c.laddr for member in process_tree for c in member.net_connections("unix") if c.laddr}
        assert inet == (set() if sim == "jsbsim" else {(socket.SOCK_DGRAM, ("127.0.0.1", ports.daemon_port))})
        assert unix == {str(daemon.socket)}
        if sim != "jsbsim":
            status = daemon.get_status()
            assert (status["link"], status["state"]["ias_kt"], status["fuel"]["used_lb"]) == (
                "waiting",
                None,
                None,
            )
