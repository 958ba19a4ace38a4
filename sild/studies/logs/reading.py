"""Reading a log's rows from a table or from a run, and telling a log from a table of flights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from sild.errors import InputError
from sild.flight.aircraft import DEFAULT_AIRCRAFT
from sild.flight.atmosphere import ZERO_CELSIUS_K, compute_pressure_altitude_ft
from sild.navigation.route_files import check_altitude_unit
from sild.record import layout as run_layout
from sild.record.reader import Run, list_runs
from sild.record.timeline import Floats
from sild.studies.logs.columns import (
    COLUMNS,
    FLOW_COLUMN,
    SPEED_NAMES,
    TIME_COLUMN,
    XPLANE_COLUMNS,
    XPLANE_MARKER,
)
from sild.studies.logs.mapping import POSITION_NAMES, LogMapping
from sild.tables import Column, Dialect, Limits
from sild.tables.columns import PART_SEPARATOR
from sild.tables.errors import MissingColumnError, MissingUnitError, UnrecognizedColumnError
from sild.tables.formats import read_layout
from sild.tables.frames import read_table
from sild.tables.layout import Layout

LIMITS = Limits(1 << 30, rows=3_000_000, cells=100_000_000)

_ROLE = "log"
_SEA_LEVEL_INHG = 29.92126
_MIN_KELVIN = 150.0
_XPLANE_HINT = "in X-Plane's Data Output settings, select the disk column of groups 1, 3, 20, 45 and 63"
_MAPPING_HINT = "a mapping file (--mapping) can give other headings and units"
# The longest median time step of a log that also has the columns of a table of flights.
_MAX_STEP_WITH_FLOW_S, _MAX_STEP_WITHOUT_FLOW_S = 90.0, 10.0


@dataclass
class Log:
    """A log's rows as they were recorded. Each channel has a column for each engine or tank, or one."""

    path: Path
    time_s: Floats
    channels: dict[str, list[Floats]]  # by column name; NaN is unknown
    rows: pl.DataFrame  # for output: a table's own columns, or a run's channels
    ignored_columns: list[str] = field(default_factory=list)
    aircraft_name: str = ""  # of a run; empty for a table
    mapping: LogMapping = field(default_factory=LogMapping)

    @property
    def source(self) -> str:
        """The prefix of a message."""
        return f"{_ROLE} {self.path}"


def list_run_directories(path: Path) -> list[Path]:
    """Return the run that `path` is, or the runs that it contains. A table has none."""
    if path.name == run_layout.HEADER_FILE and path.is_file():
        return [path.parent]
    return [path] if (path / run_layout.HEADER_FILE).is_file() else list_runs(path)


def _read_header(path: Path, columns: Sequence[Column], dialect: Dialect) -> Layout:
    return read_layout(path, _ROLE, [*columns, XPLANE_MARKER], dialect, LIMITS)


def _is_xplane_header(header: Layout) -> bool:
    return XPLANE_MARKER.name in header.column_names


def is_log_table(path: Path, flight_fuel_column: Column, ignore_columns: Sequence[str] = ()) -> bool:
    """Return whether a table is a time series. `flight_fuel_column` is what a table of flights must have."""
    dialect = Dialect(ignore_columns=tuple(ignore_columns))
    header = _read_header(path, [TIME_COLUMN, FLOW_COLUMN, flight_fuel_column], dialect)
    if _is_xplane_header(header):
        return True
    has_time, has_flow = (column.name in header.column_names for column in (TIME_COLUMN, FLOW_COLUMN))
    if flight_fuel_column.name not in header.column_names:
        return has_flow or (has_time and not any(map(flight_fuel_column.resembles_heading, header.headings)))
    if not has_time:
        return False
    try:
        time_s = read_table(path, _ROLE, [TIME_COLUMN], dialect, LIMITS).frame["time_s"].drop_nulls()
    except InputError:
        return has_flow
    steps_s = np.diff(time_s.to_numpy())
    steps_s = steps_s[steps_s != 0]
    max_step_s = _MAX_STEP_WITH_FLOW_S if has_flow else _MAX_STEP_WITHOUT_FLOW_S
    # The durations in a table of flights rise as often as they fall.
    return bool(len(steps_s) and abs(np.sign(steps_s).mean()) > 0.8 and np.median(abs(steps_s)) <= max_step_s)


