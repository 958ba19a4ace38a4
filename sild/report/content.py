"""The data model of a report, from which both the page and the figure files are rendered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from sild.formatting import escape_unprintable

type Result = Mapping[str, Any]  # a command's result, or a part of one

MAX_TABLE_ROWS = 1000
GENERATOR = "sild report"  # in the metadata of every file that a report may overwrite
PDF_SIGNATURE = b"%sild\xba"  # a comment that has the same purpose
_MAX_LABEL_LENGTH = 48
# Okabe and Ito's colorblind-safe palette, followed by darker colors.
_PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#5d3a9b",
    "#8c6d31",
    "#a50f15",
    "#006d6d",
)
BLACK = "#222222"
GRAY = "#8a8f98"
RED = "#d7191c"
MARK_COLORS = {"info": "#b4b9c2", "warning": "#e69f00", "error": RED}


def get_color(index: int) -> str:
    """Return the palette color of the series with this index."""
    return _PALETTE[index % len(_PALETTE)]


def format_label(text: str) -> str:
    """Shorten the name of a series, category or point, and escape its control characters."""
    return escape_unprintable(text)[:_MAX_LABEL_LENGTH]


@dataclass(frozen=True)
class Axis:
    """`categories` name the positions 0, 1, 2..., from the left or from the top."""

    label: str
    kind: Literal["linear", "log", "clock", "compass"] = "linear"
    categories: Sequence[str] = ()
    min_span: float = 0.0  # prevents autoscaling to rounding noise


TIME_AXIS = Axis("time flown", "clock")
PITCH_AXIS = Axis("degrees", min_span=0.5)
BANK_AXIS = Axis("degrees", min_span=2)
THROTTLE_AXIS = Axis("0 to 1", min_span=0.01)
SURFACE_AXIS = Axis("-1 to 1", min_span=0.01)


@dataclass(frozen=True)
class Series:
    """NaN breaks a line. A series with an empty name has no legend entry. `texts` label the points."""

    name: str
    x: ArrayLike
    y: ArrayLike
    color: str
    style: Literal["line", "dashed", "dots", "named dots"] = "line"
    texts: Sequence[str] = ()


class Box(NamedTuple):
    """A filled rectangle, in data coordinates."""

    left: float
    right: float
    low: float
    high: float
    color: str
    text: str = ""


@dataclass(frozen=True)
class Boxes:
    """Bars, or the cells of a heat map."""

    name: str
    boxes: Sequence[Box]
    color: str = GRAY


class Mark(NamedTuple):
    """An instant on the time axis, or an interval if `end_s` is after `start_s`."""

    start_s: float
    end_s: float
    color: str
    name: str
    details: str


@dataclass(frozen=True)
class Plot:
    """`name` is the stem of its file. Plots with a time axis zoom together and show the report's marks."""

    name: str
    title: str
    x: Axis
    y: Axis
    layers: Sequence[Series | Boxes]
    height_px: int = 340
    wide: bool = False
    same_scale: bool = False


@dataclass(frozen=True)
class Table:
    """`digits` is the number of significant digits of a numeric cell."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    digits: int = 3

    @cached_property
    def text_column_indexes(self) -> set[int]:
        return {index for row in self.rows for index, cell in enumerate(row) if isinstance(cell, str)}


@dataclass(frozen=True)
class Section:
    """A section with no parts is omitted from the page."""

    title: str
    parts: Sequence[Plot | Table | str]


@dataclass(frozen=True)
class Report:
    """`conclusion` is the summary that opens the page and that the command prints."""

    kind: str
    title: str
    conclusion: list[str]
    sections: list[Section]
    marks: list[Mark] = field(default_factory=list)
    verdict: dict[str, Any] | None = None  # of a flight or a comparison, as `fly` and `status` give it

    @property
    def plots(self) -> list[Plot]:
        return [part for section in self.sections for part in section.parts if isinstance(part, Plot)]
