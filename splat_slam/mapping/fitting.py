"""Optimisation steps on the CPU, where the loss and the optimiser are fused with the rasteriser's passes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.memory import aligned_empty
from splat_slam.kernels.workers import Workers
from splat_slam.mapping import optimizer
from splat_slam.mapping.losses import Weights, exposure_gain, loss_and_gradient
from splat_slam.splats.cpu.layout import DEPTH_PLANE
from splat_slam.splats.cpu.raster import PARTS_PER_CALL, Raster
from splat_slam.splats.table import Scene


class Task(NamedTuple):
    scene: Scene
    """Of training tables, which the step changes."""
    camera: Pinhole
    filter_px2: float
    target: Array
    max_conflicts: int
    """With more, the keyframe may show a scene that has changed since, and no step is taken."""


class Fit(NamedTuple):
    loss: float
    gain: Array
    conflicts: int
    is_finite: bool
    """If not, the Gaussians with a bad gradient were left as they were."""
    changed: Iterable[int]
    """Which of the scene's tables."""


def descend(raster: Raster, d_planes: Array, rates: optimizer.Rates, workers: Workers) -> Array:
    """Steps the tables that were drawn. Returns the outcome for each of the raster's parts."""
    entries, outcomes = raster.entry_gradients(d_planes), np.empty(len(raster.owners), np.int64)
    workers.run(optimizer.step, len(outcomes), PARTS_PER_CALL, *raster.projected, *entries, *rates, outcomes)
    return outcomes


def fit_on_cpu(tasks: Iterable[Task], workers: Workers) -> Iterator[Fit]:
    for scene, camera, filter_px2, target, max_conflicts in tasks:
        raster, d_planes = Raster(scene, camera, filter_px2, workers), aligned_empty(*target.shape)
        gain = exposure_gain(raster.image, target, DEPTH_PLANE)
        loss, conflicts = loss_and_gradient(raster.image, target, gain, Weights(), d_planes)
        outcomes = np.full(len(raster.owners), optimizer.UNTOUCHED)
        if conflicts <= max_conflicts:
            outcomes = descend(raster, d_planes, optimizer.Rates(), workers)
        changed = [owner for owner, outcome in zip(raster.owners, outcomes.tolist()) if outcome != optimizer.UNTOUCHED]
        yield Fit(loss, gain, conflicts, optimizer.NOT_FINITE not in outcomes, changed)
