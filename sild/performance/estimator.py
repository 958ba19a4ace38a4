"""Fitting the performance model to samples: first drag and consumption, then thrust against throttle."""

from collections.abc import Iterable, Sequence
from math import isfinite, sqrt, sumprod
from operator import attrgetter
from statistics import fmean, median, pstdev

from sild.flight.atmosphere import compute_pressure_ratio
from sild.performance.equations import (
    CRUISE_LIFT_RATIO,
    NO_PART_LOAD_LOG_POWER,
    FlowParameters,
    Inputs,
    ThrustParameters,
    compute_drag_lb,
    compute_flow,
    compute_log_power_ratio,
    compute_thrust_lb,
)
from sild.performance.estimate import Estimate
from sild.performance.model import PerformanceModel
from sild.performance.regression import Problem, Row, fit_estimate
from sild.performance.samples import Sample, compute_domain

_MIN_THROTTLE_SAMPLES = 5
_MIN_UPDRAFT_SAMPLES = 10
_MIN_PART_LOAD_SAMPLES = 2
_MIN_PART_LOAD_FRACTION = 0.02
_MIN_PART_LOAD_FLOW_RATIO = 1.5
_MAX_UPDRAFT_STANDARD_ERRORS = 3.0
_INITIAL_WAVE_EXCESS = 0.1  # in Mach, as is the next
_INITIAL_DIVERGENCE_EXCESS = 0.02

type _PreparedSample = tuple[Sample, Inputs, list[float]]


def fit_model(prior: PerformanceModel, samples: Iterable[Sample]) -> PerformanceModel:
    """Return the posterior, which can be the prior of later samples. Give `samples` in time order.

    Invalid samples are skipped, and outliers have little weight.
    """
    valid = subtract_updrafts([sample for sample in samples if sample.is_valid()])
    prepared = [(sample, *prior.compute_inputs(sample.point)) for sample in valid]
    if not prepared:
        return prior
    flow = _enable_part_load_penalty(prior, valid)
    vector = (
        flow.get_vector() if prior.domain else _build_initial_vector(flow, [entry[1] for entry in prepared])
    )
    flow, residual_sd = _fit_flow(flow, vector, prepared)
    update = {
        "flow": flow,
        "domain": compute_domain(valid).merge_ranges(prior.domain),
        "sample_count": prior.sample_count + len(valid),
        "residual_sd": residual_sd,
    }
    return _add_thrust_fit(prior.model_copy(update=update), prepared)


def fit_thrust(model: PerformanceModel, samples: Iterable[Sample]) -> PerformanceModel:
    """Update only the thrust and the throttle's curve. The flows of `samples` are not fitted."""
    valid = [sample for sample in samples if sample.is_valid()]
    return _add_thrust_fit(model, [(sample, *model.compute_inputs(sample.point)) for sample in valid])


def _add_thrust_fit(model: PerformanceModel, prepared: Sequence[_PreparedSample]) -> PerformanceModel:
    with_throttle = [entry for entry in prepared if 0.0 <= entry[0].throttle <= 1.0]
    if len(with_throttle) < (1 if model.has_throttle_data else _MIN_THROTTLE_SAMPLES):
        return model
    thrust = _fit_thrust(model.thrust, model.flow, with_throttle)
    return model.model_copy(update={"thrust": thrust, "has_throttle_data": True})


def subtract_updrafts(samples: list[Sample]) -> list[Sample]:
    """Remove vertical gusts, the main noise in turbulence, from the energy gradients.

    A mean updraft that is significant is taken as a bias of the angle of attack.
    """
    updrafts = [sample.updraft_gradient for sample in samples if isfinite(sample.updraft_gradient)]
    if len(updrafts) < _MIN_UPDRAFT_SAMPLES:
        return samples
    bias = fmean(updrafts)
    if abs(bias) < _MAX_UPDRAFT_STANDARD_ERRORS * pstdev(updrafts) / sqrt(len(updrafts)):
        bias = 0.0

    def subtract_updraft(sample: Sample) -> Sample:
        gradient = sample.point.energy_gradient - (sample.updraft_gradient - bias)
        return sample._replace(point=sample.point._replace(energy_gradient=gradient))

    return [subtract_updraft(sample) if isfinite(sample.updraft_gradient) else sample for sample in samples]


