"""Fit the 737-800's drag, thrust and fuel parameters to Boeing's cruise, holding, descent and trip tables.

    python config/aircraft/b738/calibrate.py            # fit and evaluate; writes nothing
    python config/aircraft/b738/calibrate.py --write    # also write the fit to b738.xml

The fit uses the model's equations in closed form, for speed. Every reported figure is trimmed in JSBSim.
"""

import argparse
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, least_squares, minimize_scalar

from sild.files import read_toml, write_atomically
from sild.flight.aircraft import load_aircraft
from sild.flight.atmosphere import (
    SEA_LEVEL_SOUND_KT,
    compute_pressure_ratio,
    compute_temperature_ratio,
    ias_from_mach,
    mach_from_ias,
)
from sild.flight.condition import Condition
from sild.flight.units import KG_PER_LB, M_PER_FT, M_PER_NM
from sild.sims.embedded import steady_fuel_flow_pph
from sild.studies.campaign.trace_metrics import FT_PER_KT2

AIRCRAFT_DIRECTORY = Path(__file__).parent
MODEL_PATH = AIRCRAFT_DIRECTORY / "b738.xml"
BELOW_CRUISE = read_toml(AIRCRAFT_DIRECTORY / "below-cruise.toml", "performance tables")
Parameters = dict[str, float]
Array = NDArray[np.float64]

# Gaussian priors: a mean that is typical of the class, and a standard deviation.
PRIORS = {
    "aero/drag/zero-lift": (0.019, 0.008),
    "aero/drag/reynolds-power": (0.11, 0.16),
    "aero/drag/camber": (0.0, 0.01),
    "aero/drag/induced": (0.042, 0.02),
    "aero/drag/critical-mach": (0.72, 0.08),
    "aero/drag/lift-wave": (10.0, 20.0),
    "aero/drag/lift-wave-onset": (0.85, 0.4),
    "aero/drag/lift-wave-per-lift": (0.3, 0.6),
    "engines/tsfc-static": (0.4, 0.2),
    "engines/tsfc-per-mach": (0.35, 0.3),
    "engines/no-thrust-flow-pph": (400.0, 400.0),
    "engines/no-thrust-flow-power": (0.9, 0.4),
    "engines/idle-flow-pph": (900.0, 400.0),
    "engines/idle-flow-power": (0.3, 0.3),
    "engines/idle-thrust-norm": (0.02, 0.03),
    "engines/rated-thrust-lbs": (17_000.0, 3000.0),
    "engines/thrust-density-power": (0.9, 0.1),
}
CRUISE_TSFC = 0.64  # typical when installed
WING_FT2 = 1341.2
LIFT_PER_WEIGHT = 0.993  # gravity at altitude, the Earth's curve and the tilt of the thrust carry the rest
LONG_RANGE_FRACTION = 0.99
STRAIGHT_PER_RACETRACK_FLOW = 0.95
TAKE_OFF = np.array([2.0, 180.0, 4.0])  # to 1,500 ft. Each segment is: min, kg, nm
APPROACH = np.array(BELOW_CRUISE["descent"]["approach"])
TYPICAL_CLIMB_NM = 113.0  # from 1,500 ft to FL350 at 68 t; ADS-B statistics give 117 nm from the runway
CEILING_THROTTLE = 0.96  # at 80 t and FL350, the most demanding point of the cruise table


class Point(NamedTuple):
    weight_lb: float
    altitude_ft: float
    mach: float
    flow_pph: float


def load_table_points(split: str) -> list[Point]:
    rows = read_toml(AIRCRAFT_DIRECTORY / "long-range-cruise.toml", "cruise table")[split]
    return [
        Point(tonnes * 1000 / KG_PER_LB, level * 100, mach, kg / KG_PER_LB)
        for tonnes, level, mach, kg in rows
    ]


def load_holding_points(split: str) -> list[Point]:
    return [
        Point(
            tonnes * 1000 / KG_PER_LB,
            level * 100,
            mach_from_ias(ias_kt, compute_pressure_ratio(level * 100)),
            STRAIGHT_PER_RACETRACK_FLOW * kg / KG_PER_LB,
        )
        for tonnes, level, ias_kt, kg in BELOW_CRUISE["holding"][split]
    ]


