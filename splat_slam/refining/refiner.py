"""Trains Gaussians on posed photographs, with the mapper's rasteriser, loss, optimiser and density control."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import Settings
from splat_slam.errors import InputError
from splat_slam.geometry.pose import invert, transform
from splat_slam.kernels.memory import aligned_empty
from splat_slam.kernels.workers import Workers
from splat_slam.map.photos import PhotoSet
from splat_slam.map.replica import Replica
from splat_slam.mapping import changes, optimizer
from splat_slam.mapping.effort import COARSE_PIXELS
from splat_slam.mapping.fitting import descend
from splat_slam.mapping.keyframes import mean_of_lit
from splat_slam.mapping.losses import Weights, exposure_gain, loss_and_gradient, target_of
from splat_slam.refining import shutter, starting
from splat_slam.refining.alignment import Aligner, Shot, Shutter
from splat_slam.refining.growth import GROW_UNTIL, Growth
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.rectify import INSIDE, INVERSE_DEPTH, IdealImage, Rectifier
from splat_slam.splats import table as gaussians
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.cpu.raster import Raster

STEP_PIXELS, EARLY_PIXELS, EARLY_UNTIL, EARLY_PASSES = 400_000, 80_000, 0.4, 10
WEIGHTS = Weights(ssim=1.5, depth=18.0, color_knee=0.01, coverage_without_depth=0.3)
STEP_SIZES = optimizer.by_group(0.3, 0.12, 0.2, 0.6, 0.06)
SMALL_GRADIENTS = optimizer.by_group(1.0, 0.5, 0.5, 0.2, 2.0)
MEMORY, LAST_STEP_SHARE = 0.95, 0.05
HARMONIC_SHARE, HARMONIC_SHRINK = 0.5, 0.005
ROUND_STEPS, LAST_ROUND = 100, 0.95
SURVEY_UNTIL = 0.2  # of the time; the pictures that are left wait for their first step
FRAME_BYTES = 5  # for a pixel
ALIGN_SHARE, GAIN_SHARE = 0.5, 0.5
ALIGN_PASSES = 25  # over the pictures; after that, the poses and the map only bend together
FULL_PASSES = 15  # after so many, steps shrink however much time is left


class Refined(NamedTuple):
    table: Array
    is_guess: Array
    """For each Gaussian, whether it descends from one that filled a gap."""
    T_world_table: Pose
    depth_m: float
    shots: list[Shot]
    shutter: Shutter

    @property
    def mean_gain(self) -> Array:
        return mean_of_lit([shot.gain for shot in self.shots])


class Refiner:
    def __init__(self, photos: PhotoSet, given: Replica | None, settings: Settings, workers: Workers) -> None:
        """Starts from a `given` map, or else from the points."""
        self._settings, self._workers, self._random = settings, workers, np.random.default_rng(0)
        self._depth_m, self._degree = typical_depth(photos), settings.refine.degree
        self._shots, self._shutter = [Shot(each) for each in photos.photos], Shutter.of(photos, settings.sensor)
        self._aligner = Aligner(self._depth_m, len(self._shots), self._random)
        # Photographs may be placed on the globe, too far from the origin for float32.
        self._T_world_table = np.eye(4) if given else photos.photos[0].T_world_camera
        to_table = partial(transform, invert(self._T_world_table))
        if given:
            tables = [self._trainable(table, chunk.is_guess) for table, chunk in zip(given.tables(), given.chunks())]
        else:
            tables = [
                self._trainable(starting.from_points(to_table(photos.points), photos.colors, self._depth_m), False)
            ]
        self._tables, self._unsurveyed = [np.hstack(tables)], set(range(len(self._shots)))
        largest = max(photo.camera.pinhole.area for photo in photos.photos)
        self._frame = lru_cache(int(1e6 * settings.memory_mb / (FRAME_BYTES * largest)))(self._read)
        self._rectifier = lru_cache(16)(partial(Rectifier, sensor=settings.sensor))
        cameras = to_table(np.array([photo.T_world_camera[:3, 3] for photo in photos.photos]))
        pixel_m = self._depth_m / photos.photos[0].camera.pinhole.fx
        self._growth = Growth(cameras, pixel_m, settings.refine.max_gaussians)
        self.losses: list[float] = []
        """Of each step, for a pixel."""
        self.fault: InputError | None = None
        """A picture that could not be read, which ended the training."""

    def train(self, progress: Iterable[float]) -> Refined:
        """`progress` gives the share of the time that has gone, before each step. It may end early."""
        progress, spent, best, best_rank, waiting = iter(progress), 0.0, None, (True, math.inf), list[int]()
        try:
            for index, spent in zip(self._random.permutation(len(self._shots)).tolist(), progress):
                self._survey(index)
                if spent > SURVEY_UNTIL:
                    break
            self._tables = [_in_spatial_order(np.hstack(self._tables))]
            for spent in progress:
                waiting = waiting or self._random.permutation(len(self._shots)).tolist()
                self.losses.append(self._step(waiting.pop(), spent))
                if len(self.losses) % ROUND_STEPS == 0 and spent < LAST_ROUND:
                    # Losses at the two resolutions cannot be compared.
                    if (rank := (self._is_early(spent), float(np.mean(self.losses[-ROUND_STEPS:])))) < best_rank:
                        best, best_rank = self._state(), rank
                    passes = len(self.losses) / len(self._shots)
                    self._tables = [self._growth.control(np.hstack(self._tables), spent, passes)]
        except InputError as fault:
            if not self.losses:
                raise
            self.fault = fault
        return best if best and spent < GROW_UNTIL else self._state()

    def _is_early(self, spent: float) -> bool:
        return spent < EARLY_UNTIL and len(self.losses) < EARLY_PASSES * len(self._shots)

    def _state(self) -> Refined:
        table = np.hstack([each[optimizer.PARAMETERS] for each in self._tables])
        is_guess = np.concatenate([each[optimizer.SEEDED_AT] == 0 for each in self._tables])
        shots = [replace(shot) for shot in self._shots]
        return Refined(table, is_guess, self._T_world_table, self._depth_m, shots, replace(self._shutter))

    def _trainable(self, table: Array, is_guess: bool) -> Array:
        trainable = optimizer.settled_table(gaussians.with_degree(table, self._degree))
        trainable[optimizer.SEEDED_AT] = 0 if is_guess else self._depth_m
        return trainable

    def _read(self, index: int) -> Frame:
        shot = self._shots[index]
        frame = shot.photo.read()
        return (
            frame if shot.mask is None else self._rectifier(shot.photo.camera, COARSE_PIXELS).masked(frame, shot.mask)
        )

    def _draw(self, shot: Shot, image: IdealImage, stride: int) -> Raster:
        poses = np.tile(invert(shot.T_world_camera) @ self._T_world_table, (len(self._tables), 1, 1))
        scene = gaussians.Scene(self._tables, poses, degree=self._degree)
        return Raster(scene, image.camera, FILTER_PX2 / stride**2, self._workers)

    def _survey(self, index: int) -> None:
        """Finds a photograph's exposure, what it shows that has changed since, and what the map lacks."""
        shot = self._shots[index]
        self._unsurveyed.remove(index)
        rectifier = self._rectifier(shot.photo.camera, COARSE_PIXELS)
        image = rectifier.rectify(frame := shot.photo.read(), self._shutter.motion(shot.velocity))
        planes = self._draw(shot, image, rectifier.stride).image
        shot.gain, shot.depth_delay_s = exposure_gain(planes, target_of(image), INVERSE_DEPTH), frame.depth_delay_s
        if (changed := changes.conflicts(planes, image)).any():
            shot.mask = changed
        room = self._settings.refine.max_gaussians - sum(table.shape[1] for table in self._tables)
        if (seeds := starting.for_gaps(image, planes, shot.gain, self._depth_m)[:, : max(0, room)]).size:
            seeds = self._trainable(
                gaussians.transformed(invert(self._T_world_table) @ shot.T_world_camera, seeds), True
            )
            self._tables[1:] = [np.hstack([*self._tables[1:], seeds])]

    def _step(self, index: int, spent: float) -> float:
        if index in self._unsurveyed:
            self._survey(index)
        shot, frame = self._shots[index], self._frame(index)
        rectifier = self._rectifier(shot.photo.camera, EARLY_PIXELS if self._is_early(spent) else STEP_PIXELS)
        phase = divmod(int(self._random.integers(rectifier.stride**2)), rectifier.stride)
        image = rectifier.rectify(frame, self._shutter.motion(shot.velocity), phase)
        raster, target = self._draw(shot, image, rectifier.stride), target_of(image)
        planes, d_planes = raster.image.copy(), aligned_empty(*target.shape)
        streaks = shutter.cell_flow(planes, image.camera, shot.velocity) * self._shutter.exposure_s
        shutter.smear(planes, streaks, self._workers)
        shot.gain = shot.gain * (exposure_gain(planes, target, INSIDE) / shot.gain) ** np.float32(GAIN_SHARE)
        loss = loss_and_gradient(planes, target, shot.gain, WEIGHTS, d_planes)[0]
        shutter.smear(d_planes, streaks, self._workers)

        passes = len(self.losses) / len(self._shots)
        pace = min(LAST_STEP_SHARE**spent, max(LAST_STEP_SHARE * (2 - spent), FULL_PASSES / (passes + 1)))
        share = HARMONIC_SHARE if self._degree else 0.0
        rates = optimizer.Rates(STEP_SIZES * np.float32(pace), SMALL_GRADIENTS, MEMORY, share, HARMONIC_SHRINK * pace)
        descend(raster, d_planes, rates, self._workers)
        if passes < ALIGN_PASSES:
            self._aligner.improve(shot, self._shutter, planes, image, ALIGN_SHARE)
        return loss / image.camera.area


def typical_depth(photos: PhotoSet) -> float:
    """How far in front of the cameras the points are."""
    points = photos.points[:: len(photos.points) // 2000 + 1]
    depths = [np.zeros(0)]
    for photo in photos.photos[:: len(photos.photos) // 50 + 1]:
        x, y, z = ((points - photo.T_world_camera[:3, 3]) @ photo.T_world_camera[:3, :3]).T
        pinhole = photo.camera.pinhole
        depths.append(
            z[(2 * np.abs(x) * pinhole.fx < pinhole.width * z) & (2 * np.abs(y) * pinhole.fy < pinhole.height * z)]
        )
    if not len(seen := np.concatenate(depths)):
        raise InputError("none of the points is in front of a camera, so the poses do not belong with them")
    return float(np.median(seen))


def _in_spatial_order(table: Array) -> Array:
    """Neighbours then share their lanes, and most lanes are wholly in view or wholly out of it."""
    return table.take(KDTree(table[gaussians.MEAN].T).indices, axis=1)
