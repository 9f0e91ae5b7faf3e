"""Which chunks a camera can see."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert

MARGIN_PX = 3  # for the half pixel at the border, and the filter that widens every splat


class _Boxed(Protocol):
    @property
    def anchor_id(self) -> int: ...
    @property
    def bounds(self) -> Array: ...


Boxed = TypeVar("Boxed", bound=_Boxed)


def chunks_in_view(
    chunks: Iterable[Boxed], anchors: dict[int, Pose], T_world_camera: Pose, camera: Pinhole
) -> tuple[list[Boxed], Array]:
    """All but those whose boxes are wholly outside the view, and T_camera_anchor [N, 4, 4] for each."""
    inward_normals: list[list[float]] = [
        [camera.fx, 0, camera.cx + MARGIN_PX],
        [0, camera.fy, camera.cy + MARGIN_PX],
        [-camera.fx, 0, camera.width - camera.cx + MARGIN_PX],
        [0, -camera.fy, camera.height - camera.cy + MARGIN_PX],
        [0, 0, 1],
    ]
    chunks = list(chunks)
    poses = invert(T_world_camera) @ np.array([anchors[each.anchor_id] for each in chunks]).reshape(-1, 4, 4)
    sides, boxes = np.array(inward_normals) @ poses[:, :3], np.array([each.bounds for each in chunks]).reshape(-1, 2, 3)
    heights = np.maximum(sides[..., :3] * boxes[:, :1], sides[..., :3] * boxes[:, 1:]).sum(axis=2) + sides[..., 3]
    seen = np.flatnonzero((heights > 0).all(axis=1))
    return [chunks[index] for index in seen], poses[seen]
