"""The only callers of a controller's code. A failure there cannot corrupt the cascade's signals."""

import signal
from collections.abc import Callable, Mapping
from copy import copy
from math import isfinite, nan
from operator import attrgetter
from time import perf_counter
from typing import TYPE_CHECKING, Any

from sild.control.controller_info import ControllerInfo
from sild.control.law import Goal
from sild.control.parameters import ParameterValue, flatten_values, validate_updates
from sild.control.pid import PID
from sild.control.signals import SIGNAL_FIELDS, Signals
from sild.control.telemetry import describe_attributes, flatten_telemetry
from sild.flight.state import State
from sild.flight.units import clamp

if TYPE_CHECKING:  # importing pydantic would triple the start-up time of an isolated controller's process
    from sild.flight.aircraft import Loops

NO_PID_TERMS = (nan, nan, nan)

_MAX_ALTITUDE_DEVIATION_FT = 300.0  # how far from the target a speed law's climb can take the aircraft


def is_user_interrupt(error: BaseException) -> bool:
    """Whether `error` is Ctrl-C. The daemon handles SIGINT itself, so there it can only be a plugin's."""
    has_default_handler = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    return has_default_handler and isinstance(error, KeyboardInterrupt)


def _require_finite(value: Any, name: str | None = None) -> float:
    """`name` is what the step assigned `value` to, or None if it returned it."""
    if not isfinite(value):
        action = f"set {name} to" if name else "returned"
        raise ValueError(f"step() {action} {value!r}")
    return float(value)


