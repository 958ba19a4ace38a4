"""The observer that checks the schedule's fuel model, and finds the economy speed when it does not fit."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from math import isnan, nan
from typing import Any

from sild.control.schedule import Schedule
from sild.errors import InputError
from sild.flight.condition import FlightCondition
from sild.flight.state import State
from sild.flight.units import Speed
from sild.performance.cruise import find_best_speed_kt
from sild.performance.estimator import fit_model
from sild.performance.model import PerformanceModel
from sild.performance.priors import build_prior
from sild.performance.sample_history import ModelFit, SampleHistory
from sild.performance.samples import Sample, SampleAverager
from sild.performance.speed_search import SearchPhase, SpeedChoice, SpeedSearch
from sild.runtime.background import submit_call
from sild.runtime.control_loop import ControlLoop
from sild.runtime.observer import Observer, TickRecord
from sild.runtime.requests import Request, SetEconSpeed, SetTargets, UseSchedule

_SAMPLE_PERIOD_S = 0.19
_WINDOW_S = 20.0
_MIN_SAMPLE_COUNT = 3
_SAMPLES_PER_SETTLED_FIT = 6
_MIN_SPEED_CHANGE_FRACTION = 0.004
_MAX_LEVEL_GRADIENT = 0.02
_MAX_EXPLORATION_S = 1300.0
_NO_FLOW_TIMEOUT_S = 120.0


class FuelLearner(Observer):
    """It changes the flight only through SetEconSpeed, so replay needs none of it.

    With an `executor` the fit runs there; with none it runs in the tick, which makes a flight repeatable.
    `samples` are from earlier flights on which this schedule did not fit. `on_fit` gets the samples of each
    fit, on the executor.
    """

    def __init__(
        self,
        loop: ControlLoop,
        executor: Executor | None = None,
        samples: Iterable[Sample] = (),
        on_fit: Callable[[Schedule | None, Sequence[Sample]], None] = lambda *_: None,
    ) -> None:
        self._loop, self._executor, self._on_fit = loop, executor, on_fit
        self._history, self._averager = SampleHistory(samples), SampleAverager(_WINDOW_S)
        self._since_sample_s = self._since_speed_s = self._no_flow_s = 0.0
        self._schedule: Schedule | None = None
        self._has_schedule_request = False
        self._reset_search()

    def _reset_search(self) -> None:
        self.learned_model: PerformanceModel | None = None
        self._choice: SpeedChoice | None = None
        self._pending: Future[tuple[PerformanceModel, SpeedChoice]] | None = None
        self._pending_speed: Future[float] | None = None
        self._schedule_fit = self._learned_fit = ModelFit()
        self._mismatch_reason: str | None = None
        self._initial_phase: SearchPhase = "exploring"
        self._is_reported = self._is_update_due = False
        self._unfitted_count = 0
        self._exploration_s = 0.0

    @property
    def is_schedule_mismatched(self) -> bool:
        """Whether the schedule's model is absent, or is known not to fit."""
        return self._mismatch_reason is not None

    def on_request(self, tick: int, request: Request) -> None:
        if isinstance(request, UseSchedule):
            self._reset_search()
            self._schedule = request.schedule
            if not (request.schedule and request.schedule.has_speeds):
                self._mismatch_reason = "there is no schedule with speeds"
            elif self._history.samples and not self._has_schedule_request:
                self._mismatch_reason = "the schedule did not fit on an earlier flight"
            if self._history.samples and not self._has_schedule_request:
                self._initial_phase = "settled"
            self._has_schedule_request = True
        self._is_update_due |= isinstance(request, UseSchedule | SetTargets)

    def on_tick(self, record: TickRecord) -> None:
        self._since_sample_s += record.dt_s
        if record.dt_s and self._since_sample_s < _SAMPLE_PERIOD_S:
            return
        dt_s, self._since_sample_s = self._since_sample_s, 0.0
        if not record.dt_s:
            self._averager.reset()
        state, commands = record.state, record.commands
        # X-Plane reports the lever's position, which does not follow the command.
        throttle = commands.throttle if commands and "thrust" in record.axes else state.throttle
        if sample := self._averager.add_state(state, dt_s, throttle):
            self._history.add_sample(sample)
            self._unfitted_count += 1
            self._is_update_due = True
            self._check_models()
        if self._pending and self._pending.done():
            pending, self._pending = self._pending, None
            if error := pending.exception():  # the flight goes on at the last speed
                self._loop.log.error("task_failed", exc_info=error)
            else:
                self._apply_choice(*pending.result())
        targets = self._loop.autopilot.targets
        if targets.speed == Speed("econ") and "thrust" in record.axes and not targets.is_flying_plan:
            if self._mismatch_reason:
                self._continue_search(state, dt_s)
            elif targets.cost_index is not None:
                self._follow_cost_index(state, targets.cost_index, dt_s)

    def _follow_cost_index(self, state: State, cost_index: float, dt_s: float) -> None:
        """The schedule's speeds are for its own cost index, so the user's needs a search on its model."""
        autopilot, model = self._loop.autopilot, self._schedule and self._schedule.performance_model
        self._since_speed_s += dt_s
        if model and not self._pending_speed and (self._is_update_due or self._since_speed_s > _WINDOW_S):
            self._is_update_due, self._since_speed_s = False, 0.0
            aircraft = autopilot.aircraft
            condition = FlightCondition.from_state(state, aircraft.cruise)
            arguments = model, aircraft.limits, condition, state.temperature_c, cost_index
            self._pending_speed = submit_call(self._executor, partial(find_best_speed_kt, *arguments))
        if self._pending_speed and self._pending_speed.done():
            pending, self._pending_speed = self._pending_speed, None
            if error := pending.exception():
                self._loop.log.error("task_failed", exc_info=error)
            elif self._is_speed_changed(speed_kt := autopilot.envelope.limit_speed_kt(pending.result())):
                self._loop.queue_request(SetEconSpeed(round(speed_kt, 1)))

    def _is_speed_changed(self, speed_kt: float) -> bool:
        flown_kt = self._loop.autopilot.learned_econ_kt or 0.0
        return abs(speed_kt - flown_kt) > _MIN_SPEED_CHANGE_FRACTION * flown_kt

    def _check_models(self) -> None:
        schedule_model = self._schedule and self._schedule.performance_model
        if schedule_model:
            self._schedule_fit = self._history.check_model(schedule_model)
            if self._schedule_fit.is_mismatched and not self._mismatch_reason:
                self._mismatch_reason = "the fuel flow or the throttle is not what the schedule predicts"
        if self.learned_model and self._choice:
            self._learned_fit = self._history.check_model(self.learned_model)
            if self._learned_fit.is_mismatched and self._choice.phase == "settled":
                self._restart_search(
                    fits_schedule=bool(schedule_model) and not self._schedule_fit.is_mismatched
                )

    def _restart_search(self, fits_schedule: bool) -> None:
        """The aircraft is no longer the one that was learned."""
        reason = None if fits_schedule else "the fuel flow or the throttle is not what was learned"
        self._history.discard_older_samples()
        self._reset_search()
        self._mismatch_reason, self._is_update_due = reason, True
        if fits_schedule:
            self._loop.queue_request(SetEconSpeed(None))
            submit_call(self._executor, partial(self._on_fit, self._schedule, ()))

    def _continue_search(self, state: State, dt_s: float) -> None:
        if not self._is_reported:
            self._is_reported = True
            self._loop.log.warning(
                "fuel_model_mismatch",
                reason=self._mismatch_reason,
                flow_error_pct=100 * self._schedule_fit.flow_error,
                detail="econ uses a model learned in flight, and may vary the speed to find the best",
            )
        self._check_fuel_data(state, dt_s)
        is_exploring = self._choice is not None and self._choice.phase == "exploring"
        self._exploration_s = (
            self._exploration_s + dt_s if is_exploring else max(self._exploration_s - dt_s / 4, 0)
        )
        samples = self._history.samples
        if self._pending or not self._is_update_due or len(samples) < _MIN_SAMPLE_COUNT:
            return
        model = self.learned_model
        if is_exploring or model is None or self._unfitted_count >= _SAMPLES_PER_SETTLED_FIT:
            model, self._unfitted_count = None, 0
        self._is_update_due = False
        search = partial(
            self._search_speed, model, tuple(samples), state, self._get_phase(state), self._schedule
        )
        self._pending = submit_call(self._executor, search)

    def _check_fuel_data(self, state: State, dt_s: float) -> None:
        previous_s = self._no_flow_s
        self._no_flow_s = 0.0 if state.fuel_flow_pph > 0 and state.weight_lb > 0 else previous_s + dt_s
        if previous_s < _NO_FLOW_TIMEOUT_S <= self._no_flow_s:
            reason = (
                "the simulator gives no fuel flow or no weight, so econ holds its speed; run `sild doctor`"
            )
            self._loop.log.warning("fuel_model_mismatch", reason=reason)

    def _get_phase(self, state: State) -> SearchPhase | None:
        """None forbids probing: in a climb or descent, or after too long a search."""
        targets = self._loop.autopilot.targets
        if isnan(targets.pressure_altitude_ft):
            is_level = abs(self._history.samples[-1].point.energy_gradient) < 2 * _MAX_LEVEL_GRADIENT
        else:
            is_level = abs(state.altitude_ft - targets.pressure_altitude_ft) < 300.0
        phase = self._choice.phase if self._choice else self._initial_phase
        max_s = _MAX_EXPLORATION_S if phase == "exploring" else _MAX_EXPLORATION_S / 2
        return phase if is_level and self._exploration_s < max_s else None

    def _search_speed(
        self,
        model: PerformanceModel | None,
        samples: Sequence[Sample],
        state: State,
        phase: SearchPhase | None,
        schedule: Schedule | None,
    ) -> tuple[PerformanceModel, SpeedChoice]:
        """It runs on the executor, so it reads nothing that the tick changes."""
        aircraft = self._loop.autopilot.aircraft
        if model is None:
            model = fit_model(build_prior(aircraft, samples), samples)
            self._on_fit(schedule, samples)
        condition = FlightCondition.from_state(state, aircraft.cruise)
        cost_index = 0.0
        with suppress(InputError):  # a value edited by hand must not stop a flight
            cost_index = schedule.get_cost_index() if schedule else 0.0
        if (user_cost_index := self._loop.autopilot.targets.cost_index) is not None:
            cost_index = user_cost_index
        search = SpeedSearch(model, aircraft, condition, state.ias_kt, state.temperature_c, cost_index)
        return model, search.choose_speed(samples, phase)

    def _apply_choice(self, model: PerformanceModel, choice: SpeedChoice) -> None:
        last_phase = self._choice and self._choice.phase
        self.learned_model, self._choice = model, choice
        if choice.phase != last_phase or self._is_speed_changed(choice.speed_kt):
            self._loop.queue_request(SetEconSpeed(round(choice.speed_kt, 1), choice.phase))

    def get_status_fields(self) -> dict[str, Any]:
        choice, schedule_error = self._choice, self._schedule_fit.flow_error
        schedule_source = "schedule" if self._schedule and self._schedule.performance_model else None
        fields: dict[str, Any] = {
            "fuel_model": {
                "source": "learned" if choice else schedule_source,
                "schedule_fits": False if self._mismatch_reason else None if isnan(schedule_error) else True,
                "flow_error_pct": 100 * (self._learned_fit.flow_error if choice else schedule_error),
                "schedule_flow_error_pct": 100 * schedule_error,
                "phase": choice and choice.phase,
                "best_speed_kt": choice.best_speed_kt if choice else nan,
                "sample_count": len(self._history.samples),
            }
        }
        if self._mismatch_reason and schedule_source:
            # The schedule's advice is about another aircraft.
            fields["advice"] = dict.fromkeys(("predicted_flow_pph", "best_level_ft", "best_level_saving_pct"))
        return fields
