"""The tracking node. It works on the newest frame, and does everything else after that frame's pose is out."""

import threading
import time
from collections import deque
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from splat_slam import msg
from splat_slam.arrays import Pose
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.pose import T_BODY_OPTICAL
from splat_slam.map.keyframe import MAIN, AnchoredPose
from splat_slam.ros.camera_input import CameraInput, Capture, Pair
from splat_slam.ros.keyframe_sender import KeyframeSender
from splat_slam.ros.map_follower import MapFollower
from splat_slam.ros.map_messages import keyframe_message, new_epoch
from splat_slam.ros.mount import find_mount, start_pose
from splat_slam.ros.node import SlamNode
from splat_slam.ros.pose_output import PoseOutput
from splat_slam.ros.prior_input import PriorInput
from splat_slam.ros.relocalizer import HINT_RADIUS_M, Relocalizer
from splat_slam.ros.status import StatusOutput
from splat_slam.ros.transforms import Transforms
from splat_slam.sensor.frame import check_depth_range
from splat_slam.sensor.sample import SAMPLE_CAMERA
from splat_slam.splats.device import choose_device
from splat_slam.tracking.result import Estimate, Query, Status, TrackingResult
from splat_slam.tracking.tracker import Tracker
from splat_slam.tracking.warm_up import warm_up_tracker

MAPPER_WAIT_S = 5.0
TRANSFORM_WAIT_S = 0.3
MAX_UNSENT_POSES = 3000


class _Tracked(NamedTuple):
    stamp_ns: int
    arrived: float
    camera_frame: str
    estimate: Estimate


