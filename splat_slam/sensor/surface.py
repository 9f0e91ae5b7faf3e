"""The shape of the surface in a depth image."""

from typing import Any, TypeAlias

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.imaging import MAX_DEPTH_STEP
from splat_slam.kernels.lanes import WIDTH, floor, gather, load, maximum, minimum, spread, sqrt, store, where
from splat_slam.kernels.maths import dot, read_row, scale, write_vector

SLOPE_WINDOW = 5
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
        self._inverse_depth, self._intrinsics = inverse_depth, camera.intrinsics
        self.is_smooth, self._slopes = _slopes(inverse_depth)
        """[H, W]: the pixel and its neighbours have readings, with no edge between them."""

    def at(self, pixels: Array) -> Array:
        """[6, N]: points, then unit normals, at flat pixel indices that have readings. Normals face away."""
        return _points(pixels.astype(np.float32)[None], self._inverse_depth, self._slopes, self._intrinsics)


@kernel
def _slopes(inverse_depth: Array) -> tuple[Array, Array]:
    """Where it is smooth; and the sums, over the window around each pixel, of the slopes there and of their number.

    Inverse depth is linear in the pixel on a plane, so averaging its slope is exact there.
    """
    height, width = inverse_depth.shape
    is_smooth, sums = np.zeros((height, width), np.bool_), np.empty((3, height, width), np.float32)
    rows, columns = np.zeros((SLOPE_WINDOW, 3, width), np.float32), np.zeros(width + SLOPE_WINDOW, np.float32)
    for v in range(1, height + SLOPE_WINDOW // 2):
        slopes = rows[v % SLOPE_WINDOW]
        slopes.fill(0)
        along_u, along_v, count = slopes[0], slopes[1], slopes[2]
        if v < height - 1:
            above, here, below, smooth = inverse_depth[v - 1], inverse_depth[v], inverse_depth[v + 1], is_smooth[v]
            for first in range(1, width - 1, WIDTH):
                at = min(first, width - 1 - WIDTH)
                low = high = load(here, at)
                for row in range(v - 1, v + 2):
                    for side in range(-1, 2):
                        value = load(inverse_depth, row * width + at + side)
                        low, high = minimum(low, value), maximum(high, value)
                weight = where(high < (1 + 2 * MAX_DEPTH_STEP) * low, 1.0, 0.0)
                store(along_u, at, 0.5 * weight * (load(here, at + 1) - load(here, at - 1)))
                store(along_v, at, 0.5 * weight * (load(below, at) - load(above, at)))
                store(count, at, weight)
            for u in range(width):
                smooth[u] = count[u] > 0
        for plane in range(3 if v >= SLOPE_WINDOW // 2 else 0):
            for first in range(0, width, WIDTH):
                at, total = min(first, width - WIDTH), spread(0.0)
                for row in range(SLOPE_WINDOW):
                    total += load(rows, (row * 3 + plane) * width + at)
                store(columns, at + SLOPE_WINDOW // 2, total)
            for first in range(0, width, WIDTH):
                at, total = min(first, width - WIDTH), spread(0.0)
                for side in range(SLOPE_WINDOW):
                    total += load(columns, at + side)
                store(sums, (plane * height + v - SLOPE_WINDOW // 2) * width + at, total)
    return is_smooth, sums


@kernel
def _points(pixels: Array, inverse_depth: Array, slopes: Array, intrinsics: Array) -> Array:
    points, width = np.empty((6, pixels.size), np.float32), inverse_depth.shape[1]
    for first in range(0, pixels.size, WIDTH):
        pixel = read_row(pixels, 0, first)
        v, measured = floor((pixel + 0.5) / width), gather(inverse_depth, pixel, 0)
        x, y = (pixel - v * width - intrinsics[2]) * (1 / intrinsics[0]), (v - intrinsics[3]) * (1 / intrinsics[1])
        per_count = 1.0 / maximum(gather(slopes, pixel, 2 * inverse_depth.size), 0.5)
        a = gather(slopes, pixel, 0) * intrinsics[0] * per_count
        b = gather(slopes, pixel, inverse_depth.size) * intrinsics[1] * per_count
        normal = a, b, measured - a * x - b * y
        write_vector(points, 0, first, scale((x, y, spread(1.0)), 1.0 / measured))
        write_vector(points, 3, first, scale(normal, 1.0 / sqrt(dot(normal, normal))))
    return points
