"""What the networks see of a position and of a direction: Fourier features, and a hash grid of learned ones.

A vertex of a level's grid has the entry (x + HASH_Y y + HASH_Z z) mod ENTRIES. Neighbours along x lie side by side,
so one load of the lanes brings both, and four bring a cell.
"""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    floor,
    lane_numbers,
    load,
    prefetch,
    store,
    store_where,
    where,
)
from splat_slam.kernels.memory import aligned_empty
from splat_slam.nerf.sampling import X, Y, Z

CELLS_PER_UNIT = np.array([6.1, 13.7, 30.1, 66.3, 145.0, 320.0], np.float32)
LEVELS, ENTRIES, FEATURES = len(CELLS_PER_UNIT), 2**16, WIDTH // 2
HASH_Y, HASH_Z = 27534, 25359  # vertices that share an entry are far apart
TABLE_SHAPE = LEVELS, ENTRIES + 2, FEATURES
"""The last entry's neighbour follows it, and one more keeps each level on a cache line."""
PREFETCH_ROWS = 12
POSITION_INPUTS, DIRECTION_INPUTS = WIDTH + LEVELS * FEATURES, WIDTH


def _waves(*frequencies: float) -> Array:
    """[4, 16]: turns for each unit of x, y and z, and a phase. The waves left over are 1, and serve as a bias."""
    waves = np.zeros((4, WIDTH), np.float32)
    waves[:3, : 6 * len(frequencies)] = np.kron(np.eye(3), np.repeat(frequencies, 2))
    waves[3, 1 : 6 * len(frequencies) : 2] = 0.25
    return waves


POSITION_WAVES, DIRECTION_WAVES = _waves(0.25, 0.5), _waves(0.125, 0.25)


def encode_positions(samples: Array, table: Array) -> Array:
    """[N, POSITION_INPUTS]"""
    inputs = aligned_empty(len(samples), POSITION_INPUTS)
    _write_waves(samples, POSITION_WAVES, inputs)
    _interpolate(samples, table, np.empty((len(samples) + 1) * WIDTH, np.float32), inputs)
    return inputs


def encode_directions(directions: Array) -> Array:
    """[R, DIRECTION_INPUTS]"""
    inputs = np.empty((len(directions), DIRECTION_INPUTS), np.float32)
    _write_waves(directions, DIRECTION_WAVES, inputs)
    return inputs


@kernel
def _write_waves(points: Array, waves: Array, inputs: Array) -> None:
    for row in range(len(points)):
        turns = load(waves, 3 * WIDTH)
        for axis in range(3):
            turns += load(waves, axis * WIDTH) * points[row, axis]
        # cos(2π turns) = sin(π/2 · u) for a triangle wave u; the polynomial is within 2e-4 of that.
        u = 4.0 * absolute(turns - floor(turns) - 0.5) - 1.0
        store(inputs, row * inputs.shape[1], u * (1.57033 + u * u * (0.07186 * u * u - 0.64211)))


@helper
def _cell(samples: Array, row: int, level: int) -> tuple[int, Lanes, float, float]:
    """The hash of its first vertex, the weights along x for the two halves of the lanes, and the offsets in y and z."""
    cells = CELLS_PER_UNIT[level]
    x, y, z = samples[row, X] * cells, samples[row, Y] * cells, samples[row, Z] * cells
    i, j, k = np.floor(x), np.floor(y), np.floor(z)
    along_x = where(lane_numbers() < FEATURES, np.float32(1) - (x - i), x - i)
    return int(i) + int(j) * HASH_Y + int(k) * HASH_Z, along_x, y - j, z - k


@helper
def _edge(cell: tuple[int, Lanes, float, float], level: int, edge: int) -> tuple[int, Lanes]:
    """One of a cell's four edges along x: its flat index in the table, and its trilinear weights."""
    (first, along_x, dy, dz), j, k = cell, edge & 1, edge >> 1
    entry = (first + j * HASH_Y + k * HASH_Z) & (ENTRIES - 1)
    weight = (dy if j else np.float32(1) - dy) * (dz if k else np.float32(1) - dz)
    return (level * TABLE_SHAPE[1] + entry) * FEATURES, along_x * weight


@helper
def _fetch_ahead(samples: Array, row: int, level: int, table: Array) -> None:
    cell = _cell(samples, min(row + PREFETCH_ROWS, len(samples) - 1), level)
    for edge in range(4):
        index = _edge(cell, level, edge)[0]
        prefetch(table, index)
        prefetch(table, index + FEATURES)


@kernel
def _interpolate(samples: Array, table: Array, halves: Array, inputs: Array) -> None:
    for level in range(LEVELS):
        for row in range(len(samples)):
            _fetch_ahead(samples, row, level, table)
            cell, total = _cell(samples, row, level), 0.0 * lane_numbers()
            for edge in range(4):
                index, weights = _edge(cell, level, edge)
                total += load(table, index) * weights
            store(halves, row * WIDTH, total)
        for row in range(len(samples)):
            features = load(halves, row * WIDTH) + load(halves, row * WIDTH + FEATURES)
            store_where(inputs, row * POSITION_INPUTS + WIDTH + level * FEATURES, lane_numbers() < FEATURES, features)


@kernel
def add_table_gradient(level: int, samples: Array, input_gradients: Array, gradient: Array) -> None:
    """Adds to one level of `gradient`, which has the table's shape. `input_gradients` is from `Network.backward`."""
    for row in range(len(samples)):
        _fetch_ahead(samples, row, level, gradient)
        cell, at = _cell(samples, row, level), row * POSITION_INPUTS + WIDTH + level * FEATURES
        twice = where(lane_numbers() < FEATURES, load(input_gradients, at), load(input_gradients, at - FEATURES))
        for edge in range(4):
            index, weights = _edge(cell, level, edge)
            store(gradient, index, load(gradient, index) + twice * weights)
