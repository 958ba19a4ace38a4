"""CPU time and peak memory for synthetic files of each kind, at a tenth of its limit and at the limit.

`python -m tests.benchmarks.files [CASE...]` runs each case in its own process. It needs Linux.
"""

import json
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

import sild
from tests.support.daemons import start_daemon
from tests.support.emulator_threads import start_emulator_thread, start_engaged_daemon
from tests.support.flight_logs import build_synthetic_log


def write_weather(directory, fraction, suffix=".csv"):
    """A grid from London to Warsaw, with 20 levels and 200,000 points at the limit."""
    hours = range(round(20 * fraction))
    rows = np.array(list(product(np.linspace(48, 56, 10), np.linspace(-2, 22, 50), hours, range(20))))
    winds_kt = np.random.default_rng(0).normal(0, 5, (2, len(rows)))
    frame = pl.DataFrame(rows * [1, 1, 900, 2500], ["lat", "lon", "time_s", "altitude_ft"])
    frame = frame.with_columns(wind_from_deg=270 + winds_kt[0], wind_kt=50 + winds_kt[1], isa_deviation_c=5.0)
    path = directory / f"weather{suffix}"
    getattr(frame.select(pl.all().round(2)), {".csv": "write_csv", ".xlsx": "write_excel"}[suffix])(path)
    return path


def write_plan(directory, fraction):
    """`sild plan` would keep only the weather along the route, so this replaces it with the whole grid."""
    sild.plan("EGLL", "EPWA", out=(path := directory / "plan.json"), force=True)
    weather = sild.load_weather(write_weather(directory, fraction)).to_dict()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weather": weather}))
    return path


def write_route(directory, fraction):
    rows = (f"{50 + index % 2 / 10},{index / 10},30000" for index in range(round(1000 * fraction)))
    (path := directory / "route.csv").write_text("\n".join(["lat,lon,altitude_ft", *rows]))
    return path


def write_scenario(directory, fraction):
    events = "[[events]]\nat = 30\nset = { heading_deg = 100 }\n" * round(10_000 * fraction)
    checks = '[[checks]]\nsignal = "ias_kt"\nmin = 100\n' * round(1000 * fraction)
    (path := directory / "scenario.toml").write_text(f"duration = 60\n{events}{checks}")
    return path


def write_log(directory, fraction, has_timestamps=False):
    """Half-hour flights at about 8 Hz: 99 hours and almost 3 million rows at the limit."""
    flight = build_synthetic_log(step_s=0.125)
    frame = pl.concat(
        flight.with_columns(pl.col("time_s") + 1801 * index) for index in range(round(198 * fraction))
    )
    if has_timestamps:
        frame = frame.with_columns(pl.from_epoch((pl.col("time_s") * 1000).cast(pl.Int64) + 17e11, "ms"))
    frame.write_csv(path := directory / "log.csv")
    return path


CASES = {
    "weather": (write_weather, "sild.load_weather(path)"),
    "weather-xlsx": (lambda *arguments: write_weather(*arguments, ".xlsx"), "sild.load_weather(path)"),
    "plan": (write_plan, "sild.load_plan(path)"),
    "route": (write_route, "sild.load_route(path)"),
    "scenario": (write_scenario, "sild.scenario(path)"),
    "fit": (write_log, "sild.fit(path)"),
    "predict": (
        lambda *arguments: write_log(*arguments, True),
        "sild.predict('b738', path, path + '.csv', force=True)",
    ),
}
# VmHWM is reset by exec, and ru_maxrss is not.
_SCRIPT = """
import sild, sys, time
path = sys.argv[1]
{call}
peak_kb = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(f"{{time.process_time():.2f}} s, {{int(peak_kb) / 1000:.0f}} MB")
"""


def print_daemon_usage(label, daemon, missed_before=0):
    """The memory includes the watchdog's."""
    time.sleep(2)
    process = psutil.Process(daemon.process.pid)
    rss_mb = sum(member.memory_info().rss for member in (process, *process.children())) / 1e6
    print(f"{label}: {rss_mb:.1f} MB, {daemon.get_status()['tick']['missed'] - missed_before} missed ticks")


def measure_daemon(directory):
    """Load plans in flight on the X-Plane emulator, and start embedded JSBSim in the largest weather."""
    weather_path = directory / "weather.csv"
    plans = {
        "all of the largest weather": write_plan(directory, 1),
        "its part along the route": directory / "part.json",
    }
    sild.plan("EGLL", "EPWA", weather=weather_path, out=directory / "part.json")
    with start_emulator_thread("xplane12") as sim, start_engaged_daemon(directory, sim) as daemon:
        print_daemon_usage("daemon", daemon)
        for content, path in reversed(plans.items()):
            missed_before = daemon.get_status()["tick"]["missed"]
            daemon.client.route(path)
            print_daemon_usage(f"daemon, with a plan that has {content}", daemon, missed_before)
    for label, flags in {"calm air": [], "the largest weather": ["--weather", weather_path]}.items():
        with start_daemon(directory, "--sim", "jsbsim", *flags) as daemon:
            print_daemon_usage(f"daemon on JSBSim, in {label}", daemon)


def main(names):
    for name in names or [*CASES, "daemon"]:
        with TemporaryDirectory() as directory:
            if name == "daemon":
                measure_daemon(Path(directory))
                continue
            write, call = CASES[name]
            for fraction in (0.1, 1):
                path = write(Path(directory), fraction)
                print(
                    f"{name}, {fraction:.0%} of the limit, {path.stat().st_size / 1e6:.2f} MB: ",
                    end="",
                    flush=True,
                )
                subprocess.run([sys.executable, "-c", _SCRIPT.format(call=call), path], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
