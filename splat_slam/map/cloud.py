"""The map as coloured points."""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.splats.table import COLOR, LOGIT, MEAN

MIN_LOGIT = -1.0
CELL_BITS = 21


def thinned_cloud(table: Array, voxel_m: float, max_points: int) -> tuple[Array, Array]:
    """Positions [N, 3] and RGB bytes [N, 3]: the most opaque Gaussian of each voxel. Voxels grow until they are few."""
    chosen = np.argsort(-table[LOGIT][0])[: np.count_nonzero(table[LOGIT] > MIN_LOGIT)]
    while True:
        x, y, z = np.floor(table[MEAN][:, chosen] / voxel_m).astype(np.int64) % (1 << CELL_BITS)
        chosen = chosen[np.sort(np.unique((x << CELL_BITS | y) << CELL_BITS | z, return_index=True)[1])]
        if len(chosen) <= max_points:
            return table[MEAN][:, chosen].T, np.rint(255 * table[COLOR][:, chosen].T.clip(0, 1)).astype(np.uint8)
        voxel_m *= 1.5
