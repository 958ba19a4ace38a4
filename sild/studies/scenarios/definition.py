"""The scenario file. Times are seconds after the start, once they are parsed."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict, Unpack

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from sild.errors import InputError, build_validation_error
from sild.files import read_toml, resolve_user_or_shipped
from sild.flight.aircraft import DEFAULT_AIRCRAFT, StrictModel
from sild.flight.condition import Turbulence
from sild.flight.units import parse_time_s
from sild.paths import SHIPPED_DIRECTORY
from sild.sims.faults import Duration
from sild.studies.scenarios.checks import Check
from sild.studies.scenarios.events import TimedEvent

FORMAT = 1
SHIPPED_SCENARIOS = SHIPPED_DIRECTORY / "config" / "scenarios"
MAX_DURATION_S = 86_400.0
MAX_EVENT_COUNT, MAX_CHECK_COUNT, MAX_CONTROLLER_COUNT = 10_000, 1_000, 100
MAX_SEED = 2**31 - 1

_Delay = Annotated[float, BeforeValidator(parse_time_s), Field(le=2)]


class Start(StrictModel):
    """The trimmed start, written like the flags of `sild fly`."""

    altitude: str | float | None = None
    weight: str | float | None = None
    speed: str | float | None = None
    heading: str | float | None = None
    wind: str = "0/0"
    turbulence: Turbulence = "none"


class Dispersion(StrictModel):
    """The largest deviation of each quantity. Draws are uniform, and 0 leaves a quantity alone."""

    weight: float = Field(0.05, ge=0, le=0.5)  # a fraction of the start's
    cg: float = Field(0.03, ge=0, le=0.5)  # a fraction of the mean aerodynamic chord
    aerodynamics: float = Field(0.05, ge=0, le=0.9)  # a fraction of each force and moment
    wind_kt: float | None = Field(None, ge=0, le=150)  # None: a tenth of the start's speed
    delay: _Delay = 0.1


class Scenario(StrictModel):
    """A validated file."""

    format: Literal[1] = 1
    name: str = Field("scenario", min_length=1, max_length=200)
    description: str = ""
    duration: Duration = Field(le=MAX_DURATION_S)
    aircraft: str = DEFAULT_AIRCRAFT
    schedule: str | None = None
    speed_law: str | None = None
    heading_law: str | None = None
    controllers: tuple[str, ...] = Field((), max_length=MAX_CONTROLLER_COUNT)
    tick_hz: float | None = Field(None, ge=2, le=1000)
    delay: _Delay = 0.0
    seed: int = Field(0, ge=0, le=MAX_SEED)
    start: Start = Start()
    dispersion: Dispersion = Dispersion()
    events: tuple[TimedEvent, ...] = Field((), max_length=MAX_EVENT_COUNT)
    checks: tuple[Check, ...] = Field((), max_length=MAX_CHECK_COUNT)

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        times_s = {f"events.{index}.at": event.at for index, event in enumerate(self.events)}
        for index, check in enumerate(self.checks):
            times_s |= {f"checks.{index}.from": check.from_s, f"checks.{index}.to": check.to_s or 0.0}
        for key, time_s in times_s.items():
            if time_s > self.duration:
                raise ValueError(
                    f"{key} = {time_s:g} s is after the end; the duration is {self.duration:g} s"
                )
        return self


class ScenarioOptions(TypedDict, total=False):
    """Each replaces the file's key of that name, unless it is None. `variables` replace its variables."""

    aircraft: str | Path | None
    schedule: str | Path | None
    speed_law: str | None
    heading_law: str | None
    controllers: str | Iterable[str] | None
    duration: str | float | None
    tick_hz: float | None
    delay: str | float | None
    seed: int | None
    altitude: str | float | None
    weight: str | float | None
    speed: str | float | None
    heading: str | float | None
    wind: str | None
    turbulence: Turbulence | None
    variables: Mapping[str, str | float] | None


def find_scenario_file(name_or_path: str | Path) -> Path:
    """Return the user's file, or else the shipped scenario of that name."""
    path = resolve_user_or_shipped(name_or_path, SHIPPED_SCENARIOS, ".toml")
    if not path.exists():
        names = ", ".join(sorted(file.stem for file in SHIPPED_SCENARIOS.glob("*.toml")))
        raise InputError(f"scenario {path}: no such file; name a file, or one of {names}")
    return path


def load_scenario(name_or_path: str | Path | None, **options: Unpack[ScenarioOptions]) -> Scenario:
    """With None, the scenario has no events or checks, and lasts as long as any may."""
    if unknown := options.keys() - ScenarioOptions.__annotations__.keys():
        raise TypeError(f"{min(unknown)} is not an option: use {', '.join(ScenarioOptions.__annotations__)}")
    overrides: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    source, fields = "the options", dict[str, Any](duration=MAX_DURATION_S)
    if name_or_path is not None:
        path = find_scenario_file(name_or_path)
        source, fields = f"scenario {path}", {"name": path.stem, **read_toml(path, "scenario")}
        if isinstance(version := fields.get("format"), int) and version > FORMAT:
            raise InputError(f"{source} has format {version}; sild reads up to {FORMAT}, so upgrade it")
    variables = _merge_variables(fields.pop("variables", {}), overrides.pop("variables", {}), source)
    fields = _substitute_variables(fields, variables, source)
    for key in ("aircraft", "schedule"):
        if key in overrides:
            overrides[key] = str(overrides[key])
        elif name_or_path is not None and isinstance(fields.get(key), str):
            fields[key] = _resolve_beside(path, fields[key])
    if isinstance(controllers := overrides.get("controllers"), str):
        overrides["controllers"] = [controllers]
    start = {name: overrides.pop(name) for name in Start.model_fields if name in overrides}
    if start and isinstance(fields.setdefault("start", {}), dict):
        fields["start"] |= start
    try:
        return Scenario.model_validate(fields | overrides)
    except ValidationError as error:
        raise build_validation_error(source, error) from None


def _resolve_beside(scenario_path: Path, name: str) -> str:
    """A relative path starts at the scenario's directory. Anything else is a shipped name."""
    path = scenario_path.parent / name
    return str(path.resolve()) if path.exists(follow_symlinks=False) else name


def _merge_variables(declared: Any, overrides: Mapping[str, Any], source: str) -> dict[str, Any]:
    if not isinstance(declared, dict) or any(isinstance(value, dict | list) for value in declared.values()):
        raise InputError(f"{source}: variables must be a table of numbers and strings")
    if unknown := overrides.keys() - declared.keys():
        raise InputError(
            f"{source} has no variable {min(unknown)!r:.60}; it has {', '.join(declared) or 'none'}"
        )
    return declared | dict(overrides)


def _substitute_variables(value: Any, variables: dict[str, Any], source: str) -> Any:
    """A string that is exactly `$name` becomes that variable's value."""
    match value:
        case dict():
            return {key: _substitute_variables(part, variables, source) for key, part in value.items()}
        case list():
            return [_substitute_variables(part, variables, source) for part in value]
        case str() if value.startswith("$") and value[1:].isidentifier():
            if value[1:] not in variables:
                raise InputError(f"{source} uses {value:.60}; define it in [variables]")
            return variables[value[1:]]
    return value
