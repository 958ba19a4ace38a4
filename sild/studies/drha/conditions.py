"""Sets of flight conditions, by name or from a file."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sild.errors import InputError
from sild.flight.condition import FlightCondition
from sild.navigation.route import MIN_ALTITUDE_FT
from sild.studies.campaign.definition import (
    MAX_CONDITIONS,
    Grid,
    expand_grids,
    list_shipped_definitions,
    load_definition,
)
from sild.studies.condition_columns import CONDITION_COLUMNS
from sild.studies.schedule_conversion import read_entries

_PAPER_ALTITUDES_FT = [32_000.0, 34_000.0, 36_000.0, 38_000.0]
PAPER_TESTS = expand_grids(  # the paper's Figures 8 to 14
    [
        Grid(altitude_ft=_PAPER_ALTITUDES_FT, weight_lb=[100_000, 120_000, 140_000, 160_000]),
        Grid(altitude_ft=_PAPER_ALTITUDES_FT, weight_lb=[100_000], wind_kt=[40], wind_angle_deg=[0, 90, 180]),
    ]
)


class ConditionList(list[FlightCondition]):
    """Flight conditions, and the headings that were not read if they came from a table."""

    def __init__(self, conditions: Iterable[FlightCondition], ignored_columns: Sequence[str] = ()) -> None:
        super().__init__(conditions)
        self.ignored_columns = list(ignored_columns)


def load_conditions(name_or_path: str | Path) -> ConditionList:
    """Load `paper-tests`, the schedule conditions of a campaign definition, or the rows of a table."""
    name = str(name_or_path)
    if name == "paper-tests":
        return ConditionList(PAPER_TESTS)
    ignored_columns: list[str] = []
    if name in list_shipped_definitions() or name.lower().endswith(".toml"):
        conditions = expand_grids(load_definition(name).schedule)
    elif (path := Path(name)).exists():
        entries = read_entries(path, "conditions", CONDITION_COLUMNS, MAX_CONDITIONS)
        ignored_columns = entries.ignored_columns
        conditions = sorted(
            FlightCondition(*(entry[axis] for axis in FlightCondition._fields)) for entry in entries
        )
        if (min_altitude_ft := conditions[0].altitude_ft) < MIN_ALTITUDE_FT:
            raise InputError(
                f"conditions {path}: altitude {min_altitude_ft:g} ft is below {MIN_ALTITUDE_FT:g} ft; "
                "write a flight level like FL350"
            )
    else:
        raise InputError(
            f"conditions {name!r:.200} is unknown: "
            f"use paper-tests, {', '.join(list_shipped_definitions())} or a file"
        )
    if not 1 <= len(conditions) <= MAX_CONDITIONS:
        raise InputError(
            f"conditions {name} has {len(conditions):,} conditions; give 1 to {MAX_CONDITIONS:,}"
        )
    return ConditionList(conditions, ignored_columns)
