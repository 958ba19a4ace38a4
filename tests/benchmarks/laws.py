"""The laws compared with their baselines, on JSBSim. Name the parts to run, or none for all.

The paper's tables come from `sild compare --paper`.
"""

import sys
from itertools import product
from math import sin
from random import Random
from time import process_time

from sild.navigation.guidance import Guidance
from sild.studies.laws.bench import OpenLoopBench
from sild.studies.laws.compare import compare
from sild.studies.laws.trial import Setting
from sild.workers import Workers
from tests.support.routes import build_route, load_registry


def compare_laws(laws, runs, **conditions):
    return compare(laws, Setting.of(**{"tick_hz": 5, **conditions}), runs=runs, workers=Workers(1)).laws


def compare_with_paper_law(runs, **conditions):
    paper_law, lookahead = compare_laws("atc-nn-pid,lookahead", runs, **conditions).values()
    return {
        "atc-nn-pid_m": paper_law["aem_m"],
        "lookahead_m": lookahead["aem_m"],
        "ratio": lookahead["aem_m"] / paper_law["aem_m"],
        "present_leg_ratio": lookahead["aem_present_leg_m"] / paper_law["aem_present_leg_m"],
        "failures": paper_law["failures"] + lookahead["failures"],
    }


def measure_wind():
    """AEM on the paper's missions in 40 kt from each quarter."""
    cases = product(("paper-even", "paper-odd"), ("0/40", "90/40", "180/40", "270/40"))
    return {f"{route} {wind}": compare_with_paper_law(3, route=route, wind=wind) for route, wind in cases}


def measure_unseen():
    """Random routes that no law was tuned on: three legs of 50 to 120 km, with turns of up to 90°."""
    figures = {}
    for seed in range(8):
        uniform = Random(seed).uniform
        legs = [(uniform(0, 360), uniform(50, 120))]
        for _ in range(2):
            legs.append((legs[-1][0] + uniform(-90, 90), uniform(50, 120)))
        lat_deg, altitude_ft = uniform(-70, 70), round(uniform(10_000, 35_000), -3)
        route = build_route(*legs, start=(lat_deg, uniform(-180, 180)), altitude_ft=altitude_ft)
        weather = {
            "wind": f"{uniform(0, 360):.0f}/{40 * (seed % 2)}",
            "turbulence": "light" if seed > 5 else "none",
        }
        figures[f"{lat_deg:.0f}° {altitude_ft:.0f} ft {weather['wind']} {weather['turbulence']}"] = (
            compare_with_paper_law(2, route=route, seed=100 * seed, **weather)
        )
    return figures


def measure_straight():
    """lookahead's worst error in direct mode, at the daemon's 50 Hz."""
    cases = (
        ("0/0", "none"),
        ("330/40", "none"),
        ("330/100", "none"),
        ("330/40", "light"),
        ("330/40", "moderate"),
    )
    return {
        f"{wind} {turbulence}": {"error_max_m": law["error_max_m"], "aem_m": law["aem_m"]}
        for wind, turbulence in cases
        for law in compare_laws(
            "lookahead", 1, route="paper-even", pilot="direct", wind=wind, turbulence=turbulence, tick_hz=50
        ).values()
    }


def measure_tick_rate():
    """AEM and its 95% interval at the rate of the paper's tables and at the daemon's."""
    figures = {}
    for tick_hz in (50, 5):
        laws = compare_laws(
            "bearing,atc-nn-pid,lookahead", 10, route=build_route((55, 50), (85, 50)), tick_hz=tick_hz
        )
        figures |= {f"{name} {tick_hz} Hz": law["intervals"]["aem_m"] for name, law in laws.items()}
    return figures


def measure_readings():
    """atc-nn-pid's AEM under each interpretation of its equations, on routes not in the paper."""
    laws = [f"atc-nn-pid:absolute_ratios={a}:reciprocal_trigger={r}" for a, r in product((1, 0), (0, 1))]
    cases = [(4, {"route": "tuning", "wind": wind}) for wind in ("0/0", "330/40")]
    cases += [(3, {"route": "date-line", "wind": wind, "speed": 260}) for wind in ("0/0", "180/40")]
    results = [compare_laws(laws, runs, **conditions) for runs, conditions in cases]
    return {law: {"aem_m": sum(result[law]["aem_m"] for result in results) / len(results)} for law in laws}


def measure_floating():
    """Fuel per mile over the PID's, in per cent with its 95% interval. Only plain `tecs` floats."""
    figures = {}
    for turbulence in ("light", "moderate"):
        weather = {"turbulence": turbulence, "duration": "20min", "tick_hz": 20}
        laws = compare_laws("pid,pid:kp=0.03:ki=0.0006,tecs:float_ft=0,tecs", 8, **weather)
        for name, law in laws.items():
            figures[f"{turbulence} {name}"] = {
                **{
                    key: 100 * value / laws["pid"]["lb_per_nm"]
                    for key, value in law["paired"]["lb_per_nm"].items()
                },
                **{
                    key: law[key]
                    for key in ("altitude_rms_ft", "speed_rms_kt", "throttle_travel", "energy_gained_ft")
                },
            }
    return figures


def measure_step_cost():
    """CPU time of a heading law's adjustment, in the first and the last 500 of 20,000 on one leg."""
    registry, figures = load_registry(), {}
    routes = [Guidance(1, 50 * sin(n), 5e4, 90, 90 + sin(n), 90, 40, 5e4, True, 1.5, 8) for n in range(500)]
    for name in registry.list_names("heading"):
        bench, batches_us = OpenLoopBench(registry.find_law("heading", name)), []
        for _ in range(40):
            started_s = process_time()
            for route in routes:
                bench.signals.route, bench.signals.heading_deg = route, 90.0
                bench.host.step(bench.state, bench.signals, 10.0)
            batches_us.append((process_time() - started_s) / len(routes) * 1e6)
        figures[name] = {"first_us": batches_us[0], "last_us": batches_us[-1]}
    return figures


PARTS = (
    measure_wind,
    measure_unseen,
    measure_straight,
    measure_tick_rate,
    measure_readings,
    measure_floating,
    measure_step_cost,
)


def measure(*names):
    parts = {part.__name__.removeprefix("measure_"): part for part in PARTS}
    return {name: parts[name]() for name in names or parts}


if __name__ == "__main__":
    for part, cases in measure(*sys.argv[1:]).items():
        print(part)
        for case, figures in cases.items():
            print(f"  {case:56}", *(f"{name}={value:.4g}" for name, value in figures.items()))
