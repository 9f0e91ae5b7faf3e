"""Density control for a long training: when Gaussians are split, faded, reset and held to a size."""

import math

import numpy as np
from scipy.spatial import KDTree

from splat_slam.arrays import Array
from splat_slam.mapping import density
from splat_slam.mapping.optimizer import PULL, VISITS
from splat_slam.splats.table import LOG_SCALE, MEAN, OPACITY_ROW

GROW_UNTIL = 0.7  # of the time
GROWTH = 0.15  # in a round, at most
LIMITS = density.Limits(min_logit=-3.5, max_scale_m=math.inf, min_mean_pull=1.0)
FADE_LOGITS, FADE_VISITS = 0.1, 20
RESETS, RESET_LOGIT, MIN_RESET_PASSES = (0.2, 0.45), -1.0, 3
MAX_SIZE = 0.04  # in radians, from the nearest camera; a larger one spreads into space that no camera saw


class Growth:
    def __init__(self, cameras: Array, pixel_m: float, max_gaussians: int) -> None:
        """`cameras` are their positions [N, 3], and `pixel_m` is the size of a pixel on a typical surface."""
        self._cameras, self._pixel_m, self._max_gaussians = KDTree(cameras), pixel_m, max_gaussians
        self._resets = list(RESETS)

    def control(self, table: Array, spent: float, passes: float) -> Array:
        """After a round of steps. `passes` counts how often each photograph has been fitted.

        Opacity is taken only from Gaussians that are being drawn, since no others could win it back.
        """
        if spent < GROW_UNTIL:
            table[OPACITY_ROW] -= FADE_LOGITS * np.minimum(table[VISITS] / FADE_VISITS, 1)
            if self._resets and spent > self._resets[0] and self._resets.pop(0) and passes >= MIN_RESET_PASSES:
                np.minimum(table[OPACITY_ROW], RESET_LOGIT, out=table[OPACITY_ROW], where=table[VISITS] >= 1)
            growth = max(0, min(round(GROWTH * table.shape[1]), self._max_gaussians - table.shape[1]))
            table = np.ascontiguousarray(density.prune_and_densify([table], self._pixel_m, growth, LIMITS)[0])
            table[[PULL, VISITS]] *= 0.5
        large = np.flatnonzero(table[LOG_SCALE].max(axis=0) > math.log(self._pixel_m))
        distances = np.maximum(self._cameras.query(table[MEAN, large].T, eps=0.5)[0], self._pixel_m)
        table[LOG_SCALE, large] = np.minimum(table[LOG_SCALE, large], np.log(MAX_SIZE * distances))
        return table
