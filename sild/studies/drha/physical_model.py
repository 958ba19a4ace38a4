"""`drha`: the paper's three stages on physical terms.

Departures from Eq. 12:
- The regression is the performance model's robust fit, in which the fuel stored as speed or altitude is an
  energy gradient. A Huber regression of its residuals adds the wind and the gusts. The gains act through
  the speed loop's response.
- The tree splits the residuals, and only by flight condition, so that its offsets add no
  discontinuity along the speed and gain axes that the optimizer searches.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat

from sild.flight.aircraft import StrictModel
from sild.flight.units import FPS_PER_KT
from sild.performance.estimator import fit_model, fit_thrust
from sild.performance.migration import StoredPerformanceModel
from sild.performance.model import OperatingPoint, PerformanceModel
from sild.performance.priors import build_prior
from sild.performance.samples import Sample, compute_domain
from sild.studies.campaign.trace_metrics import FT_PER_KT2, Array
from sild.studies.drha.air import Air, build_points, compute_tas_kt, predict_array
from sild.studies.drha.flights import Flights
from sild.studies.drha.regression import Tree, fit_huber, stack_terms
from sild.studies.drha.speed_loop import MIN_RESPONSE_COUNT, Gains, SpeedLoop, simulate_speed_loop

_CONDITIONS = ("altitude_ft", "weight_lb", "wind_kt", "wind_angle_deg", "gust_fps")
_FLIGHTS_PER_TERM = 12
_MAX_FITTED_FLIGHTS = 4000  # by the performance model, whose fit is in pure Python
_SWEEP_WEIGHT = 0.05  # of a sample of a throttle sweep, where a calm flight has 1
_RESPONSE_STEPS = 200
_CALM_TERM_COUNT = 6
_GUST_TERM_COUNT = 4
_CORRECTION_TERM_COUNT = _CALM_TERM_COUNT + _GUST_TERM_COUNT


class SpeedProfile(NamedTuple):
    """The statistics of a flight's speed history that determine its fuel."""

    mean_speed_kt: Array
    speed_sd_kt: Array
    energy_gain_ft: Array


def _build_correction_terms(flights: Mapping[str, Any]) -> list[Any]:
    """Build the wind and gain terms, for flights with no measured speed profile, and then the gust terms."""
    angle = np.radians(flights["wind_angle_deg"])
    gusts = flights["gust_fps"] ** 2
    gains = [flights[name] for name in Gains._fields]
    winds = [flights["wind_kt"] * np.cos(angle), flights["wind_kt"] * np.sin(angle)]
    return [*winds, *gains, np.sqrt(flights["kp"]), gusts, *(gusts * gain for gain in gains)]


class PhysicalModel(StrictModel):
    """The performance model `level`, with a factor on its flow whose coefficients are `others`."""

    level: StoredPerformanceModel
    others: list[float] = Field(min_length=_CORRECTION_TERM_COUNT, max_length=_CORRECTION_TERM_COUNT)
    others_at_mean: float  # `level` is for the mean wind and gains of the data
    loop: SpeedLoop | None
    ramp_kt_per_s: PositiveFloat
    tree: Tree

    @classmethod
    def fit(cls, flights: Flights, ramp_kt_per_s: float, seed: int, sweeps: Sequence[Sample] = ()) -> Self:
        """Fit to `flights` and any throttle `sweeps`. `ramp_kt_per_s` limits the speed reference's rate."""
        sweeps = [sample._replace(duration_s=_SWEEP_WEIGHT) for sample in sweeps]
        air = Air(flights["altitude_ft"], flights.get("isa_deviation_c", 0.0))
        is_measured = np.isfinite(sum(flights[name] for name in SpeedProfile._fields))
        predicted_profile = _predict_speed_profile(flights, air, ramp_kt_per_s)
        profile = SpeedProfile(
            *(
                np.where(is_measured, flights[name], predicted)
                for name, predicted in predicted_profile._asdict().items()
            )
        )
        others = stack_terms(_build_correction_terms(flights))
        if is_measured.all():
            others[:, 2:_CALM_TERM_COUNT] = 0.0
        calm_mean = np.concatenate([others[:, :_CALM_TERM_COUNT].mean(axis=0), np.zeros(_GUST_TERM_COUNT)])
        terms = np.column_stack([np.ones(len(others)), _truncate_terms(others - calm_mean)])
        flow_pph = flights["fuel_lb"] * 3600 / flights["duration_s"]
        weights = 1 / (1 + flights["gust_fps"] ** 2)  # turbulent flights are noisier
        gradient = _compute_energy_gradient(flights, air, profile)
        points = build_points(air, flights["weight_lb"], profile.mean_speed_kt, gradient)

        # The second pass removes what the first found of the other terms and of the speed's variation.
        steady_pph = flow_pph
        for _ in range(2):
            level = _fit_performance_model(_build_samples(points, steady_pph, np.nan, weights), sweeps)
            predicted_pph = _predict_mean_flow_pph(level, flights, air, profile)
            target = np.log(flow_pph / predicted_pph)
            coefficients = fit_huber(terms, target, weights)
            steady_fraction = np.array([level.predict_flow_pph(point) for point in points]) / predicted_pph
            steady_pph = flow_pph * steady_fraction / np.exp(terms[:, 1:] @ coefficients[1:])
        residuals = (target - terms @ coefficients) * weights
        return cls(
            level=_fit_level_throttle(level, flights, air, profile, sweeps),
            others=coefficients[1:].tolist(),
            others_at_mean=calm_mean @ coefficients[1:] - coefficients[0],
            loop=SpeedLoop.fit(flights),
            ramp_kt_per_s=ramp_kt_per_s,
            tree=Tree.fit(stack_terms([flights[name] for name in _CONDITIONS]), residuals, residuals, seed),
        )

    def compute_flow_factor(self, flights: Mapping[str, Any]) -> Any:
        """Compute the factor on the performance model's flow for the wind, the gusts and the gains."""
        terms = zip(self.others, _build_correction_terms(flights), strict=True)
        offsets = self.tree.predict_offsets(stack_terms([flights[name] for name in _CONDITIONS]))
        return np.exp(sum(factor * term for factor, term in terms) - self.others_at_mean + offsets)

    def predict_flow_pph(self, flights: Flights) -> Array:
        """Predict the mean fuel flow from INPUTS and, of the measures, `duration_s` and `isa_deviation_c`."""
        air = Air(flights["altitude_ft"], flights.get("isa_deviation_c", 0.0))
        profile = _predict_speed_profile(flights, air, self.ramp_kt_per_s, self)
        flow_pph = _predict_mean_flow_pph(self.level, flights, air, profile)
        return np.asarray(flow_pph * self.compute_flow_factor(flights))


