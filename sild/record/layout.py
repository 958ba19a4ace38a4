"""The files of a run, and the columns of its recording."""

import struct
from math import nan

from sild.flight.state import Commands, State

FORMAT = 2
HEADER_FILE = "run.json"
EVENTS, TELEMETRY = "events", "telemetry"
RECORDING_FILES = "recording-*.mcap"

TICKS_TOPIC, CHANGES_TOPIC, EVENTS_TOPIC = "/ticks", "/changes", "/events"
COLUMNS_KEY = "columns"  # of the tick channel's metadata: a ros2msg schema cannot hold a name like "a-b.c[0]"
MAX_CONTROLLER_COLUMNS = 1024

COMMAND_FIELDS = tuple(f"command_{name}" for name in Commands._fields)
INNER_SETPOINTS = ("vertical_speed_fpm", "pitch_deg", "bank_deg")
# Each is a float64, and NaN where it does not apply. The user's controllers add columns after these.
TICK_FIELDS = (
    "tick",
    "dt_s",
    *State._fields,
    *COMMAND_FIELDS,
    "target_speed_kt",
    "reference_speed_kt",
    "target_heading_deg",
    "target_altitude_ft",
    *(f"target_{name}" for name in INNER_SETPOINTS),
    "kp",
    "ki",
    "kd",
    "p_term",
    "i_term",
    "d_term",
    "fuel_used_lb",
    "distance_nm",
    "late_us",
    "work_us",
)
CDR_LITTLE_ENDIAN = b"\x00\x01\x00\x00"
TICK = struct.Struct(f"<4s{len(TICK_FIELDS)}d")
NO_COMMANDS = (nan,) * len(COMMAND_FIELDS)
