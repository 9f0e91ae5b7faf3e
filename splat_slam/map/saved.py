"""All that is kept of a run: enough to draw the map, and to go on building it."""

from dataclasses import dataclass

from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.map.keyframe import AnchoredPose, Keyframe
from splat_slam.map.update import MapUpdate


@dataclass(frozen=True)
class SavedMap:
    camera: Camera
    snapshot: MapUpdate
    keyframes: list[Keyframe]
    poses: dict[int, AnchoredPose]
    """Of every tracked frame, by its stamp."""
    held_out_stamps_ns: list[int]

    def trajectory(self) -> Trajectory:
        return Trajectory.of({stamp_ns: pose.in_world(self.snapshot.anchors) for stamp_ns, pose in self.poses.items()})
