"""The CPU time of the Gymnasium environment beside jsbgym's, for the same simulated time.

    python -m tests.benchmarks.gym [PYTHON]

PYTHON is the interpreter of a virtual environment that has jsbgym. Both act at 5 Hz, for 60 s an episode.
The two alternate, and each figure is the best of its rounds.
"""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from timeit import timeit
from xml.etree import ElementTree

import gymnasium
import numpy as np

ROUND_COUNT, STEP_COUNT = 9, 300
PEER_NAMES = {"c172p": "C172", "A320": "A320"}


def measure_episode(env, compute_action):
    """Return the CPU seconds of a reset, and of 60 s of steps. An episode that ends early is restarted."""
    started_s = process_time()
    observation, _ = env.reset(seed=0)
    reset_s, steps_s = process_time() - started_s, 0.0
    for _ in range(STEP_COUNT):
        action = compute_action(observation)
        started_s = process_time()
        observation, _, terminated, truncated, _ = env.step(action)
        steps_s += process_time() - started_s
        if terminated or truncated:
            observation, _ = env.reset(seed=0)
    return reset_s, steps_s


def serve_peer(root):
    """Runs under PYTHON. jsbgym loads copies of JSBSim's aircraft that have no input or output element."""
    from jsbgym.simulation import Simulation

    bundled = Path(Simulation.ROOT_DIR)
    for directory in ("engine", "systems", *(f"aircraft/{name}" for name in PEER_NAMES)):
        shutil.copytree(bundled / directory, root / directory)
    for name in PEER_NAMES:
        model = ElementTree.parse(path := root / "aircraft" / name / f"{name}.xml")
        model.getroot()[:] = [
            element for element in model.getroot() if element.tag not in ("input", "output")
        ]
        model.write(path)
    Simulation.ROOT_DIR = str(root)
    envs = {
        name: gymnasium.make(f"{peer_name}-HeadingControlTask-Shaping.STANDARD-NoFG-v0")
        for name, peer_name in PEER_NAMES.items()
    }
    for line in sys.stdin:
        print("\nresult", json.dumps(measure_episode(envs[line.strip()], lambda _: np.zeros(3))), flush=True)


def measure_peer(peer, name):
    print(name, file=peer.stdin, flush=True)
    return json.loads(next(line for line in peer.stdout if line.startswith("result ")).partition(" ")[2])


def compute_level_action(observation):
    """Damp the rates and level the wings, so that the episode lasts."""
    _, _, _, climb, _, roll, roll_rate, pitch_rate, _, _, throttle = observation
    return np.array([2 * throttle - 1, -0.05 * (climb + pitch_rate), -0.3 * roll - 0.02 * roll_rate, 0])


def main(peer_python=None):
    import sild

    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(TemporaryDirectory()))
        peer = None
        if peer_python:
            command = [peer_python, "-I", __file__, "--serve", directory / "peer"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            peer = cleanup.enter_context(subprocess.Popen(command, **pipes))
        for name in ("b738", *PEER_NAMES):
            if name in PEER_NAMES:
                sild.import_aircraft(name, out=directory / name)
            env = gymnasium.make(
                "sild.gym:Cruise-v0", aircraft=directory / name if name in PEER_NAMES else name
            )
            peer_name = name if name in PEER_NAMES else "c172p"
            ours, theirs, physics_s = [], [], []
            for _ in range(ROUND_COUNT):
                ours.append(measure_episode(env, compute_level_action))
                run_physics = env.unwrapped.flight.sim.fdm.run
                physics_s.append(timeit(run_physics, timer=process_time, number=100) / 10)
                theirs.append(measure_peer(peer, peer_name) if peer else (np.nan, np.nan))
            (reset_s, steps_s), (peer_reset_s, peer_steps_s) = np.min(ours, axis=0), np.min(theirs, axis=0)
            print(
                f"{name:6} step {1e6 * steps_s / STEP_COUNT:4.0f} µs (JSBSim {1e6 * min(physics_s):.0f}), "
                f"reset {1e3 * reset_s:4.1f} ms; "
                f"jsbgym {peer_name:6} step {1e6 * peer_steps_s / STEP_COUNT:4.0f} µs, "
                f"reset {1e3 * peer_reset_s:4.1f} ms; ratio {peer_steps_s / steps_s:.2f}, "
                f"with resets {(peer_steps_s + peer_reset_s) / (steps_s + reset_s):.2f}"
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve_peer(Path(sys.argv[2]))
    else:
        main(*sys.argv[1:])
