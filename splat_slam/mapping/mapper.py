"""The mapper: keyframes in, map updates out."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import Settings
from splat_slam.geometry.pose import invert
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.keyframe import WORLD, Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import MapUpdate
from splat_slam.mapping import density, optimizer
from splat_slam.mapping.keyframes import TrainingView, TrainingViews
from splat_slam.mapping.losses import SSIM_WINDOW, Target, exposure_gain, mapping_loss
from splat_slam.mapping.seeding import missing_pixels, seed
from splat_slam.mapping.store import ChunkStore
from splat_slam.sensor.rectify import IdealImage, Rectifier
from splat_slam.splats import table as gaussians
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.rasterize import Rendering, rasterize, to_numpy

STEPS_PER_DENSITY_ROUND = 8
# Growth follows what is seen and not the number of steps, so that a fast computer or a still camera adds nothing.
GROWTH_PER_KEYFRAME, MAX_GROWTH_PER_ROUND, FIRST_GROWTH = 400, 600, 3000


class Mapper:
    def __init__(
        self, settings: Settings, device: str = "cpu", workers: Workers = SERIAL, epoch: int = 0, sequence: int = 0
    ) -> None:
        """The first update has the number after `sequence`."""
        self._device, self._workers, self._epoch = device, workers, epoch
        self._rectifier = lru_cache(lambda camera: Rectifier(camera, settings.mapping.pixels, settings.sensor))
        self._random = np.random.default_rng(0)
        self._store, self._views = (
            ChunkStore(device),
            TrainingViews(self._random, 1e6 * settings.mapping.image_memory_mb),
        )
        self.anchors: dict[int, Pose] = {WORLD: np.eye(4)}
        self.last_keyframe_id = self._published_keyframe_id = WORLD
        self._sequence, self._growth_left = sequence, FIRST_GROWTH
        self.steps = 0
        self.skipped_steps = 0
        """Steps that were not taken because their gradient was not finite."""

    @property
    def keyframes(self) -> list[Keyframe]:
        """Those that were not dropped as redundant."""
        return [view.keyframe for view in self._views.views]

    def restore(self, saved: SavedMap) -> None:
        """Goes on from a saved map. Updates then follow on from its snapshot."""
        snapshot = saved.snapshot
        self.anchors = dict(snapshot.anchors)
        self.last_keyframe_id = self._published_keyframe_id = snapshot.last_keyframe_id
        for chunk in snapshot.chunks:
            self._store.restore(chunk, self.anchors[chunk.anchor_id])
        self._views.views = [TrainingView(each, self.anchors[each.id], snapshot.color_gain) for each in saved.keyframes]

    def integrate(self, keyframe: Keyframe) -> None:
        """Places the keyframe's anchor, clears what it sees through, and seeds what the map lacks."""
        T_world_camera = self.anchors[keyframe.id] = keyframe.pose.in_world(self.anchors)
        self.last_keyframe_id, self._growth_left = keyframe.id, self._growth_left + GROWTH_PER_KEYFRAME
        rectifier, T_camera_world = self._rectifier(keyframe.camera), invert(T_world_camera)
        view = TrainingView(keyframe, T_world_camera, np.ones(3))
        image, pose = rectifier.rectify(self._views.frame_of(view), keyframe.motion), self._tensor(T_camera_world)
        with self._store.edit(self._store.in_view(T_camera_world, image.camera)) as selection:
            density.fade_seen_through(selection.table, image, pose)
            rendering = self._render([selection.table[group] for group in gaussians.GROUPS], pose, image, rectifier)
        view.gain = to_numpy(exposure_gain(rendering, self._target(image)))
        missing = missing_pixels(image, to_numpy(rendering.inverse_depth), to_numpy(rendering.alpha))
        self._store.add(
            gaussians.Transform(T_world_camera)(seed(image, missing, view.gain)), keyframe.id, T_world_camera
        )
        self._views.add(view)

    def optimize(self, steps: int, is_final: bool = False) -> None:
        """Final steps favour no keyframe, and split nothing that they would have no time to repair."""
        for _ in range(steps if self._views.views else 0):
            self._step(self._views.choose(favour_recent=not is_final), may_densify=not is_final)

    def publish(self) -> MapUpdate:
        """What changed since the last call."""
        self._sequence += 1
        anchors = {id: T for id, T in self.anchors.items() if id > self._published_keyframe_id}
        self._published_keyframe_id = self.last_keyframe_id
        changes, gain = self._store.take_changes(self._sequence), self._views.mean_gain()
        return MapUpdate(
            self._epoch, self._sequence, self._sequence == 1, anchors, *changes, gain, self.last_keyframe_id
        )

    def _step(self, view: TrainingView, may_densify: bool) -> None:
        """Fits the map to one pixel in each square of the keyframe. Which one changes, so all detail gets its turn."""
        keyframe, T_camera_world = view.keyframe, invert(view.T_world_camera)
        rectifier, pose = self._rectifier(keyframe.camera), self._tensor(T_camera_world)
        image = rectifier.rectify(self._views.frame_of(view), keyframe.motion, self._random_offset(rectifier.stride))
        target = self._target(image)
        self.steps, view.steps = self.steps + 1, view.steps + 1
        with self._store.edit(self._store.in_view(T_camera_world, image.camera)) as selection:
            table = selection.table
            groups = [table[group].detach().requires_grad_() for group in gaussians.GROUPS]
            rendering = self._render(groups, pose, image, rectifier)
            gain = exposure_gain(rendering, target)
            loss = mapping_loss(rendering, target, gain, self._random_offset(SSIM_WINDOW))
            gradients = torch.autograd.grad(loss, groups)
            if not math.isfinite(sum(gradient.sum() for gradient in gradients)):
                self.skipped_steps += 1
                return
            view.gain, view.loss = to_numpy(gain), loss.item() / image.inside.size
            density.record_pull(table, gradients[0], pose, image.camera.fx)
            optimizer.step(table, gradients, table[gaussians.LOG_SCALE].amax(0).exp_())
            if may_densify and self.steps % STEPS_PER_DENSITY_ROUND == 0:
                growth = min(self._growth_left, MAX_GROWTH_PER_ROUND)
                self._growth_left -= growth
                selection.replace(*density.prune_and_densify(table, keyframe.depth_m / image.camera.fx, growth))

    def _render(self, groups: list[Tensor], pose: Tensor, image: IdealImage, rectifier: Rectifier) -> Rendering:
        means, quats, log_scales, logits, colors = groups
        activated = means.T, quats.T, log_scales.exp().T, logits.sigmoid().flatten(), colors.T
        filter_px2 = FILTER_PX2 / rectifier.stride**2  # what the full-size camera would add
        return rasterize(*activated, pose, image.camera, filter_px2=filter_px2, workers=self._workers)

    def _target(self, image: IdealImage) -> Target:
        color = self._tensor(np.ascontiguousarray(image.color.transpose(2, 0, 1))).mul_(1 / 255)
        return Target(color, self._tensor(image.inverse_depth), self._tensor(image.inside))

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)

    def _random_offset(self, side: int) -> tuple[int, int]:
        first, second = self._random.integers(side, size=2).tolist()
        return first, second
