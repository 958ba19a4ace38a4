"""A profile's `xplane_datarefs`: an add-on aircraft's own names for what sild reads and writes."""

import re
import zlib
from dataclasses import dataclass
from typing import NamedTuple

from sild.errors import InputError
from sild.flight.aircraft import ENGINE_PLACEHOLDER, Aircraft
from sild.flight.axes import Axis
from sild.sims.xplane.channels import (
    ALL_FLAGS,
    AXIS_FLAGS,
    DATAREF_FLOW_CHANNELS,
    DESCRIPTION_DATAREFS,
    FLAG_PREFIX,
    FLIGHT_DATAREFS,
    JOYSTICK_FLAG,
    N1_CHANNELS,
    THROTTLE_CHANNELS,
    Channel,
    Dataref,
)
from sild.sims.xplane.protocol import SLOT_COUNT, encode_write, parse_name

_NAME_PATTERN = re.compile(r"[\w.+-]{1,100}(/[\w.+-]{1,100}){1,15}(\[\d{1,4}\])?", re.ASCII)
_MAX_NAME_LENGTH = 399  # of an RREF request
_STOCK_CHANNELS = {dataref.channel.name: dataref.channel for dataref in FLIGHT_DATAREFS.values()}
_STOCK_CONTROLS = {
    "throttle": f"flightmodel/engine/ENGN_thro_use[{ENGINE_PLACEHOLDER}]",
    "speedbrake": "cockpit2/controls/speedbrake_ratio",
    "elevator": "joystick/yoke_pitch_ratio",
    "aileron": "joystick/yoke_roll_ratio",
    "rudder": "joystick/yoke_heading_ratio",
}

# The channels into which each key is read. A key with several has one for each engine.
_KEY_CHANNELS: dict[str, list[Channel]] = {
    # These are written, and read back.
    "throttle": [Channel(f"throttle_command_{index}", -2, 2) for index in range(SLOT_COUNT)],
    "speedbrake": [Channel("speedbrake_command", -2, 2)],
    **{name: [Channel(name, -2, 2)] for name in ("elevator", "aileron", "rudder")},
    **{flag: [_STOCK_CHANNELS[flag]] for flag in ALL_FLAGS if flag != JOYSTICK_FLAG},
    # These are only read.
    "throttle_position": [Channel(name, -2, 2) for name in THROTTLE_CHANNELS],
    "fuel_flow": [_STOCK_CHANNELS[name] for name in DATAREF_FLOW_CHANNELS],
    "n1": [Channel(name, 0, 200) for name in N1_CHANNELS],
    "weight": [_STOCK_CHANNELS["ref_weight_lb"]],
    "fuel": [_STOCK_CHANNELS["ref_fuel_lb"]],
    "flaps": [Channel("flaps", -1, 2)],
    "speedbrake_position": [Channel("speedbrake", -1, 2)],
    "autothrottle": [_STOCK_CHANNELS["autothrottle"]],
    "autopilot": [Channel("add_on_autopilot", -1, 100)],
}


class Replacement(NamedTuple):
    """One subscription that the profile's `key` gives."""

    key: str
    dataref: Dataref


@dataclass(frozen=True, slots=True, eq=False)
class DatarefTable:
    """The datarefs of one aircraft. Names are in the form that `protocol` takes."""

    flight_datarefs: dict[int, Dataref]  # by subscription id
    all_datarefs: dict[int, Dataref]  # with those of the description
    replacements: list[Replacement]
    replaced_channels: frozenset[str]  # DATA must not overwrite these
    replaced_controls: dict[str, list[str]]  # by field of Commands
    flag_paths: dict[str, str]  # by flag; one that the profile leaves empty is absent
    flag_releases: dict[str, bytes]

    def get_control_paths(self, control: str, engine_count: int) -> list[str]:
        """Return the datarefs to which the field `control` of Commands is written."""
        paths = self.replaced_controls.get(control) or _expand_engines(_STOCK_CONTROLS[control], engine_count)
        return list(dict.fromkeys(paths))

    def get_axis_flags(self, axis: Axis) -> list[str]:
        """Return the override flags that sild sets to acquire `axis`."""
        return [flag for flag in AXIS_FLAGS[axis] if flag in self.flag_paths]


