"""Runs as CSV, Parquet and MATLAB files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from sild.errors import InputError
from sild.files import open_atomically
from sild.record.column_units import get_column_unit
from sild.record.flight_table import build_flight_table
from sild.record.outputs import check_output
from sild.record.reader import Run
from sild.record.tick_table import build_tick_table
from sild.tables.writer import write_table

FORMAT = 1
_SUFFIXES = (".csv", ".tsv", ".parquet", ".mat")
_MAX_MATLAB_NAME_LENGTH = 63


def export_run(
    run: Run | Path | str, out: Path | str, *, hz: float | None = None, force: bool = False
) -> dict[str, Any]:
    """Write a run's ticks. The suffix of `out` chooses the format."""
    run, out = run if isinstance(run, Run) else Run(run), _check_output_path(Path(out), force)
    frame = build_tick_table(run, hz)
    return {"run": run.directory, "gaps": int(frame["after_gap"].sum()), **_write_frame(frame, out)}


def export_flights(runs: Iterable[Path | str], out: Path | str, *, force: bool = False) -> dict[str, Any]:
    """Write a table for `sild budget`, with a row for each flight. A log directory gives all of its runs."""
    out = _check_output_path(Path(out), force)
    frame, excluded_counts = build_flight_table(runs)
    return {"left_out": excluded_counts, **_write_frame(frame, out)}


def _check_output_path(out: Path, force: bool) -> Path:
    if out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"out {out} is in no known format; end its name with {', '.join(_SUFFIXES)}")
    check_output(out, (), force)
    return out


def _write_frame(frame: pl.DataFrame, out: Path) -> dict[str, Any]:
    units = {column: get_column_unit(column) for column in frame.columns}
    match out.suffix.lower():
        case ".parquet":
            metadata = {"sild_format": str(FORMAT), "units": orjson.dumps(units).decode()}
            with open_atomically(out) as file:
                frame.write_parquet(file, metadata=metadata)
        case ".mat":
            from scipy.io import savemat

            names = _build_matlab_names(frame.columns)
            matlab_units = {names[name]: unit for name, unit in units.items()}
            variables = {
                "sild_format": FORMAT,
                "units": matlab_units,
                **_build_matlab_variables(frame.rename(names)),
            }
            with open_atomically(out) as file:
                savemat(file, variables, oned_as="column", long_field_names=True)
        case _:
            write_table(frame, out)
    return {"out": out, "rows": frame.height, "units": units}


def _build_matlab_names(columns: list[str]) -> dict[str, str]:
    """A controller's column, such as `pitch-pd.gains[0]`, becomes the identifier `pitch_pd_gains_0`."""
    names: dict[str, str] = {}
    for index, column in enumerate(columns):
        name = "_".join(re.findall("[A-Za-z0-9]+", column))
        if not name[:1].isalpha() or len(name) > _MAX_MATLAB_NAME_LENGTH or name in names.values():
            name = f"c{index}_{name}"[:_MAX_MATLAB_NAME_LENGTH]
        names[column] = name
    return names


def _build_matlab_variables(frame: pl.DataFrame) -> dict[str, Any]:
    """A law's column indexes `NAME_names` from 1, since a million cells of text would be slow to load."""
    variables = {}
    for series in frame:
        if series.dtype.is_numeric() or series.dtype == pl.Boolean:
            variables[series.name] = series.to_numpy()
            continue
        texts = series.cast(pl.String).fill_null("")
        if series.dtype == pl.Categorical:
            variables[f"{series.name}_names"] = texts.unique().sort().to_numpy()
            texts = texts.rank("dense")
        variables[series.name] = texts.to_numpy()
    return variables
