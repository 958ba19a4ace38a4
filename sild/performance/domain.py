"""The region that a model's data covers, and the basis of its smooth correction."""

from collections.abc import Iterable
from itertools import product
from math import log, sqrt
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveFloat

from sild.flight.aircraft import StrictModel
from sild.flight.atmosphere import compute_pressure_ratio, compute_temperature_ratio

ALTITUDE_MARGIN_FT = 1000.0
WEIGHT_MARGIN_FRACTION = 0.05
MACH_MARGIN = 0.015
LOADING_MARGIN_FRACTION = 0.07
_FIXED_TERM_COUNT = 19
CONSTANT_TERM, PRESSURE_TERM, TEMPERATURE_TERM, CONSUMPTION_TERM, POLAR_TERM = 0, 5, 8, -2, -1  # indexes


def _check_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the minimum {bounds[0]:g} is above the maximum {bounds[1]:g}")
    return bounds


Range = Annotated[tuple[float, float], AfterValidator(_check_order)]
PositiveRange = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_check_order)]


def compute_loading_lb(altitude_ft: float, mach: float, lift_lb: float) -> float:
    """Return lift / (δ M²), which is proportional to the lift coefficient."""
    return lift_lb / (compute_pressure_ratio(altitude_ft) * mach * mach)


def get_range(values: Iterable[float]) -> tuple[float, float]:
    """Return the minimum and the maximum."""
    ordered = sorted(values)
    return ordered[0], ordered[-1]


class Domain(StrictModel):
    """The ranges of the samples that a model was fitted to."""

    altitude_ft: Range
    weight_lb: PositiveRange
    mach: PositiveRange
    loading_lb: PositiveRange

    def merge_ranges(self, other: Domain | None) -> Domain:
        """Return the ranges that span both."""
        if other is None:
            return self
        return Domain(**{name: get_range((*bounds, *getattr(other, name))) for name, bounds in self})

    def covers_condition(self, altitude_ft: float, weight_lb: float) -> bool:
        """Return whether both are within, or just outside, their ranges. False for NaN."""
        min_lb, max_lb = self.weight_lb
        return (
            self.altitude_ft[0] - ALTITUDE_MARGIN_FT
            <= altitude_ft
            <= self.altitude_ft[1] + ALTITUDE_MARGIN_FT
            and (1 - WEIGHT_MARGIN_FRACTION) * min_lb <= weight_lb <= (1 + WEIGHT_MARGIN_FRACTION) * max_lb
        )

    def covers_speed(self, altitude_ft: float, weight_lb: float, mach: float) -> bool:
        """The same for the Mach number and the lift coefficient."""
        min_lb, max_lb = self.loading_lb
        return (
            max(self.mach[0] - MACH_MARGIN, self.mach[0] / 2) <= mach <= self.mach[1] + MACH_MARGIN
            and (1 - LOADING_MARGIN_FRACTION) * min_lb
            <= compute_loading_lb(altitude_ft, mach, weight_lb)
            <= (1 + LOADING_MARGIN_FRACTION) * max_lb
        )


class CorrectionBasis(StrictModel):
    """Polynomials in Mach, log lift coefficient and the atmosphere, and cubic splines for the drag rise.

    The last two terms are the logs of a turbofan's consumption and of a parabolic polar's drag.
    Each input is clipped to its range, so the correction is constant outside the ranges.
    """

    altitude_ft: Range
    mach: PositiveRange
    loading_lb: PositiveRange
    knots: list[tuple[float, float]] = Field([], max_length=32)  # where Mach + slope × lift ratio = onset

    @classmethod
    def from_domain(cls, domain: Domain, knots: Iterable[tuple[float, float]] = ()) -> Self:
        """Span `domain` and its margins, with the same center."""
        mach_margin = min(MACH_MARGIN, domain.mach[0] / 2)
        loading_factor = 1 - LOADING_MARGIN_FRACTION
        min_ft, max_ft = domain.altitude_ft
        return cls(
            altitude_ft=(min_ft - ALTITUDE_MARGIN_FT, max_ft + ALTITUDE_MARGIN_FT),
            mach=(domain.mach[0] - mach_margin, domain.mach[1] + mach_margin),
            loading_lb=(domain.loading_lb[0] * loading_factor, domain.loading_lb[1] / loading_factor),
            knots=list(knots),
        )

    @property
    def term_count(self) -> int:
        return _FIXED_TERM_COUNT + 2 * len(self.knots)

    def compute_terms(self, altitude_ft: float, mach: float, loading_lb: float) -> list[float]:
        """Return the value of each basis function."""
        (min_ft, max_ft), (min_mach, max_mach), (min_lb, max_lb) = (
            self.altitude_ft,
            self.mach,
            self.loading_lb,
        )
        altitude_ft, mach = min(max(altitude_ft, min_ft), max_ft), min(max(mach, min_mach), max_mach)
        ratio = min(max(loading_lb, min_lb), max_lb) / sqrt(min_lb * max_lb)
        center_mach = (min_mach + max_mach) / 2
        speed, lift = mach - center_mach, log(ratio)
        pressure = log(compute_pressure_ratio(altitude_ft))
        temperature = log(compute_temperature_ratio(altitude_ft))
        speed2, lift2 = speed * speed, lift * lift
        rises = [2.0 * max(mach + slope * ratio - onset, 0.0) ** 3 for slope, onset in self.knots]
        return [
            *(1.0, speed, lift, speed2, lift2, pressure, speed * lift, speed2 * speed, temperature),
            *(speed2 * lift, lift2 * speed, lift2 * lift),
            *rises,
            *(pressure * speed, pressure * lift, pressure * pressure, lift2 * lift2, lift2 * speed2),
            *[rise * lift for rise in rises],
            log((1.0 + mach) / (1.0 + center_mach)),
            log((mach / center_mach) ** 2 * (1.0 + ratio * ratio) / 2.0),
        ]

    def compute_term_magnitudes(self) -> list[float]:
        """Return each term's largest magnitude at the corners of the ranges, or 1 if it is 0 throughout."""
        corners = product(self.altitude_ft, self.mach, self.loading_lb)
        columns = zip(*(self.compute_terms(*corner) for corner in corners), strict=True)
        return [max(map(abs, column)) or 1.0 for column in columns]
