"""Fits a field to posed photos."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.kernels.lanes import WIDTH
from splat_slam.kernels.memory import aligned_empty, round_up
from splat_slam.kernels.workers import Workers
from splat_slam.map.photos import PhotoSet
from splat_slam.nerf.adam import Adam
from splat_slam.nerf.coarse import CoarseGrid
from splat_slam.nerf.encoding import LEVELS, TABLE_SHAPE, add_table_gradient
from splat_slam.nerf.field import COLOR_SHAPE, DENSITY_SHAPE, RAYS_PER_CALL, Field, Round
from splat_slam.nerf.gradients import Goal, Gradients, gradients_of
from splat_slam.nerf.network import Network
from splat_slam.nerf.pool import Batch, RayPool
from splat_slam.nerf.region import Region

# Each pair is the value at the start and at the end of the time budget, with a geometric sweep between.
TABLE_RATE, NETWORK_RATE, EXPOSURE_RATE = (0.08, 0.005), (0.006, 0.0005), (0.001, 0.0001)
BATCHES = 2, 8
"""Of RAYS_PER_CALL rays, in a step."""
LEAST_CHANCE = 1 / 64, 1 / 256
"""Of a sample where the coarse grid expects nothing, which is how it finds what it has missed."""
THICKNESS = 0.5, 0.2
"""The sigma · delta that the coarse grid aims at for a sample in full light."""
SHARPENING = 0.0005, 0.015
"""The pull of a ray's weights towards its own surface, where it has no depth."""
DEPTH_PULL, HINT_PULL = 0.3, (3.0, 0.1)
"""The pull towards measured depth, and towards a sparse point, which only has to start the shape off right."""


def train_field(photos: PhotoSet, progress: Iterable[float], workers: Workers) -> Field:
    """Takes a step for each item of `progress`, which is the share of the time budget that is spent."""
    if not photos.photos:
        raise InputError("there are no photos to train on")
    trainer = Trainer(photos, workers)
    for share in progress:
        trainer.step(share)
    return trainer.result()


class Trainer:
    def __init__(self, photos: PhotoSet, workers: Workers) -> None:
        self._workers, self._rng, region = workers, np.random.default_rng(0), Region.around(photos)
        self._pool, self._coarse = RayPool(photos, region, np.random.default_rng(1)), CoarseGrid(region)
        table = aligned_empty(*TABLE_SHAPE)
        table[:] = 0
        density, color = Network.random(*DENSITY_SHAPE, self._rng), Network.random(*COLOR_SHAPE, self._rng)
        self._field = Field(photos.photos[0].camera, region, self._coarse.chances, table, density, color)
        self._photo_count = len(photos.photos)
        self._log_gains = np.zeros((round_up(self._photo_count, WIDTH), 3), np.float32)
        self._table, self._exposure = Adam(table), Adam(self._log_gains)
        self._weights = [Adam(layer) for layer in (*density, *color)]

    def step(self, share: float) -> None:
        batches = [self._pool.draw(RAYS_PER_CALL) for _ in range(round(_swept(BATCHES, share)))]
        jobs = [partial(self._learn, each, share, int(self._rng.integers(2**32))) for each in batches if each]
        _, *results = self._run([self._pool.refresh, *jobs])
        rounds = [each for _, taken, _ in results for each in taken]
        inputs = [each for *_, gradients in results for each in gradients.inputs]
        self._run(
            [
                partial(self._coarse.learn, rounds, len(results) * RAYS_PER_CALL, _swept(THICKNESS, share)),
                *(partial(self._step_level, level, rounds, inputs, share) for level in reversed(range(LEVELS))),
                partial(self._step_rest, results, share),
            ]
        )
        self._field = replace(self._field, chances=self._coarse.chances)

    def result(self) -> Field:
        return replace(self._field, chances=self._coarse.in_sight())

    def _learn(self, batch: Batch, share: float, seed: int) -> tuple[Batch, list[Round], Gradients]:
        trace = self._field.trace(batch.rays, _swept(LEAST_CHANCE, share))
        has_depth, surfaces = batch.places < 1, trace.blend.surfaces
        depth_pulls = np.where(batch.is_hint, _swept(HINT_PULL, share), DEPTH_PULL)
        goal = Goal(
            batch.colors,
            gains=np.exp(self._log_gains[batch.photos]),
            backdrops=np.random.default_rng(seed).random(batch.colors.shape, np.float32),
            targets=np.where(has_depth, batch.places, surfaces),
            pulls=np.where(has_depth, depth_pulls, _swept(SHARPENING, share) * (surfaces < 1)).astype(np.float32),
        )
        return batch, trace.rounds, gradients_of(self._field, trace, goal)

    def _step_level(self, level: int, rounds: list[Round], inputs: list[Array], share: float) -> None:
        """A level belongs to one thread, so none needs a copy of the gradient."""
        for each, gradients in zip(rounds, inputs):
            add_table_gradient(level, each.samples, gradients, self._table.gradient)
        self._table.step(_swept(TABLE_RATE, share), level, LEVELS)

    def _step_rest(self, results: list[tuple[Batch, list[Round], Gradients]], share: float) -> None:
        for batch, _, gradients in results:
            np.add.at(self._exposure.gradient, batch.photos, gradients.log_gains)
            for adam, gradient in zip(self._weights, (*gradients.density, *gradients.color)):
                adam.gradient += gradient
        for adam in self._weights:
            adam.step(_swept(NETWORK_RATE, share))
        self._exposure.step(_swept(EXPOSURE_RATE, share))
        self._log_gains -= self._log_gains[: self._photo_count].mean(axis=0)  # the field has the average exposure

    def _run(self, jobs: list[Callable[[], Any]]) -> list[Any]:
        results: list[Any] = [None] * len(jobs)

        def work(first: int, end: int) -> None:
            results[first:end] = [job() for job in jobs[first:end]]

        self._workers.run(work, len(jobs), 1)
        return results


def _swept(ends: tuple[float, float], share: float) -> float:
    return ends[0] * (ends[1] / ends[0]) ** min(max(share, 0.0), 1.0)
