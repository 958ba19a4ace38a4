"""The flights that a fuel model is fitted to: a campaign's, recorded runs', or a user's own table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from sild.errors import InputError, build_validation_error
from sild.flight.aircraft import DEFAULT_AIRCRAFT
from sild.flight.atmosphere import compute_pressure_ratio, mach_from_ias
from sild.flight.units import DURATION_UNITS, WEIGHT_UNITS, wrap_180
from sild.performance.samples import Sample
from sild.record.layout import HEADER_FILE as RUN_FILE
from sild.sims.turbulence import GUST_RMS_FPS
from sild.studies.campaign.definition import MAX_FLIGHTS, Definition, Grid
from sild.studies.campaign.layout import HEADER_FILE, SWEEPS_FILE, TABLE_FILE
from sild.studies.campaign.sweep_file import load_sweeps
from sild.studies.campaign.trace_metrics import MEASURES, Array
from sild.studies.condition_columns import CONDITION_COLUMNS, GAIN_COLUMNS, SPEED_COLUMNS
from sild.studies.condition_table import read_condition_table
from sild.studies.drha.recorded import load_cruise_segments
from sild.studies.logs.fitting import HOURLY_FUEL_FRACTIONS
from sild.studies.logs.reading import is_log_table, list_run_directories
from sild.studies.results import load_result
from sild.tables import Column, Limits
from sild.tables.frames import Table

Flights = dict[str, Array]  # INPUTS and MEASURES, with NaN for a measure that is not known

# The paper's eight inputs, and two that are constant in its campaign.
INPUTS = (
    *("kp", "ki", "kd", "weight_lb", "wind_kt", "wind_angle_deg", "speed_kt", "altitude_ft"),
    *("speed_step_kt", "gust_fps"),
)
MIN_FLIGHTS = 15
TABLE_LIMITS = Limits(128 << 20, MAX_FLIGHTS, cells=10_000_000)
DEFAULT_SEGMENT_S = 100.0
_GRID_POINTS = 4

_OPTIONAL_MEASURES = ["speed_step_kt", *sorted(set(MEASURES) - {"fuel_lb", "duration_s"})]
_FUEL_COLUMN = Column(
    "fuel_lb",
    aliases=("fuel", "fuel consumption", "fuel used", "fuel burn", "fuel burned", "fuel consumed"),
    units=WEIGHT_UNITS,
    required=True,
    nullable=True,
)
_COLUMNS = [
    *CONDITION_COLUMNS,
    *SPEED_COLUMNS,
    *GAIN_COLUMNS,
    _FUEL_COLUMN,
    Column(
        "duration_s",
        aliases=("duration",),
        aliases_requiring_unit=("flight time", "flight duration", "elapsed time", "elapsed", "run time"),
        units=DURATION_UNITS,
        similar_pattern=r"\b(time|duration|elapsed|length|period|seconds|secs?|minutes|hours)\b",
        unrelated_pattern=r"\b(start|end|date|stamp|utc|local|settling|rise|cpu|wall)\b",
    ),
    *(Column(name, below_1000=name != "energy_gain_ft") for name in _OPTIONAL_MEASURES),
    Column(
        "turbulence",
        "text",
        aliases=("turbulence level", "turbulence intensity", "turb"),
        similar_pattern=r"\b(turbulence|turb|gusts?)\b",
    ),
]
_VALUE_RANGES = {
    "altitude_ft": (500.0, 65_000.0),
    "weight_lb": (100.0, 2e6),
    "speed_kt": (20.0, 700.0),
    "fuel_lb": (1e-3, 1e6),
    "wind_kt": (0.0, 300.0),
    "wind_angle_deg": (-360.0, 360.0),
    "speed_step_kt": (-100.0, 100.0),
    **dict.fromkeys(("kp", "ki", "kd"), (0.0, 1e6)),
}
_DURATION_RANGE_S = (1.0, 86_400.0)


class TooFewFlightsError(InputError):
    """The flights are too few, or too alike, to fit the DRHA models."""


@dataclass
class Dataset:
    """The flights of all sources, and where they came from."""

    flights: Flights = field(default_factory=dict)
    sweeps: list[Sample] = field(default_factory=list)  # at full throttle and at idle
    left_out: int = 0  # rows with no fuel: infeasible or failed cases
    aircraft: str = DEFAULT_AIRCRAFT
    definition: Definition | None = None
    origins: list[dict[str, Any]] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)  # of the user's own tables


def classify_source(
    path: Path, has_mapping: bool, ignore_columns: Sequence[str]
) -> Literal["run", "log", "flights"]:
    """Tell a source's kind by its content. An unreadable one counts as flights, whose loader raises."""
    is_campaign = (path / HEADER_FILE).exists() or path.name == HEADER_FILE
    if not is_campaign and list_run_directories(path):
        return "run"
    if is_campaign or not path.is_file():
        return "flights"
    try:
        return "log" if has_mapping or is_log_table(path, _FUEL_COLUMN, ignore_columns) else "flights"
    except InputError:
        return "flights"


