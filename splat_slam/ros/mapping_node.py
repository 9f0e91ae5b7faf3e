"""The mapping node. One thread owns the mapper; keyframes and service calls reach it as jobs, in order."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from sensor_msgs.msg import CameraInfo
from std_srvs.srv import Trigger

from splat_slam import msg
from splat_slam.backend import Backend
from splat_slam.datasets.drawable import open_map
from splat_slam.errors import InputError
from splat_slam.io.map_file import load_map, save_map
from splat_slam.kernels.workers import Workers
from splat_slam.map.keyframe import MAIN, WORLD, AnchoredPose, Source
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import MapUpdate
from splat_slam.process import Allowance, give_way, thread_count
from splat_slam.ros import qos
from splat_slam.ros.jobs import Jobs
from splat_slam.ros.map_display import MapDisplay
from splat_slam.ros.map_folder import MapFolder
from splat_slam.ros.map_messages import NO_EPOCH, new_epoch, to_frame_poses, to_keyframe, to_query
from splat_slam.ros.map_server import MapServer
from splat_slam.ros.messages import camera_message, header, pose_message
from splat_slam.ros.node import SlamNode
from splat_slam.ros.planning_services import PlanningServices
from splat_slam.ros.space_builder import SpaceBuilder
from splat_slam.sensor.decode import to_camera
from splat_slam.slam import warm_up
from splat_slam.splats.device import choose_device
from splat_slam.srv import LoadMap, Relocalize, SaveMap

NICENESS = 10
TRACKER_WAIT_S = 20.0  # discovery can take that long, until others give up a killed mapper
INSIST_S = 10.0
SAVING_SHARE = 0.1  # of the time, so a large map is saved less often
MAX_WAITING_JOBS = 64
MIN_UPDATE_PERIOD_S, IDLE_S = 0.2, 0.05
MAX_KEYFRAMES_OWED = 4  # after the steps for so many, the mapper rests, and a still robot has its processor back
CUDA_BATCH = 8  # steps that share one trip of the Gaussians to the device
RECENT_STEPS = 15  # so many after a keyframe favour the newest ones


class MappingNode(SlamNode):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__("mapping", stop)
        self._device, self._folder = choose_device(self.settings.device), MapFolder(self.settings.map_folder)
        self._workers = Workers(max(1, thread_count(self.settings.threads) - 1), partial(give_way, NICENESS))
        self._allowance = Allowance(self.settings.cpu_share)
        self._server, self._jobs = MapServer(self), Jobs(self, MAX_WAITING_JOBS)
        MapDisplay(self, self._server.snapshot)
        self._space = SpaceBuilder(self)
        self._planning = PlanningServices(self, self._space)
        self._begin(NO_EPOCH, None)
        file = self.settings.map_file
        self._first_map = open_map(Path(file).expanduser(), "the mapping node") if file else None
        self._refused_to_discard_at = -math.inf
        self.create_subscription(msg.Keyframe, "keyframe", self._hear, qos.KEYFRAMES)
        self._jobs.serve(SaveMap, "save_map", self._save_map)
        self._jobs.serve(LoadMap, "load_map", self._load_map)
        self._jobs.serve(Trigger, "reset", self._reset)
        self._jobs.serve(Relocalize, "relocalize", self._relocalize)
        self.every(self.settings.report_period_s / 2, self._show_progress)

    def tasks(self) -> list[Callable[[], None]]:
        return [self.work, self._space.run, self._planning.run]

    def work(self) -> None:
        give_way(NICENESS)
        warm_up(self.settings, self._device.name)
        self.get_logger().info(f"Mapping on {self._device.description}")
        # After a restart, a live tracker names the map that it was in, which is further on than the file.
        may_resume = self.settings.autosave_s and self._folder.has_autosaves()
        deadline = time.monotonic() + (TRACKER_WAIT_S if may_resume else 0)
        while self._first_map and not self.stop.is_set():
            if not self._jobs.run_next(wait_s=0.05) and time.monotonic() > deadline:
                self._begin(new_epoch(), self._first_map)
        self.health.show(ready=True)
        next_update = next_autosave = time.monotonic()
        try:
            while not self.stop.is_set():
                wait_s = min(self._allowance.wait_s(), IDLE_S) if self._steps_owed else IDLE_S
                if not self._jobs.run_next(wait_s) and not wait_s:
                    self._step()
                if self._is_unpublished and time.monotonic() >= next_update:
                    sending_s = self._publish() / 1e6 / self.settings.update_mb_per_s
                    next_update = time.monotonic() + max(MIN_UPDATE_PERIOD_S, sending_s)
                if time.monotonic() >= next_autosave:
                    started = time.monotonic()
                    self._autosave()
                    next_autosave = started + max(self.settings.autosave_s, (time.monotonic() - started) / SAVING_SHARE)
            self._jobs.run_waiting()
        finally:
            if path := self._autosave():
                self.get_logger().info(f"Saved the map to {path}")
        if self._is_unsaved and self.settings.autosave_s:
            raise InputError(self.health.problems())

    def _begin(self, epoch: int, saved: SavedMap | None) -> None:
        """Replaces the map. Versions count from the time in milliseconds, so that a restart repeats none."""
        snapshot, camera = saved.snapshot if saved else MapUpdate.empty(epoch), CameraInfo()
        sequence = 0 if epoch == NO_EPOCH else max(time.time_ns() // 1_000_000, snapshot.sequence + 1)
        self._backend = Backend(self.settings, self._device.name, self._workers, saved, epoch, sequence)
        self._mapper = self._backend.mapper
        if saved:
            camera = camera_message(header(0, ""), saved.camera)
        self._first_map = None
        self._space.replace(epoch, saved)
        self._epoch, self._poses = epoch, dict(saved.poses) if saved else {}
        self._steps_owed = self._steps_since_keyframe = 0
        self._is_unpublished = self._is_unsaved = False
        self._server.replace(replace(snapshot, epoch=epoch, sequence=sequence), camera)

    def _hear(self, message: msg.Keyframe) -> None:
        self._jobs.offer(partial(self._take_keyframe, message))  # the tracker sends again what does not fit

    def _take_keyframe(self, message: msg.Keyframe) -> None:
        if (message.epoch, message.id) == (NO_EPOCH, 0):  # the tracker has no map
            if self._first_map:
                self._begin(new_epoch(), self._first_map)
            return
        if self._epoch == NO_EPOCH:
            self._resume(message.epoch)
        if self.settings.localize:
            return
        last_id = self._mapper.last_keyframe_id
        if message.epoch != self._epoch:
            self.health.count("keyframes of another map")
        elif message.id == max(last_id + 1, message.oldest_held_id):
            keyframe = to_keyframe(message)
            if message.anchor_id not in self._mapper.graph.anchors:
                T_world_camera = message.map_from_anchor.reshape(4, 4) @ keyframe.pose.T_anchor_camera
                source = Source.GUESSED if message.is_adrift else keyframe.source
                keyframe = replace(keyframe, pose=AnchoredPose(WORLD, T_world_camera), source=source)
            with self._allowance.spending(self._workers.threads):
                self._backend.integrate(keyframe)
            self._poses |= {
                stamp: pose
                for stamp, pose in to_frame_poses(message).items()
                if pose.anchor_id in self._mapper.graph.anchors
            }
            self._server.camera, self._is_unpublished, self._is_unsaved = message.camera, True, True
            steps, self._steps_since_keyframe = self._mapper.effort.live_steps_per_keyframe, 0
            self._steps_owed = min(self._steps_owed + steps, MAX_KEYFRAMES_OWED * steps)
            if not self._folder.find_autosave(self._epoch):
                self._autosave()  # a restart can resume only what has a file

    def _resume(self, epoch: int) -> None:
        """A fresh mapper takes up the map that a live tracker names, from its autosave if there is one."""
        path, saved = self._folder.find_autosave(epoch), None
        if path:
            try:
                saved = load_map(path)
                self.get_logger().info(f"Resuming {path}")
            except InputError as error:
                self.health.complain(
                    "damaged autosaves", f"{error}; kept as {path.rename(path.with_suffix('.damaged'))}"
                )
        if self._first_map and not saved:
            epoch, saved = new_epoch(), self._first_map
        self._begin(epoch, saved)

    def _step(self) -> None:
        count = min(self._steps_owed, CUDA_BATCH if self._device.name == "cuda" else 1)
        with self._allowance.spending(self._workers.threads):
            self._mapper.optimize(count, is_final=self._steps_since_keyframe >= RECENT_STEPS)
        self._steps_owed, self._steps_since_keyframe = self._steps_owed - count, self._steps_since_keyframe + count
        self._is_unpublished = self._is_unsaved = True

    def _publish(self) -> int:
        size, self._is_unpublished = self._server.publish(self._mapper.publish()), False
        self.health.count("update bytes sent", size)
        self._space.follow(self._mapper.keyframes, self._server.snapshot())
        return size

    def _show_progress(self) -> None:
        snapshot, mapper = self._server.snapshot(), self._mapper
        self.health.show(
            map_epoch=snapshot.epoch,
            map_version=snapshot.sequence,
            gaussians=sum(chunk.count for chunk in snapshot.chunks),
            keyframes=snapshot.last_keyframe_id,
            loops=len(self._backend.loops.closed),
            fragments_adrift=len(set(snapshot.fragments.values())),
            steps=mapper.steps,
            skipped_steps=mapper.skipped_steps,
            settled=not (self._steps_owed or self._is_unpublished) and self._space.is_settled,
        )

    def _save(self, path: Path) -> None:
        if self._is_unpublished:
            self._publish()
        snapshot = self._server.snapshot()
        if snapshot.last_keyframe_id == WORLD:
            raise InputError("there is no map to save yet")
        saved = self._backend.saved(to_camera(self._server.camera), snapshot, self._poses, [])
        save_map(path, replace(saved, space=self._space.saved()))

    def _autosave(self) -> Path | None:
        """Saves a map that has changed. One that cannot be saved stays unsaved, and is tried again."""
        if not (self._is_unsaved and self.settings.autosave_s):
            return None
        try:
            self._save(path := self._folder.autosave(self._epoch))
        except InputError as error:
            self.health.complain("failed autosaves", f"cannot save the map: {error}")
            return None
        self._is_unsaved, self._server.last_saved_keyframe_id = False, self._mapper.last_keyframe_id
        return path

    def _set_aside(self) -> str:
        """Before the map is replaced. Returns a note on where it went."""
        self._autosave()
        if self._is_unsaved and self.settings.autosave_s and time.monotonic() - self._refused_to_discard_at > INSIST_S:
            self._refused_to_discard_at = time.monotonic()
            raise InputError(f"{self.health.problems()}; call again within {INSIST_S:g} s to discard it")
        return f"; the last one is in {path}" if (path := self._folder.find_autosave(self._epoch)) else ""

    def _save_map(self, request: SaveMap.Request, response: SaveMap.Response) -> None:
        self._save(path := self._folder.to_write(request.path, request.overwrite))
        response.path, response.message = str(path), "saved"

    def _load_map(self, request: LoadMap.Request, response: LoadMap.Response) -> None:
        saved = open_map(self._folder.to_read(request.path), "the mapping node")
        response.message = f"loaded the map{self._set_aside()}"
        self._begin(new_epoch(), saved)
        self._is_unsaved = not self.settings.localize  # a restart can resume only what has an autosave
        self._autosave()

    def _relocalize(self, request: Relocalize.Request, response: Relocalize.Response) -> None:
        query, graph = to_query(request, self.settings), self._mapper.graph
        response.map_epoch, response.message = self._epoch, "no one place in the map looks like this"
        if pose := self._backend.relocalize(query):
            response.found, response.message, response.anchor_id = True, "found", pose.anchor_id
            response.anchor_from_camera = pose.T_anchor_camera.ravel()
            response.is_in_map_frame = graph.fragment_of(pose.anchor_id) == MAIN
            if response.is_in_map_frame:
                response.pose = pose_message(pose.in_world(graph.anchors))

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> None:
        if self.settings.localize:
            raise InputError("localize is set, so no new map can be made; load_map switches to another")
        response.message = f"started a new map{self._set_aside()}"
        self._begin(new_epoch(), None)
