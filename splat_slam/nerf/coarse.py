"""Learns the coarse grid from the samples that training takes anyway."""

import math

import numpy as np
from scipy.ndimage import maximum_filter

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import kernel
from splat_slam.nerf.compositing import LIGHT, SPENT, THICKNESS
from splat_slam.nerf.field import Round
from splat_slam.nerf.region import Region
from splat_slam.nerf.sampling import CELL, CERTAIN, CHANCE

FIRST_CELLS, MAX_SIDE = 40_000, 256
SPLIT_AT_RAYS = 400_000, 3_000_000
"""Cells are halved once there are rays enough to visit the smaller ones."""
FADING = 0.94
"""For each sample that asks for less than its cell has."""
STALE_SHARE = 0.4
"""A cell that half the light of no ray has reached since this share of training holds only what early fog left."""


class CoarseGrid:
    def __init__(self, region: Region) -> None:
        cell = np.cbrt(region.sides.prod() / FIRST_CELLS)
        self.chances = np.zeros(np.rint(region.sides / cell).clip(1, MAX_SIDE).astype(int), np.uint8)
        self._reached_at, self._rays = np.zeros(self.chances.shape, np.float32), 0

    def learn(self, rounds: list[Round], rays: int, thickness: float) -> None:
        before, self._rays = self._rays, self._rays + rays
        for each in rounds:
            _learn(
                each.samples, each.notes, thickness, self._rays, self.chances.reshape(-1), self._reached_at.reshape(-1)
            )
        if any(before < count <= self._rays for count in SPLIT_AT_RAYS):
            self.chances, self._reached_at = _split(self.chances), _split(self._reached_at)

    def in_sight(self) -> Array:
        """The chances, without what the photos do not show."""
        # A surface goes on for a little behind the place where half of the light is gone.
        return self.chances * maximum_filter(self._reached_at > STALE_SHARE * self._rays, size=3)


def _split(cells: Array) -> Array:
    return cells.repeat(2, 0).repeat(2, 1).repeat(2, 2)


@kernel
def _learn(samples: Array, notes: Array, thickness: float, now: float, chances: Array, reached_at: Array) -> None:
    for row in range(len(samples)):
        cell, light = int(samples[row, CELL]), notes[row, LIGHT]
        if light >= SPENT:
            step = notes[row, THICKNESS] * samples[row, CHANCE]
            wanted = CERTAIN * min(1.0, step * math.sqrt(light) / thickness)
            chances[cell] = int(max(wanted, FADING * chances[cell]))
        if light >= 0.5:
            reached_at[cell] = now
