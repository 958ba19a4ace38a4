"""The faults that can be injected into a flight, as users write them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from sild.flight.aircraft import StrictModel
from sild.flight.axes import COMMAND_AXES
from sild.flight.state import State
from sild.flight.units import parse_duration_s

CONTROL_FIELDS = ("throttle", "elevator", "aileron", "rudder")
SENSOR_FIELDS = tuple(name for name in State._fields if name not in ("time_s", *CONTROL_FIELDS))


def _check_sensor(name: str) -> str:
    if name not in SENSOR_FIELDS:
        raise ValueError(f"it is not a sensor; use {', '.join(SENSOR_FIELDS)}")
    return name


def _check_actuator(name: str) -> str:
    if name not in COMMAND_AXES:
        raise ValueError(f"it is not an actuator; use {', '.join(COMMAND_AXES)}")
    return name


Duration = Annotated[float, BeforeValidator(parse_duration_s)]  # seconds
_Sensor = Annotated[str, AfterValidator(_check_sensor)]
_Actuator = Annotated[str, AfterValidator(_check_actuator)]
_WindSpeed = Annotated[float, Field(ge=-150, le=150)]


class SensorNoise(StrictModel):
    """White Gaussian noise with the standard deviation `std`, in the signal's unit."""

    kind: Literal["sensor_noise"]
    signal: _Sensor
    std: float = Field(gt=0, le=1e6)
    duration: Duration | None = None


class SensorBias(StrictModel):
    """`value` is added to the signal."""

    kind: Literal["sensor_bias"]
    signal: _Sensor
    value: float = Field(ge=-1e6, le=1e6)
    duration: Duration | None = None


class SensorDropout(StrictModel):
    """Each sample is lost with `probability`, and the last one is held. With no `signal`, of every sensor."""

    kind: Literal["sensor_dropout"]
    signal: _Sensor | None = None
    probability: float = Field(1.0, gt=0, le=1)
    duration: Duration | None = None


class SensorDelay(StrictModel):
    """The signal is `delay` old. With no `signal`, the whole state is."""

    kind: Literal["sensor_delay"]
    signal: _Sensor | None = None
    delay: Duration = Field(le=60)
    duration: Duration | None = None


class ActuatorStuck(StrictModel):
    """The control stays at `value`, or else where it was."""

    kind: Literal["actuator_stuck"]
    signal: _Actuator
    value: float | None = Field(None, ge=-1, le=1)
    duration: Duration | None = None

    @model_validator(mode="after")
    def _check_value(self) -> Self:
        if COMMAND_AXES[self.signal] == "thrust" and (self.value or 0.0) < 0.0:
            raise ValueError(f"value = {self.value} must be from 0 to 1 for {self.signal}")
        return self


class ActuatorSlow(StrictModel):
    """A first-order lag, then a limit on the change of the command in a second."""

    kind: Literal["actuator_slow"]
    signal: _Actuator
    time_constant: Duration | None = None
    rate_limit: PositiveFloat | None = None
    duration: Duration | None = None

    @model_validator(mode="after")
    def _check_effect(self) -> Self:
        if self.time_constant is None and self.rate_limit is None:
            raise ValueError("add time_constant, rate_limit or both")
        return self


class EngineFailure(StrictModel):
    """The engine stops for the rest of the flight. Engines are numbered from 1."""

    kind: Literal["engine_failure"]
    engine: int = Field(1, ge=1)


class WindChange(StrictModel):
    """Over `duration`, a gust rises and falls as 1 - cosine, and a shear rises linearly and then stays.

    The directions are relative to the heading at its start. A positive crosswind is from the right.
    """

    kind: Literal["gust", "wind_shear"]
    headwind_kt: _WindSpeed = 0.0
    crosswind_kt: _WindSpeed = 0.0
    updraft_kt: _WindSpeed = 0.0
    duration: Duration

    @model_validator(mode="after")
    def _check_effect(self) -> Self:
        if not (self.headwind_kt or self.crosswind_kt or self.updraft_kt):
            raise ValueError("add headwind_kt, crosswind_kt or updraft_kt")
        return self


type SensorFault = SensorNoise | SensorBias | SensorDropout | SensorDelay
type ActuatorFault = ActuatorStuck | ActuatorSlow
InjectedFault = Annotated[
    SensorNoise
    | SensorBias
    | SensorDropout
    | SensorDelay
    | ActuatorStuck
    | ActuatorSlow
    | EngineFailure
    | WindChange,
    Field(discriminator="kind"),
]
# These act on the physics, so only embedded JSBSim can have them.
PLANT_FAULTS = (EngineFailure, WindChange)
