"""What a simulator reports about the aircraft that it is flying."""

from math import nan
from typing import Literal, NamedTuple, Protocol

from sild.flight.condition import Condition
from sild.sims.link import Link
from sild.sims.udp import UdpPort

type EngineKind = Literal["jet", "turboprop", "piston"]


class AircraftDescription(NamedTuple):
    """The values are those that the model's author entered. An unreported one keeps its default."""

    name: str = ""  # X-Plane's ICAO type, like B738, or FlightGear's name, like c172p
    engine_count: int = 0
    engine_kind: EngineKind | None = None
    empty_weight_lb: float = nan
    max_weight_lb: float = nan
    max_fuel_lb: float = nan
    stall_speed_kt: float = nan  # clean; all speeds are indicated
    max_cruise_speed_kt: float = nan  # VNO
    never_exceed_speed_kt: float = nan  # VNE
    max_mach: float = nan


class LiveLink(Link, Protocol):
    """A link to an external simulator. Opened with no profile, it accepts any aircraft."""

    @property
    def port(self) -> UdpPort:
        """The port at which the simulator's frames arrive."""

    def describe_aircraft(self, now_s: float) -> AircraftDescription | None:
        """Return None until the simulator has answered. Meanwhile, call it and `receive_state` repeatedly."""

    def reposition_aircraft(self, start: Condition, now_s: float) -> None:
        """Start a new flight at `start`."""


def replace_nonpositive(value: float) -> float:
    """Return NaN in place of 0, which both simulators send for a value that the author left out."""
    return value if value > 0.0 else nan
