"""A k-d tree for nearest neighbors. It is pure Python, since the daemon cannot afford NumPy's memory."""

from array import array
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import batched, chain, repeat
from math import dist
from random import Random

from sild.control.packed_rows import PackedRows
from sild.flight.units import clamp

_MAX_LEAF_POINTS = 64
_SPLIT_SAMPLE_COUNT = 15


class KdTree:
    """`columns` has the points' coordinates on each axis.

    It is stored in arrays, since freeing or garbage collecting an object for each node would delay a tick.
    """

    def __init__(self, columns: Sequence[Sequence[float]]) -> None:
        width = len(columns)
        self._coordinates, self._indices = array("d"), array("l")  # of the points, leaf by leaf
        # By node, in post-order: its bounding box, and the number of points in the leaves up to it.
        self._lows, self._highs, self._ends = PackedRows(width), PackedRows(width), array("l")
        self._lower_children = array("l")  # -1 for a leaf; the upper child is the previous node
        self._root = self._add_node(columns, range(len(columns[0])), Random(0))

    def find_nearest(self, point: Sequence[float], neighbor_count: int) -> list[tuple[float, int]]:
        """Return the distance and index of the nearest points, in ascending order."""
        nearest: list[tuple[float, int]] = []
        queue, width = [(0.0, self._root)], len(point)
        while queue and (len(nearest) < neighbor_count or queue[0][0] < nearest[-1][0]):
            node = heappop(queue)[1]
            if self._lower_children[node] >= 0:
                for child in (self._lower_children[node], node - 1):
                    box = self._lows.get_row(child), self._highs.get_row(child)
                    heappush(queue, (dist(point, tuple(map(clamp, point, *box, strict=True))), child))
            else:
                start, end = self._ends[node - 1] if node else 0, self._ends[node]
                points = batched(self._coordinates[start * width : end * width], width, strict=True)
                candidates = zip(map(dist, repeat(point), points), self._indices[start:end], strict=True)
                nearest = sorted(chain(nearest, candidates))[:neighbor_count]
        return nearest

    def _add_node(self, columns: Sequence[Sequence[float]], indices: Sequence[int], rng: Random) -> int:
        if halves := _split_indices(columns, indices, rng):
            children = [self._add_node(columns, half, rng) for half in halves]
            corners = [rows.get_row(child) for child in children for rows in (self._lows, self._highs)]
            values: Sequence[Sequence[float]] = list(zip(*corners, strict=True))
            self._lower_children.append(children[0])
        else:
            values = [[column[index] for index in indices] for column in columns]
            self._coordinates.extend(chain.from_iterable(zip(*values, strict=True)))
            self._indices.extend(indices)
            self._lower_children.append(-1)
        self._lows.append_row(list(map(min, values)))
        self._highs.append_row(list(map(max, values)))
        self._ends.append(len(self._indices))
        return len(self._ends) - 1


def _split_indices(
    columns: Sequence[Sequence[float]], indices: Sequence[int], rng: Random
) -> tuple[Sequence[int], Sequence[int]] | None:
    """Split at the median of a sample, on its widest axis. A sort of all the points would hold the GIL."""
    if len(indices) <= _MAX_LEAF_POINTS:
        return None
    sample = rng.sample(indices, _SPLIT_SAMPLE_COUNT)
    keys, column = max(
        ((sorted({column[index] for index in sample}), column) for column in columns),
        key=lambda candidate: candidate[0][-1] - candidate[0][0],
    )
    if len(keys) == 1:
        return None
    pivot = keys[len(keys) // 2]
    return (
        array("l", (index for index in indices if column[index] < pivot)),
        array("l", (index for index in indices if column[index] >= pivot)),
    )
