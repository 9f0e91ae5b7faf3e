"""Turns a frame into what a small, ideal camera would have seen at the colour stamp.

One resampling undoes the lens, the rolling shutter and the gap between the colour and depth stamps.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import SensorSettings
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.imaging import flow_of, is_inside, nearest_pixel, pixel_of, row_times, sample_depth
from splat_slam.kernels.lanes import BLOCK_SIDE, WIDTH, Lanes, absolute, gather, lane_numbers, spread, where
from splat_slam.kernels.maths import Vector, add_scaled, read_row, scale, write_row
from splat_slam.kernels.memory import round_up
from splat_slam.sensor.frame import MASKED, NO_READING, Frame
from splat_slam.sensor.motion import STILL, Motion

ASSUMED_DEPTH_M = 2.0  # for the parallax of pixels with no reading


@dataclass(frozen=True)
class IdealImage:
    camera: Pinhole
    color: Array
    """uint8 [H, W, 3]"""
    inverse_depth: Array
    """float32 [H, W], in 1/m; 0 is no reading."""
    inside: Array
    """float32 [H, W]: 1 where the real camera saw this pixel, and 0 elsewhere."""


class Rectifier:
    def __init__(self, camera: Camera, pixels: int, sensor: SensorSettings) -> None:
        """The ideal camera takes every `stride`th pixel, so that about `pixels` remain."""
        self.camera, self._sensor = camera, sensor
        covering = camera.covering_pinhole()
        self.stride = max(1, round(math.sqrt(covering.width * covering.height / pixels)))
        small = covering.scaled(1 / self.stride)
        self.pinhole = replace(
            small, width=round_up(small.width, BLOCK_SIDE), height=round_up(small.height, BLOCK_SIDE)
        )
        lookup = camera.project(self.pinhole.rays(self.pinhole.pixels()))
        self._lookup = np.ascontiguousarray(lookup.transpose(2, 0, 1), np.float32)

    def rectify(self, frame: Frame, motion: Motion | None = None, phase: tuple[int, int] | None = None) -> IdealImage:
        """Without a `motion`, only the lens is undone.

        An ideal pixel stands for a square of real ones. `phase` picks the column and row of one in each square, and
        moves the ideal camera to match. Without it, the square is averaged.
        """
        size = self.camera.pinhole.height, self.camera.pinhole.width
        if frame.color.shape != (*size, 3) or frame.depth.shape != size:
            raise InputError(
                f"the images' shapes are {frame.color.shape} and {frame.depth.shape}; the camera's is {size}"
            )
        du, dv = (0.0, 0.0) if phase is None else ((place + 0.5) / self.stride - 0.5 for place in phase)
        camera, color = self.pinhole.shifted(du, dv), frame.color
        if phase is None and self.stride > 2:  # bilinear sampling already averages two pixels
            color = cv2.blur(color, ((self.stride - 1) | 1,) * 2)
        limits = np.array([frame.depth_unit_m, self._sensor.min_depth_m, self._sensor.max_depth_m], np.float32)
        depth = np.require(frame.depth, np.uint16, ["C", "W"])  # another kind of array would compile the kernel again
        planes = np.empty((4, camera.height, camera.width), np.float32)
        cameras = camera.intrinsics, self.pinhole.intrinsics, self._lookup, self.stride
        _trace(*cameras, (motion or STILL).packed(frame.depth_delay_s), depth, limits, *planes)
        u, v, inside, inverse_depth = planes
        color = cv2.remap(color, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return IdealImage(camera, color, inverse_depth, inside)

    def masked(self, frame: Frame, ideal_mask: Array) -> Frame:
        """The frame without the pixels that a mask over the ideal image covers."""
        return frame.without(cv2.remap(ideal_mask.view(np.uint8), self._ideal_pixels, None, cv2.INTER_NEAREST))

    @cached_property
    def _ideal_pixels(self) -> Array:
        return self.camera.pixels_in(self.pinhole)


@helper
def _real_pixel(point: Vector, lookup_intrinsics: Array, lookup: Array, stride: int) -> tuple[Lanes, Lanes]:
    u, v = pixel_of(point, lookup_intrinsics)
    index, column, row = nearest_pixel(u, v, lookup)
    return gather(lookup, index, 0) + (u - column) * stride, gather(lookup, index, lookup[0].size) + (v - row) * stride


@kernel
def _trace(
    intrinsics: Array,
    lookup_intrinsics: Array,
    lookup: Array,
    stride: int,
    motion: Array,
    depth: Array,
    limits: Array,
    color_u: Array,
    color_v: Array,
    inside: Array,
    inverse_depth: Array,
) -> None:
    """Follows each ideal pixel to where the moving, real camera saw it in colour, and reads its depth."""
    (height, width), unit_m = inside.shape, limits[0]
    for v in range(height):
        _, color_time, depth_time = row_times(spread(v), height, motion)
        for first in range(0, width, WIDTH):
            u = lane_numbers() + first
            ray = (u - intrinsics[2]) * (1 / intrinsics[0]), spread((v - intrinsics[3]) / intrinsics[1]), spread(1.0)
            nearby = nearest_pixel(read_row(lookup[0], v, first), read_row(lookup[1], v, first), depth)[0]
            rough_z = gather(depth, nearby, 0) * unit_m
            point = scale(ray, where(rough_z > limits[1], rough_z, ASSUMED_DEPTH_M))
            flow = flow_of(point, motion)

            real_u, real_v = _real_pixel(add_scaled(point, flow, color_time), lookup_intrinsics, lookup, stride)
            in_color = is_inside(real_u, real_v, depth)
            write_row(color_u, v, first, real_u)
            write_row(color_v, v, first, real_v)

            moved = add_scaled(point, flow, depth_time)
            real_u, real_v = _real_pixel(moved, lookup_intrinsics, lookup, stride)
            z = sample_depth(depth, real_u, real_v)[0] * unit_m
            in_color &= absolute(z - MASKED * unit_m) > 0.5 * unit_m
            write_row(inside, v, first, where(in_color, 1.0, 0.0))
            is_valid = in_color & (z >= limits[1]) & (z <= limits[2]) & (z < (NO_READING - 0.5) * unit_m)
            write_row(inverse_depth, v, first, where(is_valid, moved[2] / (z * point[2]), 0.0))
