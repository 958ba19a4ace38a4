"""Clients of the control socket. Both have the same methods; AsyncClient's are awaited."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import isfinite
from numbers import Real
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import orjson

from sild.errors import InputError, SildError
from sild.paths import expand_user, find_config_file, get_default_socket

if TYPE_CHECKING:
    from asyncio import StreamReader, StreamWriter

Result = dict[str, Any]
Axis = Literal["thrust", "pitch", "roll"]
Topic = Literal["status", "events"]

INVALID_PARAMS = -32602
_MAX_REPLY_BYTES = 16 << 20


class NoDaemonError(SildError):
    """No daemon listens on the socket, or it closed the connection."""


class Notification(NamedTuple):
    """A message of a subscription."""

    kind: Literal["status", "event"]
    content: Result


def _find_configured_socket() -> Path:
    """Return the socket on which `sild run` with no flags listens."""
    if path := os.environ.get("SILD_SOCKET"):
        return expand_user(path)
    if config_file := find_config_file():
        from sild.files import read_toml

        if isinstance(path := read_toml(config_file, "configuration").get("socket"), str):
            return config_file.parent / expand_user(path)
    return get_default_socket()


def _to_axis_list(axes: Axis | Iterable[Axis] | None) -> list[str] | None:
    if axes is None:
        return None
    return [axes] if isinstance(axes, str) else list(axes)


class _Methods[Reply](ABC):
    def __init__(self, socket: str | Path | None = None, timeout_s: float = 30.0) -> None:
        self.path = Path(socket) if socket else _find_configured_socket()
        self.timeout_s = timeout_s

    @abstractmethod
    def call(self, method: str, **params: Any) -> Reply:
        """Call any method. Raises InputError for bad parameters and SildError for any other refusal."""

    def status(self) -> Reply:
        """Return the daemon's status."""
        return self.call("status")

    def engage(self, axes: Axis | Iterable[Axis] | None = None) -> Reply:
        """Engage `axes`. The default is all that the aircraft's profile supports."""
        return self.call("engage", axes=_to_axis_list(axes))

    def release(self, axes: Axis | Iterable[Axis] | None = None) -> Reply:
        """Release `axes`. The default is all three."""
        return self.call("release", axes=_to_axis_list(axes))

    def set(
        self,
        *,
        speed_kt: float | Literal["econ"] | None = None,
        mach: float | None = None,
        heading_deg: float | None = None,
        altitude_ft: float | None = None,
        flight_level: float | None = None,
        changeover_kt: float | None = None,
        cost_index: float | None = None,
    ) -> Reply:
        """Set targets. Below the transition altitude, `altitude_ft` is on QNH and `flight_level` is not."""
        return self.call(
            "set",
            speed_kt=speed_kt,
            mach=mach,
            heading_deg=heading_deg,
            altitude_ft=altitude_ft,
            flight_level=flight_level,
            changeover_kt=changeover_kt,
            cost_index=cost_index,
        )

    def use(
        self, axis: str | None = None, law: str | None = None, *, controller: str | None = None, **values: Any
    ) -> Reply:
        """Select a law, as `use("speed", "tecs")`, or a controller, as `use("lqr", gain=0.5)`."""
        if law is None:
            return self.call("use", controller=controller or axis, values=values)
        return self.call("use", axis=axis, law=law, values=values)

    def gains(self, axis: str = "speed", **values: Any) -> Reply:
        """Set parameters of the speed or heading law, or of controller `axis`. Returns them all."""
        selector = "axis" if axis in ("speed", "heading") else "controller"
        return self.call("gains", **{selector: axis}, values=values)

    def route(
        self, file: str | Path | None, pilot: Literal["direct", "virtual", "simulator"] = "direct"
    ) -> Reply:
        """Follow a route file, or a shipped route by name. None cancels the route."""
        if file and (Path(file).suffix or Path(file).exists()):
            file = Path(file).absolute()
        return self.call("route", file=file and str(file), pilot=pilot)

    def reload(self, schedule: str | Path | None = None) -> Reply:
        """Read the schedule and the plugins again. A named schedule becomes the watched one."""
        return self.call("reload", file=schedule and str(Path(schedule).absolute()))

    def rollback(self) -> Reply:
        """Return to the previous schedule."""
        return self.call("rollback")

    def controllers(self) -> Reply:
        """Return the controllers in use, in the order in which they run, with their parameters and state."""
        return self.call("controllers")

    def laws(self) -> Reply:
        """Return the available laws and controllers."""
        return self.call("laws")

    def events(self) -> Reply:
        """Return the latest events, oldest first."""
        return self.call("events")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """After a failure the connection is dropped, so the next call reaches a restarted daemon."""
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise SildError(f"the daemon at {self.path} gave no answer in {self.timeout_s:g} s") from None
            if isinstance(error, OSError | EOFError):
                raise NoDaemonError(
                    f"no daemon answers at {self.path} ({getattr(error, 'strerror', None) or error}); "
                    "start one with `sild run`, or name its socket with --socket"
                ) from None
            raise

    @abstractmethod
    def close(self) -> None: ...


