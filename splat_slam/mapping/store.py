"""The mapper's chunks: training tables on the map's device, held in the world's frame while they are optimised."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert
from splat_slam.map.frustum import box_corners, boxes_in_view
from splat_slam.map.update import Chunk
from splat_slam.mapping.optimizer import PARAMETERS, settled_table, training_table
from splat_slam.splats import table as gaussians
from splat_slam.splats.rasterize import to_numpy

MAX_CHUNK_GAUSSIANS = 6000
MAX_CHUNK_EXTENT_M = 3.0
KEYFRAMES_PER_ANCHOR = 8  # so few that tracking drifts little among them, and so many that chunks are not tiny


@dataclass
class _LiveChunk:
    anchor_id: int
    T_world_anchor: Pose
    to_anchor: gaussians.Transform
    table: Tensor
    corners: Array


@dataclass
class Selection:
    """Some chunks, side by side in one table."""

    table: Tensor
    counts: list[int]

    def replace(self, table: Tensor, copies: Tensor) -> None:
        """`copies` says how many columns of the new table each old column became."""
        self.table, self.counts = table, [int(part.sum()) for part in copies.split(self.counts)]


class ChunkStore:
    def __init__(self, device: str) -> None:
        self._device = device
        self._chunks: dict[int, _LiveChunk] = {}
        self._changed: set[int] = set()
        self._next_id = 0
        self._open_anchor: tuple[int, Pose] | None = None

    def add(self, table: Array, anchor_id: int, T_world_anchor: Pose) -> None:
        """Takes in new Gaussians, given in the world's frame, and seen from the given anchor."""
        if self._open_anchor is None or anchor_id >= self._open_anchor[0] + KEYFRAMES_PER_ANCHOR:
            self._open_anchor = anchor_id, T_world_anchor
        anchor_id, T_world_anchor = self._open_anchor
        parts = [training_table(torch.as_tensor(table, device=self._device))]
        for chunk_id, chunk in list(self._chunks.items()):
            if chunk.anchor_id == anchor_id and chunk.table.shape[1] < MAX_CHUNK_GAUSSIANS // 2:
                parts.append(self._remove(chunk_id))
        self._insert(torch.cat(parts, dim=1), anchor_id, T_world_anchor)

    def restore(self, chunk: Chunk, T_world_anchor: Pose) -> None:
        """Takes in a saved chunk, which has not changed until it is edited."""
        table = torch.as_tensor(gaussians.Transform(T_world_anchor)(chunk.table), device=self._device)
        to_anchor, corners = gaussians.Transform(invert(T_world_anchor)), box_corners(chunk.bounds, T_world_anchor)
        self._chunks[chunk.id] = _LiveChunk(chunk.anchor_id, T_world_anchor, to_anchor, settled_table(table), corners)
        self._next_id = max(self._next_id, chunk.id + 1)

    def in_view(self, T_camera_world: Pose, camera: Pinhole) -> list[int]:
        seen = boxes_in_view(np.array([chunk.corners for chunk in self._chunks.values()]), T_camera_world, camera)
        return [chunk_id for chunk_id, is_seen in zip(self._chunks, seen) if is_seen]

    @contextmanager
    def edit(self, chunk_ids: list[int]) -> Iterator[Selection]:
        """Lends the chunks as one table, and keeps what was done to it."""
        tables = [self._chunks[chunk_id].table for chunk_id in chunk_ids]
        nothing = training_table(torch.as_tensor(gaussians.empty(), device=self._device))
        selection = Selection(torch.cat([nothing, *tables], dim=1), [table.shape[1] for table in tables])
        yield selection
        self._changed.update(chunk_ids)
        for chunk_id, old, new in zip(chunk_ids, tables, selection.table.split(selection.counts, dim=1)):
            chunk = self._chunks[chunk_id]
            if new.shape == old.shape:
                old.copy_(new)
            elif 0 < new.shape[1] <= MAX_CHUNK_GAUSSIANS:
                chunk.table = new.clone()
            else:
                self._remove(chunk_id)
                self._insert(new, chunk.anchor_id, chunk.T_world_anchor)

    def take_changes(self, version: int) -> tuple[tuple[Chunk, ...], tuple[int, ...]]:
        """The chunks that changed since the last call, and the ids of those that went."""
        changed, self._changed = sorted(self._changed), set()
        packed = tuple(self._pack(chunk_id, version) for chunk_id in changed if chunk_id in self._chunks)
        return packed, tuple(chunk_id for chunk_id in changed if chunk_id not in self._chunks)

    def _pack(self, chunk_id: int, version: int) -> Chunk:
        chunk = self._chunks[chunk_id]
        packed = Chunk.pack(chunk_id, version, chunk.anchor_id, chunk.to_anchor(to_numpy(chunk.table[PARAMETERS])))
        chunk.corners = box_corners(packed.bounds, chunk.T_world_anchor)
        return packed

    def _remove(self, chunk_id: int) -> Tensor:
        self._changed.add(chunk_id)
        return self._chunks.pop(chunk_id).table

    def _insert(self, table: Tensor, anchor_id: int, T_world_anchor: Pose) -> None:
        to_anchor = gaussians.Transform(invert(T_world_anchor))
        local = to_anchor(to_numpy(table[PARAMETERS]))
        for columns in _partition(local[gaussians.MEAN], np.arange(table.shape[1])):
            corners = box_corners(gaussians.bounds(local[:, columns]), T_world_anchor)
            part = table.gather(1, torch.as_tensor(columns, device=self._device).expand(len(table), -1))
            self._chunks[self._next_id] = _LiveChunk(anchor_id, T_world_anchor, to_anchor, part, corners)
            self._changed.add(self._next_id)
            self._next_id += 1


def _partition(means: Array, columns: Array) -> Iterator[Array]:
    """Halves the box around the columns, along its longest side, until each part is small enough for a chunk."""
    if len(columns) == 0:
        return
    points = means.take(columns, axis=1)
    low, high = points.min(axis=1), points.max(axis=1)
    axis = np.argmax(high - low)
    if high[axis] - low[axis] > MAX_CHUNK_EXTENT_M:
        is_low = points[axis] < (low[axis] + high[axis]) / 2
    elif len(columns) > MAX_CHUNK_GAUSSIANS:
        is_low = np.zeros(len(columns), bool)
        is_low[np.argpartition(points[axis], len(columns) // 2)[: len(columns) // 2]] = True
    else:
        yield columns
        return
    yield from _partition(means, columns[is_low])
    yield from _partition(means, columns[~is_low])
