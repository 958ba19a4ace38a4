"""`sild schedule`: validate, show, import and export gain schedules."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from sild.cli.output import print_error, print_json, print_line, print_result, print_table

command = App(
    name="schedule", help="Check, show, import or export a gain schedule.\n\nExample: `sild schedule show`"
)


@command.command
def check(
    schedule: str | None = None,
    /,
    *,
    aircraft: str | None = None,
    plugins: list[Path] | None = None,
    json: bool = False,
) -> None:
    """Validate a schedule as the daemon does, and warn of entries outside the aircraft's limits.

    Example: `sild schedule check mine.json`

    Parameters
    ----------
    schedule
        A file, or a shipped schedule's name. The default is the one for b738.
    aircraft
        The aircraft that it must fit. The default is the one that it names.
    plugins
        A directory of the controllers that it has parameters for. May be repeated.
    json
        Print one JSON object.
    """
    from sild.studies.schedules import check_schedule

    result = check_schedule(schedule, aircraft, plugins or ())
    if not json:
        for warning in result.pop("warnings"):
            print_error(warning)
    print_result(result, json)


@command.command
def show(
    schedule: str | None = None,
    /,
    *,
    altitude: str | None = None,
    weight: str | None = None,
    wind: str | None = None,
    json: bool = False,
) -> None:
    """Print a schedule's entries, or what it gives at one condition.

    Example: `sild schedule show --altitude FL350 --weight 65t --wind 0/40`

    Parameters
    ----------
    schedule
        A file, or a shipped schedule's name. The default is the one for b738.
    altitude
        Feet, or like FL350. It goes with --weight.
    weight
        Pounds, or like 65t.
    wind
        The angle from the nose and the speed: 0/40 is a headwind of 40 kt.
    json
        Print one JSON object.
    """
    from sild.studies.schedules import show_schedule

    result = show_schedule(schedule, altitude=altitude, weight=weight, wind=wind)
    if json:
        print_json(result)
        return
    entries = result.pop("entries")
    print_result(result, False)
    for columns, rows in groupby(entries, tuple):
        print_line()
        print_table(columns, (list(entry.values()) for entry in rows))


@command.command(name="import")
def import_(
    table: Path,
    /,
    *,
    out: Path,
    aircraft: str | None = None,
    like: str | None = None,
    ignore_columns: Annotated[list[str] | None, Parameter(name="--ignore-column")] = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Make a schedule from a CSV, xlsx or Parquet table of entries.

    Example: `sild schedule import gains.csv --like b738 --out mine.json`

    Parameters
    ----------
    table
        It needs altitude_ft and weight_lb, with kp, ki and kd or with parameters like lqr.scales[0]. It may
        have speed_kt or mach, and wind_kt with wind_angle_deg, or headwind_kt.
    out
        The schedule's file.
    aircraft
        A shipped aircraft's name, or a profile's path. The default is b738.
    like
        A schedule whose aircraft and fuel model to keep.
    ignore_columns
        A heading that is not an input, whatever it resembles. May be repeated.
    force
        Replace a different file at --out.
    json
        Print one JSON object.
    """
    from sild.studies.schedule_conversion import import_schedule

    result = import_schedule(
        table, out, aircraft=aircraft, like=like, ignore_columns=ignore_columns or (), force=force
    )
    if not (json or result["ignored_columns"]):
        del result["ignored_columns"]
    print_result(result, json)


@command.command
def export(schedule: str | None = None, /, *, out: Path, force: bool = False, json: bool = False) -> None:
    """Write a schedule's entries as a table, for a spreadsheet or MATLAB's readtable.

    Example: `sild schedule export b738 --out gains.csv`

    Parameters
    ----------
    schedule
        A file, or a shipped schedule's name. The default is the one for b738.
    out
        A .csv, .tsv or .parquet file.
    force
        Replace the file at --out.
    json
        Print one JSON object.
    """
    from sild.studies.schedule_conversion import export_schedule

    print_result(export_schedule(schedule, out, force=force), json)
