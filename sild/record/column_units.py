"""The unit of a recorded column, from its name."""

_UNIT_SUFFIXES = {
    **{suffix: suffix for suffix in ("s", "us", "ft", "km", "kt", "deg", "lb", "kg", "g")},
    "nm": "NM",
    "fpm": "ft/min",
    "dps": "deg/s",
    "pph": "lb/h",
    "pct": "%",
    "hpa": "hPa",
}
_UNITS = {  # by the last word of one of sild's own columns
    **_UNIT_SUFFIXES,
    "min": "min",
    "lat": "deg",
    "lon": "deg",
    "mach": "Mach",
    "kp": "throttle/kt",
    "ki": "throttle/(kt s)",
    "kd": "throttle/(kt/s)",
    "c": "degC",
    "term": "throttle",
    **dict.fromkeys(("throttle", "flaps", "speedbrake"), "0 to 1"),
    **dict.fromkeys(("elevator", "aileron", "rudder", "position"), "-1 to 1"),
}


def get_column_unit(column: str) -> str:
    """Counts, flags and text have an empty unit. So does a controller's column without a unit suffix."""
    _, separator, attribute = column.rpartition(".")
    if not separator:
        return _UNITS.get(column.rpartition("_")[2], "")
    *words, suffix = attribute.partition("[")[0].split("_")
    return _UNIT_SUFFIXES.get(suffix, "") if words and "per" not in words else ""
