"""The map's surface as a coloured mesh: the keyframes' depth, averaged as a signed distance in small voxels."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import PlanningSettings, Settings
from splat_slam.errors import InputError
from splat_slam.geometry.pose import invert
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.imaging import is_inside, nearest_pixel, pixel_of, sample_depth
from splat_slam.kernels.lanes import (
    WIDTH,
    any_lane,
    floor,
    gather,
    lane_numbers,
    load,
    maximum,
    minimum,
    spread,
    sqrt,
    store,
    where,
)
from splat_slam.kernels.maths import add, apply, rotation_of
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.keyframe import Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.planning.depth import smooth_image
from splat_slam.planning.layer import space_of
from splat_slam.planning.voxels import OCCUPIED, SIDE
from splat_slam.sensor.rectify import INVERSE_DEPTH, IdealImage
from splat_slam.sensor.surface import Surface

BLOCK, BLOCKS_PER_CHUNK = 8, 6
DISTANCE, WEIGHT, RED, PLANES = 0, 1, 2, 5  # the first and the colours are sums, to be divided by the weight
FINEST_M, MAX_SURFACE_VOXELS = 0.01, 3_000_000  # a larger map gets larger voxels, and so needs about 1 GB at most
BAND, BAND_PER_M2 = 2.0, 0.001  # around a reading: in voxels, and more with the square of its distance
MIN_FACING, EDGE_FACING = 0.15, 0.5
MAX_RANGE_M = 10.0
BLOCKS_PER_CALL = 512


class Mesh(NamedTuple):
    vertices: Array
    colors: Array
    """uint8 [N, 3]"""
    faces: Array
    """[M, 3], anticlockwise as seen from the open side."""


def mesh_of(
    saved: SavedMap,
    settings: Settings,
    workers: Workers = SERIAL,
    progress: Callable[[list[Keyframe]], Iterable[Keyframe]] = iter,
) -> Mesh:
    """Only where the voxel layer has a surface, so what has gone from that is not in the mesh either."""
    planning = PlanningSettings(range_m=min(max(settings.sensor.max_depth_m, 1), MAX_RANGE_M))
    space = space_of(replace(saved, space=None, poses={}), settings.model_copy(update={"planning": planning}))
    coarse_m, snapshot = planning.voxel_m, saved.snapshot
    cells = [np.argwhere(brick >= OCCUPIED) + np.multiply(key, SIDE) for key, brick in space.bricks.items()]
    if not sum(map(len, cells)):
        raise InputError("the map has no surface")
    corners_m = np.vstack(cells) * coarse_m
    voxel_m = max(FINEST_M, coarse_m * math.sqrt(len(corners_m) / MAX_SURFACE_VOXELS))
    blocks = _blocks_over(corners_m - voxel_m, corners_m + coarse_m + voxel_m, BLOCK * voxel_m)
    sums = np.zeros((len(blocks), PLANES, BLOCK**3), np.float32)
    for keyframe in progress([each for each in saved.keyframes if each.id not in snapshot.fragments]):
        image = smooth_image(keyframe, settings.sensor, with_color=True)
        _integrate_image(blocks, sums, image, snapshot.anchors[keyframe.id], voxel_m, planning.range_m, workers)
    mesh = _extract(blocks, sums)
    return mesh._replace(vertices=mesh.vertices * voxel_m)


def _blocks_over(low_m: Array, high_m: Array, block_m: float) -> Array:
    low, high = (np.floor(each / block_m).astype(np.int64) for each in (low_m, high_m))
    steps = itertools.product(range((high - low).max() + 1), repeat=3)
    return _distinct(np.vstack([_distinct(np.minimum(low + step, high))[0] for step in steps]))[0]


def _distinct(rows: Array) -> tuple[Array, Array, Array]:
    """As np.unique with its indices, for whole coordinates [N, 3], and far sooner."""
    low = rows.min(axis=0)
    codes = np.ravel_multi_index(tuple((rows - low).T), rows.max(axis=0) - low + 1)
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return rows[firsts], firsts, inverse


def _integrate_image(
    blocks: Array,
    sums: Array,
    image: IdealImage,
    T_world_camera: Pose,
    voxel_m: float,
    range_m: float,
    workers: Workers,
) -> None:
    T, inverse_depth, camera = invert(T_world_camera), image.inverse_depth, image.camera
    corners = (blocks * (BLOCK * voxel_m)) @ T[:3, :3].T + T[:3, 3]
    reach_m, (x, y, z) = 2 * BLOCK * voxel_m, corners.T
    is_near = (np.abs(x) < z * camera.width / camera.fx + reach_m) & (
        np.abs(y) < z * camera.height / camera.fy + reach_m
    )
    chosen = np.flatnonzero(is_near & (z < range_m + reach_m))
    # How squarely each pixel's surface faces it: this turns a difference of depth into a distance from the surface.
    surface, facing = Surface(inverse_depth, camera), np.full(inverse_depth.shape, EDGE_FACING, np.float32)
    points, normals = np.split(surface.at(pixels := np.flatnonzero(surface.is_smooth)), 2)
    facing.ravel()[pixels] = ((points * normals).sum(axis=0) / points[2]).clip(MIN_FACING)
    given = chosen, corners, T * voxel_m, image.planes, inverse_depth, facing, camera.intrinsics, voxel_m
    workers.run(_integrate, len(chosen), BLOCKS_PER_CALL, *given, sums)


@kernel
def _integrate(
    first: int,
    end: int,
    chosen: Array,
    corners: Array,
    steps: Array,
    planes: Array,
    inverse_depth: Array,
    facing: Array,
    intrinsics: Array,
    voxel_m: float,
    sums: Array,
) -> None:
    R, row = rotation_of(steps), floor(lane_numbers() * (1 / BLOCK))
    for block in chosen[first:end]:
        origin = spread(corners[block, 0]), spread(corners[block, 1]), spread(corners[block, 2])
        for index in range(0, BLOCK**3, WIDTH):
            voxel = spread(index // BLOCK**2), row + index // BLOCK % BLOCK, lane_numbers() - row * BLOCK
            point = add(apply(R, voxel), origin)
            (u, v), z = pixel_of(point, intrinsics), point[2]
            if not any_lane((z > 0.0) & is_inside(u, v, planes)):
                continue
            measured, pixel = sample_depth(inverse_depth, u, v)[0], nearest_pixel(u, v, planes)[0]
            square, band = gather(facing, pixel, 0), BAND * voxel_m + BAND_PER_M2 * z * z
            distance = (1.0 / measured - z) * square
            # Behind an outline there may be nothing at all, so a reading counts for less the further back it reaches.
            weight = sqrt(square) / (0.5 + z * z * z) * minimum(maximum(1.0 + distance / band, 0.0), 1.0)
            weight = where((z > 0.0) & (measured > 0.0), weight, 0.0)
            if not any_lane(weight > 0.0):
                continue
            at = block * PLANES * BLOCK**3 + index
            store(sums, at, load(sums, at) + where(weight > 0.0, weight * minimum(distance, band), 0.0))
            store(sums, at + WEIGHT * BLOCK**3, load(sums, at + WEIGHT * BLOCK**3) + weight)
            for plane in range(INVERSE_DEPTH):
                place = at + (RED + plane) * BLOCK**3
                store(sums, place, load(sums, place) + weight * gather(planes, pixel, plane * facing.size))


def _extract(blocks: Array, sums: Array) -> Mesh:
    """In voxels, chunk by chunk. Each takes the first voxels of the next, so that they join."""
    from skimage.measure import marching_cubes

    numbers = {block: number for number, block in enumerate(map(tuple, blocks.tolist()))}
    count, side = BLOCKS_PER_CHUNK + 1, BLOCKS_PER_CHUNK * BLOCK + 1
    offsets, parts, total = np.array(list(itertools.product(range(count), repeat=3))), [], 0
    for corner in _distinct(blocks // BLOCKS_PER_CHUNK)[0] * BLOCKS_PER_CHUNK:
        dense = np.zeros((PLANES, count, BLOCK, count, BLOCK, count, BLOCK), np.float32)
        for (i, j, k), block in zip(offsets.tolist(), map(tuple, (corner + offsets).tolist())):
            if block in numbers:
                dense[:, i, :, j, :, k] = sums[numbers[block]].reshape(PLANES, BLOCK, BLOCK, BLOCK)
        dense = dense.reshape(PLANES, *[count * BLOCK] * 3)[:, :side, :side, :side]
        is_seen = dense[WEIGHT] > 0
        cubes = np.zeros_like(is_seen)  # by their last corner, as scikit-image takes them
        shifts = itertools.product((slice(side - 1), slice(1, side)), repeat=3)
        cubes[1:, 1:, 1:] = np.logical_and.reduce([is_seen[shift] for shift in shifts])
        weights = np.maximum(dense[WEIGHT], 1e-12)
        try:
            vertices, faces, _, _ = marching_cubes(dense[DISTANCE] / weights, 0, mask=cubes)
        except (ValueError, RuntimeError):  # no surface here
            continue
        x, y, z = np.rint(vertices).astype(int).T
        parts.append((vertices + corner * float(BLOCK), (dense[RED:, x, y, z] / weights[x, y, z]).T, faces + total))
        total += len(vertices)
    if not parts:
        raise InputError("the map has no surface")
    vertices, colors, faces = map(np.concatenate, zip(*parts))
    _, kept, merged = _distinct(np.rint(vertices * 16).astype(np.int64))
    faces = merged[faces]
    return Mesh(
        vertices[kept],
        np.rint(255 * colors[kept].clip(0, 1)).astype(np.uint8),
        faces[(faces != np.roll(faces, 1, 1)).all(1)],
    )
