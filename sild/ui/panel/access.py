"""Who may use the panel: its listening socket, its token, and the checks of each request."""

import errno
import hashlib
import ipaddress
import os
import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from sild.errors import InputError, SildError
from sild.paths import get_default_socket

DEFAULT_PORTS = range(8737, 8747)
_TOKEN_PATTERN = re.compile(r"sild-panel-token 1\n([\w-]{32})\n")  # 1 is the format's version


def bind_listener(listen: str | None) -> tuple[socket.socket, str]:
    """Bind HOST:PORT, or else the first free one of DEFAULT_PORTS on loopback. Also return the host."""
    host, _, port = (listen or "").rpartition(":")
    if listen is not None and not (re.fullmatch(r"[0-9]{1,5}", port) and int(port) < 65536):
        raise InputError(f"listen {listen!r:.80} must be HOST:PORT, like 192.168.1.20:8737")
    host = host.strip("[]") or "127.0.0.1"
    ports = [int(port)] if listen else DEFAULT_PORTS
    for candidate in ports:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, candidate), family=family), host
        except (OSError, TypeError) as error:  # an unencodable host name raises TypeError
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise InputError(f"cannot listen on {listen or host!r:.80}: {error}") from None
    raise SildError(f"port {ports[0]} of {host} is in use; choose another with --listen HOST:PORT")


def format_authority(host: str, port: int) -> str:
    """Return HOST:PORT as a browser writes it in a Host header."""
    return (f"[{host}]" if ":" in host else host.lower()) + ("" if port == 80 else f":{port}")


def generate_token() -> str:
    """Return 192 random bits as 32 characters."""
    return secrets.token_urlsafe(24)


def load_token(daemon_socket: Path, authority: str, is_renewed: bool) -> str:
    """Return the stored token of this daemon and address, so that open pages survive a panel restart."""
    key = hashlib.sha256(os.fsencode(f"{daemon_socket.absolute()} {authority}")).hexdigest()[:16]
    path = get_default_socket().with_name(f"panel-{key}.token")
    with suppress(FileNotFoundError), path.open(errors="replace") as file:
        is_private = not path.stat().st_mode & 0o077
        if is_private and not is_renewed and (match := _TOKEN_PATTERN.fullmatch(file.read(100))):
            return match[1]
    token = generate_token()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.touch(0o600, exist_ok=False)
    path.write_text(f"sild-panel-token 1\n{token}\n")
    return token


def build_access_check(token: str, host_name: str) -> Middleware:
    """Build the middleware that refuses a request with a wrong Host, Origin or token."""

    @web.middleware
    async def check_access(request: web.Request, handler: Handler) -> web.StreamResponse:
        address, port, *_ = request.get_extra_info("sockname") or ("0.0.0.0", 0)
        names = [address, host_name, *(["localhost"] if ipaddress.ip_address(address).is_loopback else [])]
        host = request.headers.get("Host", "").lower()
        if host not in (format_authority(name, port) for name in names):
            raise web.HTTPForbidden(text="The Host header is not this panel's address.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="The Origin header is not this panel's address.")
        presented = request.match_info.get("token") or request.query.get("token", "")
        if not secrets.compare_digest(presented.encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(
                text="The token is missing or wrong; open the URL that `sild panel` printed."
            )
        return await handler(request)

    return check_access
