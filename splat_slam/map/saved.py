"""All that is kept of a run: enough to draw the map, and to go on building it."""

from dataclasses import dataclass

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import PlanningSettings
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.map.graph import Edge
from splat_slam.map.keyframe import MAIN, AnchoredPose, Keyframe
from splat_slam.map.update import MapUpdate


@dataclass(frozen=True)
class SavedSpace:
    """The voxel layer, as `SpaceLayer` has it."""

    settings: PlanningSettings
    bricks: dict[tuple[int, int, int], Array]
    fused: dict[int, Pose]
    """Where each keyframe stood when it was fused."""
    newest_id: int
    trails: dict[int, Array]
    """[N, 4] for each anchor: where the robot has been, in its frame."""
    swept: dict[int, Pose]
    """Where each of those anchors stood when its trail was opened."""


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
    space: SavedSpace | None = None

    def trajectory(self, fragment: int = MAIN) -> Trajectory:
        return self.snapshot.trajectory(self.poses, fragment)
