"""Turns a frame into what a small, ideal camera would have seen at the colour stamp.

One resampling undoes the lens, the rolling shutter and the gap between the colour and depth stamps.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import SensorSettings
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.imaging import (
    cell_of,
    flow_of,
    is_inside,
    nearest_pixel,
    pixel_of,
    row_times,
    sample_color,
    sample_depth,
)
from splat_slam.kernels.lanes import (
    BLOCK_SIDE,
    WIDTH,
    Lanes,
    absolute,
    gather,
    lane_numbers,
    load,
    prefetch,
    spread,
    where,
)
from splat_slam.kernels.maths import Vector, add_scaled, dot, read_row, read_vector, scale, write_row, write_vector
from splat_slam.kernels.memory import aligned_empty, read_only, round_up
from splat_slam.sensor.frame import MASKED, NO_READING, Frame
from splat_slam.sensor.motion import STILL, Motion

ASSUMED_DEPTH_M = 2.0  # for the parallax of pixels with no reading
PREFETCH_ROWS, PIXELS_PER_LINE = 8, 21  # a frame comes from main memory, and a cache line holds 21 colours
LUMA = 0.299, 0.587, 0.114
INVERSE_DEPTH, INSIDE, INTENSITY, PLANES = range(3, 7)


@dataclass(frozen=True)
class IdealImage:
    camera: Pinhole
    planes: Array
    """float32 [6, H, W]. The first five match a render's."""

    @staticmethod
    def of(camera: Pinhole, color: Array, inverse_depth: Array) -> "IdealImage":
        intensity = sum(share * plane for share, plane in zip(LUMA, color))
        return IdealImage(camera, np.array([*color, inverse_depth, np.ones_like(inverse_depth), intensity], np.float32))

    @property
    def color(self) -> Array:
        """[3, H, W], from 0 to 1."""
        return self.planes[:INVERSE_DEPTH]

    @property
    def inverse_depth(self) -> Array:
        """In 1/m; 0 is no reading."""
        return self.planes[INVERSE_DEPTH]

    @property
    def inside(self) -> Array:
        """1 where the real camera saw this pixel, and 0 elsewhere."""
        return self.planes[INSIDE]

    @property
    def intensity(self) -> Array:
        return self.planes[INTENSITY]


class Rectifier:
    def __init__(self, camera: Camera, pixels: int, sensor: SensorSettings) -> None:
        """The ideal camera takes every `stride`th pixel, so that about `pixels` remain."""
        self.camera, self._sensor = camera, sensor
        covering = camera.covering_pinhole()
        self.stride = max(1, round(math.sqrt(covering.width * covering.height / pixels)))
        small = covering.scaled(1 / self.stride)
        self.pinhole = replace(
            small, width=round_up(max(small.width, WIDTH + 2), BLOCK_SIDE), height=round_up(small.height, BLOCK_SIDE)
        )
        padded = replace(self.pinhole, width=self.pinhole.width + WIDTH, height=self.pinhole.height + 1)
        self._lookup = camera.pixels_of(padded)

    def rectify(self, frame: Frame, motion: Motion | None = None, phase: tuple[int, int] | None = None) -> IdealImage:
        """Without a `motion`, only the lens is undone.

        An ideal pixel stands for a square of real ones. `phase` picks the column and row of one in each square, and
        moves the ideal camera to match. Without it, the square is averaged.
        """
        size = self.camera.pinhole.height, self.camera.pinhole.width
        if (frame.color.dtype, frame.depth.dtype) != (np.uint8, np.uint16):
            raise InputError(f"colour must be uint8 and depth uint16, not {frame.color.dtype} and {frame.depth.dtype}")
        if frame.color.shape != (*size, 3) or frame.depth.shape != size:
            raise InputError(
                f"the images' shapes are {frame.color.shape} and {frame.depth.shape}; the camera's is {size}"
            )
        du, dv = (0.0, 0.0) if phase is None else ((place + 0.5) / self.stride - 0.5 for place in phase)
        camera, color = self.pinhole.shifted(du, dv), frame.color
        if phase is None and self.stride > 2:  # bilinear sampling already averages two pixels
            color = cv2.blur(color, ((self.stride - 1) | 1,) * 2)
        limits = np.array([frame.depth_unit_m, self._sensor.min_depth_m, self._sensor.max_depth_m], np.float32)
        planes = aligned_empty(PLANES, camera.height, camera.width)
        cameras = camera.intrinsics, self.pinhole.intrinsics, self._lookup
        _trace(
            *cameras,
            (motion or STILL).packed(frame.depth_delay_s),
            read_only(color),
            read_only(frame.depth),
            limits,
            planes,
        )
        return IdealImage(camera, planes)

    def masked(self, frame: Frame, ideal_mask: Array) -> Frame:
        """The frame without the pixels that a mask over the ideal image covers."""
        return frame.without(cv2.remap(ideal_mask.view(np.uint8), self._ideal_pixels, None, cv2.INTER_NEAREST))

    @cached_property
    def _ideal_pixels(self) -> Array:
        """For a mask of the real image, as coarse as the ideal one."""
        return replace(self.camera, pinhole=self.camera.pinhole.scaled(1 / self.stride)).pixels_in(self.pinhole)