class Equations:
    """b738.xml's equations at `altitude_ft`, for both engines, in lb and lb/h."""

    def __init__(self, values: Parameters, altitude_ft: Array | float) -> None:
        self.values = {name.rpartition("/")[2]: value for name, value in values.items()}
        self.pressure = np.vectorize(compute_pressure_ratio)(altitude_ft)
        self.temperature = np.vectorize(compute_temperature_ratio)(altitude_ft)
        self.sound_kt = SEA_LEVEL_SOUND_KT * self.temperature**0.5

    def compute_drag_lb(self, mach: Array | float, weight_lb: Array | float) -> Array:
        values = self.values
        force_lb = 0.7 * 2116.22 * self.pressure * mach**2 * WING_FT2
        lift = weight_lb * LIFT_PER_WEIGHT / force_lb
        reynolds = self.pressure * mach / (0.26 * self.temperature**1.26)
        onset_mach = values["lift-wave-onset"] - values["lift-wave-per-lift"] * lift
        return force_lb * (
            values["zero-lift"] / reynolds ** values["reynolds-power"]
            + (values["camber"] + values["induced"] * lift) * lift
            + 20 * np.maximum(mach - values["critical-mach"], 0) ** 4
            + values["lift-wave"] * np.maximum(mach - onset_mach, 0) ** 4
        )

    def compute_max_thrust_lb(self, mach: Array | float) -> Array:
        lapse = (self.pressure / self.temperature) ** self.values["thrust-density-power"]
        return 2 * self.values["rated-thrust-lbs"] * lapse * (1 + 0.75 * (0.8 - mach) ** 2)

    def compute_flow_pph(self, mach: Array | float, thrust_lb: Array) -> Array:
        values = self.values
        tsfc = values["tsfc-static"] + values["tsfc-per-mach"] * mach
        no_thrust_pph = 2 * values["no-thrust-flow-pph"] * self.pressure ** values["no-thrust-flow-power"]
        idle_pph = 2 * values["idle-flow-pph"] * self.pressure ** values["idle-flow-power"]
        return np.maximum(idle_pph, self.temperature**0.5 * (no_thrust_pph + tsfc * thrust_lb))

    def compute_level_flow_pph(self, mach: Array | float, weight_lb: float) -> Array:
        return self.compute_flow_pph(mach, self.compute_drag_lb(mach, weight_lb))

    def find_long_range_mach(self, weight_lb: float) -> float:
        machs = np.arange(0.45, 0.9, 0.002)
        ranges = machs / self.compute_level_flow_pph(machs, weight_lb)
        above_best = slice(ranges.argmax(), None)
        return np.interp(-LONG_RANGE_FRACTION * ranges.max(), -ranges[above_best], machs[above_best])


def integrate_level_change(values: Parameters, top_ft: float, weight_lb: float, is_climb: bool) -> Array:
    """Return min, kg and nm between 1,500 ft and `top_ft` at 250/280/M0.78. `weight_lb` is at 1,500 ft."""
    altitudes_ft = np.concatenate([np.linspace(1500, 10_000, 6), np.linspace(10_000, top_ft, 16)])
    ias_kt = np.repeat([250, 280 if top_ft > 10_000 else 250], [6, 16])
    nodes = Equations(values, altitudes_ft)
    machs = np.minimum(mach_from_ias(ias_kt, nodes.pressure), 0.78)
    energy_gains_nm = np.diff(altitudes_ft + FT_PER_KT2 * (machs * nodes.sound_kt) ** 2) * M_PER_FT / M_PER_NM
    midpoints, machs = (
        Equations(values, (altitudes_ft[1:] + altitudes_ft[:-1]) / 2),
        (machs[1:] + machs[:-1]) / 2,
    )
    thrusts_lb = midpoints.compute_max_thrust_lb(machs) * (
        1 if is_climb else values["engines/idle-thrust-norm"]
    )
    weights_lb = weight_lb
    for _ in range(2):
        excess_lb = np.maximum(abs(thrusts_lb - midpoints.compute_drag_lb(machs, weights_lb)), 100)
        distances_nm = energy_gains_nm * weights_lb / excess_lb
        hours = distances_nm / (machs * midpoints.sound_kt)
        fuel_lb = hours * midpoints.compute_flow_pph(machs, thrusts_lb)
        weights_lb = weight_lb + (np.cumsum(fuel_lb) - fuel_lb / 2) * (-1 if is_climb else 1)
    return np.array([60 * hours.sum(), KG_PER_LB * fuel_lb.sum(), distances_nm.sum()])


