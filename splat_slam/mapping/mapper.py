"""The mapper: keyframes in, map updates out."""

from collections.abc import Container, Iterable, Iterator

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import Settings
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.budget import IMAGE_SHARE, TRAINING_SHARE
from splat_slam.map.frustum import Boxes
from splat_slam.map.graph import AnchorGraph
from splat_slam.map.keyframe import WORLD, AnchoredPose, Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import MapUpdate
from splat_slam.mapping import changes, density
from splat_slam.mapping.effort import Effort
from splat_slam.mapping.fitting import Fit, Task, fit_on_cpu
from splat_slam.mapping.keyframes import TrainingView, TrainingViews
from splat_slam.mapping.losses import exposure_gain, target_of
from splat_slam.mapping.merging import doubles
from splat_slam.mapping.optimizer import PARAMETERS, SEEDED_AT, training_table
from splat_slam.mapping.seeding import missing_pixels, seed
from splat_slam.mapping.store import ChunkStore, LiveChunk
from splat_slam.sensor.rectify import IdealImage, rectifier_for
from splat_slam.splats import table as gaussians
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.cpu.layout import DEPTH_PLANE
from splat_slam.splats.draw import draw
from splat_slam.splats.table import Scene

STEPS_PER_DENSITY_ROUND = 8
MAX_GROWTH_PER_ROUND, FIRST_GROWTH = 600, 3000
NEW_CONFLICTS = 6  # so many blocks more are worth a look for what has changed
ANCHOR_SPACING = 1.2  # through the graph: so little that drift is small, and so much that chunks are not tiny


