"""The tracker: frames and map updates in, poses and keyframes out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.config.settings import Settings
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import view_change
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.keyframe import WORLD, AnchoredPose, Keyframe
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.update import MapUpdate
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.motion import Motion
from splat_slam.sensor.rectify import IdealImage, Rectifier
from splat_slam.tracking.align import Alignment, align
from splat_slam.tracking.features import Features
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import Reference, build_reference
from splat_slam.tracking.result import Estimate, Status, TrackingResult
from splat_slam.tracking.shutter import ShutterEstimate
from splat_slam.tracking.state import POSE, State

MIN_DEPTH_SHARE = 0.05  # of a keyframe's pixels
MIN_BRIGHTNESS = 4  # of 255, for the first keyframe: cameras start with black frames
MIN_OVERLAP = 0.1
MIN_CORRELATION = 0.6
CONVINCING_INLIER_SHARE, CONVINCING_CORRELATION = 0.8, 0.85  # below either, other starting poses get a try
KEYFRAME_OVERLAP = 0.6
MAX_GOOD_SIGMA = 0.02  # metres or radians


@dataclass
class _Base:
    """The newest keyframe, which poses are measured from."""

    keyframe: Keyframe
    image: IdealImage
    features: Features
    reference: Reference | None = None
    """Rendered when first needed, so that it never delays the keyframe's own pose."""


class Tracker:
    def __init__(self, camera: Camera, settings: Settings, device: str = "cpu", workers: Workers = SERIAL) -> None:
        self.map = Replica()
        self._settings = settings
        self._rectifier = Rectifier(camera, settings.tracking.pixels, settings.sensor)
        self._renderer = Renderer(self.map, device, workers)
        self._state, self._stamp_ns = State.at_start(), 0
        self._shutter = ShutterEstimate(settings.sensor.readout_s)
        self._base: _Base | None = None
        self._unmapped_poses: dict[int, AnchoredPose] = {}

    @property
    def readout_s(self) -> float:
        return self._shutter.readout_s

    def apply(self, update: MapUpdate) -> None:
        self.map.apply(update)
        if self._base and self._base.keyframe.id in update.anchors:
            self._base.reference = None
        self._unmapped_poses = {id: pose for id, pose in self._unmapped_poses.items() if id not in self.map.anchors}

    def track(self, frame: Frame, may_be_keyframe: bool = True) -> TrackingResult:
        """Stamps must rise from call to call."""
        image = self._rectifier.rectify(frame)
        may_be_keyframe = may_be_keyframe and float(np.mean(image.inverse_depth > 0)) > MIN_DEPTH_SHARE
        if self._base is None:
            if not may_be_keyframe or image.color.mean() < MIN_BRIGHTNESS:
                return TrackingResult(frame.stamp_ns, Status.LOST, 0.0)
            return self._accept(frame, self._state, 1.0, WORLD, is_keyframe=True)

        alignment = self._align(frame, image, self._base)
        if not self._is_trusted(alignment):
            return TrackingResult(frame.stamp_ns, Status.LOST, alignment.inlier_share)
        self._shutter.update(
            alignment.equations, alignment.state.velocity, (frame.stamp_ns - self._stamp_ns) / NS_PER_S
        )
        moved = view_change(alignment.state.T_keyframe_camera, self._base.keyframe.depth_m)
        needs_keyframe = moved > self._settings.tracking.keyframe_spacing or alignment.overlap < KEYFRAME_OVERLAP
        return self._accept(
            frame, alignment.state, alignment.inlier_share, self._base.keyframe.id, may_be_keyframe and needs_keyframe
        )

    def _align(self, frame: Frame, image: IdealImage, base: _Base) -> Alignment:
        if base.reference is None:
            T_world_keyframe = self._in_world(AnchoredPose(base.keyframe.id, np.eye(4)))
            planes = self._renderer.planes(T_world_keyframe, base.image.camera, self._rectifier.stride)
            base.reference = build_reference(planes, base.image)
        pyramid, tried = Pyramid.of(image, frame.depth_delay_s), []
        for prior in self._priors(frame, image, base):
            tried.append(alignment := align(base.reference, pyramid, prior, self._shutter.readout_s))
            if self._is_trusted(alignment) and _is_convincing(alignment):
                return alignment
        return max(tried, key=lambda each: (self._is_trusted(each), each.inlier_share + (each.correlation or 0)))

    def _priors(self, frame: Frame, image: IdealImage, base: _Base) -> Iterator[State]:
        if frame.stamp_ns <= self._stamp_ns:
            raise ValueError(f"the stamp {frame.stamp_ns} does not follow {self._stamp_ns}")
        elapsed_s = (frame.stamp_ns - self._stamp_ns) / NS_PER_S
        yield self._state.predicted(elapsed_s)
        matched = base.features.locate(Features(image))
        yield self._state.restarted(self._state.T_keyframe_camera if matched is None else matched)

    def _is_trusted(self, alignment: Alignment) -> bool:
        return (
            alignment.overlap >= MIN_OVERLAP
            and alignment.inlier_share >= self._settings.tracking.min_inlier_share
            and (alignment.correlation is None or alignment.correlation >= MIN_CORRELATION)
        )

    def _accept(
        self, frame: Frame, state: State, inlier_share: float, anchor_id: int, is_keyframe: bool
    ) -> TrackingResult:
        self._state, self._stamp_ns = state, frame.stamp_ns
        pose, keyframe = AnchoredPose(anchor_id, state.T_keyframe_camera), None
        if is_keyframe:
            keyframe = self._start_keyframe(frame, pose)
            pose = AnchoredPose(keyframe.id, np.eye(4))
        covariance = state.covariance[POSE, POSE]
        status = Status.GOOD if covariance.diagonal().max() < MAX_GOOD_SIGMA**2 else Status.WEAK
        estimate = Estimate(pose, self._in_world(pose), covariance, state.velocity)
        return TrackingResult(frame.stamp_ns, status, inlier_share, estimate, keyframe)

    def _start_keyframe(self, frame: Frame, pose: AnchoredPose) -> Keyframe:
        motion = Motion(self._state.velocity, self._shutter.readout_s)
        image = self._rectifier.rectify(frame, motion)
        depth_m = np.count_nonzero(image.inverse_depth) / float(image.inverse_depth.sum())
        keyframe = Keyframe(pose.anchor_id + 1, pose, frame, self._rectifier.camera, motion, depth_m)
        self._unmapped_poses[keyframe.id] = pose
        self._base, self._state = _Base(keyframe, image, Features(image)), self._state.as_keyframe()
        return keyframe

    def _in_world(self, pose: AnchoredPose) -> Pose:
        """Goes through the keyframes that the map does not have yet, to one that it does."""
        while pose.anchor_id not in self.map.anchors:
            parent = self._unmapped_poses[pose.anchor_id]
            pose = AnchoredPose(parent.anchor_id, parent.T_anchor_camera @ pose.T_anchor_camera)
        return pose.in_world(self.map.anchors)


def _is_convincing(alignment: Alignment) -> bool:
    textured_enough = alignment.correlation is None or alignment.correlation >= CONVINCING_CORRELATION
    return textured_enough and alignment.inlier_share >= CONVINCING_INLIER_SHARE
