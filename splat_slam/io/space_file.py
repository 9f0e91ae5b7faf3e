"""The voxel layer's part of a map file."""

import math
import zlib

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import PlanningSettings
from splat_slam.io.tensors import expect, take
from splat_slam.io.trajectory import are_rigid
from splat_slam.map.saved import SavedSpace
from splat_slam.planning.voxels import SIDE, Bricks

MAX_KEY, MAX_TRAIL_M = 2**31 // SIDE, 1e5
MAX_BOX_BRICKS = 2**27  # kernels find bricks in a table of their whole box; this is 2 km by 2 km by 130 m at 5 cm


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
    rows = take(tensors, "space/trails", np.float64, None, 5)
    expect((np.abs(rows[:, 1:]) < MAX_TRAIL_M).all(), "space/trails leads out of any map")
    trails = {int(id): rows[rows[:, 0] == id, 1:] for id in np.unique(rows[:, 0])}
    fused, swept = _poses(tensors, "space/fused"), _poses(tensors, "space/swept")
    expect(swept.keys() <= trails.keys(), "space/swept names a trail that is missing")
    newest_id = int(take(tensors, "space/newest_id", np.int64, 1)[0])
    return SavedSpace(settings, _bricks(tensors), fused, newest_id, trails, swept)


def _bricks(tensors: dict[str, Array]) -> Bricks:
    keys, unpacker = take(tensors, "space/keys", np.int64, None, 3), zlib.decompressobj()
    expect(((keys > -MAX_KEY) & (keys < MAX_KEY)).all(), "space/keys lie out of any map")
    box = math.prod((np.ptp(keys, axis=0) + 3).tolist()) if len(keys) else 0
    expect(box <= MAX_BOX_BRICKS, f"space/keys span more than the limit of {MAX_BOX_BRICKS:,} bricks")
    try:
        data = unpacker.decompress(take(tensors, "space/voxels", np.uint8, None).data, len(keys) * SIDE**3 + 1)
    except zlib.error:
        data = b""
    expect(unpacker.eof and len(data) == len(keys) * SIDE**3, "space/voxels does not hold a brick for each key")
    voxels = np.frombuffer(data, np.uint8).reshape(-1, SIDE, SIDE, SIDE)
    return {(x, y, z): brick.copy() for (x, y, z), brick in zip(keys.tolist(), voxels)}


def _rows(poses: dict[int, Pose]) -> Array:
    return np.array([[id, *T.ravel()] for id, T in poses.items()], float).reshape(-1, 17)


def _poses(tensors: dict[str, Array], name: str) -> dict[int, Pose]:
    rows = take(tensors, name, np.float64, None, 17)
    expect(are_rigid(rows[:, 1:].reshape(-1, 4, 4)), f"{name} holds what is not a pose")
    return {int(row[0]): row[1:].reshape(4, 4) for row in rows}
