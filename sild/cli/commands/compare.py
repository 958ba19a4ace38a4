from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from sild.cli.output import format_value, print_error, print_json, print_line, print_table, show_progress
from sild.errors import InputError, SildError
from sild.flight.condition import Turbulence

_COLUMNS = {
    "heading": ("aft_s", "afd_m", "ahat", "aem_m", "aestd_m", "r", "fuel_lb", "failures"),
    "speed": ("lb_per_nm", "fuel_lb", "speed_rms_kt", "altitude_rms_ft", "throttle_travel", "failures"),
}
_CONTROLLER_COLUMNS = ("heading_rms_deg", "elevator_travel", "aileron_travel")
_PAIRED = {
    "heading": ("aem_m", "aft_s", "fuel_lb"),
    "speed": ("lb_per_nm", "speed_rms_kt", "altitude_rms_ft"),
}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The flight conditions common to all laws.

    Parameters
    ----------
    route
        A route file, or a shipped route: paper-even, paper-odd, tuning or date-line.
    pilot
        The paper's virtual pilot, or none.
    altitude
        At the start. The default is the route's, or the aircraft's typical cruise.
    weight
        Pounds, or like 65t.
    speed
        Like 270, M0.78 or econ. On a route the default is the paper's 230 kt.
    wind
        Like 270/40: from 270° at 40 kt.
    turbulence
        The turbulence level.
    duration
        With no route: seconds, or like 10min. The default is 600 s.
    schedule
        A gain schedule. The default is the one shipped for the aircraft.
    aircraft
        A shipped aircraft's name, or a profile's path.
    plugins
        A directory of plugins. May be repeated.
    seed
        The first run's seed, for gusts and the pilot's delays.
    tick_hz
        Control steps per second of flight: 20 for laws, 50 if there is a controller, or 5 with --paper.
    """

    route: Path | None = None
    pilot: Literal["virtual", "direct"] = "virtual"
    altitude: str | None = None
    weight: str | None = None
    speed: str | None = None
    wind: str = "0/0"
    turbulence: Turbulence = "none"
    duration: str | None = None
    schedule: Path | None = None
    aircraft: str = "b738"
    plugins: list[Path] | None = None
    seed: int = 0
    tick_hz: float | None = None

    def get_options(self) -> dict[str, Any]:
        """Return the options that are not None, as keyword arguments of `Setting.of`."""
        return {name: value for name, value in vars(self).items() if value is not None}


DEFAULT_CONDITIONS = Conditions()


def command(
    *,
    laws: Annotated[str | None, Parameter(alias="--controllers")] = None,
    runs: int | None = None,
    conditions: Conditions = DEFAULT_CONDITIONS,
    axis: Literal["heading", "speed"] | None = None,
    paper: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Fly laws or controllers through identical winds, gusts and pilot delays, and measure them.

    Exits with 1 if a law failed or a flight lost control.

    Example: `sild compare --route paper-even --laws atc-nn-pid,lookahead --runs 20 --wind 330/40`

    Parameters
    ----------
    laws
        Comma-separated names of laws or controllers. The first is the baseline. Set parameters like
        pid:kp=2:ki=0.1, or like mine:gains=[0.1,0.2].
    runs
        Flights for each law: 10, or 100 with --paper.
    axis
        Needed only to compare the speed law pid with itself on a route.
    paper
        Regenerate the ATC-NN-PID paper's Tables 2, 3, 5 and 6.
    workers
        Local processes. The default is one for each core.
    scheduler
        A Dask scheduler's address, to use its workers instead.
    out
        Save the result in this JSON file.
    force
        Replace that file, and keep it as NAME.~1~.
    json
        Print one JSON object.
    """
    from sild.record.outputs import check_output
    from sild.studies.laws.compare import DEFAULT_RUNS, compare
    from sild.studies.laws.paper import PAPER_RUNS, compute_paper_tables
    from sild.studies.laws.trial import Setting
    from sild.studies.results import save_result
    from sild.workers import Workers

    if paper == bool(laws) or (paper and conditions.route):
        raise InputError(
            "specify --laws, like --laws lookahead,bearing --route paper-even; or --paper without them"
        )
    if out:
        law_files = [file for directory in conditions.plugins or () for file in directory.glob("*.py")]
        check_output(out, (conditions.route, conditions.schedule, conditions.aircraft, *law_files), force)
    worker_pool = Workers(workers, scheduler)
    runs = (PAPER_RUNS if paper else DEFAULT_RUNS) if runs is None else runs
    with show_progress("flying") as progress:
        if laws:
            setting = Setting.of(**conditions.get_options())
            result = compare(
                laws, setting, runs=runs, axis=axis, workers=worker_pool, progress=progress
            ).result()
        else:
            result = compute_paper_tables(
                runs=runs, workers=worker_pool, progress=progress, **conditions.get_options()
            )
    (print_json if json else _print_paper if paper else _print_comparison)(result)
    if out:
        save_result(out, result, force)
    _report_verdicts(result["missions"].values() if paper else [result])


