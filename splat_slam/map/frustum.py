"""Which chunks a camera can see."""

import itertools

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import transform

CORNER_SIDES = np.array(list(itertools.product((0, 1), repeat=3)))
MARGIN_PX = 3  # for the half pixel at the border, and the filter that widens every splat


def box_corners(bounds: Array, T_world_box: Pose) -> Array:
    """[8, 3], in the world."""
    return transform(T_world_box, bounds[CORNER_SIDES, range(3)])


def boxes_in_view(corners: Array, T_camera_world: Pose, camera: Pinhole) -> Array:
    """For corners [N, 8, 3], a mask [N] that is false only for boxes wholly outside the view."""
    inward_normals: list[list[float]] = [
        [camera.fx, 0, camera.cx + MARGIN_PX],
        [0, camera.fy, camera.cy + MARGIN_PX],
        [-camera.fx, 0, camera.width - camera.cx + MARGIN_PX],
        [0, -camera.fy, camera.height - camera.cy + MARGIN_PX],
        [0, 0, 1],
    ]
    heights = transform(T_camera_world, corners.reshape(-1, 3)) @ np.transpose(inward_normals)
    return np.asarray((heights.reshape(-1, 8, len(inward_normals)).max(axis=1) > 0).all(axis=1))
