from pathlib import Path
from typing import Literal

from sild.cli.output import print_json, print_line, show_progress
from sild.formatting import escape_unprintable, split_names


def command(
    *sources: Path,
    out: Path | None = None,
    figures: Path | None = None,
    figure_format: Literal["svg", "png", "pdf"] = "svg",
    picture: Path | None = None,
    plots: str = "",
    columns: str = "",
    labels: str = "",
    time_range_s: tuple[float, float] | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Make one HTML page, which opens offline, of flights, a tuning, a comparison, a model or a budget.

    Example: `sild report ~/.local/state/sild/runs --out flight.html`

    Parameters
    ----------
    sources
        Up to 10 runs to overlay; tuning results; a comparison; plans, or one plan and the runs that flew it;
        a budget's table, model and evaluation; a linearization, and runs with chirps to check it.
    out
        The page.
    figures
        Also save each plot in this directory.
    figure_format
        The format of those files.
    picture
        Also save the plots, stacked vertically, in this .png, .svg or .pdf file.
    plots
        Which plots to save, like speed,throttle. The default is all of them, unless --columns is given.
    columns
        Also plot and save these recorded columns, like alpha_deg,lqr.cost.
    labels
        The runs' names in the legends, like PID,LQR.
    time_range_s
        Save only this part of the time axis: the start and the end, in seconds.
    force
        Replace a file that is not a sild report, and keep it as NAME.~1~.
    json
        Print one JSON object.
    """
    from sild.report.build import report

    with show_progress("Reporting"):
        result = report(
            *sources,
            out=out,
            figures=figures,
            figure_format=figure_format,
            picture=picture,
            plots=split_names(plots),
            columns=split_names(columns),
            labels=split_names(labels),
            time_range_s=time_range_s,
            force=force,
        )
    if json:
        print_json(result)
        return
    for line in [
        *result["conclusion"],
        f"Wrote {', '.join(str(path) for path in (out, figures, picture) if path)}.",
    ]:
        print_line(escape_unprintable(line))
