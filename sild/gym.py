"""A Gymnasium environment on the control loop: `gymnasium.make("sild.gym:Cruise-v0")`."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from math import isclose, isnan
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from sild.control.controller_info import ControllerInfo
from sild.control.policy import DEFAULT_OBSERVATIONS, OBSERVATION_LIMIT, Policy
from sild.errors import InputError, SildError
from sild.flight.state import State
from sild.flight.units import wrap_180
from sild.runtime.requests import UseController
from sild.studies.scenarios.definition import MAX_SEED, ScenarioOptions, load_scenario
from sild.studies.scenarios.dispersion import draw_variation
from sild.studies.scenarios.setup import PluginPaths, ScenarioSetup
from sild.studies.scenarios.simulation import ScenarioFlight

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "sild.gym needs Gymnasium; run: pip install gymnasium", name="gymnasium"
    ) from error

type Vector = NDArray[np.float32]

_DEFAULT_EPISODE_S = 60.0
# With no scenario, each target starts up to this far from the aircraft.
_MAX_SPEED_CHANGE_FRACTION, _MAX_ALTITUDE_CHANGE_FT, _MAX_HEADING_CHANGE_DEG = 0.02, 200.0, 20.0
# An error of this size halves its part of the reward.
_SPEED_SCALE_KT, _ALTITUDE_SCALE_FT, _HEADING_SCALE_DEG = 5.0, 100.0, 5.0


class CruiseEnv(gymnasium.Env[Vector, Vector]):  # type: ignore[misc]
    """The agent drives `signals` at `rate_hz`, and the shipped controllers fly the others.

    `options` are those of `sild.scenario`. With `disperse`, each episode has the scenario's dispersion.
    """

    def __init__(
        self,
        scenario: str | Path | None = None,
        *,
        signals: str | Iterable[str] = ("throttle", "elevator", "aileron", "rudder"),
        observations: Iterable[str] = DEFAULT_OBSERVATIONS,
        action_ranges: Mapping[str, tuple[float, float]] | None = None,
        rate_hz: float = Policy.rate_hz,
        disperse: bool = False,
        plugins: PluginPaths = (),
        render_mode: None = None,
        **options: Unpack[ScenarioOptions],
    ) -> None:
        if render_mode is not None:
            raise InputError(f"render_mode {render_mode!r:.40} must be None: nothing is drawn")
        if scenario is None and options.get("duration") is None:
            options["duration"] = _DEFAULT_EPISODE_S
        definition = load_scenario(scenario, **options)
        tick_hz = definition.tick_hz or max(rate_hz, Policy.rate_hz)
        if not (0 < rate_hz <= tick_hz and isclose(tick_hz / rate_hz, round(tick_hz / rate_hz))):
            raise InputError(f"tick_hz {tick_hz:g} must be a multiple of rate_hz {rate_hz:g}")
        self._ticks_per_step = round(tick_hz / rate_hz)
        self._setup = ScenarioSetup(definition.model_copy(update={"tick_hz": tick_hz}), plugins)
        self._max_step_count = round(definition.duration * rate_hz)
        self._has_scenario, self._disperses = scenario is not None, disperse
        self._action: list[float] = []
        attributes = {
            "name": "agent",
            "outputs": (signals,) if isinstance(signals, str) else tuple(dict.fromkeys(signals)),
            "observations": tuple(observations),
            "action_ranges": dict(action_ranges or {}),
            "rate_hz": rate_hz,
            "telemetry": (),
            "select_action": lambda *_: self._action,
        }
        try:
            agent_class: type[Policy] = type("Agent", (Policy,), attributes)
            self._agent_info = ControllerInfo.from_class(agent_class)
        except ValueError as error:
            raise InputError(str(error)) from None
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (len(self._agent_info.outputs),), np.float32)
        self.observation_space = gymnasium.spaces.Box(
            -OBSERVATION_LIMIT, OBSERVATION_LIMIT, (len(agent_class.observations),), np.float32
        )
        self._cleanup = ExitStack()
        self._is_running = False

    @property
    def state(self) -> State:
        """The real state of the aircraft at the last observation, before any sensor fault."""
        return self.flight.fault_link.actual_state

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """Start trimmed. `options={"out": DIRECTORY}` records the episode as a run."""
        super().reset(seed=seed)
        self.close()
        setup, flight_seed = self._setup, int(self.np_random.integers(MAX_SEED))
        variation = None
        if self._disperses:
            start = replace(setup.start, seed=flight_seed)
            variation = draw_variation(setup.scenario.dispersion, setup.aircraft, start, setup.tick_hz)
        out = Path(options["out"]) if options and "out" in options else None
        # The oscillation monitor would cut the gain of an agent that explores.
        flight = ScenarioFlight(setup, flight_seed, variation, out=out, has_monitors=False)
        self.flight = self._cleanup.enter_context(flight)
        if not self._has_scenario:
            self._change_targets()
        flight.apply_request(UseController(self._agent_info))
        self._host = flight.autopilot.cascade.selection.get_host("agent")
        measured = self._advance_flight()
        if self._host.instance is None:
            reason = self._get_termination_reason() or "no active controller reads the agent's signals"
            raise InputError(f"the episode cannot start: {reason}")
        self._agent: Policy = self._host.instance
        self._is_running, self._step_count = True, 0
        return np.array(self._agent.build_observation(measured)), {}

    def _change_targets(self) -> None:
        speed, altitude, heading = self.np_random.uniform(-1.0, 1.0, 3).tolist()
        start, limits = self._setup.start, self._setup.aircraft.limits
        headroom_ft = max(limits.ceiling_ft - self.flight.state.altitude_ft - 1.0, 0.0)
        self.flight.apply_event(
            change={
                "speed_kt": speed * _MAX_SPEED_CHANGE_FRACTION * start.ias_kt,
                "altitude_ft": min(altitude * _MAX_ALTITUDE_CHANGE_FT, headroom_ft),
                "heading_deg": heading * _MAX_HEADING_CHANGE_DEG,
            }
        )

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """An episode terminates where the daemon would take the controls from the policy. `info` says why."""
        if not self._is_running:
            raise SildError("no episode is running; call reset()")
        self._action = np.asarray(action, float).ravel().tolist()
        if len(self._action) != len(self._agent_info.outputs) or isnan(sum(self._action)):
            raise InputError(
                f"the action {action!r:.80} must have a number for each of {self._agent_info.outputs}"
            )
        measured = self._advance_flight()
        self._agent = self._host.instance or self._agent
        observation, reason = (
            np.array(self._agent.build_observation(measured)),
            self._get_termination_reason(),
        )
        if reason:
            self._is_running = False
            return observation, 0.0, True, False, {"reason": reason}
        self._step_count += 1
        return observation, self.compute_reward(), False, self._step_count >= self._max_step_count, {}

    def _advance_flight(self) -> State:
        """Return the sample on which the agent's next step will run."""
        loop, dt_s = self.flight.loop, self.flight.dt_s
        for _ in range(self._ticks_per_step):
            loop.tick(loop.tick_index * dt_s)
        state = self.flight.fault_link.prefetch_state(loop.tick_index * dt_s)
        assert state is not None
        return state

    def _get_termination_reason(self) -> str | None:
        flight = self.flight
        if exceedance := flight.autopilot.supervisor.exceedance:
            return f"{exceedance.quantity} left the envelope"
        if release := flight.loop.last_release:
            return release.reason
        return flight.verdict.failures[0] if flight.verdict.failures else None

    def compute_reward(self) -> float:
        """Return the mean of 1 / (1 + (error / scale)²) over speed, altitude and heading."""
        state, targets = self.state, self.flight.autopilot.targets
        speed = (state.ias_kt - targets.speed_target_kt) / _SPEED_SCALE_KT
        altitude = (state.altitude_ft - targets.pressure_altitude_ft) / _ALTITUDE_SCALE_FT
        heading = wrap_180(state.heading_deg - (targets.heading_deg or 0.0)) / _HEADING_SCALE_DEG
        return (1 / (1 + speed * speed) + 1 / (1 + altitude * altitude) + 1 / (1 + heading * heading)) / 3

    def close(self) -> None:
        """Finish the episode's recording, and end the processes of isolated controllers."""
        self._is_running = False
        self._cleanup.close()


gymnasium.register("Cruise-v0", entry_point="sild.gym:CruiseEnv")
