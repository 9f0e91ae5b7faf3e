"""A copy of the map, kept current by updates."""

from collections.abc import Iterator

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.map.frustum import Boxes
from splat_slam.map.keyframe import MAIN, WORLD
from splat_slam.map.update import Chunk, MapUpdate, shared_degree
from splat_slam.splats import table as gaussians


class MissedUpdateError(Exception):
    """The update does not follow the last one that was applied. Only a snapshot can mend that."""


class Replica:
    def __init__(self, snapshot: MapUpdate | None = None) -> None:
        self.epoch, self.sequence, self.last_keyframe_id = -1, 0, WORLD
        self.anchors: dict[int, Pose] = {WORLD: np.eye(4)}
        self.fragments: dict[int, int] = {}
        self.nearby_anchor_ids: frozenset[int] = frozenset()
        self.color_gain: Array = np.ones(3)
        self._chunks: dict[int, Chunk] = {}
        self._boxes: dict[bool, Boxes[Chunk]] = {}
        if snapshot:
            self.apply(snapshot)

    def apply(self, update: MapUpdate) -> None:
        self._boxes = {}
        if update.is_snapshot:
            self._chunks = {}
            # A mapper that resumes from a file is behind for a while, and poses still hang on its later anchors.
            if update.epoch != self.epoch:
                self.anchors, self.fragments = {WORLD: np.eye(4)}, {}
        elif (update.epoch, update.sequence) != (self.epoch, self.sequence + 1):
            raise MissedUpdateError(
                f"update {update.sequence} of epoch {update.epoch} does not follow {self.sequence} of {self.epoch}"
            )
        self.epoch, self.sequence, self.last_keyframe_id = update.epoch, update.sequence, update.last_keyframe_id
        self.color_gain, self.nearby_anchor_ids = update.color_gain, update.nearby_anchor_ids
        self.anchors.update(update.anchors)
        for anchor_id in update.anchors:
            self.fragments.pop(anchor_id, None)
        self.fragments.update(update.fragments)
        for chunk_id in update.removed_chunk_ids:
            self._chunks.pop(chunk_id, None)
        self._chunks.update((chunk.id, chunk) for chunk in update.chunks)

    def snapshot(self) -> MapUpdate:
        whole = dict(self.anchors), tuple(self._in_order()), (), self.color_gain, self.last_keyframe_id
        return MapUpdate(self.epoch, self.sequence, True, *whole, dict(self.fragments), self.nearby_anchor_ids)

    @property
    def degree(self) -> int:
        return shared_degree(self._chunks.values())

    def chunks(self, fragment: int = MAIN) -> list[Chunk]:
        return [chunk for chunk in self._in_order() if self.fragments.get(chunk.anchor_id, MAIN) == fragment]

    def boxes(self, with_guesses: bool = False) -> Boxes[Chunk]:
        """Of the main fragment."""
        if with_guesses not in self._boxes:
            chunks = (chunk for chunk in self.chunks() if with_guesses or not chunk.is_guess)
            self._boxes[with_guesses] = Boxes(chunks, self.anchors)
        return self._boxes[with_guesses]

    @property
    def has_guesses(self) -> bool:
        return any(chunk.is_guess for chunk in self._chunks.values())

    def tables(self) -> Iterator[Array]:
        """The Gaussians of each chunk whose place is known, in the world and at the mean exposure."""
        for chunk in self.chunks():
            yield gaussians.brightened(
                gaussians.transformed(self.anchors[chunk.anchor_id], chunk.table), self.color_gain
            )

    def table(self) -> Array:
        return np.concatenate([gaussians.empty(self.degree), *self.tables()], axis=1)

    def _in_order(self) -> list[Chunk]:
        """By id, so that every replica breaks ties in depth alike."""
        return [self._chunks[chunk_id] for chunk_id in sorted(self._chunks)]
