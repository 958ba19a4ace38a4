"""The telemetry record: a marker, Status, the scalar quantities, those of each engine, and the description.

Its layout is the same for every aircraft, so a daemon with the wrong profile still reads the right values.
"""

from functools import lru_cache
from math import hypot, isfinite, isnan, nan, sqrt
from operator import itemgetter
from struct import Struct
from typing import NamedTuple

from sild.flight.aircraft import ENGINE_PLACEHOLDER, Aircraft
from sild.flight.atmosphere import (
    SEA_LEVEL_SOUND_KT,
    SEA_LEVEL_TEMPERATURE_K,
    STANDARD_PRESSURE_HPA,
    ZERO_CELSIUS_K,
    compute_pressure_altitude_ft,
    compute_pressure_ratio,
)
from sild.flight.state import State
from sild.sims.flightgear.description import DESCRIPTION_BYTES, DESCRIPTION_FIELDS
from sild.sims.flightgear.properties import SOURCES, UNSET_PROPERTY, expand_engines, resolve_paths
from sild.sims.flightgear.protocol import Status, compute_marker

MAX_ENGINES = 12  # FlightGear's limit
MISSING_BITS = {name: 1 << index for index, name in enumerate(SOURCES)}  # a double holds 53 bits

_PER_ENGINE = [name for name, source in SOURCES.items() if ENGINE_PLACEHOLDER in source.path]
_SCALARS = [name for name in SOURCES if name not in _PER_ENGINE]
_SUMMED = ("fuel_flow_pph", "fuel_flow_gph")  # the other quantities of the engines are averaged
_FIRST_READING = 1 + len(Status._fields)
# Indices into the readings of a record. A quantity of each engine has the index of its first engine.
_INDICES = {name: index for index, name in enumerate(_SCALARS)} | {
    name: len(_SCALARS) + index * MAX_ENGINES for index, name in enumerate(_PER_ENGINE)
}
_SUMMED_INDICES = [_INDICES[name] for name in _SUMMED]
_AVERAGED_INDICES = [_INDICES[name] for name in _PER_ENGINE if name not in _SUMMED]
_MAX_MAGNITUDE = 1e12  # beyond any real reading, and far too small to overflow a control law

TELEMETRY_MARKER = compute_marker(Status._fields, tuple(SOURCES), MAX_ENGINES, DESCRIPTION_FIELDS)
_RECORD = Struct(f">{_FIRST_READING + len(_SCALARS) + len(_PER_ENGINE) * MAX_ENGINES}d")
_HEADER = Struct(">2d")
TELEMETRY_BYTES = _RECORD.size + DESCRIPTION_BYTES
_select_state_fields = itemgetter(*(_INDICES[name] for name in State._fields))


class Column(NamedTuple):
    name: str
    path: str
    factor: float


class Telemetry(NamedTuple):
    """One decoded record. In `state`, the vertical speed is still FlightGear's own."""

    status: Status
    state: State
    readings: tuple[float, ...]
    has_invalid_values: bool  # they were not finite, or absurdly large, and are NaN in `state`

    def count_engines(self) -> int:
        """Return the engine count, or 0. An aircraft may define engines that it does not run."""
        flows = [self.readings[index : index + MAX_ENGINES] for index in _SUMMED_INDICES]
        return max(int(self.status.engine_count), *(len(flow) - flow.count(0.0) for flow in flows))


def list_columns(aircraft: Aircraft | None) -> list[Column]:
    """Return the properties that follow Status in the record."""
    paths = resolve_paths(aircraft)
    columns = [Column(name, paths[name], SOURCES[name].factor) for name in _SCALARS]
    for name in _PER_ENGINE:
        engine_paths = expand_engines(paths[name], MAX_ENGINES)
        # One property for all engines is their sum or their mean.
        padding = UNSET_PROPERTY if name in _SUMMED else paths[name]
        engine_paths += [padding] * (MAX_ENGINES - len(engine_paths))
        columns += [Column(name, path, SOURCES[name].factor) for path in engine_paths]
    return columns + [Column(name, f"/sild/description/{name}", 1.0) for name in DESCRIPTION_FIELDS]


