"""What a verification compares: its conditions, and the two settings at each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import isnan

import numpy as np
from pydantic import BaseModel, ValidationError

from sild.control.host_factory import create_host
from sild.control.parameters import parse_controller_spec
from sild.control.registry import get_unique_name
from sild.control.schedule import Schedule
from sild.control.schedule_table import ScheduleOutput
from sild.control.scheduled_controller import ScheduledController
from sild.errors import InputError, build_validation_error
from sild.flight.aircraft import Aircraft
from sild.flight.condition import FlightCondition
from sild.studies.baselines import Baseline, clamp_speed
from sild.studies.campaign.controller_set import ControllerSet
from sild.studies.campaign.embedded import get_speed_limits_kt
from sild.studies.drha.conditions import ConditionList, load_conditions
from sild.studies.drha.objective_terms import DEFAULT_WEIGHTS, Weights
from sild.studies.verify.legs import TrialSetting

_MAX_SPEED_RATIO = 0.88  # of a controller's slower flight to its faster one
_MIN_SPEED_MARGIN = 0.05  # leaves room for the maneuver
_MAX_HOURLY_BURN_FRACTION = 0.1  # of the empty weight: a jet at maximum speed and low altitude


class TuningRecord(BaseModel):
    """What `verify` reads of a schedule's `source.tuned`."""

    controllers: list[str]  # specs, with their untuned values
    weights: Weights = DEFAULT_WEIGHTS

    def complete_specs(self, specs: Sequence[str]) -> list[str]:
        """Give each bare name its recorded values. With no `specs`, return the recorded ones."""
        recorded = {parse_controller_spec(spec)[0]: spec for spec in self.controllers}
        return [recorded.get(spec, spec) for spec in specs or recorded]


def read_tuning_record(schedule: Schedule) -> TuningRecord:
    """A schedule that was written by hand has all its controllers, and the default weights."""
    source = schedule.header.source
    if not (schedule.controllers and isinstance(source, dict) and "tuned" in source):
        return TuningRecord(controllers=list(schedule.controllers))
    try:
        return TuningRecord.model_validate(source["tuned"])
    except ValidationError as error:
        raise build_validation_error(f"schedule {schedule.origin}, source.tuned", error) from None


