"""The flaws of a real RGB-D camera."""

import math

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole

COLOR_NOISE = 2.0  # grey levels
DEPTH_NOISE_PER_M = 0.0015  # σ = this × depth²
EDGE_STEP = 0.04  # of the depth
GRAZING_SLOPE = math.tan(math.radians(80))
DARK_LEVEL = 32
DRIFT, DRIFT_PERIOD_S = 0.10, 7.0
STEP, STEP_INTERVAL_S = (0.03, 0.08), 1.5


def noisy_color(color: Array, rng: np.random.Generator) -> Array:
    return cv2.add(color, COLOR_NOISE * rng.standard_normal(color.shape, np.float32), dtype=cv2.CV_8U)


def noisy_depth(depth_m: Array, rng: np.random.Generator) -> Array:
    return depth_m + DEPTH_NOISE_PER_M * depth_m**2 * rng.standard_normal(depth_m.shape, np.float32)


def holes(depth_m: Array, color: Array, pinhole: Pinhole) -> Array:
    """True [H, W] where the sensor gets no reading: at edges, at grazing angles and on dark surfaces."""
    log_depth = np.log(depth_m)
    # Inverse depth is linear across a plane, so its second derivative finds steps and ignores slopes.
    at_edge = abs(cv2.Laplacian(1 / depth_m, -1, borderType=cv2.BORDER_REPLICATE)) * depth_m > EDGE_STEP
    per_row, per_column = np.gradient(log_depth)
    grazing = (pinhole.fx * per_column) ** 2 + (pinhole.fy * per_row) ** 2 > GRAZING_SLOPE**2
    return at_edge | grazing | (cv2.cvtColor(color, cv2.COLOR_RGB2GRAY) < DARK_LEVEL)


class Exposure:
    """A slow drift, with steps up and down in turn on top of it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._phase = rng.random()
        self._step = rng.uniform(*STEP)

    def apply(self, color: Array, time_s: float) -> Array:
        drift = DRIFT * math.sin(math.tau * (time_s / DRIFT_PERIOD_S + self._phase))
        step = self._step * (-1) ** math.floor(time_s / STEP_INTERVAL_S)
        return cv2.convertScaleAbs(color, alpha=math.exp(drift + step))
