"""Bayesian nonlinear regression with Student's t noise of unknown scale, by Levenberg-Marquardt."""

from collections.abc import Callable, Sequence
from math import exp, inf, log, log1p, sqrt, sumprod
from operator import add, mul, sub
from statistics import fmean, median
from typing import NamedTuple

from sild.performance.estimate import Estimate
from sild.performance.linear_algebra import (
    Triangle,
    compute_cholesky_factor,
    compute_gram_matrix,
    expand_rows,
    solve_factored,
)

_DEGREES_OF_FREEDOM = 5.0
_SD_PER_MEDIAN_DEVIATION = 1.4826
_PRIOR_NOISE_SD = 0.03  # relative; it counts as _PRIOR_NOISE_COUNT errors
_PRIOR_NOISE_COUNT = 2
_MIN_NOISE_SD = 2e-4
_EFFECTIVE_PARAMETER_COUNT = 6
_MAX_AUTOCORRELATION = 0.9
_MAX_ITERATIONS = 25
_MAX_ATTEMPTS = 10  # of one step, each with more damping
_DAMPING_INCREASE, _DAMPING_DECREASE = 8.0, 4.0
_COST_TOLERANCE = 0.1  # in log probability
_NOISE_TOLERANCE = 0.05  # relative

type Row = tuple[float, float, list[float], float]
"""A prediction, the scale of its noise, its gradient in the parameters and its slope in the correction."""


class Problem(NamedTuple):
    """Observations in time order. `predict_rows` takes the parameters and each observation's correction."""

    observed: Sequence[float]
    durations_s: Sequence[float]
    terms: Sequence[Sequence[float]]  # of the correction, a row for each observation
    predict_rows: Callable[[Sequence[float], list[float]], list[Row]]


class _Noise(NamedTuple):
    sds: list[float]  # of each observation
    relative_sd: float
    weight: float  # of each observation: the effective sample size over the actual one


def fit_estimate(prior: Estimate, problem: Problem, vector: list[float]) -> tuple[Estimate, float]:
    """Return the Laplace approximation of the posterior, and the relative noise of an observation.

    The search starts at `vector`. Its first pass finds the noise, and weighs the errors by their uncorrelated
    part alone: otherwise the initial misfit would pass for correlated noise. The second keeps that noise.
    """
    solver = _Solver(prior, problem, vector)
    noise = solver.estimate_noise()
    for _ in range(_MAX_ITERATIONS):
        improvement = solver.take_step(noise._replace(weight=1.0 / noise.weight)) * noise.weight
        previous_sd, noise = noise.relative_sd, solver.estimate_noise()
        if improvement < _COST_TOLERANCE and abs(log(noise.relative_sd / previous_sd)) < _NOISE_TOLERANCE:
            break
    for _ in range(_MAX_ITERATIONS):
        if solver.take_step(noise) < _COST_TOLERANCE:
            break
    return prior.replace_vector(solver.vector, solver.factor_precision()), solver.estimate_noise().relative_sd


