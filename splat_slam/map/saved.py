"""All that is kept of a run: enough to draw the map, and to go on building it."""

from dataclasses import dataclass

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.map.graph import Edge
from splat_slam.map.keyframe import MAIN, AnchoredPose, Keyframe
from splat_slam.map.update import MapUpdate


@dataclass(frozen=True)
class SavedMap:
    camera: Camera
    snapshot: MapUpdate
    keyframes: list[Keyframe]
    poses: dict[int, AnchoredPose]
    """Of every tracked frame, by its stamp."""
    held_out_stamps_ns: list[int]
    edges: list[Edge]
    hosts: dict[int, int]
    """As `AnchorGraph` has them."""
    corners: dict[int, Array]
    """Of each keyframe, by its id. Those that are missing are found again."""

    def trajectory(self, fragment: int = MAIN) -> Trajectory:
        return self.snapshot.trajectory(self.poses, fragment)