def decode_telemetry(datagram: bytes) -> Telemetry | None:
    """Return None if `datagram` has another layout or a corrupt Status."""
    if len(datagram) != TELEMETRY_BYTES:
        return None
    values = _RECORD.unpack_from(datagram)
    status = Status._make(values[1:_FIRST_READING])
    if values[0] != TELEMETRY_MARKER or not isfinite(hypot(*status)):
        return None
    values = values[_FIRST_READING:]
    has_invalid_values = not hypot(*values) < _MAX_MAGNITUDE
    if has_invalid_values:
        values = tuple(value if abs(value) < _MAX_MAGNITUDE else nan for value in values)

    readings = list(values)
    engine_count = min(max(int(status.engine_count), 1), MAX_ENGINES)
    for index in _AVERAGED_INDICES:
        readings[index] = sum(values[index : index + engine_count]) / engine_count
    for index in _SUMMED_INDICES:
        readings[index] = sum(values[index : index + MAX_ENGINES])
    # FlightGear sends 0 for a property that has no value.
    for index in _list_missing_indices(status.missing_mask):
        readings[index] = nan
    readings[_INDICES["time_s"]] -= status.start_s
    _derive_absent_fields(readings)
    return Telemetry(status, State._make(_select_state_fields(readings)), values, has_invalid_values)


@lru_cache(maxsize=4)
def _list_missing_indices(missing_mask: float) -> list[int]:
    return [_INDICES[name] for name, bit in MISSING_BITS.items() if int(missing_mask) & bit]


def _derive_absent_fields(readings: list[float]) -> None:
    """FlightGear has no property for pressure altitude, and YASim lacks those under /fdm/jsbsim."""
    index = _INDICES
    if isnan(readings[index["altitude_ft"]]):
        pressure_ratio = readings[index["static_pressure_hpa"]] / STANDARD_PRESSURE_HPA
        readings[index["altitude_ft"]] = compute_pressure_altitude_ft(pressure_ratio)
    if isnan(readings[index["tas_kt"]]) and readings[index["temperature_c"]] > -ZERO_CELSIUS_K:
        temperature_ratio = (readings[index["temperature_c"]] + ZERO_CELSIUS_K) / SEA_LEVEL_TEMPERATURE_K
        readings[index["tas_kt"]] = readings[index["mach"]] * SEA_LEVEL_SOUND_KT * sqrt(temperature_ratio)
    if not isnan(shared_throttle := readings[index["shared_throttle"]]):
        readings[index["throttle"]] = shared_throttle
    if not isnan(yasim_weight_lb := readings[index["yasim_weight_lb"]]):
        if isnan(readings[index["weight_lb"]]):
            readings[index["weight_lb"]] = yasim_weight_lb
        # Only on YASim, because JSBSim's turbines report a flow of 0 gallons an hour.
        if isnan(readings[index["fuel_flow_pph"]]):
            density_ppg = readings[index["fuel_lb"]] / max(readings[index["fuel_gal"]], 1e-6)
            readings[index["fuel_flow_pph"]] = readings[index["fuel_flow_gph"]] * density_ppg


def read_bridge_version(datagram: bytes) -> int | None:
    """Return the bridge version if `datagram` starts like the telemetry of any version of sild."""
    if len(datagram) < _HEADER.size:
        return None
    marker, version = _HEADER.unpack_from(datagram)
    if marker.is_integer() and 0 < marker < 2**32 and version.is_integer() and 0 < version < 100:
        return int(version)
    return None


def encode_telemetry(
    status: Status, state: State, engine_count: int, description: bytes = bytes(DESCRIPTION_BYTES)
) -> bytes:
    """Return what FlightGear would send for `state`, with the fuel flow split between the engines."""
    readings = dict.fromkeys(SOURCES, 0.0) | state._asdict()
    readings["static_pressure_hpa"] = STANDARD_PRESSURE_HPA * compute_pressure_ratio(state.altitude_ft)
    readings["shared_throttle"] = state.throttle
    values = [readings[name] for name in _SCALARS]
    for name in _PER_ENGINE:
        value = readings[name] / engine_count if name in _SUMMED else readings[name]
        values += [value] * engine_count + [0.0] * (MAX_ENGINES - engine_count)
    return _RECORD.pack(TELEMETRY_MARKER, *status, *values) + description
