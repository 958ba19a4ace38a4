"""A trained policy as a controller. The Gymnasium environment uses this same class, so both observe alike."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from math import isnan
from typing import Any, ClassVar

from sild.control.controller import Controller
from sild.control.signals import TARGET_SIGNALS, Signals
from sild.flight.state import State
from sild.flight.units import clamp, wrap_180

OBSERVATION_LIMIT = 10.0

# Each error is a setpoint minus a field of the state.
_ERRORS = {
    "speed_error_kt": ("speed_kt", "ias_kt"),
    "altitude_error_ft": ("altitude_ft", "altitude_ft"),
    "heading_error_deg": ("heading_deg", "heading_deg"),
    "vertical_speed_error_fpm": ("vertical_speed_fpm", "vertical_speed_fpm"),
    "pitch_error_deg": ("pitch_deg", "pitch_deg"),
    "bank_error_deg": ("bank_deg", "roll_deg"),
}
# An observation is its quantity divided by this scale.
OBSERVATION_SCALES = {
    "speed_error_kt": 10.0,
    "altitude_error_ft": 200.0,
    "heading_error_deg": 20.0,
    "vertical_speed_error_fpm": 1000.0,
    "pitch_error_deg": 5.0,
    "bank_error_deg": 20.0,
    "vertical_speed_fpm": 1000.0,
    "pitch_deg": 10.0,
    "roll_deg": 30.0,
    "altitude_ft": 30_000.0,
    "weight_lb": 100_000.0,
    "n1_pct": 100.0,
    **dict.fromkeys(("ias_kt", "tas_kt"), 250.0),
    **dict.fromkeys(("roll_rate_dps", "pitch_rate_dps", "yaw_rate_dps", "alpha_deg", "beta_deg"), 5.0),
    **dict.fromkeys(
        ("mach", "load_factor_g", "throttle", "elevator", "aileron", "rudder", "speedbrake"), 1.0
    ),
    **dict.fromkeys(("elevator_position", "aileron_position", "rudder_position"), 1.0),
}
# Every simulator sends these.
DEFAULT_OBSERVATIONS = (
    *(
        "speed_error_kt",
        "altitude_error_ft",
        "heading_error_deg",
        "vertical_speed_fpm",
        "pitch_deg",
        "roll_deg",
    ),
    *("roll_rate_dps", "pitch_rate_dps", "yaw_rate_dps", "ias_kt", "throttle"),
)
# The values of each signal at actions of -1 and 1. For a target, they are offsets from the user's target.
_ACTION_RANGES = {
    "speed_kt": (-20.0, 20.0),
    "altitude_ft": (-500.0, 500.0),
    "heading_deg": (-30.0, 30.0),
    "vertical_speed_fpm": (-2000.0, 2000.0),
    "pitch_deg": (-15.0, 15.0),
    "bank_deg": (-30.0, 30.0),
    **dict.fromkeys(("throttle", "speedbrake"), (0.0, 1.0)),
    **dict.fromkeys(("elevator", "aileron", "rudder"), (-1.0, 1.0)),
}


class Policy(Controller):
    """Define `name`, `outputs` and `compute_action`. Use the environment's settings for the other attributes.

    Errors are against the setpoints of the step before, because an environment must return an observation
    before the tick that acts on it has begun. So the first step only reads the setpoints.
    """

    observations: ClassVar[tuple[str, ...]] = DEFAULT_OBSERVATIONS
    action_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}  # replacements, by signal
    rate_hz = 5.0
    telemetry: ClassVar[tuple[str, ...]] = ("observation", "action")

    _setpoints: dict[str, float] | None = None

    def __init_subclass__(cls) -> None:
        if unknown := [name for name in cls.observations if name not in OBSERVATION_SCALES]:
            raise ValueError(
                f"observation {unknown[0]!r:.40} is unknown: use {', '.join(OBSERVATION_SCALES)}"
            )
        if unknown := [name for name in cls.action_ranges if name not in getattr(cls, "outputs", (name,))]:
            raise ValueError(f"action_ranges has {unknown[0]!r:.40}, which is not a signal that it drives")
        cls.inputs = tuple(_ERRORS[name][0] for name in cls.observations if name in _ERRORS)

    def compute_action(self, observation: Sequence[float]) -> Iterable[Any]:
        """Return a number from -1 to 1 for each of `outputs`. `numpy.asarray(observation)` is float32."""
        raise NotImplementedError(f"{type(self).__name__} must define compute_action()")

    def build_observation(self, state: State) -> Sequence[float]:
        """Return the scaled `observations` of `state`. It is valid after the first step."""
        setpoints, values = self._setpoints or {}, []
        for name in self.observations:
            if error := _ERRORS.get(name):
                value = setpoints[error[0]] - getattr(state, error[1])
                value = wrap_180(value) if name == "heading_error_deg" else value
            elif isnan(value := getattr(state, name)):
                raise ValueError(f"the observation {name} is unknown on this aircraft or simulator")
            values.append(clamp(value / OBSERVATION_SCALES[name], -OBSERVATION_LIMIT, OBSERVATION_LIMIT))
        return array("f", values)

    def select_action(self, state: State) -> list[float]:
        """Return the action for `state`."""
        self.observation = self.build_observation(state)
        self.action = [float(element) for element in self.compute_action(self.observation)]
        if len(self.action) != len(self.outputs) or any(map(isnan, self.action)):
            raise ValueError(f"the action {self.action} must have a number for each of {self.outputs}")
        return self.action

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        action = None if self._setpoints is None else self.select_action(state)
        self._setpoints = {name: getattr(signals, name) for name in self.inputs}
        for name, element in zip(self.outputs, action or (), strict=False):
            low, high = self.action_ranges.get(name) or _ACTION_RANGES[name]
            value = low + (high - low) * (clamp(element, -1.0, 1.0) + 1.0) / 2
            setattr(signals, name, getattr(signals, name) + value if name in TARGET_SIGNALS else value)
