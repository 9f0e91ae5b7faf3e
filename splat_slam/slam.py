"""The whole algorithm, offline.

The mapper works beside the tracker, one batch of frames behind. Its updates apply at fixed frame counts, so a run on
the CPU gives the same result however the threads are scheduled.
"""

from __future__ import annotations

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from splat_slam.config.settings import MappingSettings, Settings
from splat_slam.geometry.camera import Camera
from splat_slam.kernels.workers import Workers
from splat_slam.map.keyframe import Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import MapUpdate
from splat_slam.mapping.mapper import Mapper
from splat_slam.process import thread_count
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.sample import SAMPLE_CAMERA, sample_frames
from splat_slam.tracking.result import TrackingResult
from splat_slam.tracking.tracker import Tracker


class Slam:
    """Use it in a `with` block: `process` each frame, then `finish`."""

    def __init__(self, camera: Camera, settings: Settings, device: str = "cpu") -> None:
        self._camera, self._schedule = camera, settings.mapping
        self._workers, self._mapping_thread = Workers(thread_count(settings.threads)), ThreadPoolExecutor(1, "mapper")
        self.tracker, self.mapper = Tracker(camera, settings, device), Mapper(settings, device, self._workers)
        self.results: list[TrackingResult] = []
        self.tracking_s: list[float] = []
        self.mapping_s: list[float] = []
        self._held_out: list[int] = []
        self._batch: list[Keyframe] = []
        self._update: Future[MapUpdate] | None = None

    def process(self, frame: Frame, held_out: bool = False) -> TrackingResult:
        """A frame that is held out is tracked, and never reaches the map."""
        started = time.perf_counter()
        result = self.tracker.track(frame, may_be_keyframe=not held_out)
        self.tracking_s.append(time.perf_counter() - started)
        self.results.append(replace(result, keyframe=None))  # so that the mapper alone decides which images stay
        if held_out:
            self._held_out.append(frame.stamp_ns)
        if result.keyframe:
            self._batch.append(result.keyframe)
        if len(self.results) % self._schedule.frames_per_update == 0:
            self._exchange(self._schedule.steps_per_update, is_last=False)
        return result

    def finish(self, polish: bool = True) -> SavedMap:
        self.tracker.apply(self._exchange(self._schedule.final_steps if polish else 0, is_last=True).result())
        poses = {result.stamp_ns: result.estimate.pose for result in self.results if result.estimate}
        return SavedMap(self._camera, self.tracker.map.snapshot(), self.mapper.keyframes, poses, self._held_out)

    def _exchange(self, steps: int, is_last: bool) -> Future[MapUpdate]:
        """Hands the mapper this batch, and the tracker the result of the one before."""
        previous, self._update = self._update, self._mapping_thread.submit(self._map, self._batch, steps, is_last)
        self._batch = []
        if previous:
            self.tracker.apply(previous.result())
        return self._update

    def _map(self, keyframes: list[Keyframe], steps: int, is_last: bool) -> MapUpdate:
        started = time.perf_counter()
        for keyframe in keyframes:
            self.mapper.integrate(keyframe)
        self.mapper.optimize(steps, is_final=is_last)
        update = self.mapper.publish()
        self.mapping_s.append(time.perf_counter() - started)
        return update

    def __enter__(self) -> Slam:
        return self

    def __exit__(self, *_: object) -> None:
        self._mapping_thread.shutdown(cancel_futures=True)
        self._workers.close()


def warm_up(device: str) -> None:
    """Compiles the kernels, or loads them from the cache, so that no frame waits for that."""
    with Slam(SAMPLE_CAMERA, Settings(mapping=MappingSettings(final_steps=1)), device) as slam:
        for frame in sample_frames(2):
            slam.process(frame)
        slam.finish()
