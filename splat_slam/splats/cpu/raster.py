"""One pass of the CPU rasteriser, from Gaussians to an image and back."""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.lanes import BLOCK_SIDE, WIDTH
from splat_slam.kernels.memory import aligned_empty, round_up
from splat_slam.kernels.workers import Workers
from splat_slam.splats.cpu.blend import blend, blend_backward
from splat_slam.splats.cpu.layout import FOOTPRINT_ROWS, PLANES, TILE_SIDE
from splat_slam.splats.cpu.project import Projected, project, project_backward
from splat_slam.splats.cpu.tiles import list_entries
from splat_slam.splats.harmonics import term_count
from splat_slam.splats.table import ROWS, Scene

TILE_PARTS = 8
PART_SIZE = 512 * WIDTH
PARTS_PER_CALL = 8


class Raster:
    """Draws on construction, and keeps what the backward pass needs."""

    def __init__(
        self, scene: Scene, camera: Pinhole, filter_px2: float, workers: Workers, is_activated: bool = False
    ) -> None:
        """An activated table holds scales and opacities, not their logarithms and logits."""
        self._scene, self._camera, self._workers = scene, camera, workers
        parts, owners, count = [], [], 0
        for owner, table in enumerate(scene.tables):
            for begin in range(0, width := table.shape[1], PART_SIZE):
                parts.append((table.ctypes.data, width, begin, end := min(begin + PART_SIZE, width), count))
                owners.append(owner)
                count += round_up(end - begin, WIDTH)
        self.owners = owners
        """Which table each part is of."""
        self.splats, size = aligned_empty(count, WIDTH), (camera.width, camera.height)
        self.projected = Projected(
            np.array(parts, np.int64).reshape(-1, 5),
            np.ascontiguousarray(scene.T_camera_table[owners], np.float32),
            np.array([*camera.intrinsics, *size, filter_px2, is_activated, term_count(scene.degree)], np.float32),
            aligned_empty(FOOTPRINT_ROWS, count),
        )
        workers.run(project, len(parts), PARTS_PER_CALL, *self.projected, scene.horizon, self.splats)

        columns, rows = -(-camera.width // TILE_SIDE), -(-camera.height // TILE_SIDE)
        self._tile_parts = columns * rows, -(-columns * rows // TILE_PARTS)
        self._keys, tile_start, entry_splat, self._first_entry = list_entries(self.projected.footprints, columns, rows)
        self.drawn = np.empty_like(self._keys)
        """For each splat in each tile, a bit for each block that it left a mark in."""
        self._lists = self.splats, tile_start, self._keys, np.empty(len(self._keys), np.uint32), self.drawn
        self._padded = aligned_empty(PLANES, round_up(camera.height, BLOCK_SIDE), round_up(camera.width, BLOCK_SIDE))
        workers.run(blend, *self._tile_parts, *self._lists, entry_splat, self._padded)

    @property
    def image(self) -> Array:
        """[5, H, W]: colour and inverse depth, both weighted by alpha, and then alpha."""
        return self._padded[:, : self._camera.height, : self._camera.width]

    def entry_gradients(self, d_image: Array) -> tuple[Array, Array]:
        """The first half of the backward pass: where each splat's entries start, and their gradients."""
        if d_image.shape != self._padded.shape:
            d_image = np.pad(d_image, [(0, padded - side) for padded, side in zip(self._padded.shape, d_image.shape)])
        d_entries = aligned_empty(len(self._keys), WIDTH)
        images = self._padded, np.ascontiguousarray(d_image, np.float32)
        self._workers.run(blend_backward, *self._tile_parts, *self._lists, *images, d_entries)
        return self._first_entry, d_entries

    def backward(self, d_image: Array) -> tuple[Array, Array]:
        """For a scene of one activated table: its gradient, and that of its 4x4 pose."""
        count, entries = len(self.projected.parts), self.entry_gradients(d_image)
        d_table, d_poses = aligned_empty(ROWS, self._scene.tables[0].shape[1]), aligned_empty(count, WIDTH)
        self._workers.run(project_backward, count, PARTS_PER_CALL, *self.projected, *entries, d_table, d_poses)
        return d_table, d_poses.sum(axis=0).reshape(4, 4)
