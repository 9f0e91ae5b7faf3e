"""Where open space ends: at surface points, and at the frontier, which is the unseen voxels that touch it."""

import itertools
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.planning.nearest import Tree, Twigs
from splat_slam.planning.voxels import (
    OCCUPIED,
    SIDE,
    UNKNOWN,
    Bricks,
    Derived,
    Key,
    Voxels,
    is_open,
    place_of,
    state_at,
)

FACES = (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)
PADDED = SIDE + 2
MAX_FROM_ORIGIN = 1 << 16  # voxels; beyond, float32 is too coarse


def _along_curve(cells: Array) -> Array:
    """An order of whole, non-negative coordinates [N, 3] in which neighbours mostly follow one another (Morton's)."""
    bits = np.arange(20)
    return np.argsort(((cells[..., None] >> bits & 1) << 3 * bits + np.arange(3)[:, None]).sum(axis=(1, 2)))


_CELLS = np.array(list(itertools.product(range(SIDE // 4), repeat=3)))
_CELLS = 4 * _CELLS[_along_curve(_CELLS)]


class Boundary(NamedTuple):
    """In voxels, from `origin`."""

    surfaces: Tree
    everything: Tree
    origin: Array


class BoundaryFinder:
    def __init__(self) -> None:
        self._twigs, self._origin = Derived[tuple[Twigs, Twigs]](), np.zeros(3, np.int64)

    def find(self, bricks: Bricks, voxels: Voxels) -> Boundary:
        keys = np.array(list(bricks), np.int64).reshape(-1, 3)
        if bricks and np.abs(SIDE * keys[0] - self._origin).max() > MAX_FROM_ORIGIN:
            self._origin = SIDE * keys[0]
        origin = self._origin

        def twigs(key: Key) -> tuple[Twigs, Twigs]:
            def make() -> tuple[Twigs, Twigs]:
                surface, frontier = _points(bricks[key], voxels, SIDE * np.array(key), origin, _CELLS)
                return Twigs.of(surface), Twigs.of(frontier)

            around = [bricks.get((key[0] + x, key[1] + y, key[2] + z)) for x, y, z in FACES]
            return self._twigs.get(key, [bricks[key], *around], make, origin.tolist())

        pairs = [twigs(tuple(key)) for key in keys[_along_curve(keys - voxels.low)].tolist()]
        return Boundary(Tree([pair[0] for pair in pairs]), Tree([each for pair in pairs for each in pair]), origin)


@helper
def _put(points: Array, count: int, offset: Array, x: float, y: float, z: float) -> int:
    points[count, 0], points[count, 1], points[count, 2] = offset[0] + x, offset[1] + y, offset[2] + z
    return count + 1


@kernel
def _points(brick: Array, voxels: Voxels, corner: Array, origin: Array, cells: Array) -> tuple[Array, Array]:
    """A brick's surface points, and the frontier of its open voxels, some of which lies just outside it."""
    opened = np.zeros((PADDED, PADDED, PADDED), np.bool_)
    for x in range(SIDE):
        for y in range(SIDE):
            for z in range(SIDE):
                opened[x + 1, y + 1, z + 1] = is_open(brick[x, y, z])
    surface, frontier = np.empty((SIDE**3, 3), np.float32), np.empty((PADDED**3, 3), np.float32)
    offset, surface_count, frontier_count = corner - origin, 0, 0
    for cell in range(len(cells)):
        for number in range(64):
            x, y, z = cells[cell, 0] + (number >> 4), cells[cell, 1] + (number >> 2 & 3), cells[cell, 2] + (number & 3)
            state = int(brick[x, y, z])
            if state >= OCCUPIED:
                place = x + place_of(state, 0), y + place_of(state, 1), z + place_of(state, 2)
                surface_count = _put(surface, surface_count, offset, place[0], place[1], place[2])
            elif state == UNKNOWN:
                touches = False
                for dx, dy, dz in FACES:
                    touches |= opened[x + 1 + dx, y + 1 + dy, z + 1 + dz]
                if touches:
                    frontier_count = _put(frontier, frontier_count, offset, x + 0.5, y + 0.5, z + 0.5)
            elif min(x, y, z) == 0 or max(x, y, z) == SIDE - 1:
                for dx, dy, dz in FACES:
                    i, j, k = x + dx, y + dy, z + dz
                    if (i | j | k) & -SIDE and state_at(voxels, corner[0] + i, corner[1] + j, corner[2] + k) == UNKNOWN:
                        frontier_count = _put(frontier, frontier_count, offset, i + 0.5, j + 0.5, k + 0.5)
    return surface[:surface_count], frontier[:frontier_count]
