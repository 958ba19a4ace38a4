"""The performance model: drag, thrust and fuel flow at any operating point, with their uncertainty."""

from math import exp, hypot, isnan, log, nan, sqrt, sumprod
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, field_validator, model_validator

from sild.flight.aircraft import StrictModel
from sild.flight.atmosphere import (
    SEA_LEVEL_TEMPERATURE_K,
    ZERO_CELSIUS_K,
    compute_pressure_ratio,
    compute_temperature_ratio,
)
from sild.performance import equations
from sild.performance.domain import CorrectionBasis, Domain, compute_loading_lb
from sild.performance.equations import FlowParameters, Inputs, ThrustParameters
from sild.performance.estimate import Estimate

FORMAT = 2  # 1 was a regression of level flight alone; migration.py converts it
MAX_ALTITUDE_FT = 65_000.0  # of the standard atmosphere here
_TYPICAL_DRAG_PER_WEIGHT = 1 / 15
_MISFIT_CORRELATION_LENGTH = 0.15  # in log Mach and in log pressure


class OperatingPoint(NamedTuple):
    """A state of flight. `altitude_ft` is pressure altitude."""

    altitude_ft: float
    mach: float
    weight_lb: float
    temperature_c: float = nan  # static; NaN is the standard atmosphere's
    energy_gradient: float = 0.0  # energy height gained over distance flown: climb, descent and acceleration
    load_factor: float = 1.0
    flaps: float = 0.0  # 0 (retracted) to 1, as is the next
    speedbrake: float = 0.0

    def compute_loading_lb(self) -> float:
        """Return lift / (δ M²), which is proportional to the lift coefficient."""
        return compute_loading_lb(self.altitude_ft, self.mach, self.weight_lb * self.load_factor)


def get_temperature_ratio(altitude_ft: float, temperature_c: float) -> float:
    """Return θ for `temperature_c`, or the standard atmosphere's if that is NaN."""
    if isnan(temperature_c):
        return compute_temperature_ratio(altitude_ft)
    return (temperature_c + ZERO_CELSIUS_K) / SEA_LEVEL_TEMPERATURE_K


class Reference(StrictModel):
    """The condition to which the parameters are normalized."""

    altitude_ft: float = Field(ge=-5000, le=100_000)
    mach: PositiveFloat
    weight_lb: PositiveFloat
    loading_lb: PositiveFloat  # W / (δ M²) near the speed of least drag

    def normalize_point(self, point: OperatingPoint) -> Inputs:
        """Convert `point` to the variables of the equations."""
        altitude_ft, mach, weight_lb, temperature_c, energy_gradient, load_factor, flaps, speedbrake = point
        pressure = compute_pressure_ratio(altitude_ft)
        pressure_ratio = pressure / compute_pressure_ratio(self.altitude_ft)
        temperature = get_temperature_ratio(altitude_ft, temperature_c)
        force_scale_lb = pressure * mach * mach * self.loading_lb
        return Inputs(
            mach,
            mach / self.mach,
            load_factor * weight_lb / force_scale_lb,
            log(pressure_ratio),
            log(temperature / compute_temperature_ratio(self.altitude_ft)),
            force_scale_lb,
            _TYPICAL_DRAG_PER_WEIGHT * self.weight_lb * pressure_ratio,
            weight_lb * energy_gradient,
            flaps,
            speedbrake,
        )


def _order_parameters(estimate: Estimate, names: tuple[str, ...]) -> Estimate:
    """A JSON tool may have sorted the keys."""
    if mismatched := sorted(set(estimate.parameters) ^ set(names)):
        raise ValueError(f"parameter {mismatched[0]!r:.40} is missing or unknown")
    return estimate.model_copy(update={"parameters": {name: estimate.parameters[name] for name in names}})