def _expand_engines(name: str, engine_count: int) -> list[str]:
    return [name.replace(ENGINE_PLACEHOLDER, str(index)) for index in range(engine_count)]


def _resolve_names(aircraft: Aircraft, key: str, value: str | list[str]) -> list[str]:
    setting = f"aircraft {aircraft.name}: xplane_datarefs.{key:.40}"
    if key not in _KEY_CHANNELS:
        raise InputError(f"{setting} is not a known quantity; use {', '.join(_KEY_CHANNELS)}")
    if key == "override_throttles" and value == "" and "throttle" in aircraft.xplane_datarefs:
        return []
    is_per_engine = len(_KEY_CHANNELS[key]) > 1
    if isinstance(value, str):
        names = _expand_engines(value, aircraft.engines) if is_per_engine else [value]
    elif not is_per_engine:
        raise InputError(f"{setting} is a list, but it is not a quantity of each engine; give one name")
    elif len(value) != aircraft.engines:
        raise InputError(f"{setting} has {len(value)} names, but engines = {aircraft.engines}; give one each")
    else:
        names = value
    for name in names:
        if len(name) > _MAX_NAME_LENGTH or not _NAME_PATTERN.fullmatch(name):
            index = ENGINE_PLACEHOLDER if is_per_engine else 0
            raise InputError(
                f"{setting} = {name!r:.80} is not a dataref; "
                f"write it like maker/part/name or maker/part/name[{index}]"
            )
    return [parse_name(name) for name in names]


def resolve_replacements(aircraft: Aircraft) -> dict[str, list[str]]:
    """Return the names of each replaced key, one for each engine where that applies, or raise InputError."""
    return {key: _resolve_names(aircraft, key, value) for key, value in aircraft.xplane_datarefs.items()}


def _list_subscriptions(names: dict[str, list[str]]) -> list[Replacement]:
    channels = dict(_KEY_CHANNELS)
    if "throttle_position" not in names:
        channels["throttle"] = channels["throttle_position"]
    if len(set(flow_names := names.get("fuel_flow", ()))) == 1:  # one dataref for all engines is their sum
        channels["fuel_flow"] = [
            channel._replace(scale=channel.scale / len(flow_names)) for channel in channels["fuel_flow"]
        ]
    return [
        Replacement(key, Dataref(path, channel))
        for key, paths in names.items()
        for path, channel in zip(paths, channels[key], strict=False)
    ]


def _compute_subscription_id(dataref: Dataref) -> int:
    """It depends on the name, because X-Plane goes on answering a killed run that had another profile."""
    return 1 << 30 | zlib.crc32(f"{dataref.channel.name} {dataref.path}".encode()) >> 2


def _build_table(names: dict[str, list[str]]) -> DatarefTable:
    replacements = _list_subscriptions(names)
    replaced_channels = frozenset(dataref.channel.name for _, dataref in replacements)
    flag_names = {flag: names.get(flag, [FLAG_PREFIX + flag]) for flag in ALL_FLAGS}
    flag_paths = {flag: paths[0] for flag, paths in flag_names.items() if paths}
    unused_channels = replaced_channels | (flag_names.keys() - flag_paths.keys())
    datarefs = {key: ref for key, ref in FLIGHT_DATAREFS.items() if ref.channel.name not in unused_channels}
    datarefs |= {_compute_subscription_id(dataref): dataref for _, dataref in replacements}
    return DatarefTable(
        flight_datarefs=datarefs,
        all_datarefs=datarefs | DESCRIPTION_DATAREFS,
        replacements=replacements,
        replaced_channels=replaced_channels,
        replaced_controls={control: names[control] for control in _STOCK_CONTROLS if control in names},
        flag_paths=flag_paths,
        flag_releases={flag: encode_write(path, 0.0) for flag, path in flag_paths.items()},
    )


STOCK_DATAREFS = _build_table({})


def build_dataref_table(aircraft: Aircraft | None) -> DatarefTable:
    """Return X-Plane's own datarefs with `aircraft`'s replacements. Raise InputError for an invalid one."""
    if aircraft is None or not aircraft.xplane_datarefs:
        return STOCK_DATAREFS
    return _build_table(resolve_replacements(aircraft))
