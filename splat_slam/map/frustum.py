"""Which chunks a camera can see."""

from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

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


class Boxes(Generic[Boxed]):
    """The boxes around some chunks, as they stand in the world."""

    def __init__(self, chunks: Iterable[Boxed], anchors: dict[int, Pose]) -> None:
        self._chunks = list(chunks)
        self._poses = np.array([anchors[each.anchor_id] for each in self._chunks]).reshape(-1, 4, 4)
        low, high = np.array([each.bounds for each in self._chunks]).reshape(-1, 2, 3).transpose(1, 0, 2)
        rotations = self._poses[:, :3, :3]
        self._centres = np.einsum("nij,nj->ni", rotations, (low + high) / 2) + self._poses[:, :3, 3]
        self._half_sides = (rotations * (high - low)[:, None] / 2).transpose(2, 0, 1).reshape(-1, 3)

    def in_view(self, T_world_camera: Pose, camera: Pinhole) -> tuple[list[Boxed], Array]:
        """All but the chunks whose boxes are wholly outside the view, and T_camera_anchor [N, 4, 4] for each."""
        inward_normals: list[list[float]] = [
            [camera.fx, 0, camera.cx + MARGIN_PX],
            [0, camera.fy, camera.cy + MARGIN_PX],
            [-camera.fx, 0, camera.width - camera.cx + MARGIN_PX],
            [0, -camera.fy, camera.height - camera.cy + MARGIN_PX],
            [0, 0, 1],
        ]
        normals = np.array(inward_normals) @ T_world_camera[:3, :3].T
        reach = np.abs(normals @ self._half_sides.T).reshape(len(normals), 3, -1).sum(axis=1)
        seen = np.flatnonzero((normals @ (self._centres - T_world_camera[:3, 3]).T + reach > 0).all(axis=0))
        return [self._chunks[index] for index in seen], invert(T_world_camera) @ self._poses[seen]
