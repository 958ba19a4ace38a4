"""Engaging from seeded random upsets: sild must refuse, or recover with no crash and no stall over 10 s.

A scripted pilot flies each upset from trimmed flight, so every state is one that the model can reach.
Every other case hides the angle of attack and the load factor, as a simulator may.
"""

import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from math import nan
from pprint import pprint
from typing import NamedTuple

from sild.errors import InputError, SildError
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import compute_pressure_ratio
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.flight.units import clamp
from sild.runtime.requests import Engage, Release
from sild.sims.embedded import EmbeddedSim
from sild.studies.campaign.embedded import load_registry
from sild.studies.simulation.flight import Flight

KINDS = ("slow_climb", "dive", "steep_bank", "ceiling", "turbulence", "random_inputs")
STALL_ALPHA_DEG = 13.2  # the angle of maximum lift of the shipped 737
MAX_STALL_S = 10.0
TICK_HZ = 25
RECOVERY_S = 150.0


class Outcome(NamedTuple):
    kind: str
    result: str  # refused, recovered, or the kind of failure
    stall_s: float = 0.0
    min_load_factor_g: float = 1.0
    max_load_factor_g: float = 1.0


class SensorlessSim(EmbeddedSim):
    def read(self):
        self.true_state = super().read()
        return self.true_state._replace(alpha_deg=nan, load_factor_g=nan)


def start_flight(generator, kind, sim_class):
    aircraft = load_aircraft()
    limits = aircraft.limits
    while True:
        altitude_ft = generator.uniform(*((36_000, 41_000) if kind == "ceiling" else (2_000, 38_000)))
        weight_lb = generator.uniform(100_000, 174_000)
        ias_kt = generator.uniform(
            limits.min_ias_kt(weight_lb), limits.max_ias_kt(compute_pressure_ratio(altitude_ft))
        )
        turbulence = (
            "severe" if kind == "turbulence" else generator.choice(["none", "none", "light", "moderate"])
        )
        start = Condition(
            altitude_ft, weight_lb, ias_kt, turbulence=turbulence, seed=generator.randrange(2**31)
        )
        try:
            return Flight(aircraft, start, registry=load_registry(), tick_hz=TICK_HZ, sim=sim_class)
        except InputError:  # it cannot be trimmed there
            continue


def fly_upset(flight, generator, kind):
    """Release the controls, and fly to a random attitude or speed."""
    uniform, state = generator.uniform, flight.state
    throttle, pitch_deg, bank_deg, duration_s = (
        uniform(0, 1),
        uniform(-5, 10),
        uniform(-20, 20),
        uniform(3, 25),
    )
    end_ias_kt, fixed_elevator = 0.0, None
    if kind in ("slow_climb", "ceiling"):
        throttle, pitch_deg, duration_s = generator.choice([0.0, uniform(0, 1)]), uniform(4, 28), 120
        end_ias_kt = uniform(0.7, 1.05) * flight.autopilot.envelope.min_ias_kt
        fixed_elevator = generator.choice([None, uniform(0.05, 0.4)])
    elif kind == "dive":
        pitch_deg = uniform(-25, -3)
    elif kind == "steep_bank":
        bank_deg = generator.choice([-1, 1]) * uniform(30, 70)
    elif kind == "random_inputs":
        pitch_deg, bank_deg, duration_s = uniform(-25, 28), uniform(-70, 70), uniform(1, 8)
    flight.apply_request(Release())

    def move_controls(state, _):
        elevator = fixed_elevator or clamp(
            0.08 * (pitch_deg - state.pitch_deg) - 0.05 * state.pitch_rate_dps, -0.4, 0.5
        )
        aileron = clamp(0.03 * (bank_deg - state.roll_deg) - 0.015 * state.roll_rate_dps, -1, 1)
        flight.link.commands = Commands(throttle, elevator, aileron, 0.0)
        return state.ias_kt < end_ias_kt or state.altitude_ft < 600

    move_controls(state, None)
    flight.fly(duration_s, move_controls)


def fly_case(seed, on_tick=lambda *_: None):
    generator = random.Random(seed)
    kind, is_sensorless = KINDS[seed % len(KINDS)], seed // len(KINDS) % 2
    flight = start_flight(generator, kind, SensorlessSim if is_sensorless else EmbeddedSim)
    fly_upset(flight, generator, kind)
    flight.apply_request(Engage())
    if not flight.autopilot.axes:
        return Outcome(kind, "refused")
    stall_s, longest_stall_s, load_factors_g = 0.0, 0.0, []

    def measure_tick(state, commands):
        nonlocal stall_s, longest_stall_s
        state = getattr(flight.sim, "true_state", state)
        stall_s = stall_s + flight.dt_s if state.alpha_deg > STALL_ALPHA_DEG else 0.0
        longest_stall_s = max(longest_stall_s, stall_s)
        load_factors_g.append(state.load_factor_g)
        on_tick(flight, state, commands)

    try:
        flight.fly(RECOVERY_S, measure_tick)
        result = "recovered"
    except SildError as error:
        result = str(error)
    if longest_stall_s > MAX_STALL_S:
        result = "held a stall"
    elif result == "recovered" and flight.verdict.failures:
        result = flight.verdict.failures[0]
    elif result == "recovered" and "oscillation_detected" in flight.verdict.warning_counts:
        result = "reported an oscillation"
    return Outcome(kind, result, longest_stall_s, min(load_factors_g), max(load_factors_g))


def run_benchmark(count=2000, first_seed=0):
    seeds = range(first_seed, first_seed + count)
    with ProcessPoolExecutor() as pool:
        outcomes = dict(zip(seeds, pool.map(fly_case, seeds, chunksize=10), strict=True))
    failed = {
        seed: outcome for seed, outcome in outcomes.items() if outcome.result not in ("refused", "recovered")
    }
    return {
        "by_kind": {
            kind: dict(Counter(o.result[:24] for o in outcomes.values() if o.kind == kind)) for kind in KINDS
        },
        "failed": failed,
        "longest_stall_s": max(outcome.stall_s for outcome in outcomes.values()),
        "min_load_factor_g": min((outcome.min_load_factor_g, seed) for seed, outcome in outcomes.items()),
        "max_load_factor_g": max((outcome.max_load_factor_g, seed) for seed, outcome in outcomes.items()),
    }


if __name__ == "__main__":
    pprint(run_benchmark(*map(int, sys.argv[1:])), width=170, sort_dicts=False)
