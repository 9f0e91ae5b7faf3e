"""Depth from a camera of its own, as the colour camera would have measured it."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.imaging import MAX_DEPTH_STEP, bilinear, cell_of, corners, is_inside, pixel_of
from splat_slam.kernels.lanes import WIDTH, gather, lane_numbers, minimum, spread, where
from splat_slam.kernels.maths import add, apply, read_row, rotation_of, scale, translation_of, write_vector
from splat_slam.kernels.memory import read_only
from splat_slam.sensor.frame import MASKED, NO_READING

LOOKUP_STEP = 8  # pixels; a lens bends too little between them to tell
MAX_SPREAD_PX = 32
OVERLAP = 0.01


class Registrar:
    def __init__(self, depth_camera: Camera, color_camera: Camera) -> None:
        rays = depth_camera.rays(depth_camera.pinhole.pixels())
        self._rays = np.ascontiguousarray(rays[..., :2].transpose(0, 2, 1), np.float32)
        coarse = color_camera.covering_pinhole().scaled(1 / LOOKUP_STEP).shifted(-2, -2)
        coarse = replace(coarse, width=coarse.width + 4, height=coarse.height + 4)
        lookup = color_camera.project(coarse.rays(coarse.pixels())).transpose(2, 0, 1)
        self._lens = coarse.intrinsics, np.ascontiguousarray(lookup, np.float32)
        self._shape = color_camera.pinhole.height, color_camera.pinhole.width
        self._spread_px = color_camera.pinhole.fx / depth_camera.pinhole.fx

    def register(self, depth: Array, unit_m: float, T_color_depth: Pose) -> Array:
        """In the same unit. What the depth camera could not see has no reading."""
        T, seen = T_color_depth.astype(np.float32), np.empty((len(depth), 3, depth.shape[1]), np.float32)
        T[:3, 3] /= unit_m
        registered = np.full(self._shape, NO_READING, np.uint16)
        _project(read_only(depth), self._rays, T, *self._lens, seen)
        _cover(seen, min(self._spread_px, MAX_SPREAD_PX) / 2, registered)
        return registered * (registered != NO_READING)


registrar_for = lru_cache(maxsize=4)(Registrar)


@kernel
def _project(depth: Array, rays: Array, T: Array, intrinsics: Array, lookup: Array, seen: Array) -> None:
    """Each reading's u, v and z in the colour camera, with a z of 0 for none."""
    height, width = depth.shape
    for v in range(height):
        for u in range(0, width, WIDTH):
            z = gather(depth, minimum(lane_numbers() + u, width - 1), v * width)
            ray = read_row(rays[v], 0, u), read_row(rays[v], 1, u), spread(1.0)
            point = add(apply(rotation_of(T), scale(ray, z)), translation_of(T))
            coarse_u, coarse_v = pixel_of(point, intrinsics)
            cell = cell_of(coarse_u, coarse_v, lookup)
            is_valid = (z > MASKED) & (z < NO_READING) & (point[2] > MASKED + 1) & (point[2] < NO_READING - 1)
            z = where(is_valid & is_inside(coarse_u, coarse_v, lookup), point[2], 0.0)
            write_vector(
                seen[v], 0, u, (bilinear(corners(lookup, 0, cell), cell), bilinear(corners(lookup, 1, cell), cell), z)
            )


@helper
def _span(low: float, high: float, side: int) -> tuple[int, int]:
    return max(math.ceil(low - OVERLAP), 0), min(math.floor(high + OVERLAP) + 1, side)


@kernel
def _cover(seen: Array, radius_px: float, registered: Array) -> None:
    """Four readings of one surface fill the patch between them, and any other fills its own pixel. The nearest wins."""
    (height, width), rows, columns = registered.shape, len(seen), seen.shape[2]
    for row in range(rows):
        here, below = seen[row], seen[min(row + 1, rows - 1)]
        for column in range(columns):
            right, u, v, z = min(column + 1, columns - 1), here[0, column], here[1, column], here[2, column]
            if z == 0:
                continue
            others = here[2, right], below[2, column], below[2, right]
            au, av, bu, bv = here[0, right] - u, here[1, right] - v, below[0, column] - u, below[1, column] - v
            area, per_u, per_v = au * bv - av * bu, np.float32(0), np.float32(0)
            low_u, high_u, low_v, high_v = u - radius_px, u + radius_px, v - radius_px, v + radius_px
            if max(z, *others) < (1 + MAX_DEPTH_STEP) * min(z, *others) and radius_px**2 / 2 < area < MAX_SPREAD_PX**2:
                az, bz = others[0] - z, others[1] - z
                per_u, per_v = (az * bv - bz * av) / area, (bz * au - az * bu) / area
                far_u, far_v = below[0, right], below[1, right]
                low_u, high_u = u + min(0, bu, au), max(u + max(0, au, bu), far_u)
                low_v, high_v = v + min(0, av, bv), max(v + max(0, av, bv), far_v)
            (left, end), (top, bottom) = _span(low_u, high_u, width), _span(low_v, high_v, height)
            for y in range(top, bottom):
                for x in range(left, end):
                    value = int(z + per_u * (x - u) + per_v * (y - v) + 0.5)
                    registered[y, x] = min(registered[y, x], max(value, MASKED + 1))
