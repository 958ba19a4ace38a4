"""The fuel outside a plan's own flight: take-off, approach, taxi and reserves."""

from typing import NamedTuple

from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_pressure_ratio, mach_from_ias
from sild.performance.model import OperatingPoint, PerformanceModel

# Defaults, as fractions of the maximum weight. They are the 737-800's.
_TAKEOFF_FRACTION, _APPROACH_FRACTION, _TAXI_FRACTION = 0.0021, 0.0008, 0.0023
_CONTINGENCY_FRACTION = 0.05  # of the trip fuel
_HOLDING_TIME_H = 0.5
_HOLDING_SPEED_FACTOR = 1.1  # of the minimum speed


class FuelPlan(NamedTuple):
    """The parts of the block fuel."""

    taxi_lb: float
    takeoff_lb: float
    enroute_lb: float
    approach_lb: float
    reserve_lb: float

    @property
    def trip_lb(self) -> float:
        return self.takeoff_lb + self.enroute_lb + self.approach_lb

    @property
    def block_lb(self) -> float:
        return self.taxi_lb + self.trip_lb + self.reserve_lb

    @property
    def start_lb(self) -> float:
        """The fuel on board at the plan's start."""
        return self.enroute_lb + self.approach_lb + self.reserve_lb


def build_allowances(aircraft: Aircraft) -> FuelPlan:
    """Return the taxi, take-off and approach fuel of the profile, or else in proportion to its weight."""
    planning, max_lb = aircraft.planning, aircraft.limits.max_weight_lb
    taxi_lb, takeoff_lb, approach_lb = (
        fraction * max_lb if fuel_lb is None else fuel_lb
        for fuel_lb, fraction in (
            (planning.taxi_fuel_lb, _TAXI_FRACTION),
            (planning.takeoff_fuel_lb, _TAKEOFF_FRACTION),
            (planning.approach_fuel_lb, _APPROACH_FRACTION),
        )
    )
    return FuelPlan(taxi_lb, takeoff_lb, 0.0, approach_lb, 0.0)


def compute_reserve_lb(
    aircraft: Aircraft, model: PerformanceModel, trip_lb: float, altitude_ft: float, weight_lb: float
) -> float:
    """Return 5% of `trip_lb`, plus 30 minutes of holding at `altitude_ft` and `weight_lb`."""
    weight_lb = max(weight_lb, aircraft.limits.empty_weight_lb)
    ias_kt = _HOLDING_SPEED_FACTOR * aircraft.limits.min_ias_kt(weight_lb)
    point = OperatingPoint(altitude_ft, mach_from_ias(ias_kt, compute_pressure_ratio(altitude_ft)), weight_lb)
    return _CONTINGENCY_FRACTION * trip_lb + _HOLDING_TIME_H * model.predict_flow_pph(point)
