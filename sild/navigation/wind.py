"""Wind estimation from the aircraft's ground and air velocities."""

from math import cos, isfinite, radians, sin

from sild.flight.state import State
from sild.flight.weather import compute_wind_direction_and_speed

_TIME_CONSTANT_S = 30.0


def compute_wind_vector_kt(state: State) -> tuple[float, float]:
    """Return the wind's north and east components: the ground velocity minus the air velocity."""
    track_rad, heading_rad = radians(state.track_deg), radians(state.heading_deg)
    return (
        state.ground_speed_kt * cos(track_rad) - state.tas_kt * cos(heading_rad),
        state.ground_speed_kt * sin(track_rad) - state.tas_kt * sin(heading_rad),
    )


class WindEstimator:
    """The simulator's wind if it reports one, or else a low-pass filtered estimate from the drift."""

    def __init__(self) -> None:
        self._vector_kt: tuple[float, float] | None = None

    def estimate_wind(self, state: State, dt_s: float) -> tuple[float, float]:
        """Return `(wind_from_deg, wind_kt)`. `dt_s` is the time since the previous call."""
        if isfinite(state.wind_kt + state.wind_from_deg):
            return state.wind_from_deg, state.wind_kt
        north_kt, east_kt = compute_wind_vector_kt(state)
        previous_north_kt, previous_east_kt = self._vector_kt or (north_kt, east_kt)
        decay = _TIME_CONSTANT_S / (_TIME_CONSTANT_S + dt_s)
        self._vector_kt = (
            north_kt + decay * (previous_north_kt - north_kt),
            east_kt + decay * (previous_east_kt - east_kt),
        )
        return compute_wind_direction_and_speed(*self._vector_kt)
