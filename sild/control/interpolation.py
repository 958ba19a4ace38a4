"""Continuous interpolation over flight conditions that need not fill a grid. Exact at each entry."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from heapq import merge
from math import prod, sumprod

from sild.control.kd_tree import KdTree
from sild.control.packed_rows import PackedRows
from sild.flight.units import clamp

Point = tuple[float, ...]
Interpolator = Callable[[Point], list[float]]

_NEIGHBOR_COUNT = 12
_MAX_GRID_POINTS_PER_ENTRY = 4
_BATCH_ROWS = 2048  # a sort or a set's update holds the GIL


def _iter_sorted_indices(points: PackedRows) -> Iterator[int]:
    indices = range(len(points))
    batches = [
        array("l", sorted(indices[start : start + _BATCH_ROWS], key=points.get_row))
        for start in indices[::_BATCH_ROWS]
    ]
    return merge(*batches, key=points.get_row)


def _build_grid_interpolator(points: PackedRows, values: PackedRows) -> Interpolator:
    """Multilinear interpolation. Each slice has its own keys, so grid points may be missing."""
    # A trie in flat arrays, a level for each axis. A node's children are the next level's nodes from
    # its link up to its successor's. The last level's links are rows of `values`.
    keys = [array("d") for _ in range(points.width)]
    links = [array("l") for _ in range(points.width)]
    last_axis = points.width - 1
    for row in _iter_sorted_indices(points):
        is_new_branch = not keys[0]
        for axis, key in enumerate(points.get_row(row)):
            is_new_branch = is_new_branch or key != keys[axis][-1]
            if is_new_branch:
                keys[axis].append(key)
                links[axis].append(row if axis == last_axis else len(keys[axis + 1]))
    for axis in range(last_axis):
        links[axis].append(len(keys[axis + 1]))

    def interpolate_node(point: Point, axis: int, node: int) -> Sequence[float]:
        if axis == last_axis:
            return values.get_row(links[axis][node])
        return interpolate_siblings(point, axis + 1, links[axis][node], links[axis][node + 1])

    def interpolate_siblings(point: Point, axis: int, start: int, end: int) -> Sequence[float]:
        axis_keys, position = keys[axis], point[axis]
        upper = bisect_right(axis_keys, position, start, end)
        low = interpolate_node(point, axis, max(upper - 1, start))
        if upper in (start, end) or position == axis_keys[upper - 1]:
            return low
        high = interpolate_node(point, axis, upper)
        fraction = (position - axis_keys[upper - 1]) / (axis_keys[upper] - axis_keys[upper - 1])
        return [a + fraction * (b - a) for a, b in zip(low, high, strict=True)]

    return lambda point: list(interpolate_siblings(point, 0, 0, len(keys[0])))


def _build_scattered_interpolator(points: PackedRows, values: PackedRows) -> Interpolator:
    """Franke and Little's inverse-distance weights, which reach zero before a neighbor drops out."""
    columns = list(map(points.get_column, range(points.width)))
    bounds = points.compute_ranges()
    spans = [high - low or 1.0 for low, high in bounds]
    tree = KdTree(
        [array("d", (value / span for value in column)) for column, span in zip(columns, spans, strict=True)]
    )

    def interpolate_point(point: Point) -> list[float]:
        scaled = [
            clamp(value, low, high) / span
            for value, (low, high), span in zip(point, bounds, spans, strict=True)
        ]
        nearest = tree.find_nearest(scaled, _NEIGHBOR_COUNT + 1)
        weights = [1 / (distance + 1e-12) for distance, _ in nearest]
        if len(nearest) > _NEIGHBOR_COUNT:
            weights = [(weight - weights[-1]) ** 2 + 1e-12 for weight in weights]
        else:
            weights = [weight**2 for weight in weights]
        total_weight, rows = sum(weights), (values.get_row(row) for _, row in nearest)
        return [sumprod(weights, column) / total_weight for column in zip(*rows, strict=True)]

    return interpolate_point


def _is_grid(points: PackedRows) -> bool:
    """With few shared keys, multilinear interpolation would select neighbors by the first axis alone."""
    keys: list[set[float]] = [set() for _ in range(points.width)]
    batch_size = _BATCH_ROWS * points.width
    for start in range(0, len(points.cells), batch_size):
        for axis, axis_keys in enumerate(keys):
            axis_keys.update(points.cells[start + axis : start + batch_size : points.width])
        if prod(map(len, keys)) > _MAX_GRID_POINTS_PER_ENTRY * len(points):
            return False
    return True


def build_interpolator(points: PackedRows, values: PackedRows) -> Interpolator:
    """Build an interpolator of `values` at `points`. Beyond the points it returns the boundary value."""
    return (_build_grid_interpolator if _is_grid(points) else _build_scattered_interpolator)(points, values)
