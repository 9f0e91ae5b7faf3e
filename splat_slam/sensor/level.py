"""Which way is up, from the floor, table tops and walls in one depth image."""

import math

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import T_BODY_OPTICAL, invert, level_frame
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import Surface

MAX_SAMPLES, MAX_SEEDS = 4000, 200
SAME_PLANE = math.cos(math.radians(8))
MAX_TILT = math.cos(math.radians(70))
MAX_WALL_TILT = math.sin(math.radians(30))
MIN_SHARE = 0.04
MIN_SLOPE, MAX_SLOPE = math.cos(math.radians(5)), math.cos(math.radians(20))
T_OPTICAL_BODY = invert(T_BODY_OPTICAL)


def level_start(
    image: IdealImage, gravity_up: Array | None, T_camera_body: Pose = T_OPTICAL_BODY, is_level: bool = False
) -> Pose:
    """T_map_camera, for a map with its origin at a body, z up, and x the way that the body faces.

    Unless the body `is_level`, the floor decides. Gravity overrules either on a slope, but not if it is far off.
    """
    up = T_camera_body[:3, 2]
    if not is_level:
        found = find_up(image, up if gravity_up is None else gravity_up)
        up = found if gravity_up is None or found @ gravity_up > MAX_SLOPE else find_up(image, up)
    if gravity_up is not None and MAX_SLOPE < up @ gravity_up < MIN_SLOPE:
        up = gravity_up
    return invert(level_frame(T_camera_body, up, forward=T_camera_body[:3, 0]))


def find_up(image: IdealImage, guess: Array) -> Array:
    """A unit vector in the camera's frame. `guess` must be within 70° of it, and stands if nothing tells."""
    surface = Surface(image.inverse_depth, image.camera)
    pixels = np.flatnonzero(surface.is_smooth)
    normals = -surface.at(pixels[:: len(pixels) // MAX_SAMPLES + 1])[3:].T.astype(float)
    directions = _common_directions(normals)
    if floors := [each for each in directions if each @ guess > MAX_TILT]:
        # A leaning screen or cushion may face up too; only the true vertical is square to the other planes.
        up = max(floors, key=lambda each: _squareness(normals, each) * (each @ guess))
        if up @ guess > MAX_WALL_TILT:
            return up
    for wall in directions[:1]:
        if abs(wall @ guess) < MAX_WALL_TILT:
            up = guess - wall * (wall @ guess)
            return up / np.linalg.norm(up)
    return guess


def _common_directions(normals: Array) -> list[Array]:
    """Those that many normals share, the most common first."""
    directions, enough = [], max(1, MIN_SHARE * len(normals))
    while len(normals) >= enough:
        seeds = normals[:: len(normals) // MAX_SEEDS + 1]
        direction = seeds[(seeds @ normals.T > SAME_PLANE).sum(axis=1).argmax()]
        for _ in range(3):
            members = normals @ direction > SAME_PLANE
            direction = np.median(normals[members], axis=0)
            direction /= np.linalg.norm(direction)
        if members.sum() < enough:
            break
        directions.append(direction)
        normals = normals[~members]
    return directions


def _squareness(normals: Array, up: Array) -> float:
    """The share of surfaces that would be level or upright."""
    along = np.abs(normals @ up)
    return float(np.mean((along > SAME_PLANE) | (along < math.sqrt(1 - SAME_PLANE**2))))
