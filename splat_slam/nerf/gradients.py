"""The loss of some rays, and its gradients."""

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.memory import aligned_empty
from splat_slam.nerf.compositing import CHANNELS, COLOR, OPACITY, composite_backward
from splat_slam.nerf.field import Field, Trace
from splat_slam.nerf.network import Network

SHADING_COST = 0.05
"""Of the squared colour that depends on direction, which could otherwise stand in for the right shape."""


class Goal(NamedTuple):
    """For each ray, the loss is half the squared error of gain · colour + light left · backdrop, half of SHADING_COST
    times the squared shading, and pull · Σ weight · |place - target|. All are float32.
    """

    colors: Array
    """[R, 3]"""
    gains: Array
    """[R, 3]"""
    backdrops: Array
    """[R, 3]. They are random, so that only an opaque field can match the photo."""
    targets: Array
    """[R]"""
    pulls: Array
    """[R]"""


class Gradients(NamedTuple):
    density: Network
    color: Network
    inputs: list[Array]
    """Of the encoded positions, for each round."""
    log_gains: Array
    """[R, 3]"""


def gradients_of(field: Field, trace: Trace, goal: Goal) -> Gradients:
    opacity, shading = trace.blend.sums[:, OPACITY, None], trace.shading.outputs[:, COLOR]
    errors = goal.gains * trace.color + (1 - opacity) * goal.backdrops - goal.colors
    by_color = errors * goal.gains
    found = Gradients(field.density.zeros(), field.color.zeros(), [], by_color * trace.color)

    by_shading = np.zeros_like(trace.shading.outputs)
    by_shading[:, COLOR] = by_color * opacity + SHADING_COST * shading
    by_sums = field.color.backward(trace.shading, by_shading, found.color)[:, :CHANNELS].copy()
    by_sums[:, COLOR] += by_color
    by_sums[:, OPACITY] += (by_color * shading - errors * goal.backdrops).sum(axis=1)

    behind = np.zeros(len(errors), np.float32)
    for samples, density, notes in reversed(trace.rounds):
        by_outputs = aligned_empty(len(samples), CHANNELS)
        composite_backward(samples, density.outputs, notes, by_sums, goal.targets, goal.pulls, behind, by_outputs)
        found.inputs.insert(0, field.density.backward(density, by_outputs, found.density))
    return found
