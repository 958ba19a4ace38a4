"""Isolated controllers: the ticks that a slow one costs, the time to replace a failed one, the overhead."""

import tempfile
import time
from pathlib import Path
from pprint import pprint
from statistics import median

from tests.support.daemons import start_daemon, wait_until
from tests.support.plugins import PITCH_PD, start_flight, write_isolated_controller, write_plugin

BUSY_80_MS = "end_s = time.perf_counter() + 0.08\nwhile time.perf_counter() < end_s: pass"
FAULTS = {"segfault": "ctypes.string_at(0)", "native hang": "ctypes.PyDLL(None).sleep(600)"}


def use_controller(daemon, name, **values):
    daemon.client.use(name, **values)
    daemon.wait_for_status(lambda status: status["controllers"][name]["mode"] == "active")


def measure_ticks(daemon, name, duration_s=21):
    """From before its start-up. The work's median is over the last 1,000 ticks."""
    before = daemon.get_status()["tick"]
    use_controller(daemon, name)
    time.sleep(duration_s)
    status = daemon.get_status()
    assert status["owners"]["elevator"] == name
    counts = {key: status["tick"][key] - before[key] for key in ("count", "missed")}
    return {**counts, "work_p50_us": round(status["tick"]["work_p50_us"])}


def measure_replacement_s(daemon, name, marker):
    """From the time that the controller writes to `marker` until a client sees the fallback."""
    use_controller(daemon, name, gain=0.08)
    daemon.client.gains(name, gain=0.09)
    wait_until(lambda: daemon.get_status()["owners"]["elevator"] == "pitch-hold", period_s=0.005)
    return round(time.time() - float(marker.read_text()), 3)


def measure_offline_step_us(plugins, round_count=40):
    """Wall time of a tick. The flights alternate, and each figure is the median of the rounds."""
    flights = {name: start_flight(plugins, name)[0].fly(2) for name in ("pitch-pd", "trivial")}
    ticks_us = {name: [] for name in flights}
    for _ in range(round_count):
        for name, flight in flights.items():
            started_s = time.perf_counter()
            flight.fly(1)
            ticks_us[name].append((time.perf_counter() - started_s) * 1e6 / 50)
    in_process_us, isolated_us = (round(median(values)) for values in ticks_us.values())
    return {"in process": in_process_us, "isolated": isolated_us, "added": isolated_us - in_process_us}


def run_benchmark(directory):
    plugins, marker = write_plugin(directory / "plugins", "pitch_pd.py", PITCH_PD), directory / "fault-time"
    write_plugin(plugins, "trivial.py", PITCH_PD.replace("pitch-pd", "trivial") + "    isolated = True\n")
    write_isolated_controller(plugins, "busy", BUSY_80_MS)
    for index, fault in enumerate(FAULTS.values()):
        body = f"if self.gain > 0.08:\n    open({str(marker)!r}, 'w').write(str(time.time()))\n    {fault}"
        write_isolated_controller(plugins, f"fault{index}", body)
    figures = {"offline tick_us": measure_offline_step_us(plugins)}
    with start_daemon(directory, "--plugins", plugins) as daemon:
        for label, name in (("in process", "pitch-pd"), ("trivial", "trivial"), ("80 ms a step", "busy")):
            figures[f"daemon, {label}"] = measure_ticks(daemon, name)
        for index, label in enumerate(FAULTS):
            durations_s = [measure_replacement_s(daemon, f"fault{index}", marker) for _ in range(5)]
            figures[f"{label}, replaced within (s)"] = max(durations_s)
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        pprint(run_benchmark(Path(directory)), width=200, sort_dicts=False)
