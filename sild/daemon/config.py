"""The daemon's configuration: flags over environment over a TOML file over defaults."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from sild import paths
from sild.errors import InputError, build_validation_error
from sild.files import read_toml, resolve_user_or_shipped
from sild.flight import units
from sild.flight.aircraft import DEFAULT_AIRCRAFT, StrictModel
from sild.flight.condition import Turbulence
from sild.navigation.route import SHIPPED_ROUTES
from sild.paths import expand_user
from sild.runtime.setpoints import DEFAULT_TRANSITION_ALTITUDE_FT
from sild.sims.link import Address
from sild.sims.live_links import parse_link_addresses
from sild.sims.settings import XPlaneSettings

Simulator = Literal["jsbsim", "xplane", "flightgear"]

_ENV_PREFIX = "SILD_"
_PATH_KEYS = ("socket", "log_dir", "learning_dir", "schedule", "route", "budget_model", "weather")


def _make_absolute(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    return expand_user(path).absolute()


def _find_route(name_or_path: Path) -> Path:
    return resolve_user_or_shipped(name_or_path, SHIPPED_ROUTES, ".csv")


_Path = Annotated[Path, AfterValidator(_make_absolute)]
_Address = Annotated[str, Field(coerce_numbers_to_str=True)]  # a port alone may be a number


class Start(StrictModel):
    """Where embedded JSBSim starts. An omitted value comes from the route, or the typical cruise."""

    altitude: Annotated[float, BeforeValidator(units.parse_altitude_ft)] | None = None
    weight: Annotated[float, BeforeValidator(units.parse_weight_lb)] | None = None
    speed: Annotated[str, BeforeValidator(lambda value: str(units.parse_speed(value)))] | None = None
    heading: Annotated[float, BeforeValidator(units.parse_heading_deg)] | None = None
    wind: str = "0/0"
    turbulence: Turbulence = "none"
    seed: int = Field(0, ge=0, lt=2**31)


class Laws(StrictModel):
    """The laws to start with."""

    speed: str | None = None
    heading: str | None = None


class Config(BaseSettings):
    """Every setting of `sild run`."""

    model_config = SettingsConfigDict(
        env_prefix=_ENV_PREFIX, env_nested_delimiter="__", extra="forbid", frozen=True, allow_inf_nan=False
    )

    sim: Simulator = "jsbsim"
    aircraft: str = DEFAULT_AIRCRAFT
    listen: _Address | None = None
    send: _Address | None = None
    socket: _Path = Field(default_factory=paths.get_default_socket)
    log_dir: _Path = Field(default_factory=paths.get_default_log_directory)
    learning_dir: _Path = Field(default_factory=paths.get_default_learning_directory)
    schedule: _Path | None = None
    route: Annotated[Path, AfterValidator(_find_route), AfterValidator(_make_absolute)] | None = None
    budget_model: _Path | None = None
    weather: _Path | None = None
    isa_deviation: float | None = None
    plugins: Annotated[
        list[_Path] | _Path, AfterValidator(lambda value: value if isinstance(value, list) else [value])
    ] = []
    tick_hz: float = Field(50.0, ge=5, le=1000)
    tick_on_frame: bool = False
    telemetry_hz: float = Field(1.0, gt=0, le=50)
    release_after_s: float = Field(5.0, ge=1, le=60)
    log_file_mb: float = Field(64.0, ge=0.01, le=4096)
    speed_up: int = Field(1, ge=1, le=200)
    transition_altitude: Annotated[
        float, BeforeValidator(units.parse_altitude_ft), Field(ge=0, le=60_000)
    ] = DEFAULT_TRANSITION_ALTITUDE_FT
    laws: Laws = Laws()
    controllers: list[str] = []
    start: Start = Start()
    xplane: XPlaneSettings = XPlaneSettings()

    @property
    def plugin_directories(self) -> list[Path]:
        return self.plugins if isinstance(self.plugins, list) else [self.plugins]

    @property
    def listen_address(self) -> Address:
        return parse_link_addresses(self.sim, self.listen, None)[0]

    @property
    def send_address(self) -> Address:
        return parse_link_addresses(self.sim, None, self.send)[1]


def _read_file(path: Path) -> dict[str, Any]:
    """A path in the file is relative to the file, since a service has no useful working directory."""

    def resolve_path(value: Any) -> Any:
        if isinstance(value, list):
            return [resolve_path(element) for element in value]
        return path.parent / expand_user(value) if isinstance(value, str) else value

    fields = read_toml(path, "configuration")
    if isinstance(route := fields.get("route"), str) and not (path.parent / route).exists():
        shipped_path = _find_route(Path(route))
        fields["route"] = str(shipped_path) if shipped_path.parent == SHIPPED_ROUTES else route
    fields |= {key: resolve_path(fields[key]) for key in (*_PATH_KEYS, "plugins") if key in fields}
    if "/" in str(fields.get("aircraft")):
        fields["aircraft"] = str(resolve_path(fields["aircraft"]))
    return fields


def _read_environment() -> dict[str, Any]:
    for variable in os.environ:
        key = variable.removeprefix(_ENV_PREFIX).partition("__")[0].lower()
        if variable.startswith(_ENV_PREFIX) and key not in (*Config.model_fields, "config"):
            raise InputError(f"environment variable {variable} names no setting: unset or correct it")
    try:
        return EnvSettingsSource(Config)()
    except SettingsError as error:
        raise InputError(f"environment: {error}; set one key at a time, like SILD_START__SEED=1") from None


def _merge_settings(lower: dict[str, Any], higher: dict[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in higher.items():
        if isinstance(value, dict) and isinstance(below := merged.get(key, {}), dict):
            merged[key] = _merge_settings(below, value)
        elif value is not None:
            merged[key] = value
    return merged


def load_config(path: Path | str | None = None, **flags: Any) -> Config:
    """Merge and validate the settings. A flag that is None was not set."""
    path = path or paths.find_config_file()
    fields = _merge_settings(
        _merge_settings(_read_file(Path(path)) if path else {}, _read_environment()), flags
    )
    try:
        return Config.model_validate(fields)
    except ValidationError as error:
        raise build_validation_error(f"configuration {path}" if path else "configuration", error) from None
