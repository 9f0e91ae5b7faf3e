"""The whole algorithm, offline.

The back end works beside the tracker, one batch of frames behind. Its updates apply at fixed frame counts, so a run on
the CPU gives the same result however the threads are scheduled.
"""

from __future__ import annotations

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from splat_slam.backend import Backend
from splat_slam.config.settings import MappingSettings, Settings, TrackingSettings
from splat_slam.geometry.camera import Camera
from splat_slam.kernels.workers import Workers
from splat_slam.map.budget import hold_to_budget
from splat_slam.map.keyframe import MAIN, AnchoredPose, Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import MapUpdate
from splat_slam.mapping.effort import Effort
from splat_slam.process import thread_count
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.level import level_start
from splat_slam.sensor.rectify import rectifier_for
from splat_slam.sensor.sample import SAMPLE_CAMERA, sample_frames
from splat_slam.tracking.result import TrackingResult
from splat_slam.tracking.tracker import Tracker
from splat_slam.tracking.warm_up import warm_up_tracker


class Slam:
    """Use it in a `with` block: `process` each frame, then `finish`."""

    def __init__(
        self,
        camera: Camera,
        settings: Settings,
        device: str = "cpu",
        saved: SavedMap | None = None,
        localize: bool = False,
        level: bool = False,
    ) -> None:
        """It goes on from a `saved` map, or with `localize` only finds the camera in it.

        A new map is in the first camera's frame, or with `level` in one at the same place with z up.
        """
        hold_to_budget(settings)
        self._camera, self._saved, self.is_localizing = camera, saved, localize
        self._effort, self._frames_per_update = Effort.of(settings, device), settings.mapping.frames_per_update
        self._threads, self._is_level = thread_count(settings.threads), level
        self._workers, self._mapping_thread = Workers(self._threads), ThreadPoolExecutor(1, "mapper")
        position = (saved.snapshot.epoch, saved.snapshot.sequence) if saved else (0, 0)
        self.backend = Backend(settings, device, self._workers, saved, *position)
        self.tracker = Tracker(camera, settings, device, localize)
        for pixels in self._effort.seed_pixels, self._effort.step_pixels:
            rectifier_for(camera, pixels, settings.sensor)  # now, and not during the first frames
        if saved:
            self.tracker.apply(saved.snapshot)
        self.results: list[TrackingResult] = []
        self.tracking_s: list[float] = []
        self.mapping_s: list[float] = []
        self.held_out_stamps_ns: list[int] = []
        self._batch: list[Keyframe] = []
        self._update: Future[MapUpdate] | None = None

    def process(self, frame: Frame, held_out: bool = False) -> TrackingResult:
        """A frame that is held out is tracked, and never reaches the map."""
        started = time.perf_counter()
        if self._is_level and not self.tracker.has_map:
            self.tracker.T_world_start = level_start(self.tracker.rectifier.rectify(frame), frame.priors.up)
        result = self.tracker.track(frame, may_be_keyframe=not held_out)
        if result.query and (pose := self._mapping_thread.submit(self.backend.relocalize, result.query).result()):
            self._take_update()
            self.tracker.suggest(pose)
            result = result if result.estimate else self.tracker.track(frame)
        self.tracking_s.append(time.perf_counter() - started)
        self.results.append(replace(result, keyframe=None, query=None))  # the mapper alone decides which images stay
        if held_out:
            self.held_out_stamps_ns.append(frame.stamp_ns)
        if result.keyframe:
            self._batch.append(result.keyframe)
        if (count := len(self.results)) % self._frames_per_update == 0 and not self.is_localizing:
            rate = self._effort.steps_per_frame
            self._exchange(int(rate * count) - int(rate * (count - self._frames_per_update)), is_last=False)
        return result

    def poses(self) -> dict[int, AnchoredPose]:
        """Of this run's frames."""
        return {result.stamp_ns: result.estimate.pose for result in self.results if result.estimate}

    def finish(self, polish: bool = True) -> SavedMap:
        if self._saved and self.is_localizing:
            return self._saved
        self._exchange(self._effort.final_steps if polish else 0, is_last=True)
        self._take_update()
        poses = (self._saved.poses if self._saved else {}) | self.poses()
        saved = self.backend.saved(self._camera, self.tracker.map.snapshot(), poses, self.held_out_stamps_ns)
        return replace(saved, space=self._saved.space if self._saved else None)

    def _exchange(self, steps: int, is_last: bool) -> None:
        """Hands the back end this batch, and the tracker the result of the one before."""
        update, self._batch = self._mapping_thread.submit(self._map, self._batch, steps, is_last), []
        self._take_update()
        self._update = update

    def _take_update(self) -> None:
        if self._update:
            self._workers.threads = self._threads  # while the tracker waits, the mapper may have its core
            update, self._workers.threads = self._update.result(), max(1, self._threads - 1)
            self.tracker.apply(update)
            self._update = None

    def _map(self, keyframes: list[Keyframe], steps: int, is_last: bool) -> MapUpdate:
        started, mapper = time.perf_counter(), self.backend.mapper
        for keyframe in keyframes:
            self.backend.integrate(keyframe)
        if is_last:
            self.backend.loops.settle()
            self._favour_largest_fragment()
        mapper.optimize(steps, is_final=is_last)
        update = mapper.publish()
        self.mapping_s.append(time.perf_counter() - started)
        return update

    def _favour_largest_fragment(self) -> None:
        """Nobody has relied on a new map's frame yet, so it may as well be that of most frames."""
        graph = self.backend.mapper.graph
        sizes = Counter(graph.fragment_of(pose.anchor_id) for pose in self.poses().values())
        if not self._saved and sizes and (largest := sizes.most_common(1)[0][0]) != MAIN:
            graph.rename({largest: MAIN, MAIN: 1})

    def __enter__(self) -> Slam:
        return self

    def __exit__(self, *_: object) -> None:
        self._mapping_thread.shutdown(cancel_futures=True)
        self._workers.close()


def warm_up(settings: Settings, device: str) -> None:
    """Compiles the kernels, or loads them from the cache, so that no frame waits for that."""
    warm_up_tracker(device)
    tracking, mapping = TrackingSettings(keyframe_spacing=1e-9), MappingSettings(final_steps=1)
    brief = Settings(memory_mb=settings.memory_mb, tracking=tracking, mapping=mapping)
    with Slam(SAMPLE_CAMERA, brief, device) as slam:
        for frame in sample_frames(2):
            slam.process(frame)
        slam.finish()
