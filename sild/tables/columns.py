"""The columns that a caller expects, and how a file's headings are matched to them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Literal

from sild.errors import InputError
from sild.tables.headings import CLOCK_UNIT, normalize_heading, normalize_unit, split_unit, split_words

PART_SEPARATOR = "#"

_MIN_TYPO_SIMILARITY = 0.85
_MIN_TYPO_LENGTH = 5


@dataclass(frozen=True)
class Column:
    """An expected column. The kind `minutes` is a number that may also be written as 1:35, and `seconds`
    is one that may also be a timestamp or a time of day.

    If several headings match, the name has priority, then the aliases in order, then `other_units`.
    """

    name: str
    kind: Literal["number", "minutes", "seconds", "text", "date"] = "number"
    aliases: tuple[str, ...] = ()  # may be followed by a unit; without one, values are in the column's unit
    other_units: Mapping[str, float] = field(default_factory=dict)  # heading -> factor to the column's unit
    required: bool = False  # the column must be present, with no empty cell unless `nullable`
    nullable: bool = False
    below_1000: bool = False  # so 47.123 is never 47,123
    above_1000: bool = False  # so 35,000 is not 35, unless another cell has a decimal comma
    is_exact: bool = False  # the heading must be `name` itself, so that K[1][11] is not K[11][1]
    by_name: bool = True  # False matches only `aliases` and `other_units`
    # Factors to the column's unit, like {"#m": 3.28, "fl#": 100}, for a unit in a heading or a cell.
    units: Mapping[str, float] = field(default_factory=dict)
    hemispheres: Literal["", "ns", "ew"] = ""  # a latitude or longitude may be written like 47°30'N
    aliases_requiring_unit: tuple[str, ...] = ()  # aliases for which no unit can be assumed
    # Regular expressions, searched in a heading's lower-case words joined by spaces.
    qualifier_pattern: str | None = None  # words that may accompany an alias, like "average"
    similar_pattern: str | None = None  # see `resembles_heading`
    unrelated_pattern: str | None = None
    substitutes: tuple[str, ...] = ()  # columns that give the same information, so this one is not missed
    # Marks a heading as one part of the column, like one engine's. Used if no heading is the whole column.
    part_pattern: str | None = None

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "minutes", "seconds")

    @property
    def display_name(self) -> str:
        """The heading to ask the user for."""
        return self.name if self.by_name else next(iter((*self.aliases, *self.other_units)))

    @cached_property
    def unit_factors(self) -> dict[str, float]:
        """The factor to the column's unit, by unit symbol."""
        return {normalize_unit(pattern): factor for pattern, factor in self.units.items()}

    @property
    def unit_names(self) -> str:
        """The accepted units, for messages."""
        names: dict[str, str] = {}
        for pattern in self.units:
            names.setdefault(normalize_unit(pattern), pattern.strip("#"))
        return ", ".join(names.values())

    @cached_property
    def _priorities(self) -> dict[str, int]:
        names = (self.name,) if self.by_name else ()
        headings = (*names, *self.aliases, *self.aliases_requiring_unit, *self.other_units)
        return {key: priority for priority, key in enumerate(dict.fromkeys(map(normalize_heading, headings)))}

    @cached_property
    def _heading_factors(self) -> dict[str, float]:
        names = (self.name,) if self.by_name else ()
        factors = dict.fromkeys((*names, *self.aliases), 1.0) | dict(self.other_units)
        return {normalize_heading(heading): factor for heading, factor in factors.items()}

    @cached_property
    def _stems(self) -> set[str]:
        return set(map(normalize_heading, (*self.aliases, *self.aliases_requiring_unit)))

    def match_heading(self, heading: str, index: int) -> ColumnMatch | None:
        """Return the match if `heading`, at `index` in the header, is a spelling of this column."""
        if self.is_exact:
            return ColumnMatch(self, index, heading, 1.0, 0) if heading == self.name else None
        if match := self._match_spelling(heading, heading, index):
            return match
        if self.qualifier_pattern:
            unqualified, count = re.subn(self.qualifier_pattern, "", " ".join(split_words(heading)))
            if count and (match := self._match_spelling(unqualified, heading, index)):
                return replace(match, priority=match.priority + len(self._priorities))
        return None

    def match_part(self, heading: str, index: int) -> ColumnMatch | None:
        """Return the match if `heading` is a part of this column. The part's name is `NAME#LABEL`."""
        # A digit is a word of its own here: FF1 is engine 1's.
        text = " ".join(re.findall(r"\d+|[^\d ]+", " ".join(split_words(heading))))
        if not (self.part_pattern and (marker := re.search(self.part_pattern, text))):
            return None
        match = self.match_heading(text[: marker.start()] + text[marker.end() :], index)
        return match and replace(match, column=self.build_part(marker[0]), heading=heading)

    def build_part(self, label: str) -> Column:
        """Return the column of one part."""
        return replace(self, name=f"{self.name}{PART_SEPARATOR}{label}", part_pattern=None)

    def _match_spelling(self, spelling: str, heading: str, index: int) -> ColumnMatch | None:
        key = normalize_heading(spelling)
        splits = split_unit(spelling)
        if key in self._heading_factors:
            has_unit = any(unit in self.unit_factors for _, unit in splits)
            factor = self._heading_factors[key]
            return ColumnMatch(self, index, heading, factor, self._priorities[key], has_unit)
        if key in self._stems:
            return ColumnMatch(self, index, heading, 1.0, self._priorities[key], requires_cell_unit=True)
        for stem, unit in splits:
            if stem + unit in self._heading_factors:
                factor = self._heading_factors[stem + unit]
                return ColumnMatch(self, index, heading, factor, self._priorities[stem + unit], has_unit=True)
            if stem not in self._stems:
                continue
            priority = self._priorities[stem]
            if unit in self.unit_factors:
                return ColumnMatch(self, index, heading, self.unit_factors[unit], priority, has_unit=True)
            if unit == CLOCK_UNIT and self.kind in ("minutes", "seconds"):
                return ColumnMatch(
                    self, index, heading, 1.0, priority, has_unit=True, requires_cell_unit=True
                )
        return None

    def resembles_heading(self, heading: str) -> bool:
        """Return whether a heading that does not match this column may still be meant as it.

        It may if it has `similar_pattern` or misspells an alias, unless it has `unrelated_pattern`.
        For a numeric column, the default `similar_pattern` is any alias followed by further words.
        """
        text = " ".join(split_words(heading))
        if self.unrelated_pattern and re.search(self.unrelated_pattern, text):
            return False
        if self.similar_pattern is None:
            prefixes = tuple(" ".join(split_words(alias)) + " " for alias in (self.name, *self.aliases))
            if self.numeric and text.startswith(prefixes):
                return True
        elif re.search(self.similar_pattern, text):
            return True
        if self.similar_pattern is None and not self.numeric:
            return False
        spellings = [key for key in self._priorities if len(key) >= _MIN_TYPO_LENGTH]
        keys = [normalize_heading(heading), *(stem for stem, _ in split_unit(heading))]
        return any(get_close_matches(key, spellings, 1, _MIN_TYPO_SIMILARITY) for key in keys)


