"""Writes what a depth image saw, and where the robot has been, into voxels.

A voxel is free only if the readings lie behind it and no patch of missing depth touches it. One view decides: the
newest, unless it is from so much further away that it could have missed something thin.
"""

import itertools
import math

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import PlanningSettings
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert, transform
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.imaging import MAX_DEPTH_STEP, is_inside, nearest_pixel, pixel_of
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    bytes_at,
    floor,
    gather,
    lane_bits,
    lane_numbers,
    lowest_set_bit,
    spread,
    store,
    where,
)
from splat_slam.kernels.maths import Vector, add, apply, clamp, read_row, rotation_of, scale, translation_of
from splat_slam.planning.voxels import (
    DRIVEN,
    FREE,
    HALF_DIAGONAL,
    OCCUPIED,
    PLACES,
    SIDE,
    UNKNOWN,
    Bricks,
    Key,
    Voxels,
    edit,
    locate,
)
from splat_slam.sensor.rectify import IdealImage

RANGES_M = 2.5, 3.75
CLEARS_FROM = 1.4  # a surface is cleared from at least this many times the distance at which it was seen
IN_FRONT_M = 0.01
CRACK_PX, LINE_PX, AROUND_GAP = 2, 4, np.ones((7, 7), np.uint8)
STEP_SHARE = 0.65
ROW_PARTS, MAX_BEND = 4, 0.4
MAX_HIDDEN_M = 0.018  # a thing with no depth that is thinner may be missed
NO_READING = 1e6  # as an inverse depth: nearer than any voxel
WINDOW_LEVELS, WINDOW_RADII = 7, (2, 3)  # each level has cells twice as wide, and windows of these radii in cells
RIM = HALF_DIAGONAL + 0.25  # in voxels, around the robot: what a check of its own path would touch
_CORNERS = np.array(list(itertools.product((0, 1), repeat=2)))
# How far a surface point is from its voxel's centre, by the low bits of its state.
_OFF_CENTRE = ((np.array(list(itertools.product(range(PLACES), repeat=3))) * 2 - (PLACES - 1)) ** 2).sum(axis=1)


def bricks_in_view(T_world_camera: Pose, camera: Pinhole, settings: PlanningSettings) -> set[Key]:
    brick_m, rays = SIDE * settings.voxel_m, camera.rays(_CORNERS * (camera.width, camera.height) - 0.5)
    tips = transform(T_world_camera, np.vstack([np.zeros(3), rays * settings.range_m])) / brick_m
    keys = _keys_between(tips.min(axis=0), tips.max(axis=0))
    inward = np.cross(rays[[0, 2, 3, 1]], rays[[2, 3, 1, 0]]) @ T_world_camera[:3, :3].T
    is_inside = ((keys + 0.5 - tips[0]) @ inward.T + np.abs(inward).sum(axis=1) / 2 > 0).all(axis=1)
    return set(map(tuple, keys[is_inside].tolist()))


def _keys_between(low: Array, high: Array) -> Array:
    return np.array(list(itertools.product(*(range(math.floor(a), math.floor(b) + 1) for a, b in zip(low, high)))))


def fuse(bricks: Bricks, image: IdealImage, T_world_camera: Pose, settings: PlanningSettings, is_older: bool) -> None:
    """An image that `is_older` than what the bricks hold only fills in, so they can be rebuilt newest first."""
    camera, inverse_depth = image.camera, image.inverse_depth * np.float32(settings.voxel_m)
    free_range_m = min(settings.range_m, MAX_HIDDEN_M * min(camera.fx, camera.fy))  # beyond, it fits between two rays
    lengths = np.array([settings.range_m, IN_FRONT_M, *RANGES_M, free_range_m], np.float32) / np.float32(
        settings.voxel_m
    )
    T = T_world_camera.copy()
    T[:3, 3] /= settings.voxel_m  # the kernels measure in voxels

    def change(keys: Array, copies: Array) -> None:
        view, voxels = (camera.intrinsics, lengths, is_older), _writable(keys, copies)
        if is_older:  # or the space that it frees itself would count against its surfaces
            _mark_surfaces(voxels, T, inverse_depth, *view)
        nearest = _nearest_possible(inverse_depth, (CRACK_PX + 1) * settings.voxel_m / (MAX_HIDDEN_M * camera.fx))
        windows, sizes = _windows(nearest, inverse_depth == 0)
        _mark_free(keys, copies, invert(T), windows, sizes, nearest, *view)
        if not is_older:
            _mark_surfaces(voxels, T, inverse_depth, *view)

    edit(bricks, bricks_in_view(T_world_camera, camera, settings), change)


