"""A rough pose from matched corners, for when the camera has moved too far for the alignment to find it."""

from typing import NamedTuple

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import from_twist, invert
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import count_bits
from splat_slam.sensor.rectify import IdealImage

CORNER = np.dtype([("descriptor", "<i8", 4), ("slopes", "<f4", 2), ("inverse_depth", "<f4")])
"""Its ray is (*slopes, 1). An inverse depth of 0 is no reading."""

MAX_CORNERS = 500
MIN_MATCHES = 12
MAX_BITS_APART = 64
MAX_ERROR_RAD = 0.012


class Match(NamedTuple):
    T_known_seen: Pose
    inliers: int


def find_corners(image: IdealImage) -> Array:
    detector = cv2.ORB_create(MAX_CORNERS, 1.3, 3, 16, scoreType=cv2.ORB_FAST_SCORE, fastThreshold=8)
    mask = cv2.erode(image.inside.astype(np.uint8), None, iterations=3)
    points, descriptors = detector.detectAndCompute(cv2.convertScaleAbs(image.intensity, alpha=255), mask)
    corners = np.zeros(len(points), CORNER)
    if points:
        pixels = cv2.KeyPoint_convert(points)
        u, v = np.rint(pixels).astype(int).T
        corners["descriptor"], corners["inverse_depth"] = descriptors.view("<i8"), image.inverse_depth[v, u]
        corners["slopes"] = image.camera.rays(pixels)[:, :2]
    return corners


def locate(known: Array, seen: Array) -> Match | None:
    """Where the camera that saw some corners is, from the one that knows their depth."""
    known = known[known["inverse_depth"] > 0]
    first, second = _mutual_matches(known["descriptor"].copy(), seen["descriptor"].copy())
    if len(first) < MIN_MATCHES:
        return None
    points = np.column_stack([known["slopes"][first], np.ones(len(first))]) / known["inverse_depth"][first, None]
    search = {"iterationsCount": 300, "reprojectionError": MAX_ERROR_RAD, "flags": cv2.SOLVEPNP_AP3P}
    found, turn, shift, inliers = cv2.solvePnPRansac(points, seen["slopes"][second], np.eye(3), None, **search)
    if not found or len(inliers) < MIN_MATCHES or not np.isfinite(twist := np.concatenate([shift, turn]).ravel()).all():
        return None
    return Match(invert(from_twist(twist)), len(inliers))


@helper
def bits_apart(a: Array, i: int, b: Array, j: int) -> int:
    low = count_bits(a[i, 0] ^ b[j, 0]) + count_bits(a[i, 1] ^ b[j, 1])
    return low + count_bits(a[i, 2] ^ b[j, 2]) + count_bits(a[i, 3] ^ b[j, 3])


@kernel
def _mutual_matches(a: Array, b: Array) -> tuple[Array, Array]:
    """The indices of the descriptors that are each other's nearest. A best match is its distance above its index."""
    none = MAX_BITS_APART << 32
    best_of_a, best_of_b = np.full(len(a), none), np.full(len(b), none)
    for i in range(len(a)):
        best = none
        for j in range(len(b)):
            distance = bits_apart(a, i, b, j) << 32
            best, best_of_b[j] = min(best, distance | j), min(best_of_b[j], distance | i)
        best_of_a[i] = best
    pairs, count = np.empty((2, len(a)), np.int64), 0
    for i in range(len(a)):
        j = best_of_a[i] & 0xFFFFFFFF
        if best_of_a[i] < none and best_of_b[j] & 0xFFFFFFFF == i:
            pairs[0, count], pairs[1, count], count = i, j, count + 1
    return pairs[0, :count], pairs[1, :count]
