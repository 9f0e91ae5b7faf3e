"""Views of the map."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.frustum import chunks_in_view
from splat_slam.map.replica import Replica
from splat_slam.map.update import Chunk
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE
from splat_slam.splats.draw import draw
from splat_slam.splats.table import Scene

SURFACE_ALPHA = 0.5
"""A pixel with less opacity has no depth."""
FADE_ALPHA = 0.05
"""A pixel with less opacity fades to black. Above it, colour does not depend on opacity."""


@dataclass(frozen=True)
class View:
    color: Array
    """uint8 [H, W, 3], RGB; black where nothing is mapped."""
    depth_m: Array
    """float32 [H, W], along z; NaN where nothing is mapped."""
    opacity: Array
    """float32 [H, W]"""

    @staticmethod
    def of(planes: Array) -> "View":
        opacity, weighted = planes[ALPHA_PLANE], planes[DEPTH_PLANE]
        brightness = 255 / np.maximum(opacity, FADE_ALPHA)
        color = cv2.merge([cv2.multiply(plane, brightness, dtype=cv2.CV_8U) for plane in planes[:DEPTH_PLANE]])
        depth_m = np.full_like(opacity, np.nan)
        np.divide(opacity, weighted, out=depth_m, where=(opacity > SURFACE_ALPHA) & (weighted > 0))
        return View(color, depth_m, opacity)


class Renderer:
    def __init__(self, replica: Replica, device: str = "cpu", workers: Workers = SERIAL) -> None:
        self._replica, self._device, self._workers = replica, device, workers

    def planes(
        self, T_world_camera: Pose, camera: Pinhole, stride: int = 1, chunks: list[Chunk] | None = None
    ) -> Array:
        """As `Raster.image` describes them, of the main fragment unless `chunks` are given.

        `stride` says that `camera` takes every so many pixels of a larger one.
        """
        chunks = self._replica.chunks() if chunks is None else chunks
        seen, poses = chunks_in_view(chunks, self._replica.anchors, T_world_camera, camera)
        scene = Scene([chunk.table for chunk in seen], poses)
        planes = draw(scene, camera, FILTER_PX2 / stride**2, self._device, self._workers)
        planes[:DEPTH_PLANE] *= self._replica.color_gain.astype(np.float32)[:, None, None]
        return planes

    def view(self, T_world_camera: Pose, camera: Camera) -> View:
        """The map through the camera's lens."""
        pinhole, lookup = _lens(camera)
        view = View.of(self.planes(T_world_camera, pinhole))
        if lookup is None:
            return view
        return View(
            cv2.remap(view.color, lookup, None, cv2.INTER_LINEAR),
            cv2.remap(view.depth_m, lookup, None, cv2.INTER_NEAREST, borderValue=np.nan),
            cv2.remap(view.opacity, lookup, None, cv2.INTER_NEAREST),
        )


@lru_cache(maxsize=4)
def _lens(camera: Camera) -> tuple[Pinhole, Array | None]:
    """An ideal camera to draw with, and where each real pixel lies in its image."""
    pinhole = camera.covering_pinhole()
    if camera.is_ideal:
        return pinhole, None
    return pinhole, camera.pixels_in(pinhole)
