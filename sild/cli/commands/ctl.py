import re
from pathlib import Path
from typing import Any, Literal

from sild.cli.output import format_value, print_json, print_line, print_result, print_table
from sild.client import Client
from sild.control.parameters import parse_controller_spec, parse_parameter_value
from sild.errors import InputError, SildError
from sild.flight import units
from sild.flight.axes import AXIS_NAMES

Verb = Literal[
    "status",
    "engage",
    "release",
    "set",
    "use",
    "gains",
    "route",
    "reload",
    "rollback",
    "laws",
    "controllers",
    "events",
]
Pilot = Literal["direct", "virtual", "simulator"]

_USAGE = {
    "engage": "engage [thrust] [pitch] [roll]",
    "release": "release [thrust] [pitch] [roll]",
    "set": "set speed 270|M0.78|280/M0.78|econ, set heading 180, set altitude FL350 or set cost-index 30",
    "use": "use speed LAW, use heading LAW or use CONTROLLER",
    "gains": "gains [speed|heading|CONTROLLER] [NAME=VALUE ...] or gains auto",
    "route": "route FILE or route off",
    "reload": "reload [SCHEDULE]",
}
_LAW_AXES = ("speed", "heading")


def command(
    verb: Verb,
    /,
    *words: str,
    socket: Path | None = None,
    pilot: Pilot = "direct",
    json: bool = False,
) -> None:
    """Command a running daemon.

    Example: `sild ctl set speed M0.78 heading 180`

    - `status`, `laws`, `controllers`, `events`
    - `engage [thrust] [pitch] [roll]`, `release [thrust] [pitch] [roll]`; the default is all
    - `set speed 270|M0.78|280/M0.78|econ`, `set heading 180`, `set altitude FL350`, `set cost-index 30`
    - `use speed|heading LAW`, `use CONTROLLER[:NAME=VALUE...]`
    - `gains [speed|heading|CONTROLLER] [NAME=VALUE ...]`; `gains auto` goes back to the schedule's
    - `route FILE`, with a route or a plan; `route off`
    - `reload [SCHEDULE]`, `rollback`

    Parameters
    ----------
    verb
        What to do.
    words
        Its arguments.
    socket
        The daemon's socket. The default is the configured one.
    pilot
        Who flies a route: sild directly, the virtual pilot, or that pilot on the simulator's autopilot.
    json
        Print one JSON object.
    """
    with Client(socket) as client:
        result = _send_request(client, verb, list(words), pilot)
    if json:
        print_json(result)
    elif verb == "laws":
        _print_laws(result)
    elif verb == "controllers":
        for controller in result["controllers"]:
            print_result({name: value for name, value in controller.items() if value}, as_json=False)
            print_line()
    elif verb == "events":
        for event in result["events"]:
            print_line(f"{event.pop('event')}  {format_value(event)}")
    else:
        print_result(_drop_empty_fields(result), as_json=False)


def _drop_empty_fields(result: dict[str, Any]) -> dict[str, Any]:
    fields = {
        name: _drop_empty_fields(value) if isinstance(value, dict) else value
        for name, value in result.items()
    }
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}


def _send_request(client: Client, verb: Verb, words: list[str], pilot: Pilot) -> dict[str, Any]:
    match verb, words:
        case "engage" | "release", [_, *_]:
            axes = " ".join(words).lower().replace(",", " ").split()
            if axes and set(axes) <= set(AXIS_NAMES):
                return client.call(verb, axes=list(dict.fromkeys(axes)))
        case "set", [_, _, *rest] if len(rest) % 2 == 0:
            targets: dict[str, Any] = {}
            for name, text in zip(words[::2], words[1::2], strict=True):
                targets |= _parse_target(name, text)
            return client.set(**targets)
        case "use", [axis, spec]:
            law, values = parse_controller_spec(spec)
            return client.call("use", axis=axis.lower(), law=law, values=values)
        case "use", [spec] if spec not in _LAW_AXES:
            controller, values = parse_controller_spec(spec)
            return client.call("use", controller=controller, values=values)
        case "gains", ["auto"]:
            return client.call("gains", auto=True)
        case "gains", _:
            return client.call("gains", **_parse_gains(words))
        case "route", [file]:
            return client.route(None if file == "off" else file, pilot)
        case "reload", [file]:
            return client.reload(file)
        case _, [] if verb not in ("set", "use", "route"):
            return client.call(verb)
    raise _build_usage_error(verb, words)


def _build_usage_error(verb: str, words: list[str]) -> SildError:
    return InputError(f"{' '.join([verb, *words])!r:.80} is not understood: write {_USAGE.get(verb, verb)}")


def _parse_target(name: str, text: str) -> dict[str, Any]:
    match name.lower():
        case "heading":
            return {"heading_deg": units.parse_heading_deg(text)}
        case "altitude":
            altitude_ft = units.parse_altitude_ft(text)
            return (
                {"flight_level": altitude_ft / 100} if "fl" in text.lower() else {"altitude_ft": altitude_ft}
            )
        case "cost-index" | "cost_index":
            if not re.fullmatch(r"-?\d{1,9}(\.\d+)?", text):
                raise InputError(f"cost index {text!r:.40} must be a number, like 30")
            return {"cost_index": float(text)}
        case "speed":
            kind, value, changeover_kt = units.parse_speed(text)
            if kind == "mach":
                return {"mach": value, "changeover_kt": changeover_kt}
            return {"speed_kt": value if kind == "kt" else "econ"}
    raise _build_usage_error("set", [name, text])


def _parse_gains(words: list[str]) -> dict[str, Any]:
    """An odd word at the start names the law's axis or the controller."""
    parts = re.sub(r"\s*,\s*", ",", " ".join(words)).replace("=", " ").split()
    params: dict[str, Any] = {}
    if len(parts) % 2 and "=" not in words[0]:
        slot = parts.pop(0)
        params["axis" if slot in _LAW_AXES else "controller"] = slot
    if len(parts) % 2:
        raise _build_usage_error("gains", words)
    values = {}
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        try:
            values[name] = parse_parameter_value(text)
        except ValueError:
            raise InputError(
                f"{name:.60} = {text:.60} must be a finite number, or a list like [0.1,0.2]"
            ) from None
    return {**params, "values": values}


def _print_laws(result: dict[str, Any]) -> None:
    headings = {axis: f"{axis} laws (flying {name}):" for axis, name in result["active"].items()}
    for group, heading in {**headings, "controllers": "controllers:"}.items():
        print_line(heading)
        for name, entry in result[group].items():
            print_line(f"  {name}: {entry['summary']}")
            for parameter, declared in entry["parameters"].items():
                default, low, high = (_format_parameter(declared[key]) for key in ("default", "low", "high"))
                print_line(f"    {parameter} = {default} ({low} to {high}) {declared['meaning']}")
    if result["failed"]:
        rows = [(file, traceback.strip().rpartition("\n")[2]) for file, traceback in result["failed"].items()]
        print_table(["failed to load", "reason"], rows)


def _format_parameter(value: Any) -> str:
    return f"[{','.join(map(_format_parameter, value))}]" if isinstance(value, list) else f"{value:g}"
