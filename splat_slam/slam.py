"""The whole algorithm, offline.

The mapper works beside the tracker, one batch of frames behind. Its updates apply at fixed frame counts, so a run on
the CPU gives the same result however the threads are scheduled.
"""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from splat_slam.config.settings import Settings
from splat_slam.geometry.camera import Camera
from splat_slam.kernels.workers import Workers
from splat_slam.map.keyframe import Keyframe
from splat_slam.map.update import MapUpdate
from splat_slam.mapping.mapper import Mapper
from splat_slam.sensor.frame import Frame
from splat_slam.tracking.result import TrackingResult
from splat_slam.tracking.tracker import Tracker


class Slam:
    def __init__(self, camera: Camera, settings: Settings, device: str = "cpu") -> None:
        self._schedule = settings.mapping
        self._workers = Workers(settings.threads or 2)
        self.tracker = Tracker(camera, settings, device)
        self.mapper = Mapper(settings, device, self._workers)
        self.results: list[TrackingResult] = []
        self.tracking_s: list[float] = []
        self.mapping_s: list[float] = []
        self._mapping_thread = ThreadPoolExecutor(1, thread_name_prefix="mapper")
        self._batch: list[Keyframe] = []
        self._update: Future[MapUpdate] | None = None

    def process(self, frame: Frame, held_out: bool = False) -> TrackingResult:
        started = time.perf_counter()
        result = self.tracker.track(frame, may_be_keyframe=not held_out)
        self.tracking_s.append(time.perf_counter() - started)
        self.results.append(replace(result, keyframe=None))
        if result.keyframe:
            self._batch.append(result.keyframe)
        if len(self.results) % self._schedule.frames_per_update == 0:
            self._exchange(self._schedule.steps_per_update, is_last=False)
        return result

    def finish(self) -> None:
        self._exchange(self._schedule.final_steps, is_last=True)
        self.tracker.apply(self._update.result())
        self._mapping_thread.shutdown()
        self._workers.close()

    def _exchange(self, steps: int, is_last: bool) -> None:
        previous, self._update = self._update, self._mapping_thread.submit(self._map, self._batch, steps, is_last)
        self._batch = []
        if previous:
            self.tracker.apply(previous.result())

    def _map(self, keyframes: list[Keyframe], steps: int, is_last: bool) -> MapUpdate:
        started = time.perf_counter()
        for keyframe in keyframes:
            self.mapper.integrate(keyframe)
        self.mapper.optimize(steps, favour_recent=not is_last)
        update = self.mapper.publish()
        self.mapping_s.append(time.perf_counter() - started)
        return update
