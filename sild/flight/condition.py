"""Flight conditions: where a flight starts, and what a schedule is looked up by."""

from dataclasses import dataclass
from math import isfinite
from typing import Literal, NamedTuple, Protocol

from sild.flight.state import State
from sild.flight.units import wrap_180
from sild.flight.weather import Weather

Turbulence = Literal["none", "light", "moderate", "severe"]


@dataclass(frozen=True, slots=True)
class Condition:
    """The start of a flight. `altitude_ft` is pressure altitude."""

    altitude_ft: float
    weight_lb: float
    ias_kt: float
    heading_deg: float = 90.0
    wind_from_deg: float = 0.0
    wind_kt: float = 0.0
    turbulence: Turbulence = "none"
    seed: int = 0
    lat_deg: float = 45.0
    lon_deg: float = -30.0
    fuel_lb: float | None = None  # None: the simulator splits the load between fuel and payload
    weather: Weather | None = None  # `wind_kt` is added to its wind


class _TypicalCruise(Protocol):
    @property
    def altitude_ft(self) -> float: ...

    @property
    def weight_lb(self) -> float: ...


class FlightCondition(NamedTuple):
    """The axes of a gain schedule."""

    altitude_ft: float
    weight_lb: float
    wind_kt: float
    wind_angle_deg: float  # 0 is a headwind and 180 a tailwind

    @classmethod
    def from_state(cls, state: State, cruise: _TypicalCruise) -> FlightCondition:
        """An unknown altitude or weight is taken from `cruise`, and an unknown wind as calm."""
        angle_deg = abs(wrap_180(state.wind_from_deg - state.heading_deg))
        has_wind = state.wind_kt > 0 and isfinite(angle_deg)
        return cls(
            state.altitude_ft if isfinite(state.altitude_ft) else cruise.altitude_ft,
            state.weight_lb if state.weight_lb > 0 else cruise.weight_lb,
            state.wind_kt if has_wind else 0.0,
            angle_deg if has_wind else 0.0,
        )