@dataclass(frozen=True)
class ColumnMatch:
    """An expected column, as one file has it."""

    column: Column
    index: int
    heading: str
    factor: float  # from the file's unit to the column's
    priority: int  # of the heading's spelling; the lowest is preferred
    has_unit: bool = False  # the heading or the unit row states the unit
    requires_cell_unit: bool = False  # a bare number is an error
    has_timestamps: bool = False  # of a `seconds` column: it has timestamps or times of day

    @cached_property
    def heading_suffix(self) -> str:
        """The heading's last word, which users repeat in the cells or in a unit row."""
        words = split_words(self.heading)
        return words[-1] if len(words) > 1 and words[-1].isalpha() else ""


@dataclass(frozen=True)
class Dialect:
    """What a user may state about a file. A field that is None is detected from the content."""

    encoding: str | None = None  # UTF-8 when None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    ignore_columns: tuple[str, ...] = ()  # headings that are not inputs, whatever they resemble
    sheet: str | None = None  # of a workbook


@dataclass(frozen=True)
class Limits:
    """The largest table that a caller accepts. `size_bytes` also applies after decompression."""

    size_bytes: int = 1 << 30
    rows: int = 10_000_000
    cells: int = 200_000_000

    def check_shape(self, source: str, row_count: int, column_count: int) -> None:
        """Raise InputError if the table has too many rows or cells."""
        if row_count > self.rows:
            raise InputError(f"{source} has more rows than the limit of {self.rows:,}")
        if row_count * column_count > self.cells:
            raise InputError(f"{source} has more cells than the limit of {self.cells:,}; delete some columns")

    def check_uncompressed_size(self, source: str, size_bytes: int) -> None:
        """Raise InputError if a workbook's or Parquet file's content is too large."""
        if size_bytes > self.size_bytes:
            raise InputError(f"{source} decompresses to more than the limit of {self.size_bytes >> 20:,} MiB")