def _writable(keys: Array, copies: Array) -> Voxels:
    """With 0 for the address of any other brick."""
    low = keys.min(axis=0) - 1
    addresses = np.zeros(keys.max(axis=0) - low + 2, np.int64)
    addresses[tuple((keys - low).T)] = copies.ctypes.data + SIDE**3 * np.arange(len(keys))
    return Voxels(addresses, tuple(low.tolist()))


def _nearest_possible(inverse_depth: Array, crack_limit: float) -> Array:
    """A pixel with no reading may be of something as near as can be, unless it is in a thin gap.

    Sensors lose a line along each outline, which is as near as its nearer side. A crack of a pixel or two can hide
    nothing of any size before the inverse depth `crack_limit`.
    """
    is_missing = inverse_depth == 0
    readings = np.where(is_missing, np.float32(NO_READING), inverse_depth)
    nearer, farther = cv2.dilate(inverse_depth, AROUND_GAP), cv2.erode(readings, AROUND_GAP)
    wider_range = cv2.dilate(nearer, AROUND_GAP) - cv2.erode(farther, AROUND_GAP)
    is_crack, is_line = (
        is_missing & (cv2.morphologyEx(is_missing.view(np.uint8), cv2.MORPH_OPEN, np.ones((width + 1,) * 2)) == 0)
        for width in (CRACK_PX, LINE_PX)
    )
    np.maximum(nearer, crack_limit, out=readings, where=is_crack)
    # Across a step, twice the window holds hardly more of a range. On a slant, it holds twice as much.
    is_step = nearer - farther > np.maximum(MAX_DEPTH_STEP * farther, STEP_SHARE * wider_range)
    np.copyto(readings, nearer, where=is_line & is_step)
    return readings


def _windows(nearest: Array, is_missing: Array) -> tuple[Array, Array]:
    """The nearest reading, and the nearest outline, in windows of many sizes.

    Returns them all in one array [2, N], and each size's radius in pixels, first index, width, height and cell.
    """
    is_outline = is_missing | (nearest > cv2.erode(nearest, None) * (1 + 2 * MAX_DEPTH_STEP))
    planes, windows, sizes, first = [nearest, np.where(is_outline, nearest, np.float32(0))], [], [], 0
    for level in range(1, WINDOW_LEVELS):
        planes = [np.ascontiguousarray(cv2.dilate(each, np.ones((2, 2)), anchor=(0, 0))[::2, ::2]) for each in planes]
        height, width = planes[0].shape
        for radius in (1, *WINDOW_RADII) if level == 1 else WINDOW_RADII:
            square = np.ones((2 * radius + 1,) * 2, np.uint8)
            windows.append([cv2.dilate(each, square, borderValue=NO_READING).ravel() for each in planes])
            sizes.append((radius << level, first, width, height, 1 << level))
            first += width * height
    return np.concatenate(windows, axis=1), np.array(sizes, np.float32).T.copy()


@helper
def _range_of(z: Lanes, lengths: Array) -> Lanes:
    return where(z > lengths[2], 1.0, 0.0) + where(z > lengths[3], 1.0, 0.0)


