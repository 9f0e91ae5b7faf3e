"""Volume rendering: alpha = 1 - exp(-sigma · delta), and a sample's weight is alpha times the light that reaches it.

A sample's sixteen outputs fill the lanes: log(sigma), then the logits of its colour and of twelve features.
"""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import WIDTH, Lanes, lane, lane_numbers, load, minimum, store, totals, where
from splat_slam.kernels.maths import exp
from splat_slam.nerf.sampling import CHANCE, DELTA, PLACE, RAY, STEPS

CHANNELS, OPACITY, COLOR = WIDTH, 0, slice(1, 4)
MAX_LOG_SIGMA = 11.0
SPENT = 0.005
"""A ray ends when less of its light is left."""
NEAR_PLACE = 0.25
"""Nearer samples learn more slowly. Every ray of a photo crosses them, so they would become floaters."""

# What compositing notes of each sample.
LIGHT, THICKNESS, WEIGHT = range(NOTES := 3)


class Blend:
    """What some rays have gathered so far."""

    def __init__(self, count: int) -> None:
        self.sums = np.zeros((count, CHANNELS), np.float32)
        """Of weight times channel. That of OPACITY is 1 in every sample."""
        self.light = np.ones(count, np.float32)
        """The transmittance."""
        self.surfaces = np.ones(count, np.float32)
        """The place where half of the light is gone, or 1. Unlike the mean, it never lies between two surfaces."""

    def add(self, samples: Array, outputs: Array) -> Array:
        """Takes samples from front to back, and returns their notes [N, NOTES]."""
        notes = np.empty((len(samples), NOTES), np.float32)
        _composite(samples, outputs, self.sums, self.light, self.surfaces, notes)
        return notes


@helper
def _channels(outputs: Array, row: int) -> Lanes:
    return where(lane_numbers() < 1, 1.0, 1.0 / (1.0 + exp(minimum(0.0 - load(outputs, row * CHANNELS), 20.0))))


@kernel
def _composite(samples: Array, outputs: Array, sums: Array, light: Array, surfaces: Array, notes: Array) -> None:
    for row in range(len(samples)):
        ray = int(samples[row, RAY])
        before = light[ray]
        thickness = math.exp(min(outputs[row, 0], np.float32(MAX_LOG_SIGMA))) * samples[row, DELTA]
        if before < SPENT:
            thickness = np.float32(0)
        light[ray] = after = before * math.exp(-min(thickness, np.float32(30)))
        notes[row, LIGHT], notes[row, THICKNESS], notes[row, WEIGHT] = before, thickness, before - after
        store(sums, ray * CHANNELS, load(sums, ray * CHANNELS) + _channels(outputs, row) * (before - after))
        if before >= 0.5 > after:
            within = (math.log(2 * before) / thickness - 0.5) / max(samples[row, CHANCE], 0.25)
            surfaces[ray] = samples[row, PLACE] + within / STEPS


@kernel
def composite_backward(
    samples: Array,
    outputs: Array,
    notes: Array,
    sum_gradients: Array,
    targets: Array,
    pulls: Array,
    behind: Array,
    gradients: Array,
) -> None:
    """The gradients of the outputs, from back to front. The loss includes pull · Σ weight · |place - target|.

    With q = ∂loss/∂weight, ∂loss/∂thickness = q · the light after the sample - Σ weight · q of those `behind` it.
    """
    for row in range(len(samples) - 1, -1, -1):
        ray, place, weight = int(samples[row, RAY]), samples[row, PLACE], notes[row, WEIGHT]
        channels, by_sums = _channels(outputs, row), load(sum_gradients, ray * CHANNELS)
        q = lane(totals((channels * by_sums,)), 0) + pulls[ray] * abs(place - targets[ray])
        by_log_sigma = notes[row, THICKNESS] * (q * (notes[row, LIGHT] - weight) - behind[ray])
        behind[ray] += weight * q
        by_outputs = where(lane_numbers() < 1, by_log_sigma, by_sums * channels * (1.0 - channels) * weight)
        store(gradients, row * CHANNELS, by_outputs * min(1.0, place / NEAR_PLACE) ** 2)
