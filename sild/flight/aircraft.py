"""An aircraft is a directory: profile.toml, and a JSBSim model if it is to fly embedded."""

from math import sqrt
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, ValidationError

from sild.errors import InputError, build_validation_error
from sild.files import read_toml
from sild.flight.atmosphere import compute_pressure_ratio, ias_from_mach, mach_from_ias
from sild.flight.axes import AXIS_NAMES, Axes, Axis, sort_axes
from sild.flight.condition import Condition
from sild.flight.faults import Fault, FaultCode
from sild.paths import SHIPPED_DIRECTORY, expand_user

SHIPPED_AIRCRAFT = SHIPPED_DIRECTORY / "config" / "aircraft"
DEFAULT_AIRCRAFT = "b738"
PROFILE_FILE = "profile.toml"
ENGINE_PLACEHOLDER = "{engine}"  # in the name of a property or dataref, for each engine's index


class StrictModel(BaseModel):
    """The base of every file and message that users write: no unknown key, no NaN."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Limits(StrictModel):
    """The flight envelope and the weight limits."""

    vmo_kt: PositiveFloat
    mmo: float = Field(gt=0, lt=1)
    ceiling_ft: PositiveFloat
    empty_weight_lb: PositiveFloat
    max_weight_lb: PositiveFloat
    max_fuel_lb: PositiveFloat
    min_speed_kt: PositiveFloat  # clean, at maximum weight, with its margin over the stall
    max_bank_deg: float = Field(gt=0, le=60)
    max_climb_fpm: PositiveFloat
    max_alpha_deg: float = Field(12.0, ge=5, le=40)  # below the stall
    min_pitch_deg: float = Field(-15.0, ge=-60, le=-5)
    max_pitch_deg: float = Field(20.0, ge=5, le=60)
    min_load_factor_g: float = Field(0.0, ge=-3, le=0.5)
    max_load_factor_g: float = Field(2.0, ge=1.5, le=9)

    @property
    def max_hold_climb_fpm(self) -> float:
        """The limit on climb and descent rates while no thrust mode protects the speed."""
        return min(self.max_climb_fpm, 1500.0)

    def min_ias_kt(self, weight_lb: float) -> float:
        """Return the minimum clean speed at `weight_lb`."""
        return self.min_speed_kt * sqrt(weight_lb / self.max_weight_lb)

    def max_ias_kt(self, pressure: float) -> float:
        """Return the lower of VMO and MMO. `pressure` is static over sea-level pressure."""
        return min(self.vmo_kt, ias_from_mach(self.mmo, pressure))


class Cruise(StrictModel):
    """A typical cruise: the default start, and the speed at which the loop gains were tuned."""

    altitude_ft: PositiveFloat
    weight_lb: PositiveFloat
    speed_kt: PositiveFloat


class Planning(StrictModel):
    """What `sild plan` assumes. docs/planning.md gives the defaults."""

    baseline_speed: str | None = Field(None, pattern=r"^[1-9]\d{1,2}/M0\.\d{1,3}$")  # like 280/M0.78
    max_landing_weight_lb: PositiveFloat | None = None
    taxi_fuel_lb: NonNegativeFloat | None = None
    takeoff_fuel_lb: NonNegativeFloat | None = None
    approach_fuel_lb: NonNegativeFloat | None = None


class Loops(StrictModel):
    """Gains of the shipped controllers. Surfaces are in fractions of full travel."""

    speed_kp: PositiveFloat = 0.12  # with the next two: used when there is no schedule, and by the fallback
    speed_ki: float = Field(0.0013, ge=0)
    speed_kd: float = Field(0.0, ge=0)
    speed_ramp_kt_per_s: PositiveFloat = 0.5
    climb_fpm_per_ft: PositiveFloat = 6.0
    pitch_deg_per_path_deg: PositiveFloat = 1.0
    pitch_dps_per_path_deg: PositiveFloat = 0.2
    elevator_per_deg: PositiveFloat = 0.08
    elevator_per_deg_s: PositiveFloat = 0.02
    elevator_per_dps: float = Field(0.06, ge=0)
    heading_time_constant_s: PositiveFloat = 8.0
    roll_rate_dps: PositiveFloat = 5.0
    aileron_per_deg: PositiveFloat = 0.03
    aileron_per_deg_s: float = Field(0.003, ge=0)
    aileron_per_dps: float = Field(0.015, ge=0)
    rudder_per_dps: float = Field(0.05, ge=0)


class Aircraft(StrictModel):
    """A validated profile."""

    format: Literal[1]
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")
    description: str
    engines: int = Field(ge=1, le=8)
    limits: Limits
    cruise: Cruise
    loops: Loops = Loops()
    planning: Planning = Planning()
    jsbsim_model: str | None = Field(None, pattern=r"^[\w.-]+$")  # the model file, without .xml
    coarse_step: bool = False  # whether that model is accurate at 10 Hz, which speeds up its campaigns
    flightgear_properties: dict[str, str] = {}  # replacements for the default property names
    xplane_datarefs: dict[str, str | list[str]] = {}  # likewise; a list has one name for each engine
    axes: tuple[Axis, ...] = Field(AXIS_NAMES, min_length=1, max_length=3)  # those that may be engaged
    directory: Path
    file_name: str = Field(PROFILE_FILE, exclude=True)

    def check(self, start: Condition) -> None:
        """Refuse a condition outside the limits, naming the one that it violates."""
        if violation := self._find_violated_limit(start):
            raise InputError(f"{self.name}: {violation}")

    def find_unsupported_axes(self, axes: Axes) -> Fault | None:
        """Return a fault for those of `axes` that the profile does not support."""
        unsupported = axes.difference(self.axes)
        if not unsupported:
            return None
        supported_names = " and ".join(sort_axes(set(self.axes)))
        message = (
            f"the profile {self.name} supports only {supported_names}, not "
            f"{' or '.join(sort_axes(unsupported))}; engage {supported_names}, or edit its `axes`"
        )
        return Fault(FaultCode.WRONG_AIRCRAFT, message, unsupported)

    def _find_violated_limit(self, start: Condition) -> str | None:
        limits = self.limits
        altitude, weight = f"altitude {start.altitude_ft:,.0f} ft", f"weight {start.weight_lb:,.0f} lb"
        if start.altitude_ft > limits.ceiling_ft:
            return f"{altitude} is above the ceiling of {limits.ceiling_ft:,.0f} ft; fly lower"
        if not start.altitude_ft >= 500:
            return f"{altitude} is below the lowest start of 500 ft; write a flight level like FL350"
        if start.weight_lb > limits.max_weight_lb:
            return f"{weight} is above the maximum weight of {limits.max_weight_lb:,.0f} lb; load less"
        if not start.weight_lb > limits.empty_weight_lb:
            return f"{weight} is not above the empty weight of {limits.empty_weight_lb:,.0f} lb; load more"
        max_fuel_lb = min(limits.max_fuel_lb, start.weight_lb - limits.empty_weight_lb)
        if start.fuel_lb is not None and not 0 < start.fuel_lb <= max_fuel_lb:
            return f"fuel {start.fuel_lb:,.0f} lb does not fit at {weight}; load up to {max_fuel_lb:,.0f} lb"
        speed, pressure = f"speed {start.ias_kt:.0f} kt", compute_pressure_ratio(start.altitude_ft)
        if start.ias_kt > (max_ias_kt := limits.max_ias_kt(pressure)) + 1e-6:
            limit = f"VMO {limits.vmo_kt:g} kt" if max_ias_kt == limits.vmo_kt else f"MMO {limits.mmo:g}"
            return (
                f"{speed} (Mach {mach_from_ias(start.ias_kt, pressure):.3f}) exceeds {limit}; "
                f"fly at most {int(max_ias_kt)} kt at {altitude}"
            )
        if not start.ias_kt >= (min_ias_kt := limits.min_ias_kt(start.weight_lb)):
            return f"{speed} is below the minimum speed of {min_ias_kt:.0f} kt at {weight}; fly faster"
        return None


def list_shipped_aircraft() -> list[str]:
    """Return the names of the shipped aircraft."""
    return sorted(directory.name for directory in SHIPPED_AIRCRAFT.iterdir())


def load_aircraft(name_or_path: str | Path = DEFAULT_AIRCRAFT) -> Aircraft:
    """Load a shipped aircraft by name, an aircraft directory, or a profile's file.

    The simulator in a shipped name, like flightgear-c172p, is optional unless the rest is an existing path.
    """
    shipped = list_shipped_aircraft()
    path = SHIPPED_AIRCRAFT / name_or_path if name_or_path in shipped else expand_user(name_or_path)
    if not path.exists():
        full_names = (name for name in shipped if name.partition("-")[2] == name_or_path)
        path = next((SHIPPED_AIRCRAFT / name for name in full_names), path)
    if not path.exists():
        raise InputError(
            f"aircraft {str(name_or_path)!r:.200} is unknown: "
            f"use {', '.join(shipped)} or the path of a profile"
        )
    profile = path / PROFILE_FILE if path.is_dir() else path
    try:
        fields = read_toml(profile, "aircraft profile")
        return Aircraft.model_validate(
            {**fields, "directory": profile.parent.resolve(), "file_name": profile.name}
        )
    except ValidationError as error:
        raise build_validation_error(f"aircraft profile {profile}", error) from None


def get_aircraft_reference(aircraft: Aircraft) -> str:
    """Return an argument for `load_aircraft`. A shipped aircraft's name is valid on any machine."""
    if aircraft.file_name != PROFILE_FILE:
        return str(aircraft.directory / aircraft.file_name)
    is_shipped = aircraft.directory.parent == SHIPPED_AIRCRAFT.resolve()
    return aircraft.directory.name if is_shipped else str(aircraft.directory)
