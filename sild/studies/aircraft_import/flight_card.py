"""The acceptance flight of an imported aircraft: the shipped scenario `acceptance`, scaled to its limits."""

from dataclasses import dataclass
from math import radians, tan

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.atmosphere import compute_standard_tas_kt
from sild.flight.kinematics import TURN_RATE_DPS_KT
from sild.studies.scenarios.definition import SHIPPED_SCENARIOS, load_scenario
from sild.studies.scenarios.runs import fly_offline
from sild.studies.scenarios.setup import ScenarioSetup

_SPEED_STEP_FRACTION = 0.06
_TURN_DEG = 60.0
_CLIMB_MINUTES = 0.75
_SETTLING_S = 60.0
_MIN_AVERAGING_S = 20.0
_AVERAGING_DISTANCE_NM = 2.5  # about nine gust scale lengths


@dataclass(frozen=True)
class ManeuverResult:
    """The errors are means over 2.5 nm or at least 20 s, once the maneuver has had time to settle."""

    maneuver: str
    speed_error_kt: float
    heading_error_deg: float
    altitude_error_ft: float


def _scale_variables(aircraft: Aircraft) -> dict[str, float]:
    cruise, limits = aircraft.cruise, aircraft.limits
    tas_kt = compute_standard_tas_kt(cruise.speed_kt, cruise.altitude_ft)
    # The cruise is nearer the highest level speed than the lowest, so the step is down and back.
    speed_range_kt = cruise.speed_kt - limits.min_ias_kt(cruise.weight_lb)
    step_kt = min(_SPEED_STEP_FRACTION * cruise.speed_kt, speed_range_kt / 2)
    climb_ft = min(_CLIMB_MINUTES * limits.max_climb_fpm, limits.ceiling_ft - cruise.altitude_ft)
    ramp_s = step_kt / aircraft.loops.speed_ramp_kt_per_s
    turn_rate_dps = TURN_RATE_DPS_KT * tan(radians(limits.max_bank_deg)) / tas_kt
    durations_s = {
        "deceleration": ramp_s,
        "acceleration": ramp_s,
        "turn": 1.5 * _TURN_DEG / turn_rate_dps,
        "climb": 1.5 * 60.0 * _CLIMB_MINUTES,
    }
    variables, time_s = {"speed_down_kt": -step_kt, "speed_up_kt": step_kt, "climb_ft": climb_ft}, 0.0
    for maneuver, duration_s in durations_s.items():
        variables[f"{maneuver}_settled_s"] = time_s = time_s + duration_s + _SETTLING_S
        time_s += max(3600.0 * _AVERAGING_DISTANCE_NM / tas_kt, _MIN_AVERAGING_S)
        variables[f"{maneuver}_end_s"] = time_s
    return variables


def fly_card(aircraft: Aircraft, seed: int = 0) -> list[ManeuverResult]:
    """Fly from the cruise, with delay and light turbulence. Raise InputError on a warning or large error."""
    card = load_scenario(
        SHIPPED_SCENARIOS / "acceptance.toml",
        speed=aircraft.cruise.speed_kt,
        variables=_scale_variables(aircraft),
    )
    run = fly_offline(ScenarioSetup(card, profile=aircraft), seed)
    if failures := [*run.errors, *run.describe_failed_checks()]:
        raise InputError(f"the flight card fails: {'; '.join(failures[:1] if run.errors else failures)}")
    errors: dict[str, dict[str, float]] = {}
    for check in run.checks:
        maneuver, separator, quantity = check["name"].partition(": ")
        if separator:
            errors.setdefault(maneuver, {})[quantity] = check["lowest"]
    return [ManeuverResult(maneuver, **means) for maneuver, means in errors.items()]
