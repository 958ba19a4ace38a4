"""The tuning targets. Name the parts to run, or none for all: campaign, hho, econ, savings, controllers.

`campaign` flies the paper's campaign, so it needs an idle machine. `hho` times mealpy if it is installed.
`release=DIRECTORY`, which runs only if named, times `tune paper` and `verify` beside that checkout of 0.1.0.
It takes about 20 minutes of CPU time. `release=DIRECTORY,20` verifies 20 conditions in place of 200.
"""

import json
import os
import resource
import subprocess
import sys
from functools import partial
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import psutil

from sild.control.schedule import load_schedule_or_default
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import FlightCondition
from sild.performance.advice import compute_fuel_advice
from sild.sims.embedded import EmbeddedSim
from sild.studies.baselines import compute_trimmed_lb_per_nm
from sild.studies.campaign.definition import build_campaign_start
from sild.studies.campaign.embedded import get_speed_limits_kt
from sild.studies.campaign.run import run_campaign
from sild.studies.drha.fit import fit
from sild.studies.drha.hho import minimize
from sild.studies.drha.optimize import optimize
from sild.studies.tune import tune
from sild.studies.verify.run import verify
from sild.workers import ALL_CORES
from tests.support.objective_functions import FUNCTIONS, generate_optima, run_random_search, sphere
from tests.support.plugins import PITCH_PD, read_manual_lqr, write_plugin

B738 = load_aircraft()
HELD_OUT_CONDITIONS = (
    "altitude_ft,weight_lb,headwind_kt\n13000,160000,20\n26000,104000,-60\n36500,141000,80\n"
)
CRUISE = build_campaign_start(FlightCondition(34_000, 130_000, 40, 0), 270)


def get_cpu_time_s():
    """Return the CPU time of this process and its workers."""
    own = resource.getrusage(resource.RUSAGE_SELF)
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return own.ru_utime + own.ru_stime + workers


def time_call(function, *arguments, **options):
    start_s, start_cpu_s = perf_counter(), get_cpu_time_s()
    result = function(*arguments, **options)
    return result, perf_counter() - start_s, get_cpu_time_s() - start_cpu_s


def _measure_bare_cpu_s(_):
    sim = EmbeddedSim(B738, CRUISE)
    step, start_s = sim.fdm.run, process_time()
    for _ in range(5000):
        step()
    return process_time() - start_s


def measure_bare_cpu_per_flown_s(flights=300):
    """JSBSim's own step at the campaign's 50 Hz, on every core, with no loading, trim, control or reading."""
    return np.mean(ALL_CORES.map(_measure_bare_cpu_s, range(flights))) / 100


def measure_campaign():
    with TemporaryDirectory() as scratch:
        out = Path(scratch)
        result, wall_s, used_s = time_call(run_campaign, "paper", out)
        bare = (
            measure_bare_cpu_per_flown_s()
        )  # afterwards, so that the campaign's time includes worker startup
        models = fit([out], out / "model.json")["models"]
        optimizing = {
            m: time_call(optimize, out / "model.json", method=m)[1:] for m in ("drha", "drha-paper")
        }
    flown_s = result["flight_time_s"]
    return {
        "flown, infeasible": (result["flown"], result["infeasible"]),
        "times real time (at least 1,000)": round(flown_s / wall_s),
        "times real time for each core's CPU time": round(flown_s / used_s),
        "CPU time over bare JSBSim's (at most 2)": round(used_s / (bare * flown_s), 2),
        "drha's MAE over drha-paper's (at most 0.2)": round(
            models["drha"]["mae"] / models["drha-paper"]["mae"], 3
        ),
        **{
            f"188 conditions by {m}: wall, CPU s (under 10)": np.round(s, 2).tolist()
            for m, s in optimizing.items()
        },
    }


def measure_mealpy_cpu_s(optimum):
    os.environ["TQDM_DISABLE"] = "1"  # its progress bar would inflate its time
    try:
        from mealpy import HHO, FloatVar
    except ImportError:
        return None
    bounds = FloatVar(lb=[0.0] * len(optimum), ub=[1.0] * len(optimum))
    problem = {
        "obj_func": partial(sphere, optimum=optimum),
        "bounds": bounds,
        "minmax": "min",
        "log_to": None,
    }
    return time_call(HHO.OriginalHHO(epoch=500, pop_size=30).solve, problem, seed=0)[2]


