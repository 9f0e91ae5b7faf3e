"""The first Gaussians: from sparse points, and for what had colour but no depth."""

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from splat_slam.arrays import Array
from splat_slam.map.view import SURFACE_ALPHA
from splat_slam.mapping.seeding import seed
from splat_slam.sensor.rectify import INVERSE_DEPTH, IdealImage
from splat_slam.splats import table as gaussians
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE

NEIGHBOURS = 3
POINT_LOGIT = -1.0
SIZE_RANGE = 1e-4, 0.05  # in scene depths


def from_points(points: Array, colors: Array, depth_m: float) -> Array:
    """Balls, each as large as the distance to its three nearest neighbours."""
    distances = KDTree(points).query(points, NEIGHBOURS + 1)[0][:, 1:]
    sizes = np.sqrt(np.mean(distances**2, axis=1)).clip(*depth_m * np.array(SIZE_RANGE))
    table = np.zeros((gaussians.ROWS, len(points)), np.float32)
    table[gaussians.MEAN], table[gaussians.COLOR], table[gaussians.LOG_SCALE] = points.T, colors.T, np.log(sizes)
    table[gaussians.QUAT_ROW], table[gaussians.LOGIT] = 1, POINT_LOGIT
    return table


def for_gaps(image: IdealImage, planes: Array, gain: Array, depth_m: float) -> Array:
    """In the camera's frame, for the pixels that a render leaves empty. With no reading, the next depth is guessed."""
    is_empty = planes[ALPHA_PLANE] <= SURFACE_ALPHA
    if not (missing := is_empty & (image.inside > 0)).any():
        return gaussians.empty()
    known = np.where(
        is_empty, image.inverse_depth, planes[DEPTH_PLANE] / np.maximum(planes[ALPHA_PLANE], SURFACE_ALPHA)
    )
    filled = image.planes.copy()
    nearest = distance_transform_edt(known <= 0, return_distances=False, return_indices=True)
    filled[INVERSE_DEPTH] = known[tuple(nearest)] if (known > 0).any() else 1 / depth_m
    return seed(IdealImage(image.camera, filled), missing, gain)
