"""What a plan chooses, and the state that it starts from."""

from bisect import bisect_right
from itertools import groupby
from typing import Literal, NamedTuple

KNOTS_ONLY_MACH = 0.99  # in a strategy's descent, it marks knots that a user has set for every altitude


class SpeedSchedule(NamedTuple):
    """The speed of a climb or descent: the lower of the two at each altitude."""

    ias_kt: float
    mach: float

    def __str__(self) -> str:
        return f"{self.ias_kt:.0f}/M{self.mach:.3f}"


class Level(NamedTuple):
    """A cruise level, and where the step to it starts."""

    start_nm: float
    altitude_ft: float


class CruiseSegment(NamedTuple):
    """A level and its speed, from `start_nm` to the next segment. A step to the level starts there."""

    start_nm: float
    altitude_ft: float
    mach: float


class Strategy(NamedTuple):
    """The first segment also applies before its `start_nm`. Speeds are limited to 250 kt below FL100."""

    climb: SpeedSchedule
    cruise: tuple[CruiseSegment, ...]
    descent: SpeedSchedule

    def get_segment(self, distance_nm: float) -> CruiseSegment:
        """Return the segment that applies at `distance_nm`."""
        return self.cruise[bisect_right(self.cruise, distance_nm, 1, key=lambda item: item.start_nm) - 1]

    def list_levels(self) -> tuple[Level, ...]:
        """Return the first level and each step."""
        runs = groupby(self.cruise, lambda segment: segment.altitude_ft)
        return tuple(Level(next(segments).start_nm, altitude_ft) for altitude_ft, segments in runs)


class FixedChoices(NamedTuple):
    """The parts of a strategy that the optimizer must keep. It chooses those that are None."""

    levels: tuple[Level, ...] | None = None
    climb: SpeedSchedule | None = None
    cruise: SpeedSchedule | Literal["lrc"] | None = None  # long-range cruise gives 99% of the best range
    descent: SpeedSchedule | None = None
    is_single_level: bool = False
    max_level_ft: float | None = None


NO_FIXED_CHOICES = FixedChoices()


class StartPoint(NamedTuple):
    """Where a prediction starts. `time_s` counts from the start of the flight, as the weather's does."""

    distance_nm: float
    altitude_ft: float
    weight_lb: float
    time_s: float
    ias_kt: float
    is_descending: bool = False  # past the top of descent, so the aircraft does not climb again
