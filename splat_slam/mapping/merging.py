"""Makes one surface of two, once a closed loop has laid them on each other."""

import numpy as np
from scipy.spatial import KDTree

from splat_slam.arrays import Array
from splat_slam.splats.table import LOG_SCALE, MEAN

MAX_GAP_M = 0.1
SAME_SURFACE_M = 0.015  # plus the Gaussian's own size
COARSER = 1.5


def doubles(old: Array, new: Array) -> tuple[Array, Array]:
    """Masks of the columns to drop from two tables in one frame. Where both are, the old stays unless it is coarser."""
    return _covered(old, new, 1 / COARSER), _covered(new, old, COARSER)


def _covered(table: Array, other: Array, max_size_ratio: float) -> Array:
    tree = KDTree(other[MEAN].T, balanced_tree=False)
    distances, nearest = tree.query(table[MEAN].T, distance_upper_bound=MAX_GAP_M)
    sizes, other_sizes = (np.exp(each[LOG_SCALE].max(axis=0)) for each in (table, other))
    covering = np.append(other_sizes, 0)[nearest]
    return (distances < SAME_SURFACE_M + np.maximum(sizes, covering)) & (covering < max_size_ratio * sizes)
