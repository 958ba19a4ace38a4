"""Choosing each entry between the optimum and the baseline, and describing the choices."""

from collections import Counter
from collections.abc import Mapping
from math import log
from typing import Any, Literal, NamedTuple

from sild.control.schedule import Schedule
from sild.control.schedule_table import ScheduleOutput
from sild.flight.aircraft import Aircraft
from sild.flight.condition import FlightCondition
from sild.performance.cruise import build_level_point, compute_cost_lb_per_nm
from sild.performance.domain import ALTITUDE_MARGIN_FT, WEIGHT_MARGIN_FRACTION
from sild.performance.model import PerformanceModel
from sild.studies.baselines import Baseline, clamp_speed
from sild.studies.drha.conditions import ConditionList
from sild.studies.drha.fit import FittedModels
from sild.studies.drha.search import Method, Optimum
from sild.studies.results import build_result
from sild.studies.schedules import compute_largest_steps

_NOTES = {
    "condition": "the altitude or weight is outside the data, so the entry is the baseline's; "
    "widen the campaign's altitude_ft and weight_lb",
    "speed": "the best speed is outside the data, so the entry has the baseline's speed; "
    "widen the campaign's speed_kt",
    "uncertain": "the saving is within the model's uncertainty, so the entry has the baseline's speed; "
    "fit logs with a wider range of speeds",
    "boundary": "the speed is at the boundary of the data; a wider speed_kt may save more",
    "thrust": "level flight needs more than the maximum thrust; the entry is kept for interpolation",
    "handling": "no gains meet every handling limit, so the entry has those with the smallest violation",
}


class Entry(NamedTuple):
    """`unsupported` names what the data does not cover, if `setting` is not the optimum's for that reason."""

    condition: FlightCondition
    setting: ScheduleOutput
    violated_constraints: list[str]
    unsupported: Literal["condition", "speed", "uncertain"] | None = None
    is_speed_limited_by_data: bool = False

    def to_row(self) -> dict[str, float]:
        """Return the entry as the schedule's file has it."""
        return self.condition._asdict() | self.setting._asdict()


def select_campaign_entry(
    fitted: FittedModels,
    aircraft: Aircraft,
    method: Method,
    baseline: Baseline,
    condition: FlightCondition,
    optimum: Optimum,
) -> Entry:
    """Use `optimum` unless the data cannot show that it is better than `baseline`.

    The cost has one minimum in speed. If the optimum is at the boundary of the data and the baseline's speed
    is beyond that boundary, the true minimum is beyond it too, and either speed may be the better one.
    Method `drha-paper` keeps its boundary speeds, because they are the published method's result.
    """
    speed_kt = optimum.setting.speed_kt
    is_in_data = is_covered(fitted.ranges, condition)
    is_at_boundary = optimum.is_at_min_speed or optimum.is_at_max_speed
    if not is_in_data or (is_at_boundary and method == "drha"):
        fallback = clamp_speed(aircraft, condition, baseline.look_up(condition), speed_kt)
        if not is_in_data:
            return Entry(condition, fallback, [], "condition")
        excess_kt = round(fallback.speed_kt, 1) - speed_kt
        if (optimum.is_at_min_speed and excess_kt < 0) or (optimum.is_at_max_speed and excess_kt > 0):
            gain_constraints = [name for name in optimum.violated_constraints if name != "thrust"]
            return Entry(
                condition, optimum.setting._replace(speed_kt=fallback.speed_kt), gain_constraints, "speed"
            )
    return Entry(
        condition,
        optimum.setting,
        optimum.violated_constraints,
        is_speed_limited_by_data=is_at_boundary and not optimum.is_at_aircraft_limit,
    )


def is_covered(ranges: Mapping[str, tuple[float, float]], condition: FlightCondition) -> bool:
    """Whether the altitude and weight of `condition` are within a margin of the data's `ranges`."""
    min_ft, max_ft = ranges["altitude_ft"]
    min_lb, max_lb = ranges["weight_lb"]
    return min_ft - ALTITUDE_MARGIN_FT <= condition.altitude_ft <= max_ft + ALTITUDE_MARGIN_FT and min_lb * (
        1 - WEIGHT_MARGIN_FRACTION
    ) <= condition.weight_lb <= max_lb * (1 + WEIGHT_MARGIN_FRACTION)


def select_log_entry(
    model: PerformanceModel,
    aircraft: Aircraft,
    cost_index: float,
    baseline: Baseline,
    condition: FlightCondition,
    optimum: Optimum,
) -> Entry:
    """Use the speed of `optimum` if its saving over `baseline` is at least the model's standard deviation."""
    setting = optimum.setting
    baseline_kt = round(
        clamp_speed(aircraft, condition, baseline.look_up(condition), setting.speed_kt).speed_kt, 1
    )
    speeds_kt = baseline_kt, setting.speed_kt
    baseline_cost, cost = (
        compute_cost_lb_per_nm(model, condition, kt, cost_index=cost_index) for kt in speeds_kt
    )
    saving_sd = model.compute_ratio_sd(*(build_level_point(condition, kt) for kt in speeds_kt))
    if 0.0 < log(baseline_cost) - log(cost) < saving_sd:
        return Entry(
            condition, setting._replace(speed_kt=baseline_kt), optimum.violated_constraints, "uncertain"
        )
    return Entry(condition, setting, optimum.violated_constraints)


def describe_entries(
    schedule: Schedule, entries: list[Entry], conditions: ConditionList, method: Method, cost_index: float
) -> dict[str, Any]:
    """Return the result of `sild optimize`."""
    source = schedule.header.source
    notes = []
    if method == "drha" and not (isinstance(source, dict) and source["handling"]):
        notes.append(
            "the data has no measured throttle response, so the gains are the aircraft profile's; "
            "fit a campaign to tune them"
        )
    counts = Counter(issue for entry in entries for issue in _list_issues(entry))
    notes += [
        f"at {counts[issue]:,} of {len(entries):,} conditions {text}"
        for issue, text in _NOTES.items()
        if counts[issue]
    ]
    return build_result(
        "optimize",
        method=method,
        cost_index=cost_index,
        file=None,
        conditions=len(entries),
        ignored_columns=conditions.ignored_columns,
        unmet=[
            entry.condition._asdict() | {"constraints": entry.violated_constraints}
            for entry in entries
            if entry.violated_constraints
        ],
        unsupported=[
            entry.condition._asdict() | {"outside_data": entry.unsupported}
            for entry in entries
            if entry.unsupported
        ],
        largest_steps=compute_largest_steps(schedule),
        notes=notes,
        entries=[entry.to_row() for entry in entries],
    )


def _list_issues(entry: Entry) -> list[str]:
    """Return the keys of _NOTES that apply to `entry`."""
    issues: list[str] = [entry.unsupported] if entry.unsupported else []
    if entry.is_speed_limited_by_data:
        issues.append("boundary")
    if entry.violated_constraints:
        issues.append("thrust" if "thrust" in entry.violated_constraints else "handling")
    return issues
