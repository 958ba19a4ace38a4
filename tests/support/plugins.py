"""Plugin files for tests, and flights with them."""

import re
from textwrap import indent

from sild.control.registry import ControllerRegistry
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.paths import SHIPPED_DIRECTORY
from sild.studies.simulation.flight import Flight

START = Condition(20_000, 140_000, 260)

PITCH_PD = """\
from sild import Controller, parameter

class PitchPD(Controller):
    name = "pitch-pd"
    inputs = ("pitch_deg",)
    outputs = ("elevator",)
    telemetry = ("error_deg",)      # recorded on each tick as the column "pitch-pd.error_deg"
    gain = parameter(0.08, 0.0, 1.0, "elevator per degree")

    def reset(self, state, signals):
        self.trim = signals.elevator

    def step(self, state, signals, dt_s):
        self.error_deg = signals.pitch_deg - state.pitch_deg
        signals.elevator = self.trim + self.gain * self.error_deg - 0.06 * state.pitch_rate_dps
"""

SLOW_RESET = """\
import time
from sild import SpeedLaw

class SlowReset(SpeedLaw):
    name = "slow-reset"

    def reset(self, state, goal, output):
        time.sleep(0.6)
        self.throttle = output

    def step(self, state, goal, dt_s):
        return self.throttle
"""

# Bodies for write_pitch_controller, each with a part of the reason that its failure must give.
CONTROLLER_FAULTS = {
    "raises": ("1 / 0", "ZeroDivisionError"),
    "nan": ("signals.elevator = float('nan')", "set elevator to nan"),
    "hangs": ("while True: pass", "did not return"),
    "undeclared": ("signals.throttle = 0.0", "signals.throttle, which is not in its outputs"),
    "misspelled": ("signals.elevater = 0.0", "elevater"),
    "telemetry": ("self.error_deg = 'high'", "telemetry error_deg"),
}


def read_manual_lqr():
    """Return the source of the LQR in docs/controllers.md."""
    manual = (SHIPPED_DIRECTORY / "docs" / "controllers.md").read_text()
    (source,) = (block for block in re.findall(r"```python\n(.*?)```", manual, re.S) if "class LQR" in block)
    return source


def write_plugin(directory, relative_path, source):
    """Write one file under `directory`, and return `directory`."""
    path = directory / relative_path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    return directory


def write_speed_law(directory, name, body="return self.throttle", after_steps=0, axis="Speed"):
    """Write a law that holds its initial output for `after_steps` steps, and then runs `body`."""
    source = f"""import time
from sild import {axis}Law, parameter

class Mine({axis}Law):
    name = {name!r}
    bias = parameter(0.0, -0.1, 0.1)

    def reset(self, state, goal, output):
        self.throttle, self.steps = output, 0

    def step(self, state, goal, dt_s):
        self.steps += 1
        if self.steps <= {after_steps}:
            return self.throttle
{indent(body, " " * 8)}
"""
    return write_plugin(directory, f"{name}.py", source)


def write_pitch_controller(directory, name, body="pass", after_steps=0):
    """Write PITCH_PD as `name`. After `after_steps` steps, each step ends by running `body`."""
    source = PITCH_PD.replace("pitch-pd", name) + (
        "        self.step_count = getattr(self, 'step_count', 0) + 1\n"
        f"        if self.step_count > {after_steps}:\n{indent(body, ' ' * 12)}\n"
    )
    return write_plugin(directory, f"{name}.py", source)


def write_threaded_law(directory):
    """Write the law `threaded`. It starts an endless non-daemon thread at import, in reset and in a step."""
    source = """\
import threading
from sild import SpeedLaw

def start_thread():
    threading.Thread(target=threading.Event().wait, daemon=False).start()

start_thread()

class Threaded(SpeedLaw):
    name = "threaded"

    def reset(self, state, goal, output):
        self.throttle, self.step_count = output, 0
        start_thread()

    def step(self, state, goal, dt_s):
        self.step_count += 1
        if self.step_count == 3:
            start_thread()
        return self.throttle
"""
    return write_plugin(directory, "threaded.py", source)


def write_isolated_controller(directory, name, body="pass", after_steps=0, declarations=""):
    """As write_pitch_controller, but isolated, and with its process ID as the telemetry `pid_number`."""
    path = write_pitch_controller(directory, name, body, after_steps) / f"{name}.py"
    members = (
        f"isolated = True\ntelemetry = ('error_deg', 'pid_number')\npid_number = os.getpid()\n{declarations}"
    )
    path.write_text(f"import ctypes, os, time\n{path.read_text()}{indent(members, ' ' * 4)}\n")
    return directory


def start_flight(plugins, *controllers, **options):
    registry = ControllerRegistry([plugins])
    flight = Flight(load_aircraft(), START, registry=registry, controllers=controllers, **options)
    return flight, registry


def record_commands(flight, duration_s):
    commands = []
    flight.fly(duration_s, lambda _, tick_commands: commands.append(tick_commands))
    return commands


def get_owners(flight):
    return {signal: host.info.name for signal, host in flight.loop.autopilot.cascade.wiring.owners.items()}
