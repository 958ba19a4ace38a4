"""From the data of an identification flight to its aircraft directory and its result."""

from dataclasses import asdict, dataclass, field
from math import nan
from pathlib import Path
from statistics import fmean
from tempfile import mkdtemp
from typing import Any, NamedTuple

from sild.control.schedule import Schedule
from sild.errors import InputError, SildError
from sild.files import write_atomically
from sild.flight.aircraft import PROFILE_FILE, Loops
from sild.flight.axes import Axes, sort_axes
from sild.flight.condition import FlightCondition
from sild.performance.estimator import fit_model
from sild.performance.priors import build_prior
from sild.studies.identification.derivatives import Derivatives, describe_derivatives
from sild.studies.identification.excitation import PERIOD_S
from sild.studies.identification.flight import IdentificationFlight, TracePoint
from sild.studies.identification.fuel import (
    compute_sample_speed_kt,
    describe_cruise,
    describe_samples,
    limit_to_flown_speeds,
    optimize_schedule,
)
from sild.studies.identification.initial_profile import EstimatedProfile, refine_profile
from sild.studies.identification.procedure import MIN_SPEED_LIMIT, FlightData, estimate_dynamics
from sild.studies.identification.profile_files import check_output_directory, format_profile
from sild.studies.identification.tuning import Tuning, compute_margin_errors, get_gain_axis, tune_loops
from sild.studies.results import build_result, save_result

SCHEDULE_FILE, RESULT_FILE = "schedule.json", "identification.json"

_MIN_DESIGN_TEST_S = 1.8 * PERIOD_S
_ENVELOPE_SAMPLE_S = 0.3  # a low weight, so that the speed sweep decides the best speed at its level
_MAX_PHASE_ERROR_DEG = 20.0


class Subject(NamedTuple):
    """The aircraft before the flight. The limits of a profile that `is_users` are kept."""

    profile: EstimatedProfile
    is_users: bool
    model_files: dict[Path, bytes]


@dataclass
class Analysis:
    """`summary` is the command's result. `details` is stored with it, for the report."""

    profile: EstimatedProfile
    summary: dict[str, Any]
    schedule: Schedule | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def set_gains(self, gains: dict[str, float]) -> None:
        aircraft = self.profile.aircraft
        loops = Loops(**aircraft.loops.model_dump(exclude_unset=True) | gains)
        self.profile = self.profile._replace(aircraft=aircraft.model_copy(update={"loops": loops}))


def analyze_flight(subject: Subject, flight: IdentificationFlight, axes: Axes, data: FlightData) -> Analysis:
    """Use whatever `data` has. Raise SildError if the flight stopped before it had anything."""
    tests = [
        records for records in data.tests if sum(record.dt_s for record in records) >= _MIN_DESIGN_TEST_S
    ]
    estimates = [estimate for records in tests if (estimate := estimate_dynamics(records, axes))]
    if not (estimates or data.samples or data.test_samples):
        raise SildError(
            f"the flight stopped after {flight.time_s:.0f} s, with nothing learned: {data.stop_reason}"
        )
    analysis = Analysis(
        subject.profile,
        {
            "complete": data.stop_reason is None,
            "stop_reason": data.stop_reason,
            "flight_time_s": round(flight.time_s, 2),
            "axes": sort_axes(axes),
            "delay_s": estimates[0].delay_s if estimates else nan,
            "sample_interval_s": estimates[0].sample_interval_s if estimates else nan,
            "margins": {},
            "sweep": None,
            "cruise": [],
            "notes": [],
            "warnings": flight.warnings,
        },
    )
    analysis.details["trace"] = dict(zip(TracePoint._fields, zip(*flight.trace, strict=True), strict=True))
    analysis.details["dynamics"] = list(map(describe_derivatives, estimates))
    _fit_fuel(analysis, subject, data, _design_gains(analysis, estimates, flight, axes))
    return analysis


