"""Every command and its Python call: python -m tests.benchmarks.commands [--size small|large] [PART ...]

A command is timed as a whole process. A call is timed in this process, after every module is imported.
CPU time includes the workers'. The large input is ten times the usual one; a command whose input has no size
is listed with the small ones.
"""

import argparse
import os
import pkgutil
import time
from contextlib import chdir
from importlib import import_module
from itertools import starmap
from tempfile import TemporaryDirectory

import psutil

import sild
from tests.benchmarks.command_cases import PARTS, Case
from tests.benchmarks.process_timing import measure_command

_LAZY_LIBRARIES = ("joblib", "plotly.graph_objects", "scipy.io", "sklearn.cluster")


def read_cpu_s():
    """Return the CPU time of this process, of its finished children, and of joblib's live workers."""
    workers = [child for child in psutil.Process().children() if "loky" in " ".join(child.cmdline())]
    return time.process_time() + sum(os.times()[2:4]) + sum(sum(child.cpu_times()[:2]) for child in workers)


def measure_call(call):
    start_cpu_s, start_s = read_cpu_s(), time.perf_counter()
    call()
    return {"wall_s": time.perf_counter() - start_s, "cpu_s": read_cpu_s() - start_cpu_s}


def measure_cases(cases, measure_case):
    """Run in a new working directory, where a case may read what the earlier ones wrote."""
    with TemporaryDirectory() as directory, chdir(directory):
        return {case.label: measure_case(case) for case in starmap(Case, cases)}


def format_times(figures):
    return "{cpu_s:8.3f}{wall_s:8.3f}".format(**figures) if figures else ""


def print_part(list_cases, is_large):
    commands = measure_cases(
        list_cases(is_large), lambda case: measure_command(case.arguments, None, case.is_server)
    )
    calls = measure_cases(list_cases(is_large), lambda case: case.call and measure_call(case.call))
    for (label, command), call in zip(commands.items(), calls.values(), strict=True):
        print(f"{label:58}{format_times(command)}{format_times(call)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--size", choices=("small", "large"))
    options = parser.parse_args()
    for name in (
        *(module.name for module in pkgutil.walk_packages(sild.__path__, "sild.")),
        *_LAZY_LIBRARIES,
    ):
        if name not in ("sild.__main__", "sild.gym"):
            import_module(name)
    print(f"{'':58}{'command, s':>16}{'Python call, s':>16}\n{'':58}" + f"{'CPU':>8}{'wall':>8}" * 2)
    for part in options.parts or PARTS:
        for size in [options.size] if options.size else ("small", "large"):
            print_part(PARTS[part], size == "large")


if __name__ == "__main__":
    with TemporaryDirectory() as home:  # so that the user's configuration, socket and logs are not touched
        os.environ |= {
            f"XDG_{name}": home for name in ("CONFIG_HOME", "DATA_HOME", "STATE_HOME", "RUNTIME_DIR")
        }
        main()
