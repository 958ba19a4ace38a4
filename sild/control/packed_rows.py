"""A table of floats in one array."""

from array import array
from collections.abc import Iterator, Sequence

_BLOCK_ROWS = 8192


class PackedRows:
    """Unlike a list of tuples, it takes no time to free or to garbage collect, whatever its length.

    Both hold the GIL, and so would delay a tick.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.cells = array("d")

    def __len__(self) -> int:
        return len(self.cells) // self.width

    def __iter__(self) -> Iterator[tuple[float, ...]]:
        return map(self.get_row, range(len(self)))

    def append_row(self, row: Sequence[float]) -> None:
        """`row` has `width` values."""
        self.cells.extend(row)

    def get_row(self, index: int) -> tuple[float, ...]:
        """Return the row at a non-negative `index`."""
        return tuple(self.cells[index * self.width : (index + 1) * self.width])

    def get_column(self, index: int) -> Sequence[float]:
        """Return a copy of a column."""
        return self.cells[index :: self.width]

    def compute_ranges(self) -> list[tuple[float, float]]:
        """Return each column's minimum and maximum, in blocks: one `min` would hold the GIL for too long."""
        ranges = []
        for column in map(self.get_column, range(self.width)):
            blocks = [column[start : start + _BLOCK_ROWS] for start in range(0, len(column), _BLOCK_ROWS)]
            ranges.append((min([min(block) for block in blocks]), max([max(block) for block in blocks])))
        return ranges
