"""Gaussians as a float32 table [ROWS, N]: one column each, before activation."""

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit

from splat_slam.arrays import Array, Pose
from splat_slam.splats.cpu.raster import Parameters

MEAN, QUAT, LOG_SCALE, LOGIT, COLOR = GROUPS = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 11), slice(11, 14)
ROWS = COLOR.stop
VISIBLE_SIGMAS = 3.33  # beyond this, even an opaque Gaussian draws nothing


def empty() -> Array:
    return np.empty((ROWS, 0), np.float32)


def activate(table: Array) -> Parameters:
    return Parameters(table[MEAN], table[QUAT], np.exp(table[LOG_SCALE]), expit(table[LOGIT]), table[COLOR])


class Transform:
    """Moves tables from frame b into frame a."""

    def __init__(self, T_a_b: Pose) -> None:
        x, y, z, w = Rotation.from_matrix(T_a_b[:3, :3]).as_quat()
        self._turn_quats = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]], np.float32)
        self._turn, self._shift = T_a_b[:3, :3].astype(np.float32), T_a_b[:3, 3:].astype(np.float32)

    def __call__(self, table_b: Array) -> Array:
        table_a = np.empty(table_b.shape, np.float32)
        np.add(self._turn @ table_b[MEAN], self._shift, out=table_a[MEAN])
        np.matmul(self._turn_quats, table_b[QUAT], out=table_a[QUAT])
        table_a[QUAT.stop :] = table_b[QUAT.stop :]
        return table_a


def bounds(table: Array) -> Array:
    """The low and high corners [2, 3] of a box around all that a non-empty table can draw."""
    reach = VISIBLE_SIGMAS * np.exp(table[LOG_SCALE].max(axis=0))
    return np.array([(table[MEAN] - reach).min(axis=1), (table[MEAN] + reach).max(axis=1)], float)
