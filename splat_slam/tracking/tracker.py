"""The tracker: frames and map updates in, poses and keyframes out."""

from dataclasses import dataclass

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.config.settings import Settings
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import invert, view_change
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.map.keyframe import WORLD, AnchoredPose, Keyframe
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.update import MapUpdate
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.motion import Motion
from splat_slam.sensor.rectify import IdealImage, Rectifier
from splat_slam.sensor.sample import SAMPLE_CAMERA, sample_frames
from splat_slam.tracking.align import Alignment, align
from splat_slam.tracking.features import Features
from splat_slam.tracking.movers import MoverDetector
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import Reference, build_reference
from splat_slam.tracking.result import Estimate, Status, TrackingResult
from splat_slam.tracking.search import MapSearch
from splat_slam.tracking.shutter import ShutterEstimate
from splat_slam.tracking.state import POSE, VELOCITY, State
from splat_slam.tracking.verdict import Verdict, judge

MIN_DEPTH_SHARE = 0.05  # of a keyframe's pixels
MIN_BRIGHTNESS, MIN_CONTRAST, COVER_M = 4, 4, 0.3  # of 255, of 255, and metres
KEYFRAME_OVERLAP = 0.6
MAX_COAST_S = 0.5  # after a longer gap, the motion before it says nothing


@dataclass
class _Base:
    """The newest keyframe, which poses are measured from."""

    keyframe: Keyframe
    image: IdealImage
    features: Features
    reference: Reference | None = None