def _report_verdicts(comparisons: Iterable[dict[str, Any]]) -> None:
    """Print each law's failures and warnings on stderr, and raise SildError if any run failed."""
    failed_laws = set()
    for comparison in comparisons:
        for law, measures in comparison["laws"].items():
            for reason, count in measures["failure_reasons"].items():
                print_error(f"{law} failed in {count} of {comparison['runs']} runs: {reason}")
            if measures["verdict"]["outcome"] == "warning":
                print_error(f"{law} had warnings: {format_value(measures['verdict']['warnings'])}")
            if measures["failures"]:
                failed_laws.add(law)
    if failed_laws:
        raise SildError(f"{', '.join(sorted(failed_laws))} failed; the measures exclude the failed runs")


def _print_comparison(result: dict[str, Any]) -> None:
    from sild.studies.laws.aggregation import NORMALIZED

    laws = result["laws"]
    axis = result["axis"]
    print_line(f"Simulated on JSBSim: means of {result['runs']} runs")
    tables = [_COLUMNS[axis], *([tuple(NORMALIZED)] if axis == "heading" else [])]
    for columns in tables + ([_CONTROLLER_COLUMNS] if result["has_controllers"] else []):
        print_table(
            ("law", *columns),
            ([law, *(measures[name] for name in columns)] for law, measures in laws.items()),
        )
        print_line()
    if len(laws) > 1:
        print_line(
            f"Difference from {result['baseline']}, run by run, with its {result['confidence']:.0%} interval"
        )
        rows = (
            [law, *(_format_interval(measures["paired"][name]) for name in _PAIRED[axis])]
            for law, measures in laws.items()
        )
        print_table(("law", *_PAIRED[axis]), list(rows)[1:])
    print_line(f"Verdict: {result['verdict']['outcome']}")


def _format_interval(interval: dict[str, float | None]) -> str:
    mean, low, high = (format_value(interval[name]) for name in ("mean", "low", "high"))
    return f"{mean} ({low} to {high})"


def _print_paper(result: dict[str, Any]) -> None:
    from sild.studies.laws.aggregation import NORMALIZED
    from sild.studies.laws.paper import MEASURES, TABLES

    for mission, comparison in result["missions"].items():
        for number, columns in zip(TABLES[mission], (MEASURES, NORMALIZED), strict=True):
            print_line(
                f"Table {number}, {mission}: ours over {comparison['runs']} simulated runs (published)"
            )
            rows = (
                [
                    law,
                    *(
                        f"{format_value(measures[name])} ({format_value(measures['published'].get(name))})"
                        for name in columns
                    ),
                    measures["failures"],
                ]
                for law, measures in comparison["laws"].items()
            )
            print_table(("law", *columns, "failures"), rows)
            print_line()
    print_line("ratio-pid is our stand-in for TC-PID, and is shown beside TC-PID's figures.")
