"""Writes a recording with known poses as the COLMAP folder that structure from motion would make of its colour."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import invert, to_position_quaternion, transform
from splat_slam.io.files import write_atomically
from splat_slam.io.trajectory import format_stamp
from splat_slam.sensor.codec import encode_png
from splat_slam.sensor.frame import MASKED, Frame

NAMES = "images", "sparse"
DETECT_EVERY, MAX_NEW_CORNERS, CORNER_QUALITY, CORNER_GAP_PX = 10, 500, 0.01, 5
MAX_DEPTH_ERROR = 0.02  # of the depth; a point further than this behind the surface is hidden
MIN_TRACK_LENGTH = 2


class _Image(NamedTuple):
    name: str
    T_camera_world: Pose
    point_ids: Array
    pixels: Array
    """[N, 2], where it shows those points."""


def write_colmap(folder: Path, pinhole: Pinhole, frames: Iterable[Frame], T_world_cameras: Iterable[Pose]) -> int:
    """Returns the number of points. Depth only lifts the corners and tells where they are hidden."""
    images, points, colors = list[_Image](), np.empty((0, 3)), np.empty((0, 3), np.uint8)
    for frame, T_world_camera in zip(frames, T_world_cameras):
        name, T_camera_world = f"{format_stamp(frame.stamp_ns)}.png", invert(T_world_camera)
        write_atomically(folder / "images" / name, encode_png(frame.color))
        depth_m = np.where(frame.depth > MASKED, frame.depth * frame.depth_unit_m, 0)
        if len(images) % DETECT_EVERY == 0:
            _, taken = _visible(transform(T_camera_world, points), depth_m, pinhole)
            corners = _new_corners(frame.color, depth_m > 0, taken)
            u, v = corners.T
            points = np.vstack([points, transform(T_world_camera, pinhole.rays(corners) * depth_m[v, u, None])])
            colors = np.vstack([colors, frame.color[v, u]])
        images.append(_Image(name, T_camera_world, *_visible(transform(T_camera_world, points), depth_m, pinhole)))
    kept = np.bincount(np.concatenate([image.point_ids for image in images]), minlength=len(points)) >= MIN_TRACK_LENGTH
    cx, cy = pinhole.cx + 0.5, pinhole.cy + 0.5  # COLMAP's first pixel has its centre at (0.5, 0.5)
    for name, lines in {
        "cameras": [f"1 PINHOLE {pinhole.width} {pinhole.height} {pinhole.fx} {pinhole.fy} {cx} {cy}"],
        "images": _image_lines(images, kept),
        "points3D": _point_lines(images, kept, points, colors),
    }.items():
        write_atomically(folder / "sparse" / "0" / f"{name}.txt", "".join(f"{line}\n" for line in lines).encode())
    return int(kept.sum())


def _visible(points_camera: Array, depth_m: Array, pinhole: Pinhole) -> tuple[Array, Array]:
    """The indices [N] and the pixels [N, 2] of the points that the image shows."""
    ahead = np.flatnonzero(points_camera[:, 2] > 0)
    pixels = pinhole.project(points_camera[ahead])
    inside = ((pixels > -0.5) & (pixels < (pinhole.width - 0.5, pinhole.height - 0.5))).all(axis=1)
    ids, pixels = ahead[inside], pixels[inside]
    u, v = np.rint(pixels).astype(int).T
    shown = np.abs(depth_m[v, u] / points_camera[ids, 2] - 1) < MAX_DEPTH_ERROR
    return ids[shown], pixels[shown]


def _new_corners(color: Array, has_depth: Array, taken: Array) -> Array:
    """int [N, 2], apart from the pixels [M, 2] that are taken."""
    near_taken = np.zeros(has_depth.shape, np.uint8)
    near_taken[tuple(np.rint(taken).astype(int).T[::-1])] = 1
    near_taken = cv2.dilate(near_taken, np.ones((2 * CORNER_GAP_PX - 1,) * 2, np.uint8))
    grey, free = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), has_depth & (near_taken == 0)
    corners = cv2.goodFeaturesToTrack(grey, MAX_NEW_CORNERS, CORNER_QUALITY, CORNER_GAP_PX, mask=free.view(np.uint8))
    return np.reshape([] if corners is None else corners, (-1, 2)).astype(int)


def _image_lines(images: list[_Image], kept: Array) -> Iterator[str]:
    """Two for each: `id qw qx qy qz tx ty tz camera name`, then `u v point` repeated, with -1 for no point."""
    for number, image in enumerate(images, start=1):
        x, y, z, qx, qy, qz, qw = to_position_quaternion(image.T_camera_world)
        yield f"{number} {qw} {qx} {qy} {qz} {x} {y} {z} 1 {image.name}"
        point_ids = np.where(kept[image.point_ids], image.point_ids + 1, -1).tolist()
        yield " ".join(f"{u:.2f} {v:.2f} {point}" for (u, v), point in zip((image.pixels + 0.5).tolist(), point_ids))


def _point_lines(images: list[_Image], kept: Array, points: Array, colors: Array) -> Iterator[str]:
    """`id x y z red green blue error`, then `image place` repeated."""
    tracks: list[list[str]] = [[] for _ in points]
    for number, image in enumerate(images, start=1):
        for place, point_id in enumerate(image.point_ids.tolist()):
            tracks[point_id].append(f"{number} {place}")
    for index in np.flatnonzero(kept):
        yield " ".join(map(str, [index + 1, *points[index].tolist(), *colors[index].tolist(), 0, *tracks[index]]))