def load_dataset(
    sources: Sequence[Path | str],
    duration_s: float | None = None,
    aircraft: str | None = None,
    ignore_columns: Sequence[str] = (),
) -> Dataset:
    """Load the flights of campaigns, runs and tables.

    `duration_s` is the length of the segments extracted from runs, by default DEFAULT_SEGMENT_S. It is
    also the duration of the flights of a table with no duration column, for which there is no default.
    """
    dataset = Dataset()
    parts = []
    aircraft_names = set()
    segment_s = DEFAULT_SEGMENT_S if duration_s is None else duration_s
    for source in map(Path, sources):
        if not source.exists():
            raise InputError(f"{source}: no such campaign, run or table; check the path")
        # A user's own table may have the same file name as a campaign's.
        in_campaign = source.name == TABLE_FILE and (source.parent / HEADER_FILE).exists()
        directory = source.parent if in_campaign or source.name in (HEADER_FILE, RUN_FILE) else source
        origin: dict[str, Any] = {"name": source.resolve().name}
        if (directory / HEADER_FILE).exists():
            dataset.definition, header = load_campaign(directory)
            origin = {name: header.get(name) for name in ("sim", "aircraft_digest")}
            origin["campaign"] = dataset.definition.description
            aircraft_names.add(str(header.get("aircraft")))
            dataset.sweeps += load_sweeps(directory / SWEEPS_FILE)
            flights, _ = _read_flight_table(directory / TABLE_FILE, duration_s, ignore_columns)
        elif directory.is_dir():
            rows, names = load_cruise_segments(directory, segment_s)
            aircraft_names |= names
            flights = {name: np.array([row.get(name) for row in rows], float) for name in INPUTS + MEASURES}
        else:
            flights, ignored_columns = _read_flight_table(source, duration_s, ignore_columns)
            dataset.ignored_columns += [
                name for name in ignored_columns if name not in dataset.ignored_columns
            ]
        parts.append(flights)
        dataset.origins.append(origin)
    if len(aircraft_names) > 1 and not aircraft:
        raise InputError(
            f"these flights are of {' and '.join(sorted(aircraft_names))}; fit one aircraft at a time"
        )
    dataset.aircraft = aircraft or min(aircraft_names, default=DEFAULT_AIRCRAFT)
    all_flights = {name: np.concatenate([part[name] for part in parts]) for name in INPUTS + MEASURES}
    is_flown = np.isfinite(all_flights["fuel_lb"])
    dataset.flights = select_flights(all_flights, is_flown)
    dataset.left_out = int((~is_flown).sum())
    if not MIN_FLIGHTS <= is_flown.sum() <= MAX_FLIGHTS:
        raise TooFewFlightsError(
            f"{', '.join(map(str, sources))}: {is_flown.sum():,} usable flights, and a fit needs "
            f"{MIN_FLIGHTS} to {MAX_FLIGHTS:,}; of a run, each {segment_s:g} s engaged in straight and "
            "level flight counts as one"
        )
    return dataset


def select_flights(flights: Flights, rows: Any) -> Flights:
    """Return the flights that `rows` selects, as a mask or as indices."""
    return {name: values[rows] for name, values in flights.items()}


def build_default_grid(flights: Flights) -> Grid:
    """Return a schedule's conditions over the altitudes and weights of `flights`."""

    def sample_range(name: str, decimals: int) -> list[float]:
        return sorted({*np.linspace(flights[name].min(), flights[name].max(), _GRID_POINTS).round(decimals)})

    return Grid(
        altitude_ft=sample_range("altitude_ft", -2),
        weight_lb=sample_range("weight_lb", -2),
        wind_kt=[0, 40, 80],
        wind_angle_deg=[0, 60, 120, 180],
    )


