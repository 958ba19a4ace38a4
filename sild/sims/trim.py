"""Trim a JSBSim model for steady level flight.

JSBSim's own trim stops at a thrust error of about 0.05%, which is noise to an optimizer, and does not
report why it failed. This is Newton's method on pitch, throttle and pitch trim. A propeller aircraft, or a
model on which that fails, takes the slower `SettledTrim`. JSBSim's own trim is the last fallback.
"""

from functools import partial
from math import cos, radians, sin, sqrt

import jsbsim
import numpy as np
from numpy.typing import NDArray

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import (
    compute_standard_tas_kt,
)
from sild.flight.condition import Condition
from sild.flight.units import FPS_PER_KT
from sild.flight.weather import compute_wind_components_kt
from sild.sims.air_mass import EARTH_RADIUS_FT, AirMass
from sild.sims.settled_trim import (
    SettledTrim,
    TrimConvergenceError,
    TrimLimitError,
    has_propeller,
    run_with_fixed_airframe,
)

# The elements are pitch (rad), throttle and pitch trim.
_INITIAL_GUESS = (0.04, 0.7, 0.0)
_LOWER_BOUNDS = (-0.15, 0.0, -1.0)
_UPPER_BOUNDS = (0.3, 1.0, 1.0)

_DIFFERENCE_STEP = 1e-5
_ACCELERATION_TOLERANCE = 1e-5  # ft/s² and rad/s²
_MAX_ROLL_ACCELERATION_RPS2 = 1e-3
_MAX_ITERATIONS = 15


def trim_level_flight(
    fdm: jsbsim.FGFDMExec, aircraft: Aircraft, start: Condition, air_mass: AirMass
) -> float:
    """Return the trimmed throttle. Raise InputError, naming the limit, if `start` cannot be held."""
    set_initial_conditions(fdm, start, air_mass)
    throttle = None if has_propeller(fdm) else _trim_by_newton(fdm, aircraft)
    if throttle is None:
        try:
            throttle = _trim_with_fallback(fdm, start, air_mass)
        except (TrimLimitError, TrimConvergenceError) as error:
            raise InputError(
                f"{aircraft.name} cannot hold {start.ias_kt:.0f} kt at {start.altitude_ft:,.0f} ft and "
                f"{start.weight_lb:,.0f} lb: {error}"
            ) from None
    # Both branches bring the fuel flow properties to their steady values.
    if has_propeller(fdm):
        fdm.set_trim_status(False)
        run_with_fixed_airframe(fdm, 1)
    else:
        fdm.get_propulsion().get_steady_state()
        fdm.set_trim_status(False)
        fdm.run_ic()
    return throttle


def _trim_by_newton(fdm: jsbsim.FGFDMExec, aircraft: Aircraft) -> float | None:
    throttle_properties = [f"fcs/throttle-cmd-norm[{index}]" for index in range(aircraft.engines)]
    propulsion = fdm.get_propulsion()

    def compute_accelerations(controls: NDArray[np.float64]) -> NDArray[np.float64]:
        fdm["ic/theta-rad"], throttle, fdm["fcs/pitch-trim-cmd-norm"] = controls
        for name in throttle_properties:
            fdm[name] = throttle
        fdm.run_ic()
        return np.array([fdm[f"accelerations/{name}_sec2"] for name in ("wdot-ft", "udot-ft", "qdot-rad")])

    fdm.set_trim_status(True)  # actuators and spools pass their input straight through
    fdm.run_ic()
    propulsion.init_running(-1)
    controls = np.array(_INITIAL_GUESS)
    for _ in range(_MAX_ITERATIONS):
        residuals = compute_accelerations(controls)
        has_converged = np.abs(residuals).max() < _ACCELERATION_TOLERANCE
        if has_converged or not np.isfinite(residuals).all():
            break
        differences = [
            residuals - compute_accelerations(controls - step) for step in np.eye(3) * _DIFFERENCE_STEP
        ]
        jacobian = np.array(differences).T / _DIFFERENCE_STEP
        unbounded = controls - np.linalg.lstsq(jacobian, residuals)[0]
        controls = np.clip(unbounded, np.add(_LOWER_BOUNDS, _DIFFERENCE_STEP), _UPPER_BOUNDS)
    is_symmetric = abs(fdm["accelerations/pdot-rad_sec2"]) < _MAX_ROLL_ACCELERATION_RPS2
    return float(controls[1]) if has_converged and is_symmetric else None


def _trim_with_fallback(fdm: jsbsim.FGFDMExec, start: Condition, air_mass: AirMass) -> float:
    try:
        return SettledTrim(fdm, partial(set_initial_conditions, fdm, start, air_mass)).find_throttle()
    except TrimConvergenceError as error:
        set_initial_conditions(fdm, start, air_mass)
        fdm["fcs/roll-trim-cmd-norm"] = fdm["fcs/yaw-trim-cmd-norm"] = 0.0
        try:
            fdm.do_trim(jsbsim.TrimMode.LONGITUDINAL)
        except jsbsim.TrimFailureError:
            raise TrimConvergenceError(
                f"{error}, and JSBSim's own trim fails too; check its engines and pitch trim"
            ) from None
    return fdm["fcs/throttle-cmd-norm"]


def set_initial_conditions(
    fdm: jsbsim.FGFDMExec, start: Condition, air_mass: AirMass, sideslip_rad: float = 0.0
) -> None:
    """The order matters: position, then wind, then a ground velocity that later changes of pitch keep."""
    tas_fps = compute_standard_tas_kt(start.ias_kt, start.altitude_ft) * FPS_PER_KT
    tas_fps *= sqrt(air_mass.compute_expansion(start.altitude_ft))
    geopotential_ft = air_mass.compute_true_altitude_ft(start.altitude_ft)
    course_rad = radians(start.heading_deg) + sideslip_rad
    north, east = cos(course_rad), sin(course_rad)
    wind_north_kt, wind_east_kt = compute_wind_components_kt(start.wind_from_deg, start.wind_kt)
    north_fps, east_fps = (
        tas_fps * north + wind_north_kt * FPS_PER_KT,
        tas_fps * east + wind_east_kt * FPS_PER_KT,
    )
    fdm["gear/gear-cmd-norm"] = fdm["gear/gear-pos-norm"] = 0.0
    fdm["ic/lat-geod-deg"] = start.lat_deg
    fdm["ic/long-gc-deg"] = start.lon_deg
    fdm["ic/h-sl-ft"] = geopotential_ft * EARTH_RADIUS_FT / (EARTH_RADIUS_FT - geopotential_ft)
    fdm["ic/psi-true-deg"] = start.heading_deg
    fdm["ic/vw-mag-fps"] = start.wind_kt * FPS_PER_KT
    fdm["ic/vw-dir-deg"] = start.wind_from_deg + 180.0
    fdm["ic/vn-fps"], fdm["ic/ve-fps"], fdm["ic/vd-fps"] = north_fps, east_fps, 0.0
    # Level flight follows the Earth's curvature.
    fdm["ic/q-rad_sec"] = -(north_fps * north + east_fps * east) / EARTH_RADIUS_FT