class _Solver:
    """The damping is a multiple of the prior's precision, so a step is short in the prior's metric."""

    def __init__(self, prior: Estimate, problem: Problem, vector: list[float]) -> None:
        self._problem = problem
        self._parameter_count = len(prior.parameters)
        self._prior_mean = prior.get_vector()
        self._prior_rows = expand_rows(prior.precision_factor)
        self._prior_columns = list(zip(*self._prior_rows, strict=True))
        self._prior_precision = compute_gram_matrix(self._prior_rows)
        self._term_columns = list(zip(*problem.terms, strict=True))
        mean_s = fmean(problem.durations_s)
        self._duration_factors = [sqrt(mean_s / duration_s) for duration_s in problem.durations_s]
        self._information: Triangle = []  # the data's part of the precision, at the latest step
        self._prior_multiple = 1.0
        self.vector, self._rows = vector, self._predict_rows(vector)

    def _predict_rows(self, vector: list[float]) -> list[Row]:
        parameters, correction = vector[: self._parameter_count], vector[self._parameter_count :]
        return self._problem.predict_rows(
            parameters, [sumprod(correction, row) for row in self._problem.terms]
        )

    def _compute_errors(self, rows: list[Row], sds: list[float]) -> list[float]:
        triples = zip(self._problem.observed, rows, sds, strict=True)
        return [(observed - row[0]) / sd for observed, row, sd in triples]

    def _whiten_offset(self, vector: list[float]) -> list[float]:
        offset = list(map(sub, vector, self._prior_mean, strict=True))
        return [sumprod(column, offset) for column in self._prior_columns]

    def estimate_noise(self) -> _Noise:
        """Estimate the scale from the median error. Correlated errors count as fewer observations."""
        scales = [row[1] * factor for row, factor in zip(self._rows, self._duration_factors, strict=True)]
        errors = self._compute_errors(self._rows, scales)
        sd = max(_SD_PER_MEDIAN_DEVIATION * median(map(abs, errors)), _MIN_NOISE_SD)
        clipped = [min(max(error, -3.0 * sd), 3.0 * sd) for error in errors]
        correlation = sumprod(clipped[1:], clipped[:-1]) / (sumprod(clipped, clipped) or 1.0)
        correlation = min(max(correlation, 0.0), _MAX_AUTOCORRELATION)
        free_count = max(len(errors) - _EFFECTIVE_PARAMETER_COUNT, 0)
        unbiased_sd = sd * sqrt(len(errors) / max(free_count, 1))
        log_sum = _PRIOR_NOISE_COUNT * log(_PRIOR_NOISE_SD) + free_count * log(unbiased_sd)
        sd = exp(log_sum / (_PRIOR_NOISE_COUNT + free_count))
        weight = max((1.0 - correlation) / (1.0 + correlation), 1.0 / len(errors))
        return _Noise([sd * scale for scale in scales], sd, weight)

    def _compute_cost(self, vector: list[float], rows: list[Row], noise: _Noise) -> float:
        """Return the negative log posterior, up to a constant."""
        errors, offset = self._compute_errors(rows, noise.sds), self._whiten_offset(vector)
        misfit = sum([log1p(error * error / _DEGREES_OF_FREEDOM) for error in errors])
        return (noise.weight * (_DEGREES_OF_FREEDOM + 1) * misfit + sumprod(offset, offset)) / 2

    def _update_information(self, noise: _Noise) -> list[float]:
        """Update the information matrix, and return the negative gradient of the cost."""
        errors = self._compute_errors(self._rows, noise.sds)
        numerator = noise.weight * (_DEGREES_OF_FREEDOM + 1)
        root_weights = [sqrt(numerator / (_DEGREES_OF_FREEDOM + error * error)) for error in errors]
        row_factors = [weight / sd for weight, sd in zip(root_weights, noise.sds, strict=True)]
        _, _, gradients, slopes = zip(*self._rows, strict=True)
        term_factors = _multiply_pairs(slopes, row_factors)
        columns = [_multiply_pairs(column, row_factors) for column in zip(*gradients, strict=True)]
        columns += [_multiply_pairs(column, term_factors) for column in self._term_columns]
        self._information = compute_gram_matrix(columns)
        weighted_errors, offset = _multiply_pairs(errors, root_weights), self._whiten_offset(self.vector)
        return [
            sumprod(column, weighted_errors) - sumprod(prior_row, offset)
            for column, prior_row in zip(columns, self._prior_rows, strict=True)
        ]

    def factor_precision(self, prior_multiple: float = 1.0) -> Triangle:
        """Return the Cholesky factor of the posterior's precision, damped if `prior_multiple` is above 1."""
        return compute_cholesky_factor(
            [
                [value + prior_multiple * prior for value, prior in zip(*rows, strict=True)]
                for rows in zip(self._information, self._prior_precision, strict=True)
            ]
        )

    def take_step(self, noise: _Noise) -> float:
        """Move `vector`, with more damping until the cost falls. Return the fall, which may be 0."""
        descent, cost = self._update_information(noise), self._compute_cost(self.vector, self._rows, noise)
        for _ in range(_MAX_ATTEMPTS):
            try:
                step = solve_factored(self.factor_precision(self._prior_multiple), descent)
                candidate = list(map(add, self.vector, step, strict=True))
                rows = self._predict_rows(candidate)
                improvement = cost - self._compute_cost(candidate, rows, noise)
            except ArithmeticError:  # the step overflowed an exponential
                improvement = -inf
            if improvement > 0.0:
                self.vector, self._rows = candidate, rows
                self._prior_multiple = max(self._prior_multiple / _DAMPING_DECREASE, 1.0)
                return improvement
            self._prior_multiple *= _DAMPING_INCREASE
        self._prior_multiple = 1.0
        return 0.0


def _multiply_pairs(first: Sequence[float], second: Sequence[float]) -> list[float]:
    return list(map(mul, first, second, strict=True))