@helper
def _window_at(u: Lanes, v: Lanes, radius: Lanes, sizes: Array) -> Lanes:
    """The index of the least window that holds the radius, or else of the greatest."""
    first, width, height, cell = spread(sizes[1, 0]), spread(sizes[2, 0]), spread(sizes[3, 0]), spread(sizes[4, 0])
    for size in range(1, sizes.shape[1]):
        is_needed = radius > sizes[0, size - 1]
        first, width = where(is_needed, sizes[1, size], first), where(is_needed, sizes[2, size], width)
        height, cell = where(is_needed, sizes[3, size], height), where(is_needed, sizes[4, size], cell)
    column, row = clamp(floor((u + 0.5) / cell), 0.0, width - 1.0), clamp(floor((v + 0.5) / cell), 0.0, height - 1.0)
    return first + row * width + column


@kernel
def _mark_free(
    keys: Array,
    bricks: Array,
    T_camera_world: Pose,
    windows: Array,
    sizes: Array,
    inverse_depth: Array,
    intrinsics: Array,
    lengths: Array,
    is_older: bool,
) -> None:
    R, ranges, states = rotation_of(T_camera_world), np.empty(WIDTH, np.float32), bricks.reshape(len(bricks), -1)
    for number in range(len(keys)):
        corner = T_camera_world[:3, 3] + (T_camera_world[:3, :3] * (keys[number] * SIDE + 0.5)).sum(axis=1)
        origin = spread(corner[0]), spread(corner[1]), spread(corner[2])
        for at in range(0, SIDE**3, WIDTH):
            point = add(
                apply(R, (spread(at // SIDE**2), spread(at // SIDE % SIDE), lane_numbers() + at % SIDE)), origin
            )
            (u, v), z = pixel_of(point, intrinsics), point[2]
            radius = 0.5 * intrinsics[0] / z
            in_view = (z > 0.0) & (z < lengths[4]) & (radius < sizes[0, -1]) & is_inside(u, v, inverse_depth)
            if not any_lane(in_view):
                continue
            window, measured = (
                _window_at(u, v, radius, sizes),
                gather(inverse_depth, nearest_pixel(u, v, inverse_depth)[0], 0),
            )
            is_free = in_view & ((z + lengths[1]) * measured < 1.0)
            is_free &= (z + HALF_DIAGONAL) * gather(windows, window, windows.shape[1]) < 1.0
            free, cleared = lane_bits(is_free), lane_bits((z + HALF_DIAGONAL) * gather(windows, window, 0) < 1.0)
            store(ranges, 0, _range_of(z, lengths))
            while free:
                lane = lowest_set_bit(free)
                free &= free - 1
                state, new = states[number, at + lane], FREE + int(ranges[lane])
                if state >= OCCUPIED:
                    if cleared >> lane & 1 and not is_older and new - FREE < state // OCCUPIED:
                        states[number, at + lane] = new
                elif state < FREE or new < state:
                    states[number, at + lane] = new


@kernel
def _mark_surfaces(
    voxels: Voxels, T_world_camera: Pose, inverse_depth: Array, intrinsics: Array, lengths: Array, is_older: bool
) -> None:
    """Of a voxel's points, one that was seen from nearest stays, and of those the most central."""
    whole, local, found = np.floor(T_world_camera[:3, 3]), T_world_camera.copy(), np.empty((4, WIDTH), np.float32)
    local[:3, 3] -= whole  # float32 is too coarse far from the origin
    R, t, (x0, y0, z0) = rotation_of(local), translation_of(local), whole.astype(np.int64)
    for v in range(len(inverse_depth)):
        for u in range(0, inverse_depth.shape[1], WIDTH):
            here, above = read_row(inverse_depth, v, u), read_row(inverse_depth, max(v - 1, 0), u)
            slope = read_row(inverse_depth, min(v + 1, len(inverse_depth) - 1), u) - here
            # On a distant floor the rows lie voxels apart. Where three lie in one plane, so does what is between.
            apart = absolute(slope) / (here * here)
            has_gap = (
                (absolute(here - above - slope) < MAX_BEND * absolute(slope)) & (apart > 0.8) & (apart < ROW_PARTS)
            )
            for part in range(ROW_PARTS if any_lane(has_gap) else 1):
                z, row = 1.0 / (here + slope * (part / ROW_PARTS)), v + part / ROW_PARTS
                ray = (
                    (lane_numbers() + u - intrinsics[2]) / intrinsics[0],
                    spread((row - intrinsics[3]) / intrinsics[1]),
                )
                point = add(apply(R, scale((*ray, spread(1.0)), z)), t)
                hits = lane_bits(z < lengths[0] + 1.0) & (lane_bits(has_gap) if part else -1)
                _put(voxels, (x0, y0, z0), point, 1.0 + _range_of(CLEARS_FROM * z, lengths), hits, is_older, found)


@helper
def _put(voxels: Voxels, origin: Key, point: Vector, code: Lanes, hits: int, is_older: bool, found: Array) -> None:
    for axis in range(3):
        store(found, axis * WIDTH, floor(point[axis]))
        code = code * PLACES + clamp(floor((point[axis] - floor(point[axis])) * PLACES), 0.0, PLACES - 1.0)
    store(found, 3 * WIDTH, code)
    while hits:
        lane = lowest_set_bit(hits)
        hits &= hits - 1
        x, y, z = origin[0] + int(found[0, lane]), origin[1] + int(found[1, lane]), origin[2] + int(found[2, lane])
        (address, index), new = locate(voxels, x, y, z), int(found[3, lane])
        if address and _replaces(new, int(bytes_at(address)[index]), is_older):
            bytes_at(address)[index] = new


@helper
def _replaces(new: int, state: int, is_older: bool) -> bool:
    if state >= OCCUPIED:
        return (new & -OCCUPIED) + _OFF_CENTRE[new % OCCUPIED] < (state & -OCCUPIED) + _OFF_CENTRE[state % OCCUPIED]
    return not is_older or state < FREE or state - FREE >= new // OCCUPIED


def bricks_of_bodies(places: Array, settings: PlanningSettings) -> set[Key]:
    reach_m = max(settings.robot_radius_m, settings.body_height_m) + RIM * settings.voxel_m
    boxes = np.floor(np.hstack([places[:, :3] - reach_m, places[:, :3] + reach_m]) / (SIDE * settings.voxel_m))
    return {tuple(key) for box in np.unique(boxes, axis=0) for key in _keys_between(box[:3], box[3:]).tolist()}


def sweep(bricks: Bricks, places: Array, settings: PlanningSettings) -> bool:
    """Opens the unseen space that a body took up. True if there was any.

    `places` [N, 4] are positions, and 1 for a cylinder that stands there or 0 for a ball around it.
    """
    sizes = np.array([settings.robot_radius_m, settings.body_height_m]) / settings.voxel_m + RIM
    positions, stands = places[:, :3] / settings.voxel_m - 0.5, places[:, 3] > 0

    def change(keys: Array, copies: Array) -> None:
        _sweep(_writable(keys, copies), positions, stands, *sizes)

    return edit(bricks, bricks_of_bodies(places, settings), change)


@kernel
def _sweep(voxels: Voxels, positions: Array, stands: Array, radius: float, height: float) -> None:
    for number in range(len(positions)):
        px, py, pz = positions[number]
        for x in range(math.ceil(px - radius), math.floor(px + radius) + 1):
            for y in range(math.ceil(py - radius), math.floor(py + radius) + 1):
                room = radius**2 - (x - px) ** 2 - (y - py) ** 2
                if room < 0:
                    continue
                low, high = (pz, pz + height) if stands[number] else (pz - math.sqrt(room), pz + math.sqrt(room))
                for z in range(math.ceil(low), math.floor(high) + 1):
                    address, index = locate(voxels, x, y, z)
                    if address and bytes_at(address)[index] == UNKNOWN:
                        bytes_at(address)[index] = DRIVEN
