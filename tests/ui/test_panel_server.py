"""The panel's access checks, allow-list and limits, on loopback and against a scripted daemon."""

import asyncio
import json
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import pytest
from yarl import URL

from sild import InputError, SildError, open_panel
from sild.paths import get_default_socket
from sild.ui.panel.connection import MAX_COMMANDS_PER_S, MAX_MESSAGE_BYTES
from sild.ui.panel.server import MAX_PAGES

POLL_RESULTS = {
    "status": {"engaged_axes": [], "route": None, "run_dir": "run"},
    "events": {"events": []},
    "laws": {"speed": {"pid": {}}, "heading": {}, "controllers": {"lqr": {}}},
    "controllers": {"controllers": []},
}


class ScriptedDaemon:
    """Records each command, and answers `reload` only once `reload_finished` is set."""

    def __init__(self, socket):
        self.socket, self.commands, self.reload_finished = socket, [], asyncio.Event()

    async def serve_client(self, reader, writer):
        async for line in reader:
            request = json.loads(line)
            if request["method"] not in POLL_RESULTS:
                self.commands.append((request["method"], request["params"]))
            if request["method"] == "reload":
                await self.reload_finished.wait()
            writer.write(json.dumps({"result": POLL_RESULTS.get(request["method"], {})}).encode() + b"\n")
        writer.close()


@pytest.fixture
async def daemon():
    with tempfile.TemporaryDirectory() as directory:
        scripted = ScriptedDaemon(Path(directory, "sild.sock"))
        server = await asyncio.start_unix_server(scripted.serve_client, scripted.socket)
        yield scripted
        server.close()


@pytest.fixture
async def url(daemon):
    async with open_panel(daemon.socket, "127.0.0.1:0") as address:
        yield URL(address)


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as client_session:
        yield client_session


@pytest.fixture
async def websocket(session, url):
    async with session.ws_connect(url.with_path("/ws", keep_query=True)) as connection:
        await receive_topic(connection, "laws")
        yield connection


async def receive_topic(websocket, topic):
    async with asyncio.timeout(60):
        while (message := await websocket.receive_json())["topic"] != topic:
            pass
    return message["content"]


async def send_command(websocket, method, params):
    await websocket.send_json({"id": 1, "method": method, "params": params})
    return (await receive_topic(websocket, "reply"))["error"]


async def test_every_resource_needs_the_token_the_host_and_the_origin(session, url):
    token = url.query["token"]
    assert (url.host, len(token)) == ("127.0.0.1", 32)
    wrong_headers = [
        {"Host": "panel.invalid"},
        {"Host": f"panel.invalid:{url.port}", "Origin": f"http://panel.invalid:{url.port}"},
        {"Host": f"127.0.0.1:{url.port + 1}"},
        {"Origin": "http://panel.invalid"},
        {"Origin": f"http://127.0.0.1:{url.port + 1}"},
        {"Origin": "null"},
    ]
    refused = [(text, {}) for text in ("", token[:-1], "é" * 32)] + [(token, part) for part in wrong_headers]
    for presented, headers in refused:
        for path in (f"/?token={presented}", f"/{presented}/main.js"):
            async with session.get(f"{url.origin()}{path}", headers=headers) as response:
                assert response.status == 403, (path, headers)
                assert token not in await response.text()
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await session.ws_connect(f"{url.origin()}/ws?token={presented}", headers=headers)
    for host in ("127.0.0.1", "localhost"):
        headers = {"Host": f"{host}:{url.port}", "Origin": f"http://{host}:{url.port}"}
        async with session.get(url, headers=headers) as response:
            assert response.status == 200
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    async with session.get(URL(f"{url.origin()}/{token}/..%2Fserver.py", encoded=True)) as response:
        assert response.status == 404


