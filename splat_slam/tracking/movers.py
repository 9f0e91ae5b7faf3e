"""Finds what moves, by comparing each keyframe's depth with the last few.

A surface moves if it stands where one of them saw empty space. It also moves if it is new, and close to something that
moved before or has just left its place: that is all there is to see of someone who walks ahead. The rest of the body
is found by spreading over the surface. Something that stops is part of the scene again once the witnesses have aged.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.imaging import is_inside, nearest_pixel, pixel_of
from splat_slam.kernels.lanes import WIDTH, absolute, gather, lane_numbers, maximum, spread, where
from splat_slam.kernels.maths import add, apply, read_row, rotation_of, scale, translation_of, write_row
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import DEPTH_NOISE, DEPTH_SHARE, NEIGHBOURS, free_space_limits

AGES = 1, 2, 4, 7  # in keyframes
MAX_AGE_NS = 2 * NS_PER_S  # the keyframe before always counts
MARGIN = 3.0  # in depth tolerances
STEP = 2  # the search takes every second pixel, and the sizes below are in those
MIN_SHARE, MAX_SHARE = 0.006, 0.8  # less is a ragged depth edge, and more is a wrong pose
STRIDE_M = 0.4  # how far a body's depth may change between keyframes
BODY_M, SETTLED_COST = 0.9, 4.0  # how far a body reaches; a surface that was there before counts as longer
MAX_DEPTH_STEP = 0.05
BESIDE, RIM = np.ones((9, 9), np.uint8), np.ones((5, 5), np.uint8)

# What a witness says of a point. The greatest counts.
UNSEEN, HIDDEN, SEEN_MOVING, SEEN_STILL, IN_FREE_SPACE = range(5)


class _Witness(NamedTuple):
    stamp_ns: int
    T_odom_camera: Pose
    camera: Pinhole
    planes: Array
    """Inverse depth, the limit of free space, and 1 where something moved."""


class MoverDetector:
    def __init__(self) -> None:
        self._witnesses: deque[_Witness] = deque(maxlen=max(AGES))

    def find(self, image: IdealImage, T_odom_camera: Pose, stamp_ns: int) -> Array | None:
        """A mask [H, W] for a new keyframe, if anything in it moves. The keyframe then becomes a witness itself."""
        witnesses, inverse_depth = self._witnesses, image.inverse_depth[::STEP, ::STEP]
        while witnesses and (
            witnesses[0].planes[0].shape != inverse_depth.shape
            or (len(witnesses) > 1 and abs(stamp_ns - witnesses[0].stamp_ns) > MAX_AGE_NS)
        ):
            witnesses.popleft()
        limits = free_space_limits(image.inverse_depth, MARGIN)[::STEP, ::STEP]
        planes = np.array([inverse_depth, limits, np.zeros_like(limits)])
        new = _Witness(stamp_ns, T_odom_camera, image.camera, planes)
        body = self._bodies(new) if witnesses else None
        witnesses.append(new)
        if body is None or body.mean() > MAX_SHARE:
            return None
        planes[2] = body
        return cv2.resize(cv2.dilate(body, RIM), image.inside.shape[::-1], None, 0, 0, cv2.INTER_NEAREST).view(bool)

    def _bodies(self, new: _Witness) -> Array | None:
        last, inverse_depth = self._witnesses[-1], new.planes[0]
        said = _hear(new, [self._witnesses[-age] for age in {min(age, len(self._witnesses)) for age in AGES}])
        seeds = said == IN_FREE_SPACE
        moved = _large_patches(_hear(last, [new]) == IN_FREE_SPACE) | (last.planes[2] > 0)
        if moved.any():
            with np.errstate(divide="ignore", invalid="ignore"):
                gap_m = 1 / inverse_depth - 1 / cv2.dilate(last.planes[0] * moved, BESIDE)
            seeds |= (said == HIDDEN) & (np.abs(gap_m) < STRIDE_M)
        if not (seeds := _large_patches(seeds)).any():
            return None
        pixel_rad = np.where(said == SEEN_STILL, SETTLED_COST, 1) * (STEP / new.camera.fx)
        return (_distances(seeds, inverse_depth, pixel_rad) < BODY_M).view(np.uint8)


def _large_patches(mask: Array) -> Array:
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, NEIGHBOURS)
    if cv2.countNonZero(solid) <= MIN_SHARE * solid.size:
        return np.zeros_like(mask)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    return (stats[:, cv2.CC_STAT_AREA] > MIN_SHARE * solid.size)[labels] & solid.view(bool)


def _hear(subject: _Witness, witnesses: list[_Witness]) -> Array:
    """What they say of each of the subject's pixels."""
    said, shrink = np.zeros_like(subject.planes[0]), np.float32(1 / STEP)
    for witness in witnesses:
        T = (invert(witness.T_odom_camera) @ subject.T_odom_camera).astype(np.float32)
        cameras = subject.camera.intrinsics * shrink, witness.camera.intrinsics * shrink
        _testify(subject.planes[0], *cameras, T, witness.planes, said)
    return said


@kernel
def _testify(inverse_depth: Array, own: Array, intrinsics: Array, T: Array, planes: Array, said: Array) -> None:
    size = planes[0].size
    for v in range(len(said)):
        for first in range(0, said.shape[1], WIDTH):
            measured = read_row(inverse_depth, v, first)
            ray = (lane_numbers() + first - own[2]) * (1 / own[0]), spread((v - own[3]) / own[1]), spread(1.0)
            point = add(apply(rotation_of(T), scale(ray, 1.0 / measured)), translation_of(T))
            (there_u, there_v), inverse_z = pixel_of(point, intrinsics), 1.0 / point[2]
            pixel = nearest_pixel(there_u, there_v, planes)[0]
            seen, limit = gather(planes, pixel, 0), gather(planes, pixel, size)
            was_there = SEEN_STILL - gather(planes, pixel, 2 * size)
            word = where(absolute(inverse_z - seen) < DEPTH_SHARE * seen + DEPTH_NOISE, was_there, HIDDEN)
            word = where(inverse_z > limit, IN_FREE_SPACE, word)
            knows = (measured > 0.0) & (seen > 0.0) & (inverse_z > 0.0) & is_inside(there_u, there_v, planes)
            write_row(said, v, first, maximum(where(knows, word, UNSEEN), read_row(said, v, first)))


@kernel
def _distances(seeds: Array, inverse_depth: Array, pixel_rad: Array) -> Array:
    """In metres from the seeds, over the surface and never across an edge, by sweeps back and forth."""
    height, width = seeds.shape
    distances = np.where(seeds, 0.0, np.inf)
    for way in 1, -1, 1, -1:
        for v in range(0, height) if way > 0 else range(height - 1, -1, -1):
            for u in range(0, width) if way > 0 else range(width - 1, -1, -1):
                here = inverse_depth[v, u]
                for before_v, before_u in (v - way, u), (v, u - way):
                    if here > 0 and 0 <= before_v < height and 0 <= before_u < width:
                        before = inverse_depth[before_v, before_u]
                        if abs(here - before) < MAX_DEPTH_STEP * here:
                            step_m = max(pixel_rad[v, u], abs(here - before) / here) / here
                            distances[v, u] = min(distances[v, u], distances[before_v, before_u] + step_m)
    return distances