class PerformanceModel(StrictModel):
    """Forces and flows are of all engines together. A point needs a positive Mach number and weight."""

    format: Literal[2] = 2
    reference: Reference
    basis: CorrectionBasis
    flow: Estimate  # of the FlowParameters, and of the correction to log drag
    thrust: Estimate  # of the ThrustParameters, and of the correction to log maximum thrust
    domain: Domain | None = None  # None for a prior
    has_throttle_data: bool = False  # without it, the maximum thrust and the throttle are the prior's
    sample_count: NonNegativeInt = 0
    residual_sd: NonNegativeFloat | None = None  # relative, of one sample's flow in the latest fit

    @model_validator(mode="before")
    @classmethod
    def _check_format(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(version := fields.get("format"), int) and version > FORMAT:
            raise ValueError(
                f"the fuel model has format {version}, and this sild reads up to {FORMAT}; upgrade sild"
            )
        return fields

    @field_validator("flow")
    @classmethod
    def _check_flow_parameters(cls, estimate: Estimate) -> Estimate:
        return _order_parameters(estimate, FlowParameters._fields)

    @field_validator("thrust")
    @classmethod
    def _check_thrust_parameters(cls, estimate: Estimate) -> Estimate:
        return _order_parameters(estimate, ThrustParameters._fields)

    @model_validator(mode="after")
    def _check_correction_count(self) -> Self:
        if {len(self.flow.correction), len(self.thrust.correction)} != {self.basis.term_count}:
            raise ValueError(f"each correction needs {self.basis.term_count} coefficients")
        return self

    def compute_inputs(self, point: OperatingPoint) -> tuple[Inputs, list[float]]:
        """Return the variables of the equations, and the terms of the correction."""
        inputs = self.reference.normalize_point(point)
        loading_lb = inputs.lift_ratio * self.reference.loading_lb
        return inputs, self.basis.compute_terms(point.altitude_ft, point.mach, loading_lb)

    def predict_flow_pph(self, point: OperatingPoint) -> float:
        """Return the fuel flow, which is never below the idle flow."""
        return self._compute_flow(*self.compute_inputs(point)).flow_pph

    def predict_idle_flow_pph(self, point: OperatingPoint) -> float:
        """Return the least fuel flow."""
        parameters = FlowParameters._make(self.flow.parameters.values())
        return equations.compute_idle_flow_pph(parameters, self.reference.normalize_point(point))

    def predict_drag_lb(self, point: OperatingPoint) -> float:
        """Return the drag. The required thrust is that plus the weight times the energy gradient."""
        return self._compute_drag_lb(*self.compute_inputs(point))

    def predict_thrust_lb(self, point: OperatingPoint, throttle: float) -> float:
        """Return the thrust at `throttle`, which is from 0 to 1."""
        return self._compute_thrust_lb(*self.compute_inputs(point), throttle)

    def predict_max_thrust_lb(self, point: OperatingPoint) -> float:
        """Return the thrust at full throttle."""
        return self.predict_thrust_lb(point, 1.0)

    def predict_energy_gradient(self, point: OperatingPoint, throttle: float) -> float:
        """Return the energy gradient that `throttle` gives. That of `point` is not read."""
        return self._compute_excess_thrust_lb(*self.compute_inputs(point), throttle) / point.weight_lb

    def predict_gradient_and_flow(self, point: OperatingPoint, throttle: float) -> tuple[float, float]:
        """Return the energy gradient that `throttle` gives, and the fuel flow at that gradient."""
        inputs, terms = self.compute_inputs(point)
        excess_lb = self._compute_excess_thrust_lb(inputs, terms, throttle)
        flow = self._compute_flow(inputs._replace(climb_force_lb=excess_lb), terms)
        return excess_lb / point.weight_lb, flow.flow_pph

    def predict_throttle(self, point: OperatingPoint) -> float:
        """Return the throttle: above 1 if the thrust is not available, and 0 if idle thrust is too much."""
        inputs, terms = self.compute_inputs(point)
        thrust_lb = self._compute_drag_lb(inputs, terms) + inputs.climb_force_lb
        fraction = thrust_lb / self._compute_thrust_lb(inputs, terms, 1.0)
        return equations.compute_throttle(ThrustParameters._make(self.thrust.parameters.values()), fraction)

    def compute_flow_sd(self, point: OperatingPoint) -> float:
        """Return the relative standard deviation of the predicted flow.

        It adds `residual_sd` to the parameters' uncertainty, because more data does not average out a misfit.
        """
        gradient = self.compute_log_flow_gradient(point)
        return hypot(self.flow.compute_sd(gradient), self.residual_sd or 0.0)

    def compute_ratio_sd(self, point: OperatingPoint, other: OperatingPoint) -> float:
        """Return the same for the ratio of two points' flows. The misfit of nearby points cancels."""
        gradients = self.compute_log_flow_gradient(point), self.compute_log_flow_gradient(other)
        parameter_sd = self.flow.compute_sd(
            [first - second for first, second in zip(*gradients, strict=True)]
        )
        pressure_ratio = compute_pressure_ratio(point.altitude_ft) / compute_pressure_ratio(other.altitude_ft)
        distance = hypot(log(point.mach / other.mach), log(pressure_ratio)) / _MISFIT_CORRELATION_LENGTH
        misfit_sd = (self.residual_sd or 0.0) * sqrt(2.0 - 2.0 * exp(-distance * distance / 2.0))
        return hypot(parameter_sd, misfit_sd)

    def covers_point(self, point: OperatingPoint) -> bool:
        """Return whether `point` is within, or just outside, the ranges of the data. False for NaN."""
        altitude_ft, mach, weight_lb = point[:3]
        return (
            self.domain is not None
            and self.domain.covers_condition(altitude_ft, weight_lb)
            and self.domain.covers_speed(altitude_ft, weight_lb, mach)
        )

    def _compute_drag_lb(self, inputs: Inputs, terms: list[float]) -> float:
        parameters = FlowParameters._make(self.flow.parameters.values())
        return equations.compute_drag_lb(parameters, inputs, sumprod(self.flow.correction, terms))[0]

    def _compute_excess_thrust_lb(self, inputs: Inputs, terms: list[float], throttle: float) -> float:
        return self._compute_thrust_lb(inputs, terms, throttle) - self._compute_drag_lb(inputs, terms)

    def _compute_flow(self, inputs: Inputs, terms: list[float]) -> equations.FlowResult:
        parameters = FlowParameters._make(self.flow.parameters.values())
        return equations.compute_flow(parameters, inputs, sumprod(self.flow.correction, terms))

    def _compute_thrust_lb(self, inputs: Inputs, terms: list[float], throttle: float) -> float:
        parameters, log_correction = (
            ThrustParameters._make(self.thrust.parameters.values()),
            sumprod(self.thrust.correction, terms),
        )
        return equations.compute_thrust_lb(parameters, inputs, log_correction, throttle)[0]

    def compute_log_flow_gradient(self, point: OperatingPoint) -> list[float]:
        """Return the gradient of the log of the flow in the vector of `flow`."""
        inputs, terms = self.compute_inputs(point)
        flow_pph, gradient, per_log_correction = self._compute_flow(inputs, terms)
        return [value / flow_pph for value in (*gradient, *(per_log_correction * term for term in terms))]
