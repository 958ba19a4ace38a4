"""The time from `kill -9` at a random moment to the release, and from a law's hang to its fallback."""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sild.record.reader import Run
from tests.support.daemons import start_daemon, wait_until
from tests.support.emulator_threads import start_emulator_thread, start_engaged_daemon
from tests.support.loopback import SIMULATORS
from tests.support.plugins import write_speed_law


def _measure_kill(directory, name, delay_s):
    with start_emulator_thread(name) as sim, start_engaged_daemon(directory, sim) as daemon:
        engaged_s = sim.emulator.time_s
        time.sleep(delay_s)
        killed_sim_s, killed_s = sim.emulator.time_s, time.monotonic()
        daemon.process.kill()
        wait_until(lambda: not sim.is_overridden(), period_s=0.001)
        release_delay_s = time.monotonic() - killed_s
    recorded_sim_s = Run(daemon.run_dir).read_samples().columns["time_s"].max(initial=engaged_s)
    return release_delay_s, killed_sim_s - recorded_sim_s


def _measure_max_hang_s(directory):
    # The first step is part of the set-up, which runs off the tick.
    plugins = write_speed_law(directory / "laws", "hangs", "while True: pass", after_steps=1)
    durations_s = []
    with start_daemon(directory, "--plugins", plugins) as daemon:
        for _ in range(20):
            started_s = time.monotonic()
            daemon.client.use("speed", "hangs")
            wait_until(lambda: daemon.get_status()["laws"]["speed"] == "fallback", period_s=0.001)
            durations_s.append(time.monotonic() - started_s)
            time.sleep(0.037)
    return max(durations_s)


def run_benchmark(kill_count=100):
    rng, names = random.Random(0), list(SIMULATORS)
    with tempfile.TemporaryDirectory() as directory:
        results = [
            _measure_kill(Path(directory), names[index % len(names)], rng.uniform(0, 1))
            for index in range(kill_count)
        ]
        release_delays_s, lost_s = zip(*results, strict=True)
        return {
            "kills": kill_count,
            "released_within_1_s": sum(delay_s < 1 for delay_s in release_delays_s),
            "release_median_ms": 1000 * statistics.median(release_delays_s),
            "release_worst_ms": 1000 * max(release_delays_s),
            "recording_lost_worst_s": float(max(lost_s)),
            "hung_law_worst_s": _measure_max_hang_s(Path(directory)),
        }


if __name__ == "__main__":
    print(run_benchmark(*map(int, sys.argv[1:])))