def measure_hho():
    """30 hawks and 500 iterations in four dimensions; random search gets as many points."""
    shifted = generate_optima(188, 4)
    one_s, all_s = (
        min(
            time_call(minimize, partial(sphere, optimum=shifted[:count]), count, 4)[2] for _ in range(repeats)
        )
        for count, repeats in ((1, 3), (188, 1))
    )
    mealpy_times_s = [measure_mealpy_cpu_s(optimum[0]) for optimum in shifted[:3]]
    figures = {"CPU s for one problem, and for 188": (round(one_s, 3), round(all_s, 2))}
    if mealpy_times_s[0]:
        figures["mealpy's CPU s for one problem"] = round(min(mealpy_times_s), 2)
        ratios = round(min(mealpy_times_s) / one_s, 1), round(188 * min(mealpy_times_s) / all_s)
        figures["times mealpy's speed, for one and for 188 (at least 20)"] = ratios
    for function in FUNCTIONS:
        hho_costs = minimize(partial(function, optimum=shifted[:30]), 30, 4).cost
        random_costs = run_random_search(function, shifted[:30], 30 * 1001)
        medians = f"{np.median(hho_costs):.2g} against {np.median(random_costs):.2g}"
        figures[f"shifted {function.__name__}, median of 30"] = (
            f"{medians}; better in {(hho_costs < random_costs).sum()}"
        )
    return figures


def _compute_econ_loss_pct(condition):
    """Return None if no speed is feasible, and infinity if some speed is but the econ speed is not."""
    min_ias_kt, max_ias_kt = get_speed_limits_kt(B738, *condition[:2])
    costs = {
        kt: compute_trimmed_lb_per_nm(B738, condition, kt) for kt in np.linspace(min_ias_kt, max_ias_kt, 14)
    }
    near_kt = np.clip(min(costs, key=costs.get) + np.arange(-8, 9), min_ias_kt, max_ias_kt)
    best = min(*costs.values(), *(compute_trimmed_lb_per_nm(B738, condition, kt) for kt in near_kt))
    econ_kt = np.clip(load_schedule_or_default(B738).look_up(condition).speed_kt, min_ias_kt, max_ias_kt)
    return None if best == inf else 100 * (compute_trimmed_lb_per_nm(B738, condition, econ_kt) / best - 1)


def measure_econ(count=200):
    """The shipped schedule between its entries, against trimmed flight at every knot near the best."""
    rng = np.random.default_rng(0)
    samples = rng.uniform((10_000, 95_000, 0, 0), (41_000, 174_200, 150, 180), (count, 4))
    conditions = list(map(FlightCondition._make, samples.round().tolist()))
    losses = dict(zip(conditions, ALL_CORES.map(_compute_econ_loss_pct, conditions), strict=True))
    losses = {condition: loss for condition, loss in losses.items() if loss is not None}
    worst = max(losses, key=losses.get)
    schedule, state = load_schedule_or_default(B738), EmbeddedSim(B738, CRUISE).read()
    start_s = process_time()
    for _ in range(10_000):
        compute_fuel_advice(schedule, B738, state)
    return {
        "feasible conditions": len(losses),
        "loss in per cent: mean, worst (at most 0.3)": (
            round(sum(losses.values()) / len(losses), 3),
            round(losses[worst], 3),
        ),
        "worst at": tuple(worst),
        "advice, µs a call": round((process_time() - start_s) * 100, 1),
    }


