"""Unit conversion factors, parsers of quantities with units, and range reduction."""

import re
from math import isfinite, nan
from typing import Literal, NamedTuple

from sild.errors import InputError

M_PER_FT = 0.3048
M_PER_NM = 1852.0
KG_PER_LB = 0.45359237
MPS_PER_KT = M_PER_NM / 3600.0
FPS_PER_KT = MPS_PER_KT / M_PER_FT
HPA_PER_INHG = 33.86389
GRAVITY_MPS2 = 9.80665

# Factors to sild's internal units. In each key, `#` is a placeholder for the number.
ALTITUDE_UNITS = {"#ft": 1.0, "#feet": 1.0, "fl#": 100.0} | dict.fromkeys(
    ("#m", "#metres", "#meters"), 1 / M_PER_FT
)
WEIGHT_UNITS = {"#lb": 1.0, "#lbs": 1.0, "#kg": 1 / KG_PER_LB} | dict.fromkeys(
    ("#t", "#tonnes"), 1000 / KG_PER_LB
)
SPEED_UNITS = dict.fromkeys(("#kt", "#kts", "#knots"), 1.0)
DURATION_UNITS = {"#s": 1.0, "#min": 60.0, "#h": 3600.0}
ANGLE_UNITS = dict.fromkeys(("#deg", "#degrees", "#°"), 1.0)

_QUANTITY_PATTERN = re.compile(r"([a-z]*) ?([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?([a-z°]*)")
# In tonnes or hours, a comma is more likely a decimal separator.
_THOUSANDS_PATTERN = re.compile(r"[1-9]\d{0,2},\d{3} ?(ft|lbs?|kg|m)?")


class Speed(NamedTuple):
    """A speed request: indicated knots, a Mach number, or the schedule's economy speed.

    A Mach number is flown only where it is slower than `changeover_kt`. None is the aircraft's default.
    """

    kind: Literal["kt", "mach", "econ"]
    value: float = 0.0
    changeover_kt: float | None = None

    def __str__(self) -> str:
        if self.changeover_kt:
            return f"{self.changeover_kt:g}/M{self.value:g}"
        return {"kt": f"{self.value:g}", "mach": f"M{self.value:g}", "econ": "econ"}[self.kind]


def _parse_quantity(quantity: str | float, label: str, factors: dict[str, float], examples: str) -> float:
    text = str(quantity).strip().lower()
    if _THOUSANDS_PATTERN.fullmatch(text):
        text = text.replace(",", "")
    value = nan
    if match := _QUANTITY_PATTERN.fullmatch(text[:64]):
        prefix, number, suffix = match.groups()
        value = float(number) * ({"#": 1.0} | factors).get(f"{prefix}#{suffix}", nan)
    if not isfinite(value):
        raise InputError(f"{label} {quantity!r:.40} is not understood: write it like {examples}")
    return value


def parse_altitude_ft(quantity: str | float) -> float:
    """Convert `35000`, `FL350` or `10668m` to feet."""
    return _parse_quantity(quantity, "altitude", ALTITUDE_UNITS, "35000, FL350 or 10668m")


def parse_weight_lb(quantity: str | float) -> float:
    """Convert `140000`, `65t` or `65000kg` to pounds."""
    return _parse_quantity(quantity, "weight", WEIGHT_UNITS, "140000, 65t or 65000kg")


def parse_duration_s(quantity: str | float) -> float:
    """Convert `600`, `10min` or `2h` to a positive number of seconds."""
    duration_s = _parse_quantity(quantity, "duration", DURATION_UNITS, "600, 10min or 2h")
    if duration_s <= 0:
        raise InputError(f"duration {quantity!r} must be more than 0")
    return duration_s


def parse_time_s(quantity: str | float) -> float:
    """Like `parse_duration_s`, but 0 is allowed."""
    time_s = _parse_quantity(quantity, "time", DURATION_UNITS, "0, 30s or 10min")
    if time_s < 0:
        raise InputError(f"time {quantity!r} must not be negative")
    return time_s


def parse_heading_deg(quantity: str | float) -> float:
    """Parse a heading from 0 to 360 degrees; 360 becomes 0."""
    heading_deg = _parse_quantity(quantity, "heading", ANGLE_UNITS, "270")
    if not 0 <= heading_deg <= 360:
        raise InputError(f"heading {quantity!r} must be from 0 to 360 degrees")
    return heading_deg % 360.0


def parse_speed(quantity: str | float | Speed) -> Speed:
    """Parse `270` (indicated knots), `M0.78`, `280/M0.78` (the slower of the two) or `econ`."""
    if isinstance(quantity, Speed):
        return quantity
    text = str(quantity).strip().lower()
    if text == "econ":
        return Speed("econ")
    if "/" in text:
        return _parse_speed_schedule(text)
    value = _parse_quantity(quantity, "speed", SPEED_UNITS | {"m#": 1.0}, "270, M0.78 or econ")
    if text.startswith("m"):
        if not 0 < value < 1:
            raise InputError(f"speed {quantity!r} must be between Mach 0 and 1, like M0.78")
        return Speed("mach", value)
    if not 1 <= value <= 1000:
        raise InputError(f"speed {quantity!r} must be from 1 to 1000 kt; write a Mach number like M0.78")
    return Speed("kt", value)


def _parse_speed_schedule(text: str) -> Speed:
    """Crews write the Mach number first for a descent, and often without its M."""
    parts = [re.sub(r"^0?\.", "m0.", part.strip()) for part in text.split("/", 2)]
    values = {speed.kind: speed.value for speed in map(parse_speed, parts)} if len(parts) == 2 else {}
    if values.keys() != {"kt", "mach"}:
        raise InputError(
            f"speed {text!r:.40} is not understood: write knots and a Mach number like 280/M0.78"
        )
    return Speed("mach", values["mach"], values["kt"])


def parse_wind(quantity: str) -> tuple[float, float]:
    """Parse `270/40` as (from_deg, speed_kt)."""
    from_text, _, speed_text = quantity.partition("/")
    try:
        from_deg = parse_heading_deg(from_text)
        speed_kt = _parse_quantity(speed_text, "wind speed", SPEED_UNITS, "40")
        if 0 <= speed_kt <= 300:
            return from_deg, speed_kt
    except InputError:
        pass
    raise InputError(f"wind {quantity!r:.40} is not understood: write 270/40 for 40 kt (0 to 300) from 270°")


def clamp(value: float, low: float, high: float) -> float:
    """Return `value` limited to the range `low` to `high`. NaN stays NaN."""
    return low if value < low else high if value > high else value


def wrap_180(angle_deg: float) -> float:
    """Wrap an angle to -180..180, so that a heading difference is correct across north."""
    return (angle_deg + 180.0) % 360.0 - 180.0
