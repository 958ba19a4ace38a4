"""The panel's web server."""

import asyncio
import signal
import socket as sockets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path

from aiohttp import WSCloseCode, web
from jinja2 import Environment, PackageLoader, StrictUndefined

from sild.ui.panel.access import (
    bind_listener,
    build_access_check,
    format_authority,
    generate_token,
    load_token,
)
from sild.ui.panel.connection import MAX_MESSAGE_BYTES, PageConnection
from sild.ui.panel.gateway import Gateway

MAX_PAGES = 32
_HEARTBEAT_PERIOD_S = 20.0
_HEADERS = {
    # Plotly sets inline styles.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def _build_application(gateway: Gateway, token: str, host_name: str) -> web.Application:
    environment = Environment(
        loader=PackageLoader("sild.ui.panel", ""), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("page.html").render(token=token)
    assets = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
    assets["plotly.min.js"] = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
    websockets: set[web.WebSocketResponse] = set()

    async def get_page(_: web.Request) -> web.Response:
        return web.Response(text=page, content_type="text/html")

    async def get_asset(request: web.Request) -> web.FileResponse:
        if (name := request.match_info["name"]) not in assets:
            raise web.HTTPNotFound
        return web.FileResponse(assets[name])

    async def open_websocket(request: web.Request) -> web.WebSocketResponse:
        if gateway.subscriber_count >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"The limit is {MAX_PAGES} open pages.")
        websocket = web.WebSocketResponse(
            heartbeat=_HEARTBEAT_PERIOD_S, max_msg_size=MAX_MESSAGE_BYTES, compress=False
        )
        with gateway.open_subscription() as updated:
            await websocket.prepare(request)
            websockets.add(websocket)
            try:
                await PageConnection(websocket, gateway).serve_page(updated)
            finally:
                websockets.remove(websocket)
        return websocket

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def close_websockets(_: web.Application) -> None:
        await asyncio.gather(
            *(websocket.close(code=WSCloseCode.GOING_AWAY, drain=False) for websocket in websockets)
        )

    application = web.Application(middlewares=[build_access_check(token, host_name)])
    # Assets have the token in their path, so that the scripts' relative imports carry it.
    application.add_routes(
        [web.get("/", get_page), web.get("/ws", open_websocket), web.get("/{token}/{name}", get_asset)]
    )
    application.on_response_prepare.append(add_headers)
    application.on_shutdown.append(close_websockets)
    return application


@asynccontextmanager
async def open_panel(
    socket: Path | str | None = None, listen: str | None = None, *, new_token: bool = False
) -> AsyncIterator[str]:
    """Serve the panel of the daemon at `socket` in the running event loop, and yield its URL."""
    gateway = Gateway(socket)
    listener, host = bind_listener(listen)
    with listener:
        address, port, *_ = listener.getsockname()
        host_name = sockets.gethostname() if address in ("0.0.0.0", "::") else host
        authority = format_authority(host_name, port)
        is_port_random = listen is not None and int(listen.rpartition(":")[2]) == 0
        token = generate_token() if is_port_random else load_token(gateway.socket, authority, new_token)
        application = _build_application(gateway, token, host_name)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1.0, keepalive_timeout=30.0)
        await runner.setup()
        poll_task = asyncio.create_task(gateway.poll_daemon())
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://{authority}/?token={token}"
        finally:
            await runner.cleanup()
            poll_task.cancel()
            gateway.close()


def _print_url(url: str) -> None:
    print(url, flush=True)


def serve_panel(
    socket: Path | str | None = None,
    listen: str | None = None,
    *,
    new_token: bool = False,
    on_ready: Callable[[str], None] = _print_url,
) -> None:
    """Serve the panel from the main thread until SIGINT or SIGTERM. `on_ready` receives its URL."""

    async def serve_until_signal() -> None:
        stop_requested = asyncio.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signal_number, stop_requested.set)
        async with open_panel(socket, listen, new_token=new_token) as url:
            on_ready(url)
            await stop_requested.wait()

    asyncio.run(serve_until_signal())