def _enable_part_load_penalty(prior: PerformanceModel, samples: Sequence[Sample]) -> Estimate:
    """Return the flow's prior, with the penalty enabled if less throttle burned much more fuel.

    JSBSim's turboprops do that: their combustion efficiency falls steeply with N1.
    """
    ordered = sorted((sample for sample in samples if isfinite(sample.throttle)), key=attrgetter("throttle"))
    if prior.flow.parameters["log_part_load_power"] > NO_PART_LOAD_LOG_POWER or not ordered:
        return prior.flow
    lower, upper = ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :]
    typical_pph = median(sample.flow_pph for sample in upper)
    typical_pressure = median(compute_pressure_ratio(sample.point.altitude_ft) for sample in upper)

    def is_penalized(sample: Sample) -> bool:
        pressure_ratio = compute_pressure_ratio(sample.point.altitude_ft) / typical_pressure
        return sample.flow_pph > _MIN_PART_LOAD_FLOW_RATIO * typical_pph * max(pressure_ratio, 1.0)

    points = [sample.point for sample in lower if is_penalized(sample)]
    if len(points) < max(_MIN_PART_LOAD_SAMPLES, _MIN_PART_LOAD_FRACTION * len(ordered)):
        return prior.flow
    log_power = median(
        compute_log_power_ratio(
            prior.reference.normalize_point(point),
            prior.predict_drag_lb(point) + point.weight_lb * point.energy_gradient,
        )
        for point in points
    )
    return prior.flow.model_copy(
        update={"parameters": prior.flow.parameters | {"log_part_load_power": log_power}}
    )


def _build_initial_vector(prior: Estimate, all_inputs: Sequence[Inputs]) -> list[float]:
    """Start with both drag rises at the fast end of the data, unless they are far past it.

    Past the data they have no gradient. Deep inside it, they would make the fastest samples outliers.
    """
    parameters = prior.parameters.copy()
    slope = parameters["wave_mach_per_lift"]
    max_mach = max(inputs.mach + slope * (inputs.lift_ratio - CRUISE_LIFT_RATIO) for inputs in all_inputs)
    if max_mach > parameters["wave_mach"] - _INITIAL_WAVE_EXCESS:
        parameters["wave_mach"] = max_mach - _INITIAL_WAVE_EXCESS
    parameters["divergence_mach"] = max(
        parameters["divergence_mach"], max(inputs.mach for inputs in all_inputs) - _INITIAL_DIVERGENCE_EXCESS
    )
    return [*parameters.values(), *prior.correction]


def _fit_flow(
    prior: Estimate, initial_vector: list[float], prepared: Sequence[_PreparedSample]
) -> tuple[Estimate, float]:
    samples, all_inputs, terms = zip(*prepared, strict=True)
    # Noise in the energy gradient adds the same flow at any thrust, so the noise is only partly relative.
    typical_pph = sorted(sample.flow_pph for sample in samples)[len(samples) // 2]

    def predict_rows(values: Sequence[float], corrections: list[float]) -> list[Row]:
        parameters, rows = FlowParameters._make(values), []
        for inputs, correction in zip(all_inputs, corrections, strict=True):
            flow_pph, gradient, slope = compute_flow(parameters, inputs, correction)
            rows.append((flow_pph, (flow_pph + typical_pph) / 2, gradient, slope))
        return rows

    flows_pph, durations_s = (
        [sample.flow_pph for sample in samples],
        [sample.duration_s for sample in samples],
    )
    problem = Problem(flows_pph, durations_s, terms, predict_rows)
    return fit_estimate(prior, problem, initial_vector)


def _fit_thrust(prior: Estimate, flow: Estimate, prepared: Sequence[_PreparedSample]) -> Estimate:
    """The observed thrust is the one that `flow` requires, so the two estimates share a force scale."""
    samples, all_inputs, terms = zip(*prepared, strict=True)
    flow_parameters = FlowParameters(**flow.parameters)
    drags_lb = [
        compute_drag_lb(flow_parameters, inputs, sumprod(flow.correction, row))[0]
        for _, inputs, row in prepared
    ]
    thrusts_lb = [
        drag_lb + inputs.climb_force_lb for drag_lb, inputs in zip(drags_lb, all_inputs, strict=True)
    ]

    def predict_rows(values: Sequence[float], corrections: list[float]) -> list[Row]:
        parameters, rows = ThrustParameters._make(values), []
        for sample, inputs, correction, drag_lb in zip(
            samples, all_inputs, corrections, drags_lb, strict=True
        ):
            thrust_lb, gradient = compute_thrust_lb(parameters, inputs, correction, sample.throttle)
            rows.append((thrust_lb, drag_lb, gradient, thrust_lb))
        return rows

    durations_s = [sample.duration_s for sample in samples]
    return fit_estimate(prior, Problem(thrusts_lb, durations_s, terms, predict_rows), prior.get_vector())[0]
