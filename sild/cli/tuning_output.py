"""The results of campaigns, fits, optimization and verification, as text."""

from collections.abc import Mapping
from typing import Any

from sild.cli.log_output import print_ignored_columns, print_log_fit
from sild.cli.output import format_value, print_line, print_table

Result = Mapping[str, Any]

_CONDITION_COLUMNS = ("altitude_ft", "weight_lb", "wind_kt", "wind_angle_deg")
_MAX_ROWS = 40
_DEVIATIONS = ("mae", "mse", "min_deviation_pct", "max_deviation_pct", "mean_deviation_pct")


def _print_notes(result: Result) -> None:
    for note in result["notes"]:
        print_line(f"Note: {note}.")


def print_campaign(result: Result) -> None:
    """Print the case counts and the throughput."""
    print_line(
        "{cases:,} cases on {sim}: {flown:,} flown, {infeasible:,} infeasible, {failed:,} failed.".format(
            **result
        )
    )
    if result["resumed"]:
        print_line(f"{result['resumed']:,} of them were already in the output directory.")
    if flight_s := result["flight_time_s"]:
        wall_s = result["wall_time_s"]
        print_line(f"{flight_s / 3600:.1f} h flown in {wall_s:,.1f} s: {flight_s / wall_s:,.0f} × real time.")
    print_line(f"Each case, with the reason if it was not flown, is in {result['table']}")


def print_fit(result: Result) -> None:
    """Print the errors on each log, and each method's held-out scores."""
    if "logs" in result:
        print_log_fit(result)
    if "models" in result:
        _print_method_scores(result)
    if "measures" in result:
        _print_response_scores(result)
    _print_notes(result)


def _print_response_scores(result: Result) -> None:
    flights = result["flights"]
    print_line(
        f"Fitted to {flights['train'] + flights['test']:,} flights of {' and '.join(result['controllers'])}."
    )
    if result["measures"]:
        print_line(
            f"The parameters' effect on each measure, predicted for {flights['test']:,} held-out flights:"
        )
        print_table(
            ("measure", "spread %", "error %", "R²"),
            (
                [name, *(score and round(score, 3) for score in scores.values())]
                for name, scores in result["measures"].items()
            ),
        )


def _print_method_scores(result: Result) -> None:
    print_line(
        "Fitted to {train:,} flights, leaving out {left_out:,} unflown. Error on {test:,} others".format(
            **result["flights"]
        )
        + f", in lb for {result['duration_s']:g} s:"
    )
    print_table(
        ("method", "MAE", "MSE", "R²", "mean %"),
        ([name, *scores.values()] for name, scores in result["models"].items()),
    )


def print_optimize(result: Result) -> None:
    """Print a summary of the optimized schedule."""
    print_line(f"{result['method']} optimized {result['conditions']:,} conditions into {result['file']}")
    if "parameters" in result:
        _print_parameters(result)
    else:
        print_line(f"The largest steps between adjacent entries: {format_value(result['largest_steps'])}")
    print_ignored_columns(result)
    _print_notes(result)


def _print_parameters(result: Result) -> None:
    rows = []
    for name, bounds in result["parameters"].items():
        values = [entry[name] for entry in result["entries"] if name in entry]
        searched, tuned = (
            f"{low:.4g} to {high:.4g}"
            for low, high in ((bounds["low"], bounds["high"]), (min(values), max(values)))
        )
        rows.append([name, f"{bounds['untuned']:.4g}", searched, tuned])
    print_table(("parameter", "untuned", "searched", "tuned"), rows)


def _format_interval(saving: Result) -> str:
    return f"{saving['mean']:z.2f} ±{saving['high'] - saving['mean']:.2f}"


def print_verify(result: Result) -> None:
    """Print the saving at each condition, the prediction errors and the verdict."""
    from sild.studies.verify.findings import describe_duration, describe_rejection

    rows, settings = result["conditions"], result["settings"]
    has_controllers = bool(result.get("controllers"))
    print_line(
        f"{len(rows):,} conditions flown on JSBSim for {describe_duration(settings)}, with turbulence "
        f"{settings['turbulence']}; the schedule has {len(result['schedule']['entries']):,} entries."
    )
    if len(rows) > _MAX_ROWS:
        print_line(f"The {_MAX_ROWS // 2} with the least improvement (--json lists all):")
        rows = sorted(rows, key=lambda row: _get_improvement_pct(row, has_controllers))[: _MAX_ROWS // 2]
    if has_controllers:
        _print_improvements(rows, result["weights"])
    else:
        _print_savings(rows)
    print_ignored_columns(result)
    for cause in result["skipped_causes"]:
        print_line(f"{cause['count']:,} more could not be flown, as with {cause['example']}.")
    if prediction := result["prediction"]:
        print_line(f"\nPredicted against flown, in calm air, in lb for {settings['predicted_s']:g} s:")
        print_table(
            ("weight_lb", "MAE", "MSE", "min %", "max %", "mean %"),
            (
                [row.get("weight_lb", "all"), *(f"{row[name]:.3f}" for name in _DEVIATIONS)]
                for row in [*prediction["by_weight"], prediction]
            ),
        )
    print_line(f"\n{result['verdict']}")
    if rejection := describe_rejection(result):
        print_line(rejection)


def _print_savings(rows: list[Result]) -> None:
    print_table(
        (*_CONDITION_COLUMNS, "kt", "baseline kt", "saving %", "by speed", "by gains", "time %", ""),
        (
            [
                *(row[name] for name in _CONDITION_COLUMNS),
                *(round(row[side]["speed_kt"]) for side in ("optimum", "baseline")),
                *map(_format_interval, row["saving_pct"].values()),
                f"{row['extra_time_pct']:+.1f}",
                row["outcome"],
            ]
            for row in rows
        ),
    )


def _print_improvements(rows: list[Result], weights: Result) -> None:
    print_line(f"Improvement in percent, with the weights {format_value(weights)}:")
    print_table(
        ("altitude_ft", "weight_lb", "kt", "objective", *weights, ""),
        (
            [
                row["altitude_ft"],
                row["weight_lb"],
                round(row["optimum"]["speed_kt"]),
                _format_interval(row["improvement_pct"]["objective"]),
                *(f"{row['improvement_pct'][term]['mean']:z.2f}" for term in weights),
                row["outcome"],
            ]
            for row in rows
        ),
    )


def _get_improvement_pct(row: Result, has_controllers: bool) -> Any:
    return (row["improvement_pct"]["objective"] if has_controllers else row["saving_pct"]["total"])["mean"]


def print_tune(result: Result) -> None:
    """Print the result of each stage."""
    for name, print_stage in ("campaign", print_campaign), ("fit", print_fit), ("optimize", print_optimize):
        print_stage(result[name])
        print_line()
    if result["verify"]:
        print_verify(result["verify"])
    else:
        print_line("The schedule is not verified: `sild verify` flies only embedded JSBSim.")
    if "loaded" in result:
        print_line(f"The daemon now uses {result['loaded']['file']}; `sild ctl rollback` undoes that.")
    elif not (result["verify"] and result["verify"]["worse"]):
        flags = "".join(f" --controller {name}" for name in result["optimize"].get("controllers", ()))
        flags += "".join(f" --plugins {path}" for path in result["campaign"].get("plugins", ()))
        print_line(f"Fly it with: sild run --schedule {result['files']['schedule']}{flags}")
