"""A pool of training rays, of a fixed size however many photos there are, and however large."""

import math
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import SensorSettings
from splat_slam.map.photos import PhotoSet
from splat_slam.nerf.hints import depth_hints, thinned
from splat_slam.nerf.region import Region
from splat_slam.nerf.sampling import Rays, directions_through, place_at
from splat_slam.sensor.rectify import rectifier_for

SLOTS, RAYS_PER_SLOT = 256, 16_384
PIXELS = 640 * 480
"""Larger photos are reduced to about this. The field holds no finer detail."""
FIRST_READS = 4
READ_EVERY_RAYS = 32_768
"""For each PIXELS of the photo, which keeps decoding to a small share of the time."""
HURRY = 16
"""Photos are read this many times as often until each has been, or the pool is full."""

MAX_HINTS, RAYS_PER_HINT = 2048, 4
"""The rays of a slot that may go through sparse points, and those that one point may have."""

DIRECTION, COLOR, PLACE, PHOTO, IS_HINT, COLUMNS = slice(0, 3), slice(3, 6), 6, 7, 8, 9


class Batch(NamedTuple):
    rays: Rays
    colors: Array
    """[R, 3]"""
    places: Array
    """[R]: where depth says that each ray ends, or 1."""
    is_hint: Array
    """[R]: whether that depth is only a sparse point's."""
    photos: Array
    """[R]: the number of each ray's photo."""


class RayPool:
    """Each slot holds random pixels of one photo. The photos take turns, in random order, to replace the oldest."""

    def __init__(self, photo_set: PhotoSet, region: Region, rng: np.random.Generator) -> None:
        photos, self._points = photo_set.photos, thinned(photo_set)
        self._photos, self._region, self._rng = photos, region, rng
        self._origins = region.from_world(np.array([each.T_world_camera[:3, 3] for each in photos])).astype(np.float32)
        self._order, self._rays = rng.permutation(len(photos)), np.empty((SLOTS * RAYS_PER_SLOT, COLUMNS), np.float32)
        self._reads, self._slots_written, self._rays_until_read = 0, 0, 0.0

    def draw(self, count: int) -> Batch | None:
        """None while every photo that has been read was wholly masked."""
        while self._reads < FIRST_READS:
            self._read()
        self._rays_until_read -= count
        if not self._slots_written:
            return None
        rows = self._rays.take(self._rng.integers(min(self._slots_written, SLOTS) * RAYS_PER_SLOT, size=count), axis=0)
        photos, phases = rows[:, PHOTO].astype(int), self._rng.random(count, np.float32)
        rays = Rays(self._origins[photos], np.ascontiguousarray(rows[:, DIRECTION]), phases)
        return Batch(rays, rows[:, COLOR], rows[:, PLACE], rows[:, IS_HINT] > 0, photos)

    def refresh(self) -> None:
        """Reads a photo if one is due."""
        if self._rays_until_read <= 0:
            self._read()

    def _read(self) -> None:
        number = self._order[self._reads % len(self._order)]
        photo, self._reads = self._photos[number], self._reads + 1
        hurry = HURRY if self._reads < min(len(self._photos), SLOTS) else 1
        self._rays_until_read = READ_EVERY_RAYS * math.ceil(photo.camera.pinhole.area / PIXELS) / hurry
        image = rectifier_for(photo.camera, PIXELS, SensorSettings()).rectify(photo.read(), photo.motion)
        if not len(inside := np.flatnonzero(image.inside > 0)):
            return
        pixels = inside[self._rng.integers(len(inside), size=RAYS_PER_SLOT)]
        inverse_depths, hints = image.inverse_depth.take(pixels), 0
        if not inverse_depths.any():
            hinted, depths = depth_hints(*self._points, image, photo.T_world_camera)
            chosen = self._rng.permutation(RAYS_PER_HINT * len(hinted))[:MAX_HINTS] // RAYS_PER_HINT
            hints = len(chosen)
            pixels[:hints], inverse_depths[:hints] = hinted[chosen], 1 / depths[chosen]
        rows = self._rays.reshape(SLOTS, RAYS_PER_SLOT, COLUMNS)[self._slots_written % SLOTS]
        rows[:, DIRECTION], stretch = directions_through(pixels, image.camera, photo.T_world_camera)
        rows[:, COLOR], rows[:, PHOTO] = image.color.reshape(3, -1).take(pixels, axis=1).T, number
        rows[:, PLACE] = place_at(inverse_depths * self._region.unit_m / stretch)
        rows[:, IS_HINT] = np.arange(RAYS_PER_SLOT) < hints
        self._slots_written += 1
