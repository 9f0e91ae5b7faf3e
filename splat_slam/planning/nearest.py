"""The nearest of many points, from a tree with sixteen branches at each node.

A node is the low and high corners of sixteen boxes, and a leaf is sixteen points. A twig is one node with its leaves.
Twigs belong to bricks, so after a change only those bricks' twigs and the small top of the tree are made again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import carray

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    floats_at,
    lane_bits,
    least,
    load,
    lowest_set_bit,
    maximum,
    spread,
    store,
)
from splat_slam.kernels.workers import Workers

NODE, LEAF = 6 * WIDTH, 3 * WIDTH
TWIG, TWIG_POINTS = NODE + WIDTH * LEAF, WIDTH * WIDTH
NOWHERE = 1e9  # an empty box has its low corner here, and its high corner as far the other way
OUT_OF_SLICE = 1e6  # what a gap in height counts for, from a cylinder
QUERIES_PER_CALL, SORT_CELL = 1024, 4


class Twigs(NamedTuple):
    data: Array
    addresses: Array
    boxes: Array
    """[T, 6]"""

    @staticmethod
    def of(points: Array) -> "Twigs":
        """From float32 [N, 3], in which neighbours follow one another."""
        data, boxes = _twigs(points)
        return Twigs(data, data.ctypes.data + data.strides[0] * np.arange(len(data)), boxes)


@kernel
def _twigs(points: Array) -> tuple[Array, Array]:
    data = np.full((-(-len(points) // TWIG_POINTS), TWIG), NOWHERE, np.float32)
    boxes = np.full((len(data), 6), NOWHERE, np.float32)
    data[:, LEAF:NODE], boxes[:, 3:] = -NOWHERE, -NOWHERE
    for number in range(len(points)):
        twig, box, leaf = data[number // TWIG_POINTS], boxes[number // TWIG_POINTS], number // WIDTH % WIDTH
        for axis in range(3):
            value, at = points[number, axis], axis * WIDTH + leaf
            twig[NODE + leaf * LEAF + axis * WIDTH + number % WIDTH] = value
            twig[at], twig[LEAF + at] = min(twig[at], value), max(twig[LEAF + at], value)
            box[axis], box[3 + axis] = min(box[axis], value), max(box[3 + axis], value)
    return data, boxes


class Tree:
    def __init__(self, parts: Sequence[Twigs]) -> None:
        """Neighbours should follow one another here too."""
        self._parts = parts  # they own what the addresses point at
        self._addresses = np.concatenate([np.empty(0, np.int64), *(each.addresses for each in parts)])
        empty = np.repeat(np.array([NOWHERE, -NOWHERE], np.float32), 3)
        boxes, levels = np.vstack([*(each.boxes for each in parts), empty]), list[Array]()
        while not levels or len(boxes) > 1:
            nodes = np.vstack([boxes, np.tile(empty, (-len(boxes) % WIDTH, 1))]).reshape(-1, WIDTH, 6)
            levels.insert(0, nodes.transpose(0, 2, 1))
            boxes = np.hstack([nodes[..., :3].min(axis=1), nodes[..., 3:].max(axis=1)])
        self._nodes, self._firsts = np.concatenate(levels).ravel(), np.cumsum([0, *map(len, levels)])

    def nearest(self, positions: Array, height: float, workers: Workers) -> tuple[Array, Array]:
        """The distances [N] and the points [N, 3]. The distance is infinite where there is none.

        With a height, each position is the foot of an upright line, and only points level with that count.
        """
        distances, points = np.empty(len(positions), np.float32), np.zeros((len(positions), 3), np.float32)
        # Neighbours in turn take the same branches, which the processor then foresees.
        order = np.argsort(
            (np.floor(positions * (1 / SORT_CELL)) @ (1 << 11, 1 << 5, 1)).astype(np.int64).astype(np.uint16),
            kind="stable",
        )
        given = (
            self._nodes,
            self._firsts,
            self._addresses,
            order,
            np.ascontiguousarray(positions, np.float32),
            float(height),
        )
        workers.run(_search, len(positions), QUERIES_PER_CALL, *given, distances, points)
        return distances, points


@helper
def _gaps2(values: Array, low: int, high: int, query: tuple[Lanes, ...]) -> Lanes:
    """Squared distances to sixteen boxes, whose corners start at two indices."""
    x, y, bottom, top, z_weight = query
    dx = maximum(maximum(load(values, low) - x, x - load(values, high)), 0.0)
    dy = maximum(maximum(load(values, low + WIDTH) - y, y - load(values, high + WIDTH)), 0.0)
    dz = maximum(maximum(load(values, low + 2 * WIDTH) - top, bottom - load(values, high + 2 * WIDTH)), 0.0)
    return dx * dx + dy * dy + dz * dz * z_weight


@helper
def _least_lane(values: Lanes) -> tuple[float, int]:
    value = least(values)
    return value, lowest_set_bit(lane_bits(values <= value) | 1 << WIDTH - 1)


@kernel
def _search(
    first: int,
    end: int,
    nodes: Array,
    firsts: Array,
    addresses: Array,
    order: Array,
    positions: Array,
    height: float,
    distances: Array,
    points: Array,
) -> None:
    """Depth first, and the nearest branch first. `waiting` has the gaps to the branches not yet taken on each level."""
    depth, limit = len(firsts) - 1, OUT_OF_SLICE**2
    waiting, path = np.empty((depth + 1) * WIDTH, np.float32), np.zeros(depth + 1, np.int64)
    for number in order[first:end]:
        x, y, z = positions[number, 0], positions[number, 1], positions[number, 2]
        query = spread(x), spread(y), spread(z), spread(z + height), spread(OUT_OF_SLICE**3 if height else 1.0)
        best, level = limit, 0
        store(waiting, 0, _gaps2(nodes, 0, LEAF, query))
        while level >= 0:
            gap, branch = _least_lane(load(waiting, level * WIDTH))
            if gap >= best:
                level -= 1
                continue
            waiting[level * WIDTH + branch] = math.inf
            if level == depth:
                twig, at = carray(floats_at(addresses[path[depth]]), TWIG), NODE + branch * LEAF
                gap, lane = _least_lane(_gaps2(twig, at, at, query))
                if gap < best:
                    best = gap
                    for axis in range(3):
                        points[number, axis] = twig[at + axis * WIDTH + lane]
                continue
            child, level = path[level] * WIDTH + branch, level + 1
            path[level], at = child, (firsts[level] + child) * NODE
            if level == depth:
                store(waiting, level * WIDTH, _gaps2(carray(floats_at(addresses[child]), TWIG), 0, LEAF, query))
            else:
                store(waiting, level * WIDTH, _gaps2(nodes, at, at + LEAF, query))
        distances[number] = math.sqrt(best) if best < limit else math.inf
