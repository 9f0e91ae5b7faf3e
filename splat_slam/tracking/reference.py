"""What frames are aligned to: points of the map, rendered once from the newest keyframe."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import scipy.linalg

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH, absolute, lane, load, maximum, spread, store, totals, where
from splat_slam.kernels.maths import dot
from splat_slam.sensor import rectify
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import DEPTH_NOISE, DEPTH_SHARE, NEIGHBOURS, Surface
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE
from splat_slam.tracking.pyramid import intensity_levels, with_gradients

POINT, NORMAL, INTENSITY, IS_TEXTURED = 0, 3, 6, 7  # rows of a level's points
CELL_SIDES = (3, 3, 2, 1)  # each level keeps one pixel from a square of this side
KEYFRAME_GRID = 5  # pixels
SOLID_ALPHA = 0.9
FOREGROUND_SHARE = 0.45
# Where the keyframe has this share more detail than the map, as when that was made from afar, the two count alike.
POOR_DETAIL, FLAT_CONTRAST = 0.5, 0.02
# Noise taken for texture would make a blank wall seem to hold the pose. Pure noise has no gradient this many times
# its lower quartile; the limits are for images with no noise, and with no plain part.
NOISE_QUARTILES, MIN_GRADIENT, MAX_NOISE_GRADIENT = 8, 0.006, 0.02
NORMAL_NOISE = 0.01  # variance, in rad²


@dataclass(frozen=True)
class Reference:
    levels: list[Array]
    """float32 [8, N] for each level, in the keyframe's frame and at its exposure."""
    shape_sees: Array
    """A 6x6 projection that removes from a twist every direction along which the surface slides in itself."""
    keyframe_points: Array
    """float32 [6, N]: a grid of the keyframe's own readings. With a precise sensor they are truer than a young map."""
    mapped_share: float

    @cached_property
    def depth_m(self) -> float:
        depths_m = self.levels[-1][POINT + 2]
        return float((len(depths_m) + 1) / ((1 / depths_m).sum() + 1))

    @cached_property
    def keyframe_levels(self) -> list[Array]:
        return [np.ascontiguousarray(self.keyframe_points[:, :: 4**level]) for level in range(len(self.levels))]

    @cached_property
    def background(self) -> "Reference":
        """Without its nearest points."""
        limit_m = np.quantile(np.append(self.levels[2][POINT + 2], 0), FOREGROUND_SHARE)
        *levels, own = (
            each.compress(each[POINT + 2] > limit_m, axis=1) for each in (*self.levels, self.keyframe_points)
        )
        return Reference(levels, _seen_by_shape(levels[2]), own, self.mapped_share)


def build_reference(planes: Array, keyframe: IdealImage) -> Reference:
    """From a render of the map. Where that is empty, poor, or shows another surface, the keyframe fills in."""
    inverse_depth, error, mask = _compare(planes, keyframe.planes)
    intensity, surface = keyframe.intensity, Surface(inverse_depth, keyframe.camera)
    lack = np.maximum(_detail(intensity) / _detail(intensity + error) - 1, 0)
    credit = 1 / (1 + (lack / POOR_DETAIL) ** 2)
    error *= cv2.resize(credit, mask.shape[::-1])
    off_seam = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, NEIGHBOURS) == 0
    levels = _levels(surface, np.add(intensity, error, out=error), off_seam, _noise_gradient(intensity))
    own = _grid_points(Surface(keyframe.inverse_depth, keyframe.camera))
    return Reference(levels, _seen_by_shape(levels[2]), own, cv2.countNonZero(mask) / mask.size)


def keyframe_reference(keyframe: IdealImage) -> Reference:
    """With no map at all."""
    surface = Surface(keyframe.inverse_depth, keyframe.camera)
    levels = _levels(surface, keyframe.intensity, surface.is_smooth, _noise_gradient(keyframe.intensity))
    return Reference(levels, _seen_by_shape(levels[2]), _grid_points(surface), 0.0)


