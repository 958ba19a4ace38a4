"""Builds a report from runs or result files, and writes it as a page or as figures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

from sild.errors import InputError
from sild.files import write_atomically
from sild.navigation.plan import is_plan_file, load_plan
from sild.record.outputs import check_output
from sild.record.reader import Run
from sild.report.content import GENERATOR, PDF_SIGNATURE, Report
from sild.report.page import render_page
from sild.report.selection import crop_to_time_range, get_column_plot_name, get_file_stem, select_plots
from sild.report.sources import FAMILIES, SOURCE_HINT, ResultsByKind, is_run, load_results

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_MAX_RUNS = 10  # the number of colors


def report(
    *sources: Path | str,
    out: Path | str | None = None,
    figures: Path | str | None = None,
    figure_format: Literal["svg", "png", "pdf"] = "svg",
    picture: Path | str | None = None,
    plots: Sequence[str] = (),
    columns: Sequence[str] = (),
    labels: Sequence[str] = (),
    time_range_s: tuple[float, float] | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Write the page `out`, a file for each plot in `figures`, and the plots stacked in `picture`.

    `columns` adds a plot of each of these recorded columns, and `labels` names the runs. `figures` and
    `picture` have the `plots` and the `columns`, or everything if neither is given, within `time_range_s`.
    Replacing any file but a report requires `force`.
    """
    paths = [Path(source) for source in sources]
    page_path, picture_path = (Path(path) if path else None for path in (out, picture))
    if not (page_path or figures or picture_path):
        raise InputError(
            "there is nothing to write; add --out FILE.html, --figures DIR or --picture FILE.png"
        )
    for path, suffixes in ((page_path, (".html", ".htm")), (picture_path, (".png", ".svg", ".pdf"))):
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"cannot write {path}: end its name with {' or '.join(suffixes)}")
    if figures and Path(figures).exists() and not Path(figures).is_dir():
        raise InputError(f"figures {figures} is a file; specify a directory")
    content = build_report(*paths, columns=columns, labels=labels)
    selected_plots = select_plots(content, [*plots, *map(get_column_plot_name, columns)])
    marks = content.marks
    if time_range_s:
        selected_plots, marks = crop_to_time_range(selected_plots, marks, *time_range_s)
    plots_by_path = (
        {Path(figures, f"{get_file_stem(plot)}.{figure_format}"): [plot] for plot in selected_plots}
        if figures
        else {}
    )
    plots_by_path |= {picture_path: selected_plots} if picture_path and selected_plots else {}
    for path in [*plots_by_path, *([page_path] if page_path else [])]:
        check_output(
            path, paths, force, PDF_SIGNATURE if path.suffix.lower() == ".pdf" else GENERATOR.encode()
        )
    if page_path:
        write_atomically(page_path, render_page(content).encode())
    for path, file_plots in plots_by_path.items():
        from sild.report.figures import ImageFormat, render_figure  # matplotlib is slow to import

        write_atomically(path, render_figure(file_plots, marks, cast(ImageFormat, path.suffix[1:].lower())))
    return {
        "kind": content.kind,
        "conclusion": content.conclusion,
        "verdict": content.verdict,
        "out": page_path,
        "figures": list(plots_by_path),
        "plots": [plot.name for plot in content.plots],
    }


def build_report(*sources: Path, columns: Sequence[str] = (), labels: Sequence[str] = ()) -> Report:
    """Build the content of the report of `sources`."""
    if any(source.suffix.lower() in _TABLE_SUFFIXES for source in sources):
        return _build_table_report(sources)
    runs = [Run(source) for source in sources if is_run(source)]
    files = [source for source in sources if not is_run(source)]
    plans = {path: load_plan(path) for path in files if is_plan_file(path)}
    loaded = load_results([path for path in files if path not in plans])
    if plans and (loaded or (runs and len(plans) > 1)):
        raise InputError(
            "a plan shares a report only with other plans, or alone with runs; make one for each"
        )
    families = {FAMILIES[kind] for kind in loaded} | (
        {"flight"} if runs and "linearize" not in loaded else set()
    )
    families = families or ({"plan"} if plans else set())
    if not families:
        raise InputError(f"no source was specified; {SOURCE_HINT}")
    if len(families) > 1:
        raise InputError(f"a {' and a '.join(sorted(families))} cannot share a report; make one for each")
    if len(runs) > _MAX_RUNS:
        raise InputError(f"{len(runs)} runs were specified, and a report overlays {_MAX_RUNS} at most")
    if labels and not len(runs) == len(labels) == len(set(labels)):
        raise InputError(
            f"labels {', '.join(labels):.80} must have a different name for each of the {len(runs)} runs"
        )
    if families == {"flight"}:
        from sild.report.flight import build_flight_report

        return build_flight_report(runs, columns, labels, next(iter(plans.values()), None))
    if columns:
        raise InputError(f"columns are plotted from runs alone, and this is a {families.pop()}; use --plots")
    if plans:
        from sild.report.plan import build_plan_report

        has_distinct_names = len({path.name for path in plans}) == len(plans)
        return build_plan_report(
            {path.name if has_distinct_names else str(path): plan for path, plan in plans.items()}
        )
    try:
        if "linearize" in loaded:
            from sild.report.linearization import build_linearization_report

            return build_linearization_report(loaded["linearize"][1], runs, labels)
        return _build_result_report(families.pop(), loaded)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        names = ", ".join(str(path) for path, _ in loaded.values())
        raise InputError(
            f"{names}: the result is incomplete or was edited ({error!r:.80}); regenerate it"
        ) from error


def _build_table_report(sources: Sequence[Path]) -> Report:
    """Show the table of `sild budget predict`, followed by any model and evaluation."""
    from sild.budget import summarize_budget
    from sild.budget.results import is_result
    from sild.report.budget_totals import build_budget_totals

    table, *others = sorted(sources, key=lambda source: source.suffix.lower() not in _TABLE_SUFFIXES)
    if table.exists() and table.suffix.lower() != ".xlsx" and not is_result(table):
        raise InputError(f"{table} contains nothing that sild can report; {SOURCE_HINT}")
    totals = build_budget_totals(summarize_budget(table))
    if not others:
        return totals
    if others[0].suffix.lower() in _TABLE_SUFFIXES or (rest := build_report(*others)).kind != totals.kind:
        raise InputError(f"{table} and {others[0]} cannot share a report; make one for each")
    return replace(
        totals, conclusion=totals.conclusion + rest.conclusion, sections=totals.sections + rest.sections
    )


def _build_result_report(family: str, loaded: ResultsByKind) -> Report:
    results = {kind: result for kind, (_, result) in loaded.items()}
    if family == "comparison":
        from sild.report.comparison import build_comparison_report

        return build_comparison_report(results["compare"])
    if family == FAMILIES["compare-paper"]:
        from sild.report.comparison import build_missions_report

        return build_missions_report(results["compare-paper"]["missions"])
    if family == "identification":
        from sild.report.identification import build_identification_report

        return build_identification_report(results["identify"])
    if family == "tuning":
        from sild.report.tuning import build_tuning_report

        return build_tuning_report(results)
    from sild.report.budget import build_budget_report

    if "budget-model" in loaded:
        from sild.budget import explain, load

        results["budget-explanation"] = explain(load(loaded["budget-model"][0]))
    return build_budget_report(results.get("budget-explanation"), results.get("budget-evaluation"))
