from math import dist
from random import Random

import pytest

from sild.control.kd_tree import KdTree


@pytest.mark.parametrize("decimals", [0, 1, 9], ids=["mostly duplicates", "shared keys", "distinct"])
@pytest.mark.parametrize("point_count", [1, 13, 700])
def test_nearest_points_match_brute_force(point_count, decimals):
    rng = Random(0)
    points = [[round(rng.random() ** 3, decimals) for _ in range(4)] for _ in range(point_count)]
    tree = KdTree(list(zip(*points, strict=True)))
    for _ in range(20):
        query = [rng.uniform(-0.2, 1.2) for _ in range(4)]
        nearest = tree.find_nearest(query, 13)
        assert [distance for distance, _ in nearest] == sorted(dist(query, point) for point in points)[:13]
        assert all(distance == dist(query, points[index]) for distance, index in nearest)
