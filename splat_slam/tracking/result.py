"""What the tracker says about a frame."""

from dataclasses import dataclass
from enum import Enum

from splat_slam.arrays import Array, Pose
from splat_slam.map.keyframe import AnchoredPose, Keyframe


class Status(Enum):
    GOOD = "good"
    WEAK = "weak"
    """The frame agrees with the map but leaves some direction free, as a blank wall does. See the covariance."""
    LOST = "lost"
    """There is no pose."""


@dataclass(frozen=True)
class Estimate:
    pose: AnchoredPose
    T_world_camera: Pose
    """With the anchors as they were known then."""
    covariance: Array
    """6x6, of a twist in the camera's frame, relative to the part of the map in view."""
    velocity: Array
    """A twist each second, in the camera's frame."""
    velocity_covariance: Array


@dataclass(frozen=True)
class TrackingResult:
    stamp_ns: int
    status: Status
    inlier_share: float
    estimate: Estimate | None = None
    """None when lost."""
    keyframe: Keyframe | None = None
    """For the mapper, if this frame became one."""
