"""The mapper's chunks, each a training table in its anchor's frame."""

from collections import OrderedDict
from dataclasses import dataclass, replace

import numpy as np

from splat_slam.arrays import Array
from splat_slam.map.partition import MAX_CHUNK_GAUSSIANS, partition
from splat_slam.map.update import Chunk
from splat_slam.mapping.optimizer import PARAMETERS, settled_table
from splat_slam.splats import table as gaussians


@dataclass(eq=False)
class LiveChunk:
    id: int
    anchor_id: int
    bounds: Array
    is_guess: bool
    published: Chunk | None = None


class ChunkStore:
    """Past its budget it keeps only what it last published of a chunk, and that may go to disk."""

    def __init__(self, budget_bytes: float) -> None:
        self.chunks: dict[int, LiveChunk] = {}
        self.degree = 0
        """Of the harmonics, which only a map that was refined has."""
        self._budget_bytes, self._next_id = budget_bytes, 0
        self._tables: OrderedDict[int, Array] = OrderedDict()
        self._changed: set[int] = set()

    def table(self, chunk: LiveChunk) -> Array:
        """Whoever edits it calls `touch`."""
        if chunk.id not in self._tables and chunk.published:
            self._tables[chunk.id] = settled_table(chunk.published.table)
        self._tables.move_to_end(chunk.id)
        return self._tables[chunk.id]

    def touch(self, chunk: LiveChunk) -> None:
        self._changed.add(chunk.id)

    def replace(self, chunk: LiveChunk, table: Array) -> None:
        if 0 < table.shape[1] <= MAX_CHUNK_GAUSSIANS:
            self._tables[chunk.id] = np.ascontiguousarray(table)
            self.touch(chunk)
        else:
            self._remove(chunk)
            self._insert(table, chunk.anchor_id, chunk.is_guess)

    def add(self, table: Array, anchor_id: int) -> None:
        """New Gaussians fill up the anchor's small chunks."""
        if table.shape[1]:
            own = [chunk for chunk in self.chunks.values() if chunk.anchor_id == anchor_id and not chunk.is_guess]
            small = [chunk for chunk in own if self.table(chunk).shape[1] < MAX_CHUNK_GAUSSIANS // 2]
            self._insert(np.concatenate([table, *map(self._remove, small)], axis=1), anchor_id, False)

    def restore(self, chunk: Chunk) -> None:
        self.chunks[chunk.id] = LiveChunk(chunk.id, chunk.anchor_id, chunk.bounds, chunk.is_guess, chunk)
        self._next_id, self.degree = max(self._next_id, chunk.id + 1), chunk.degree

    def take_changes(self, version: int) -> tuple[tuple[Chunk, ...], tuple[int, ...]]:
        """The chunks that changed since the last call, and the ids of those that went."""
        changed, self._changed = sorted(self._changed), set()
        packed = tuple(self._pack(self.chunks[chunk_id], version) for chunk_id in changed if chunk_id in self.chunks)
        self.trim()
        return packed, tuple(chunk_id for chunk_id in changed if chunk_id not in self.chunks)

    def trim(self) -> None:
        """Lets go of the tables that were used longest ago, but of none with changes still to publish."""
        excess = sum(table.nbytes for table in self._tables.values()) - self._budget_bytes
        for chunk_id in [each for each in self._tables if each not in self._changed] if excess > 0 else ():
            if excess > 0:
                excess -= self._tables.pop(chunk_id).nbytes

    def _pack(self, chunk: LiveChunk, version: int) -> Chunk:
        packed = Chunk.pack(chunk.id, version, chunk.anchor_id, self._tables[chunk.id][PARAMETERS])
        chunk.published, chunk.bounds = replace(packed, is_guess=chunk.is_guess), packed.bounds
        return chunk.published

    def _remove(self, chunk: LiveChunk) -> Array:
        table = self.table(chunk)
        del self.chunks[chunk.id], self._tables[chunk.id]
        self.touch(chunk)
        return table

    def _insert(self, table: Array, anchor_id: int, is_guess: bool) -> None:
        for columns in partition(table[gaussians.MEAN], np.arange(table.shape[1])):
            part = self._tables[self._next_id] = table.take(columns, axis=1)
            self.chunks[self._next_id] = LiveChunk(self._next_id, anchor_id, gaussians.bounds(part), is_guess)
            self._changed.add(self._next_id)
            self._next_id += 1
