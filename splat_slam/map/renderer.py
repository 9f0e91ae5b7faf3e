"""Views of the map."""

from dataclasses import replace
from functools import partial

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.frustum import Boxes
from splat_slam.map.keyframe import WORLD
from splat_slam.map.occlusion import CROWD, unhidden_scene
from splat_slam.map.replica import Replica
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.map.view import FADE_ALPHA, View, lens_for
from splat_slam.sensor.sample import SAMPLE_CAMERA
from splat_slam.splats import table as gaussians
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.cpu.layout import DEPTH_PLANE
from splat_slam.splats.draw import draw


class Renderer:
    def __init__(
        self, replica: Replica, device: str = "cpu", workers: Workers = SERIAL, over_black: bool = False
    ) -> None:
        """Other tools fit their splats `over_black`, so that what is half transparent must also be drawn half dark."""
        self._replica, self._device, self._workers = replica, device, workers
        self._fade_alpha = 1.0 if over_black else FADE_ALPHA

    def planes(
        self, T_world_camera: Pose, camera: Pinhole, stride: int = 1, boxes: Boxes[Chunk] | None = None
    ) -> Array:
        """As `Raster.image` describes them, of the main fragment's measured chunks unless other `boxes` are given.

        `stride` says that `camera` takes every so many pixels of a larger one.
        """
        planes = self._draw(boxes or self._replica.boxes(), T_world_camera, camera, FILTER_PX2 / stride**2)
        planes[:DEPTH_PLANE] *= self._replica.color_gain.astype(np.float32)[:, None, None]
        return planes

    def view(self, T_world_camera: Pose, camera: Camera, with_normals: bool = False) -> View:
        """The map through the camera's lens."""
        lens = lens_for(camera)
        planes = self._draw(self._replica.boxes(), T_world_camera, lens.pinhole, FILTER_PX2)
        finish = partial(lens.view, gain=self._replica.color_gain, workers=self._workers, fade_alpha=self._fade_alpha)
        view = finish(planes)
        if self._replica.has_guesses:
            filled = self._draw(self._replica.boxes(with_guesses=True), T_world_camera, lens.pinhole, FILTER_PX2)
            view = replace(view, color=finish(filled).color)
        return replace(view, normals=lens.normals(planes)) if with_normals else view

    def _draw(self, boxes: Boxes[Chunk], T_world_camera: Pose, camera: Pinhole, filter_px2: float) -> Array:
        scene = unhidden_scene(*boxes.in_view(T_world_camera, camera), camera, self._device, self._workers)
        return draw(scene, camera, filter_px2, self._device, self._workers)


def warm_up_renderer(device: str) -> None:
    """Compiles the kernels, or loads them from the cache, with a crowd of Gaussians too faint to draw."""
    table = np.ones((gaussians.ROWS, CROWD // 4), np.float32)
    table[gaussians.LOGIT] = -20
    chunks = tuple(Chunk.pack(number, 0, WORLD, table) for number in range(4))
    Renderer(Replica(replace(MapUpdate.empty(0), chunks=chunks)), device).view(np.eye(4), SAMPLE_CAMERA, True)
