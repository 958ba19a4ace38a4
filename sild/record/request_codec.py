"""Requests as they are stored in a recording."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError
from zstandard import ZstdCompressor, ZstdDecompressor

from sild.control.controller_info import ControllerInfo
from sild.control.schedule import MAX_BYTES, Schedule
from sild.errors import InputError, build_validation_error
from sild.flight.axes import sort_axes
from sild.flight.units import Speed
from sild.navigation.plan import FlightPlan
from sild.navigation.route import Route
from sild.navigation.vertical_profile import VerticalProfile
from sild.runtime import requests

type StoredController = dict[str, Any]

_SCHEDULE_BLOCK_CHARACTERS = 1 << 20

_REQUEST_CLASSES: dict[str, type[requests.Request]] = {
    request_class.stored_name: request_class
    for request_class in (
        requests.Engage,
        requests.Release,
        requests.SetTargets,
        requests.SetEconSpeed,
        requests.FollowRoute,
        requests.UseProfile,
        requests.UseSchedule,
        requests.UseController,
        requests.UseLaw,
        requests.SetParameters,
        requests.FallBack,
        requests.DeferSetup,
        requests.CompleteSetup,
        requests.ReduceGain,
        requests.Excite,
    )
}


def _encode_controller(info: ControllerInfo) -> StoredController:
    """A shipped one is stored by name, so that a later release replays with its own."""
    source = None if info.is_shipped else info.source
    return {
        "axis": info.law_axis,
        "name": info.name,
        "is_shipped": info.is_shipped,
        "is_isolated": info.is_isolated,
        "origin": "shipped" if info.is_shipped else info.origin,
        "source": source and source.text,
        "helpers": dict(source.helpers) if source else {},
        "defaults": info.default_values,
    }


class _CompressedBlock:
    """Its `str` is base64 of zstd. The writer's thread calls that, so the tick never waits for it."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._start = text, start

    def __str__(self) -> str:
        block = self._text[self._start : self._start + _SCHEDULE_BLOCK_CHARACTERS]
        return b64encode(ZstdCompressor().compress(block.encode())).decode()


class _JsonText:
    """Its `str` is the JSON of `get_value()`, so the writer's thread serializes a plan, not the tick."""

    def __init__(self, get_value: Callable[[], Any]) -> None:
        self._get_value = get_value

    def __str__(self) -> str:
        return orjson.dumps(self._get_value(), default=list).decode()


def _decode_profile(stored: str) -> VerticalProfile:
    try:
        return TypeAdapter(VerticalProfile).validate_json(stored)
    except ValidationError as error:
        raise build_validation_error("the run's vertical profile", error) from None


def _encode_schedule(schedule: Schedule) -> dict[str, Any]:
    """A large one is compressed in blocks, since each copy of its text would hold the GIL for over a tick."""
    text = schedule.text
    if len(text) <= _SCHEDULE_BLOCK_CHARACTERS:
        return {"text": text, "origin": schedule.origin}
    blocks = [_CompressedBlock(text, start) for start in range(0, len(text), _SCHEDULE_BLOCK_CHARACTERS)]
    return {"text_zstd": blocks, "origin": schedule.origin}


def _decode_schedule(stored: dict[str, Any]) -> Schedule:
    if "text" in stored:
        return Schedule(stored["text"], stored["origin"])
    frames = b"".join(map(b64decode, stored["text_zstd"]))
    reader = ZstdDecompressor().stream_reader(frames, read_across_frames=True)
    return Schedule(reader.read(MAX_BYTES).decode(), stored["origin"])


_ENCODERS: dict[str, Callable[[Any], Any]] = {
    "axes": sort_axes,
    "controller": _encode_controller,
    "plan": lambda plan: _JsonText(plan.to_dict),
    "profile": lambda profile: _JsonText(lambda: profile),
    "route": Route.to_record,
    "schedule": _encode_schedule,
    "speed": list,
    "values": dict,
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "axes": frozenset,
    "plan": lambda stored: FlightPlan.from_dict(orjson.loads(stored)),
    "profile": _decode_profile,
    "route": Route.from_record,
    "schedule": _decode_schedule,
    "speed": lambda stored: Speed(*stored),
}


def _convert_fields(fields: dict[str, Any], converters: dict[str, Callable[[Any], Any]]) -> dict[str, Any]:
    return {
        name: converters[name](value) if name in converters and value is not None else value
        for name, value in fields.items()
    }


def encode_request(request: requests.Request) -> dict[str, Any]:
    """Return its arguments as JSON values. A release's fault is left to the event log."""
    return _convert_fields(
        {name: value for name, value in vars(request).items() if name != "fault"}, _ENCODERS
    )


def decode_request(
    name: str, arguments: dict[str, Any], find_controller: Callable[[StoredController], ControllerInfo]
) -> requests.Request:
    """The inverse of `encode_request`."""
    if name not in _REQUEST_CLASSES:
        raise InputError(f"the run has a request, {name!r:.60}, that this sild does not know; upgrade sild")
    return _REQUEST_CLASSES[name](**_convert_fields(arguments, _DECODERS | {"controller": find_controller}))