def _design_gains(
    analysis: Analysis, estimates: list[Derivatives], flight: IdentificationFlight, axes: Axes
) -> Tuning | None:
    summary, cruise_speed_kt = analysis.summary, flight.aircraft.cruise.speed_kt
    if not estimates:
        summary["notes"].append("the test inputs ended too early, so the loops are not tuned")
        return None
    try:
        tuning = tune_loops(estimates, cruise_speed_kt)
    except InputError as error:
        summary["complete"], summary["stop_reason"] = False, summary["stop_reason"] or str(error)
        summary["notes"].append(f"the loops have the gains that were flown, with no proven margins: {error}")
        analysis.set_gains({name: gain for name, gain in flight.gains if get_gain_axis(name) in axes})
        return None
    analysis.set_gains(tuning.gains.model_dump(exclude_unset=True) | {"speed_kd": 0.0})
    errors = compute_margin_errors(tuning, cruise_speed_kt)
    summary["margins"] = {
        name: asdict(margins) | {"gain_sd_db": errors[name].gain_db, "phase_sd_deg": errors[name].phase_deg}
        for name, margins in tuning.margins.items()
    }
    summary["notes"] += tuning.notes
    if uncertain := [name for name, error in errors.items() if error.phase_deg > _MAX_PHASE_ERROR_DEG]:
        summary["notes"].append(f"the margins of {', '.join(uncertain)} are uncertain; repeat in calmer air")
    return tuning


def _fit_fuel(analysis: Analysis, subject: Subject, data: FlightData, tuning: Tuning | None) -> None:
    samples = [sample for sample in data.samples or data.test_samples if sample.is_valid()]
    notes = analysis.summary["notes"]
    if not samples:
        notes.append("no fuel flow was measured, so there is no schedule")
        return
    sweeps = [sample._replace(duration_s=_ENVELOPE_SAMPLE_S) for sample in data.envelope_samples]
    model = fit_model(build_prior(subject.profile.aircraft, samples), sweeps + samples)
    if not subject.is_users:
        analysis.profile = refine_profile(analysis.profile, model)
    aircraft, speeds_kt = analysis.profile.aircraft, list(map(compute_sample_speed_kt, samples))
    altitude_ft, weight_lb = (fmean(sample.point[index] for sample in samples) for index in (0, 2))
    flown = FlightCondition(round(altitude_ft, -1), round(weight_lb), 0.0, 0.0)
    allowed, is_swept = aircraft, "low" in data.sweep_limits
    if data.sweep_limits.get("low") != MIN_SPEED_LIMIT:
        allowed = limit_to_flown_speeds(aircraft, samples, limits_maximum=not is_swept)
    if not is_swept:
        notes.append("the sweep is incomplete, so the schedule keeps to the speeds that were flown")
    analysis.schedule, scheduled_margins = optimize_schedule(allowed, model, tuning, flown)
    for name, margins in scheduled_margins.items():
        worst = analysis.summary["margins"][name]
        worst |= {key: min(value, worst[key]) for key, value in asdict(margins).items()}
    levels = describe_cruise(aircraft, model, analysis.schedule, flown)
    analysis.details["curves"] = [level.pop("curve") for level in levels]
    analysis.details["samples"] = describe_samples(model, samples, flown)
    analysis.summary["cruise"] = levels
    analysis.summary["sweep"] = {
        "min_speed_kt": min(speeds_kt),
        "max_speed_kt": max(speeds_kt),
        "low_limit": data.sweep_limits.get("low"),
        "high_limit": data.sweep_limits.get("high"),
        "sample_count": len(samples),
        "residual_sd": model.residual_sd,
    }


def write_outputs(directory: Path, subject: Subject, analysis: Analysis) -> dict[str, Any]:
    """Write the aircraft directory, and return the result."""
    aircraft, estimates = analysis.profile
    try:
        check_output_directory(directory)
    except InputError:  # it was filled during the flight, whose result must not be lost
        directory = Path(mkdtemp(prefix=f"{directory.name}-", dir=directory.parent))
        analysis.summary["notes"].append(f"--out is no longer empty, so the result is in {directory}")
    for path, content in subject.model_files.items():
        write_atomically(directory / path, content)
    if analysis.schedule:
        write_atomically(directory / SCHEDULE_FILE, analysis.schedule.text.encode())
    summary = {
        "aircraft": aircraft.name,
        "directory": directory,
        "profile": directory / PROFILE_FILE,
        "schedule": directory / SCHEDULE_FILE if analysis.schedule else None,
        **analysis.summary,
        "gains": aircraft.loops.model_dump(),
        "limits": aircraft.limits.model_dump(),
        "estimates": estimates,
    }
    save_result(directory / RESULT_FILE, build_result("identify", **summary, details=analysis.details))
    comments = [f"Written by `sild identify`, on the axes {', '.join(summary['axes'])}."]
    comments += [f"Note: {note}." for note in summary["notes"]]
    # The profile is last, so that a partial directory is never taken for an aircraft.
    write_atomically(directory / PROFILE_FILE, format_profile(aircraft, comments, estimates).encode())
    return build_result("identify", **summary)
