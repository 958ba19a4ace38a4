"""The cost of a tick of EmbeddedSim, beside bare JSBSim: python -m tests.benchmarks.embedded"""

import timeit
from time import process_time

from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.flight.state import Commands
from sild.sims.embedded import EmbeddedSim


def run_benchmark() -> dict:
    aircraft, start = load_aircraft(), Condition(35_000, 140_000, 260)
    sim = EmbeddedSim(aircraft, start)
    turbulent_sim = EmbeddedSim(aircraft, Condition(35_000, 140_000, 260, turbulence="light"))
    trimmed = Commands(sim.read().throttle, 0.0, 0.0, 0.0)
    namespace = {"sim": sim, "turbulent_sim": turbulent_sim, "trimmed": trimmed, "run": sim.fdm.run}

    def measure_min_time_s(statement, number):
        return (
            min(timeit.repeat(statement, timer=process_time, number=number, repeat=20, globals=namespace))
            / number
        )

    return {
        "bare_jsbsim_step_us": measure_min_time_s("run()", 500) * 1e6,
        "step_us": measure_min_time_s("sim.step(trimmed)", 500) * 1e6,
        "step_in_turbulence_us": measure_min_time_s("turbulent_sim.step(trimmed)", 500) * 1e6,
        "load_and_trim_ms": measure_min_time_s(lambda: EmbeddedSim(aircraft, start), 1) * 1e3,
    }


if __name__ == "__main__":
    for name, value in run_benchmark().items():
        print(f"{name:24}{value:6.1f}")
