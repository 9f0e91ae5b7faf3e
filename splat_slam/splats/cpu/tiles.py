"""Lists the splats of each tile, nearest first.

Entries are numbered in the order of their splats, so that the gradients of one splat lie side by side. A tile lists
each as a key: the bits of its depth above its number.
"""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.splats.cpu.layout import BOTTOM, LEFT, RIGHT, TILE_BLOCKS, TOP

ENTRY_BITS = 32
ENTRY_MASK = (1 << ENTRY_BITS) - 1
RADIX_BITS = 8
RADIX = 1 << RADIX_BITS


@helper
def _tile_of(block: float) -> int:
    return int(block) // TILE_BLOCKS


@kernel
def list_entries(splats: Array, depths: Array, columns: int, rows: int) -> tuple[Array, Array, Array, Array]:
    """Returns the keys by tile, where each tile's start, each entry's splat, and each splat's first entry."""
    first_entry = np.empty(len(depths) + 1, np.int64)
    spans = np.empty((len(depths), 3), np.int32)
    corners = np.zeros((rows + 1, columns + 1), np.int64)  # a summed-area table of these counts each tile's entries
    count = 0
    for splat in range(len(depths)):
        first_entry[splat] = count
        if depths[splat] > 0:
            left, right = _tile_of(splats[splat, LEFT]), _tile_of(splats[splat, RIGHT]) + 1
            top, bottom = _tile_of(splats[splat, TOP]), _tile_of(splats[splat, BOTTOM]) + 1
            spans[splat, 0], spans[splat, 1], spans[splat, 2] = left, right, top
            corners[top, left] += 1
            corners[top, right] -= 1
            corners[bottom, left] -= 1
            corners[bottom, right] += 1
            count += (right - left) * (bottom - top)
    first_entry[-1] = count

    tile_start = np.zeros(rows * columns + 1, np.int64)
    above = np.zeros(columns, np.int64)
    for row in range(rows):
        running = 0
        for column in range(columns):
            running += corners[row, column]
            above[column] += running
            tile_start[row * columns + column + 1] = tile_start[row * columns + column] + above[column]

    keys, entry_splat = np.empty(count, np.int64), np.empty(count, np.int32)
    filled, depth_bits = tile_start.copy(), depths.view(np.int32)
    for splat in range(len(depths)):
        left, right, row = spans[splat, 0], spans[splat, 1], spans[splat, 2]
        column = left
        for entry in range(first_entry[splat], first_entry[splat + 1]):
            tile = row * columns + column
            keys[filled[tile]] = np.int64(depth_bits[splat]) << ENTRY_BITS | entry
            filled[tile] += 1
            entry_splat[entry] = splat
            wraps = column + 1 == right
            row, column = row + wraps, left if wraps else column + 1
    return keys, tile_start, entry_splat, first_entry


@helper
def _radix_pass(source: Array, target: Array, nearest: int, shift: int, starts: Array) -> None:
    for digit in range(RADIX):
        starts[digit] = 0
    for key in source:
        starts[(key - nearest) >> shift & (RADIX - 1)] += 1
    running = 0
    for digit in range(RADIX):
        starts[digit], running = running, running + starts[digit]
    for key in source:
        digit = (key - nearest) >> shift & (RADIX - 1)
        target[np.uint32(starts[digit])] = key
        starts[digit] += 1


@kernel
def sort_entries(first: int, end: int, keys: Array, tile_start: Array, entry_splat: Array, order: Array) -> None:
    """Sorts the keys of some tiles by depth, keeping ties in order, and writes their splats to `order`."""
    starts = np.empty(RADIX, np.int32)
    for tile in range(first, end):
        start, stop = tile_start[tile], tile_start[tile + 1]
        if start == stop:
            continue
        source, target = keys[start:stop], np.empty(stop - start, np.int64)
        nearest, shift = source.min() & ~ENTRY_MASK, ENTRY_BITS
        span = source.max() - nearest
        while shift < 64 and span >> shift:
            _radix_pass(source, target, nearest, shift, starts)
            source, target, shift = target, source, shift + RADIX_BITS
        for place in range(stop - start):
            keys[start + place] = source[place]
            order[start + place] = entry_splat[source[place] & ENTRY_MASK]
