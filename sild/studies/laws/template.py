"""The file that `sild plugin new` writes."""

import re
from pathlib import Path
from typing import Literal

from sild.control.registry import load_shipped_controllers
from sild.errors import InputError
from sild.files import attach_path_to_errors

TemplateKind = Literal["heading", "speed", "pitch", "roll"]

_TEMPLATES: dict[TemplateKind, str] = {
    "heading": '''\
from sild import Goal, HeadingLaw, State, clamp, parameter, wrap_180


class {title}(HeadingLaw):
    """Turns toward the leg in proportion to the distance from it."""

    name = "{name}"
    gain: float = parameter(0.01, 0.0, 0.1, "degrees per meter off the leg")

    def step(self, state: State, goal: Goal, dt_s: float) -> float:
        """Return the true heading to fly."""
        if goal.route is None:
            return goal.heading_deg
        drift_deg = wrap_180(state.track_deg - state.heading_deg)
        return goal.route.course_deg - drift_deg - clamp(self.gain * goal.route.cross_track_m, -30.0, 30.0)
''',
    "speed": '''\
from sild import PID, Goal, SpeedLaw, State, parameter


class {title}(SpeedLaw):
    """PI on indicated airspeed."""

    name = "{name}"
    kp: float = parameter(0.08, 0.0, 1.0, "throttle per kt")
    ki: float = parameter(0.001, 0.0, 0.1, "throttle per kt·s")

    def reset(self, state: State, goal: Goal, output: float) -> None:
        """Start from the present throttle."""
        self.pid = PID(output, state.ias_kt)

    def step(self, state: State, goal: Goal, dt_s: float) -> float:
        """Return the throttle, 0 to 1."""
        return self.pid.step(
            goal.speed_kt, state.ias_kt, dt_s, self.kp, self.ki, 0.0, goal.throttle_min, goal.throttle_max
        )
''',
    "pitch": '''\
from sild import Controller, Signals, State, parameter


class {title}(Controller):
    """PD on pitch. Change `inputs` and `outputs` to take over other signals."""

    name = "{name}"
    inputs = ("pitch_deg",)
    outputs = ("elevator",)
    telemetry = ("error_deg",)  # recorded as the column "{name}.error_deg"
    gain: float = parameter(0.08, 0.0, 1.0, "elevator per degree")
    damping: float = parameter(0.06, 0.0, 1.0, "elevator per degree a second")

    def reset(self, state: State, signals: Signals) -> None:
        """Start from the present elevator."""
        self.trim = signals.elevator

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """Set the elevator, -1 to 1, positive nose up."""
        self.error_deg = signals.pitch_deg - state.pitch_deg
        feedback = self.gain * self.error_deg - self.damping * state.pitch_rate_dps
        signals.elevator = self.trim + signals.gain_scale * feedback
''',
    "roll": '''\
from sild import Controller, Signals, State, parameter


class {title}(Controller):
    """PD on bank. Change `inputs` and `outputs` to take over other signals."""

    name = "{name}"
    inputs = ("bank_deg",)
    outputs = ("aileron",)
    telemetry = ("error_deg",)  # recorded as the column "{name}.error_deg"
    gain: float = parameter(0.03, 0.0, 1.0, "aileron per degree")
    damping: float = parameter(0.015, 0.0, 1.0, "aileron per degree a second")

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """Set the aileron, -1 to 1, positive rolling right."""
        self.error_deg = signals.bank_deg - state.roll_deg
        feedback = self.gain * self.error_deg - self.damping * state.roll_rate_dps
        signals.aileron = signals.gain_scale * feedback
''',
}


def create_plugin(name: str, axis: TemplateKind = "heading", directory: Path | str = "plugins") -> Path:
    """Write a working law or controller, and return its file. Nothing is ever replaced."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", name):
        raise InputError(f"name {name!r:.80} must be a letter, then up to 59 letters, digits, - or _")
    law_axis = axis if axis in ("speed", "heading") else None
    if (law_axis, name) in load_shipped_controllers():
        kind = f"{axis} law" if law_axis else "controller"
        raise InputError(f"a {kind} is already named {name}, and yours would hide it; choose another name")
    title = "".join(word.capitalize() for word in re.split("[-_]", name)) + axis.capitalize()
    directory = Path(directory)
    path = directory / f"{name.replace('-', '_')}.py"
    if directory.exists() and not directory.is_dir():
        raise InputError(f"dir {directory} is a file; name a directory")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with attach_path_to_errors(path), path.open("x", encoding="utf-8") as file:
            file.write(_TEMPLATES[axis].format(title=title, name=name))
    except FileExistsError:
        raise InputError(f"{path} already exists; choose another name") from None
    return path