def _encode_request(method: str, params: dict[str, Any]) -> bytes:
    present = {name: value for name, value in params.items() if value is not None}
    for name, value in {**present, **present.get("values", {})}.items():
        # JSON would make it null, which means "unchanged".
        if isinstance(value, Real) and not isfinite(value):
            raise InputError(f"{name} = {value} must be a finite number")
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": present}
    convert_numpy = methodcaller("tolist")
    return orjson.dumps(request, default=convert_numpy, option=orjson.OPT_APPEND_NEWLINE)


def _decode_message(line: bytes) -> Result:
    if not line.endswith(b"\n"):
        raise EOFError("it closed the connection")
    message: Result = orjson.loads(line)
    return message


def _unwrap_reply(reply: Result) -> Result:
    if error := reply.get("error"):
        raise (InputError if error["code"] == INVALID_PARAMS else SildError)(error["message"])
    result: Result = reply["result"]
    return result


class Client(_Methods[Result]):
    """A blocking client, for one thread. It connects at the first call."""

    _connection: socket.socket | None = None

    def call(self, method: str, **params: Any) -> Result:
        request = _encode_request(method, params)
        with self._translate_errors():
            if self._connection is None:
                self._connection = socket.socket(socket.AF_UNIX)
                self._lines = self._connection.makefile("rb")
                self._connection.settimeout(self.timeout_s)
                self._connection.connect(str(self.path))
            self._connection.sendall(request)
            reply = _decode_message(self._lines.readline())
        return _unwrap_reply(reply)

    def subscribe(
        self, topics: Sequence[Topic] = ("status", "events"), hz: float = 1.0
    ) -> Iterator[Notification]:
        """Yield notifications, on a separate connection, from this call until the daemon stops."""
        subscriber = Client(self.path, self.timeout_s)
        subscriber.call("subscribe", topics=list(topics), hz=hz)
        return subscriber._iter_notifications()

    def _iter_notifications(self) -> Iterator[Notification]:
        assert self._connection
        self._connection.settimeout(None)
        with self._translate_errors():
            while True:
                message = _decode_message(self._lines.readline())
                yield Notification(message["method"], message["params"])

    def close(self) -> None:
        if self._connection:
            self._lines.close()
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Methods[Coroutine[Any, Any, Result]]):
    """An asyncio client. Calls from several tasks are serialized."""

    def __init__(self, socket: str | Path | None = None, timeout_s: float = 30.0) -> None:
        import asyncio  # here, since the blocking client starts faster without it

        super().__init__(socket, timeout_s)
        self._lock = asyncio.Lock()
        self._streams: tuple[StreamReader, StreamWriter] | None = None

    async def call(self, method: str, **params: Any) -> Result:
        import asyncio

        request = _encode_request(method, params)
        async with self._lock:
            with self._translate_errors():
                async with asyncio.timeout(self.timeout_s):
                    if self._streams is None:
                        self._streams = await asyncio.open_unix_connection(self.path, limit=_MAX_REPLY_BYTES)
                    reader, writer = self._streams
                    writer.write(request)
                    reply = _decode_message(await reader.readline())
        return _unwrap_reply(reply)

    async def subscribe(
        self, topics: Sequence[Topic] = ("status", "events"), hz: float = 1.0
    ) -> AsyncIterator[Notification]:
        """Yield notifications, on a separate connection, until the daemon stops."""
        subscriber = AsyncClient(self.path, self.timeout_s)
        await subscriber.call("subscribe", topics=list(topics), hz=hz)
        assert subscriber._streams
        with subscriber._translate_errors():
            while True:
                message = _decode_message(await subscriber._streams[0].readline())
                yield Notification(message["method"], message["params"])

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
