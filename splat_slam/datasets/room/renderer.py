"""Pictures of a scene, from one camera pose for each row of pixels."""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.atlas import bake
from splat_slam.datasets.room.faces import DEPTH, locate
from splat_slam.datasets.room.raycast import cast
from splat_slam.datasets.room.scene import Scene
from splat_slam.datasets.room.shading import shade_edges, shade_interiors
from splat_slam.datasets.room.solids import tabulate
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import kernel

TILE_PX = 16  # a tile's rays make one packet
CHUNK_RAYS = 16_384  # few enough to stay in the processor's cache
REACH_M = 1000.0
CENTRE = np.zeros((1, 2), np.float32)
ROTATED_GRID = np.array([[-1, -3], [3, -1], [1, 3], [-3, 1]], np.float32) / 8


class Renderer:
    def __init__(self, scene: Scene, pinhole: Pinhole, rng: np.random.Generator) -> None:
        self._pinhole = pinhole
        self._solids = tabulate(scene.solids)
        self._atlas = bake(scene, self._solids, rng)
        rows, columns = np.indices((pinhole.height, pinhole.width), np.int32).reshape(2, -1)
        self._tile_order = np.lexsort((columns // TILE_PX, rows // TILE_PX)).astype(np.int32)

    def depth(self, T_world_rows: Array) -> Array:
        """The float32 z-depth [H, W] of each pixel's centre, in metres, for poses [H, 4, 4]."""
        return self._trace_centres(T_world_rows)[..., DEPTH]

    def color_and_depth(self, T_world_rows: Array) -> tuple[Array, Array]:
        """Anti-aliased uint8 RGB [H, W, 3], and what `depth` gives."""
        hits = self._trace_centres(T_world_rows)
        color, on_edge = np.empty((*hits.shape[:2], 3), np.uint8), np.empty(hits.shape[:2], bool)
        shade_interiors(self._atlas, hits, color, on_edge)
        edges = self._tile_order[on_edge.take(self._tile_order)]
        slots = np.arange(len(edges) * len(ROTATED_GRID), dtype=np.int32)
        edge_hits = self._trace(T_world_rows, edges, ROTATED_GRID, slots)
        shade_edges(self._atlas, edge_hits.reshape(-1, len(ROTATED_GRID), 4), edges, color.reshape(-1, 3))
        return color, hits[..., DEPTH]

    def _trace_centres(self, T_world_rows: Array) -> Array:
        hits = self._trace(T_world_rows, self._tile_order, CENTRE, self._tile_order)
        return hits.reshape(self._pinhole.height, self._pinhole.width, 4)

    def _trace(self, T_world_rows: Array, pixels: Array, offsets: Array, slots: Array) -> Array:
        """Located hits [N S, 4] for offsets [S, 2] within pixels [N]. Ray i's is in row slots[i]."""
        T_world_rows, pinhole = T_world_rows.astype(np.float32), self._pinhole
        located = np.empty((len(slots), 4), np.float32)
        for start in range(0, len(slots), CHUNK_RAYS):
            chunk = pixels[start // len(offsets) : (start + CHUNK_RAYS) // len(offsets)]
            rays = _pixel_rays(T_world_rows, pinhole.intrinsics, pinhole.width, chunk, offsets)
            depths, hits = cast(self._solids, rays, REACH_M)
            locate(self._solids, rays, depths, hits, slots[start:], located)
        return located


@kernel
def _pixel_rays(T_world_rows: Array, intrinsics: Array, width: int, pixels: Array, offsets: Array) -> Array:
    """World rays [6, N S]. Their z in the camera is 1, so a hit's t is its depth."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    rays = np.empty((6, len(pixels) * len(offsets)), np.float32)
    for sample in range(len(offsets)):
        for index in range(len(pixels)):
            row = np.uint32(pixels[index]) // np.uint32(width)
            x = (np.float32(pixels[index] - row * width) + offsets[sample, 0] - cx) / fx
            y = (np.float32(row) + offsets[sample, 1] - cy) / fy
            T, ray = T_world_rows[row], index * len(offsets) + sample
            for axis in range(3):
                rays[axis, ray] = T[axis, 3]
                rays[3 + axis, ray] = T[axis, 0] * x + T[axis, 1] * y + T[axis, 2]
    return rays
