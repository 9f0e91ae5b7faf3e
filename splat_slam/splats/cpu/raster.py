"""One pass of the CPU rasteriser, from Gaussians to an image and back."""

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.lanes import BLOCK_SIDE, WIDTH
from splat_slam.kernels.memory import aligned_empty, round_up
from splat_slam.kernels.workers import Workers
from splat_slam.splats.cpu.blend import blend, blend_backward
from splat_slam.splats.cpu.layout import PLANES, TILE_SIDE
from splat_slam.splats.cpu.project import PART_SIZE, project, project_backward
from splat_slam.splats.cpu.tiles import list_entries, sort_entries

TILE_PARTS = 8


class Parameters(NamedTuple):
    """float32 rows, already activated."""

    means: Array
    """[3, N]"""
    quats: Array
    """[4, N], wxyz, of any length."""
    scales: Array
    """[3, N]"""
    opacities: Array
    """[1, N]"""
    colors: Array
    """[3, N]"""


class Raster:
    """Draws on construction, and keeps what `backward` needs."""

    def __init__(
        self, parameters: Parameters, T_camera_world: Pose, camera: Pinhole, filter_px2: float, workers: Workers
    ) -> None:
        self._parameters = Parameters(*(np.ascontiguousarray(rows, np.float32) for rows in parameters))
        self._camera, self._workers = camera, workers
        self._T = np.array(T_camera_world, np.float32, order="C")
        self._lens = np.array([*camera.intrinsics, camera.width, camera.height, filter_px2], np.float32)

        count = round_up(parameters.means.shape[1], WIDTH)
        self.splats, self.depths = aligned_empty(count, WIDTH), aligned_empty(count)
        workers.run(project, count, PART_SIZE, *self._parameters, self._T, self._lens, self.splats, self.depths)

        columns, rows = -(-camera.width // TILE_SIDE), -(-camera.height // TILE_SIDE)
        self._tile_parts = columns * rows, -(-columns * rows // TILE_PARTS)
        self._keys, tile_start, entry_splat, self._first_entry = list_entries(self.splats, self.depths, columns, rows)
        order = np.empty_like(entry_splat)
        self._lists = self.splats, order, tile_start
        self._padded = aligned_empty(PLANES, round_up(camera.height, BLOCK_SIDE), round_up(camera.width, BLOCK_SIDE))

        def draw_tiles(first: int, end: int) -> None:
            sort_entries(first, end, self._keys, tile_start, entry_splat, order)
            blend(first, end, *self._lists, self._padded)

        workers.run(draw_tiles, *self._tile_parts)

    @property
    def image(self) -> Array:
        """[5, H, W]: colour and inverse depth, both weighted by alpha, and then alpha."""
        return self._padded[:, : self._camera.height, : self._camera.width]

    def backward(self, d_image: Array) -> tuple[Parameters, Array]:
        """The gradients of the parameters, and of the 4x4 pose."""
        if d_image.shape != self._padded.shape:
            d_image = np.pad(d_image, [(0, padded - side) for padded, side in zip(self._padded.shape, d_image.shape)])
        d_entries = aligned_empty(len(self._keys), WIDTH)
        images = self._padded, np.ascontiguousarray(d_image, np.float32)
        self._workers.run(blend_backward, *self._tile_parts, *self._lists, self._keys, *images, d_entries)

        row_ends = np.cumsum([len(rows) for rows in self._parameters])
        d_rows = aligned_empty(row_ends[-1], self._parameters.means.shape[1])
        d_poses = aligned_empty(-(-len(self.depths) // PART_SIZE), WIDTH)
        forward = *self._parameters[:3], self._T, self._lens, self.depths, self._first_entry
        self._workers.run(project_backward, len(self.depths), PART_SIZE, *forward, d_entries, d_rows, d_poses)
        return Parameters(*np.split(d_rows, row_ends[:-1])), d_poses.sum(axis=0).reshape(4, 4)
