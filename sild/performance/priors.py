"""Wide priors for the performance model, from an aircraft profile, from samples, or from both."""

from collections.abc import Iterable, Sequence
from math import log, sqrt
from statistics import median

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import SEA_LEVEL_SOUND_KT, compute_pressure_ratio, mach_from_ias
from sild.performance.domain import CorrectionBasis, Domain, compute_loading_lb, get_range
from sild.performance.equations import (
    CRUISE_LIFT_RATIO,
    NO_PART_LOAD_LOG_POWER,
    FlowParameters,
    ThrustParameters,
)
from sild.performance.estimate import Estimate
from sild.performance.model import OperatingPoint, PerformanceModel, Reference
from sild.performance.samples import Sample, compute_domain

CORRECTION_SD = 0.01  # of each term, where it is largest
_MIN_DRAG_SPEED_RATIO = 1.05  # to the profile's minimum speed
_PLAUSIBLE_LIFT_RATIOS = (0.12, 2.0)  # outside these, the profile describes another class of aircraft
_MAX_PROPELLER_MACH = 0.5
_MAX_PROPELLER_WEIGHT_LB = 70_000.0
_PROPELLER_CRUISE_LIFT_RATIO = 0.45
_DIVERGENCE_MACHS = (0.72, 0.82)  # the range of the prior's mean
_KNOTS = ((0.0, 0.6), (0.0, 0.85), (0.25, 0.7))  # a lift slope, and the fraction of the Mach range below it

FLOW_SDS = FlowParameters(
    log_zero_lift_drag=0.7,
    reynolds_exponent=0.08,
    linear_drag=0.02,
    log_induced_drag=0.7,
    log_divergence_slope=2.5,
    divergence_mach=0.04,
    log_divergence_width=1.0,
    log_wave_drag=2.5,
    wave_mach=0.06,
    wave_mach_per_lift=0.15,
    log_flap_drag=0.7,
    log_flap_exponent=0.5,
    log_speedbrake_drag=0.7,
    log_tsfc=0.35,
    tsfc_mach_share=0.3,
    tsfc_lapse=0.06,
    tsfc_per_thrust=0.05,
    log_zero_thrust_flow_pph=0.7,
    zero_thrust_flow_lapse=0.25,
    log_idle_flow_pph=0.5,
    idle_flow_lapse=0.25,
    log_part_load_penalty=1.0,
    log_part_load_power=0.5,
    log_part_load_width=1.0,
)
THRUST_SDS = ThrustParameters(
    log_max_thrust_lb=0.5,
    pressure_exponent=0.15,
    temperature_exponent=0.5,
    mach_exponent=0.4,
    mach_curvature=0.3,
    idle_thrust_fraction=0.08,
    log_throttle_exponent=0.5,
)


def build_prior(aircraft: Aircraft | None, samples: Iterable[Sample] = ()) -> PerformanceModel:
    """Return a wide prior from the profile's limits, scaled to the flow of any `samples`.

    With no `aircraft`, or one that the samples contradict, the samples alone give the size and the class.
    """
    valid = [sample for sample in samples if sample.is_valid()]
    if not (aircraft or valid):
        raise InputError("a prior needs an aircraft profile, or a sample of flight with a fuel flow")
    cruise = _find_cruise_point(valid) if valid else None
    domain = compute_domain(valid) if valid else None
    if aircraft and not (cruise and _contradicts_profile(aircraft, cruise)):
        cruise = cruise or _get_profile_cruise_point(aircraft)
        domain = _get_envelope(aircraft).merge_ranges(domain)
        is_propeller = _get_profile_cruise_point(aircraft).mach < _MAX_PROPELLER_MACH
        loading_lb, divergence_mach = _get_min_drag_loading_lb(aircraft), aircraft.limits.mmo
    else:
        assert cruise and domain
        is_propeller = domain.mach[1] < _MAX_PROPELLER_MACH and cruise.weight_lb < _MAX_PROPELLER_WEIGHT_LB
        lift_ratio = _PROPELLER_CRUISE_LIFT_RATIO if is_propeller else CRUISE_LIFT_RATIO
        loading_lb, divergence_mach = compute_loading_lb(*cruise[:3]) / lift_ratio, domain.mach[1] + 0.03
    reference = Reference(
        altitude_ft=cruise.altitude_ft, mach=cruise.mach, weight_lb=cruise.weight_lb, loading_lb=loading_lb
    )
    min_mach, max_mach = domain.mach
    knots = [(slope, min_mach + fraction * (max_mach - min_mach) + slope) for slope, fraction in _KNOTS]
    basis = CorrectionBasis.from_domain(domain, [] if is_propeller else knots)
    flow = build_flow_means(reference, is_propeller, median((divergence_mach, *_DIVERGENCE_MACHS)))
    thrust = build_thrust_means(reference, is_propeller)
    prior = assemble_model(reference, basis, flow, thrust)
    return _scale_to_samples(prior, valid) if valid else prior


