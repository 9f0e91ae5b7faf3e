"""Space as sparse bricks of voxels, one byte each, along the map's axes. A brick that is shared is never changed."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper
from splat_slam.kernels.lanes import bytes_at

SIDE_BITS = 5
SIDE = 1 << SIDE_BITS

Key: TypeAlias = tuple[int, int, int]
"""A brick's first voxel, over SIDE. Voxel (0, 0, 0) has its low corner at the map's origin."""
Bricks: TypeAlias = dict[Key, Array]
"""uint8 [SIDE, SIDE, SIDE], by x, y and z."""

# A voxel that was seen also says from how far, as a range from 0 to 2: FREE + range, or OCCUPIED · (1 + range) + the
# place of a surface point in it, with two bits for each axis.
UNKNOWN, DRIVEN, FREE, OCCUPIED = 0, 1, 2, 64
PLACES = 4
HALF_DIAGONAL = 3**0.5 / 2

_UNSEEN_BRICK = np.zeros((SIDE, SIDE, SIDE), np.uint8)


class Voxels(NamedTuple):
    """Bricks as kernels read them. Whoever holds this must hold the bricks too."""

    addresses: Array
    """int64 [X, Y, Z], with a rim of unseen bricks."""
    low: Key

    @staticmethod
    def of(bricks: Bricks) -> "Voxels":
        keys = np.array(list(bricks) or [(0, 0, 0)])
        low = keys.min(axis=0) - 1
        addresses = np.full(keys.max(axis=0) - low + 2, _UNSEEN_BRICK.ctypes.data)
        if bricks:
            addresses[tuple((keys - low).T)] = [brick.ctypes.data for brick in bricks.values()]
        return Voxels(addresses, tuple(low.tolist()))


@helper
def locate(voxels: Voxels, x: int, y: int, z: int) -> tuple[int, int]:
    """The address of a voxel's brick, and its index there. Outside the map, that is the unseen brick."""
    (nx, ny, nz), (i, j, k) = voxels.addresses.shape, voxels.low
    i, j, k = (x >> SIDE_BITS) - i, (y >> SIDE_BITS) - j, (z >> SIDE_BITS) - k
    address = voxels.addresses[min(max(i, 0), nx - 1), min(max(j, 0), ny - 1), min(max(k, 0), nz - 1)]
    return address, ((x & SIDE - 1) << SIDE_BITS | y & SIDE - 1) << SIDE_BITS | z & SIDE - 1


@helper
def state_at(voxels: Voxels, x: int, y: int, z: int) -> int:
    address, index = locate(voxels, x, y, z)
    return int(bytes_at(address)[index])


@helper
def is_open(state: int) -> bool:
    return (state >= DRIVEN) & (state < OCCUPIED)


@helper
def place_of(state: int, axis: int) -> float:
    """Of an occupied voxel's surface point, from 0 to 1."""
    return ((state >> 4 - 2 * axis & PLACES - 1) + 0.5) / PLACES


def edit(bricks: Bricks, keys: Iterable[Key], change: Callable[[Array, Array], None]) -> bool:
    """Lets `change(keys, copies)` write to copies of some bricks, and keeps those that differ. True if any does."""
    keys = list(keys)
    copies = np.array([bricks.get(key, _UNSEEN_BRICK) for key in keys]).reshape(-1, SIDE, SIDE, SIDE)
    change(np.array(keys, np.int64).reshape(-1, 3), copies)
    changed = {key: new.copy() for key, new in zip(keys, copies) if (new != bricks.get(key, _UNSEEN_BRICK)).any()}
    bricks.update(changed)
    return bool(changed)


Value = TypeVar("Value")


class Derived(Generic[Value]):
    """What was worked out from some bricks, until one of them is replaced."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[list[Array | None], object, Value]] = {}

    def get(self, key: Hashable, sources: list[Array | None], make: Callable[[], Value], given: object = None) -> Value:
        """`given` is whatever else the value depends on."""
        known = self._known.get(key)
        if not known or known[1] != given or list(map(id, known[0])) != list(map(id, sources)):
            known = self._known[key] = sources, given, make()
        return known[2]
