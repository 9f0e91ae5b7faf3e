"""Spares a crowded view the Gaussians that stand behind solid surfaces, which a small, early render finds."""

import itertools
import math

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.workers import Workers
from splat_slam.map.update import Chunk, shared_degree
from splat_slam.splats.conventions import FILTER_PX2, NEAR_M
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE
from splat_slam.splats.draw import draw
from splat_slam.splats.table import HORIZON_CELL, Scene

CROWD, OCCLUDERS = 150_000, 60_000  # Gaussians
SOLID_ALPHA = 0.9
THICKNESS_SHARE, THICKNESS_M = 0.15, 0.15  # of a surface: what lies so close behind it is still part of it
CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


def unhidden_scene(chunks: list[Chunk], poses: Array, camera: Pinhole, device: str, workers: Workers) -> Scene:
    """`poses` are T_camera_anchor of the chunks."""
    counts = np.array([chunk.count for chunk in chunks])
    if counts.sum() < CROWD:
        return Scene([chunk.table for chunk in chunks], poses, degree=shared_degree(chunks))
    bounds = np.array([chunk.bounds for chunk in chunks])
    corners = bounds[:, CORNERS, range(3)] @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
    order = np.argsort(np.linalg.norm(corners.mean(axis=1), axis=1), kind="stable")
    nearest = order[counts[order].cumsum() <= OCCLUDERS]
    horizon = _horizon(Scene([chunks[index].table for index in nearest], poses[nearest]), camera, device, workers)
    seen = np.flatnonzero(_reach_horizon(corners, camera.intrinsics, horizon))
    return Scene([chunks[index].table for index in seen], poses[seen], horizon, shared_degree(chunks))


def _horizon(scene: Scene, camera: Pinhole, device: str, workers: Workers) -> Array:
    """Each cell is drawn as one pixel, and takes the greatest depth of its neighbours."""
    small = camera.scaled(1 / HORIZON_CELL)
    planes = draw(scene, small, FILTER_PX2 / HORIZON_CELL**2, device, workers)
    alpha, weighted = planes[ALPHA_PLANE], planes[DEPTH_PLANE]
    depth_m = np.full(alpha.shape, np.inf, np.float32)
    np.divide(alpha, weighted, out=depth_m, where=(alpha > SOLID_ALPHA) & (weighted > 0))
    return cv2.dilate(depth_m * (1 + THICKNESS_SHARE) + THICKNESS_M, None)


@kernel
def _reach_horizon(corners: Array, intrinsics: Array, horizon: Array) -> Array:
    """Whether each box [N, 8, 3] comes nearer than the horizon, anywhere in the rectangle that it covers."""
    seen = np.ones(len(corners), np.bool_)
    for number, box in enumerate(corners):
        nearest = box[:, 2].min()
        if nearest > NEAR_M:
            u = (box[:, 0] / box[:, 2] * intrinsics[0] + intrinsics[2]) / HORIZON_CELL
            v = (box[:, 1] / box[:, 2] * intrinsics[1] + intrinsics[3]) / HORIZON_CELL
            rows = horizon[max(0, math.floor(v.min())) : max(0, math.floor(v.max()) + 2)]
            seen[number] = (rows[:, max(0, math.floor(u.min())) : max(0, math.floor(u.max()) + 2)] > nearest).any()
    return seen