@dataclass(frozen=True)
class Comparison:
    """The stock PID is compared with `baseline` in its gains and speed. `controllers` are compared with
    their untuned parameters, or with those of a baseline that is a schedule, at equal speeds.
    """

    aircraft: Aircraft
    baseline: Baseline
    controllers: ControllerSet

    def describe_baseline(self) -> str:
        """Return a phrase for the verdict."""
        names, schedule = self.controllers.names, self.baseline.schedule
        is_untuned = names and not (schedule and schedule.controllers.keys() & names)
        return f"the untuned {' and '.join(names)}" if is_untuned else self.baseline.description

    def list_conditions(self, schedule: Schedule) -> list[FlightCondition]:
        """Return the entries. A controller's grid adds its cells' centers, where values are interpolated."""
        if not self.controllers.specs:
            return schedule.conditions
        tables = [
            schedule.controllers[name] for name in self.controllers.names if name in schedule.controllers
        ]
        entries = sorted({condition for table in tables for condition in table.conditions})
        axes = [sorted({entry[axis] for entry in entries}) for axis in range(2)]
        if len(axes[0]) * len(axes[1]) > len(entries):
            return entries
        centers = ([(low + high) / 2 for low, high in pairwise(axis)] or axis for axis in axes)
        return sorted(
            {*entries, *(FlightCondition._make((*center, 0.0, 0.0)) for center in product(*centers))}
        )

    def list_settings(
        self, schedule: Schedule, condition: FlightCondition
    ) -> list[tuple[TrialSetting, TrialSetting]]:
        """Return pairs of the schedule's setting and the baseline's. A controller has one for each speed."""
        optimum, baseline = schedule.look_up(condition), self.baseline.look_up(condition)
        if not self.controllers.specs:
            baseline = clamp_speed(self.aircraft, condition, baseline, optimum.speed_kt)
            optimum = clamp_speed(self.aircraft, condition, optimum, baseline.speed_kt)
            return [(TrialSetting.from_row(optimum._asdict()), TrialSetting.from_row(baseline._asdict()))]
        values = {name: value for name, value in optimum._asdict().items() if not isnan(value)}
        values |= schedule.look_up_parameters(condition)
        tuned = self._look_up_values(schedule, condition)
        reference = self._look_up_baseline_values(condition, tuned)
        return [
            (TrialSetting.from_row(values | tuned | speed), TrialSetting.from_row(values | reference | speed))
            for speed in (
                {"speed_kt": speed_kt} for speed_kt in self._list_speeds_kt(condition, optimum, baseline)
            )
        ]

    def look_up_fallback(self, schedule: Schedule, entry: FlightCondition) -> dict[str, float]:
        """Return the baseline's value for each of the compared columns."""
        if self.controllers.specs:
            return self._look_up_baseline_values(entry, self._look_up_values(schedule, entry))
        speed_kt = schedule.gains.look_up(entry)["speed_kt"] if schedule.gains else np.nan
        return clamp_speed(self.aircraft, entry, self.baseline.look_up(entry), speed_kt)._asdict()

    def _list_speeds_kt(self, condition: FlightCondition, *outputs: ScheduleOutput) -> list[float]:
        """Return the lowest and highest speeds of `outputs`. If they are close, the first is lowered."""
        aircraft = self.aircraft
        speeds_kt = [
            clamp_speed(aircraft, condition, output, aircraft.cruise.speed_kt).speed_kt for output in outputs
        ]
        min_kt = get_speed_limits_kt(aircraft, *condition[:2])[0] * (1 + _MIN_SPEED_MARGIN)
        return sorted({min(*speeds_kt, max(_MAX_SPEED_RATIO * max(speeds_kt), min_kt)), max(speeds_kt)})

    def _look_up_values(self, schedule: Schedule | None, condition: FlightCondition) -> dict[str, float]:
        """Return the values that `schedule` would give the controllers in flight."""
        values: dict[str, float] = {}
        for info in self.controllers.load_controllers():
            if schedule and get_unique_name(info) in schedule.controllers:
                controller = ScheduledController(schedule, create_host(info, self.aircraft.loops))
                values |= {
                    f"{get_unique_name(info)}.{name}": value
                    for name, value in controller.look_up(condition).items()
                }
        return values

    def _look_up_baseline_values(
        self, condition: FlightCondition, tuned: dict[str, float]
    ) -> dict[str, float]:
        untuned = self.controllers.get_untuned_values(self.aircraft)
        return {name: untuned[name] for name in tuned} | self._look_up_values(
            self.baseline.schedule, condition
        )


def select_conditions(spec: str, entries: list[FlightCondition]) -> ConditionList:
    """Select `all` of `entries`, a deterministic sample of at most a number of them, or named conditions."""
    if spec == "all":
        return ConditionList(entries)
    if not (spec.isdecimal() and len(spec) < 10):
        return load_conditions(spec)
    if not int(spec):
        raise InputError("conditions 0 selects nothing; specify a number from 1, or all")
    indices = np.random.default_rng(0).permutation(len(entries))[: int(spec)]
    return ConditionList(entries[index] for index in sorted(indices))


def add_minimum_fuel(aircraft: Aircraft, condition: FlightCondition, duration_s: float) -> FlightCondition:
    """Raise a weight near the empty weight to the minimum that carries the flight's fuel."""
    empty_lb = aircraft.limits.empty_weight_lb
    min_weight_lb = round(empty_lb * (1 + _MAX_HOURLY_BURN_FRACTION * duration_s / 3600), -2)
    return (
        condition._replace(weight_lb=min_weight_lb)
        if empty_lb <= condition.weight_lb < min_weight_lb
        else condition
    )
