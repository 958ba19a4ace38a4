"""Loading each shape of gain schedule. Name the parts to run, or none for both: loading, daemon.

`loading` uses 1/100, 1/10 and all of the limit. `daemon` counts missed ticks, so it needs an idle machine.
"""

import sys
import time
from itertools import product
from pathlib import Path
from pprint import pprint
from random import Random
from tempfile import TemporaryDirectory

from sild.control.schedule import MAX_VALUES, Schedule, format_schedule
from sild.control.schedule_table import MAX_CONTROLLERS, MAX_ENTRIES
from sild.files import write_atomically
from sild.flight.condition import FlightCondition
from sild.record.reader import Run
from tests.support.daemons import wait_until
from tests.support.emulator_threads import start_emulator_thread, start_engaged_daemon

RANGES = ((25e3, 41e3), (1e5, 1.7e5), (0, 100), (0, 180))
GAINS = {"kp": 0.1, "ki": 0.001, "kd": 0.0, "speed_kt": 255}
LOOKUP_COUNT = 100


def scale_point(fractions):
    return FlightCondition(
        *(round(low + f * (high - low), 3) for f, (low, high) in zip(fractions, RANGES, strict=True))
    )


def generate_grid(count, filled_fraction=1.0):
    size = int((count / filled_fraction) ** 0.25) + 1
    points = list(product([index / (size - 1) for index in range(size)], repeat=4))
    return Random(0).sample(points, count) if filled_fraction < 1 else points[:count]


def generate_scattered(count):
    rng = Random(0)
    return [[rng.random() for _ in RANGES] for _ in range(count)]


def generate_path(count):
    """Like the conditions of one flight: most look-ups are far from every entry."""
    return [(f, 1 - f, f * f, abs(1 - 2 * f)) for f in (index / count for index in range(count))]


SHAPES = {
    "full grid": (generate_grid, GAINS),
    "grid with gaps, shuffled": (lambda count: generate_grid(count, 0.4), GAINS),
    "scattered": (generate_scattered, GAINS),
    "path": (generate_path, GAINS),
    "named, grid": (generate_grid, {"pid.kp": 0.1, "pid.filter_s": 1}),
    "named, scattered": (generate_scattered, {"pid.kp": 0.1, "pid.filter_s": 1}),
    "named, vector": (generate_grid, {"lqr.scales": list(range(20))}),
    "every controller": (generate_scattered, {f"law{index}.gain": 1 for index in range(MAX_CONTROLLERS)}),
}


def build_text(shape, limit_fraction):
    generate_points, values = SHAPES[shape]
    entry_text = format_schedule({}, [scale_point([0] * 4)._asdict() | values]).splitlines()[1]
    values_per_entry = 1 + sum(map(entry_text.count, ",[{"))
    count = int(limit_fraction * min(MAX_ENTRIES, (MAX_VALUES - 10) // values_per_entry))
    entries = [scale_point(point)._asdict() | values for point in generate_points(count)]
    return format_schedule({"aircraft": "b738"}, entries)


def measure_text(text):
    start_s = time.process_time()
    schedule = Schedule(text, "benchmark")
    load_s, entry_count = time.process_time() - start_s, schedule.describe()["entries"]
    table = schedule.gains or next(iter(schedule.controllers.values()))
    rng = Random(1)
    conditions = [scale_point([rng.random() for _ in RANGES]) for _ in range(LOOKUP_COUNT)]
    start_s = time.process_time()
    for condition in conditions:
        table.look_up(condition)
    return {
        "entries": entry_count,
        "load_us_per_entry": round(1e6 * load_s / entry_count, 1),
        "lookup_us": round(1e6 * (time.process_time() - start_s) / LOOKUP_COUNT),
    }


def measure_loading():
    return {shape: [measure_text(build_text(shape, size)) for size in (0.01, 0.1, 1)] for shape in SHAPES}


def measure_daemon():
    """Load each shape at its limit, over the last, while the daemon flies at 50 Hz."""
    figures = {}
    texts = {shape: build_text(shape, 1).encode() for shape in SHAPES}
    with TemporaryDirectory() as directory, start_emulator_thread("xplane12") as sim:
        (file := Path(directory, "schedule.json")).write_text(build_text("full grid", 0.001))
        with start_engaged_daemon(Path(directory), sim, "--schedule", file) as daemon:
            for shape, text in texts.items():
                before, start_s = daemon.get_status(), time.monotonic()
                write_atomically(file, text)
                wait_until(
                    lambda old=before["schedule"]: daemon.get_status()["schedule"]["digest"] != old["digest"],
                    300,
                    0.2,
                )
                load_s = time.monotonic() - start_s
                time.sleep(2)
                after = daemon.get_status()
                figures[shape] = {
                    "load_s": round(load_s, 1),
                    "missed": after["tick"]["missed"] - before["tick"]["missed"],
                    "mode": after["mode"],
                }
        late_us = Run(daemon.run_dir).read_samples().columns["late_us"]
    return figures | {"late_max_ms": round(float(late_us.max()) / 1000)}


if __name__ == "__main__":
    parts = {"loading": measure_loading, "daemon": measure_daemon}
    pprint({name: parts[name]() for name in sys.argv[1:] or parts}, width=200, sort_dicts=False)