class Tracker:
    def __init__(self, camera: Camera, settings: Settings, device: str = "cpu") -> None:
        self.map = Replica()
        self.T_world_start = np.eye(4)
        """Where the first keyframe of a new map is put."""
        self.rectifier = Rectifier(camera, settings.tracking.pixels, settings.sensor)
        self._settings = settings
        self._renderer = Renderer(self.map, device)
        self._search, self._shutter = MapSearch(self.map, self._renderer), ShutterEstimate(settings.sensor.readout_s)
        self._state, self._stamp_ns = State.at_start(), 0
        self._base: _Base | None = None
        self._movers = MoverDetector()
        self._keyframe_poses: dict[int, AnchoredPose] = {}

    @property
    def readout_s(self) -> float:
        return self._shutter.readout_s

    @property
    def has_map(self) -> bool:
        return self._base is not None or self.map.last_keyframe_id != WORLD

    def use_camera(self, camera: Camera) -> None:
        """The map stays."""
        if camera != self.rectifier.camera:
            self.rectifier = Rectifier(camera, self._settings.tracking.pixels, self._settings.sensor)

    def apply(self, update: MapUpdate) -> None:
        """A tracker that gets a map before its first frame looks for the camera in it."""
        self.map.apply(update)
        if self._base and self._base.keyframe.id in update.anchors:
            self._base.reference = None

    def track(self, frame: Frame, may_be_keyframe: bool = True) -> TrackingResult:
        image = self.rectifier.rectify(frame)
        may_be_keyframe = may_be_keyframe and _has_depth(image)
        if not self.has_map:
            if may_be_keyframe and not _is_covered(image):
                return self._accept(frame, self._state.placed(self.T_world_start, None), 1.0, WORLD, is_keyframe=True)
            return TrackingResult(frame.stamp_ns, Status.LOST, 0.0)

        pyramid, features, inlier_share = Pyramid.of(image, frame.depth_delay_s), Features(image), 0.0
        if base := self._base:
            alignment, verdict = self._align(pyramid, features, base, self._elapsed_s(frame))
            state, inlier_share = alignment.state, alignment.inlier_share
            if verdict >= Verdict.PLAUSIBLE:
                needs_keyframe = self._has_moved(state, base) or alignment.overlap < KEYFRAME_OVERLAP
                return self._accept(frame, state, inlier_share, base.keyframe.id, may_be_keyframe and needs_keyframe)

        for anchor_id, reference, rough in self._search.candidates(features, self.rectifier) if may_be_keyframe else ():
            alignment = align(reference, pyramid, self._state.restarted(rough), self.readout_s)
            if judge(alignment, self._settings.tracking) is Verdict.PROVEN:
                return self._accept(frame, alignment.state, alignment.inlier_share, anchor_id, is_keyframe=True)
        return TrackingResult(frame.stamp_ns, Status.LOST, inlier_share)

    def follow(self, frame: Frame, T_world_camera: Pose) -> TrackingResult:
        """In place of `track`, for mapping from someone else's poses."""
        anchor_id = self._base.keyframe.id if self._base else WORLD
        T_anchor_camera = invert(self.in_world(AnchoredPose(anchor_id, np.eye(4)))) @ T_world_camera
        state = self._state.placed(T_anchor_camera, self._elapsed_s(frame) if self._base else None)
        needs_keyframe = self._base is None or self._has_moved(state, self._base)
        return self._accept(frame, state, 1.0, anchor_id, needs_keyframe and _has_depth(self.rectifier.rectify(frame)))

    def prepare(self) -> None:
        """Renders now what the next frame would have to wait for."""
        if self._base:
            self._reference(self._base)

    def in_world(self, pose: AnchoredPose) -> Pose:
        """Goes through the keyframes that the map does not have yet, to one that it does."""
        while pose.anchor_id not in self.map.anchors:
            parent = self._keyframe_poses[pose.anchor_id]
            pose = AnchoredPose(parent.anchor_id, parent.T_anchor_camera @ pose.T_anchor_camera)
        return pose.in_world(self.map.anchors)

    def _elapsed_s(self, frame: Frame) -> float | None:
        elapsed_s = (frame.stamp_ns - self._stamp_ns) / NS_PER_S
        return elapsed_s if 0 < elapsed_s <= MAX_COAST_S else None

    def _has_moved(self, state: State, base: _Base) -> bool:
        return view_change(state.T_keyframe_camera, base.keyframe.depth_m) > self._settings.tracking.keyframe_spacing

    def _reference(self, base: _Base) -> Reference:
        if base.reference is None:
            T_world_keyframe = self.in_world(AnchoredPose(base.keyframe.id, np.eye(4)))
            planes = self._renderer.planes(T_world_keyframe, base.image.camera, self.rectifier.stride)
            base.reference = build_reference(planes, base.image)
        return base.reference

    def _align(
        self, pyramid: Pyramid, features: Features, base: _Base, elapsed_s: float | None
    ) -> tuple[Alignment, Verdict]:
        """Starts from the motion so far. Unless that convinces, it also starts from matched corners, or from rest."""
        reference, tried = self._reference(base), []
        if elapsed_s is not None:
            alignment = align(reference, pyramid, self._state.predicted(elapsed_s), self.readout_s)
            tried.append((alignment, verdict := judge(alignment, self._settings.tracking)))
            if verdict >= Verdict.CONVINCING:
                self._shutter.update(alignment.equations, alignment.state.velocity, elapsed_s)
                return tried[0]
        matched = base.features.locate(features)
        prior = self._state.restarted(self._state.T_keyframe_camera if matched is None else matched)
        alignment = align(reference, pyramid, prior, self.readout_s)
        # With no motion to go by, a pose that the frame leaves loose is only a guess.
        tried.append(
            (alignment, judge(alignment, self._settings.tracking) if alignment.state.is_certain else Verdict.WRONG)
        )
        return max(tried, key=lambda each: (each[1], each[0].inlier_share + (each[0].correlation or 0)))

    def _accept(
        self, frame: Frame, state: State, inlier_share: float, anchor_id: int, is_keyframe: bool
    ) -> TrackingResult:
        self._state, self._stamp_ns = state, frame.stamp_ns
        pose, keyframe = AnchoredPose(anchor_id, state.T_keyframe_camera), None
        if is_keyframe:
            keyframe = self._start_keyframe(frame, pose)
            pose = AnchoredPose(keyframe.id, np.eye(4))
        covariance, velocity_covariance = state.covariance[POSE, POSE], state.covariance[VELOCITY, VELOCITY]
        status = Status.GOOD if state.is_certain else Status.WEAK
        estimate = Estimate(pose, self.in_world(pose), covariance, state.velocity, velocity_covariance)
        return TrackingResult(frame.stamp_ns, status, inlier_share, estimate, keyframe)

    def _start_keyframe(self, frame: Frame, pose: AnchoredPose) -> Keyframe:
        motion = Motion(self._state.velocity, self.readout_s)
        image = self.rectifier.rectify(frame, motion)
        depth_m = float(np.count_nonzero(image.inverse_depth) / max(image.inverse_depth.sum(), 1e-6))
        if (moving := self._movers.find(image, self.in_world(pose), frame.stamp_ns)) is not None:
            frame = self.rectifier.masked(frame, moving)
            image = self.rectifier.rectify(frame, motion)
        number = max(self._base.keyframe.id if self._base else WORLD, self.map.last_keyframe_id) + 1
        keyframe = Keyframe(number, pose, frame, self.rectifier.camera, motion, depth_m)
        self._keyframe_poses[number] = pose
        self._base, self._state = _Base(keyframe, image, Features(image)), self._state.as_keyframe()
        return keyframe


def _has_depth(image: IdealImage) -> bool:
    return bool(np.count_nonzero(image.inverse_depth) > MIN_DEPTH_SHARE * image.inverse_depth.size)


def _is_covered(image: IdealImage) -> bool:
    """Cameras start with black frames, or with a cap or a hand on the lens."""
    is_near = np.median(image.inverse_depth) > 1 / COVER_M
    return bool(image.color.mean() < MIN_BRIGHTNESS or (is_near and image.color.std() < MIN_CONTRAST))


def warm_up_tracker(device: str) -> None:
    """Compiles the kernels, or loads them from the cache, so that no frame waits for that."""
    tracker = Tracker(SAMPLE_CAMERA, Settings(), device)
    for frame in sample_frames(2):
        tracker.track(frame)
