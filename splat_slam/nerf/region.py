"""The field's own frame and unit, which make every other length independent of the input's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from splat_slam.arrays import Array
from splat_slam.map.photos import PhotoSet
from splat_slam.nerf.hints import in_view, thinned

MAX_PHOTOS = 64
OUTLIER_PERCENT, PADDING = 2, 1.1
MIN_HALF_SIDE, MAX_HALF_SIDE = 0.25, 1000.0
RIM_SHARE = 0.3


@dataclass(frozen=True)
class Region:
    """A box around the surfaces. All that is outside it, out to infinity, is squeezed into a rim."""

    centre: Array
    """[3], in the world."""
    unit_m: float
    """The typical distance from a camera to what is near it."""
    half_sides: Array
    """[3], in units."""

    @staticmethod
    def around(photos: PhotoSet) -> Region:
        cameras = np.array([photo.T_world_camera[:3, 3] for photo in photos.photos])
        points, some = thinned(photos)[0], photos.photos[:: len(photos.photos) // MAX_PHOTOS + 1]
        seen = (in_view(points, photo.camera.pinhole, photo.T_world_camera)[2] for photo in some)
        # The lower quartile, because points behind walls are in view too.
        near = [np.percentile(depths, 25) for depths in seen if len(depths)]
        unit_m = float(np.median(near) if near else np.ptp(cameras, axis=0).max()) or 1.0
        if not near:
            points = np.concatenate([cameras - unit_m, cameras + unit_m])
        low, high = np.percentile(points, [OUTLIER_PERCENT, 100 - OUTLIER_PERCENT], axis=0)
        half_sides = PADDING * (high - low) / (2 * unit_m)
        return Region((low + high) / 2, unit_m, half_sides.clip(MIN_HALF_SIDE, MAX_HALF_SIDE))

    @property
    def rim(self) -> float:
        return RIM_SHARE * float(np.cbrt(self.half_sides.prod()))

    @property
    def sides(self) -> Array:
        """With the rim."""
        return 2 * (self.half_sides + self.rim)

    def from_world(self, points: Array) -> Array:
        return (points - self.centre) / self.unit_m
