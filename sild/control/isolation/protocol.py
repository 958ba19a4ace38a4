"""The messages between sild and an isolated controller: a line of JSON each way for each step."""

from collections.abc import Mapping
from math import nan
from typing import Any, NamedTuple

import orjson

from sild.control.controller_info import ControllerInfo
from sild.control.host import NO_PID_TERMS
from sild.control.parameters import ParameterValue
from sild.control.signals import Signals
from sild.control.telemetry import flatten_telemetry
from sild.flight.state import State
from sild.navigation.guidance import Guidance

PROTOCOL_VERSION = 1

type Message = dict[str, Any]


class Reply(NamedTuple):
    """The validated result of a step."""

    outputs: dict[str, float]
    telemetry: dict[str, float]
    memory: Any  # a program's state, which its next request returns to it
    attributes: dict[str, Any] | None  # a Python controller's numeric attributes, now and then
    pid_terms: tuple[float, float, float]


class ReportedError(Exception):
    """The reply has an `error`. The arguments are that and its `traceback`."""


def _encode_other(value: Any) -> Any:
    return value._asdict() if isinstance(value, tuple) else float(value)  # type: ignore[attr-defined]


def encode_message(message: Message) -> bytes:
    """Return one line. NaN becomes null, and a named tuple an object."""
    return orjson.dumps(message, default=_encode_other, option=orjson.OPT_APPEND_NEWLINE)


def encode_request(
    state: State,
    signals: Signals,
    dt_s: float,
    parameters: Mapping[str, ParameterValue],
    is_reset: bool,
    memory: Any,
) -> bytes:
    """The line has no spaces, even inside `memory`, so that `scanf("%s")` reads it whole."""
    request = {
        "version": PROTOCOL_VERSION,
        "reset": is_reset,
        "dt_s": dt_s,
        "state": state,
        "signals": signals,
        "parameters": parameters,
        "memory": memory,
    }
    return encode_message(request).replace(b" ", b"\\u0020")


def decode_inputs(request: Message) -> tuple[State, Signals]:
    """Return the state and the signals of a request."""
    route = request["signals"].pop("route")
    signals = Signals(*_restore_nans(request["signals"]))
    signals.route = route and Guidance._make(_restore_nans(route))
    return State._make(_restore_nans(request["state"])), signals


def _restore_nans(fields: Message) -> list[Any]:
    return [nan if value is None else value for value in fields.values()]


def _restore_nested_nans(value: Any) -> Any:
    if isinstance(value, list):
        return [_restore_nested_nans(element) for element in value]
    return nan if value is None else value


def parse_reply(line: bytes) -> Message:
    """Raises ReportedError, or ValueError for a line that is not a JSON object."""
    try:
        reply = orjson.loads(line)
    except orjson.JSONDecodeError:
        reply = None
    if not isinstance(reply, dict):
        raise ValueError(f"its reply is not a JSON object: {line.decode(errors='replace')!r:.200}")
    if reply.get("error"):
        raise ReportedError(" ".join(str(reply["error"]).split())[:500], str(reply.get("traceback") or ""))
    return reply


def _get_object(reply: Message, key: str) -> Message:
    if not isinstance(fields := reply.get(key, {}), dict):
        raise ValueError(f"{key} = {fields!r:.40} in its reply is not a JSON object")
    return fields


def validate_reply(reply: Message, info: ControllerInfo) -> Reply:
    """Raises ValueError or TypeError, naming the field that is wrong."""
    outputs, telemetry = _get_object(reply, "outputs"), _get_object(reply, "telemetry")
    if outputs.keys() != set(info.outputs):
        raise ValueError(f"its reply has the outputs {list(outputs)!r:.200}, not {list(info.outputs)}")
    for name, value in outputs.items():
        if type(value) not in (float, int):
            raise ValueError(f"step() set {name} to {_restore_nested_nans(value)!r:.40}")
        outputs[name] = float(value)
    for name, value in telemetry.items():
        if name.partition("[")[0] not in info.plugin_class.telemetry:
            raise ValueError(f"its reply has {name!r:.40}, which is not in its declared telemetry")
        telemetry[name] = _restore_nested_nans(value)
    memory = reply.get("memory")
    if info.program:
        attributes, pid_terms = memory if isinstance(memory, dict) else None, NO_PID_TERMS
    else:
        attributes, pid_terms = reply.get("attributes"), tuple(_restore_nested_nans(reply["pid_terms"]))
    return Reply(outputs, flatten_telemetry(telemetry), memory, attributes, pid_terms)