async def test_page_cannot_name_a_file_or_load_code(daemon, websocket):
    refused = [
        ("route", {"file": "route.csv"}),
        ("reload", {"file": "gains.json"}),
        ("reload", {"plugins": True}),
        ("subscribe", {}),
        ("set", {"method": "route"}),
        ("use", {"controller": "mine.py"}),
        ("use", {"axis": "heading", "law": "pid"}),
        ("use", {"axis": [], "law": {}}),
        ("gains", {"values": 3}),
    ]
    for method, params in refused:
        assert await send_command(websocket, method, params), (method, params)
    assert daemon.commands == []
    daemon.reload_finished.set()
    assert await send_command(websocket, "use", {"controller": "lqr"}) is None
    assert await send_command(websocket, "reload", {}) is None
    assert daemon.commands == [("use", {"controller": "lqr"}), ("reload", {"plugins": False})]


async def test_release_overtakes_a_slow_command_and_cancels_a_queued_engage(daemon, websocket):
    for index, method in enumerate(("reload", "engage", "release")):
        await websocket.send_json({"id": index, "method": method, "params": {}})
    while ("release", {}) not in daemon.commands:
        await receive_topic(websocket, "status")
    daemon.reload_finished.set()
    errors = {
        reply["id"]: reply["error"] for reply in [await receive_topic(websocket, "reply") for _ in range(3)]
    }
    assert errors == {0: None, 1: "engage was canceled by a later disengagement", 2: None}
    assert ("engage", {}) not in daemon.commands


async def test_commands_over_the_rate_limit_are_refused_except_release(daemon, websocket, monkeypatch):
    monkeypatch.setattr("sild.ui.panel.connection.monotonic", lambda: 0.0)
    errors = [await send_command(websocket, "rollback", {}) for _ in range(MAX_COMMANDS_PER_S + 1)]
    assert errors[:-1] == [None] * MAX_COMMANDS_PER_S
    assert "too many commands" in errors[-1]
    assert await send_command(websocket, "release", {}) is None
    assert len(daemon.commands) == MAX_COMMANDS_PER_S + 1


@pytest.mark.parametrize(
    "text",
    [
        "{",
        '{"id": 1, "method": "set", "params": []}',
        '{"id": 1, "method": "set", "params": {"mach": ' + "[" * 300 + "]" * 300 + "}}",
        '{"id": 1, "method": "set", "params": {}}' + " " * MAX_MESSAGE_BYTES,
    ],
    ids=["truncated", "no object", "nested", "too long"],
)
async def test_malformed_message_closes_the_connection(daemon, websocket, text):
    await websocket.send_str(text)
    async with asyncio.timeout(60):
        assert "reply" not in [message.json()["topic"] async for message in websocket]
    assert daemon.commands == []


async def test_pages_over_the_limit_are_refused(session, url):
    websocket_url = url.with_path("/ws", keep_query=True)
    async with AsyncExitStack() as stack:
        for _ in range(MAX_PAGES):
            await stack.enter_async_context(session.ws_connect(websocket_url))
        with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
            await session.ws_connect(websocket_url)


async def test_token_is_private_and_kept_until_it_is_renewed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    async with open_panel() as first_url, open_panel() as second_url:
        assert URL(first_url).host == "127.0.0.1"
        assert URL(first_url).query != URL(second_url).query
        listen = URL(first_url).authority
        with pytest.raises(SildError, match="in use"):
            await open_panel(listen=listen).__aenter__()
    assert {path.stat().st_mode & 0o777 for path in get_default_socket().parent.iterdir()} == {0o600}
    async with open_panel(listen=listen) as restarted_url:
        assert restarted_url == first_url
    async with open_panel(listen=listen, new_token=True) as renewed_url:
        assert renewed_url != first_url


@pytest.mark.parametrize("listen", ["", "tablet", "127.0.0.1:65536", "127.0.0.1:-1"])
async def test_bad_listen_address_is_refused(listen):
    with pytest.raises(InputError, match="HOST:PORT"):
        await open_panel(listen=listen).__aenter__()