def _predict_speed_profile(
    flights: Flights, air: Air, ramp_kt_per_s: float, model: PhysicalModel | None = None
) -> SpeedProfile:
    """Simulate the speed step. Without a speed-loop model, the speed follows its reference exactly."""
    step_kt = flights["speed_step_kt"]
    step_s = flights["duration_s"] / _RESPONSE_STEPS
    start_kt = flights["speed_kt"] - step_kt
    max_change_kt = ramp_kt_per_s * np.outer(np.arange(_RESPONSE_STEPS) + 0.5, step_s)
    speeds_kt = np.clip(step_kt, -max_change_kt, max_change_kt)
    if model and model.loop:
        initial_throttle, final_throttle = (
            predict_array(model.level.predict_throttle, air, flights["weight_lb"], speed_kt)
            for speed_kt in (start_kt, flights["speed_kt"])
        )
        plant = model.loop.build_plant(air, flights["weight_lb"])._replace(
            throttle_per_kt=(final_throttle - initial_throttle) / np.where(step_kt, step_kt, 1.0),
            min_throttle=-initial_throttle,
            max_throttle=np.maximum(1 - initial_throttle, 0.0),
        )
        # A time step above 3 s is too coarse for the loop, and the transient of such a flight is negligible.
        closed_loop_kt = simulate_speed_loop(
            plant, Gains(*(flights[name] for name in Gains._fields)), speeds_kt, step_s.clip(max=3)
        )
        speeds_kt = np.where(step_s <= 3, closed_loop_kt, speeds_kt)
    tas_squared_change = (
        compute_tas_kt(air, start_kt + speeds_kt[-1]) ** 2 - compute_tas_kt(air, start_kt) ** 2
    )
    mean_kt = speeds_kt.mean(axis=0) - speeds_kt[-1] / (2 * _RESPONSE_STEPS)
    return SpeedProfile(start_kt + mean_kt, speeds_kt.std(axis=0), FT_PER_KT2 * tas_squared_change)


def _compute_energy_gradient(flights: Flights, air: Air, profile: SpeedProfile) -> Array:
    distance_ft = compute_tas_kt(air, profile.mean_speed_kt) * FPS_PER_KT * flights["duration_s"]
    return np.asarray(profile.energy_gain_ft / distance_ft)


def _predict_mean_flow_pph(
    model: PerformanceModel, flights: Flights, air: Air, profile: SpeedProfile
) -> Array:
    """Average the flow at the mean speed ± one standard deviation, since the drag rise is nonlinear."""
    speeds_kt = profile.mean_speed_kt + np.outer((-1, 1), profile.speed_sd_kt)
    gradient = _compute_energy_gradient(flights, air, profile)
    flows_pph = predict_array(model.predict_flow_pph, air, flights["weight_lb"], speeds_kt, gradient)
    return np.asarray(flows_pph.mean(axis=0))


def _truncate_terms(terms: Array) -> Array:
    """Zero the trailing columns that the number of flights cannot support."""
    return np.where(np.arange(terms.shape[1]) < len(terms) // _FLIGHTS_PER_TERM, terms, 0.0)


def _build_samples(points: list[OperatingPoint], flow_pph: Any, throttle: Any, weights: Any) -> list[Sample]:
    """A sample's weight in the fit is its duration."""
    rows = stack_terms([flow_pph, throttle, weights]).tolist()
    return [
        sample for point, row in zip(points, rows, strict=True) if (sample := Sample(point, *row)).is_valid()
    ]


def _thin_samples(samples: list[Sample]) -> list[Sample]:
    return samples[:: 1 + len(samples) // _MAX_FITTED_FLIGHTS]


def _fit_performance_model(samples: list[Sample], sweeps: list[Sample]) -> PerformanceModel:
    without_throttle = [sample._replace(throttle=np.nan) for sample in sweeps]
    model = fit_model(build_prior(None, samples), _thin_samples(samples) + without_throttle)
    return model.model_copy(update={"domain": compute_domain(samples)})


def _fit_level_throttle(
    model: PerformanceModel, flights: Flights, air: Air, profile: SpeedProfile, sweeps: list[Sample]
) -> PerformanceModel:
    if (flights["level_throttle"] > 0).sum() < MIN_RESPONSE_COUNT:
        return fit_thrust(model, sweeps)
    points = build_points(air, flights["weight_lb"], profile.mean_speed_kt)
    samples = _build_samples(points, 1.0, flights["level_throttle"], 1.0)
    return fit_thrust(model, _thin_samples([sample for sample in samples if sample.throttle > 0]) + sweeps)
