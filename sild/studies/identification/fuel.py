"""The performance model of a speed sweep, and the schedule that is optimized on it."""

from math import sqrt
from typing import Any

import numpy as np

from sild.control.envelope import SPEED_MARGIN_KT
from sild.control.schedule import Schedule
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach, mach_from_ias
from sild.flight.condition import FlightCondition
from sild.performance.cruise import build_level_point, compute_cost_lb_per_nm
from sild.performance.estimator import subtract_updrafts
from sild.performance.model import PerformanceModel
from sild.performance.samples import Sample
from sild.studies.drha.model_schedule import optimize_model
from sild.studies.drha.speed_loop import SpeedLoop
from sild.studies.identification.loop_design import compute_margins, find_margin_violation
from sild.studies.identification.tuning import Tuning
from sild.studies.linearization.margins import Margins

_ALTITUDE_OFFSETS_FT = (0.0, -4000.0, 4000.0)
_CURVE_POINT_COUNT = 40
_MIN_GAIN_RATIO = 0.75


def compute_sample_speed_kt(sample: Sample) -> float:
    """Return the indicated airspeed of `sample`."""
    return ias_from_mach(sample.point.mach, compute_pressure_ratio(sample.point.altitude_ft))


def limit_to_flown_speeds(aircraft: Aircraft, samples: list[Sample], limits_maximum: bool) -> Aircraft:
    """Return `aircraft` with limits that keep a schedule above the slowest of `samples`, at any weight.

    With `limits_maximum`, they also keep it below the fastest.
    """
    limits = aircraft.limits
    slowest = min(samples, key=compute_sample_speed_kt)
    min_kt = compute_sample_speed_kt(slowest) - SPEED_MARGIN_KT
    weight_factor = sqrt(limits.max_weight_lb / slowest.point.weight_lb)
    updates = {"min_speed_kt": max(limits.min_speed_kt, min_kt * weight_factor)}
    if limits_maximum:
        max_kt = max(map(compute_sample_speed_kt, samples)) + SPEED_MARGIN_KT
        max_mach = mach_from_ias(max_kt, compute_pressure_ratio(slowest.point.altitude_ft))
        updates |= {"vmo_kt": min(limits.vmo_kt, max_kt), "mmo": min(limits.mmo, max_mach)}
    return aircraft.model_copy(update={"limits": limits.model_copy(update=updates)})


def optimize_schedule(
    aircraft: Aircraft, model: PerformanceModel, tuning: Tuning | None, flown: FlightCondition
) -> tuple[Schedule, dict[str, Margins]]:
    """Run DRHA. Return the schedule, and the margins with its speed gains unless those are the profile's.

    The schedule keeps the profile's gains if, at `flown`, DRHA's miss the required margins or are much
    lower. That happens with a propeller, for which DRHA's plant, an integrator with a lag, is pessimistic.
    """
    source = {"data": "identification flight"}
    if tuning:
        estimate = tuning.estimates[0]
        kt_per_s = estimate.ias_per_tas * estimate.coefficients["forward_speed_kt"]["throttle"]
        lag_s = sum(estimate.lags_s["throttle"])
        loop = SpeedLoop.from_measurement(kt_per_s, lag_s, flown.altitude_ft, flown.weight_lb)
        schedule, _ = optimize_model(model, aircraft, loop, source=source)
        kp, ki, kd, _ = schedule.look_up(flown)
        gains = aircraft.loops.model_copy(update={"speed_kp": kp, "speed_ki": ki, "speed_kd": kd})
        margins = compute_margins(tuning.points, gains)
        if kp >= _MIN_GAIN_RATIO * aircraft.loops.speed_kp and not find_margin_violation(margins):
            return schedule, margins
    return optimize_model(model, aircraft, source=source)[0], {}


def describe_cruise(
    aircraft: Aircraft, model: PerformanceModel, schedule: Schedule, flown: FlightCondition
) -> list[dict[str, Any]]:
    """Describe the schedule's speed at the altitude flown, and 4,000 ft below and above it, in still air.

    `curve` has the fuel per mile against speed, and the relative uncertainty of its ratio to the best.
    """
    levels, limits = [], aircraft.limits
    for offset_ft in _ALTITUDE_OFFSETS_FT:
        condition = flown._replace(altitude_ft=flown.altitude_ft + offset_ft)
        if offset_ft and not 0.0 < condition.altitude_ft <= limits.ceiling_ft:
            continue
        speed_kt = schedule.look_up(condition).speed_kt
        best = build_level_point(condition, speed_kt)
        max_kt = limits.max_ias_kt(compute_pressure_ratio(condition.altitude_ft))
        speeds_kt = np.linspace(
            min(limits.min_ias_kt(condition.weight_lb), max_kt), max_kt, _CURVE_POINT_COUNT
        ).tolist()
        levels.append(
            {
                "altitude_ft": condition.altitude_ft,
                "weight_lb": condition.weight_lb,
                "speed_kt": speed_kt,
                "mach": best.mach,
                "fuel_lb_per_nm": compute_cost_lb_per_nm(model, condition, speed_kt),
                "fuel_sd": model.compute_flow_sd(best),
                "curve": {
                    "speed_kt": speeds_kt,
                    "fuel_lb_per_nm": [compute_cost_lb_per_nm(model, condition, kt) for kt in speeds_kt],
                    "ratio_sd": [
                        model.compute_ratio_sd(build_level_point(condition, kt), best) for kt in speeds_kt
                    ],
                },
            }
        )
    return levels


def describe_samples(
    model: PerformanceModel, samples: list[Sample], flown: FlightCondition
) -> dict[str, list[float]]:
    """`fuel_lb_per_nm` is the measurement, corrected by the model to steady level flight at `flown`."""
    samples = subtract_updrafts(samples)
    speeds_kt = [compute_sample_speed_kt(sample) for sample in samples]
    predicted_pph = [model.predict_flow_pph(sample.point) for sample in samples]
    return {
        "speed_kt": speeds_kt,
        "measured_pph": [sample.flow_pph for sample in samples],
        "predicted_pph": predicted_pph,
        "fuel_lb_per_nm": [
            compute_cost_lb_per_nm(model, flown, speed_kt) * sample.flow_pph / flow_pph
            for sample, speed_kt, flow_pph in zip(samples, speeds_kt, predicted_pph, strict=True)
        ],
    }
