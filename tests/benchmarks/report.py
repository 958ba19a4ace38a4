"""A ten-hour run through `sild report` and `sild export`: python -m tests.benchmarks.report [RUN]

With no RUN, ten turbulent minutes on JSBSim are repeated for ten hours and written as the daemon writes:
a chunk every 17 ticks, with noisy timings and gains. One tick has a spike, which the page must preserve.
"""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from mcap.reader import NonSeekingReader

from sild.record.reader import Run
from sild.studies.simulation.fly import fly
from tests.support.commands import SILD
from tests.support.recordings import build_cruise_columns, write_run

SPIKE_KT = 333.0


def write_ten_hour_run(directory):
    flown = (
        Run(fly(duration=600, turbulence="moderate", out=directory / "short").run_dir).read_samples().columns
    )
    columns, rng = build_cruise_columns(36_000), np.random.default_rng(0)
    rows = len(columns["tick"])
    for name in set(flown) - {"tick", "time_s", "dt_s", "fuel_used_lb", "distance_nm", "lat_deg"}:
        columns[name] = np.resize(flown[name][1:], rows)
    for name in ("late_us", "work_us", "kp", "ki", "kd", "d_term"):
        columns[name] = rng.lognormal(4 if name.endswith("_us") else -4, 0.3, rows)
    columns["ias_kt"][1_234_567] = SPIKE_KT
    return write_run(directory / "long", columns, chunk_ticks=17)


def time_command(out, *arguments):
    start_s = time.perf_counter()
    process = subprocess.Popen([*SILD, *map(str, arguments), "--out", out], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return {
        "wall_s": round(time.perf_counter() - start_s, 2),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 2),
        "file_mb": round(out.stat().st_size / 1e6, 1),
    }


def read_max_speed_kt(page):
    figures = json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])["figures"]
    return float(np.nanmax(np.frombuffer(base64.b64decode(figures[0]["data"][0]["y"]), "<f4")))


def measure_mcap_cpu_s(run):
    """The baseline: the MCAP library only listing the messages, with nothing decoded or drawn."""
    start_s = time.process_time()
    for path in sorted(run.glob("*.mcap")):
        with path.open("rb") as file:
            sum(1 for _ in NonSeekingReader(file).iter_messages(log_time_order=False))
    return round(time.process_time() - start_s, 2)


def run_benchmark(run=None):
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        run = run or write_ten_hour_run(directory)
        figures = {
            "report": time_command(directory / "a.html", "report", run),
            "baseline_mcap_cpu_s": measure_mcap_cpu_s(run),
        }
        figures["highest_kt"] = {
            "recorded": round(float(Run(run).read_samples(["ias_kt"]).columns["ias_kt"].max()), 3),
            "on_the_page": round(read_max_speed_kt(directory / "a.html"), 3),
        }
        figures["report_overlaid"] = time_command(directory / "b.html", "report", run, run)
        for suffix in ("parquet", "mat", "csv"):
            figures[f"export_{suffix}"] = time_command(directory / f"a.{suffix}", "export", run)
            (directory / f"a.{suffix}").unlink()
        figures["export_flights"] = time_command(directory / "flights.csv", "export", "--flights", run)
    return figures


if __name__ == "__main__":
    print("Targets for the report: under 10 s and 15 MB, with the highest speed on the page.")
    for name, figure in run_benchmark(*map(Path, sys.argv[1:2])).items():
        print(f"{name:<22}{figure}")
