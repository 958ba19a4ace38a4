from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from sild.cli.output import print_json
from sild.cli.tuning_output import print_fit


def command(
    sources: list[Path],
    /,
    *,
    out: Path | None = None,
    mapping: Path | None = None,
    zero_fuel_weight: str | None = None,
    aircraft: str | None = None,
    duration: str | None = None,
    ignore_columns: Annotated[list[str] | None, Parameter(name="--ignore-column")] = None,
    controller: list[str] | None = None,
    plugins: list[Path] | None = None,
    parameter: list[str] | None = None,
    seed: int = 0,
    force: bool = False,
    json: bool = False,
) -> None:
    """Fit the performance model to logs, or fourteen fuel models to a campaign's flights.

    Example: `sild fit flight.csv --out model.json`

    Parameters
    ----------
    sources
        Logs (CSV, TSV, xlsx, Parquet or X-Plane's Data.txt), runs, directories of runs, campaign directories,
        or tables with a row for each flight.
    out
        Save the models here, for `sild predict` or `sild optimize`.
    mapping
        A TOML file with the logs' headings and units.
    zero_fuel_weight
        For logs that have the fuel aboard and no weight, like 68000 or 31t. The default is an estimate.
    aircraft
        A shipped aircraft's name or a profile's path. Logs need none. For flights, the default is the one
        that flew, or b738.
    duration
        Of the segments extracted from runs; 100 s by default. A table with no duration_s requires it.
    ignore_columns
        A table heading that is not an input, whatever it resembles. May be repeated.
    controller
        For a controller's campaign: checked against the one that it flew.
    plugins
        For a controller's campaign: checked against the code that it flew.
    parameter
        Optimize only this one of that campaign's parameters, like gain or gain=0.05,0.1. May be repeated.
    seed
        Seeds the split and the methods.
    force
        Replace a different file at --out, and keep it as NAME.~1~.
    json
        Print one JSON object.
    """
    from sild.flight.units import parse_duration_s, parse_weight_lb
    from sild.studies.drha.fit import fit

    result = fit(
        sources,
        out,
        aircraft=aircraft,
        duration_s=None if duration is None else parse_duration_s(duration),
        ignore_columns=ignore_columns or (),
        controllers=controller or (),
        plugins=plugins or (),
        parameters=parameter or (),
        seed=seed,
        force=force,
        mapping=mapping,
        zero_fuel_weight_lb=None if zero_fuel_weight is None else parse_weight_lb(zero_fuel_weight),
    )
    (print_json if json else print_fit)(result)
