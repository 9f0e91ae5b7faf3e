"""What the tracker hands to the mapper."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera
from splat_slam.sensor.frame import Frame, PackedFrame
from splat_slam.sensor.motion import Motion

WORLD = 0
"""The anchor that never moves. Keyframes count from 1."""
MAIN = 0
"""The fragment whose place in the world is known. Any other has the id of its first keyframe."""
TYPICAL_COVARIANCE = 0.001**2 * np.eye(6)


@dataclass(frozen=True)
class AnchoredPose:
    """A pose that follows its anchor when the map is corrected."""

    anchor_id: int
    T_anchor_camera: Pose

    def in_world(self, anchors: dict[int, Pose]) -> Pose:
        return anchors[self.anchor_id] @ self.T_anchor_camera

    def moved(self, T_camera_other: Pose) -> "AnchoredPose":
        return AnchoredPose(self.anchor_id, self.T_anchor_camera @ T_camera_other)


class Source(IntEnum):
    """Where a keyframe's pose comes from."""

    TRACKED = 0
    GIVEN = 1
    """From outside, and never to be corrected."""
    GUESSED = 2
    """The camera was lost, so this keyframe starts a fragment."""


@dataclass(frozen=True)
class Keyframe:
    id: int
    """Also the id of the anchor that is placed at this keyframe, and outlives it."""
    pose: AnchoredPose
    """As tracked, from an earlier anchor."""
    frame: Frame | PackedFrame
    camera: Camera
    motion: Motion
    depth_m: float
    """The typical distance of what it sees."""
    source: Source = Source.TRACKED
    covariance: Array = field(default_factory=TYPICAL_COVARIANCE.copy)
    """Of the pose."""

    @property
    def blur(self) -> float:
        """How fast the picture moved, in radians a second."""
        velocity = self.motion.velocity
        return float(np.linalg.norm(velocity[:3]) / self.depth_m + np.linalg.norm(velocity[3:]))
