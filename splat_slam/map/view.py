"""A picture of the map as users get it, finished from the rasteriser's planes in one pass."""

import copy
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.imaging import bilinear, cell_of, corners, is_inside, nearest_pixel
from splat_slam.kernels.lanes import BLOCK_SIDE, WIDTH, Lanes, gather, maximum, store, where
from splat_slam.kernels.maths import Vector, clamp, read_row, read_vector, scale, write_row
from splat_slam.kernels.memory import round_up
from splat_slam.kernels.workers import Workers
from splat_slam.sensor.surface import Surface
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE

SURFACE_ALPHA = 0.5
"""A pixel with less opacity has no depth."""
FADE_ALPHA = 0.05
"""A pixel with less opacity fades to black. Above it, colour does not depend on opacity."""
ROWS_PER_CALL = 128


@dataclass(frozen=True)
class View:
    color: Array
    """uint8 [H, W, 3], RGB; black where nothing is mapped."""
    depth_m: Array
    """float32 [H, W], along z; NaN where nothing is mapped."""
    opacity: Array
    """float32 [H, W]"""
    normals: Array | None = None
    """float32 [H, W, 3], facing the camera; NaN at edges and where nothing is mapped."""


class Lens:
    """Turns what an ideal camera, `pinhole`, draws into what a real one would see."""

    def __init__(self, camera: Camera) -> None:
        ideal, self._size = camera.covering_pinhole(), (camera.pinhole.height, camera.pinhole.width)
        self.pinhole: Pinhole = replace(
            ideal, width=round_up(max(ideal.width, WIDTH + 2), BLOCK_SIDE), height=round_up(ideal.height, BLOCK_SIDE)
        )
        lookup = np.empty((0, 1, 2), np.float32) if camera.is_ideal else camera.pixels_in(self.pinhole)
        self._lookup = np.ascontiguousarray(lookup.transpose(0, 2, 1))

    def view(self, planes: Array, gain: Array, workers: Workers, fade_alpha: float = FADE_ALPHA) -> View:
        view = View(np.empty((*self._size, 3), np.uint8), *np.empty((2, *self._size), np.float32))
        given = np.ascontiguousarray(planes), self._lookup, np.array([*255 * gain, fade_alpha], np.float32)
        workers.run(_finish, self._size[0], ROWS_PER_CALL, *given, view.color, view.depth_m, view.opacity)
        return view

    def displaced(self, du: Array, dv: Array) -> "Lens":
        """One that looks further along by so many ideal pixels, given for each of those."""
        lookup = self._lookup if len(self._lookup) else np.indices(self._size, np.float32)[::-1].transpose(1, 0, 2)
        u, v, lens = lookup[:, 0], lookup[:, 1], copy.copy(self)
        du, dv = (cv2.remap(each, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for each in (du, dv))
        lens._lookup = np.stack(
            [(u + du).clip(0, self.pinhole.width - 1), (v + dv).clip(0, self.pinhole.height - 1)], 1
        )
        return lens

    def normals(self, planes: Array) -> Array:
        alpha, (height, width) = planes[ALPHA_PLANE], self._size
        surface = Surface(planes[DEPTH_PLANE] / np.where(alpha > SURFACE_ALPHA, alpha, np.inf), self.pinhole)
        normals, pixels = np.full((*alpha.shape, 3), np.nan, np.float32), np.flatnonzero(surface.is_smooth)
        normals.reshape(-1, 3)[pixels] = -surface.at(pixels)[3:].T
        if len(self._lookup):
            return cv2.remap(
                normals, self._lookup[:, 0], self._lookup[:, 1], cv2.INTER_NEAREST, borderValue=[np.nan] * 3
            )
        return normals[:height, :width]


lens_for = lru_cache(maxsize=4)(Lens)


@helper
def _through_lens(planes: Array, u: Lanes, v: Lanes) -> tuple[Vector, Lanes, Lanes, Lanes]:
    """Colour and its alpha are blended. Depth and its alpha are the nearest pixel's, so that edges stay edges."""
    cell, pixel, size = cell_of(u, v, planes), nearest_pixel(u, v, planes)[0], planes[0].size
    red, green = bilinear(corners(planes, 0, cell), cell), bilinear(corners(planes, 1, cell), cell)
    blue, alpha = bilinear(corners(planes, 2, cell), cell), bilinear(corners(planes, ALPHA_PLANE, cell), cell)
    inside = where(is_inside(u, v, planes), 1.0, 0.0)
    depth, opacity = gather(planes, pixel, DEPTH_PLANE * size), inside * gather(planes, pixel, ALPHA_PLANE * size)
    return scale((red, green, blue), inside), alpha, depth, opacity


@kernel
def _finish(
    first: int, end: int, planes: Array, lookup: Array, gain: Array, color: Array, depth_m: Array, opacities: Array
) -> None:
    """`gain` ends with the alpha below which colour fades."""
    width, flat = depth_m.shape[1], planes.reshape(len(planes), -1)
    levels = np.empty((3, width + WIDTH), np.float32)
    red, green, blue = levels[0], levels[1], levels[2]
    for v in range(first, end):
        for u in range(0, width, WIDTH):
            if len(lookup):
                rgb, alpha, depth, opacity = _through_lens(planes, read_row(lookup[v], 0, u), read_row(lookup[v], 1, u))
            else:
                at = v * planes.shape[2] + u
                rgb, depth = read_vector(flat, 0, at), read_row(flat, DEPTH_PLANE, at)
                alpha = opacity = read_row(flat, ALPHA_PLANE, at)
            rgb = scale(rgb, 1.0 / maximum(alpha, gain[3]))
            for plane in range(3):
                store(levels, plane * (width + WIDTH) + u, clamp(rgb[plane] * gain[plane] + 0.5, 0.0, 255.0))
            write_row(depth_m, v, u, where((opacity > SURFACE_ALPHA) & (depth > 0.0), opacity / depth, np.nan))
            write_row(opacities, v, u, opacity)
        row = color[v].ravel()
        for u in range(width):
            row[3 * u], row[3 * u + 1], row[3 * u + 2] = np.int32(red[u]), np.int32(green[u]), np.int32(blue[u])