rectifier_for = lru_cache(maxsize=8)(Rectifier)
"""One takes tens of milliseconds to make, and any thread may use it."""


@helper
def _real_pixel(point: Vector, intrinsics: Array, lookup: Array, v: int, first: int) -> tuple[Lanes, Lanes]:
    """Where the lens shows a point that is seen close to some pixels of a row."""
    (_, height, width), (seen_u, seen_v) = lookup.shape, pixel_of(point, intrinsics)
    du, dv = seen_u - (lane_numbers() + first), seen_v - v
    return _extrapolated(lookup, v * width + first, du, dv), _extrapolated(lookup, (height + v) * width + first, du, dv)


@helper
def _extrapolated(lookup: Array, at: int, du: Lanes, dv: Lanes) -> Lanes:
    here = load(lookup, at)
    return here + (load(lookup, at + 1) - here) * du + (load(lookup, at + lookup.shape[2]) - here) * dv


@kernel
def _trace(
    intrinsics: Array,
    lookup_intrinsics: Array,
    lookup: Array,
    motion: Array,
    color: Array,
    depth: Array,
    limits: Array,
    planes: Array,
) -> None:
    """Follows each ideal pixel to where the moving, real camera saw it in colour and in depth.

    Each row takes three short loops, so that the processor can overlap their reads from memory.
    """
    (_, height, width), unit_m, is_moving = planes.shape, limits[0], motion[:6].any()
    traced, rows = np.empty((6, width + WIDTH), np.float32), planes.reshape(-1, width)
    area = round(depth.size / (height * width))
    for v in range(height):
        _, color_time, depth_time = row_times(spread(v), height, motion)
        ahead = min(v + PREFETCH_ROWS, height - 1) * depth.size // height
        for first in range(0, width, WIDTH):
            for pixel in range(ahead + first * area, ahead + (first + WIDTH) * area, PIXELS_PER_LINE):
                prefetch(color, 3 * pixel)
                prefetch(depth, pixel)
            u = lane_numbers() + first
            point = (u - intrinsics[2]) * (1 / intrinsics[0]), spread((v - intrinsics[3]) / intrinsics[1]), spread(1.0)
            if is_moving:
                at, plane_size = v * lookup.shape[2] + first, lookup.size // 2
                nearby = nearest_pixel(load(lookup, at), load(lookup, at + plane_size), depth)[0]
                rough_z = gather(depth, nearby, 0) * unit_m
                point = scale(point, where(rough_z > limits[1], rough_z, ASSUMED_DEPTH_M))
            flow = flow_of(point, motion)
            in_depth = add_scaled(point, flow, depth_time)
            color_u, color_v = _real_pixel(add_scaled(point, flow, color_time), lookup_intrinsics, lookup, v, first)
            depth_u, depth_v = _real_pixel(in_depth, lookup_intrinsics, lookup, v, first)
            write_vector(traced, 0, first, (color_u, color_v, where(is_inside(color_u, color_v, depth), 1.0, 0.0)))
            write_vector(traced, 3, first, (depth_u, depth_v, in_depth[2] / point[2]))
        for first in range(0, width, WIDTH):
            rgb = scale(
                sample_color(color, cell_of(read_row(traced, 0, first), read_row(traced, 1, first), depth)), 1 / 255
            )
            for plane in range(3):
                write_row(rows, plane * height + v, first, rgb[plane])
            write_row(rows, INTENSITY * height + v, first, dot(rgb, LUMA))
        for first in range(0, width, WIDTH):
            depth_u, depth_v, stretch = read_vector(traced, 3, first)
            z = sample_depth(depth, depth_u, depth_v)[0] * unit_m
            inside = (read_row(traced, 2, first) > 0.0) & (absolute(z - MASKED * unit_m) > 0.5 * unit_m)
            is_valid = inside & (z >= limits[1]) & (z <= limits[2]) & (z < (NO_READING - 0.5) * unit_m)
            write_row(rows, INSIDE * height + v, first, where(inside, 1.0, 0.0))
            write_row(rows, INVERSE_DEPTH * height + v, first, where(is_valid, stretch / z, 0.0))