def integrate_descent(values: Parameters, tonnes: float, level: float) -> Array:
    weight_lb = (tonnes * 1000 + APPROACH[1]) / KG_PER_LB
    return APPROACH + integrate_level_change(values, level * 100, weight_lb, is_climb=False)


def integrate_trip(values: Parameters, tonnes: float, level: float, distance_nm: float) -> Array:
    descent, equations = integrate_descent(values, tonnes, level), Equations(values, level * 100)
    end_kg, climb, cruise = tonnes * 1000 + descent[1], np.zeros(3), np.array([0, 5 * distance_nm, 0])
    for _ in range(3):
        start_lb, mean_lb = (end_kg + cruise[1] + climb[1]) / KG_PER_LB, (end_kg + cruise[1] / 2) / KG_PER_LB
        climb = integrate_level_change(values, level * 100, start_lb, is_climb=True)
        mach = equations.find_long_range_mach(mean_lb)
        cruise_nm = distance_nm - (TAKE_OFF + climb + descent)[2]
        hours = cruise_nm / (mach * equations.sound_kt)
        fuel_lb = hours * equations.compute_level_flow_pph(mach, mean_lb)
        cruise = np.array([60 * hours, KG_PER_LB * fuel_lb, cruise_nm])
    return TAKE_OFF + climb + cruise + descent


def fit_parameters() -> Parameters:
    """Least squares. The long-range Mach determines the best-range speed, and the glide the drag."""
    means, deviations = np.array(list(PRIORS.values())).T
    cruise_points, holding_points = load_table_points("fitted"), load_holding_points("fitted")

    def build_parameters(z_scores: Array) -> Parameters:
        return dict(zip(PRIORS, map(float, means + deviations * z_scores), strict=True))

    def compute_residuals(z_scores: Array) -> Array:
        """Each is an error over its tolerance."""
        values = build_parameters(z_scores)
        fl350 = Equations(values, 35_000)
        tsfc = fl350.compute_level_flow_pph(0.79, 154_000) / fl350.compute_drag_lb(0.79, 154_000)
        throttle = fl350.compute_drag_lb(0.792, 80_000 / KG_PER_LB) / fl350.compute_max_thrust_lb(0.792)
        climb_nm = integrate_level_change(values, 35_000, 68_000 / KG_PER_LB, is_climb=True)[2]
        residuals = [
            *z_scores,
            (tsfc - CRUISE_TSFC) / 0.03,
            (throttle - CEILING_THROTTLE) / 0.01,
            (climb_nm / TYPICAL_CLIMB_NM - 1) / 0.05,
        ]
        for weight_lb, altitude_ft, mach, flow_pph in cruise_points:
            equations = Equations(values, altitude_ft)
            residuals.append((equations.compute_level_flow_pph(mach, weight_lb) / flow_pph - 1) / 0.005)
            residuals.append((equations.find_long_range_mach(weight_lb) - mach) / 0.004)
        for weight_lb, altitude_ft, mach, flow_pph in holding_points:
            predicted_pph = Equations(values, altitude_ft).compute_level_flow_pph(mach, weight_lb)
            residuals.append((predicted_pph / flow_pph - 1) / 0.007)
        for tonnes, level, *expected in BELOW_CRUISE["descent"]["fitted"]:
            residuals.extend((integrate_descent(values, tonnes, level) / expected - 1) / (0.05, 0.03, 0.01))
        for *trip, kg, minutes in BELOW_CRUISE["trip"]["fitted"]:
            residuals.extend((integrate_trip(values, *trip)[:2] / (minutes, kg) - 1) / 0.015)
        return np.array(residuals)

    return build_parameters(least_squares(compute_residuals, np.zeros(len(PRIORS)), ftol=1e-6).x)


