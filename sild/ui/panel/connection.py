"""One page's WebSocket: the gateway's messages go out, and commands come in."""

import asyncio
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import Any

import orjson
from aiohttp import WSCloseCode, WSMsgType, web

from sild.errors import SildError
from sild.ui.panel.gateway import Gateway

MAX_MESSAGE_BYTES = 8192
MAX_COMMANDS_PER_S = 30
_MAX_PENDING_COMMANDS = 32
_MAX_BRACKETS = 60  # the daemon accepts 64 arrays and objects in a message


class PageConnection:
    """A command is a JSON object with `id`, `method` and `params`. Its reply has the `id` and any `error`."""

    def __init__(self, websocket: web.WebSocketResponse, gateway: Gateway) -> None:
        self._websocket, self._gateway = websocket, gateway
        self._command_times_s: deque[float] = deque(maxlen=MAX_COMMANDS_PER_S)
        self._pending_commands: set[asyncio.Task[None]] = set()

    async def serve_page(self, updated: asyncio.Event) -> None:
        """Return when the page closes, or sends something that is not a command."""
        async with asyncio.TaskGroup() as tasks:
            sender = tasks.create_task(self._send_updates(updated))
            async for message in self._websocket:
                if message.type != WSMsgType.TEXT or not (command := _parse_command(message.data)):
                    await self._websocket.close(code=WSCloseCode.UNSUPPORTED_DATA, message=b"not a command")
                    break
                is_over_limit = self._is_over_limit()
                if is_over_limit and command["method"] != "release":
                    await self._send_reply(
                        command, f"too many commands: the limit is {MAX_COMMANDS_PER_S} a second"
                    )
                    continue
                self._command_times_s.append(monotonic())
                self._pending_commands.add(task := tasks.create_task(self._run_command(command)))
                task.add_done_callback(self._pending_commands.discard)
                if is_over_limit:  # a release is never refused, so a flood of them is slowed instead
                    await asyncio.sleep(1 / MAX_COMMANDS_PER_S)
            sender.cancel()

    def _is_over_limit(self) -> bool:
        times_s = self._command_times_s
        is_too_fast = len(times_s) == MAX_COMMANDS_PER_S and monotonic() - times_s[0] < 1.0
        return is_too_fast or len(self._pending_commands) >= _MAX_PENDING_COMMANDS

    async def _run_command(self, command: dict[str, Any]) -> None:
        try:
            await self._gateway.send_command(command["method"], command["params"])
        except SildError as error:
            await self._send_reply(command, str(error))
        else:
            await self._send_reply(command, None)

    async def _send_reply(self, command: dict[str, Any], error: str | None) -> None:
        with suppress(ConnectionError):
            await self._websocket.send_json(
                {"topic": "reply", "content": {"id": command["id"], "error": error}}
            )

    async def _send_updates(self, updated: asyncio.Event) -> None:
        sent: dict[str, str] = {}
        with suppress(ConnectionError):
            while True:
                updated.clear()
                for topic in list(self._gateway.messages):
                    if (message := self._gateway.messages[topic]) is not sent.get(topic):
                        sent[topic] = message
                        await self._websocket.send_str(message)
                await updated.wait()


def _parse_command(text: str) -> dict[str, Any] | None:
    if text.count("[") + text.count("{") <= _MAX_BRACKETS:
        with suppress(orjson.JSONDecodeError):
            match orjson.loads(text):
                case {"id": int(), "method": str(), "params": dict()} as command:
                    return dict(command)
    return None
