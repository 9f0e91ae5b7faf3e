"""What the tracker says about a frame."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from splat_slam.arrays import Array, Pose
from splat_slam.map.keyframe import AnchoredPose, Keyframe
from splat_slam.sensor.rectify import IdealImage


class Status(Enum):
    GOOD = "good"
    WEAK = "weak"
    """The frame leaves some direction free, as a blank wall does, the wheels carry the pose, or a map that is
    only localised in has ended."""
    ADRIFT = "adrift"
    """The camera is tracked in a fragment whose place in the map is not known yet."""
    LOST = "lost"
    """There is no pose."""


@dataclass(frozen=True)
class Estimate:
    pose: AnchoredPose
    T_world_camera: Pose | None
    """With the anchors as they were known then. None while adrift."""
    T_odom_camera: Pose
    """The sum of the motion so far, which no correction changes."""
    covariance: Array
    """6x6, of a twist in the camera's frame, relative to the part of the map in view."""
    velocity: Array
    """A twist each second, in the camera's frame."""
    velocity_covariance: Array


class Query(NamedTuple):
    """Asks where in the map an image was taken."""

    image: IdealImage
    T_world_near: Pose | None = None
    radius_m: float = 0.0


@dataclass(frozen=True)
class TrackingResult:
    stamp_ns: int
    status: Status
    inlier_share: float
    estimate: Estimate | None = None
    """None when lost."""
    keyframe: Keyframe | None = None
    """For the mapper, if this frame became one."""
    query: Query | None = None
    """For the mapper too. The answer goes to `Tracker.suggest`."""
    took_suggestion: bool = False
