"""How far a render is from a keyframe: L1, D-SSIM and depth, summed over pixels."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, smooth_l1_loss

from splat_slam.map.renderer import FADE_ALPHA
from splat_slam.splats.rasterize import Rendering

SSIM_WEIGHT = 0.6
DEPTH_WEIGHT = 12.0  # for an error of 1/m
COVERAGE_WEIGHT = 0.3
# Each L1 term turns quadratic below these, so that a good fit is left alone.
COLOR_KNEE, INVERSE_DEPTH_KNEE = 0.04, 0.01
SSIM_WINDOW = 4
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2


class Target(NamedTuple):
    color: Tensor
    """[3, H, W], from 0 to 1."""
    inverse_depth: Tensor
    """[H, W]; 0 is no reading."""
    inside: Tensor
    """[H, W]: 1 where the pixel counts."""


def exposure_gain(rendering: Rendering, target: Target) -> Tensor:
    """[3]: what takes the map's colours to the keyframe's. A ratio of sums, which blur and misalignment do not bias."""
    with torch.no_grad():
        weight = target.inverse_depth.sign().flatten()
        measured = target.color.flatten(1) @ (weight * rendering.alpha.flatten())
        return (measured + 1) / (rendering.channels.flatten(1) @ weight + 1)


def mapping_loss(rendering: Rendering, target: Target, gain: Tensor, window_offset: tuple[int, int]) -> Tensor:
    """Colour and depth are divided by alpha, so that the rim of the map is not dragged out over what it lacks."""
    has_depth = target.inverse_depth.sign()
    counts = (rendering.alpha.detach() > FADE_ALPHA) * target.inside
    per_alpha = counts / rendering.alpha.clamp(min=FADE_ALPHA)
    color, true_color = rendering.channels * per_alpha * gain[:, None, None], target.color * counts
    inverse_depth, true_inverse_depth = rendering.inverse_depth * (per_alpha * has_depth), target.inverse_depth * counts
    top, left = window_offset
    return (
        smooth_l1_loss(color, true_color, reduction="sum", beta=COLOR_KNEE)
        + SSIM_WEIGHT * dissimilarity(color.mean(0)[top:, left:], true_color.mean(0)[top:, left:])
        + DEPTH_WEIGHT * smooth_l1_loss(inverse_depth, true_inverse_depth, reduction="sum", beta=INVERSE_DEPTH_KNEE)
        + COVERAGE_WEIGHT * (has_depth * (1 - rendering.alpha)).sum()
    )


def dissimilarity(a: Tensor, b: Tensor) -> Tensor:
    """D-SSIM of two grey images [H, W], summed over pixels.

    The windows do not overlap. With the grid shifted at random, that is sliding-window SSIM on average, at a small
    part of its cost.
    """
    mean_a, mean_b, mean_ab, mean_squares = avg_pool2d(torch.stack([a, b, a * b, a * a + b * b]), SSIM_WINDOW)
    product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    luminance = (2 * product + SSIM_C1) / (squares + SSIM_C1)
    structure = (2 * (mean_ab - product) + SSIM_C2) / (mean_squares - squares + SSIM_C2)
    return (1 - luminance * structure).sum() * (SSIM_WINDOW**2 / 2)
