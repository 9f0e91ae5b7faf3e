"""What the mapper hands to every holder of the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.splats import table as gaussians

WIRE_FLOAT = np.dtype("<f4")


@dataclass(frozen=True)
class Chunk:
    """Gaussians that lie close together, in the frame of one anchor."""

    id: int
    version: int
    anchor_id: int
    bounds: Array
    """The low and high corners [2, 3] of a box around them."""
    data: bytes
    """A table of Gaussians, row by row."""

    @staticmethod
    def pack(id: int, version: int, anchor_id: int, table: Array) -> Chunk:
        return Chunk(id, version, anchor_id, gaussians.bounds(table), np.asarray(table, WIRE_FLOAT).tobytes())

    @property
    def table(self) -> Array:
        return np.frombuffer(self.data, WIRE_FLOAT).reshape(gaussians.ROWS, -1)


@dataclass(frozen=True)
class MapUpdate:
    """All that changed since the update before. A snapshot is the whole map, and needs no other."""

    epoch: int
    """Names one life of the map."""
    sequence: int
    is_snapshot: bool
    anchors: dict[int, Pose]
    """T_world_anchor of each new or moved anchor."""
    chunks: tuple[Chunk, ...]
    removed_chunk_ids: tuple[int, ...]
    color_gain: Array
    """[3]: takes the stored colours to the mean exposure of the keyframes."""
    last_keyframe_id: int
    """The mapper has taken in every keyframe up to this one."""

    @staticmethod
    def empty(epoch: int) -> MapUpdate:
        return MapUpdate(epoch, 0, True, {}, (), (), np.ones(3), 0)
