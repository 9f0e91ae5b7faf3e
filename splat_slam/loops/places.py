"""Finds the keyframes that look like an image, with no vocabulary to train or download.

Each descriptor is filed under several 16-bit slices of itself. A corner seen again matches in at least one of them more
often than not, and a match votes for its keyframe if the whole descriptors are close too.
"""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.tracking.features import bits_apart

SLICES, SLICE_VALUES = 16, 1 << 16
MAX_BITS_APART = 45
MAX_VISITS = 64  # of one list; a corner that common says little about the place
FIRST_CAPACITY = 1 << 14
NONE = -1


class Places:
    def __init__(self) -> None:
        self.corners: dict[int, Array] = {}
        """Of each keyframe. Deleting one makes it unfindable."""
        self._rebuild()

    def add(self, keyframe_id: int, corners: Array) -> None:
        self.corners[keyframe_id] = corners
        if self._count + len(corners) > len(self._owners):
            self._rebuild()
        else:
            self._file(keyframe_id, corners)

    def rank(self, corners: Array, min_votes: int) -> list[tuple[int, int]]:
        """Keyframes and their votes, the likeliest first."""
        lists = self._heads, self._next, self._descriptors, self._owners
        votes = _vote(corners["descriptor"].copy(), *lists, len(self._ids))
        liked = ((self._ids[place], int(votes[place])) for place in np.flatnonzero(votes >= min_votes))
        return sorted((each for each in liked if each[0] in self.corners), key=lambda each: -each[1])

    def _rebuild(self) -> None:
        capacity = max(FIRST_CAPACITY, 3 * sum(map(len, self.corners.values())) // 2)
        self._heads, self._next = np.full(SLICES * SLICE_VALUES, NONE, np.int32), np.empty((capacity, SLICES), np.int32)
        self._descriptors, self._owners = np.empty((capacity, 4), np.int64), np.empty(capacity, np.int32)
        self._count = 0
        self._ids: list[int] = []
        for each in self.corners.items():
            self._file(*each)

    def _file(self, keyframe_id: int, corners: Array) -> None:
        first, self._count = self._count, self._count + len(corners)
        self._descriptors[first : self._count], self._owners[first : self._count] = (
            corners["descriptor"],
            len(self._ids),
        )
        self._ids.append(keyframe_id)
        _link(first, self._count, self._descriptors, self._heads, self._next)


@helper
def _list_of(descriptors: Array, corner: int, number: int) -> int:
    return number * SLICE_VALUES + (descriptors[corner, number // 4] >> 16 * (number % 4) & (SLICE_VALUES - 1))


@kernel
def _link(first: int, end: int, descriptors: Array, heads: Array, following: Array) -> None:
    for corner in range(first, end):
        for number in range(SLICES):
            head = _list_of(descriptors, corner, number)
            following[corner, number], heads[head] = heads[head], corner


@kernel
def _vote(wanted: Array, heads: Array, following: Array, descriptors: Array, owners: Array, count: int) -> Array:
    votes, last_voter = np.zeros(count, np.int64), np.full(count, NONE)
    for corner in range(len(wanted)):
        for number in range(SLICES):
            other, visits = heads[_list_of(wanted, corner, number)], 0
            while other != NONE and visits < MAX_VISITS:
                if bits_apart(wanted, corner, descriptors, other) < MAX_BITS_APART:
                    votes[owners[other]] += last_voter[owners[other]] != corner
                    last_voter[owners[other]] = corner
                other, visits = following[other, number], visits + 1
    return votes
