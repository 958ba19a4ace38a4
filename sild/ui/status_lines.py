"""The lines of `sild watch` that depend only on the latest status."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.text import Text

from sild.formatting import (
    escape_unprintable,
    format_compact,
    format_duration,
    format_event_fields,
    format_fixed,
)

Status = Mapping[str, Any]

_LEVEL_STYLES = {"warning": "yellow", "error": "bold red"}
_LINK_STYLES = {"live": "green", "paused": "yellow", "waiting": "yellow", "lost": "bold red"}
_VERDICT_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


def build_line(label: str, *parts: str | tuple[str, str]) -> Text:
    """Each part is text or `(text, style)`. Text is escaped, and never parsed as markup."""
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(
        (f"{label:<9}" if label else "", "bold"),
        *((escape_unprintable(text), style) for text, style in styled),
    )


def render_title(status: Status) -> Text:
    """The mode, the aircraft, the simulator and the run."""
    mode = (
        f" {status['mode'].upper()} ",
        "bold black on green" if status["mode"] == "engaged" else "bold reverse",
    )
    mach = f"Mach {format_fixed(status['state']['mach'], 3)}"
    run = f"run {Path(status['run_dir']).name}"
    return build_line(
        "",
        mode,
        f" {status['aircraft']} on {status['sim']}  {format_duration(status['sim_time_s'])}  {mach}  ",
        (run, "dim"),
    )


def render_engagement(status: Status) -> list[Text]:
    """The engaged axes, the verdict with its causes, and the user's controllers."""
    verdict = status["verdict"]
    causes = verdict["failures"] or [f"{name} ×{count}" for name, count in verdict["warnings"].items()]
    summary = f"{verdict['outcome']}: {', '.join(causes)}" if causes else verdict["outcome"]
    axes = " ".join(status["engaged_axes"]) or "none"
    lines = [
        build_line(
            "axes", f"{axes:<20}", ("verdict ", "bold"), (summary, _VERDICT_STYLES[verdict["outcome"]])
        )
    ]
    controllers = [
        f"{name} ({controller['mode']}: {', '.join(controller['outputs'])})  "
        for name, controller in status["controllers"].items()
    ]
    if controllers:
        lines.append(build_line("controllers ", *controllers))
    return lines


def render_fuel_and_route(status: Status) -> list[Text]:
    """The fuel, and any advice, route and budget."""
    fuel, advice, route, budget = (status.get(name) or {} for name in ("fuel", "advice", "route", "budget"))
    remaining_fuel = f"{format_fixed(status['state']['fuel_lb'])} lb aboard"
    lines = [
        build_line(
            "fuel",
            f"{format_fixed(fuel['used_lb'], 1)} lb used   "
            f"{format_fixed(fuel['lb_per_nm'], 2)} lb/NM   {remaining_fuel}",
        )
    ]
    advice_parts = (
        [f"model expects {format_fixed(advice['predicted_flow_pph'])} lb/h   "]
        if advice.get("predicted_flow_pph")
        else []
    )
    if level_ft := advice.get("best_level_ft"):
        saving = f" saves {saving_pct:.1f}%" if (saving_pct := advice["best_level_saving_pct"]) else ""
        advice_parts.append(f"best level FL{level_ft / 100:03.0f}{saving}")
    if (fuel_model := status.get("fuel_model") or {}).get("schedule_fits") is False:
        error_pct, phase = fuel_model["schedule_flow_error_pct"], fuel_model["phase"]
        advice_parts += [f"flow is {error_pct:+.0f}% off the schedule's   "] if error_pct else []
        advice_parts += (
            [f"learned econ {format_fixed(fuel_model['best_speed_kt'])} kt, {phase}"] if phase else []
        )
    lines += [build_line("advice", *advice_parts)] if advice_parts else []
    if route:
        waypoint = format_compact(route["waypoint"])
        leg = f"{route['name']:.20} leg {format_compact(route['leg'])}/{route['legs']} to {waypoint:.16}"
        arrival_lb = route["fuel_on_arrival_lb"]
        lines += [
            build_line("route", f"{leg}  {format_fixed(route['cross_track_m'], 0, '+')} m off"),
            build_line(
                " ",
                f"{format_fixed(route['distance_to_go_nm'])} NM, "
                f"{format_duration(route['time_to_go_s'])} to go  ",
                (f"arrive with {format_fixed(arrival_lb)} lb", "bold red" if (arrival_lb or 0) < 0 else ""),
            ),
        ]
    if budget:
        lines.append(
            build_line(
                "budget",
                f"{format_fixed(budget['burned_lb'])} of {format_fixed(budget['budget_lb'])} lb burned",
            )
        )
    return lines


def render_health(status: Status) -> list[Text]:
    """The state of the link, and the timing of the tick."""
    tick, health, lost_count = status["tick"], status["link_health"], status["recording"]["lost"]
    rate = (
        f"  {format_fixed(health['rate_hz'])} Hz  time ×{format_fixed(health['time_scale'], 1)}"
        if health["rate_hz"]
        else ""
    )
    release_reason = status["released_because"] if status["mode"] != "engaged" else None
    reason = health["problem"] or release_reason
    lateness = "/".join(format_fixed(tick.get(f"late_{percentile}_us")) for percentile in ("p50", "p99"))
    return [
        build_line(
            "link",
            (status["link"], _LINK_STYLES.get(status["link"], "")),
            rate,
            (f"  {reason}" if reason else "", "yellow"),
        ),
        build_line(
            "tick",
            (f"{lost_count:,} records lost  " if lost_count else "", "bold red"),
            f"{tick['hz']:g} Hz  ",
            (f"{tick['missed']:,} missed", "yellow" if tick["missed"] else ""),
            f"  late p50/p99 {lateness} µs  work {format_fixed(tick.get('work_p50_us'))} µs",
        ),
    ]


def render_event(event: Status) -> Text:
    """One event, with its time and fields."""
    name = (f"{event['event']} ", _LEVEL_STYLES.get(event["level"], "bold"))
    return build_line(
        "", (f"{format_duration(event.get('sim_time_s')):>7}  ", "dim"), name, format_event_fields(event)
    )
