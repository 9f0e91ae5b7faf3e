"""What the tracker hands to the mapper."""

from dataclasses import dataclass

from splat_slam.arrays import Pose
from splat_slam.geometry.camera import Camera
from splat_slam.sensor.frame import Frame, PackedFrame
from splat_slam.sensor.motion import Motion

WORLD = 0
"""The anchor that never moves. Keyframes count from 1."""


@dataclass(frozen=True)
class AnchoredPose:
    """A pose that follows its anchor when the map is corrected."""

    anchor_id: int
    T_anchor_camera: Pose

    def in_world(self, anchors: dict[int, Pose]) -> Pose:
        return anchors[self.anchor_id] @ self.T_anchor_camera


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
