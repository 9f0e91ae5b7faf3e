"""Depth for a few pixels of a photograph, from the sparse points that it probably shows."""

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert, transform
from splat_slam.map.photos import PhotoSet
from splat_slam.sensor.rectify import IdealImage

MAX_POINTS = 20_000
MAX_COLOR_ERROR = 0.12
BLOCKS_ACROSS, MAX_BEHIND = 24, 1.15
"""A point counts as hidden if it is so many times as far as the nearest in its block of the image."""


def thinned(photos: PhotoSet) -> tuple[Array, Array]:
    """Some of the points, all finite, and their colours."""
    every = len(photos.points) // MAX_POINTS + 1
    points, colors = photos.points[::every].astype(float), photos.colors[::every]
    is_finite = np.isfinite(points).all(axis=1)
    return points[is_finite], colors[is_finite]


def in_view(points: Array, pinhole: Pinhole, T_world_camera: Pose) -> tuple[Array, Array, Array]:
    """The numbers [N], the nearest pixels [N, 2] and the depths [N] of the points that fall in the image."""
    seen = transform(invert(T_world_camera), points)
    ahead = np.flatnonzero(seen[:, 2] > 0)
    pixels = np.rint(pinhole.project(seen[ahead]))
    inside = ((pixels >= 0) & (pixels < (pinhole.width, pinhole.height))).all(axis=1)
    return ahead[inside], pixels[inside].astype(int), seen[ahead[inside], 2]


def depth_hints(points: Array, colors: Array, image: IdealImage, T_world_camera: Pose) -> tuple[Array, Array]:
    """Flat pixel indices, and their depths. Some are wrong: nothing says for certain which points are hidden."""
    numbers, pixels, depths = in_view(points, image.camera, T_world_camera)
    (u, v), width = pixels.T, image.camera.width
    blocks = v * BLOCKS_ACROSS // width * BLOCKS_ACROSS + u * BLOCKS_ACROSS // width
    nearest = np.full(blocks.max(initial=0) + 1, np.inf)
    np.minimum.at(nearest, blocks, depths)
    matches = np.abs(image.color[:, v, u].T - colors[numbers]).max(axis=1) < MAX_COLOR_ERROR
    kept = matches & (depths < MAX_BEHIND * nearest[blocks]) & (image.inside[v, u] > 0)
    return (v * width + u)[kept], depths[kept]