def load_campaign(directory: Path) -> tuple[Definition, dict[str, Any]]:
    """Return the definition and the header of a finished campaign."""
    header = load_result(directory / HEADER_FILE, "campaign")
    if not (directory / TABLE_FILE).exists():
        raise InputError(f"the campaign in {directory} is unfinished; run `sild campaign` again to resume it")
    try:
        return Definition.model_validate(header.get("definition")), header
    except ValidationError as error:
        raise build_validation_error(str(directory / HEADER_FILE), error) from None


def _check_values(flights: Flights, table: Table) -> None:
    frame = table.frame
    is_flown = np.isfinite(flights["fuel_lb"])

    def reject_rows(is_invalid: Any, name: str, remedy: str) -> None:
        if (is_invalid := is_invalid & is_flown).any():
            row = int(is_invalid.argmax())
            value = frame[name][row] if name in frame else float(flights[name][row])
            text = "empty" if value is None else f"{value!r:.40}"
            raise InputError(f"{table.layout.source}, line {frame['line'][row]}: {name} is {text}; {remedy}")

    def check_range(name: str, low: float, high: float) -> None:
        is_in_range = (low <= flights[name]) & (flights[name] <= high)
        reject_rows(~is_in_range, name, f"it must be from {low:g} to {high:g}")

    for name, bounds in _VALUE_RANGES.items():
        check_range(name, *bounds)
    pressure = np.vectorize(compute_pressure_ratio)(np.where(is_flown, flights["altitude_ft"], 0.0))
    mach = mach_from_ias(flights["speed_kt"], pressure)
    reject_rows(mach >= 1, "speed_kt", "that is supersonic: give indicated knots")
    reject_rows(np.isnan(flights["gust_fps"]), "turbulence", f"use {', '.join(GUST_RMS_FPS)}")
    if "duration_s" not in frame and np.isnan(flights["duration_s"]).all():
        raise InputError(
            f"{table.layout.source} has no column duration_s; add it, or give every flight's with --duration"
        )
    check_range("duration_s", *_DURATION_RANGE_S)
    if is_flown.any():
        flown = select_flights(flights, is_flown)
        fuel_fraction = np.median(flown["fuel_lb"] / flown["duration_s"] * 3600 / flown["weight_lb"])
        if not HOURLY_FUEL_FRACTIONS[0] <= fuel_fraction <= HOURLY_FUEL_FRACTIONS[1]:
            raise InputError(
                f"{table.layout.source}: the flights burn {fuel_fraction:.2%} of their weight in an hour; "
                "check the units of fuel_lb, weight_lb and duration_s"
            )


def _read_flight_table(
    path: Path, duration_s: float | None, ignore_columns: Sequence[str]
) -> tuple[Flights, list[str]]:
    """Return the table's flights and its ignored columns."""
    table = read_condition_table(path, "flight table", _COLUMNS, TABLE_LIMITS, ignore_columns)
    frame, source = table.frame, table.layout.source
    if "speed_kt" not in frame:
        raise InputError(f"{source} has no column speed_kt or mach; add or rename it")
    defaults = dict.fromkeys(MEASURES, np.nan) | dict.fromkeys(INPUTS, 0.0)
    if duration_s is not None:
        defaults["duration_s"] = duration_s
    flights = {
        name: frame[name].to_numpy() if name in frame else np.full(len(frame), default)
        for name, default in defaults.items()
    }
    is_calm = flights["wind_kt"] == 0
    angle_deg = flights["wind_angle_deg"]
    flights["wind_angle_deg"] = np.where(is_calm, np.nan_to_num(angle_deg), angle_deg)
    if "turbulence" in frame:
        levels = frame["turbulence"].fill_null("none").str.to_lowercase()
        flights["gust_fps"] = levels.replace_strict(GUST_RMS_FPS, default=np.nan).to_numpy()
    _check_values(flights, table)
    flights["wind_angle_deg"] = abs(wrap_180(flights["wind_angle_deg"]))  # type: ignore[arg-type,assignment]
    return flights, table.ignored_columns