def substitute_parameters(model_xml: str, values: Parameters) -> str:
    for name, value in values.items():
        model_xml, match_count = re.subn(rf'value="[^"]*">{name}<', f'value="{value:.5g}">{name}<', model_xml)
        assert match_count == 1, name
    return model_xml


def find_long_range_mach(compute_flow_pph: Callable[[float], float], initial_mach: float) -> float:
    """Return the Mach number above best range that gives 99% of the best range."""
    bounds = (initial_mach - 0.09, initial_mach + 0.03)
    best = minimize_scalar(
        lambda mach: -mach / compute_flow_pph(mach), bounds=bounds, options={"xatol": 0.002}
    )
    target_range = -LONG_RANGE_FRACTION * best.fun
    return float(
        brentq(lambda mach: mach / compute_flow_pph(mach) - target_range, best.x, bounds[1], xtol=1e-4)
    )


@contextmanager
def open_trimmed_flow(values: Parameters) -> Iterator[Callable[[Point, float], float]]:
    """Yield a function of a point and a Mach number that trims a copy of the model with `values`."""
    with TemporaryDirectory() as temporary_directory:
        shutil.copytree(AIRCRAFT_DIRECTORY, temporary_directory, dirs_exist_ok=True)
        # The table goes past maximum weight, and the search past MMO and maximum thrust.
        high_thrust_values = {**values, "engines/rated-thrust-lbs": 40_000.0}
        Path(temporary_directory, MODEL_PATH.name).write_text(
            substitute_parameters(MODEL_PATH.read_text(), high_thrust_values)
        )
        aircraft = load_aircraft(temporary_directory)
        limits = aircraft.limits.model_copy(update={"max_weight_lb": 300_000, "mmo": 0.9, "vmo_kt": 400})
        aircraft = aircraft.model_copy(update={"limits": limits})

        def compute_flow_pph(point: Point, mach: float) -> float:
            ias_kt = ias_from_mach(mach, compute_pressure_ratio(point.altitude_ft))
            # Northward, since flying east or west changes the apparent weight by 0.25%.
            return steady_fuel_flow_pph(
                aircraft, Condition(point.altitude_ft, point.weight_lb, ias_kt, heading_deg=0.0)
            )

        yield compute_flow_pph


def compute_jsbsim_errors(values: Parameters, points: list[Point]) -> Array:
    """Return a row for each point: JSBSim's relative fuel flow error, and its long-range Mach error."""
    with open_trimmed_flow(values) as compute_flow_pph:
        return np.array(
            [
                (
                    compute_flow_pph(point, point.mach) / point.flow_pph - 1,
                    find_long_range_mach(partial(compute_flow_pph, point), point.mach) - point.mach,
                )
                for point in points
            ]
        )


def compute_holding_errors(values: Parameters, points: list[Point]) -> Array:
    """Return JSBSim's relative fuel flow error at each point."""
    with open_trimmed_flow(values) as compute_flow_pph:
        return np.array([compute_flow_pph(point, point.mach) / point.flow_pph - 1 for point in points])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true", help="write the fitted values to b738.xml")
    write = parser.parse_args().write
    values = fit_parameters()
    for name, value in values.items():
        print(f"{name:32}{value:.5g}")
    print("\nIn JSBSim     fuel: mean  worst   Mach: mean   worst")
    for split in ("fitted", "held_out"):
        flow, mach = np.abs(compute_jsbsim_errors(values, load_table_points(split))).T
        print(
            f"{flow.size} {split:14}{flow.mean():7.2%}{flow.max():7.2%}{mach.mean():13.4f}{mach.max():8.4f}"
        )
    for split in ("fitted", "held_out"):
        flow = np.abs(compute_holding_errors(values, load_holding_points(split)))
        print(f"{flow.size} {split + ' holds':15}{flow.mean():7.2%}{flow.max():7.2%}")
    if write:
        write_atomically(MODEL_PATH, substitute_parameters(MODEL_PATH.read_text(), values).encode())


if __name__ == "__main__":
    main()