class Mapper:
    """A keyframe sees and changes only the chunks that are near it in the graph."""

    def __init__(
        self, settings: Settings, device: str = "cpu", workers: Workers = SERIAL, epoch: int = 0, sequence: int = 0
    ) -> None:
        """The first update has the number after `sequence`."""
        self._device, self._workers, self._epoch = device, workers, epoch
        self.effort = Effort.of(settings, device)
        self._rectifier = lambda camera: rectifier_for(camera, self.effort.seed_pixels, settings.sensor)
        self._step_rectifier = lambda camera: rectifier_for(camera, self.effort.step_pixels, settings.sensor)
        self._random, self.graph = np.random.default_rng(0), AnchorGraph()
        self._store = ChunkStore(TRAINING_SHARE * 1e6 * settings.memory_mb)
        self.views = TrainingViews(self.graph, self._random, IMAGE_SHARE * 1e6 * settings.memory_mb)
        self.last_keyframe_id = WORLD
        self._sequence, self._growth_left = sequence, FIRST_GROWTH
        self.steps = 0
        self.skipped_steps = 0
        """Steps that left some Gaussians alone, because their gradient was not finite."""

    @property
    def keyframes(self) -> list[Keyframe]:
        """Those that were not dropped as redundant."""
        return [view.keyframe for view in self.views.views.values()]

    def restore(self, saved: SavedMap) -> None:
        """Goes on from a saved map. Updates then follow on from its snapshot."""
        snapshot = saved.snapshot
        self.graph.restore(snapshot.anchors, snapshot.fragments, saved.hosts, saved.edges)
        self.last_keyframe_id = snapshot.last_keyframe_id
        for chunk in snapshot.chunks:
            self._store.restore(chunk)
        self.views.views = {each.id: TrainingView(each, snapshot.color_gain) for each in saved.keyframes}

    def integrate(self, keyframe: Keyframe) -> None:
        """Places the keyframe's anchor, clears what it outdates, and seeds what the map lacks."""
        self.graph.add(keyframe)
        self.last_keyframe_id, self._growth_left = keyframe.id, self._growth_left + self.effort.growth_per_keyframe
        view, rectifier, pose = TrainingView(keyframe, np.ones(3)), self._rectifier(keyframe.camera), _at(keyframe)
        image = rectifier.rectify(
            self.views.frame_of(view), keyframe.motion, (rectifier.stride // 2, rectifier.stride // 2)
        )
        self._fade(pose, image, None)
        planes = self.planes(pose, image.camera, rectifier.stride)
        if (gone := changes.conflicts(planes, image, nearer_only=True)).any():
            self._fade(pose, image, gone)
            planes = self.planes(pose, image.camera, rectifier.stride)
        view.gain = exposure_gain(planes, target_of(image), DEPTH_PLANE)
        view.has_news = bool(changes.conflicts(planes, image).any())

        seeds, anchors = seed(image, missing_pixels(image, planes), view.gain), self.graph.anchors
        near = self.graph.near(keyframe.id)
        distances = {chunk.anchor_id: near[self.graph.node_of(chunk.anchor_id)] for chunk in self._on(near)}
        anchor_id = min({**distances, keyframe.id: ANCHOR_SPACING}.items(), key=lambda each: each[1])[0]
        placed = gaussians.transformed(invert(anchors[anchor_id]) @ anchors[keyframe.id], seeds)
        table = training_table(gaussians.with_degree(placed, self._store.degree))
        table[SEEDED_AT] = seeds[gaussians.MEAN][2]
        self._store.add(table, anchor_id)
        self.views.add(view)

    def optimize(self, steps: int, is_final: bool = False) -> None:
        """Final steps favour no keyframe, and split nothing that they would have no time to repair."""
        while steps and self.views.views:
            count = min(steps, STEPS_PER_DENSITY_ROUND - self.steps % STEPS_PER_DENSITY_ROUND)
            keyframe, steps = self._take_steps(count, favour_recent=not is_final), steps - count
            if not is_final and self.steps % STEPS_PER_DENSITY_ROUND == 0:
                self._control_density(keyframe)

    def merge(self, old_nodes: Container[int], new_nodes: Container[int]) -> None:
        """Drops the doubles between the chunks on two sets of nodes."""
        groups = [self._on(old_nodes), self._on(new_nodes)]
        if all(groups):
            tables = [[self._in_world(chunk) for chunk in group] for group in groups]
            for group, parts, dropped in zip(groups, tables, doubles(*(np.hstack(each) for each in tables))):
                for chunk, drop in zip(group, np.split(dropped, np.cumsum([part.shape[1] for part in parts]))):
                    if drop.any():
                        self._store.replace(chunk, self._store.table(chunk).compress(~drop, axis=1))

    def planes(self, pose: AnchoredPose, camera: Pinhole, stride: int) -> Array:
        """As `Renderer.planes`, in the map's own colours."""
        return draw(self._scene(pose, camera)[1], camera, FILTER_PX2 / stride**2, self._device, self._workers)

    def publish(self) -> MapUpdate:
        """What changed since the last call."""
        graph, self._sequence = self.graph, self._sequence + 1
        moved, graph.moved = sorted(graph.moved), set()
        nearby = self._on(graph.near(self.last_keyframe_id)) if self.last_keyframe_id else ()
        return MapUpdate(
            self._epoch,
            self._sequence,
            self._sequence == 1,
            {id: graph.anchors[id] for id in moved},
            *self._store.take_changes(self._sequence),
            self.views.mean_gain(),
            self.last_keyframe_id,
            {id: graph.fragments[id] for id in moved if id in graph.fragments},
            frozenset(chunk.anchor_id for chunk in nearby),
        )

    def _on(self, nodes: Container[int], with_guesses: bool = False) -> list[LiveChunk]:
        hosts, chunks = self.graph.hosts, (c for c in self._store.chunks.values() if with_guesses or not c.is_guess)
        return [chunk for chunk in chunks if hosts.get(chunk.anchor_id, chunk.anchor_id) in nodes]

    def _in_world(self, chunk: LiveChunk) -> Array:
        return gaussians.transformed(self.graph.anchors[chunk.anchor_id], self._store.table(chunk)[PARAMETERS])

    def _scene(self, pose: AnchoredPose, camera: Pinhole, with_guesses: bool = False) -> tuple[list[LiveChunk], Scene]:
        nearby, anchors = self._on(self.graph.near(pose.anchor_id), with_guesses), self.graph.anchors
        chunks, poses = Boxes(nearby, anchors).in_view(pose.in_world(anchors), camera)
        return chunks, Scene([self._store.table(chunk) for chunk in chunks], poses, degree=self._store.degree)

    def _fade(self, pose: AnchoredPose, image: IdealImage, gone: Array | None) -> None:
        chunks, scene = self._scene(pose, image.camera, with_guesses=True)
        for number in changes.fade(scene, image, gone):
            table, kept = scene.tables[number], density.is_kept(scene.tables[number])
            self._store.replace(chunks[number], table if kept.all() else table.compress(kept, axis=1))

    def _take_steps(self, count: int, favour_recent: bool) -> Keyframe:
        """Each fits one pixel in each square of a keyframe. Which one changes, so all detail gets its turn."""
        chosen: list[tuple[TrainingView, list[LiveChunk], int]] = []

        def tasks() -> Iterator[Task]:
            for _ in range(count):
                view = self.views.choose(favour_recent)
                rectifier, view.steps = self._step_rectifier(view.keyframe.camera), view.steps + 1
                phase = divmod(int(self._random.integers(rectifier.stride**2)), rectifier.stride)
                image = rectifier.rectify(self.views.frame_of(view), view.keyframe.motion, phase)
                chunks, scene = self._scene(_at(view.keyframe), image.camera)
                chosen.append((view, chunks, limit := view.conflicts + NEW_CONFLICTS))
                yield Task(scene, image.camera, FILTER_PX2 / rectifier.stride**2, target_of(image), limit)

        for fit, (view, chunks, limit) in zip(self._fit(tasks()), chosen):
            self.steps, self.skipped_steps = self.steps + 1, self.skipped_steps + (not fit.is_finite)
            for number in fit.changed:
                self._store.touch(chunks[number])
            if fit.conflicts > limit:
                view.conflicts = 0 if self._mask_changes(view) else fit.conflicts
            elif fit.is_finite:
                view.gain, view.loss = fit.gain, fit.loss / self._step_rectifier(view.keyframe.camera).pinhole.area
        return chosen[-1][0].keyframe

    def _fit(self, tasks: Iterable[Task]) -> Iterable[Fit]:
        if self._device == "cpu":
            return fit_on_cpu(tasks, self._workers)
        from splat_slam.mapping.torch_fitting import fit_with_torch

        return fit_with_torch(tasks, self._device, self._workers)

    def _mask_changes(self, view: TrainingView) -> bool:
        """The map follows the newest evidence, so an older keyframe loses the parts that have changed since."""
        rectifier, frame = self._rectifier(view.keyframe.camera), self.views.frame_of(view)
        image = rectifier.rectify(frame, view.keyframe.motion)
        mask = changes.conflicts(self.planes(_at(view.keyframe), image.camera, rectifier.stride), image)
        if has_changed := bool(mask.any()):
            self.views.replace_frame(view, rectifier.masked(frame, mask))
        return has_changed

    def _control_density(self, keyframe: Keyframe) -> None:
        camera, growth = self._rectifier(keyframe.camera).pinhole, min(self._growth_left, MAX_GROWTH_PER_ROUND)
        self._growth_left -= growth
        chunks, scene = self._scene(_at(keyframe), camera)
        tables = density.prune_and_densify(list(scene.tables), keyframe.depth_m / camera.fx, growth)
        for chunk, old, new in zip(chunks, scene.tables, tables):
            if new is not old:
                self._store.replace(chunk, new)


def _at(keyframe: Keyframe) -> AnchoredPose:
    return AnchoredPose(keyframe.id, np.eye(4))
