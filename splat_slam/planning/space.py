"""One version of the voxel layer, and the questions that planners ask of it. Any thread may ask."""

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import PlanningSettings
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.planning.boundary import Boundary, BoundaryFinder
from splat_slam.planning.ground import Ground, GroundFinder
from splat_slam.planning.voxels import OCCUPIED, UNKNOWN, Bricks, Voxels, state_at

Value = TypeVar("Value")

MAX_POINTS, MAX_VIEWS, MAX_COORDINATE_M = 1_000_000, 2_000, 1e8
RAYS_PER_VIEW, VIEWS_PER_CALL = 768, 8


class Distances(NamedTuple):
    distance_m: Array
    gradient: Array
    """[N, 3]: the unit direction in which the distance grows, or 0 where it is 0 or infinite."""
    known: Array


class Finders:
    """Carry what has not changed from one version to the next."""

    def __init__(self, settings: PlanningSettings) -> None:
        self.boundary, self.ground, self.lock = BoundaryFinder(), GroundFinder(settings), threading.Lock()


class Space:
    def __init__(
        self, bricks: Bricks, trail: Array, settings: PlanningSettings, finders: Finders, workers: Workers = SERIAL
    ) -> None:
        self.bricks, self.settings, self.workers, self.voxels = bricks, settings, workers, Voxels.of(bricks)
        self._trail, self._finders, self._found = trail, finders, dict[str, Any]()

    @property
    def boundary(self) -> Boundary:
        return self._once("boundary", lambda: self._finders.boundary.find(self.bricks, self.voxels))

    @property
    def ground(self) -> Ground | None:
        return self._once("ground", lambda: self._finders.ground.find(self.bricks, self.voxels, self._trail))

    def _once(self, name: str, find: Callable[[], Value]) -> Value:
        if name not in self._found:
            with self._finders.lock:
                self._found[name] = self._found.get(name) or find()
        return self._found[name]

    def states(self, positions: Array) -> Array:
        return _states(self.voxels, np.floor(positions / self.settings.voxel_m).astype(np.int64, order="C"))

    def nearest(self, positions: Array, allow_unknown: bool, height_m: float = 0.0) -> tuple[Array, Array]:
        """As `Tree.nearest`, but the way to each point in place of the point. In metres."""
        boundary, voxel_m = self.boundary, self.settings.voxel_m
        local, tree = positions / voxel_m - boundary.origin, boundary.surfaces if allow_unknown else boundary.everything
        distances, points = tree.nearest(local, height_m / voxel_m, self.workers)
        return distances * voxel_m, (points - local) * voxel_m

    def distances(self, positions: Array, allow_unknown: bool = False) -> Distances:
        """From positions [N, 3] to the nearest surface or unseen voxel. With `allow_unknown`, only surfaces count."""
        check_positions(positions)
        (distance_m, ways), known = self.nearest(positions, allow_unknown), self.states(positions) != UNKNOWN
        distance_m[~(known | allow_unknown)] = 0
        return Distances(distance_m, (-ways / np.where(distance_m > 0, distance_m, np.inf)[:, None]), known)

    def unseen_volumes(self, T_world_cameras: Array, camera: Pinhole) -> Array:
        """For each pose [N, 4, 4], the m³ of unseen space in view and in range, if nothing unseen stands in the way."""
        check_view_count(len(T_world_cameras))
        check_positions(T_world_cameras[:, :3, 3])
        if not np.abs(T_world_cameras[:, :3, :3]).max() < 1.001:
            raise InputError("a pose is not a rotation and a translation")
        voxel_m, volumes = self.settings.voxel_m, np.zeros(len(T_world_cameras))
        columns, rows = (
            math.ceil(side * math.sqrt(RAYS_PER_VIEW / camera.area)) for side in (camera.width, camera.height)
        )
        pixels = (np.mgrid[:columns, :rows].reshape(2, -1).T + 0.5) * (
            camera.width / columns,
            camera.height / rows,
        ) - 0.5
        rays = np.ascontiguousarray(camera.rays(pixels) @ T_world_cameras[:, :3, :3].transpose(0, 2, 1))
        given = self.voxels, T_world_cameras[:, :3, 3] / voxel_m, rays, self.settings.range_m / voxel_m
        self.workers.run(_unseen, len(volumes), VIEWS_PER_CALL, *given, volumes)
        return volumes * voxel_m**3 * camera.area / (camera.fx * camera.fy * len(pixels))


def check_view_count(count: int) -> None:
    if not 1 <= count <= MAX_VIEWS:
        raise InputError(f"1 to {MAX_VIEWS} views can be scored at once, not {count}")


def check_positions(positions: Array) -> None:
    if len(positions) > MAX_POINTS:
        raise InputError(f"the limit is {MAX_POINTS:,} points, and there are {len(positions):,}")
    if len(positions) and not np.abs(positions).max() < MAX_COORDINATE_M:
        raise InputError(f"a coordinate is not finite, or is past {MAX_COORDINATE_M:g} m")


@kernel
def _states(voxels: Voxels, cells: Array) -> Array:
    states = np.empty(len(cells), np.uint8)
    for number in range(len(cells)):
        states[number] = state_at(voxels, cells[number, 0], cells[number, 1], cells[number, 2])
    return states


@kernel
def _unseen(first: int, end: int, voxels: Voxels, origins: Array, rays: Array, reach: float, volumes: Array) -> None:
    """Each ray goes from voxel to voxel through their faces, so it cannot slip through a thin wall."""
    cell, step, exits, spans = np.empty(3, np.int64), np.empty(3, np.int64), np.empty(3), np.empty(3)
    for view in range(first, end):
        for ray in rays[view]:
            for axis in range(3):
                cell[axis], step[axis] = math.floor(origins[view, axis]), 1 if ray[axis] > 0 else -1
                spans[axis] = 1 / max(abs(ray[axis]), 1e-12)
                exits[axis] = abs(cell[axis] + (ray[axis] > 0) - origins[view, axis]) * spans[axis]
            depth = 0.0
            while depth < reach:
                state = state_at(voxels, cell[0], cell[1], cell[2])
                if state >= OCCUPIED:
                    break
                axis = 0 if exits[0] <= min(exits[1], exits[2]) else 1 if exits[1] <= exits[2] else 2
                depth, before = min(exits[axis], reach), depth
                volumes[view] += (depth**3 - before**3) / 3 * (state == UNKNOWN)
                cell[axis] += step[axis]
                exits[axis] += spans[axis]
