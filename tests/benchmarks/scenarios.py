"""Dispersed one-minute runs on two workers: python -m tests.benchmarks.scenarios [RUNS [TICK_HZ]]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import sild
from tests.support.commands import run_sild_json

SCENARIO = """
duration = "1min"
start = { turbulence = "light" }
events = [{ at = "5s", set = { heading_deg = 100 } }]
checks = [
  { signal = "heading_deg", from = "50s", min = 98, max = 102 },
  { signal = "altitude_ft", relative_to = "start", min = -100, max = 100 },
]
"""


def main(run_count="1000", tick_hz=None):
    with TemporaryDirectory() as directory:
        (path := Path(directory, "turn.toml")).write_text(SCENARIO)
        flags, started_s = ["--tick-hz", tick_hz] if tick_hz else [], perf_counter()
        result = run_sild_json("scenario", path, "--runs", run_count, "--workers", "2", *flags)
        print(f"{result['runs']} runs at {result['tick_hz']:g} Hz: {perf_counter() - started_s:.1f} s")
        for rate_hz in (10, 50):
            sild.scenario(path, runs=1, tick_hz=rate_hz)
            started_s = process_time()
            sild.scenario(path, runs=10, workers=1, tick_hz=rate_hz)
            print(f"CPU time of a run at {rate_hz} Hz: {100 * (process_time() - started_s):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
