"""The voxel layer's part of a map file."""

import zlib

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import PlanningSettings
from splat_slam.map.saved import SavedSpace
from splat_slam.planning.voxels import SIDE


def space_tensors(space: SavedSpace) -> dict[str, Array]:
    return {
        "space/keys": np.array(list(space.bricks), np.int64).reshape(-1, 3),
        "space/voxels": np.frombuffer(zlib.compress(np.array(list(space.bricks.values()), np.uint8).data, 1), np.uint8),
        "space/newest_id": np.array([space.newest_id], np.int64),
        "space/trails": np.vstack([np.empty((0, 5)), *(np.insert(t, 0, id, axis=1) for id, t in space.trails.items())]),
        "space/fused": _rows(space.fused),
        "space/swept": _rows(space.swept),
    }


def to_space(tensors: dict[str, Array], settings: PlanningSettings) -> SavedSpace:
    voxels = np.frombuffer(zlib.decompress(tensors["space/voxels"].data), np.uint8).reshape(-1, SIDE, SIDE, SIDE)
    bricks = {(x, y, z): brick.copy() for (x, y, z), brick in zip(tensors["space/keys"].tolist(), voxels)}
    ids, places = tensors["space/trails"][:, 0], tensors["space/trails"][:, 1:]
    trails = {int(id): places[ids == id] for id in np.unique(ids)}
    newest_id = int(tensors["space/newest_id"][0])
    return SavedSpace(
        settings, bricks, _poses(tensors["space/fused"]), newest_id, trails, _poses(tensors["space/swept"])
    )


def _rows(poses: dict[int, Pose]) -> Array:
    return np.array([[id, *T.ravel()] for id, T in poses.items()], float).reshape(-1, 17)


def _poses(rows: Array) -> dict[int, Pose]:
    return {int(row[0]): row[1:].reshape(4, 4) for row in rows}
