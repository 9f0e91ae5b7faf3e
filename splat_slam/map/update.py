"""What the mapper hands to every holder of the map."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.map.keyframe import MAIN, AnchoredPose
from splat_slam.map.partition import MAX_CHUNK_EXTENT_M, partition
from splat_slam.paging import Blob
from splat_slam.splats import table as gaussians

WIRE_FLOAT = np.dtype("<f4")


def _table(data: Blob, degree: int) -> Array:
    return np.frombuffer(data.read(), WIRE_FLOAT).reshape(gaussians.rows(degree), -1)


@dataclass(frozen=True)
class Chunk:
    """Gaussians that lie close together, in the frame of one anchor."""

    id: int
    version: int
    anchor_id: int
    bounds: Array
    """The low and high corners [2, 3] of a box around them."""
    data: Blob
    """A table of Gaussians, row by row."""
    degree: int = 0
    """Of its harmonics. All chunks of a map have the same."""
    is_guess: bool = False
    """They fill in what had colour but no depth, so they give a picture its colour, and give nobody a distance."""

    @staticmethod
    def pack(id: int, version: int, anchor_id: int, table: Array) -> Chunk:
        return Chunk.of(
            id, version, anchor_id, Blob(np.asarray(table, WIRE_FLOAT).tobytes()), gaussians.degree_of(table)
        )

    @staticmethod
    def of(id: int, version: int, anchor_id: int, data: Blob, degree: int = 0) -> Chunk:
        return Chunk(id, version, anchor_id, gaussians.bounds(_table(data, degree)), data, degree)

    @property
    def table(self) -> Array:
        return _table(self.data, self.degree)

    @property
    def count(self) -> int:
        return len(self.data) // (gaussians.rows(self.degree) * WIRE_FLOAT.itemsize)


def chunks_of(
    table: Array, anchor_id: int, first_id: int = 0, version: int = 0, max_extent_m: float = MAX_CHUNK_EXTENT_M
) -> list[Chunk]:
    parts = enumerate(partition(table[gaussians.MEAN], np.arange(table.shape[1]), max_extent_m), first_id)
    return [Chunk.pack(id, version, anchor_id, table.take(columns, axis=1)) for id, columns in parts]


def shared_degree(chunks: Iterable[Chunk]) -> int:
    return next((chunk.degree for chunk in chunks), 0)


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
    fragments: dict[int, int] = field(default_factory=dict)
    """Of each of `anchors` that is not in MAIN."""
    nearby_anchor_ids: frozenset[int] = frozenset()
    """Those whose chunks agree with the last keyframe. The others may have drifted from it."""

    def trajectory(self, poses: dict[int, AnchoredPose], fragment: int = MAIN) -> Trajectory:
        """Those of the poses that are in a fragment of this snapshot."""
        inside = {stamp: pose for stamp, pose in poses.items() if self.fragments.get(pose.anchor_id, MAIN) == fragment}
        return Trajectory.of({stamp_ns: pose.in_world(self.anchors) for stamp_ns, pose in inside.items()})

    def measured(self) -> MapUpdate:
        return replace(self, chunks=tuple(chunk for chunk in self.chunks if not chunk.is_guess))

    @staticmethod
    def empty(epoch: int) -> MapUpdate:
        return MapUpdate(epoch, 0, True, {}, (), (), np.ones(3), 0)
