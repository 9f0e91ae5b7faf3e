"""Finds what moves: surfaces that stand where a recent keyframe saw empty space.

Something that stops is part of the scene again once those keyframes have aged out.
"""

from collections import deque
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import NEIGHBOURS, free_space_limits

AGES = 1, 2, 4, 7  # in keyframes
MAX_AGE_NS = 2 * NS_PER_S  # the keyframe before always counts
MARGIN = 3.0  # in depth tolerances
STEP = 2  # the search takes every second pixel, and the sizes below are in those
MIN_SHARE, MAX_SHARE = 0.006, 0.7  # less is a ragged depth edge, and more is a wrong pose
REACH, BODY_DEPTH_M = 16, 0.15  # a slow mover intrudes only with its front; the rest is nearby, at a like depth
RIM = np.ones((5, 5), np.uint8)


class _Witness(NamedTuple):
    stamp_ns: int
    T_world_camera: Pose
    camera: Pinhole
    limits: Array


class MoverDetector:
    def __init__(self) -> None:
        self._witnesses: deque[_Witness] = deque(maxlen=max(AGES))

    def find(self, image: IdealImage, T_world_camera: Pose, stamp_ns: int) -> Array | None:
        """A mask [H, W] for a new keyframe, if anything in it moves. The keyframe then becomes a witness itself."""
        witnesses = self._witnesses
        while len(witnesses) > 1 and abs(stamp_ns - witnesses[0].stamp_ns) > MAX_AGE_NS:
            witnesses.popleft()
        inverse_depth = image.inverse_depth[::STEP, ::STEP]
        depth_m = 1 / np.maximum(inverse_depth, 1e-3)
        points, intrudes = _rays(image.camera) * depth_m[..., None], np.zeros(depth_m.shape, bool)
        for age in {min(age, len(witnesses)) for age in AGES} - {0}:
            intrudes |= _in_free_space(witnesses[-age], points, T_world_camera)
        witnesses.append(
            _Witness(stamp_ns, T_world_camera, image.camera, free_space_limits(image.inverse_depth, MARGIN))
        )

        solid = cv2.morphologyEx((intrudes & (inverse_depth > 0)).view(np.uint8), cv2.MORPH_OPEN, NEIGHBOURS)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
        is_large = stats[:, cv2.CC_STAT_AREA] > MIN_SHARE * solid.size
        if not is_large[1:].any():
            return None
        body_m = np.where(is_large[labels] & (solid > 0), depth_m, np.float32(0))
        for _ in range(REACH):
            beside_m = cv2.dilate(body_m, NEIGHBOURS)
            body_m = np.where((body_m == 0) & (np.abs(depth_m - beside_m) < BODY_DEPTH_M), beside_m, body_m)
        mask = cv2.resize(
            cv2.dilate((body_m > 0).view(np.uint8), RIM), image.inside.shape[::-1], None, 0, 0, cv2.INTER_NEAREST
        )
        return mask.view(bool) if mask.mean() < MAX_SHARE else None


@lru_cache(maxsize=2)
def _rays(camera: Pinhole) -> Array:
    return camera.rays(camera.pixels()[::STEP, ::STEP]).astype(np.float32)


def _in_free_space(witness: _Witness, points: Array, T_world_camera: Pose) -> Array:
    projection = witness.camera.K @ (invert(witness.T_world_camera) @ T_world_camera)[:3]
    x, y, z = cv2.split(cv2.transform(points, projection))
    inverse_z = 1 / np.maximum(z, 1e-3)
    limits = cv2.remap(witness.limits, x * inverse_z, y * inverse_z, cv2.INTER_NEAREST, borderValue=np.inf)
    return (inverse_z > limits) & (z > 0)
