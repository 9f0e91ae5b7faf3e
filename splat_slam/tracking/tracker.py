"""The tracker: frames and map updates in, poses and keyframes out."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import Settings
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import invert, normalize, view_change
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.map.keyframe import MAIN, WORLD, AnchoredPose, Keyframe, Source
from splat_slam.map.update import MapUpdate
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.sensor.rectify import IdealImage, rectifier_for
from splat_slam.tracking.align import Alignment
from splat_slam.tracking.features import Match, find_corners, locate
from splat_slam.tracking.local_map import LocalMap
from splat_slam.tracking.movers import MoverDetector
from splat_slam.tracking.priors import MotionPriors
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.recovery import Patience
from splat_slam.tracking.reference import Reference, build_reference
from splat_slam.tracking.result import Estimate, Query, Status, TrackingResult
from splat_slam.tracking.starts import Aligner
from splat_slam.tracking.state import POSE, VELOCITY, State
from splat_slam.tracking.verdict import Verdict, has_depth, is_covered, is_mostly_hidden
from splat_slam.tracking.verify import confirm, verify

KEYFRAME_OVERLAP = 0.6
MAX_COAST_S = 0.5  # after a longer gap, the motion before it says nothing
CHANGE_PERIOD_S, CHANGED_SHARE = 0.5, 0.02  # a changed scene gets a keyframe even if the camera stands still
MAX_BLIND_S = 5.0
MIN_MAPPED_SHARE = 0.2
SEARCH_RADIUS_M, DRIFT_SHARE = 1.0, 0.1  # around a camera that has left the map


@dataclass
class _Base:
    """The newest keyframe, which poses are measured from."""

    keyframe: Keyframe
    image: IdealImage
    pose: AnchoredPose
    """Its own anchor, unless it will never get one."""
    T_odom_keyframe: Pose
    has_movers: bool
    reference: Reference | None = None
    best_inlier_share: float = 0.0

    @cached_property
    def _corners(self) -> Array:
        return find_corners(self.image)

    def locate(self, image: IdealImage) -> Match | None:
        return locate(self._corners, find_corners(image))


class Tracker:
    def __init__(self, camera: Camera, settings: Settings, device: str = "cpu", localize: bool = False) -> None:
        """To `localize` is to stay in a given map, and to hand out no keyframes."""
        self.map = LocalMap(device)
        self.T_world_start = np.eye(4)
        """Where the first keyframe of a new map is put."""
        self.rectifier = rectifier_for(camera, settings.tracking.pixels, settings.sensor)
        self._settings, self._localize = settings, localize
        self._aligner, self._movers, self._patience = Aligner(settings), MoverDetector(), Patience(settings.tracking)
        self._state, self._stamp_ns, self._unmapped_m = State.at_start(), 0, 0.0
        self.priors, self._blind_s = MotionPriors(), 0.0
        self._base: _Base | None = None
        self._suggestion: AnchoredPose | None = None

    @property
    def timing(self) -> Timing:
        return self._aligner.timing

    @property
    def has_map(self) -> bool:
        return self._base is not None or self.map.last_keyframe_id != WORLD

    def use_camera(self, camera: Camera) -> None:
        """The map stays."""
        if camera != self.rectifier.camera:
            self.rectifier = rectifier_for(camera, self._settings.tracking.pixels, self._settings.sensor)

    def apply(self, update: MapUpdate) -> None:
        """A tracker that gets a map before its first frame is lost in it."""
        if (
            self._base
            and self._base.pose.anchor_id not in self.map.anchors
            and self._base.keyframe.id in update.anchors
        ):
            self._base.reference = None  # the map now has what that keyframe saw
        self.map.apply(update)

    def suggest(self, pose: AnchoredPose) -> None:
        """The next frame is tried there first. Without keyframes, no fragment could ever join the map."""
        is_usable = pose.anchor_id in self.map.anchors and not (self._localize and pose.anchor_id in self.map.fragments)
        self._suggestion = pose if is_usable else None

    def track(self, frame: Frame, may_be_keyframe: bool = True, awaits_fix: bool = False) -> TrackingResult:
        """While a query `awaits_fix`, no fragment starts."""
        image = self.rectifier.rectify(frame)
        may_be_keyframe = (may_be_keyframe or self._localize) and has_depth(image)
        if not self.has_map:
            if may_be_keyframe and not is_covered(image) and not self._localize:
                return self._start(frame, State.at_start(), AnchoredPose(WORLD, self.T_world_start), 1.0)
            return TrackingResult(frame.stamp_ns, Status.LOST, 0.0)

        if may_be_keyframe and (guess := self._suggestion):
            self._suggestion = None
            if found := verify(lambda pose: self.map.planes(pose, image.camera, self.rectifier.stride), guess, image):
                result = self._start(frame, found.alignment.state, found.pose, found.alignment.inlier_share)
                return replace(result, took_suggestion=True)

        inlier_share = 0.0
        if base := self._base:
            pyramid, from_corners = Pyramid.of(image, frame.depth_delay_s), partial(base.locate, image)
            last, elapsed_s = self._state, self._elapsed_s(frame)
            step = self.priors.step(frame.priors, last, elapsed_s)
            alignment, verdict = self._aligner.best(self._reference(base), pyramid, last, elapsed_s, from_corners, step)
            inlier_share = alignment.inlier_share
            # Once the wheels carry the pose, they are better than a doubtful match.
            is_carried = step and step.is_whole and 0 < self._blind_s <= MAX_BLIND_S
            if verdict >= Verdict.PLAUSIBLE and not (
                is_carried and (verdict < Verdict.CONVINCING or is_mostly_hidden(image))
            ):
                if last.is_certain and alignment.state.is_certain and not self._blind_s:
                    self.priors.learn(invert(last.T_keyframe_camera) @ alignment.state.T_keyframe_camera)
                is_keyframe, self._blind_s = may_be_keyframe and self._needs_keyframe(frame, alignment, base), 0.0
                return self._go_on(frame, alignment.state, base, inlier_share, is_keyframe)
            # A short jump of the wheels is bridged, once they have begun to carry the pose.
            if elapsed_s and ((step and step.is_whole) or (self._blind_s and self.priors.has_just_jumped)):
                predicted = last.predicted(elapsed_s, step)
                if carried := self._on_wheels(frame, image, predicted, base, elapsed_s, may_be_keyframe):
                    return carried

        if not may_be_keyframe or is_covered(image):
            return TrackingResult(frame.stamp_ns, Status.LOST, inlier_share)
        if not self._localize and self._patience.has_run_out(image, frame.stamp_ns) and not awaits_fix:
            guess = base.pose.moved(self._state.T_keyframe_camera) if base else AnchoredPose(WORLD, np.eye(4))
            return self._start(frame, State.at_start(), guess, 1.0, Source.GUESSED)
        return TrackingResult(frame.stamp_ns, Status.LOST, inlier_share, query=Query(image))

    def follow(self, frame: Frame, T_world_camera: Pose) -> TrackingResult:
        """In place of `track`, for mapping from someone else's poses."""
        is_usable, base = has_depth(self.rectifier.rectify(frame)), self._base
        if base:
            state = self._state.placed(invert(self.map.in_world(base.pose)) @ T_world_camera, self._elapsed_s(frame))
            return self._go_on(frame, state, base, 1.0, is_usable and self._has_moved(state, base), Source.GIVEN)
        if is_usable:
            return self._start(frame, State.at_start(), AnchoredPose(WORLD, T_world_camera), 1.0, Source.GIVEN)
        return TrackingResult(frame.stamp_ns, Status.LOST, 0.0)

    def prepare(self) -> None:
        """Renders now what the next frame would have to wait for."""
        if self._base:
            self._reference(self._base)

    def _elapsed_s(self, frame: Frame) -> float | None:
        elapsed_s = (frame.stamp_ns - self._stamp_ns) / NS_PER_S
        return elapsed_s if 0 < elapsed_s <= MAX_COAST_S else None

    def _on_wheels(
        self, frame: Frame, image: IdealImage, state: State, base: _Base, elapsed_s: float, may_be_keyframe: bool
    ) -> TrackingResult | None:
        """Carries the pose while the camera sees nothing. One that sees and was not blind may have been lifted."""
        sees = has_depth(image) and not (is_covered(image) or is_mostly_hidden(image))
        if (sees and not self._blind_s) or self._blind_s > MAX_BLIND_S:
            return None
        if not (sees and may_be_keyframe):
            self._blind_s += elapsed_s
            return self._go_on(frame, state, base, 0.0, is_keyframe=False)
        planes = self.map.planes(base.pose.moved(state.T_keyframe_camera), image.camera, self.rectifier.stride)
        if not (confirmed := confirm(planes, state, image, self._settings.tracking)):
            return None
        self._blind_s, self._movers = 0.0, MoverDetector()
        return self._go_on(frame, confirmed, base, 1.0, is_keyframe=True)

    def _has_moved(self, state: State, base: _Base) -> bool:
        return view_change(state.T_keyframe_camera, base.keyframe.depth_m) > self._settings.tracking.keyframe_spacing

    def _needs_keyframe(self, frame: Frame, alignment: Alignment, base: _Base) -> bool:
        base.best_inlier_share = max(base.best_inlier_share, alignment.inlier_share)
        has_changed = base.has_movers or alignment.inlier_share < base.best_inlier_share - CHANGED_SHARE
        is_due = abs(frame.stamp_ns - base.keyframe.frame.stamp_ns) > CHANGE_PERIOD_S * NS_PER_S
        return (
            self._has_moved(alignment.state, base) or alignment.overlap < KEYFRAME_OVERLAP or (has_changed and is_due)
        )

    def _reference(self, base: _Base) -> Reference:
        if base.reference is None:
            planes = self.map.planes(base.pose, base.image.camera, self.rectifier.stride)
            base.reference = build_reference(planes, base.image)
        return base.reference

    def _start(
        self, frame: Frame, state: State, pose: AnchoredPose, inlier_share: float, source: Source = Source.TRACKED
    ) -> TrackingResult:
        """At a pose that does not follow from the last."""
        T_odom = self._base.T_odom_keyframe @ self._state.T_keyframe_camera if self._base else np.eye(4)
        self._state, self._movers, self._unmapped_m, self._blind_s = state, MoverDetector(), 0.0, 0.0
        self._without_movers(frame, T_odom)
        self._aligner.has_foreground_moved = True
        return self._result(
            frame, self._add_keyframe(frame, pose, T_odom, source, False), inlier_share, is_keyframe=True
        )

    def _go_on(
        self,
        frame: Frame,
        state: State,
        base: _Base,
        inlier_share: float,
        is_keyframe: bool,
        source: Source = Source.TRACKED,
    ) -> TrackingResult:
        self._state, T = state, state.T_keyframe_camera
        if is_keyframe:
            frame, has_movers = self._without_movers(frame, base.T_odom_keyframe @ T)
            if has_movers and source is Source.TRACKED:
                pyramid = Pyramid.of(self.rectifier.rectify(frame), frame.depth_delay_s)
                self._state = self._aligner.again(self._reference(base), pyramid, state)
            T = self._state.T_keyframe_camera
            if self._localize:
                is_mapped = self._reference(base).mapped_share >= MIN_MAPPED_SHARE
                self._unmapped_m = 0.0 if is_mapped else self._unmapped_m + view_change(T, 1.0)
            base = self._add_keyframe(
                frame, base.pose.moved(T), normalize(base.T_odom_keyframe @ T), source, has_movers
            )
        return self._result(frame, base, inlier_share, is_keyframe)

    def _result(self, frame: Frame, base: _Base, inlier_share: float, is_keyframe: bool) -> TrackingResult:
        state, self._stamp_ns, query = self._state, frame.stamp_ns, None
        self._patience.reset()
        pose, T_odom = base.pose.moved(state.T_keyframe_camera), base.T_odom_keyframe @ state.T_keyframe_camera
        self.priors.remember(frame.priors, T_odom)
        known, fragment = self.map.resolve(pose)
        T_world = known.in_world(self.map.anchors)
        status = (
            Status.ADRIFT
            if fragment != MAIN
            else Status.GOOD
            if state.is_certain and not (self._unmapped_m or self._blind_s)
            else Status.WEAK
        )
        if is_keyframe and self._unmapped_m:
            query = Query(base.image, T_world, SEARCH_RADIUS_M + DRIFT_SHARE * self._unmapped_m)
        motion = state.covariance[POSE, POSE].copy(), state.velocity, state.covariance[VELOCITY, VELOCITY].copy()
        estimate = Estimate(pose, T_world if fragment == MAIN else None, T_odom, *motion)
        keyframe = base.keyframe if is_keyframe and not self._localize else None
        return TrackingResult(frame.stamp_ns, status, inlier_share, estimate, keyframe, query)

    def _without_movers(self, frame: Frame, T_odom_camera: Pose) -> tuple[Frame, bool]:
        image = self.rectifier.rectify(frame, Motion(self._state.velocity, self.timing))
        moving = self._movers.find(image, T_odom_camera, frame.stamp_ns)
        return (frame, False) if moving is None else (self.rectifier.masked(frame, moving), True)

    def _add_keyframe(
        self, frame: Frame, pose: AnchoredPose, T_odom_camera: Pose, source: Source, has_movers: bool
    ) -> _Base:
        motion, covariance = Motion(self._state.velocity, self.timing), self._state.covariance[POSE, POSE].copy()
        image = self.rectifier.rectify(frame, motion)
        depth_m = float((np.count_nonzero(image.inverse_depth) + 1) / (image.inverse_depth.sum() + 1))
        number = max(self._base.keyframe.id if self._base else WORLD, self.map.last_keyframe_id) + 1
        keyframe = Keyframe(number, pose, frame, self.rectifier.camera, motion, depth_m, source, covariance)
        aligner = self._aligner
        aligner.doubts_foreground, aligner.has_foreground_moved = aligner.has_foreground_moved, False
        if not self._localize:
            self.map.expect(keyframe)
            pose = AnchoredPose(number, np.eye(4))
        self._base, self._state = _Base(keyframe, image, pose, T_odom_camera, has_movers), self._state.as_keyframe()
        return self._base
