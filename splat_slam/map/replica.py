"""A copy of the map, kept current by updates."""

from functools import cached_property

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.map.frustum import box_corners, boxes_in_view
from splat_slam.map.keyframe import WORLD
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.splats import table as gaussians
from splat_slam.splats.cpu.raster import Parameters


class MissedUpdateError(Exception):
    """The update does not follow the last one that was applied. Only a snapshot can mend that."""


class _PlacedChunk:
    def __init__(self, chunk: Chunk, T_world_anchor: Pose) -> None:
        self.chunk, self._T_world_anchor = chunk, T_world_anchor
        self.corners = box_corners(chunk.bounds, T_world_anchor)

    @cached_property
    def table(self) -> Array:
        """In the world. Many versions of a chunk are replaced before anything looks at them."""
        return gaussians.Transform(self._T_world_anchor)(self.chunk.table)


class Replica:
    def __init__(self, snapshot: MapUpdate | None = None) -> None:
        self.epoch, self.sequence, self.last_keyframe_id = -1, 0, WORLD
        self.anchors: dict[int, Pose] = {WORLD: np.eye(4)}
        self.color_gain: Array = np.ones(3)
        self._placed: dict[int, _PlacedChunk] = {}
        if snapshot:
            self.apply(snapshot)

    def apply(self, update: MapUpdate) -> None:
        if update.is_snapshot:
            # A mapper that resumes from a file is behind for a while, and poses still hang on its later anchors.
            self.anchors, self._placed = self.anchors if update.epoch == self.epoch else {WORLD: np.eye(4)}, {}
        elif (update.epoch, update.sequence) != (self.epoch, self.sequence + 1):
            raise MissedUpdateError(
                f"update {update.sequence} of epoch {update.epoch} does not follow {self.sequence} of {self.epoch}"
            )
        self.epoch, self.sequence, self.last_keyframe_id = update.epoch, update.sequence, update.last_keyframe_id
        self.color_gain = update.color_gain
        self.anchors.update(update.anchors)
        for chunk_id in update.removed_chunk_ids:
            self._placed.pop(chunk_id, None)
        moved = [each.chunk for each in self._placed.values() if each.chunk.anchor_id in update.anchors]
        for chunk in (*moved, *update.chunks):
            self._placed[chunk.id] = _PlacedChunk(chunk, self.anchors[chunk.anchor_id])

    def snapshot(self) -> MapUpdate:
        chunks = tuple(each.chunk for each in self._in_order())
        anchors = dict(self.anchors)
        return MapUpdate(self.epoch, self.sequence, True, anchors, chunks, (), self.color_gain, self.last_keyframe_id)

    def table(self) -> Array:
        """Every Gaussian, in the world and at the mean exposure."""
        return self._join(self._in_order())

    def in_view(self, T_camera_world: Pose, camera: Pinhole) -> Parameters:
        """The Gaussians of the chunks that the camera may see."""
        placed = self._in_order()
        seen = boxes_in_view(np.array([each.corners for each in placed]), T_camera_world, camera)
        return gaussians.activate(self._join([each for each, is_seen in zip(placed, seen) if is_seen]))

    def _in_order(self) -> list[_PlacedChunk]:
        """By id, so that every replica breaks ties in depth alike."""
        return [self._placed[chunk_id] for chunk_id in sorted(self._placed)]

    def _join(self, placed: list[_PlacedChunk]) -> Array:
        table = np.concatenate([gaussians.empty(), *(each.table for each in placed)], axis=1)
        table[gaussians.COLOR] *= self.color_gain.astype(np.float32)[:, None]
        return table
