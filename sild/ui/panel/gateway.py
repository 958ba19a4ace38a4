"""The panel's side of the control socket: one poll for all pages, and the commands that they may send."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import orjson

from sild.client import AsyncClient, Result
from sild.errors import InputError, SildError
from sild.ui.compatibility import check_daemon_version

ALLOWED_PARAMETERS = {
    "engage": {"axes"},
    "release": {"axes"},
    "set": {"speed_kt", "mach", "cost_index", "heading_deg", "altitude_ft", "flight_level"},
    "use": {"axis", "law", "controller"},
    "gains": {"axis", "controller", "values", "auto"},
    "reload": set(),
    "rollback": set(),
}
_STATUS_PERIOD_S = 0.2
_MIN_STATUS_PERIOD_S = 0.05  # after a command
_DETAIL_PERIOD_S = 1.0
_POLL_TIMEOUT_S = 3.0
_COMMAND_TIMEOUT_S = 10.0


class Gateway:
    """`messages` has each topic's latest message. A slow page skips the earlier ones, so none are queued."""

    def __init__(self, socket: Path | str | None) -> None:
        self._poll_client = AsyncClient(socket, _POLL_TIMEOUT_S)
        self.socket = self._poll_client.path
        self.messages: dict[str, str] = {}
        self._subscribers: set[asyncio.Event] = set()
        self._poll_requested = asyncio.Event()
        self._command_lock = asyncio.Lock()
        self._release_count = 0
        self._laws: Result = {}
        self._details_due_s = 0.0
        self._route_event: Result | None = None
        self._route_key: object = None

    @property
    def subscriber_count(self) -> int:
        return len(self._subscribers)

    @contextmanager
    def open_subscription(self) -> Iterator[asyncio.Event]:
        """Yield an event that is set whenever `messages` changes."""
        if not self._subscribers:
            self.messages.pop("status", None)  # nothing was polled while no page was open
        self._subscribers.add(updated := asyncio.Event())
        self._request_poll()
        try:
            yield updated
        finally:
            self._subscribers.remove(updated)

    def _request_poll(self) -> None:
        self._details_due_s = 0.0
        self._poll_requested.set()

    def _publish_message(self, topic: str, content: Result) -> bool:
        """Return whether `content` differs from the topic's last."""
        message = orjson.dumps({"topic": topic, "content": content}).decode()
        if is_changed := message != self.messages.get(topic):
            self.messages[topic] = message
            for updated in self._subscribers:
                updated.set()
        return is_changed

    async def poll_daemon(self) -> None:
        """Poll while any page is open, until canceled."""
        while True:
            await asyncio.sleep(_MIN_STATUS_PERIOD_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    _STATUS_PERIOD_S - _MIN_STATUS_PERIOD_S if self._subscribers else None
                ):
                    await self._poll_requested.wait()
            self._poll_requested.clear()
            try:
                await self._poll_once()
            except (SildError, ValueError) as error:  # another program's socket may answer with no JSON
                self._publish_message("status", {"error": str(error), "polled_s": monotonic()})

    async def _poll_once(self) -> None:
        client = self._poll_client
        status = check_daemon_version(await client.status())
        self._publish_message("status", status | {"polled_s": monotonic()})
        if monotonic() >= self._details_due_s:
            self._details_due_s = monotonic() + _DETAIL_PERIOD_S
            events = await client.events()
            # Reloading a plugin is an event, so the laws cannot change without one.
            if self._publish_message("events", events) or not self._laws:
                self._laws = await client.laws()
                self._publish_message("laws", self._laws)
            self._publish_message("controllers", await client.controllers())
            route_events = [event for event in events["events"] if event["event"] == "follow_route"]
            self._route_event = route_events[-1] if route_events else self._route_event
        # An edited route can have the name and revision of the one that it replaces.
        route = status["route"] or {}
        route_key = (status["run_dir"], self._route_event, route.get("name"), route.get("revision"))
        if route_key != self._route_key:
            self._publish_message("profile", await client.call("profile") if route else {})
            self._route_key = route_key

    def _check_command(self, method: str, params: dict[str, Any]) -> None:
        if method not in ALLOWED_PARAMETERS:
            raise InputError(f"the panel has no method {method!r:.40}; use {', '.join(ALLOWED_PARAMETERS)}")
        if unknown := params.keys() - ALLOWED_PARAMETERS[method]:
            raise InputError(f"{method}: the panel does not accept the parameter {min(unknown)!r:.40}")
        if not isinstance(params.get("values", {}), dict):
            raise InputError(f"{method}: values must be an object")
        if method == "use":  # for any other name, the daemon would search its plugin directories
            group = self._laws.get(
                params["axis"] if params.get("axis") in ("speed", "heading") else "controllers", {}
            )
            if str(params.get("controller") or params.get("law")) not in group:
                raise InputError("use: the panel selects only the laws and controllers that are loaded")

    async def send_command(self, method: str, params: dict[str, Any]) -> None:
        """Commands run in order. A release runs at once, and no earlier `engage` can undo it."""
        self._check_command(method, params)
        try:
            if method == "release":
                self._release_count += 1
                is_engage_possible = self._command_lock.locked()
                await self._call_daemon(method, params)
                if not is_engage_possible:
                    return
            release_count = self._release_count
            async with self._command_lock:
                if method == "engage" and release_count != self._release_count:
                    raise SildError("engage was canceled by a later disengagement")
                await self._call_daemon(method, params | ({"plugins": False} if method == "reload" else {}))
        finally:
            self._request_poll()

    async def _call_daemon(self, method: str, params: dict[str, Any]) -> None:
        # A new connection cannot be left over from a daemon that has since restarted.
        async with AsyncClient(self.socket, _COMMAND_TIMEOUT_S) as client:
            await client.call(method, **params)

    def close(self) -> None:
        """Close the poll's connection."""
        self._poll_client.close()
