"""Which Gaussians share a chunk."""

from collections.abc import Iterator

import numpy as np

from splat_slam.arrays import Array

MAX_CHUNK_GAUSSIANS = 6000
MAX_CHUNK_EXTENT_M = 3.0


def partition(means: Array, columns: Array, max_extent_m: float = MAX_CHUNK_EXTENT_M) -> Iterator[Array]:
    """Halves the box around the columns, along its longest side, until each part is small enough for a chunk."""
    if len(columns) == 0:
        return
    points = means.take(columns, axis=1)
    low, high = points.min(axis=1), points.max(axis=1)
    axis = np.argmax(high - low)
    if high[axis] - low[axis] > max_extent_m:
        is_low = points[axis] < (low[axis] + high[axis]) / 2
    elif len(columns) > MAX_CHUNK_GAUSSIANS:
        is_low = np.zeros(len(columns), bool)
        is_low[np.argpartition(points[axis], len(columns) // 2)[: len(columns) // 2]] = True
    else:
        yield columns
        return
    yield from partition(means, columns[is_low], max_extent_m)
    yield from partition(means, columns[~is_low], max_extent_m)
