"""`econ` from the wrong schedule, or none: its excess fuel per mile after 30 minutes of light turbulence."""

import random
import sys
import tempfile
from pathlib import Path
from pprint import pprint

import sild
from sild.control.schedule import Schedule, load_schedule
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.flight.units import Speed
from sild.runtime.requests import SetTargets
from sild.runtime.snapshot import build_snapshot
from sild.runtime.start import build_start_condition
from sild.sims.air_mass import AirMass
from sild.studies.simulation.flight import Flight
from tests.support.performance import compute_speed_loss_pct, write_altered_drag

AIRCRAFT_NAMES = ("737", "A320", "787-8", "c172p", "DHC6")
DRAG_CHANGES = {"stock": {}, "draggy": {"zero_lift": 0.008}, "induced": {"induced": 0.03}}


def build_wrong_schedule(aircraft):
    """The 737-800's schedule, relabeled."""
    text = load_schedule("b738").text.replace('"aircraft":"b738"', f'"aircraft":"{aircraft.name}"', 1)
    return Schedule(text, "wrong")


def start_econ_flight(aircraft, schedule, seed=0, turbulence="light", out=None, **options):
    start = build_start_condition(aircraft, turbulence=turbulence, seed=seed, **options)
    flight = Flight(aircraft, start, schedule=schedule, tick_hz=10, learns_fuel=True, out=out)
    return flight.apply_request(SetTargets(speed=Speed("econ")))


def get_fuel_model(flight):
    return build_snapshot(flight.loop)["fuel_model"]


def measure_loss_pct(flight):
    """The present target's excess over the best trimmed speed. It shares no code with the learner."""
    state = flight.state
    condition = FlightCondition(round(state.altitude_ft, -2), state.weight_lb, 0.0, 0.0)
    speed_kt = flight.autopilot.targets.speed_target_kt
    return compute_speed_loss_pct(flight.autopilot.aircraft, condition, speed_kt)


def fly_search(aircraft, schedule, seed):
    flight = start_econ_flight(aircraft, schedule, seed)
    initial_pct, settled_s = measure_loss_pct(flight.fly(1)), None
    for _ in range(60):
        flight.fly(30)
        phase = get_fuel_model(flight)["phase"]
        settled_s = (settled_s or round(flight.state.time_s)) if phase == "settled" else None
    return {
        "loss_pct": (round(initial_pct, 1), round(measure_loss_pct(flight), 2)),
        "speed_kt": round(flight.autopilot.targets.speed_target_kt),
        "settled_s": settled_s,
        "warnings": dict(flight.verdict.warning_counts),
    }


def fly_right_schedule(seed):
    """The 737-800 at a random condition, on a day up to 20 °C from standard. None if it cannot start."""
    generator, aircraft = random.Random(seed), load_aircraft()
    options = {
        "altitude": generator.uniform(3000, 41_000),
        "weight": generator.uniform(100_000, 172_000),
        "wind": f"{generator.uniform(0, 359):.0f}/{generator.uniform(0, 120):.0f}",
        "turbulence": generator.choice(["none", "light", "moderate"]),
    }
    try:
        flight = start_econ_flight(aircraft, load_schedule("b738"), seed, **options)
    except sild.InputError:
        return None
    flight.sim.set_air_mass(AirMass(isa_deviation_c := generator.uniform(-20, 20)))
    flight.fly(240).apply_request(SetTargets(heading_deg=180)).fly(360)
    return options | {"isa_deviation_c": isa_deviation_c} | get_fuel_model(flight)


def count_false_mismatches(count=40):
    results = [result for result in map(fly_right_schedule, range(count)) if result]
    return {
        "flights": len(results),
        "max_flow_error_pct": max(abs(result["schedule_flow_error_pct"]) for result in results),
        "mismatches": [result for result in results if not result["schedule_fits"]],
    }


def run_benchmark(*names, seeds=(0, 1)):
    """Even seeds start from the 737-800's schedule, and odd ones from none."""
    figures = {}
    with tempfile.TemporaryDirectory() as directory:
        for name in names or AIRCRAFT_NAMES:
            stock = sild.import_aircraft(name, out=Path(directory, name)).aircraft
            for label, change in DRAG_CHANGES.items():
                aircraft = write_altered_drag(stock, Path(directory, f"{name}-{label}"), **change)
                for seed in seeds:
                    schedule = None if seed % 2 else build_wrong_schedule(aircraft)
                    figures[name, label, seed] = fly_search(aircraft, schedule, seed)
    return figures


if __name__ == "__main__":
    pprint(
        count_false_mismatches() if sys.argv[1:] == ["b738"] else run_benchmark(*sys.argv[1:]),
        width=200,
        sort_dicts=False,
    )