def adapt_mapping(path: Path, mapping: LogMapping) -> LogMapping:
    """Return what applies to this table of a mapping that was written for another: the headings it has."""
    try:
        header = _read_header(path, mapping.build_columns(needs_flow=False), mapping.dialect)
    except InputError:
        return LogMapping()
    columns = {name: source for name, source in mapping.columns.items() if name in header.column_names}
    if mapping.columns and not columns:
        return LogMapping()
    flow_factor = mapping.flow_factor if FLOW_COLUMN.name in columns else None
    return mapping.model_copy(
        update={"columns": columns, "zero_fuel_weight": None, "flow_factor": flow_factor}
    )


def read_log_table(path: Path, mapping: LogMapping, needs_flow: bool) -> Log:
    """Read a recorder's table, an export of a run, or X-Plane's Data.txt."""
    columns, hint = mapping.build_columns(needs_flow), _MAPPING_HINT
    header = _read_header(path, columns, mapping.dialect)
    if _is_xplane_header(header) and not mapping.columns:
        columns, hint = XPLANE_COLUMNS, _XPLANE_HINT
    elif "weight_lb" in header.column_names and any(
        match.requires_cell_unit and match.column.name.startswith("fuel_lb") for match in header.matches
    ):  # the fuel aboard is not needed, so its missing unit is no error
        columns = [column for column in columns if column.name != "fuel_lb"]
    try:
        table = read_table(path, _ROLE, columns, mapping.dialect, LIMITS)
    except (MissingColumnError, MissingUnitError, UnrecognizedColumnError) as error:
        raise InputError(f"{error}; {hint}") from None
    log = _build_log(path, table.frame, needs_flow, hint)
    check_altitude_unit(table.layout, float(np.nanmax(log.channels["altitude_ft"][0])))
    _convert_channels(log.channels, mapping)
    return replace(log, rows=table.original, ignored_columns=table.ignored_columns, mapping=mapping)


def read_log_run(directory: Path, needs_flow: bool) -> Log:
    """Read every tick of a run."""
    names = {column.name for column in COLUMNS}
    run = Run(directory)
    columns = run.read_samples(names).columns
    for name in POSITION_NAMES:  # 0.1.0 flew only clean, and did not record these
        columns[name] = np.nan_to_num(columns[name])
    frame = pl.DataFrame(columns, nan_to_null=True)
    log = _build_log(directory, frame, needs_flow, "the simulator did not report it")
    return replace(log, aircraft_name=str(run.header.get("aircraft", {}).get("name", DEFAULT_AIRCRAFT)))


def _build_log(path: Path, frame: pl.DataFrame, needs_flow: bool, hint: str) -> Log:
    channels: dict[str, list[Floats]] = {}
    for cells in frame.drop("line", strict=False):
        values = cells.to_numpy()
        if np.isfinite(values).any():
            channels.setdefault(cells.name.partition(PART_SEPARATOR)[0], []).append(values)
    requirements = [("time_s",), ("altitude_ft",), SPEED_NAMES, ("weight_lb", "fuel_lb")]
    for names in [*requirements, *([("fuel_flow_pph",)] if needs_flow else [])]:
        if channels.keys().isdisjoint(names):
            raise InputError(f"{_ROLE} {path} has no values of {' or '.join(names)}; {hint}")
    return Log(path, channels.pop("time_s")[0], channels, frame)


def _convert_channels(channels: dict[str, list[Floats]], mapping: LogMapping) -> None:
    """Apply the conversions that are not a factor."""
    if fahrenheit := channels.pop("temperature_f", None):
        channels.setdefault("temperature_c", [(fahrenheit[0] - 32) / 1.8])
    if "temperature_c" in channels and np.nanmedian(channels["temperature_c"][0]) > _MIN_KELVIN:
        channels["temperature_c"] = [channels["temperature_c"][0] - ZERO_CELSIUS_K]
    if pressure_inhg := channels.pop("pressure_inhg", None):
        ratios = (pressure_inhg[0] / _SEA_LEVEL_INHG).tolist()
        channels["altitude_ft"] = [np.array(list(map(compute_pressure_altitude_ft, ratios)))]
    for name, source in mapping.columns.items():
        if source.range and name in channels:
            retracted, extended = source.range
            channels[name] = [((channels[name][0] - retracted) / (extended - retracted)).clip(0, 1)]
