"""Pictures of a scene, from one camera pose for each row of pixels."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.datasets.room.atlas import Atlas, bake, join
from splat_slam.datasets.room.faces import DEPTH, FACE, locate
from splat_slam.datasets.room.raycast import cast
from splat_slam.datasets.room.scene import Figure, Piece, Scene
from splat_slam.datasets.room.shading import shade_edges, shade_interiors
from splat_slam.datasets.room.solids import SolidTable, assemble, pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert, transform
from splat_slam.kernels.compiler import kernel

TILE_PX = 16  # a tile's rays make one packet
CHUNK_RAYS = 16_384  # few enough to stay in the processor's cache
REACH_M = 1000.0
CENTRE = np.zeros((1, 2), np.float32)
ROTATED_GRID = np.array([[-1, -3], [3, -1], [1, 3], [-3, 1]], np.float32) / 8


class Shot(NamedTuple):
    T_world_rows: Array
    """[H, 4, 4]: the camera's pose at the time of each row."""
    figures: Sequence[Figure]


class _Layer(NamedTuple):
    """Solids that move as one."""

    solids: SolidTable
    first_face: int
    T_layer_rows: Array
    reached: Array | None
    """bool [H W]: the pixels that may show it. None for all."""


class Renderer:
    def __init__(self, scene: Scene, movable: Sequence[Piece], pinhole: Pinhole, rng: np.random.Generator) -> None:
        self._scene, self._pinhole = scene, pinhole
        pieces = [*scene.pieces, *movable]
        self._atlases = dict(zip(pieces, bake(pieces, rng)))
        self._views: dict[int, tuple[SolidTable, Atlas]] = {}
        rows, columns = np.indices((pinhole.height, pinhole.width), np.int32).reshape(2, -1)
        self._tile_order = np.lexsort((columns // TILE_PX, rows // TILE_PX)).astype(np.int32)

    def depth(self, shot: Shot) -> Array:
        """The float32 z-depth [H, W] of each pixel's centre, in metres."""
        return self._trace_centres(self._stage(shot)[0])[..., DEPTH]

    def figure_indices(self, shot: Shot) -> Array:
        """Which of the shot's figures each pixel's centre shows: [H, W], with -1 for none."""
        layers, _ = self._stage(shot)
        return np.digitize(self._trace_centres(layers)[..., FACE], [layer.first_face for layer in layers[1:]]) - 1

    def color_and_depth(self, shot: Shot) -> tuple[Array, Array]:
        """Anti-aliased uint8 RGB [H, W, 3], and what `depth` gives."""
        layers, atlas = self._stage(shot)
        hits = self._trace_centres(layers)
        color, on_edge = np.empty((*hits.shape[:2], 3), np.uint8), np.empty(hits.shape[:2], bool)
        shade_interiors(atlas, hits, color, on_edge)
        edges = self._tile_order[on_edge.take(self._tile_order)]
        slots = np.arange(len(edges) * len(ROTATED_GRID), dtype=np.int32).reshape(len(edges), len(ROTATED_GRID))
        edge_hits = self._trace(layers, edges, ROTATED_GRID, slots)
        shade_edges(atlas, edge_hits.reshape(-1, len(ROTATED_GRID), 4), edges, color.reshape(-1, 3))
        return color, hits[..., DEPTH]

    def _stage(self, shot: Shot) -> tuple[list[_Layer], Atlas]:
        zone = self._scene.zone_at(shot.T_world_rows[0, :3, 3])
        solids, atlas = self._view(zone)
        layers = [_Layer(solids, 0, (self._T_zone_world(zone) @ shot.T_world_rows).astype(np.float32), None)]
        for figure in shot.figures:
            T_piece_rows = np.linalg.solve(figure.T_world_piece, shot.T_world_rows)
            reached = self._reached(figure.solids, T_piece_rows)
            layers.append(_Layer(figure.solids, len(atlas.starts), T_piece_rows.astype(np.float32), reached))
            atlas = join([atlas, self._atlases[figure.piece]])
        return layers, atlas

    def _T_zone_world(self, zone: int) -> Pose:
        """Rays are traced about the zone's centre, because float32 is too coarse far from the origin."""
        return pose(tuple(-self._scene.centres_m[zone]))

    def _view(self, zone: int) -> tuple[SolidTable, Atlas]:
        """What can be seen from a zone. Only the latest is kept, so memory does not grow along the way."""
        view = self._views.get(zone)
        if view is None:
            placements, T_zone_world = self._scene.visible_from(zone), self._T_zone_world(zone)
            solids = assemble((piece.table, T_zone_world @ T_world_piece) for piece, T_world_piece in placements)
            view = solids, join([self._atlases[piece] for piece, _ in placements])
            self._views = {zone: view}
        return view

    def _reached(self, solids: SolidTable, T_piece_rows: Array) -> Array:
        """The pixels whose row and whose column each span a plane that cuts the box around some solids."""
        pinhole, box = self._pinhole, np.array(list(product(*solids.bounds_m[1].T)))
        x, y, z = np.concatenate([transform(invert(T), box) for T in T_piece_rows[[0, -1]]]).T
        columns, rows = (
            across[:, None] - z[:, None] * (np.arange(count) - centre) / focal
            for across, count, centre, focal in (
                (x, pinhole.width, pinhole.cx, pinhole.fx),
                (y, pinhole.height, pinhole.cy, pinhole.fy),
            )
        )
        margin = max(z.max(), 0) / pinhole.fx  # a pixel has an area
        cut = [(sides.min(axis=0) < margin) & (sides.max(axis=0) > -margin) & (margin > 0) for sides in (rows, columns)]
        return np.outer(*cut).ravel()

    def _trace_centres(self, layers: Sequence[_Layer]) -> Array:
        hits = self._trace(layers, self._tile_order, CENTRE, self._tile_order[:, None])
        return hits.reshape(self._pinhole.height, self._pinhole.width, 4)

    def _trace(self, layers: Sequence[_Layer], pixels: Array, offsets: Array, slots: Array) -> Array:
        """Located hits [N S, 4] for offsets [S, 2] within pixels [N], in the rows that slots [N, S] name."""
        pinhole, step = self._pinhole, CHUNK_RAYS // len(offsets)
        located = np.empty((slots.size, 4), np.float32)
        for layer in layers:
            chosen = slice(None) if layer.reached is None else np.flatnonzero(layer.reached.take(pixels))
            its_pixels, its_slots = pixels[chosen], slots[chosen]
            for start in range(0, len(its_pixels), step):
                chunk = its_pixels[start : start + step]
                rays = _pixel_rays(layer.T_layer_rows, pinhole.intrinsics, pinhole.width, chunk, offsets)
                depths, hits = cast(layer.solids, rays, REACH_M)
                locate(layer.solids, layer.first_face, rays, depths, hits, its_slots[start:].ravel(), located)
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
