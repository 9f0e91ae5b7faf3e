"""A closed ring of square cells on a grid, and a smooth line through it. Lengths are in cells."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from splat_slam.arrays import Array

DIRECTIONS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
CELLS_PER_TWO_LEGS = 11  # short legs bound how far the camera sees, and so the cost of a frame
SHORTEST_LEG, LEG_SPREAD = 3, 3
GAP = 2  # at least, between parts of the ring
SAMPLES_PER_CELL = 20
CORNER_CUT = 0.27  # the σ that rounds the line's corners


@dataclass(frozen=True)
class Ring:
    """Its second half is its first, turned by 180°. So it closes, and each leg has a twin."""

    legs: tuple[int, ...]
    """The steps from corner to corner, in the first half. The second leg is the longest."""
    headings: Array
    """[N]: the direction in which each cell is left, in quarter turns, unwrapped. Cell 0 is a corner."""
    sense: int
    """1 if it runs anticlockwise, and -1 if clockwise."""

    def __len__(self) -> int:
        return len(self.headings)

    @cached_property
    def cells(self) -> Array:
        """Their integer coordinates [N, 2]."""
        steps = DIRECTIONS[self.headings % 4]
        return steps.cumsum(axis=0) - steps

    @cached_property
    def turns(self) -> Array:
        """[N]: 1 where the way turns left, -1 where it turns right, and otherwise 0."""
        return np.diff(self.headings, prepend=self.headings[-1] - 4 * self.sense)

    @cached_property
    def line(self) -> Array:
        """Points [N SAMPLES_PER_CELL + 1, 2] from cell 0 round to cell 0."""
        steps = DIRECTIONS[self.headings % 4].repeat(SAMPLES_PER_CELL, axis=0) / SAMPLES_PER_CELL
        points = gaussian_filter1d(steps.cumsum(axis=0) - steps, CORNER_CUT * SAMPLES_PER_CELL, axis=0, mode="wrap")
        return np.concatenate([points, points[:1]])

    @cached_property
    def distances(self) -> Array:
        """How far along the line each of its points is."""
        return np.concatenate([[0], np.linalg.norm(np.diff(self.line, axis=0), axis=1).cumsum()])


def draw_ring(half_count: int, rng: np.random.Generator) -> Ring:
    """A rectangle, whose corners become staircases as it grows."""
    while True:
        ring = _draw_legs(half_count, rng)
        if len(ring.legs) == 2 or not _is_pinched(ring):
            return ring


def _is_pinched(ring: Ring) -> bool:
    """Whether cells come close that are not just round a corner from each other. Two staircases may even cross."""
    first, second = cKDTree(ring.cells).query_pairs(GAP, p=np.inf, output_type="ndarray").T
    return bool(np.any(np.minimum(second - first, len(ring) - second + first) > 2 * GAP))


def _draw_legs(half_count: int, rng: np.random.Generator) -> Ring:
    pairs = max(1, round(half_count / CELLS_PER_TWO_LEGS))
    legs = np.diff(np.arange(2 * pairs + 1) * half_count // (2 * pairs))
    limit = legs.max() + LEG_SPREAD
    for giver, taker in rng.integers(len(legs), size=(len(legs) * limit, 2)):
        if legs[giver] > SHORTEST_LEG and legs[taker] < limit:
            legs[giver] -= 1
            legs[taker] += 1
    longest = int(legs.argmax())
    legs[[1, longest]] = legs[[longest, 1]]
    eastward = rng.integers(math.ceil(pairs / 2), pairs + 1)
    half = np.repeat([0, 1] * eastward + [2, 1] * (pairs - eastward), legs)
    sense = int(rng.choice([-1, 1]))
    return Ring(tuple(legs.tolist()), sense * np.concatenate([half, half + 2]), sense)
