"""Density control: which Gaussians go, and which become two."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from splat_slam.arrays import Array
from splat_slam.mapping.optimizer import PULL, SEEDED_AT, SQUARED_GRADIENTS, VISITS
from splat_slam.splats.table import LOG_SCALE, MEAN, OPACITY_ROW, QUAT

MIN_LOGIT = -2.5  # an opacity of 0.076
MAX_SCALE_M = 0.3

MIN_VISITS = 3
MIN_MEAN_PULL = 1.0  # loss for each pixel of movement
CLONE_BELOW_PX = 0.5
SPLIT_OFFSET, SPLIT_SHRINK = 0.6, 0.7  # of the longest axis


class Limits(NamedTuple):
    min_logit: float = MIN_LOGIT
    max_scale_m: float = MAX_SCALE_M
    min_mean_pull: float = MIN_MEAN_PULL


LIVE = Limits()


def is_kept(table: Array, limits: Limits = LIVE) -> Array:
    """The transparent and the oversized are not."""
    return (table[OPACITY_ROW] > limits.min_logit) & (table[LOG_SCALE].max(axis=0) < math.log(limits.max_scale_m))


def prune_and_densify(tables: list[Array], pixel_m: float, max_growth: int, limits: Limits = LIVE) -> list[Array]:
    """The new tables, each in its old order. One that did not change is the same object.

    `pixel_m` is the size of a pixel on the surface. A Gaussian that the loss keeps pulling at covers detail that it
    cannot show alone: it is cloned if small, and split along its longest axis otherwise.
    """
    kept, weakest = [is_kept(table, limits) for table in tables], limits.min_mean_pull
    pulls = [t[PULL] / np.maximum(t[VISITS], 1) * (k & (t[VISITS] >= MIN_VISITS)) for t, k in zip(tables, kept)]
    strong = np.concatenate([np.full(max_growth + 1, weakest), *(pull[pull > weakest] for pull in pulls)])
    least = np.partition(strong, -max_growth - 1)[-max_growth - 1]
    return [_regrown(*each, pixel_m) for each in zip(tables, kept, (pull > least for pull in pulls))]


def _regrown(table: Array, kept: Array, is_parent: Array, pixel_m: float) -> Array:
    parents, copies = np.flatnonzero(is_parent), kept + is_parent.view(np.uint8)
    if len(parents) == 0:
        return table if kept.all() else table.compress(kept, axis=1)
    pair = table[:, parents]
    log_scale, direction = pair[LOG_SCALE].max(axis=0), np.eye(3)[pair[LOG_SCALE].argmax(axis=0)]
    offset = Rotation.from_quat(pair[QUAT].T, scalar_first=True).apply(direction).T * SPLIT_OFFSET * np.exp(log_scale)
    pair[LOG_SCALE] += direction.T * (log_scale > math.log(CLONE_BELOW_PX * pixel_m)) * math.log(SPLIT_SHRINK)
    pair[SQUARED_GRADIENTS.start : SEEDED_AT] = 0

    table, second = table.take(np.repeat(np.arange(len(copies)), copies), axis=1), copies.cumsum(dtype=int)[parents] - 1
    for columns, side in (second - 1, -1), (second, 1):
        table[:, columns] = pair
        table[MEAN, columns] += side * offset
    return table
