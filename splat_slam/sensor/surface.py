"""The shape of the surface in a depth image."""

from typing import Any, TypeAlias

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.imaging import MAX_DEPTH_STEP

SLOPE_WINDOW = (5, 5)
NEIGHBOURS = np.ones((3, 3), np.uint8)
DEPTH_SHARE, DEPTH_NOISE = 0.02, 0.012  # what errors of the pose do to inverse depth, and what the sensor does

Image: TypeAlias = Any
"""An array or a tensor."""


def depth_tolerance(inverse_depth: Image) -> Image:
    """In 1/m: two readings closer than this are one surface."""
    return DEPTH_SHARE * inverse_depth + DEPTH_NOISE


def free_space_limits(inverse_depth: Array, margin: float) -> Array:
    """For each pixel, the inverse depth beyond which a point is surely in front of all that was measured nearby."""
    nearest = cv2.dilate(np.where(inverse_depth > 0, inverse_depth, np.float32(np.inf)), np.ones((5, 5), np.uint8))
    return nearest + margin * depth_tolerance(nearest)


class Surface:
    def __init__(self, inverse_depth: Array, camera: Pinhole) -> None:
        self._inverse_depth, self._camera = inverse_depth, camera
        low, high = cv2.erode(inverse_depth, NEIGHBOURS), cv2.dilate(inverse_depth, NEIGHBOURS)
        self.is_smooth = high < (1 + 2 * MAX_DEPTH_STEP) * low
        """[H, W]: the pixel and its neighbours have readings, with no edge between them."""
        weight = self.is_smooth.astype(np.float32)
        # Inverse depth is linear in the pixel on a plane, so averaging its slope is exact there.
        self._slope_sums = [
            cv2.blur(cv2.Sobel(inverse_depth, -1, du, 1 - du, ksize=1, scale=0.5) * weight, SLOPE_WINDOW)
            for du in (1, 0)
        ]
        self._weight_sums = cv2.blur(weight, SLOPE_WINDOW)

    def at(self, pixels: Array) -> tuple[Array, Array]:
        """Points and unit normals, both [3, N], at flat pixel indices that have readings. Normals face away."""
        camera, inverse_depth = self._camera, self._inverse_depth.take(pixels)
        v, u = np.divmod(pixels, camera.width)
        x, y = (u.astype(np.float32) - camera.cx) / camera.fx, (v.astype(np.float32) - camera.cy) / camera.fy
        weight = np.maximum(self._weight_sums.take(pixels), 1e-3)
        a, b = (sums.take(pixels) * focal / weight for sums, focal in zip(self._slope_sums, (camera.fx, camera.fy)))
        normals = np.array([a, b, inverse_depth - a * x - b * y], np.float32)
        points = np.array([x, y, np.ones_like(x)], np.float32) / inverse_depth
        return points, normals / np.sqrt((normals * normals).sum(axis=0))