class ControllerHost:
    """A controller's instance and parameter values. The instance is created at the first step.

    `step` raises whatever the controller raises.
    """

    def __init__(self, info: ControllerInfo, loops: Loops) -> None:
        self.info = info
        self.default_values = info.default_values
        if info.plugin_class.uses_profile:
            self.default_values |= {name: value for name, value in loops if name in info.parameters}
        self.values = dict(self.default_values)
        self._derive_values()
        self.driven_outputs = info.outputs
        self.is_live = False  # whether the ticks follow a clock, and so must not wait
        self.restart()
        self.step_duration_s = 0.0  # wall time of the last step; measured for the user's controllers only
        self._read_only_fields = [name for name in SIGNAL_FIELDS if name not in info.outputs]
        self._get_read_only_fields = attrgetter(*self._read_only_fields)

    def restart(self) -> None:
        """Discard the instance, so that the next step starts a new one."""
        self.instance: Any = None
        self.telemetry: dict[str, float] = {}
        self.outputs: dict[str, float] = {}  # of the last step, before any limit; held until the next
        self._since_step_s = self._until_step_s = 0.0

    def _derive_values(self) -> None:
        """Compute what each tick reads of the parameters. A PID gain that is absent or a vector is NaN."""
        rate_hz: Any = self.values.get("rate_hz", self.info.plugin_class.rate_hz)
        self.period_s: float = 1.0 / rate_hz if rate_hz else 0.0  # 0 for a step on every tick
        gains = map(self.values.get, ("kp", "ki", "kd"))
        self.pid_gains = tuple([gain if isinstance(gain, float | int) else nan for gain in gains])
        elements = {} if self.info.is_shipped else flatten_values(self.values)
        self.parameter_columns = {f"{self.info.name}.{name}": value for name, value in elements.items()}

    def clone_unstarted(self) -> ControllerHost:
        """Return a host with the same parameter values and no instance."""
        clone = copy(self)
        clone.values = dict(self.values)
        clone.restart()
        return clone

    def adopt_instance(self, clone: ControllerHost, is_deferred: bool) -> None:
        """Continue from the first step of `clone`. If that was on an earlier tick, the next is due now."""
        self.instance, self.telemetry, self.outputs = clone.instance, clone.telemetry, clone.outputs
        self._until_step_s = 0.0 if is_deferred else clone._until_step_s
        self.update_values(
            {name: value for name, value in self.values.items() if value != clone.values[name]}
        )

    def validate_values(self, updates: Mapping[str, Any]) -> dict[str, ParameterValue]:
        """Return `updates` in the declared shapes, or raise InputError."""
        return validate_updates(self.info.label, self.info.parameters, self.values, updates)

    def update_values(self, values: Mapping[str, ParameterValue]) -> None:
        """Apply validated parameter values."""
        self.values.update(values)
        self._derive_values()
        if "rate_hz" in values:
            self._until_step_s = min(self._until_step_s, self.period_s)
        if self.instance is not None:
            self._set_attributes(values)

    def _set_attributes(self, values: Mapping[str, ParameterValue]) -> None:
        parameters = self.info.parameters
        for name, value in values.items():
            # Not setattr or vars(): the first could run the plugin's code, the second slows every read.
            object.__setattr__(self.instance, name, parameters[name].to_attribute(value))

    def step(self, state: State, signals: Signals, dt_s: float) -> None:
        """Run one tick: a step if one is due, then write the latest valid outputs to `signals`."""
        if self.info.is_shipped:
            self._run(state, signals, dt_s)
            return
        if elapsed_s := self._advance_timer(dt_s) if self.period_s else dt_s:
            self.compute_outputs(state, signals, elapsed_s)
        self.write_outputs(signals)

    def _advance_timer(self, dt_s: float, is_ready: bool = True) -> float:
        """Return the time since the last step if this tick is the nearest to the next one, and else 0."""
        self._since_step_s += dt_s
        if self.instance is not None:
            self._until_step_s -= dt_s
        if self._until_step_s > dt_s / 2 or not is_ready:
            return 0.0
        # The remainder is carried, so that the mean rate is exact. Missed steps are not made up.
        remainder_s = self._until_step_s if self._until_step_s > -dt_s / 2 else 0.0
        self._until_step_s = remainder_s + self.period_s
        elapsed_s, self._since_step_s = self._since_step_s, 0.0
        return elapsed_s

    def poll_outputs(self, dt_s: float) -> None:
        """Update `outputs` if a step that began on an earlier tick has ended. Only isolated steps do that."""

    def write_outputs(self, signals: Signals) -> None:
        """Set each signal that it owns to its latest output."""
        for name, value in self.outputs.items():
            if name in self.driven_outputs:
                setattr(signals, name, value)

    def compute_outputs(self, state: State, signals: Signals, dt_s: float) -> None:
        """Run one step on a copy of `signals`, and keep its outputs and telemetry if all are valid."""
        private = signals.copy()
        started_s = perf_counter()
        self._run(state, private, dt_s)
        self.step_duration_s = perf_counter() - started_s
        if self._get_read_only_fields(private) != self._get_read_only_fields(signals):
            name = next(n for n in self._read_only_fields if getattr(private, n) is not getattr(signals, n))
            raise ValueError(f"it assigned signals.{name}, which is not in its outputs")
        outputs = {name: _require_finite(getattr(private, name), name) for name in self.driven_outputs}
        names = self.info.plugin_class.telemetry
        self.telemetry = flatten_telemetry({name: getattr(self.instance, name, None) for name in names})
        self.outputs = outputs

    def get_trusted_step(self) -> Callable[[State, Signals, float], None]:
        """Return the step of a shipped controller, which needs no checks. It is valid until `restart`."""
        return self._run if self.instance is None or self.info.law_axis else self.instance.step

    def _create_instance(self) -> Any:
        self.instance = self.info.plugin_class()
        self.update_values(self.values)
        return self.instance

    def _run(self, state: State, signals: Signals, dt_s: float) -> None:
        if self.instance is None:
            self._create_instance().reset(state, signals)
        self.instance.step(state, signals, dt_s)

    def describe_state(self) -> dict[str, Any]:
        """Return the instance's numeric attributes other than its parameters."""
        attributes = getattr(self.instance, "__dict__", {})
        return describe_attributes({name: attributes[name] for name in attributes if name not in self.values})

    def get_pid_terms(self) -> tuple[float, float, float]:
        """Return the P, I and D terms of a controller that keeps a PID block in `self.pid`."""
        try:
            block = self.instance.pid
            return (float(block.p), float(block.i), float(block.d)) if type(block) is PID else NO_PID_TERMS
        except Exception:  # it has none, or the plugin has corrupted it
            return NO_PID_TERMS


class LawHost(ControllerHost):
    """Adapts a law's Goal and return value to the signals."""

    def __init__(self, info: ControllerInfo, loops: Loops) -> None:
        super().__init__(info, loops)
        self._output = info.outputs[0]
        self._climb_fpm_per_ft = loops.climb_fpm_per_ft

    def _run(self, state: State, signals: Signals, dt_s: float) -> None:
        goal = Goal(
            signals.speed_kt,
            signals.heading_deg,
            signals.altitude_ft,
            signals.throttle_min,
            signals.throttle_max,
            signals.route,
        )
        if self.instance is None:
            present = state.heading_deg if self._output == "heading_deg" else getattr(signals, self._output)
            self._create_instance().reset(state, goal, present)
        output = _require_finite(self.instance.step(state, goal, dt_s))
        if "vertical_speed_fpm" in self.driven_outputs:
            signals.vertical_speed_fpm = self._bound_climb_fpm(state, signals)
        setattr(signals, self._output, output)

    def _bound_climb_fpm(self, state: State, signals: Signals) -> float:
        climb_fpm = _require_finite(self.instance.climb_fpm, "climb_fpm")
        hold_fpm = self._climb_fpm_per_ft * (signals.altitude_ft - state.altitude_ft)
        margin_fpm = self._climb_fpm_per_ft * _MAX_ALTITUDE_DEVIATION_FT
        return clamp(climb_fpm, hold_fpm - margin_fpm, hold_fpm + margin_fpm)
