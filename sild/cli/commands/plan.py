from pathlib import Path
from typing import TYPE_CHECKING

from sild.cli.output import print_error, print_json, print_line, print_result, print_table
from sild.formatting import escape_unprintable, format_duration

if TYPE_CHECKING:
    from sild.studies.planning.summary import PlanResult


def _print_plan(result: PlanResult) -> None:
    fuel = ",.0f" if result.trip_fuel_lb >= 100 else ".1f"  # the format; a light aircraft burns a few pounds
    print_table(
        ("waypoint", "nm", "course", "ft", "kt", "Mach", "wind", "ISA", "GS", "time", "used lb", "left lb"),
        (
            (
                escape_unprintable(row["name"]),
                f"{row['distance_nm']:,.0f}",
                f"{row['course_deg']:03.0f}",
                f"{row['altitude_ft']:,.0f}",
                f"{row['ias_kt']:.0f}",
                f"{row['mach']:.3f}",
                f"{row['wind_from_deg']:03.0f}/{row['wind_kt']:.0f}",
                f"{row['isa_deviation_c']:+z.0f}",
                f"{row['ground_speed_kt']:.0f}",
                format_duration(row["time_s"]),
                f"{row['fuel_used_lb']:{fuel}}",
                f"{row['fuel_remaining_lb']:{fuel}}",
            )
            for row in result.navigation_log
        ),
    )
    baseline = result.baseline
    levels, baseline_levels = (
        ", ".join(f"{level_ft:,.0f}" for level_ft in levels_ft)
        for levels_ft in (result.cruise_levels_ft, baseline["cruise_levels_ft"])
    )
    machs = " to ".join(f"M{mach:.3f}" for mach in dict.fromkeys(result.cruise_mach)) or "none"
    fuel_change_pct = 100 * (result.enroute_fuel_lb / baseline["enroute_fuel_lb"] - 1)
    baseline_s = baseline["enroute_time_s"]
    delay_s = result.enroute_time_s - baseline_s
    lines = {
        "route": f"{result.route}, {result.distance_nm:,.0f} nm, {result.aircraft}",
        "levels": f"{levels} ft",
        "speeds": f"climb {result.climb_speed}, cruise {machs}, descent {result.descent_speed}",
        "cost index": f"{result.cost_index:z.4g}",
        "weights": f"{result.weight_lb:,.0f} lb at the start, {result.landing_weight_lb:,.0f} on landing, "
        f"payload {result.payload_lb:,.0f}",
        "en route": f"{result.enroute_fuel_lb:{fuel}} lb in {format_duration(result.enroute_time_s)} "
        f"({result.enroute_time_s:.0f} s)",
        "trip fuel": f"{result.trip_fuel_lb:{fuel}} lb, with {result.takeoff_fuel_lb:{fuel}} for take-off "
        f"and {result.approach_fuel_lb:{fuel}} for the approach",
        "block fuel": f"{result.block_fuel_lb:{fuel}} lb, with {result.taxi_fuel_lb:{fuel}} for taxi and "
        f"{result.reserve_fuel_lb:{fuel}} of reserves",
        "baseline": f"{baseline['enroute_fuel_lb']:{fuel}} lb in {format_duration(baseline_s)} "
        f"({baseline_s:.0f} s), {baseline['speed']} at {baseline_levels} ft",
        "difference": f"{fuel_change_pct:+z.2f}% fuel, {delay_s:+z.0f} s",
    }
    print_line()
    print_result(lines, as_json=False)


def command(
    route: str,
    destination: str | None = None,
    /,
    *,
    weight: str | None = None,
    landing_weight: str | None = None,
    payload: str | None = None,
    reserve: str | None = None,
    cost_index: float | None = None,
    flight_time: str | None = None,
    weather: Path | None = None,
    isa_deviation: float | None = None,
    level: str | None = None,
    max_level: str | None = None,
    speed: str | None = None,
    climb_speed: str | None = None,
    cruise_speed: str | None = None,
    descent_speed: str | None = None,
    aircraft: str = "b738",
    schedule: Path | None = None,
    out: Path | None = None,
    baseline_out: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Choose a flight's speeds and levels, and give its navigation log and fuel.

    A plan runs from 1,500 ft over the origin to 1,500 ft over the destination.

    Example: `sild plan EHAM LEMD --payload 16t --cost-index 20 --out plan.json`

    Parameters
    ----------
    route
        A route's file, or the origin's ICAO or IATA code. A SimBrief plan also gives the default weather,
        weight and cost index.
    destination
        The destination's code.
    weight
        At the plan's start: pounds, or like 65t.
    landing_weight
        In place of the weight.
    payload
        In place of the weight. The default is 40% of the maximum weight less the empty weight.
    reserve
        Fuel on landing. The default is 5% of the trip fuel plus 30 minutes of holding.
    cost_index
        The cost of time, in units of 100 lb of fuel per hour. The default is 0: least fuel.
    flight_time
        The required time en route, in place of a cost index: seconds, or like 125min.
    weather
        A table of wind and temperature, or a SimBrief plan. The default is calm.
    isa_deviation
        Degrees Celsius above the standard atmosphere. It replaces the weather's temperatures.
    level
        Fix the cruise level: feet, or like FL350.
    max_level
        The highest level to choose. The default is the aircraft's ceiling.
    speed
        Fix the speed of every phase, like 280/M0.78.
    climb_speed
        Fix the speed of the climb.
    cruise_speed
        Fix the speed of the cruise: like M0.78, or lrc for long-range cruise.
    descent_speed
        Fix the speed of the descent.
    aircraft
        A shipped aircraft's name, or a profile's path.
    schedule
        A schedule with a performance model. The default is the aircraft's.
    out
        Save the plan, for `sild fly --plan` or `sild ctl route`.
    baseline_out
        Save the baseline as a plan.
    force
        Replace an output that is not a plan, keeping a backup.
    json
        Print one JSON object.
    """
    from sild.studies.planning.plan import plan

    result = plan(
        route,
        destination,
        weight=weight,
        landing_weight=landing_weight,
        payload=payload,
        reserve=reserve,
        cost_index=cost_index,
        flight_time=flight_time,
        weather=weather,
        isa_deviation=isa_deviation,
        level=level,
        max_level=max_level,
        speed=speed,
        climb_speed=climb_speed,
        cruise_speed=cruise_speed,
        descent_speed=descent_speed,
        aircraft=aircraft,
        schedule=schedule,
        out=out,
        baseline_out=baseline_out,
        force=force,
    )
    for warning in result.warnings:
        print_error(warning)
    if json:
        print_json(result.to_dict())
    else:
        _print_plan(result)
