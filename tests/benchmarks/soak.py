"""Hours of accelerated flight through the real daemon on the X-Plane emulator, then a replay of all of it.

Every few simulated minutes it swaps the schedule, switches a law and opens a new socket connection;
every half hour the simulator is stopped and started again.
"""

import random
import sys
import tempfile
import time
from pathlib import Path
from pprint import pprint

import psutil

from sild import Client
from sild.files import write_atomically
from sild.record.reader import Run
from sild.record.replay import replay_run
from tests.support.daemons import PortPair, start_daemon, start_emulator
from tests.support.schedules import build_entry, build_schedule_json

_ACCELERATION_FLAGS = ("--fps", 200, "--speed-up", 60)


def _fly_half_hour(daemon, rng, schedule):
    daemon.wait_for_status(lambda status: status["link"] == "live" and status["sim_time_s"] < 1500)
    for _ in range(10):
        with Client(daemon.socket) as client:
            client.engage()
            client.set(heading_deg=rng.uniform(0, 360), speed_kt=rng.uniform(240, 265))
            client.use("speed", rng.choice(["pid", "tecs"]))
            client.use("heading", rng.choice(["hold", "lookahead"]))
        write_atomically(schedule, build_schedule_json(build_entry(kp=rng.uniform(0.05, 0.15))).encode())
        daemon.fly_for(180)


def run_benchmark(hours=10):
    rng, ports, usage = random.Random(0), PortPair(), []
    with tempfile.TemporaryDirectory() as name:
        (schedule := Path(name, "gains.json")).write_text(build_schedule_json(build_entry()))
        with start_daemon(
            Path(name), "--sim", "xplane", *ports.daemon_flags, "--tick-hz", 400, "--schedule", schedule
        ) as daemon:
            process = psutil.Process(daemon.process.pid)
            for _ in range(2 * hours):
                with start_emulator("xplane", ports, *_ACCELERATION_FLAGS):
                    _fly_half_hour(daemon, rng, schedule)
                    usage.append((round(process.memory_info().rss / 1e6, 1), process.num_fds()))
                daemon.wait_for_status(lambda status: status["link"] == "lost")
            lost = daemon.get_status()["recording"]["lost"]
            daemon.stop()
        started_s = time.perf_counter()
        result = replay_run(Run(daemon.run_dir))
        return {
            "rss_mb and open files, each half hour": usage,
            "hours_flown": round(float(Run(daemon.run_dir).read_samples().columns["dt_s"].sum()) / 3600, 2),
            "records_lost": lost,
            "ticks_compared": result.ticks_compared,
            "replay_failure": result.get_failure(),
            "replay_s": round(time.perf_counter() - started_s, 1),
        }


if __name__ == "__main__":
    pprint(run_benchmark(*map(int, sys.argv[1:])), width=150, sort_dicts=False, compact=True)