def measure_savings():
    """The shipped schedules on the paper's 28 test cases: flown savings with their 95% intervals."""
    runs = {
        "against Mach 0.78 (at least 3%)": ("b738", "M0.78", "light"),
        "against long-range cruise": ("b738", "lrc", "light"),
        "against drha-paper": ("b738", "b738-drha-paper", "light"),
        "in moderate turbulence": ("b738", "M0.78", "moderate"),
        "drha-paper against Mach 0.78": ("b738-drha-paper", "M0.78", "light"),
    }
    figures = {}
    for name, (schedule, baseline, turbulence) in runs.items():
        result = verify(schedule, baseline=baseline, turbulence=turbulence, conditions="paper-tests", seeds=1)
        parts = (
            f"{part} {s['mean']:.3f} ±{s['high'] - s['mean']:.3f}%"
            for part, s in result["saving_pct"].items()
        )
        totals = [row["saving_pct"]["total"]["mean"] for row in result["conditions"]]
        figures[name] = (
            f"{', '.join(parts)}; {min(totals):.2f} to {max(totals):.2f}% over {len(totals)} cases, "
            f"{result['worse']} worse; time {result['extra_time_pct']:+.1f}%; "
            f"prediction off by {result['prediction']['mean_deviation_pct']:.3f}%"
        )
    return figures


def measure_controllers():
    """Tune the manual's two controllers, and verify each again at other conditions and seeds, at 50 Hz."""
    figures = {}
    for name, source in {"lqr": read_manual_lqr(), "pitch-pd": PITCH_PD}.items():
        with TemporaryDirectory() as directory:
            out, plugins = (
                Path(directory, "out"),
                [write_plugin(Path(directory, "plugins"), "mine.py", source)],
            )
            started_s = perf_counter()
            tuned = tune("controller", out, controllers=[name], plugins=plugins)
            figures[f"{name}: time, entries replaced"] = (
                f"{perf_counter() - started_s:.0f} s, {len(tuned['replaced'])}"
            )
            conditions = Path(directory, "conditions.csv")
            conditions.write_text(HELD_OUT_CONDITIONS)
            options = {"conditions": str(conditions), "seed": 1, "tick_hz": 50, "duration_s": 360}
            held_out = verify(out / "schedule.json", plugins=plugins, **options)
        for label, result in {"its own verification": tuned["verify"], "held out": held_out}.items():
            figures[f"{name}: {label}"] = (
                f"{len(result['conditions'])} flights, {result['worse']} worse. {result['verdict']}"
            )
    return figures


def time_command(checkout, *arguments):
    """Return the JSON result of `sild` from `checkout`, its wall time, and its CPU time with its workers'."""

    def get_children_cpu_s():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [sys.executable, "-m", "sild", *arguments, "--json"]
    start_s, start_cpu_s = perf_counter(), get_children_cpu_s()
    output = subprocess.check_output(command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)})
    return json.loads(output), perf_counter() - start_s, get_children_cpu_s() - start_cpu_s


def measure_release(directory, conditions="200"):
    """The releases have different models of the 737-800, so their savings differ."""
    checkouts = {"0.1.0": Path(directory).resolve(), "current": Path(__file__).resolve().parents[2]}
    figures = {}
    for name in ("verify", "tune"):
        times_s = []
        for release, checkout in checkouts.items():
            with TemporaryDirectory() as out:
                arguments = {
                    "verify": ("b738", "--conditions", conditions),
                    "tune": ("paper", "--out", out, "--verify-at", conditions),
                }
                result, *durations_s = time_command(checkout, name, *arguments[name])
            times_s.append(durations_s)
            verified = result.get("verify", result)
            saving = verified["saving_pct"]["total"]
            figures[f"{name}, {release}"] = (
                f"wall {durations_s[0]:.0f} s, CPU {durations_s[1]:.0f} s; {len(verified['conditions'])} "
                f"conditions save {saving['mean']:.3f} ±{saving['high'] - saving['mean']:.3f}%"
            )
        ratios = np.divide(times_s[1], times_s[0]).round(2).tolist()
        figures[f"{name}, current over 0.1.0: wall, CPU (at most 0.5)"] = ratios
    return figures


def measure(*names):
    parts = {
        part.__name__.removeprefix("measure_"): part
        for part in (measure_campaign, measure_hho, measure_econ, measure_savings, measure_controllers)
    }
    figures = {}
    for name, _, arguments in (name.partition("=") for name in names or parts):
        figures[name] = measure_release(*arguments.split(",")) if name == "release" else parts[name]()
    return figures


if __name__ == "__main__":
    for part, figures in measure(*sys.argv[1:]).items():
        for name, figure in figures.items():
            print(f"{part:9}{name:58}{figure}")