def assemble_model(
    reference: Reference, basis: CorrectionBasis, flow: FlowParameters, thrust: ThrustParameters
) -> PerformanceModel:
    """Return a model with these means, no correction, and the prior's standard deviations."""
    correction = [0.0] * basis.term_count
    correction_sds = [CORRECTION_SD / magnitude for magnitude in basis.compute_term_magnitudes()]
    return PerformanceModel(
        reference=reference,
        basis=basis,
        flow=Estimate.from_sds(flow._asdict(), correction, [*FLOW_SDS, *correction_sds]),
        thrust=Estimate.from_sds(thrust._asdict(), correction, [*THRUST_SDS, *correction_sds]),
    )


def _find_cruise_point(samples: Sequence[Sample]) -> OperatingPoint:
    """Return the medians of the faster half of `samples`."""
    points = sorted((sample.point for sample in samples), key=lambda point: point.mach)[len(samples) // 2 :]
    return OperatingPoint(*(median(point[index] for point in points) for index in range(3)))


def _get_profile_cruise_point(aircraft: Aircraft) -> OperatingPoint:
    cruise = aircraft.cruise
    mach = mach_from_ias(cruise.speed_kt, compute_pressure_ratio(cruise.altitude_ft))
    return OperatingPoint(cruise.altitude_ft, mach, cruise.weight_lb)


def _get_min_drag_loading_lb(aircraft: Aircraft) -> float:
    mach = _MIN_DRAG_SPEED_RATIO * aircraft.limits.min_speed_kt / SEA_LEVEL_SOUND_KT
    return compute_loading_lb(0.0, mach, aircraft.limits.max_weight_lb)


def _contradicts_profile(aircraft: Aircraft, cruise: OperatingPoint) -> bool:
    lift_ratio = compute_loading_lb(*cruise[:3]) / _get_min_drag_loading_lb(aircraft)
    limits = aircraft.limits
    return not (
        _PLAUSIBLE_LIFT_RATIOS[0] < lift_ratio < _PLAUSIBLE_LIFT_RATIOS[1]
        and limits.empty_weight_lb / 1.5 < cruise.weight_lb < 1.5 * limits.max_weight_lb
    )


def _get_envelope(aircraft: Aircraft) -> Domain:
    limits = aircraft.limits
    min_mach = limits.min_ias_kt(limits.empty_weight_lb) / SEA_LEVEL_SOUND_KT
    max_mach = min(limits.mmo, mach_from_ias(limits.vmo_kt, compute_pressure_ratio(limits.ceiling_ft)))
    min_loading_lb = compute_loading_lb(0.0, limits.vmo_kt / SEA_LEVEL_SOUND_KT, limits.empty_weight_lb)
    return Domain(
        altitude_ft=(0.0, limits.ceiling_ft),
        weight_lb=get_range((limits.empty_weight_lb, limits.max_weight_lb)),
        mach=get_range((min_mach, max_mach)),
        loading_lb=get_range((min_loading_lb, 1.3 * _get_min_drag_loading_lb(aircraft))),
    )


def build_flow_means(reference: Reference, is_propeller: bool, divergence_mach: float) -> FlowParameters:
    """Return textbook values. A propeller burns 0.45 lb/h for each further hp, at 80% efficiency."""
    lift_to_drag = 11.0 if is_propeller else 16.0
    tsfc = 1.1 * reference.mach if is_propeller else 0.34 * (1.0 + reference.mach)
    cruise_pph = 1.2 * tsfc * reference.weight_lb / lift_to_drag
    pressure = compute_pressure_ratio(reference.altitude_ft)
    return FlowParameters(
        log_zero_lift_drag=log(0.5 / lift_to_drag),
        reynolds_exponent=0.08,
        linear_drag=0.0,
        log_induced_drag=log(0.5 / lift_to_drag),
        log_divergence_slope=log(0.15),
        divergence_mach=divergence_mach,
        log_divergence_width=log(0.012),
        log_wave_drag=log(15.0),
        wave_mach=divergence_mach - 0.06,
        wave_mach_per_lift=0.0 if is_propeller else 0.2,
        log_flap_drag=log(0.1),
        log_flap_exponent=log(2.0),
        log_speedbrake_drag=log(0.025),
        log_tsfc=log(tsfc),
        tsfc_mach_share=0.8 if is_propeller else 0.35,
        tsfc_lapse=0.0,
        tsfc_per_thrust=0.0,
        log_zero_thrust_flow_pph=log(0.2 * cruise_pph * sqrt(pressure)),
        zero_thrust_flow_lapse=0.5 if is_propeller else 0.9,
        log_idle_flow_pph=log(0.25 * cruise_pph * pressure**0.3),
        idle_flow_lapse=0.3,
        log_part_load_penalty=log(4.0),
        log_part_load_power=NO_PART_LOAD_LOG_POWER,
        log_part_load_width=log(0.05),
    )


def build_thrust_means(reference: Reference, is_propeller: bool) -> ThrustParameters:
    """Return textbook values: thrust follows air density, and a propeller's falls with speed."""
    pressure = compute_pressure_ratio(reference.altitude_ft)
    thrust_per_weight = 0.17 * pressure**0.8 if is_propeller else 0.24 * pressure**0.75
    return ThrustParameters(
        log_max_thrust_lb=log(thrust_per_weight * reference.weight_lb),
        pressure_exponent=0.9,
        temperature_exponent=-0.8,
        mach_exponent=-0.7 if is_propeller else -0.1,
        mach_curvature=0.0,
        idle_thrust_fraction=0.0 if is_propeller else 0.03,
        log_throttle_exponent=log(1.3),
    )


def _scale_to_samples(prior: PerformanceModel, samples: Sequence[Sample]) -> PerformanceModel:
    """Scale the consumption to the median flow, and raise the maximum thrust to what the samples used."""
    samples = samples[:: 1 + len(samples) // 50]
    log_scale = median(log(sample.flow_pph / prior.predict_flow_pph(sample.point)) for sample in samples)
    flow = prior.flow.parameters.copy()
    for name in ("log_tsfc", "log_zero_thrust_flow_pph", "log_idle_flow_pph"):
        flow[name] += log_scale
    thrust_fractions = sorted(
        (prior.predict_drag_lb(point) + point.weight_lb * point.energy_gradient)
        / prior.predict_max_thrust_lb(point)
        for point, *_ in samples
    )
    thrust = prior.thrust.parameters.copy()
    thrust["log_max_thrust_lb"] += log(max(thrust_fractions[len(samples) * 9 // 10], 1.0))
    return prior.model_copy(
        update={
            "flow": prior.flow.model_copy(update={"parameters": flow}),
            "thrust": prior.thrust.model_copy(update={"parameters": thrust}),
        }
    )
