"""The JSBSim properties that an embedded flight reads and writes on every tick."""

from collections.abc import Callable
from math import nan

import jsbsim

from sild.sims.model import find_driven_properties

type Getter = Callable[[], float]
type Setter = Callable[[float], bool]

_SURFACE_POSITIONS = ("fcs/elevator-pos-norm", "fcs/left-aileron-pos-norm", "fcs/rudder-pos-norm")


def _get_unknown() -> float:
    return nan


class BoundProperties:
    """Each is looked up once: access by name costs several times more than the call."""

    def __init__(self, fdm: jsbsim.FGFDMExec, engine_count: int) -> None:
        manager = fdm.get_property_manager()

        def bind_getter(name: str) -> Getter:
            node = manager.get_node(name)
            return _get_unknown if node is None else node.get_double_value

        def bind_setter(name: str) -> Setter:
            node = manager.get_node(name)
            assert node is not None, name
            return node.set_double_value

        self.get_lat_deg = bind_getter("position/lat-geod-deg")
        self.get_lon_deg = bind_getter("position/long-gc-deg")
        self.get_true_altitude_ft = bind_getter("position/h-sl-ft")
        self.get_climb_fps = bind_getter("velocities/h-dot-fps")
        self.get_ias_kt = bind_getter("velocities/vc-kts")
        self.get_mach = bind_getter("velocities/mach")
        self.get_tas_kt = bind_getter("velocities/vtrue-kts")
        self.get_ground_speed_fps = bind_getter("velocities/vg-fps")
        self.get_heading_deg = bind_getter("attitude/psi-deg")
        self.get_track_rad = bind_getter("flight-path/psi-gt-rad")
        self.get_pitch_deg = bind_getter("attitude/theta-deg")
        self.get_roll_deg = bind_getter("attitude/phi-deg")
        self.get_roll_rate_rps = bind_getter("velocities/p-rad_sec")
        self.get_pitch_rate_rps = bind_getter("velocities/q-rad_sec")
        self.get_yaw_rate_rps = bind_getter("velocities/r-rad_sec")
        self.get_weight_lb = bind_getter("inertia/weight-lbs")
        self.get_fuel_lb = bind_getter("propulsion/total-fuel-lbs")
        self.get_alpha_deg = bind_getter("aero/alpha-deg")
        self.get_beta_deg = bind_getter("aero/beta-deg")
        self.get_load_factor_g = bind_getter("accelerations/Nz")
        self.get_temperature_rankine = bind_getter("atmosphere/T-R")
        self.get_flaps = bind_getter("fcs/flap-pos-norm")
        self.get_speedbrake = bind_getter("fcs/speedbrake-pos-norm")
        driven = find_driven_properties(fdm, _SURFACE_POSITIONS)
        self.get_elevator_position, self.get_aileron_position, self.get_rudder_position = (
            bind_getter(name) if name in driven else _get_unknown for name in _SURFACE_POSITIONS
        )
        self.engine_count, engines = float(engine_count), range(engine_count)
        self.engine_getters = [
            (
                bind_getter(f"propulsion/engine[{index}]/fuel-flow-rate-pps"),
                bind_getter(f"propulsion/engine[{index}]/n1"),
            )
            for index in engines
        ]
        self.throttle_setters = [bind_setter(f"fcs/throttle-cmd-norm[{index}]") for index in engines]
        self.set_elevator = bind_setter("fcs/elevator-cmd-norm")
        self.set_aileron = bind_setter("fcs/aileron-cmd-norm")
        self.set_rudder = bind_setter("fcs/rudder-cmd-norm")
        self.set_speedbrake = bind_setter("fcs/speedbrake-cmd-norm")
        self.set_wind_north_fps = bind_setter("atmosphere/wind-north-fps")
        self.set_wind_east_fps = bind_setter("atmosphere/wind-east-fps")
        self.gust_setters = [bind_setter(f"atmosphere/gust-{axis}-fps") for axis in ("north", "east", "down")]