@kernel
def _compare(planes: Array, keyframe: Array) -> tuple[Array, Array, Array]:
    """The inverse depth to use, how much brighter the map is at the same exposure, and a mask of where it counts."""
    shape, size = planes.shape[1:], planes[0].size
    inverse_depth, error, mask = np.empty(shape, np.float32), np.empty(shape, np.float32), np.empty(shape, np.uint8)
    seen_sum = rendered_sum = spread(0.0)
    for at in range(0, size, WIDTH):
        alpha, measured = load(planes, ALPHA_PLANE * size + at), load(keyframe, rectify.INVERSE_DEPTH * size + at)
        per_alpha = 1.0 / maximum(alpha, 1e-3)
        depth = load(planes, DEPTH_PLANE * size + at) * per_alpha
        agrees = (absolute(depth - measured) < DEPTH_SHARE * measured + DEPTH_NOISE) | (measured <= 0.0)
        is_mapped = agrees & (alpha > SOLID_ALPHA) & (load(keyframe, rectify.INSIDE * size + at) > 0.0)
        rendered = (
            dot((load(planes, at), load(planes, size + at), load(planes, 2 * size + at)), rectify.LUMA) * per_alpha
        )
        seen_sum += where(is_mapped, load(keyframe, rectify.INTENSITY * size + at), 0.0)
        rendered_sum += where(is_mapped, rendered, 0.0)
        store(inverse_depth, at, where(is_mapped, depth, measured))
        store(error, at, where(is_mapped, rendered, -1.0))
    sums = totals((seen_sum, rendered_sum))
    gain = lane(sums, 0) / max(lane(sums, 1), np.float32(1e-3))
    errors, marks, intensities = error.ravel(), mask.ravel(), keyframe[rectify.INTENSITY].ravel()
    for at in range(size):
        marks[at] = errors[at] >= 0
        errors[at] = gain * errors[at] - intensities[at] if errors[at] >= 0 else 0
    return inverse_depth, error, mask


def _detail(image: Array) -> Array:
    """The variance inside small squares, which a shift hardly changes. At a quarter of the size."""
    mean, mean_square = (cv2.resize(each, None, None, 0.25, 0.25, cv2.INTER_AREA) for each in (image, image * image))
    return cv2.blur(mean_square - mean * mean, (5, 5)) + FLAT_CONTRAST**2


def _levels(surface: Surface, intensity: Array, off_seam: Array, noise_gradient: float) -> list[Array]:
    levels = []
    for level, image in enumerate(intensity_levels(intensity)):
        usable, steep = (surface.is_smooth, MIN_GRADIENT) if level else (surface.is_smooth & off_seam, noise_gradient)
        pixels, values = _steepest_pixels(image, usable, 1 << level, CELL_SIDES[level], steep)
        levels.append(np.concatenate([surface.at(pixels), values]))
    return levels


def _grid_points(surface: Surface) -> Array:
    rows, columns = np.nonzero(surface.is_smooth[::KEYFRAME_GRID, ::KEYFRAME_GRID])
    return surface.at(KEYFRAME_GRID * (rows * surface.is_smooth.shape[1] + columns))


def _noise_gradient(intensity: Array) -> float:
    _, along_u, along_v = with_gradients(intensity)[:, ::8, ::8]
    lengths = np.hypot(along_u, along_v).ravel()
    quartile = float(np.partition(lengths, len(lengths) // 4)[len(lengths) // 4])
    return min(max(NOISE_QUARTILES * quartile, MIN_GRADIENT), MAX_NOISE_GRADIENT)


@kernel
def _steepest_pixels(image: Array, usable: Array, step: int, side: int, steep: float) -> tuple[Array, Array]:
    """For the steepest usable pixel of each cell: its flat index at level 0, its intensity, and whether it is steep."""
    _, height, width = image.shape
    pixels, values, count = np.empty(height * width, np.int64), np.empty((2, height * width), np.float32), 0
    for top in range(1, height - side, side):
        for left in range(1, width - side, side):
            steepest, best_v, best_u = np.float32(-1), 0, 0
            for v in range(top, top + side):
                for u in range(left, left + side):
                    steepness = image[1, v, u] ** 2 + image[2, v, u] ** 2 if usable[v * step, u * step] else steepest
                    better = steepness > steepest
                    steepest, best_v, best_u = (
                        max(steepness, steepest),
                        v if better else best_v,
                        u if better else best_u,
                    )
            pixels[count] = (best_v * usable.shape[1] + best_u) * step
            values[0, count], values[1, count] = image[0, best_v, best_u], steepest > steep**2
            count += int(steepest >= 0)
    return pixels[:count], values[:, :count]


def _seen_by_shape(points: Array) -> Array:
    """Compares how far each twist moves the points along their normals with how far it moves them at all.

    Noisy normals give even a blank wall a small ratio, which a solver would mistake for knowledge.
    """
    p, n = points[POINT:NORMAL].astype(float), points[NORMAL:INTENSITY]
    along_normals = np.concatenate([n, np.cross(p, n, axis=0)])
    moments, (x, y, z) = p @ p.T, p.sum(axis=1)
    lever = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    at_all = np.block([[p.shape[1] * np.eye(3), lever.T], [lever, np.trace(moments) * np.eye(3) - moments]])
    at_all += 1e-6 * np.eye(6)
    ratios, twists = scipy.linalg.eigh(along_normals @ along_normals.T, at_all)
    seen = twists[:, ratios > NORMAL_NOISE]
    return seen @ seen.T @ at_all
