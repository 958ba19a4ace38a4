"""The daemon's jitter, CPU and memory, and an hour of `sild fly`, beside those of a 0.1.0 checkout.

python -m tests.benchmarks.release_comparison DIRECTORY
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from pprint import pprint
from statistics import median

ROUND_COUNT = 5
_SCRIPT = """
import json, pathlib, tempfile
from tests.benchmarks.daemon import {function} as measure_flight

with tempfile.TemporaryDirectory() as directory:
    print(json.dumps(measure_flight(pathlib.Path(directory), 50, 10)))
"""


def measure_checkout(directory, function):
    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(directory)}
        return subprocess.check_output([sys.executable, *arguments], cwd=directory, env=environment)

    figures = json.loads(run_python("-c", _SCRIPT.format(function=function)))
    started_s = time.perf_counter()
    run_python("-m", "sild", "fly", "--duration", "60min")
    return figures | {"fly_hour_s": time.perf_counter() - started_s}


def measure(release_directory):
    """The checkouts alternate, so that both see the same host. Each figure is the median of the rounds."""
    checkouts = {
        "0.1.0": (Path(release_directory).resolve(), "flown"),
        "current": (Path(__file__).resolve().parents[2], "measure_flight"),
    }
    rounds = [{name: measure_checkout(*checkouts[name]) for name in checkouts} for _ in range(ROUND_COUNT)]
    return {
        name: {key: round(median(figures[name][key] for figures in rounds), 2) for key in rounds[0][name]}
        for name in checkouts
    }


if __name__ == "__main__":
    pprint(measure(sys.argv[1]), width=200, sort_dicts=False)
