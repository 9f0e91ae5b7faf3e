"""Gaussians as a float32 table [ROWS, N]: one column each, before activation.

Spherical harmonics above degree 0 may follow, as red, green and blue for each term. They are in the table's frame, and
add to its colour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from splat_slam.arrays import Array, Pose
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH, lane, lane_numbers, maximum, minimum, spread, where
from splat_slam.kernels.maths import exp, read_row, read_vector
from splat_slam.kernels.memory import read_only
from splat_slam.splats import harmonics

MEAN, QUAT, LOG_SCALE, LOGIT, COLOR = GROUPS = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 11), slice(11, 14)
MEAN_ROW, QUAT_ROW, SCALE_ROW, OPACITY_ROW, COLOR_ROW = (group.start for group in GROUPS)
ROWS = COLOR.stop
HORIZON_CELL = 8  # pixels
VISIBLE_SIGMAS = 3.33  # beyond this, even an opaque Gaussian draws nothing


class Scene(NamedTuple):
    """What one camera draws. Each table stays where it is, in a frame of its own."""

    tables: Sequence[Array]
    """C-contiguous. Rows past `rows(degree)` are ignored."""
    T_camera_table: Array
    """[len(tables), 4, 4]"""
    horizon: Array = np.full((1, 1), np.inf, np.float32)
    """For each cell of the image and its neighbours, a depth beyond which Gaussians are hidden and may be left out."""
    degree: int = 0
    """Of the tables' harmonics."""


def rows(degree: int) -> int:
    return ROWS + 3 * harmonics.term_count(degree)


DEGREES = {rows(degree): degree for degree in range(harmonics.MAX_DEGREE + 1)}
"""By a table's number of rows."""


def degree_of(table: Array) -> int:
    return DEGREES[len(table)]


def with_degree(table: Array, degree: int) -> Array:
    """With harmonics cut off, or added as zeros."""
    return np.pad(table[: rows(degree)], ((0, max(0, rows(degree) - len(table))), (0, 0)))


def empty(degree: int = 0) -> Array:
    return np.empty((rows(degree), 0), np.float32)


def quaternion_product(T_a_b: Pose) -> Array:
    """The 4x4 matrix that turns wxyz quaternions from frame b into frame a."""
    x, y, z, w = Rotation.from_matrix(T_a_b[:3, :3]).as_quat()
    return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]], np.float32)


def transformed(T_a_b: Pose, table_b: Array) -> Array:
    table_a, T = table_b.copy(), T_a_b.astype(np.float32)
    table_a[MEAN], table_a[QUAT] = T[:3, :3] @ table_b[MEAN] + T[:3, 3:], quaternion_product(T_a_b) @ table_b[QUAT]
    if degree := degree_of(table_b):
        turning = harmonics.turning(T_a_b[:3, :3], degree)
        table_a[ROWS:] = (turning @ table_b[ROWS:].reshape(len(turning), 3 * table_b.shape[1])).reshape(
            table_a[ROWS:].shape
        )
    return table_a


def brightened(table: Array, gain: Array) -> Array:
    """With each colour channel multiplied by its `gain`."""
    return np.concatenate(
        [table[:COLOR_ROW], table[COLOR_ROW:] * np.resize(np.float32(gain), (len(table) - COLOR_ROW, 1))]
    )


def bounds(table: Array) -> Array:
    """The low and high corners [2, 3] of a box around all that a non-empty table can draw."""
    return _bounds(read_only(table))


@kernel
def _bounds(table: Array) -> Array:
    corners = np.empty((2, 3))
    for axis in range(3):
        low, high = spread(np.inf), spread(-np.inf)
        for first in range(0, table.shape[1], WIDTH):
            x, y, z = read_vector(table, SCALE_ROW, first)
            reach = where(lane_numbers() < table.shape[1] - first, exp(maximum(maximum(x, y), z)), -np.inf)
            centre = read_row(table, MEAN_ROW + axis, first)
            low, high = minimum(centre - VISIBLE_SIGMAS * reach, low), maximum(centre + VISIBLE_SIGMAS * reach, high)
        corners[0, axis] = min([lane(low, number) for number in range(WIDTH)])
        corners[1, axis] = max([lane(high, number) for number in range(WIDTH)])
    return corners
