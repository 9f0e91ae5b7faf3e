"""New Gaussians for what a keyframe sees and the map lacks: flat discs on the surface, larger where it is plain."""

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import Surface, depth_tolerance
from splat_slam.splats import table as gaussians
from splat_slam.splats.cpu.layout import DEPTH_PLANE

COVERED_ALPHA = 0.6
# A square of this side, in pixels, gets one Gaussian if this share of it is missing and its colours vary less.
CELLS = (4, 0.9, 0.03), (2, 0.2, np.inf)
SIGMA_PER_SIDE = 0.55
THICKNESS = 0.1  # of the disc's radius
MAX_STRETCH = 3.0  # on a surface seen at a slant
OPACITY_LOGIT = 2.0


def missing_pixels(image: IdealImage, planes: Array) -> Array:
    """Where the keyframe has a surface, and the render has none or only a farther one."""
    measured, (inverse_depth, alpha) = image.inverse_depth, planes[DEPTH_PLANE:]
    in_front = ((measured - depth_tolerance(measured)) * alpha > inverse_depth).view(np.uint8)
    # Depth edges flicker by a pixel from frame to frame; that is no new surface.
    in_front = cv2.morphologyEx(in_front, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return (measured > 0) & ((alpha < COVERED_ALPHA) | (in_front > 0))


def seed(image: IdealImage, missing: Array, gain: Array) -> Array:
    """A table of Gaussians in the camera's frame, with the keyframe's exposure `gain` taken out."""
    surface, color, grey = Surface(image.inverse_depth, image.camera), cv2.merge(list(image.color)), image.intensity
    remaining, tables = missing.astype(np.float32), []
    for side, min_share, max_deviation in CELLS:
        # Each cell is read at the pixel `middle` from its corner.
        cell, middle = (side, side), side // 2
        chosen = np.zeros(missing.shape, bool)
        centres = slice(middle, None, side), slice(middle, None, side)
        around, is_large = (side + 2, side + 2), max_deviation < np.inf
        variance = cv2.blur(grey * grey, around)[centres] - cv2.blur(grey, around)[centres] ** 2 if is_large else 0
        share = cv2.blur(remaining * surface.is_smooth if is_large else remaining, cell)[centres]
        chosen[centres] = (share > min_share) & (variance < max_deviation**2) & (image.inverse_depth[centres] > 0)
        remaining *= cv2.dilate(chosen.view(np.uint8), np.ones(cell, np.uint8), anchor=(side - 1 - middle,) * 2) == 0
        pixels = np.flatnonzero(chosen)
        points, normals = np.split(surface.at(pixels), 2)
        # An even cell's centre is half a pixel before its middle one.
        back = (side - 1) / 2 - middle
        rays = points / points[2] + np.array([[back / image.camera.fx], [back / image.camera.fy], [0]], np.float32)
        points = rays * ((normals * points).sum(axis=0) / (normals * rays).sum(axis=0))
        colors = cv2.blur(color, cell).reshape(-1, 3)[pixels].T / gain[:, None]
        tables.append(_discs(points, normals, SIGMA_PER_SIDE * side / image.camera.fx, colors))
    return np.concatenate(tables, axis=1)


def _discs(points: Array, normals: Array, sigma_rad: float, colors: Array) -> Array:
    """Discs that look round from the camera. Their axes run across the slant, down it, and along the normal."""
    rays = points / np.linalg.norm(points, axis=0)
    # First the shortest turn from z to the normal, then a spin about it.
    w, x, y = 1 + normals[2], -normals[1], normals[0]
    first_axis = np.array([1 - y * y / w, x * y / w, -y])
    second_axis = np.array([x * y / w, 1 - x * x / w, x])
    spin = np.arctan2(-(rays * first_axis).sum(axis=0), (rays * second_axis).sum(axis=0)) / 2
    cos, sin = np.cos(spin), np.sin(spin)
    quats = np.array([w * cos, x * cos + y * sin, y * cos - x * sin, w * sin]) / np.sqrt(2 * w)

    sigma = sigma_rad * points[2]
    stretch = 1 / np.maximum((rays * normals).sum(axis=0), 1 / MAX_STRETCH)
    table = np.empty((gaussians.ROWS, len(sigma)), np.float32)
    table[gaussians.MEAN], table[gaussians.QUAT], table[gaussians.COLOR] = points, quats, colors
    table[gaussians.LOG_SCALE] = np.log([sigma, sigma * stretch, sigma * THICKNESS])
    table[gaussians.LOGIT] = OPACITY_LOGIT
    return table
