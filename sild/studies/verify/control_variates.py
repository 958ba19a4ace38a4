"""Variance reduction for the fuel of a steady flight in turbulence.

Most of the variance is linear in quantities whose expectation is zero: the mean gusts, and the net change of
the flight's state. Subtracting their fitted effect keeps the expectation, including the fuel cost of gusts.
"""

import numpy as np

from sild.flight.state import State
from sild.flight.units import clamp
from sild.runtime.observer import Observer, TickRecord
from sild.studies.campaign.maneuver import compute_stored_lb_per_ft
from sild.studies.campaign.trace_metrics import Array, build_trace, compute_energy_height_ft
from sild.studies.simulation.flight import Flight

_SAMPLE_S = 2.5  # longer than a gust
_SAMPLES_PER_BLOCK_RANGE = (6, 16)
_STATE_VARIATES = ("vertical_speed_fpm", "fuel_flow_pph", "throttle")
# With a nearly constant throttle, an unbounded fit would cancel the correction for stored energy.
_MAX_STORED_FUEL_ERROR = 0.05


class FuelNoiseEstimator(Observer):
    """Add it to the observers of `flight` before it flies. `tsfc` is that of `ManeuverMeter`."""

    def __init__(self, flight: Flight, tsfc: float) -> None:
        self._fuel, self._tsfc = flight.fuel, tsfc
        manager = flight.sim.fdm.get_property_manager()
        nodes = (manager.get_node(f"atmosphere/gust-{axis}-fps") for axis in ("north", "east", "down"))
        self._gust_getters = [node.get_double_value for node in nodes if node]
        self._states: list[State] = [flight.state]
        self._rows = [(self._fuel.used_lb, self._fuel.distance_nm, 0.0, 0.0, 0.0)]

    def on_tick(self, record: TickRecord) -> None:
        get_north_fps, get_east_fps, get_down_fps = self._gust_getters
        self._states.append(record.state)
        self._rows.append(
            (self._fuel.used_lb, self._fuel.distance_nm, get_north_fps(), get_east_fps(), get_down_fps())
        )

    def estimate_noise_lb_per_nm(self, block_count: int) -> Array:
        """Return the zero-mean part of the fuel per mile in each of `block_count` equal blocks."""
        block_s = (self._states[-1].time_s - self._states[0].time_s) / block_count
        samples_per_block = round(clamp(block_s / _SAMPLE_S, *_SAMPLES_PER_BLOCK_RANGE))
        indices = np.linspace(0, len(self._rows) - 1, block_count * samples_per_block + 1).round().astype(int)
        rows, trace = np.array(self._rows), build_trace([self._states[index] for index in indices])
        stored_lb = compute_stored_lb_per_ft(self._states[0], self._tsfc) * compute_energy_height_ft(trace)
        totals = np.column_stack(
            [stored_lb, rows[:, 2:].cumsum(axis=0)[indices], *(trace[name] for name in _STATE_VARIATES)]
        )
        used_lb, distance_nm = rows[indices, :2].T

        def divide_by_distance(values: Array, stride: int = 1) -> Array:
            return np.asarray(np.diff(values[::stride].T) / np.diff(distance_nm[::stride])).T

        coefficients = _fit_variates(divide_by_distance(totals), divide_by_distance(used_lb - stored_lb))
        return divide_by_distance(totals @ coefficients, samples_per_block)


def _fit_variates(variates: Array, target: Array) -> Array:
    """Regress on `variates`, a constant and a trend. The first variate's coefficient is bounded."""
    terms = np.column_stack([variates, np.ones(len(target)), np.linspace(-1, 1, len(target))])
    first = np.clip(np.linalg.lstsq(terms, target)[0][0], -_MAX_STORED_FUEL_ERROR, _MAX_STORED_FUEL_ERROR)
    others = np.linalg.lstsq(terms[:, 1:], target - first * terms[:, 0])[0]
    return np.concatenate([[first], others[:-2]])
