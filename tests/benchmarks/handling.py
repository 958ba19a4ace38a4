"""Flight cards over the cruise envelope: the range of each check, with the shipped laws and schedule."""

import sys
from dataclasses import replace
from functools import cache
from math import inf

from sild import scenario
from sild.control.registry import ControllerRegistry
from sild.control.schedule import load_schedule_or_default
from sild.errors import InputError
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio
from sild.flight.condition import Condition
from sild.sims.embedded import EmbeddedSim
from sild.studies.simulation.flight import Flight

CARDS = ("hold", "speed-up", "speed-down", "turn", "turbulence")

load_registry = cache(ControllerRegistry)


def start_flight(aircraft, start, **options):
    return Flight(
        aircraft,
        start,
        **{"registry": load_registry(), "schedule": load_schedule_or_default(aircraft), **options},
    )


def record_states(flight, duration_s):
    states = []
    flight.fly(duration_s, lambda state, _: states.append(state))
    return states


def fly_card(card, *, speed, **start):
    """A step down starts 15 kt above `speed`, so that both steps cover the same range."""
    return scenario(card, speed=speed + 15 * (card == "speed-down"), **start)


def is_trimmable(aircraft, start):
    try:
        return bool(EmbeddedSim(aircraft, start))
    except InputError:
        return False


def generate_envelope_starts(aircraft, altitudes_ft, weights_lb):
    """At each altitude and weight, the slowest and the fastest start with room for a 15 kt step up."""
    for altitude_ft in altitudes_ft:
        for weight_lb in weights_lb:
            max_speed_kt = aircraft.limits.max_ias_kt(compute_pressure_ratio(altitude_ft)) - 4
            speeds_kt = range(int(aircraft.limits.min_ias_kt(weight_lb)) + 15, int(max_speed_kt) - 15, 3)
            starts = [
                start
                for start in (Condition(altitude_ft, weight_lb, speed_kt) for speed_kt in speeds_kt)
                if is_trimmable(aircraft, start)
                and is_trimmable(aircraft, replace(start, ias_kt=start.ias_kt + 17))
            ]
            yield from {*starts[:1], *starts[-1:]}


def run_benchmark(name="b738"):
    aircraft = load_aircraft(name)
    limits = aircraft.limits
    weights_lb = (100_000, 135_000, 170_000)
    if name != "b738":
        weights_lb = (1.15 * limits.empty_weight_lb, 0.95 * limits.max_weight_lb)
    ranges, count = {}, 0
    for start in generate_envelope_starts(aircraft, (25_000, 31_000, 35_000, 38_000, 41_000), weights_lb):
        count += 1
        options = {"aircraft": name, "altitude": start.altitude_ft, "weight": start.weight_lb}
        for card in CARDS:
            for check in fly_card(card, speed=start.ias_kt, **options)["checks"]:
                key = f"{card}: {check['name']}"
                lowest, highest, failed_count = ranges.get(key, (inf, -inf, 0))
                ranges[key] = (
                    round(min(lowest, check["lowest"]), 2),
                    round(max(highest, check["highest"]), 2),
                    failed_count + (not check["passed"]),
                )
    return {"conditions": count, "check": ("lowest", "highest", "failed"), **ranges}


if __name__ == "__main__":
    for name, figure in run_benchmark(*sys.argv[1:]).items():
        print(f"{name:28}{figure}")
