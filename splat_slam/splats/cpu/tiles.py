"""Lists the splats of each tile, nearest first.

Entries are numbered in the order of their splats, so that the gradients of one splat lie side by side. A tile lists
each as a key: the bits of its depth above its number.
"""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.splats.cpu.layout import COLUMN_COUNT, DEPTH, LEFT, ROW_COUNT, TOP

ENTRY_BITS = 32
ENTRY_MASK = (1 << ENTRY_BITS) - 1
RADIX_BITS = 8
RADIX = 1 << RADIX_BITS


@kernel
def list_entries(footprints: Array, columns: int, rows: int) -> tuple[Array, Array, Array, Array]:
    """Returns the keys by tile, where each tile's start, each entry's splat, and each splat's first entry."""
    depths = footprints[DEPTH]
    first_entry, seen = np.empty(len(depths) + 1, np.int32), np.empty(len(depths) + 1, np.int32)
    seen_count = count = 0
    for splat in range(len(depths)):  # with no branch, because which are in view cannot be predicted
        is_seen = depths[splat] > 0
        first_entry[splat], seen[seen_count] = count, splat
        count += int(footprints[COLUMN_COUNT, splat] * footprints[ROW_COUNT, splat] if is_seen else 0)
        seen_count += is_seen
    first_entry[-1] = count

    corners = np.zeros((rows + 1, columns + 1), np.int32)  # a summed-area table of these counts each tile's entries
    for splat in seen[:seen_count].view(np.uint32):
        left, top = np.uint32(footprints[LEFT, splat]), np.uint32(footprints[TOP, splat])
        right, bottom = left + np.uint32(footprints[COLUMN_COUNT, splat]), top + np.uint32(footprints[ROW_COUNT, splat])
        corners[top, left] += 1
        corners[top, right] -= 1
        corners[bottom, left] -= 1
        corners[bottom, right] += 1

    tile_start = np.zeros(rows * columns + 1, np.int64)
    above = np.zeros(columns, np.int64)
    for row in range(rows):
        running = 0
        for place in range(columns):
            running += corners[row, place]
            above[place] += running
            tile_start[row * columns + place + 1] = tile_start[row * columns + place] + above[place]

    keys, entry_splat = np.empty(count, np.int64), np.zeros(count + 1, np.uint32)
    for splat in seen[:seen_count].view(np.uint32):
        entry_splat[np.uint32(first_entry[splat])] = splat
    # One loop over all entries, because the length of a loop for each splat could not be predicted either.
    filled, depth_bits, splat, column, row = tile_start.copy(), depths.view(np.int32), entry_splat[0], 0, 0
    for entry in range(count):
        entry_splat[entry] = splat = max(splat, entry_splat[entry])
        is_first, wraps = entry == first_entry[splat], column + 1 == footprints[COLUMN_COUNT, splat]
        column, row = 0 if is_first | wraps else column + 1, 0 if is_first else row + wraps
        tile = np.uint64((int(footprints[TOP, splat]) + row) * columns + int(footprints[LEFT, splat]) + column)
        keys[np.uint64(filled[tile])] = np.int64(depth_bits[splat]) << ENTRY_BITS | entry
        filled[tile] += 1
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
def sort_entries(keys: Array, entry_splat: Array, order: Array) -> None:
    """Sorts a tile's keys by depth, keeping ties in order, and writes their splats to `order`."""
    if len(keys) == 0:
        return
    source, target, starts = keys, np.empty_like(keys), np.empty(RADIX, np.int32)
    nearest, shift = source.min() & ~ENTRY_MASK, ENTRY_BITS
    span = source.max() - nearest
    while shift < 64 and span >> shift:
        _radix_pass(source, target, nearest, shift, starts)
        source, target, shift = target, source, shift + RADIX_BITS
    for place in range(len(keys)):
        keys[place] = source[place]
        order[place] = entry_splat[source[place] & ENTRY_MASK]
