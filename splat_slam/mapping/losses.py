"""How far a render is from a keyframe: L1, D-SSIM and depth, summed over pixels.

Colour and depth are divided by alpha, so that the rim of the map is not dragged out over what it lacks. SSIM's windows
are the rasteriser's blocks and do not overlap, which costs a small part of what sliding ones do.
"""

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import (
    BLOCK_SIDE,
    WIDTH,
    Lanes,
    absolute,
    align_stack,
    any_lane,
    lane,
    load,
    load_block,
    maximum,
    spread,
    store_block,
    totals,
    where,
)
from splat_slam.kernels.maths import Vector, add_scaled, clamp, dot, multiply, scale, vector_at
from splat_slam.map.view import FADE_ALPHA, SURFACE_ALPHA
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import DEPTH_NOISE, DEPTH_SHARE
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE, PLANES

SSIM_WEIGHT = 0.6
DEPTH_WEIGHT = 48.0  # for an error of 1/m
COVERAGE_WEIGHT = 0.3
# Each L1 term turns quadratic below these, so that a good fit is left alone.
COLOR_KNEE, INVERSE_DEPTH_KNEE = 0.04, 0.01
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2
CONFLICT_TOLERANCES = 2.0  # a whole block that is so far off shows another scene than the map does


class Weights(NamedTuple):
    """Beside that of each colour channel's L1, which is 1."""

    ssim: float = SSIM_WEIGHT
    depth: float = DEPTH_WEIGHT
    color_knee: float = COLOR_KNEE
    coverage_without_depth: float = 0.0


def target_of(image: IdealImage) -> Array:
    """Planes like a render's, with 1 in place of alpha where the pixel counts."""
    return image.planes[:PLANES]


@kernel
def exposure_gain(planes: Array, target: Array, over: int) -> Array:
    """[3]: what takes the map's colours to the keyframe's, where the keyframe's plane `over` is not 0.

    It is a ratio of sums, which blur and misalignment do not bias.
    """
    size, gain = planes[0].size, np.empty(DEPTH_PLANE, np.float32)
    for plane in range(DEPTH_PLANE):
        measured = rendered = spread(0.0)
        for at in range(0, size, WIDTH):
            counts = load(target, over * size + at) > 0.0
            measured += where(counts, load(target, plane * size + at) * load(planes, ALPHA_PLANE * size + at), 0.0)
            rendered += where(counts, load(planes, plane * size + at), 0.0)
        sums = totals((measured, rendered))
        gain[plane] = (lane(sums, 0) + 1) / (lane(sums, 1) + 1)
    return gain


@helper
def _block(image: Array, at: int) -> tuple[Vector, Lanes, Lanes]:
    _, height, width = image.shape
    size = height * width
    color = load_block(image, at, width), load_block(image, at + size, width), load_block(image, at + 2 * size, width)
    return color, load_block(image, at + DEPTH_PLANE * size, width), load_block(image, at + ALPHA_PLANE * size, width)


@helper
def _smooth_l1(error: Lanes, knee: float) -> tuple[Lanes, Lanes]:
    """Its value and its slope."""
    slope = clamp(error * (1 / knee), -1.0, 1.0)
    return slope * (error - (0.5 * knee) * slope), slope


@helper
def _dissimilarity(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """D-SSIM of one window, for each of its pixels, and the gradient of their sum with respect to `a`."""
    means = totals((a, b, a * b, a * a + b * b)) * (1 / WIDTH)
    mean_a, mean_b = spread(lane(means, 0)), spread(lane(means, 1))
    product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    per_level, per_spread = 1.0 / (squares + SSIM_C1), 1.0 / (lane(means, 3) - squares + SSIM_C2)
    luminance, structure = (
        (2.0 * product + SSIM_C1) * per_level,
        (2.0 * (lane(means, 2) - product) + SSIM_C2) * per_spread,
    )
    d_luminance = (mean_b - mean_a * luminance) * per_level
    d_structure = (b - mean_b - structure * (a - mean_a)) * per_spread
    return 0.5 - 0.5 * luminance * structure, 0.0 - structure * d_luminance - luminance * d_structure


@kernel
def loss_and_gradient(
    planes: Array, target: Array, gain: Array, weights: Weights, d_planes: Array
) -> tuple[float, int]:
    """Fills `d_planes`. Returns the loss, and the number of blocks in conflict."""
    align_stack()
    (_, height, width), gains = planes.shape, vector_at(gain, 0)
    thirds, loss, conflicts = (spread(1 / 3), spread(1 / 3), spread(1 / 3)), spread(0.0), 0
    for top in range(0, height, BLOCK_SIDE):
        for at in range(top * width, (top + 1) * width, BLOCK_SIDE):
            (color, depth, alpha), (true_color, true_depth, inside) = _block(planes, at), _block(target, at)
            counts, has_depth = where(alpha > FADE_ALPHA, inside, 0.0), where(true_depth > 0.0, 1.0, 0.0)
            per_alpha = counts / maximum(alpha, FADE_ALPHA)
            color, true_color = scale(multiply(color, gains), per_alpha), scale(true_color, counts)
            depth *= per_alpha * has_depth
            error, depth_error = add_scaled(color, true_color, -1.0), depth - true_depth * counts

            red, d_red = _smooth_l1(error[0], weights.color_knee)
            green, d_green = _smooth_l1(error[1], weights.color_knee)
            blue, d_blue = _smooth_l1(error[2], weights.color_knee)
            unlike, d_grey = _dissimilarity(dot(color, thirds), dot(true_color, thirds))
            off, d_depth = _smooth_l1(depth_error, INVERSE_DEPTH_KNEE)
            loss += red + green + blue + weights.ssim * unlike + weights.depth * off
            coverage = where(true_depth > 0.0, COVERAGE_WEIGHT, weights.coverage_without_depth * inside)
            loss += coverage * (1.0 - alpha)

            d_color = scale(add_scaled((d_red, d_green, d_blue), thirds, weights.ssim * d_grey), per_alpha)
            d_depth *= weights.depth * per_alpha * has_depth
            d_alpha = 0.0 - dot(d_color, color) - d_depth * depth - coverage
            d_red, d_green, d_blue = multiply(d_color, gains)
            gradients = d_red, d_green, d_blue, d_depth, d_alpha
            for plane in range(PLANES):
                store_block(d_planes, plane * height * width + at, width, gradients[plane])
            is_near = absolute(depth_error) <= CONFLICT_TOLERANCES * (DEPTH_SHARE * true_depth + DEPTH_NOISE)
            conflicts += int(not any_lane(is_near | (alpha <= SURFACE_ALPHA)))
    return lane(totals((loss,)), 0), conflicts