class TrackingNode(SlamNode):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__("tracking", stop)
        self._device = choose_device(self.settings.device)
        self._transforms, self._sender = Transforms(self), KeyframeSender(self)
        self._follower, self._output = MapFollower(self, self._sender.hear), PoseOutput(self, self._transforms)
        self._relocalizer, self._last_stamp_ns = Relocalizer(self), 0
        self._start_map(new_epoch())
        warm_up_tracker(self._device.name)  # before subscribing, so that a player that waits for us loses nothing
        self._input = CameraInput(self, self._transforms.tree.lookup)
        self._priors = PriorInput(self)
        self._status = StatusOutput(self, self._input)

    def work(self) -> None:
        self.get_logger().info(f"Tracking on {self._device.description}")
        # A mapper that already has a map decides the map's frame, so it gets a moment to say so.
        deadline = time.monotonic() + MAPPER_WAIT_S
        while self._follower.has_mapper and not self._follower.is_current and time.monotonic() < deadline:
            self.stop.wait(0.01)
        while not self.stop.is_set():
            self._take_updates()
            self._publish_poses()
            self._tracker.prepare()
            pair = self._input.next_pair(wait_s=0.01 if self._unpublished else 0.1)
            if pair and not self._status.is_paused:
                try:
                    self._process(pair)
                except InputError as error:
                    self.health.complain("frames refused", str(error))
                    self._status.publish(msg.Status.WAITING, pair)

    def _publish_poses(self) -> None:
        """Each waits for the mount at its own time, which a slow pan-tilt head sends late, while tracking goes on."""
        while self._unpublished:
            stamp_ns, arrived, camera_frame, estimate = self._unpublished[0]
            try:
                self._output.publish(
                    stamp_ns, arrived, find_mount(self, self._transforms, camera_frame, stamp_ns), estimate
                )
            except InputError as error:
                if time.monotonic() - arrived < TRANSFORM_WAIT_S:
                    return
                self.health.complain("poses without a mount", str(error))
            self._unpublished.popleft()

    def _start_map(self, epoch: int, last_keyframe_id: int = 0) -> None:
        self._sender.start_map(epoch, last_keyframe_id)
        self._unpublished: deque[_Tracked] = deque()
        self._epoch, self._tracker = (
            epoch,
            Tracker(SAMPLE_CAMERA, self.settings, self._device.name, self.settings.localize),
        )
        self._unsent_poses: deque[tuple[int, AnchoredPose]] = deque(maxlen=MAX_UNSENT_POSES)
        self._output.start_new_map(self._tracker.map.in_world)

    def _take_updates(self) -> None:
        for update, _ in self._follower.deliveries():
            if update.epoch != self._epoch:  # a reset, a load, or a map from before this node started
                self._start_map(update.epoch, update.last_keyframe_id)
            self._tracker.apply(update)
            self.health.show(map_epoch=update.epoch, map_version=update.sequence)

    def _process(self, pair: Pair) -> None:
        capture, tracker = self._input.decode(pair), self._tracker
        mount_to = partial(self._mount_to, capture.camera_frame, capture.frame.stamp_ns)
        frame = replace(capture.frame, priors=self._priors.at(capture.frame.stamp_ns, mount_to))
        tracker.use_camera(capture.camera)
        if frame.stamp_ns < self._last_stamp_ns:
            self.health.complain("jumps back in time", "time went back, as when a bag loops; looking for the camera")
            self._transforms.tree.forget_motion()
            self._unpublished.clear()
        self._last_stamp_ns = frame.stamp_ns
        if not tracker.has_map:
            if self.settings.localize or (self.settings.map_file and not tracker.map.sequence):
                raise InputError(f"waiting for the mapping node to load {self.settings.map_file or 'a map'}")
            check_depth_range(frame.readings_m(), self.settings.sensor)
            mount = find_mount(self, self._transforms, capture.camera_frame, frame.stamp_ns, TRANSFORM_WAIT_S)
            tracker.T_world_start = start_pose(self, frame, mount, tracker.rectifier)
        if self.settings.tf_mode == "external":
            with blaming("waiting for the camera's pose"):
                pose = self._transforms.tree.lookup(
                    self.map_frame, capture.camera_frame, frame.stamp_ns, TRANSFORM_WAIT_S
                )
                pose = pose @ find_mount(self, self._transforms, capture.camera_frame, frame.stamp_ns).T_frame_camera
            result = tracker.follow(frame, pose)
        else:
            if answer := self._relocalizer.answer(self._epoch):
                tracker.suggest(answer)
            result = tracker.track(frame, awaits_fix=self._relocalizer.is_waiting)
            if answer and not result.took_suggestion:
                self._relocalizer.refuse_hint("the camera has moved on since; hold it still and try again")

        if result.estimate:
            self._unpublished.append(_Tracked(frame.stamp_ns, pair.arrived, capture.camera_frame, result.estimate))
            self._publish_poses()
            self._unsent_poses.append((frame.stamp_ns, result.estimate.pose))
        self._account_for(result)
        self._status.publish(getattr(msg.Status, result.status.name), pair, result.inlier_share)
        if keyframe := result.keyframe:
            anchor, fragment = tracker.map.resolve(AnchoredPose(keyframe.pose.anchor_id, np.eye(4)))
            place = capture.camera_frame, anchor.in_world(tracker.map.anchors), fragment != MAIN
            self._sender.add(keyframe_message(keyframe, self._epoch, *place, dict(self._unsent_poses)))
            self._unsent_poses.clear()
            readout_ms, depth_offset_ms = (round(1000 * each, 1) for each in tracker.timing)
            self.health.show(readout_ms=readout_ms, depth_offset_ms=depth_offset_ms)
        if self._relocalizer.is_free and self.settings.tf_mode != "external":
            self._ask_for_a_fix(capture, result.query)

    def _mount_to(self, camera_frame: str, stamp_ns: int, frame: str) -> Pose:
        mount = find_mount(self, self._transforms, camera_frame, stamp_ns)
        return self._transforms.tree.lookup(frame or mount.base_frame, camera_frame, stamp_ns) @ mount.T_frame_camera

    def _account_for(self, result: TrackingResult) -> None:
        while gated := self._tracker.priors.gated:
            source, count = gated.popitem()
            problem = f"the {source} jumps or disagrees with the images, and is left out; check its scale and its mount"
            self.health.complain(f"{source} steps gated", problem, count)
        remedy = "point the camera at a place that is in the map, or call reset"
        if result.took_suggestion:
            self.health.count("relocalizations")
        if result.status is Status.ADRIFT:
            self.health.complain("frames adrift", f"adrift in a fragment that is not joined to the map: {remedy}")
        elif result.estimate:
            self.health.count("frames tracked")
        elif self._tracker.has_map:
            self.health.complain("frames lost", f"lost: {remedy}")
        else:
            self.health.complain("frames lost", "no map yet: the images are black, or have too little depth in range")

    def _ask_for_a_fix(self, capture: Capture, query: Query | None) -> None:
        if (T_map_base := self._relocalizer.take_hint()) is not None:
            mount = find_mount(self, self._transforms, capture.camera_frame, capture.frame.stamp_ns, TRANSFORM_WAIT_S)
            # RViz gives a level pose with x forward, even where the base is an optical frame.
            if mount.is_optical and T_map_base[2, 2] > 1 - 1e-6:
                T_map_base = T_map_base @ T_BODY_OPTICAL
            image = self._tracker.rectifier.rectify(capture.frame)
            self._relocalizer.ask(Query(image, T_map_base @ mount.T_base_camera, HINT_RADIUS_M), is_hinted=True)
        elif query:
            self._relocalizer.ask(query)
